//! `monolayer train`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use monolayer::{Fit, Metrics, Named};
use serde_json::{Value, json};

use crate::{
    args::{Train, WrongCall},
    document::Document,
    job::Job,
    matrix::file_name,
    output::{self, Paths},
    report, summary,
};

/// A fit with its scores.
pub struct Trained {
    pub job: Job,
    pub fit: Fit,
    pub seconds: f64,
    pub threshold: f64,
    pub train: Metrics,
    pub test: Option<Metrics>,
}

impl Trained {
    pub fn new(job: Job, threshold: f64) -> Result<Self> {
        let (fit, seconds) = job.fit(&job.settings)?;
        let predictor = fit.model.predictor().threads(job.settings.threads);
        let train = predictor.evaluate(&job.training()?, threshold)?;
        let test = match job.held_out() {
            Some(rows) => Some(predictor.evaluate(&job.data.dataset(Some(rows))?, threshold)?),
            None => None,
        };
        Ok(Self { job, fit, seconds, threshold, train, test })
    }

    /// On the held-out rows, if there are any.
    pub fn scores(&self) -> &Metrics {
        self.test.as_ref().unwrap_or(&self.train)
    }

    pub fn json(&self) -> Value {
        let Self { job, fit, .. } = self;
        json!({
            "model": fit.model.loss.name(),
            "backend": fit.backend.name(),
            "dtype": job.data.dtype(),
            "rows": job.training_rows(),
            "test_rows": job.held_out().map_or(0, <[u32]>::len),
            "features": job.data.width,
            "classes": fit.model.classes,
            "l2": fit.l2,
            "l1": fit.l1,
            "objective": fit.objective,
            "stop": fit.stop.name(),
            "passes": fit.passes,
            "seconds": self.seconds,
            "digest": fit.model.digest(),
            "train": self.train,
            "test": self.test,
            "warnings": fit.warnings(),
        })
    }
}

pub fn run(args: &Train) -> Result<()> {
    let settings = args.fitting.settings()?;
    if [&args.out, &args.report].into_iter().flatten().any(|path| path.as_os_str() == "-") {
        bail!(WrongCall("--out and --report need a file, since standard output carries the summary".into()));
    }
    let inputs = args.fitting.inputs();
    let mut paths = Paths::reading(inputs.iter().map(PathBuf::as_path));
    let model_file = args.out.as_ref().map(|path| paths.create(path)).transpose()?;
    let page_file = args.report.as_ref().map(|path| paths.create(path)).transpose()?;

    let trained = Trained::new(Job::read(&args.fitting, settings)?, args.scoring.threshold)?;
    trained.fit.warnings().iter().for_each(|warning| output::tell("warning", warning));

    let mut files = Vec::new();
    if let Some(file) = model_file {
        files.push((file, trained.fit.model.to_json()?));
    }
    if let Some(file) = page_file {
        let name = args.fitting.data.file_name().map(PathBuf::from).unwrap_or_default();
        files.push((file, report::page(&trained, &file_name(&name))?));
    }
    output::save_all(files)?;

    if args.scoring.json {
        return output::print_json(&trained.json());
    }
    let mut document = Document::default();
    summary::describe(&mut document, &trained);
    let saved =
        args.out.as_ref().map_or("no; --out FILE saves the model".into(), |path| path.display().to_string());
    let report = args.report.as_ref().map(|path| ("report", path.display().to_string()));
    document.facts([("saved", saved)].into_iter().chain(report).collect());
    output::print(document.text())
}
