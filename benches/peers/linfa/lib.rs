//! linfa's logistic regression behind a C interface, for `solvers.py`.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use linfa::prelude::*;
use linfa_logistic::{LogisticRegression, MultiLogisticRegression};
use ndarray::{ArrayView1, ArrayView2};

const MOST_ITERATIONS: u64 = 1_000_000;

macro_rules! entry {
    ($name:ident, $float:ty) => {
        /// Writes a row of weights per output, then the biases, to `out`. False if linfa fails.
        ///
        /// # Safety
        /// `x` holds `rows × features` values, `classes` `rows`, and `out` `outputs × (features + 1)`.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            x: *const $float,
            classes: *const usize,
            &[rows, features, outputs]: &[usize; 3],
            alpha: f64,
            tolerance: f64,
            out: *mut f64,
        ) -> bool {
            // SAFETY: the caller's promise.
            let (x, classes, out) = unsafe {
                let x = ArrayView2::from_shape_ptr((rows, features), x);
                (x, from_raw_parts(classes, rows), from_raw_parts_mut(out, outputs * (features + 1)))
            };
            let data = DatasetBase::new(x, ArrayView1::from(classes));
            let (alpha, tolerance) = (alpha as $float, tolerance as $float);
            let parameters: Result<Vec<$float>, _> = if outputs == 1 {
                let settings = LogisticRegression::new().alpha(alpha).gradient_tolerance(tolerance);
                settings.max_iterations(MOST_ITERATIONS).fit(&data).map(|model| {
                    let sign = if model.labels().pos.class == 1 { 1.0 } else { -1.0 };
                    model.params().iter().chain([&model.intercept()]).map(|value| sign * value).collect()
                })
            } else {
                let settings = MultiLogisticRegression::new().alpha(alpha).gradient_tolerance(tolerance);
                let model = settings.max_iterations(MOST_ITERATIONS).fit(&data);
                model.map(|model| model.params().t().iter().chain(model.intercept()).copied().collect())
            };
            parameters.map(|values| out.iter_mut().zip(values).for_each(|(out, value)| *out = value.into())).is_ok()
        }
    };
}

entry!(fit_f32, f32);
entry!(fit_f64, f64);
