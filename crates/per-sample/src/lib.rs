//! One row at a time: the plain loop, and the definition of the right answer.
//!
//! Every other back end is proved against this one by `==`. It is compiled for each instruction
//! set, so the compiler may vectorise it, but nothing here is arranged for speed.

use monolayer_core::order::{self, RUN, STRANDS};
use monolayer_core::{
    Data, Features, Float, Kernel, Kernels, Level, Loss, Product, Rows, Scratch, Sums, Want, vectorized,
};

/// The plain loop, compiled for the instruction set `level`.
pub fn kernels(level: Level) -> Kernels {
    Kernels::new(PerSample(level))
}

struct PerSample(Level);

impl<T: Float> Kernel<T> for PerSample {
    fn block(
        &self,
        data: &Data<T>,
        parameters: &[T],
        rows: Rows,
        want: Want,
        scratch: &mut Scratch<T>,
        sums: &mut Sums<T>,
    ) {
        let (width, outputs) = (data.features.width, data.outputs);
        let (z, mut bias_strands) = (&mut vec![T::ZERO; outputs][..], vec![[T::ZERO; STRANDS]; outputs]);
        let (weight_sums, bias_sums) = sums.gradient.split_at_mut(outputs * width);
        let mut loss_strands = [0.0; STRANDS];
        weight_sums.fill(T::ZERO);

        vectorized!(self.0, {
            for (position, row) in rows.iter().enumerate() {
                let x = data.features.row(row, scratch);
                scores(x, parameters, z);
                let loss = data.loss.residuals(z, data.target(row), data.weight(row));
                loss_strands[position % STRANDS] += loss.widen();
                if want == Want::Loss {
                    continue;
                }
                for (output, &residual) in z.iter().enumerate() {
                    order::add_scaled(&mut weight_sums[output * width..], residual, x);
                    bias_strands[output][position % STRANDS] += residual;
                }
            }
        });

        sums.loss = order::braid(loss_strands);
        for (sum, &strands) in bias_sums.iter_mut().zip(&*bias_strands) {
            *sum = order::braid(strands);
        }
    }

    fn predict(
        &self,
        features: &Features<T>,
        loss: Loss,
        parameters: &[T],
        rows: Rows,
        scratch: &mut Scratch<T>,
        out: &mut [T],
    ) -> bool {
        let outputs = out.len() / rows.count();
        let mut finite = true;
        vectorized!(self.0, {
            for (row, z) in rows.iter().zip(out.chunks_mut(outputs)) {
                scores(features.row(row, scratch), parameters, z);
                finite &= T::all_finite(z);
                loss.predict(z);
            }
        });
        finite
    }

    fn product(
        &self,
        Product { left, right, rows, columns, depth }: Product<T>,
        out: &mut [T],
        stride: usize,
    ) {
        vectorized!(self.0, {
            for row in 0..rows {
                let sums = &mut out[row * stride..][..columns];
                sums.fill(T::ZERO);
                for term in 0..depth {
                    let factor = left.values[row * left.row_stride + term * left.column_stride];
                    order::add_scaled(sums, factor, &right.values[term * right.stride..]);
                }
            }
        });
    }
}

/// `z = W x + b`.
#[inline(always)]
fn scores<T: Float>(x: &[T], parameters: &[T], z: &mut [T]) {
    let (weights, biases) = parameters.split_at(z.len() * x.len());
    if order::scores_in_strands(x.len(), z.len()) {
        z[0] = order::dot(weights, x) + biases[0];
        return;
    }
    for (output, weights) in weights.chunks(x.len()).enumerate() {
        let mut score = T::ZERO;
        for (weights, x) in weights.chunks(RUN).zip(x.chunks(RUN)) {
            let mut chain = T::ZERO;
            for (&weight, &x) in weights.iter().zip(x) {
                chain = weight.fma(x, chain);
            }
            score += chain;
        }
        z[output] = score + biases[output];
    }
}
