//! Models of one or two features, drawn whole over their data.

use std::ops::Range;

use anyhow::Result;
use monolayer::{ClassMetrics, Link, Matrix, Model};

use super::{
    charts::{Mark, Plot, Point, Series, colour, shade, span},
    sample::Sample,
};
use crate::document::{Figure, significant};

const BANDS: usize = 6;

/// One feature: the points, and the prediction across their range.
pub(super) fn curve(model: &Model, sample: &Sample, output: &str) -> Result<Figure> {
    let axis = span(sample.features.iter().copied());
    let xs: Vec<f64> =
        (0..=100).map(|step| axis.start + (axis.end - axis.start) * f64::from(step) / 100.0).collect();
    let (predictor, matrix) = (model.predictor().threads(Some(1)), Matrix::new(&xs[..], 1)?);
    let predicted = match model.loss.link() {
        Link::Sign => predictor.classes(matrix)?.into_iter().map(f64::from).collect(),
        _ => predictor.predict(matrix)?,
    };
    let last_of_each = predicted.chunks(predicted.len() / xs.len()).map(|row| row[row.len() - 1]);
    let mut line: Vec<Point> = xs.iter().copied().zip(last_of_each).collect();
    if model.loss.link() == Link::Identity {
        line.drain(1..100);
    }
    let dots = sample.features.iter().copied().zip(sample.truths.iter().copied()).collect();
    let series = vec![
        Series::new("data", Mark::Dots, colour(0), dots),
        Series::new("model", Mark::Line, colour(1), line),
    ];
    let y = match model.loss.link() {
        _ if model.classes.is_empty() => output.into(),
        Link::Sign => format!("1 for {output}"),
        _ => format!("probability of {output}"),
    };
    Plot::new(&model.features[0], &y, series)
        .figure("The fit", format!("{}, and the model's prediction.", sample.description))
}

/// The part of a convex polygon where an affine function is not negative.
fn clip(polygon: &[Point], height: impl Fn(Point) -> f64) -> Vec<Point> {
    let mut kept = Vec::new();
    for (&from, &to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
        let (here, there) = (height(from), height(to));
        kept.extend((here >= 0.0).then_some(from));
        if (here >= 0.0) != (there >= 0.0) {
            let along = here / (here - there);
            kept.push((from.0 + along * (to.0 - from.0), from.1 + along * (to.1 - from.1)));
        }
    }
    kept
}

/// Two features: the points, over the regions of each class or bands of equal prediction.
pub(super) fn plane(model: &Model, sample: &Sample, output: &str, cutoff: Option<f64>) -> Result<Figure> {
    let at = |row: usize| (sample.features[2 * row], sample.features[2 * row + 1]);
    let [xs, ys]: [Range<f64>; 2] =
        [0, 1].map(|column| span(sample.features.iter().skip(column).step_by(2).copied()));
    let frame = vec![(xs.start, ys.start), (xs.end, ys.start), (xs.end, ys.end), (xs.start, ys.end)];
    let score = |output: usize, (x, y): Point| {
        model.weights[output][0] * x + model.weights[output][1] * y + model.bias[output]
    };
    let (mut series, title, caption);
    if model.classes.is_empty() {
        let range = span(sample.truths.iter().copied());
        let edge = |band: usize| range.start + (range.end - range.start) * band as f64 / BANDS as f64;
        let to_score = |value: f64| {
            let mut score =
                [if model.loss.link() == Link::Log { value.max(f64::MIN_POSITIVE) } else { value }];
            model.loss.link().invert(&mut score);
            score[0]
        };
        let tint = |band: usize| shade([-1.0, -0.7, -0.4, 0.4, 0.7, 1.0][band]);
        let area = |band: usize| {
            let above =
                clip(&frame, |point| if band == 0 { 0.0 } else { score(0, point) - to_score(edge(band)) });
            let inside = clip(&above, |point| {
                if band + 1 == BANDS { 0.0 } else { to_score(edge(band + 1)) - score(0, point) }
            });
            Series::new("", Mark::Area, tint(band), inside)
        };
        let dots = |band: usize| {
            let rows = (0..sample.truths.len())
                .filter(|&row| (edge(band)..edge(band + 1)).contains(&sample.truths[row]));
            let name = format!("{} to {}", significant(edge(band), 3), significant(edge(band + 1), 3));
            Series::new(name, Mark::Dots, tint(band), rows.map(at).collect())
        };
        series = (0..BANDS).map(area).chain((0..BANDS).map(dots)).collect::<Vec<_>>();
        (title, caption) = ("The fit", format!("coloured by {output}, over bands of the model's prediction"));
    } else {
        // With one output, the first class has the score from which the second is predicted.
        let mut first = [cutoff.unwrap_or(0.5)];
        model.loss.link().invert(&mut first);
        let unscored = model.classes.len() - model.outputs();
        let of_class =
            |class: usize, point| class.checked_sub(unscored).map_or(first[0], |output| score(output, point));
        let region = |class: usize| {
            let others = (0..model.classes.len()).filter(|&other| other != class);
            let wins = |polygon: Vec<Point>, other: usize| {
                // Of equal scores the first class wins.
                let margin = if other < class { f64::MIN_POSITIVE } else { 0.0 };
                clip(&polygon, |point| of_class(class, point) - of_class(other, point) - margin)
            };
            Series::new("", Mark::Area, colour(class), others.fold(frame.clone(), wins))
        };
        series = (0..model.classes.len().min(ClassMetrics::MOST_CONFUSED)).map(region).collect();
        series.extend(sample.by_class(model, at));
        (title, caption) = (
            "Decision boundary",
            "coloured by true class, over the region where each class is predicted".into(),
        );
    }
    Plot { bounds: Some((xs, ys)), ..Plot::new(&model.features[0], &model.features[1], series) }
        .figure(title, format!("{}, {caption}.", sample.description))
}
