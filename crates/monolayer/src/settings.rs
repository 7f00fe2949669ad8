//! Every setting of a fit, defined and checked once for Rust, the command line and Python.

use std::num::NonZero;

use crate::{BackendChoice, Error, Loss, Model, Result};

/// A choice among a few names.
pub trait Named: Copy + PartialEq + 'static {
    /// What the setting is called.
    const SETTING: &'static str;
    /// Each choice, with its name.
    const NAMES: &'static [(&'static str, Self)];

    /// The name of this choice.
    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, choice)| *choice == self).expect("every choice has a name").0
    }

    /// The choice with this name.
    fn from_name(name: &str) -> Result<Self> {
        Self::NAMES.iter().find(|(known, _)| *known == name).map(|&(_, choice)| choice).ok_or_else(|| {
            let names: Vec<_> = Self::NAMES.iter().map(|(name, _)| *name).collect();
            Error::setting(Self::SETTING, format!("must be one of {}, not {name:?}", names.join(", ")))
        })
    }
}

impl Named for Loss {
    const SETTING: &'static str = "model";
    const NAMES: &'static [(&'static str, Self)] = &[
        ("linear", Self::Linear),
        ("logistic", Self::Logistic),
        ("sigmoid-mse", Self::SigmoidMse),
        ("softmax", Self::Softmax),
    ];
}

/// How the weights are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Solver {
    /// To the optimum, with nothing to tune.
    #[default]
    Auto,
    /// Gradient descent for a set number of epochs; with a batch size, mini-batch SGD.
    Gd,
}

impl Named for Solver {
    const SETTING: &'static str = "solver";
    const NAMES: &'static [(&'static str, Self)] = &[("auto", Self::Auto), ("gd", Self::Gd)];
}

/// The units in which weights are penalised, and in which [`Solver::Gd`] steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scale {
    /// As if each feature were centred and divided by its standard deviation. A column of only 0
    /// and 1 is not divided, and without a bias nothing is centred.
    #[default]
    Standard,
    /// The units of the input.
    None,
}

impl Named for Scale {
    const SETTING: &'static str = "scale";
    const NAMES: &'static [(&'static str, Self)] = &[("standard", Self::Standard), ("none", Self::None)];
}

/// Where a fit starts.
#[derive(Clone, Debug, Default)]
pub enum Init {
    /// All weights zero.
    #[default]
    Zeros,
    /// Seeded normal weights, sized so that the scores of scaled features have a variance near 1.
    Normal,
    /// An existing model with the same shape and classes.
    Model(Box<Model>),
}

/// A factor on the weight of each class's rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ClassWeight {
    /// 1 for every class.
    #[default]
    Equal,
    /// Such that every class has the same total weight.
    Balanced,
    /// One for each class.
    Each(Vec<f64>),
}

/// Choosing the penalty's strength, `l1 + l2`, by held-out loss. The ratio of [`Settings::l1`] to
/// [`Settings::l2`] is kept; with neither set, the penalty is L2.
#[derive(Clone, Debug, PartialEq)]
pub struct CrossValidation {
    /// How many shuffled folds, stratified by class.
    pub folds: usize,
    /// The strengths to try, best given from strong to weak. If empty, eight that suit the data.
    pub strengths: Vec<f64>,
}

