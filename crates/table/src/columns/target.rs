//! Reads the target columns as classes or as values.

use foldhash::HashMap;

use super::{
    identifiers::is_counter,
    levels::{Level, Lookup, count_levels},
    table::{FEW_VALUES, Kind, MOST_WORDS, Origin, Table, distinct},
};
use crate::{
    Message, Notes, Result, Setting,
    error::fail,
    message::message,
    read::{format::Meaning, names, number::is_whole},
    wording::{count, list, quote, quoted_list},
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

/// Advice on columns other than `chosen` that look like targets, by their names or their few values.
pub(crate) fn other_targets(table: &Table, chosen: &[usize]) -> Message {
    let others = (0..table.columns.len()).filter(|column| !chosen.contains(column));
    let by_name = |&column: &usize| {
        names::words(table.name(column)).iter().any(|word| TARGET_NAMES.contains(&word.as_str()))
    };
    let by_values = |&column: &usize| match table.kind(column) {
        Ok(Kind::Text) => (2..=FEW_VALUES.min(table.cells.rows() / 2)).contains(&table.words(column).count()),
        Ok(Kind::Numbers) => {
            column == 0
                && distinct(table.numbers(0), FEW_VALUES).is_some_and(|n| n > 1 && are_classes(table, 0))
        }
        _ => false,
    };
    let (named, rest): (Vec<_>, Vec<_>) = others.clone().partition(by_name);
    let mut likely: Vec<usize> =
        named.into_iter().chain(rest.into_iter().filter(by_values)).take(4).collect();
    if likely.is_empty() {
        let mut usable = others.filter(|&column| {
            matches!(table.kind(column), Ok(Kind::Numbers))
                && !is_counter(table, column)
                && distinct(table.numbers(column), 1).is_none()
        });
        likely.extend(usable.next().into_iter().chain(usable.next_back()));
    }
    let examples =
        if likely.is_empty() { String::new() } else { format!(", such as {}", table.quoted(&likely)) };
    Message::from(Setting::Target).then(" chooses another").then(examples)
}

/// For each row, whether it has all its targets; or nothing, if every row has.
pub(crate) fn labelled(table: &Table, targets: &[usize]) -> Vec<bool> {
    let mut keep = Vec::new();
    for &column in targets {
        let numeric = table.first_non_number(column).is_none() && !table.columns[column].categorical;
        let is_absent = |meaning| meaning == Meaning::Missing || (numeric && meaning == Meaning::Placeholder);
        if table.words(column).any(|word| is_absent(word.meaning)) {
            keep.resize(table.cells.rows(), true);
            keep.iter_mut()
                .zip(table.cells.column(column))
                .for_each(|(keep, cell)| *keep &= !is_absent(table.cells.meaning(cell)));
        }
    }
    keep
}

/// Removes the rows in which a target is missing. `may_keep` says that the classes are still to be chosen.
pub(crate) fn drop_unlabelled(
    table: &mut Table,
    targets: &[usize],
    may_keep: bool,
    notes: &mut Notes,
) -> Result<()> {
    let keep = labelled(table, targets);
    let Some(first) = keep.iter().position(|keep| !keep) else { return Ok(()) };
    if !keep.contains(&true) {
        fail!("the target {} is missing in every row; ", table.quoted(targets); other_targets(table, targets));
    }
    let (skipped, noun) = (count(keep.iter().filter(|keep| !**keep).count(), "row"), table.heading.line_noun);
    let mut note =
        message!("skipped {skipped} with no target, the first on {noun} {}", table.cells.line(first));
    if let &[column] = targets
        && table.origin == Origin::Delimited
        && may_keep
        && table.first_non_number(column).is_some()
        && let Some(word) = table.words(column).find(|word| {
            word.meaning == Meaning::Missing
                && word.text.starts_with(char::is_alphabetic)
                && !table.missing.texts.contains(&word.text)
        })
    {
        note = note
            .then("; ")
            .then(Setting::Categorical)
            .then(format!(" keeps {} as a class", quote(&word.text)));
    }
    notes.push(note);
    table.cells.retain(&keep);
    Ok(())
}

/// Whether a column of numbers looks like classes.
fn are_classes(table: &Table, column: usize) -> bool {
    let (numbers, rows) = (table.numbers(column), table.cells.rows());
    let are_codes = || {
        let classes = distinct(numbers.clone(), rows / 2).unwrap_or(0);
        numbers.clone().all(|code| (0.0..classes as f64).contains(&code))
    };
    let different = match table.origin {
        Origin::Array { strings: true, .. } => {
            Some(table.words(column).count()).filter(|&few| few <= FEW_VALUES)
        }
        _ => distinct(numbers.clone(), FEW_VALUES),
    };
    match different {
        Some(2) => true,
        Some(few) if rows >= OFTEN * few && numbers.clone().all(is_whole) => true,
        _ => matches!(table.origin, Origin::Array { integers: true, .. }) && are_codes(),
    }
}

/// Whether some classes, sorted by value, start near 0 and thin out to the right, as codes and grades seldom do.
fn look_like_counts(levels: &[Level]) -> bool {
    let values: Option<Vec<u32>> = levels.iter().map(|level| level.name.parse().ok()).collect();
    let Some(values @ [least, _, .., most]) = values.as_deref() else { return false };
    let counts: Vec<f64> = levels.iter().map(|level| level.count as f64).collect();
    let mode = (0..counts.len()).fold(0, |mode, at| if counts[at] > counts[mode] { at } else { mode });
    let total: f64 = values.iter().zip(&counts).map(|(&value, count)| f64::from(value) * count).sum();
    let mean = total / counts.iter().sum::<f64>();
    // Chance alone can make a value commoner than the one before it.
    let falls = |two: &[f64]| two[1] <= two[0] + 3.0 * (two[0] + two[1]).sqrt();
    (*least <= most / 6 || (*least == 1 && mode == 0))
        && values[1] == least + 1
        && 2.0 * mean < f64::from(*least) + f64::from(*most)
        && 4.0 * counts[counts.len() - 1] <= counts[mode]
        && counts[mode..].windows(2).all(falls)
}

/// The targets for training. No cell of `columns` is missing.
pub(crate) fn learn_targets(
    table: &Table,
    columns: &[usize],
    task: Task,
    notes: &mut Notes,
) -> Result<Targets> {
    let &[column] = columns else {
        let mut labels: Vec<String> = columns.iter().map(|&column| label_of(table, column)).collect();
        if table.heading.named {
            labels.sort();
            labels.sort_by_key(|label| label.parse::<i64>().ok());
        }
        return match (task, one_hot_codes(table, columns, &labels)) {
            (Task::Values, _) | (Task::Infer | Task::ClassesOrShares, Err(_)) => values(table, columns),
            (_, codes) => Ok(Targets::Classes { codes: codes?, labels }),
        };
    };
    let (kind, name, rows) = (table.kind(column)?, quote(table.name(column)), table.cells.rows());
    let are_values = match task {
        Task::Values => true,
        _ if kind != Kind::Numbers => false,
        Task::Infer => !are_classes(table, column),
        Task::ClassesOrShares => {
            table.numbers(column).all(|x| (0.0..=1.0).contains(&x))
                && distinct(table.numbers(column), 2).is_none()
        }
        Task::Classes => false,
    };
    if are_values {
        return values(table, columns);
    }
    let most = FEW_VALUES.max(rows / 2).min(MOST_WORDS - 1);
    if kind == Kind::Numbers && task != Task::Infer {
        let limit = if table.numbers(column).all(is_whole) { most } else { FEW_VALUES.min(rows / 2).max(2) };
        if distinct(table.numbers(column), limit).is_none() {
            fail!("the target {name} is a quantity with over {limit} different values, not classes; use ";
                Setting::TargetAsValues);
        }
    }
    // In an array of strings, "1.1" and "1.10" are different names.
    let read_as = if matches!(table.origin, Origin::Array { strings: true, .. }) { Kind::Text } else { kind };
    let (levels, _) = count_levels(table, column, read_as, table.cells.column(column), notes);
    if kind == Kind::Text && (levels.len() > most || (levels.len() == rows && rows > 4)) {
        let (values, rows) = (count(levels.len(), "different value"), count(rows, "row"));
        fail!("the target {name} has {values} in {rows}, so it holds names, not classes; ";
            other_targets(table, columns));
    }
    if let [only] = &levels[..] {
        fail!("the target {name} has only one class, {}; ", quote(&only.name); other_targets(table, columns));
    }
    if task == Task::Infer && read_as == Kind::Numbers && look_like_counts(&levels) {
        let (least, most) = (&levels[0].name, &levels[levels.len() - 1].name);
        notes.push(message!("took the whole numbers in {name} for classes, but from {least} to {most} they look like counts; ";
            Setting::TargetAsCounts, " fits those"));
    }
    classes(table, columns, levels.into_iter().map(|level| level.name).collect(), &mut Vec::new())
}

/// The class that a column of a one-hot code stands for.
fn label_of(table: &Table, column: usize) -> String {
    match table.origin {
        Origin::Array { .. } => column.to_string(),
        _ => table.name(column).to_owned(),
    }
}

pub(crate) fn values(table: &Table, columns: &[usize]) -> Result<Targets> {
    if let Some(non_number) = columns.iter().find_map(|&column| table.first_non_number(column)) {
        return Err(table.heading.not_a_number(non_number, ", which this target must be"));
    }
    let mut values = Vec::with_capacity(table.cells.rows() * columns.len());
    for row in table.cells.values.chunks_exact(table.cells.width) {
        values.extend(columns.iter().map(|&column| table.cells.number(row[column]).expect("a labelled row")));
    }
    Ok(Targets::Values { values, outputs: columns.len() })
}

/// The targets as codes for the given labels.
pub(crate) fn classes(
    table: &Table,
    columns: &[usize],
    labels: Vec<String>,
    notes: &mut Notes,
) -> Result<Targets> {
    let &[column] = columns else {
        return Ok(Targets::Classes { codes: one_hot_codes(table, columns, &labels)?, labels });
    };
    let (lookup, mut known) = (Lookup::new(&labels), HashMap::default());
    let (mut codes, mut respelled) = (Vec::with_capacity(table.cells.rows()), Vec::new());
    for (row, cell) in table.cells.column(column).enumerate() {
        let find = || {
            let (text, number) = (table.cells.text(cell), table.cells.number(cell));
            let code = lookup.find(&text, number).or_else(|| nearly(&labels, &text))?;
            if text != labels[code] && (number.is_none() || number != labels[code].parse().ok()) {
                respelled.push(format!("{} as {}", quote(&text), quote(&labels[code])));
            }
            Some(code)
        };
        let Some(code) = *known.entry(cell.to_bits()).or_insert_with(find) else {
            let (found, _) =
                count_levels(table, column, Kind::Text, table.cells.column(column), &mut Vec::new());
            let cause = format!(
                "the model has no class {}; its classes are {}, and this file's are {}",
                quote(&table.cells.text(cell)),
                quoted_list(&labels),
                quoted_list(found.iter().map(|level| &level.name))
            );
            return Err(table.heading.error(table.cells.line(row), column, cause));
        };
        codes.push(code as u32);
    }
    if !respelled.is_empty() {
        notes.push(message!("read the labels {}", list(respelled)));
    }
    Ok(Targets::Classes { codes, labels })
}

/// The one label that differs from `text` only in case or by a closing full stop.
fn nearly(labels: &[String], text: &str) -> Option<usize> {
    let bare = |text: &str| text.strip_suffix('.').unwrap_or(text).to_lowercase();
    let mut alike = (0..labels.len()).filter(|&code| bare(&labels[code]) == bare(text));
    alike.next().filter(|_| alike.next().is_none())
}

fn one_hot_codes(table: &Table, columns: &[usize], labels: &[String]) -> Result<Vec<u32>> {
    let lookup = Lookup::new(labels);
    let classes: Option<Vec<usize>> =
        columns.iter().map(|&column| lookup.find(&label_of(table, column), None)).collect();
    let Some(classes) = classes else {
        fail!(
            "the target columns {} are not the model's classes {}",
            table.quoted(columns),
            quoted_list(labels)
        );
    };
    let code = |row: usize| {
        let flags = columns.iter().map(|&column| table.cells.number(table.cells.get(row, column)));
        let mut set = flags.zip(&classes).filter(|(flag, _)| *flag != Some(0.0));
        match (set.next(), set.next()) {
            (Some((Some(1.0), &class)), None) => Ok(class as u32),
            _ => fail!("{} {}: as classes, the targets {} need one 1 and otherwise 0; ",
                table.heading.line_noun, table.cells.line(row), table.quoted(columns);
                Setting::TargetAsValues, " predicts several numbers"),
        }
    };
    (0..table.cells.rows()).map(code).collect()
}
