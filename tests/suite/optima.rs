//! The default solver ends where it says that it does.

use std::ops::ControlFlow;

use monolayer::{
    BackendChoice, ClassWeight, CrossValidation, Dataset, Error, Fit, Init, Loss, Scale, Settings, Stop,
};
use monolayer_suite::Sample;

use crate::{assert_near, converged, descent, iris, unscaled};

#[test]
fn nearly_dependent_columns_give_their_exact_coefficients() {
    // Powers of 0 … 20 are whole numbers, so the answer is known exactly.
    let values: Vec<f64> =
        (0..=20).flat_map(|x| (1..=5).map(move |power| f64::from(x).powi(power))).collect();
    let targets = values.chunks(5).map(|powers| 1.0 + powers.iter().sum::<f64>()).collect();
    let model = converged(&Sample::of_values(values, 5, targets).data(), &Settings::default()).model;
    model.weights[0].iter().chain(&model.bias).for_each(|&found| assert_near(found, 1.0, 1e-8));
}

/// The most by which a fit in input units breaks the conditions for an optimum, worked out from its predictions.
fn violation(sample: &Sample, weights: &[f64], fit: &Fit, has_bias: bool) -> f64 {
    let (model, total) = (&fit.model, weights.iter().sum::<f64>());
    let predictions = model.predictor().predict(sample.data().matrix).unwrap();
    let (width, mut worst) = (predictions.len() / weights.len(), 0.0_f64);
    for output in 0..model.outputs() {
        let (column, mut gradient) = (output + width - model.outputs(), vec![0.0; sample.width + 1]);
        for (row, x) in sample.values.chunks(sample.width).enumerate() {
            let (p, y) = (predictions[row * width + column], sample.targets[row]);
            let y = if model.classes.is_empty() { y } else { f64::from(y == column as f64) };
            let residual = if model.loss == Loss::SigmoidMse { (p - y) * p * (1.0 - p) } else { p - y };
            gradient
                .iter_mut()
                .zip(x.iter().chain([&1.0]))
                .for_each(|(sum, x)| *sum += weights[row] * residual * x / total);
        }
        for (&slope, &weight) in gradient.iter().zip(&model.weights[output]) {
            worst = worst.max(if weight == 0.0 {
                slope.abs() - fit.l1
            } else {
                (slope + fit.l2 * weight + fit.l1.copysign(weight)).abs()
            });
        }
        worst = worst.max(if has_bias { gradient[sample.width] } else { model.bias[output] }.abs());
    }
    worst
}

#[test]
fn every_model_and_penalty_meets_the_conditions_for_an_optimum() {
    let models = [(Loss::Linear, 0), (Loss::Logistic, 2), (Loss::SigmoidMse, 2), (Loss::Softmax, 4)];
    for (seed, (loss, classes)) in models.into_iter().enumerate() {
        for (rows, width) in [(400, 12), (40, 90), (9000, 5)] {
            let sample = Sample::correlated(rows, width, classes, seed as u64);
            let weights: Vec<f64> = (0..rows).map(|row| (row % 4) as f64).collect();
            let data = Dataset { weights: Some(&weights), ..sample.data() };
            for (l2, l1, bias) in
                [(0.01, 0.0, true), (0.01, 0.0, false), (0.0, 0.02, true), (0.01, 0.01, false)]
            {
                let settings = Settings { model: Some(loss), l2: Some(l2), l1, bias, ..unscaled() };
                let tight = converged(&data, &Settings { tolerance: Some(1e-16), ..settings.clone() });
                let case = format!("{loss:?}, {rows} x {width}, l2 {l2}, l1 {l1}");
                assert!(
                    violation(&sample, &weights, &tight, bias) < 1e-6,
                    "{case}: {}",
                    violation(&sample, &weights, &tight, bias)
                );
                assert!(converged(&data, &settings).objective <= tight.objective * (1.0 + 1e-6), "{case}");
                assert!(
                    l1 == 0.0
                        || width < 90
                        || tight.model.weights[0].iter().filter(|&&weight| weight == 0.0).count() > 30,
                    "{case}"
                );
            }
        }
    }
}

#[test]
fn standard_scaling_is_the_fit_of_standardised_columns() {
    let mut raw = Sample::correlated(300, 4, 3, 0);
    raw.values.iter_mut().step_by(4).for_each(|value| *value = f64::from(*value > 0.5));
    let mut scaled = raw.clone();
    for column in 0..4 {
        let values = || raw.values.iter().skip(column).step_by(4);
        let mean = values().sum::<f64>() / 300.0;
        let deviation = if column == 0 {
            1.0
        } else {
            (values().map(|x| (x - mean).powi(2)).sum::<f64>() / 300.0).sqrt()
        };
        scaled.values.iter_mut().skip(column).step_by(4).for_each(|x| *x = (*x - mean) / deviation);
    }
    let stepped = Settings { learning_rate: Some(0.1), l2: Some(0.05), ..descent(20) };
    for settings in [Settings::default(), stepped.clone(), Settings { batch_size: Some(7), ..stepped }] {
        let settings = Settings { l1: 0.01, ..settings };
        let by_hand =
            monolayer::fit(&scaled.data(), &Settings { scale: Scale::None, ..settings.clone() }).unwrap();
        assert_near(monolayer::fit(&raw.data(), &settings).unwrap().objective, by_hand.objective, 1e-9);
    }
}

