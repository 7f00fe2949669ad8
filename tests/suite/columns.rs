//! Column statistics are right, whatever the offsets, the zeros and the rows without weight.

use monolayer_core::tree::InOrder;
use monolayer_core::{Moments, Rows};
use monolayer_parallel::Threads;
use monolayer_suite::Case;

use crate::assert_near;

fn moments(values: &[f64], width: usize, weights: Option<&[f64]>) -> Moments {
    Moments::of(values, width, weights, Rows::Span(0, values.len() / width), &InOrder)
}

#[test]
fn zeros_offsets_and_constants() {
    let row = |i: usize| {
        [1e12 + (i % 2) as f64, if i.is_multiple_of(4) { 8.0 } else { 0.0 }, 0.1, (i % 2) as f64, 0.0]
    };
    let found = moments(&(0..1000).flat_map(row).collect::<Vec<_>>(), 5, None);
    assert_eq!(found.mean, [1e12 + 0.5, 2.0, 0.1, 0.5, 0.0]);
    assert_eq!([found.squares[2], found.squares[4]], [0.0; 2]);
    assert_near(found.deviation(0), 0.5, 1e-15);
    assert_near(found.deviation(1), 12_f64.sqrt(), 1e-15);
    assert_eq!(found.binary, [false, false, false, true, true]);
    assert_eq!([0, 1, 4].map(|column| found.density(column)), [1.0, 0.25, 0.0]);
}

#[test]
fn a_row_without_weight_only_counts_if_it_is_not_finite() {
    let weights: Vec<f64> = (0..600).map(|row| if row < 260 || row % 3 == 0 { 0.0 } else { 1.5 }).collect();
    let with = |filler: f64| {
        let value =
            |row: usize| if weights[row] > 0.0 { (row % 7) as f64 } else { filler * [1.0, -1.0][row % 2] };
        moments(&(0..600).map(value).collect::<Vec<_>>(), 1, Some(&weights))
    };
    assert_eq!(format!("{:?}", with(f64::MAX)), format!("{:?}", with(0.0)));
    assert!(with(f64::NAN).mean[0].is_nan() && with(f64::INFINITY).mean[0].is_nan());
}

#[test]
fn strips_of_a_wide_matrix_give_each_column_what_it_has_alone() {
    let (rows, width) = (300, 2_100);
    let pass = Case { weighted: true, ..Case::new(rows, width, 1) }.generate::<f64>();
    let weights = pass.weights.as_deref();
    let all = Moments::of(&pass.values, width, weights, pass.rows(), &Threads::new(None).eager());
    for column in [0, 1023, 1024, 2099] {
        let values: Vec<f64> = pass.values[column..].iter().step_by(width).copied().collect();
        let alone = moments(&values, 1, weights);
        assert_eq!(
            (all.weight, all.mean[column], all.squares[column]),
            (alone.weight, alone.mean[0], alone.squares[0])
        );
    }
}
