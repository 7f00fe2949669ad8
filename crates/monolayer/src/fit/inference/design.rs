//! The columns in a basis in which they are orthonormal, and weighted Gram matrices in that basis.
//!
//! Every matrix of inference is made of these: the mean of `w c u uᵀ`, with a factor `c` for each row.

use std::ops::ControlFlow;

use monolayer_core::order::add_scaled;
use monolayer_linalg::Symmetric;

use crate::data::Dataset;
use crate::engine::Engine;
use crate::error::Result;
use crate::problem::{Coordinates, Monitor, Objective};
use crate::rows;
use crate::solver::Factor;

/// Past this trace of its inverse, a Gram matrix's rounding would show in the tenth digit. The rows
/// are then taken to the basis first.
const MOST_TRACE: f64 = 1e6;

/// The rows of a fit, with the coordinates of its solver.
#[derive(Clone, Copy)]
pub(super) struct Sample<'a> {
    pub data: &'a Dataset<'a>,
    pub coordinates: &'a Coordinates<'a>,
    pub engine: &'a Engine,
}

impl Sample<'_> {
    /// Runs `work` on the rows, each with its weight times its factor. Those without a factor above 0 are not read.
    fn reweighted<R>(
        self,
        factors: impl Iterator<Item = f64>,
        work: impl FnOnce(&mut Objective) -> Result<R>,
    ) -> Result<Option<R>> {
        let (all, mut weights, mut picked) =
            (self.data.selected(), vec![0.0; self.data.matrix.rows()], Vec::new());
        for (row, factor) in all.iter().zip(factors).filter(|(_, factor)| *factor > 0.0) {
            weights[row] = self.data.weight(row) * factor;
            picked.push(row as u32);
        }
        if picked.is_empty() {
            return Ok(None);
        }
        let rows = if picked.len() == all.count() { self.data.rows } else { Some(&picked[..]) };
        let rows = &mut *rows::open(
            &Dataset { weights: Some(&weights), rows, ..*self.data },
            0,
            self.engine.clone(),
        )?;
        let observer = &mut |_| ControlFlow::Continue(());
        work(&mut Objective::new(self.coordinates, rows, &mut Monitor::new(observer))).map(Some)
    }
}

pub(super) struct Design<'a> {
    sample: Sample<'a>,
    pub factor: Factor,
    /// The places in the factor that make the basis.
    used: Vec<usize>,
    /// The trace of the inverse of the Gram matrix that was factored.
    pub inverse_trace: f64,
}

impl<'a> Design<'a> {
    /// Orthonormal under the row weights times these factors, which must be positive and near 1 on average.
    pub fn new(sample: Sample<'a>, factors: impl Iterator<Item = f64>) -> Result<Self> {
        let factor = sample.reweighted(factors, Factor::of)?.expect("some row has a factor");
        let is_used =
            |place: &usize| sample.coordinates.mean_square[*place] > 0.0 && !factor.is_dropped(*place);
        let used = (0..sample.coordinates.per_output()).filter(is_used).collect();
        Ok(Self { sample, inverse_trace: factor.inverse_trace(|_| 1.0), factor, used })
    }

    /// How many independent columns there are, the bias's among them.
    pub fn rank(&self) -> usize {
        self.used.len()
    }

    /// Takes gradients, or other linear functions of an output's entries, to the basis.
    pub fn to_basis(&self, mut vectors: Vec<f64>) -> Vec<f64> {
        self.factor.forward(&mut vectors);
        let vectors = vectors.chunks(self.sample.coordinates.per_output());
        vectors.flat_map(|vector| self.used.iter().map(|&place| vector[place])).collect()
    }

    /// The Gram matrix in the basis, row by row, with a factor of either sign for each row.
    pub fn gram(&self, factors: &[f64]) -> Result<Vec<f64>> {
        let mut total = vec![0.0; self.rank() * self.rank()];
        // Weights are kept in the data's float type, whose range may be short.
        let largest = factors.iter().fold(0.0, |largest: f64, factor| largest.max(factor.abs()));
        for unit in [largest, -largest] {
            let shares = factors.iter().map(|factor| factor / unit);
            if let Some(gram) = self.sample.reweighted(shares, |objective| self.gram_of(objective))? {
                add_scaled(&mut total, unit, &gram);
            }
        }
        Ok(total)
    }

    fn gram_of(&self, objective: &mut Objective) -> Result<Vec<f64>> {
        let (size, rank) = (self.sample.coordinates.per_output(), self.rank());
        let whole = |triangle: Vec<f64>| {
            let gram = Symmetric::from_triangle(&triangle);
            (0..gram.size()).flat_map(|row| gram.row(row)).copied().collect()
        };
        if self.inverse_trace <= MOST_TRACE {
            let half = self.to_basis(whole(objective.gram(None, 1, true)?));
            return Ok(self.to_basis((0..rank * size).map(|at| half[at % size * rank + at / size]).collect()));
        }
        let mut basis = vec![0.0; rank * size];
        basis.chunks_mut(size).zip(&self.used).for_each(|(vector, &place)| vector[place] = 1.0);
        self.factor.backward(&mut basis);
        objective.gram_in_basis(basis).map(whole)
    }
}
