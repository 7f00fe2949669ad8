//! Inputs on which trainers are known to go quietly wrong.

use monolayer::random::Random;
use monolayer::{Dataset, Error, Init, Loss, Matrix, Model, Scale, Settings, Solver};
use monolayer_suite::Sample;

use crate::fits::copy;
use crate::{assert_near, converged, descent, unscaled};

fn unpenalised(scale: Scale) -> Settings {
    Settings { l2: Some(0.0), scale, ..Settings::default() }
}

const SCALES: [Scale; 2] = [Scale::Standard, Scale::None];

#[test]
fn timestamps_keep_their_slope() {
    let ticks = || (0..=20_000).map(f64::from);
    let sample = Sample::of_values(
        ticks().map(|tick| 1.7e12 + tick).collect(),
        1,
        ticks().map(|tick| 0.002 * tick).collect(),
    );
    let (narrowed, origin) = monolayer::narrow(&sample.values, 1).unwrap();
    let single = Matrix::new(&narrowed[..], 1).unwrap().with_origin(&origin).unwrap();
    for (matrix, digits) in [(sample.data().matrix, 1e-10), (single, 1e-5)] {
        for scale in SCALES {
            let model = converged(&Dataset { matrix, ..sample.data() }, &unpenalised(scale)).model;
            assert_near(model.weights[0][0], 0.002, 0.002 * digits);
            assert_near(model.predictor().predict(matrix).unwrap()[5000], 10.0, 1e-4);
        }
    }
}

#[test]
fn the_units_of_columns_do_not_matter() {
    for classes in [0, 2, 3] {
        let mut plain = Sample::correlated(500, 4, classes, 0);
        // Coarse enough to survive the offset in f32.
        plain.values.iter_mut().for_each(|value| *value = (*value * 256.0).round() / 256.0);
        let least = converged(&plain.data(), &unpenalised(Scale::None)).objective;
        let mut odd = plain.clone();
        for row in odd.values.chunks_mut(4) {
            (row[0], row[1], row[2], row[3]) = (row[0] + 1e4, row[1] * 1e4, row[2] * 1e-25, row[3] * 1e25);
        }
        for scale in SCALES {
            assert_near(converged(&odd.data(), &unpenalised(scale)).objective, least, 1e-6 * least);
            assert_near(
                converged(&odd.clone().narrowed().data(), &unpenalised(scale)).objective,
                least,
                1e-4 * least,
            );
        }
    }
}

#[test]
fn the_units_of_targets_and_row_weights_do_not_matter_in_f32() {
    let plain = Sample::correlated(500, 3, 0, 0).narrowed();
    let expected = converged(&plain.data(), &Settings::default()).model.weights[0][0];
    for (unit, offset, weight) in [(1e-30, 0.0, 1e-50), (1e30, 0.0, 1e50), (1.0, 1e9, 1.0)] {
        let odd =
            Sample { targets: plain.targets.iter().map(|y| y * unit + offset).collect(), ..plain.clone() };
        let fit = converged(&Dataset { weights: Some(&[weight; 500]), ..odd.data() }, &Settings::default());
        assert_near(fit.model.weights[0][0] / unit, expected, 1e-5);
        assert_near(crate::models::loss(&fit.model, &odd.data()), 2.0 * fit.objective, 1e-4 * fit.objective);
    }
}

#[test]
fn a_constant_column_gets_no_weight_and_a_tiny_one_is_used() {
    let values = (0..700).flat_map(|row| [0.1, f64::from(row % 13) * 1e-12]).collect();
    let sample = Sample::of_values(values, 2, (0..700).map(|row| f64::from(row % 13) * 3.0 + 1.0).collect());
    for (sample, scale) in
        [sample.clone(), sample.narrowed()].iter().flat_map(|sample| SCALES.map(|scale| (sample, scale)))
    {
        let model = converged(&sample.data(), &unpenalised(scale)).model;
        assert_eq!(model.weights[0][0], 0.0);
        assert_near(model.weights[0][1], 3e12, 3e6);
    }
}

#[test]
fn the_dead_dimensions_of_an_embedding_do_not_stop_an_f32_fit() {
    let plain = Sample::correlated(500, 4, 3, 0);
    let mut faint = plain.clone();
    faint.values.iter_mut().step_by(4).for_each(|value| *value *= 1e-33);
    let least = converged(&plain.data(), &Settings::default()).objective;
    assert_near(
        converged(&faint.clone().narrowed().data(), &Settings::default()).objective,
        least,
        1e-4 * least,
    );
    let least = converged(&faint.data(), &unscaled()).objective;
    assert_near(converged(&faint.clone().narrowed().data(), &unscaled()).objective, least, 1e-4 * least);

    faint.values.iter_mut().step_by(4).for_each(|value| *value *= 1e-7);
    let fit = converged(&faint.narrowed().data(), &Settings::default());
    assert!(
        fit.vanishing == [0] && fit.model.weights[0][0] == 0.0 && fit.warnings()[0].contains("feature 1")
    );
}

