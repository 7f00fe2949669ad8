//! Where a solver ended, and why.

use crate::error::{Result, Setting};
use crate::named::Named;
use crate::problem::Objective;

/// Why a fit stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Within the [tolerance](crate::Settings::tolerance) of the least objective, or as near as the float
    /// type can show. With a convex loss and a penalty that is [proved](crate::Fit::gap), and otherwise
    /// estimated from the Hessian. For sigmoid-mse it is a stationary point, and the perceptron makes no mistakes.
    Converged,
    /// Gradient descent, or the perceptron, ran its epochs.
    Epochs,
    /// [`Settings::max_passes`](crate::Settings::max_passes) was reached first.
    MaxPasses,
    /// Rounding hid any further descent before convergence could be shown.
    Stalled,
}

impl Named for Stop {
    const SETTING: Setting = Setting::Stop;
    const NAMES: &'static [(&'static str, Self)] = &[
        ("converged", Self::Converged),
        ("epochs", Self::Epochs),
        ("max-passes", Self::MaxPasses),
        ("stalled", Self::Stalled),
    ];
}

pub(crate) struct Solution {
    pub point: Vec<f64>,
    pub value: f64,
    pub stop: Stop,
    /// A proved bound on `value` less the optimum, if there can be one.
    pub gap: Option<f64>,
    pub is_separable: bool,
    /// Whether the last Hessian took some columns for dependent that are only nearly so.
    pub has_lost_columns: bool,
    pub losses: Vec<f64>,
    pub learning_rate: Option<f64>,
}

/// Takes each solution along a path.
pub(crate) type Visitor<'a> = dyn FnMut(Solution, &mut Objective) -> Result<()> + 'a;
