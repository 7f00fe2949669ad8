//! Bad data and bad settings get an error that names the cause.

use monolayer::{ClassWeight, CrossValidation, Dataset, Init, Label, Loss, Matrix, Settings, Target};
use monolayer_suite::Sample;

use crate::{converged, descent, iris};

#[track_caller]
fn assert_refused(data: &Dataset, settings: Settings, words: &str) {
    let message = monolayer::fit(data, &settings).unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn bad_settings() {
    let (sample, default) = (iris(), Settings::default);
    let folds = |folds| Some(CrossValidation { folds, strengths: Vec::new() });
    let other = converged(&Sample::correlated(30, 2, 3, 0).data(), &default()).model;
    for (settings, words) in [
        (Settings { l2: Some(-1.0), ..default() }, "l2 must be finite and at least 0"),
        (Settings { l1: f64::NAN, ..default() }, "l1 must be finite"),
        (Settings { learning_rate: Some(0.0), ..descent(1) }, "learning rate must be finite and above 0"),
        (Settings { learning_rate: Some(0.1), ..default() }, "only for the gd solver"),
        (Settings { batch_size: Some(0), ..descent(1) }, "batch size must be at least 1"),
        (descent(0), "epochs must be at least 1"),
        (Settings { threads: Some(1 << 20), ..default() }, "threads must be at most"),
        (Settings { cross_validation: folds(1), ..default() }, "cross validation must be at least 2"),
        (
            Settings { cross_validation: folds(51), ..default() },
            "class 0 has 50 row(s), fewer than the 51 folds",
        ),
        (Settings { class_weight: ClassWeight::Each(vec![1.0; 2]), ..default() }, "needs 3 values"),
        (Settings { model: Some(Loss::Linear), ..default() }, "needs numbers"),
        (Settings { init: Init::Model(other.into()), ..default() }, "(3, 2), but the data needs (3, 4)"),
    ] {
        assert_refused(&sample.data(), settings, words);
    }
}

#[test]
fn bad_targets_and_weights() {
    let (sample, default) = (Sample::correlated(4, 2, 0, 0), Settings::default);
    let labels = [Label::from("no"), Label::from("yes")];
    let with = |target| Dataset { target, ..sample.data() };
    let classes = |codes| with(Target::Classes { codes, labels: &labels });
    assert_refused(&classes(&[1, 1, 1, 1]), default(), "only one class, yes");
    assert_refused(&classes(&[0, 1, 2, 1]), default(), "row 3 has class code 2");
    assert_refused(&classes(&[0, 1, 1]), default(), "4 rows but 3 targets");
    assert_refused(
        &with(Target::Values { values: &[0.0, f64::NAN, 0.0, 0.0], width: 1 }),
        default(),
        "target of row 2",
    );
    assert_refused(&sample.data(), Settings { model: Some(Loss::Softmax), ..default() }, "use linear");
    assert_refused(&sample.data(), Settings { model: Some(Loss::Logistic), ..default() }, "from 0 to 1");
    assert_refused(
        &Dataset { weights: Some(&[1.0, 1.0, 1.0, -1.0]), ..sample.data() },
        default(),
        "weight of row 4",
    );
    assert_refused(&Dataset { weights: Some(&[0.0; 4]), ..sample.data() }, default(), "all zero");
    assert_refused(&Dataset { rows: Some(&[]), ..sample.data() }, default(), "no rows");
    assert_refused(&Dataset { rows: Some(&[4]), ..sample.data() }, default(), "row 5 was asked for");
    assert!(Matrix::new(&sample.values[..], 3).is_err() && Matrix::new(&sample.values[..], 0).is_err());
}

#[test]
fn a_value_that_is_not_finite_is_found_wherever_it_is() {
    let clean = Sample::correlated(600, 17, 2, 0);
    let model = converged(&clean.data(), &Settings::default()).model;
    let weights: Vec<f64> = (0..600).map(|row| f64::from(row >= 300)).collect();
    for (row, feature, value) in [(0, 0, f64::NAN), (299, 16, f64::INFINITY), (599, 3, f64::NEG_INFINITY)] {
        let mut sample = clean.clone();
        sample.values[row * 17 + feature] = value;
        let place = format!("row {}, feature {} is {value}", row + 1, feature + 1);
        assert_refused(&sample.data(), Settings::default(), &place);
        assert_refused(&Dataset { weights: Some(&weights), ..sample.data() }, descent(1), &place);
        assert!(model.predictor().predict(sample.data().matrix).unwrap_err().to_string().contains(&place));
    }
    let mut huge = clean;
    huge.values[20] = 1e200;
    assert_refused(&huge.data(), Settings::default(), "feature 4 is too large");
}
