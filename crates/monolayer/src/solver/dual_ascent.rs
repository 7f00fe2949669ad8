//! Data that is mostly zero, under an L2 penalty: stochastic dual coordinate ascent (Shalev-Shwartz and Zhang 2013).
//!
//! The weights are `Σ aᵢ uᵢ`, and at the optimum each coefficient is `aᵢ = −weightᵢ residualᵢ / l2`. An epoch
//! takes the rows in a seeded order, and solves that equation for each with the others held. On top of that:
//!
//! 1. It reads a copy in `f32`, with the commonest columns first. A column of one entry is not copied, since
//!    its weight follows from its row's coefficient.
//! 2. Steps are over-relaxed, and a row that hardly moved sits out the next epochs.
//! 3. The bias is a column of constants, whose penalty is re-centred each epoch (the method of multipliers).
//! 4. The result is the mean over the last epoch, whose gradient is far less noisy than the end's.
//!
//! It proves nothing: its result is a start, which exact passes prove or go on from.

use std::sync::Arc;

use monolayer_core::hardware::{prefetch, prefetch_all};
use monolayer_core::order::{add_scaled, dot, sum, sum_columns};
use monolayer_core::{Data, Link, Loss, vectorized};
use monolayer_sparse::{Selected, SelectedRow, Selection, Shift};

use crate::allocation::require_values;
use crate::error::Result;
use crate::problem::{Coordinates, Objective};
use crate::random::Random;
use crate::rows::derivatives::{Derivative, Request};

/// Any factor under 2 converges. On text and on categories this one saves a third of the epochs.
const OVER_RELAXATION: f64 = 1.6;
/// A row rests while its share of the gap is under this share of the mean,
const RESTING: f64 = 0.05;
/// but is still taken once in so many epochs.
const LONGEST_REST: usize = 3;
/// The square of the bias's constant, as a share of an average row's.
const BIAS_SQUARE: f64 = 0.1;
/// It gives up once so many epochs have not halved the gap.
const PATIENCE: usize = 12;
/// A copy in `f32` cannot lead to a smaller relative gap.
const FINEST_GAP: f64 = 1e-11;
/// Over a shorter move of a row's scores, its residuals are as good as linear.
const SHORT_MOVE: f64 = 0.3;
/// Newton's method may cycle on an exponential if it takes longer steps.
const LONGEST_MOVE: f64 = 1.5;
const MOST_NEWTON_STEPS: usize = 30;
/// A row's own numbers are asked for so many turns early, and its entries half as many.
const TURNS_AHEAD: usize = 6;

/// The state, which carries over from one penalty to the next.
pub(super) struct DualAscent {
    pieces: Vec<Arc<Selected<f32>>>,
    constant: f64,
    /// For each position, a weight for each output, padded to whole groups of lanes.
    weights: Vec<f32>,
    coefficients: Vec<f64>,
    /// The scores that each row's coefficients stand for.
    pub scores: Vec<f64>,
    random: Random,
}

/// All that is fixed about a row, on one cache line.
#[repr(align(64))]
struct Row<'a> {
    u: SelectedRow<'a, f32>,
    /// The sum of the squares of all its values, and of those that were not copied.
    square: f64,
    left_out: f64,
    /// Its weight over the penalty.
    factor: f64,
}

/// The rows that an epoch takes, and what it finds at each turn.
#[derive(Default)]
struct Epoch {
    order: Vec<u32>,
    /// The row's part of the gradient's square, as if the rows were orthogonal.
    gaps: Vec<f64>,
    /// How its coefficients moved.
    moves: Vec<f64>,
}

fn lanes(outputs: usize) -> usize {
    match outputs {
        1 => 1,
        2..=8 => 4,
        _ => 16,
    }
}

