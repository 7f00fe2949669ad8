//! The loss of each row of a block, as a function of its scores, in `f64`.

use monolayer_core::{Data, Features, Link, Response, Rows, vectorized};

use super::spec::PassSpec;
use crate::data::{Dataset, Target};

pub(super) struct RowLosses<'a> {
    data: &'a Dataset<'a>,
    spec: &'a PassSpec,
    rows: Rows<'a>,
    pub weights: Vec<f64>,
}

impl<'a> RowLosses<'a> {
    pub fn new(data: &'a Dataset<'a>, spec: &'a PassSpec, rows: Rows<'a>) -> Self {
        Self { data, spec, rows, weights: rows.iter().map(|row| spec.weight(data, row)).collect() }
    }

    /// Each row's targets as a kernel takes them, and how many a row has.
    pub fn targets(&self) -> (Vec<f64>, usize) {
        let Target::Values { values, width } = self.data.target else {
            return (self.rows.iter().map(|row| self.data.class(row) as f64).collect(), 1);
        };
        let mut targets = Vec::with_capacity(self.rows.count() * width);
        for (row, &weight) in self.rows.iter().zip(&self.weights) {
            let offset = values[row * width..].iter().zip(&self.spec.target_offset);
            targets.extend(offset.map(|(y, offset)| if weight == 0.0 { 0.0 } else { y - offset }));
        }
        (targets, width)
    }

    /// The block as a kernel takes it, with its rows numbered from 0.
    pub fn with_features<'f>(&self, features: Features<'f, f64>) -> Data<'f, f64> {
        let (PassSpec { loss, outputs, .. }, (targets, target_width)) = (self.spec, self.targets());
        let (targets, weights) = (targets.into(), Some(self.weights[..].into()));
        Data { features, loss: *loss, outputs: *outputs, targets, target_width, weights }
    }

    /// What [`Loss::hessian`](monolayer_core::Loss::hessian) gives for each row. Least squares needs no `scores`.
    pub fn hessians(&self, scores: impl FnOnce() -> Vec<f64>) -> Vec<f64> {
        let PassSpec { loss, outputs, .. } = *self.spec;
        let mut h = if loss.is_quadratic() { vec![0.0; self.rows.count() * outputs] } else { scores() };
        let (mut targets, target_width) = self.targets();
        if loss.link() == Link::Softmax {
            vectorized!(for (scores, class) in h.chunks_exact_mut(outputs).zip(targets.chunks(1)) {
                loss.hessian(scores, class);
            });
            return h;
        }
        if target_width < outputs {
            targets = targets
                .iter()
                .flat_map(|&class| (0..outputs).map(move |k| f64::from(k == class as usize)))
                .collect();
        }
        // Independent outputs do not care where a row ends, so the whole block is one vectorised loop.
        vectorized!(loss.hessian(&mut h, &targets));
        h
    }

    /// Replaces each row's `moves` by its weighted Hessian times them.
    pub fn respond(&self, hessians: &[f64], moves: &mut [f64]) -> Response {
        let (PassSpec { loss, outputs, .. }, mut total) = (self.spec, Response::default());
        let rows = hessians.chunks_exact(*outputs).zip(moves.chunks_exact_mut(*outputs));
        vectorized!(for ((h, moves), weight) in rows.zip(&self.weights) {
            let response = loss.hessian_product(h, moves);
            moves.iter_mut().for_each(|value| *value *= weight);
            total.quadratic += weight * response.quadratic;
            total.reach = total.reach.max(response.reach);
        });
        total
    }
}
