//! A model with its scores on some rows.

use anyhow::{Result, bail};
use monolayer::{Bin, Link, Loss, Metrics, Model, Named, Predictor};
use monolayer_table::wording::count;

use crate::{args::Scoring, matrix::Part, messages::WrongCall};

impl Scoring {
    /// Refuses what a model of this kind cannot do, before it is fitted or its rows are read.
    pub fn check(&self, loss: Loss, classes: usize) -> Result<()> {
        if self.threshold.is_some() && loss.link() == Link::Sign {
            bail!(WrongCall(format!("--threshold is a probability, but {} gives only scores", loss.name())));
        }
        Ok(self.cutoff.map_or(Ok(()), |cutoff| monolayer::check_cutoff(cutoff, loss, classes))?)
    }

    pub fn score(&self, model: &Model, part: Part, threads: Option<usize>) -> Result<Metrics> {
        let predictor = model.predictor().threads(threads).cutoff(self.cutoff)?;
        predictor
            .evaluate(&part.dataset()?, self.threshold.unwrap_or(0.5))
            .map_err(|error| part.data.blame(error))
    }
}

#[derive(Clone, Copy)]
pub struct Scored<'a> {
    pub model: &'a Model,
    /// The names of the target columns.
    pub targets: &'a [String],
    pub part: Part<'a>,
    /// What one of the rows is called.
    pub noun: &'static str,
    pub metrics: &'a Metrics,
    pub scoring: Scoring,
    pub threads: Option<usize>,
}

impl Scored<'_> {
    /// `114 held-out rows`.
    pub fn rows(&self) -> String {
        count(self.part.count(), self.noun)
    }

    pub fn predictor(&self) -> Predictor<'_> {
        self.model.predictor().threads(self.threads)
    }

    /// In tenths, or fewer parts if those would be too small to have a steady mean.
    pub fn calibration(&self) -> Result<Vec<Bin>> {
        Ok(self.predictor().calibration(&self.part.dataset()?, (self.part.count() / 10).clamp(3, 10))?)
    }

    /// A sentence, if the model is no better than a constant guess. So many weights were `fitted` to these rows.
    pub fn doubt(&self, fitted: usize) -> Option<String> {
        self.metrics.doubt(self.part.count(), fitted).map(|doubt| format!("on the {}, {doubt}", self.rows()))
    }
}
