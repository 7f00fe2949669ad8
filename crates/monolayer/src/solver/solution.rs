//! Where a solver ended, and why.

use crate::error::Setting;
use crate::named::Named;

/// Why a fit stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Within 1e-6 of the least objective, relatively (1e-4 for `f32` data), or down to rounding.
    /// For sigmoid-mse, which is not convex, at a stationary point.
    Converged,
    /// Gradient descent ran its epochs.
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
    pub losses: Vec<f64>,
    pub learning_rate: Option<f64>,
}