impl DualAscent {
    /// It starts from no weights and these `biases`.
    pub fn new(objective: &mut Objective, data: &Data<f64>, biases: &[f64]) -> Result<Self> {
        let (problem, outputs) = (objective.coordinates.problem, data.outputs);
        require_values((problem.non_zeros as usize + 12 + 4 * outputs) * problem.summary.rows)?;
        let weights = (0..problem.summary.rows).map(|row| data.weight(row)).filter(|&weight| weight > 0.0);
        let (selection, size) = selection(objective.coordinates, weights.fold(1.0, f64::min));
        let (constant, request) =
            (selection.constant, Request::uncentred(Vec::new(), Derivative::Copy(selection)));
        let pieces = objective.rows.derivatives(&problem.spec, request)?.pieces;
        // The slack lets the weights start on a cache line.
        let weights = vec![0.0; size * outputs.next_multiple_of(lanes(outputs)) + 16];
        let (coefficients, scores) =
            (vec![0.0; problem.summary.rows * outputs], biases.repeat(problem.summary.rows));
        let mut ascent = Self { pieces, constant, weights, coefficients, scores, random: Random::new(0) };
        for (weight, bias) in aligned(&mut ascent.weights).iter_mut().zip(biases).filter(|_| constant > 0.0) {
            *weight = (bias / constant) as f32;
        }
        Ok(ascent)
    }

    /// Runs until the gradient should prove a relative gap of `share`, and returns the coefficients.
    /// `value_at` takes the rows' scores and coefficients to the objective. `None` if it got nowhere.
    pub fn run(
        &mut self,
        objective: &mut Objective,
        data: &Data<f64>,
        (share, most_epochs): (f64, usize),
        mut value_at: impl FnMut(&mut Objective, &[f64], &[f64]) -> f64,
    ) -> Result<Option<Vec<f64>>> {
        let (l2, pieces) = (objective.penalty.l2, self.pieces.clone());
        let copied = pieces.iter().flat_map(|piece| piece.rows().zip(&piece.left_out)).enumerate();
        let rows: Vec<Row> = copied
            .map(|(row, (u, &left_out))| {
                let square = f64::from(dot(u.values, u.values)) + left_out;
                Row { u, square, left_out, factor: data.weight(row) / l2 }
            })
            .collect();
        let (mut epoch, mut history) = (Epoch::default(), Vec::new());
        let (mut gaps, mut least_awake) = (vec![0.0; rows.len()], -1.0);
        for number in 0..most_epochs {
            let (mut count, mut waking) = (0, number % LONGEST_REST);
            epoch.order.resize(rows.len(), 0);
            for (row, &gap) in gaps.iter().enumerate() {
                epoch.order[count] = row as u32;
                count += usize::from((gap > least_awake) | (waking == 0));
                waking = (waking + 1) % LONGEST_REST;
            }
            epoch.order.truncate(count);
            self.random.shuffle(&mut epoch.order);
            match lanes(data.outputs) {
                1 => vectorized!(self.epoch::<1>(data, &rows, &mut epoch)),
                4 => vectorized!(self.epoch::<4>(data, &rows, &mut epoch)),
                _ => vectorized!(self.epoch::<16>(data, &rows, &mut epoch)),
            }
            self.recentre_biases(data.outputs);
            epoch.order.iter().zip(&epoch.gaps).for_each(|(&row, &gap)| gaps[row as usize] = gap);
            objective.monitor.progress.passes += 1;
            let total: f64 = sum(&gaps, |gap| gap);
            let gap = 0.5 * l2 * total / value_at(objective, &self.scores, &self.coefficients);
            objective.monitor.report()?;
            if !(gap.is_finite() && gap >= 0.0) {
                return Ok(None);
            }
            // The estimate is of the epoch's start, and the mean lies half an epoch further on.
            let rate = history.last().map_or(1.0, |last: &f64| (gap / last).clamp(0.25, 1.0));
            let is_stalled = number >= PATIENCE && gap > 0.5 * history[number - PATIENCE];
            if gap * rate.sqrt() <= share.max(FINEST_GAP) || is_stalled || number + 1 == most_epochs {
                return Ok((gap < 1.0).then(|| self.mean_over(&epoch, data.outputs)));
            }
            history.push(gap);
            least_awake = if number > 0 { RESTING * total / rows.len() as f64 } else { -1.0 };
        }
        Ok(None)
    }

