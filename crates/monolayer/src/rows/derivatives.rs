//! First and second derivatives in `f64`, whatever the data's type, and on any subset of the columns.
//!
//! Each block's columns are gathered as `u = (1, (x − centre) × scale)`, and the kernel's own products
//! run on that copy. So these are sums over blocks like any other, with the same bits everywhere.

use std::ops::Range;

use monolayer_core::gram::row_start;
use monolayer_core::hardware::odd_multiple;
use monolayer_core::order::BLOCK;
use monolayer_core::tree::{Partial, Schedule, add};
use monolayer_core::{
    Features, Float, Kernel, Link, Loss, Product, Response, Rows, SLACK, Scratch, Strided, Sums, Tile, Want,
    vectorized,
};
use serde::{Deserialize, Serialize};

use super::losses::RowLosses;
use super::spec::PassSpec;
use crate::data::{Dataset, Storage, typed};
use crate::engine::Engine;

/// Rows of a Hessian that go through the tree together, which keeps partial sums in cache.
const PANEL: usize = 192;
/// Rows of a Hessian in one product: the height of a register tile.
const BAND: usize = 6;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// All of them, if absent.
    pub columns: Option<Vec<u32>>,
    pub centre: Vec<f64>,
    pub scale: Vec<f64>,
    /// For each output, a coefficient on each entry of `u`.
    pub at: Vec<f64>,
    /// If so, `at` and a step are a pass's parameters, on all the columns as `x − shift`, and so is a
    /// gradient. Zeros then stay zeros, and `u` serves only for the entries of a Hessian.
    pub is_uncentred: bool,
    /// Only blocks whose index is a multiple of this are summed.
    pub block_stride: usize,
    pub derivative: Derivative,
}

