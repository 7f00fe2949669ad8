//! The rows as a solver sees them: sums, from one trait, wherever the rows live.

#[allow(missing_docs, reason = "its types are public only through a hidden module")]
pub(crate) mod derivatives;
mod gathered;
mod local;
mod losses;
pub mod remote;
mod selected;
mod spec;
mod sums;
mod target_sizes;
mod uncentred;

pub(crate) use self::gathered::Gathered;
pub(crate) use self::local::{InMemory, open};
pub(crate) use self::spec::PassSpec;
pub(crate) use self::sums::{ColumnMoments, DataSummary, RowSums};
pub(crate) use self::target_sizes::TargetSizes;
pub use self::target_sizes::best_constant;