    fn mean_over(&self, Epoch { order, moves, .. }: &Epoch, outputs: usize) -> Vec<f64> {
        let mut mean = self.coefficients.clone();
        vectorized!(for (turn, (&row, moves)) in order.iter().zip(moves.chunks(outputs)).enumerate() {
            add_scaled(&mut mean[row as usize * outputs..], -(turn as f64) / order.len() as f64, moves);
        });
        mean
    }

    fn recentre_biases(&mut self, outputs: usize) {
        let mut sums = vec![0.0; outputs];
        sum_columns(&self.coefficients, &mut sums);
        for (weight, sum) in aligned(&mut self.weights).iter_mut().zip(sums) {
            *weight += (self.constant * sum) as f32;
        }
    }

    #[inline(always)]
    fn epoch<const L: usize>(
        &mut self,
        data: &Data<f64>,
        rows: &[Row],
        Epoch { order, gaps, moves }: &mut Epoch,
    ) {
        let outputs = if L == 1 { 1 } else { data.outputs };
        let (groups, weights) = (outputs.div_ceil(L), aligned(&mut self.weights).as_chunks_mut::<L>().0);
        let (mut few, mut many) = ([0.0; 5], vec![0.0; 5 * outputs]);
        let (goal, room) = if L == 1 { &mut few[..] } else { &mut many[..] }.split_at_mut(outputs);
        gaps.resize(order.len(), 0.0);
        moves.resize(order.len() * outputs, 0.0);
        for (turn, (&row, moves)) in order.iter().zip(moves.chunks_exact_mut(outputs)).enumerate() {
            if let Some(&coming) = order.get(turn + TURNS_AHEAD) {
                let coming = coming as usize;
                prefetch(&rows[coming]);
                prefetch_all(&self.coefficients[coming * outputs..][..outputs]);
                prefetch_all(&self.scores[coming * outputs..][..outputs]);
                prefetch(data.target(coming).as_ptr());
                rows[order[turn + TURNS_AHEAD / 2] as usize].u.prefetch();
            }
            let (Row { u, square, left_out, factor }, row) = (&rows[row as usize], row as usize);
            let (reach, coefficients) =
                (square / OVER_RELAXATION, &mut self.coefficients[row * outputs..][..outputs]);
            for (group, goal) in goal.chunks_mut(L).enumerate() {
                let scores = u.dot(&weights[group..], groups);
                for ((goal, score), a) in goal.iter_mut().zip(scores).zip(&coefficients[group * L..]) {
                    *goal = f64::from(score) + (left_out - reach) * a;
                }
            }
            let scores = &mut self.scores[row * outputs..][..outputs];
            let (residuals, curvatures) =
                settle(data.loss, data.target(row), scores, (reach * factor, goal), room);
            for k in 0..outputs {
                moves[k] = -factor * residuals[k] - coefficients[k];
                coefficients[k] += moves[k];
                goal[k] = moves[k] * (1.0 + reach * factor * curvatures[k]);
            }
            gaps[turn] = square * goal.iter().map(|slope| slope * slope).sum::<f64>();
            for (group, moves) in moves.chunks(L).enumerate() {
                let mut factors = [0.0; L];
                factors.iter_mut().zip(moves).for_each(|(factor, &moved)| *factor = moved as f32);
                u.add_to(&mut weights[group..], groups, factors);
            }
        }
    }
}

