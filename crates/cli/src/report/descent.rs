//! How the loss fell during a fit.

use anyhow::Result;
use monolayer::{ClassWeight, Link, Loss, Metrics, Solver};

use super::charts::{Mark, Plot, Point, Series, colour};
use crate::{document::Figure, trained::Trained};

const MOST_CURVE_POINTS: usize = 400;

/// The loss curve, beside the objective of a constant guess where the scores give that.
pub fn descent(Trained { job, fit, train, .. }: &Trained) -> Result<Figure> {
    let (loss, outputs) = (fit.model.loss, fit.model.outputs());
    // Several sigmoids are each against the rest, and the sum of their losses is not the log loss.
    let is_log_loss = loss.properties().is_cross_entropy && (outputs == 1 || loss.link() == Link::Softmax);
    let guess = match train {
        _ if job.settings.class_weight != ClassWeight::Equal => None,
        Metrics::Values(scores) if loss.is_quadratic() => Some(scores.baseline_mse * outputs as f64 / 2.0),
        Metrics::Values(scores) => scores.baseline_deviance.map(|deviance| deviance / 2.0),
        Metrics::Classes(scores) => is_log_loss.then_some(scores.baseline_log_loss),
    };
    let guesses = guess.map(|guess| vec![guess; fit.losses.len().max(2)]);
    let mut curves = vec![("model", &fit.losses[..])];
    curves.extend(guesses.as_deref().map(|losses| ("constant guess", losses)));
    let (axes, caption) = match job.settings.solver {
        _ if loss == Loss::Perceptron => {
            (("epoch", "share of mistakes"), "The rows that are wrong after each epoch.")
        }
        Solver::Gd => (("epoch", "objective"), "The objective after each epoch."),
        Solver::Auto if fit.losses.len() <= 1 => {
            (("step", "objective"), "The solver needed no more than one step.")
        }
        Solver::Auto => (("step", "objective"), "The objective after each step of the solver."),
    };
    loss_curves(axes, &curves, caption)
}

pub fn loss_curves(
    (step, measure): (&str, &str),
    curves: &[(&str, &[f64])],
    caption: &str,
) -> Result<Figure> {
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
    let plot = Plot::new(step, measure, curves.iter().enumerate().flat_map(series).collect());
    Plot { log_y, whole_x: true, ..plot }.figure("Loss curve", caption)
}
