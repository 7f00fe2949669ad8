//! Parquet. `file` walks a file's row groups, and `column` decodes the values of one column.

mod column;
pub mod file;
