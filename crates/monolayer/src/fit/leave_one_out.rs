//! Ridge's leave-one-out residuals in closed form: a row's residual, over one less its leverage.
//!
//! Each strength costs one Cholesky factor. On tall data it is of the normal equations, which are sums
//! over the rows. On wide data it is of the rows' products with one another.

use std::ops::ControlFlow;
use std::sync::Arc;

use monolayer_core::hardware::StandardFloats;
use monolayer_core::order::{BLOCK, dot};
use monolayer_core::{Float, Kernel, Level, Product, Rows, SLACK, Strided, Tile, gram, vectorized};
use monolayer_linalg::{Cholesky, Symmetric};
use serde::{Deserialize, Serialize};

use super::memory;
use crate::allocation::require_bytes;
use crate::data::{Dataset, Target, typed};
use crate::engine::Engine;
use crate::error::{Result, Setting, require};
use crate::problem::{Coordinates, Monitor, Objective, Observer, Penalty, Problem};
use crate::rows::remote::{RemoteRows, Source};
use crate::rows::{self, PassSpec, RowSums};
use crate::settings::Settings;

/// A difference below this share of its terms has too few digits left.
const LEAST_SHARE: f64 = 1e-13;
/// Columns in one product with a triangular matrix.
const PANEL: usize = 64;

/// For each of the L2 penalty's `strengths`, each row and each output: the target, less what least
/// squares would predict for it without that row. It is NaN where rounding hides so slight a penalty.
pub fn leave_one_out(
    data: &Dataset,
    settings: &Settings,
    strengths: &[f64],
    observer: &mut Observer,
) -> Result<Vec<f64>> {
    let (_floats, engine) = (StandardFloats::enter(), memory::engine(data, 0, settings)?);
    let local = &mut *rows::open(data, 0, engine.clone())?;
    let problem = ridge_problem(local, settings, strengths)?;
    let coordinates = &Coordinates::new(&problem);
    match NormalEquations::if_tall(coordinates, local, strengths)? {
        Some(equations) => equations.leave_one_out(data, settings.threads, observer),
        None => in_row_space(coordinates, data, &engine, strengths, &mut Monitor::new(observer)),
    }
}

/// All that [`leave_one_out`] needs of the other rows, if there are more rows than features.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NormalEquations {
    spec: Arc<PassSpec>,
    total_weight: f64,
    centre: Vec<f64>,
    scale: Vec<f64>,
    /// For each entry of an output, the factor that takes it to the penalty's units; `None` if it is held at 0.
    penalty_scale: Vec<Option<f64>>,
    penalties: Vec<f64>,
    /// Each output's best constant, about which the loss is expanded.
    constants: Vec<f64>,
    gradient: Vec<f64>,
    /// A packed lower triangle.
    hessian: Vec<f64>,
}

impl NormalEquations {
    /// Those of a [`Source`]. Wide data has none: it needs [`leave_one_out`] on all its rows at once.
    pub fn of(source: &mut dyn Source, settings: &Settings, strengths: &[f64]) -> Result<Option<Self>> {
        let (_floats, rows) = (StandardFloats::enter(), &mut RemoteRows::new(source));
        let problem = ridge_problem(rows, settings, strengths)?;
        Self::if_tall(&Coordinates::new(&problem), rows, strengths)
    }

