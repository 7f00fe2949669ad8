//! Finds columns that give the target away: copies of it, bands of it, and the parts that add up to it.
//!
//! A high score proves nothing, since some problems are easy. What marks such a column is that it follows the target
//! without the scatter that a measurement has.

use foldhash::HashMap;
use monolayer_core::{math::log, order::dot};

use super::table::{Kind, Table, distinct};
use crate::{Notes, Setting, Targets, message::message, read::format::Meaning, wording::quote};

const MOST_ROWS: usize = 2000;
const MOST_CELLS: usize = 1 << 17;
/// In fewer rows than this, a column can follow the target by chance.
const FEWEST_ROWS: usize = 20;
/// Below this, only a column that is exact is suspect.
const MANY_ROWS: usize = 50;
/// A rule must be borne out by so many rows on each of its sides.
const WITNESSES: usize = 10;
/// Pairs are sought among so many columns, those most correlated with the target.
const MOST_PAIRED: usize = 32;
const MOST_NOTES: usize = 3;

/// Shares of the target's variance that are left unexplained: by rounding, by one column and by two.
const EXACT: f64 = 1e-10;
const NEARLY_ONE: f64 = 1e-3;
const NEARLY_TWO: f64 = 1e-5;

/// `columns` are those in use, each with how it is read.
pub(crate) fn find(
    table: &Table,
    target_columns: &[usize],
    targets: &Targets,
    columns: &[(usize, Kind)],
    rows: Option<&[u32]>,
) -> Notes {
    let rows = sample(targets, rows, (MOST_CELLS / columns.len().max(1)).clamp(100, MOST_ROWS));
    // With one column, its bond to the target is what the user came for.
    if rows.len() < FEWEST_ROWS || columns.len() < 2 {
        return Notes::new();
    }
    // A missing cell is NaN, and a category is some number of its own.
    let read = |&(column, kind): &(usize, Kind)| {
        let value = |cell: f64| match (table.cells.meaning(cell), kind) {
            (Meaning::Missing, _) => f64::NAN,
            (_, Kind::Text) => f64::from(cell.to_bits() as u32 ^ (cell.to_bits() >> 32) as u32) + 1.0,
            _ => table.cells.number(cell).unwrap_or(f64::NAN),
        };
        (column, kind, rows.iter().map(|&row| value(table.cells.get(row, column))).collect())
    };
    let columns: Vec<(usize, Kind, Vec<f64>)> = columns.iter().map(read).collect();
    let all: Vec<(String, Target)> = match targets {
        Targets::Classes { codes, .. } => {
            vec![(table.quoted(target_columns), Target::new(rows.iter().map(|&row| codes[row].into()), true))]
        }
        Targets::Values { values, outputs } => {
            let output = |(output, &column): (usize, &usize)| {
                (
                    quote(table.name(column)),
                    Target::new(rows.iter().map(|row| values[row * outputs + output]), false),
                )
            };
            target_columns.iter().enumerate().take(MOST_NOTES).map(output).collect()
        }
    };
    let mut notes = Notes::new();
    for (name, target) in all.iter().filter(|(_, target)| target.values_taken > 1) {
        let advice = |them: &str| {
            message!("unless that is known at the time of a prediction, the scores are too good, and ";
                Setting::Drop, format!(" leaves {them} out"))
        };
        let mut rest = Vec::new();
        for (column, kind, values) in &columns {
            if let Some(reason) = target.follows(values, *kind, columns.len() - 1) {
                let column = quote(table.name(*column));
                notes.push(message!("{column} gives the target {name} away: {reason}; "; advice("it")));
            } else if *kind == Kind::Numbers {
                rest.push((*column, &values[..]));
            }
        }
        if let Some((first, second, how)) = target.pair(&rest, columns.len() - 2) {
            let (first, second) = (quote(table.name(first)), quote(table.name(second)));
            notes.push(message!("{first} and {second} give the target {name} away: it is a {how} of the two; "; advice("them")));
        }
    }
    notes.truncate(MOST_NOTES);
    notes
}

