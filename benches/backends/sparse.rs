//! Compressed rows: a pass, the plan that it needs, and column statistics in both layouts.

use std::cell::LazyCell;
use std::num::NonZero;

use criterion::Criterion;
use monolayer_core::{Backend, Data, Features, Level, Moments, Rows, Sums, Want};
use monolayer_parallel::Threads;
use monolayer_sparse::{Method, Sparse, SparseBackend};
use monolayer_suite::{Arrays, Case, digest, reference};

use crate::passes::checked;

/// Rows, features, words drawn for a row, and outputs.
const SHAPES: [[usize; 4]; 3] =
    [[25_000, 75_000, 200, 1], [25_000, 1_500_000, 450, 1], [20_000, 170_000, 200, 20]];

pub fn bench(criterion: &mut Criterion) {
    for [rows, width, words, outputs] in SHAPES {
        let made = LazyCell::new(|| {
            let parameters = Case::new(1, width, outputs).generate::<f64>().parameters;
            (Arrays::<f64>::text(rows, width, words, 0), Case::new(rows, 1, outputs).generate(), parameters)
        });
        let sparse =
            |threads| Sparse::new(made.0.compressed(), Level::new(), Threads::new(NonZero::new(threads)));
        let pass = |method, threads| {
            let data = Data { features: Features { values: &[], width, shift: None }, ..made.1.data() };
            let (mut backend, parameters) =
                (SparseBackend::new(sparse(threads), &reference().kernels, data, method), &made.2);
            move |sums: &mut Sums<f64>| {
                backend.pass(parameters, Rows::Span(0, rows), Want::Both, sums).expect("it runs")
            }
        };
        let expected = LazyCell::new(|| {
            let mut sums = Sums::default();
            pass(Method::Plain, 1)(&mut sums);
            sums.finish();
            digest(&sums)
        });
        let mut group = crate::group(criterion, "sparse", &format!("{rows}x{width}x{outputs}"));
        for threads in [1, crate::cores()] {
            let name = format!("pass on {threads} thread(s)");
            crate::time(&mut group, &name, || checked(&expected, pass(Method::Tuned, threads)));
        }
        group.bench_function("check, plan and statistics", |bencher| {
            LazyCell::force(&made);
            bencher.iter(|| sparse(crate::cores()).moments(None, Rows::Span(0, rows)));
        });
    }
    for (rows, width) in [(72, 7_129), (500_000, 128), (1_000_000, 4)] {
        let (pass, threads) =
            (LazyCell::new(|| Case::new(rows, width, 1).generate::<f64>()), Threads::new(None));
        crate::group(criterion, "statistics", &format!("{rows}x{width}")).bench_function(
            "dense",
            |bencher| {
                let values = &pass.values;
                bencher.iter(|| Moments::of::<f64, f64>(values, width, None, Rows::Span(0, rows), &threads));
            },
        );
    }
}
