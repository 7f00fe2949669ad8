//! A file's first records as text, from which its form is judged.

use std::borrow::Cow;

use super::fields::{BLANKS, Fields};
use crate::read::{number::is_number, text::lines};

pub(crate) const SAMPLE_RECORDS: usize = 300;
const UNITS: &str = "- % mm cm m km in ft mg g kg t lb ml l s ms min h d yr years °c °f k pa kpa bar v a w kw kwh hz \
                     m/s km/h m2 m² usd eur $ € unit units";

pub(crate) struct Record<'a> {
    pub cells: Vec<Cow<'a, str>>,
    pub start: usize,
    pub end: usize,
    pub line: u64,
}

impl Record<'_> {
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| &**cell).filter(|cell| !cell.is_empty())
    }

    pub fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| cell)
    }

    pub fn is_units(&self) -> bool {
        let bracketed =
            |cell: &str| cell.starts_with(['(', '[']) && cell.ends_with([')', ']']) && !is_number(cell);
        let is_unit =
            |cell: &str| bracketed(cell) || UNITS.split(' ').any(|unit| unit == cell.to_lowercase());
        self.filled().all(is_unit) && self.filled().any(|cell| cell != "-")
    }
}

/// A line that stands alone in a table: a comment, or the code fence of a pasted one.
pub(crate) fn is_comment(cell: &[u8]) -> bool {
    matches!(cell, [b'#'] | [b'#', b' ', ..] | [b'`', b'`', b'`', ..])
}

/// The first records that are not blank, from offset `from`.
pub(crate) fn records(head: &[u8], from: usize, delimiter: u8) -> Vec<Record<'_>> {
    let mut fields = Fields { rest: &head[from..], line: 1 + lines(&head[..from]).count() as u64, delimiter };
    let mut records = Vec::new();
    while !fields.rest.is_empty() && records.len() < SAMPLE_RECORDS {
        let (start, line) = (head.len() - fields.rest.len(), fields.line);
        let mut cells = vec![fields.field().into_text()];
        while fields.advance() {
            cells.push(fields.field().into_text());
        }
        // NumPy writes its header as a comment.
        if delimiter == BLANKS && cells[0] == "#" {
            cells.remove(0);
        }
        let record = Record { cells, start, end: head.len() - fields.rest.len(), line };
        if record.extent() > 0 && !record.cell(0).starts_with("```") {
            records.push(record);
        }
    }
    records
}
