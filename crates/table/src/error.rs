//! Why a file cannot be used.

use crate::{Message, wording::bytes};

/// Why a file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It cannot be opened, read or unpacked.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// It does not fit in memory.
    #[error("not enough memory for {job}: {}", match *allowed {
        Some(allowed) => format!("{} needed, {} allowed", bytes(*needed), bytes(allowed)),
        None => format!("the system refused {}", bytes(*needed)),
    })]
    Memory {
        /// What the memory was for.
        job: String,
        /// In bytes.
        needed: u64,
        /// The limit, unless it was the system that refused.
        allowed: Option<u64>,
    },
    /// Its content is wrong, or does not fit the settings: the cause and, where there is one, the line and column.
    #[error("{0}")]
    Invalid(Message),
}

/// The result of reading or encoding.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Invalid`] with a `message!`.
macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::Error::Invalid($crate::message::message!($($message)*)).into()) };
}
pub(crate) use fail;
