//! Seeded data, and the tests that need no driver.

mod gpu;
#[cfg(target_os = "linux")]
mod imitation;

use monolayer_core::{Data, Features, Float, Link, Loss};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::card::shape;
use crate::device::Limits;
use crate::tiled;
use crate::tree::Plan;

fn noise<T: Float>(count: usize, seed: u64, size: f64) -> Vec<T> {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..count).map(|_| T::narrow(generator.random_range(-size..size))).collect()
}

/// Odd cases have shifts and row weights, and every third has a target for each output, or an offset.
fn data<T: Float>(values: &[T], width: usize, outputs: usize, case: usize) -> Data<'_, T> {
    let rows = values.len() / width;
    let unsuited = if outputs == 1 { Link::Softmax } else { Link::Log };
    let mut losses =
        Loss::ALL.into_iter().chain(Loss::of_power(1.2)).filter(|loss| loss.link() != unsuited).cycle();
    let (loss, is_third) = (losses.nth(case / 2).unwrap(), case.is_multiple_of(3));
    let classes = outputs > 1 && (loss == Loss::Softmax || !is_third);
    let target_width = if classes { 1 } else { outputs + usize::from(outputs == 1 && is_third) };
    let target = |u: f64| T::narrow(if classes { (u.abs() * outputs as f64).floor() } else { u.abs() });
    let odd = case % 2 == 1;
    Data {
        features: Features { values, width, shift: odd.then(|| noise(width, 1, 1.0).into()) },
        loss,
        outputs,
        targets: noise(rows * target_width, 2, 1.0).into_iter().map(target).collect(),
        target_width,
        weights: odd.then(|| noise(rows, 3, 2.0).into_iter().map(|w: f64| T::narrow(w.max(0.0))).collect()),
    }
}

#[track_caller]
fn assert_same<T: Float>(ours: &[T], theirs: &[T], case: &str) {
    assert_eq!(ours.len(), theirs.len());
    for (index, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
        assert!(ours.widen() == theirs.widen(), "{case}: value {index} is {ours:e}, not {theirs:e}");
    }
}

#[test]
fn plans_fit_a_small_gpu() {
    let limits = Limits { multiprocessors: 20, shared: 99 << 10, ordered_tensor_cores: false };
    let plan = |width, outputs| {
        let values = noise::<f64>(width, 0, 1.0);
        Plan::choose::<f64>(&shape(&data(&values, width, outputs, 0)).unwrap(), limits)
    };
    assert!(matches!(plan(64, 3), Plan::Fused(_)));
    assert!(matches!(plan(2000, 10), Plan::Tiled(tiled::Plan { tensor_cores: false, panel: 16 })));
    assert!(matches!(plan(64, 1000), Plan::Tiled(tiled::Plan { tensor_cores: false, panel: 64 })));
}

/// `benches/gpu/run.sh` starts with this, so that no record of a GPU comes from the imitation.
#[test]
#[ignore = "needs a GPU"]
fn the_driver_is_not_the_imitation() {
    assert_ne!(
        crate::gpu().unwrap(),
        "imitation of a GPU",
        "this is a test aid, and does not count as a GPU"
    );
}
