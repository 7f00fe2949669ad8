//! Gram matrices: from the pairs of entries within each row, or if those are many, by a dense kernel.

use monolayer_core::gram::{self, Request, row_start};
use monolayer_core::order::BLOCK;
use monolayer_core::tree::{Partial, Schedule};
use monolayer_core::{Data, Float, Kernels, Rows, Scratch, vectorized};

use crate::plain::forget_if_weightless;
use crate::scores::Scorer;
use crate::shift::{Shift, convert};
use crate::sums::Sparse;

/// Entries of the triangle that go through the tree together, which bounds the partial sums.
const PANEL: usize = 1 << 19;
/// A dense kernel multiplies about the square of this many pairs in the time of one here.
const FASTER: usize = 7;
/// Entries that share a mark.
const STRETCH: usize = 8;

/// Sums of which a block touches few. Clearing and merging visit only the stretches that are marked.
#[derive(Default)]
struct Marked<U> {
    sums: Vec<[U; STRETCH]>,
    marks: Vec<u64>,
}

#[inline(always)]
fn for_each_marked(marks: &[u64], mut visit: impl FnMut(usize)) {
    for (word, mut marks) in marks.iter().copied().enumerate() {
        while marks != 0 {
            visit(word * 64 + marks.trailing_zeros() as usize);
            marks &= marks - 1;
        }
    }
}

impl<U: Float> Marked<U> {
    fn reset(&mut self, length: usize) {
        for_each_marked(&self.marks, |stretch| self.sums[stretch] = [U::ZERO; STRETCH]);
        self.sums.resize(length.div_ceil(STRETCH), [U::ZERO; STRETCH]);
        self.marks.clear();
        self.marks.resize(self.sums.len().div_ceil(64), 0);
    }
}

impl<U: Float> Partial for Marked<U> {
    fn merge(&mut self, right: &Self) {
        for_each_marked(&right.marks, |stretch| {
            self.sums[stretch] =
                std::array::from_fn(|lane| self.sums[stretch][lane] + right.sums[stretch][lane]);
        });
        self.marks.iter_mut().zip(&right.marks).for_each(|(marks, right)| *marks |= right);
    }
}

/// What [`monolayer_core::gram::compute`] gives. A column whose centre is not zero has no zeros to skip.
pub(crate) fn compute<T: Float>(
    (sparse, kernels): (&Sparse<T>, &Kernels),
    (data, shift): (&Data<T>, &Shift<T>),
    request: &Request,
    rows: Rows,
) -> Vec<f64> {
    let blocks: Vec<Rows> =
        (0..rows.blocks()).step_by(request.block_stride).map(|index| rows.block(index)).collect();
    let (at, room) = (request.at.as_deref().map(T::narrow_all), &mut Scratch::default());
    let scorer =
        at.as_ref().map(|at| Scorer::new(at, data.outputs, shift, (sparse.level, &sparse.threads), room));
    let leaf = |index: usize, scratch: &mut Scratch<T>, weights: &mut Vec<T>| {
        *weights = blocks[index].iter().map(|row| data.weight(row)).collect();
        let Some(scorer) = &scorer else { return };
        let [scores] = scratch.parts([weights.len() * data.outputs]);
        scorer.scores(&sparse.matrix, blocks[index], scores);
        let rows = blocks[index].iter().zip(weights).zip(scores.chunks_mut(data.outputs));
        vectorized!(sparse.level, _ => for ((row, weight), scores) in rows {
            forget_if_weightless(*weight, scores);
            *weight *= data.loss.curvature(scores, data.target(row));
        });
    };
    let weights = sparse.threads.fold(blocks.len(), BLOCK * sparse.row_nanoseconds(data.outputs), leaf);
    match request.in_f64 {
        true => triangle::<T, f64>(sparse, kernels, request, &blocks, &weights),
        false => triangle::<T, T>(sparse, kernels, request, &blocks, &weights),
    }
}

fn triangle<T: Float, U: Float>(
    sparse: &Sparse<T>,
    kernels: &Kernels,
    request: &Request,
    blocks: &[Rows],
    weights: &[T],
) -> Vec<f64> {
    let (centre, scale) = (Shift::new(&U::narrow_all(&request.centre)), U::narrow_all(&request.scale));
    let (size, filled) = (scale.len() + 1, sparse.matrix.entries_per_row() + centre.0.len() + 4);
    if size < FASTER * filled {
        // One block at a time is written out in full.
        let pack = |index: usize, length: usize, stride: usize, packed: &mut [U]| {
            let zeros: Vec<U> = request
                .centre
                .iter()
                .zip(&scale)
                .map(|(&centre, &scale)| -U::narrow(centre) * scale)
                .collect();
            let rows = blocks[index].iter().zip(&weights[index * BLOCK..]).zip(packed.chunks_mut(stride));
            vectorized!(sparse.level, _ => for ((row, weight), u) in rows {
                let root = U::narrow(weight.widen().sqrt());
                u[0] = root;
                u[1..length].iter_mut().zip(&zeros).for_each(|(u, &zero)| *u = zero * root);
                for (column, x) in sparse.matrix.row(row).take_while(|entry| entry.0 + 1 < length && root != U::ZERO) {
                    u[column + 1] = (convert::<T, U>(x) - U::narrow(request.centre[column])) * scale[column] * root;
                }
            });
            blocks[index].count()
        };
        return gram::triangle(&*kernels.get(), size, blocks.len(), &sparse.threads, pack);
    }
    let (mut triangle, mut first) = (Vec::with_capacity(row_start(size)), 0);
    while first < size {
        let end = (first + 1..size).find(|&end| row_start(end) - row_start(first) >= PANEL).unwrap_or(size);
        let length = row_start(end) - row_start(first);
        let leaf = |index: usize, _: &mut Scratch<U>, marked: &mut Marked<U>| {
            marked.reset(length);
            let (sums, marks, mut u) = (marked.sums.as_flattened_mut(), &mut marked.marks[..], Vec::new());
            vectorized!(sparse.level, _ => for (row, weight) in blocks[index].iter().zip(&weights[index * BLOCK..]) {
                let root = U::narrow(weight.widen().sqrt());
                if root == U::ZERO {
                    continue;
                }
                u.clear();
                u.push((0, root));
                centre.read(&sparse.matrix, row, &mut u);
                for (column, x) in &mut u[1..] {
                    (*column, *x) = (*column + 1, *x * scale[*column] * root);
                }
                for last in u.partition_point(|entry| entry.0 < first)..u.partition_point(|entry| entry.0 < end) {
                    let (start, left) = (row_start(u[last].0) - row_start(first), u[last].1);
                    for &(column, right) in &u[..=last] {
                        let place = start + column;
                        sums[place] = left.fma(right, sums[place]);
                        marks[place / STRETCH / 64] |= 1 << (place / STRETCH % 64);
                    }
                }
            });
        };
        let total = sparse.threads.fold(blocks.len(), BLOCK * filled * filled / 2, leaf);
        // Adding 0 turns −0 into +0.
        triangle.extend(total.sums.as_flattened()[..length].iter().map(|sum| sum.widen() + 0.0));
        first = end;
    }
    triangle
}
