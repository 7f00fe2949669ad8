//! What a solver sees: something that holds the data and answers with raw sums.

use crate::{Data, Float, Rows, Step, Sums, Want, gram, vectorized};

/// A back end cannot run here, or its device failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct BackendError(pub String);

/// A way to make passes over one [`Data`]. Every request covers at least one row.
pub trait Backend<T: Float> {
    /// The data.
    fn data(&self) -> &Data<'_, T>;

    /// One pass: overwrites `sums`, sizing its gradient. [`Sums::finish`] is left to the caller.
    fn pass(
        &mut self,
        parameters: &[T],
        rows: Rows,
        want: Want,
        sums: &mut Sums<T>,
    ) -> Result<(), BackendError>;

    /// The lower triangle of a Gram matrix, laid out as [`gram::compute`] says.
    fn gram(&mut self, request: &gram::Request, rows: Rows) -> Result<Vec<f64>, BackendError>;

    /// The gradient of a mini-batch: the first `count` rows of `order`. The rest are the coming batches.
    #[inline]
    fn batch(
        &mut self,
        parameters: &[T],
        order: &[u32],
        count: usize,
        sums: &mut Sums<T>,
    ) -> Result<(), BackendError> {
        self.pass(parameters, Rows::Picked(&order[..count]), Want::Gradient, sums)
    }

    /// Takes one step for each `batch_size` rows of `order`.
    fn descend(
        &mut self,
        parameters: &mut [T],
        order: &[u32],
        batch_size: usize,
        step: &Step<T>,
    ) -> Result<(), BackendError>;
}

/// [`Backend::descend`], as a pass and an update for each batch.
pub fn descend_by_passes<T: Float>(
    backend: &mut (impl Backend<T> + ?Sized),
    parameters: &mut [T],
    order: &[u32],
    batch_size: usize,
    step: &Step<T>,
) -> Result<(), BackendError> {
    let mut sums = Sums::default();
    for first in (0..order.len()).step_by(batch_size) {
        let count = batch_size.min(order.len() - first);
        backend.batch(parameters, &order[first..], count, &mut sums)?;
        vectorized!(step.apply(parameters, &sums.gradient, count));
    }
    Ok(())
}
