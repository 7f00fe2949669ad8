//! A path on each fold, scored on the rows that it holds out. A fold is a list of row numbers.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use monolayer_core::hardware::StandardFloats;
use monolayer_core::order::{add_scaled, dot};
use monolayer_linalg::Symmetric;
use monolayer_parallel::{Threads, row_nanoseconds};

use super::memory::Shape;
use super::outcome::{Fit, HeldOut};
use super::paths;
use crate::data::{Dataset, Split};
use crate::engine::{BackendChoice, Engine};
use crate::error::{Error, Result};
use crate::problem::{Coordinates, Monitor, Objective, Penalty, Problem, Progress};
use crate::rows::{self, Gathered, RowSums};

/// The most memory that paths side by side may take.
const MOST_BYTES: u128 = 1 << 30;
/// A fold of up to so many values is copied once, which saves each pass from gathering its rows.
const MOST_COPIED: usize = 1 << 20;
/// A pass this short gains less from threads than folds side by side do.
const SHORT_PASS_NANOSECONDS: usize = 500_000;
/// How often the caller hears of paths that run on other threads.
const BETWEEN_REPORTS: Duration = Duration::from_millis(10);

/// Makes one strength's [`Fit`], for a caller who wants it.
pub(super) type MakeFit<'a> = &'a dyn Fn() -> Result<Fit>;

/// Paths that share a problem's settings and class weights.
pub(super) struct Folds<'a> {
    pub data: &'a Dataset<'a>,
    pub whole: &'a Problem<'a>,
    pub engine: &'a Engine,
    pub strengths: &'a [f64],
}

impl Folds<'_> {
    /// For each of `count` splits, what `keep` makes of each strength's fit, and its held-out loss.
    pub fn run<K: Send>(
        &self,
        count: usize,
        split: &(dyn Fn(usize) -> Split + Sync),
        keep: &(dyn Fn(usize, MakeFit) -> Result<K> + Sync),
        monitor: &mut Monitor,
    ) -> Result<Vec<Vec<(HeldOut, K)>>> {
        let (solved, passes, is_cancelled) =
            (AtomicUsize::new(0), AtomicUsize::new(monitor.progress.passes), AtomicBool::new(false));
        let report = |monitor: &mut Monitor| {
            let done = solved.load(Ordering::Relaxed) as f64 / (count * self.strengths.len() + 1) as f64;
            monitor.progress =
                Progress { passes: passes.load(Ordering::Relaxed), objective: f64::NAN, done: Some(done) };
            if monitor.report().is_err() {
                is_cancelled.store(true, Ordering::Relaxed);
            }
        };
        let one = |index: usize, engine: &Engine, report: &mut dyn FnMut()| {
            let mut counted = 0;
            let observer = &mut |progress: Progress| {
                passes.fetch_add(
                    progress.passes - std::mem::replace(&mut counted, progress.passes),
                    Ordering::Relaxed,
                );
                report();
                if is_cancelled.load(Ordering::Relaxed) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            self.path(&split(index), engine, &mut Monitor::new(observer), &|fit| {
                solved.fetch_add(1, Ordering::Relaxed);
                keep(index, fit)
            })
        };
        let workers = self.side_by_side(count);
        let paths: Vec<Result<_>> = if workers == 1 {
            (0..count).map(|index| one(index, self.engine, &mut || report(monitor))).collect()
        } else {
            let (alone, next) = (
                Engine {
                    threads: Threads::new(Some(std::num::NonZero::<usize>::MIN)),
                    ..self.engine.clone()
                },
                AtomicUsize::new(0),
            );
            let work = |report: &mut dyn FnMut(), finished: mpsc::Sender<_>| {
                let _floats = StandardFloats::enter();
                for index in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                    .take_while(|&index| index < count)
                {
                    finished.send((index, one(index, &alone, report))).ok();
                }
            };
            let (finished, results) = mpsc::channel();
            let mut paths = Vec::new();
            std::thread::scope(|scope| {
                for finished in vec![finished.clone(); workers - 1] {
                    // If the system refuses a thread, the others take its folds.
                    std::thread::Builder::new().spawn_scoped(scope, || work(&mut || (), finished)).ok();
                }
                work(&mut || report(monitor), finished);
                loop {
                    match results.recv_timeout(BETWEEN_REPORTS) {
                        Ok(path) => paths.push(path),
                        Err(RecvTimeoutError::Timeout) => report(monitor),
                        Err(RecvTimeoutError::Disconnected) => break,
                    }
                }
            });
            paths.sort_by_key(|(index, _)| *index);
            paths.into_iter().map(|(_, path)| path).collect()
        };
        report(monitor);
        if is_cancelled.into_inner() { Err(Error::Cancelled) } else { paths.into_iter().collect() }
    }

    /// How many paths to run at once, each on one thread.
    fn side_by_side(&self, count: usize) -> usize {
        let (Problem { summary, spec, settings, .. }, threads) = (self.whole, self.engine.threads.count());
        let is_short =
            summary.rows * row_nanoseconds::<f64>(summary.features, spec.outputs) < SHORT_PASS_NANOSECONDS;
        let shape = Shape {
            rows: summary.rows,
            features: summary.features,
            sparse_entries: self.data.matrix.sparse_entries(),
            outputs: spec.outputs,
        };
        let fits = shape.working_bytes(settings) * threads.min(count) as u128 <= MOST_BYTES;
        if fits && self.engine.choice != BackendChoice::Cuda && (is_short || count >= threads) {
            threads.min(count).max(1)
        } else {
            1
        }
    }

    fn path<K>(
        &self,
        split: &Split,
        engine: &Engine,
        monitor: &mut Monitor,
        keep: &dyn Fn(MakeFit) -> Result<K>,
    ) -> Result<Vec<(HeldOut, K)>> {
        let open = |rows| rows::open(&Dataset { rows: Some(rows), ..*self.data }, 0, engine.clone());
        let (picked, matrix) = (Dataset { rows: Some(&split.train), ..*self.data }, &self.data.matrix);
        let is_plain = matrix.sparse_entries().is_none() && !matrix.is_f32() && matrix.origin.is_none();
        let copy =
            (is_plain && split.train.len() * matrix.width() <= MOST_COPIED).then(|| Gathered::new(&picked));
        let data = match &copy {
            Some(copy) => Dataset { weights: picked.weights.and(Some(&copy.weights)), ..copy.dataset()? },
            None => picked,
        };
        let training = &mut *rows::open(&data, 0, engine.clone())?;
        let mut test = if split.test.is_empty() { None } else { Some(open(&split.test)?) };
        let test = test.as_mut().map(|test| &mut **test as &mut dyn RowSums);
        scored_path(self.whole, self.strengths, (training, test), monitor, keep)
    }
}

