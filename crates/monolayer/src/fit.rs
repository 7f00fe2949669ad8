//! The ways into a fit, and what comes out.

use std::ops::ControlFlow;

use monolayer_core::hardware::StandardFloats;

use crate::backends::Outlook;
use crate::coordinates::Coordinates;
use crate::objective::{Monitor, Objective};
use crate::problem::{Penalty, Problem};
use crate::settings::{at_least_zero, expect};
use crate::solver::{self, Solution};
use crate::source::Source;
use crate::{BackendChoice, Dataset, Engine, Loss, Model, Named, Result, Settings, Solver, Validation};
use crate::{cross_validation, descent, shard};

/// Why a fit stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Within 1e-6 of the least objective, relatively (1e-4 for `f32` data), or down to rounding.
    /// For sigmoid-mse, which is not convex, at a stationary point.
    Converged,
    /// Gradient descent ran its epochs.
    Epochs,
    /// [`Settings::max_passes`] was reached first.
    MaxPasses,
    /// Rounding hid any further descent before convergence could be shown.
    Stalled,
}

impl Named for Stop {
    const SETTING: &'static str = "stop";
    const NAMES: &'static [(&'static str, Self)] = &[
        ("converged", Self::Converged),
        ("epochs", Self::Epochs),
        ("max-passes", Self::MaxPasses),
        ("stalled", Self::Stalled),
    ];
}

/// How far a fit has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Passes over the data so far.
    pub passes: usize,
    /// The latest objective; NaN before the first.
    pub objective: f64,
    /// The share of the work that is done, where that is known.
    pub done: Option<f64>,
}

/// Called on the caller's thread after every pass. `Break` ends the fit with [`Error::Cancelled`](crate::Error).
pub type Observer<'a> = dyn FnMut(Progress) -> ControlFlow<()> + 'a;

/// A fitted model, and how it came about.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// The objective at its weights.
    pub objective: f64,
    /// Why the solver stopped.
    pub stop: Stop,
    /// Passes over the data for a loss or a gradient, those of a cross-validation included.
    pub passes: usize,
    /// The objective after each epoch, or after each step of the `auto` solver.
    pub losses: Vec<f64>,
    /// The back end that ran; never `Auto`.
    pub backend: BackendChoice,
    /// The L2 penalty in the objective.
    pub l2: f64,
    /// The L1 penalty in the objective.
    pub l1: f64,
    /// The step that gradient descent took.
    pub learning_rate: Option<f64>,
    /// Whether the classes are separable with no penalty, so that no finite weights are best.
    pub separable: bool,
    /// The features that got no weight because they are too close to zero for `f32`.
    pub vanishing: Vec<usize>,
    /// Each feature's weighted standard deviation. Times a weight, it is that feature's influence.
    pub deviations: Vec<f64>,
    /// The cross-validation that chose the penalty.
    pub validation: Option<Validation>,
}

impl Fit {
    /// What a user must be told about this fit, a sentence each.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        match self.stop {
            Stop::MaxPasses => warnings.push(
                "the fit did not converge: it reached the cap on passes; a larger l2 makes it easier".into(),
            ),
            Stop::Stalled => warnings.push(
                "the fit did not converge: rounding hid any further descent; try f64, or a larger l2".into(),
            ),
            Stop::Converged | Stop::Epochs => {}
        }
        if self.separable {
            warnings.push(
                "the classes are separable, so larger weights would always fit better; set l2 to bound them"
                    .into(),
            );
        }
        if let [first, ..] = self.vanishing[..] {
            let (count, first) = (self.vanishing.len(), first + 1);
            warnings.push(format!("{count} feature(s), from feature {first}, are too close to zero for f32 and got no weight; f64 would use them"));
        }
        if let Some(unconverged @ 1..) = self.validation.as_ref().map(|validation| validation.unconverged) {
            warnings.push(format!("{unconverged} of the cross-validation's fits did not converge"));
        }
        warnings
    }

    fn new(
        solution: Solution,
        coordinates: &Coordinates,
        penalty: Penalty,
        monitor: &Monitor,
    ) -> Result<Self> {
        let problem = coordinates.problem;
        let model = coordinates.model(&solution.point);
        model.check()?;
        // One wrong row alone would cost at least ln 2.
        let all_right = solution.value * (problem.census.rows as f64) < 1e-3 * std::f64::consts::LN_2;
        let is_classifier = problem.view.loss != Loss::Linear && problem.targets.is_none();
        Ok(Self {
            model,
            objective: solution.value,
            stop: solution.stop,
            passes: monitor.progress.passes,
            losses: solution.losses,
            backend: monitor.backend,
            l2: penalty.l2,
            l1: penalty.l1,
            learning_rate: solution.learning_rate,
            separable: is_classifier && penalty.is_none() && all_right && solution.stop != Stop::Epochs,
            vanishing: (0..problem.census.features)
                .filter(|&column| {
                    coordinates.scale[column] == 0.0 && problem.is_vanishing(problem.deviation(column))
                })
                .collect(),
            deviations: (0..problem.census.features).map(|column| problem.deviation(column)).collect(),
            validation: None,
        })
    }
}

/// Fits a model.
pub fn fit(data: &Dataset, settings: &Settings) -> Result<Fit> {
    fit_observed(data, settings, &mut |_| ControlFlow::Continue(()))
}

