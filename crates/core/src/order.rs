//! The order of the sums within a block. Changing any constant here changes the bits.
//!
//! A **chain** starts at +0 and takes its terms in order, by fused multiply-add. **Strands** deal
//! the terms into [`STRANDS`] chains, term `j` to chain `j mod 16`, and [`braid`] those together.
//!
//! | sum | order |
//! | --- | --- |
//! | a score, if [`scores_in_strands`] | strands over the features, then the bias |
//! | any other score | a chain per [`RUN`] of features, the runs added left to right, then the bias |
//! | a weight's gradient | a chain over the block's rows |
//! | a bias's gradient | strands over the block's rows |
//! | the loss | strands over the block's rows, in `f64` |
//!
//! The sign of a zero is not part of the contract until [`Sums::finish`](crate::Sums::finish),
//! so kernels are free to pad with zeros.

use crate::Float;

/// Rows in a block.
pub const BLOCK: usize = 256;
/// Features in one chain of a score.
pub const RUN: usize = 256;
/// Chains in a sum by strands.
pub const STRANDS: usize = 16;

/// With one output there is no other sum to fill a vector, so the features are dealt into strands.
#[inline(always)]
pub const fn scores_in_strands(features: usize, outputs: usize) -> bool {
    outputs == 1 && features >= STRANDS
}

/// Adds chain `l + 8` to chain `l`, then `l + 4`, `l + 2` and `l + 1`.
#[inline(always)]
pub fn braid<T: Float>(mut strands: [T; STRANDS]) -> T {
    for half in [8, 4, 2, 1] {
        for strand in 0..half {
            strands[strand] += strands[strand + half];
        }
    }
    strands[0]
}

/// The sum of `convert(term)` by strands.
#[inline(always)]
pub fn sum<T: Float, U: Float>(terms: &[T], convert: impl Fn(T) -> U) -> U {
    let mut strands = [U::ZERO; STRANDS];
    let (chunks, tail) = terms.as_chunks::<STRANDS>();
    for chunk in chunks {
        for strand in 0..STRANDS {
            strands[strand] += convert(chunk[strand]);
        }
    }
    for (strand, &term) in strands.iter_mut().zip(tail) {
        *strand += convert(term);
    }
    braid(strands)
}

/// The dot product by strands.
#[inline(always)]
pub fn dot<T: Float>(left: &[T], right: &[T]) -> T {
    debug_assert_eq!(left.len(), right.len());
    let mut strands = [T::ZERO; STRANDS];
    let (left, left_tail) = left.as_chunks::<STRANDS>();
    let (right, right_tail) = right.as_chunks::<STRANDS>();
    for (left, right) in left.iter().zip(right) {
        for strand in 0..STRANDS {
            strands[strand] = left[strand].fma(right[strand], strands[strand]);
        }
    }
    for ((strand, &left), &right) in strands.iter_mut().zip(left_tail).zip(right_tail) {
        *strand = left.fma(right, *strand);
    }
    braid(strands)
}

/// `sums += factor * terms`: the next term of as many chains.
#[inline(always)]
pub fn add_scaled<T: Float>(sums: &mut [T], factor: T, terms: &[T]) {
    for (sum, &term) in sums.iter_mut().zip(terms) {
        *sum = factor.fma(term, *sum);
    }
}
