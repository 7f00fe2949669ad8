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

use fearless_simd::prelude::*;

use crate::{Float, Level, vectorized};

/// Rows in a block.
pub const BLOCK: usize = 256;
const _: () = assert!(<f32 as Float>::ONES.len() == BLOCK);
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
    for strand in 0..8 {
        strands[strand] += strands[strand + 8];
    }
    for strand in 0..4 {
        strands[strand] += strands[strand + 4];
    }
    (strands[0] + strands[2]) + (strands[1] + strands[3])
}

/// The sum of `convert(term)` by strands.
pub fn sum<T: Float, U: Float>(terms: &[T], convert: impl Fn(T) -> U) -> U {
    vectorized!(Level::new(), simd => sum_on(simd, terms, convert))
}

/// The dot product by strands.
pub fn dot<T: Float>(left: &[T], right: &[T]) -> T {
    vectorized!(Level::new(), simd => dot_on(simd, left, right))
}

/// [`sum`], for code that is already compiled for an instruction set.
#[inline(always)]
pub fn sum_on<T: Float, U: Float, S: Simd>(simd: S, terms: &[T], convert: impl Fn(T) -> U) -> U {
    let (chunks, tail) = terms.as_chunks::<STRANDS>();
    let mut strands = Strands::<U, S>::new(simd);
    for chunk in chunks {
        let mut converted = [U::ZERO; STRANDS];
        for (converted, &term) in converted.iter_mut().zip(chunk) {
            *converted = convert(term);
        }
        strands.add_products(&converted, &[U::ONE; STRANDS]);
    }
    strands.finish(tail.iter().map(|&term| (convert(term), U::ONE)))
}

/// [`dot`], for code that is already compiled for an instruction set.
#[inline(always)]
pub fn dot_on<T: Float, S: Simd>(simd: S, left: &[T], right: &[T]) -> T {
    debug_assert_eq!(left.len(), right.len());
    let ((left, left_tail), (right, right_tail)) = (left.as_chunks(), right.as_chunks());
    let mut strands = Strands::<T, S>::new(simd);
    for (left, right) in left.iter().zip(right) {
        strands.add_products(left, right);
    }
    strands.finish(left_tail.iter().copied().zip(right_tail.iter().copied()))
}

/// The chains, in as many of these registers as they fill. Left to itself, the compiler keeps them as scalars.
struct Strands<T: Float, S: Simd>(S, [T::Native<S>; STRANDS / 2]);

impl<T: Float, S: Simd> Strands<T, S> {
    const LANES: usize = <T::Native<S>>::LEN;

    #[inline(always)]
    fn new(simd: S) -> Self {
        Self(simd, [<T::Native<S>>::splat(simd, T::ZERO); STRANDS / 2])
    }

    #[inline(always)]
    fn add_products(&mut self, left: &[T; STRANDS], right: &[T; STRANDS]) {
        for register in 0..STRANDS / Self::LANES {
            let left = <T::Native<S>>::from_slice(self.0, &left[register * Self::LANES..][..Self::LANES]);
            let right = <T::Native<S>>::from_slice(self.0, &right[register * Self::LANES..][..Self::LANES]);
            self.1[register] = left.mul_add_precise(right, self.1[register]);
        }
    }

    #[inline(always)]
    fn finish(self, tail: impl Iterator<Item = (T, T)>) -> T {
        let mut strands = [T::ZERO; STRANDS];
        for register in 0..STRANDS / Self::LANES {
            self.1[register].store_slice(&mut strands[register * Self::LANES..][..Self::LANES]);
        }
        for (strand, (left, right)) in strands.iter_mut().zip(tail) {
            *strand = left.fma(right, *strand);
        }
        braid(strands)
    }
}

/// The sum by strands of each column of a row-major matrix.
pub fn sum_columns<T: Float>(matrix: &[T], sums: &mut [T]) {
    let width = sums.len();
    if width == 1 {
        sums[0] = sum(matrix, |term| term);
        return;
    }
    let add = |sums: &mut [T], terms: &[T]| sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += term);
    let mut strands = vec![T::ZERO; STRANDS * width];
    matrix.chunks(STRANDS * width).for_each(|rows| add(&mut strands, rows));
    for half in [8, 4, 2, 1] {
        let (lower, upper) = strands.split_at_mut(half * width);
        add(lower, upper);
    }
    sums.copy_from_slice(&strands[..width]);
}

/// `sums += factor * terms`: the next term of as many chains.
#[inline(always)]
pub fn add_scaled<T: Float>(sums: &mut [T], factor: T, terms: &[T]) {
    for (sum, &term) in sums.iter_mut().zip(terms) {
        *sum = factor.fma(term, *sum);
    }
}
