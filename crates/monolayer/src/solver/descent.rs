//! Gradient descent for a set number of epochs, on all rows at once or in shuffled batches.

use monolayer_core::gram::row_start;
use monolayer_core::math::{exp, log};
use monolayer_core::{Convexity, Link, Rows, Step, shrink};

use super::cost::Cost;
use super::solution::{Solution, Stop};
use crate::error::{Error, Result};
use crate::problem::{Coordinates, Monitor, Objective};
use crate::random::{Purpose, Random};
use crate::rows::InMemory;

/// A loss this many times its start has diverged. In the last epoch, the square root is enough.
const FAR_PAST: f64 = 100.0;

/// The losses of a descent, watched for divergence.
struct LossCurve {
    start: f64,
    /// The start, or the loss with no weights if that is higher, so that a good start is no trap.
    reference: f64,
    rate: f64,
    losses: Vec<f64>,
}

impl LossCurve {
    fn new(objective: &mut Objective, start: f64, rate: Option<f64>) -> Result<Self> {
        let problem = objective.coordinates.problem;
        let outputs = problem.spec.outputs as f64;
        let plain = match problem.spec.loss.link() {
            Link::Identity => {
                problem.targets.as_ref().map_or(0.0, |y| 0.5 * y.squares.iter().sum::<f64>() / y.weight)
            }
            Link::Log => problem.loss_unit(),
            Link::Sign => outputs,
            Link::Softmax => log(outputs),
            Link::Sigmoid => outputs * std::f64::consts::LN_2,
        };
        let rate = rate.map_or_else(|| stable_rate(objective, start), Ok)?;
        Ok(Self { start, reference: start.max(plain), rate, losses: Vec::new() })
    }

    fn push(&mut self, objective: &mut Objective, loss: f64) -> Result<()> {
        self.losses.push(loss);
        let (epoch, epochs) = (self.losses.len(), objective.coordinates.problem.settings.epochs());
        objective.monitor.progress.objective = loss;
        objective.monitor.progress.done = Some(epoch as f64 / epochs as f64);
        if loss <= self.reference * if epoch == epochs { FAR_PAST.sqrt() } else { FAR_PAST } {
            return Ok(());
        }
        let suggested = one_digit(stable_rate(objective, self.start)?.min(self.rate / 4.0));
        Err(Error::Diverged { epoch, start: self.start, loss, suggested })
    }

    fn finish(self, point: Vec<f64>) -> Solution {
        let value = self.losses.last().copied().unwrap_or(self.start);
        Solution {
            point,
            value,
            stop: Stop::Epochs,
            gap: None,
            is_separable: false,
            has_lost_columns: false,
            losses: self.losses,
            learning_rate: Some(self.rate),
        }
    }
}

/// Rounded down to one significant digit, as a person would type it.
fn one_digit(value: f64) -> f64 {
    let exponent = (log(value.max(f64::MIN_POSITIVE)) / std::f64::consts::LN_10).floor();
    let digit = (value / exp(exponent * std::f64::consts::LN_10)).floor().max(1.0);
    format!("{digit}e{exponent}").parse().unwrap_or(value)
}

/// The inverse of a bound on the objective's curvature; twice this is the edge of stability. Under a
/// log link there is no bound, and this is an estimate from the targets and the loss at the `start`.
fn stable_rate(objective: &mut Objective, start: f64) -> Result<f64> {
    let Coordinates { problem, mean_square, .. } = objective.coordinates;
    let trace: f64 = mean_square.iter().sum();
    let mut largest = trace;
    let cost = Cost::of(problem);
    if cost.is_gram_affordable() && problem.settings.batch_size != Some(1) {
        // The Frobenius norm bounds the largest eigenvalue too, and is far closer to it.
        let triangle = objective.gram(None, cost.block_stride, false)?;
        let diagonal = (0..mean_square.len()).map(|line| triangle[row_start(line) + line]);
        let squares =
            2.0 * triangle.iter().map(|x| x * x).sum::<f64>() - diagonal.map(|x| x * x).sum::<f64>();
        largest = mean_square.iter().fold(squares.sqrt(), |most, &x| most.max(x)).min(trace);
    }
    let mut in_scores = problem.greatest_curvature(start);
    if let Some(batch_size) = problem.settings.batch_size {
        in_scores = in_scores.max(problem.single_row_curvature() / batch_size as f64);
        // One row's curvature is its own squared length, which the trace only gives on average.
        largest += 3.0 * trace / batch_size.min(problem.summary.rows) as f64;
    }
    let curvature = in_scores * largest + objective.penalty.l2;
    Ok(if curvature > 0.0 { 1.0 / curvature } else { 1.0 })
}

