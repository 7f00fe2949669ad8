//! A copy of some columns, renumbered, scaled and without their zeros, for solvers that read them often.
//!
//! Dense and compressed rows give the same copy, so all that is computed from it has the same bits.

use std::ops::Range;

use monolayer_core::gram::row_start;
use monolayer_core::hardware::prefetch_all;
use monolayer_core::{Float, vectorized};
use serde::{Deserialize, Serialize};

use crate::compressed::Compressed;
use crate::shift::Shift;

/// Chains in a row's product with the weights. Entry `j` goes to chain `j mod 4`.
const CHAINS: usize = 4;

/// How a row becomes `u = (constant, (x − centre) × scale)`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// The value at position 0.
    pub constant: f64,
    /// Where each column stands in `u`; 0 if it is left out.
    pub positions: Vec<u32>,
    /// The columns that lose their zeros.
    pub centre: Shift<f64>,
    /// For each column; or empty, if all are 1.
    pub scale: Vec<f64>,
}

/// Rows `u`, each with its entries in the order of their columns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Selected<U> {
    ends: Vec<u32>,
    positions: Vec<u32>,
    values: Vec<U>,
    /// For each row, the sum of the squares of the values that were left out.
    pub left_out: Vec<f64>,
}

impl<U: Float> Selected<U> {
    /// Room for so many rows and entries.
    pub fn with_capacity(rows: usize, entries: usize) -> Self {
        Self {
            ends: Vec::with_capacity(rows),
            positions: vec![0; entries],
            values: vec![U::ZERO; entries],
            left_out: Vec::with_capacity(rows),
        }
    }

    /// Appends a row of zeros.
    pub fn push_empty(&mut self) {
        self.ends.push(self.entries() as u32);
        self.left_out.push(0.0);
    }

    /// Appends a compressed row.
    pub fn push_compressed<T: Float>(&mut self, selection: &Selection, matrix: &Compressed<T>, row: usize) {
        let mut writer = self.writer(selection, matrix.span(row).len() + selection.centre.0.len());
        selection.centre.for_each(
            matrix,
            row,
            #[inline(always)]
            |column, value| writer.write(column, value),
        );
        let (end, left_out) = (writer.end, writer.left_out);
        self.ends.push(end as u32);
        self.left_out.push(left_out);
    }

    /// Appends a dense row.
    pub fn push_dense<T: Float>(&mut self, selection: &Selection, row: &[T]) {
        let (mut writer, mut centres) =
            (self.writer(selection, row.len()), selection.centre.0.iter().peekable());
        for (column, x) in row.iter().enumerate() {
            let value =
                x.widen() - centres.next_if(|centre| centre.0 == column).map_or(0.0, |centre| centre.1);
            if value != 0.0 {
                writer.write(column, value);
            }
        }
        let (end, left_out) = (writer.end, writer.left_out);
        self.ends.push(end as u32);
        self.left_out.push(left_out);
    }

    #[inline(always)]
    fn writer<'s>(&'s mut self, selection: &'s Selection, most: usize) -> Writer<'s, U> {
        let start = self.entries();
        if self.positions.len() < start + most + 2 {
            self.positions.resize(start + start / 2 + most + 2, 0);
            self.values.resize(self.positions.len(), U::ZERO);
        }
        (self.positions[start], self.values[start]) = (0, U::narrow(selection.constant));
        Writer {
            position_of: &selection.positions,
            scale: &selection.scale,
            values: &mut self.values[..self.positions.len()],
            positions: &mut self.positions,
            end: start + usize::from(selection.constant != 0.0),
            left_out: 0.0,
        }
    }

    /// Gives up the room that no entry took.
    pub fn shrink(&mut self) {
        self.positions.truncate(self.entries());
        self.values.truncate(self.entries());
        self.positions.shrink_to_fit();
        self.values.shrink_to_fit();
    }

    fn entries(&self) -> usize {
        self.ends.last().map_or(0, |&end| end as usize)
    }

    #[inline(always)]
    fn span(&self, row: usize) -> Range<usize> {
        row.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[row] as usize
    }

    /// Each row in turn.
    #[inline(always)]
    pub fn rows(&self) -> impl ExactSizeIterator<Item = SelectedRow<'_, U>> {
        (0..self.ends.len()).map(|row| self.row(row))
    }

    /// One row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> SelectedRow<'_, U> {
        SelectedRow { positions: &self.positions[self.span(row)], values: &self.values[self.span(row)] }
    }
}

struct Writer<'s, U> {
    position_of: &'s [u32],
    scale: &'s [f64],
    positions: &'s mut [u32],
    values: &'s mut [U],
    end: usize,
    left_out: f64,
}

impl<U: Float> Writer<'_, U> {
    /// No branch could predict what is kept, so each value is written, and the next may overwrite it.
    #[inline(always)]
    fn write(&mut self, column: usize, value: f64) {
        let (position, scaled) = (self.position_of[column], value * self.scale.get(column).unwrap_or(&1.0));
        (self.positions[self.end], self.values[self.end]) = (position, U::narrow(scaled));
        self.end += usize::from((position != 0) & (value != 0.0));
        self.left_out +=
            f64::from_bits((scaled * scaled).to_bits() & u64::from(position != 0).wrapping_sub(1));
    }
}

