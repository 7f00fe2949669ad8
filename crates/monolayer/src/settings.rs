//! Every setting of a fit, defined and checked once for Rust, the command line and Python.

use std::borrow::Cow;

use crate::data::Partition;
use crate::engine::{BackendChoice, thread_count};
use crate::error::{Error, Result, Setting};
use crate::model::Model;
use crate::named::Named;
use monolayer_core::Loss;

/// Choosing among Tweedie's models.
pub trait WithPower: Sized {
    /// This Tweedie model with another power, from 1, which is Poisson's, to 2, which is gamma's.
    fn with_power(self, power: f64) -> Result<Self>;
}

impl WithPower for Loss {
    fn with_power(self, power: f64) -> Result<Self> {
        Setting::Power.expect(matches!(self, Self::Tweedie(_)), || "is only for the tweedie model".into())?;
        Self::of_power(power).ok_or_else(|| Error::Setting {
            name: Setting::Power,
            problem: format!("must be from 1 to 2, not {power}"),
        })
    }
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
    const SETTING: Setting = Setting::Solver;
    const NAMES: &'static [(&'static str, Self)] = &[("auto", Self::Auto), ("gd", Self::Gd)];
}

/// The units in which weights are penalised, and in which [`Solver::Gd`] steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scale {
    /// As if each feature were centred and divided by its standard deviation. A column of only 0
    /// and 1 is not divided, one that is zero in over 90% of the rows is divided by the root mean
    /// square of its other values, and without a bias nothing is centred.
    #[default]
    Standard,
    /// The units of the input.
    None,
}

impl Named for Scale {
    const SETTING: Setting = Setting::Scale;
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

impl ClassWeight {
    /// The factor for each class, given the sum of each one's row weights.
    pub fn factors(&self, totals: &[f64]) -> Result<Vec<f64>> {
        Ok(match self {
            Self::Equal => vec![1.0; totals.len()],
            Self::Balanced => {
                let present = totals.iter().filter(|&&total| total > 0.0).count();
                let each = totals.iter().sum::<f64>() / present as f64;
                totals.iter().map(|&total| if total > 0.0 { each / total } else { 1.0 }).collect()
            }
            Self::Each(factors) => {
                let (needed, given) = (totals.len(), factors.len());
                Setting::ClassWeight
                    .expect(given == needed, || format!("needs {needed} values, not {given}"))?;
                factors.clone()
            }
        })
    }
}

/// Choosing the penalty's strength, `l1 + l2`, by held-out loss. The ratio of [`Settings::l1`] to
/// [`Settings::l2`] is kept; with neither set, the penalty is L2.
#[derive(Clone, Debug, PartialEq)]
pub struct CrossValidation {
    /// How many folds. They are shuffled and stratified by class, unless [`Settings::partition`] says otherwise.
    pub folds: usize,
    /// The strengths to try, best given from strong to weak. If empty, [`default_strengths`](crate::default_strengths).
    pub strengths: Vec<f64>,
}

/// Which penalty a cross-validation chooses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CvRule {
    /// That of the least held-out loss.
    #[default]
    Best,
    /// The strongest whose held-out loss is within one standard error of the least.
    OneStandardError,
}

impl Named for CvRule {
    const SETTING: Setting = Setting::CvRule;
    const NAMES: &'static [(&'static str, Self)] = &[("best", Self::Best), ("1se", Self::OneStandardError)];
}

/// How to fit. The objective is the weighted mean of the row losses plus `l2/2 ‖W‖² + l1 ‖W‖₁`.
#[derive(Clone, Debug)]
pub struct Settings {
    /// By default logistic for two classes, softmax for more, and linear for values.
    pub model: Option<Loss>,
    /// How the weights are found.
    pub solver: Solver,
    /// The step of [`Solver::Gd`]. By default a stable one, derived from the data; 1 for the perceptron.
    pub learning_rate: Option<f64>,
    /// The epochs of [`Solver::Gd`]; 100 by default. The perceptron takes at most these, or 1,000.
    pub epochs: Option<usize>,
    /// Rows per step of [`Solver::Gd`], reshuffled each epoch. By default all, in their order.
    pub batch_size: Option<usize>,
    /// Whether steps in batches, and the perceptron's, take the rows in a new order each epoch.
    pub shuffle: bool,
    /// Where to start.
    pub init: Init,
    /// The units of the penalty and the steps.
    pub scale: Scale,
    /// The L2 penalty. By default 1 / (sum of row weights) for logistic, softmax and svm with
    /// [`Solver::Auto`], and otherwise 0.
    pub l2: Option<f64>,
    /// The L1 penalty.
    pub l1: f64,
    /// Divide the given penalties by the sum of the row weights, as scikit-learn's `1 / C` is.
    pub penalise_sum: bool,
    /// Choose the penalty by cross-validation.
    pub cross_validation: Option<CrossValidation>,
    /// Which penalty the cross-validation chooses.
    pub cv_rule: CvRule,
    /// Whether the folds keep groups whole, or come in order.
    pub partition: Partition,
    /// Factors on the row weights.
    pub class_weight: ClassWeight,
    /// Whether the model has a bias.
    pub bias: bool,
    /// Keep every weight at 0 or above. It is for least squares, with [`Solver::Auto`].
    pub positive: bool,
    /// A smaller relative gap for [`Stop::Converged`](crate::Stop::Converged) to show than the
    /// default, which is 1e-6, or 1e-4 for `f32` data. Under 1e-20 (1e-10) it counts as that.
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
            shuffle: true,
            init: Init::Zeros,
            scale: Scale::Standard,
            l2: None,
            l1: 0.0,
            penalise_sum: false,
            cross_validation: None,
            cv_rule: CvRule::Best,
            partition: Partition::default(),
            class_weight: ClassWeight::Equal,
            bias: true,
            positive: false,
            tolerance: None,
            max_passes: 10_000,
            seed: 0,
            backend: BackendChoice::Auto,
            threads: None,
        }
    }
}

