//! Which weights to hold at 0 where the columns are dependent, and what the others then mean.

use std::ops::Range;

use monolayer_core::order::{add_scaled, dot};

use crate::problem::Coordinates;

/// A column takes part in a dependence if it has this share of the largest factor.
const LEAST_SHARE: f64 = 1e-5;

/// Entries of an output that are held at 0. Each has a combination of columns that vanishes, with a 1
/// in its own place and 0 in the others'.
pub(super) struct Contrasts {
    held: Vec<(usize, Vec<f64>)>,
    /// For each feature, the reference level of its category.
    pub references: Vec<Option<usize>>,
}

impl Contrasts {
    /// It holds each group's commonest level if it can, and then the last features.
    pub fn new(coordinates: &Coordinates, null_vectors: &[f64], groups: &[Range<usize>]) -> Self {
        let (size, columns) = (coordinates.per_output(), &coordinates.problem.columns);
        let is_live = |feature: &usize| coordinates.mean_square[feature + 1] > 0.0;
        let commonest = |group: &Range<usize>| {
            group
                .clone()
                .rev()
                .filter(is_live)
                .max_by(|&a, &b| columns.density(a).total_cmp(&columns.density(b)))
        };
        let (mut left, mut held): (Vec<_>, Vec<(usize, Vec<f64>)>) =
            (null_vectors.chunks(size).map(<[f64]>::to_vec).collect(), Vec::new());
        // Gauss-Jordan elimination, with the pivots in that order.
        for place in groups.iter().filter_map(commonest).chain((0..size - 1).rev()).map(|feature| feature + 1)
        {
            let shares = left.iter().map(|vector| share(vector, place)).enumerate();
            let Some((index, LEAST_SHARE..)) = shares.max_by(|a, b| a.1.total_cmp(&b.1)) else { continue };
            let pivot: Vec<f64> = left[index].iter().map(|entry| entry / left[index][place]).collect();
            left.swap_remove(index);
            for vector in left.iter_mut().chain(held.iter_mut().map(|(_, vector)| vector)) {
                let factor = -vector[place];
                add_scaled(vector, factor, &pivot);
            }
            held.push((place, pivot));
        }
        let mut contrasts = Self { held, references: vec![None; size - 1] };
        for (group, level) in groups.iter().filter_map(|group| Some((group, commonest(group)?))) {
            // Where some rows have none of the levels, those rows are the reference.
            let is_reference =
                contrasts.held.iter().find(|held| held.0 == level + 1).is_some_and(|(_, vector)| {
                    let mut others =
                        group.clone().filter(is_live).filter(|&other| !contrasts.is_held(other + 1));
                    others.all(|other| share(vector, other + 1) > 0.01 * LEAST_SHARE)
                });
            contrasts.references[group.clone()].fill(is_reference.then_some(level));
        }
        contrasts
    }

    pub fn is_held(&self, place: usize) -> bool {
        self.held.iter().any(|held| held.0 == place)
    }

    /// What to add to a linear function of the entries, so that it reads them as they would be with
    /// the held ones moved to 0. The sum is then the same for all weights that predict alike.
    pub fn correction(&self, function: &[f64]) -> impl Iterator<Item = (usize, f64)> {
        self.held.iter().map(|(place, vector)| (*place, -dot(vector, function)))
    }
}

fn share(vector: &[f64], place: usize) -> f64 {
    vector[place].abs() / vector.iter().fold(0.0, |largest: f64, entry| largest.max(entry.abs()))
}
