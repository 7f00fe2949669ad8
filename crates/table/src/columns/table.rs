//! A whole file in memory, and what kind of values each of its columns holds.

use std::{
    ops::Range,
    sync::{Arc, atomic::Ordering},
};

use foldhash::{HashMap, HashSet};

use crate::{
    Error, Memory, Notes, Result, Setting,
    error::fail,
    message::message,
    read::{
        cells::{Cells, Heading, Word, unnamed, word_cell, word_index},
        delimited::formats::{MarkCounts, Parsing},
        format::{Format, Markers, Meaning},
        libsvm,
        number::{is_bound, is_whole, unit_of},
        reader::{Input, Reader},
        text::TEXT_COPIES,
        totals::{adds_up, skipped_totals, sums},
    },
    wording::{count, quote, quoted_list},
};

/// The distinct texts kept for a column. One with more cannot be one-hot encoded, and keeping a million
/// identifiers would cost more than the matrix.
pub(crate) const MOST_WORDS: usize = 1 << 16;
/// Whole numbers are codes, not quantities with mistakes among them, if this share of their column is words.
const CODE_SHARE: f64 = 0.1;
pub(crate) const FEW_VALUES: usize = 20;
/// Numbers with more different suffixes than this are codes, like seats, rather than mixed units.
const FEW_UNITS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    /// Or any other table that reads as its CSV file would.
    Delimited,
    Libsvm,
    Array {
        integers: bool,
        strings: bool,
    },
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
    pub format: Format,
    pub marks: MarkCounts,
    /// The user says that it holds categories.
    pub categorical: bool,
    /// The user or the model says that it holds text, so every cell is kept.
    pub is_text: bool,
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
    pub(crate) missing: Markers,
    /// Whether the features may come as sparse rows.
    pub(crate) may_be_sparse: bool,
    /// In training, the indices of the features in `cells.sparse`.
    pub(crate) indices: Range<u64>,
    /// The column of each row's group.
    pub(crate) groups: Option<usize>,
    /// The length of all words together.
    word_bytes: u64,
}

impl Table {
    pub(crate) fn collect(reader: Reader, notes: &mut Notes) -> Result<Self> {
        let (heading, memory) = (reader.heading.clone(), reader.options.memory);
        let mut columns = vec![Column::default(); heading.names.len()];
        let mut words_are_full = Arc::default();
        let origin = match &reader.input {
            Input::Delimited(_, layout) | Input::Typed(_, layout) => {
                for (column, sampled) in columns.iter_mut().zip(&layout.columns) {
                    (column.format, column.marks) = (sampled.format.clone(), sampled.marks);
                    column.is_text = sampled.parsing == Parsing::Text;
                }
                words_are_full = layout.words_are_full.clone();
                Origin::Delimited
            }
            Input::Libsvm(..) => Origin::Libsvm,
            Input::Array(array) => Origin::Array { integers: array.is_integer(), strings: array.is_text() },
        };
        let (mut cells, threads) = (Cells::new(columns.len()), reader.options.threads);
        if let Input::Typed(typed, _) = &reader.input {
            let job = || format!("{} of {}", count(typed.rows(), "row"), count(columns.len(), "column"));
            memory.reserve(&mut cells.values, typed.rows().saturating_mul(columns.len()), job)?;
        }
        let missing = reader.missing.clone();
        let mut table = Self {
            cells,
            heading,
            columns,
            origin,
            memory,
            threads,
            missing,
            may_be_sparse: reader.options.sparse,
            indices: 0..0,
            groups: None,
            word_bytes: 0,
        };
        let mut known = HashMap::default();
        reader.stream(0, notes, Ok::<_, Error>, |cells| {
            table.append(cells, &mut known)?;
            let full =
                words_are_full.iter().zip(&table.columns).filter(|(_, column)| column.overflow.is_some());
            full.for_each(|(flag, _)| flag.store(true, Ordering::Relaxed));
            Ok(())
        })?;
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
        let needed = TEXT_COPIES * self.word_bytes + size_of_val(&self.cells.values[..]) as u64;
        self.memory.check(needed, || format!("the text in the first {}", count(total, "row")))?;
        if total > rows {
            self.cells.last_says_total = more.last_says_total;
        }
        if !renumbered.is_empty() {
            for cell in &mut more.values {
                *cell = word_index(*cell).map_or(*cell, |index| renumbered[index]);
            }
        }
        self.cells.values.extend_from_slice(&more.values);
        if let Some(more) = &more.sparse {
            self.cells.sparse.get_or_insert_default().append(more, self.memory)?;
        }
        more.line_jumps.iter().for_each(|&(row, line)| self.cells.set_line(rows + row, line));
        Ok(())
    }

