//! Asking for memory before it is needed, since a failed allocation aborts the process.

use crate::error::{Error, Result};

/// The memory is given back untouched.
pub(crate) fn can_allocate(bytes: u64) -> bool {
    let mut room = Vec::<u8>::new();
    let outcome = room.try_reserve_exact(bytes.try_into().unwrap_or(usize::MAX));
    std::hint::black_box(room);
    outcome.is_ok()
}

pub(crate) fn require_bytes(bytes: u64) -> Result<()> {
    if can_allocate(bytes) { Ok(()) } else { Err(Error::OutOfMemory { bytes }) }
}

/// For the matrices of a method that few fits come to, and that are therefore not reserved for all.
pub(crate) fn require_values(count: usize) -> Result<()> {
    let bytes = 8 * count as u64;
    if bytes < 1 << 22 { Ok(()) } else { require_bytes(bytes) }
}
