//! From a weight and its variance to a p-value and an interval.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::table::Estimate;

/// Past so many degrees of freedom, the normal distribution is nearer to Student's than its own formula is.
const MOST_FREEDOM: f64 = 1e9;

/// The distribution of a weight's error over its standard error.
pub(super) struct Errors {
    distribution: StudentsT,
    /// Half the width of its middle 95%.
    reach: f64,
}

impl Errors {
    /// Student's, with degrees of freedom above 0. If they are infinite, the normal distribution.
    pub fn new(freedom: f64) -> Self {
        let freedom = if freedom > MOST_FREEDOM { f64::INFINITY } else { freedom };
        let distribution = StudentsT::new(0.0, 1.0, freedom).expect("the degrees of freedom are above 0");
        // The library's own quantile is for neither infinite nor very many degrees of freedom.
        let (mut below, mut above) = (1.0_f64, 1e150_f64);
        for _ in 0..64 {
            let middle = (below * above).sqrt();
            *if distribution.sf(middle) > 0.025 { &mut below } else { &mut above } = middle;
        }
        Self { distribution, reach: above }
    }

    pub fn estimate(&self, weight: f64, variance: f64) -> Estimate {
        let standard_error = variance.sqrt();
        let distance = if weight == 0.0 { 0.0 } else { weight.abs() / standard_error };
        let (p_value, margin) = (2.0 * self.distribution.sf(distance), self.reach * standard_error);
        Estimate { standard_error, p_value, low: weight - margin, high: weight + margin }
    }
}
