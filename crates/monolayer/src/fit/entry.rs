//! The ways into a fit.

use std::ops::ControlFlow;

use monolayer_core::hardware::StandardFloats;

use super::folds::{Folds, scored_path};
use super::outcome::{Fit, HeldOut, PathPoint};
use super::{cross_validation, memory, paths};
use crate::data::{Dataset, Split};
use crate::engine::Engine;
use crate::error::{Result, Setting};
use crate::problem::{Coordinates, Monitor, Objective, Observer, Problem};
use crate::rows::remote::{RemoteRows, Source};
use crate::rows::{self, RowSums};
use crate::settings::{Settings, Solver};
use crate::solver::{descent, follow_path};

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
    let (local, settings) = (&mut *rows::open(data, 0, engine.clone())?, &*settings.resolved());
    let problem = Problem::new(local, settings)?;
    let (coordinates, monitor) = (&Coordinates::new(&problem), &mut monitor);
    if let Some(batch_size) = settings.batch_size {
        let solution = descent::in_batches(local, data.selected(), batch_size, coordinates, monitor)?;
        return Fit::new(&solution, &Objective::new(coordinates, local, monitor));
    }
    let objective = &mut Objective::new(coordinates, local, monitor);
    let Some(plan) = &settings.cross_validation else { return solve(objective) };
    let strengths =
        if plan.strengths.is_empty() { &paths::default_strengths(objective)? } else { &plan.strengths };
    let folds = Folds { data, whole: &problem, engine: &engine, strengths };
    let validation = cross_validation::run(&folds, plan.folds, objective.monitor)?;
    objective.penalty = problem.penalty_of(strengths[validation.chosen]);
    Ok(Fit { validation: Some(validation), ..solve(objective)? })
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

/// [`path`], keeping only the weights that are not zero. On wide data that is far less than a [`Fit`].
pub fn path_points(
    data: &Dataset,
    settings: &Settings,
    strengths: &[f64],
    observer: &mut Observer,
) -> Result<Vec<PathPoint>> {
    let local = &mut *rows::open(data, 0, memory::engine(data, strengths.len(), settings)?)?;
    with_objective(local, settings, observer, |objective| solve_points(objective, strengths))
}

/// [`path_points`], for the rows of a [`Source`].
pub fn source_path_points(
    source: &mut dyn Source,
    settings: &Settings,
    strengths: &[f64],
    observer: &mut Observer,
) -> Result<Vec<PathPoint>> {
    with_objective(&mut RemoteRows::new(source), settings, observer, |objective| {
        solve_points(objective, strengths)
    })
}

/// The strengths that a cross-validation tries by default, from strong to weak. With L1 there are 100,
/// from the least that makes every weight zero down to 0.01 of it on wide data, and otherwise 0.0001.
pub fn default_strengths(source: &mut dyn Source, settings: &Settings) -> Result<Vec<f64>> {
    let settings = Settings { cross_validation: None, ..settings.clone() };
    with_objective(
        &mut RemoteRows::new(source),
        &settings,
        &mut |_| ControlFlow::Continue(()),
        paths::default_strengths,
    )
}

/// A [`path`] on the training rows of each of `splits`, with each fit's loss on that split's test rows.
/// The paths run side by side. Class weights are those of all rows. Only `keeps_fits` sets [`HeldOut::fit`].
pub fn validate(
    data: &Dataset,
    settings: &Settings,
    splits: &[Split],
    strengths: &[f64],
    keeps_fits: bool,
    observer: &mut Observer,
) -> Result<Vec<Vec<HeldOut>>> {
    let (_floats, mut monitor) = begin(settings, observer)?;
    let engine = memory::engine(data, if keeps_fits { splits.len() * strengths.len() } else { 0 }, settings)?;
    let whole = Problem::new(&mut *rows::open(data, 0, engine.clone())?, settings)?;
    let folds = Folds { data, whole: &whole, engine: &engine, strengths };
    let paths = folds.run(
        splits.len(),
        &|index| splits[index].clone(),
        &|_, fit| keeps_fits.then(fit).transpose(),
        &mut monitor,
    )?;
    Ok(paths
        .into_iter()
        .map(|path| path.into_iter().map(|(held_out, fit)| HeldOut { fit, ..held_out }).collect())
        .collect())
}

/// [`validate`] for one split, with a [`Source`] for all rows, for its training rows and for any test rows.
pub fn validate_source(
    (whole, training, test): (&mut dyn Source, &mut dyn Source, Option<&mut dyn Source>),
    settings: &Settings,
    strengths: &[f64],
    keeps_fits: bool,
    observer: &mut Observer,
) -> Result<Vec<HeldOut>> {
    let (_floats, mut monitor) = begin(settings, observer)?;
    let whole = Problem::new(&mut RemoteRows::new(whole), settings)?;
    let (training, mut test) = (&mut RemoteRows::new(training), test.map(RemoteRows::new));
    let test = test.as_mut().map(|test| test as &mut dyn RowSums);
    let path = scored_path(&whole, strengths, (training, test), &mut monitor, &|fit| {
        keeps_fits.then(fit).transpose()
    })?;
    Ok(path.into_iter().map(|(held_out, fit)| HeldOut { fit, ..held_out }).collect())
}

fn begin<'a, 'o>(
    settings: &Settings,
    observer: &'a mut Observer<'o>,
) -> Result<(StandardFloats, Monitor<'a, 'o>)> {
    settings.check()?;
    Ok((StandardFloats::enter(), Monitor::new(observer)))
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
    work(&mut Objective::new(coordinates, rows, &mut monitor))
}

fn solve(objective: &mut Objective) -> Result<Fit> {
    if objective.coordinates.problem.settings.solver == Solver::Gd {
        return Fit::new(&descent::full_batch(objective, &objective.coordinates.start()?)?, objective);
    }
    let mut fit = None;
    follow_path(objective, &[objective.penalty], &mut |solution, objective| {
        Fit::new(&solution, objective).map(|done| fit = Some(done))
    })?;
    Ok(fit.expect("a path visits each penalty"))
}

fn solve_path(objective: &mut Objective, strengths: &[f64]) -> Result<Vec<Fit>> {
    let mut fits = Vec::new();
    paths::follow(objective, strengths, |solution, objective| {
        Fit::new(&solution, objective).map(|fit| fits.push(fit))
    })?;
    Ok(fits)
}

fn solve_points(objective: &mut Objective, strengths: &[f64]) -> Result<Vec<PathPoint>> {
    let mut points = Vec::new();
    paths::follow(objective, strengths, |solution, objective| {
        points.push(PathPoint::new(&solution, objective));
        Ok(())
    })?;
    Ok(points)
}
