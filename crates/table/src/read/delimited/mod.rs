//! CSV and its relatives. `layout` judges a file's form from its first records, and `parse` reads the rest by it.

pub mod fields;
pub mod formats;
pub mod layout;
pub mod parse;
mod plain;
pub mod records;
mod word_cache;
