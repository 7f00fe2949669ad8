//! The pass on an NVIDIA GPU, with the CPU's bits.
//!
//! 1. The matrix is uploaded once, already shifted, and stays on the card.
//! 2. With few outputs, one fused kernel reads it once (`kernels/fused.cu`).
//! 3. With many, scores and gradient are tiled products (`kernels/tiled.cu`), on the `f64` tensor
//!    cores where those keep the order.
//! 4. Either writes nodes of the block tree, which `kernels/nodes.cu` adds. There are no atomics.
//!
//! The kernels ship as PTX and the driver is loaded at run time, so building needs no toolkit.

mod arguments;
mod card;
#[cfg(test)]
mod compile;
mod device;
mod error;
mod fused;
mod modules;
#[cfg(test)]
mod tests;
mod tiled;
mod tree;
mod upload;

use monolayer_core::order::BLOCK;
use monolayer_core::{Backend, BackendError, Data, Float, Kernels, Rows, Step, Sums, Want, gram};
use monolayer_parallel::{Parallel, Threads};

use crate::card::Card;
use crate::device::{Device, Limits};
use crate::error::Error;
use crate::tree::Plan;

/// The name of the GPU that would be used, or why there is none. The first call starts the driver.
pub fn gpu() -> Result<&'static str, BackendError> {
    Ok(&Device::get()?.name)
}

/// The back end that keeps the data on a GPU.
pub struct Cuda<'a, T> {
    card: Card<T>,
    cpu: Parallel<'a, T>,
}

impl<'a, T: Float> Cuda<'a, T> {
    /// Uploads `data` and checks the GPU against `kernels`, which also compute any Gram matrix.
    pub fn new(kernels: &Kernels, data: Data<'a, T>, threads: Threads) -> Result<Self, BackendError> {
        let (device, shape) = (Device::get()?, card::shape(&data)?);
        let card = Card::new(device, &data, Plan::choose::<T>(&shape, device.limits), &threads)?;
        let mut backend = Self { card, cpu: Parallel::new(kernels, data, threads) };
        let mut agrees = backend.agrees_with_cpu()?;
        // NVIDIA promises no order for the tensor cores, but plain multiply-adds have one.
        if !agrees && backend.card.tree.uses_tensor_cores() {
            let limits = Limits { ordered_tensor_cores: false, ..device.limits };
            backend.card.set_plan(device, Plan::choose::<T>(&shape, limits))?;
            agrees = backend.agrees_with_cpu()?;
        }
        if agrees { Ok(backend) } else { Err(Error::Differs(device.name.clone()).into()) }
    }

    /// Compares the last few blocks, so the check covers the very kernels that this data will use.
    fn agrees_with_cpu(&mut self) -> Result<bool, BackendError> {
        let data = self.cpu.data();
        let count = data.features.rows().count();
        let rows = Rows::Span(count.saturating_sub(2 * BLOCK + 37), count);
        // Scores of about 1 saturate no loss, whatever the data's units.
        let largest = data.features.stored(count - 1).iter().fold(1.0, |top, x| x.widen().abs().max(top));
        let size = 1.0 / (largest * (data.features.width as f64).sqrt());
        let scattered = |index: usize| (index as f64 * std::f64::consts::SQRT_2).fract() - 0.5;
        let parameters: Vec<T> =
            (0..data.parameters()).map(|index| T::narrow(scattered(index) * size)).collect();

        let [mut ours, mut theirs] = [Sums::default(), Sums::default()];
        self.card.pass(&parameters, rows, Want::Both, &mut ours)?;
        self.cpu.pass(&parameters, rows, Want::Both, &mut theirs)?;
        // Rows that no request will cover may hold anything.
        let is_finite = theirs.loss.is_finite() && T::all_finite(&theirs.gradient);
        Ok(!is_finite || ours.loss == theirs.loss && ours.gradient == theirs.gradient)
    }
}

impl<T: Float> Backend<T> for Cuda<'_, T> {
    fn data(&self) -> &Data<'_, T> {
        self.cpu.data()
    }

    fn pass(
        &mut self,
        parameters: &[T],
        rows: Rows,
        want: Want,
        sums: &mut Sums<T>,
    ) -> Result<(), BackendError> {
        Ok(self.card.pass(parameters, rows, want, sums)?)
    }

    fn gram(&mut self, request: &gram::Request, rows: Rows) -> Result<Vec<f64>, BackendError> {
        self.cpu.gram(request, rows)
    }

    fn descend(
        &mut self,
        parameters: &mut [T],
        order: &[u32],
        batch_size: usize,
        step: &Step<T>,
    ) -> Result<(), BackendError> {
        if batch_size == 1 {
            // A launch takes far longer than the CPU's whole step, which also has its own rounding.
            return self.cpu.descend(parameters, order, batch_size, step);
        }
        Ok(self.card.descend(parameters, order, batch_size, step)?)
    }
}
