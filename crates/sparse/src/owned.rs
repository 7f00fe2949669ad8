//! Compressed rows that own their arrays.

use monolayer_core::Float;

use crate::compressed::{Compressed, Indices, Malformed};

/// A matrix that is built row by row, and is canonical by construction.
#[derive(Clone, Debug)]
pub struct Owned<T> {
    values: Vec<T>,
    columns: Vec<u32>,
    starts: Vec<u64>,
    width: usize,
}

impl<T: Float> Owned<T> {
    /// No rows yet.
    pub fn new(width: usize) -> Result<Self, Malformed> {
        Compressed::<T>::new(None, Indices::Narrow(&[]), Indices::Narrow(&[0]), width)?;
        Ok(Self { values: Vec::new(), columns: Vec::new(), starts: vec![0], width })
    }

    /// A copy of arrays as [`Compressed::new`] takes them, but whose columns may be unsorted or repeated.
    pub fn canonical(
        values: Option<&[T]>,
        columns: Indices,
        starts: Indices,
        width: usize,
    ) -> Result<Self, Malformed> {
        match Compressed::new(values, columns, starts, width) {
            Ok(_) | Err(Malformed::Unsorted { .. }) => {}
            Err(error) => return Err(error),
        }
        let (given, mut copy) = (Compressed { values, columns, starts, width }, Self::new(width)?);
        copy.values.reserve_exact(given.entries());
        copy.columns.reserve_exact(given.entries());
        let mut entries = Vec::new();
        for row in 0..given.rows() {
            entries.clear();
            entries.extend(given.row(row));
            copy.push_row(&mut entries)?;
        }
        Ok(copy)
    }

    /// Appends a row of (column, value) in any order. Values in one column add up in the order given,
    /// as they do in SciPy's dense copy. Zeros are not stored.
    pub fn push_row(&mut self, entries: &mut [(usize, T)]) -> Result<(), Malformed> {
        entries.sort_by_key(|entry| entry.0);
        if let Some(&(index, _)) = entries.last().filter(|entry| entry.0 >= self.width) {
            return Err(Malformed::Index {
                row: self.starts.len() - 1,
                index: index as i64,
                width: self.width,
            });
        }
        for repeats in entries.chunk_by(|a, b| a.0 == b.0) {
            let value = repeats.iter().fold(T::ZERO, |sum, entry| sum + entry.1);
            if value != T::ZERO {
                self.columns.push(repeats[0].0 as u32);
                self.values.push(value);
            }
        }
        self.starts.push(self.columns.len() as u64);
        Ok(())
    }

    /// The matrix.
    pub fn borrowed(&self) -> Compressed<'_, T> {
        let (columns, starts) = (Indices::Narrow(&self.columns), Indices::Wide(&self.starts));
        Compressed { values: Some(&self.values[..]), columns, starts, width: self.width }.without_ones()
    }
}
