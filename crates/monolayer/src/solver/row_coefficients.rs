//! Data that is mostly zero, under an L2 penalty: dual ascent, and then L-BFGS on vectors as long as the rows.
//!
//! With `Z` the centred rows in the penalty's units, the optimum and every gradient on the way to it
//! are `Zᵀ α`, for one coefficient per row and output. Each such vector is kept as `α` beside its
//! scores `Z Zᵀ α`. The dot product of two is then one's coefficients with the other's scores, and a
//! line search needs no pass. Only a new gradient's scores read the rows.
//!
//! It proves nothing: its result is a start, which the other methods prove or go on from.

use std::collections::VecDeque;

use monolayer_core::order::{BLOCK, add_scaled, dot, sum};
use monolayer_core::{Convexity, Data, Features, Link, Rows, vectorized};

use super::cost::{MOST_DENSE, steps_affordable};
use super::dual_ascent::DualAscent;
use super::indicator_groups::likely_groups;
use super::stopping::StoppingRule;
use crate::error::Result;
use crate::problem::{Coordinates, Objective, Problem};
use crate::rows::derivatives::{Derivative, Derivatives, Request};
use crate::settings::Init;

/// There is no preconditioner here, so no column may have more than so many times the penalty's curvature.
const MOST_CONDITION: f64 = 1e6;
/// A line search ends once it has left this share of the slope.
const LEFT_OF_SLOPE: f64 = 0.01;
const MOST_TRIALS: usize = 30;
/// The biases' slope enters the gap linearly, so it is taken down to this share of the allowed gap.
const BIAS_SLOPE: f64 = 1e-5;
const MOST_BIAS_STEPS: usize = 40;

/// Whether the weights should be sought as a combination of the rows, by dual ascent or by L-BFGS.
pub(super) fn suits(objective: &Objective) -> bool {
    let (problem, penalty) = (objective.coordinates.problem, objective.penalty);
    problem.is_mostly_zero()
        && problem.summary.features > MOST_DENSE
        && (penalty.l1 == 0.0 && penalty.l2 > 0.0)
        && (!problem.settings.positive && matches!(problem.settings.init, Init::Zeros))
        && problem.spec.loss.properties().convexity != Convexity::NonConvex
        && (suits_ascent(problem) || suits_lbfgs(objective))
}

/// On categories whose levels have many rows each, L-BFGS on the weights needs fewer passes.
fn suits_ascent(problem: &Problem) -> bool {
    let is_tall = problem.summary.rows > 3 * problem.summary.features;
    problem.may_copy(problem.non_zeros) && (!is_tall || likely_groups(problem).is_empty())
}

fn suits_lbfgs(objective: &Objective) -> bool {
    let Coordinates { problem, penalty_scale, .. } = objective.coordinates;
    let least_scale =
        penalty_scale.iter().copied().filter(|&scale| scale > 0.0).fold(f64::INFINITY, f64::min);
    problem.summary.features > problem.summary.rows
        && MOST_CONDITION * objective.penalty.l2 * least_scale * least_scale >= problem.loss_unit()
}

/// Weights and biases. Both halves have a value for each row and output, and then one for each bias.
#[derive(Clone)]
struct Vector {
    coefficients: Vec<f64>,
    scores: Vec<f64>,
}

impl Vector {
    fn zeros(length: usize) -> Self {
        Self { coefficients: vec![0.0; length], scores: vec![0.0; length] }
    }

    fn dot(&self, other: &Self) -> f64 {
        dot(&self.coefficients, &other.scores)
    }

    fn add_scaled(&mut self, factor: f64, other: &Self) {
        vectorized!({
            add_scaled(&mut self.coefficients, factor, &other.coefficients);
            add_scaled(&mut self.scores, factor, &other.scores);
        });
    }

    fn scale(&mut self, factor: f64) {
        self.coefficients.iter_mut().for_each(|value| *value *= factor);
        self.scores.iter_mut().for_each(|value| *value *= factor);
    }
}

/// A step, the change of the gradient over it, and their dot product.
struct Pair(Vector, Vector, f64);

/// The two-loop recursion of Nocedal.
fn direction(pairs: &VecDeque<Pair>, gradient: &Vector) -> Vector {
    let (mut direction, mut shares) = (gradient.clone(), Vec::new());
    for Pair(step, change, curvature) in pairs.iter().rev() {
        shares.push(direction.dot(step) / curvature);
        direction.add_scaled(-shares[shares.len() - 1], change);
    }
    direction.scale(-pairs.back().map_or(1.0, |Pair(_, change, curvature)| curvature / change.dot(change)));
    for (Pair(step, change, curvature), share) in pairs.iter().zip(shares.iter().rev()) {
        direction.add_scaled(-share - direction.dot(change) / curvature, step);
    }
    direction
}

