//! Of all the weights that predict alike, those of least norm in the penalty's units.

use monolayer_core::order::{add_scaled, dot};
use monolayer_linalg::Orthonormal;

use crate::problem::Coordinates;

/// Below this, no Gram matrix in `f64` can tell a combination of columns from zero.
const FINEST_RESOLUTION: f64 = 1e-12;

/// The root mean square up to which a combination of columns is only the rounding of their values.
pub(super) fn dependence_tolerance(coordinates: &Coordinates, combination: &[f64]) -> f64 {
    let terms = combination.iter().enumerate().filter(|(_, factor)| **factor != 0.0);
    let squares =
        terms.map(|(entry, factor)| factor * coordinates.resolution(entry)).map(|error| error * error);
    (4.0 * squares.sum::<f64>().sqrt()).clamp(FINEST_RESOLUTION, 1e-3)
}

/// An orthonormal basis of the null space, in the penalty's units.
#[derive(Default)]
pub(super) struct NullSpace(Vec<f64>);

impl NullSpace {
    /// From combinations of columns that vanish, each with an output's entries.
    pub fn new(coordinates: &Coordinates, mut vectors: Vec<f64>) -> Self {
        if vectors.is_empty() {
            return Self::default();
        }
        for vector in vectors.chunks_mut(coordinates.per_output()) {
            // A column in small units would magnify an entry that is only rounding.
            let negligible = 10.0 * dependence_tolerance(coordinates, vector);
            for (factor, scale) in vector.iter_mut().zip(&coordinates.penalty_scale) {
                *factor = if factor.abs() > negligible { *factor * scale } else { 0.0 };
            }
        }
        let inverse = |&scale: &f64| if scale > 0.0 { 1.0 / scale } else { 0.0 };
        Self(
            Orthonormal::new(
                vectors,
                &coordinates.penalty_scale.iter().map(inverse).collect::<Vec<_>>(),
                1e-14,
            )
            .basis,
        )
    }

    /// Takes out of each output's weights the part that no score depends on.
    pub fn remove_from(&self, coordinates: &Coordinates, point: &mut [f64]) {
        let scales = &coordinates.penalty_scale;
        for entries in point.chunks_mut(scales.len()).filter(|_| !self.0.is_empty()) {
            let scaled: Vec<f64> = entries.iter().zip(scales).map(|(entry, scale)| entry * scale).collect();
            let mut idle = vec![0.0; scales.len()];
            self.0
                .chunks(scales.len())
                .for_each(|vector| add_scaled(&mut idle, dot(vector, &scaled), vector));
            for ((entry, idle), &scale) in
                entries.iter_mut().zip(idle).zip(scales).filter(|(_, scale)| **scale > 0.0)
            {
                *entry -= idle / scale;
            }
        }
    }
}
