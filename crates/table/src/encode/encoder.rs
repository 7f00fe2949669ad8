//! Applies an encoding to cells, turning them into the matrix in place.
//!
//! A row that is one run of numbers is moved with a single copy. That saves `monolayer train` 3% on 800,000 rows of
//! 4 columns and 5% on 5,000 of MNIST (one epoch, two threads, median of 31).

use std::collections::BTreeMap;

use super::{
    encoding::{Column, Encoding, Role},
    offsets::OffsetColumns,
    vocabulary::{Scratch, Vectoriser},
};
use crate::{
    Error, Memory, Notes, Result, SparseRows, Table, Targets,
    columns::{identifiers::is_date, levels::Lookup},
    map_in_order,
    message::message,
    read::{
        cells::{Cells, Heading, Word, word_index},
        format::Meaning,
        lines::Lines,
        number::canonical,
    },
    wording::{count, grouped, list, quote},
};

/// Rows that are ready for a model.
pub struct Encoded {
    /// Row-major features, unless they are `sparse`.
    pub matrix: Vec<f64>,
    /// The features, if they are mostly zero and the options allow it.
    pub sparse: Option<SparseRows>,
    /// What each row should predict.
    pub targets: Targets,
    /// How much each row counts.
    pub weights: Option<Vec<f64>>,
    /// What to add to each row's score, if the encoding has an exposure or an offset.
    pub offsets: Option<Vec<f64>>,
    /// Where each row stood in its file.
    pub lines: Lines,
}

/// A run of encoded rows.
#[derive(Default)]
pub struct Block {
    /// Row-major features, unless they are `sparse`.
    pub matrix: Vec<f64>,
    /// The features, if they are mostly zero and the options allow it.
    pub sparse: Option<SparseRows>,
    /// What to add to each row's score, if the encoding has an exposure or an offset.
    pub offsets: Option<Vec<f64>>,
    /// Where each row stood in its file.
    pub lines: Lines,
    /// For each row in turn, the text of each carried column.
    pub carried: Vec<String>,
}

/// A pass over fuller rows than this is faster if they are dense.
pub(crate) fn is_worth_compressing(entries: usize, rows: usize, features: usize) -> bool {
    entries <= rows.saturating_mul(features) / 8
}

/// About how many features of `cells` are not zero. `roles` come with their columns.
pub(crate) fn estimate_entries<'a>(cells: &Cells, roles: impl Iterator<Item = (&'a Role, usize)>) -> usize {
    const TEXT_PER_ENTRY: usize = 3;
    let entries = |(role, column): (&Role, usize)| match role {
        Role::Text(_) => {
            cells.column(column).map(|cell| cells.prose(cell).len()).sum::<usize>() / TEXT_PER_ENTRY
        }
        _ => cells.rows() * usize::from(role.is_feature()),
    };
    cells.sparse.as_ref().map_or_else(|| roles.map(entries).sum(), |sparse| sparse.values.len())
}

/// `sources` has the table's column for each of the encoding's.
pub(crate) fn encode_table(
    table: Table,
    encoding: &Encoding,
    sources: &[Option<usize>],
    targets: Targets,
    weights: Option<Vec<f64>>,
    notes: &mut Notes,
) -> Result<Encoded> {
    let encoder = Encoder::new(encoding, sources, &table.heading, table.may_be_sparse);
    let (Block { matrix, sparse, offsets, lines, .. }, replaced) =
        encoder.encode(table.cells, table.memory, table.threads)?;
    replaced.report(&table.heading, notes);
    Ok(Encoded { matrix, sparse, targets, weights, offsets, lines })
}

/// What becomes of a column. `at` is the index of its first feature.
enum Rule {
    Text { at: usize, vectoriser: Vectoriser },
    Skip,
    Number { at: usize, fill: Option<f64> },
    Category { at: usize, lookup: Lookup, missing: Option<usize>, has_dates: bool },
}

