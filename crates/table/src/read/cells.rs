//! Rows of cells, eight bytes each, so that they can become the matrix in place.

use std::{borrow::Cow, hash::Hash, ops::Range};

use foldhash::HashMap;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{
    format::{Meaning, Misfit},
    number::{Decimal, canonical},
};
use crate::{
    Error, Memory, Message, Result, Setting, SparseRows, error::fail, message::message, wording::quote,
};

const QUIET_NAN: u64 = 0x7ff8 << 48;

/// The cell that stands for `words[index]`: a NaN with the index as its payload.
pub(crate) fn word_cell(index: usize) -> f64 {
    f64::from_bits(QUIET_NAN | index as u64)
}

pub(crate) fn word_index(cell: f64) -> Option<usize> {
    cell.is_nan().then(|| (cell.to_bits() & !QUIET_NAN) as usize)
}

/// A distinct text in one column.
#[derive(Clone, Debug)]
pub(crate) struct Word {
    pub text: String,
    pub meaning: Meaning,
    pub column: usize,
    /// Where it first stands.
    pub line: u64,
    pub count: usize,
}

impl Word {
    /// One that is still to be counted.
    pub fn new(text: &str, meaning: Meaning, column: usize, line: u64) -> Self {
        let text = if text.is_ascii() || is_nfc(text) { text.to_owned() } else { text.nfc().collect() };
        Self { text, meaning, column, line, count: 0 }
    }

    pub fn number(&self) -> Option<f64> {
        if let Meaning::Number(number) = self.meaning { Some(number) } else { None }
    }
}

/// A table or a run of its rows. Each cell is a finite number or refers to a word.
#[derive(Default)]
pub(crate) struct Cells {
    pub width: usize,
    pub values: Vec<f64>,
    pub words: Vec<Word>,
    /// The features of LIBSVM rows, whose one cell is their label.
    pub sparse: Option<SparseRows>,
    /// Pairs of row and line, wherever a row is not on the line after the one before it.
    pub line_jumps: Vec<(usize, u64)>,
    pub empty_rows: usize,
    pub repeated_headers: usize,
    /// Whether a cell of the last row has a word such as `Total`.
    pub last_says_total: bool,
    /// LIBSVM values whose index is not among the columns.
    pub ignored_values: usize,
}

impl Cells {
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.width + column]
    }

    pub fn column(&self, column: usize) -> impl ExactSizeIterator<Item = f64> + Clone {
        self.values.iter().skip(column).step_by(self.width).copied()
    }

    pub fn meaning(&self, cell: f64) -> Meaning {
        word_index(cell).map_or(Meaning::Number(cell), |index| self.words[index].meaning)
    }

    pub fn number(&self, cell: f64) -> Option<f64> {
        if let Meaning::Number(number) = self.meaning(cell) { Some(number) } else { None }
    }

    pub fn text(&self, cell: f64) -> String {
        word_index(cell).map_or_else(|| canonical(cell), |index| self.words[index].text.clone())
    }

    /// What a cell says, which is nothing if it is missing.
    pub fn prose(&self, cell: f64) -> Cow<'_, str> {
        match word_index(cell).map(|index| &self.words[index]) {
            Some(Word { meaning: Meaning::Missing, .. }) => "".into(),
            Some(word) => word.text.as_str().into(),
            None => canonical(cell).into(),
        }
    }

    /// Counts a cell of the word that `known` has for `key`. If there is none yet, `new` makes it.
    #[inline]
    pub fn count_word<K: Eq + Hash>(
        &mut self,
        known: &mut HashMap<K, usize>,
        key: K,
        new: impl FnOnce(&K) -> Word,
    ) -> f64 {
        let index = *known.entry(key).or_insert_with_key(|key| {
            self.words.push(new(key));
            self.words.len() - 1
        });
        self.words[index].count += 1;
        word_cell(index)
    }

    pub fn set_line(&mut self, row: usize, line: u64) {
        if self.line_jumps.last().is_none_or(|&(from, at)| at + (row - from) as u64 != line) {
            self.line_jumps.push((row, line));
        }
    }

    pub fn line(&self, row: usize) -> u64 {
        let (from, line) = self.line_jumps[self.line_jumps.partition_point(|&(from, _)| from <= row) - 1];
        line + (row - from) as u64
    }

    /// Removes the last row, and returns it.
    pub fn split_last(&mut self) -> Self {
        let (last, line) = (self.rows() - 1, self.line(self.rows() - 1));
        let mut row = Self { line_jumps: vec![(0, line)], ..Self::new(self.width) };
        for cell in self.values.split_off(last * self.width) {
            row.values.push(word_index(cell).map_or(cell, |index| {
                self.words[index].count -= 1;
                row.words.push(Word { line, count: 1, ..self.words[index].clone() });
                word_cell(row.words.len() - 1)
            }));
        }
        row
    }

    /// Removes the rows for which `keep` is false.
    pub fn retain(&mut self, keep: &[bool]) {
        let places = Self { line_jumps: std::mem::take(&mut self.line_jumps), ..Self::default() };
        let mut kept = 0;
        for (row, &keep) in keep.iter().enumerate() {
            let cells = row * self.width..(row + 1) * self.width;
            if keep {
                self.values.copy_within(cells, kept * self.width);
                self.set_line(kept, places.line(row));
                kept += 1;
            } else {
                let words = self.values[cells].iter().filter_map(|&cell| word_index(cell));
                words.for_each(|index| self.words[index].count -= 1);
            }
        }
        self.values.truncate(kept * self.width);
        self.sparse.iter_mut().for_each(|sparse| sparse.retain(keep));
    }

    /// Gives each of the `features` of LIBSVM rows a column of cells.
    pub fn spread(&mut self, features: usize, memory: Memory) -> Result<()> {
        if let Some(sparse) = self.sparse.take() {
            (self.values, self.width) =
                (sparse.to_dense(Some(&self.values), features, memory)?, 1 + features);
        }
        Ok(())
    }
}

