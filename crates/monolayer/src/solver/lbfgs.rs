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
        let difference =
            |to: &[f64], from: &[f64]| to.iter().zip(from).map(|(to, from)| to - from).collect::<Vec<_>>();
        let (step, change) = (difference(&to.point, &from.point), difference(&to.gradient, &from.gradient));
        let curvature = dot(&step, &change);
        if curvature.is_normal() && curvature > 0.0 {
            if self.pairs.len() == self.capacity {
                self.pairs.pop_front();
            }
            self.pairs.push_back(Pair { step, change, curvature });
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

    /// The two-loop recursion of Nocedal.
    pub fn direction(&self, preconditioner: &Preconditioner, gradient: &[f64]) -> Vec<f64> {
        let mut direction: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
        let mut alphas = vec![0.0; self.pairs.len()];
        vectorized!(for (pair, alpha) in self.pairs.iter().zip(&mut alphas).rev() {
            *alpha = dot(&pair.step, &direction) / pair.curvature;
            add_scaled(&mut direction, -*alpha, &pair.change);
        });
        preconditioner.solve(&mut direction);
        let scaling = self.scaling(preconditioner);
        direction.iter_mut().for_each(|value| *value *= scaling);
        vectorized!(for (pair, alpha) in self.pairs.iter().zip(&alphas) {
            let correction = alpha - dot(&pair.change, &direction) / pair.curvature;
            add_scaled(&mut direction, correction, &pair.step);
        });
        direction
    }
}
