//! Whole runs, from the data set to the model: a set number of epochs, and fits to the optimum.

use std::cell::LazyCell;
use std::ops::ControlFlow;

use criterion::{Criterion, Throughput};
use monolayer::{BackendChoice, Engine, Fit, Settings, Solver, Stop};
use monolayer_suite::{Contender, Sample, reference};

/// A data set: its name, its rows, and how to get it.
type Set = (&'static str, u64, fn() -> Sample);

const IRIS: Set = ("iris", 150, || Sample::read("data/iris_fisher.csv", true));
const BREAST_CANCER: Set = ("breast cancer", 569, || Sample::read("data/breast_cancer.csv", true));
const DIGITS: Set = ("digits", 1797, || Sample::read("data/digits.csv", true));
const TALL: Set = ("300000x64x1", 300_000, || Sample::correlated(300_000, 64, 2, 0));
const TALL_LINEAR: Set = ("200000x128x1 linear", 200_000, || Sample::correlated(200_000, 128, 0, 0));
const CLASSES: Set = ("20000x256x50", 20_000, || Sample::correlated(20_000, 256, 50, 0));
const EMBEDDINGS: Set = ("50000x768x100 f32", 50_000, || Sample::correlated(50_000, 768, 100, 0).narrowed());
const GENES: Set = ("72x7129x1", 72, || Sample::correlated(72, 7129, 2, 0));
const GENES_LINEAR: Set = ("72x7129x1 linear", 72, || Sample::correlated(72, 7129, 0, 0));

/// Gradient descent. Throughput counts rows times epochs.
pub fn train(criterion: &mut Criterion, backends: &[Contender]) {
    let runs = [
        (IRIS, 2000, None),
        (DIGITS, 100, None),
        (DIGITS, 10, Some(32)),
        (DIGITS, 10, Some(1)),
        (TALL, 5, None),
    ];
    for ((name, rows, make), epochs, batch_size) in runs {
        let batches = batch_size.map_or(String::new(), |size| format!(", batch {size}"));
        let settings =
            Settings { solver: Solver::Gd, epochs: Some(epochs), batch_size, ..Settings::default() };
        let set = (format!("{name}, {epochs} epochs{batches}"), rows * epochs as u64, make);
        compare(criterion, "train", set, &settings, &reference(), backends.iter());
    }
}

/// The default solver. The largest sets would keep the plain loop busy for minutes, so they run on
/// the fastest back ends alone, and the tuned kernel on one thread is their reference.
pub fn fit(criterion: &mut Criterion, backends: &[Contender]) {
    let settings = Settings::default();
    for (name, rows, make) in [IRIS, BREAST_CANCER, DIGITS] {
        compare(criterion, "fit", (name.into(), rows, make), &settings, &reference(), backends.iter());
    }
    for (name, rows, make) in [TALL, TALL_LINEAR, CLASSES, EMBEDDINGS] {
        let fastest = backends.iter().filter(|backend| ["parallel(simd)", "cuda"].contains(&&*backend.name));
        compare(criterion, "fit", (name.into(), rows, make), &settings, crate::simd(backends), fastest);
    }
}

/// More features than rows: the row space, and working sets.
pub fn wide(criterion: &mut Criterion, backends: &[Contender]) {
    let (ridge, lasso) =
        (Settings { l2: Some(1.0), ..Settings::default() }, Settings { l1: 0.02, ..Settings::default() });
    for ((name, rows, make), penalty, settings) in
        [(GENES_LINEAR, "L2", &ridge), (GENES_LINEAR, "L1", &lasso), (GENES, "L1", &lasso)]
    {
        let shown = backends
            .iter()
            .filter(|backend| ["per-sample", "simd", "parallel(simd)"].contains(&&*backend.name));
        compare(criterion, "fit", (format!("{name}, {penalty}"), rows, make), settings, &reference(), shown);
    }
}

/// The lasso's default path.
pub fn path(criterion: &mut Criterion) {
    let ((name, rows, make), lasso) = (GENES_LINEAR, Settings { l1: 1.0, ..Settings::default() });
    let sample = LazyCell::new(make);
    let strengths = LazyCell::new(|| {
        let mut source =
            monolayer::source::shard(&sample.data(), 0, BackendChoice::Auto, None).expect("valid rows");
        monolayer::default_strengths(&mut *source, &lasso).expect("it has a path")
    });
    let run = |backend| {
        let (settings, mut unwatched) =
            (Settings { backend, ..lasso.clone() }, |_| ControlFlow::Continue(()));
        monolayer::path(&sample.data(), &settings, &strengths, &mut unwatched).expect("it fits")
    };
    let digests = |backend| run(backend).iter().map(|fit| fit.model.digest()).collect::<String>();
    let expected = LazyCell::new(|| digests(BackendChoice::PerSample));
    let mut group = crate::group(criterion, "fit", &format!("{name}, a path of 100 L1 penalties"));
    group.throughput(Throughput::Elements(rows));
    let backends = [
        ("per-sample", BackendChoice::PerSample),
        ("simd", BackendChoice::Simd),
        ("parallel(simd)", BackendChoice::Parallel),
    ];
    for (name, backend) in backends {
        crate::time(&mut group, name, || (|| run(backend), [expected.clone(), digests(backend)]));
    }
}

fn compare<'b>(
    criterion: &mut Criterion,
    kind: &str,
    (name, rows, make): (String, u64, fn() -> Sample),
    settings: &Settings,
    reference: &Engine,
    backends: impl Iterator<Item = &'b Contender>,
) {
    let sample = LazyCell::new(make);
    let run = |engine: &Engine| -> Fit {
        let mut unwatched = |_| ControlFlow::Continue(());
        let fit =
            monolayer::fit_on(&sample.data(), settings, engine.clone(), &mut unwatched).expect("it fits");
        assert!(matches!(fit.stop, Stop::Converged | Stop::Epochs), "the fit of {name} stopped short");
        fit
    };
    let expected = LazyCell::new(|| run(reference).model.digest());
    let mut group = crate::group(criterion, kind, &name);
    group.throughput(Throughput::Elements(rows));
    for Contender { name, engine } in backends {
        crate::time(&mut group, name, || (|| run(engine), [expected.clone(), run(engine).model.digest()]));
    }
}
