//! The solvers' derivatives on their own, for the tests and benchmarks. No part of the interface.

use std::sync::Arc;

use monolayer_core::Loss;

use crate::data::Dataset;
use crate::engine::Engine;
use crate::error::Result;
pub use crate::rows::derivatives::{Derivative, Derivatives, Request};
use crate::rows::{self, PassSpec};

/// The sums for `request`, over rows that are read as they are stored.
pub fn derivatives(
    data: &Dataset,
    loss: Loss,
    outputs: usize,
    request: Request,
    engine: &Engine,
) -> Result<Derivatives> {
    let spec = PassSpec {
        loss,
        outputs,
        class_factors: vec![1.0; outputs.max(2)],
        shift: vec![0.0; data.matrix.width()],
        safe_distance: vec![f64::INFINITY; data.matrix.width()],
        target_offset: vec![0.0; outputs],
        target_unit: 1.0,
    };
    rows::open(data, 0, engine.clone())?.derivatives(&Arc::new(spec), request)
}
