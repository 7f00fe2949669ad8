//! From the per-sample loop to the ceiling, one idea a rung. docs/optimization.md tells the story.
//!
//! Four rungs are back ends. The others live here, and do only what the story needs: `f32`, all the
//! rows in order, and in [`tiles`] softmax with up to 16 classes. Yet all but [`unordered`] give the same bits.

mod prefetch;
mod tiles;
mod two_products;
mod unordered;
mod vector_exp;

use std::cell::LazyCell;

use criterion::Criterion;
use monolayer_core::{Level, Sums};
use monolayer_suite::{Case, Pass, threaded};

use crate::passes::{checked, generate, name, on, throughput};
use crate::{ceilings, cores, time};

type Rung<'p> = Box<dyn FnMut(&mut Sums<f32>) + 'p>;
type Make = for<'p> fn(&'p Pass<f32>) -> Rung<'p>;

const RUNGS: [(&str, Make); 8] = [
    ("per-sample", |pass| Box::new(on(&monolayer_suite::reference(), pass))),
    ("batching", |pass| Box::new(two_products::rung(pass, &batch()))),
    ("fusion", |pass| Box::new(on(&threaded(batch(), 1), pass))),
    ("register tiles", |pass| Box::new(tiles::rung::<false, false>(pass))),
    ("vector exp", |pass| Box::new(tiles::rung::<true, false>(pass))),
    ("prefetch", |pass| Box::new(tiles::rung::<true, true>(pass))),
    ("lanes across rows", |pass| Box::new(on(&threaded(monolayer_simd::kernels(Level::new()), 1), pass))),
    ("threads", |pass| Box::new(on(&threaded(monolayer_simd::kernels(Level::new()), cores()), pass))),
];

fn batch() -> monolayer_core::Kernels {
    monolayer_batch::kernels().expect("it was there a moment ago")
}

pub fn bench(criterion: &mut Criterion) {
    if let Err(reason) = monolayer_batch::kernels() {
        return eprintln!("skipped: the ladder: {reason}");
    }
    for case in [Case::new(60_000, 784, 10), Case::new(1_048_576, 64, 3), Case::new(131_072, 512, 1)] {
        let made = LazyCell::new(|| generate::<f32>(case));
        let mut group = crate::group(criterion, "ladder", &name::<f32>(case));
        group.throughput(throughput::<f32>(case));
        for (name, make) in RUNGS {
            if case.outputs > 1 || !["register tiles", "vector exp", "prefetch"].contains(&name) {
                time(&mut group, name, || checked(&made.1, make(&made.0)));
            }
        }

        let mut sums = None;
        group.bench_function("any order", |bencher| {
            let sums = sums.get_or_insert_with(|| unordered::checked(&made.0));
            bencher.iter(|| unordered::pass(&made.0, sums));
        });
        let (level, count) = (Level::new(), 2 * case.rows * case.features * case.outputs);
        group.bench_function("read ceiling", |bencher| {
            bencher.iter_custom(|repeats| {
                let reads = [ceilings::read::<f32, 1>, ceilings::read::<f32, 4>];
                let [one, four] = reads.map(|read| read(level, &made.0.values, cores(), repeats as usize));
                one.min(four)
            });
        });
        group.bench_function("multiply-add ceiling", |bencher| {
            bencher.iter_custom(|repeats| {
                ceilings::multiply_add::<f32>(level, count * repeats as usize, cores())
            });
        });
    }
}
