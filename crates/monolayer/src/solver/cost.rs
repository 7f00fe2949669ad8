//! What each kind of work costs, in multiply-adds, and what memory it takes, reckoned from the
//! shape and the number of non-zeros, never from how the matrix is stored.

use std::sync::{Arc, LazyLock};

use monolayer_core::order::BLOCK;
use monolayer_core::{Kernel, Level};

use super::output_curvature::{MOST_LEVELS, OutputCurvature};
use crate::problem::{Penalty, Problem};
use crate::settings::{Settings, Solver};

/// The most rows of a matrix that is factored: it takes over 100 MB, and about a second.
pub(crate) const MOST_DENSE: usize = 4096;
/// The most values that are gathered for the row space.
const MOST_GATHERED: f64 = (1 << 28) as f64;
/// Of a matrix that is mostly zero, so many values may be gathered for each one that is not, or else
/// the second number in all.
const MOST_WRITTEN_OUT: [f64; 2] = [10.0, (1 << 22) as f64];
/// The most values in L-BFGS's past steps, unless that leaves it fewer than [`LEAST_STEPS`].
const MOST_REMEMBERED: usize = 1 << 25;
const LEAST_STEPS: usize = 5;
/// Below this cost of a pass, the rest of a step outweighs what skipping zeros saves.
const LEAST_SPARSE_PASS: f64 = 2e6;
/// The most past steps that L-BFGS keeps.
const MOST_STEPS: usize = 32;

/// The kernel for the solver's own small matrices, whichever back end reads the rows.
pub(crate) fn kernel() -> Arc<dyn Kernel<f64>> {
    static TUNED: LazyLock<Arc<dyn Kernel<f64>>> =
        LazyLock::new(|| monolayer_simd::kernels(Level::new()).get());
    TUNED.clone()
}

/// The past steps that fit in the budget, each of which is two vectors of so many entries.
pub(super) fn steps_affordable(entries: usize) -> usize {
    (MOST_REMEMBERED / 2 / entries.max(1)).clamp(LEAST_STEPS, MOST_STEPS)
}

fn most_gathered(non_zeros: f64) -> f64 {
    (MOST_WRITTEN_OUT[0] * non_zeros).clamp(MOST_WRITTEN_OUT[1], MOST_GATHERED)
}

/// An upper estimate of how many `f64` a solver keeps. A Hessian beyond that is asked for when it is needed.
pub(crate) fn values_held(
    rows: usize,
    features: usize,
    non_zeros: u128,
    outputs: usize,
    settings: &Settings,
) -> u128 {
    let (rows, per_output) = (rows as u128, features as u128 + 1);
    let (entries, most) = (per_output * outputs as u128, MOST_DENSE as u128);
    let gram =
        if per_output <= most { (2 + MOST_LEVELS.min(outputs) as u128) * per_output * per_output } else { 0 };
    if settings.solver == Solver::Gd {
        return gram + 6 * entries;
    }
    let is_smooth = settings.l1 == 0.0 && !settings.positive;
    let has_row_space = is_smooth
        && rows < per_output
        && rows <= most
        && (rows * per_output) as f64 <= most_gathered((non_zeros + rows) as f64);
    // A support is seldom larger than the number of scores.
    let side = if has_row_space {
        rows
    } else if is_smooth {
        0
    } else {
        entries.min(rows * outputs as u128).min(most)
    };
    let vectors = 12
        + steps_affordable(entries.try_into().unwrap_or(usize::MAX)) as u128 * if is_smooth { 2 } else { 4 };
    gram + 4 * side * side + vectors * entries
}

pub(super) struct Cost {
    /// One pass.
    pub pass: f64,
    /// Making and factoring the preconditioner's Gram matrix, in passes.
    pub gram_in_passes: f64,
    /// That Gram matrix takes one block in so many; a power of two.
    pub block_stride: usize,
    /// The same for all rows, without the factor.
    whole_gram: f64,
    rows: f64,
    non_zeros: f64,
    per_output: f64,
    outputs: f64,
    /// How many times slower a multiply-add is in `f64` than in the data's type.
    widening: f64,
    is_quadratic: bool,
    /// Whether a Hessian takes only the pairs of non-zeros.
    pub skips_pairs: bool,
}

impl Cost {
    pub fn of(problem: &Problem) -> Self {
        let (rows, per_output, outputs) =
            (problem.summary.rows as f64, problem.summary.features as f64 + 1.0, problem.spec.outputs as f64);
        let widening = if problem.summary.is_f32 { 2.0 } else { 1.0 };
        // Reading a value from memory costs about as much as six multiply-adds, and a loss sixty.
        let mut pass = rows * (per_output * (2.0 * outputs + 6.0) + 60.0 * outputs);
        let mut gram_row = per_output * (per_output / 2.0 + outputs + 20.0) + 60.0 * outputs;
        if problem.is_mostly_zero() {
            // Non-zeros are taken one at a time, and each weight is still read and written.
            let (entries, per_entry) = (problem.non_zeros + 1.0, 40.0 + 12.0 * outputs);
            let skipping = rows * (entries * per_entry + 60.0 * outputs) + 40.0 * per_output * outputs;
            pass = pass.min(skipping.max(LEAST_SPARSE_PASS));
            gram_row = gram_row.min(entries * (25.0 * entries + per_entry) + 500.0 + 60.0 * outputs);
        }
        let factors = OutputCurvature::new(problem).levels.len() as f64 * factoring(per_output) * widening;
        // Sixteen rows per feature put the sample within about a factor of two in every direction.
        let block_stride =
            stride_for(rows, (16.0 * per_output).max(0.25 * pass / gram_row).max(16.0 * BLOCK as f64));
        let gram_in_passes = match problem.summary.features < MOST_DENSE {
            true => (rows / block_stride as f64 * gram_row + factors) / pass,
            false => f64::INFINITY,
        };
        let is_quadratic = problem.spec.loss.is_quadratic();
        Self {
            pass,
            gram_in_passes,
            block_stride,
            whole_gram: rows * gram_row,
            non_zeros: rows * (problem.non_zeros + 1.0),
            rows,
            per_output,
            outputs,
            widening,
            is_quadratic,
            skips_pairs: problem.is_mostly_zero() && outputs == 1.0 && problem.may_copy(problem.non_zeros),
        }
    }

