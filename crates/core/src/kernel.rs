//! What a CPU back end has to write: the work on one block, on one thread.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use crate::{Data, Features, Float, Loss, ROWS_AHEAD, Rows, Scratch, Step, Sums, Tile, Want, vectorized};

/// One way to compute a block of 1 to [`BLOCK`](crate::order::BLOCK) rows, in the
/// [order](crate::order) that all share. The provided methods are built on the required ones.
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

    /// Overwrites `out` with a row of predictions per row. Those of [`Loss::IDENTITY_LINK`] are the scores.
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

    /// The first half of a block, for threads that share one. Overwrites `out` with a line of the
    /// rows' residuals for each output, then a line of their losses.
    fn residuals(
        &self,
        data: &Data<T>,
        parameters: &[T],
        rows: Rows,
        scratch: &mut Scratch<T>,
        out: &mut [&mut [T]],
    ) {
        let mut scores = vec![T::ZERO; rows.count() * data.outputs];
        self.predict(&data.features, Loss::IDENTITY_LINK, parameters, rows, scratch, &mut scores);
        data.row_losses(rows, &mut scores, out[data.outputs]);
        for (position, residuals) in scores.chunks(data.outputs).enumerate() {
            out.iter_mut().zip(residuals).for_each(|(line, &residual)| line[position] = residual);
        }
    }

    /// The second half, from those lines. Overwrites `out` with each output's gradient of `columns`.
    fn gradient(
        &self,
        features: &Features<T>,
        rows: Rows,
        columns: Range<usize>,
        residuals: Tile<T>,
        scratch: &mut Scratch<T>,
        out: &mut [T],
    ) {
        let (depth, width) = (rows.count(), columns.len());
        let [copy] = scratch.parts([Features::<T>::tile_room(depth, width)]);
        let right = vectorized!(features.tile(rows, columns, copy));
        let left = Strided { values: residuals.values, row_stride: residuals.stride, column_stride: 1 };
        self.product(Product { left, right, rows: out.len() / width, columns: width, depth }, out, width);
    }

    /// The gradient of a mini-batch of one block: the first `count` rows of `order`. The rest are
    /// the coming batches, which are worth asking for meanwhile.
    fn batch(
        &self,
        data: &Data<T>,
        parameters: &[T],
        order: &[u32],
        count: usize,
        scratch: &mut Scratch<T>,
        sums: &mut Sums<T>,
    ) {
        let coming = order.iter().skip(count.max(ROWS_AHEAD)).take(count.min(ROWS_AHEAD));
        coming.for_each(|&row| data.prefetch(row as usize));
        self.block(data, parameters, Rows::Picked(&order[..count]), Want::Gradient, scratch, sums);
    }

    /// Takes a step for each row of `order`. One has a few dozen nanoseconds, so it makes no block.
    fn row_steps(&self, data: &Data<T>, parameters: &mut [T], order: &[u32], step: &Step<T>) {
        let (mut z, mut shifted, mut scratch) =
            (vec![T::ZERO; data.outputs], Scratch::default(), Scratch::default());
        vectorized!(for (position, &row) in order.iter().enumerate() {
            if let Some(&coming) = order.get(position + ROWS_AHEAD) {
                data.prefetch(coming as usize);
            }
            let x = data.features.row(row as usize, &mut shifted);
            let alone = Features { values: x, width: x.len(), shift: None };
            self.predict(&alone, Loss::IDENTITY_LINK, parameters, Rows::Span(0, 1), &mut scratch, &mut z);
            data.loss.residuals(&mut z[..], data.target(row as usize), data.weight(row as usize));
            step.apply_row(parameters, x, &z);
        });
    }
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
    f32: Arc<dyn Kernel<f32>>,
    f64: Arc<dyn Kernel<f64>>,
}

impl Kernels {
    /// Both types of `kernel`.
    pub fn new(kernel: impl Kernel<f32> + Kernel<f64> + 'static) -> Self {
        let kernel = Arc::new(kernel);
        Self { f32: kernel.clone(), f64: kernel }
    }

    /// The kernel for one type.
    pub fn get<T: Float>(&self) -> Arc<dyn Kernel<T>> {
        let both: [&dyn Any; 2] = [&self.f32, &self.f64];
        both.into_iter().find_map(<dyn Any>::downcast_ref).cloned().expect("a float is f32 or f64")
    }
}
