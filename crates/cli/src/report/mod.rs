//! The web page of a fit, and which charts it shows.

mod charts;
mod path;
mod pictures;
mod sample;

use anyhow::Result;
use monolayer::{ClassMetrics, ClassWeight, Fit, Link, Metrics, Model, Solver};
use monolayer_table::wording::count;

use self::{
    charts::{INK, Mark, Plot, Point, Series, colour, span},
    sample::Sample,
};
use crate::{
    document::{Document, Figure, significant},
    summary::{self, effect},
    trained::{Trained, nonzero},
};

const MOST_CURVE_POINTS: usize = 400;
const MOST_NAMES: usize = 20;

pub fn page(trained: &Trained, file: &str) -> Result<String> {
    let mut document = Document::default();
    trained.fit.warnings().iter().for_each(|warning| document.paragraph(format!("Warning: {warning}.")));
    summary::describe(&mut document, trained);
    document.figures(figures(trained)?);
    if !trained.job.notes.is_empty() {
        document.heading("How the file was read");
        document.list(trained.job.notes.clone());
    }
    Ok(document.html(&format!("Monolayer: {file}")))
}

pub fn figures(trained: &Trained) -> Result<Vec<Figure>> {
    let Trained { job, fit, .. } = trained;
    let (model, outputs) = (&fit.model, summary::output_names(&fit.model, &job.targets));
    let mut figures = Vec::new();
    match model.width() {
        1 if model.outputs() == 1 => {
            figures.push(pictures::curve(model, &Sample::new(trained, None)?, &outputs[0])?)
        }
        2 => figures.push(pictures::plane(model, &Sample::new(trained, None)?, &outputs[0])?),
        _ => {}
    }
    figures.push(descent(trained)?);
    if let Some(validation) = &fit.validation {
        figures.push(path::held_out_loss(validation)?);
        figures.extend(path::weights(fit, validation, &outputs).transpose()?);
    }
    let sample = Sample::new(trained, job.held_out())?;
    match trained.scores() {
        Metrics::Classes(metrics) => {
            figures.push(true_class_chances(model, &sample)?);
            figures.extend(confusion(model, metrics, trained.test.is_some()).transpose()?);
        }
        Metrics::Values(_) => figures.extend(errors(&sample, &outputs[0])?),
    }
    if nonzero(fit) > 0 {
        figures.push(weights(fit, &outputs)?);
    }
    Ok(figures)
}

/// The loss curve, beside the objective of a constant guess where the scores give that.
fn descent(Trained { job, fit, train, .. }: &Trained) -> Result<Figure> {
    let (loss, outputs) = (fit.model.loss, fit.model.outputs());
    // Several sigmoids are each against the rest, and the sum of their losses is not the log loss.
    let is_log_loss = loss.properties().is_cross_entropy && (outputs == 1 || loss.link() == Link::Softmax);
    let guess = match train {
        _ if job.settings.class_weight != ClassWeight::Equal => None,
        Metrics::Values(scores) => loss.is_quadratic().then(|| scores.baseline_mse * outputs as f64 / 2.0),
        Metrics::Classes(scores) => is_log_loss.then_some(scores.baseline_log_loss),
    };
    let guesses = guess.map(|guess| vec![guess; fit.losses.len().max(2)]);
    let mut curves = vec![("model", &fit.losses[..])];
    curves.extend(guesses.as_deref().map(|losses| ("constant guess", losses)));
    match job.settings.solver {
        Solver::Gd => loss_curves("epoch", &curves, "The objective after each epoch."),
        Solver::Auto if fit.losses.len() <= 1 => {
            loss_curves("step", &curves, "The solver needed no more than one step.")
        }
        Solver::Auto => loss_curves("step", &curves, "The objective after each step of the solver."),
    }
}

pub fn loss_curves(step: &str, curves: &[(&str, &[f64])], caption: &str) -> Result<Figure> {
    let all = || curves.iter().flat_map(|(_, losses)| losses.iter().copied());
    let (least, most) = (all().fold(f64::INFINITY, f64::min), all().fold(0.0, f64::max));
    let log_y = least > 0.0 && most > 100.0 * least;
    let series = |(index, &(name, losses)): (usize, &(&str, &[f64]))| {
        // The start, where most happens, keeps every point.
        let stride = losses.len().div_ceil(MOST_CURVE_POINTS).max(1);
        let kept = (0..losses.len()).filter(|at| *at < 50 || at % stride == 0 || at + 1 == losses.len());
        let points: Vec<Point> =
            kept.map(|at| (at as f64 + 1.0, if log_y { losses[at].log10() } else { losses[at] })).collect();
        let dots = (index == 0 && points.len() < 30)
            .then(|| Series::new("", Mark::Dots, colour(index), points.clone()));
        [Series::new(name, Mark::Line, colour(index), points)].into_iter().chain(dots)
    };
    let plot = Plot::new(step, "objective", curves.iter().enumerate().flat_map(series).collect());
    Plot { log_y, whole_x: true, ..plot }.figure("Loss curve", caption)
}

