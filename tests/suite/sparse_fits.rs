//! A sparse matrix and its dense copy give the same model and the same predictions.

use std::ops::ControlFlow;

use monolayer::random::Random;
use monolayer::source::{Answer, Question, Source, shard};
use monolayer::{
    BackendChoice, CrossValidation, Dataset, Error, Fit, Init, Link, Loss, Matrix, Model, Output, Scale,
    Settings, SparseMatrix, Target, fit,
};
use monolayer_suite::{Arrays, Sample, thin};

use crate::{assert_near, converged, descent, unscaled};

/// Mostly zeros, beside a column that is far from zero and lacks one value.
fn sample(rows: usize, width: usize, classes: usize, density: f64) -> Sample {
    let mut sample = Sample::correlated(rows, width, classes, 3);
    thin(&mut sample.values, width, density, 3);
    for (index, row) in sample.values.chunks_mut(width).enumerate() {
        row[0] = if index == 7 { 0.0 } else { 50.0 + sample.targets[index] + (index % 5) as f64 };
    }
    sample
}

/// Runs `work` on both layouts, in both types.
fn in_both_layouts<R: PartialEq + std::fmt::Debug>(sample: &Sample, work: impl Fn(&Dataset) -> R) {
    let single = sample.clone().narrowed();
    let (wide, narrow) = (Arrays::of(&sample.values, sample.width), Arrays::of(&single.single, sample.width));
    let wide = Matrix::sparse(&wide.values[..], &wide.columns[..], &wide.starts[..], wide.width).unwrap();
    let narrow =
        SparseMatrix::canonical(&narrow.values, &narrow.columns[..], &narrow.starts[..], narrow.width)
            .unwrap();
    for (dense, matrix) in [(sample.data(), wide), (single.data(), narrow.matrix())] {
        let matrix = dense.matrix.offsets().map_or(matrix, |offsets| matrix.with_offsets(offsets).unwrap());
        assert_eq!(work(&Dataset { matrix, ..dense }), work(&dense));
    }
}

fn outcome(fit: Fit, data: &Dataset) -> impl PartialEq + std::fmt::Debug + use<> {
    let output = if fit.model.loss.link() == Link::Sign { Output::Scores } else { Output::Predictions };
    let mut predictions = vec![0.0_f64; data.matrix.rows() * fit.model.predictor().width(output)];
    fit.model.predictor().write(data.matrix, output, &mut predictions).unwrap();
    let bits = predictions.iter().fold(0_u64, |hash, value| hash.rotate_left(7) ^ value.to_bits());
    (fit.model.digest(), fit.objective, fit.gap, fit.passes, fit.stop, bits)
}

#[test]
fn every_model_penalty_and_solver() {
    let auto = Settings::default;
    for (rows, width, density) in [(600, 12, 0.3), (600, 90, 0.02), (60, 300, 0.03)] {
        for (classes, model) in [
            (0, Loss::Linear),
            (2, Loss::Logistic),
            (3, Loss::Softmax),
            (3, Loss::SigmoidMse),
            (2, Loss::Svm),
        ]
        .into_iter()
        .chain([1.0, 1.3, 2.0].map(|power| (0, Loss::of_power(power).unwrap())))
        {
            let mut sample = sample(rows, width, classes, density);
            if let Some(power) = model.power() {
                let amounts = Sample::amounts(rows, 3, power < 2.0, 1);
                sample = Sample { targets: amounts.targets, offsets: amounts.offsets, ..sample };
            }
            for settings in [
                Settings { l2: Some(0.01), ..auto() },
                Settings { l2: Some(0.0), bias: false, max_passes: 30, ..auto() },
                Settings { l1: 0.02, l2: Some(0.0), max_passes: 100, ..unscaled() },
                descent(3),
                Settings { batch_size: Some(1), learning_rate: Some(1e-3), l1: 1e-3, ..descent(2) },
                Settings {
                    batch_size: Some(20),
                    learning_rate: Some(1e-2),
                    backend: BackendChoice::PerSample,
                    ..descent(2)
                },
            ] {
                let settings = Settings { model: Some(model), ..settings };
                in_both_layouts(&sample, |data| outcome(fit(data, &settings).unwrap(), data));
            }
        }
    }
}

#[test]
fn the_perceptron() {
    for (classes, settings) in [(2, unscaled()), (3, Settings::default())] {
        let settings = Settings { model: Some(Loss::Perceptron), epochs: Some(4), ..settings };
        in_both_layouts(&sample(600, 90, classes, 0.05), |data| outcome(fit(data, &settings).unwrap(), data));
    }
}

