//! One pass for loss and gradient, from the size of Iris to far past the cache.

use std::cell::LazyCell;
use std::hint::black_box;

use bench_report::Work;
use criterion::Criterion;
use monolayer::{BackendChoice, Engine, Loss, Named};
use monolayer_core::{Float, Sums, Want};
use monolayer_suite::{Case, Contender, Pass, digest, losses, threaded};

use crate::machine::level;
use crate::timing::{Digests, Reference, briefly, group, repeat, threads};

const SHAPES: &str = "150x4x3,f64 2048x64x1 1797x64x10 2097152x32x1 65536x512x1,f64 524288x64x3 \
                      2048x768x100,f64 4096x768x100 60000x784x10";

/// The cases that `SHAPES` names, each with whether it is in `f32`.
pub fn shapes() -> Vec<(Case, bool)> {
    let parsed = |shape| {
        parse(shape).unwrap_or_else(|| {
            eprintln!("SHAPES has {shape:?}, not ROWSxFEATURESxOUTPUTS[,f32|f64[,MODEL]]");
            eprintln!("Each size is at least 1. Softmax needs two outputs, and a log link takes one.");
            std::process::exit(2)
        })
    };
    std::env::var("SHAPES").as_deref().unwrap_or(SHAPES).split_whitespace().map(parsed).collect()
}

fn parse(shape: &str) -> Option<(Case, bool)> {
    let mut parts = shape.split(',');
    let sizes = parts.next()?.split('x').map(|size| size.parse().ok().filter(|&size| size > 0));
    let [rows, features, outputs] = sizes.collect::<Option<Vec<usize>>>()?.try_into().ok()?;
    let (mut case, dtype) = (Case::new(rows, features, outputs), parts.next().unwrap_or("f32"));
    if let Some(model) = parts.next() {
        case.loss = Loss::from_name(model).ok()?;
    }
    (losses(outputs).contains(&case.loss) && ["f32", "f64"].contains(&dtype))
        .then_some((case, dtype == "f32"))
}

pub fn bench(criterion: &mut Criterion, backends: &[Contender], shapes: &[(Case, bool)]) {
    for &(case, is_f32) in shapes {
        let compare = if is_f32 { compare::<f32> } else { compare::<f64> };
        compare(criterion, backends, case);
    }
}

fn compare<T: Float>(criterion: &mut Criterion, backends: &[Contender], case: Case) {
    let made = LazyCell::new(|| generate::<T>(case));
    let mut group = group(criterion, "pass", &name::<T>(case));
    for Contender { name, engine } in backends {
        group.time(name, threads(engine), || checked(&made.1, on(engine, &made.0)));
    }
    group.finish::<T>(|| &made.1);
}

pub fn name<T: Float>(case: Case) -> String {
    format!("{}x{}x{},{},{}", case.rows, case.features, case.outputs, T::NAME, case.loss.name())
}

/// The numbers of `case`, and what the plain loop makes of them.
pub fn generate<T: Float>(case: Case) -> (Pass<T>, Reference) {
    let pass = case.generate();
    let multiply_adds = 2 * pass.values.len() * case.outputs;
    let work = Work { bytes: size_of_val(&pass.values[..]), multiply_adds, passes: 1 };
    let reference = reference(work, on(&per_sample(), &pass));
    (pass, reference)
}

pub fn reference<T: Float>(work: Work, mut pass: impl FnMut(&mut Sums<T>)) -> Reference {
    let mut sums = Sums::default();
    let seconds = briefly(|repeats| repeat(repeats, || pass(&mut sums)));
    sums.finish();
    Reference { digest: digest(&sums), seconds, work }
}

/// What [`Group::time`](crate::timing::Group::time) needs, for work that overwrites sums.
pub fn checked<T: Float>(
    reference: &Reference,
    mut work: impl FnMut(&mut Sums<T>),
) -> (impl FnMut(), Digests) {
    let mut sums = Sums::default();
    work(&mut sums);
    sums.finish();
    let digests = [reference.digest.clone(), digest(&sums)];
    (move || work(black_box(&mut sums)), Some(digests))
}

/// A pass on a back end that already holds the data, so a GPU's upload is not timed.
pub fn on<'p, T: Float>(engine: &Engine, pass: &'p Pass<T>) -> impl FnMut(&mut Sums<T>) + use<'p, T> {
    let (_, mut backend) = engine.open(pass.data()).expect("the back end opens");
    move |sums| backend.pass(&pass.parameters, pass.rows(), Want::Both, sums).expect("the pass runs")
}

/// The tuned kernel on so many threads.
pub fn tuned(threads: usize) -> Engine {
    threaded(monolayer_simd::kernels(level()), threads)
}

/// The plain loop, for sparse rows too.
pub fn per_sample() -> Engine {
    Engine { choice: BackendChoice::PerSample, ..threaded(monolayer_per_sample::kernels(level()), 1) }
}
