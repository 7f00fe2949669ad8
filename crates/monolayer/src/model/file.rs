//! The model file.

use std::io::Write;
use std::path::Path;

use monolayer_core::Link;
use serde::{Deserialize, Serialize};

use super::definition::Model;
use crate::error::{Error, Result};
use crate::output::OutputFile;

/// The newest version of the model file. A model is written in the oldest one that holds it, which is 1 unless
/// its encoding has a `format` of its own, or its link is one that format 1 lacks.
pub const FORMAT: u64 = 2;
/// Nobody reads more weights than this, so a larger model is written without white space.
const MOST_INDENTED: usize = 10_000;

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
    /// The text of the model file.
    pub fn to_json(&self) -> Result<String> {
        self.check()?;
        let least = if matches!(self.loss.link(), Link::Log | Link::Sign) { 2 } else { 1 };
        let format =
            self.encoding.as_ref().and_then(|encoding| encoding["format"].as_u64()).unwrap_or(1).max(least);
        let written = Written { format, digest: self.digest(), model: self };
        let is_readable = self.outputs() * self.width() <= MOST_INDENTED;
        (if is_readable { serde_json::to_string_pretty(&written) } else { serde_json::to_string(&written) })
            .map(|text| text + "\n")
            .map_err(|error| Error::ModelFile(error.to_string()))
    }

    /// Reads the text of a model file. If it has a digest, the weights must match it.
    pub fn from_json(text: impl AsRef<[u8]>) -> Result<Self> {
        let damaged = |error| Error::ModelFile(format!("not a model file, or a damaged one: {error}"));
        let Heading { format, digest } = serde_json::from_slice(text.as_ref()).map_err(damaged)?;
        if !(1..=FORMAT).contains(&format) {
            let advice =
                if format > FORMAT { "it is from a newer Monolayer, so upgrade" } else { "it is damaged" };
            return Err(Error::ModelFile(format!(
                "the model file has format {format}, not 1 to {FORMAT}; {advice}"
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
