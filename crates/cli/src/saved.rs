//! A model file, with what reads a new table for it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use monolayer::Model;
use monolayer_table::Encoding;

pub struct Saved {
    pub model: Model,
    pub encoding: Encoding,
    /// The classes as text; empty for a model of values.
    pub labels: Vec<String>,
}

impl Saved {
    pub fn load(path: &Path) -> Result<Self> {
        let mut model = Model::load(path)?;
        let damaged = || format!("{}: the model file's encoding is damaged", path.display());
        let encoding: Encoding = match model.encoding.take() {
            Some(stored) => serde_json::from_value(stored).with_context(damaged)?,
            None => {
                let targets = if model.classes.is_empty() { model.outputs() } else { 1 };
                Encoding::plain(&model.features, has_names(&model), targets)
            }
        };
        let fits = encoding.features() == model.width() && !encoding.target_names().is_empty();
        ensure!(fits, "{}: it does not give the model's features and target", damaged());
        Ok(Self { labels: model.classes.iter().map(ToString::to_string).collect(), model, encoding })
    }
}

/// False if the features are the `x1`, `x2` … of a bare matrix.
pub fn has_names(model: &Model) -> bool {
    model.encoding.is_some() || !model.features.are_numbered()
}

/// The class or target that each output scores.
pub fn output_names(model: &Model, targets: &[String]) -> Vec<String> {
    match model.classes.len() {
        0 if targets.len() == model.outputs() => targets.to_vec(),
        0 => (1..=model.outputs()).map(|output| format!("output {output}")).collect(),
        classes => model.classes[classes - model.outputs()..].iter().map(ToString::to_string).collect(),
    }
}
