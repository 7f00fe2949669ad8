//! Where each class's curvature lies. Softmax curves for a class only on the rows that may belong to it,
//! and those are far from the mean of all rows. A preconditioner that ignores this couples each class's bias
//! to its weights, which costs a third more passes.

use monolayer_core::order::{add_scaled, dot};
use monolayer_core::vectorized;

use super::iterate::Iterate;
use crate::error::Result;
use crate::problem::{Objective, support};

/// Rows in doubt count the most, and they lie about this far along the way to the class's mean.
const DOUBTFUL: f64 = 0.6;

/// Both fields are laid out like a point.
#[derive(Default)]
pub(super) struct ClassCentres {
    /// The mean of the rows times each class's target.
    class_sums: Vec<f64>,
    /// From the centre of all the curvature to each class's; 0 for the bias.
    offsets: Vec<f64>,
}

impl ClassCentres {
    /// Follows the point. `centre` is that of all the curvature, or empty if it is the mean of the rows.
    pub fn update(&mut self, objective: &mut Objective, at: &Iterate, centre: &[f64]) -> Result<()> {
        let (coordinates, per_output) = (objective.coordinates, objective.coordinates.per_output());
        if self.class_sums.is_empty() {
            // The columns are centred, so with no weights only the targets count in the gradient.
            self.class_sums = match support(&at.point).all(|entry| entry % per_output == 0) {
                true => at.gradient.clone(),
                false => Iterate::new(objective, coordinates.constant_guess())?.gradient,
            };
            self.class_sums.iter_mut().for_each(|sum| *sum = -*sum);
        }
        // The loss's gradient turns them into the mean of the rows times each class's probability.
        self.offsets.clone_from(&at.gradient);
        objective.add_l2_gradient(-objective.penalty.l2, &at.point, &mut self.offsets);
        let classes = self.offsets.chunks_mut(per_output).zip(self.class_sums.chunks(per_output));
        vectorized!(for ((offsets, sums), share) in classes.zip(coordinates.problem.mean_targets()) {
            let factor = if share > 0.0 { DOUBTFUL / share.max(share + offsets[0]) } else { 0.0 };
            offsets.iter_mut().zip(sums).for_each(|(offset, sum)| *offset = factor * (*offset + sum));
            add_scaled(offsets, -DOUBTFUL, centre);
            offsets[0] = 0.0;
        });
        Ok(())
    }

    /// Takes a gradient to the coordinates in which each bias is the score at its class's centre.
    pub fn enter(&self, gradient: &mut [f64], per_output: usize) {
        vectorized!(for (slopes, offsets) in
            gradient.chunks_mut(per_output).zip(self.offsets.chunks(per_output))
        {
            let bias = slopes[0];
            add_scaled(slopes, -bias, offsets);
        });
    }

    /// Takes a step back from them.
    pub fn leave(&self, step: &mut [f64], per_output: usize) {
        for (entries, offsets) in step.chunks_mut(per_output).zip(self.offsets.chunks(per_output)) {
            entries[0] -= dot(entries, offsets);
        }
    }
}
