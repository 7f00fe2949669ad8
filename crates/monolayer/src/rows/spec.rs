//! How the rows are read, for the whole of a fit.

use monolayer_core::{Loss, Rows};
use serde::{Deserialize, Serialize};

use crate::data::Dataset;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PassSpec {
    /// Flattened, its fields keep their names, without which compact formats cannot read it back.
    #[serde(flatten)]
    pub loss: Loss,
    pub outputs: usize,
    /// A factor on the row weights of each class; for a target of values, of all rows.
    pub class_factors: Vec<f64>,
    pub shift: Vec<f64>,
    /// How far from the shift a value of each column may lie before a score could overflow.
    pub safe_distance: Vec<f64>,
    /// Targets are read as `(y − offset) / unit`, so that `f32` holds them whatever their units.
    pub target_offset: Vec<f64>,
    pub target_unit: f64,
}

impl PassSpec {
    /// A row's weight, with its class's factor.
    pub fn weight(&self, data: &Dataset, row: usize) -> f64 {
        data.weight(row) * self.class_factors[data.class(row)]
    }

    /// If the rows have offsets, the targets of some as a kernel takes them, in the target's own
    /// unit, and how many a row has. Least squares subtracts the offset, and other losses get it beside the target.
    pub fn targets_with_offsets(&self, data: &Dataset, rows: Rows) -> Option<(Vec<f64>, usize)> {
        let offsets = data.matrix.offsets()?;
        // Rows that are not selected were not checked.
        let factor = |row: usize| self.class_factors.get(data.class(row)).unwrap_or(&0.0);
        let pairs = rows.iter().map(|row| match data.weight(row) * factor(row) > 0.0 {
            true => [data.first_target(row), offsets[row]],
            false => [self.target_offset[0], 0.0],
        });
        Some(match self.loss.is_quadratic() {
            true => (pairs.map(|[y, offset]| y - offset - self.target_offset[0]).collect(), 1),
            false => (pairs.collect::<Vec<_>>().into_flattened(), 2),
        })
    }
}
