//! The web page of a model: how good it is, what drives it, where it errs, and how it came about.

mod charts;
mod classes;
mod descent;
mod grid;
mod influence;
mod path;
mod pictures;
mod sample;
mod values;

use std::path::Path;

use anyhow::Result;
use monolayer::Metrics;
use monolayer_table::{Encoding, wording::count};

pub use self::descent::{descent, loss_curves};
use self::sample::Sample;
use crate::{
    document::{Document, Figure},
    drivers::Drivers,
    matrix::file_name,
    saved::output_names,
    scored::Scored,
    scores, summary,
    trained::Trained,
};

/// `remarks` are on the standard errors, or on why there are none.
pub fn of_training(trained: &Trained, drivers: &Drivers, remarks: &[String], data: &Path) -> Result<String> {
    let (Trained { job, fit, .. }, scored) = (trained, trained.scored());
    let mut document = opening(&scored, job.encoding.as_ref());
    fit.warnings().iter().for_each(|warning| document.notice("Warning", warning));
    trained.cautions().iter().for_each(|caution| document.notice("Note", caution));
    if trained.test.is_none() {
        document.notice("Note", "no rows were held out, and a model does better on those it was trained on; --test-size 0.2 shows how it does on others");
    }
    scores::table(&mut document, &Vec::from_iter(summary::sets(trained).into_iter().rev()));
    diagnose(&mut document, &scored, drivers, "training rows", remarks)?;
    document.heading("How it was fitted");
    document.facts(summary::facts(trained));
    document.figures(fitting(trained)?);
    Ok(close(document, &scored, &job.notes, data))
}

pub fn of_evaluation(scored: &Scored, encoding: &Encoding, notes: &[String], data: &Path) -> Result<String> {
    let mut document = opening(scored, Some(encoding));
    scored.doubt(0).iter().for_each(|doubt| document.notice("Note", doubt));
    scores::table(&mut document, &[("model", *scored)]);
    let deviations = scored.part.dataset()?.deviations(scored.threads)?;
    let has_bias = scored.model.bias.iter().any(|&bias| bias != 0.0);
    diagnose(
        &mut document,
        scored,
        &Drivers::new(scored.model, scored.targets, &deviations, has_bias),
        "rows of this file",
        &[],
    )?;
    Ok(close(document, scored, notes, data))
}

fn opening(scored: &Scored, encoding: Option<&Encoding>) -> Document {
    let (mut document, model) = (Document::default(), scored.model);
    let kind = summary::kind(model, scored.targets, encoding);
    document.paragraph(format!("The model is {kind}. It has {}.", count(model.width(), "feature")));
    document.heading("How good it is");
    document.lead(scores::headline(scored));
    document
}

fn diagnose(
    document: &mut Document,
    scored: &Scored,
    drivers: &Drivers,
    spread_in: &str,
    remarks: &[String],
) -> Result<()> {
    scores::by_class(document, scored);
    document.heading("What drives it");
    influence::describe(document, drivers, spread_in, remarks);
    document.heading("Where it is right and wrong");
    document.figures(errors(scored)?.into_iter().chain(picture(scored)?).collect());
    Ok(())
}

fn close(mut document: Document, scored: &Scored, notes: &[String], data: &Path) -> String {
    if !notes.is_empty() {
        document.heading("How the file was read");
        document.list(notes.to_vec());
    }
    document.heading("Digest");
    document.facts(vec![("SHA-256 of the weights", scored.model.digest())]);
    document.html(&format!("Monolayer: {}", file_name(data.file_name().unwrap_or_default().as_ref())))
}

fn errors(scored: &Scored) -> Result<Vec<Figure>> {
    match scored.metrics {
        Metrics::Classes(metrics) => classes::figures(scored, metrics),
        Metrics::Values(_) => values::figures(scored),
    }
}

fn fitting(trained: &Trained) -> Result<Vec<Figure>> {
    let (Trained { job, fit, .. }, mut figures) = (trained, vec![descent(trained)?]);
    if let Some(validation) = &fit.validation {
        figures.push(path::held_out_loss(validation)?);
        figures.extend(path::weights(fit, validation, &output_names(&fit.model, &job.targets)).transpose()?);
    }
    Ok(figures)
}

/// The whole model over its rows, if its score depends on only one or two numbers.
pub fn picture(scored: &Scored) -> Result<Option<Figure>> {
    let (model, output) = (scored.model, &output_names(scored.model, scored.targets)[0]);
    match (model.width(), model.outputs()) {
        _ if scored.part.data.offsets.is_some() => Ok(None),
        (1, 1) => pictures::curve(model, &Sample::new(scored)?, output).map(Some),
        (2, _) => pictures::plane(model, &Sample::new(scored)?, output, scored.scoring.cutoff).map(Some),
        _ => Ok(None),
    }
}

/// The charts in the order of a lesson: the model, its descent, and its errors.
pub fn all_figures(trained: &Trained) -> Result<Vec<Figure>> {
    let (model, weights) = (picture(&trained.on_training_rows())?, influence::by_output(&trained.drivers()));
    Ok(model.into_iter().chain(fitting(trained)?).chain(errors(&trained.scored())?).chain(weights).collect())
}