    fn merge_word(&mut self, mut word: Word, known: &mut HashMap<(usize, String), usize>) -> f64 {
        let (column, key) = (&mut self.columns[word.column], (word.column, std::mem::take(&mut word.text)));
        let is_full = column.words.len() >= MOST_WORDS && !column.is_text;
        // A cell that shows a decimal mark must remain to be checked against the column's.
        let fits_mark = || column.format.decimal.is_some() || column.format.shown_mark(&key.1).is_none();
        let index = match (known.get(&key), word.meaning, column.overflow.and_then(word_index)) {
            (Some(&index), ..) => index,
            (None, Meaning::Number(number), _) if is_full && fits_mark() => return number,
            (None, Meaning::Text, Some(overflow)) => overflow,
            _ => {
                let (index, stands_for_rest) =
                    (self.cells.words.len(), is_full && word.meaning == Meaning::Text);
                let cell = word_cell(index);
                self.word_bytes += key.1.len() as u64;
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
    pub(crate) fn drop_totals(&mut self, notes: &mut Notes) {
        let (cells, last) = (&self.cells, self.cells.rows() - 1);
        if !cells.last_says_total {
            return;
        }
        let totals: Vec<f64> = cells.values[last * cells.width..]
            .iter()
            .map(|&cell| cells.number(cell).unwrap_or(0.0))
            .collect();
        let above: Vec<f64> = sums(cells).iter().zip(&totals).map(|(all, total)| all - total).collect();
        if adds_up(&totals, &above, last) {
            notes.push(skipped_totals(&self.cells.split_last()));
        }
    }

    /// Gives each feature of a LIBSVM file a column, so that settings can name it.
    pub(crate) fn spread(&mut self) -> Result<()> {
        if self.cells.sparse.is_some() {
            self.cells.spread((self.indices.end - self.indices.start) as usize, self.memory)?;
            self.heading = libsvm::heading(std::mem::take(&mut self.indices));
            self.columns.resize(self.cells.width, Column::default());
        }
        Ok(())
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
        self.words(column).find(|word| matches!(word.meaning, Meaning::Text | Meaning::Misfit(_)))
    }

    /// What a column holds. A few words among numbers are an error.
    pub(crate) fn kind(&self, column: usize) -> Result<Kind> {
        if self.columns[column].categorical || self.columns[column].is_text {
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
        // `0, 1, 2, 3+`
        let is_capped = || {
            texts > 0
                && words_that(|meaning| matches!(meaning, Meaning::Text | Meaning::Misfit(_)))
                    .all(|word| is_bound(&word.text))
                && self.numbers(column).all(is_whole)
                && distinct(self.numbers(column), FEW_VALUES).is_some()
        };
        if (2 * texts > present && !is_marker()) || are_codes() || is_capped() {
            return self.odd_quantity(column, present).map_or(Ok(Kind::Text), |word| {
                let cause = message!(
                    "{} is one of many quantities that are not all written alike; write plain numbers, or use ",
                    quote(&word.text); Setting::Categorical, " or ", Setting::Drop
                );
                Err(self.heading.error(word.line, column, cause))
            });
        }
        let advice = message!(", unlike most of its column; correct it, or use ";
            Setting::Missing, ", ", Setting::Categorical, " or ", Setting::Drop);
        Err(self.heading.not_a_number(non_number, advice))
    }

    /// If a column has too many values for categories, nearly all of them numbers with mixed units or with bounds:
    /// a cell that is written in the rarest way.
    fn odd_quantity(&self, column: usize, present: usize) -> Option<&Word> {
        let (mut by_unit, mut others, mut quantities) = (Vec::<(&str, usize, &Word)>::new(), 0, 0);
        let is_kept = |word: &&Word| {
            self.columns[column]
                .overflow
                .and_then(word_index)
                .is_none_or(|at| !std::ptr::eq(*word, &self.cells.words[at]))
        };
        for word in self.words(column).filter(|word| word.meaning == Meaning::Text).filter(is_kept) {
            let Some(unit) = unit_of(&word.text).or_else(|| is_bound(&word.text).then_some("<")) else {
                others += word.count;
                if 10 * others > present {
                    return None;
                }
                continue;
            };
            quantities += 1;
            match by_unit.iter().position(|known| known.0 == unit) {
                Some(at) => by_unit[at].1 += word.count,
                None if by_unit.len() == FEW_UNITS => return None,
                None => by_unit.push((unit, word.count, word)),
            }
        }
        let values = quantities + distinct(self.numbers(column), FEW_VALUES).unwrap_or(FEW_VALUES + 1);
        let are_many = values > FEW_VALUES || (values == present && present > 5);
        by_unit.into_iter().min_by_key(|known| known.1).map(|known| known.2).filter(|_| are_many)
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
