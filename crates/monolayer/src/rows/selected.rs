//! Requests on some columns of data that is mostly zero, answered from a copy that has no zeros.

use std::sync::{Arc, OnceLock};

use monolayer_core::gram::row_start;
use monolayer_core::order::BLOCK;
use monolayer_core::tree::{Schedule, Totals};
use monolayer_core::{Float, Rows, Scratch, vectorized};
use monolayer_sparse::{Occurrences, Selected, Selection, Shift};

use super::derivatives::{BlockScores, Derivatives, Request};
use super::losses::RowLosses;
use super::spec::PassSpec;
use crate::data::{Dataset, Storage};
use crate::engine::Engine;

/// Entries of a Hessian that go through the tree together, so that its partial sums stay in cache.
const PANEL: usize = 1 << 17;

/// The copy for the latest request, which a working set asks for many times.
#[derive(Default)]
pub(super) struct SelectedBlocks {
    /// The request's columns, centres and scales.
    key: (Option<Vec<u32>>, Vec<f64>, Vec<f64>),
    selection: Selection,
    blocks: Vec<OnceLock<Block>>,
}

struct Block {
    rows: Selected<f64>,
    occurrences: OnceLock<Occurrences>,
}

impl SelectedBlocks {
    /// Starts anew, unless it already is for this request's columns.
    pub fn following(&mut self, request: &Request, data: &Dataset) -> &Self {
        let Request { columns, centre, scale, .. } = request;
        if !self.blocks.is_empty() && (&self.key.0, &self.key.1, &self.key.2) == (columns, centre, scale) {
            return self;
        }
        let (width, old) = (data.matrix.width(), self.key.0.take().unwrap_or_default());
        let Selection { positions, scale: scales, .. } = &mut self.selection;
        positions.resize(width, 0);
        scales.resize(width, 0.0);
        old.into_iter().for_each(|column| positions[column as usize] = 0);
        let columns = || columns.iter().flatten().map(|&column| column as usize);
        for ((position, column), &scale) in (1..).zip(columns()).zip(scale) {
            (positions[column], scales[column]) = (position, scale);
        }
        (self.selection.constant, self.selection.centre) =
            (1.0, Shift::of(columns().zip(centre.iter().copied())));
        self.key = (request.columns.clone(), centre.clone(), scale.clone());
        self.blocks = (0..data.selected().blocks()).map(|_| OnceLock::new()).collect();
        self
    }
}

pub(super) struct Selector<'r, T> {
    pub data: &'r Dataset<'r>,
    pub spec: &'r PassSpec,
    pub engine: &'r Engine,
    pub values: Storage<'r, T>,
}

