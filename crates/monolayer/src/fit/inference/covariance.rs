//! The covariance of the weights: `φ A⁻¹ / n`, or the sandwich `A⁻¹ M A⁻¹ / n`. `A` is the mean
//! information of a row, `M` the mean square of its gradient, and `φ` the dispersion.
//!
//! Separated rows have no information left. They are found among the **saturated** ones, whose
//! prediction has all but reached a target at the end of its range. Whatever only those determine has no variance.

use monolayer_core::order::{self, dot};
use monolayer_core::{Link, Loss, vectorized};
use monolayer_linalg::Cholesky;

use super::design::{Design, Sample};
use crate::error::Result;
use crate::problem::Objective;
use crate::rows::derivatives::{Derivative, Request};
use crate::solver::kernel;

/// A saturated row has less than this share of the curvature that it has in a model without weights.
const SATURATED: f64 = 1e-6;

/// What each row gives each output, without its weight.
pub(super) struct RowTerms {
    outputs: usize,
    /// Each row's share of the weight.
    shares: Vec<f64>,
    residuals: Vec<f64>,
    /// What [`Loss::hessian`] gives: its expected value, or for the sandwich the observed one.
    curvatures: Vec<f64>,
}

impl RowTerms {
    pub fn new(objective: &mut Objective, point: &[f64], is_observed: bool) -> Result<Self> {
        let (coordinates, problem) = (objective.coordinates, objective.coordinates.problem);
        let (spec, loss, outputs) = (&problem.spec, problem.spec.loss, problem.spec.outputs);
        let mut ask = |at, derivative| objective.rows.derivatives(spec, Request::uncentred(at, derivative));
        let mut residuals =
            ask(coordinates.uncentred(point, &spec.target_offset, 1.0), Derivative::Scores)?.per_row;
        let (given, mut curvatures) = (ask(Vec::new(), Derivative::Targets)?.per_row, residuals.clone());
        let given = given.chunks(given.len() / problem.summary.rows);
        let rows = residuals.chunks_mut(outputs).zip(curvatures.chunks_mut(outputs)).zip(given.clone());
        // Only a log link's curvature depends on the target.
        let mut targets = vec![0.0; outputs];
        vectorized!(for ((residuals, curvatures), given) in rows {
            loss.residuals(residuals, &given[1..], 1.0);
            curvatures[0] += given.get(outputs + 1).unwrap_or(&0.0);
            targets[0] = given[1];
            if !is_observed && loss.link() == Link::Log {
                targets[0] = curvatures[0];
                loss.predict(&mut targets[..]);
            }
            loss.hessian(curvatures, &targets);
        });
        let shares = given.map(|given| given[0] / problem.columns.weight).collect();
        Ok(Self { outputs, shares, residuals, curvatures })
    }

    /// `term(residuals, curvatures)` of each row; 0 for one without weight.
    fn each(&self, term: impl Fn(&[f64], &[f64]) -> f64) -> Vec<f64> {
        let rows = self.residuals.chunks(self.outputs).zip(self.curvatures.chunks(self.outputs));
        rows.zip(&self.shares).map(|((r, h), &share)| if share > 0.0 { term(r, h) } else { 0.0 }).collect()
    }

    /// The mean of Pearson's squared residuals.
    pub fn pearson(&self, output: usize) -> f64 {
        let square = |r: f64, h: f64| if r == 0.0 { 0.0 } else { r / h * r };
        dot(&self.each(|r, h| square(r[output], h[output])), &self.shares)
    }
}

/// The information of the outputs that are estimated together: one, or all of softmax's but the first.
pub(super) struct Information<'a> {
    pub design: Design<'a>,
    cholesky: Cholesky,
    /// A pivot under this share of the largest that is likely counts as no information.
    least_share: f64,
    /// The rows' mean curvature.
    pub curvature: f64,
}

impl<'a> Information<'a> {
    /// The design is orthonormal under the curvatures, so one Gram matrix usually does for both.
    pub fn of_one(sample: Sample<'a>, terms: &RowTerms, output: usize) -> Result<Self> {
        let problem = sample.coordinates.problem;
        let mean = problem.mean_targets()[output];
        let usual =
            if problem.spec.loss == Loss::Logistic { mean * (1.0 - mean) } else { problem.loss_unit() };
        let floor = SATURATED * if usual > 0.0 { usual } else { 1.0 };
        let can_separate = problem.can_separate();
        let is_saturated = |r: f64, h: f64| can_separate && (0.99 * h..floor).contains(&r.abs());
        // With a floor under the curvatures, only a true dependence makes a column vanish.
        let lifts = terms.each(|_, h| (floor - h[output]).max(0.0));
        let mut lifted = terms.each(|_, h| h[output]);
        order::add_scaled(&mut lifted, 1.0, &lifts);
        let (curvature, least_share) = (dot(&lifted, &terms.shares), 1e-7);
        let design = Design::new(sample, lifted.iter().map(|lifted| lifted / curvature))?;
        let (rank, least) = (design.rank(), least_share * curvature);

        // The floor alone would leave some direction with this little information.
        if design.inverse_trace * floor > 1e-3 * curvature && lifts.iter().any(|&lift| lift != 0.0) {
            let others = terms.each(|r, h| if is_saturated(r[output], h[output]) { 0.0 } else { h[output] });
            let cholesky = factor(&design.gram(&others)?, least);
            if !cholesky.dropped.is_empty() {
                return Ok(Self { design, cholesky, least_share, curvature });
            }
        }
        let mut matrix: Vec<f64> = design.gram(&lifts)?.into_iter().map(|entry| -entry).collect();
        matrix.iter_mut().step_by(rank + 1).for_each(|entry| *entry += curvature);
        Ok(Self { cholesky: factor(&matrix, least), design, least_share, curvature })
    }

