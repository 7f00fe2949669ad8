//! One row at a time: the dense per-sample loop, without the terms that are zero.

use monolayer_core::order::{self, RUN, STRANDS};
use monolayer_core::{Data, Float, Rows, Sums, Want};

use crate::compressed::Compressed;
use crate::shift::Shift;

/// Overwrites `sums` with those of one block.
#[inline(always)]
pub(crate) fn block<T: Float>(
    (matrix, shift): (&Compressed<T>, &Shift<T>),
    data: &Data<T>,
    parameters: &[T],
    rows: Rows,
    want: Want,
    sums: &mut Sums<T>,
) {
    let (width, outputs) = (matrix.width(), data.outputs);
    let (z, mut bias_strands) = (&mut vec![T::ZERO; outputs][..], vec![[T::ZERO; STRANDS]; outputs]);
    let (mut x, mut loss_strands) = (Vec::new(), [0.0; STRANDS]);
    sums.gradient.clear();
    sums.gradient.resize(parameters.len(), T::ZERO);
    let (weight_sums, bias_sums) = sums.gradient.split_at_mut(outputs * width);

    for (position, row) in rows.iter().enumerate() {
        x.clear();
        shift.read(matrix, row, &mut x);
        scores(&x, parameters, z);
        forget_if_weightless(data.weight(row), z);
        let loss = data.loss.residuals(z, data.target(row), data.weight(row));
        loss_strands[position % STRANDS] += loss.widen();
        if want == Want::Loss {
            continue;
        }
        for (output, &residual) in z.iter().enumerate() {
            for &(column, value) in &x {
                let sum = &mut weight_sums[output * width + column];
                *sum = residual.fma(value, *sum);
            }
            bias_strands[output][position % STRANDS] += residual;
        }
    }

    sums.loss = order::braid(loss_strands);
    for (sum, &strands) in bias_sums.iter_mut().zip(&bias_strands) {
        *sum = order::braid(strands);
    }
}

/// `z = W x + b`. Strands and runs go by column number, not by position among the entries.
#[inline(always)]
pub(crate) fn scores<T: Float>(x: &[(usize, T)], parameters: &[T], z: &mut [T]) {
    let (weights, biases) = parameters.split_at(parameters.len() - z.len());
    let width = weights.len() / z.len();
    if order::scores_in_strands(width, z.len()) {
        let mut strands = [T::ZERO; STRANDS];
        for &(column, value) in x {
            strands[column % STRANDS] = weights[column].fma(value, strands[column % STRANDS]);
        }
        z[0] = order::braid(strands) + biases[0];
        return;
    }
    for (output, weights) in weights.chunks(width).enumerate() {
        let mut score = T::ZERO;
        for run in x.chunk_by(|a, b| a.0 / RUN == b.0 / RUN) {
            let mut chain = T::ZERO;
            for &(column, value) in run {
                chain = weights[column].fma(value, chain);
            }
            score += chain;
        }
        z[output] = score + biases[output];
    }
}

/// A weight of zero cancels any finite loss, but not one that has overflowed.
#[inline(always)]
pub(crate) fn forget_if_weightless<T: Float>(weight: T, scores: &mut [T]) {
    if weight == T::ZERO {
        scores.fill(T::ZERO);
    }
}
