//! The two tutorials, against results computed with NumPy.

use monolayer::{ClassMetrics, Dataset, Init, Loss, Metrics, Model, Scale, Settings};
use monolayer_suite::{Contender, Sample};
use serde_json::Value;

use crate::fits::fit_on;
use crate::{assert_near, converged, descent, iris};

fn numbers(value: &Value) -> Vec<f64> {
    value
        .as_array()
        .map_or_else(|| vec![value.as_f64().unwrap()], |items| items.iter().flat_map(numbers).collect())
}

fn settings(case: &Value, loss: Loss, sample: &Sample) -> Settings {
    let weights = numbers(&case["start"]["weights"]).chunks(sample.width).map(<[f64]>::to_vec).collect();
    let start = Model::new(loss, sample.labels.clone(), weights, numbers(&case["start"]["bias"])).unwrap();
    Settings {
        model: Some(loss),
        learning_rate: case["learning_rate"].as_f64(),
        init: Init::Model(start.into()),
        scale: Scale::None,
        ..descent(case["epochs"].as_u64().unwrap() as usize)
    }
}

fn assert_ends_at(model: &Model, end: &Value) {
    let (found, expected) = (
        [model.weights.concat(), model.bias.clone()].concat(),
        [numbers(&end["weights"]), numbers(&end["bias"])].concat(),
    );
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).for_each(|(&found, expected)| assert_near(found, expected, 1e-9));
}

#[test]
fn iris_with_softmax() {
    let case: Value = serde_json::from_str(include_str!("../cases/iris_tutorial.json")).unwrap();
    let mut sample = iris();
    sample.values.iter_mut().for_each(|value| *value *= 0.1);
    let order: Vec<u32> = numbers(&case["row_order"]).iter().map(|&row| row as u32).collect();
    let [train, test] =
        [&order[..130], &order[130..]].map(|rows| Dataset { rows: Some(rows), ..sample.data() });
    let accuracies = |model: &Model| match model.predictor().evaluate(&test, 0.7).unwrap() {
        Metrics::Classes(ClassMetrics { accuracy, accuracy_at_threshold, .. }) => {
            (accuracy, accuracy_at_threshold)
        }
        Metrics::Values(_) => panic!("Iris has classes"),
    };

    let fit = monolayer::fit(&train, &settings(&case, Loss::Softmax, &sample)).unwrap();
    assert_ends_at(&fit.model, &case["end"]);
    assert_near(fit.objective, numbers(&case["end"]["mean_loss"])[0], 1e-9);
    assert_eq!(accuracies(&fit.model), (0.75, 0.2));
    assert_eq!(accuracies(&converged(&train, &Settings::default()).model), (0.95, 0.85));
}

on_cpu_and_gpu!(blobs_with_sigmoid_and_squared_error);

fn blobs_with_sigmoid_and_squared_error(backends: &[Contender]) {
    let case: Value = serde_json::from_str(include_str!("../cases/blobs_tutorial.json")).unwrap();
    let sample = Sample::read("tests/cases/blobs.csv", true);
    for contender in backends {
        let fit = fit_on(&sample.data(), &settings(&case, Loss::SigmoidMse, &sample), &contender.engine);
        assert_ends_at(&fit.model, &case["end"]);
        for (epoch, loss) in case["mean_loss_after_epoch"].as_object().unwrap() {
            assert_near(fit.losses[epoch.parse::<usize>().unwrap() - 1], numbers(loss)[0], 1e-9);
        }
    }
}
