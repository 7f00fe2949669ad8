//! What a caller hands in: a borrowed matrix, its targets, and ways to split its rows.

mod dataset;
mod matrix;
mod split;

pub use self::dataset::{Dataset, Target};
pub use self::matrix::{Matrix, Values, narrow};
pub(crate) use self::matrix::{is_offset, narrowed_shift, typed};
pub(crate) use self::split::stratified_folds;
pub use self::split::{Split, TestSize, split};
