//! Not a rung but a price tag: the pass on one thread with every promise about order dropped.
//!
//! Scores are dot products with lanes across features, so no lane idles and nothing is transposed.
//! There are no runs, no blocks and no tree: one gradient takes every row.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use monolayer_core::Sums;
use monolayer_suite::{Case, Pass, reference};

use super::prefetch::Ahead;
use super::tiles::{HEIGHT, LANES, Line, gradient, line};
use super::vector_exp;

/// Runs it once. Its bits are its own, so it can only be asked to come near.
pub fn checked(numbers: &Pass<f32>) -> Sums<f32> {
    let (expected, mut sums) = (numbers.sums(&reference()), Sums::default());
    pass(numbers, &mut sums);
    let largest = expected.gradient.iter().fold(0.0, |most: f32, sum| most.max(sum.abs()));
    let is_near = sums.gradient.iter().zip(&expected.gradient).all(|(a, b)| (a - b).abs() < 1e-3 * largest);
    assert!(is_near && (sums.loss / expected.loss - 1.0).abs() < 1e-3, "the unordered pass is wrong");
    sums
}

pub fn pass(pass: &Pass<f32>, sums: &mut Sums<f32>) {
    dispatch!(Level::new(), simd => match pass.case.outputs {
        1 => all_rows::<_, 1, 4>(simd, pass, sums),
        3 => all_rows::<_, 3, 2>(simd, pass, sums),
        _ => all_rows::<_, 5, 1>(simd, pass, sums),
    });
}

#[inline(always)]
fn all_rows<S: Simd, const OUTPUTS: usize, const ROWS: usize>(
    simd: S,
    pass: &Pass<f32>,
    sums: &mut Sums<f32>,
) {
    let Case { features, outputs, loss, .. } = pass.case;
    let (weights, biases) = pass.parameters.split_at(outputs * features);
    let (mut losses, mut bias_lines) = (f32x16::splat(simd, 0.0), [f32x16::splat(simd, 0.0); LANES]);
    sums.gradient.clear();
    sums.gradient.resize(weights.len(), 0.0);
    let lines = &mut [[0.0; HEIGHT]; LANES][..outputs];
    for (x, targets) in pass.values.chunks_exact(HEIGHT * features).zip(pass.targets.chunks_exact(HEIGHT)) {
        let mut ahead = Ahead::after(x);
        for (panel, lines) in lines.chunks_exact_mut(OUTPUTS).enumerate() {
            let (weights, biases) = (&weights[panel * OUTPUTS * features..], &biases[panel * OUTPUTS..]);
            dots::<S, OUTPUTS, ROWS>(simd, x, weights, biases, lines, &mut ahead);
        }
        losses += f32x16::from_slice(simd, &vector_exp::residuals(loss, lines, line(targets)));
        gradient(simd, x, lines, &mut sums.gradient, &mut ahead);
        for (sum, line) in bias_lines.iter_mut().zip(&*lines) {
            *sum += f32x16::from_slice(simd, line);
        }
    }
    sums.loss = losses.reduce_sum().into();
    sums.gradient.extend(bias_lines[..outputs].iter().map(|line| line.reduce_sum()));
}

#[inline(always)]
fn dots<S: Simd, const OUTPUTS: usize, const ROWS: usize>(
    simd: S,
    x: &[f32],
    weights: &[f32],
    biases: &[f32],
    lines: &mut [Line],
    ahead: &mut Ahead<true>,
) {
    let (x, weights) = (x.as_chunks::<LANES>().0, weights.as_chunks::<LANES>().0);
    let vectors = x.len() / HEIGHT;
    let weights: [_; OUTPUTS] = std::array::from_fn(|output| &weights[output * vectors..][..vectors]);
    for first in (0..HEIGHT).step_by(ROWS) {
        let rows: [_; ROWS] = std::array::from_fn(|row| &x[(first + row) * vectors..][..vectors]);
        let mut tile = [[f32x16::splat(simd, 0.0); OUTPUTS]; ROWS];
        for vector in 0..vectors {
            for (sums, x) in tile.iter_mut().zip(rows) {
                if OUTPUTS == 5 {
                    ahead.step::<16>()
                } else {
                    ahead.step::<32>()
                }
                let x = f32x16::from_slice(simd, &x[vector]);
                for (sum, weights) in sums.iter_mut().zip(weights) {
                    *sum = x.mul_add_precise(f32x16::from_slice(simd, &weights[vector]), *sum);
                }
            }
        }
        for (row, sums) in tile.into_iter().enumerate() {
            for (output, sum) in sums.into_iter().enumerate() {
                lines[output][first + row] = sum.reduce_sum() + biases[output];
            }
        }
    }
}
