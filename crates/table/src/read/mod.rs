//! From bytes to rows of cells. `source` tells the formats apart, and `reader` streams any of them.

pub mod cells;
#[cfg(any(feature = "excel", feature = "parquet"))]
pub mod contained;
pub mod delimited;
pub mod format;
pub mod libsvm;
pub mod lines;
pub mod names;
pub mod npy;
pub mod number;
pub mod options;
pub mod reader;
pub mod source;
pub mod sparse;
pub mod text;
pub mod totals;
pub mod typed;
pub mod whole;
#[cfg(feature = "excel")]
pub mod workbook;
