//! A kernel run block after block on the calling thread.

use std::sync::Arc;

use crate::order::BLOCK;
use crate::tree::{InOrder, Tree};
use crate::{
    Backend, BackendError, Data, Float, Kernel, Kernels, Rows, Scratch, Step, Sums, Want, descend_by_passes,
    gram,
};

/// The back end that a [`Kernel`] makes on its own.
pub struct Serial<'a, T> {
    kernels: Kernels,
    kernel: Arc<dyn Kernel<T>>,
    data: Data<'a, T>,
    scratch: Scratch<T>,
    tree: Tree<Sums<T>>,
}

impl<'a, T: Float> Serial<'a, T> {
    /// Runs `kernels` over `data`.
    pub fn new(kernels: &Kernels, data: Data<'a, T>) -> Self {
        Self {
            kernels: kernels.clone(),
            kernel: kernels.get(),
            data,
            scratch: Scratch::default(),
            tree: Tree::default(),
        }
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

    fn gram(&mut self, request: &gram::Request, rows: Rows) -> Result<Vec<f64>, BackendError> {
        Ok(gram::compute(&self.kernels, &self.data, request, rows, &InOrder))
    }

    #[inline]
    fn batch(
        &mut self,
        parameters: &[T],
        order: &[u32],
        count: usize,
        sums: &mut Sums<T>,
    ) -> Result<(), BackendError> {
        if count > BLOCK {
            return self.pass(parameters, Rows::Picked(&order[..count]), Want::Gradient, sums);
        }
        sums.gradient.resize(parameters.len(), T::ZERO);
        self.kernel.batch(&self.data, parameters, order, count, &mut self.scratch, sums);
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
        self.kernel.row_steps(&self.data, parameters, order, step);
        Ok(())
    }
}
