//! Every back end returns the plain loop's bits, for every kind of request.

use std::sync::Arc;

use monolayer::Engine;
use monolayer_core::order::{BLOCK, RUN, STRANDS};
use monolayer_core::tree::Partial;
use monolayer_core::{
    Data, Features, Float, Kernel, Kernels, Loss, Product, Rows, Scratch, Step, Sums, Want,
    descend_by_passes, gram,
};
use monolayer_suite::{Case, Contender, Pass, contenders, first_difference, losses, reference, threaded};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

on_cpu_and_gpu!(
    rows_on_both_sides_of_each_lane_tile_and_block,
    features_on_both_sides_of_each_lane_strand_tile_and_run,
    outputs_on_both_sides_of_each_panel,
    rows_that_end_the_matrix_part_way_through_a_vector,
    every_model_with_every_option,
    shapes_with_many_tiles_many_blocks_or_too_few_blocks_for_the_threads,
    gram_matrices_and_steps,
    a_step_on_one_row_is_a_pass_and_an_update,
    a_row_outside_the_request_is_never_used,
    any_shape,
);

/// The losses, then the gradients, of several requests to one back end, which must not leak into each other.
fn passes<T: Float>(pass: &Pass<T>, engine: &Engine) -> Vec<f64> {
    let (_, mut backend) = engine.open(pass.data()).unwrap();
    let (rows, mut sums, mut found) = (pass.rows(), Sums::default(), Vec::new());
    let later_rows = rows.part(rows.count() * 2 / 3, rows.count());
    for (rows, want) in [(rows, Want::Both), (later_rows, Want::Loss), (later_rows, Want::Gradient)] {
        backend.pass(&pass.parameters, rows, want, &mut sums).unwrap();
        sums.finish();
        found.extend((want != Want::Gradient).then_some(sums.loss));
        found.extend(sums.gradient.iter().filter(|_| want != Want::Loss).map(|sum| sum.widen()));
    }
    found
}

/// A Gram matrix, which takes in predictions, and the weights after an epoch of small batches.
fn gram_and_steps<T: Float>(pass: &Pass<T>, engine: &Engine) -> Vec<f64> {
    let Case { rows, features, seed, .. } = pass.case;
    let (_, mut backend) = engine.open(pass.data()).unwrap();
    let scale: Vec<T> = (0..features).map(|column| T::narrow(1.0 / (1 + column % 7) as f64)).collect();
    let widened = |values: &[T]| values.iter().map(|value| value.widen()).collect::<Vec<_>>();
    let (centre, at) = (widened(&pass.values[..features]), Some(widened(&pass.parameters)));
    let (block_stride, in_f64) = (1 + seed as usize % 2, seed % 3 == 0);
    let request = gram::Request { centre, scale: widened(&scale), at, block_stride, in_f64 };
    let mut found = backend.gram(&request, pass.rows()).unwrap();
    let [rate, keep, threshold] = [0.01, 0.999, 1e-4 * (seed % 2) as f64].map(T::narrow);
    let step = Step { rate, scale, keep, threshold, bias: true };
    for batch_size in [1, 2, 3, 17, 300] {
        let order: Vec<u32> = (0..rows.min(8 * batch_size)).map(|index| (index * 7 % rows) as u32).collect();
        let mut parameters = pass.parameters.clone();
        backend.descend(&mut parameters, &order, batch_size, &step).unwrap();
        found.extend(widened(&parameters));
    }
    found.iter().map(|value| value.widen() + 0.0).collect()
}

fn compare<T: Float>(backends: &[Contender], case: Case, run: fn(&Pass<T>, &Engine) -> Vec<f64>) {
    let pass = case.generate::<T>();
    let expected = run(&pass, &reference());
    for contender in backends {
        if let Some(difference) = first_difference(&expected, &run(&pass, &contender.engine)) {
            panic!("{}, {}, {case:?}: {difference}", contender.name, T::NAME);
        }
    }
}

fn compare_passes(backends: &[Contender], case: Case) {
    compare::<f32>(backends, case, passes);
    compare::<f64>(backends, case, passes);
}

fn around(boundaries: &[usize]) -> impl Iterator<Item = usize> {
    boundaries.iter().flat_map(|&boundary| [boundary - 1, boundary, boundary + 1])
}

