//! Fits of public data sets, against optima and coefficients that were computed elsewhere.

use std::path::{Path, PathBuf};

use monolayer::{Loss, Named, Scale, Settings};
use monolayer_suite::Sample;

use crate::{assert_near, converged, unscaled};

/// A file in the folder that `MONOLAYER_DATA` names.
fn unshipped(name: &str) -> PathBuf {
    let folder = std::env::var_os("MONOLAYER_DATA").expect("MONOLAYER_DATA should name a folder");
    let path = Path::new(&folder).join(name);
    assert!(path.exists(), "MONOLAYER_DATA is set, but {} is missing", path.display());
    path
}

/// Each line of `table` names a file, a model, a scaling and the least objective.
fn assert_optima_are_reached(table: &str, locate: fn(&str) -> PathBuf) {
    for line in table.lines().skip(1) {
        let [file, model, scale, least] = line.split(',').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (sample, least) = (Sample::read(locate(file), true), least.parse::<f64>().unwrap());
        let settings = Settings {
            model: Some(Loss::from_name(model).unwrap()),
            scale: Scale::from_name(scale).unwrap(),
            ..Settings::default()
        };
        assert_near(converged(&sample.data(), &settings).objective, least, 1e-6 * least);
        assert_near(converged(&sample.narrowed().data(), &settings).objective, least, 1e-4 * least);
    }
}

#[test]
fn known_optima_are_reached() {
    assert_optima_are_reached(include_str!("../cases/optima.csv"), |name| Path::new("data").join(name));
}

#[test]
#[ignore = "needs the data sets in MONOLAYER_DATA"]
fn known_optima_of_unshipped_data_are_reached() {
    assert_optima_are_reached(include_str!("../cases/optima_unshipped.csv"), unshipped);
}

#[test]
#[ignore = "needs the data sets in MONOLAYER_DATA"]
fn nist_coefficients_and_their_deviations_match_to_nine_digits() {
    let certified = std::fs::read_to_string(unshipped("nist/certified.csv")).unwrap();
    for name in ["Norris", "Longley", "Pontius"] {
        // The target is the first column of these files.
        let file = Sample::read(unshipped(&format!("nist/{name}.csv")), false);
        let (mut values, mut targets) = (Vec::new(), Vec::new());
        for (row, &last) in file.values.chunks(file.width).zip(&file.targets) {
            targets.push(row[0]);
            values.extend(
                row[1..].iter().copied().chain([last]).chain((name == "Pontius").then_some(last * last)),
            );
        }
        let sample = Sample::of_values(values.clone(), values.len() / targets.len(), targets);
        let lines = certified.lines().filter(|line| line.starts_with(&format!("{name},B")));
        let number = |line: &str, column| line.split(',').nth(column).unwrap().parse::<f64>().unwrap();
        let expected: Vec<[f64; 2]> = lines.map(|line| [number(line, 2), number(line, 3)]).collect();
        assert_eq!(expected.len(), sample.width + 1);
        for settings in [Settings::default(), unscaled()] {
            let table = crate::inference::table(&sample.data(), &settings, Default::default());
            for (row, &[weight, deviation]) in table.rows.iter().zip(&expected) {
                assert_near(row.weight, weight, 1e-10 * weight.abs());
                assert_near(row.estimate().unwrap().standard_error, deviation, 1e-9 * deviation);
            }
        }
    }
}
