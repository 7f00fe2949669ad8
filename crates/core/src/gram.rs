//! Gram matrices `Σ u uᵀ`, from which solvers learn the curvature of the objective.
//!
//! One is the gradient's product with `u` on both sides, so it has the gradient's order: a chain per
//! block, then the tree. It is returned as a packed lower triangle, row after row.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::data::{Data, Rows, SLACK, Tile};
use crate::float::Float;
use crate::hardware::{CACHE_LINE, odd_multiple, prefetch_all};
use crate::kernel::{Kernel, Kernels, Product, Strided};
use crate::loss::Loss;
use crate::order::BLOCK;
use crate::scratch::Scratch;
use crate::tree::{Schedule, Totals};
use crate::vectorized;

/// The most rows of the triangle that go through the tree together, which keeps partial sums in cache.
const PANEL: usize = 252;
/// Rows of the triangle in one product: the height of a register tile.
const BAND: usize = 6;

/// The Gram matrix of `u = √c (1, (x − centre) × scale)`, where `c` is a row's weight times its curvature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Subtracted from each stored feature, in place of the data's shift.
    pub centre: Vec<f64>,
    /// Then multiplied in, so that no product overflows or vanishes.
    pub scale: Vec<f64>,
    /// The parameters at which to take the curvature; 1 everywhere if absent.
    pub at: Option<Vec<f64>>,
    /// Only blocks whose index is a multiple of this are summed.
    pub block_stride: usize,
    /// Whether the products are in `f64` even if the data is not.
    pub in_f64: bool,
}

/// Where a row of a packed lower triangle starts.
pub const fn row_start(row: usize) -> usize {
    row * (row + 1) / 2
}

/// Cuts some rows of a triangle into even panels. Each reads all the vectors again.
pub fn panels(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let height = rows.len().div_ceil(rows.len().div_ceil(PANEL).max(1)).next_multiple_of(BAND).max(BAND);
    rows.clone().step_by(height).map(move |first| first..rows.end.min(first + height))
}

/// The triangle for `request`, with `features + 1` rows.
pub fn compute<T: Float>(
    kernels: &Kernels,
    data: &Data<T>,
    request: &Request,
    rows: Rows,
    schedule: &impl Schedule,
) -> Vec<f64> {
    let sample = Sample { data, request, rows };
    let curvatures = request.at.as_ref().map(|at| sample.curvatures(&*kernels.get(), at, schedule));
    match request.in_f64 {
        true => sample.triangle::<f64>(&*kernels.get(), curvatures.as_deref(), schedule),
        false => sample.triangle::<T>(&*kernels.get(), curvatures.as_deref(), schedule),
    }
}

struct Sample<'a, T> {
    data: &'a Data<'a, T>,
    request: &'a Request,
    rows: Rows<'a>,
}

