//! Threads over the block tree, around any CPU kernel.
//!
//! The tree is fixed by the number of rows, so threads only choose who computes which node:
//!
//! 1. A pass too short to repay waking a thread stays on the caller's.
//! 2. Otherwise each thread claims groups of blocks, and adds a node as soon as both halves are there.
//! 3. With too few blocks to go round, scores are split by rows and the gradient by features or outputs.
//! 4. While other programs hold the cores, so that waiting for a thread costs more than it saves, the caller works alone.

mod contention;
mod reducer;
mod split;
mod threads;

use std::ops::Range;
use std::sync::Arc;

use monolayer_core::order::BLOCK;
use monolayer_core::{
    Backend, BackendError, Data, Float, Kernel, Kernels, Rows, Serial, Step, Sums, Want, descend_by_passes,
    gram,
};

use crate::reducer::TreeReducer;
pub use crate::threads::Threads;

/// The back end that runs a kernel on several threads.
pub struct Parallel<'a, T> {
    kernels: Kernels,
    kernel: Arc<dyn Kernel<T>>,
    threads: Threads,
    /// One for each thread, with that thread's working memory.
    serials: Vec<Serial<'a, T>>,
    reducer: TreeReducer<Sums<T>>,
    split: split::Room<T>,
}

impl<'a, T: Float> Parallel<'a, T> {
    /// Runs `kernels` over `data` on up to `threads`.
    pub fn new(kernels: &Kernels, data: Data<'a, T>, threads: Threads) -> Self {
        let serials = (0..threads.count()).map(|_| Serial::new(kernels, data.clone())).collect();
        Self {
            kernels: kernels.clone(),
            kernel: kernels.get(),
            threads,
            serials,
            reducer: TreeReducer::default(),
            split: split::Room::default(),
        }
    }

    #[inline]
    fn nanoseconds(&self, rows: usize) -> usize {
        rows * row_nanoseconds::<T>(self.data().features.width, self.data().outputs)
    }

    #[inline]
    fn plan(&self, rows: usize) -> Plan {
        let nanoseconds = self.nanoseconds(rows);
        let useful = self.threads.useful(nanoseconds);
        if useful == 1 || self.threads.is_resting() {
            return Plan::Alone;
        }
        match split::threads(rows, self.data().features.width, useful) {
            Some(sharing) if self.threads.useful(nanoseconds / split::DEARER) > 1 => Plan::Split(sharing),
            _ if rows <= BLOCK => Plan::Alone,
            _ => Plan::Blocks(useful),
        }
    }
}

/// How a pass is shared out, and among how many threads.
#[derive(PartialEq)]
enum Plan {
    Alone,
    Blocks(usize),
    Split(usize),
}

/// Roughly how long the tuned kernel takes over a row: reading it, two products, and the loss.
pub fn row_nanoseconds<T: Float>(features: usize, outputs: usize) -> usize {
    1 + size_of::<T>() * (features * (outputs + 3) + 40 * outputs) / 96
}

impl<T: Float> Backend<T> for Parallel<'_, T> {
    fn data(&self) -> &Data<'_, T> {
        self.serials[0].data()
    }

    #[inline]
    fn pass(
        &mut self,
        parameters: &[T],
        rows: Rows,
        want: Want,
        sums: &mut Sums<T>,
    ) -> Result<(), BackendError> {
        match self.plan(rows.count()) {
            Plan::Alone => self.serials[0].sum(parameters, rows, want, sums),
            Plan::Blocks(useful) => {
                let group = |serial: &mut Serial<T>, blocks: Range<usize>, sums: &mut Sums<T>| {
                    serial.sum(parameters, rows.part(blocks.start * BLOCK, blocks.len() * BLOCK), want, sums);
                };
                let leaves = (rows.blocks(), self.nanoseconds(BLOCK));
                self.reducer.fold(&self.threads, &mut self.serials[..useful], leaves, sums, group);
            }
            Plan::Split(useful) => {
                let pass = split::Pass {
                    kernel: &*self.kernel,
                    threads: &self.threads,
                    data: self.serials[0].data(),
                    parameters,
                    rows,
                };
                pass.run(useful, want, &mut self.split, sums);
            }
        }
        Ok(())
    }

    fn gram(&mut self, request: &gram::Request, rows: Rows) -> Result<Vec<f64>, BackendError> {
        Ok(gram::compute(&self.kernels, self.data(), request, rows, &self.threads))
    }

    fn descend(
        &mut self,
        parameters: &mut [T],
        order: &[u32],
        batch_size: usize,
        step: &Step<T>,
    ) -> Result<(), BackendError> {
        if batch_size == 1 || self.plan(batch_size) == Plan::Alone {
            return self.serials[0].descend(parameters, order, batch_size, step);
        }
        descend_by_passes(self, parameters, order, batch_size, step)
    }
}
