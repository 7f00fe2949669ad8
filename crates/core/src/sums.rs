//! The result of a pass.

use serde::{Deserialize, Serialize};

use crate::float::Float;
use crate::tree::{Partial, add};

/// Which sums a caller will read. The other one is left unspecified.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Want {
    /// The loss alone.
    Loss,
    /// The gradient alone.
    Gradient,
    /// Both.
    Both,
}

/// Loss and gradient, summed over rows with their weights. No mean is taken and no penalty added.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sums<T> {
    /// The sum of the losses.
    pub loss: f64,
    /// Its gradient, laid out like the parameters.
    pub gradient: Vec<T>,
}

impl<T: Float> Sums<T> {
    /// Turns −0 into +0, the one thing in which kernels may differ.
    pub fn finish(&mut self) {
        self.loss += 0.0;
        self.gradient.iter_mut().for_each(|sum| *sum += T::ZERO);
    }
}

impl<T: Float> Partial for Sums<T> {
    fn merge(&mut self, right: &Self) {
        self.loss += right.loss;
        add(&mut self.gradient, &right.gradient);
    }
}
