//! What a CPU back end has to write: the work on one block, on one thread.

use std::sync::Arc;

use crate::{Data, Features, Float, Loss, Rows, Scratch, Sums, Tile, Want};

/// One way to compute a block of 1 to [`BLOCK`](crate::order::BLOCK) rows, in the
/// [order](crate::order) that all share.
pub trait Kernel<T: Float>: Send + Sync {
    /// Overwrites what is wanted of `sums`, whose gradient has the length of `parameters`.
    fn block(
        &self,
        data: &Data<T>,
        parameters: &[T],
        rows: Rows,
        want: Want,
        scratch: &mut Scratch<T>,
        sums: &mut Sums<T>,
    );

    /// Overwrites `out` with a row of predictions per row. Those of [`Loss::Linear`] are the scores.
    /// Says whether every score was finite, as none is for a row that is not.
    fn predict(
        &self,
        features: &Features<T>,
        loss: Loss,
        parameters: &[T],
        rows: Rows,
        scratch: &mut Scratch<T>,
        out: &mut [T],
    ) -> bool;

    /// Overwrites the first `product.columns` values of each row of `out`, which are `stride` apart.
    fn product(&self, product: Product<T>, out: &mut [T], stride: usize);
}

/// A matrix with any spacing of its values.
#[derive(Clone, Copy)]
pub struct Strided<'a, T> {
    /// The values, from the first.
    pub values: &'a [T],
    /// The distance between rows.
    pub row_stride: usize,
    /// The distance between columns.
    pub column_stride: usize,
}

/// A matrix product in which each entry is one chain.
#[derive(Clone, Copy)]
pub struct Product<'a, T> {
    /// `rows × depth`.
    pub left: Strided<'a, T>,
    /// `depth × columns`.
    pub right: Tile<'a, T>,
    /// Rows of the result.
    pub rows: usize,
    /// Columns of the result.
    pub columns: usize,
    /// Terms in a chain; at least one. Only the `simd` kernel promises more than a block's.
    pub depth: usize,
}

/// A kernel in both float types. Made in the kernel's own crate, it is compiled once, there.
#[derive(Clone)]
pub struct Kernels {
    pub(crate) f32: Arc<dyn Kernel<f32>>,
    pub(crate) f64: Arc<dyn Kernel<f64>>,
}

impl Kernels {
    /// Both types of `kernel`.
    pub fn new(kernel: impl Kernel<f32> + Kernel<f64> + 'static) -> Self {
        let kernel = Arc::new(kernel);
        Self { f32: kernel.clone(), f64: kernel }
    }

    /// The kernel for one type.
    pub fn get<T: Float>(&self) -> Arc<dyn Kernel<T>> {
        T::kernel(self).clone()
    }
}
