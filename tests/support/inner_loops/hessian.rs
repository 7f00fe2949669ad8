//! The Hessian of the summed loss, and its product with a step: a chain per block of rows, and then the tree.

use std::ops::Range;

use monolayer::derivatives::{Derivative, Derivatives, Request, derivatives};
use monolayer::{Engine, Link, Loss, Targets};
use monolayer_core::Curved;
use monolayer_core::order::{RUN, scores_in_strands};
use monolayer_core::vectorized;

use super::InnerLoop;
use super::sums::{Matrix, chain, normal, strands, tree};
use crate::Sample;

/// Weighted rows, and a point at which to differentiate their loss.
pub struct Curvature {
    sample: Sample,
    loss: Loss,
    outputs: usize,
    /// Where, and in which columns. It asks for the gradient.
    pub request: Request,
}

impl Curvature {
    /// Every ninth row has no weight. If `is_subset`, the data is `f32`, and only every other column is used.
    pub fn new(loss: Loss, [rows, features, outputs]: [usize; 3], is_subset: bool) -> Self {
        let mut sample = Sample::correlated(rows, features * (1 + usize::from(is_subset)), outputs.max(2), 8);
        if loss.targets() == Targets::Real {
            sample = Sample::of_values(sample.values, sample.width, normal(rows, outputs, 9).concat());
        } else if loss.link() == Link::Log {
            let least = if loss.targets() == Targets::Positive { 0.1 } else { 0.0 };
            let amounts = normal(rows, 1, 9).concat().into_iter().map(|y| y.max(least)).collect();
            sample = Sample::of_values(sample.values, sample.width, amounts);
        }
        sample.weights = (1..=rows).map(|row| (row % 9) as f64 / 7.0).collect();
        let spread = 3.0 / (features as f64).sqrt();
        let request = Request {
            columns: is_subset.then(|| (0..features as u32).map(|column| 2 * column + 1).collect()),
            centre: normal(1, features, 10).concat(),
            scale: (0..features).map(|column| 1.0 / (2 + column % 5) as f64).collect(),
            at: normal(outputs, features + 1, 11).concat().iter().map(|value| spread * value).collect(),
            is_uncentred: false,
            block_stride: 1,
            derivative: Derivative::Gradient,
        };
        Self { sample: if is_subset { sample.narrowed() } else { sample }, loss, outputs, request }
    }

    /// What the product's code gives.
    pub fn derivatives(&self, derivative: Derivative, engine: &Engine) -> Derivatives {
        let request = Request { derivative, ..self.request.clone() };
        derivatives(&self.sample.data(), self.loss, self.outputs, request, engine).expect("valid rows")
    }

    /// Each row as `u = (1, (x − centre) × scale)`, or zeros if it has no weight, and its [`Loss::hessian`].
    #[inline(always)]
    fn rows(&self, rows: Range<usize>) -> (Matrix, Matrix) {
        let (Request { columns, centre, scale, at, .. }, sample) = (&self.request, &self.sample);
        let (mut us, mut hs) = (Matrix::new(), Matrix::new());
        for row in rows {
            let mut u = vec![1.0];
            for j in 0..centre.len() {
                let index = row * sample.width + columns.as_ref().map_or(j, |columns| columns[j] as usize);
                let x = sample.single.get(index).map_or_else(|| sample.values[index], |&x| x.into());
                u.push((x - centre[j]) * scale[j]);
            }
            if sample.weights[row] == 0.0 {
                u.fill(0.0);
            }
            let targets = match sample.codes.get(row) {
                None => sample.targets[row * self.outputs..][..self.outputs].to_vec(),
                Some(&class) if self.outputs == 1 || self.loss.link() == Link::Softmax => vec![class.into()],
                Some(&class) => (0..self.outputs).map(|k| f64::from(k == class as usize)).collect(),
            };
            let mut h = scores(at, &u);
            self.loss.hessian(&mut h, &targets);
            us.push(u);
            hs.push(h);
        }
        (us, hs)
    }
}

/// The product of `u` with each output's coefficients, in the order of a pass.
#[inline(always)]
fn scores(coefficients: &[f64], u: &[f64]) -> Vec<f64> {
    if scores_in_strands(u.len(), coefficients.len() / u.len()) {
        return vec![strands(coefficients, u)];
    }
    let mut scores = vec![0.0; coefficients.len() / u.len()];
    for (score, coefficients) in scores.iter_mut().zip(coefficients.chunks(u.len())) {
        for first in (0..u.len()).step_by(RUN) {
            *score += chain(first..u.len().min(first + RUN), |j| (coefficients[j], u[j]));
        }
    }
    scores
}

