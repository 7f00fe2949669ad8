//! A whole fit is the same file on every back end, and however its rows are cut up.

use std::ops::ControlFlow;

use monolayer::source::{self, Answer, BLOCK, Question, Source};
use monolayer::{BackendChoice, ClassWeight, CrossValidation, Dataset, Engine, Fit, Init, Loss, Settings};
use monolayer_suite::{Contender, Sample, reference};

use crate::{descent, iris, unscaled};

/// A fit down each path of each solver.
pub fn catalogue() -> Vec<(&'static str, Sample, Settings)> {
    let (classes, values) = (|k| Sample::correlated(600, 6, k, 1), || Sample::correlated(600, 18, 0, 2));
    let default = Settings::default;
    let of = |loss| Settings { model: Some(loss), ..default() };
    let validated = || Some(CrossValidation { folds: 3, strengths: vec![0.1, 0.01, 0.001] });
    // More than a block of rows, so that a cluster has two pieces.
    let wide = |classes| Sample::correlated(270, 350, classes, 6);
    let lasso_path = Some(CrossValidation { folds: 3, strengths: Vec::new() });
    vec![
        ("softmax", iris(), default()),
        ("softmax-f32", classes(4).narrowed(), unscaled()),
        ("logistic-balanced", classes(2), Settings { class_weight: ClassWeight::Balanced, ..default() }),
        ("logistic-sampled-gram", Sample::correlated(9000, 2, 2, 3).narrowed(), default()),
        ("logistic-wide", Sample::correlated(20, 150, 2, 4), default()),
        (
            "sigmoid-mse",
            classes(2),
            Settings { model: Some(Loss::SigmoidMse), init: Init::Normal, ..default() },
        ),
        ("ridge", values(), Settings { l2: Some(0.1), bias: false, ..default() }),
        ("linear-f32", values().narrowed(), default()),
        ("lasso", values(), Settings { l1: 0.05, ..default() }),
        ("elastic-softmax", iris(), Settings { l1: 0.01, ..default() }),
        ("validated", classes(2), Settings { cross_validation: validated(), seed: 5, ..default() }),
        ("ridge-wide", wide(0), Settings { l2: Some(0.01), ..default() }),
        ("linear-wide-ill-conditioned", of_unlike_sizes(Sample::correlated(30, 45, 0, 7)), unscaled()),
        ("linear-tall-ill-conditioned", powers_of_years(), default()),
        ("lasso-wide", wide(0), Settings { l1: 0.03, ..default() }),
        ("l1-logistic-wide", wide(2).narrowed(), Settings { l1: 0.03, ..default() }),
        ("positive", values(), Settings { positive: true, ..default() }),
        (
            "lasso-validated",
            Sample::correlated(24, 40, 0, 8),
            Settings { l1: 1.0, cross_validation: lasso_path, ..default() },
        ),
        ("weightless-outlier", with_weightless_outlier(classes(3)).narrowed(), default()),
        ("gd", classes(3), Settings { init: Init::Normal, l2: Some(0.01), ..descent(5) }),
        ("sgd-1", values().narrowed(), Settings { batch_size: Some(1), ..descent(2) }),
        ("sgd-32", classes(3), Settings { batch_size: Some(32), l1: 0.01, seed: 9, ..descent(2) }),
        ("poisson", Sample::amounts(600, 6, true, 1), of(Loss::Poisson)),
        (
            "poisson-l1-f32",
            Sample::amounts(600, 18, true, 2).narrowed(),
            Settings { l1: 0.05, ..of(Loss::Poisson) },
        ),
        ("poisson-wide", Sample::amounts(30, 150, true, 3), Settings { l2: Some(0.1), ..of(Loss::Poisson) }),
        (
            "poisson-sgd",
            Sample::amounts(600, 6, true, 4),
            Settings { model: Some(Loss::Poisson), batch_size: Some(1), ..descent(2) },
        ),
        ("gamma", Sample::amounts(600, 6, false, 5), Settings { l2: Some(0.01), ..of(Loss::Gamma) }),
        (
            "tweedie-validated",
            Sample::amounts(600, 6, true, 6),
            Settings { cross_validation: validated(), ..of(Loss::of_power(1.3).unwrap()) },
        ),
        ("linear-offsets", values().with_offsets().narrowed(), default()),
        ("logistic-offsets", classes(2).with_offsets(), Settings { l2: Some(0.0), ..default() }),
        ("svm", classes(2), of(Loss::Svm)),
        ("svm-l1-against-rest", classes(3), Settings { l1: 0.01, ..of(Loss::Svm) }),
        ("perceptron", classes(3), Settings { epochs: Some(3), ..of(Loss::Perceptron) }),
    ]
}

