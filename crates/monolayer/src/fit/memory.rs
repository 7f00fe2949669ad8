//! Finding out before a fit whether its memory can be had, since a failed allocation aborts the process.

use monolayer_core::Loss;
use monolayer_core::order::BLOCK;

use crate::data::{Dataset, Target};
use crate::engine::{BackendChoice, Engine};
use crate::error::{Error, Result};
use crate::settings::Settings;
use crate::solver;

const MIB: u128 = 1 << 20;
/// The address space that glibc reserves at a time for a thread's allocations, however few.
const ARENA: u128 = 64 * MIB;
/// A thread's stack and its guard.
const STACK: u128 = 3 * MIB;

/// An upper estimate of the memory that a fit needs beyond its matrix, in bytes.
pub fn working_bytes(rows: usize, features: usize, outputs: usize, settings: &Settings) -> u128 {
    let threads =
        Engine::new(BackendChoice::Auto, settings.threads).map_or(1, |engine| engine.threads.count()) as u128;
    let blocks = rows.div_ceil(BLOCK).max(1);
    let (line, parameters) = (features as u128 + 1, (features as u128 + 1) * outputs as u128);
    let partials = threads.min(blocks as u128) * (u128::from(blocks.ilog2()) + 2);
    // A block in `f64`, for the second derivatives.
    let tiles = threads * rows.min(BLOCK) as u128 * line;
    8 * (4 * rows as u128
        + partials * parameters
        + tiles
        + 16 * line
        + solver::values_held(rows, features, outputs, settings))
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
    let results = 8 * models as u128 * (features as u128 + 1) * (outputs as u128 + 2);
    // Asking costs system calls, which the smallest fits would notice.
    if working_bytes(rows, features, outputs, settings) + results < MIB {
        return Ok(settings.threads);
    }
    let mut threads = Engine::new(BackendChoice::Auto, settings.threads)?.threads.count();
    let mut tried = settings.clone();
    loop {
        let used = working_bytes(rows, features, outputs, &tried) + results;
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

/// The engine for so many fits of `data`.
pub(super) fn engine(data: &Dataset, models: usize, settings: &Settings) -> Result<Engine> {
    let outputs = match data.target {
        Target::Classes { labels, .. } => {
            settings.model.unwrap_or(Loss::for_classes(labels.len())).outputs(labels.len())
        }
        Target::Values { width, .. } => width,
    };
    let threads = threads_within_memory(data.matrix.rows(), data.matrix.width(), outputs, models, settings)?;
    Engine::new(settings.backend, threads)
}

/// The memory is given back untouched.
fn can_allocate(bytes: u64) -> bool {
    let mut room = Vec::<u8>::new();
    let outcome = room.try_reserve_exact(bytes.try_into().unwrap_or(usize::MAX));
    std::hint::black_box(room);
    outcome.is_ok()
}
