//! A cross-validation's path of penalties: the held-out loss, and the weights that each penalty leaves.

use std::{collections::BTreeMap, ops::Range};

use anyhow::Result;
use monolayer::{Fit, Validation};
use monolayer_table::wording::grouped;

use super::charts::{INK, Mark, Plot, Point, Series, colour, span};
use crate::document::Figure;

const MOST_NAMED: usize = 8;
const MOST_LINES: usize = 100;

/// A value for each penalty, on a logarithmic axis.
fn along(validation: &Validation, value: impl Fn(usize) -> f64) -> Vec<Point> {
    validation
        .strengths
        .iter()
        .enumerate()
        .map(|(index, strength)| (strength.log10(), value(index)))
        .collect()
}

/// `series`, over an upright line at the chosen penalty.
fn plot(validation: &Validation, y: &str, mut series: Vec<Series>) -> Plot {
    let axis = |part: fn(&Point) -> f64| span(series.iter().flat_map(|series| &series.points).map(part));
    let (xs, ys): (Range<f64>, Range<f64>) = (axis(|point| point.0), axis(|point| point.1));
    let chosen = validation.strengths[validation.chosen].log10();
    series.push(Series::new("chosen", Mark::Line, INK, vec![(chosen, ys.start), (chosen, ys.end)]));
    Plot { log_x: true, bounds: Some((xs, ys)), ..Plot::new("penalty", y, series) }
}

pub(super) fn held_out_loss(validation: &Validation) -> Result<Figure> {
    let Validation { losses, standard_errors, .. } = validation;
    let edge = |side: f64| along(validation, |index| losses[index] + side * standard_errors[index]);
    let band = edge(1.0).into_iter().chain(edge(-1.0).into_iter().rev()).collect();
    let series =
        vec![Series::new("", Mark::Area, colour(0), band), Series::new("", Mark::Line, colour(0), edge(0.0))];
    plot(validation, "held-out loss", series).figure(
        "Cross-validation",
        "The mean loss of the held-out rows for each penalty tried, with a band of one standard error on each side.",
    )
}

/// Absent without L1, and if no penalty leaves any weight.
pub(super) fn weights(fit: &Fit, validation: &Validation, outputs: &[String]) -> Option<Result<Figure>> {
    let width = fit.model.width();
    let mut effects: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
    for (step, weights) in validation.weights.iter().enumerate() {
        for &(index, weight) in weights {
            let path = effects.entry(index).or_insert_with(|| vec![0.0; validation.strengths.len()]);
            path[step] = weight * fit.deviations[index % width];
        }
    }
    let mut paths: Vec<(usize, Vec<f64>)> = effects.into_iter().collect();
    let largest = |path: &[f64]| path.iter().fold(0.0, |largest, effect| effect.abs().max(largest));
    let at_chosen = |path: &[f64]| path[validation.chosen].abs();
    paths.sort_by(|(_, a), (_, b)| {
        at_chosen(b).total_cmp(&at_chosen(a)).then(largest(b).total_cmp(&largest(a)))
    });
    let named = paths.iter().take(MOST_NAMED).take_while(|(_, path)| at_chosen(path) > 0.0).count();
    let line = |(rank, (index, path)): (usize, &(usize, Vec<f64>))| {
        let (points, feature) = (along(validation, |step| path[step]), &fit.model.features[index % width]);
        match outputs {
            _ if rank >= named => Series::new("", Mark::Hairline, colour(MOST_NAMED), points),
            [_] => Series::new(feature, Mark::Line, colour(rank), points),
            _ => {
                let name = format!("{}: {feature}", outputs[index / width]);
                Series::new(name, Mark::Line, colour(rank), points)
            }
        }
    };
    let mut series: Vec<Series> = paths.iter().take(MOST_LINES).enumerate().map(line).collect();
    // The named lines are drawn last, on top.
    series.rotate_left(named);
    let mut caption = String::from(
        "Each weight times its feature's standard deviation, fitted on all training rows. \
         Weights leave 0 as the penalty weakens, from right to left.",
    );
    if paths.len() > MOST_LINES {
        caption += &format!(" Of the {} that do, {MOST_LINES} are drawn.", grouped(paths.len()));
    }
    (!paths.is_empty())
        .then(|| plot(validation, "weight × std. dev.", series).figure("Weights along the path", caption))
}
