//! The scores of a ranking and of decisions, against their definitions.

use monolayer::random::Random;
use monolayer::{ClassMetrics, Dataset, Loss, Metrics, Model, Predictor};
use monolayer_suite::Sample;

use crate::assert_near;

fn scores(predictor: Predictor, data: &Dataset) -> ClassMetrics {
    let Metrics::Classes(scores) = predictor.evaluate(data, 0.5).unwrap() else { panic!("classes") };
    scores
}

/// The AUC and the average precision of rows with a score, a weight and whether they are of the class.
fn by_pairs(rows: &[(f64, f64, bool)]) -> (f64, f64) {
    let sum = |test: &dyn Fn(f64, bool) -> bool| {
        rows.iter().filter(|row| test(row.0, row.2)).map(|row| row.1).sum::<f64>()
    };
    let (mut auc, mut precision) = (0.0, 0.0);
    for &(score, weight, _) in rows.iter().filter(|row| row.2 && row.1 > 0.0) {
        auc += weight * (sum(&|x, own| !own && x < score) + sum(&|x, own| !own && x == score) / 2.0);
        precision += weight * sum(&|x, own| own && x >= score) / sum(&|x, _| x >= score);
    }
    (auc / sum(&|_, own| own) / sum(&|_, own| !own), precision / sum(&|_, own| own))
}

#[test]
fn the_areas_match_their_definitions_with_ties_and_weights() {
    for seed in 0..24 {
        let (mut random, classes, rows) = (Random::new(seed), 2 + seed as usize % 3, 200);
        let features: Vec<f64> = (0..2 * rows).map(|_| random.below(3 + 4 * seed as usize) as f64).collect();
        let codes: Vec<u32> = (0..rows).map(|_| random.below(classes) as u32).collect();
        let weights: Vec<f64> = (0..rows).map(|_| random.below(4) as f64 / 3.0).collect();
        let (sample, loss) = (Sample::of_classes(features, 2, codes.clone()), Loss::for_classes(classes));
        let outputs = loss.outputs(classes);
        let slopes = (0..outputs).map(|_| vec![random.normal() / 9.0, random.normal() / 9.0]).collect();
        let model = Model::new(loss, sample.labels.clone(), slopes, vec![0.0; outputs]).unwrap();
        let data = Dataset { weights: (seed % 2 == 0).then_some(&weights[..]), ..sample.data() };
        let chances = model.predictor().predict(data.matrix).unwrap();
        let areas = (classes - outputs..classes).map(|class| {
            let weight = |row: usize| data.weights.map_or(1.0, |weights| weights[row]);
            let row =
                |row: usize| (chances[row * classes + class], weight(row), codes[row] as usize == class);
            by_pairs(&(0..rows).map(row).collect::<Vec<_>>())
        });
        let (auc, precision) = areas.fold((0.0, 0.0), |sums, area| (sums.0 + area.0, sums.1 + area.1));
        let found = scores(model.predictor(), &data);
        assert_near(found.auc.unwrap(), auc / outputs as f64, 1e-13);
        assert_near(found.average_precision.unwrap(), precision / outputs as f64, 1e-13);
        assert_eq!(found, scores(model.predictor().threads(Some(1)), &data));
        for curves in model.predictor().curves(&data).unwrap() {
            let trapezoids =
                curves.roc.windows(2).map(|two| (two[1].0 - two[0].0) * (two[0].1 + two[1].1) / 2.0);
            assert!((trapezoids.sum::<f64>() - curves.auc).abs() < 1e-3);
            assert_eq!(curves.precision_recall.last().unwrap().0, 1.0);
        }
    }
}

#[test]
fn a_cutoff_moves_the_decision_and_nothing_else() {
    // The chances of the second class are 1/5, 1/2, 3/5 and 9/10.
    let sample = Sample::of_classes([0.25_f64, 1.0, 1.5, 9.0].map(f64::ln).to_vec(), 1, vec![0, 1, 0, 1]);
    let model = Model::new(Loss::Logistic, sample.labels.clone(), vec![vec![1.0]], vec![0.0]).unwrap();
    let data = Dataset { weights: Some(&[1.0, 1.0, 2.0, 3.0]), ..sample.data() };
    for (cutoff, classes, precision, recall) in [
        (None, [0, 0, 1, 1], [0.5, 0.6], [1.0 / 3.0, 0.75]),
        (Some(0.5), [0, 1, 1, 1], [1.0, 4.0 / 6.0], [1.0 / 3.0, 1.0]),
        (Some(0.7), [0, 0, 0, 1], [0.75, 1.0], [1.0, 0.75]),
        (Some(1.0), [0, 0, 0, 0], [3.0 / 7.0, 0.0], [1.0, 0.0]),
    ] {
        let predictor = model.predictor().cutoff(cutoff).unwrap();
        let found = scores(predictor, &data);
        assert_eq!(predictor.classes(data.matrix).unwrap(), classes);
        assert_eq!((found.precision, found.recall), (precision.into(), recall.into()));
        assert_near(found.auc.unwrap(), 10.0 / 12.0, 1e-15);
    }
    assert!(model.predictor().cutoff(Some(1.5)).is_err());
    assert_eq!(scores(model.predictor(), &Dataset { rows: Some(&[0, 2]), ..data }).auc, None);

    let bins = model.predictor().calibration(&data, 2).unwrap();
    assert_eq!((bins.len(), bins[0].observed, bins[1].observed), (2, 0.25, 1.0));
    assert_near(bins[0].expected, (0.2 + 0.5 + 1.2) / 4.0, 1e-15);
}
