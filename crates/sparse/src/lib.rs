//! Passes over compressed rows, with the bits that the dense copy of the matrix would give.
//!
//! Leaving out `fma(w, 0, sum)` changes nothing but the sign of a zero. So every sum here keeps the
//! [order](monolayer_core::order) of the dense pass, by column number and by block, and skips the zeros.
//!
//! ```text
//! for each panel of rows:
//!     Z  = X Wᵀ + b        row by row, from the caller's arrays          scores.rs
//!     R  = residuals(Z)
//!     G += Rᵀ X            tile by tile, from a plan that is made once   tile.rs, plan.rs
//! ```
//!
//! `plain.rs` is the same pass as one loop, to be read beside the dense definition.

mod backend;
mod compressed;
mod gram;
mod owned;
mod plain;
mod plan;
mod scores;
mod selected;
mod shift;
mod stream;
mod sums;
mod tile;

pub use backend::{Method, SparseBackend};
pub use compressed::{Compressed, Indices, Malformed};
pub use owned::Owned;
pub use scores::Scorer;
pub use selected::{Occurrences, Selected, SelectedRow, Selection};
pub use shift::Shift;
pub use sums::{Room, Sparse};
pub use tile::PANEL;