impl<T: Float> Selector<'_, T> {
    /// A row without weight becomes zeros, whatever it holds.
    fn select<U: Float>(&self, selection: &Selection, rows: Rows, expected: usize) -> Selected<U> {
        let mut selected = Selected::with_capacity(rows.count(), expected);
        for row in rows.iter() {
            match self.values {
                _ if self.spec.weight(self.data, row) == 0.0 => selected.push_empty(),
                Storage::Dense { values, width } => {
                    selected.push_dense(selection, &values[row * width..][..width])
                }
                Storage::Sparse(matrix) => selected.push_compressed(selection, &matrix, row),
            }
        }
        selected.shrink();
        selected
    }

    fn stored_per_row(&self) -> usize {
        self.values.compressed().map_or(self.values.width() / 16, |matrix| matrix.entries_per_row()) + 1
    }

    /// All the rows, in a piece for each thread.
    pub fn copy(&self, selection: &Selection) -> Derivatives {
        let (rows, threads) = (self.data.selected(), &self.engine.threads);
        let useful = threads.useful(2 * rows.count() * self.stored_per_row());
        let length = rows.count().div_ceil(useful);
        let mut pieces = vec![Arc::default(); rows.count().div_ceil(length)];
        threads.deal(&mut vec![(); useful], pieces.iter_mut().enumerate(), |(), (index, piece)| {
            let expected = length * self.stored_per_row();
            *piece =
                Arc::new(self.select(selection, rows.part(index * length, length), expected + expected / 8));
        });
        Derivatives { pieces, ..Derivatives::default() }
    }

    fn block<'b>(&self, copy: &'b SelectedBlocks, index: usize) -> &'b Block {
        copy.blocks[index].get_or_init(|| {
            let expected = BLOCK * self.stored_per_row().min(copy.key.1.len() + 1);
            let rows = self.select(&copy.selection, self.data.selected().block(index), expected);
            Block { rows, occurrences: OnceLock::new() }
        })
    }

    /// The loss of one output and its gradient in `u`.
    pub fn gradient(&self, copy: &SelectedBlocks, at: &[f64]) -> Derivatives {
        let rows = self.data.selected();
        let leaf = |index: usize, _: &mut Scratch<f64>, out: &mut Derivatives| {
            let (block, rows) = (&self.block(copy, index).rows, rows.block(index));
            let mut residuals = scores(block, at);
            out.value = RowLosses::new(self.data, self.spec, rows).residuals(&mut residuals, &mut [0.0]);
            out.sums.clear();
            out.sums.resize(at.len(), 0.0);
            vectorized!(for (row, &residual) in block.rows().zip(&residuals) {
                row.add_to(out.sums.as_chunks_mut().0, 1, [residual]);
            });
        };
        self.engine.threads.fold(rows.blocks(), BLOCK * (self.stored_per_row() + 8), leaf)
    }

    /// Its Hessian. A request that [is uncentred](Request::is_uncentred) needs its scores from the caller.
    pub fn hessian(
        &self,
        copy: &SelectedBlocks,
        request: &Request,
        uncentred: Option<&BlockScores>,
    ) -> Derivatives {
        let (rows, threads, stride) = (self.data.selected(), &self.engine.threads, request.block_stride);
        let (size, count) = (request.centre.len() + 1, rows.blocks().div_ceil(stride));
        let nanoseconds = BLOCK * (self.stored_per_row() + 8);
        let mut curvatures = vec![Vec::new(); count];
        let workers = &mut vec![(); threads.useful(count * nanoseconds)];
        threads.deal(workers, (0..).step_by(stride).zip(&mut curvatures), |(), (index, curvatures)| {
            let (block, rows) = (self.block(copy, index), rows.block(index));
            let losses = RowLosses::new(self.data, self.spec, rows);
            *curvatures =
                losses.hessians(|| uncentred.map_or_else(|| scores(&block.rows, &request.at), |of| of(rows)));
            curvatures.iter_mut().zip(&losses.weights).for_each(|(curvature, weight)| *curvature *= weight);
        });
        let (mut triangle, mut first) = (Vec::with_capacity(row_start(size)), 0);
        while first < size {
            let end =
                (first + 1..size).find(|&end| row_start(end) - row_start(first) >= PANEL).unwrap_or(size);
            let leaf = |sampled: usize, _: &mut Scratch<f64>, Totals(sums): &mut Totals<f64>| {
                let Block { rows, occurrences } = self.block(copy, sampled * stride);
                sums.resize(row_start(end) - row_start(first), 0.0);
                occurrences.get_or_init(|| Occurrences::new(rows, size)).gram(
                    rows,
                    &curvatures[sampled],
                    first..end,
                    sums,
                );
            };
            let Totals(sums) = threads.fold(count, nanoseconds, leaf);
            triangle.extend(sums);
            first = end;
        }
        Derivatives { sums: triangle, ..Derivatives::default() }
    }
}

fn scores(rows: &Selected<f64>, at: &[f64]) -> Vec<f64> {
    let mut scores = vec![0.0; rows.rows().len()];
    vectorized!(for (score, row) in scores.iter_mut().zip(rows.rows()) {
        [*score] = row.dot(at.as_chunks().0, 1);
    });
    scores
}
