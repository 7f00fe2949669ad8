//! The two solvers: `auto`, which runs to the optimum, and gradient descent.

mod cholesky;
mod cost;
pub(crate) mod descent;
mod history;
mod l1;
mod lbfgs_model;
mod line_search;
mod output_curvature;
mod preconditioner;
mod quasi_newton;
mod solution;
mod stopping;

pub(crate) use self::quasi_newton::{QuasiNewton, values_held};
pub(crate) use self::solution::Solution;
pub use self::solution::Stop;