/// A default step rests on average rows, and one far outlier can make it diverge. The descent then starts again
/// with a smaller one. A step that was asked for is never changed.
fn with_a_stable_rate(
    given: Option<f64>,
    mut descend: impl FnMut(Option<f64>) -> Result<Solution>,
) -> Result<Solution> {
    const MOST_RESTARTS: usize = 12;

    let mut outcome = descend(given);
    for _ in (0..MOST_RESTARTS).take_while(|_| given.is_none()) {
        let Err(Error::Diverged { suggested, .. }) = outcome else { break };
        outcome = descend(Some(suggested));
    }
    outcome
}

/// One step per epoch.
pub(crate) fn full_batch(objective: &mut Objective, start: &[f64]) -> Result<Solution> {
    let given = objective.coordinates.problem.settings.learning_rate;
    with_a_stable_rate(given, |rate| full_batch_at(objective, start.to_vec(), rate))
}

/// The pass that gives a step's gradient also gives the last step's loss.
fn full_batch_at(objective: &mut Objective, mut point: Vec<f64>, rate: Option<f64>) -> Result<Solution> {
    let coordinates = objective.coordinates;
    let mut gradient = vec![0.0; point.len()];
    let start = objective.evaluate(&point, &mut gradient)? + objective.penalty_at(&point);
    let mut curve = LossCurve::new(objective, start, rate)?;
    let threshold = curve.rate * objective.penalty.l1;
    for _ in 0..coordinates.problem.settings.epochs() {
        point.iter_mut().zip(&gradient).for_each(|(value, slope)| *value -= curve.rate * slope);
        if threshold > 0.0 {
            for (value, penalty_scale) in point.iter_mut().zip(coordinates.penalty_scale.iter().cycle()) {
                *value = shrink(*value, threshold * penalty_scale);
            }
        }
        let loss = objective.evaluate(&point, &mut gradient)? + objective.penalty_at(&point);
        curve.push(objective, loss)?;
    }
    Ok(curve.finish(point))
}

/// One step per batch, in the data's float type, with the rows reshuffled each epoch. On the
/// perceptron's loss, with one row in a batch, this is Rosenblatt's rule.
pub(crate) fn in_batches(
    local: &mut dyn InMemory,
    rows: Rows,
    batch_size: usize,
    coordinates: &Coordinates,
    monitor: &mut Monitor,
) -> Result<Solution> {
    let given = coordinates.problem.settings.learning_rate;
    with_a_stable_rate(given, |rate| in_batches_at(local, (rows, batch_size), coordinates, monitor, rate))
}

fn in_batches_at(
    local: &mut dyn InMemory,
    (rows, batch_size): (Rows, usize),
    coordinates: &Coordinates,
    monitor: &mut Monitor,
    rate: Option<f64>,
) -> Result<Solution> {
    /// Multiply-adds between chances to cancel.
    const STRETCH: usize = 1 << 27;
    /// Enough steps to repay converting and packing the weights for each stretch.
    const LEAST_ROWS: usize = 64;

    let (problem, penalty) = (coordinates.problem, coordinates.problem.penalty());
    let mut point = coordinates.start()?;
    let objective = &mut Objective::new(coordinates, local, monitor);
    let start = objective.value(&point)?;
    let mut curve = LossCurve::new(objective, start, rate)?;
    let step = Step {
        rate: curve.rate * rows.count() as f64 / problem.columns.weight,
        scale: coordinates.scale.clone(),
        keep: 1.0 - curve.rate * penalty.l2,
        threshold: curve.rate * penalty.l1 / problem.spec.target_unit,
        bias: problem.settings.bias,
    };
    let mut parameters = coordinates.parameters(&point);
    let mut order: Vec<u32> = rows.iter().map(|row| row as u32).collect();
    let mut random = Random::stream(problem.settings.seed, Purpose::Epochs);
    let stretch = (STRETCH / (parameters.len() + 256)).max(LEAST_ROWS).next_multiple_of(batch_size);
    for _ in 0..problem.settings.epochs() {
        if problem.settings.shuffle {
            random.shuffle(&mut order);
        }
        for order in order.chunks(stretch) {
            local.descend(&problem.spec, &mut parameters, order, batch_size, &step)?;
            monitor.report()?;
        }
        monitor.progress.passes += 1;
        point = coordinates.point(&parameters);
        let objective = &mut Objective::new(coordinates, local, monitor);
        let loss = objective.value(&point)?;
        curve.push(objective, loss)?;
        // With no mistake left, the next epoch would have none.
        if loss == 0.0 && problem.spec.loss.properties().convexity == Convexity::Count {
            return Ok(Solution { stop: Stop::Converged, ..curve.finish(point) });
        }
    }
    Ok(curve.finish(point))
}
