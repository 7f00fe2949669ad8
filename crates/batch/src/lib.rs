//! A block at a time, as two matrix products: what one would write with NumPy.
//!
//! ```text
//! Z = X Wᵀ + b        R = residuals(Z)        G = Rᵀ X
//! ```
//!
//! ndarray hands the products to matrixmultiply, which on FMA hardware computes each entry as
//! chains of 256 terms: exactly the shared order. It is a poor matrix-vector product, so a model
//! with one output works along ndarray's rows instead.

use std::sync::LazyLock;

use monolayer_core::order::{self, BLOCK, RUN};
use monolayer_core::{
    BackendError, Data, Features, Float, Kernel, Kernels, Loss, Product, Rows, Scratch, Sums, Tile, Want,
    vectorized,
};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, LinalgScalar, ShapeBuilder, s};

/// The ndarray kernel.
///
/// # Errors
/// Where matrixmultiply would give other bits, as it does on a processor without FMA.
pub fn kernels() -> Result<Kernels, BackendError> {
    static KEEPS_ORDER: LazyLock<bool> =
        LazyLock::new(|| computes_chains::<f32>() && computes_chains::<f64>());
    if *KEEPS_ORDER {
        Ok(Kernels::new(Batch))
    } else {
        Err(BackendError("matrixmultiply does not use fused multiply-add on this processor".into()))
    }
}

fn computes_chains<T: Float + LinalgScalar>() -> bool {
    let matrix =
        Array2::from_shape_fn((3, BLOCK), |(i, j)| T::narrow(1.0 / (1 + i + j * 7 % 31) as f64 - 0.1));
    matrix.dot(&matrix.t()).indexed_iter().all(|((i, j), &entry)| {
        entry == matrix.row(i).iter().zip(matrix.row(j)).fold(T::ZERO, |chain, (&a, &b)| a.fma(b, chain))
    })
}

struct Batch;

impl<T: Float + LinalgScalar> Kernel<T> for Batch {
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
        let [room, z] = scratch.parts([Features::<T>::tile_room(count, width), count * outputs]);
        let x = view(vectorized!(data.features.tile(rows, 0..width, room)), count, width);
        scores(x, parameters, z);
        let (weight_sums, bias_sums) = sums.gradient.split_at_mut(outputs * width);
        sums.loss = data.residuals(rows, z, bias_sums);
        if want != Want::Loss {
            let residuals = view(Tile { values: z, stride: outputs }, count, outputs);
            multiply(residuals.t(), x, weight_sums, width);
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
        let (count, width) = (rows.count(), features.width);
        let [room] = scratch.parts([Features::<T>::tile_room(count, width)]);
        scores(view(vectorized!(features.tile(rows, 0..width, room)), count, width), parameters, out);
        let finite = T::all_finite(out);
        vectorized!(for z in out.chunks_mut(out.len() / count) {
            loss.predict(z);
        });
        finite
    }

    fn product(
        &self,
        Product { left, right, rows, columns, depth }: Product<T>,
        out: &mut [T],
        stride: usize,
    ) {
        let shape = (rows, depth).strides((left.row_stride, left.column_stride));
        let left = ArrayView2::from_shape(shape, left.values).expect(FITS);
        multiply(left, view(right, depth, columns), out, stride);
    }
}

const FITS: &str = "a kernel's buffers hold the shapes that it is asked for";

fn view<T>(tile: Tile<'_, T>, rows: usize, columns: usize) -> ArrayView2<'_, T> {
    ArrayView2::from_shape((rows, columns).strides((tile.stride, 1)), tile.values).expect(FITS)
}

/// `Z = X Wᵀ + b`.
fn scores<T: Float + LinalgScalar>(x: ArrayView2<T>, parameters: &[T], z: &mut [T]) {
    let (count, width) = x.dim();
    let outputs = z.len() / count;
    let (weights, biases) = parameters.split_at(outputs * width);
    if order::scores_in_strands(width, outputs) {
        vectorized!(for (z, x) in z.iter_mut().zip(x.rows()) {
            *z = order::dot(weights, x.as_slice().expect(FITS));
        });
    } else {
        let weights = view(Tile { values: weights, stride: width }, outputs, width);
        let mut z = ArrayViewMut2::from_shape((count, outputs), &mut *z).expect(FITS);
        for first in (0..width).step_by(RUN) {
            let run = s![.., first..width.min(first + RUN)];
            let keep = if first == 0 { T::ZERO } else { T::ONE };
            general_mat_mul(T::ONE, &x.slice(run), &weights.slice(run).t(), keep, &mut z);
        }
    }
    for z in z.chunks_mut(outputs) {
        z.iter_mut().zip(biases).for_each(|(z, &bias)| *z += bias);
    }
}

/// `out = left · right`, the rows of `out` being `stride` apart.
fn multiply<T: Float + LinalgScalar>(
    left: ArrayView2<T>,
    right: ArrayView2<T>,
    out: &mut [T],
    stride: usize,
) {
    if left.nrows() == 1 {
        let out = &mut out[..right.ncols()];
        out.fill(T::ZERO);
        vectorized!(for (&factor, row) in left.row(0).iter().zip(right.rows()) {
            order::add_scaled(out, factor, row.as_slice().expect(FITS));
        });
    } else {
        let shape = (left.nrows(), right.ncols()).strides((stride, 1));
        general_mat_mul(
            T::ONE,
            &left,
            &right,
            T::ZERO,
            &mut ArrayViewMut2::from_shape(shape, out).expect(FITS),
        );
    }
}
