//! Parses a chunk of delimited text into cells.

use std::{borrow::Cow, sync::atomic::Ordering};

use fearless_simd::{Level, Simd, dispatch};
use foldhash::HashMap;

use super::{
    fields::{Fields, as_text},
    formats::{ColumnLayout, Parsing},
    layout::Layout,
    plain,
    records::{is_comment, records},
    word_cache::WordCache,
};
use crate::{
    Decimal, Result,
    error::fail,
    read::{
        cells::{Cells, Word, word_cell, word_index},
        format::{Markers, Meaning},
        number::{is_number, is_padded},
        text::{Chunk, lines, whole_lines},
        totals::says_total,
    },
    wording::count,
};

struct Parser<'a> {
    layout: &'a Layout,
    missing: &'a Markers,
    /// Each column's decimal mark, or else the one that it has shown in this chunk.
    marks: Vec<Option<Decimal>>,
    /// The mark with which to try a column's fields as plain numbers, before finding their ends.
    shortcuts: Vec<Option<u8>>,
    cells: Cells,
    known: HashMap<(usize, Cow<'a, [u8]>), usize>,
    cache: WordCache,
}

pub(crate) fn parse(chunk: &Chunk, layout: &Layout, missing: &Markers) -> Result<Cells> {
    let (width, delimiter) = (layout.columns.len(), layout.delimiter);
    let marks = layout.columns.iter().map(|column| column.format.decimal).collect();
    let (shortcuts, known, cache) = Default::default();
    let mut parser = Parser { layout, missing, marks, shortcuts, cells: Cells::new(width), known, cache };
    parser.shortcuts = (0..width).map(|column| parser.shortcut(column)).collect();
    parser.cells.values.reserve(chunk.text.len() / 2);
    let fields = Fields { rest: &chunk.text, line: chunk.line, delimiter };
    dispatch!(Level::new(), simd => parser.records(simd, fields))?;
    parser.cells.last_says_total = parser.cells.rows() > 0 && last_line_says_total(&chunk.text, delimiter);
    Ok(parser.cells)
}

fn last_line_says_total(text: &[u8], delimiter: u8) -> bool {
    let end = text
        .iter()
        .rposition(|byte| *byte != delimiter && !byte.is_ascii_whitespace())
        .map_or(0, |last| last + 1);
    let line = &text[whole_lines(&text[..end])..end];
    // A wide row of numbers is not worth splitting twice.
    let has_letters = line.iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
    let is_total = |cell: &str| cell.starts_with(char::is_alphabetic) && cell.len() < 20 && says_total(cell);
    has_letters && records(line, 0, delimiter).iter().any(|record| record.filled().any(is_total))
}

/// Whether the lines of a quoted field in `column` are just what rows would be, if its quotes were letters.
fn swallows_rows(field: &[u8], column: usize, width: usize, delimiter: u8) -> bool {
    let lines: Vec<Vec<&[u8]>> =
        lines(field).map(|(line, _)| line.split(|&byte| byte == delimiter).collect()).collect();
    let [first, whole @ .., last] = &lines[..] else { return false };
    let is_value = |cell: &&[u8]| !cell.starts_with(b" ") && is_number(as_text(cell));
    (column + first.len(), last.len()) == (width, column + 1)
        && whole.iter().all(|cells| cells.len() == width && cells.iter().any(is_value))
        && lines.iter().flatten().filter(|cell| is_value(cell)).count() > usize::from(delimiter != b'\t')
}

impl<'a> Parser<'a> {
    fn shortcut(&self, column: usize) -> Option<u8> {
        let ColumnLayout { format, parsing, .. } = &self.layout.columns[column];
        match self.marks[column] {
            _ if matches!(parsing, Parsing::Verbatim | Parsing::Text)
                || format.unit_required
                || self.missing.has_numbers() =>
            {
                None
            }
            Some(Decimal::Point) => Some(b'.'),
            Some(Decimal::Comma) => Some(b',').filter(|&mark| mark != self.layout.delimiter),
            None => Some(plain::NO_MARK),
        }
    }

    #[inline(always)]
    fn records(&mut self, simd: impl Simd, mut fields: Fields<'a>) -> Result<()> {
        const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
        let (mut row, header) = (0, self.layout.header.as_deref());
        while !fields.rest.is_empty() {
            let (line, text) =
                (fields.line, fields.rest.strip_prefix(BYTE_ORDER_MARK).unwrap_or(fields.rest));
            if let Some(header) = header
                && text.first() == header.first()
                && let Some(rest @ ([] | [b'\n' | b'\r', ..])) = text.strip_prefix(header)
            {
                fields.rest = rest;
                fields.advance();
                self.cells.repeated_headers += 1;
            } else if self.record(simd, &mut fields)? {
                self.cells.set_line(row, line);
                row += 1;
            }
        }
        Ok(())
    }

    /// Reads one record. False if it was blank or a comment.
    #[inline(always)]
    fn record(&mut self, simd: impl Simd, fields: &mut Fields<'a>) -> Result<bool> {
        let (line, start, width) = (fields.line, self.cells.values.len(), self.shortcuts.len());
        let (mut column, mut blank, mut overflows, mut comment) = (0, 0, false, false);
        loop {
            column +=
                plain_numbers(simd, fields, &self.shortcuts[column.min(width)..], &mut self.cells.values);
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
            let (start_of_field, first_line) = (fields.rest, fields.line);
            let field = fields.field();
            if field.malformed {
                let cause = "a quote is not closed, or text follows it; write a quote inside quotes as \"\"";
                return Err(self.layout.heading.error(line, column.min(width - 1), cause));
            }
            let raw = &start_of_field[..start_of_field.len() - fields.rest.len()];
            if fields.line > first_line && swallows_rows(raw, column, width, fields.delimiter) {
                let cause = format!(
                    "a quote opens here and takes in the rows up to line {}; remove it, or put its cell in quotes and write it as \"\"",
                    fields.line
                );
                return Err(self.layout.heading.error(first_line, column, cause));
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
        let is_gap = || self.layout.blank_is_missing && !fields.rest.trim_ascii_start().is_empty();
        if (blank == column && !is_gap()) || (comment && (ragged || width == 1)) {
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
        let ColumnLayout { format, parsing, .. } = &self.layout.columns[column];
        if *parsing == Parsing::Skipped {
            return 0.0;
        }
        let is_full = self.layout.words_are_full[column].load(Ordering::Relaxed);
        if is_full || (*parsing == Parsing::Numbers && !field.is_empty()) {
            let text = as_text(&field);
            let is_open = self.marks[column].is_none() && !self.layout.is_final;
            if let Some(mark) = is_open.then(|| format.shown_mark(text)).flatten() {
                // This cell stays a word, so that the whole column is checked against what it shows.
                self.marks[column] = Some(mark);
                self.shortcuts[column] = self.shortcut(column);
            } else {
                match format.meaning_with(self.marks[column], text, self.missing) {
                    Meaning::Number(number) if is_full || !is_padded(text) => return number,
                    Meaning::Text if is_full => field = Cow::Borrowed(b"(other)"),
                    _ => {}
                }
            }
        }
        self.cells.count_word(&mut self.known, (column, field), |(_, field)| {
            let text = as_text(field);
            Word::new(text, format.meaning(text, self.missing), column, line)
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
        // A padded number such as 007 keeps its spelling.
        let starts_padded = matches!(u16::from_be_bytes([window[0], window[1]]), 0x3030..=0x3039);
        if starts_padded || (quoted && window[length] != b'"') {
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
