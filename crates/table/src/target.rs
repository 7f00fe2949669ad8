//! Reads the target columns as classes or as values.

use foldhash::HashMap;

use crate::{
    Notes, Result, Table, fail,
    levels::{Lookup, count_levels},
    names,
    number::{Meaning, is_whole},
    table::{FEW_VALUES, Kind, MOST_WORDS, Origin, distinct},
    wording::{count, quote, quoted_list},
};

/// Whole numbers are classes only if each stands this often, on average.
const OFTEN: usize = 5;
const TARGET_NAMES: [&str; 10] =
    ["y", "target", "label", "class", "outcome", "result", "response", "diagnosis", "species", "price"];

/// What the targets are to be read as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Task {
    /// Whichever they look like.
    #[default]
    Infer,
    /// Classes.
    Classes,
    /// Classes, unless they are fractions from 0 to 1, or several flags that are no one-hot code.
    ClassesOrShares,
    /// Numbers to predict.
    Values,
}

/// What each row should predict.
#[derive(Clone, Debug, PartialEq)]
pub enum Targets {
    /// One class a row.
    Classes {
        /// Each row's index into `labels`.
        codes: Vec<u32>,
        /// Sorted: by value if all are numbers.
        labels: Vec<String>,
    },
    /// One or more numbers a row.
    Values {
        /// Row-major.
        values: Vec<f64>,
        /// Numbers in a row.
        outputs: usize,
    },
}

impl Targets {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::Classes { codes, .. } => codes.len(),
            Self::Values { values, outputs } => values.len() / outputs,
        }
    }
}

impl Table {
    /// The last of `free`, or those at the end that are a one-hot code.
    pub(crate) fn guess_targets(&self, free: &[usize]) -> Vec<usize> {
        let is_flag = |&&column: &&usize| {
            self.first_stray(column).is_none() && self.numbers(column).all(|x| x == 0.0 || x == 1.0)
        };
        if !free[free.len().saturating_sub(2)..].iter().all(|column| is_flag(&column)) {
            return free[free.len() - 1..].to_vec();
        }
        let (mut ones, mut taken) = (vec![0u8; self.cells.rows()], 0);
        for &column in free[1..].iter().rev().take_while(is_flag) {
            taken += 1;
            let flags = self.cells.column(column).map(|cell| self.cells.number(cell));
            // A row with a missing cell has no target, and fits any code.
            ones.iter_mut()
                .zip(flags)
                .for_each(|(sum, flag)| *sum = flag.map_or(u8::MAX, |x| sum.saturating_add(x as u8)));
            if ones.iter().any(|sum| (2..u8::MAX).contains(sum)) {
                break;
            }
            if ones.contains(&1) && !ones.contains(&0) {
                return free[free.len() - taken..].to_vec();
            }
        }
        free[free.len() - 1..].to_vec()
    }

    /// Advice on columns other than `chosen` that look like targets, by their names or their few values.
    pub(crate) fn other_targets(&self, chosen: &[usize]) -> String {
        let others = (0..self.columns.len()).filter(|column| !chosen.contains(column));
        let by_name = |&column: &usize| {
            names::words(self.name(column)).iter().any(|word| TARGET_NAMES.contains(&word.as_str()))
        };
        let by_values = |&column: &usize| match self.kind(column) {
            Ok(Kind::Text) => {
                (2..=FEW_VALUES.min(self.cells.rows() / 2)).contains(&self.words(column).count())
            }
            Ok(Kind::Numbers) => {
                column == 0
                    && distinct(self.numbers(0), FEW_VALUES).is_some_and(|n| n > 1 && self.are_classes(0))
            }
            _ => false,
        };
        let (named, rest): (Vec<_>, Vec<_>) = others.clone().partition(by_name);
        let mut likely: Vec<usize> =
            named.into_iter().chain(rest.into_iter().filter(by_values)).take(4).collect();
        if likely.is_empty() {
            let mut usable = others.filter(|&column| {
                matches!(self.kind(column), Ok(Kind::Numbers))
                    && !self.is_counter(column)
                    && distinct(self.numbers(column), 1).is_none()
            });
            likely.extend(usable.next().into_iter().chain(usable.next_back()));
        }
        match likely.is_empty() {
            true => "--target chooses another".into(),
            false => format!(
                "--target chooses another, such as {}",
                quoted_list(likely.iter().map(|&column| self.name(column)))
            ),
        }
    }