/// The first three columns are a hundred million times the size of the others.
fn of_unlike_sizes(mut sample: Sample) -> Sample {
    sample.values.chunks_mut(sample.width).flat_map(|row| &mut row[..3]).for_each(|value| *value *= 1e8);
    sample
}

fn powers_of_years() -> Sample {
    let powers = |year: f64| [year, year * year, year * year * year, year * year * year * year];
    let values = (0..600).flat_map(|row| powers(1950.0 + f64::from(row) / 8.0)).collect();
    Sample::of_values(values, 4, Sample::correlated(600, 1, 0, 9).targets)
}

fn with_weightless_outlier(mut sample: Sample) -> Sample {
    sample.weights = (0..sample.targets.len()).map(|row| f64::from(row != 300)).collect();
    sample.values[300 * sample.width..][..sample.width].fill(1e30);
    sample
}

pub fn fit_on(data: &Dataset, settings: &Settings, engine: &Engine) -> Fit {
    monolayer::fit_on(data, settings, engine.clone(), &mut |_| ControlFlow::Continue(())).unwrap()
}

/// Everything about a fit but who computed it. Debug prints floats exactly.
fn outcome(fit: Fit) -> String {
    format!("{:?}", Fit { backend: BackendChoice::Auto, ..fit })
}

on_cpu_and_gpu!(every_back_end_makes_the_same_fit);

fn every_back_end_makes_the_same_fit(backends: &[Contender]) {
    for (name, sample, settings) in catalogue() {
        let expected = outcome(fit_on(&sample.data(), &settings, &reference()));
        for contender in backends {
            assert_eq!(
                outcome(fit_on(&sample.data(), &settings, &contender.engine)),
                expected,
                "{name}, {}",
                contender.name
            );
        }
    }
}

#[test]
fn a_subset_of_rows_is_fitted_as_a_copy_of_them_would_be() {
    for (name, sample, settings) in catalogue() {
        let rows: Vec<u32> = (0..sample.targets.len() as u32).rev().filter(|row| row % 7 != 0).collect();
        let subset = monolayer::fit(&Dataset { rows: Some(&rows), ..sample.data() }, &settings).unwrap();
        assert_eq!(
            outcome(subset),
            outcome(monolayer::fit(&copy(&sample, &rows).data(), &settings).unwrap()),
            "{name}"
        );
    }
}

pub fn copy(sample: &Sample, rows: &[u32]) -> Sample {
    fn take<T: Copy>(values: &[T], width: usize, rows: &[u32]) -> Vec<T> {
        rows.iter().flat_map(|&row| values.chunks(width).nth(row as usize).unwrap_or(&[])).copied().collect()
    }
    Sample {
        values: take(&sample.values, sample.width, rows),
        single: take(&sample.single, sample.width, rows),
        targets: take(&sample.targets, 1, rows),
        offsets: take(&sample.offsets, 1, rows),
        codes: take(&sample.codes, 1, rows),
        weights: take(&sample.weights, 1, rows),
        labels: sample.labels.clone(),
        width: sample.width,
    }
}

