//! One pass for loss and gradient, from the size of Iris to far past the cache.

use std::cell::LazyCell;
use std::hint::black_box;

use criterion::{Criterion, Throughput};
use monolayer::{Engine, Loss, Named};
use monolayer_core::{Float, Sums, Want};
use monolayer_suite::{Case, Contender, Pass, digest, reference};

const SHAPES: &str =
    "150x4x3,f64 2048x64x1 1797x64x10 2097152x32x1 65536x512x1,f64 1048576x64x3 60000x784x10 4096x768x100";

pub fn bench(criterion: &mut Criterion, backends: &[Contender]) {
    for shape in std::env::var("SHAPES").as_deref().unwrap_or(SHAPES).split_whitespace() {
        match parse(shape) {
            Some((case, "f32")) => compare::<f32>(criterion, backends, case),
            Some((case, "f64")) => compare::<f64>(criterion, backends, case),
            _ => {
                eprintln!("SHAPES has {shape:?}, not ROWSxFEATURESxOUTPUTS[,f32|f64[,MODEL]]");
                eprintln!("Each size is at least 1, and softmax needs two outputs.");
                std::process::exit(2);
            }
        }
    }
}

fn parse(shape: &str) -> Option<(Case, &str)> {
    let mut parts = shape.split(',');
    let sizes = parts.next()?.split('x').map(|size| size.parse().ok().filter(|&size| size > 0));
    let [rows, features, outputs] = sizes.collect::<Option<Vec<usize>>>()?.try_into().ok()?;
    let (mut case, dtype) = (Case::new(rows, features, outputs), parts.next().unwrap_or("f32"));
    if let Some(model) = parts.next() {
        case.loss = Loss::from_name(model).ok()?;
    }
    (outputs > 1 || case.loss != Loss::Softmax).then_some((case, dtype))
}

pub fn name<T: Float>(case: Case) -> String {
    format!("{}x{}x{},{},{}", case.rows, case.features, case.outputs, T::NAME, case.loss.name())
}

/// Rows, and bytes of the matrix.
pub fn throughput<T: Float>(case: Case) -> Throughput {
    let (elements, row_bytes) = (case.rows as u64, case.features * size_of::<T>());
    Throughput::ElementsAndBytes { elements, bytes: elements * row_bytes as u64 }
}

/// The numbers of `case`, and the digest that the plain loop gives for them.
pub fn generate<T: Float>(case: Case) -> (Pass<T>, String) {
    let pass = case.generate();
    let expected = digest(&pass.sums(&reference()));
    (pass, expected)
}

/// What [`crate::time`] needs, for work that overwrites sums.
pub fn checked<T: Float>(expected: &str, mut work: impl FnMut(&mut Sums<T>)) -> (impl FnMut(), [String; 2]) {
    let mut sums = Sums::default();
    work(&mut sums);
    sums.finish();
    let digests = [expected.into(), digest(&sums)];
    (move || work(black_box(&mut sums)), digests)
}

/// A pass on a back end that already holds the data, so a GPU's upload is not timed.
pub fn on<'p, T: Float>(engine: &Engine, pass: &'p Pass<T>) -> impl FnMut(&mut Sums<T>) + use<'p, T> {
    let (_, mut backend) = engine.open(pass.data()).expect("the back end opens");
    move |sums| backend.pass(&pass.parameters, pass.rows(), Want::Both, sums).expect("the pass runs")
}

fn compare<T: Float>(criterion: &mut Criterion, backends: &[Contender], case: Case) {
    let made = LazyCell::new(|| generate::<T>(case));
    let mut group = crate::group(criterion, "pass", &name::<T>(case));
    group.throughput(throughput::<T>(case));
    for Contender { name, engine } in backends {
        crate::time(&mut group, name, || checked(&made.1, on(engine, &made.0)));
    }
}
