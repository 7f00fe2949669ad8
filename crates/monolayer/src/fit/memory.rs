//! Finding out before a fit whether its memory can be had, since a failed allocation aborts the process.

use monolayer_core::Loss;
use monolayer_core::order::BLOCK;
use monolayer_sparse::PANEL;

use crate::allocation::can_allocate;
use crate::data::{Dataset, Target};
use crate::engine::{BackendChoice, Engine};
use crate::error::{Error, Result};
use crate::problem::MOST_COPIED;
use crate::settings::Settings;
use crate::solver;

const MIB: u128 = 1 << 20;
/// The address space that glibc reserves at a time for a thread's allocations, however few.
const ARENA: u128 = 64 * MIB;
/// A thread's stack and its guard.
const STACK: u128 = 3 * MIB;

/// The size of a fit.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub rows: usize,
    pub features: usize,
    /// How many entries the matrix stores, if it is sparse.
    pub sparse_entries: Option<usize>,
    pub outputs: usize,
}

impl Shape {
    pub fn working_bytes(self, settings: &Settings) -> u128 {
        let Self { rows, features, outputs, .. } = self;
        let threads = Engine::new(BackendChoice::Auto, settings.threads)
            .map_or(1, |engine| engine.threads.count()) as u128;
        let blocks = rows.div_ceil(BLOCK).max(1);
        let (line, parameters) = (features as u128 + 1, (features as u128 + 1) * outputs as u128);
        let (entries, for_sums) = match self.sparse_entries {
            Some(entries) => {
                let padded = if outputs == 1 { 1 } else { outputs as u128 + 15 };
                let partials = u128::from(rows.div_ceil(PANEL).max(1).ilog2()) + 1;
                // The plan; a solver's copy; a panel's residuals and the transposed weights; a Hessian's block.
                let for_sums = 2 * entries as u128
                    + (2 * entries as u128 + rows as u128 * (10 + 4 * outputs as u128))
                        .min(4 * MOST_COPIED as u128)
                    + (rows.min(PANEL) as u128 + 2 * line) * padded
                    + partials * (parameters + 3 * line)
                    + threads * rows.min(BLOCK) as u128 * line.min(solver::MOST_DENSE as u128);
                (entries as u128, for_sums)
            }
            None => {
                let partials = threads.min(blocks as u128) * (u128::from(blocks.ilog2()) + 2);
                // The last term is a block in `f64`, for the second derivatives.
                (rows as u128 * line, partials * parameters + threads * rows.min(BLOCK) as u128 * line)
            }
        };
        8 * (4 * rows as u128
            + for_sums
            + 16 * line
            + solver::values_held(rows, features, entries, outputs, settings))
    }

    fn threads_within_memory(self, models: usize, settings: &Settings) -> Result<Option<usize>> {
        let results = 8 * models as u128 * (self.features as u128 + 1) * (self.outputs as u128 + 2);
        // Asking costs system calls, which the smallest fits would notice.
        if self.working_bytes(settings) + results < MIB {
            return Ok(settings.threads);
        }
        let mut threads = Engine::new(BackendChoice::Auto, settings.threads)?.threads.count();
        let mut tried = settings.clone();
        loop {
            let used = self.working_bytes(&tried) + results;
            // The caller's arena grows only once it is full, so it wastes no more than is used.
            let needed = used + used.min(ARENA) + (threads as u128 - 1) * (STACK + ARENA);
            let bytes = needed.try_into().unwrap_or(u64::MAX);
            if can_allocate(bytes) {
                return Ok(tried.threads);
            } else if threads == 1 {
                return Err(Error::OutOfMemory { bytes });
            }
            threads /= 2;
            tried.threads = Some(threads);
        }
    }
}

/// An upper estimate of the memory that a fit needs beyond its dense matrix, in bytes.
pub fn working_bytes(rows: usize, features: usize, outputs: usize, settings: &Settings) -> u128 {
    Shape { rows, features, sparse_entries: None, outputs }.working_bytes(settings)
}

/// The same for a sparse matrix with so many entries.
pub fn sparse_working_bytes(
    rows: usize,
    features: usize,
    entries: usize,
    outputs: usize,
    settings: &Settings,
) -> u128 {
    Shape { rows, features, sparse_entries: Some(entries), outputs }.working_bytes(settings)
}

/// The threads with which a fit, and the `models` that it returns, stay within what the system grants:
/// those of the settings, or fewer, which changes no result. It is an error if one is too many.
pub fn threads_within_memory(
    rows: usize,
    features: usize,
    outputs: usize,
    models: usize,
    settings: &Settings,
) -> Result<Option<usize>> {
    Shape { rows, features, sparse_entries: None, outputs }.threads_within_memory(models, settings)
}

/// The engine for so many fits of `data`.
pub(super) fn engine(data: &Dataset, models: usize, settings: &Settings) -> Result<Engine> {
    let outputs = match data.target {
        Target::Classes { labels, .. } => {
            settings.model.unwrap_or(Loss::for_classes(labels.len())).outputs(labels.len())
        }
        Target::Values { width, .. } => width,
    };
    let matrix = &data.matrix;
    let shape = Shape {
        rows: matrix.rows(),
        features: matrix.width(),
        sparse_entries: matrix.sparse_entries(),
        outputs,
    };
    Engine::for_matrix(matrix, settings.backend, shape.threads_within_memory(models, settings)?)
}
