//! What `converged` and `gap` claim is true, against answers that are known without the solver.

use monolayer::{Scale, Settings, Stop};
use monolayer_suite::Sample;

use crate::{assert_near, converged, unscaled};

#[test]
fn the_gap_bounds_the_distance_from_a_tighter_fit() {
    for (seed, (rows, width, classes)) in
        [(3000, 40, 0), (3000, 40, 2), (900, 30, 5), (40, 300, 0), (40, 300, 2), (40, 100, 3)]
            .into_iter()
            .enumerate()
    {
        let sample = Sample::correlated(rows, width, classes, seed as u64);
        for (l2, l1) in [(1e-2, 0.0), (1e-6, 0.0), (0.0, 1e-2), (1e-4, 1e-3)] {
            let settings = Settings { l2: Some(l2), l1, ..unscaled() };
            let tight = converged(&sample.data(), &Settings { tolerance: Some(1e-10), ..settings.clone() });
            assert!(tight.gap.unwrap() <= 1e-10, "{:?} with {settings:?}", tight.gap);
            for max_passes in [3, 6, 12, 10_000] {
                let fit =
                    monolayer::fit(&sample.data(), &Settings { max_passes, ..settings.clone() }).unwrap();
                let (gap, excess) = (fit.gap.unwrap_or(f64::INFINITY), fit.objective / tight.objective - 1.0);
                assert!(excess <= gap + 1e-13, "{excess} is over {gap}, with {settings:?}");
                assert!(fit.stop != Stop::Converged || gap <= 1e-6, "{gap} with {settings:?}");
            }
        }
        assert_eq!(converged(&sample.data(), &Settings { l2: Some(0.0), ..unscaled() }).gap, None);
    }
}

#[test]
fn wide_least_squares_and_ridge_have_their_closed_form_in_any_units() {
    // Rows that share no column are orthogonal, so the weights are x y / (|x|² + rows × l2).
    let rows = 12;
    for width in [60, 4092, 4104] {
        let size = |column: usize| 0.01 * f64::from(10_u32.pow(column as u32 % 7)) * (1 + column % 5) as f64;
        let value =
            |index: usize| if index % width % rows == index / width { size(index % width) } else { 0.0 };
        let targets: Vec<f64> = (0..rows).map(|row| row as f64 - 4.5).collect();
        let sample = Sample::of_values((0..rows * width).map(value).collect(), width, targets.clone());
        for l2 in [0.0, 1.0, 1e9] {
            let fit = converged(&sample.data(), &Settings { l2: Some(l2), bias: false, ..unscaled() });
            for (row, (x, y)) in sample.values.chunks(width).zip(&targets).enumerate() {
                let factor = y / (x.iter().map(|x| x * x).sum::<f64>() + rows as f64 * l2);
                for column in (row..width).step_by(rows) {
                    assert_near(fit.model.weights[0][column], factor * x[column], 1e-6 * 5e4 * factor.abs());
                }
            }
        }
    }
}

#[test]
fn raw_powers_of_years_fit_as_well_as_centred_ones() {
    let objective = |origin: f64| {
        let values =
            (1980..2025).flat_map(|year| (1..=5).map(move |power| (f64::from(year) - origin).powi(power)));
        let targets = (0..45).map(|year| (f64::from(year) / 5.0).sin()).collect();
        let sample = Sample::of_values(values.collect(), 5, targets);
        monolayer::fit(&sample.data(), &Settings::default()).unwrap().objective
    };
    assert_near(objective(0.0) / objective(2002.0), 1.0, 0.01);
}

#[test]
fn a_rare_category_with_one_outcome_is_separation() {
    let mut sample = Sample::correlated(2000, 4, 2, 1);
    let settings = Settings { l2: Some(0.0), scale: Scale::Standard, ..Settings::default() };
    for (other_outcome, is_separable) in [(0, false), (1, true)] {
        for (row, x) in sample.values.chunks_mut(4).enumerate() {
            x[3] = f64::from(row < 3);
        }
        for (row, code) in [1, 1, other_outcome].into_iter().enumerate() {
            (sample.codes[row], sample.targets[row]) = (code, f64::from(code));
        }
        assert_eq!(converged(&sample.data(), &settings).separable, is_separable);
    }
}

#[test]
fn a_row_of_weight_zero_has_no_effect_however_large() {
    let mut sample = Sample::correlated(200, 3, 0, 2);
    sample.weights = (0..200).map(|row| f64::from(row > 0)).collect();
    let weights = |sample: Sample| converged(&sample.narrowed().data(), &Settings::default()).model.weights;
    let expected = weights(sample.clone());
    sample.values[..3].fill(1e25);
    sample.targets[0] = 1e25;
    weights(sample)[0]
        .iter()
        .zip(&expected[0])
        .for_each(|(&found, &expected)| assert_near(found, expected, 1e-5));
}
