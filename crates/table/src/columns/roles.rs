//! Which columns are the targets, weights and offsets, and which the user has left out or kept.

use super::{
    table::{Origin, Table},
    target::{Task, other_targets},
};
use crate::{
    Notes, Result, Setting,
    error::fail,
    message::message,
    read::names,
    wording::{count, quote},
};

/// What the user says about the columns. Each is given by name or by number from 1, or is a list with commas.
#[derive(Clone, Debug, Default)]
pub struct Roles {
    /// What to predict. If empty, it is guessed.
    pub target: Vec<String>,
    /// How to read the target.
    pub task: Task,
    /// The column of row weights.
    pub weights: Option<String>,
    /// The column whose logarithm is added to each row's score.
    pub exposure: Option<String>,
    /// The column that is added to each row's score.
    pub offset: Option<String>,
    /// Columns to leave out.
    pub drop: Vec<String>,
    /// Columns to use though they look like identifiers, dates or codes.
    pub keep: Vec<String>,
}

impl Roles {
    /// Whether they speak of any column but a LIBSVM file's label.
    pub(crate) fn name_features(&self) -> bool {
        self.target
            .iter()
            .chain(&self.weights)
            .chain(&self.exposure)
            .chain(&self.offset)
            .chain(&self.drop)
            .chain(&self.keep)
            .any(|name| name != "label")
    }
}

/// [`Roles`] as sorted indices of a table's columns.
#[derive(Default)]
pub(crate) struct Assignment {
    pub targets: Vec<usize>,
    pub weights: Option<usize>,
    pub exposure: Option<usize>,
    pub offset: Option<usize>,
    pub dropped: Vec<usize>,
    pub kept: Vec<usize>,
}

impl Assignment {
    /// Finds the columns that `roles` names, and guesses the targets if it names none.
    pub fn new(table: &Table, roles: &Roles, notes: &mut Notes) -> Result<Self> {
        let find = |lists: &[String]| names::find_all(&table.heading.names, lists);
        let (mut targets, dropped, kept) = (find(&roles.target)?, find(&roles.drop)?, find(&roles.keep)?);
        let find = |name: &Option<String>| {
            name.as_ref().map(|name| names::find(&table.heading.names, name)).transpose()
        };
        let (weights, exposure, offset) =
            (find(&roles.weights)?, find(&roles.exposure)?, find(&roles.offset)?);
        let mut taken = vec![None; table.columns.len()];
        let is_text = |&column: &usize| table.columns[column].is_text && table.groups != Some(column);
        let texts: Vec<usize> = (0..taken.len()).filter(is_text).collect();
        // The groups are left out anyway, so dropping them too is no contradiction.
        let groups = table.groups.filter(|column| !dropped.contains(column));
        for (setting, columns) in [
            (Setting::Target, &targets[..]),
            (Setting::Weights, weights.as_slice()),
            (Setting::Exposure, exposure.as_slice()),
            (Setting::Offset, offset.as_slice()),
            (Setting::Groups, groups.as_slice()),
            (Setting::Drop, &dropped),
            (Setting::Keep, &kept),
            (Setting::Text, &texts),
        ] {
            for &column in columns {
                if let Some(other) = taken[column].replace(setting) {
                    fail!("{} is given to both ", quote(table.name(column)); other, " and ", setting);
                }
            }
        }
        if targets.is_empty() {
            let free: Vec<usize> = (0..taken.len())
                .filter(|&column| taken[column].is_none() && !table.is_padding(column))
                .collect();
            if free.is_empty()
                || (free.len() == 1 && kept.is_empty() && texts.is_empty() && table.indices.is_empty())
            {
                fail!("found {} to use, but a target and a feature are needed; ", count(free.len(), "column");
                    Setting::Delimiter, " sets what separates them");
            }
            if table.origin == Origin::Libsvm {
                return Ok(Self { targets: vec![0], weights, exposure, offset, dropped, kept });
            }
            targets = guess_targets(table, &free);
            let guess = match targets.len() {
                1 => "the last column",
                _ => "the last columns, one of which is 1 in each row",
            };
            let advice = other_targets(table, &targets);
            notes.push(message!("took {}, {guess}, as the target; ", table.quoted(&targets); advice));
        }
        Ok(Self { targets, weights, exposure, offset, dropped, kept })
    }
}

/// The last of `free`, or those at the end that are a one-hot code.
fn guess_targets(table: &Table, free: &[usize]) -> Vec<usize> {
    let is_flag = |&&column: &&usize| {
        table.first_non_number(column).is_none() && table.numbers(column).all(|x| x == 0.0 || x == 1.0)
    };
    if !free[free.len().saturating_sub(2)..].iter().all(|column| is_flag(&column)) {
        return free[free.len() - 1..].to_vec();
    }
    let (mut ones, mut taken) = (vec![0u8; table.cells.rows()], 0);
    for &column in free[1..].iter().rev().take_while(is_flag) {
        taken += 1;
        let flags = table.cells.column(column).map(|cell| table.cells.number(cell));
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
