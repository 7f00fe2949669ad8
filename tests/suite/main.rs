//! One suite for every back end. `passes`, `fits` and `golden` show that they agree to the bit; the
//! rest show that what they agree on is right.

mod calculus;
mod fits;
mod golden;
mod hard_inputs;
mod models;
mod optima;
mod passes;
mod refusals;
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
