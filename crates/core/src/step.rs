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
        let (weight_sums, bias_sums) = gradient.split_at(gradient.len() - gradient.len() / (width + 1));
        let rate = self.factor(rows);
        self.update(parameters, bias_sums, rate, |output| (T::ONE, &weight_sums[output * width..]));
    }

    /// The same for a batch of one row, whose gradient is never written down: it is `residual × x`.
    #[inline(always)]
    pub fn apply_row(&self, parameters: &mut [T], x: &[T], residuals: &[T]) {
        self.update(parameters, residuals, self.factor(1), |output| (residuals[output], x));
    }

    /// `line` gives the gradient of an output's weights, as a factor times some terms.
    #[inline(always)]
    fn update<'a>(
        &self,
        parameters: &mut [T],
        bias_sums: &[T],
        rate: T,
        line: impl Fn(usize) -> (T, &'a [T]),
    ) {
        let width = self.scale.len();
        let (weights, biases) = parameters.split_at_mut(bias_sums.len() * width);
        for (output, (bias, &bias_sum)) in biases.iter_mut().zip(bias_sums).enumerate() {
            let (weights, (factor, terms)) = (&mut weights[output * width..][..width], line(output));
            for ((weight, &term), &scale) in weights.iter_mut().zip(terms).zip(&self.scale) {
                *weight = (factor * term * scale).fma(rate * scale, *weight * self.keep);
            }
            if self.threshold > T::ZERO {
                for (weight, &scale) in weights.iter_mut().zip(&self.scale) {
                    *weight = shrink(*weight, self.threshold * scale);
                }
            }
            if self.bias {
                *bias = rate.fma(bias_sum, *bias);
            }
        }
    }
}
