//! Rows of cells, eight bytes each, so that they can become the matrix in place.

use std::hash::Hash;

use foldhash::HashMap;

use super::number::{Meaning, canonical};
use crate::{Error, Message, Setting, message::message, wording::quote};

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

/// A table or a run of its rows. Each cell is a finite number or refers to a word.
#[derive(Default)]
pub(crate) struct Cells {
    pub width: usize,
    pub values: Vec<f64>,
    pub words: Vec<Word>,
    /// Pairs of row and line, wherever a row is not on the line after the one before it.
    pub line_jumps: Vec<(usize, u64)>,
    pub empty_rows: usize,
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

    pub fn column(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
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
    }
}

/// The names of a file's columns, and how its places are spoken of.
#[derive(Clone, Debug)]
pub(crate) struct Heading {
    pub names: Vec<String>,
    /// Whether the names come from the file.
    pub named: bool,
    /// `line`, or `row` for an array.
    pub line_noun: &'static str,
}

impl Heading {
    pub fn numbered(width: usize, line_noun: &'static str) -> Self {
        Self { names: (0..width).map(unnamed).collect(), named: false, line_noun }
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
            Meaning::Ambiguous => message!("{text} may hold a fraction or thousands; say which with ";
                Setting::DecimalPoint, " or ", Setting::DecimalComma),
            Meaning::Infinite => {
                message!("{text} is infinite; correct it, or have it read as missing with "; Setting::Missing)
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