#[test]
fn too_many_features_for_a_hessian() {
    for classes in [2, 3] {
        let sample = sample(1_100, 4_200, classes, 0.003);
        let settings = Settings { l2: Some(1e-3), tolerance: Some(1e-7), ..Settings::default() };
        in_both_layouts(&sample, |data| outcome(converged(data, &settings), data));
    }
}

#[test]
fn row_coefficients_reach_the_optimum_that_weights_do() {
    let weights: Vec<f64> = (0..1_100).map(|row| f64::from(row % 4)).collect();
    for (classes, bias) in [(0, true), (2, false), (2, true), (3, true)] {
        let mut sample = Sample::correlated(1_100, 4_200, classes, 3);
        thin(&mut sample.values, 4_200, 0.003, 3);
        sample.values.iter_mut().step_by(4_200).for_each(|x| *x += 1e-3);
        let arrays = Arrays::of(&sample.values, 4_200);
        let matrix =
            Matrix::sparse(&arrays.values[..], &arrays.columns[..], &arrays.starts[..], 4_200).unwrap();
        let data = Dataset { matrix, weights: Some(&weights), ..sample.data() };
        let settings = Settings { bias, ..Settings::default() };
        let path =
            monolayer::path(&data, &settings, &[1.0, 0.1], &mut |_| ControlFlow::Continue(())).unwrap();
        // A start other than zeros lies outside the span of the rows, so it takes the other method.
        let by_weights = converged(&data, &Settings { l2: Some(0.1), init: Init::Normal, ..settings });
        assert_near(path[1].objective, by_weights.objective, 1e-6 * by_weights.objective);
        assert!(path[1].gap.unwrap() <= 1e-6);
    }
}

#[test]
fn dual_ascent_reaches_the_optimum_of_wide_and_of_tall_rows() {
    for (rows, classes, bias) in [(2_000, 2, false), (2_000, 20, true), (9_000, 2, true), (9_000, 3, false)] {
        let arrays = Arrays::<f64>::text(rows, 6_000, 12, 1);
        let matrix =
            Matrix::sparse(&arrays.values[..], &arrays.columns[..], &arrays.starts[..], 6_000).unwrap();
        let codes = arrays.starts[1..].iter().map(|&end| arrays.columns[end as usize - 2] % classes);
        let sample = Sample::of_classes(Vec::new(), 6_000, codes.collect());
        let data = Dataset::new(matrix, Target::Classes { codes: &sample.codes, labels: &sample.labels });
        let settings = Settings { bias, ..unscaled() };
        let (by_rows, by_weights) =
            (converged(&data, &settings), converged(&data, &Settings { init: Init::Normal, ..settings }));
        assert_near(by_rows.objective, by_weights.objective, 1e-6 * by_weights.objective);
        assert!(by_rows.passes <= 40, "{} passes", by_rows.passes);
    }
}

#[test]
fn categories_of_many_levels_take_few_passes_and_lookalikes_still_converge() {
    let (rows, levels, mut random) = (20_000, [3, 40, 900, 4_000], Random::new(2));
    let (mut columns, mut codes, starts) =
        (Vec::new(), Vec::new(), Vec::from_iter((0..=rows).map(|row| 4 * row)));
    for _ in 0..rows {
        let row = [0, 1, 2, 3].map(|j| (levels[..j].iter().sum::<usize>() + random.below(levels[j])) as u32);
        codes.push(u32::from(
            row.iter().map(|column| f64::from(column % 3) - 1.0).sum::<f64>() > 2.0 * random.normal(),
        ));
        columns.extend(row);
    }
    let sample = Sample::of_classes(Vec::new(), 4_943, codes);
    let passes = |starts: &[u32], init: Init, bias: bool| {
        let matrix = Matrix::sparse_ones::<f64>(&columns[..], starts, 4_943).unwrap();
        let data = Dataset::new(matrix, Target::Classes { codes: &sample.codes, labels: &sample.labels });
        converged(&data, &Settings { init, bias, ..Settings::default() }).passes
    };
    assert!(passes(&starts, Init::Zeros, true) <= 25 && passes(&starts, Init::Normal, true) <= 35);
    assert!(passes(&starts, Init::Zeros, false) <= 35);
    // Two rows trade levels of the last category, so that one has none and the other two. The counts stay.
    let mut columns = columns.clone();
    let (moved, mut starts) = (columns.remove(3), starts.clone());
    columns.insert(6, moved);
    columns[3..8].sort_unstable();
    starts[1] = 3;
    let matrix = Matrix::sparse_ones::<f64>(&columns[..], &starts[..], 4_943).unwrap();
    converged(
        &Dataset::new(matrix, Target::Classes { codes: &sample.codes, labels: &sample.labels }),
        &Settings::default(),
    );
}

