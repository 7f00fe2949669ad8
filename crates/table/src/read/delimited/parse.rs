//! Parses a chunk of delimited text into cells.

use std::{borrow::Cow, sync::atomic::Ordering};

use fearless_simd::{Level, Simd, dispatch};
use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::{
    fields::{Fields, as_text},
    layout::Layout,
    plain,
    records::is_comment,
    word_cache::WordCache,
};
use crate::{
    Decimal, Result,
    error::fail,
    read::{
        cells::{Cells, Word, word_cell, word_index},
        number::{Format, Meaning, is_number},
        text::Chunk,
    },
    wording::count,
};

struct Parser<'a> {
    layout: &'a Layout,
    missing: &'a [String],
    cells: Cells,
    known: HashMap<(usize, Cow<'a, [u8]>), usize>,
    cache: WordCache,
}

pub(crate) fn parse(chunk: &Chunk, layout: &Layout, missing: &[String]) -> Result<Cells> {
    let (width, delimiter) = (layout.formats.len(), layout.delimiter);
    // The decimal mark with which to try a column's fields as plain numbers, before finding their ends.
    let numbers_are_missing = missing.iter().any(|marker| is_number(marker));
    let shortcut = |format: &Format| match format.decimal {
        _ if format.verbatim || numbers_are_missing => None,
        Some(Decimal::Point) => Some(b'.'),
        Some(Decimal::Comma) => Some(b',').filter(|&mark| mark != delimiter),
        None => Some(plain::NO_MARK),
    };
    let shortcuts: Vec<Option<u8>> = layout.formats.iter().map(shortcut).collect();
    let (known, cache) = Default::default();
    let mut parser = Parser { layout, missing, cells: Cells::new(width), known, cache };
    parser.cells.values.reserve(chunk.text.len() / 2);
    let fields = Fields { rest: &chunk.text, line: chunk.line, delimiter };
    dispatch!(Level::new(), simd => parser.records(simd, fields, &shortcuts))?;
    Ok(parser.cells)
}

impl<'a> Parser<'a> {
    #[inline(always)]
    fn records(&mut self, simd: impl Simd, mut fields: Fields<'a>, shortcuts: &[Option<u8>]) -> Result<()> {
        let mut row = 0;
        while !fields.rest.is_empty() {
            let line = fields.line;
            if self.record(simd, &mut fields, shortcuts)? {
                self.cells.set_line(row, line);
                row += 1;
            }
        }
        Ok(())
    }

    /// Reads one record. False if it was blank or a comment.
    #[inline(always)]
    fn record(&mut self, simd: impl Simd, fields: &mut Fields<'a>, shortcuts: &[Option<u8>]) -> Result<bool> {
        let (line, start, width) = (fields.line, self.cells.values.len(), shortcuts.len());
        let (mut column, mut blank, mut overflows, mut comment) = (0, 0, false, false);
        loop {
            column += plain_numbers(simd, fields, &shortcuts[column.min(width)..], &mut self.cells.values);
            if column == width && matches!(fields.rest, [] | [b'\n' | b'\r', ..]) {
                fields.advance();
                break;
            }
            if let Some(index) = self.cache.find(fields, column) {
                let word = &mut self.cells.words[index];
                word.count += 1;
                self.cells.values.push(word_cell(index));
                blank += usize::from(word.text.is_empty());
                column += 1;
                if fields.advance() { continue } else { break }
            }
            let start_of_field = fields.rest;
            let field = fields.field();
            if field.malformed {
                let cause = "a quote is not closed, or text follows it; write a quote inside quotes as \"\"";
                return Err(self.layout.heading.error(line, column.min(width - 1), cause));
            }
            blank += usize::from(field.text.is_empty() && !(field.quoted && width == 1));
            comment |= column == 0 && !field.quoted && is_comment(&field.text);
            if column < width {
                let cell = self.cell(field.text, column, line);
                self.cells.values.push(cell);
                if let Some(index) = word_index(cell).filter(|_| !field.quoted && !comment) {
                    self.cache.remember(start_of_field, fields.delimiter, column, index);
                }
            } else {
                overflows |= !field.text.is_empty();
            }
            column += 1;
            if !fields.advance() {
                break;
            }
        }
        let ragged = overflows || column < self.layout.required;
        if blank == column || (comment && (ragged || width == 1)) {
            for index in self.cells.values.drain(start..).filter_map(word_index) {
                self.cells.words[index].count -= 1;
            }
            self.cells.empty_rows += usize::from(blank > 1);
            return Ok(false);
        }
        if ragged {
            let (found, wanted) = (count(column, "cell"), self.layout.required);
            let above = if self.layout.heading.named { "the header has" } else { "other rows have" };
            let cut = if fields.line == line && !overflows { "; the file seems to be truncated" } else { "" };
            fail!("line {line}: the row has {found}, but {above} {wanted}{cut}");
        }
        for column in column..width {
            let cell = self.cell(Cow::Borrowed(b""), column, line);
            self.cells.values.push(cell);
        }
        Ok(true)
    }

    fn cell(&mut self, mut field: Cow<'a, [u8]>, column: usize, line: u64) -> f64 {
        let format = &self.layout.formats[column];
        if format.skipped {
            return 0.0;
        }
        let is_full = self.layout.words_are_full[column].load(Ordering::Relaxed);
        if is_full || !(format.verbatim || field.is_empty()) {
            match format.meaning(as_text(&field), self.missing) {
                Meaning::Number(number) => return number,
                Meaning::Text if is_full => field = Cow::Borrowed(b"(other)"),
                _ => {}
            }
        }
        self.cells.count_word(&mut self.known, (column, field), |(_, field)| {
            let text = as_text(field);
            let meaning = format.meaning(text, self.missing);
            let text = if text.is_ascii() { text.to_string() } else { text.nfc().collect() };
            Word { text, meaning, column, line, count: 0 }
        })
    }
}

/// Appends plain numbers for as long as they last, and returns how many.
///
/// It stops at the start of a field, or at the line end after the last column.
#[inline(always)]
fn plain_numbers(simd: impl Simd, fields: &mut Fields, marks: &[Option<u8>], values: &mut Vec<f64>) -> usize {
    let (mut rest, before) = (fields.rest, values.len());
    for (column, &mark) in marks.iter().enumerate() {
        let (Some(mark), Some(padded)) = (mark, rest.first_chunk::<{ plain::WINDOW + 4 }>()) else { break };
        let (start, quoted) = match padded {
            [b'"', ..] => (1, true),
            [b' ', ..] => (1, false),
            _ => (0, false),
        };
        let window = padded[start..].first_chunk().expect("a padded window");
        let Some((number, length)) = plain::number(simd, window, mark) else { break };
        if quoted && window[length] != b'"' {
            break;
        }
        let end = start + length + usize::from(quoted);
        rest = match (padded[end], column + 1 == marks.len()) {
            (b'\n' | b'\r', true) => &rest[end..],
            (next, false) if next == fields.delimiter => &rest[end + 1..],
            _ => break,
        };
        values.push(number);
    }
    fields.rest = rest;
    values.len() - before
}