/// What `keep` makes of each strength's fit to the training rows, and its loss on the test rows.
pub(super) fn scored_path<K>(
    whole: &Problem,
    strengths: &[f64],
    (training, mut test): (&mut dyn RowSums, Option<&mut dyn RowSums>),
    monitor: &mut Monitor,
    keep: &dyn Fn(MakeFit) -> Result<K>,
) -> Result<Vec<(HeldOut, K)>> {
    let problem = whole.on_other_rows(training)?;
    let coordinates = &Coordinates::new(&problem);
    let weight = match &mut test {
        Some(test) => dot(&test.summary()?.class_totals, &problem.spec.class_factors),
        None => 0.0,
    };
    let (mut scorer, mut path) = (Scorer::new(&problem, strengths.len()), Vec::new());
    let mut counted = monitor.progress.passes;
    paths::follow(&mut Objective::new(coordinates, training, monitor), strengths, |solution, objective| {
        let passes = objective.monitor.progress.passes - counted;
        let loss = match &mut test {
            Some(test) if weight > 0.0 => scorer.total_loss(*test, objective, &solution.point)? / weight,
            _ => 0.0,
        };
        counted = objective.monitor.progress.passes;
        let kept = keep(&|| Fit::new(&solution, objective))?;
        path.push((HeldOut { loss, weight, stop: solution.stop, passes, fit: None }, kept));
        Ok(())
    })?;
    Ok(path)
}

/// The held-out rows' loss at one point after another.
enum Scorer {
    ByPasses,
    /// For least squares on few columns, from the Taylor expansion about the first point, which is exact.
    ByGram(Option<Expansion>),
}

struct Expansion {
    point: Vec<f64>,
    loss: f64,
    gradient: Vec<f64>,
    hessian: Symmetric,
}

impl Scorer {
    fn new(problem: &Problem, points: usize) -> Self {
        // A pass costs about eight multiply-adds a value, and a Gram matrix half as many as there are features.
        let is_cheaper = problem.summary.features + 100 < 8 * points
            && problem.summary.rows > 64 * problem.summary.features;
        if problem.spec.loss.is_quadratic() && is_cheaper { Self::ByGram(None) } else { Self::ByPasses }
    }

    fn total_loss(&mut self, test: &mut dyn RowSums, training: &mut Objective, point: &[f64]) -> Result<f64> {
        let (coordinates, per_output) = (training.coordinates, training.coordinates.per_output());
        let objective = &mut Objective {
            penalty: Penalty { l2: 0.0, l1: 0.0 },
            ..Objective::new(coordinates, test, training.monitor)
        };
        let Self::ByGram(expansion) = self else { return objective.total_loss(point) };
        // The subtraction must not cancel more than a few digits.
        if let Some(loss) = expansion
            .as_ref()
            .and_then(|about| Some(about.loss_at(point)).filter(|&loss| loss > 1e-4 * about.loss))
        {
            return Ok(loss * coordinates.problem.columns.weight);
        }
        objective.is_widened = true;
        let mut gradient = vec![0.0; point.len()];
        let loss = objective.evaluate(point, &mut gradient)?;
        let hessian = match expansion.take() {
            Some(earlier) => earlier.hessian,
            None => {
                Symmetric::from_triangle(&objective.hessian(point, &Vec::from_iter(0..per_output), 0, 1)?)
            }
        };
        *expansion = Some(Expansion { point: point.to_vec(), loss, gradient, hessian });
        Ok(loss * coordinates.problem.columns.weight)
    }
}

impl Expansion {
    fn loss_at(&self, point: &[f64]) -> f64 {
        let mut step = point.to_vec();
        add_scaled(&mut step, -1.0, &self.point);
        let quadratic = |step: &[f64]| {
            step.iter()
                .enumerate()
                .map(|(row, change)| change * dot(self.hessian.row(row), step))
                .sum::<f64>()
        };
        self.loss
            + dot(&step, &self.gradient)
            + 0.5 * step.chunks(self.hessian.size()).map(quadratic).sum::<f64>()
    }
}
