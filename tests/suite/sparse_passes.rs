//! Compressed rows return the bits of the dense plain loop, for every kind of request.

use std::num::NonZero;

use monolayer_core::hardware::instruction_sets;
use monolayer_core::order::{BLOCK, RUN, STRANDS};
use monolayer_core::tree::InOrder;
use monolayer_core::{Backend, Float, Moments, Step, Sums, Want, gram};
use monolayer_parallel::Threads;
use monolayer_sparse::{Compressed, Malformed, Method, Owned, Sparse, SparseBackend};
use monolayer_suite::{Arrays, Case, Pass, first_difference, reference, thin};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// The results of passes, a Gram matrix and steps, which must not leak into each other.
fn requests<T: Float>(pass: &Pass<T>, backend: &mut dyn Backend<T>) -> Vec<f64> {
    let Case { rows: count, features, seed, .. } = pass.case;
    let widened = |values: &[T]| values.iter().map(|value| value.widen() + 0.0).collect::<Vec<_>>();
    let (rows, mut sums, mut found) = (pass.rows(), Sums::default(), Vec::new());
    let later_rows = rows.part(count * 2 / 3, count);
    for (rows, want) in [(rows, Want::Both), (later_rows, Want::Loss), (later_rows, Want::Gradient)] {
        backend.pass(&pass.parameters, rows, want, &mut sums).unwrap();
        found.extend((want != Want::Gradient).then_some(sums.loss + 0.0));
        found.extend(widened(if want == Want::Loss { &[] } else { &sums.gradient }));
    }
    let scale: Vec<T> = (0..features).map(|column| T::narrow(1.0 / (1 + column % 7) as f64)).collect();
    if count * features * features < 1 << 26 {
        let centre = (0..features).map(|column| if column % 29 < 2 { 0.3 } else { 0.0 }).collect();
        let (at, block_stride, in_f64) =
            (Some(widened(&pass.parameters)), 1 + seed as usize % 2, seed % 3 == 0);
        let request = gram::Request { centre, scale: widened(&scale), at, block_stride, in_f64 };
        found.extend(backend.gram(&request, rows).unwrap());
    }
    let penalty = 1e-4 * (seed % 3) as f64;
    let rate = if pass.case.loss.power().is_some() { 1e-7 } else { 0.01 };
    let [rate, keep, threshold] = [rate, 1.0 - penalty, penalty * (seed % 2) as f64].map(T::narrow);
    let step = Step { rate, scale, keep, threshold, bias: true };
    for batch_size in [1, 3, 300] {
        let order: Vec<u32> =
            (0..count.min(4 * batch_size)).map(|index| (index * 7 % count) as u32).collect();
        let mut parameters = pass.parameters.clone();
        backend.descend(&mut parameters, &order, batch_size, &step).unwrap();
        found.extend(widened(&parameters));
    }
    found
}

fn statistics(moments: Moments) -> Vec<f64> {
    let counts = moments.non_zeros.iter().map(|column| column.weight);
    let all = counts.chain(moments.mean).chain(moments.squares).chain([moments.weight]);
    all.map(|value| value + 0.0).collect()
}

fn compare_in<T: Float>(case: Case, density: f64) {
    let mut pass = case.generate::<T>();
    let has_only_ones = case.seed % 5 == 4;
    if has_only_ones {
        pass.values.fill(T::ONE);
    }
    thin(&mut pass.values, case.features, density, case.seed);
    if case.seed.is_multiple_of(2) {
        let unshifted = |column: usize| column % 29 > 2;
        pass.shift
            .iter_mut()
            .flatten()
            .enumerate()
            .filter(|(j, _)| unshifted(*j))
            .for_each(|(_, shift)| *shift = T::ZERO);
    }
    let arrays = Arrays::of(&pass.values, case.features);
    let (columns, starts): (Vec<i64>, Vec<i64>) = (
        arrays.columns.iter().map(|&j| j.into()).collect(),
        arrays.starts.iter().map(|&i| i.into()).collect(),
    );
    let without_zeros =
        Owned::canonical(Some(&arrays.values), columns[..].into(), starts[..].into(), arrays.width).unwrap();
    let wide =
        Compressed::new(Some(&arrays.values), columns[..].into(), starts[..].into(), arrays.width).unwrap();
    let matrices = [arrays.compressed(), wide, without_zeros.borrowed()];

    let weights = pass.weights.as_deref();
    let mut expected = requests(&pass, &mut *reference().open(pass.data()).unwrap().1);
    expected.extend(statistics(Moments::of(&pass.values, case.features, weights, pass.rows(), &InOrder)));
    let sets = instruction_sets().into_iter().cycle().skip(case.seed as usize);
    let ways =
        [(Method::Plain, 1), (Method::Tuned, 1), (Method::Tuned, 2), (Method::Tuned, 3), (Method::Tuned, 7)];
    for (((method, threads), (set, level)), matrix) in ways.into_iter().zip(sets).zip(matrices.iter().cycle())
    {
        let mut sparse = Sparse::new(*matrix, level, Threads::new(NonZero::new(threads)).eager());
        sparse.is_planned = method == Method::Tuned && threads != 3;
        let mut found = requests(
            &pass,
            &mut SparseBackend::new(sparse.clone(), &reference().kernels, pass.data(), method),
        );
        found.extend(statistics(sparse.moments(weights, pass.rows())));
        if let Some(difference) = first_difference(&expected, &found) {
            panic!(
                "{method:?} on {set}, {threads} thread(s), {}, {density}, {case:?}: {difference}",
                T::NAME
            );
        }
    }
}

