//! One suite for every back end. `passes`, `fits` and `golden` show that they agree to the bit; the
//! rest show that what they agree on is right.

/// Makes two tests of each function that takes a list of back ends: one for the CPU, and one for the GPU.
macro_rules! on_cpu_and_gpu {
    ($($test:ident),* $(,)?) => {
        mod cpu {
            $(#[test]
            fn $test() {
                super::$test(monolayer_suite::contenders());
            })*
        }

        mod gpu {
            $(#[test]
            #[ignore = "needs a GPU, or .ci/imitation"]
            fn $test() {
                super::$test(&[monolayer_suite::gpu()]);
            })*
        }
    };
}

mod calculus;
mod columns;
mod counts;
mod fits;
mod golden;
mod hard_inputs;
mod inference;
mod inner_loops;
mod lasso;
mod layout;
mod models;
mod optima;
mod passes;
mod proofs;
mod public_data;
mod refusals;
mod scores;
mod sparse_fits;
mod sparse_passes;
mod tutorials;

use monolayer::{Fit, Scale, Settings, Solver, Stop};
use monolayer_suite::Sample;

/// A fit that must converge.
#[track_caller]
fn converged(data: &monolayer::Dataset, settings: &Settings) -> Fit {
    let fit = monolayer::fit(data, settings).unwrap();
    assert_eq!(fit.stop, Stop::Converged, "after {} passes, with {settings:?}", fit.passes);
    fit
}

/// For comparing with an outside value. Back ends are never compared this way.
#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance:e} of {expected}");
}

fn unscaled() -> Settings {
    Settings { scale: Scale::None, ..Settings::default() }
}

fn descent(epochs: usize) -> Settings {
    Settings { solver: Solver::Gd, epochs: Some(epochs), ..Settings::default() }
}

fn iris() -> Sample {
    Sample::read("data/iris_fisher.csv", true)
}