    pub fn of_softmax(sample: Sample<'a>, terms: &RowTerms) -> Result<Self> {
        let design = Design::new(sample, std::iter::repeat(1.0))?;
        let rarest = sample
            .coordinates
            .problem
            .mean_targets()
            .into_iter()
            .filter(|&mean| mean > 0.0)
            .fold(1.0, f64::min);
        let (outputs, least_share) = (Vec::from_iter(1..terms.outputs), 1e-11);
        let is_saturated = |r: &[f64], class: usize| {
            (0.0..SATURATED * rarest).contains(&r[class]) && r[class].is_sign_positive()
        };
        let information = |skips_saturated: bool| {
            let entry = |r: &[f64], p: &[f64], k: usize, l: usize| {
                let p = |class: usize| if skips_saturated && is_saturated(r, class) { 0.0 } else { p[class] };
                p(k) * if k == l { (0..r.len()).filter(|&class| class != k).map(p).sum() } else { -p(l) }
            };
            blocks(&design, terms, &outputs, entry).map(|matrix| factor(&matrix, least_share))
        };
        let mut cholesky = information(true)?;
        let has_skipped =
            terms.each(|r, _| f64::from((0..r.len()).any(|class| is_saturated(r, class)))).contains(&1.0);
        if has_skipped && cholesky.dropped.is_empty() {
            cholesky = information(false)?;
        }
        Ok(Self { design, cholesky, least_share, curvature: 1.0 })
    }

    /// `gᵀ A⁻¹ g`, for a gradient in the basis.
    pub fn decrement(&self, gradient: Vec<f64>) -> f64 {
        self.cholesky.inverse_square(gradient)
    }

    /// For each linear function `q` of the weights in the basis: `qᵀ A⁻¹ q`, or with the `meat` of a
    /// sandwich `qᵀ A⁻¹ M A⁻¹ q`. There is none if it moves with a direction that separates rows.
    pub fn variances(&self, mut functions: Vec<f64>, meat: Option<&[f64]>) -> Vec<Option<f64>> {
        let (size, free) = (self.cholesky.size(), self.cholesky.null_vectors(&self.cholesky.dropped));
        let moves_with =
            |q: &[f64], n: &[f64]| dot(q, n) * dot(q, n) > self.least_share * dot(q, q) * dot(n, n);
        let are_fixed: Vec<bool> =
            functions.chunks(size).map(|q| !free.chunks(size).any(|n| moves_with(q, n))).collect();
        self.cholesky.forward(&mut functions);
        if meat.is_some() {
            self.cholesky.backward(&mut functions);
        }
        let variance = |s: &[f64]| match meat {
            Some(meat) => {
                meat.chunks(size).zip(s).map(|(row, entry)| entry * dot(row, s)).sum::<f64>().max(0.0)
            }
            None => dot(s, s),
        };
        functions.chunks(size).zip(are_fixed).map(|(s, is_fixed)| is_fixed.then(|| variance(s))).collect()
    }

    /// `M`, for these outputs.
    pub fn meat(&self, terms: &RowTerms, outputs: &[usize]) -> Result<Vec<f64>> {
        blocks(&self.design, terms, outputs, |r, _, k, l| r[k] * r[l])
    }
}

/// The symmetric matrix with a Gram matrix for each pair of `outputs`, whose factors are `entry(residuals, curvatures, k, l)`.
fn blocks(
    design: &Design,
    terms: &RowTerms,
    outputs: &[usize],
    entry: impl Fn(&[f64], &[f64], usize, usize) -> f64,
) -> Result<Vec<f64>> {
    let (rank, size) = (design.rank(), design.rank() * outputs.len());
    let mut matrix = vec![0.0; size * size];
    for (first, second) in (0..outputs.len()).flat_map(|first| (0..=first).map(move |second| (first, second)))
    {
        let gram = design.gram(&terms.each(|r, h| entry(r, h, outputs[first], outputs[second])))?;
        for (row, values) in gram.chunks(rank).enumerate() {
            for (down, across) in [(first, second), (second, first)] {
                matrix[(down * rank + row) * size + across * rank..][..rank].copy_from_slice(values);
            }
        }
    }
    Ok(matrix)
}

fn factor(matrix: &[f64], least_pivot: f64) -> Cholesky {
    let size = matrix.len().isqrt();
    let fill = |row: usize, out: &mut [f64]| out.copy_from_slice(&matrix[row * size..][row..size]);
    Cholesky::new(kernel(), size, fill, |_, _| least_pivot)
}