#[test]
fn dependent_columns_share_their_weight() {
    let mut random = Random::new(0);
    let x: Vec<f64> = (0..200).map(|_| random.normal()).collect();
    let sample = Sample::of_values(
        x.iter().flat_map(|&x| [x, x + 2.0]).collect(),
        2,
        x.iter().map(|x| 4.0 * x + 1.0).collect(),
    );
    for (sample, tolerance) in [(sample.clone(), 1e-6), (sample.narrowed(), 0.05)] {
        let model = converged(&sample.data(), &Settings::default()).model;
        model.weights[0].iter().for_each(|&weight| assert_near(weight, 2.0, tolerance));
    }
    // With no scaling it is the least-norm solution in the input's units.
    let doubled = Sample::of_values(
        x.iter().flat_map(|&x| [x, 2.0 * x]).collect(),
        2,
        x.iter().map(|x| 5.0 * x).collect(),
    );
    let weights = converged(&doubled.data(), &unscaled()).model.weights.remove(0);
    weights.iter().zip([1.0, 2.0]).for_each(|(&found, expected)| assert_near(found, expected, 1e-6));
}

/// The objective of an `f32` fit over that of the same numbers in `f64`.
fn excess_in_f32(sample: Sample, settings: &Settings) -> f64 {
    let single = sample.clone().narrowed();
    let double = Sample { values: single.single.iter().map(|&x| x.into()).collect(), ..sample };
    let start = Init::Model(converged(&single.data(), settings).model.into());
    // No step is taken, which leaves the objective of the `f32` fit's weights, in `f64`.
    let unmoved = Settings {
        init: start,
        epochs: Some(1),
        learning_rate: Some(1e-300),
        solver: Solver::Gd,
        ..settings.clone()
    };
    monolayer::fit(&double.data(), &unmoved).unwrap().objective
        / converged(&double.data(), settings).objective
        - 1.0
}

#[test]
fn nearly_equal_f32_columns_reach_the_optimum() {
    for seed in 0..8 {
        let mut random = Random::new(seed);
        let units: Vec<f64> = (0..30).map(|column| [1e-4, 1e-2, 1.0, 1e2, 1e4][column % 5]).collect();
        let (mut values, mut targets) = (Vec::new(), Vec::new());
        for _ in 0..300 {
            let (common, own): (_, Vec<f64>) =
                (random.normal(), units.iter().map(|_| random.normal()).collect());
            values.extend(own.iter().zip(&units).map(|(own, unit)| (3.0 + common + 3e-4 * own) * unit));
            targets.push(4.0 * own.iter().step_by(2).sum::<f64>() + random.normal());
        }
        let excess = excess_in_f32(Sample::of_values(values, 30, targets), &unpenalised(Scale::None));
        assert!(excess < 1e-4, "seed {seed} is {excess:e} above the optimum");
    }
}

#[test]
fn nearly_equal_columns_with_a_sharp_boundary_reach_the_optimum() {
    for seed in 0..4 {
        let (mut random, mut values, mut codes) = (Random::new(seed), Vec::new(), Vec::new());
        for _ in 0..12_000 {
            let common = random.normal();
            values.extend(
                (0..30).map(|column| (common + 3e-4 * random.normal()) * [1e-2, 1.0, 1e4][column % 3]),
            );
            codes.push(u32::from(20.0 * common > random.normal()));
        }
        let excess =
            excess_in_f32(Sample::of_classes(values, 30, codes), &Settings { l2: Some(1e-4), ..unscaled() });
        assert!(excess < 1e-4, "seed {seed} is {excess:e} above the optimum");
    }
}

#[test]
fn a_slight_penalty_on_separable_f32_classes_is_still_minimised() {
    for classes in [2, 3] {
        let settings = Settings { l2: Some(1e-9), ..unscaled() };
        let excess = excess_in_f32(Sample::correlated(20, 30, classes, 0), &settings);
        assert!(excess < 1e-4, "{classes} classes are {excess:e} above the optimum");
    }
}

#[test]
fn more_features_than_rows_give_small_weights_and_an_exact_fit() {
    for (width, scale) in
        [(60, Scale::Standard), (60, Scale::None), (5000, Scale::Standard), (5000, Scale::None)]
    {
        let sample = Sample::correlated(20, width, 0, 0);
        let fit = converged(&sample.data(), &unpenalised(scale));
        assert!(
            fit.objective < 1e-20 && fit.model.weights[0].iter().all(|weight| weight.abs() < 2.0),
            "{}",
            fit.objective
        );
    }
}

#[test]
fn separable_classes_give_finite_weights_and_a_note() {
    let pair = Sample::of_classes(vec![0.0, 1.0], 1, vec![0, 1]);
    for sample in [pair.clone(), pair.narrowed(), Sample::read("data/wine.csv", true)] {
        let fit = converged(&sample.data(), &unpenalised(Scale::Standard));
        assert!(fit.warnings()[0].contains("separable"));
        assert_eq!(fit.model.predictor().classes(sample.data().matrix).unwrap(), sample.codes);
    }
    // Only setosa is separable from the other two.
    let iris = crate::iris();
    assert!(converged(&iris.data(), &unpenalised(Scale::None)).separable);
    let overlapping = Sample::of_classes(iris.values[200..].to_vec(), 4, iris.codes[..100].to_vec());
    assert!(converged(&overlapping.data(), &unpenalised(Scale::None)).warnings().is_empty());
}

