//! From the per-sample loop to the ceiling, one idea a rung. docs/optimization.md tells the story.
//!
//! Four rungs are back ends. The others live here, and do only what the story needs: all the rows in
//! order, and in [`tiles`] few outputs and whole vectors of features. Yet all give the same bits.

mod tiles;
mod two_products;

use std::cell::LazyCell;

use criterion::Criterion;
use monolayer_core::{Float, Kernels, Sums};
use monolayer_suite::{Case, Pass, threaded};

use self::tiles::Ideas;
use crate::machine::cores;
use crate::passes::{checked, generate, name, on, per_sample, tuned};
use crate::timing::group;

type Rung<'p, T> = Box<dyn FnMut(&mut Sums<T>) + 'p>;
type Make<T> = for<'p> fn(&'p Pass<T>, &Kernels) -> Rung<'p, T>;

pub fn bench(criterion: &mut Criterion) {
    let batch = match monolayer_batch::kernels() {
        Ok(batch) => batch,
        Err(reason) => return eprintln!("skipped: the ladder: {reason}"),
    };
    for case in [Case::new(60_000, 784, 10), Case::new(524_288, 64, 3), Case::new(65_536, 512, 1)] {
        climb::<f32>(criterion, case, &batch);
        climb::<f64>(criterion, case, &batch);
    }
}

fn climb<T: Float>(criterion: &mut Criterion, case: Case, batch: &Kernels) {
    let rungs: [(&str, usize, Make<T>); 8] = [
        ("per-sample", 1, |pass, _| Box::new(on(&per_sample(), pass))),
        ("batching", 1, |pass, batch| Box::new(two_products::rung(pass, batch))),
        ("fusion", 1, |pass, batch| Box::new(on(&threaded(batch.clone(), 1), pass))),
        ("register tiles", 1, |pass, _| Box::new(tiles::rung(pass, Ideas::RegisterTiles))),
        ("vector exp", 1, |pass, _| Box::new(tiles::rung(pass, Ideas::VectorExp))),
        ("prefetch", 1, |pass, _| Box::new(tiles::rung(pass, Ideas::Prefetch))),
        ("lanes across rows", 1, |pass, _| Box::new(on(&tuned(1), pass))),
        ("threads", cores(), |pass, _| Box::new(on(&tuned(cores()), pass))),
    ];
    let made = LazyCell::new(|| generate::<T>(case));
    let mut group = group(criterion, "ladder", &name::<T>(case));
    for (name, threads, make) in rungs {
        group.time(name, threads, || checked(&made.1, make(&made.0, batch)));
    }
    group.finish::<T>(|| &made.1);
}