/// The loss at some scores, and its gradient in them.
struct Residuals {
    loss: f64,
    /// Laid out like a [`Vector`]'s coefficients.
    slopes: Vec<f64>,
}

/// The state, which carries over from one penalty to the next.
pub(super) struct RowCoefficients {
    /// The targets, with weights that add up to 1.
    data: Data<'static, f64>,
    /// Where the biases start in a vector.
    first_bias: usize,
    /// The square of the value that the biases' column of constants is taken to have.
    bias_factor: Option<f64>,
    at: Vector,
    /// Whether the rows' scores in `at` have yet to follow its coefficients.
    is_stale: bool,
    steps_remembered: usize,
    greatest_curvature: f64,
    /// Absent if the rows are too many to copy, and once it has failed.
    ascent: Option<DualAscent>,
}

impl RowCoefficients {
    /// `start` must have no weights.
    pub fn new(objective: &mut Objective, start: &[f64]) -> Result<Self> {
        let (coordinates, problem) = (objective.coordinates, objective.coordinates.problem);
        let (outputs, rows) = (problem.spec.outputs, problem.summary.rows);
        let per_row = ask(objective, Vec::new(), Derivative::Targets)?.per_row;
        let each = per_row.chunks(per_row.len() / rows);
        let mut data = Data {
            features: Features { values: &[], width: 1, shift: None },
            loss: problem.spec.loss,
            outputs,
            targets: each.clone().flat_map(|row| &row[1..]).copied().collect(),
            target_width: per_row.len() / rows - 1,
            weights: Some(each.map(|row| row[0] / problem.columns.weight).collect()),
        };
        if data.target_width < outputs && data.loss.link() != Link::Softmax {
            let one_hot = |&class: &f64| (0..outputs).map(move |output| f64::from(output == class as usize));
            (data.targets, data.target_width) = (data.targets.iter().flat_map(one_hot).collect(), outputs);
        }
        let mut at = Vector::zeros((rows + 1) * outputs);
        let biases = start.iter().step_by(coordinates.per_output()).zip(&problem.spec.target_offset);
        at.scores[rows * outputs..]
            .iter_mut()
            .zip(biases)
            .for_each(|(score, (bias, offset))| *score = bias - offset);
        // A past step costs about as much as three more entries in each row.
        let steps_remembered =
            ((problem.non_zeros / 3.0) as usize).max(16).min(steps_affordable(2 * at.scores.len()));
        let biases = &at.scores[rows * outputs..];
        let ascent = suits_ascent(problem).then(|| DualAscent::new(objective, &data, biases));
        Ok(Self {
            ascent: ascent.transpose()?,
            is_stale: false,
            data,
            first_bias: rows * outputs,
            bias_factor: None,
            at,
            steps_remembered,
            greatest_curvature: problem.greatest_curvature(0.0),
        })
    }

    /// The point that dual ascent finds, if it finds one.
    pub fn ascend(&mut self, objective: &mut Objective, rule: &mut StoppingRule) -> Result<Option<Vec<f64>>> {
        let Some(mut ascent) = self.ascent.take() else { return Ok(None) };
        let (l2, share, mut value) = (objective.penalty.l2, share(objective, rule), 0.0);
        let limits = (share, rule.passes_left(objective) / 2);
        let found = ascent.run(objective, &self.data, limits, |objective, scores, coefficients| {
            let loss = self.residuals_at([scores, &vec![0.0; self.data.outputs]].concat()).loss;
            // Early on, the scores are not yet those of the coefficients.
            value = loss + 0.5 * l2 * dot(coefficients, scores).max(0.0);
            objective.monitor.progress.objective = value;
            value
        })?;
        let Some(coefficients) = found else { return Ok(None) };
        rule.record_value(objective, value);
        self.at.coefficients[..self.first_bias].copy_from_slice(&coefficients);
        let weights = self.weights(objective, &coefficients)?;
        self.is_stale = !objective.coordinates.problem.settings.bias;
        if !self.is_stale {
            self.follow(objective, weights.clone())?;
            let (scores, biases) = self.at.scores.split_at_mut(self.first_bias);
            biases.fill(0.0);
            for (row, (own, centred)) in
                ascent.scores.chunks(biases.len()).zip(scores.chunks(biases.len())).enumerate()
            {
                let differences = own.iter().zip(centred).map(|(own, centred)| own - centred);
                biases
                    .iter_mut()
                    .zip(differences)
                    .for_each(|(bias, more)| *bias += self.data.weight(row) * more);
            }
            self.fit_biases(l2, share * value)?;
        }
        self.ascent = Some(ascent);
        Ok(Some(self.point(objective.coordinates, &weights)))
    }

    /// Sets the rows' scores to those of `weights`, which must be those of the coefficients.
    fn follow(&mut self, objective: &mut Objective, weights: Vec<f64>) -> Result<()> {
        let scores = ask(objective, weights, Derivative::Scores)?.per_row;
        self.at.scores[..self.first_bias].copy_from_slice(&scores);
        Ok(())
    }

