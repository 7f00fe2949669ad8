//! All that a solver may ask of the rows.

use std::sync::Arc;

use monolayer_core::{Loss, Moments, Sums, Want, gram};
use serde::{Deserialize, Serialize};

use super::derivatives::{self, Derivatives};
use super::spec::PassSpec;
use super::target_sizes::TargetSizes;
use crate::data::Dataset;
use crate::engine::{BackendChoice, Engine};
use crate::error::Result;
use crate::label::Label;

/// Sums over the rows, each added in the order of the block tree.
pub(crate) trait RowSums {
    /// What the rows are, without a look at the matrix.
    fn summary(&mut self) -> Result<DataSummary>;

    /// The statistics of the columns, with a factor on the weights of each class's rows. It
    /// checks that the matrix is finite, and that the targets suit `loss`.
    fn moments(&mut self, loss: Loss, class_factors: &[f64]) -> Result<ColumnMoments>;

    /// The loss and its gradient, computed in the data's float type.
    fn pass(&mut self, spec: &Arc<PassSpec>, parameters: Vec<f64>, want: Want) -> Result<Sums<f64>>;

    /// A Gram matrix, as a packed lower triangle.
    fn gram(&mut self, spec: &Arc<PassSpec>, request: &gram::Request) -> Result<Vec<f64>>;

    /// A gradient or second derivatives, computed in `f64`.
    fn derivatives(&mut self, spec: &Arc<PassSpec>, request: derivatives::Request) -> Result<Derivatives>;

    /// The one request that is no sum: all the rows in this process, and an engine to work on them.
    fn gather(&mut self) -> Result<(Dataset<'_>, Engine)>;

    /// The back end that has made the passes so far.
    fn backend(&self) -> BackendChoice;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DataSummary {
    pub rows: usize,
    pub features: usize,
    pub is_f32: bool,
    pub has_offsets: bool,
    /// What was subtracted from each feature before it was stored.
    pub origin: Vec<f64>,
    /// Empty unless the target is classes.
    pub labels: Vec<Label>,
    /// The sum of the row weights in each class; for a target of values, in all rows.
    pub class_totals: Vec<f64>,
    pub target_width: usize,
    pub targets_in_unit_interval: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ColumnMoments {
    pub features: Moments,
    /// Absent for a target of classes. For least squares, any offsets are subtracted first.
    pub targets: Option<Moments>,
    pub sizes: TargetSizes,
}
