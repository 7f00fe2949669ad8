//! What comes out of a fit.

use crate::engine::BackendChoice;
use crate::error::Result;
use crate::model::Model;
use crate::problem::Objective;
use crate::solver::{Solution, Stop};

/// What a cross-validation found.
#[derive(Clone, Debug, PartialEq)]
pub struct Validation {
    /// The strengths tried.
    pub strengths: Vec<f64>,
    /// For each, the weighted mean loss of the rows while they were held out.
    pub losses: Vec<f64>,
    /// The index of the least loss.
    pub chosen: usize,
    /// How many of the folds' fits did not converge.
    pub unconverged: usize,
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

    pub(super) fn new(solution: Solution, objective: &Objective) -> Result<Self> {
        let Objective { coordinates, penalty, monitor, .. } = objective;
        let problem = coordinates.problem;
        let model = coordinates.model(&solution.point);
        model.check()?;
        // One wrong row alone would cost at least ln 2.
        let all_right = solution.value * (problem.summary.rows as f64) < 1e-3 * std::f64::consts::LN_2;
        let is_classifier = problem.targets.is_none();
        Ok(Self {
            model,
            objective: solution.value,
            stop: solution.stop,
            passes: monitor.progress.passes,
            losses: solution.losses,
            backend: objective.rows.backend(),
            l2: penalty.l2,
            l1: penalty.l1,
            learning_rate: solution.learning_rate,
            separable: is_classifier && penalty.is_none() && all_right && solution.stop != Stop::Epochs,
            vanishing: (0..problem.summary.features)
                .filter(|&column| {
                    coordinates.scale[column] == 0.0 && problem.is_vanishing(problem.deviation(column))
                })
                .collect(),
            deviations: (0..problem.summary.features).map(|column| problem.deviation(column)).collect(),
            validation: None,
        })
    }
}