/// An encoding laid over one file's columns.
pub(crate) struct Encoder<'a> {
    /// The roles that give features, in order, each with its column in the file.
    roles: Vec<(&'a Role, usize)>,
    may_be_sparse: bool,
    /// Whether blocks are sparse however full they are.
    pub keeps_sparse: bool,
    /// One for each column of the file.
    rules: Vec<Rule>,
    offsets: OffsetColumns,
    features: usize,
    heading: Heading,
}

/// The cells that were filled or unknown, by column.
#[derive(Default)]
pub(crate) struct Replacements {
    filled: BTreeMap<usize, usize>,
    /// With an example.
    unseen: BTreeMap<usize, (usize, String)>,
}

impl<'a> Encoder<'a> {
    pub fn new(
        encoding: &'a Encoding,
        sources: &[Option<usize>],
        heading: &Heading,
        may_be_sparse: bool,
    ) -> Self {
        let mut rules: Vec<Rule> = heading.names.iter().map(|_| Rule::Skip).collect();
        let mut at = 0;
        for (Column { role, .. }, source) in encoding.columns.iter().zip(sources) {
            match (role, *source) {
                (Role::Number { fill, .. }, Some(source)) => rules[source] = Rule::Number { at, fill: *fill },
                (Role::Category { levels, missing }, Some(source)) => {
                    let missing = missing.then_some(levels.len());
                    rules[source] = Rule::Category {
                        at,
                        lookup: Lookup::new(levels),
                        missing,
                        has_dates: levels.iter().all(|level| is_date(level)),
                    };
                }
                (Role::Text(vocabulary), Some(source)) => {
                    rules[source] = Rule::Text { at, vectoriser: Vectoriser::new(vocabulary) }
                }
                _ => {}
            }
            at += role.features();
        }
        let roles = encoding
            .roles()
            .zip(sources)
            .filter(|(role, _)| role.is_feature())
            .filter_map(|(role, source)| Some((role, (*source)?)))
            .collect();
        Self {
            roles,
            may_be_sparse,
            keeps_sparse: false,
            rules,
            offsets: OffsetColumns::new(encoding, sources),
            features: encoding.features(),
            heading: heading.clone(),
        }
    }

    fn is_sparse(&self, entries: usize, rows: usize) -> bool {
        self.keeps_sparse || (self.may_be_sparse && is_worth_compressing(entries, rows, self.features))
    }

    /// The most that a row of features takes, beyond what it took in a LIBSVM file.
    pub fn row_bytes(&self, is_libsvm: bool) -> usize {
        let entries = if is_libsvm { 0 } else { self.rules.len() };
        if self.is_sparse(entries, 1) { 12 * entries } else { 8 * self.features }
    }

    /// What a word becomes: its number, or its level's index, or NaN for no level.
    fn resolve(&self, word: &Word, replaced: &mut Replacements) -> Result<f64> {
        match (&self.rules[word.column], word.meaning) {
            _ if word.count == 0 => Ok(0.0),
            (Rule::Skip | Rule::Text { .. }, _) => Ok(0.0),
            (Rule::Number { .. }, Meaning::Number(number)) => Ok(number),
            (Rule::Number { fill: Some(fill), .. }, Meaning::Missing | Meaning::Placeholder) => {
                *replaced.filled.entry(word.column).or_default() += word.count;
                Ok(*fill)
            }
            (Rule::Number { .. }, Meaning::Missing | Meaning::Placeholder) => {
                let cause = "the number is missing, and the model has none to fill in";
                Err(self.heading.error(word.line, word.column, cause))
            }
            (Rule::Number { .. }, _) => Err(self.heading.not_a_number(word, ", which the model needs here")),
            (Rule::Category { missing, .. }, Meaning::Missing) => {
                Ok(replaced.level(*missing, word.column, "(missing)", word.count))
            }
            (Rule::Category { has_dates: true, .. }, Meaning::Number(_)) => {
                let cause = format!(
                    "{} is a number, but training had dates here; save the column as dates",
                    quote(&word.text)
                );
                Err(self.heading.error(word.line, word.column, cause))
            }
            (Rule::Category { lookup, .. }, _) => Ok(replaced.level(
                lookup.find(&word.text, word.number()),
                word.column,
                &word.text,
                word.count,
            )),
        }
    }

