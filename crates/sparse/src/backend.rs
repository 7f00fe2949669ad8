//! The back end over compressed rows.

use monolayer_core::order::BLOCK;
use monolayer_core::tree::{Schedule, Tree};
use monolayer_core::{
    Backend, BackendError, Data, Float, Kernels, ROWS_AHEAD, Rows, Scratch, Step, Sums, Want,
    descend_by_passes, vectorized,
};

use crate::scores::Scorer;
use crate::shift::Shift;
use crate::sums::{Room, Sparse};
use crate::{gram, plain};

/// How a pass is computed. Both give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The plain loop on one thread, with a whole gradient for each block.
    Plain,
    /// The planned tree, on threads.
    Tuned,
}

/// Passes over a sparse matrix.
pub struct SparseBackend<'a, T> {
    sparse: Sparse<'a, T>,
    kernels: Kernels,
    data: Data<'a, T>,
    method: Method,
    shift: Shift<T>,
    weights: Scratch<T>,
    room: Room<T>,
    tree: Tree<Sums<T>>,
}

impl<'a, T: Float> SparseBackend<'a, T> {
    /// The matrix takes the place of `data.features.values`, which is not read. `kernels` serve
    /// the Gram matrices that have too few zeros to be worth skipping.
    pub fn new(sparse: Sparse<'a, T>, kernels: &Kernels, data: Data<'a, T>, method: Method) -> Self {
        let shift = Shift::new(data.features.shift.as_deref().unwrap_or_default());
        Self {
            sparse,
            kernels: kernels.clone(),
            data,
            method,
            shift,
            weights: Scratch::default(),
            room: Room::default(),
            tree: Tree::default(),
        }
    }

    fn plain(&mut self, parameters: &[T], rows: Rows, want: Want, sums: &mut Sums<T>) {
        let Self { sparse: Sparse { matrix, level, .. }, data, shift, tree, .. } = self;
        tree.fold(0..rows.blocks(), sums, |block, sums| {
            vectorized!(*level, _ => plain::block((matrix, shift), data, parameters, rows.block(block), want, sums));
        });
    }

    fn tuned(&mut self, parameters: &[T], rows: Rows, want: Want, sums: &mut Sums<T>) {
        let Self { sparse, data, shift, weights, room, .. } = self;
        let scorer = Scorer::new(parameters, data.outputs, shift, (sparse.level, &sparse.threads), weights);
        let block = |index: usize, scores: &mut [T]| {
            let rows = rows.block(index);
            scorer.scores(&sparse.matrix, rows, scores);
            for (row, scores) in rows.iter().zip(scores.chunks_mut(data.outputs)) {
                plain::forget_if_weightless(data.weight(row), scores);
            }
            let mut gradient = vec![T::ZERO; data.outputs];
            Sums { loss: data.residuals(rows, scores, &mut gradient), gradient }
        };
        if want == Want::Loss {
            let leaf = |index, scratch: &mut Scratch<T>, sums: &mut Sums<T>| {
                let [scores] = scratch.parts([rows.block(index).count() * data.outputs]);
                *sums = block(index, scores);
            };
            sums.loss =
                sparse.threads.fold(rows.blocks(), BLOCK * sparse.row_nanoseconds(data.outputs), leaf).loss;
            return sums.gradient.resize(parameters.len(), T::ZERO);
        }
        let biases = sparse.products((rows, shift), data.outputs, room, &mut sums.gradient, block);
        sums.loss = biases.loss;
        sums.gradient.extend(biases.gradient);
    }

    /// A step for each row. A penalty moves every weight, so the row is then written out in full.
    #[inline(always)]
    fn row_steps(&self, parameters: &mut [T], order: &[u32], step: &Step<T>) {
        let Self { sparse: Sparse { matrix, .. }, data, shift, .. } = self;
        let (width, rate) = (matrix.width(), step.factor(1));
        let is_penalised = step.keep != T::ONE || step.threshold > T::ZERO;
        let (mut x, mut z) = (Vec::new(), vec![T::ZERO; data.outputs]);
        let mut full = vec![T::ZERO; if is_penalised { width } else { 0 }];
        for (position, row) in Rows::Picked(order).iter().enumerate() {
            if let Some(&coming) = order.get(position + ROWS_AHEAD) {
                data.prefetch_target(coming as usize);
            }
            x.clear();
            shift.read(matrix, row, &mut x);
            plain::scores(&x, parameters, &mut z);
            plain::forget_if_weightless(data.weight(row), &mut z);
            data.loss.residuals(&mut z[..], data.target(row), data.weight(row));
            if is_penalised {
                x.iter().for_each(|&(column, value)| full[column] = value);
                step.apply_row(parameters, &full, &z);
                x.iter().for_each(|&(column, _)| full[column] = T::ZERO);
                continue;
            }
            let (weights, biases) = parameters.split_at_mut(z.len() * width);
            for (weights, &residual) in weights.chunks_mut(width).zip(&z) {
                for &(column, value) in &x {
                    let direction = Step::<T>::direction(value, step.scale[column]);
                    weights[column] = Step::<T>::moved(weights[column], T::ONE, residual * rate, direction);
                }
            }
            step.move_biases(biases, &z, rate);
        }
    }
}

impl<T: Float> Backend<T> for SparseBackend<'_, T> {
    fn data(&self) -> &Data<'_, T> {
        &self.data
    }

    fn pass(
        &mut self,
        parameters: &[T],
        rows: Rows,
        want: Want,
        sums: &mut Sums<T>,
    ) -> Result<(), BackendError> {
        match self.method {
            Method::Plain => self.plain(parameters, rows, want, sums),
            Method::Tuned => self.tuned(parameters, rows, want, sums),
        }
        Ok(())
    }

    fn gram(
        &mut self,
        request: &monolayer_core::gram::Request,
        rows: Rows,
    ) -> Result<Vec<f64>, BackendError> {
        Ok(gram::compute((&self.sparse, &self.kernels), (&self.data, &self.shift), request, rows))
    }

    /// A batch is summed once, which would not repay a plan.
    fn batch(
        &mut self,
        parameters: &[T],
        order: &[u32],
        count: usize,
        sums: &mut Sums<T>,
    ) -> Result<(), BackendError> {
        self.plain(parameters, Rows::Picked(&order[..count]), Want::Gradient, sums);
        Ok(())
    }

    fn descend(
        &mut self,
        parameters: &mut [T],
        order: &[u32],
        batch_size: usize,
        step: &Step<T>,
    ) -> Result<(), BackendError> {
        if batch_size > 1 {
            return descend_by_passes(self, parameters, order, batch_size, step);
        }
        vectorized!(self.sparse.level, _ => self.row_steps(parameters, order, step));
        Ok(())
    }
}
