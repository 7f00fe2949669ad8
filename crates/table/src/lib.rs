//! Files to matrices: CSV as people save it, LIBSVM and `.npy`, and the encoding of their columns.
//!
//! Training reads a whole [`Table`], picks its targets, and learns an [`Encoding`] from the training rows.
//! Prediction binds that encoding to a new file, whose rows then stream through in bounded memory.
//!
//! ```
//! use monolayer_table::{ReadOptions, Roles, Source, Table, Targets};
//!
//! let text = "Id;size;colour;sold\n1;1,5;red;yes\n2;;blue;no\n3;2,5;red;yes\n";
//! let (options, mut notes) = (ReadOptions::default(), Vec::new());
//! let table = Table::read(Source::from_reader(text.as_bytes(), &options)?, &options, &mut notes)?;
//! let examples = table.examples(&Roles::default(), &mut notes)?;
//! assert!(matches!(&examples.targets, Targets::Classes { labels, .. } if labels == &["no", "yes"]));
//!
//! let encoding = examples.learn_encoding(None, &mut notes)?;
//! assert_eq!(encoding.feature_names(), ["size", "colour=blue", "colour=red"]);
//! let encoded = examples.encode(&encoding, &mut notes)?;
//! assert_eq!(encoded.matrix[3..6], [2.0, 1.0, 0.0]);
//! # Ok::<(), monolayer_table::Error>(())
//! ```

mod binding;
mod cells;
mod delimited;
mod encoding;
mod examples;
mod features;
mod fields;
mod formats;
mod layout;
mod levels;
mod libsvm;
mod means;
mod memory;
mod names;
mod npy;
mod number;
mod pipeline;
mod plain;
mod reader;
mod recent;
mod source;
mod table;
mod target;
mod text;
pub mod wording;

pub use binding::{Binding, Block};
pub use encoding::Encoding;
pub use examples::{Encoded, Examples, Roles};
pub use memory::Memory;
pub use npy::{Array, Element, npy_header};
pub use number::Decimal;
pub use pipeline::map_in_order;
pub use source::{ReadOptions, Source};
pub use table::Table;
pub use target::{Targets, Task};
pub use text::Charset;

/// Why a file cannot be used: one sentence with the cause and, where there is one, the line and column.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self(error.to_string())
    }
}

/// The result of reading or encoding.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A line for each thing that was inferred, left out or filled in.
pub type Notes = Vec<String>;

macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::Error(format!($($message)*)).into()) };
}
use fail;
