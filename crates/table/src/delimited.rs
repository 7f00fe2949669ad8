//! Parses a chunk of delimited text into cells.

use std::borrow::Cow;

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use crate::{
    Decimal, Result,
    cells::{Cells, Word, word_cell, word_index},
    fail,
    fields::Fields,
    layout::{Layout, is_remark},
    number::{Format, Meaning},
    text::Chunk,
    wording::count,
};

/// How to try a field as a plain number, without first finding its end.
#[derive(Clone, Copy)]
enum Shortcut {
    Point,
    Comma,
    None,
}

struct Parser<'a> {
    layout: &'a Layout,
    missing: &'a [String],
    cells: Cells,
    known: HashMap<(usize, Cow<'a, str>), usize>,
}

pub(crate) fn parse(chunk: &Chunk, layout: &Layout, missing: &[String]) -> Result<Cells> {
    let (width, delimiter) = (layout.formats.len(), layout.delimiter);
    let shortcut = |format: &Format| match format.decimal {
        _ if format.verbatim || missing.iter().any(|marker| marker.parse::<f64>().is_ok()) => Shortcut::None,
        Some(Decimal::Point) => Shortcut::Point,
        Some(Decimal::Comma) if delimiter != b',' => Shortcut::Comma,
        _ => Shortcut::None,
    };
    let shortcuts: Vec<Shortcut> = layout.formats.iter().map(shortcut).collect();
    let mut parser = Parser { layout, missing, cells: Cells::new(width), known: HashMap::default() };
    parser.cells.values.reserve(chunk.text.len() / 4);
    let mut fields = Fields { rest: &chunk.text, line: chunk.line, delimiter };
    let mut row = 0;
    while !fields.rest.is_empty() {
        let line = fields.line;
        if parser.record(&mut fields, &shortcuts)? {
            parser.cells.set_line(row, line);
            row += 1;
        }
    }
    Ok(parser.cells)
}

impl<'a> Parser<'a> {
    /// Reads one record. False if it was blank or a remark.
    fn record(&mut self, fields: &mut Fields<'a>, shortcuts: &[Shortcut]) -> Result<bool> {
        let (line, start, width) = (fields.line, self.cells.values.len(), shortcuts.len());
        let (mut column, mut blank, mut overflows, mut remark) = (0, 0, false, false);
        loop {
            column += plain_numbers(fields, &shortcuts[column.min(width)..], &mut self.cells.values);
            if column == width && matches!(fields.rest, [] | [b'\n' | b'\r', ..]) {
                fields.advance();
                break;
            }
            let field = fields.field();
            if field.malformed {
                let cause = "a quote is not closed, or text follows it; write a quote inside quotes as \"\"";
                return Err(self.layout.heading.error(line, column.min(width - 1), cause));
            }
            blank += usize::from(field.text.is_empty() && !(field.quoted && width == 1));
            remark |= column == 0 && !field.quoted && is_remark(&field.text);
            if column < width {
                let cell = self.cell(field.text, column, line);
                self.cells.values.push(cell);
            } else {
                overflows |= !field.text.is_empty();
            }
            column += 1;
            if !fields.advance() {
                break;
            }
        }
        let ragged = overflows || column < self.layout.required;
        if blank == column || (remark && (ragged || width == 1)) {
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
            let cell = self.cell("".into(), column, line);
            self.cells.values.push(cell);
        }
        Ok(true)
    }

    fn cell(&mut self, text: Cow<'a, str>, column: usize, line: u64) -> f64 {
        let format = &self.layout.formats[column];
        if format.skipped {
            return 0.0;
        }
        if !format.verbatim
            && let Meaning::Number(number) = format.meaning(&text, self.missing)
        {
            return number;
        }
        let words = &mut self.cells.words;
        let index = *self.known.entry((column, text)).or_insert_with_key(|(_, text)| {
            let meaning = format.meaning(text, self.missing);
            let text = if text.is_ascii() { text.to_string() } else { text.nfc().collect() };
            words.push(Word { text, meaning, column, line, count: 0 });
            words.len() - 1
        });
        words[index].count += 1;
        word_cell(index)
    }
}

/// The fast path: appends plain numbers for as long as they last, and returns how many.
///
/// It stops at the start of a field, or at the line end after the last column.
fn plain_numbers(fields: &mut Fields, shortcuts: &[Shortcut], values: &mut Vec<f64>) -> usize {
    let (mut rest, mut taken) = (fields.rest, 0);
    for shortcut in shortcuts {
        let start = rest.strip_prefix(b" ").unwrap_or(rest);
        let parsed = match shortcut {
            Shortcut::Point => fast_float2::parse_partial(start).ok(),
            Shortcut::Comma => with_decimal_comma(start),
            Shortcut::None => None,
        };
        let Some((number, length)) = parsed.filter(|(number, _): &(f64, _)| number.is_finite()) else {
            break;
        };
        rest = match (&start[length..], taken + 1 == shortcuts.len()) {
            (end @ ([] | [b'\n' | b'\r', ..]), true) => end,
            ([next, after @ ..], false) if *next == fields.delimiter => after,
            _ => break,
        };
        values.push(number);
        taken += 1;
    }
    fields.rest = rest;
    taken
}

fn with_decimal_comma(text: &[u8]) -> Option<(f64, usize)> {
    let swapped = text.first_chunk::<32>()?.map(|byte| match byte {
        b',' => b'.',
        b'.' => b',',
        _ => byte,
    });
    fast_float2::parse_partial(swapped).ok().filter(|&(_, length)| length < swapped.len())
}
