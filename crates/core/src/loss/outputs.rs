//! A row's scores or targets, as a loss reads and writes them.

use crate::float::Float;
use crate::math::Lanes;

/// One value per output: of one row if `V` is a scalar, of one row per lane if it is a vector.
pub trait Outputs<V> {
    /// How many outputs there are; at least one.
    fn count(&self) -> usize;
    /// The value of an output.
    fn at(&self, output: usize) -> V;
    /// Replaces the value of an output.
    fn set(&mut self, output: usize, value: V);
}

impl<T: Float> Outputs<T> for [T] {
    #[inline(always)]
    fn count(&self) -> usize {
        self.len()
    }
    #[inline(always)]
    fn at(&self, output: usize) -> T {
        self[output]
    }
    #[inline(always)]
    fn set(&mut self, output: usize, value: T) {
        self[output] = value;
    }
}

#[inline(always)]
pub(super) fn largest<V: Lanes, O: Outputs<V> + ?Sized>(scores: &O) -> V {
    let mut top = scores.at(0);
    for output in 1..scores.count() {
        top = top.if_less(scores.at(output), scores.at(output), top);
    }
    top
}

/// The target of one of so many outputs. A single one for several is a class index, and stands for its one-hot code.
#[inline(always)]
pub(super) fn target<V: Lanes, O: Outputs<V> + ?Sized>(targets: &O, output: usize, outputs: usize) -> V {
    if targets.count() >= outputs {
        return targets.at(output);
    }
    let class = targets.at(0);
    class.if_equal(class.constant(output as f64), class.constant(1.0), class.constant(0.0))
}

/// The residuals of a loss that is a sum over outputs, where `each(z, y)` is one's loss and residual.
#[inline(always)]
pub(super) fn sum_over_outputs<V: Lanes, O: Outputs<V> + ?Sized>(
    scores: &mut O,
    targets: &O,
    weight: V,
    each: impl Fn(V, V) -> (V, V),
) -> V {
    let mut total = weight.constant(0.0);
    for output in 0..scores.count() {
        let (loss, residual) = each(scores.at(output), target(targets, output, scores.count()));
        scores.set(output, residual * weight);
        total = total + loss;
    }
    total * weight
}