/// Moves a row's scores to the solution of `z + stiffness × residuals(z) = goal`, by Newton's method.
/// Returns the residuals there, and what [`Loss::hessian`] gives.
#[inline(always)]
fn settle<'r>(
    loss: Loss,
    targets: &[f64],
    z: &mut [f64],
    (stiffness, goal): (f64, &[f64]),
    room: &'r mut [f64],
) -> (&'r [f64], &'r [f64]) {
    let outputs = z.len();
    let ((residuals, room), goal) = (room.split_at_mut(outputs), &goal[..outputs]);
    let (h, room) = room.split_at_mut(outputs);
    let (step, room) = room.split_at_mut(outputs);
    let (damping, link) = (&mut room[..outputs], loss.link());
    let (has_exponential, offset) =
        (!matches!(link, Link::Identity | Link::Sign), targets.get(outputs).unwrap_or(&0.0));
    for number in 0..MOST_NEWTON_STEPS {
        residuals.copy_from_slice(z);
        h.iter_mut().zip(&*z).for_each(|(h, z)| *h = z + offset);
        loss.residuals(residuals, targets, 1.0);
        loss.hessian(h, targets);
        for k in 0..outputs {
            damping[k] = 1.0 / (1.0 + stiffness * h[k]);
            step[k] = (goal[k] - z[k] - stiffness * residuals[k]) * damping[k];
        }
        let mut mean_step = 0.0;
        if link == Link::Softmax {
            // The Hessian is `diag(h) − h hᵀ`, which the Sherman-Morrison formula inverts.
            mean_step = dot(h, step) / dot(h, damping);
            (0..outputs).for_each(|k| step[k] += stiffness * mean_step * h[k] * damping[k]);
        }
        let longest = step.iter().fold(0.0, |longest: f64, step| longest.max(step.abs()));
        let length = if has_exponential && longest > LONGEST_MOVE { LONGEST_MOVE / longest } else { 1.0 };
        z.iter_mut().zip(&*step).for_each(|(z, step)| *z += length * step);
        // Other residuals are linear but for a kink, which one more step gets past.
        if if has_exponential {
            longest < SHORT_MOVE
        } else {
            number > 0 || longest == 0.0 || loss.is_quadratic()
        } {
            (0..outputs).for_each(|k| residuals[k] += h[k] * (step[k] - mean_step));
            break;
        }
    }
    (residuals, h)
}

fn aligned(weights: &mut [f32]) -> &mut [f32] {
    let (skipped, length) = (weights.as_ptr().addr().wrapping_neg() % 64 / 4, weights.len() - 16);
    &mut weights[skipped..][..length]
}

/// The columns in the penalty's units, and how many positions they take. No row has under `least_weight` of the total.
fn selection(coordinates: &Coordinates, least_weight: f64) -> (Selection, usize) {
    const RANKS: usize = 64;

    let Coordinates { problem, centre, scale, .. } = coordinates;
    let (columns, width) = (&problem.columns, scale.len());
    // The bias takes up the mean of a column that keeps its zeros.
    let is_centred = |column: usize| {
        centre[column] != 0.0
            && (!problem.settings.bias || 2.0 * columns.non_zeros[column].weight > columns.weight)
    };
    let (mut positions, mut counts) = (vec![0; width], [0_u32; RANKS]);
    let (mut centres, mut factors, mut square) = (Vec::new(), Vec::new(), 0.0);
    let inverse = 1.0 / (0.75 * least_weight * columns.weight);
    for column in 0..width {
        let (factor, mut rows) = (1.0 / problem.divisor(column), columns.non_zeros[column].weight * inverse);
        if factor != 1.0 {
            factors.resize(width, 1.0);
            factors[column] = factor;
        }
        if is_centred(column) {
            centres.push((column, centre[column]));
            rows = f64::MAX;
        }
        square += columns.squares[column] * factor * factor;
        // Ranks go by the logarithm of the entries, and 0 is for a column of one.
        positions[column] = if scale[column] > 0.0 { (rows as u64 | 1).ilog2() } else { 0 };
        counts[positions[column] as usize] += 1;
    }
    let (mut next, mut size) = ([0; RANKS], 1);
    for rank in (1..RANKS).rev() {
        (next[rank], size) = (size, size + counts[rank]);
    }
    for position in &mut positions {
        let rank = *position as usize;
        *position = next[rank];
        next[rank] += u32::from(rank > 0);
    }
    let constant = if problem.settings.bias { (BIAS_SQUARE * square / columns.weight).sqrt() } else { 0.0 };
    (Selection { constant, positions, centre: Shift::of(centres), scale: factors }, size as usize)
}
