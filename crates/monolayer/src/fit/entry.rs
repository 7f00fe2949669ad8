//! The ways into a fit.

use std::ops::ControlFlow;

use monolayer_core::hardware::StandardFloats;

use super::outcome::Fit;
use super::path::follow;
use super::{cross_validation, memory};
use crate::data::Dataset;
use crate::engine::Engine;
use crate::error::{Result, Setting};
use crate::problem::{Coordinates, Monitor, Objective, Observer, Problem, Progress};
use crate::rows::remote::{RemoteRows, Source};
use crate::rows::{self, RowSums};
use crate::settings::{Settings, Solver};
use crate::solver::{QuasiNewton, descent};

/// Fits a model.
pub fn fit(data: &Dataset, settings: &Settings) -> Result<Fit> {
    fit_observed(data, settings, &mut |_| ControlFlow::Continue(()))
}

/// Fits a model, telling `observer` how it goes.
pub fn fit_observed(data: &Dataset, settings: &Settings, observer: &mut Observer) -> Result<Fit> {
    settings.check()?;
    fit_on(data, settings, memory::engine(data, 1, settings)?, observer)
}

/// Fits a model on `engine`, in place of the back end and threads that the settings name.
pub fn fit_on(data: &Dataset, settings: &Settings, engine: Engine, observer: &mut Observer) -> Result<Fit> {
    let (_floats, mut monitor) = begin(settings, observer)?;
    let local = &mut *rows::open(data, 0, engine)?;
    let problem = Problem::new(local, settings)?;
    let (coordinates, monitor) = (&Coordinates::new(&problem), &mut monitor);
    if let Some(batch_size) = settings.batch_size {
        let solution = descent::in_batches(local, data.selected(), batch_size, coordinates, monitor)?;
        return Fit::new(
            solution,
            &Objective { coordinates, penalty: problem.penalty(), rows: local, monitor },
        );
    }
    let validation = match &settings.cross_validation {
        Some(plan) => Some(cross_validation::run(local, data, plan, coordinates, monitor)?),
        None => None,
    };
    let penalty =
        validation.as_ref().map_or(problem.penalty(), |done| problem.penalty_of(done.strengths[done.chosen]));
    Ok(Fit { validation, ..solve(&mut Objective { coordinates, penalty, rows: local, monitor })? })
}

/// Fits the rows of a [`Source`], which has its own back end and threads.
pub fn fit_source(source: &mut dyn Source, settings: &Settings, observer: &mut Observer) -> Result<Fit> {
    with_objective(&mut RemoteRows::new(source), settings, observer, solve)
}

/// One fit for each of the penalty's `strengths`, each starting from the last. Strong to weak is
/// quickest. A strength is `l1 + l2`, split as [`CrossValidation`](crate::CrossValidation) says.
pub fn path(
    data: &Dataset,
    settings: &Settings,
    strengths: &[f64],
    observer: &mut Observer,
) -> Result<Vec<Fit>> {
    let local = &mut *rows::open(data, 0, memory::engine(data, strengths.len(), settings)?)?;
    with_objective(local, settings, observer, |objective| solve_path(objective, strengths))
}

/// [`path`], for the rows of a [`Source`].
pub fn fit_path(
    source: &mut dyn Source,
    settings: &Settings,
    strengths: &[f64],
    observer: &mut Observer,
) -> Result<Vec<Fit>> {
    with_objective(&mut RemoteRows::new(source), settings, observer, |objective| {
        solve_path(objective, strengths)
    })
}

fn begin<'a, 'o>(
    settings: &Settings,
    observer: &'a mut Observer<'o>,
) -> Result<(StandardFloats, Monitor<'a, 'o>)> {
    settings.check()?;
    let progress = Progress { passes: 0, objective: f64::NAN, done: None };
    Ok((StandardFloats::enter(), Monitor { observer, progress }))
}

/// Runs `work`, which needs nothing of the rows but their sums.
fn with_objective<R>(
    rows: &mut dyn RowSums,
    settings: &Settings,
    observer: &mut Observer,
    work: impl FnOnce(&mut Objective) -> Result<R>,
) -> Result<R> {
    let (_floats, mut monitor) = begin(settings, observer)?;
    Setting::BatchSize.expect(settings.batch_size.is_none(), || {
        "cannot be set when the rows are elsewhere: every batch would cost a round trip; leave it out".into()
    })?;
    Setting::CrossValidation
        .expect(settings.cross_validation.is_none(), || "needs the rows in this process".into())?;
    let problem = Problem::new(rows, settings)?;
    let coordinates = &Coordinates::new(&problem);
    work(&mut Objective { coordinates, penalty: problem.penalty(), rows, monitor: &mut monitor })
}

fn solve(objective: &mut Objective) -> Result<Fit> {
    let solution = match objective.coordinates.problem.settings.solver {
        Solver::Auto => QuasiNewton::new(objective.coordinates)?.solve(objective)?,
        Solver::Gd => descent::full_batch(objective, objective.coordinates.start()?)?,
    };
    Fit::new(solution, objective)
}

fn solve_path(objective: &mut Objective, strengths: &[f64]) -> Result<Vec<Fit>> {
    let is_auto = objective.coordinates.problem.settings.solver == Solver::Auto;
    Setting::Solver.expect(is_auto, || "must be auto for a path of penalties".into())?;
    strengths.iter().try_for_each(|&strength| Setting::Penalty.at_least_zero(strength))?;
    let mut fits = Vec::new();
    follow(objective, strengths, (0, 1.0), |solution, objective| {
        Fit::new(solution, objective).map(|fit| fits.push(fit))
    })?;
    Ok(fits)
}
