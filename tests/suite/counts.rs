//! Counts, amounts and margins, offsets, and the perceptron, on cases that can be worked by hand.

use monolayer::source::shard;
use monolayer::{
    BackendChoice, CrossValidation, Loss, Matrix, Model, Named, Output, Settings, Stop, WithPower,
    default_strengths, fit, log_exposures,
};
use monolayer_suite::Sample;

use crate::{assert_near, converged, descent, unscaled};

fn of(loss: Loss) -> Settings {
    Settings { model: Some(loss), ..unscaled() }
}

fn log_link() -> [Loss; 3] {
    [Loss::Poisson, Loss::of_power(1.3).unwrap(), Loss::Gamma]
}

#[test]
fn each_group_gets_its_count_over_its_exposure() {
    let mut sample = Sample::of_values(vec![0.0, 0.0, 0.0, 1.0, 1.0], 1, vec![0.0, 3.0, 1.0, 7.0, 2.0]);
    sample.offsets = log_exposures(&[0.5, 1.0, 0.5, 2.0, 1.0]).unwrap();
    let model = converged(&sample.data(), &of(Loss::Poisson)).model;
    let predictions = model.predictor().predict(sample.data().matrix).unwrap();
    predictions
        .into_iter()
        .zip([1.0, 2.0, 1.0, 6.0, 3.0])
        .for_each(|(found, mean)| assert_near(found, mean, 1e-9));
    assert_near(model.predictor().predict(Matrix::new(&[1.0][..], 1).unwrap()).unwrap()[0], 3.0, 1e-9);
    assert_near(
        monolayer::best_constant(&sample.data(), Loss::Poisson).unwrap(),
        (13.0_f64 / 5.0).ln(),
        1e-14,
    );
}

#[test]
fn an_offset_that_is_a_feature_takes_one_from_its_weight() {
    let (classes, amounts) = (Sample::correlated(400, 3, 2, 1), Sample::amounts(400, 3, false, 2));
    let cases = [Loss::Logistic, Loss::Svm].map(|loss| (loss, &classes)).into_iter();
    for (loss, sample) in
        cases.chain(log_link().into_iter().chain([Loss::Linear]).map(|loss| (loss, &amounts)))
    {
        let (plain, settings) =
            (Sample { offsets: Vec::new(), ..sample.clone() }, Settings { l2: Some(0.0), ..of(loss) });
        let moved = Sample { offsets: plain.values.iter().step_by(3).copied().collect(), ..plain.clone() };
        let [(one, first), (other, second)] = [plain, moved].map(|sample| {
            let (model, mut scores) = (converged(&sample.data(), &settings).model, [0.0; 400]);
            model.predictor().write(sample.data().matrix, Output::Scores, &mut scores).unwrap();
            (model.weights[0][0], scores)
        });
        assert_near(one - other, 1.0, 1e-8);
        first.into_iter().zip(second).for_each(|(first, second)| assert_near(first, second, 1e-8));
    }
}

#[test]
fn the_unit_of_an_amount_only_moves_the_bias() {
    let sample = Sample::amounts(500, 8, false, 3);
    for (loss, unit) in log_link().into_iter().flat_map(|loss| [(loss, 1e-9), (loss, 1e12)]) {
        let scaled = Sample { targets: sample.targets.iter().map(|y| y * unit).collect(), ..sample.clone() };
        let expected = converged(&sample.data(), &of(loss)).model;
        for (scaled, tolerance) in [(scaled.clone(), 1e-8), (scaled.narrowed(), 1e-3)] {
            let found = converged(&scaled.data(), &of(loss)).model;
            assert_near(found.bias[0] - expected.bias[0], unit.ln(), tolerance);
            assert_near(found.weights[0][7], expected.weights[0][7], tolerance);
        }
    }
}

#[test]
fn a_level_of_only_zeros_is_separation() {
    let mut sample = Sample::amounts(500, 3, true, 4);
    assert!(!converged(&sample.data(), &of(Loss::Poisson)).separable);
    for (row, values) in sample.values.chunks_mut(3).enumerate() {
        values[0] = f64::from(row < 4);
    }
    sample.targets[..4].fill(0.0);
    for loss in &log_link()[..2] {
        assert!(converged(&sample.data(), &of(*loss)).warnings()[0].contains("only zeros"));
        assert!(converged(&sample.data(), &Settings { l2: Some(1e-3), ..of(*loss) }).warnings().is_empty());
    }
}

#[test]
fn descent_with_its_own_step_nears_the_optimum() {
    let amounts = Sample::amounts(500, 3, false, 5);
    let amounts = Sample { targets: amounts.targets.iter().map(|y| 1e4 * y).collect(), ..amounts };
    let classes = Sample::correlated(500, 3, 2, 5);
    for (loss, sample) in log_link().map(|loss| (loss, &amounts)).into_iter().chain([(Loss::Svm, &classes)]) {
        let least = converged(&sample.data(), &Settings { l2: Some(0.0), ..of(loss) }).objective;
        for (batch_size, epochs) in [(None, 2000), (Some(1), 50), (Some(32), 200)] {
            let found =
                fit(&sample.data(), &Settings { model: Some(loss), batch_size, ..descent(epochs) }).unwrap();
            assert!(
                found.objective < 1.2 * least,
                "{loss:?}, {batch_size:?}: {} for {least}",
                found.objective
            );
        }
    }
}