impl Request {
    /// For all the blocks, and without `u`.
    pub fn uncentred(at: Vec<f64>, derivative: Derivative) -> Self {
        Self {
            columns: None,
            centre: Vec::new(),
            scale: Vec::new(),
            at,
            is_uncentred: true,
            block_stride: 1,
            derivative,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Derivative {
    /// The loss, and its gradient, laid out like `at`.
    Gradient,
    /// The Hessian in some entries of `at`, which are grouped by output: a packed lower triangle, from row `from` on.
    Hessian { entries: Vec<u32>, from: usize },
    /// The Hessian times this step, with `stepᵀ H step` and the largest reach of any row.
    HessianProduct(Vec<f64>),
    /// The Gram matrix of the products of `u` with these vectors, as a packed lower triangle.
    GramInBasis(Vec<f64>),
    /// Only uncentred: each row's scores.
    Scores,
    /// Only uncentred: each row's weight, and then its targets.
    Targets,
    /// Only uncentred: the sum of the rows times a factor for each row and output, laid out like a gradient.
    Combination(Vec<f64>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Derivatives {
    /// The loss, or `stepᵀ H step`.
    pub value: f64,
    /// See [`Response::reach`].
    pub reach: f64,
    pub sums: Vec<f64>,
    /// Values for each row, which are joined and not added.
    pub per_row: Vec<f64>,
}

impl Partial for Derivatives {
    fn merge(&mut self, right: &Self) {
        self.value += right.value;
        self.reach = self.reach.max(right.reach);
        add(&mut self.sums, &right.sums);
        self.per_row.merge(&right.per_row);
    }
}

/// The scores of a block's rows.
pub(super) type BlockScores<'a> = dyn Fn(Rows) -> Vec<f64> + Sync + 'a;

/// A request that [is uncentred](Request::is_uncentred) needs its scores from the caller.
pub(super) fn compute(
    data: &Dataset,
    rows: Rows,
    spec: &PassSpec,
    request: &Request,
    engine: &Engine,
    uncentred: Option<&BlockScores>,
) -> Derivatives {
    let kernel = &*engine.kernels.get();
    let job = Job {
        data,
        rows,
        spec,
        request,
        kernel,
        uncentred,
        positions: positions(data, request),
        width: request.centre.len() + 1,
    };
    let blocks = rows.blocks().div_ceil(request.block_stride);
    let fold = |multiply_adds: usize,
                leaf: &(dyn Fn(&Block, &mut [f64], &mut Derivatives) + Sync),
                room: usize| {
        let nanoseconds = BLOCK * (job.width * (spec.outputs + 8) + multiply_adds) / 24;
        engine.threads.fold(blocks, nanoseconds, |index, scratch: &mut Scratch<f64>, out| {
            let rows = job.rows.block(index * request.block_stride);
            let [u, room] = scratch.parts([rows.count() * job.width + SLACK, rows.count() * room + SLACK]);
            leaf(&job.gather(rows, u), room, out);
        })
    };
    let triangle = |rows: Range<usize>, panel: usize, leaf: &PanelLeaf| {
        let mut triangle = Vec::with_capacity(row_start(rows.end) - row_start(rows.start));
        for panel in rows.clone().step_by(panel).map(|first| first..rows.end.min(first + panel)) {
            let leaf = |block: &Block, room: &mut [f64], out: &mut Derivatives| {
                out.sums.clear();
                out.sums.resize(panel.len() * panel.end, 0.0);
                leaf(block, panel.clone(), room, &mut out.sums);
            };
            let sums = fold(panel.len() * panel.end / 2, &leaf, padded(panel.end) + 2 * BAND).sums;
            panel.clone().zip(sums.chunks(panel.end)).for_each(|(row, sums)| triangle.extend(&sums[..=row]));
        }
        Derivatives { sums: triangle, ..Derivatives::default() }
    };
    let mut total = match &request.derivative {
        Derivative::Gradient => fold(request.at.len(), &|block, _, out| block.gradient(out), 0),
        Derivative::HessianProduct(step) => {
            fold(2 * step.len(), &|block, _, out| block.hessian_product(step, out), 0)
        }
        Derivative::Hessian { entries, from } => {
            triangle(*from..entries.len(), PANEL, &|block, panel, room, out| {
                block.hessian(entries, panel, room, out)
            })
        }
        Derivative::Scores | Derivative::Targets | Derivative::Combination(_) => Derivatives::default(),
        // Each panel changes the basis anew, so they are few.
        Derivative::GramInBasis(basis) => {
            triangle(0..basis.len() / job.width, 4 * PANEL, &|block, panel, room, out| {
                block.gram(basis, panel, room, out)
            })
        }
    };
    // Adding 0 turns −0 into +0.
    total.sums.iter_mut().for_each(|sum| *sum += 0.0);
    total
}

fn positions(data: &Dataset, request: &Request) -> Vec<u32> {
    let width = data.matrix.sparse_entries().map_or(0, |_| data.matrix.width());
    let Some(columns) = request.columns.as_ref().filter(|_| width > 0) else {
        return (1..=width as u32).collect();
    };
    let mut positions = vec![0; width];
    (1..).zip(columns).for_each(|(position, &column)| positions[column as usize] = position);
    positions
}

/// Given some room, writes a block's share of a panel of a triangle's rows.
type PanelLeaf<'a> = dyn Fn(&Block, Range<usize>, &mut [f64], &mut [f64]) + Sync + 'a;

fn padded(length: usize) -> usize {
    odd_multiple(length, 8)
}

struct Job<'a> {
    data: &'a Dataset<'a>,
    rows: Rows<'a>,
    spec: &'a PassSpec,
    request: &'a Request,
    kernel: &'a dyn Kernel<f64>,
    uncentred: Option<&'a BlockScores<'a>>,
    /// For sparse rows, where each column stands in `u`; 0 if it is left out.
    positions: Vec<u32>,
    /// Entries in `u`.
    width: usize,
}

impl<'a> Job<'a> {
    /// A row without weight becomes zeros, whatever it holds.
    fn gather(&'a self, rows: Rows<'a>, u: &'a mut [f64]) -> Block<'a> {
        let losses = RowLosses::new(self.data, self.spec, rows);
        typed!(self.data.matrix.values, storage => vectorized!({
            for ((row, &weight), u) in rows.iter().zip(&losses.weights).zip(u.chunks_exact_mut(self.width)) {
                if weight == 0.0 { u.fill(0.0) } else { self.gather_row(storage, row, u) }
            }
        }));
        Block { job: self, rows, u, losses }
    }

    #[inline(always)]
    fn gather_row<T: Float>(&self, storage: Storage<T>, row: usize, u: &mut [f64]) {
        let Request { columns, centre, scale, .. } = self.request;
        u[0] = 1.0;
        let entries = u[1..].iter_mut().zip(centre).zip(scale);
        match (storage, columns) {
            (Storage::Dense { values, width }, None) => {
                for (((u, centre), scale), x) in entries.zip(&values[row * width..][..width]) {
                    *u = (x.widen() - centre) * scale;
                }
            }
            (Storage::Dense { values, width }, Some(columns)) => {
                let x = &values[row * width..][..width];
                for (((u, centre), scale), &column) in entries.zip(columns) {
                    *u = (x[column as usize].widen() - centre) * scale;
                }
            }
            (Storage::Sparse(matrix), _) => {
                entries.for_each(|((u, centre), scale)| *u = -centre * scale);
                for (column, x) in matrix.row(row) {
                    if let Some(index) = (self.positions[column] as usize).checked_sub(1) {
                        u[index + 1] = (x.widen() - centre[index]) * scale[index];
                    }
                }
            }
        }
    }
}

struct Block<'a> {
    job: &'a Job<'a>,
    rows: Rows<'a>,
    u: &'a [f64],
    losses: RowLosses<'a>,
}

impl Block<'_> {
    fn features(&self) -> Features<'_, f64> {
        Features { values: self.u, width: self.job.width, shift: None }
    }

    /// Coefficients as a kernel's parameters. The bias is already among them, as that of the leading 1.
    fn parameters(&self, coefficients: &[f64]) -> Vec<f64> {
        [coefficients, &vec![0.0; coefficients.len() / self.job.width]].concat()
    }

    /// Each row's product with each vector of `coefficients`.
    fn scores(&self, coefficients: &[f64]) -> Vec<f64> {
        let (count, parameters) = (self.rows.count(), self.parameters(coefficients));
        let mut scores = vec![0.0; count * coefficients.len() / self.job.width];
        let (rows, scratch) = (Rows::Span(0, count), &mut Scratch::default());
        self.job.kernel.predict(
            &self.features(),
            Loss::IDENTITY_LINK,
            &parameters,
            rows,
            scratch,
            &mut scores,
        );
        scores
    }

    fn gradient(&self, out: &mut Derivatives) {
        let (data, at) = (self.losses.with_features(self.features()), &self.job.request.at);
        let mut sums = Sums { loss: 0.0, gradient: std::mem::take(&mut out.sums) };
        sums.gradient.resize(data.parameters(), 0.0);
        let rows = Rows::Span(0, self.rows.count());
        self.job.kernel.block(
            &data,
            &self.parameters(at),
            rows,
            Want::Both,
            &mut Scratch::default(),
            &mut sums,
        );
        sums.gradient.truncate(at.len());
        *out = Derivatives { value: sums.loss, sums: sums.gradient, ..Derivatives::default() };
    }

    fn row_hessians(&self) -> Vec<f64> {
        self.losses.hessians(|| match self.job.uncentred {
            Some(scores) => scores(self.rows),
            None => self.scores(&self.job.request.at),
        })
    }

    fn hessian_product(&self, step: &[f64], out: &mut Derivatives) {
        let (PassSpec { outputs, .. }, width) = (self.job.spec, self.job.width);
        let mut moves = self.scores(step);
        Response { quadratic: out.value, reach: out.reach } =
            self.losses.respond(&self.row_hessians(), &mut moves);
        out.sums.resize(step.len(), 0.0);
        let left = Strided { values: &moves, row_stride: 1, column_stride: *outputs };
        let right = Tile { values: self.u, stride: width };
        let product = Product { left, right, rows: *outputs, columns: width, depth: self.rows.count() };
        self.job.kernel.product(product, &mut out.sums, width);
    }

    /// `H[(k, j), (l, m)] = Σ w uⱼ uₘ Hₖₗ`. Under softmax that is `w (1 − pₖ) uⱼ × pₗ uₘ` within an output,
    /// and `−w pₖ uⱼ × pₗ uₘ` between two, so nothing is subtracted and a nearly sure row keeps its digits.
    fn hessian(&self, entries: &[u32], panel: Range<usize>, room: &mut [f64], out: &mut [f64]) {
        let (outputs, width, depth) = (self.job.spec.outputs, self.job.width, self.rows.count());
        let (h, is_coupled) = (self.row_hessians(), self.job.spec.loss.link() == Link::Softmax);
        let places: Vec<(usize, usize)> = entries[..panel.end]
            .iter()
            .map(|&entry| (entry as usize / width, entry as usize % width))
            .collect();
        let (band, packed) = room.split_at_mut(2 * BAND * depth);
        let mut right = Tile { values: self.u, stride: width };
        if is_coupled || places.iter().enumerate().any(|(index, &(_, column))| column != index) {
            let rows = self.u.chunks_exact(width).zip(h.chunks_exact(outputs));
            for ((u, h), packed) in rows.zip(packed.chunks_exact_mut(padded(panel.end))) {
                for (packed, &(output, column)) in packed.iter_mut().zip(&places) {
                    *packed = if is_coupled { h[output] * u[column] } else { u[column] };
                }
            }
            right = Tile { values: packed, stride: padded(panel.end) };
        }
        let within = if is_coupled { complements(&h, outputs) } else { h.clone() };
        let mut first = panel.start;
        while first < panel.end {
            let output = places[first].0;
            let own = places[..first].partition_point(|place| place.0 < output);
            let places = &places[first..panel.end.min(first + BAND)];
            let places = &places[..places.partition_point(|place| place.0 == output)];
            let mut multiply = |factors: &[f64], sign: f64, columns: Range<usize>| {
                for (row, band) in band.chunks_exact_mut(BAND).take(depth).enumerate() {
                    let (u, factor) = (
                        &self.u[row * width..],
                        sign * self.losses.weights[row] * factors[row * outputs + output],
                    );
                    band.iter_mut().zip(places).for_each(|(band, &(_, column))| *band = factor * u[column]);
                }
                let left = Strided { values: band, row_stride: 1, column_stride: BAND };
                let right = Tile { values: &right.values[columns.start..], ..right };
                let product = Product { left, right, rows: places.len(), columns: columns.len(), depth };
                self.job.kernel.product(
                    product,
                    &mut out[(first - panel.start) * panel.end + columns.start..],
                    panel.end,
                );
            };
            if is_coupled && own > 0 {
                multiply(&h, -1.0, 0..own);
            }
            multiply(&within, 1.0, own..first + places.len());
            first += places.len();
        }
    }

    fn gram(&self, basis: &[f64], panel: Range<usize>, room: &mut [f64], out: &mut [f64]) {
        let (stride, scores) = (padded(panel.end), self.scores(&basis[..panel.end * self.job.width]));
        for ((packed, scores), weight) in
            room.chunks_exact_mut(stride).zip(scores.chunks(panel.end)).zip(&self.losses.weights)
        {
            packed.iter_mut().zip(scores).for_each(|(packed, score)| *packed = weight.sqrt() * score);
        }
        let left = Strided { values: &room[panel.start..], row_stride: 1, column_stride: stride };
        let right = Tile { values: room, stride };
        let product =
            Product { left, right, rows: panel.len(), columns: panel.end, depth: self.rows.count() };
        self.job.kernel.product(product, out, panel.end);
    }
}

/// `1 − p` for each row's probabilities. For the one that may be nearly 1, it is the sum of the others.
fn complements(probabilities: &[f64], classes: usize) -> Vec<f64> {
    let mut complements = Vec::with_capacity(probabilities.len());
    for row in probabilities.chunks_exact(classes) {
        let unlikely: f64 = row.iter().filter(|&&p| p <= 0.75).sum();
        complements.extend(row.iter().map(|&p| if p <= 0.75 { 1.0 - p } else { unlikely }));
    }
    complements
}