/// About `most` rows, spread evenly over the file, with as many of a rare class as of a common one.
fn sample(targets: &Targets, among: Option<&[u32]>, most: usize) -> Vec<usize> {
    let rows =
        (0..among.map_or(targets.rows(), <[u32]>::len)).map(|at| among.map_or(at, |rows| rows[at] as usize));
    let (strata, stratum): (usize, &dyn Fn(usize) -> usize) = match targets {
        Targets::Classes { codes, labels } => (labels.len(), &|row| codes[row] as usize),
        Targets::Values { .. } => (1, &|_| 0),
    };
    let (mut sizes, mut owed, each) = (vec![0; strata], vec![0; strata], most.div_ceil(strata));
    rows.clone().for_each(|row| sizes[stratum(row)] += 1);
    let is_picked = |&row: &usize| {
        let (owed, size) = (&mut owed[stratum(row)], sizes[stratum(row)]);
        *owed += each.min(size);
        let is_due = *owed >= size;
        *owed -= if is_due { size } else { 0 };
        is_due
    };
    rows.filter(is_picked).collect()
}

struct Target {
    /// Numbers, or the codes of classes.
    values: Vec<f64>,
    is_class: bool,
    values_taken: usize,
    /// The rows, from the least value to the greatest.
    order: Vec<usize>,
    standardised: Option<Vec<f64>>,
}

impl Target {
    fn new(values: impl Iterator<Item = f64>, is_class: bool) -> Self {
        let values: Vec<f64> = values.collect();
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        let values_taken = order.chunk_by(|&a, &b| values[a] == values[b]).count();
        Self { standardised: standardised(&values), values, is_class, values_taken, order }
    }

    /// How a column gives the target away, if it does. There are so many `others`.
    fn follows(&self, column: &[f64], kind: Kind, others: usize) -> Option<&'static str> {
        let is_number = kind == Kind::Numbers;
        if self.is_recoded(column, if is_number { self.values_taken } else { usize::MAX }) {
            Some("each of its values goes with just one of the target's")
        } else if is_number && self.is_line(column, others) {
            Some("it is the target in other units, or very nearly")
        } else if let Some(reason) = is_number.then(|| self.monotone(column, others)).flatten() {
            Some(reason)
        } else if self.shares_zeros(column) {
            Some("it is zero or empty in exactly the rows that have one value of the target")
        } else {
            None
        }
    }

    fn is_recoded(&self, column: &[f64], most_values: usize) -> bool {
        if distinct(column.iter().copied(), most_values.min(column.len() / 5)).is_none() {
            return false;
        }
        let mut most_alike: HashMap<u64, usize> = HashMap::default();
        let mut commonest = 0;
        for rows in self.order.chunk_by(|&a, &b| self.values[a] == self.values[b]) {
            let mut counts: HashMap<u64, usize> = HashMap::default();
            rows.iter().for_each(|&row| *counts.entry(column[row].to_bits()).or_default() += 1);
            for (value, count) in counts {
                most_alike.entry(value).and_modify(|most| *most = count.max(*most)).or_insert(count);
            }
            commonest = commonest.max(rows.len());
        }
        let (mistakes, by_guessing) =
            (column.len() - most_alike.values().sum::<usize>(), column.len() - commonest);
        by_guessing >= WITNESSES && 100 * mistakes <= by_guessing
    }

    fn allowed(&self, nearly: f64, others: usize) -> f64 {
        if others >= 2 && self.values.len() >= MANY_ROWS { nearly } else { EXACT }
    }

    fn is_line(&self, column: &[f64], others: usize) -> bool {
        // Classes in tight, distant clusters along one measurement are as good as coded by it.
        let nearly = if self.is_class { 10.0 * NEARLY_ONE } else { NEARLY_ONE };
        let correlation =
            self.standardised.as_ref().and_then(|target| Some(dot(target, &standardised(column)?)));
        correlation.is_some_and(|r| 1.0 - r * r <= self.allowed(nearly, others))
    }

    /// The reason, if the column and the target put the rows in the same order or in opposite ones.
    fn monotone(&self, column: &[f64], others: usize) -> Option<&'static str> {
        let rises = |sign: f64| {
            let mut highest = f64::NEG_INFINITY;
            self.order.chunk_by(|&a, &b| self.values[a] == self.values[b]).all(|rows| {
                let before = highest;
                rows.iter().map(|&row| sign * column[row]).all(|value| {
                    highest = highest.max(value);
                    value >= before
                })
            })
        };
        if column.len() < MANY_ROWS || !(rises(1.0) || rises(-1.0)) {
            return None;
        }
        let taken = distinct(column.iter().copied(), usize::MAX).unwrap_or(0);
        if taken.min(self.values_taken) >= MANY_ROWS {
            return (others >= 2)
                .then_some("it rises and falls with the target, or against it, without exception");
        }
        match taken < self.values_taken {
            // The order of classes means nothing, so no column is a band of them.
            true => (!self.is_class && is_cut(&self.values, column))
                .then_some("it says which band the target lies in"),
            false => is_cut(column, &self.values).then_some("the target says which band it lies in"),
        }
    }

    /// A refund that is 0 unless the order was returned, or a claim's amount beside the count of claims.
    fn shares_zeros(&self, column: &[f64]) -> bool {
        let special: &[f64] = match (self.is_class, self.values_taken) {
            (true, 2) => &[self.values[self.order[0]], self.values[self.order[column.len() - 1]]],
            (true, _) => &[],
            (false, _) => &[0.0],
        };
        let is_blank = |value: &f64| *value == 0.0 || value.is_nan();
        let agree =
            |&special: &f64| column.iter().zip(&self.values).all(|(x, &y)| is_blank(x) == (y == special));
        special.iter().any(agree) && {
            let blank = column.iter().filter(|value| is_blank(value)).count();
            blank.min(column.len() - blank) >= WITNESSES
        }
    }

    /// Two columns of which the target is a weighted sum or, in logarithms, a product or ratio.
    fn pair(&self, columns: &[(usize, &[f64])], others: usize) -> Option<(usize, usize, &'static str)> {
        if others == 0 || self.is_class {
            return None;
        }
        let logarithms = |values: &[f64]| {
            let are_positive = values.iter().all(|&value| value >= f64::MIN_POSITIVE);
            are_positive.then(|| standardised(&values.iter().map(|&value| log(value)).collect::<Vec<_>>()))?
        };
        let search = |prepare: &dyn Fn(&[f64]) -> Option<Vec<f64>>, how| {
            let target = prepare(&self.values)?;
            let correlated = |&(column, values)| prepare(values).map(|x| (column, dot(&x, &target), x));
            let mut ranked: Vec<(usize, f64, Vec<f64>)> = columns.iter().filter_map(correlated).collect();
            ranked.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
            ranked.truncate(MOST_PAIRED);
            let mut pairs =
                (0..ranked.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
            pairs.find_map(|(first, second)| {
                let ((first, a, x), (second, b, z)) = (&ranked[first], &ranked[second]);
                let (both, allowed) = (dot(x, z), self.allowed(NEARLY_TWO, others));
                let unexplained = 1.0 - a * a - (b - a * both) * (b - a * both) / (1.0 - both * both);
                // Rounding decides that quotient for columns that are nearly equal.
                let is_pair =
                    1.0 - both * both > 1e-4 && unexplained <= allowed && 1.0 - a * a > 100.0 * allowed;
                is_pair.then_some((*first.min(second), *first.max(second), how))
            })
        };
        search(&standardised, "weighted sum").or_else(|| search(&logarithms, "product or ratio"))
    }
}

