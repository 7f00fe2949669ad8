//! What becomes of a run of `cargo bench`: its data, its table, its page, and the figures in the docs.
//!
//! It depends on no other crate of Monolayer, so comparing two runs compiles in seconds.

mod charts;
pub mod compare;
pub mod docs;
mod excerpt;
mod figures;
pub mod page;
mod run;
pub mod summary;
mod table;

pub use run::{Ceilings, Machine, Rates, Result, Row, Run, Work, root, saved};
