//! Standard errors, p-values and intervals for the weights of a fit without a penalty.

mod coefficients;
mod contrasts;
mod covariance;
mod design;
mod estimate;
mod table;

pub use self::coefficients::coefficients;
pub use self::table::{Coefficient, Coefficients, Estimate, Inference, Ratio, Status};