fn rows_on_both_sides_of_each_lane_tile_and_block(backends: &[Contender]) {
    let boundaries = [2, 4, 8, 16, 32, 64, 128, BLOCK, 2 * BLOCK, 3 * BLOCK, 4 * BLOCK, 7 * BLOCK];
    for (variant, rows) in around(&boundaries).enumerate() {
        compare_passes(backends, Case::varied(rows, 3, 3, variant));
        compare_passes(backends, Case::varied(rows, 19, 1, variant));
    }
}

fn features_on_both_sides_of_each_lane_strand_tile_and_run(backends: &[Contender]) {
    for (variant, features) in
        around(&[2, 4, 8, STRANDS, 24, 32, 48, 64, 80, 96, 112, 128, RUN, 2 * RUN]).enumerate()
    {
        compare_passes(backends, Case::varied(35, features, 1, variant));
        compare_passes(backends, Case::varied(35, features, 2 + variant % 6, variant));
    }
}

fn outputs_on_both_sides_of_each_panel(backends: &[Contender]) {
    for (variant, outputs) in (1..=13).chain(around(&[18, 24, 64])).enumerate() {
        compare_passes(backends, Case::varied(70, 21, outputs, variant));
    }
}

fn rows_that_end_the_matrix_part_way_through_a_vector(backends: &[Contender]) {
    for (rows, outputs) in
        [1, 2, 16, 17, 32].into_iter().flat_map(|rows| [1, 3, 26].map(|outputs| (rows, outputs)))
    {
        compare_passes(backends, Case::new(rows, STRANDS + 1, outputs));
        compare_passes(backends, Case::new(rows, RUN + 3, outputs));
    }
}

fn every_model_with_every_option(backends: &[Contender]) {
    for (outputs, options) in [(1, 16), (3, 8)] {
        for (loss, flags) in
            losses(outputs).into_iter().flat_map(|loss| (0..options).map(move |flags| (loss, flags)))
        {
            let [weighted, shifted, picked, offset] = [1, 2, 4, 8].map(|bit| flags & bit != 0);
            let case = Case { loss, weighted, shifted, picked, offset, ..Case::new(BLOCK + 9, 17, outputs) };
            compare_passes(backends, case);
        }
    }
}

fn shapes_with_many_tiles_many_blocks_or_too_few_blocks_for_the_threads(backends: &[Contender]) {
    for (variant, (rows, features, outputs)) in
        [(300, 700, 1), (270, 470, 3), (140, 520, 26), (20, 2100, 2), (9, 230, 75), (129 * BLOCK + 1, 1, 1)]
            .into_iter()
            .enumerate()
    {
        compare_passes(backends, Case::new(rows, features, outputs));
        compare::<f32>(backends, Case::varied(rows, features, outputs, variant + 3), passes);
    }
}

fn gram_matrices_and_steps(backends: &[Contender]) {
    let shapes = [
        (1, 1, 1),
        (700, 5, 3),
        (530, 16, 1),
        (40, 23, 11),
        (20, 191, 1),
        (20, 192, 2),
        (9, 300, 5),
        (9, 530, 2),
    ];
    for (variant, (rows, features, outputs)) in shapes.into_iter().enumerate() {
        compare::<f32>(backends, Case::varied(rows, features, outputs, variant), gram_and_steps);
        compare::<f64>(backends, Case::varied(rows, features, outputs, variant + 5), gram_and_steps);
    }
}

fn a_step_on_one_row_is_a_pass_and_an_update(backends: &[Contender]) {
    for (variant, (features, outputs)) in
        [(3, 1), (21, 1), (270, 3), (7, 9), (19, 35), (530, 70)].into_iter().enumerate()
    {
        let mut pass =
            Case { shifted: false, ..Case::varied(20, features, outputs, variant) }.generate::<f32>();
        // The two round their products at different points, so the factors are powers of two.
        pass.values.iter_mut().for_each(|x| *x = f32::from_bits(x.to_bits() >> 23 << 23));
        let scale = (0..features).map(|column| 1.0 / (1 << (column % 3)) as f32).collect();
        let step = Step { rate: 1.0 / 128.0, scale, keep: 0.999, threshold: 1e-4, bias: true };
        let (order, mut expected): (Vec<u32>, _) = ((0..20).rev().collect(), pass.parameters.clone());
        descend_by_passes(&mut *reference().open(pass.data()).unwrap().1, &mut expected, &order, 1, &step)
            .unwrap();
        for contender in backends {
            let mut found = pass.parameters.clone();
            contender.engine.open(pass.data()).unwrap().1.descend(&mut found, &order, 1, &step).unwrap();
            assert_eq!(first_difference(&expected, &found), None, "{}, {:?}", contender.name, pass.case);
        }
    }
}

