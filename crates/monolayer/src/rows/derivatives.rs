//! First and second derivatives in `f64`, whatever the data's type, and on any subset of the columns.
//!
//! Each block's columns are gathered as `u = (1, (x − centre) × scale)`, and the kernel's own products
//! run on that copy. So these are sums over blocks like any other, with the same bits everywhere.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use monolayer_core::gram::{panels, row_start};
use monolayer_core::hardware::odd_multiple;
use monolayer_core::order::BLOCK;
use monolayer_core::tree::{Partial, Schedule, add};
use monolayer_core::{
    Features, Float, Kernel, Link, Loss, Product, Response, Rows, SLACK, Scratch, Strided, Sums, Tile, Want,
    vectorized,
};
use monolayer_sparse::{Selected, Selection};
use serde::{Deserialize, Serialize};

use super::losses::RowLosses;
use super::spec::PassSpec;
use crate::data::{Dataset, Storage, typed};
use crate::engine::Engine;

/// Rows of a Gram matrix in another basis that go through the tree together.
const LONG_PANEL: usize = 768;
/// Rows of a Hessian in one product: the height of a register tile.
const BAND: usize = 6;
/// The most gathered values that are kept between panels.
const MOST_KEPT: usize = 1 << 22;
/// A band is packed in whole vectors.
const BAND_STRIDE: usize = 8;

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
    /// For one output and ascending columns that are mostly zero: the loss and its gradient.
    SparseGradient,
    /// For the same: the Hessian in all of `u`, as a packed lower triangle.
    SparseHessian,
    /// The rows themselves, in `f32` and without their zeros.
    Copy(Selection),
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
    /// Copies of consecutive rows.
    pub pieces: Vec<Arc<Selected<f32>>>,
}

