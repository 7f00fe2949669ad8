//! A fitted model.

use monolayer_core::Loss;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::names::FeatureNames;
use super::predict::Predictor;
use super::weights::{Layout, Weights};
use crate::error::Result;
use crate::label::Label;

/// Weights in the units of the input, and what is needed to apply them. It holds no time, back end
/// or thread count, so equal fits are equal files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// Which model it is. The file has its name as `model`, and Tweedie's `power`.
    #[serde(flatten)]
    pub loss: Loss,
    /// A name for each feature: `x1`, `x2` … unless the caller sets others.
    pub features: FeatureNames,
    /// The sorted classes; empty for a model of values. One output for two classes scores the second.
    #[serde(default)]
    pub classes: Vec<Label>,
    /// A row of weights per output.
    pub weights: Vec<Vec<f64>>,
    /// A bias per output.
    pub bias: Vec<f64>,
    /// Empty, or a typical value for each feature that lies far from zero. It changes no
    /// prediction but by rounding: they are computed from `x − shift`, which cancels no digits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shift: Vec<f64>,
    /// How to turn a table into features, for whoever reads tables. It is kept as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<serde_json::Value>,
}

impl Model {
    /// A model with the given weights.
    pub fn new(loss: Loss, classes: Vec<Label>, weights: Vec<Vec<f64>>, bias: Vec<f64>) -> Result<Self> {
        let model = Self::unchecked(loss, classes, weights, bias);
        model.check().map(|()| model)
    }

    pub(crate) fn unchecked(loss: Loss, classes: Vec<Label>, weights: Vec<Vec<f64>>, bias: Vec<f64>) -> Self {
        let features = FeatureNames::numbered(weights.first().map_or(0, Vec::len));
        Self { loss, features, classes, weights, bias, shift: Vec::new(), encoding: None }
    }

    /// How many features it takes.
    pub fn width(&self) -> usize {
        self.features.count()
    }

    /// How many scores it gives a row.
    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    /// Predicts and evaluates with this model.
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor::of(self.borrowed())
    }

    /// The SHA-256, in hex, of the weights and then the biases as little-endian `f64`.
    pub fn digest(&self) -> String {
        let mut hash = Sha256::new();
        for row in self.weights.iter().chain([&self.bias]) {
            hash.update(row.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>());
        }
        hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// Checks that the parts fit together.
    pub(crate) fn check(&self) -> Result<()> {
        self.borrowed().check()
    }

    fn borrowed(&self) -> Weights<'_> {
        let Self { loss, classes, weights, bias, shift, .. } = self;
        Weights { loss: *loss, classes, width: self.width(), values: Layout::Nested(weights), bias, shift }
    }
}