    fn if_tall(coordinates: &Coordinates, rows: &mut dyn RowSums, strengths: &[f64]) -> Result<Option<Self>> {
        let (problem, size) = (coordinates.problem, coordinates.per_output());
        if problem.summary.rows <= size {
            return Ok(None);
        }
        let observer = &mut |_| ControlFlow::Continue(());
        let monitor = &mut Monitor::new(observer);
        let penalty = Penalty { l2: 0.0, l1: 0.0 };
        let mut objective =
            Objective { penalty, is_widened: true, ..Objective::new(coordinates, rows, monitor) };
        let point = coordinates.constant_guess();
        let mut gradient = vec![0.0; point.len()];
        objective.evaluate(&point, &mut gradient)?;
        let scales = coordinates.penalty_scale.iter().zip(&coordinates.mean_square);
        Ok(Some(Self {
            spec: problem.spec.clone(),
            total_weight: problem.columns.weight,
            centre: coordinates.centre.clone(),
            scale: coordinates.scale.clone(),
            penalty_scale: scales
                .map(|(&scale, &mean_square)| (mean_square > 0.0).then_some(scale))
                .collect(),
            penalties: strengths.iter().map(|&strength| problem.penalty_of(strength).l2).collect(),
            constants: point.iter().step_by(size).copied().collect(),
            gradient,
            hessian: objective.hessian(&point, &Vec::from_iter(0..size), 0, 1)?,
        }))
    }

    /// [`leave_one_out`] for any of the rows that were summed. How they are divided changes no bit.
    pub fn leave_one_out(
        &self,
        data: &Dataset,
        threads: Option<usize>,
        observer: &mut Observer,
    ) -> Result<Vec<f64>> {
        let (_floats, mut monitor) = (StandardFloats::enter(), Monitor::new(observer));
        data.check(0)?;
        let (rows, size, outputs) = (data.selected(), self.penalty_scale.len(), self.spec.outputs);
        let is_alike = matches!(data.target, Target::Values { width, .. } if width == outputs);
        require!(is_alike && data.matrix.width() + 1 == size, "the rows are not those that were summed");
        let threads = Engine::new(Default::default(), threads)?.threads;
        let mut buffers = vec![(Vec::new(), Vec::new()); threads.useful(rows.count() * size * size / 16)];
        let (hessian, kernel) = (Symmetric::from_triangle(&self.hessian), kernel());
        let mut residuals = vec![0.0; self.penalties.len() * rows.count() * outputs];
        for (&l2, residuals) in self.penalties.iter().zip(residuals.chunks_mut(rows.count() * outputs)) {
            let (solved, stride) = self.solved(&hessian, l2);
            let blocks = residuals.chunks_mut(BLOCK * outputs).enumerate();
            threads.deal(&mut buffers, blocks, |(entries, products), (block, out)| {
                let rows = rows.block(block);
                self.write_entries(data, rows, entries);
                products.resize(rows.count() * stride, 0.0);
                for first in (0..size + outputs).step_by(PANEL) {
                    let columns = PANEL.min(size + outputs - first);
                    let left = Strided { values: &entries[..], row_stride: size, column_stride: 1 };
                    let right = Tile { values: &solved[first..], stride };
                    let product = Product {
                        left,
                        right,
                        rows: rows.count(),
                        columns,
                        depth: size.min(first + columns),
                    };
                    kernel.product(product, &mut products[first..], stride);
                }
                for ((row, products), out) in
                    rows.iter().zip(products.chunks(stride)).zip(out.chunks_mut(outputs))
                {
                    let share = self.spec.weight(data, row) / self.total_weight;
                    let rest = 1.0 - share * dot(&products[..size], &products[..size]);
                    for (output, out) in out.iter_mut().enumerate() {
                        let residual =
                            target(data, row, output) - self.constants[output] + products[size + output];
                        *out = if rest > LEAST_SHARE { residual / rest } else { f64::NAN };
                    }
                }
            });
            monitor.report()?;
        }
        Ok(residuals)
    }