    /// For each row, whether it has all its targets; or nothing, if every row has.
    pub(crate) fn labelled(&self, targets: &[usize]) -> Vec<bool> {
        let mut keep = Vec::new();
        for &column in targets {
            let numeric = self.first_stray(column).is_none() && !self.columns[column].categorical;
            let is_absent =
                |meaning| meaning == Meaning::Missing || (numeric && meaning == Meaning::Placeholder);
            if self.words(column).any(|word| is_absent(word.meaning)) {
                keep.resize(self.cells.rows(), true);
                keep.iter_mut()
                    .zip(self.cells.column(column))
                    .for_each(|(keep, cell)| *keep &= !is_absent(self.cells.meaning(cell)));
            }
        }
        keep
    }

    /// Removes the rows in which a target is missing.
    pub(crate) fn drop_unlabelled(&mut self, targets: &[usize], notes: &mut Notes) -> Result<()> {
        let keep = self.labelled(targets);
        let Some(first) = keep.iter().position(|keep| !keep) else { return Ok(()) };
        if !keep.contains(&true) {
            fail!(
                "the target {} is missing in every row; {}",
                self.quoted(targets),
                self.other_targets(targets)
            );
        }
        let (skipped, noun) =
            (count(keep.iter().filter(|keep| !**keep).count(), "row"), self.heading.line_noun);
        notes.push(format!(
            "skipped {skipped} with no target, the first on {noun} {}",
            self.cells.line(first)
        ));
        self.cells.retain(&keep);
        Ok(())
    }

    pub(crate) fn quoted(&self, columns: &[usize]) -> String {
        quoted_list(columns.iter().map(|&column| self.name(column)))
    }

    /// Whether a column of numbers looks like classes.
    fn are_classes(&self, column: usize) -> bool {
        let (numbers, rows) = (self.numbers(column), self.cells.rows());
        let are_codes = || {
            let classes = distinct(numbers.clone(), rows / 2).unwrap_or(0);
            numbers.clone().all(|code| (0.0..classes as f64).contains(&code))
        };
        match distinct(numbers.clone(), FEW_VALUES) {
            Some(2) => true,
            Some(few) if rows >= OFTEN * few && numbers.clone().all(is_whole) => true,
            _ => self.origin == Origin::Array { integers: true } && are_codes(),
        }
    }

    /// The targets for training. No cell of `columns` is missing.
    pub(crate) fn learn_targets(&self, columns: &[usize], task: Task, notes: &mut Notes) -> Result<Targets> {
        let &[column] = columns else {
            let mut labels: Vec<String> = columns.iter().map(|&column| self.label_of(column)).collect();
            if self.heading.named {
                labels.sort();
                labels.sort_by_key(|label| label.parse::<i64>().ok());
            }
            return match (task, self.one_hot_codes(columns, &labels)) {
                (Task::Values, _) | (Task::Infer | Task::ClassesOrShares, Err(_)) => self.values(columns),
                (_, codes) => Ok(Targets::Classes { codes: codes?, labels }),
            };
        };
        let (kind, name, rows) = (self.kind(column)?, quote(self.name(column)), self.cells.rows());
        let are_values = match task {
            Task::Values => true,
            _ if kind != Kind::Numbers => false,
            Task::Infer => !self.are_classes(column),
            Task::ClassesOrShares => {
                self.numbers(column).all(|x| (0.0..=1.0).contains(&x))
                    && distinct(self.numbers(column), 2).is_none()
            }
            Task::Classes => false,
        };
        if are_values {
            return self.values(columns);
        }
        let most = FEW_VALUES.max(rows / 2).min(MOST_WORDS - 1);
        if kind == Kind::Numbers && task != Task::Infer {
            let limit =
                if self.numbers(column).all(is_whole) { most } else { FEW_VALUES.min(rows / 2).max(2) };
            if distinct(self.numbers(column), limit).is_none() {
                fail!(
                    "the target {name} is a quantity with over {limit} different values, not classes; use --model linear"
                );
            }
        }
        let (levels, _) = count_levels(self, column, kind, self.cells.column(column), notes);
        if kind == Kind::Text && (levels.len() > most || (levels.len() == rows && rows > 4)) {
            let (values, rows) = (count(levels.len(), "different value"), count(rows, "row"));
            fail!(
                "the target {name} has {values} in {rows}, so it holds names, not classes; {}",
                self.other_targets(columns)
            );
        }
        if let [only] = &levels[..] {
            fail!(
                "the target {name} has only one class, {}; {}",
                quote(&only.name),
                self.other_targets(columns)
            );
        }
        self.classes(columns, levels.into_iter().map(|level| level.name).collect())
    }