fn errors(sample: &Sample, target: &str) -> Result<[Figure; 2]> {
    let axis = span(sample.pairs().flat_map(|(truth, prediction)| [truth, prediction]));
    let guide = |from: Point, to: Point| Series::new("", Mark::Line, INK, vec![from, to]);
    let dots = |points| Series::new("", Mark::Dots, colour(0), points);
    let against = vec![guide((axis.start, axis.start), (axis.end, axis.end)), dots(sample.pairs().collect())];
    let predicted = span(sample.predictions.iter().copied());
    let residuals = sample.pairs().map(|(truth, prediction)| (prediction, truth - prediction)).collect();
    let residuals = vec![guide((predicted.start, 0.0), (predicted.end, 0.0)), dots(residuals)];
    Ok([
        Plot { bounds: Some((axis.clone(), axis)), ..Plot::new(target, "prediction", against) }.figure(
            "Target against prediction",
            format!("{}. A perfect prediction lies on the line.", sample.description),
        )?,
        Plot::new("prediction", "target − prediction", residuals).figure(
            "Residuals",
            format!("{}. A bend or a funnel is something that the model misses.", sample.description),
        )?,
    ])
}

fn true_class_chances(model: &Model, sample: &Sample) -> Result<Figure> {
    let mut order: Vec<usize> = (0..sample.truths.len()).collect();
    order.sort_by_key(|&row| sample.truths[row] as usize);
    let mut places = vec![0.0; order.len()];
    order.iter().zip(1..).for_each(|(&row, place)| places[row] = f64::from(place));
    let series = sample.by_class(model, |row| (places[row], sample.predictions[row]));
    let plot = Plot::new("rows, grouped by true class", "probability of the true class", series);
    Plot { bounds: Some((span(places.into_iter()), -0.04..1.04)), whole_x: true, ..plot }.figure(
        "Target against prediction",
        format!("{}. Those near the top are right and sure.", sample.description),
    )
}

fn confusion(model: &Model, metrics: &ClassMetrics, held_out: bool) -> Option<Result<Figure>> {
    let shown = summary::most_confused(metrics, MOST_NAMES);
    let names: Vec<String> = shown.iter().map(|&class| model.classes[class].to_string()).collect();
    let cell = |row: usize, column: usize| {
        let (counts, guess) = (&metrics.confusion[shown[row]], shown[column]);
        let share = counts[guess] as f64 / counts.iter().sum::<u64>().max(1) as f64;
        let text = if share > 0.0 { counts[guess].to_string() } else { String::new() };
        (share.sqrt() * if row == column { -1.0 } else { 1.0 }, text)
    };
    let part = (shown.len() < model.classes.len())
        .then(|| format!(", for the {} most confused classes", shown.len()));
    let (rows, part) = (if held_out { "Held-out" } else { "Training" }, part.unwrap_or_default());
    let caption = format!("{rows} rows by true class (down) and predicted class (across){part}.");
    (!shown.is_empty()).then(|| charts::heat_map("Confusion matrix", caption, &names, &names, cell))
}

fn weights(fit: &Fit, outputs: &[String]) -> Result<Figure> {
    let ranked = summary::ranked_features(fit);
    let shown: Vec<usize> = ranked.iter().take(MOST_NAMES).map(|&(_, feature)| feature).collect();
    let names: Vec<String> = shown.iter().map(|&feature| fit.model.features[feature].clone()).collect();
    let mut caption = String::from("Each weight times its feature's standard deviation");
    let features = count(fit.model.width(), "feature");
    if shown.len() < ranked.len() {
        caption += &format!(", for the {} most influential of {features}", shown.len());
    } else if shown.len() < fit.model.width() {
        caption += &format!(", for the {} of {features} whose weight is not 0", shown.len());
    }
    if let [output] = outputs {
        let effects: Vec<f64> = shown.iter().map(|&feature| effect(fit, 0, feature)).collect();
        let caption = format!("{caption}. Orange raises the score of {output}, and blue lowers it.");
        return charts::bars("Weights", caption, &names, &effects);
    }
    if outputs.len() > MOST_NAMES {
        caption += &format!(" and the first {MOST_NAMES} of {}", count(outputs.len(), "output"));
    }
    let sizes = (0..outputs.len()).map(|output| effect(fit, output, shown[0]).abs());
    let largest = sizes.fold(f64::MIN_POSITIVE, f64::max);
    let places = (1.0 - largest.log10().floor()).max(0.0) as usize;
    let cell = |row: usize, output: usize| {
        let effect = effect(fit, output, shown[row]);
        let text =
            if places > 4 || largest > 1e5 { significant(effect, 2) } else { format!("{effect:.places$}") };
        (effect / largest, if text.parse() == Ok(0.0) { "0".into() } else { text })
    };
    let caption = format!("{caption}. Orange raises a column's score, and blue lowers it.");
    charts::heat_map("Weights", caption, &names, &outputs[..outputs.len().min(MOST_NAMES)], cell)
}