    /// Whether the preconditioner's Gram matrix costs no more than a short descent.
    pub fn is_gram_affordable(&self) -> bool {
        self.gram_in_passes < 50.0 || self.gram_in_passes * self.pass < 1e8
    }

    /// Whether the Gram matrix of all rows and columns costs no more than a few rounds of working sets.
    pub fn is_whole_gram_cheap(&self) -> bool {
        self.whole_gram <= 16.0 * self.pass && self.per_output <= self.rows
    }

    /// Whether least squares should go straight to the normal equations. Without a penalty an
    /// iterative method would end with the Hessian too, so it only gains if that is a sample's.
    pub fn is_direct(&self, penalty: Penalty) -> bool {
        let is_whole = self.block_stride == 1 && (self.is_gram_affordable() || penalty.is_none());
        is_whole || self.whole_gram + factoring(self.per_output) <= (12.0 * self.pass).max(2e9)
    }

    /// Making and factoring the Hessian of all rows in so many entries.
    pub fn hessian_in_passes(&self, entries: usize) -> f64 {
        let entries = entries as f64;
        let mut row = entries * (entries / 2.0 + 20.0)
            + self.per_output.min(entries) * self.outputs
            + 60.0 * self.outputs;
        if self.skips_pairs {
            // Each block also clears and adds a whole triangle.
            let filled = (self.non_zeros / self.rows).min(0.1 * entries);
            row = row.min(
                filled * (15.0 * filled + 100.0) + entries * entries / 64.0 + 0.5 * self.pass / self.rows,
            );
        }
        self.widening * (self.rows * row + factoring(entries)) / self.pass
    }

    /// Whether a pass takes only microseconds, so that a fit may as well go on to rounding level.
    pub fn is_tiny(&self) -> bool {
        self.pass < 5e4
    }

    /// Whether Newton's method should go first.
    pub fn is_hessian_cheap(&self, entries: usize) -> bool {
        let passes = self.hessian_in_passes(entries);
        let is_binary = self.outputs == 1.0 && self.block_stride == 1;
        is_binary && passes <= 3.0 * self.widening || self.is_tiny() && passes * self.pass <= 2e6
    }

    /// Past this, L-BFGS with a sampled preconditioner is likely to be quicker than exact Hessians.
    pub fn largest_cheap_working_set(&self) -> usize {
        let passes = match (self.is_quadratic, self.block_stride) {
            (true, _) => return MOST_DENSE,
            (false, 1) => 200.0,
            // The copy of its columns alone would cost several passes.
            (false, _) if self.skips_pairs => return 0,
            (false, _) => 3.0,
        };
        let is_cheap = |&entries: &usize| self.hessian_in_passes(entries) <= passes * self.widening;
        (1..=MOST_DENSE / 16).map(|step| 16 * step).take_while(is_cheap).last().unwrap_or(0)
    }

    /// The sample for a proof in so many entries that is to cost about so many passes.
    pub fn proof_stride(&self, entries: usize, passes: f64) -> usize {
        // Both its requests convert the rows, and take the scores apart from the loss.
        let whole = self.hessian_in_passes(entries) + 8.0 * self.widening;
        let needed = (32.0 * entries as f64 / self.outputs).max(2.0 * BLOCK as f64);
        stride_for(self.rows, needed.max(self.rows * passes / whole))
    }

    /// Whether the row space is worth its second Gram matrix. It gives least squares its six digits,
    /// and a fit without a penalty its least norm.
    pub fn is_wide(&self, is_unpenalised: bool) -> bool {
        self.per_output > self.rows * if is_unpenalised || self.is_quadratic { 1.0 } else { 1.25 }
    }

    /// Finding the row space and solving in it; `None` past the limits on its size.
    pub fn row_space_in_passes(&self) -> Option<f64> {
        let work = self.rows * self.rows * self.per_output / 2.0 + 2.0 * factoring(self.rows);
        let fits =
            self.rows <= MOST_DENSE as f64 && self.rows * self.per_output <= most_gathered(self.non_zeros);
        fits.then_some(self.widening * work / self.pass)
    }

    /// Whether to go there at once. L-BFGS needs far more passes for six digits of least squares.
    pub fn is_row_space_cheap(&self, passes: f64, penalties: &[Penalty]) -> bool {
        let expected = if self.is_quadratic { 150.0 } else { 50.0 };
        let needs_least_norm = self.is_quadratic && penalties.iter().any(|penalty| penalty.is_none());
        needs_least_norm || passes <= expected * (penalties.len() as f64).sqrt()
    }

    /// As many as keep the work on them well below a pass.
    pub fn steps_remembered(&self) -> usize {
        let entries = self.per_output * self.outputs;
        ((self.pass / (100.0 * entries)).max(16.0) as usize).min(steps_affordable(entries as usize))
    }
}

/// Cholesky's n³/6, on one thread and at a fraction of a product's rate.
fn factoring(size: f64) -> f64 {
    0.5 * size * size * size
}

/// The largest power of two that leaves at least `wanted` of the rows.
fn stride_for(rows: f64, wanted: f64) -> usize {
    1 << ((rows / wanted) as usize).max(1).ilog2()
}
