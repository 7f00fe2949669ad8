//! Tables that are stored by column, each with a type. `batch` turns their values into the cells that a CSV file
//! of the same values gives.

pub mod batch;
pub mod frame;
#[cfg(feature = "parquet")]
pub mod parquet;
