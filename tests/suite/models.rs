//! Predictions, metrics, splits and the model file.

use monolayer::{Dataset, Label, Loss, Matrix, Metrics, Model, Output, Settings, TestSize};
use monolayer_suite::{Sample, first_difference};

use crate::{assert_near, converged, iris};

/// The log loss, or the mean squared error.
pub fn loss(model: &Model, data: &Dataset) -> f64 {
    match model.predictor().evaluate(data, 0.5).unwrap() {
        Metrics::Classes(metrics) => metrics.log_loss,
        Metrics::Values(metrics) => metrics.mse,
    }
}

#[test]
fn a_row_predicts_the_same_alone_and_on_any_threads() {
    for (classes, width, loss) in
        [(0, 3, Loss::Linear), (2, 40, Loss::Logistic), (3, 5, Loss::SigmoidMse), (7, 270, Loss::Softmax)]
    {
        let sample = Sample::correlated(3000, width, classes, 0).narrowed();
        let model = monolayer::fit(&sample.data(), &Settings { model: Some(loss), ..crate::descent(3) })
            .unwrap()
            .model;
        let rows = sample.single.chunks(width).map(|row| Matrix::new(row, width).unwrap());
        let alone: Vec<Vec<f64>> = rows.map(|row| model.predictor().predict(row).unwrap()).collect();
        for threads in [1, 3] {
            let together = model.predictor().threads(Some(threads)).predict(sample.data().matrix).unwrap();
            assert_eq!(first_difference(&alone.concat(), &together), None);
        }
        if classes > 0 {
            for (shares, class) in alone.iter().zip(model.predictor().classes(sample.data().matrix).unwrap())
            {
                assert_near(shares.iter().sum(), 1.0, 1e-6);
                assert!(
                    shares.len() == classes && shares.iter().all(|&share| share <= shares[class as usize])
                );
            }
        }
    }
}

#[test]
fn metrics_match_a_worked_example() {
    // The chances of the second class are 1/5, 2/5, 3/5 and 9/10.
    let sample =
        Sample::of_classes([0.25_f64, 2.0 / 3.0, 1.5, 9.0].map(f64::ln).to_vec(), 1, vec![0, 1, 1, 1]);
    let model = Model::new(Loss::Logistic, sample.labels.clone(), vec![vec![1.0]], vec![0.0]).unwrap();
    let Metrics::Classes(found) = model.predictor().evaluate(&sample.data(), 0.7).unwrap() else { panic!() };
    assert_eq!((found.accuracy, found.accuracy_at_threshold, found.baseline_accuracy), (0.75, 0.5, 0.75));
    assert_eq!(found.confusion, [[1, 0], [1, 2]]);
    assert_near(found.log_loss, -(0.8_f64 * 0.4 * 0.6 * 0.9).ln() / 4.0, 1e-15);
    assert_near(found.baseline_log_loss, -(0.25 * 0.25_f64.ln() + 0.75 * 0.75_f64.ln()), 1e-15);

    let sample = Sample::of_values(vec![0.0, 1.0, 2.0], 1, vec![1.0, 2.0, 6.0]);
    let model = Model::new(Loss::Linear, Vec::new(), vec![vec![2.0]], vec![1.0]).unwrap();
    let Metrics::Values(found) = model.predictor().evaluate(&sample.data(), 0.5).unwrap() else { panic!() };
    assert_eq!((found.mse, found.r2, found.baseline_mse), (2.0 / 3.0, 1.0 - 2.0 / 14.0, 14.0 / 3.0));
    let mut scores = [0.0_f32; 3];
    model.predictor().write(sample.data().matrix, Output::Scores, &mut scores).unwrap();
    assert_eq!(scores, [1.0, 3.0, 5.0]);
}

#[test]
fn a_split_is_seeded_and_keeps_every_class() {
    let codes = iris().codes;
    let split = |size, seed| monolayer::split(150, Some(&codes), size, seed).unwrap();
    let counts = |rows: &[u32]| {
        [0, 1, 2].map(|class| rows.iter().filter(|&&row| codes[row as usize] == class).count())
    };
    let fifth = split(TestSize::Fraction(0.2), 0);
    assert_eq!((counts(&fifth.test), counts(&fifth.train)), ([10; 3], [40; 3]));
    assert!(fifth.test.iter().all(|row| !fifth.train.contains(row)));
    assert_eq!(fifth, split(TestSize::Rows(30), 0));
    assert_ne!(fifth, split(TestSize::Rows(30), 1));
    assert_eq!(counts(&split(TestSize::Rows(20), 0).test), [7, 7, 6]);
    assert_eq!(monolayer::split(6, Some(&[0, 0, 0, 0, 0, 1]), TestSize::Rows(4), 0).unwrap().train[1], 5);
    assert!(monolayer::split(150, Some(&codes), TestSize::Rows(148), 0).is_err());
}

#[test]
fn a_saved_model_reads_back_exactly() {
    let path = tempfile::tempdir().unwrap();
    let path = path.path().join("model.json");
    let mut model = converged(&iris().data(), &Settings::default()).model;
    model.classes = vec![Label::Integer(10), Label::Number(20.5), Label::from("50")];
    model.encoding = Some(serde_json::json!({"columns": ["키", 0.1]}));
    model.save(&path).unwrap();
    assert_eq!(Model::load(&path).unwrap(), model);

    model.bias[0] = f64::NAN;
    assert!(model.save(&path).is_err());
    assert!(Model::load(&path).unwrap().bias[0].is_finite());
}

#[test]
fn a_file_of_format_1_opens_whole() {
    let text = include_str!("../cases/model_format_1.json");
    let model = Model::from_json(text).unwrap();
    assert_eq!(
        (model.loss, &model.features[1][..], model.classes[1].to_string()),
        (Loss::Logistic, "time", "yes".into())
    );
    assert_eq!(model.predictor().predict(Matrix::new(&[2.0, 1004.0][..], 2).unwrap()).unwrap(), [0.5, 0.5]);
    assert_eq!(model.to_json().unwrap(), text);

    let refusal = |from, to| Model::from_json(text.replace(from, to)).unwrap_err().to_string();
    assert!(refusal("\"format\": 1", "\"format\": 3").contains("newer"));
    assert!(refusal("0.5", "0.6").contains("digest"));
    assert!(refusal("\"time\"", "\"time\", \"more\"").contains("3 weights"));
    assert!(refusal("}\n", "").contains("line"));
}
