//! The solvers' inner loops. Each has seeded input, a plain version that defines its bits, and the tuned one.
//!
//! The plain versions work out one number at a time, from the sums in `sums`. They are compiled for this
//! processor, so that a fused multiply-add is an instruction, but nothing in them is arranged for speed.

mod cholesky;
mod gram_schmidt;
mod hessian;
mod row_products;
mod selected;
mod sums;
mod sweeps;
mod updates;

use monolayer::Engine;

pub use self::cholesky::Factoring;
pub use self::gram_schmidt::GramSchmidt;
pub use self::hessian::{Curvature, Hessian, HessianProduct};
pub use self::row_products::RowProducts;
pub use self::selected::SelectedProducts;
pub use self::sweeps::Lasso;
pub use self::updates::Updates;

/// Two ways to the same bits.
pub trait InnerLoop {
    /// Everything that the loop computes, by its definition.
    fn plain(&self) -> Vec<f64>;

    /// The same from the product's code, with whatever it takes of `engine`.
    fn tuned(&self, engine: &Engine) -> Vec<f64>;
}
