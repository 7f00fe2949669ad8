//! A back end to start your own from. Its line in [`KERNELS`](crate::KERNELS) is all that registers it.
//!
//! It borrows the scores from the tuned kernel and tries one idea on the gradient: adding two rows
//! at each trip over the sums, which halves their loads and stores. Each weight still takes its rows
//! in order, by fused multiply-add, so the bits stay the same. Swap the two rows and `cargo test` fails.

use monolayer_core::order::add_scaled;
use monolayer_core::{
    Data, Features, Float, Kernel, Kernels, Level, Loss, Product, Rows, Scratch, Sums, Want, vectorized,
};

/// The example, on the best instruction set here.
pub fn kernels() -> Kernels {
    Kernels::new(Example { tuned: monolayer_simd::kernels(Level::new()) })
}

struct Example {
    tuned: Kernels,
}

impl<T: Float> Kernel<T> for Example {
    fn block(
        &self,
        data: &Data<T>,
        parameters: &[T],
        rows: Rows,
        want: Want,
        scratch: &mut Scratch<T>,
        sums: &mut Sums<T>,
    ) {
        let (count, width, outputs) = (rows.count(), data.features.width, data.outputs);
        let (weight_sums, bias_sums) = sums.gradient.split_at_mut(outputs * width);
        let mut residuals = vec![T::ZERO; count * outputs];
        self.predict(&data.features, Loss::IDENTITY_LINK, parameters, rows, scratch, &mut residuals);
        sums.loss = data.residuals(rows, &mut residuals, bias_sums);
        if want == Want::Loss {
            return;
        }

        let [room] = scratch.parts([Features::<T>::tile_room(2, width)]);
        weight_sums.fill(T::ZERO);
        vectorized!(for (pair, residuals) in residuals.chunks(2 * outputs).enumerate() {
            let x = data.features.tile(rows.part(2 * pair, 2), 0..width, room);
            let (first, second) = residuals.split_at(outputs);
            for (output, sums) in weight_sums.chunks_mut(width).enumerate() {
                let (first, Some(&second)) = (first[output], second.get(output)) else {
                    add_scaled(sums, first[output], x.values);
                    continue;
                };
                for ((sum, &upper), &lower) in sums.iter_mut().zip(x.values).zip(&x.values[x.stride..]) {
                    *sum = second.fma(lower, first.fma(upper, *sum));
                }
            }
        });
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
        self.tuned.get().predict(features, loss, parameters, rows, scratch, out)
    }

    fn product(&self, product: Product<T>, out: &mut [T], stride: usize) {
        self.tuned.get().product(product, out, stride);
    }
}