impl Partial for Derivatives {
    fn merge(&mut self, right: &Self) {
        self.value += right.value;
        self.reach = self.reach.max(right.reach);
        add(&mut self.sums, &right.sums);
        self.per_row.merge(&right.per_row);
        self.pieces.merge(&right.pieces);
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
    // Each panel of a Hessian reads the rows again, and picking their columns is slow.
    let is_reread = matches!(&request.derivative, Derivative::Hessian { entries, from } if panels(*from..entries.len()).count() > 1);
    let keeps = is_reread && request.columns.is_some() && blocks * BLOCK * job.width <= MOST_KEPT;
    let kept = vec![OnceLock::<Vec<f64>>::new(); if keeps { blocks } else { 0 }];
    let fold = |multiply_adds: usize,
                leaf: &(dyn Fn(&Block, &mut [f64], &mut Derivatives) + Sync),
                room: usize| {
        let nanoseconds = rows.count().min(BLOCK) * (job.width * (spec.outputs + 16) + multiply_adds) / 48;
        engine.threads.fold(blocks, nanoseconds, |index, scratch: &mut Scratch<f64>, out| {
            let rows = job.rows.block(index * request.block_stride);
            let (length, losses) = (rows.count() * job.width + SLACK, RowLosses::new(data, spec, rows));
            let [u, room] =
                scratch.parts([if kept.is_empty() { length } else { 0 }, rows.count() * room + 2 * SLACK]);
            let u = match kept.get(index) {
                Some(kept) => kept.get_or_init(|| job.gather(rows, &losses, vec![0.0; length])),
                None => &*job.gather(rows, &losses, u),
            };
            leaf(&Block { job: &job, rows, u, losses }, room, out);
        })
    };
    let triangle = |panels: &mut dyn Iterator<Item = Range<usize>>, copies: usize, leaf: &PanelLeaf| {
        let mut triangle = Vec::new();
        for panel in panels {
            let leaf = |block: &Block, room: &mut [f64], out: &mut Derivatives| {
                // Between independent outputs the Hessian is zero, and is not written.
                out.sums.resize(panel.len() * panel.end, 0.0);
                leaf(block, panel.clone(), room, &mut out.sums);
            };
            let sums = fold(
                panel.len() * (panel.start + panel.end) / 2,
                &leaf,
                copies * padded(panel.end) + BAND_STRIDE,
            )
            .sums;
            triangle.reserve(row_start(panel.end) - row_start(panel.start));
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
            let outputs = OutputEntries::of(entries, job.width);
            triangle(
                &mut panels(*from..entries.len()),
                2 * usize::from(!OutputEntries::are_in_place(&outputs, spec)),
                &|block, panel, room, out| block.hessian(&outputs, panel, room, out),
            )
        }
        // Each panel changes the basis anew, so they are few.
        Derivative::GramInBasis(basis) => {
            let size = basis.len() / job.width;
            let panels = &mut (0..size).step_by(LONG_PANEL).map(|first| first..size.min(first + LONG_PANEL));
            triangle(panels, 1, &|block, panel, room, out| block.gram(basis, panel, room, out))
        }
        _ => Derivatives::default(),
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

/// One output's run of a Hessian's entries.
struct OutputEntries {
    output: usize,
    /// Its first row of the Hessian.
    first: usize,
    /// The places of its entries in `u`.
    columns: Vec<usize>,
    /// Whether those are 0, 1, 2 …
    is_prefix: bool,
}

impl OutputEntries {
    /// Whether `u` itself is both sides of the product, so that no copy is needed.
    fn are_in_place(outputs: &[Self], spec: &PassSpec) -> bool {
        spec.loss.link() != Link::Softmax && outputs.iter().all(|own| own.first == 0 && own.is_prefix)
    }

    fn of(entries: &[u32], width: usize) -> Vec<Self> {
        let (mut outputs, mut first) = (Vec::new(), 0);
        for run in entries.chunk_by(|a, b| *a as usize / width == *b as usize / width) {
            let columns: Vec<usize> = run.iter().map(|&entry| entry as usize % width).collect();
            let is_prefix = columns.iter().copied().eq(0..run.len());
            outputs.push(Self { output: run[0] as usize / width, first, columns, is_prefix });
            first += run.len();
        }
        outputs
    }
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
    fn gather<U: AsMut<[f64]>>(&self, rows: Rows, losses: &RowLosses, mut u: U) -> U {
        typed!(self.data.matrix.values, storage => vectorized!({
            for ((row, &weight), u) in rows.iter().zip(&losses.weights).zip(u.as_mut().chunks_exact_mut(self.width)) {
                if weight == 0.0 { u.fill(0.0) } else { self.gather_row(storage, row, u) }
            }
        }));
        u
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

    fn own_scores(&self) -> Vec<f64> {
        match self.job.uncentred {
            Some(scores) => scores(self.rows),
            None => self.scores(&self.job.request.at),
        }
    }

    fn hessian_product(&self, step: &[f64], out: &mut Derivatives) {
        let (PassSpec { outputs, .. }, width) = (self.job.spec, self.job.width);
        let mut moves = self.scores(step);
        Response { quadratic: out.value, reach: out.reach } =
            self.losses.respond(|| self.own_scores(), &mut moves);
        out.sums.resize(step.len(), 0.0);
        let left = Strided { values: &moves, row_stride: 1, column_stride: *outputs };
        let right = Tile { values: self.u, stride: width };
        let product = Product { left, right, rows: *outputs, columns: width, depth: self.rows.count() };
        self.job.kernel.product(product, &mut out.sums, width);
    }

    /// `H[(k, j), (l, m)] = Σ w uⱼ uₘ Hₖₗ`. Under softmax that is `w (1 − pₖ) uⱼ × pₗ uₘ` within an output,
    /// and `−w pₖ uⱼ × pₗ uₘ` between two, so nothing is subtracted and a nearly sure row keeps its digits.
    fn hessian(&self, outputs: &[OutputEntries], panel: Range<usize>, room: &mut [f64], out: &mut [f64]) {
        let (count, width, depth) = (self.job.spec.outputs, self.job.width, self.rows.count());
        let (h, is_coupled, stride) = (
            self.losses.hessians(|| self.own_scores()),
            self.job.spec.loss.link() == Link::Softmax,
            padded(panel.end),
        );
        let is_in_place = OutputEntries::are_in_place(outputs, self.job.spec);
        let outputs = || outputs.iter().filter(|own| own.first < panel.end);
        let (band, room) = room.split_at_mut(depth * BAND_STRIDE);
        let (picked, scaled) = room.split_at_mut(room.len() / 2);
        let mut u = Tile { values: self.u, stride: width };
        if !is_in_place {
            vectorized!(for (u, picked) in
                self.u.chunks_exact(width).zip(picked.chunks_exact_mut(stride)).take(depth)
            {
                for own in outputs() {
                    let picked = &mut picked[own.first..panel.end.min(own.first + own.columns.len())];
                    match own.is_prefix {
                        true => picked.iter_mut().zip(u).for_each(|(picked, &u)| *picked = u),
                        false => picked
                            .iter_mut()
                            .zip(&own.columns)
                            .for_each(|(picked, &column)| *picked = u[column]),
                    }
                }
            });
            u = Tile { values: picked, stride };
        }
        let mut right = u;
        if is_coupled {
            vectorized!(for (row, (p, scaled)) in
                h.chunks_exact(count).zip(scaled.chunks_exact_mut(stride)).enumerate()
            {
                for own in outputs() {
                    let scaled = &mut scaled[own.first..panel.end.min(own.first + own.columns.len())];
                    scaled
                        .iter_mut()
                        .zip(&u.values[row * u.stride + own.first..])
                        .for_each(|(scaled, u)| *scaled = p[own.output] * u);
                }
            });
            right = Tile { values: scaled, stride };
        }
        let within = if is_coupled { &complements(&h, count) } else { &h };
        for own in outputs() {
            let rows = own.first.max(panel.start)..panel.end.min(own.first + own.columns.len());
            let mut multiply = |factors: &[f64], sign: f64, is_within: bool| {
                let factors: Vec<f64> = self
                    .losses
                    .weights
                    .iter()
                    .zip(factors[own.output..].iter().step_by(count))
                    .map(|(w, h)| sign * w * h)
                    .collect();
                for first in rows.clone().step_by(BAND) {
                    // Side by side, the band stays in the first-level cache while the other columns stream past.
                    vectorized!(for (row, (band, factor)) in
                        band.as_chunks_mut::<BAND_STRIDE>().0.iter_mut().zip(&factors).enumerate()
                    {
                        let u = &u.values[row * u.stride + first..][..BAND_STRIDE];
                        *band = std::array::from_fn(|index| factor * u[index]);
                    });
                    let height = BAND.min(rows.end - first);
                    let columns = if is_within { own.first..first + height } else { 0..own.first };
                    let left = Strided { values: band, row_stride: 1, column_stride: BAND_STRIDE };
                    let right = Tile { values: &right.values[columns.start..], ..right };
                    let product = Product { left, right, rows: height, columns: columns.len(), depth };
                    self.job.kernel.product(
                        product,
                        &mut out[(first - panel.start) * panel.end + columns.start..],
                        panel.end,
                    );
                }
            };
            if is_coupled && own.first > 0 {
                multiply(&h, -1.0, false);
            }
            multiply(within, 1.0, true);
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