    /// With `Uᵀ U` the penalised Hessian: `U⁻¹`, beside a column of negated weights for each output, and its stride.
    fn solved(&self, hessian: &Symmetric, l2: f64) -> (Vec<f64>, usize) {
        let size = hessian.size();
        let fill = |row: usize, out: &mut [f64]| {
            out.copy_from_slice(&hessian.row(row)[row..]);
            out[0] += self.penalty_scale[row].map_or(0.0, |scale| l2 * scale * scale);
        };
        let least_pivot = |row: usize, diagonal: f64| {
            self.penalty_scale[row].map_or(f64::INFINITY, |_| LEAST_SHARE * diagonal)
        };
        let cholesky = Cholesky::new(kernel(), size, fill, least_pivot);
        let mut steps = self.gradient.clone();
        cholesky.solve(&mut steps);
        let stride = (size + self.spec.outputs).next_multiple_of(SLACK);
        let mut solved = vec![0.0; size * stride + SLACK];
        for (row, (out, inverse)) in
            solved.chunks_mut(stride).zip(inverse_factor(&cholesky).chunks(size)).enumerate()
        {
            out[..size].copy_from_slice(inverse);
            out[size..].iter_mut().zip(steps.chunks(size)).for_each(|(out, step)| *out = step[row]);
        }
        (solved, stride)
    }

    /// For each row, a 1 and then its centred, scaled features.
    fn write_entries(&self, data: &Dataset, rows: Rows, entries: &mut Vec<f64>) {
        let width = self.centre.len();
        entries.resize(rows.count() * (width + 1), 1.0);
        typed!(data.matrix.values, storage => vectorized!(for (row, entries) in rows.iter().zip(entries.chunks_mut(width + 1)) {
            let columns = self.centre.iter().zip(&self.scale);
            for ((entry, x), (centre, scale)) in entries[1..].iter_mut().zip(&*storage.part(row, 0..width)).zip(columns) {
                *entry = (x.widen() - centre) * scale;
            }
        }));
    }
}

fn ridge_problem<'a>(
    rows: &mut dyn RowSums,
    settings: &'a Settings,
    strengths: &[f64],
) -> Result<Problem<'a>> {
    settings.check()?;
    strengths.iter().try_for_each(|&strength| Setting::Penalty.above_zero(strength))?;
    let problem = Problem::new(rows, settings)?;
    let is_ridge = problem.spec.loss.is_quadratic() && settings.l1 == 0.0 && !settings.positive;
    require!(is_ridge, "leave-one-out has a closed form only for least squares with an L2 penalty");
    let (rows, side) = (problem.summary.rows, problem.summary.rows.min(problem.summary.features + 1) as u128);
    let bytes = 8 * (5 * side * side + (strengths.len() * problem.spec.outputs) as u128 * rows as u128);
    require_bytes(bytes.try_into().unwrap_or(u64::MAX))?;
    Ok(problem)
}