/// How to fit. The objective is the weighted mean of the row losses plus `l2/2 ‖W‖² + l1 ‖W‖₁`.
#[derive(Clone, Debug)]
pub struct Settings {
    /// By default logistic for two classes, softmax for more, and linear for values.
    pub model: Option<Loss>,
    /// How the weights are found.
    pub solver: Solver,
    /// The step of [`Solver::Gd`]. By default a stable one, derived from the data.
    pub learning_rate: Option<f64>,
    /// The epochs of [`Solver::Gd`]; 100 by default.
    pub epochs: Option<usize>,
    /// Rows per step of [`Solver::Gd`], reshuffled each epoch. By default all, in their order.
    pub batch_size: Option<usize>,
    /// Where to start.
    pub init: Init,
    /// The units of the penalty and the steps.
    pub scale: Scale,
    /// The L2 penalty. By default 1 / (sum of row weights) for logistic and softmax with
    /// [`Solver::Auto`], and otherwise 0.
    pub l2: Option<f64>,
    /// The L1 penalty.
    pub l1: f64,
    /// Divide the given penalties by the sum of the row weights, as scikit-learn's `1 / C` is.
    pub penalise_sum: bool,
    /// Choose the penalty by cross-validation.
    pub cross_validation: Option<CrossValidation>,
    /// Factors on the row weights.
    pub class_weight: ClassWeight,
    /// Whether the model has a bias.
    pub bias: bool,
    /// Go on towards this relative distance from the least objective, as far as rounding allows.
    /// It can only tighten what [`Stop::Converged`](crate::Stop::Converged) promises.
    pub tolerance: Option<f64>,
    /// The most passes over the data that [`Solver::Auto`] makes for one penalty.
    pub max_passes: usize,
    /// Seeds shuffles, folds and starting weights.
    pub seed: u64,
    /// Who computes the passes. It never changes the result.
    pub backend: BackendChoice,
    /// The most threads to use; by default one per core. It never changes the result.
    pub threads: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            model: None,
            solver: Solver::Auto,
            learning_rate: None,
            epochs: None,
            batch_size: None,
            init: Init::Zeros,
            scale: Scale::Standard,
            l2: None,
            l1: 0.0,
            penalise_sum: false,
            cross_validation: None,
            class_weight: ClassWeight::Equal,
            bias: true,
            tolerance: None,
            max_passes: 10_000,
            seed: 0,
            backend: BackendChoice::Auto,
            threads: None,
        }
    }
}

const MOST_THREADS: usize = 1024;
const MOST_EPOCHS: usize = 100_000_000;

impl Settings {
    /// Checks all that can be checked without the data. Every fit does so first.
    pub fn check(&self) -> Result<()> {
        for (name, value) in [("learning rate", self.learning_rate), ("tolerance", self.tolerance)] {
            value.map_or(Ok(()), |value| above_zero(name, value))?;
        }
        at_least_zero("l2", self.l2.unwrap_or(0.0))?;
        at_least_zero("l1", self.l1)?;
        within("epochs", self.epochs(), 1, MOST_EPOCHS)?;
        within("batch size", self.batch_size.unwrap_or(1), 1, u32::MAX as usize)?;
        within("max passes", self.max_passes, 1, usize::MAX)?;
        thread_count(self.threads)?;
        if let ClassWeight::Each(weights) = &self.class_weight {
            weights.iter().try_for_each(|&weight| at_least_zero("class weight", weight))?;
        }
        if let Some(validation) = &self.cross_validation {
            within("cv", validation.folds, 2, u32::MAX as usize)?;
            validation.strengths.iter().try_for_each(|&strength| at_least_zero("penalty", strength))?;
            if self.solver == Solver::Gd {
                return Err(Error::setting(
                    "cv",
                    "needs the auto solver, since gd stops short of each optimum",
                ));
            }
        }
        let for_descent = [
            ("learning rate", self.learning_rate.is_some()),
            ("epochs", self.epochs.is_some()),
            ("batch size", self.batch_size.is_some()),
        ];
        match for_descent.iter().find(|(_, given)| *given && self.solver == Solver::Auto) {
            Some((name, _)) => {
                Err(Error::setting(name, "is only for the gd solver; choose gd, or leave it out"))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn epochs(&self) -> usize {
        self.epochs.unwrap_or(100)
    }
}

pub(crate) fn thread_count(threads: Option<usize>) -> Result<Option<NonZero<usize>>> {
    within("threads", threads.unwrap_or(1), 1, MOST_THREADS)?;
    Ok(threads.and_then(NonZero::new))
}

pub(crate) fn at_least_zero(name: &'static str, value: f64) -> Result<()> {
    expect(name, value.is_finite() && value >= 0.0, || format!("must be finite and at least 0, not {value}"))
}

fn above_zero(name: &'static str, value: f64) -> Result<()> {
    expect(name, value.is_finite() && value > 0.0, || format!("must be finite and above 0, not {value}"))
}

fn within(name: &'static str, value: usize, least: usize, most: usize) -> Result<()> {
    expect(name, value >= least, || format!("must be at least {least}, not {value}"))?;
    expect(name, value <= most, || format!("must be at most {most}, not {value}"))
}

pub(crate) fn expect(name: &'static str, holds: bool, problem: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::setting(name, problem())) }
}
