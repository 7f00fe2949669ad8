//! Fused, register-tiled kernels: one generic body for AVX-512, AVX2, NEON and a portable fallback.
//!
//! ```text
//! for each tile of rows, small enough to stay in cache:                    block.rs
//!     Z  = W Xᵀ + b        scores      lanes across rows                   scores.rs
//!     R  = residuals(Z)                lanes across rows                   lines.rs
//!     G += R X             gradient    lanes across features               gradient.rs
//! ```
//!
//! 1. **Fusion.** Both products use a tile while it is in cache, so the matrix is read once.
//! 2. **Register tiles.** A product keeps a tile of its result in registers for a whole chain (`product.rs`).
//! 3. **Lanes across rows.** The tile is transposed for the scores, so no lane is idle whatever the
//!    number of outputs, and softmax needs no sum across a vector. One output needs no transpose.
//! 4. **Prefetch.** Every phase asks for some of the next tile, so memory never rests (`prefetcher.rs`).
//!
//! Two regimes add an idea of their own: many outputs (`packed.rs`), and batch size 1 (`sgd.rs`).
//!
//! Lanes never share a chain, which is why the width of a vector changes no bit. The price is that
//! a gradient has no more independent chains than weights: a model with a handful of them waits on
//! the latency of fused multiply-add.

mod block;
mod gradient;
mod lines;
mod packed;
mod predict;
mod prefetcher;
mod product;
mod scores;
mod sgd;
mod square;
mod vector;
mod window;

use std::ops::Range;

use monolayer_core::{
    Data, Features, Float, Kernel, Kernels, Level, Loss, Product, Rows, Scratch, Step, Sums, Tile, Want,
    vectorized,
};

use crate::block::Route;
use crate::prefetcher::Prefetcher;
use crate::product::{Chains, Layout, multiply};

/// The tuned kernel, on the instruction set `level`.
pub fn kernels(level: Level) -> Kernels {
    Kernels::new(Tuned(level))
}

struct Tuned(Level);

impl Tuned {
    fn sums<T: Float>(
        &self,
        data: &Data<T>,
        parameters: &[T],
        route: Route,
        want: Want,
        scratch: &mut Scratch<T>,
        sums: &mut Sums<T>,
    ) {
        vectorized!(self.0, simd => block::sums(simd, data, parameters, route, want, scratch, sums));
    }
}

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
        self.sums(data, parameters, rows.into(), want, scratch, sums);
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
        vectorized!(self.0, simd => predict::predict(simd, features, loss, parameters, rows, scratch, out))
    }

    fn product(&self, product: Product<T>, out: &mut [T], stride: usize) {
        let ahead = &mut Prefetcher::idle(out);
        vectorized!(self.0, simd => multiply(simd, &product, Layout::Rows, Chains::Store, out, stride, ahead));
    }

    fn residuals(
        &self,
        data: &Data<T>,
        parameters: &[T],
        rows: Rows,
        scratch: &mut Scratch<T>,
        out: &mut [&mut [T]],
    ) {
        let lines =
            vectorized!(self.0, simd => block::sweep(simd, data, parameters, rows.into(), scratch, None));
        for (out, line) in out.iter_mut().zip(lines.values.chunks(lines.stride)) {
            out.copy_from_slice(&line[..rows.count()]);
        }
    }

    fn gradient(
        &self,
        features: &Features<T>,
        rows: Rows,
        columns: Range<usize>,
        residuals: Tile<T>,
        scratch: &mut Scratch<T>,
        out: &mut [T],
    ) {
        vectorized!(self.0, simd => gradient::of_columns(simd, features, rows, columns, residuals, scratch, out));
    }

    fn batch(
        &self,
        data: &Data<T>,
        parameters: &[T],
        order: &[u32],
        count: usize,
        scratch: &mut Scratch<T>,
        sums: &mut Sums<T>,
    ) {
        self.sums(
            data,
            parameters,
            Route { rows: Rows::Picked(order), count },
            Want::Gradient,
            scratch,
            sums,
        );
    }

    fn row_steps(&self, data: &Data<T>, parameters: &mut [T], order: &[u32], step: &Step<T>) {
        vectorized!(self.0, simd => sgd::row_steps(simd, data, parameters, order, step));
    }
}