/// Pieces that keep nothing between questions, and talk only in JSON.
struct Cluster {
    pieces: Vec<Sample>,
    rows_each: usize,
}

impl Source for Cluster {
    fn ask(&mut self, question: &Question) -> monolayer::Result<Answer> {
        let question: Question = serde_json::from_str(&serde_json::to_string(question).unwrap()).unwrap();
        let mut answers = Vec::new();
        for (index, piece) in self.pieces.iter().enumerate() {
            let answer = source::shard(&piece.data(), index * self.rows_each, BackendChoice::Auto, None)?
                .ask(&question)?;
            answers.push(serde_json::from_str(&serde_json::to_string(&answer).unwrap()).unwrap());
        }
        Ok(Answer::total(answers.chunks(4).map(|group| Answer::total(group.to_vec())).collect()))
    }
}

#[test]
fn rows_cut_into_pieces_give_the_same_fit() {
    let needs_rows = |settings: &Settings| {
        settings.batch_size.is_some()
            || settings.model == Some(Loss::Perceptron)
            || settings.cross_validation.is_some()
    };
    for (name, sample, settings) in catalogue().into_iter().filter(|(_, _, settings)| !needs_rows(settings)) {
        // Sorted, so that most pieces see one class.
        let mut rows: Vec<u32> = (0..sample.targets.len() as u32).collect();
        rows.sort_by_key(|&row| sample.codes.get(row as usize));
        let expected = outcome(monolayer::fit(&copy(&sample, &rows).data(), &settings).unwrap());
        for rows_each in [BLOCK, 2 * BLOCK, 8 * BLOCK] {
            let mut cluster = Cluster {
                pieces: rows.chunks(rows_each).map(|rows| copy(&sample, rows)).collect(),
                rows_each,
            };
            let fit =
                monolayer::fit_source(&mut cluster, &settings, &mut |_| ControlFlow::Continue(())).unwrap();
            assert_eq!(outcome(fit), expected, "{name}, in pieces of {rows_each}");
        }
    }
}

#[test]
fn a_path_is_the_same_on_every_back_end_and_in_pieces() {
    let unwatched = &mut |_| ControlFlow::Continue(());
    let outcomes = |fits: Vec<Fit>| fits.into_iter().map(outcome).collect::<Vec<_>>();
    for classes in [0, 2] {
        let (sample, rows) = (Sample::correlated(270, 300, classes, 10), Vec::from_iter(0..270));
        let pieces = rows.chunks(BLOCK).map(|rows| copy(&sample, rows)).collect();
        let (cluster, lasso) =
            (&mut Cluster { pieces, rows_each: BLOCK }, Settings { l1: 1.0, ..Settings::default() });
        let strengths = &monolayer::default_strengths(cluster, &lasso).unwrap()[..30];
        let fits = monolayer::fit_path(cluster, &lasso, strengths, unwatched).unwrap();
        let support = |fit: &Fit| fit.model.weights[0].iter().filter(|&&weight| weight != 0.0).count();
        assert!(support(&fits[0]) == 0 && support(&fits[29]) > 10, "features enter along the path");
        let expected = outcomes(fits);
        for backend in BackendChoice::all().filter(|&choice| choice != BackendChoice::Cuda) {
            let settings = Settings { backend, threads: Some(3), ..lasso.clone() };
            let fits = monolayer::path(&sample.data(), &settings, strengths, unwatched).unwrap();
            assert!(outcomes(fits) == expected, "{classes} classes on {backend:?}");
        }
    }
}

#[test]
fn another_seed_shuffles_differently() {
    let digest = |seed| {
        monolayer::fit(&iris().data(), &Settings { batch_size: Some(4), seed, ..descent(1) })
            .unwrap()
            .model
            .digest()
    };
    assert_eq!(digest(1), digest(1));
    assert_ne!(digest(1), digest(2));
}
