//! The sizes of the targets and the offsets. Under a log link they stand in for a bound on the curvature.

use monolayer_core::math::{log, saturating_exp};
use monolayer_core::order::{self, BLOCK};
use monolayer_core::tree::{InOrder, Partial, Schedule};
use monolayer_core::{Lanes, Link, Loss, Rows, Scratch, vectorized};
use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Target};
use crate::error::{Result, require};

/// Weighted sums, with `o` a row's offset and `a = 2 − power`. Those of `y` are 0 without a log link.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TargetSizes {
    /// `o` and `o²`.
    pub offsets: [f64; 2],
    /// `yᵃ`, which is a row's curvature where it is fitted exactly, and its square.
    pub curvatures: [f64; 2],
    /// `y exp((a − 1) o)` and `exp(a o)`, whose ratio is the mean of the best model without weights.
    ratio: [f64; 2],
    /// The largest `y` that has weight.
    pub largest: f64,
}

impl TargetSizes {
    /// With a factor on the weights of each class's rows.
    pub fn of(data: &Dataset, loss: Loss, class_factors: &[f64], schedule: &impl Schedule) -> Self {
        let rows = data.selected();
        if loss.link() != Link::Log && (data.matrix.offsets().is_none() || loss.is_quadratic()) {
            return Self::default();
        }
        schedule.fold(rows.blocks(), 8 * BLOCK, |block, _: &mut Scratch<f64>, sizes: &mut Self| {
            *sizes = vectorized!(Self::of_block(data, loss, class_factors, rows.block(block)));
        })
    }

    #[inline(always)]
    fn of_block(data: &Dataset, loss: Loss, class_factors: &[f64], rows: Rows) -> Self {
        let [mut weights, mut targets, mut offsets] = [[0.0; BLOCK]; 3];
        for (position, row) in rows.iter().enumerate() {
            weights[position] = data.weight(row) * class_factors[data.class(row)];
            if weights[position] > 0.0 {
                targets[position] = data.first_target(row);
                offsets[position] = data.matrix.offsets().map_or(0.0, |offsets| offsets[row]);
            }
        }
        let sum = |terms: &[f64; BLOCK]| order::dot(terms, &weights);
        let with_squares = |terms: [f64; BLOCK]| [sum(&terms), sum(&terms.map(|term| term * term))];
        let sizes = Self { offsets: with_squares(offsets), ..Self::default() };
        let Some(a) = loss.power().map(|power| 2.0 - power) else { return sizes };
        let [mut curvatures, mut observed, mut expected] = [[0.0; BLOCK]; 3];
        for (position, (&y, &offset)) in targets.iter().zip(&offsets).enumerate() {
            curvatures[position] = 0.0.if_less(y, saturating_exp(a * log(y)), 0.0);
            observed[position] = y * saturating_exp((a - 1.0) * offset);
            expected[position] = saturating_exp(a * offset);
        }
        let (ratio, largest) = ([sum(&observed), sum(&expected)], targets.into_iter().fold(0.0, f64::max));
        Self { curvatures: with_squares(curvatures), ratio, largest, ..sizes }
    }

    /// Under a log link, the bias of the best model without weights.
    pub fn best_bias(&self) -> f64 {
        log(self.ratio[0]) - log(self.ratio[1])
    }
}

impl Partial for TargetSizes {
    fn merge(&mut self, right: &Self) {
        let add = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a + c, b + d];
        *self = Self {
            offsets: add(self.offsets, right.offsets),
            curvatures: add(self.curvatures, right.curvatures),
            ratio: add(self.ratio, right.ratio),
            largest: self.largest.max(right.largest),
        };
    }
}

/// The bias of the best model without weights, for a loss with a log link. It allows for any offsets.
pub fn best_constant(data: &Dataset, loss: Loss) -> Result<f64> {
    require!(loss.link() == Link::Log, "{} has no log link", loss.properties().name);
    data.check(0)?;
    data.check_targets(loss, 0)?;
    require!(matches!(data.target, Target::Values { .. }), "the target must be numbers, not classes");
    Ok(TargetSizes::of(data, loss, &[1.0], &InOrder).best_bias())
}
