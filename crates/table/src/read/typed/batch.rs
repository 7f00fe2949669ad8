//! Runs of rows of typed columns, and their cells. Numbers are never spelled, and each different text is read once.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::{
    Notes, ReadOptions, Result,
    error::fail,
    read::{
        cells::{Cells, Word, word_cell, word_index},
        delimited::{
            fields::cleaned,
            formats::{ColumnLayout, Parsing},
            layout::Layout,
            records::{Record, SAMPLE_RECORDS},
        },
        format::{Markers, Meaning},
        number::{canonical, is_code},
        totals::says_total,
    },
};

/// The values of a column, or of some of its rows.
#[derive(Clone, Debug)]
pub enum Values<'a> {
    /// NaN is a missing value.
    Numbers(Cow<'a, [f64]>),
    /// Anything else, as a CSV file would spell it.
    Texts {
        /// Each row's index into `texts`. One that is out of range, such as -1, is a missing value.
        codes: Cow<'a, [i32]>,
        /// The different texts.
        texts: Cow<'a, [String]>,
    },
}

/// What the type of a column says of its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Holds {
    Numbers,
    Texts,
    /// Lists or records, which cannot be read.
    Nested,
}

pub(crate) struct Batch<'a> {
    pub first_row: usize,
    pub rows: usize,
    /// Absent where a column is nested or was not wanted.
    pub columns: Vec<Option<Values<'a>>>,
}

pub(crate) type Batches<'a> = Box<dyn Iterator<Item = Result<Batch<'a>>> + Send + 'a>;

/// A table of typed columns.
pub(crate) trait Typed: Send + Sync {
    fn columns(&self) -> Vec<(&str, Holds)>;

    fn rows(&self) -> usize;

    /// Whether a last row of totals is passed over. If not, every row counts.
    fn may_have_totals(&self) -> bool;

    /// All the rows, at most `rows` at a time.
    fn batches(&self, rows: usize, wanted: Vec<bool>) -> Batches<'_>;
}

impl Values<'_> {
    fn text(&self, row: usize) -> Cow<'_, str> {
        match self {
            Self::Numbers(numbers) => spelled(numbers[row]).into(),
            Self::Texts { codes, texts } => {
                texts.get(codes[row] as usize).map_or("".into(), |text| cleaned(text))
            }
        }
    }
}

fn spelled(number: f64) -> String {
    if number.is_nan() { String::new() } else { canonical(number) }
}

/// Judges from the first rows how the columns of text are written.
pub(crate) fn find_layout(
    table: &dyn Typed,
    options: &ReadOptions,
    missing: &Markers,
    for_model: bool,
    notes: &mut Notes,
) -> Result<Layout> {
    let (names, holds): (Vec<_>, Vec<_>) = table.columns().into_iter().unzip();
    if names.is_empty() {
        fail!("the table has no columns");
    }
    let wanted = holds.iter().map(|&holds| holds == Holds::Texts).collect();
    let first = table.batches(SAMPLE_RECORDS, wanted).next().transpose()?;
    let record = |cells| Record { cells, start: 0, end: 0, line: 0 };
    let mut sample = Vec::new();
    if let Some(Batch { rows, columns, .. }) = &first {
        let cells = |row| {
            columns.iter().map(move |values| values.as_ref().map_or("".into(), |values| values.text(row)))
        };
        sample.extend((0..*rows).map(|row| record(cells(row).collect())));
    }
    let is_named = names.iter().any(|name| !name.is_empty());
    let header = record(names.into_iter().map(cleaned).collect());
    let mut layout = Layout::of_records(&header, &sample, options, missing, for_model, notes);
    layout.heading.named = is_named;
    for (column, holds) in holds.into_iter().enumerate() {
        match holds {
            Holds::Numbers => layout.columns[column].set_typed(),
            Holds::Nested => layout.heading.nested.push(column),
            Holds::Texts => {}
        }
    }
    Ok(layout)
}

impl Batch<'_> {
    pub fn cells(&self, layout: &Layout, missing: &Markers, may_have_totals: bool) -> Cells {
        let width = self.columns.len();
        let mut cells = Cells { values: vec![0.0; self.rows * width], ..Cells::new(width) };
        cells.set_line(0, self.first_row as u64 + 1);
        for (column, (values, layout)) in self.columns.iter().zip(&layout.columns).enumerate() {
            let mut writer =
                Writer { words: &mut cells.words, layout, missing, column, first_row: self.first_row };
            let slots = cells.values.chunks_exact_mut(width).map(|row| &mut row[column]);
            match values {
                Some(Values::Numbers(numbers)) => writer.numbers(numbers, slots),
                Some(Values::Texts { codes, texts }) => writer.texts(codes, texts, slots),
                None if layout.parsing == Parsing::Skipped => {}
                None => writer.texts(&vec![0; self.rows], &["(nested)".into()], slots),
            }
        }
        let is_total = |values: &Values| {
            matches!(values, Values::Texts { .. }) && says_total(&values.text(self.rows - 1))
        };
        cells.last_says_total = may_have_totals && self.columns.iter().flatten().any(is_total);
        cells
    }
}

/// Writes the cells of one column.
struct Writer<'a> {
    words: &'a mut Vec<Word>,
    layout: &'a ColumnLayout,
    missing: &'a Markers,
    column: usize,
    first_row: usize,
}

impl Writer<'_> {
    /// The cell for a text that first stands in `row`.
    fn cell(&mut self, text: Cow<str>, row: usize) -> f64 {
        match self.layout.format.meaning(&text, self.missing) {
            Meaning::Number(number) if self.layout.parsing == Parsing::Numbers && !is_code(&text) => number,
            meaning => {
                self.words.push(Word::new(&text, meaning, self.column, (self.first_row + row) as u64 + 1));
                word_cell(self.words.len() - 1)
            }
        }
    }

    fn count(&mut self, cell: f64, times: usize) {
        if let Some(index) = word_index(cell) {
            self.words[index].count += times;
        }
    }

    fn numbers<'s>(&mut self, numbers: &[f64], slots: impl Iterator<Item = &'s mut f64>) {
        let ColumnLayout { format, parsing, .. } = self.layout;
        let are_plain = *parsing == Parsing::Numbers && !format.unit_required;
        let mut known = HashMap::default();
        for (row, (slot, &number)) in slots.zip(numbers).enumerate() {
            *slot = number;
            if !are_plain || !number.is_finite() || self.missing.has_number(number, format.decimal) {
                *slot =
                    *known.entry(number.to_bits()).or_insert_with(|| self.cell(spelled(number).into(), row));
                self.count(*slot, 1);
            }
        }
    }

    fn texts<'s>(&mut self, codes: &[i32], texts: &[String], slots: impl Iterator<Item = &'s mut f64>) {
        // For each text, and then for a missing value: its cell, and how often it stands.
        let (mut known, mut met) = (vec![(0.0, 0); texts.len() + 1], Vec::new());
        for (row, (slot, &code)) in slots.zip(codes).enumerate() {
            let code = texts.len().min(code as usize);
            let (cell, times) = &mut known[code];
            if *times == 0 {
                *cell = self.cell(cleaned(texts.get(code).map_or("", |text| text)), row);
                met.push(code);
            }
            *times += 1;
            *slot = *cell;
        }
        met.into_iter().for_each(|code| self.count(known[code].0, known[code].1));
    }
}
