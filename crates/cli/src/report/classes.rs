//! Charts of how well a model tells classes apart.

use anyhow::Result;
use monolayer::{ClassCurves, ClassMetrics, Model};
use monolayer_table::wording::{count, grouped};

use super::{
    charts::{GUIDE, INK, Mark, Plot, Point, Series, colour, span},
    grid::{MOST_NAMES, heat_map},
    sample::Sample,
};
use crate::{document::Figure, scored::Scored, scores};

const MOST_CURVES: usize = 10;

pub(super) fn figures(scored: &Scored, metrics: &ClassMetrics) -> Result<Vec<Figure>> {
    let mut figures = curves(scored, metrics)?;
    let has_probabilities = scored.model.loss.has_probabilities();
    figures.extend(has_probabilities.then(|| calibration(scored)).transpose()?);
    figures.extend(confusion(scored, metrics));
    if has_probabilities {
        figures.push(true_class_chances(scored.model, &Sample::new(scored)?)?);
    }
    Ok(figures)
}

/// ROC and precision-recall, unless the rows have only one class.
fn curves(scored: &Scored, metrics: &ClassMetrics) -> Result<Vec<Figure>> {
    let (mut all, classes) = (scored.predictor().curves(&scored.part.dataset()?)?, &scored.model.classes);
    let mut subject = format!("All {}", scored.rows());
    match all.len() {
        0 => return Ok(Vec::new()),
        1 => {}
        2..=MOST_CURVES => subject += ", each class against the rest",
        ranked => {
            subject += &format!(", for the {MOST_CURVES} of {} with the least AUC", count(ranked, "class"));
            all.sort_by(|a, b| a.auc.total_cmp(&b.auc));
            all.truncate(MOST_CURVES);
        }
    }
    let figure = |title,
                  (x, y),
                  curve: fn(&ClassCurves) -> &Vec<Point>,
                  guess: Option<[Point; 2]>,
                  now: Point,
                  caption| {
        let line = |(index, curves): (usize, &ClassCurves)| {
            Series::new(classes[curves.class].to_string(), Mark::Line, colour(index), curve(curves).clone())
        };
        let mut series =
            Vec::from_iter(guess.map(|line| Series::new("constant guess", Mark::Line, GUIDE, line.into())));
        series.extend(all.iter().enumerate().map(line));
        // With no row predicted as the class, there is no precision to mark.
        if classes.len() == 2 && now != (0.0, 0.0) {
            let name = scored
                .scoring
                .cutoff
                .map_or("as predicted".into(), |cutoff| format!("at the cutoff of {cutoff}"));
            series.push(Series::new(name, Mark::Spot, INK, vec![now]));
        }
        let plot = Plot { bounds: Some((-0.03..1.03, -0.03..1.03)), ..Plot::new(x, y, series) };
        plot.figure(title, format!("{subject}, as the cutoff falls. {caption}"))
    };
    let (recall, share) = (metrics.recall[1], metrics.baseline_precision[1]);
    Ok(vec![
        figure(
            "ROC",
            ("false positive rate", "true positive rate"),
            |curves| &curves.roc,
            Some([(0.0, 0.0), (1.0, 1.0)]),
            (1.0 - metrics.recall[0], recall),
            "The nearer the top left, the better.",
        )?,
        figure(
            "Precision and recall",
            ("recall", "precision"),
            |curves| &curves.precision_recall,
            (classes.len() == 2).then_some([(0.0, share), (1.0, share)]),
            (recall, metrics.precision[1]),
            "Finding more of a class costs more false alarms.",
        )?,
    ])
}

fn calibration(scored: &Scored) -> Result<Figure> {
    let bins = scored.calibration()?;
    let (x, y) = match &scored.model.classes[..] {
        [_, second] => (format!("predicted probability of {second}"), format!("share that are {second}")),
        _ => ("probability of the predicted class".into(), "share that are right".into()),
    };
    let caption = format!(
        "All {}, in {} by that probability. On the line, it can be taken at its word.",
        scored.rows(),
        count(bins.len(), "part")
    );
    Plot::along_diagonal(&x, &y, Mark::Spot, bins.iter().map(|bin| (bin.expected, bin.observed)).collect())
        .figure("Calibration", caption)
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

fn confusion(scored: &Scored, metrics: &ClassMetrics) -> Option<Figure> {
    let (shown, classes) = (scores::most_confused(metrics, MOST_NAMES), &scored.model.classes);
    let names: Vec<String> = shown.iter().map(|&class| classes[class].to_string()).collect();
    let cell = |row: usize, column: usize| {
        let (counts, guess) = (&metrics.confusion[shown[row]], shown[column]);
        let share = counts[guess] as f64 / counts.iter().sum::<u64>().max(1) as f64;
        let text = if share > 0.0 { grouped(counts[guess] as usize) } else { String::new() };
        (share.sqrt() * if row == column { -1.0 } else { 1.0 }, text)
    };
    let part =
        (shown.len() < classes.len()).then(|| format!(", for the {} most confused classes", shown.len()));
    let (rows, part) = (scored.rows(), part.unwrap_or_default());
    let caption = format!("The {rows} by true class (down) and predicted class (across){part}.");
    (!shown.is_empty()).then(|| heat_map("Confusion matrix", caption, &names, &names, cell))
}
