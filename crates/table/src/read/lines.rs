//! Where rows stood in their file, for errors that are found once they are a matrix.

use super::cells::{Cells, Heading};

/// Where each row stood in its file.
#[derive(Default)]
pub struct Lines {
    /// Without values.
    cells: Cells,
    noun: &'static str,
}

impl Lines {
    pub(crate) fn of(cells: &Cells, heading: &Heading) -> Self {
        Self {
            cells: Cells { line_jumps: cells.line_jumps.clone(), ..Cells::default() },
            noun: heading.line_noun,
        }
    }

    /// `line 12`, or `row 12` in a file that has no lines, for a row that is counted from 0.
    pub fn place(&self, row: usize) -> String {
        format!("{} {}", self.noun, self.cells.line(row))
    }
}