/// Fits a model, telling `observer` how it goes.
pub fn fit_observed(data: &Dataset, settings: &Settings, observer: &mut Observer) -> Result<Fit> {
    fit_on(data, settings, Engine::new(settings.backend, settings.threads)?, observer)
}

/// Fits a model on `engine`, in place of the back end and threads that the settings name.
pub fn fit_on(data: &Dataset, settings: &Settings, engine: Engine, observer: &mut Observer) -> Result<Fit> {
    let (_floats, mut monitor) = begin(settings, observer)?;
    let mut local = shard::open(data, 0, engine, Outlook::of(settings))?;
    let problem = Problem::new(&mut *local, settings)?;
    let coordinates = Coordinates::new(&problem);
    if let Some(batch_size) = settings.batch_size {
        let solution =
            descent::in_batches(&mut *local, data.selected(), batch_size, &coordinates, &mut monitor)?;
        return Fit::new(solution, &coordinates, problem.penalty(), &monitor);
    }
    let validation = match &settings.cross_validation {
        Some(plan) => Some(cross_validation::run(&mut *local, data, plan, &coordinates, &mut monitor)?),
        None => None,
    };
    let penalty =
        validation.as_ref().map_or(problem.penalty(), |done| problem.penalty_of(done.strengths[done.chosen]));
    Ok(Fit { validation, ..solve(&mut *local, &coordinates, penalty, &mut monitor)? })
}

/// Fits the rows of a [`Source`], which has its own back end and threads.
pub fn fit_source(source: &mut dyn Source, settings: &Settings, observer: &mut Observer) -> Result<Fit> {
    let (_floats, mut monitor) = begin(settings, observer)?;
    needs_no_rows(settings)?;
    let problem = Problem::new(source, settings)?;
    solve(source, &Coordinates::new(&problem), problem.penalty(), &mut monitor)
}

/// One fit for each of the penalty's `strengths`, each starting from the last. Strong to weak is
/// quickest. A strength is `l1 + l2`, split as [`CrossValidation`](crate::CrossValidation) says.
pub fn fit_path(
    source: &mut dyn Source,
    settings: &Settings,
    strengths: &[f64],
    observer: &mut Observer,
) -> Result<Vec<Fit>> {
    let (_floats, mut monitor) = begin(settings, observer)?;
    needs_no_rows(settings)?;
    expect("solver", settings.solver == Solver::Auto, || "must be auto for a path of penalties".into())?;
    strengths.iter().try_for_each(|&strength| at_least_zero("penalty", strength))?;
    let problem = Problem::new(source, settings)?;
    let coordinates = Coordinates::new(&problem);
    let mut path = solver::Path::new(&coordinates)?;
    let mut fits = Vec::new();
    for (index, &strength) in strengths.iter().enumerate() {
        let penalty = problem.penalty_of(strength);
        monitor.progress.done = Some(index as f64 / strengths.len() as f64);
        let solution =
            path.solve(&mut Objective { coordinates: &coordinates, penalty, source, monitor: &mut monitor })?;
        fits.push(Fit::new(solution, &coordinates, penalty, &monitor)?);
    }
    Ok(fits)
}

/// An upper estimate of the memory that a fit needs beyond its matrix, in bytes.
pub fn working_bytes(rows: usize, features: usize, outputs: usize, settings: &Settings) -> u128 {
    let threads =
        Engine::new(BackendChoice::Auto, settings.threads).map_or(1, |engine| engine.threads.count()) as u128;
    let blocks = rows.div_ceil(crate::source::BLOCK).max(1);
    let (line, parameters) = (features as u128 + 1, (features as u128 + 1) * outputs as u128);
    let partials = threads.min(blocks as u128) * (u128::from(blocks.ilog2()) + 2);
    let tiles = threads * rows.min(64) as u128 * line;
    8 * (4 * rows as u128
        + partials * parameters
        + tiles
        + 16 * line
        + solver::values_held(features, outputs, settings))
}

fn begin<'a, 'o>(
    settings: &Settings,
    observer: &'a mut Observer<'o>,
) -> Result<(StandardFloats, Monitor<'a, 'o>)> {
    settings.check()?;
    let progress = Progress { passes: 0, objective: f64::NAN, done: None };
    Ok((StandardFloats::enter(), Monitor { observer, progress, backend: settings.backend }))
}

fn needs_no_rows(settings: &Settings) -> Result<()> {
    expect("batch size", settings.batch_size.is_none(), || {
        "cannot be set when the rows are elsewhere: every batch would cost a round trip; leave it out".into()
    })?;
    expect("cv", settings.cross_validation.is_none(), || "needs the rows in this process".into())
}

fn solve(
    source: &mut dyn Source,
    coordinates: &Coordinates,
    penalty: Penalty,
    monitor: &mut Monitor,
) -> Result<Fit> {
    let objective = &mut Objective { coordinates, penalty, source, monitor };
    let solution = match coordinates.problem.settings.solver {
        Solver::Auto => solver::Path::new(coordinates)?.solve(objective)?,
        Solver::Gd => descent::full_batch(objective, coordinates.start()?)?,
    };
    Fit::new(solution, coordinates, penalty, monitor)
}
