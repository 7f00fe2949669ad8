//! From columns to features. `learn` makes an `Encoding`, `binding` matches it to a new file, and `encoder` applies it.

pub mod binding;
pub mod encoder;
pub mod encoding;
pub mod learn;
mod means;
mod offsets;
mod pairs;
mod vocabulary;