#[test]
fn a_default_step_survives_a_far_outlier() {
    let mut sample = Sample::correlated(2_000, 5, 0, 3);
    sample.values[..5].fill(1e3);
    let fit = fit(&sample.data(), &Settings { batch_size: Some(1), ..descent(5) }).unwrap();
    let asked = Settings {
        batch_size: Some(1),
        learning_rate: fit.learning_rate.map(|rate| 16.0 * rate),
        ..descent(5)
    };
    assert!(matches!(monolayer::fit(&sample.data(), &asked), Err(Error::Diverged { .. })));
}

#[test]
fn l1_on_many_columns_that_are_mostly_zero() {
    for (classes, l2) in [(0, 0.0), (2, 0.0), (2, 1e-4)] {
        let sample = sample(1_100, 4_200, classes, 0.003);
        let settings = Settings { l1: 5e-4, l2: Some(l2), ..Settings::default() };
        in_both_layouts(&sample, |data| {
            let fit = converged(data, &settings);
            assert!(fit.model.weights[0].iter().filter(|&&weight| weight != 0.0).count() > 200);
            outcome(fit, data)
        });
    }
}

#[test]
fn a_proof_on_a_sample_of_the_blocks() {
    let sample = sample(9_000, 60, 3, 0.01);
    in_both_layouts(&sample, |data| outcome(converged(data, &unscaled()), data));
}

#[test]
fn row_weights_picked_rows_paths_and_cross_validation() {
    let mut sample = sample(700, 90, 2, 0.02);
    sample.values[3 * 90 + 5] = 1e37;
    let weights: Vec<f64> = (0..700).map(|row| f64::from(row % 3)).collect();
    let rows: Vec<u32> = (0..700).rev().filter(|row| row % 7 > 0).collect();
    in_both_layouts(&sample, |data| {
        let data = Dataset { weights: Some(&weights), rows: Some(&rows), ..*data };
        let plan = CrossValidation { folds: 3, strengths: vec![0.1, 0.01] };
        let validated = converged(&data, &Settings { cross_validation: Some(plan), ..Settings::default() });
        let lasso = Settings { l1: 1.0, ..Settings::default() };
        let path = monolayer::path(&data, &lasso, &[0.03, 0.01], &mut |_| ControlFlow::Continue(())).unwrap();
        let digests: Vec<String> = path.iter().chain([&validated]).map(|fit| fit.model.digest()).collect();
        (digests, validated.validation)
    });
}

struct Pieces<'a>(Vec<Box<dyn Source + 'a>>);

impl Source for Pieces<'_> {
    fn ask(&mut self, question: &Question) -> monolayer::Result<Answer> {
        Ok(Answer::total(self.0.iter_mut().map(|piece| piece.ask(question)).collect::<Result<_, _>>()?))
    }
}

#[test]
fn sparse_and_dense_shards_together() {
    for (width, density, classes, l1) in
        [(90, 0.02, 3, 0.0), (90, 0.02, 2, 1e-3), (4_200, 0.003, 3, 0.0), (4_200, 0.003, 2, 1e-3)]
    {
        let (sample, settings) =
            (sample(1_100, width, classes, density), Settings { l1, ..Settings::default() });
        let arrays = Arrays::of(&sample.values, width);
        let piece = |first: usize| {
            let end = 1_100.min(first + 512);
            let matrix = match first {
                512 => Matrix::new(&sample.values[first * width..end * width], width),
                _ => Matrix::sparse(
                    &arrays.values[..],
                    &arrays.columns[..],
                    &arrays.starts[first..=end],
                    width,
                ),
            };
            let target = Target::Classes { codes: &sample.codes[first..end], labels: &sample.labels };
            shard(&Dataset::new(matrix.unwrap(), target), first, BackendChoice::Auto, None).unwrap()
        };
        let mut pieces = Pieces([0, 512, 1_024].map(piece).into());
        let spread =
            monolayer::fit_source(&mut pieces, &settings, &mut |_| ControlFlow::Continue(())).unwrap();
        assert_eq!(spread.model.digest(), converged(&sample.data(), &settings).model.digest());
    }
}