    /// Descends by L-BFGS, if it suits, until the gradient should prove the required gap. Returns the point.
    pub fn run(&mut self, objective: &mut Objective, rule: &mut StoppingRule) -> Result<Option<Vec<f64>>> {
        if !suits_lbfgs(objective) {
            return Ok(None);
        } else if std::mem::take(&mut self.is_stale) {
            let weights = self.weights(objective, &self.at.coefficients)?;
            self.follow(objective, weights)?;
        }
        let (l2, share) = (objective.penalty.l2, share(objective, rule));
        let (most_passes, mut value) = (rule.passes_left(objective) / 2, f64::INFINITY);
        self.descend(l2, most_passes, |this, Residuals { loss, slopes }| {
            let (coefficients, scores) =
                (&this.at.coefficients[..this.first_bias], &this.at.scores[..this.first_bias]);
            let last = std::mem::replace(&mut value, loss + 0.5 * l2 * dot(coefficients, scores));
            if last.is_finite() {
                rule.record_value(objective, value);
            }
            let mut slopes = slopes.clone();
            vectorized!(add_scaled(&mut slopes, l2, coefficients));
            let gradient = this.with_scores(objective, slopes)?;
            Ok((value < last && gradient.dot(&gradient) > 2.0 * l2 * share * value).then_some(gradient))
        })?;
        if objective.coordinates.problem.settings.bias {
            self.fit_biases(l2, share * value)?;
        }
        let weights = self.weights(objective, &self.at.coefficients)?;
        Ok(Some(self.point(objective.coordinates, &weights)))
    }

    /// Moves the biases alone, which reads no rows, until they add next to nothing to an `allowed` gap.
    fn fit_biases(&mut self, l2: f64, allowed: f64) -> Result<()> {
        self.descend(l2, MOST_BIAS_STEPS, |this, Residuals { slopes, .. }| {
            let (mut gradient, slopes) = (Vector::zeros(slopes.len()), &slopes[this.first_bias..]);
            gradient.coefficients[this.first_bias..].copy_from_slice(slopes);
            gradient.scores[this.first_bias..].copy_from_slice(slopes);
            Ok((sum(slopes, f64::abs) > BIAS_SLOPE * allowed).then_some(gradient))
        })
    }

    fn point(&self, coordinates: &Coordinates, weights: &[f64]) -> Vec<f64> {
        let mut point = Vec::with_capacity(weights.len());
        let biases = self.at.scores[self.first_bias..].iter().zip(&coordinates.problem.spec.target_offset);
        for ((bias, offset), weights) in biases.zip(weights.chunks(coordinates.scale.len())) {
            point.push(bias + offset);
            let scaled = |(weight, &scale): (&f64, &f64)| if scale > 0.0 { weight / scale } else { 0.0 };
            point.extend(weights.iter().zip(&coordinates.scale).map(scaled));
        }
        point
    }

    /// L-BFGS, for as long as `gradient` gives one.
    fn descend(
        &mut self,
        l2: f64,
        most_steps: usize,
        mut gradient: impl FnMut(&mut Self, &Residuals) -> Result<Option<Vector>>,
    ) -> Result<()> {
        let mut pairs = VecDeque::new();
        let (mut residuals, mut last): (_, Option<(Vector, Vector)>) = (self.residuals(&self.at, 0.0), None);
        for _ in 0..most_steps {
            let Some(gradient) = gradient(self, &residuals)? else { break };
            if let Some((step, mut change)) = last.take() {
                change.scale(-1.0);
                change.add_scaled(1.0, &gradient);
                let curvature = step.dot(&change);
                if curvature > 0.0 {
                    pairs.drain(..(pairs.len() + 1).saturating_sub(self.steps_remembered));
                    pairs.push_back(Pair(step, change, curvature));
                }
            }
            let mut step = direction(&pairs, &gradient);
            let Some((length, found)) = self.search(&step, step.dot(&gradient), l2, pairs.is_empty()) else {
                break;
            };
            self.at.add_scaled(length, &step);
            step.scale(length);
            (residuals, last) = (found, Some((step, gradient)));
        }
        Ok(())
    }