/// Let `K` be the centred rows' products and `s` the roots of their shares of the weight. With
/// `M = diag(s) K diag(s) + l2 I` and `c = M⁻¹ (s y)`, a row's answer is its `c / s`, over its entry of `M⁻¹`.
fn in_row_space(
    coordinates: &Coordinates,
    data: &Dataset,
    engine: &Engine,
    strengths: &[f64],
    monitor: &mut Monitor,
) -> Result<Vec<f64>> {
    let (problem, rows) = (coordinates.problem, Vec::from_iter(data.selected().iter()));
    let (products, outputs) = (row_products(coordinates, data, &rows, engine), problem.spec.outputs);
    let root = |at: usize| (problem.spec.weight(data, rows[at]) / problem.columns.weight).sqrt();
    let (weighted, unweighted): (Vec<usize>, Vec<usize>) = (0..rows.len()).partition(|&at| root(at) > 0.0);
    let (roots, size) = (Vec::from_iter(weighted.iter().map(|&at| root(at))), weighted.len());
    let constants =
        Vec::from_iter(coordinates.constant_guess().into_iter().step_by(coordinates.per_output()));
    let centred = |at: usize, output: usize| target(data, rows[at], output) - constants[output];
    // Centring leaves `M` only the penalty along `s`, which is the bias's direction. Lifting it there keeps its digits.
    let trace: f64 = weighted.iter().zip(&roots).map(|(&at, root)| root * root * products.diagonal(at)).sum();
    let (bias, lift) = if problem.settings.bias { (1.0, trace / size as f64) } else { (0.0, 0.0) };
    let mut residuals = vec![f64::NAN; strengths.len() * rows.len() * outputs];
    for (&strength, out) in strengths.iter().zip(residuals.chunks_mut(rows.len() * outputs)) {
        monitor.report()?;
        let l2 = problem.penalty_of(strength).l2;
        let fill = |row: usize, out: &mut [f64]| {
            for (out, (&at, root)) in out.iter_mut().zip(weighted.iter().zip(&roots).skip(row)) {
                *out = roots[row] * root * (products.row(weighted[row])[at] + lift);
            }
            out[0] += l2;
        };
        let cholesky = Cholesky::new(kernel(), size, fill, |_, diagonal| LEAST_SHARE * diagonal);
        if !cholesky.dropped.is_empty() {
            continue;
        }
        let diagonal = Vec::from_iter(inverse_factor(&cholesky).chunks(size).map(|row| dot(row, row)));
        for output in 0..outputs {
            let mut amounts =
                Vec::from_iter(weighted.iter().zip(&roots).map(|(&at, root)| root * centred(at, output)));
            cholesky.solve(&mut amounts);
            for ((&at, root), (amount, diagonal)) in
                weighted.iter().zip(&roots).zip(amounts.iter_mut().zip(&diagonal))
            {
                let rest = diagonal - bias * root * root / (l2 + lift);
                if rest > LEAST_SHARE * diagonal {
                    out[at * outputs + output] = *amount / root / rest;
                }
                *amount *= root;
            }
            for &at in &unweighted {
                let score: f64 = weighted
                    .iter()
                    .zip(&amounts)
                    .map(|(&other, amount)| products.row(at)[other] * amount)
                    .sum();
                out[at * outputs + output] = centred(at, output) - score;
            }
        }
    }
    Ok(residuals)
}

/// The product of each of the centred rows with each, in the penalty's units.
fn row_products(coordinates: &Coordinates, data: &Dataset, rows: &[usize], engine: &Engine) -> Symmetric {
    let scales = coordinates.scale.iter().zip(&coordinates.penalty_scale[1..]);
    let factors = Vec::from_iter(
        scales.map(|(&scale, penalty_scale)| if scale > 0.0 { scale / penalty_scale } else { 0.0 }),
    );
    let pack = |block: usize, length: usize, stride: usize, packed: &mut [f64]| {
        let columns = block * BLOCK..factors.len().min((block + 1) * BLOCK);
        typed!(data.matrix.values, storage => for (at, &row) in rows[..length].iter().enumerate() {
            let values = storage.part(row, columns.clone());
            for ((column, x), packed) in columns.clone().zip(&*values).zip(packed.chunks_mut(stride)) {
                packed[at] = (x.widen() - coordinates.centre[column]) * factors[column];
            }
        });
        columns.len()
    };
    Symmetric::from_triangle(&gram::triangle(
        &*kernel(),
        rows.len(),
        factors.len().div_ceil(BLOCK),
        &engine.threads,
        pack,
    ))
}

/// `U⁻¹`, row by row.
fn inverse_factor(cholesky: &Cholesky) -> Vec<f64> {
    let mut inverse = vec![0.0; cholesky.size() * cholesky.size()];
    inverse.iter_mut().step_by(cholesky.size() + 1).for_each(|one| *one = 1.0);
    cholesky.forward(&mut inverse);
    inverse
}

fn target(data: &Dataset, row: usize, output: usize) -> f64 {
    match data.target {
        Target::Values { values, width } => {
            values[row * width + output] - data.matrix.offsets().map_or(0.0, |offsets| offsets[row])
        }
        Target::Classes { .. } => unreachable!("least squares has a target of values"),
    }
}

fn kernel() -> Arc<dyn Kernel<f64>> {
    monolayer_simd::kernels(Level::new()).get()
}
