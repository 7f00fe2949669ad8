//! Register tiles: both products by hand, on a few rows at a time, with nothing packed but the weights.
//!
//! A product keeps a few vectors of sums in registers for a whole chain, so that a multiply-add
//! needs no load or store of its own. The next two rungs are this code with a switch turned on.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use monolayer_core::order::{self, BLOCK, RUN};
use monolayer_core::tree::Tree;
use monolayer_core::{Loss, Sums};
use monolayer_suite::{Case, Pass};

use super::prefetch::Ahead;
use super::vector_exp;

pub const LANES: usize = 16;
/// Rows that stay in cache from the first product to the second.
pub const HEIGHT: usize = 16;
/// A value for each row of a tile.
pub type Line = [f32; HEIGHT];

pub fn rung<const VECTOR_EXP: bool, const PREFETCH: bool>(pass: &Pass<f32>) -> impl FnMut(&mut Sums<f32>) {
    let Case { rows, features, outputs, loss, .. } = pass.case;
    assert!(loss == Loss::Softmax && outputs <= LANES && features % LANES == 0 && rows % HEIGHT == 0);
    let mut tree = Tree::default();
    move |total| {
        // A vector of outputs for each feature, and a last one of biases.
        let mut packed = vec![[0.0; LANES]; features + 1];
        for (index, &weight) in pass.parameters[..outputs * features].iter().enumerate() {
            packed[index % features][index / features] = weight;
        }
        packed[features][..outputs].copy_from_slice(&pass.parameters[outputs * features..]);
        tree.fold(0..rows.div_ceil(BLOCK), total, |index, sums| {
            dispatch!(Level::new(), simd => block::<_, VECTOR_EXP, PREFETCH>(simd, pass, &packed, index, sums));
        });
    }
}

#[inline(always)]
fn block<S: Simd, const VECTOR_EXP: bool, const PREFETCH: bool>(
    simd: S,
    pass: &Pass<f32>,
    packed: &[[f32; LANES]],
    index: usize,
    sums: &mut Sums<f32>,
) {
    let Case { rows, features, outputs, .. } = pass.case;
    let tiles = (rows - index * BLOCK).min(BLOCK) / HEIGHT;
    let (mut residuals, mut losses) = ([[0.0; BLOCK]; LANES], [0.0; BLOCK]);
    sums.gradient.clear();
    sums.gradient.resize(pass.parameters.len(), 0.0);
    let (weight_sums, bias_sums) = sums.gradient.split_at_mut(outputs * features);
    for tile in 0..tiles {
        let first = index * BLOCK + tile * HEIGHT;
        let (x, classes) =
            (&pass.values[first * features..][..HEIGHT * features], line(&pass.targets[first..]));
        let mut ahead = Ahead::<PREFETCH>::after(x);
        let lines = &mut [[0.0; HEIGHT]; LANES][..outputs];
        scores(simd, x, packed, lines, &mut ahead);
        losses.as_chunks_mut().0[tile] = if VECTOR_EXP {
            vector_exp::residuals(Loss::Softmax, lines, classes)
        } else {
            row_by_row(lines, classes)
        };
        gradient(simd, x, lines, weight_sums, &mut ahead);
        for (residuals, line) in residuals.iter_mut().zip(lines) {
            residuals.as_chunks_mut().0[tile] = *line;
        }
    }
    sums.loss = order::sum(&losses[..tiles * HEIGHT], f64::from);
    for (sum, residuals) in bias_sums.iter_mut().zip(&residuals) {
        *sum = order::sum(&residuals[..tiles * HEIGHT], |residual| residual);
    }
}

#[inline(always)]
pub fn line(values: &[f32]) -> Line {
    *values.first_chunk().expect("tiles are whole")
}