#[test]
fn descent_gets_out_of_a_concave_or_saturated_start() {
    let sample = Sample::read("tests/cases/blobs.csv", true);
    for (loss, weight) in [(Loss::SigmoidMse, -1.5), (Loss::SigmoidMse, -4.0), (Loss::Logistic, -500.0)] {
        let start = Model::new(loss, sample.labels.clone(), vec![vec![weight; 2]], vec![0.0]).unwrap();
        let settings = Settings { model: Some(loss), l2: Some(1e-3), ..unscaled() };
        let least = converged(&sample.data(), &settings).objective;
        assert_near(
            converged(&sample.data(), &Settings { init: Init::Model(start.into()), ..settings }).objective,
            least,
            1e-6 * least,
        );
    }
}

#[test]
fn divergence_names_the_epoch_and_a_step_that_works() {
    let sample = Sample::of_values(vec![100.0, 200.0], 1, vec![1.0, 2.0]);
    for (rate, batch_size, last_epoch) in
        [(0.01, None, 1), (1e-4, None, 10), (1e300, None, 1), (0.01, Some(1), 1)]
    {
        let settings =
            |rate| Settings { learning_rate: Some(rate), scale: Scale::None, batch_size, ..descent(100) };
        let error = monolayer::fit(&sample.data(), &settings(rate)).unwrap_err();
        let Error::Diverged { epoch, suggested, .. } = error else { panic!("{error}") };
        assert!(epoch <= last_epoch && error.to_string().contains(&format!("epoch {epoch}")), "{error}");
        assert!(monolayer::fit(&sample.data(), &settings(suggested)).unwrap().objective < 1e-6);
    }
}

#[test]
fn ten_million_f32_rows_keep_five_digits() {
    let mut random = Random::new(0);
    let single: Vec<f32> = (0..30_000_000).map(|_| random.uniform() as f32).collect();
    let targets = single.chunks(3).map(|x| f64::from(3.0 * x[0] + x[1] - 5.0 * x[2] + 7.0)).collect();
    let model =
        converged(&Sample { single, width: 3, targets, ..Sample::default() }.data(), &Settings::default())
            .model;
    for (&found, expected) in model.weights[0].iter().chain(&model.bias).zip([3.0, 1.0, -5.0, 7.0]) {
        assert_near(found, expected, 1e-6);
    }
}

#[test]
fn five_positives_in_a_hundred_thousand_rows_reach_the_optimum() {
    // With one 0/1 feature the optimum is known: each group's share of positives.
    let rows = || 0..100_000_u32;
    let codes = rows().map(|row| u32::from([301, 20_300, 50_300, 70_300, 99_999].contains(&row))).collect();
    let sample = Sample::of_classes(rows().map(|row| f64::from(row % 100 == 0)).collect(), 1, codes);
    let entropy = |positives: f64, rows: f64| {
        -positives * (positives / rows).ln() - (rows - positives) * (-positives / rows).ln_1p()
    };
    let least = (entropy(3.0, 1000.0) + entropy(2.0, 99_000.0)) / 1e5;
    assert_near(converged(&sample.data(), &unpenalised(Scale::None)).objective, least, 1e-6 * least);
    assert_near(
        converged(&sample.narrowed().data(), &unpenalised(Scale::None)).objective,
        least,
        1e-4 * least,
    );
}

#[test]
fn a_weight_of_three_is_three_copies() {
    for classes in [0, 2, 3] {
        let sample = Sample::correlated(30, 5, classes, 0);
        let weights: Vec<f64> = (0..30).map(|row| f64::from(row % 4)).collect();
        let copies: Vec<u32> = (0..30).flat_map(|row| std::iter::repeat_n(row, row as usize % 4)).collect();
        let weighted =
            converged(&Dataset { weights: Some(&weights), ..sample.data() }, &Settings::default()).model;
        let copied = converged(&copy(&sample, &copies).data(), &Settings::default()).model;
        weighted
            .weights
            .concat()
            .iter()
            .zip(copied.weights.concat())
            .for_each(|(&a, b)| assert_near(a, b, 1e-9));
    }
}

#[test]
fn rare_categories_are_not_freed_from_the_penalty() {
    let mut random = Random::new(0);
    let (mut values, mut codes) = (vec![0.0; 1500 * 301], Vec::new());
    for row in values.chunks_mut(301) {
        (row[0], row[1 + random.below(300)]) = (random.normal(), 1.0);
        codes.push(u32::from(row[0] + random.normal() > 0.0));
    }
    let (sample, rows): (_, Vec<u32>) = (Sample::of_classes(values, 301, codes), (0..1500).collect());
    let [train, test] =
        [&rows[..1200], &rows[1200..]].map(|rows| Dataset { rows: Some(rows), ..sample.data() });
    let held_out = |settings| crate::models::loss(&converged(&train, &settings).model, &test);
    assert!(held_out(Settings::default()) <= held_out(unscaled()) * 1.001);
}