/// `1 − p[k]`; if that would cancel, the sum of the others.
fn complement(p: &[f64], k: usize) -> f64 {
    if p[k] <= 0.75 { 1.0 - p[k] } else { p.iter().filter(|&&other| other <= 0.75).sum() }
}

/// The Hessian in some entries, as a packed lower triangle from row `from` on.
#[allow(missing_docs)]
pub struct Hessian {
    pub curvature: Curvature,
    pub entries: Vec<u32>,
    pub from: usize,
}

impl Hessian {
    /// In every entry.
    pub fn whole(curvature: Curvature) -> Self {
        Self { entries: (0..curvature.request.at.len() as u32).collect(), from: 0, curvature }
    }

    #[inline(always)]
    fn block(&self, rows: Range<usize>) -> Vec<f64> {
        let (w, (u, h)) = (&self.curvature.sample.weights[rows.clone()], self.curvature.rows(rows));
        let is_softmax = self.curvature.loss.link() == Link::Softmax;
        let place = |entry: u32| (entry as usize / u[0].len(), entry as usize % u[0].len());
        let mut triangle = Vec::new();
        for a in self.from..self.entries.len() {
            let (k, j) = place(self.entries[a]);
            let complements: Vec<f64> = h.iter().map(|p| complement(p, k)).collect();
            for (l, m) in self.entries[..=a].iter().copied().map(place) {
                triangle.push(match (is_softmax, k == l) {
                    (false, true) => chain(0..w.len(), |i| (w[i] * h[i][k] * u[i][j], u[i][m])),
                    (false, false) => 0.0,
                    (true, true) => {
                        chain(0..w.len(), |i| (w[i] * complements[i] * u[i][j], h[i][l] * u[i][m]))
                    }
                    (true, false) => chain(0..w.len(), |i| (-w[i] * h[i][k] * u[i][j], h[i][l] * u[i][m])),
                });
            }
        }
        triangle
    }
}

impl InnerLoop for Hessian {
    fn plain(&self) -> Vec<f64> {
        tree(0..self.curvature.sample.weights.len(), &|rows| vectorized!(self.block(rows)))
    }

    fn tuned(&self, engine: &Engine) -> Vec<f64> {
        let hessian = Derivative::Hessian { entries: self.entries.clone(), from: self.from };
        self.curvature.derivatives(hessian, engine).sums
    }
}

/// `H step`, and then `stepᵀ H step`.
#[allow(missing_docs)]
pub struct HessianProduct {
    pub curvature: Curvature,
    pub step: Vec<f64>,
}

impl HessianProduct {
    /// With a seeded step.
    pub fn new(curvature: Curvature) -> Self {
        Self { step: normal(1, curvature.request.at.len(), 12).concat(), curvature }
    }

    #[inline(always)]
    fn block(&self, rows: Range<usize>) -> Vec<f64> {
        let (w, (u, h)) = (&self.curvature.sample.weights[rows.clone()], self.curvature.rows(rows));
        let (mut moves, mut quadratic, mut sums) = (Matrix::new(), 0.0, Vec::new());
        for i in 0..w.len() {
            moves.push(scores(&self.step, &u[i]));
            // Only the reach, which is no sum, needs the scores.
            let row = Curved { scores: &[], targets: &[], hessian: &h[i] };
            quadratic += w[i] * self.curvature.loss.hessian_product(row, &mut moves[i]).quadratic;
        }
        for entry in 0..self.step.len() {
            let (k, j) = (entry / u[0].len(), entry % u[0].len());
            sums.push(chain(0..w.len(), |i| (w[i] * moves[i][k], u[i][j])));
        }
        [sums, vec![quadratic]].concat()
    }
}

impl InnerLoop for HessianProduct {
    fn plain(&self) -> Vec<f64> {
        tree(0..self.curvature.sample.weights.len(), &|rows| vectorized!(self.block(rows)))
    }

    fn tuned(&self, engine: &Engine) -> Vec<f64> {
        let found = self.curvature.derivatives(Derivative::HessianProduct(self.step.clone()), engine);
        [found.sums, vec![found.value]].concat()
    }
}
