//! How the rows are read, for the whole of a fit.

use monolayer_core::Loss;
use serde::{Deserialize, Serialize};

use crate::data::Dataset;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PassSpec {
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
}
