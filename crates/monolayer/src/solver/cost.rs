//! What a pass and a Gram matrix cost, in multiply-adds, reckoned from the shape alone.

use monolayer_core::order::BLOCK;

use crate::problem::Problem;

/// From this many features on, no Gram matrix is made: it would take over 100 MB and a second to factor.
pub(super) const MOST_DENSE: usize = 4096;
/// The most past steps that L-BFGS keeps.
pub(super) const MOST_STEPS: usize = 32;

pub(crate) struct Cost {
    /// One pass.
    pub(super) pass: f64,
    /// Making and factoring a Gram matrix, in passes.
    pub(super) gram_in_passes: f64,
    /// The Gram matrix takes one block in so many; a power of two.
    pub block_stride: usize,
    parameters: f64,
}

impl Cost {
    /// For a preconditioner with `factors` factors of each Gram matrix.
    pub fn of(problem: &Problem, factors: usize) -> Self {
        let (rows, line, outputs) =
            (problem.summary.rows as f64, problem.summary.features as f64 + 1.0, problem.spec.outputs as f64);
        // Reading a value from memory costs about as much as six multiply-adds, and a loss sixty.
        let pass = rows * (line * (2.0 * outputs + 6.0) + 60.0 * outputs);
        let gram_row = line * (line / 2.0 + outputs + 20.0) + 60.0 * outputs;
        // The factor is made in f64 on one thread.
        let factor = factors as f64 * line * line * line * if problem.summary.is_f32 { 1.0 } else { 0.5 };

        let is_direct = problem.spec.loss.is_quadratic() && rows * gram_row <= (12.0 * pass).max(2e9);
        // Sixteen rows per feature put the sample within about a factor of two in every direction.
        let sample = (16.0 * line).max(0.25 * pass / gram_row).max(16.0 * BLOCK as f64);
        let block_stride = if is_direct { 1 } else { 1 << ((rows / sample) as usize).max(1).ilog2() };
        let is_dense = problem.summary.features < MOST_DENSE;
        let gram_in_passes =
            if is_dense { (rows / block_stride as f64 * gram_row + factor) / pass } else { f64::INFINITY };
        Self { pass, gram_in_passes, block_stride, parameters: line * outputs }
    }

    /// Whether a Gram matrix costs no more than a short descent.
    pub fn gram_is_affordable(&self) -> bool {
        self.gram_in_passes < 50.0 || self.gram_in_passes * self.pass < 1e8
    }

    /// As many as keep the work on them well below a pass.
    pub(super) fn steps_remembered(&self) -> usize {
        (self.pass / (100.0 * self.parameters)).clamp(16.0, MOST_STEPS as f64) as usize
    }
}
