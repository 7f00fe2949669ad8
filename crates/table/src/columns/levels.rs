//! The distinct values of a column of categories or classes.

use std::cmp::Reverse;

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::table::{Kind, Table};
use crate::{
    Notes, Setting,
    message::message,
    read::{
        cells::word_cell,
        format::Meaning,
        number::{canonical, is_code},
    },
    wording::{list, quote},
};

const FLAGS: [[&str; 2]; 4] = [["false", "true"], ["no", "yes"], ["f", "t"], ["n", "y"]];

/// What all spellings of a value have in common: `Yes` and `yes`, `1` and `1.0`.
pub(super) fn key(text: &str, number: Option<f64>) -> String {
    match number {
        Some(number) if text.len() <= 15 || !is_code(text) => canonical(number),
        // In shorter words, case tends to carry meaning: grades, genotypes, mW and MW.
        _ if text.chars().count() > 2 || text.eq_ignore_ascii_case("no") => {
            text.nfkc().flat_map(char::to_lowercase).collect()
        }
        _ => text.to_owned(),
    }
}

pub(crate) struct Level {
    pub name: String,
    pub count: usize,
    number: Option<f64>,
}

/// The levels among some cells of a column, each taken once, sorted, and the number of missing cells.
pub(crate) fn count_levels(
    table: &Table,
    column: usize,
    kind: Kind,
    cells: impl ExactSizeIterator<Item = f64>,
    notes: &mut Notes,
) -> (Vec<Level>, usize) {
    let mut counts: HashMap<u64, usize> = HashMap::default();
    // If these are all the column's cells, and each is a word, they were counted as they were read.
    if cells.len() == table.cells.rows()
        && table.words(column).map(|word| word.count).sum::<usize>() == cells.len()
    {
        let words = table.columns[column]
            .words
            .iter()
            .map(|&index| (word_cell(index).to_bits(), table.cells.words[index].count));
        counts.extend(words.filter(|&(_, count)| count > 0));
    } else {
        cells.for_each(|cell| *counts.entry(cell.to_bits()).or_default() += 1);
    }
    let (mut spellings, mut missing) = (Vec::new(), 0);
    for (cell, count) in counts.into_iter().map(|(bits, count)| (f64::from_bits(bits), count)) {
        let (name, number) = (table.cells.text(cell), table.cells.number(cell));
        match table.cells.meaning(cell) {
            Meaning::Missing => missing += count,
            Meaning::Number(number) if kind == Kind::Numbers && !is_code(&name) => {
                spellings.push(Level { name: canonical(number), count, number: Some(number) });
            }
            _ => spellings.push(Level { name, count, number }),
        }
    }
    // The commonest spelling names the level.
    spellings.sort_unstable_by(|a, b| (Reverse(a.count), &a.name).cmp(&(Reverse(b.count), &b.name)));
    let (mut levels, mut by_key, mut merged) = (Vec::<Level>::new(), HashMap::default(), Vec::new());
    for spelling in spellings {
        let key = match table.columns[column].categorical {
            true => spelling.name.clone(),
            false => key(&spelling.name, spelling.number.filter(|_| kind == Kind::Numbers)),
        };
        let index = *by_key.entry(key).or_insert(levels.len());
        match levels.get_mut(index) {
            Some(level) => {
                level.count += spelling.count;
                merged.extend(
                    (level.name != spelling.name)
                        .then(|| format!("{} as {}", quote(&spelling.name), quote(&level.name))),
                );
            }
            None => levels.push(spelling),
        }
    }
    let name = quote(table.name(column));
    if !merged.is_empty() {
        notes.push(message!("in {name}, read {}; ", list(merged); Setting::Categorical, " keeps them apart"));
    }
    let has_twin = |level: &&Level| {
        level.name.strip_suffix('.').is_some_and(|bare| by_key.contains_key(&key(bare, None)))
    };
    if let Some(level) = levels.iter().find(has_twin) {
        let level = quote(&level.name);
        notes.push(message!(
            "{name} has {level} with and without its full stop; they count as different values"
        ));
    }
    match levels.iter().all(|level| level.number.is_some()) {
        true => levels
            .sort_by(|a, b| (a.number, &a.name).partial_cmp(&(b.number, &b.name)).expect("finite numbers")),
        false => levels.sort_by(|a, b| a.name.cmp(&b.name)),
    }
    (levels, missing)
}

/// Finds a cell among known levels: by its spelling, or else by what it has in common with just one.
pub(crate) struct Lookup {
    exact: HashMap<String, usize>,
    alike: HashMap<String, Option<usize>>,
}

impl Lookup {
    pub fn new(levels: &[String]) -> Self {
        let mut alike = HashMap::default();
        for (index, level) in levels.iter().enumerate() {
            let number = level.parse().ok().filter(|number: &f64| number.is_finite());
            alike.entry(key(level, number)).and_modify(|found| *found = None).or_insert(Some(index));
        }
        // Other programs write a flag as 0 and 1, and so does an array of booleans.
        let is_among = |pair: &&[&str; 2]| levels.iter().all(|level| pair.contains(&&*level.to_lowercase()));
        for (word, digit) in FLAGS.iter().find(is_among).into_iter().flatten().zip(["0", "1"]) {
            let mut spellings = (0..levels.len()).filter(|&index| levels[index].eq_ignore_ascii_case(word));
            alike.insert(digit.into(), spellings.next().filter(|_| spellings.next().is_none()));
        }
        Self { exact: levels.iter().cloned().zip(0..).collect(), alike }
    }

    pub fn find(&self, text: &str, number: Option<f64>) -> Option<usize> {
        self.exact.get(text).copied().or_else(|| *self.alike.get(&key(text, number))?)
    }
}