#[test]
fn one_batch_of_all_rows_steps_as_full_descent_does() {
    let sample = Sample::correlated(300, 5, 0, 0);
    let weights: Vec<f64> = (0..300).map(|row| f64::from(row % 5) * 7.0).collect();
    let data = Dataset { weights: Some(&weights), ..sample.data() };
    let full = Settings { learning_rate: Some(0.1), l2: Some(0.1), l1: 0.05, ..descent(10) };
    let batched = monolayer::fit(&data, &Settings { batch_size: Some(300), ..full.clone() }).unwrap();
    let full = monolayer::fit(&data, &full).unwrap();
    assert!(full.losses.len() == 10 && full.losses.is_sorted_by(|a, b| a > b) && full.stop == Stop::Epochs);
    full.losses.iter().zip(batched.losses).for_each(|(&full, batched)| assert_near(batched, full, 1e-12));
}

#[test]
fn the_default_step_is_stable_on_raw_data() {
    for (file, has_classes) in
        [("data/wine.csv", true), ("data/breast_cancer.csv", true), ("data/diabetes.csv", false)]
    {
        let sample = Sample::read(file, has_classes);
        for (scale, batch_size) in [Scale::Standard, Scale::None]
            .into_iter()
            .flat_map(|scale| [None, Some(1), Some(32)].map(|size| (scale, size)))
        {
            let losses = monolayer::fit(&sample.data(), &Settings { scale, batch_size, ..descent(50) })
                .unwrap()
                .losses;
            assert!(losses[40..].iter().any(|&late| late < losses[0]), "{file}, {scale:?}, {batch_size:?}");
        }
    }
}

#[test]
fn balanced_classes_are_rows_weighted_by_their_rarity() {
    let sample = Sample::read("data/breast_cancer.csv", true);
    let weights: Vec<f64> =
        sample.codes.iter().map(|&code| 569.0 / 2.0 / [357.0, 212.0][code as usize]).collect();
    let balanced =
        converged(&sample.data(), &Settings { class_weight: ClassWeight::Balanced, ..Settings::default() });
    let weighted = converged(&Dataset { weights: Some(&weights), ..sample.data() }, &Settings::default());
    assert_near(balanced.objective, weighted.objective, 1e-9);
}

#[test]
fn a_start_from_the_optimum_is_quick_and_a_path_reaches_each_optimum() {
    let sample = Sample::read("data/digits.csv", true);
    let cold = converged(&sample.data(), &Settings::default());
    let warm = converged(
        &sample.data(),
        &Settings { init: Init::Model(cold.model.clone().into()), ..Settings::default() },
    );
    assert!(warm.passes < cold.passes / 4 && warm.objective <= cold.objective, "{} passes", warm.passes);

    let (strengths, mut source) = (
        [1.0, 0.1, 1e-3, 1e-5],
        monolayer::source::shard(&sample.data(), 0, BackendChoice::Auto, None).unwrap(),
    );
    let path = monolayer::fit_path(&mut *source, &Settings::default(), &strengths, &mut |_| {
        ControlFlow::Continue(())
    })
    .unwrap();
    for (fit, l2) in path.iter().zip(strengths) {
        let least = converged(
            &sample.data(),
            &Settings { l2: Some(l2), tolerance: Some(1e-10), ..Settings::default() },
        )
        .objective;
        assert_near(fit.objective, least, 1e-6 * least);
    }
}

#[test]
fn cross_validation_picks_a_penalty_that_does_well_on_new_rows() {
    for (classes, l1) in [(0, 0.0), (0, 1.0), (3, 0.0), (2, 1.0)] {
        let (sample, rows): (_, Vec<u32>) = (Sample::correlated(2100, 40, classes, 3), (0..2100).collect());
        let [train, test] =
            [&rows[..100], &rows[100..]].map(|rows| Dataset { rows: Some(rows), ..sample.data() });
        let plan = Some(CrossValidation { folds: 5, strengths: Vec::new() });
        let fit = converged(&train, &Settings { cross_validation: plan, l1, ..Settings::default() });
        let validation = fit.validation.clone().unwrap();
        assert_eq!((fit.l1 + fit.l2, validation.unconverged), (validation.strengths[validation.chosen], 0));
        let alone = |strength: f64| {
            converged(
                &train,
                &Settings { l1: l1 * strength, l2: Some((1.0 - l1) * strength), ..Settings::default() },
            )
        };
        assert_eq!(alone(fit.l1 + fit.l2).model, fit.model);
        let held_out = |fit: &Fit| crate::models::loss(&fit.model, &test);
        assert!(
            [0, 7].iter().all(|&end| held_out(&fit) < held_out(&alone(validation.strengths[end]))),
            "{validation:?}"
        );
    }
}

#[test]
fn a_fit_that_stops_short_says_so_and_callers_can_cancel() {
    let capped = monolayer::fit(&iris().data(), &Settings { max_passes: 3, ..Settings::default() }).unwrap();
    assert_eq!((capped.stop, capped.passes), (Stop::MaxPasses, 3));
    assert!(capped.warnings()[0].contains("did not converge"));
    for settings in [Settings::default(), descent(100), Settings { batch_size: Some(1), ..descent(100) }] {
        let mut seen = 0;
        let outcome = monolayer::fit_observed(&iris().data(), &settings, &mut |progress| {
            seen = progress.passes;
            if seen < 5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        assert!(matches!(outcome, Err(Error::Cancelled)) && seen == 5);
    }
}
