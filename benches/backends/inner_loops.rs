//! The solvers' inner loops, each beside the plain version that defines it, on one thread.

use std::cell::LazyCell;
use std::hint::black_box;

use criterion::Criterion;
use monolayer::{Engine, Loss};
use monolayer_core::Sums;
use monolayer_suite::digest;
use monolayer_suite::inner_loops::{
    Curvature, Factoring, GramSchmidt, Hessian, HessianProduct, InnerLoop, Lasso, RowProducts,
    SelectedProducts, Updates,
};
use monolayer_table::word_lengths;

pub fn bench(criterion: &mut Criterion, simd: &Engine) {
    let mut bench = |kind: &str, name: &str, make: fn() -> Box<dyn InnerLoop>| {
        let of_values = |gradient| digest::<f64>(&Sums { loss: 0.0, gradient });
        let (inner, mut group) = (LazyCell::new(make), crate::group(criterion, kind, name));
        let (plain, tuned) = (|| black_box(&*inner).plain(), || black_box(&*inner).tuned(simd));
        let digests = LazyCell::new(|| [of_values(plain()), of_values(tuned())]);
        crate::time(&mut group, "plain", || (plain, digests.clone()));
        crate::time(&mut group, "tuned", || (tuned, digests.clone()));
    };
    bench("factor", "Cholesky of 500, and 4 solves", || Box::new(Factoring::new(500, 4, false)));
    bench("factor", "Gram-Schmidt of 72x7129", || Box::new(GramSchmidt::new(72, 7129)));
    bench("lasso", "6 sweeps of 1000", || Box::new(Lasso::new(200, 1000, 0.01, 0)));
    bench("lasso", "updates of a factor of 200", || Box::new(Updates::new(200, 200)));
    bench("products", "rows with rows of 72x7129", || Box::new(RowProducts::new(72, 7129)));
    bench("products", "selected columns of 256x1500", || Box::new(SelectedProducts::new(256, 1500, 120)));
    bench("products", "Hessian of 2000x32x4", || {
        Box::new(Hessian::whole(Curvature::new(Loss::Softmax, [2000, 32, 4], false)))
    });
    bench("products", "Hessian times a step of 5000x256x10", || {
        Box::new(HessianProduct::new(Curvature::new(Loss::Softmax, [5000, 256, 10], false)))
    });
    bench("text", "words of the manual", || Box::new(Split(include_str!("../../docs/input.md").repeat(8))));
}

/// Splitting a text into words.
struct Split(String);

impl InnerLoop for Split {
    fn plain(&self) -> Vec<f64> {
        word_lengths(&self.0, true).into_iter().map(|length| length as f64).collect()
    }

    fn tuned(&self, _: &Engine) -> Vec<f64> {
        word_lengths(&self.0, false).into_iter().map(|length| length as f64).collect()
    }
}
