//! Runs a job's fit under a progress bar, names the model's features, and scores it.

use std::{ops::ControlFlow, sync::Mutex, time::Instant};

use anyhow::Result;
use indicatif::ProgressBar;
use monolayer::{
    BackendChoice, Coefficients, Fit, Inference, Metrics, Named, Progress, Settings, Validation,
};
use monolayer_table::Encoding;
use serde_json::{Value, json};

use crate::{args::Scoring, document::significant, drivers::Drivers, job::Job, progress, scored::Scored};

/// The fit, and the seconds that it took.
pub fn timed_fit(job: &Job, settings: &Settings) -> Result<(Fit, f64)> {
    let dataset = job.training().dataset()?;
    let latest = Mutex::new(Progress { passes: 0, objective: f64::NAN, done: None });
    let show = |bar: &ProgressBar| {
        let Ok(Progress { passes, objective, done }) = latest.lock().map(|latest| *latest) else { return };
        let known = (!objective.is_nan()).then(|| format!(", objective {}", significant(objective, 7)));
        let message = match done.filter(|_| settings.cross_validation.is_some()) {
            Some(done) => format!("{}% of the penalties and folds", (100.0 * done).floor()),
            None => format!("pass {passes}{}", known.unwrap_or_default()),
        };
        progress::show(bar, done, message);
    };
    let work = if settings.cross_validation.is_some() { "cross-validating" } else { "fitting" };
    let label = match settings.backend {
        BackendChoice::Auto => work.into(),
        chosen => format!("{work} on {}", chosen.name()),
    };
    let (fit, seconds) = progress::watch(&label, show, || {
        let start = Instant::now();
        let fit = monolayer::fit_observed(&dataset, settings, &mut |progress| {
            // A frame being drawn is not worth waiting for.
            if let Ok(mut latest) = latest.try_lock() {
                *latest = progress;
            }
            ControlFlow::Continue(())
        });
        (fit, start.elapsed().as_secs_f64())
    });
    let mut fit = fit.map_err(|error| job.explain(error))?;
    if let Some(encoding) = &job.encoding {
        fit.model.features = encoding.feature_names().into();
        fit.model.encoding = Some(serde_json::to_value(encoding)?);
    }
    Ok((fit, seconds))
}

/// How many of the model's weights are not zero.
pub fn nonzero(fit: &Fit) -> usize {
    fit.model.weights.iter().flatten().filter(|&&weight| weight != 0.0).count()
}

/// An object for each penalty that was tried.
fn path_json(fit: &Fit, validation: &Validation) -> Vec<Value> {
    let (Validation { strengths, losses, standard_errors, weights, chosen, .. }, kept) =
        (validation, nonzero(fit));
    let entry = |index: usize| {
        json!({
            "penalty": strengths[index],
            "loss": losses[index],
            "standard_error": standard_errors[index],
            "nonzero": weights.get(index).filter(|_| index != *chosen).map_or(kept, Vec::len),
        })
    };
    (0..strengths.len()).map(entry).collect()
}

/// A fit with its scores.
pub struct Trained {
    pub job: Job,
    pub fit: Fit,
    pub seconds: f64,
    pub scoring: Scoring,
    pub train: Metrics,
    pub test: Option<Metrics>,
}

impl Trained {
    pub fn new(job: Job, scoring: Scoring) -> Result<Self> {
        scoring.check(job.loss(), job.data.classes.len())?;
        let (fit, seconds) = timed_fit(&job, &job.settings)?;
        let score = |part| scoring.score(&fit.model, part, job.settings.threads);
        let (train, test) = (score(job.training())?, job.held_out().map(score).transpose()?);
        Ok(Self { job, fit, seconds, scoring, train, test })
    }

    pub fn on_training_rows(&self) -> Scored<'_> {
        let Self { job, fit, .. } = self;
        Scored {
            model: &fit.model,
            targets: &job.targets,
            part: job.training(),
            noun: "training row",
            metrics: &self.train,
            scoring: self.scoring,
            threads: job.settings.threads,
        }
    }

    /// On the held-out rows, if there are any.
    pub fn scored(&self) -> Scored<'_> {
        match self.job.held_out().zip(self.test.as_ref()) {
            Some((part, metrics)) => {
                Scored { part, metrics, noun: "held-out row", ..self.on_training_rows() }
            }
            None => self.on_training_rows(),
        }
    }

    pub fn drivers(&self) -> Drivers<'_> {
        Drivers::new(&self.fit.model, &self.job.targets, &self.fit.deviations, self.job.settings.bias)
    }

    /// Every weight, with its standard error if the fit has them.
    pub fn coefficients(&self, robust: bool) -> Result<Coefficients> {
        let Self { job, fit, .. } = self;
        let groups = &job.encoding.as_ref().map(Encoding::categories).unwrap_or_default();
        let (data, inference) = (job.training().dataset()?, Inference { robust, groups });
        let work = || monolayer::coefficients(&fit.model, &data, &job.settings, &inference);
        progress::watch("finding standard errors", |bar| progress::show(bar, None, String::new()), work)
            .map_err(|error| job.explain(error))
    }

    /// A sentence, if the model is no better than a constant guess.
    pub fn doubt(&self) -> Option<String> {
        self.scored().doubt(if self.test.is_some() { 0 } else { nonzero(&self.fit) })
    }

    /// All the reasons not to take the scores at their word.
    pub fn cautions(&self) -> Vec<String> {
        self.job.giveaways.iter().cloned().chain(self.doubt()).collect()
    }

    pub fn json(&self) -> Value {
        let Self { job, fit, .. } = self;
        json!({
            "model": fit.model.loss.name(),
            "power": fit.model.loss.power(),
            "cutoff": self.scoring.cutoff,
            "backend": fit.backend.name(),
            "dtype": job.data.dtype(),
            "rows": job.training().count(),
            "test_rows": job.held_out().map_or(0, |part| part.count()),
            "features": job.data.width,
            "classes": fit.model.classes,
            "l2": fit.l2,
            "l1": fit.l1,
            "nonzero": nonzero(fit),
            "cv": fit.validation.as_ref().map(|validation| path_json(fit, validation)),
            "cv_chosen": fit.validation.as_ref().map(|validation| validation.chosen),
            "objective": fit.objective,
            "gap": fit.gap,
            "stop": fit.stop.name(),
            "passes": fit.passes,
            "seconds": self.seconds,
            "digest": fit.model.digest(),
            "train": self.train,
            "test": self.test,
            "warnings": fit.warnings(),
            "cautions": self.cautions(),
        })
    }
}
