//! The small dense problems inside Monolayer's solvers, all in `f64`.
//!
//! LAPACK and its kin promise no order for their sums, so their last bits follow the processor.
//! These have one order, on every instruction set.

mod active_factor;
mod cholesky;
mod gram_schmidt;
mod lasso;
mod symmetric;

#[doc(hidden)]
pub use active_factor::ActiveFactor;
pub use cholesky::Cholesky;
pub use gram_schmidt::Orthonormal;
pub use lasso::{L1Program, L1Solver};
pub use symmetric::Symmetric;