const MOST_EPOCHS: usize = 100_000_000;

impl Settings {
    /// Checks all that can be checked without the data. Every fit does so first.
    pub fn check(&self) -> Result<()> {
        self.learning_rate.map_or(Ok(()), |rate| Setting::LearningRate.above_zero(rate))?;
        self.tolerance.map_or(Ok(()), |tolerance| Setting::Tolerance.above_zero(tolerance))?;
        Setting::L2.at_least_zero(self.l2.unwrap_or(0.0))?;
        Setting::L1.at_least_zero(self.l1)?;
        Setting::Epochs.within(self.epochs(), 1, MOST_EPOCHS)?;
        Setting::BatchSize.within(self.batch_size.unwrap_or(1), 1, u32::MAX as usize)?;
        Setting::MaxPasses.within(self.max_passes, 1, usize::MAX)?;
        thread_count(self.threads)?;
        if let ClassWeight::Each(weights) = &self.class_weight {
            weights.iter().try_for_each(|&weight| Setting::ClassWeight.at_least_zero(weight))?;
        }
        if self.is_perceptron() {
            let unwanted = [
                (Setting::L2, self.l2.is_some_and(|l2| l2 > 0.0)),
                (Setting::L1, self.l1 > 0.0),
                (Setting::CrossValidation, self.cross_validation.is_some()),
                (Setting::BatchSize, self.batch_size.is_some_and(|size| size > 1)),
                (Setting::Positive, self.positive),
                (Setting::Tolerance, self.tolerance.is_some()),
            ];
            return unwanted.into_iter().try_for_each(|(setting, is_given)| {
                setting.expect(!is_given, || {
                    "is not for the perceptron, which follows one rule a row at a time; try svm".into()
                })
            });
        }
        let is_descent = self.solver == Solver::Gd;
        Setting::Positive.expect(!(self.positive && is_descent), || "needs the auto solver".into())?;
        if let Some(validation) = &self.cross_validation {
            Setting::CrossValidation.within(validation.folds, 2, u32::MAX as usize)?;
            validation.strengths.iter().try_for_each(|&strength| Setting::Penalty.at_least_zero(strength))?;
            Setting::CrossValidation.expect(!is_descent, || {
                "needs the auto solver, since gd stops short of each optimum".into()
            })?;
        }
        let for_descent = [
            (Setting::LearningRate, self.learning_rate.is_some()),
            (Setting::Epochs, self.epochs.is_some()),
            (Setting::BatchSize, self.batch_size.is_some()),
        ];
        for_descent.into_iter().try_for_each(|(setting, is_given)| {
            setting.expect(is_descent || !is_given, || {
                "is only for the gd solver; choose gd, or leave it out".into()
            })
        })
    }

    pub(crate) fn epochs(&self) -> usize {
        self.epochs.unwrap_or(if self.is_perceptron() { 1000 } else { 100 })
    }

    pub(crate) fn has_default_penalty(&self, loss: Loss) -> bool {
        self.solver == Solver::Auto && loss.properties().is_penalised
    }

    /// Whether a fit of `loss` has any penalty.
    pub fn is_penalised(&self, loss: Loss) -> bool {
        let has_l2 = self.l2.map_or(self.has_default_penalty(loss), |l2| l2 > 0.0);
        has_l2 || self.l1 > 0.0 || self.cross_validation.is_some()
    }

    fn is_perceptron(&self) -> bool {
        self.model == Some(Loss::Perceptron)
    }

    /// With the perceptron spelled out as what it is: descent on one row at a time.
    pub(crate) fn resolved(&self) -> Cow<'_, Self> {
        if !self.is_perceptron() {
            return Cow::Borrowed(self);
        }
        let learning_rate = self.learning_rate.or(Some(1.0));
        Cow::Owned(Self { solver: Solver::Gd, batch_size: Some(1), learning_rate, ..self.clone() })
    }
}
