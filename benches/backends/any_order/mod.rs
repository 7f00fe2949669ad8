//! What identical bits cost: `simd` against itself with every promise about order dropped, on one thread.

mod pass;
mod products;

use std::cell::LazyCell;
use std::hint::black_box;

use criterion::Criterion;
use monolayer_core::{Float, Scratch, Sums};
use monolayer_suite::{Case, Pass};

use self::pass::Choices;
use crate::passes::{checked, generate, name, on, tuned};
use crate::timing::{group, repeat};

/// Three shapes in cache, three that are bound by memory, and two by arithmetic.
const SHAPES: [[usize; 3]; 8] = [
    [150, 4, 3],
    [2048, 32, 1],
    [2048, 64, 3],
    [1_048_576, 32, 1],
    [65_536, 512, 1],
    [524_288, 64, 3],
    [30_000, 784, 10],
    [2048, 768, 100],
];

pub fn bench(criterion: &mut Criterion) {
    for [rows, features, outputs] in SHAPES {
        compare::<f32>(criterion, Case::new(rows, features, outputs));
        compare::<f64>(criterion, Case::new(rows, features, outputs));
    }
}

fn compare<T: Float>(criterion: &mut Criterion, case: Case) {
    let made = LazyCell::new(|| generate::<T>(case));
    let mut group = group(criterion, "order", &name::<T>(case));
    group.time("simd", 1, || checked(&made.1, on(&tuned(1), &made.0)));
    group.time("any order", 1, || (quickest(&made.0), None));
    group.finish::<T>(|| &made.1);
}

/// The pass with the choices that suit this shape on this machine, where `simd` has only its rules.
fn quickest<T: Float>(numbers: &Pass<T>) -> impl FnMut() {
    const ROUNDS: usize = 4;

    let (data, expected) = (numbers.data(), numbers.sums(&tuned(1)));
    let (mut scratch, mut sums) = (Scratch::default(), Sums::default());
    let mut run = move |choices, sums: &mut Sums<T>| {
        pass::pass(&data, &numbers.parameters, choices, &mut scratch, sums)
    };
    let repeats = 1 + (1 << 23) / (numbers.values.len() * numbers.case.outputs) as u64;
    let mut best = Choices::AS_SIMD;
    for alternatives in [Choices::other_products, Choices::other_heights] {
        let mut tried: Vec<_> =
            alternatives(best, numbers.case).into_iter().map(|it| (it, f32::MAX)).collect();
        for _ in 0..ROUNDS {
            for (choices, least) in &mut tried {
                *least = least.min(repeat(repeats, || run(*choices, &mut sums)).as_secs_f32());
                assert_near(&sums, &expected);
            }
        }
        best = tried.iter().min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are choices").0;
    }
    println!("any order takes {best:?}");
    move || run(best, black_box(&mut sums))
}

/// Its bits are its own, so it can only be asked to come near.
fn assert_near<T: Float>(found: &Sums<T>, expected: &Sums<T>) {
    let tolerance = T::EPSILON.sqrt();
    let largest = expected.gradient.iter().fold(0.0, |most: f64, sum| most.max(sum.widen().abs()));
    let is_near = |(a, b): (&T, &T)| (a.widen() - b.widen()).abs() < tolerance * largest;
    let are_near = found.gradient.len() == expected.gradient.len()
        && found.gradient.iter().zip(&expected.gradient).all(is_near);
    assert!(are_near && (found.loss / expected.loss - 1.0).abs() < tolerance, "the unordered pass is wrong");
}
