//! A pass over a short, wide problem, which has too few blocks to give every thread its own.
//!
//! Scores depend on one row each, and a weight's gradient on one feature. So the threads share
//! out rows for the first product and features for the second, and no sum changes.

use monolayer_core::order::{self, BLOCK};
use monolayer_core::tree::Tree;
use monolayer_core::{
    Data, Features, Float, Kernel, Loss, Product, Rows, Scratch, Strided, Sums, Want, vectorized,
};

use crate::Threads;

/// Shares are multiples of this many rows or features, so that they fill whole vectors.
const GRAIN: usize = 16;

/// A slab of the gradient stays in cache while it is summed and copied out.
const SLAB_VALUES: usize = 1 << 15;

/// Rows move between cores from one product to the next, so a split takes this much more work to repay.
pub(crate) const DEARER: usize = 8;

/// Whether whole blocks would leave the threads idle for long enough to repay reading the rows twice.
pub(crate) fn pays(rows: Rows, features: usize, threads: usize) -> bool {
    let longest_share = rows.count().min(rows.blocks().div_ceil(threads) * BLOCK);
    features >= 4 * GRAIN * threads && 2 * longest_share * threads > 3 * rows.count()
}

/// A thread's scratch, its stack of partial sums, and the slab that it is summing.
type Worker<T> = (Scratch<T>, Tree<Sums<T>>, Sums<T>);

/// Memory kept between passes.
#[derive(Default)]
pub(crate) struct Room<T> {
    residuals: Vec<T>,
    losses: Vec<T>,
    workers: Vec<Worker<T>>,
}

pub(crate) struct Pass<'a, T> {
    pub kernel: &'a dyn Kernel<T>,
    pub data: &'a Data<'a, T>,
    pub parameters: &'a [T],
    pub rows: Rows<'a>,
}

impl<T: Float> Pass<'_, T> {
    pub(crate) fn run(
        &self,
        threads: &Threads,
        useful: usize,
        want: Want,
        room: &mut Room<T>,
        sums: &mut Sums<T>,
    ) {
        let Self { kernel, data, parameters, rows } = *self;
        let (width, outputs) = (data.features.width, data.outputs);
        let share = |count: usize| count.div_ceil(useful).next_multiple_of(GRAIN);
        room.workers.resize_with(useful, Default::default);
        room.residuals.resize(rows.count() * outputs, T::ZERO);
        sums.gradient.resize(parameters.len(), T::ZERO);
        let (weight_sums, bias_sums) = sums.gradient.split_at_mut(outputs * width);

        let height = share(rows.count()).min(BLOCK);
        room.losses.resize(rows.count(), T::ZERO);
        let parts =
            room.residuals.chunks_mut(height * outputs).zip(room.losses.chunks_mut(height)).enumerate();
        threads.deal(&mut room.workers, parts, |(scratch, ..), (index, (scores, losses))| {
            let part = rows.part(index * height, height);
            kernel.predict(&data.features, Loss::Linear, parameters, part, scratch, scores);
            data.row_losses(part, scores, losses);
        });

        let mut biases = Sums::default();
        Tree::default().fold(0..rows.blocks(), &mut biases, |index, sums: &mut Sums<T>| {
            let (first, count) = (index * BLOCK, rows.block(index).count());
            sums.loss = order::sum(&room.losses[first..][..count], T::widen);
            sums.gradient.resize(outputs, T::ZERO);
            order::sum_columns(&room.residuals[first * outputs..][..count * outputs], &mut sums.gradient);
        });
        sums.loss = biases.loss;
        bias_sums.copy_from_slice(&biases.gradient);
        if want == Want::Loss {
            return;
        }

        let slab_width = share(width).min((SLAB_VALUES / outputs).max(8 * GRAIN).next_multiple_of(GRAIN));
        let mut slabs: Vec<Vec<&mut [T]>> =
            (0..width.div_ceil(slab_width)).map(|_| Vec::with_capacity(outputs)).collect();
        for line in weight_sums.chunks_mut(width) {
            slabs.iter_mut().zip(line.chunks_mut(slab_width)).for_each(|(slab, piece)| slab.push(piece));
        }
        threads.deal(
            &mut room.workers,
            slabs.into_iter().enumerate(),
            |(scratch, tree, total), (slab, pieces)| {
                let (first, columns) = (slab * slab_width, pieces[0].len());
                tree.fold(0..rows.blocks(), total, |index, sums| {
                    let depth = rows.block(index).count();
                    let [copy] = scratch.parts([Features::<T>::tile_room(depth, columns)]);
                    let right =
                        vectorized!(data.features.tile(rows.block(index), first..first + columns, copy));
                    let values = &room.residuals[index * BLOCK * outputs..];
                    let left = Strided { values, row_stride: 1, column_stride: outputs };
                    sums.gradient.resize(outputs * columns, T::ZERO);
                    kernel.product(
                        Product { left, right, rows: outputs, columns, depth },
                        &mut sums.gradient,
                        columns,
                    );
                });
                pieces
                    .into_iter()
                    .zip(total.gradient.chunks(columns))
                    .for_each(|(piece, sums)| piece.copy_from_slice(sums));
            },
        );
    }
}
