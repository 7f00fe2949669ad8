//! Fused, register-tiled kernels: one generic body for AVX-512, AVX2, NEON and a portable fallback.
//!
//! ```text
//! for each tile of rows, small enough to stay in cache:
//!     Z  = W Xᵀ + b        scores      lanes across rows       scores.rs
//!     R  = residuals(Z)                lanes across rows       monolayer_core::Loss
//!     G += R X             gradient    lanes across features   product.rs
//! ```
//!
//! 1. **Fusion.** Both products use a tile while it is in cache, so the matrix is read once.
//! 2. **Register tiles.** A product keeps a tile of its result in registers for a whole chain.
//! 3. **Lanes across rows.** The tile is transposed for the scores, so no lane is idle whatever the
//!    number of outputs, and softmax needs no sum across a vector. One output needs no transpose.
//! 4. **Prefetch.** Both products ask for the next tile as they go, so memory works while they do.
//!
//! Lanes never share a chain, which is why the width of a vector changes no bit. The price is that
//! a gradient has no more independent chains than weights: a model with a handful of them waits on
//! the latency of fused multiply-add.

mod ahead;
mod block;
mod one_row;
mod product;
mod scores;
mod square;
mod vector;

use monolayer_core::{
    Data, Features, Float, Kernel, Kernels, Level, Loss, Product, Rows, Scratch, Sums, Want, vectorized,
};

use crate::ahead::Ahead;
use crate::product::{Chains, multiply};

/// The tuned kernel, on the instruction set `level`.
pub fn kernels(level: Level) -> Kernels {
    Kernels::new(Tuned(level))
}

struct Tuned(Level);

impl<T: Float> Kernel<T> for Tuned {
    fn block(
        &self,
        data: &Data<T>,
        parameters: &[T],
        rows: Rows,
        want: Want,
        scratch: &mut Scratch<T>,
        sums: &mut Sums<T>,
    ) {
        vectorized!(self.0, simd => block::sums(simd, data, parameters, rows, want, scratch, sums));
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
        if rows.count() == 1 {
            return vectorized!(self.0, simd => one_row::predict(simd, features, loss, parameters, rows, scratch, out));
        }
        vectorized!(self.0, simd => block::predict(simd, features, loss, parameters, rows, scratch, out))
    }

    fn product(&self, product: Product<T>, out: &mut [T], stride: usize) {
        vectorized!(self.0, simd => multiply(simd, &product, Chains::Store, out, stride, &mut Ahead::idle(out.as_ptr())));
    }
}
