//! The loss of each row of a block, as a function of its scores, in `f64`.

use monolayer_core::{Curved, Data, Features, Link, Response, Rows, vectorized};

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
        if let Some(targets) = self.spec.targets_with_offsets(self.data, self.rows) {
            return targets;
        }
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

    /// Replaces `scores` by the weighted residuals, sums those for each output, and returns the loss.
    pub fn residuals(&self, scores: &mut [f64], bias_sums: &mut [f64]) -> f64 {
        let data = self.with_features(Features { values: &[], width: 1, shift: None });
        data.residuals(Rows::Span(0, self.rows.count()), scores, bias_sums)
    }

    /// What [`Loss::hessian`](monolayer_core::Loss::hessian) gives for each row. Least squares needs no `scores`.
    pub fn hessians(&self, scores: impl FnOnce() -> Vec<f64>) -> Vec<f64> {
        let (mut scores, targets) = self.paired(scores);
        self.replace_by_hessians(&mut scores, &targets);
        scores
    }

    /// Replaces each row's `moves` by its weighted Hessian times them.
    pub fn respond(&self, scores: impl FnOnce() -> Vec<f64>, moves: &mut [f64]) -> Response {
        let (&PassSpec { loss, outputs, .. }, mut total) = (self.spec, Response::default());
        let (scores, targets) = self.paired(scores);
        let mut hessians = scores.clone();
        self.replace_by_hessians(&mut hessians, &targets);
        let rows = scores.chunks_exact(outputs).zip(targets.chunks_exact(targets.len() / self.weights.len()));
        let steps = hessians.chunks_exact(outputs).zip(moves.chunks_exact_mut(outputs)).zip(&self.weights);
        vectorized!(for ((scores, targets), ((hessian, moves), weight)) in rows.zip(steps) {
            let response = loss.hessian_product(Curved { scores, targets, hessian }, moves);
            moves.iter_mut().for_each(|value| *value *= weight);
            total.quadratic += weight * response.quadratic;
            total.reach = total.reach.max(response.reach);
        });
        total
    }

    /// The scores with their offsets, and a target for each; or under the softmax link a class for each row.
    fn paired(&self, scores: impl FnOnce() -> Vec<f64>) -> (Vec<f64>, Vec<f64>) {
        let PassSpec { loss, outputs, .. } = *self.spec;
        let mut scores = if loss.is_quadratic() { vec![0.0; self.rows.count() * outputs] } else { scores() };
        let (mut targets, target_width) = self.targets();
        if target_width > outputs {
            let pairs = targets.as_chunks().0;
            scores.iter_mut().zip(pairs).for_each(|(score, [_, offset])| *score += offset);
            targets = pairs.iter().map(|[target, _]| *target).collect();
        } else if target_width < outputs && loss.link() != Link::Softmax {
            targets = targets
                .iter()
                .flat_map(|&class| (0..outputs).map(move |k| f64::from(k == class as usize)))
                .collect();
        }
        (scores, targets)
    }

    fn replace_by_hessians(&self, scores: &mut [f64], targets: &[f64]) {
        let PassSpec { loss, outputs, .. } = *self.spec;
        // Independent outputs do not care where a row ends, so the whole block is one vectorised loop.
        let (together, each) =
            if loss.link() == Link::Softmax { (outputs, 1) } else { (scores.len(), scores.len()) };
        vectorized!(
            for (scores, targets) in scores.chunks_exact_mut(together).zip(targets.chunks_exact(each)) {
                loss.hessian(scores, targets);
            }
        );
    }
}
