//! Whole runs, from the data set to the model: a set number of epochs, and fits to the optimum.

use std::cell::LazyCell;
use std::ops::ControlFlow;

use bench_report::Work;
use criterion::Criterion;
use monolayer::{Dataset, Engine, Fit, Scale, Settings, Solver, Stop};
use monolayer_suite::{Contender, Sample};

use crate::passes::per_sample;
use crate::sparse::{ENTRY_BYTES, Reviews};
use crate::timing::{Reference, briefly, group, repeat, threads};

/// Something that owns a data set.
trait Owner {
    fn data(&self) -> Dataset<'_>;
}

impl Owner for Sample {
    fn data(&self) -> Dataset<'_> {
        self.data()
    }
}

impl Owner for Reviews {
    fn data(&self) -> Dataset<'_> {
        self.data()
    }
}

/// A data set's name, and how to get it.
type Set = (&'static str, fn() -> Box<dyn Owner>);

const IRIS: Set = ("iris", || Box::new(Sample::read("data/iris_fisher.csv", true)));
const BREAST_CANCER: Set = ("breast cancer", || Box::new(Sample::read("data/breast_cancer.csv", true)));
const DIGITS: Set = ("digits", || Box::new(Sample::read("data/digits.csv", true)));
const TALL: Set = ("300000x64x1", || Box::new(Sample::correlated(300_000, 64, 2, 0)));
const TALL_LINEAR: Set = ("100000x128x1, linear", || Box::new(Sample::correlated(100_000, 128, 0, 0)));
const CLASSES: Set = ("10000x128x50", || Box::new(Sample::correlated(10_000, 128, 50, 0)));
const GENES: Set = ("72x7129x1", || Box::new(Sample::correlated(72, 7129, 2, 0)));
const GENES_LINEAR: Set = ("72x7129x1, linear", || Box::new(Sample::correlated(72, 7129, 0, 0)));
const REVIEWS: Set = ("25000x75000x1, sparse", || Box::new(Reviews::new(25_000, 75_000)));

/// Gradient descent. An epoch counts as one pass.
pub fn train(criterion: &mut Criterion, backends: &[Contender]) {
    let backends: Vec<_> = backends
        .iter()
        .filter(|backend| !backend.name.contains('(') || backend.name == "parallel(simd)")
        .collect();
    let runs = [(IRIS, 2000, None), (DIGITS, 100, None), (DIGITS, 10, Some(32)), (DIGITS, 10, Some(1))];
    for ((name, make), epochs, batch_size) in runs {
        let batches = batch_size.map_or(String::new(), |size| format!(", batch {size}"));
        let settings =
            Settings { solver: Solver::Gd, epochs: Some(epochs), batch_size, ..Settings::default() };
        let name = format!("{name}, {epochs} epochs{batches}");
        compare(criterion, ("train", &name), make, &backends, |data, engine| one(data, &settings, engine));
    }
}

/// The default solver: tall data, then more features than rows, then sparse rows.
pub fn fit(criterion: &mut Criterion, backends: &[Contender]) {
    let named =
        |names: &[&str]| -> Vec<_> { backends.iter().filter(|it| names.contains(&&*it.name)).collect() };
    let all = named(&["per-sample", "batch", "simd", "parallel(simd)", "cuda"]);
    // On the large sets, the plain loop's only run is the one that gives the digest.
    let (fast, on_cpu) = (named(&["simd", "parallel(simd)", "cuda"]), named(&["simd", "parallel(simd)"]));
    let (usual, unscaled) = (Settings::default(), Settings { scale: Scale::None, ..Settings::default() });
    let lasso = Settings { l1: 0.02, ..usual.clone() };
    let fits = [
        (BREAST_CANCER, "", &usual, &all),
        (DIGITS, "", &usual, &all),
        (TALL, "", &usual, &fast),
        (TALL_LINEAR, "", &usual, &fast),
        (CLASSES, "", &usual, &fast),
        (GENES_LINEAR, ", L2", &Settings { l2: Some(1.0), ..usual.clone() }, &on_cpu),
        (GENES_LINEAR, ", L1", &lasso, &on_cpu),
        (GENES, ", L1", &lasso, &on_cpu),
        (REVIEWS, ", L2", &Settings { l2: Some(4e-6), ..unscaled.clone() }, &on_cpu),
        (REVIEWS, ", L1", &Settings { l1: 4e-5, l2: Some(0.0), ..unscaled }, &on_cpu),
    ];
    for ((name, make), penalty, settings, backends) in fits {
        let name = format!("{name}{penalty}");
        compare(criterion, ("fit", &name), make, backends, |data, engine| one(data, settings, engine));
    }
    let (name, make) = GENES_LINEAR;
    let strengths = LazyCell::new(|| {
        let owner = make();
        let mut source = monolayer::source::shard(&owner.data(), 0, lasso.backend, None).expect("valid rows");
        monolayer::default_strengths(&mut *source, &lasso).expect("it has a path")
    });
    compare(criterion, ("fit", &format!("{name}, path of 100 L1")), make, &on_cpu, |data, engine| {
        let settings = Settings { backend: engine.choice, threads: Some(threads(engine)), ..lasso.clone() };
        monolayer::path(data, &settings, &strengths, &mut |_| ControlFlow::Continue(())).expect("it fits")
    });
}

fn one(data: &Dataset, settings: &Settings, engine: &Engine) -> Vec<Fit> {
    let fit = monolayer::fit_on(data, settings, engine.clone(), &mut |_| ControlFlow::Continue(()));
    vec![fit.expect("it fits")]
}

fn digest(fits: &[Fit]) -> String {
    assert!(fits.iter().all(|fit| matches!(fit.stop, Stop::Converged | Stop::Epochs)), "a fit stopped short");
    fits.iter().rev().map(|fit| fit.model.digest()).collect()
}

fn compare(
    criterion: &mut Criterion,
    (kind, name): (&str, &str),
    make: fn() -> Box<dyn Owner>,
    backends: &[&Contender],
    run: impl Fn(&Dataset, &Engine) -> Vec<Fit>,
) {
    let owner = LazyCell::new(make);
    let data = LazyCell::new(|| owner.data());
    let reference = LazyCell::new(|| {
        let (data, plain, mut fits) = (&*data, per_sample(), Vec::new());
        let seconds = briefly(|repeats| repeat(repeats, || fits = run(data, &plain)));
        Reference { digest: digest(&fits), seconds, work: work(data, fits.last().expect("there is a fit")) }
    });
    let mut group = group(criterion, kind, name);
    for Contender { name, engine } in backends {
        group.time(name, threads(engine), || {
            (|| run(&data, engine), Some([reference.digest.clone(), digest(&run(&data, engine))]))
        });
    }
    group.finish::<f64>(|| &reference);
}

fn work(data: &Dataset, fit: &Fit) -> Work {
    let (dense, sparse) = (data.matrix.rows() * data.matrix.width(), data.matrix.sparse_entries());
    let (entries, bytes) = sparse.map_or((dense, size_of::<f64>()), |entries| (entries, ENTRY_BYTES));
    let passes = if fit.stop == Stop::Epochs { fit.losses.len() } else { fit.passes };
    Work { bytes: entries * bytes, multiply_adds: 2 * entries * fit.model.outputs(), passes }
}
