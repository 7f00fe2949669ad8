//! The contract between Monolayer's solvers and its back ends.
//!
//! Float addition is not associative, so back ends can only agree to the bit if the order of every
//! sum is fixed by the problem's shape alone. This crate fixes it:
//!
//! - [`order`] defines the chains, strands, runs and blocks, and [`tree`] how blocks are added.
//! - [`Loss`] and [`math`] are written once, over [`Lanes`], for scalars and vectors alike.
//! - A [`Kernel`] computes one block on one CPU thread. [`Serial`] makes a [`Backend`] of it, which
//!   is all that a solver sees.

mod backend;
mod data;
mod float;
pub mod gram;
pub mod hardware;
mod kernel;
mod loss;
pub mod math;
mod moments;
pub mod order;
mod scratch;
mod serial;
mod step;
mod sums;
mod transpose;
pub mod tree;

pub use backend::{Backend, BackendError, descend_by_passes};
pub use data::{Data, Features, ROWS_AHEAD, Rows, SLACK, Tile};
pub use fearless_simd::Level;
pub use float::Float;
pub use kernel::{Kernel, Kernels, Product, Strided};
pub use loss::{Convexity, Curved, Link, Loss, Outputs, Power, Properties, Response, Targets};
pub use math::Lanes;
pub use moments::{Moments, NonZeros, Running, Spread};
pub use scratch::Scratch;
pub use serial::Serial;
pub use step::{Step, shrink};
pub use sums::{Sums, Want};
pub use transpose::transpose;
