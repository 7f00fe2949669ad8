//! The one-hot columns of a category add up to 1, as the bias's column does. So the loss is flat along their
//! common weight, and under an L2 penalty their weights add up to zero at the optimum. Without a bias,
//! the weights of every category add up to the same.
//!
//! A Gram matrix finds such directions by itself. Where there is none, keeping every step to those sums
//! takes L-BFGS from over a hundred passes to about a dozen.

use std::ops::Range;

use monolayer_core::order::dot;

use crate::error::Result;
use crate::problem::{Coordinates, Objective, Problem};

/// Runs of 0/1 columns that are set in as many rows as there are, going by their statistics alone.
pub(super) fn likely_groups(problem: &Problem) -> Vec<Range<usize>> {
    let (columns, mut groups) = (&problem.columns, Vec::new());
    let (mut first, mut set, slack) = (0, 0.0, 1e-11 * columns.weight);
    for column in 0..problem.summary.features {
        if !columns.binary[column] || problem.summary.origin[column] != 0.0 {
            (first, set) = (column + 1, 0.0);
            continue;
        }
        set += columns.non_zeros[column].weight;
        while set > columns.weight + slack && first < column {
            (first, set) = (first + 1, set - columns.non_zeros[first].weight);
        }
        if set >= columns.weight - slack {
            groups.extend((first < column).then_some(first..column + 1));
            (first, set) = (column + 1, 0.0);
        }
    }
    groups
}

#[derive(Default)]
pub(super) struct IndicatorGroups {
    /// Each group's places within an output, and how many of its columns are used.
    groups: Vec<(Range<usize>, f64)>,
    /// For each place, the weight that an entry of 1 stands for, and its inverse; both 0 for an unused column.
    scale: Vec<f64>,
    inverse: Vec<f64>,
    has_bias: bool,
}

impl IndicatorGroups {
    /// The likely groups, if a pass confirms that the loss is flat along them all; otherwise none.
    pub fn find(objective: &mut Objective) -> Result<Self> {
        let coordinates @ Coordinates { problem, scale, .. } = objective.coordinates;
        let used =
            |group: &Range<usize>| scale[group.clone()].iter().filter(|&&scale| scale > 0.0).count() as f64;
        let groups: Vec<_> = likely_groups(problem)
            .iter()
            .map(|group| (group.start + 1..group.end + 1, used(group)))
            .filter(|(_, used)| *used > 0.0)
            .collect();
        if groups.is_empty() {
            return Ok(Self::default());
        }
        let scale = [&[0.0], &scale[..]].concat();
        let inverse: Vec<f64> =
            scale.iter().map(|&scale| if scale > 0.0 { 1.0 / scale } else { 0.0 }).collect();
        let at = coordinates.constant_guess();
        let mut combination = vec![0.0; at.len()];
        let factors = (0..groups.len()).map(|index| 1.0 + (index as f64 * std::f64::consts::SQRT_2).fract());
        let has_bias = problem.settings.bias;
        let common = if has_bias { 0.0 } else { factors.clone().sum::<f64>() / groups.len() as f64 };
        for ((places, _), factor) in groups.iter().zip(factors) {
            places.clone().for_each(|place| combination[place] = (factor - common) * inverse[place]);
        }
        // Every row has a curvature there, so one row outside a group would show.
        let zeros = vec![0.0; at.len()];
        let at = if problem.spec.loss.power().is_some() { &at } else { &zeros };
        let is_flat =
            objective.hessian_product(at, &combination, 1)?.1.quadratic <= 1e-18 * problem.loss_unit();
        Ok(if is_flat { Self { groups, scale, inverse, has_bias } } else { Self::default() })
    }

    /// Makes each group's weights add up as they will at the optimum, which changes no score.
    pub fn project_step(&self, step: &mut [f64]) {
        self.project(step, &self.scale, &self.inverse);
    }

    /// The transpose of that.
    pub fn project_gradient(&self, gradient: &mut [f64]) {
        self.project(gradient, &self.inverse, &self.scale);
    }

    fn project(&self, vector: &mut [f64], across: &[f64], along: &[f64]) {
        for entries in vector.chunks_mut(across.len().max(1)).take_while(|_| !self.groups.is_empty()) {
            let mean = |(places, used): &(Range<usize>, f64)| {
                dot(&entries[places.clone()], &across[places.clone()]) / used
            };
            let means: Vec<f64> = self.groups.iter().map(mean).collect();
            let shares: f64 = self.groups.iter().map(|(_, used)| 1.0 / used).sum();
            let sum = if self.has_bias { 0.0 } else { means.iter().sum::<f64>() / shares };
            for ((places, used), mean) in self.groups.iter().zip(means) {
                let (entries, mean) = (&mut entries[places.clone()], mean - sum / used);
                entries
                    .iter_mut()
                    .zip(&along[places.clone()])
                    .for_each(|(entry, along)| *entry -= mean * along);
            }
        }
    }
}
