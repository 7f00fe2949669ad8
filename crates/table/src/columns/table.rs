//! A whole file in memory, and what kind of values each of its columns holds.

use std::sync::{Arc, atomic::Ordering};

use foldhash::{HashMap, HashSet};

use crate::{
    Error, Memory, Notes, ReadOptions, Result, Setting, Source,
    error::fail,
    message::message,
    read::{
        cells::{Cells, Heading, Word, unnamed, word_cell, word_index},
        names,
        number::{Meaning, is_whole},
        options::Expected,
        reader::{Input, Reader},
    },
    wording::{count, quote, quoted_list},
};

/// The distinct texts kept for a column. One with more cannot be one-hot encoded, and keeping a million
/// identifiers would cost more than the matrix.
pub(crate) const MOST_WORDS: usize = 1 << 16;
/// Whole numbers are codes, not quantities with mistakes among them, if this share of their column is words.
const CODE_SHARE: f64 = 0.1;
pub(crate) const FEW_VALUES: usize = 20;
const TOTALS: [&str; 9] = ["total", "totals", "grandtotal", "sum", "summe", "gesamt", "합계", "총계", "合计"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    Delimited,
    Libsvm,
    Array { integers: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Empty,
    Numbers,
    Text,
}

#[derive(Clone, Default)]
pub(crate) struct Column {
    /// Indices into the table's words.
    pub words: Vec<usize>,
    pub unit: Option<String>,
    /// The user says that it holds categories.
    pub categorical: bool,
    /// The cell that stands for every text past [`MOST_WORDS`].
    pub overflow: Option<f64>,
}

/// A whole file, parsed but not yet encoded.
pub struct Table {
    pub(crate) cells: Cells,
    pub(crate) heading: Heading,
    pub(crate) columns: Vec<Column>,
    pub(crate) origin: Origin,
    pub(crate) memory: Memory,
    pub(crate) threads: usize,
}

impl Table {
    /// Reads a file to its end.
    pub fn read(source: Source, options: &ReadOptions, notes: &mut Notes) -> Result<Self> {
        let mut reader = Reader::new(source, options, Expected::default(), notes)?;
        let categorical = names::find_all(&reader.heading.names, &options.categorical)?;
        if let Input::Delimited(_, layout) = &mut reader.input {
            for &column in &categorical {
                (layout.formats[column].verbatim, layout.formats[column].unit) = (true, None);
            }
        }
        let mut table = Self::collect(reader, notes)?;
        categorical.into_iter().for_each(|column| table.columns[column].categorical = true);
        Ok(table)
    }

    pub(crate) fn collect(reader: Reader, notes: &mut Notes) -> Result<Self> {
        let (heading, memory) = (reader.heading.clone(), reader.options.memory);
        let mut columns = vec![Column::default(); heading.names.len()];
        let mut words_are_full = Arc::default();
        let origin = match &reader.input {
            Input::Delimited(_, layout) => {
                for (column, format) in columns.iter_mut().zip(&layout.formats) {
                    column.unit.clone_from(&format.unit);
                }
                words_are_full = layout.words_are_full.clone();
                Origin::Delimited
            }
            Input::Libsvm(..) => Origin::Libsvm,
            Input::Array(array) => Origin::Array { integers: array.is_integer() },
        };
        let (cells, threads) = (Cells::new(columns.len()), reader.options.threads);
        let mut table = Self { cells, heading, columns, origin, memory, threads };
        let mut known = HashMap::default();
        reader.stream(0, notes, Ok::<_, Error>, |cells| {
            table.append(cells, &mut known)?;
            let full =
                words_are_full.iter().zip(&table.columns).filter(|(_, column)| column.overflow.is_some());
            full.for_each(|(flag, _)| flag.store(true, Ordering::Relaxed));
            Ok(())
        })?;
        table.drop_totals(notes);
        if table.cells.rows() == 0 {
            fail!("the file has a header but no rows of data");
        }
        Ok(table)
    }

    fn append(&mut self, mut more: Cells, known: &mut HashMap<(usize, String), usize>) -> Result<()> {
        let (rows, width) = (self.cells.rows(), self.cells.width);
        let total = rows + more.rows();
        if total > u32::MAX as usize {
            fail!("the file has more than the limit of {}", count(u32::MAX as usize, "row"));
        }
        self.memory.reserve(&mut self.cells.values, total * width, || {
            format!("the first {} of {}", count(total, "row"), count(width, "column"))
        })?;
        let renumbered: Vec<f64> = more.words.drain(..).map(|word| self.merge_word(word, known)).collect();
        if !renumbered.is_empty() {
            for cell in &mut more.values {
                *cell = word_index(*cell).map_or(*cell, |index| renumbered[index]);
            }
        }
        self.cells.values.extend_from_slice(&more.values);
        more.line_jumps.iter().for_each(|&(row, line)| self.cells.set_line(rows + row, line));
        Ok(())
    }

    fn merge_word(&mut self, mut word: Word, known: &mut HashMap<(usize, String), usize>) -> f64 {
        let (column, key) = (&mut self.columns[word.column], (word.column, std::mem::take(&mut word.text)));
        let is_full = column.words.len() >= MOST_WORDS;
        let index = match (known.get(&key), word.meaning, column.overflow.and_then(word_index)) {
            (Some(&index), ..) => index,
            (None, Meaning::Number(number), _) if is_full => return number,
            (None, Meaning::Text, Some(overflow)) => overflow,
            _ => {
                let (index, stands_for_rest) =
                    (self.cells.words.len(), is_full && word.meaning == Meaning::Text);
                let cell = word_cell(index);
                self.cells.words.push(Word { text: key.1.clone(), ..word });
                column.overflow = column.overflow.or(stands_for_rest.then_some(cell));
                column.words.push(index);
                known.insert(key, index);
                return cell;
            }
        };
        self.cells.words[index].count += word.count;
        word_cell(index)
    }

    /// Removes a last row that says it is the total, and is.
    fn drop_totals(&mut self, notes: &mut Notes) {
        let (cells, rows) = (&self.cells, self.cells.rows());
        if rows < 3 {
            return;
        }
        let last = &cells.values[(rows - 1) * cells.width..];
        let says_total = |word: &Word| {
            word.count == 1 && TOTALS.contains(&names::normalised(&word.text).trim_end_matches(':'))
        };
        let sums_up = |(column, &cell): (usize, &f64)| {
            let sum: f64 = cells.column(column).take(rows - 1).filter_map(|cell| cells.number(cell)).sum();
            cells.number(cell).is_some_and(|total| total != 0.0 && (total - sum).abs() <= 1e-3 * total.abs())
        };
        if last.iter().filter_map(|&cell| word_index(cell)).any(|index| says_total(&cells.words[index]))
            && last.iter().enumerate().any(sums_up)
        {
            notes.push(message!("skipped line {}, which holds totals", cells.line(rows - 1)));
            self.cells.retain(&(1..=rows).map(|row| row < rows).collect::<Vec<_>>());
        }
    }

    pub(crate) fn name(&self, column: usize) -> &str {
        &self.heading.names[column]
    }

    pub(crate) fn quoted(&self, columns: &[usize]) -> String {
        quoted_list(columns.iter().map(|&column| self.name(column)))
    }

    pub(crate) fn words(&self, column: usize) -> impl Iterator<Item = &Word> + Clone {
        self.columns[column].words.iter().map(|&index| &self.cells.words[index]).filter(|word| word.count > 0)
    }

    pub(crate) fn numbers(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.cells.column(column).filter_map(|cell| self.cells.number(cell))
    }

    /// A column as row weights.
    pub(crate) fn weights(&self, column: usize) -> Result<Vec<f64>> {
        let weight = |(row, cell)| match self.cells.number(cell) {
            Some(weight) if weight >= 0.0 => Ok(weight),
            _ => {
                let cause =
                    format!("a weight must be a number, 0 or more, not {}", quote(&self.cells.text(cell)));
                Err(self.heading.error(self.cells.line(row), column, cause))
            }
        };
        self.cells.column(column).enumerate().map(weight).collect()
    }

    /// What a trailing separator leaves: a column with neither name nor values.
    pub(crate) fn is_padding(&self, column: usize) -> bool {
        self.name(column) == unnamed(column)
            && self.words(column).any(|word| word.text.is_empty() && word.count == self.cells.rows())
    }

    /// The first cell that is neither a number nor missing.
    pub(crate) fn first_non_number(&self, column: usize) -> Option<&Word> {
        self.words(column)
            .find(|word| matches!(word.meaning, Meaning::Text | Meaning::Ambiguous | Meaning::Infinite))
    }

    /// What a column holds. A few words among numbers are an error.
    pub(crate) fn kind(&self, column: usize) -> Result<Kind> {
        if self.columns[column].categorical {
            return Ok(Kind::Text);
        }
        let words_that =
            |test: fn(Meaning) -> bool| self.words(column).filter(move |word| test(word.meaning));
        let cells_that = |test| words_that(test).map(|word| word.count).sum::<usize>();
        let present = self.cells.rows()
            - cells_that(|meaning| matches!(meaning, Meaning::Missing | Meaning::Placeholder));
        let Some(non_number) = self.first_non_number(column) else {
            return Ok(if present == 0 { Kind::Empty } else { Kind::Numbers });
        };
        let is_text = |meaning| meaning == Meaning::Text;
        let texts = cells_that(is_text);
        let are_codes = || {
            texts >= 3
                && texts as f64 >= CODE_SHARE * present as f64
                && self.numbers(column).all(is_whole)
                && (words_that(is_text).count() > 1 || distinct(self.numbers(column), FEW_VALUES).is_some())
        };
        // One word many times over among many fractions is a marker for a missing measurement.
        let is_marker =
            || words_that(is_text).count() == 1 && distinct(self.numbers(column), FEW_VALUES).is_none();
        if (2 * texts > present && !is_marker()) || are_codes() {
            return Ok(Kind::Text);
        }
        let advice = message!(", unlike most of its column; correct it, or use ";
            Setting::Missing, ", ", Setting::Categorical, " or ", Setting::Drop);
        Err(self.heading.not_a_number(non_number, advice))
    }
}

/// How many different numbers there are, if at most `limit`.
pub(crate) fn distinct(numbers: impl Iterator<Item = f64>, limit: usize) -> Option<usize> {
    let mut seen = HashSet::default();
    for number in numbers {
        seen.insert((number + 0.0).to_bits());
        if seen.len() > limit {
            return None;
        }
    }
    Some(seen.len())
}
