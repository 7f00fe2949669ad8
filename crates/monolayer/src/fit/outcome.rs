//! What comes out of a fit.

use monolayer_core::{Link, Loss};

use crate::engine::BackendChoice;
use crate::error::Result;
use crate::model::Model;
use crate::problem::{Objective, support};
use crate::solver::{Solution, Stop};

/// What a cross-validation found.
#[derive(Clone, Debug, PartialEq)]
pub struct Validation {
    /// The strengths tried.
    pub strengths: Vec<f64>,
    /// For each, the weighted mean loss of the rows while they were held out.
    pub losses: Vec<f64>,
    /// The standard error of each, from the spread between the folds.
    pub standard_errors: Vec<f64>,
    /// With L1, for each strength, the weights that it leaves on all rows: each one's index, counting
    /// output by output, and its value. Without L1 it is empty.
    pub weights: Vec<Vec<(usize, f64)>>,
    /// The index of the strength that [`Settings::cv_rule`](crate::Settings::cv_rule) chose.
    pub chosen: usize,
    /// How many of the folds' fits did not converge.
    pub unconverged: usize,
}

/// One penalty's fit on one fold.
#[derive(Clone, Debug)]
pub struct HeldOut {
    /// The weighted mean loss of the held-out rows; 0 if they have no weight.
    pub loss: f64,
    /// Their total weight, in a unit that all folds share.
    pub weight: f64,
    /// Why the solver stopped.
    pub stop: Stop,
    /// The passes that this penalty took.
    pub passes: usize,
    /// The fit itself, if it was asked for.
    pub fit: Option<Fit>,
}

/// One penalty's weights, without the rest of a model.
#[derive(Clone, Debug, PartialEq)]
pub struct PathPoint {
    /// The weights that are not zero: each one's index, counting output by output, and its value.
    pub weights: Vec<(usize, f64)>,
    /// As [`Fit::objective`].
    pub objective: f64,
    /// As [`Fit::stop`].
    pub stop: Stop,
    /// As [`Fit::gap`].
    pub gap: Option<f64>,
    /// The passes of the path so far.
    pub passes: usize,
}

impl PathPoint {
    pub(super) fn new(solution: &Solution, objective: &Objective) -> Self {
        let (scale, mut weights) = (&objective.coordinates.scale, Vec::new());
        for (output, entries) in solution.point.chunks(scale.len() + 1).enumerate() {
            weights.extend(
                support(&entries[1..])
                    .map(|column| (output * scale.len() + column, entries[column + 1] * scale[column])),
            );
        }
        let passes = objective.monitor.progress.passes;
        Self { weights, objective: solution.value, stop: solution.stop, gap: relative_gap(solution), passes }
    }
}

fn relative_gap(solution: &Solution) -> Option<f64> {
    let relative = |gap: f64| {
        if gap == 0.0 || solution.value == 0.0 { 0.0 } else { gap / (solution.value - gap).max(0.0) }
    };
    solution.gap.map(relative).filter(|gap| gap.is_finite())
}

/// A fitted model, and how it came about.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// The objective at its weights.
    pub objective: f64,
    /// Why the solver stopped.
    pub stop: Stop,
    /// A proved bound on `objective / optimum − 1`: a duality gap, with an allowance for rounding. There is none
    /// without a penalty, for sigmoid-mse, from gradient descent, or if the fit stopped too early to have one.
    pub gap: Option<f64>,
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
    /// Whether, with no penalty, some classes or some rows are separable, so that no finite weights are best.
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
            Stop::Epochs if self.model.loss == Loss::Perceptron => warnings.push(
                "the perceptron still made mistakes in its last epoch, so its weights have not settled; \
                 svm and logistic need no separable classes"
                    .into(),
            ),
            Stop::Converged | Stop::Epochs => {}
        }
        if self.separable && self.model.loss.link() == Link::Log {
            warnings.push(
                "some zeros are separable from the other rows, as when a level has only zeros, \
                 so larger weights would always fit better; set l2 to bound them"
                    .into(),
            );
        } else if self.separable {
            warnings.push(
                "the classes are separable, in all rows or some, so larger weights would always fit better; set l2 to bound them"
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

    pub(super) fn new(solution: &Solution, objective: &Objective) -> Result<Self> {
        let Objective { coordinates, penalty, monitor, .. } = objective;
        let problem = coordinates.problem;
        let model = coordinates.model(&solution.point);
        model.check()?;
        Ok(Self {
            model,
            objective: solution.value,
            stop: solution.stop,
            gap: relative_gap(solution),
            passes: monitor.progress.passes,
            losses: solution.losses.clone(),
            backend: objective.rows.backend(),
            l2: penalty.l2,
            l1: penalty.l1,
            learning_rate: solution.learning_rate,
            separable: solution.is_separable,
            vanishing: (0..problem.summary.features)
                .filter(|&column| {
                    coordinates.scale[column] == 0.0 && problem.is_vanishing(problem.deviations[column])
                })
                .collect(),
            deviations: problem.deviations.clone(),
            validation: None,
        })
    }
}