/// The model and the options are taken from the bits of `variant`.
fn compare(rows: usize, features: usize, outputs: usize, density: f64, variant: usize) {
    let case = Case::varied(rows, features, outputs, variant);
    compare_in::<f32>(case, density);
    compare_in::<f64>(case, density);
}

fn around(boundaries: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    boundaries.iter().flat_map(|&boundary| [boundary - 1, boundary, boundary + 1]).enumerate()
}

#[test]
fn rows_on_both_sides_of_each_block() {
    for (variant, rows) in around(&[2, 16, BLOCK, 2 * BLOCK, 3 * BLOCK, 7 * BLOCK]) {
        compare(rows, 40, 1 + variant % 2, 0.003, variant);
    }
}

#[test]
fn features_and_outputs_on_both_sides_of_each_strand_run_and_vector() {
    for (variant, features) in around(&[2, STRANDS, RUN, 2 * RUN]) {
        compare(35, features, 1, 0.3, variant);
        compare(35, features, [2, 7, 8, 9, 17][variant % 5], 0.1, variant);
    }
}

#[test]
fn many_tiles_many_panels_and_a_gram_matrix_in_parts() {
    compare(300, 34_000, 1, 0.002, 0);
    compare(40, 34_000, 3, 0.002, 4);
    compare(40, 1_100, 1, 0.02, 3);
    compare(2 * 65_536 + 300, 17, 1, 0.001, 1);
    compare(8 * 65_536 + 1, 2, 2, 0.001, 0);
}

#[test]
fn any_shape() {
    let config =
        Config { cases: 24, rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..Config::default() };
    proptest!(config, |(rows in 1..3000_usize, features in 1..70_usize, outputs in 1..4_usize, rarity in 0..12, variant in 0..1000_usize)| {
        compare(rows, features, outputs, 1.0 / f64::from(1 << rarity), variant);
    });
}

#[test]
fn broken_arrays_are_refused_with_their_place() {
    let refusal = |columns: &[i32], starts: &[i32]| {
        Compressed::new(Some(&[1.0; 3][..]), columns.into(), starts.into(), 4).unwrap_err()
    };
    assert_eq!(refusal(&[0, 1], &[0, 2]), Malformed::Lengths { indices: 2, values: 3 });
    assert_eq!(refusal(&[0, 1, 2], &[]), Malformed::NoPointers);
    assert_eq!(refusal(&[0, 1, 2], &[0, 2, 1]), Malformed::Pointers { row: 1, start: 2, end: 1, entries: 3 });
    assert_eq!(refusal(&[0, 1, 2], &[0, 4]), Malformed::Pointers { row: 0, start: 0, end: 4, entries: 3 });
    assert_eq!(refusal(&[0, 1, 2], &[-1, 3]), Malformed::Pointers { row: 0, start: -1, end: 3, entries: 3 });
    assert_eq!(refusal(&[0, 1, 4], &[0, 1, 3]), Malformed::Index { row: 1, index: 4, width: 4 });
    assert_eq!(refusal(&[1, 0, -2], &[0, 2, 3]), Malformed::Index { row: 1, index: -2, width: 4 });
    assert_eq!(refusal(&[3, 1, 1], &[0, 1, 3]), Malformed::Unsorted { row: 1 });
}

#[test]
fn repeated_columns_add_up_in_the_order_given() {
    let (values, columns, starts) = ([1e16, 5.0, 1.0, -1e16, 2.0, 3.0], [2, 0, 2, 2, 2, 1], [0, 5, 5, 6]);
    let owned = Owned::canonical(Some(&values[..]), columns[..].into(), starts[..].into(), 3).unwrap();
    let rows: Vec<Vec<_>> = (0..3).map(|row| owned.borrowed().row(row).collect()).collect();
    assert_eq!(rows, [vec![(0, 5.0), (2, 2.0)], vec![], vec![(1, 3.0)]]);
}