#[test]
fn narrowing_keeps_the_same_values() {
    let sample = sample(600, 40, 0, 0.05);
    let (values, origin) = monolayer::narrow(&sample.values, 40).unwrap();
    let arrays = Arrays::of(&sample.values, 40);
    let matrix = Matrix::sparse(&arrays.values[..], &arrays.columns[..], &arrays.starts[..], 40).unwrap();
    let (sparse, sparse_origin) = SparseMatrix::narrow(matrix).unwrap();
    assert!(origin[0] > 0.0 && origin == sparse_origin);
    let [dense, sparse] = [Matrix::new(&values[..], 40).unwrap(), sparse.matrix()].map(|matrix| {
        let data = Dataset { matrix: matrix.with_origin(&origin).unwrap(), ..sample.data() };
        outcome(converged(&data, &Settings::default()), &data)
    });
    assert_eq!(sparse, dense);
}

#[test]
fn a_column_that_is_mostly_zero_is_divided_by_the_size_of_its_other_values() {
    let sample = sample(600, 40, 2, 0.05);
    let mut divided = sample.clone();
    for column in 0..40 {
        let values: Vec<f64> = sample.values[column..].iter().step_by(40).copied().collect();
        let count = values.iter().filter(|&&value| value != 0.0).count();
        let (mean, squares) = (values.iter().sum::<f64>() / 600.0, values.iter().map(|x| x * x).sum::<f64>());
        let divisor = if count < 60 { squares / count as f64 } else { squares / 600.0 - mean * mean }.sqrt();
        divided.values[column..].iter_mut().step_by(40).filter(|x| **x != 0.0).for_each(|x| *x /= divisor);
    }
    let standard = converged(&sample.data(), &Settings { scale: Scale::Standard, ..Settings::default() });
    assert_near(
        standard.objective,
        converged(&divided.data(), &unscaled()).objective,
        2e-6 * standard.objective,
    );
}

#[test]
fn a_matrix_too_large_to_be_dense_is_fitted_and_saved() {
    let (rows, width, mut random) = (5_000, 400_000, Random::new(1));
    let columns: Vec<u32> = (0..rows).flat_map(|row| [row % 2, 2 + random.below(width - 2) as u32]).collect();
    let starts: Vec<u32> = (0..=rows).map(|row| 2 * row).collect();
    let sample = Sample::of_classes(Vec::new(), width, (0..rows).map(|row| row % 2).collect());
    let matrix = Matrix::sparse_ones::<f64>(&columns[..], &starts[..], width).unwrap();
    let data = Dataset::new(matrix, Target::Classes { codes: &sample.codes, labels: &sample.labels });
    assert!(monolayer::sparse_working_bytes(5_000, width, columns.len(), 1, &Settings::default()) < 1 << 30);
    let mut model = converged(&data, &Settings::default()).model;
    assert_eq!(model.predictor().classes(matrix).unwrap(), sample.codes);

    model.weights[0].iter_mut().for_each(|weight| *weight = 1e-7 * random.normal());
    let (text, names) = (model.to_json().unwrap(), serde_json::to_string(&model.features).unwrap());
    assert!(text.len() - names.len() <= 30 * width);
    assert_eq!(Model::from_json(text).unwrap().weights, model.weights);
}

#[test]
fn a_nan_is_named_and_a_gpu_is_refused() {
    let matrix = Matrix::sparse(&[1.0, 2.0, f64::NAN][..], &[0, 1, 2][..], &[0, 1, 3][..], 3).unwrap();
    let data = Dataset::new(matrix, Target::Values { values: &[1.0, 2.0], width: 1 });
    let model = Model::new(Loss::Linear, Vec::new(), vec![vec![1.0; 3]], vec![0.0]).unwrap();
    for error in
        [fit(&data, &Settings::default()).unwrap_err(), model.predictor().predict(matrix).unwrap_err()]
    {
        assert!(matches!(error, Error::NotFinite { row: 1, feature: 2, .. }), "{error}");
    }
    let error = fit(&data, &Settings { backend: BackendChoice::Cuda, ..Settings::default() }).unwrap_err();
    assert!(error.to_string().contains("does not take sparse rows"), "{error}");
}