    /// Visits the features that a cell sets, ascending, with their values. `resolved` has what each word becomes.
    #[inline(always)]
    fn entries(
        &self,
        cells: &Cells,
        (column, cell): (usize, f64),
        resolved: &[f64],
        replaced: &mut Replacements,
        scratch: &mut Scratch,
        mut visit: impl FnMut(usize, f64),
    ) {
        let word = word_index(cell).map(|word| resolved[word]);
        match &self.rules[column] {
            Rule::Number { at, .. } => visit(*at, word.unwrap_or(cell)),
            Rule::Category { at, lookup, .. } => {
                let level = word.unwrap_or_else(|| {
                    let text = canonical(cell);
                    replaced.level(lookup.find(&text, Some(cell)), column, &text, 1)
                });
                if !level.is_nan() {
                    visit(at + level as usize, 1.0);
                }
            }
            Rule::Text { at, vectoriser } => {
                let entries = vectoriser.entries(&cells.prose(cell), scratch);
                entries.iter().for_each(|&(term, value)| visit(at + term, value));
            }
            Rule::Skip => {}
        }
    }

    /// Turns cells into features, in whichever layout suits them.
    pub fn encode(&self, mut cells: Cells, memory: Memory, threads: usize) -> Result<(Block, Replacements)> {
        let (mut block, mut replaced) = (Block::default(), Replacements::default());
        let resolved: Vec<f64> =
            cells.words.iter().map(|word| self.resolve(word, &mut replaced)).collect::<Result<_>>()?;
        block.lines = Lines::of(&cells, &self.heading);
        block.offsets = self.offsets.read(&cells, &self.heading)?;
        let entries = estimate_entries(&cells, self.roles.iter().copied());
        match (cells.sparse.take(), self.is_sparse(entries, cells.rows())) {
            (Some(sparse), true) => block.sparse = Some(sparse),
            (Some(sparse), false) => block.matrix = sparse.to_dense(None, self.features, memory)?,
            (None, true) => {
                block.sparse =
                    Some(self.sparse(&cells, &resolved, entries, memory, threads, &mut replaced)?)
            }
            (None, false) => block.matrix = self.dense(cells, &resolved, memory, &mut replaced)?,
        }
        Ok((block, replaced))
    }

    fn sparse(
        &self,
        cells: &Cells,
        resolved: &[f64],
        entries: usize,
        memory: Memory,
        threads: usize,
        replaced: &mut Replacements,
    ) -> Result<SparseRows> {
        const RUN_ROWS: usize = 512;
        // Room that is made at once can have huge pages. `entries` is only an estimate, so a refusal is no error.
        let encode = |run: &[f64]| {
            let (mut sparse, mut replaced) = (SparseRows::default(), Replacements::default());
            let mut scratch = Scratch::default();
            sparse.reserve(run.len() / cells.width * entries.div_ceil(cells.rows().max(1)), memory).ok();
            for row in run.chunks_exact(cells.width) {
                for &(_, column) in &self.roles {
                    self.entries(
                        cells,
                        (column, row[column]),
                        resolved,
                        &mut replaced,
                        &mut scratch,
                        |feature, value| {
                            if value != 0.0 {
                                sparse.push(feature, value);
                            }
                        },
                    );
                }
                sparse.end_row();
            }
            Ok::<_, Error>((sparse, replaced))
        };
        if threads == 1 {
            return encode(&cells.values).map(|(all, more)| {
                replaced.add(more);
                all.shrunk()
            });
        }
        let mut all = SparseRows::default();
        all.reserve(entries, memory).ok();
        map_in_order(threads, cells.values.chunks(RUN_ROWS * cells.width).map(Ok), encode, |(run, more)| {
            replaced.add(more);
            all.append(&run, memory)
        })?;
        Ok(all.shrunk())
    }