/// The names of a file's columns, and how its places are spoken of.
#[derive(Clone, Debug)]
pub(crate) struct Heading {
    pub names: Vec<String>,
    /// Whether the names come from the file.
    pub named: bool,
    /// `line`, or `row` where the file is not text.
    pub line_noun: &'static str,
    /// Lines just below the header that look like more of it.
    pub more_header: Range<u64>,
    /// The columns of lists or records.
    pub nested: Vec<usize>,
}

impl Heading {
    pub fn numbered(width: usize, line_noun: &'static str) -> Self {
        Self {
            names: (0..width).map(unnamed).collect(),
            named: false,
            line_noun,
            more_header: 0..0,
            nested: Vec::new(),
        }
    }

    /// Refuses a column whose cells are not single values. `advice` follows the cause.
    pub fn check_flat(&self, column: usize, advice: impl Into<Message>) -> Result<()> {
        if self.nested.contains(&column) {
            fail!("the column {} is nested: it holds lists or records; give each value a column of its own", quote(&self.names[column]); advice);
        }
        Ok(())
    }

    pub fn error(&self, line: u64, column: usize, cause: impl Into<Message>) -> Error {
        let name = &self.names[column];
        let name = if *name == unnamed(column) { String::new() } else { format!(" ({})", quote(name)) };
        Error::Invalid(message!("{} {line}, column {}{name}: ", self.line_noun, column + 1; cause))
    }

    /// The error for a word where a number belongs. `advice` follows if it is no kind of number.
    pub fn not_a_number(&self, word: &Word, advice: impl Into<Message>) -> Error {
        let text = quote(&word.text);
        let cause = match word.meaning {
            Meaning::Misfit(Misfit::Ambiguous) => {
                message!("{text} may hold a fraction or thousands; say which with ";
                Setting::DecimalPoint, " or ", Setting::DecimalComma)
            }
            Meaning::Misfit(Misfit::OtherMark(mark)) => {
                let (own, usual, setting) = match mark {
                    Decimal::Point => ("point", "comma", Setting::DecimalPoint),
                    Decimal::Comma => ("comma", "point", Setting::DecimalComma),
                };
                message!("{text} needs a decimal {own}, but its column is read with a {usual}; correct it or, if the whole \
                    column is written so, use "; setting)
            }
            Meaning::Misfit(Misfit::NoUnit) => {
                message!(
                    "{text} lacks its column's unit, so its scale is unclear; write every number in that unit"
                )
            }
            Meaning::Misfit(Misfit::Dash) => {
                message!("{text} may be a gap, or zero as in accounts; write 0, or have it read as missing with "; Setting::Missing)
            }
            Meaning::Misfit(Misfit::Infinite) => {
                message!("{text} is infinite; correct it, or have it read as missing with "; Setting::Missing)
            }
            _ if self.more_header.contains(&word.line) => {
                let (first, last) = (self.more_header.start, self.more_header.end - 1);
                let lines =
                    if first == last { format!("line {first}") } else { format!("lines {first} to {last}") };
                message!("{text} is not a number, and the header seems to go on over {lines}; leave one row of names, or use ";
                    Setting::SkipLines, format!(" {last} and "), Setting::NoHeader)
            }
            _ => message!("{text} is not a number"; advice),
        };
        self.error(word.line, word.column, cause)
    }
}

/// The name of a column that has none.
pub(crate) fn unnamed(column: usize) -> String {
    format!("column {}", column + 1)
}
