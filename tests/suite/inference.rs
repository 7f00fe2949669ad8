//! Standard errors, on tables whose answers have a closed form. The Python tests compare them with statsmodels.

use monolayer::{Coefficients, Dataset, Inference, Loss, Matrix, Settings, Status, coefficients, fit};
use monolayer_suite::{Arrays, Sample};

use crate::{assert_near, converged, descent};

fn unpenalised(loss: Loss) -> Settings {
    Settings { model: Some(loss), l2: Some(0.0), ..Settings::default() }
}

pub fn table(data: &Dataset, settings: &Settings, inference: Inference) -> Coefficients {
    coefficients(&converged(data, settings).model, data, settings, &inference).unwrap()
}

/// A row for each level and class, with its count as its weight, and the level as one-hot features.
fn crossed<const CLASSES: usize>(counts: [[f64; CLASSES]; 3]) -> Sample {
    let values = (0..3 * CLASSES).flat_map(|row| [0, 1, 2].map(|level| f64::from(row / CLASSES == level)));
    let codes = (0..3 * CLASSES).map(|row| (row % CLASSES) as u32).collect();
    Sample { weights: counts.concat(), ..Sample::of_classes(values.collect(), 3, codes) }
}

fn of_levels(sample: &Sample, loss: Loss) -> Coefficients {
    table(
        &sample.data(),
        &unpenalised(loss),
        Inference { robust: false, groups: std::slice::from_ref(&(0..3)) },
    )
}

/// Woolf's formula, for the counts of a two by two table.
#[track_caller]
fn assert_odds_ratio(table: &Coefficients, row: usize, [a, b, c, d]: [f64; 4]) {
    let (row, error) = (table.rows[row], (1.0 / a + 1.0 / b + 1.0 / c + 1.0 / d).sqrt());
    let estimate = row.estimate().unwrap();
    assert_near(row.weight, (b / a / (d / c)).ln(), 1e-6);
    assert_near(estimate.standard_error, error, 1e-6);
    assert_near(estimate.high - row.weight, 1.959963984540054 * error, 1e-6);
}

#[test]
fn levels_are_given_against_the_commonest_and_classes_against_the_first() {
    let binary = of_levels(&crossed([[10.0, 30.0], [50.0, 20.0], [7.0, 9.0]]), Loss::Logistic);
    assert_eq!((binary.rows[2].status, binary.rows[1].reference), (Status::Reference, Some(1)));
    assert_near(binary.rows[0].weight, 0.4_f64.ln(), 1e-9);
    assert_odds_ratio(&binary, 1, [10.0, 30.0, 50.0, 20.0]);

    let three = of_levels(&crossed([[10.0, 30.0, 5.0], [50.0, 20.0, 8.0], [7.0, 9.0, 11.0]]), Loss::Softmax);
    assert_eq!((three.rows.len(), three.rows[0].output, three.reference_class), (8, 1, Some(0)));
    assert_odds_ratio(&three, 1, [10.0, 30.0, 50.0, 20.0]);
    assert_odds_ratio(&three, 7, [7.0, 11.0, 50.0, 8.0]);
}

#[test]
fn only_the_separated_weights_lose_their_intervals() {
    let separated = |table: &Coefficients| {
        Vec::from_iter((0..table.rows.len()).filter(|&row| table.rows[row].status == Status::Separated))
    };
    let sample = crossed([[10.0, 30.0], [50.0, 20.0], [7.0, 0.0]]);
    let binary = of_levels(&sample, Loss::Logistic);
    assert_eq!(separated(&binary), [3]);
    assert_odds_ratio(&binary, 1, [10.0, 30.0, 50.0, 20.0]);

    let counts = of_levels(&Sample { codes: Vec::new(), labels: Vec::new(), ..sample }, Loss::Poisson);
    assert_eq!(separated(&counts), [3]);
    assert_near(
        counts.rows[1].estimate().unwrap().standard_error,
        (1.0_f64 / 30.0 + 1.0 / 20.0).sqrt(),
        1e-6,
    );

    let three = of_levels(&crossed([[10.0, 30.0, 5.0], [50.0, 20.0, 8.0], [7.0, 0.0, 11.0]]), Loss::Softmax);
    assert_eq!(separated(&three), [3]);
    assert_odds_ratio(&three, 7, [7.0, 11.0, 50.0, 8.0]);

    assert_eq!(
        separated(&of_levels(&crossed([[10.0, 30.0], [50.0, 0.0], [7.0, 9.0]]), Loss::Logistic)),
        [0, 1, 3]
    );
    let apart = Sample::of_classes(vec![1.0, 2.0, 3.0, 4.0], 1, vec![0, 0, 1, 1]);
    assert_eq!(separated(&table(&apart.data(), &unpenalised(Loss::Logistic), Inference::default())), [0, 1]);
}

#[test]
fn a_redundant_column_is_marked_and_changes_no_other() {
    let plain = Sample::amounts(300, 2, false, 1);
    let values = plain.values.chunks(2).flat_map(|x| [x[0], x[1], 5.0, 2.0 * x[0] - x[1] + 1.0]).collect();
    let padded = Sample { values, width: 4, ..plain.clone() };
    for (loss, robust) in [(Loss::Linear, false), (Loss::Gamma, true)] {
        let [plain, padded] = [&plain, &padded]
            .map(|sample| table(&sample.data(), &unpenalised(loss), Inference { robust, groups: &[] }));
        assert!(padded.rows[3..].iter().all(|row| (row.weight, row.status) == (0.0, Status::Redundant)));
        for (one, other) in plain.rows.iter().zip(&padded.rows) {
            assert_near(one.estimate().unwrap().low, other.estimate().unwrap().low, 1e-8);
        }
    }
}

#[test]
fn sparse_rows_give_the_same_table() {
    for (classes, loss, robust) in
        [(2, Loss::Logistic, false), (3, Loss::Softmax, true), (0, Loss::Linear, true)]
    {
        let mut sample = Sample::correlated(900, 40, classes, 2);
        monolayer_suite::thin(&mut sample.values, 40, 0.04, 3);
        let (arrays, settings) = (Arrays::of(&sample.values, 40), unpenalised(loss));
        let matrix = Matrix::sparse(&arrays.values[..], &arrays.columns[..], &arrays.starts[..], 40).unwrap();
        let [dense, sparse] = [sample.data(), Dataset { matrix, ..sample.data() }]
            .map(|data| table(&data, &settings, Inference { robust, groups: &[] }));
        assert!(dense == sparse && dense.rows[0].estimate().is_some());
    }
}

#[test]
fn weights_without_errors_are_listed_with_the_reason() {
    let (classes, values) = (Sample::correlated(200, 3, 2, 4), Sample::correlated(4, 3, 0, 4));
    for (sample, settings, words) in [
        (&classes, Settings::default(), "a penalty"),
        (&classes, unpenalised(Loss::Svm), "svm has no likelihood"),
        (&classes, descent(2), "not the best"),
        (&values, Settings::default(), "no more rows than weights"),
    ] {
        let model = fit(&sample.data(), &settings).unwrap().model;
        let table = coefficients(&model, &sample.data(), &settings, &Inference::default()).unwrap();
        assert!(table.without_errors.unwrap().contains(words), "{words}");
        assert_eq!(
            Vec::from_iter(table.rows.iter().map(|row| row.weight)),
            [&model.bias[..], &model.weights[0]].concat()
        );
    }
}
