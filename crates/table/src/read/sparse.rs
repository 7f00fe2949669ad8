//! Rows that store only some of their values.

use crate::{Memory, Result, wording::count};

/// Compressed sparse rows: row `i` has the entries from `starts[i]` up to `starts[i + 1]`, and otherwise zeros.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseRows {
    /// Each entry's value.
    pub values: Vec<f64>,
    /// Each entry's column. They ascend within a row.
    pub columns: Vec<u32>,
    /// One more than there are rows.
    pub starts: Vec<usize>,
}

impl Default for SparseRows {
    fn default() -> Self {
        Self { values: Vec::new(), columns: Vec::new(), starts: vec![0] }
    }
}

impl SparseRows {
    /// A row's columns and values.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        (self.starts[row]..self.starts[row + 1]).map(|at| (self.columns[at] as usize, self.values[at]))
    }

    pub(crate) fn push(&mut self, column: usize, value: f64) {
        self.columns.push(column as u32);
        self.values.push(value);
    }

    pub(crate) fn end_row(&mut self) {
        self.starts.push(self.values.len());
    }

    /// Makes room for `entries` in all.
    pub(crate) fn reserve(&mut self, entries: usize, memory: Memory) -> Result<()> {
        let job = || format!("{} in sparse rows", count(entries, "value"));
        memory.check((size_of::<f64>() + size_of::<u32>()) as u64 * entries as u64, job)?;
        memory.reserve(&mut self.values, entries, job)?;
        memory.reserve(&mut self.columns, entries, job)
    }

    pub(crate) fn shrunk(mut self) -> Self {
        self.values.shrink_to_fit();
        self.columns.shrink_to_fit();
        self
    }

    pub(crate) fn append(&mut self, more: &Self, memory: Memory) -> Result<()> {
        let before = self.values.len();
        self.reserve(before + more.values.len(), memory)?;
        self.values.extend_from_slice(&more.values);
        self.columns.extend_from_slice(&more.columns);
        self.starts.extend(more.starts[1..].iter().map(|start| before + start));
        Ok(())
    }

    /// Removes the rows for which `keep` is false.
    pub(crate) fn retain(&mut self, keep: &[bool]) {
        let (starts, mut kept) = (std::mem::replace(&mut self.starts, vec![0]), 0);
        for (ends, _) in starts.windows(2).zip(keep).filter(|(_, keep)| **keep) {
            self.values.copy_within(ends[0]..ends[1], kept);
            self.columns.copy_within(ends[0]..ends[1], kept);
            kept += ends[1] - ends[0];
            self.starts.push(kept);
        }
        self.values.truncate(kept);
        self.columns.truncate(kept);
    }

    /// Row-major values, `width` in a row, after that row's value in `labels` if there are any.
    pub(crate) fn to_dense(&self, labels: Option<&[f64]>, width: usize, memory: Memory) -> Result<Vec<f64>> {
        let (rows, first, mut dense) = (self.starts.len() - 1, usize::from(labels.is_some()), Vec::new());
        let job = || format!("{} of {}, stored densely", count(rows, "row"), count(width, "feature"));
        memory.reserve(&mut dense, rows.saturating_mul(first + width), job)?;
        for row in 0..rows {
            dense.extend(labels.map(|labels| labels[row]));
            let start = dense.len();
            dense.resize(start + width, 0.0);
            self.row(row).for_each(|(column, value)| dense[start + column] = value);
        }
        Ok(dense)
    }
}