#[test]
fn a_score_that_only_its_bias_makes_too_large_is_reported() {
    let features = Features { values: &[1.0_f32, 1.0], width: 1, shift: None };
    for contender in contenders() {
        let is_finite = |bias: f32| {
            let (kernel, scratch) = (contender.engine.kernels.get(), &mut Scratch::default());
            kernel.predict(
                &features,
                Loss::Logistic,
                &[f32::MAX, bias],
                features.rows(),
                scratch,
                &mut [0.0; 2],
            )
        };
        assert!(is_finite(0.0) && !is_finite(f32::MAX), "{}", contender.name);
    }
}

fn a_row_outside_the_request_is_never_used(backends: &[Contender]) {
    for (features, outputs) in [(3, 1), (19, 1), (19, 3), (19, 26)] {
        let mut pass = Case { weighted: true, ..Case::new(50, features, outputs) }.generate::<f32>();
        pass.picked = Some((0..21).collect());
        let expected = pass.sums(&reference());
        pass.values[21 * features..].fill(f32::NAN);
        pass.targets[21..].fill(f32::NAN);
        pass.weights.iter_mut().for_each(|weights| weights[21..].fill(f32::NAN));
        for contender in backends {
            let (mut backend, mut sums) = (contender.engine.open(pass.data()).unwrap().1, Sums::default());
            backend.pass(&pass.parameters, Rows::Span(0, 21), Want::Both, &mut sums).unwrap();
            sums.finish();
            assert_eq!(first_difference(&expected.gradient, &sums.gradient), None, "{}", contender.name);
        }
    }
}

fn any_shape(backends: &[Contender]) {
    let config =
        Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    proptest!(config, |(rows in 1..600_usize, features in 1..70_usize, outputs in 1..9_usize, variant in 0..1_usize << 16)| {
        compare_passes(backends, Case::varied(rows, features, outputs, variant));
    });
}

/// Right to rounding, but adds the two halves of a block in place of one chain over it.
struct Halves(Kernels);

impl<T: Float> Kernel<T> for Halves {
    fn block(
        &self,
        data: &Data<T>,
        parameters: &[T],
        rows: Rows,
        want: Want,
        scratch: &mut Scratch<T>,
        sums: &mut Sums<T>,
    ) {
        let (kernel, half, mut second): (Arc<dyn Kernel<T>>, _, _) =
            (self.0.get(), rows.count() / 2, sums.clone());
        kernel.block(data, parameters, rows.part(0, half), want, scratch, sums);
        kernel.block(data, parameters, rows.part(half, BLOCK), want, scratch, &mut second);
        sums.merge(&second);
    }

    fn predict(
        &self,
        x: &Features<T>,
        loss: Loss,
        parameters: &[T],
        rows: Rows,
        scratch: &mut Scratch<T>,
        out: &mut [T],
    ) -> bool {
        self.0.get().predict(x, loss, parameters, rows, scratch, out)
    }

    fn product(&self, product: Product<T>, out: &mut [T], stride: usize) {
        self.0.get().product(product, out, stride);
    }
}

#[test]
fn the_comparison_catches_a_back_end_that_adds_in_another_order() {
    let pass = Case::new(100, 8, 3).generate::<f64>();
    let (expected, found) =
        (passes(&pass, &reference()), passes(&pass, &threaded(Kernels::new(Halves(reference().kernels)), 1)));
    expected.iter().zip(&found).for_each(|(&expected, &found)| crate::assert_near(found, expected, 1e-12));
    assert!(first_difference(&expected, &found).is_some());
}
