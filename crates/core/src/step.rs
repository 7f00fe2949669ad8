//! The update after one mini-batch.

use crate::Float;

/// Moves `value` towards zero by `amount`, and stops there: the step of an L1 penalty.
#[inline(always)]
pub fn shrink<T: Float>(value: T, amount: T) -> T {
    value.if_less(-amount, value + amount, amount.if_less(value, value - amount, T::ZERO))
}

/// A gradient step, taken as if each feature had been multiplied by its `scale`.
#[derive(Clone, Debug)]
pub struct Step<T> {
    /// The learning rate over the mean row weight. A batch's own weight would cancel its rows' weights.
    pub rate: T,
    /// One factor per feature.
    pub scale: Vec<T>,
    /// What the L2 penalty leaves of a weight.
    pub keep: T,
    /// What the L1 penalty takes from a scaled weight.
    pub threshold: T,
    /// Whether the biases move.
    pub bias: bool,
}

impl<T: Float> Step<T> {
    /// The factor on a gradient summed over `rows` rows.
    #[inline(always)]
    pub fn factor(&self, rows: usize) -> T {
        if rows == 1 { -self.rate } else { -self.rate / T::narrow(rows as f64) }
    }

    /// Updates `parameters` by the `gradient` summed over `rows` rows.
    #[inline(always)]
    pub fn apply(&self, parameters: &mut [T], gradient: &[T], rows: usize) {
        let width = self.scale.len();
        let rate = self.factor(rows);
        let (mut parameters, mut gradient) = (parameters, gradient);
        // What is left after an output's weights always holds at least its bias.
        let mut outputs = 0;
        while parameters.len() > outputs {
            let (weights, sums);
            (weights, parameters) = parameters.split_at_mut(width);
            (sums, gradient) = gradient.split_at(width);
            for ((weight, &sum), &scale) in weights.iter_mut().zip(sums).zip(&self.scale) {
                *weight = (sum * scale).fma(rate * scale, *weight * self.keep);
            }
            if self.threshold > T::ZERO {
                for (weight, &scale) in weights.iter_mut().zip(&self.scale) {
                    *weight = shrink(*weight, self.threshold * scale);
                }
            }
            outputs += 1;
        }
        if self.bias {
            crate::order::add_scaled(parameters, rate, gradient);
        }
    }
}
