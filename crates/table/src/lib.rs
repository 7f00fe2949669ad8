//! Files to matrices: CSV as people save it, LIBSVM, `.npy` and data frames, and the encoding of their columns.
//! The cargo features `parquet` and `excel` add those formats.
//!
//! Training reads a whole [`Table`], picks its targets, and learns an [`Encoding`] from the training rows.
//! Prediction binds that encoding to a new file, whose rows then stream through in bounded memory.
//!
//! Data goes through three folders, each of which imports only those before it: `read` turns bytes into cells,
//! `columns` decides what each column holds, and `encode` turns columns into features.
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

mod columns;
mod encode;
mod error;
mod frames;
mod memory;
mod message;
mod pipeline;
mod read;
mod training;
pub mod wording;

#[doc(hidden)]
pub use columns::words::word_lengths;
pub use columns::{
    roles::Roles,
    table::Table,
    target::{Targets, Task},
};
pub use encode::{
    binding::Binding,
    encoder::{Block, Encoded},
    encoding::Encoding,
};
pub use error::{Error, Result};
pub use memory::Memory;
pub use message::{Message, Notes, Setting};
pub use pipeline::map_in_order;
pub use read::{
    lines::Lines,
    npy::{Array, npy_header},
    number::Decimal,
    options::ReadOptions,
    source::Source,
    sparse::SparseRows,
    text::Charset,
    typed::{batch::Values, frame::Frame},
};
pub use training::Examples;