/// A row of a [`Selected`]. Its products take `L` outputs at a time, whose weights stand side by side.
#[derive(Clone, Copy)]
pub struct SelectedRow<'a, U> {
    positions: &'a [u32],
    /// Its values other than zero.
    pub values: &'a [U],
}

impl<U: Float> SelectedRow<'_, U> {
    /// Asks for its entries.
    #[inline(always)]
    pub fn prefetch(self) {
        prefetch_all(self.positions);
        prefetch_all(self.values);
    }

    /// Its product with `weights`, of which a position has one in every `stride`.
    #[inline(always)]
    pub fn dot<const L: usize>(self, weights: &[[U; L]], stride: usize) -> [U; L] {
        let mut chains = [[U::ZERO; L]; CHAINS];
        let (positions, last_positions) = self.positions.as_chunks::<CHAINS>();
        let (values, last_values) = self.values.as_chunks::<CHAINS>();
        for (positions, values) in positions.iter().zip(values) {
            for chain in 0..CHAINS {
                chains[chain] =
                    scaled_onto(chains[chain], values[chain], weights[positions[chain] as usize * stride]);
            }
        }
        for (chain, sums) in chains.iter_mut().enumerate().take(CHAINS - 1) {
            if let Some((&position, &value)) = last_positions.get(chain).zip(last_values.get(chain)) {
                *sums = scaled_onto(*sums, value, weights[position as usize * stride]);
            }
        }
        let mut sums = [U::ZERO; L];
        for lane in 0..L {
            sums[lane] = (chains[0][lane] + chains[2][lane]) + (chains[1][lane] + chains[3][lane]);
        }
        sums
    }

    /// Adds it to those weights, times a factor for each output.
    #[inline(always)]
    pub fn add_to<const L: usize>(self, weights: &mut [[U; L]], stride: usize, factors: [U; L]) {
        let (positions, last_positions) = self.positions.as_chunks::<CHAINS>();
        let (values, last_values) = self.values.as_chunks::<CHAINS>();
        for (positions, values) in positions.iter().zip(values) {
            for (&position, &value) in positions.iter().zip(values) {
                let weight = &mut weights[position as usize * stride];
                *weight = scaled_onto(*weight, value, factors);
            }
        }
        for (&position, &value) in last_positions.iter().zip(last_values) {
            let weight = &mut weights[position as usize * stride];
            *weight = scaled_onto(*weight, value, factors);
        }
    }
}

#[inline(always)]
fn scaled_onto<U: Float, const L: usize>(mut sums: [U; L], factor: U, terms: [U; L]) -> [U; L] {
    for lane in 0..L {
        sums[lane] = factor.fma(terms[lane], sums[lane]);
    }
    sums
}

/// Where each position occurs in a block of selected rows. With it, a row of their Gram matrix is
/// finished while it is in the first-level cache.
pub struct Occurrences {
    /// For each position, where its list begins; and then the end of the last.
    firsts: Vec<u32>,
    /// A row, and how many of its entries come before this one.
    places: Vec<[u16; 2]>,
}

impl Occurrences {
    /// For rows whose positions ascend, and are under `size`, which is at most 65,536.
    pub fn new(rows: &Selected<f64>, size: usize) -> Self {
        let (mut firsts, mut places) = (vec![0; size + 2], vec![[0; 2]; rows.entries()]);
        rows.positions[..rows.entries()].iter().for_each(|&position| firsts[position as usize + 2] += 1);
        (1..=size).for_each(|position| firsts[position + 1] += firsts[position]);
        for (index, row) in rows.rows().enumerate() {
            for (before, &position) in row.positions.iter().enumerate() {
                let next = &mut firsts[position as usize + 1];
                places[*next as usize] = [index as u16, before as u16];
                *next += 1;
            }
        }
        Self { firsts, places }
    }

    /// Overwrites `out` with some `lines` of the packed lower triangle of `Σ factor u uᵀ`. Each entry is a chain.
    pub fn gram(&self, rows: &Selected<f64>, factors: &[f64], lines: Range<usize>, out: &mut [f64]) {
        vectorized!(for line in lines.clone() {
            let sums = out[row_start(line) - row_start(lines.start)..][..=line].as_chunks_mut::<1>().0;
            sums.fill([0.0]);
            for &[row, before] in &self.places[self.firsts[line] as usize..self.firsts[line + 1] as usize] {
                let start = rows.span(row.into()).start;
                let entries = start..start + usize::from(before) + 1;
                let factor = factors[usize::from(row)] * rows.values[entries.end - 1];
                SelectedRow { positions: &rows.positions[entries.clone()], values: &rows.values[entries] }
                    .add_to(sums, 1, [factor]);
            }
        });
    }
}