    /// The minimum along `step`, by secants of the slope, which start at `slope`.
    fn search(&self, step: &Vector, slope: f64, l2: f64, is_unscaled: bool) -> Option<(f64, Residuals)> {
        let scores = &step.scores[..self.first_bias];
        let [linear, square] =
            [&self.at, step].map(|vector| l2 * dot(&vector.coefficients[..scores.len()], scores));
        let mut length = 1.0;
        if is_unscaled {
            let biases = &step.scores[self.first_bias..];
            let most = self.greatest_curvature * 2.0 * (self.mean_square(scores) + dot(biases, biases));
            length = -slope / (most + square);
        }
        let (mut below, mut above, mut last) = (0.0, f64::INFINITY, (0.0, slope));
        for _ in (0..MOST_TRIALS).take_while(|_| slope < 0.0) {
            let residuals = self.residuals(step, length);
            let here = dot(&residuals.slopes, &step.scores) + linear + length * square;
            if here.abs() <= -LEFT_OF_SLOPE * slope {
                return Some((length, residuals));
            }
            *if here < 0.0 { &mut below } else { &mut above } = length;
            let secant = length - here * (length - last.0) / (here - last.1);
            last = (length, here);
            length = match secant {
                _ if below < secant && secant < above => secant.min(16.0 * length),
                _ if above.is_finite() => 0.5 * (below + above),
                _ => 4.0 * length,
            };
        }
        None
    }

    fn mean_square(&self, scores: &[f64]) -> f64 {
        let rows = scores.chunks(self.data.outputs).enumerate();
        rows.map(|(row, scores)| self.data.weight(row) * scores.iter().map(|z| z * z).sum::<f64>()).sum()
    }

    /// At `length` along `step`.
    fn residuals(&self, step: &Vector, length: f64) -> Residuals {
        let mut scores = self.at.scores.clone();
        vectorized!(add_scaled(&mut scores, length, &step.scores));
        self.residuals_at(scores)
    }

    fn residuals_at(&self, mut scores: Vec<f64>) -> Residuals {
        let outputs = self.data.outputs;
        let (of_rows, bias_sums) = scores.split_at_mut(self.first_bias);
        let (biases, mut sums, mut loss) = (bias_sums.repeat(BLOCK), vec![0.0; outputs], 0.0);
        bias_sums.fill(0.0);
        for (block, scores) in of_rows.chunks_mut(BLOCK * outputs).enumerate() {
            scores.iter_mut().zip(&biases).for_each(|(score, bias)| *score += bias);
            let rows = Rows::Span(0, self.first_bias / outputs).block(block);
            loss += self.data.residuals(rows, scores, &mut sums);
            bias_sums.iter_mut().zip(&sums).for_each(|(total, sum)| *total += sum);
        }
        Residuals { loss, slopes: scores }
    }

    /// `Zᵀ α`, as a pass's parameters. It reads the rows once.
    fn weights(&self, objective: &mut Objective, coefficients: &[f64]) -> Result<Vec<f64>> {
        let combination = Derivative::Combination(coefficients[..self.first_bias].to_vec());
        let Coordinates { shifted_centre: centre, scale, penalty_scale, .. } = objective.coordinates;
        let mut parameters = ask(objective, Vec::new(), combination)?.sums;
        let (weights, biases) = parameters.split_at_mut(self.data.outputs * centre.len());
        vectorized!(for (weights, bias) in weights.chunks_mut(centre.len()).zip(biases) {
            for ((weight, centre), (&scale, units)) in
                weights.iter_mut().zip(centre).zip(scale.iter().zip(&penalty_scale[1..]))
            {
                let factor = if scale > 0.0 { scale / units } else { 0.0 };
                *weight = (-centre).mul_add(*bias, *weight) * (factor * factor);
            }
            *bias = -dot(weights, centre);
        });
        Ok(parameters)
    }

    /// A gradient from its coefficients, in one pass.
    fn with_scores(&mut self, objective: &mut Objective, coefficients: Vec<f64>) -> Result<Vector> {
        let weights = self.weights(objective, &coefficients)?;
        objective.monitor.progress.passes += 1;
        let mut scores = ask(objective, weights, Derivative::Scores)?.per_row;
        // The biases' column is as large as the rows are along the first gradient, so it is no outlier.
        let factor = self.bias_factor.unwrap_or_else(|| {
            let along = self.mean_square(&scores) / dot(&coefficients[..scores.len()], &scores);
            if objective.coordinates.problem.settings.bias && along > 0.0 && along.is_finite() {
                along
            } else {
                0.0
            }
        });
        self.bias_factor = Some(factor);
        scores.extend(coefficients[self.first_bias..].iter().map(|slope| factor * slope));
        Ok(Vector { coefficients, scores })
    }
}

/// The relative gap to aim for. The rest is a margin for rounding, and for moving the biases.
fn share(objective: &Objective, rule: &StoppingRule) -> f64 {
    rule.tolerance.required * if objective.coordinates.problem.settings.bias { 0.5 } else { 0.9 }
}

fn ask(objective: &mut Objective, parameters: Vec<f64>, derivative: Derivative) -> Result<Derivatives> {
    let answer = objective
        .rows
        .derivatives(&objective.coordinates.problem.spec, Request::uncentred(parameters, derivative))?;
    objective.monitor.report().map(|()| answer)
}