    /// The class that a column of a one-hot code stands for.
    fn label_of(&self, column: usize) -> String {
        match self.origin {
            Origin::Array { .. } => column.to_string(),
            _ => self.name(column).to_owned(),
        }
    }

    pub(crate) fn values(&self, columns: &[usize]) -> Result<Targets> {
        if let Some(stray) = columns.iter().find_map(|&column| self.first_stray(column)) {
            return Err(self.heading.not_a_number(stray, ", which this target must be"));
        }
        let mut values = Vec::with_capacity(self.cells.rows() * columns.len());
        for row in self.cells.values.chunks_exact(self.cells.width) {
            values.extend(
                columns.iter().map(|&column| self.cells.number(row[column]).expect("a labelled row")),
            );
        }
        Ok(Targets::Values { values, outputs: columns.len() })
    }

    /// The targets as codes for the given labels.
    pub(crate) fn classes(&self, columns: &[usize], labels: Vec<String>) -> Result<Targets> {
        let &[column] = columns else {
            return Ok(Targets::Classes { codes: self.one_hot_codes(columns, &labels)?, labels });
        };
        let (lookup, mut known) = (Lookup::new(&labels), HashMap::default());
        let mut codes = Vec::with_capacity(self.cells.rows());
        for (row, cell) in self.cells.column(column).enumerate() {
            let find = || lookup.find(&self.cells.text(cell), self.cells.number(cell));
            let Some(code) = *known.entry(cell.to_bits()).or_insert_with(find) else {
                let (found, _) =
                    count_levels(self, column, Kind::Text, self.cells.column(column), &mut Vec::new());
                let cause = format!(
                    "the model has no class {}; its classes are {}, and this file's are {}",
                    quote(&self.cells.text(cell)),
                    quoted_list(&labels),
                    quoted_list(found.iter().map(|level| &level.name))
                );
                return Err(self.heading.error(self.cells.line(row), column, &cause));
            };
            codes.push(code as u32);
        }
        Ok(Targets::Classes { codes, labels })
    }

    fn one_hot_codes(&self, columns: &[usize], labels: &[String]) -> Result<Vec<u32>> {
        let lookup = Lookup::new(labels);
        let classes: Option<Vec<usize>> =
            columns.iter().map(|&column| lookup.find(&self.label_of(column), None)).collect();
        let Some(classes) = classes else {
            fail!(
                "the target columns {} are not the model's classes {}",
                self.quoted(columns),
                quoted_list(labels)
            );
        };
        let code = |row: usize| {
            let flags = columns.iter().map(|&column| self.cells.number(self.cells.get(row, column)));
            let mut set = flags.zip(&classes).filter(|(flag, _)| *flag != Some(0.0));
            match (set.next(), set.next()) {
                (Some((Some(1.0), &class)), None) => Ok(class as u32),
                _ => fail!(
                    "{} {}: as classes, the targets {} need one 1 and otherwise 0; --model linear predicts several numbers",
                    self.heading.line_noun,
                    self.cells.line(row),
                    self.quoted(columns)
                ),
            }
        };
        (0..self.cells.rows()).map(code).collect()
    }
}