/// Centred, and of length 1. There is none for a constant, or with a missing value.
fn standardised(values: &[f64]) -> Option<Vec<f64>> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let mut centred: Vec<f64> = values.iter().map(|value| value - mean).collect();
    let length = dot(&centred, &centred).sqrt();
    centred.iter_mut().for_each(|value| *value /= length);
    (length.is_normal() && values.iter().any(|&value| value != values[0])).then_some(centred)
}

/// Whether `bands`, which is monotone in `fine`, was cut from it. Rows then crowd up to a boundary from both sides,
/// where clusters that are only far apart thin out and leave a gap.
fn is_cut(fine: &[f64], bands: &[f64]) -> bool {
    let mut rows: Vec<(f64, f64)> = fine.iter().copied().zip(bands.iter().copied()).collect();
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let reach = (rows[rows.len() * 9 / 10].0 - rows[rows.len() / 10].0) / 8.0;
    let step =
        rows.windows(2).map(|two| two[1].0 - two[0].0).filter(|&step| step > 0.0).fold(f64::MAX, f64::min);
    let runs: Vec<&[(f64, f64)]> = rows.chunk_by(|a, b| a.1 == b.1).collect();
    runs.windows(2).any(|two| {
        let (below, above) = (two[0][two[0].len() - 1].0, two[1][0].0);
        let crowds = |run: &[(f64, f64)], other_side: f64| {
            let near = run.iter().filter(|row| (row.0 - other_side).abs() <= reach.max(1.5 * step)).count();
            near >= WITNESSES.max(two[0].len().min(two[1].len()) / 25)
        };
        below < above && crowds(two[0], above) && crowds(two[1], below)
    })
}
