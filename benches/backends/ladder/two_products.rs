//! Batching: the pass as two matrix products over all the rows, as one would write it with NumPy.
//!
//! The products are the `batch` back end's. Only the order of the loops differs: here every score
//! is finished before the gradient starts, so the matrix comes from memory twice.

use monolayer_core::order::BLOCK;
use monolayer_core::tree::Tree;
use monolayer_core::{Features, Float, Kernels, Loss, Product, Scratch, Strided, Sums};
use monolayer_suite::Pass;

pub fn rung<'p, T: Float>(pass: &'p Pass<T>, kernels: &Kernels) -> impl FnMut(&mut Sums<T>) + use<'p, T> {
    let (kernel, data, rows) = (kernels.get::<T>(), pass.data(), pass.rows());
    let (width, outputs) = (data.features.width, data.outputs);
    let (mut scores, mut scratch, mut tree) =
        (vec![T::ZERO; rows.count() * outputs], Scratch::default(), Tree::default());
    move |total| {
        for (block, scores) in scores.chunks_mut(BLOCK * outputs).enumerate() {
            kernel.predict(
                &data.features,
                Loss::IDENTITY_LINK,
                &pass.parameters,
                rows.block(block),
                &mut scratch,
                scores,
            );
        }
        tree.fold(0..rows.blocks(), total, |block, sums: &mut Sums<T>| {
            let (rows, depth) = (rows.block(block), rows.block(block).count());
            sums.gradient.resize(data.parameters(), T::ZERO);
            let (weight_sums, bias_sums) = sums.gradient.split_at_mut(outputs * width);
            let residuals = &mut scores[block * BLOCK * outputs..][..depth * outputs];
            sums.loss = data.residuals(rows, residuals, bias_sums);

            let [room] = scratch.parts([Features::<T>::tile_room(depth, width)]);
            let left = Strided { values: residuals, row_stride: 1, column_stride: outputs };
            let right = data.features.tile(rows, 0..width, room);
            kernel.product(Product { left, right, rows: outputs, columns: width, depth }, weight_sums, width);
        });
    }
}
