//! This machine against the one that wrote `tests/golden.txt`.

use std::fmt::Write;

use monolayer::{BackendChoice, Engine, Fit, Link, Loss, Output, TestSize, Validation};
use monolayer_core::Sums;
use monolayer_core::hardware::instruction_sets;
use monolayer_suite::{Case, digest, losses};

use crate::fits::{catalogue, fit_on};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden.txt");
const REFRESH: &str = "MONOLAYER_REFRESH_GOLDEN";

fn digests(engine: &Engine) -> String {
    let mut lines = String::new();
    let mut line =
        |digest: String, name: &dyn std::fmt::Display| writeln!(lines, "{digest}  {name}").unwrap();
    for loss in Loss::ALL {
        for (rows, features, outputs) in [(700, 5, 1), (600, 37, 1), (800, 7, 3), (300, 270, 13)] {
            if losses(outputs).contains(&loss) {
                let odd = features % 2 == 1;
                let case = Case {
                    loss,
                    weighted: odd,
                    shifted: odd,
                    picked: rows == 800,
                    offset: odd && loss.link() == Link::Log && rows == 600,
                    ..Case::new(rows, features, outputs)
                };
                let name = format!("pass {loss:?} {rows}x{features}x{outputs}");
                line(digest(&case.generate::<f32>().sums(engine)), &format_args!("{name} f32"));
                line(digest(&case.generate::<f64>().sums(engine)), &format_args!("{name} f64"));
            }
        }
    }
    let of_values = |gradient: Vec<f64>| digest(&Sums { loss: 0.0, gradient });
    for (name, sample, settings) in catalogue() {
        let Fit { model, validation, .. } = fit_on(&sample.data(), &settings, engine);
        line(model.digest(), &format_args!("fit {name}"));
        if let Some(Validation { strengths, losses, standard_errors, weights, chosen, .. }) = validation {
            let entries =
                weights.concat().into_iter().flat_map(|(index, weight)| [index as f64, weight]).collect();
            let path = [vec![strengths[chosen]], losses, standard_errors, entries].concat();
            line(of_values(path), &format_args!("path {name}"));
        }
        let (predictor, matrix) = (model.predictor(), sample.data().matrix);
        let output = if model.loss.link() == Link::Sign { Output::Scores } else { Output::Predictions };
        let mut predictions = vec![0.0; matrix.rows() * predictor.width(output)];
        predictor.write(matrix, output, &mut predictions).unwrap();
        line(of_values(predictions), &format_args!("predict {name}"));
    }
    let split = monolayer::split(150, Some(&crate::iris().codes), TestSize::Fraction(0.2), 7).unwrap();
    line(of_values(split.test.into_iter().map(f64::from).collect()), &"split");
    lines
}

fn assert_golden(choice: BackendChoice) {
    let engine = Engine::new(choice, None).unwrap_or_else(|reason| panic!("{choice:?} cannot run: {reason}"));
    let (found, golden) = (digests(&engine), std::fs::read_to_string(PATH).unwrap());
    assert_eq!(found.lines().count(), golden.lines().count());
    for (found, golden) in found.lines().zip(golden.lines()) {
        assert_eq!(
            found, golden,
            "on {choice:?}; if the arithmetic was meant to change, run `{REFRESH}=1 cargo test golden`"
        );
    }
}

#[test]
fn golden_digests_hold_on_every_cpu_back_end() {
    if std::env::var_os(REFRESH).is_some() {
        std::fs::write(PATH, digests(&monolayer_suite::reference())).unwrap();
    }
    if let Ok(required) = std::env::var("MONOLAYER_ONLY_SET") {
        assert_eq!(instruction_sets()[0].0, required, "the best instruction set here");
    }
    BackendChoice::all().filter(|&choice| choice != BackendChoice::Cuda).for_each(assert_golden);
}

mod gpu {
    #[test]
    #[ignore = "needs a GPU, or .ci/imitation"]
    fn golden_digests_hold() {
        super::assert_golden(monolayer::BackendChoice::Cuda);
    }
}
