//! The objective as a solver sees it: a function of a point, each value of which costs a pass.

use monolayer_core::order::{self, BLOCK};
use monolayer_core::{Sums, Want, gram, vectorized};

use super::coordinates::Coordinates;
use super::monitor::Monitor;
use super::setup::Penalty;
use crate::error::Result;
use crate::rows::RowSums;

/// The objective for one penalty, on the rows of a rows.
pub(crate) struct Objective<'a, 'm, 'o> {
    pub coordinates: &'a Coordinates<'a>,
    pub penalty: Penalty,
    pub rows: &'a mut dyn RowSums,
    pub monitor: &'a mut Monitor<'m, 'o>,
}

impl Objective<'_, '_, '_> {
    fn pass(&mut self, point: &[f64], want: Want) -> Result<Sums<f64>> {
        let (spec, parameters) =
            (&self.coordinates.problem.spec, vectorized!(self.coordinates.parameters(point)));
        self.monitor.progress.passes += 1;
        let mut sums = self.rows.pass(spec, &parameters, want)?;
        sums.loss *= spec.target_unit * spec.target_unit;
        self.monitor.report().map(|()| sums)
    }

    /// The weighted sum of the row losses at `point`, in one pass.
    pub fn total_loss(&mut self, point: &[f64]) -> Result<f64> {
        Ok(self.pass(point, Want::Loss)?.loss)
    }

    /// The objective at `point`, in one pass.
    pub fn value(&mut self, point: &[f64]) -> Result<f64> {
        Ok(self.total_loss(point)? / self.coordinates.problem.columns.weight + self.penalty_at(point))
    }

    /// The objective at `point`, in one pass, with the gradient of all but its L1 part.
    pub fn evaluate(&mut self, point: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let sums = self.pass(point, Want::Both)?;
        let Coordinates { problem, scale, shifted_centre, penalty_scale, .. } = self.coordinates;
        let (width, factor, l2) =
            (scale.len(), problem.spec.target_unit / problem.columns.weight, self.penalty.l2);
        let (weight_sums, bias_sums) = sums.gradient.split_at(problem.spec.outputs * width);
        vectorized!(for (output, &bias_sum) in bias_sums.iter().enumerate() {
            let first = output * (width + 1);
            gradient[first] = if problem.settings.bias { bias_sum * factor } else { 0.0 };
            let (gradient, point) = (&mut gradient[first + 1..][..width], &point[first + 1..][..width]);
            let (sums, centre, penalty_scale) = (
                &weight_sums[output * width..][..width],
                &shifted_centre[..width],
                &penalty_scale[1..=width],
            );
            for j in 0..width {
                gradient[j] = (-centre[j]).mul_add(bias_sum, sums[j]) * scale[j] * factor
                    + l2 * penalty_scale[j] * (penalty_scale[j] * point[j]);
            }
        });
        Ok(sums.loss / problem.columns.weight + self.penalty_at(point))
    }

    fn penalty_at(&self, point: &[f64]) -> f64 {
        let Penalty { l2, l1 } = self.penalty;
        if self.penalty.is_none() {
            return 0.0;
        }
        let mut factor = vec![0.0; self.coordinates.per_output()];
        let mut total = 0.0;
        vectorized!(for line in point.chunks(factor.len()) {
            for ((factor, value), penalty_scale) in
                factor.iter_mut().zip(line).zip(&self.coordinates.penalty_scale)
            {
                *factor = (value * penalty_scale).abs();
            }
            total += order::sum(&factor, |size: f64| size * (0.5 * l2 * size + l1));
        });
        total
    }

    /// The mean of `c u uᵀ` over the blocks whose index is a multiple of `every`, as a packed lower
    /// triangle. `c` is the loss's curvature at a point, or 1. It is summed in the data's type, unless `in_f64`.
    pub fn gram(&mut self, at: Option<&[f64]>, block_stride: usize, in_f64: bool) -> Result<Vec<f64>> {
        let Coordinates { problem, centre, scale, .. } = self.coordinates;
        let at = at.map(|point| vectorized!(self.coordinates.parameters(point)));
        let request =
            gram::Request { centre: centre.clone(), scale: scale.clone(), at, block_stride, in_f64 };
        let mut triangle = self.rows.gram(&problem.spec, &request)?;
        self.monitor.report()?;
        let count = problem.summary.rows;
        let sampled = count / (block_stride * BLOCK) * BLOCK + (count % (block_stride * BLOCK)).min(BLOCK);
        let inverse = count as f64 / sampled as f64 / problem.columns.weight;
        triangle.iter_mut().for_each(|entry| *entry *= inverse);
        Ok(triangle)
    }
}
