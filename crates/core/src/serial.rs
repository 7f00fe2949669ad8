//! A kernel run block after block on the calling thread.

use std::sync::Arc;

use crate::data::ROWS_AHEAD;
use crate::tree::{InOrder, Tree};
use crate::{
    Backend, BackendError, Data, Features, Float, Kernel, Kernels, Loss, Rows, Scratch, Step, Sums, Want,
};
use crate::{descend_by_passes, gram, vectorized};

/// The back end that a [`Kernel`] makes on its own.
pub struct Serial<'a, T> {
    kernel: Arc<dyn Kernel<T>>,
    data: Data<'a, T>,
    scratch: Scratch<T>,
    tree: Tree<Sums<T>>,
}

impl<'a, T: Float> Serial<'a, T> {
    /// Runs `kernels` over `data`.
    pub fn new(kernels: &Kernels, data: Data<'a, T>) -> Self {
        Self { kernel: kernels.get(), data, scratch: Scratch::default(), tree: Tree::default() }
    }

    /// [`Backend::pass`], which cannot fail here.
    #[inline]
    pub fn sum(&mut self, parameters: &[T], rows: Rows, want: Want, sums: &mut Sums<T>) {
        self.tree.fold(0..rows.blocks(), sums, |block, sums| {
            sums.gradient.resize(parameters.len(), T::ZERO);
            self.kernel.block(&self.data, parameters, rows.block(block), want, &mut self.scratch, sums);
        });
    }
}

impl<T: Float> Backend<T> for Serial<'_, T> {
    fn data(&self) -> &Data<'_, T> {
        &self.data
    }

    #[inline]
    fn pass(
        &mut self,
        parameters: &[T],
        rows: Rows,
        want: Want,
        sums: &mut Sums<T>,
    ) -> Result<(), BackendError> {
        self.sum(parameters, rows, want, sums);
        Ok(())
    }

    fn gram(&mut self, request: &gram::Request<T>, rows: Rows) -> Result<Vec<T>, BackendError> {
        Ok(gram::compute(&*self.kernel, &self.data, request, rows, &InOrder))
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
        // A step on one row has a few dozen nanoseconds, so it skips the sums of a block.
        let (data, mut z) = (&self.data, vec![T::ZERO; self.data.outputs]);
        let mut shifted = Scratch::default();
        vectorized!(for (position, &row) in order.iter().enumerate() {
            if let Some(&coming) = order.get(position + ROWS_AHEAD) {
                data.prefetch(coming as usize);
            }
            let x = data.features.row(row as usize, &mut shifted);
            let alone = Features { values: x, width: x.len(), shift: None };
            self.kernel.predict(
                &alone,
                Loss::Linear,
                parameters,
                Rows::Span(0, 1),
                &mut self.scratch,
                &mut z,
            );
            data.loss.residuals(&mut z[..], data.target(row as usize), data.weight(row as usize));
            step.apply_row(parameters, x, &z);
        });
        Ok(())
    }
}