/// Lanes across outputs, four rows at once: each vector of weights that is loaded serves four sums.
#[inline(always)]
fn scores<S: Simd, const PREFETCH: bool>(
    simd: S,
    x: &[f32],
    packed: &[[f32; LANES]],
    lines: &mut [Line],
    ahead: &mut Ahead<PREFETCH>,
) {
    const ROWS: usize = 4;

    let (biases, packed) = packed.split_last().expect("there are biases");
    let zeros = [f32x16::splat(simd, 0.0); ROWS];
    for (group, x) in x.chunks_exact(ROWS * packed.len()).enumerate() {
        let mut totals = zeros;
        for (run, weights) in packed.chunks(RUN).enumerate() {
            let weights = weights.as_chunks::<4>().0;
            let start = |row: usize| &x[row * packed.len() + run * RUN..].as_chunks::<4>().0[..weights.len()];
            let (rows, mut chains) = ([start(0), start(1), start(2), start(3)], zeros);
            for (step, weights) in weights.iter().enumerate() {
                ahead.step::<32>();
                for (feature, weights) in weights.iter().enumerate() {
                    let weights = f32x16::from_slice(simd, weights);
                    for (chain, x) in chains.iter_mut().zip(rows) {
                        *chain = f32x16::splat(simd, x[step][feature]).mul_add_precise(weights, *chain);
                    }
                }
            }
            for (total, chain) in totals.iter_mut().zip(chains) {
                *total += chain;
            }
        }
        for (row, total) in totals.into_iter().enumerate() {
            let scores: [f32; LANES] = (total + f32x16::from_slice(simd, biases)).into();
            for (line, score) in lines.iter_mut().zip(scores) {
                line[group * ROWS + row] = score;
            }
        }
    }
}

/// Replaces scores by residuals with scalar arithmetic, and returns the losses.
#[inline(always)]
fn row_by_row(lines: &mut [Line], classes: Line) -> Line {
    let mut losses = [0.0; HEIGHT];
    for (row, loss) in losses.iter_mut().enumerate() {
        let scores = &mut [0.0; LANES][..lines.len()];
        scores.iter_mut().zip(&*lines).for_each(|(score, line)| *score = line[row]);
        *loss = Loss::Softmax.residuals(scores, &classes[row..=row], 1.0);
        lines.iter_mut().zip(scores).for_each(|(line, residual)| line[row] = *residual);
    }
    losses
}

/// Lanes across features, up to five outputs at once.
#[inline(always)]
pub fn gradient<S: Simd, const PREFETCH: bool>(
    simd: S,
    x: &[f32],
    lines: &[Line],
    sums: &mut [f32],
    ahead: &mut Ahead<PREFETCH>,
) {
    for (lines, sums) in lines.chunks(5).zip(sums.chunks_mut(5 * x.len() / HEIGHT)) {
        match lines.len() {
            1 => panel::<S, 1, PREFETCH>(simd, x, lines, sums, ahead),
            3 => panel::<S, 3, PREFETCH>(simd, x, lines, sums, ahead),
            5 => panel::<S, 5, PREFETCH>(simd, x, lines, sums, ahead),
            other => panic!("no shape on the ladder needs a panel of {other}"),
        }
    }
}

#[inline(always)]
fn panel<S: Simd, const OUTPUTS: usize, const PREFETCH: bool>(
    simd: S,
    x: &[f32],
    lines: &[Line],
    sums: &mut [f32],
    ahead: &mut Ahead<PREFETCH>,
) {
    let (x, sums, lines) = (x.as_chunks::<LANES>().0, sums.as_chunks_mut::<LANES>().0, &lines[..OUTPUTS]);
    let vectors = x.len() / HEIGHT;
    for vector in 0..vectors {
        let mut chains = [f32x16::splat(simd, 0.0); OUTPUTS];
        for (output, chain) in chains.iter_mut().enumerate() {
            *chain = f32x16::from_slice(simd, &sums[output * vectors + vector]);
        }
        for row in 0..HEIGHT {
            if row % 2 == 0 {
                // Ten outputs cross the tile twice, so they move half as far each time.
                if OUTPUTS == 5 { ahead.step::<32>() } else { ahead.step::<64>() }
            }
            let x = f32x16::from_slice(simd, &x[row * vectors + vector]);
            for (chain, line) in chains.iter_mut().zip(lines) {
                *chain = f32x16::splat(simd, line[row]).mul_add_precise(x, *chain);
            }
        }
        for (output, chain) in chains.into_iter().enumerate() {
            sums[output * vectors + vector] = chain.into();
        }
    }
}