impl<T: Float> Sample<'_, T> {
    fn blocks(&self) -> usize {
        self.rows.blocks().div_ceil(self.request.block_stride)
    }

    fn block(&self, index: usize) -> Rows<'_> {
        self.rows.block(index * self.request.block_stride)
    }

    fn curvatures(&self, kernel: &dyn Kernel<T>, at: &[f64], schedule: &impl Schedule) -> Vec<T> {
        let (Data { features, loss, outputs, .. }, at) = (self.data, T::narrow_all(at));
        schedule.fold(
            self.blocks(),
            BLOCK * (at.len() / 32 + 4),
            |index, scratch, curvatures: &mut Vec<T>| {
                let rows = self.block(index);
                let mut scores = vec![T::ZERO; rows.count() * outputs];
                kernel.predict(features, Loss::IDENTITY_LINK, &at, rows, scratch, &mut scores);
                curvatures.clear();
                vectorized!(for (row, scores) in rows.iter().zip(scores.chunks_mut(*outputs)) {
                    curvatures.push(loss.curvature(scores, self.data.target(row)));
                });
            },
        )
    }

    fn triangle<U: Float>(
        &self,
        kernel: &dyn Kernel<U>,
        curvatures: Option<&[T]>,
        schedule: &impl Schedule,
    ) -> Vec<f64> {
        let (centre, scale) = (U::narrow_all(&self.request.centre), U::narrow_all(&self.request.scale));
        let Self { data, .. } = self;
        triangle(kernel, centre.len() + 1, self.blocks(), schedule, |index, length, stride, packed| {
            let (rows, centre, scale) = (self.block(index), &centre[..length - 1], &scale[..length - 1]);
            vectorized!(for position in 0..rows.count() {
                let row = rows.at(position);
                if position + 2 < rows.count() {
                    prefetch_all(&data.features.stored(rows.at(position + 2))[..centre.len()]);
                }
                let curvature = curvatures.map_or(T::ONE, |all| all[index * BLOCK + position]);
                let root = U::narrow((data.weight(row) * curvature).widen().sqrt());
                let packed = &mut packed[position * stride..][..length];
                packed[0] = root;
                for ((u, &x), (&centre, &scale)) in
                    packed[1..].iter_mut().zip(data.features.stored(row)).zip(centre.iter().zip(scale))
                {
                    *u = (U::narrow(x.widen()) - centre) * scale * root;
                }
            });
            rows.count()
        })
    }
}

/// The Gram matrix of vectors `u` with `size` entries, which come in `blocks` of up to [`BLOCK`].
///
/// `pack(block, length, stride, packed)` writes the first `length` entries of each of a block's
/// vectors, `stride` apart, and returns how many vectors there are.
pub fn triangle<U: Float>(
    kernel: &dyn Kernel<U>,
    size: usize,
    blocks: usize,
    schedule: &impl Schedule,
    pack: impl Fn(usize, usize, usize, &mut [U]) -> usize + Sync,
) -> Vec<f64> {
    let mut triangle = Vec::with_capacity(row_start(size));
    for panel in panels(0..size) {
        let stride = odd_multiple(panel.end, CACHE_LINE / size_of::<U>());
        let nanoseconds = BLOCK * panel.end * (panel.len() + 16) / 48;
        let leaf = |block, scratch: &mut Scratch<U>, Totals(sums): &mut Totals<U>| {
            let [packed, band] = scratch.parts([BLOCK * stride + SLACK, BLOCK * BAND]);
            let depth = pack(block, panel.end, stride, packed);
            sums.resize(panel.len() * panel.end, U::ZERO);
            let packed = Tile { values: packed, stride };
            multiply(kernel, packed, panel.clone(), &mut band[..depth * BAND], sums);
        };
        let Totals(sums) = schedule.fold(blocks, nanoseconds, leaf);
        for (row, sums) in panel.clone().zip(sums.chunks(panel.end)) {
            // Adding 0 turns −0 into +0.
            triangle.extend(sums[..=row].iter().map(|sum| sum.widen() + 0.0));
        }
    }
    triangle
}

/// Writes a block's share of some rows of the triangle, `panel.end` apart, each at least up to the diagonal.
fn multiply<U: Float>(
    kernel: &dyn Kernel<U>,
    packed: Tile<U>,
    panel: Range<usize>,
    band: &mut [U],
    out: &mut [U],
) {
    let depth = band.len() / BAND;
    for first in panel.clone().step_by(BAND) {
        let rows = BAND.min(panel.end - first);
        // Side by side, the band stays in the first-level cache while the other columns stream past.
        for (band, u) in
            band.as_chunks_mut::<BAND>().0.iter_mut().zip(packed.values[first..].chunks(packed.stride))
        {
            band.copy_from_slice(&u[..BAND]);
        }
        let left = Strided { values: band, row_stride: 1, column_stride: BAND };
        let product = Product { left, right: packed, rows, columns: first + rows, depth };
        kernel.product(product, &mut out[(first - panel.start) * panel.end..], panel.end);
    }
}
