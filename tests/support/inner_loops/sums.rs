//! The three orders of [`monolayer_core::order`] and [`monolayer_core::tree`], term by term, and seeded numbers.

use std::ops::Range;

use monolayer::random::Random;
use monolayer_core::order::{BLOCK, STRANDS, braid};

pub type Matrix = Vec<Vec<f64>>;

/// The sum of products, from +0 and in order, by fused multiply-add.
#[inline(always)]
pub fn chain(terms: Range<usize>, factors: impl Fn(usize) -> (f64, f64)) -> f64 {
    let mut sum = 0.0;
    for term in terms {
        let (left, right) = factors(term);
        sum = left.mul_add(right, sum);
    }
    sum
}

/// The dot product, with term `j` in chain `j mod 16`.
#[inline(always)]
pub fn strands(left: &[f64], right: &[f64]) -> f64 {
    let mut chains = [0.0; STRANDS];
    for j in 0..left.len() {
        chains[j % STRANDS] = left[j].mul_add(right[j], chains[j % STRANDS]);
    }
    braid(chains)
}

/// The sums of each block of `0..terms`, added pairwise: the left part is the largest power of two that fits.
pub fn tree(terms: Range<usize>, block: &impl Fn(Range<usize>) -> Vec<f64>) -> Vec<f64> {
    if terms.len() <= BLOCK {
        return block(terms);
    }
    let middle = terms.start + terms.len().next_power_of_two() / 2;
    let (left, right) = (tree(terms.start..middle, block), tree(middle..terms.end, block));
    left.iter().zip(right).map(|(left, right)| left + right).collect()
}

pub fn normal(rows: usize, columns: usize, seed: u64) -> Matrix {
    let mut random = Random::new(seed);
    (0..rows).map(|_| (0..columns).map(|_| random.normal()).collect()).collect()
}

/// The products of `vectors` with each other.
pub fn gram(vectors: &Matrix) -> Matrix {
    vectors.iter().map(|a| vectors.iter().map(|b| monolayer_core::order::dot(a, b)).collect()).collect()
}
