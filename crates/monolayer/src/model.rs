//! A fitted model and its file.

use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Error, Float, Label, Loss, OutputFile, Predictor, Result};

/// The version of the model file that this release writes.
pub const FORMAT: u64 = 1;

/// Weights in the units of the input, and what is needed to apply them. It holds no time, back end
/// or thread count, so equal fits are equal files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// Which of the four models it is.
    #[serde(rename = "model")]
    pub loss: Loss,
    /// A name for each feature: `x1`, `x2` … unless the caller sets others.
    pub features: Vec<String>,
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

#[derive(Serialize)]
struct Written<'a> {
    format: u64,
    digest: String,
    #[serde(flatten)]
    model: &'a Model,
}

#[derive(Deserialize)]
struct Heading {
    format: u64,
    digest: Option<String>,
}

impl Model {
    /// A model with the given weights.
    pub fn new(loss: Loss, classes: Vec<Label>, weights: Vec<Vec<f64>>, bias: Vec<f64>) -> Result<Self> {
        let model = Self::unchecked(loss, classes, weights, bias);
        model.check().map(|()| model)
    }

    pub(crate) fn unchecked(loss: Loss, classes: Vec<Label>, weights: Vec<Vec<f64>>, bias: Vec<f64>) -> Self {
        let features = (1..=weights.first().map_or(0, Vec::len)).map(|number| format!("x{number}")).collect();
        Self { loss, features, classes, weights, bias, shift: Vec::new(), encoding: None }
    }

    /// How many features it takes.
    pub fn width(&self) -> usize {
        self.features.len()
    }

    /// How many scores it gives a row.
    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    /// Predicts and evaluates with this model.
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor { model: self, threads: None }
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
        let (width, outputs, classes) = (self.width(), self.outputs(), self.classes.len());
        let classes_fit = match self.loss {
            Loss::Linear => classes == 0,
            Loss::Softmax => classes == outputs && outputs > 1,
            Loss::Logistic | Loss::SigmoidMse => classes == 0 || classes == outputs.max(2),
        };
        let problem = if width == 0 || outputs == 0 {
            "has no features or no outputs".into()
        } else if self.weights.len() != outputs || self.weights.iter().any(|row| row.len() != width) {
            format!("needs {outputs} row(s) of {width} weights, for its biases and features")
        } else if !classes_fit {
            format!("has {classes} classes for {outputs} output(s)")
        } else if !self.shift.is_empty() && self.shift.len() != width {
            format!("has {} shifts for {width} features", self.shift.len())
        } else if !self.weights.iter().chain([&self.bias, &self.shift]).all(|row| f64::all_finite(row)) {
            "has a number that is not finite".into()
        } else {
            return Ok(());
        };
        Err(Error::ModelFile(format!("the model {problem}")))
    }

    /// The text of the model file.
    pub fn to_json(&self) -> Result<String> {
        self.check()?;
        let written = Written { format: FORMAT, digest: self.digest(), model: self };
        serde_json::to_string_pretty(&written)
            .map(|text| text + "\n")
            .map_err(|error| Error::ModelFile(error.to_string()))
    }

    /// Reads the text of a model file. If it has a digest, the weights must match it.
    pub fn from_json(text: impl AsRef<[u8]>) -> Result<Self> {
        let damaged = |error| Error::ModelFile(format!("not a model file, or a damaged one: {error}"));
        let Heading { format, digest } = serde_json::from_slice(text.as_ref()).map_err(damaged)?;
        if format != FORMAT {
            let advice =
                if format > FORMAT { "it is from a newer Monolayer, so upgrade" } else { "it is damaged" };
            return Err(Error::ModelFile(format!(
                "the model file has format {format}, not {FORMAT}; {advice}"
            )));
        }
        let model: Self = serde_json::from_slice(text.as_ref()).map_err(damaged)?;
        model.check()?;
        if digest.is_some_and(|digest| digest != model.digest()) {
            let problem = "the model file is damaged: its weights do not match its digest (after editing them, remove it)";
            return Err(Error::ModelFile(problem.into()));
        }
        Ok(model)
    }

    /// Writes the model file, as an [`OutputFile`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, text) = (path.as_ref(), self.to_json()?);
        let write = || {
            let mut file = OutputFile::create(path)?;
            file.write_all(text.as_bytes())?;
            file.finish()
        };
        write().map_err(|error| Error::Io { path: path.into(), error })
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = std::fs::read(path).map_err(|error| Error::Io { path: path.into(), error })?;
        Self::from_json(text).map_err(|error| Error::ModelFile(format!("{}: {error}", path.display())))
    }
}