#[test]
fn a_path_starts_at_the_least_penalty_that_leaves_no_weight() {
    let (classes, counts) =
        (Sample::correlated(300, 5, 2, 6).with_offsets(), Sample::amounts(300, 5, true, 6));
    for (loss, sample) in [(Loss::Logistic, &classes), (Loss::Svm, &classes), (log_link()[1], &counts)] {
        let (data, lasso) = (sample.data(), |l1| Settings { l1, l2: Some(0.0), ..of(loss) });
        let strongest =
            default_strengths(&mut *shard(&data, 0, BackendChoice::Auto, None).unwrap(), &lasso(1.0))
                .unwrap()[0];
        let is_empty = |share: f64| converged(&data, &lasso(share * strongest)).model.weights[0] == [0.0; 5];
        assert!(is_empty(1.001) && !is_empty(0.999), "{loss:?}");
    }
}

#[test]
fn the_perceptron_is_rosenblatts_rule() {
    let points = [[2.0, 1.0], [0.0, 3.0], [3.0, 4.0], [-1.0, 1.0], [4.0, 2.0], [1.0, 4.0]];
    let sample = Sample::of_classes(points.concat(), 2, vec![1, 0, 1, 0, 1, 0]);
    let (mut weights, mut bias, mut has_erred) = ([0.0; 2], 0.0, true);
    while std::mem::take(&mut has_erred) {
        for (x, y) in points.iter().zip(&sample.targets) {
            let sign = 2.0 * y - 1.0;
            if sign * (weights[0] * x[0] + weights[1] * x[1] + bias) <= 0.0 {
                (weights, bias, has_erred) = ([0, 1].map(|j| weights[j] + sign * x[j]), bias + sign, true);
            }
        }
    }
    let settings = Settings { shuffle: false, ..of(Loss::Perceptron) };
    let model = converged(&sample.data(), &settings).model;
    assert_eq!((&model.weights[0][..], model.bias[0]), (&weights[..], bias));
    assert!(
        model
            .predictor()
            .predict(sample.data().matrix)
            .unwrap_err()
            .to_string()
            .contains("not probabilities")
    );

    // On XOR an epoch ends where it began, with a mistake in every row.
    let xor = Sample::of_classes(vec![0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0], 2, vec![0, 1, 1, 0]);
    let found = fit(&xor.data(), &settings).unwrap();
    assert_eq!((found.stop, found.losses.len()), (Stop::Epochs, 1000));
    assert!(found.warnings()[0].contains("still made mistakes"));
}

#[test]
fn the_file_keeps_the_power_in_a_format_that_older_programs_refuse() {
    let loss = Loss::from_name("tweedie").unwrap().with_power(1.3).unwrap();
    let model = Model::new(loss, Vec::new(), vec![vec![2.0]], vec![1.0]).unwrap();
    let text = model.to_json().unwrap();
    assert!(
        [r#""format": 2"#, r#""model": "tweedie""#, r#""power": 1.3"#].iter().all(|part| text.contains(part))
    );
    assert_eq!(Model::from_json(&text).unwrap(), model);
    assert!(Model::from_json(text.replace("1.3", "2.5")).unwrap_err().to_string().contains("power"));
    let far = Matrix::new(&[400.0][..], 1).unwrap();
    assert!(model.predictor().predict(far).unwrap_err().to_string().contains("too large"));
}

#[test]
fn what_cannot_be_fitted_is_named() {
    let values = |targets: &[f64], offsets: &[f64]| Sample {
        offsets: offsets.to_vec(),
        ..Sample::of_values(vec![1.0, 2.0, 4.0], 1, targets.to_vec())
    };
    let (classes, folds) =
        (Sample::correlated(30, 2, 3, 0), Some(CrossValidation { folds: 2, strengths: Vec::new() }));
    for (sample, settings, words) in [
        (
            values(&[1.0, -1.0, 2.0], &[]),
            of(Loss::Poisson),
            "target of row 2 is -1.0; poisson needs targets of at least 0",
        ),
        (
            values(&[1.0, 2.0, 0.0], &[]),
            of(Loss::Gamma),
            "target of row 3 is 0.0; gamma needs targets above 0",
        ),
        (
            values(&[1e35, 2.0, 1.0], &[]).narrowed(),
            of(Loss::Gamma),
            "target of row 1 is 1e35; it is too large",
        ),
        (values(&[0.0; 3], &[]), of(Loss::Poisson), "every target is 0"),
        (values(&[1.0; 6], &[]), of(Loss::Poisson), "one target, not 2"),
        (values(&[1.0; 3], &[0.0, 365.0, 0.0]), of(Loss::Poisson), "offset of row 2 is 365.0"),
        (values(&[1.0; 3], &[0.0, 0.0, f64::NAN]), of(Loss::Linear), "offset of row 3 is NaN"),
        (values(&[1.0; 3], &[]), of(Loss::Svm), "svm needs classes"),
        (classes.clone(), of(Loss::Poisson), "poisson needs numbers"),
        (classes.clone().with_offsets(), unscaled(), "one output, and this has 3"),
        (classes.clone(), Settings { l2: Some(1.0), ..of(Loss::Perceptron) }, "l2 is not for the perceptron"),
        (classes, Settings { cross_validation: folds, ..of(Loss::Perceptron) }, "is not for the perceptron"),
    ] {
        let message = fit(&sample.data(), &settings).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    assert_eq!(
        log_exposures(&[1.0, 0.0]).unwrap_err().to_string(),
        "the exposure of row 2 is 0.0; it must be above 0"
    );
    assert!(Loss::Poisson.with_power(1.5).is_err() && log_link()[1].with_power(2.1).is_err());
    assert_eq!(log_link()[1].with_power(2.0).unwrap(), Loss::Gamma);
}
