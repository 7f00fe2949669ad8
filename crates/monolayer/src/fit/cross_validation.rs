//! Choosing the penalty by K-fold cross-validation.

use super::folds::{Folds, MakeFit};
use super::outcome::Validation;
use crate::error::{Error, Result};
use crate::problem::Monitor;
use crate::settings::CvRule;
use crate::solver::Stop;

pub(super) fn run(paths: &Folds, count: usize, monitor: &mut Monitor) -> Result<Validation> {
    let Folds { data, whole, strengths, .. } = *paths;
    let folds = whole.settings.partition.folds(data, count, whole.settings.seed)?;
    let split = |fold: usize| folds.split(fold);
    // Under L1 one more path, which holds nothing out, shows which weights each penalty leaves.
    let extra = usize::from(whole.penalty_of(1.0).l1 > 0.0);
    let keep = |fold: usize, fit: MakeFit| {
        let weights = if fold == count { fit()?.model.weights.concat() } else { Vec::new() };
        Ok(weights.into_iter().enumerate().filter(|(_, weight)| *weight != 0.0).collect::<Vec<_>>())
    };
    // All the rows together have passed these checks, but a few groups or the first rows may not.
    let in_a_fold = |error| match error {
        Error::Data(_) | Error::OneClass { .. } => {
            Error::Data(format!("in the training rows of one fold, {error}; fewer folds give each more rows"))
        }
        other => other,
    };
    let mut held_out = paths.run(count + extra, &split, &keep, monitor).map_err(in_a_fold)?;
    let weights = held_out.split_off(count).into_iter().flatten().map(|(_, weights)| weights).collect();

    let total: f64 = held_out.iter().map(|path| path[0].0.weight).sum();
    let mean = |index: usize, term: &dyn Fn(f64) -> f64| {
        held_out.iter().map(|path| path[index].0.weight * term(path[index].0.loss)).sum::<f64>() / total
    };
    let losses: Vec<f64> = (0..strengths.len()).map(|index| mean(index, &|loss| loss)).collect();
    let variance = |(index, centre): (usize, &f64)| mean(index, &|loss| (loss - centre) * (loss - centre));
    let standard_errors: Vec<f64> =
        losses.iter().enumerate().map(|pair| (variance(pair) / (count - 1) as f64).sqrt()).collect();
    let best =
        (0..losses.len()).fold(0, |best, index| if losses[index] < losses[best] { index } else { best });
    let chosen = match whole.settings.cv_rule {
        CvRule::Best => best,
        CvRule::OneStandardError => (0..losses.len())
            .filter(|&index| losses[index] <= losses[best] + standard_errors[best])
            .fold(best, |chosen, index| if strengths[index] > strengths[chosen] { index } else { chosen }),
    };
    let unconverged = held_out.iter().flatten().filter(|(fit, _)| fit.stop != Stop::Converged).count();
    Ok(Validation { strengths: strengths.to_vec(), losses, standard_errors, weights, chosen, unconverged })
}