    /// A row-major matrix, in the cells' own memory.
    fn dense(
        &self,
        mut cells: Cells,
        resolved: &[f64],
        memory: Memory,
        replaced: &mut Replacements,
    ) -> Result<Vec<f64>> {
        let (rows, width, features) = (cells.rows(), cells.width, self.features);
        let mut values = std::mem::take(&mut cells.values);
        if features > width {
            let job =
                || format!("{} of {} after one-hot encoding", count(rows, "row"), count(features, "feature"));
            memory.reserve(&mut values, rows.saturating_mul(features), job)?;
            values.resize(rows * features, 0.0);
        }
        // Neighbouring columns of numbers are copied as one run; only columns with words need a second look.
        let mut runs: Vec<(std::ops::Range<usize>, usize)> = Vec::new();
        let mut has_words = vec![false; width];
        cells.words.iter().for_each(|word| has_words[word.column] = true);
        let mut by_cell = Vec::new();
        for (column, rule) in self.rules.iter().enumerate() {
            match (rule, runs.last_mut()) {
                (Rule::Skip, _) => {}
                (Rule::Number { at, .. }, Some((run, to)))
                    if !has_words[column] && run.end == column && *to + run.len() == *at =>
                {
                    run.end += 1
                }
                (Rule::Number { at, .. }, _) if !has_words[column] => runs.push((column..column + 1, *at)),
                _ => by_cell.push(column),
            }
        }
        let (mut copy, has_zeros) = (
            vec![0.0; width],
            self.rules.iter().any(|rule| matches!(rule, Rule::Category { .. } | Rule::Text { .. })),
        );
        let mut scratch = Scratch::default();
        for index in 0..rows {
            // A matrix that grows is written from its end, so that no row is overwritten before it is read.
            let row = if features > width { rows - 1 - index } else { index };
            if let ([(run, _)], []) = (&runs[..], &by_cell[..]) {
                values.copy_within(row * width + run.start..row * width + run.end, row * features);
                continue;
            }
            copy.copy_from_slice(&values[row * width..][..width]);
            let encoded = &mut values[row * features..][..features];
            if has_zeros {
                encoded.fill(0.0);
            }
            runs.iter().for_each(|(run, to)| encoded[*to..][..run.len()].copy_from_slice(&copy[run.clone()]));
            for &column in &by_cell {
                self.entries(
                    &cells,
                    (column, copy[column]),
                    resolved,
                    replaced,
                    &mut scratch,
                    |feature, value| encoded[feature] = value,
                );
            }
        }
        values.truncate(rows * features);
        values.shrink_to_fit();
        Ok(values)
    }
}

impl Replacements {
    fn level(&mut self, level: Option<usize>, column: usize, text: &str, times: usize) -> f64 {
        if level.is_none() {
            self.unseen.entry(column).or_insert_with(|| (0, text.to_owned())).0 += times;
        }
        level.map_or(f64::NAN, |level| level as f64)
    }

    pub fn add(&mut self, other: Self) {
        for (column, times) in other.filled {
            *self.filled.entry(column).or_default() += times;
        }
        for (column, (times, example)) in other.unseen {
            self.unseen.entry(column).or_insert((0, example)).0 += times;
        }
    }

    pub fn report(&self, heading: &Heading, notes: &mut Notes) {
        let name = |column: &usize| quote(&heading.names[*column]);
        if !self.filled.is_empty() {
            let places = list(
                self.filled.iter().map(|(column, times)| format!("{} in {}", grouped(*times), name(column))),
            );
            let total = count(self.filled.values().sum(), "missing number");
            notes.push(message!("filled {total} with the training rows' mean: {places}"));
        }
        if !self.unseen.is_empty() {
            let places = self.unseen.iter().map(|(column, (times, example))| {
                format!("{} in {} (such as {})", count(*times, "cell"), name(column), quote(example))
            });
            let places = list(places);
            notes.push(message!("counted categories unseen in training as none of the known ones: {places}"));
        }
    }
}
