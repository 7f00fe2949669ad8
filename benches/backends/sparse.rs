//! Compressed rows: a pass, the plan that it needs, and column statistics in both layouts.

use std::cell::LazyCell;
use std::num::NonZero;

use bench_report::Work;
use criterion::Criterion;
use monolayer::random::Random;
use monolayer::{Dataset, Label, Matrix, Target};
use monolayer_core::{Backend, Data, Features, Moments, Rows, Sums, Want};
use monolayer_parallel::Threads;
use monolayer_sparse::{Method, Sparse, SparseBackend};
use monolayer_suite::{Arrays, Case, digest};

use crate::machine::{cores, level};
use crate::passes::{checked, per_sample, reference};
use crate::timing::group;

/// Rows, features, words drawn for a row, and outputs.
const SHAPES: [[usize; 4]; 3] =
    [[25_000, 75_000, 200, 1], [25_000, 1_500_000, 450, 1], [20_000, 170_000, 200, 20]];
/// A value and its column.
pub const ENTRY_BYTES: usize = size_of::<f64>() + size_of::<u32>();

fn open(arrays: &Arrays<f64>, threads: usize) -> Sparse<'_, f64> {
    Sparse::new(arrays.compressed(), level(), Threads::new(NonZero::new(threads)))
}

pub fn passes(criterion: &mut Criterion) {
    for [rows, width, words, outputs] in SHAPES {
        let made = LazyCell::new(|| {
            let parameters = Case::new(1, width, outputs).generate::<f64>().parameters;
            (Arrays::<f64>::text(rows, width, words, 0), Case::new(rows, 1, outputs).generate(), parameters)
        });
        let pass = |method, threads| {
            let data = Data { features: Features { values: &[], width, shift: None }, ..made.1.data() };
            let (mut backend, parameters) =
                (SparseBackend::new(open(&made.0, threads), &per_sample().kernels, data, method), &made.2);
            move |sums: &mut Sums<f64>| {
                backend.pass(parameters, Rows::Span(0, rows), Want::Both, sums).expect("it runs")
            }
        };
        let reference = LazyCell::new(|| {
            let entries = made.0.values.len();
            let work = Work { bytes: entries * ENTRY_BYTES, multiply_adds: 2 * entries * outputs, passes: 1 };
            reference(work, pass(Method::Plain, 1))
        });
        let mut group = group(criterion, "sparse", &format!("{rows}x{width}x{outputs}"));
        for (name, threads) in [("planned", 1), ("parallel(planned)", cores())] {
            group.time(name, threads, || checked(&reference, pass(Method::Tuned, threads)));
        }
        group.finish::<f64>(|| &reference);
    }
}

/// What comes before the first pass. The digest is of the columns' means, and one thread gives the reference.
pub fn set_up(criterion: &mut Criterion) {
    let mut time = |name: String, moments: &dyn Fn(usize) -> Moments| {
        let of_means = |threads| digest(&Sums { loss: 0.0, gradient: moments(threads).mean });
        group(criterion, "set-up", &name)
            .time("parallel", cores(), || (|| moments(cores()), Some([1, cores()].map(of_means))));
    };
    for [rows, width, words, _] in SHAPES {
        let arrays = LazyCell::new(|| Arrays::<f64>::text(rows, width, words, 0));
        time(format!("checks, plan and statistics of sparse {rows}x{width}"), &|threads| {
            open(&arrays, threads).moments(None, Rows::Span(0, rows))
        });
    }
    for (rows, width) in [(72, 7_129), (500_000, 128), (1_000_000, 4)] {
        let pass = LazyCell::new(|| Case::new(rows, width, 1).generate::<f64>());
        time(format!("statistics of {rows}x{width}"), &|threads| {
            let threads = Threads::new(NonZero::new(threads));
            Moments::of::<f64, f64>(&pass.values, width, None, Rows::Span(0, rows), &threads)
        });
    }
}

/// Rows of unit length, like the tf-idf of reviews, in two classes that one word in ten has a bearing on.
pub struct Reviews {
    arrays: Arrays<f64>,
    codes: Vec<u32>,
    labels: [Label; 2],
}

impl Reviews {
    pub fn new(rows: usize, width: usize) -> Self {
        let (mut arrays, mut random) = (Arrays::<f64>::text(rows, width, 200, 0), Random::new(1));
        let truth: Vec<_> =
            (0..width).map(|_| if random.below(10) == 0 { 10.0 * random.normal() } else { 0.0 }).collect();
        let mut scores = Vec::new();
        for span in arrays.starts.windows(2).map(|ends| ends[0] as usize..ends[1] as usize) {
            let (values, columns) = (&mut arrays.values[span.clone()], &arrays.columns[span]);
            let length = values.iter().map(|value| value * value).sum::<f64>().sqrt();
            values.iter_mut().for_each(|value| *value /= length);
            let terms = values.iter().zip(columns).map(|(value, &column)| value * truth[column as usize]);
            scores.push(terms.sum::<f64>() + random.normal());
        }
        let mean = scores.iter().sum::<f64>() / rows as f64;
        let codes = scores.iter().map(|&score| u32::from(score > mean)).collect();
        Self { arrays, codes, labels: [0, 1].map(Label::Integer) }
    }

    pub fn data(&self) -> Dataset<'_> {
        let Arrays { values, columns, starts, width } = &self.arrays;
        let matrix =
            Matrix::sparse(&values[..], &columns[..], &starts[..], *width).expect("canonical arrays");
        Dataset::new(matrix, Target::Classes { codes: &self.codes, labels: &self.labels })
    }
}
