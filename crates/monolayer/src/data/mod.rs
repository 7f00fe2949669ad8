//! What a caller hands in: a borrowed matrix, its targets, and ways to split its rows.

mod dataset;
mod matrix;
mod sparse_matrix;
mod split;
mod storage;

pub use self::dataset::{Dataset, Target};
pub use self::matrix::{Matrix, Values, log_exposures, narrow, narrow_for};
pub(crate) use self::matrix::{is_offset, narrowed_shift};
pub use self::sparse_matrix::SparseMatrix;
pub use self::split::{Partition, Split, TestSize, split};
pub(crate) use self::storage::{Storage, Typed, typed};
