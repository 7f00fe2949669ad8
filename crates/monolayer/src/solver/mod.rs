//! The two solvers: `auto`, which runs to the optimum and proves it, and gradient descent.
//!
//! | file | job |
//! | --- | --- |
//! | `path`, `method`, `cost` | choose a method by its cost |
//! | `least_squares`, `newton`, `working_set`, `orthant_wise`, `quasi_newton`, `row_space`, `dual_ascent`, `row_coefficients` | the methods |
//! | `duality`, `newton_system`, `rounding`, `stopping` | bound the gap to the optimum, and decide by it |
//! | `preconditioner`, `class_centres`, `indicator_groups` | what L-BFGS knows of the Hessian beforehand |
//! | `whitened` | start again where nearly dependent columns defeat Newton's method |
//! | `descent` | gradient descent and SGD |
//!
//! Every choice follows from the values and the settings, never from a clock or the back end.

mod class_centres;
mod cost;
pub(crate) mod descent;
mod dual_ascent;
mod duality;
mod indicator_groups;
mod iterate;
mod kink_search;
mod lbfgs;
mod lbfgs_model;
mod least_norm;
mod least_squares;
mod line_search;
mod method;
mod newton;
mod newton_cg;
mod newton_system;
mod orthant_wise;
mod output_curvature;
mod path;
mod preconditioner;
mod proximal_step;
mod quasi_newton;
mod rounding;
mod row_coefficients;
mod row_space;
mod solution;
mod stopping;
mod whitened;
mod working_set;

pub(crate) use self::cost::{MOST_DENSE, kernel, values_held};
pub(crate) use self::least_squares::Factor;
pub(crate) use self::path::follow_path;
pub(crate) use self::solution::Solution;
pub use self::solution::Stop;
