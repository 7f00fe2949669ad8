//! L-BFGS: the last few steps, with the change of the gradient over each.

use std::collections::VecDeque;

use monolayer_core::order::{add_scaled, dot};
use monolayer_core::vectorized;

use super::iterate::Iterate;
use super::preconditioner::Preconditioner;

pub(super) struct Pair {
    pub step: Vec<f64>,
    /// How the gradient changed over the step.
    pub change: Vec<f64>,
    /// Their dot product; positive.
    pub curvature: f64,
}

impl Pair {
    /// `None` unless the objective was convex along the step.
    pub fn new([step, change]: [Vec<f64>; 2]) -> Option<Self> {
        let curvature = dot(&step, &change);
        (curvature.is_normal() && curvature > 0.0).then_some(Self { step, change, curvature })
    }
}

/// A step, and the change of the gradient over it.
pub(super) fn differences(from: &Iterate, to: &Iterate) -> [Vec<f64>; 2] {
    [(&to.point, &from.point), (&to.gradient, &from.gradient)]
        .map(|(to, from)| to.iter().zip(from).map(|(to, from)| to - from).collect())
}

pub(super) struct History {
    pub pairs: VecDeque<Pair>,
    capacity: usize,
}

impl History {
    pub fn new(capacity: usize) -> Self {
        Self { pairs: VecDeque::new(), capacity }
    }

    pub fn clear(&mut self) {
        self.pairs.clear();
    }

    /// Remembers a step, unless the objective was not convex along it.
    pub fn push(&mut self, from: &Iterate, to: &Iterate) {
        if let Some(pair) = Pair::new(differences(from, to)) {
            if self.pairs.len() == self.capacity {
                self.pairs.pop_front();
            }
            self.pairs.push_back(pair);
        }
    }

    /// The factor on the preconditioner's inverse that best explains the latest step.
    fn scaling(&self, preconditioner: &Preconditioner) -> f64 {
        let scaling = self
            .pairs
            .back()
            .map_or(1.0, |latest| latest.curvature / preconditioner.inverse_square(&latest.change));
        if scaling.is_normal() { scaling } else { 1.0 }
    }

    pub fn direction(&self, preconditioner: &Preconditioner, gradient: &[f64]) -> Vec<f64> {
        two_loop(&self.pairs, gradient, |direction| {
            preconditioner.solve(direction);
            self.scaling(preconditioner)
        })
    }
}

/// The two-loop recursion of Nocedal. `initial` applies the first model's inverse, and returns a factor on it.
pub(super) fn two_loop(
    pairs: &VecDeque<Pair>,
    gradient: &[f64],
    initial: impl FnOnce(&mut [f64]) -> f64,
) -> Vec<f64> {
    let mut direction: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
    let mut alphas = vec![0.0; pairs.len()];
    vectorized!(for (pair, alpha) in pairs.iter().zip(&mut alphas).rev() {
        *alpha = dot(&pair.step, &direction) / pair.curvature;
        add_scaled(&mut direction, -*alpha, &pair.change);
    });
    let scaling = initial(&mut direction);
    direction.iter_mut().for_each(|value| *value *= scaling);
    vectorized!(for (pair, alpha) in pairs.iter().zip(&alphas) {
        let correction = alpha - dot(&pair.change, &direction) / pair.curvature;
        add_scaled(&mut direction, correction, &pair.step);
    });
    direction
}
