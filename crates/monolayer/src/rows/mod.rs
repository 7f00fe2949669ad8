//! The rows as a solver sees them: sums, from one trait, wherever the rows live.

mod local;
pub mod remote;
mod sums;

pub(crate) use self::local::{InMemory, open};
pub(crate) use self::sums::{ColumnMoments, DataSummary, PassSpec, RowSums};
