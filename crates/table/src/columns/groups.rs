//! Which rows belong together.

use foldhash::HashMap;

use super::{levels::key, table::Table};
use crate::{
    Notes,
    message::message,
    wording::{count, quote},
};

/// A number for each row's group, from 0 in order of appearance. Spellings of one value are one group, since
/// parting a group would flatter the scores and joining two cannot.
pub(crate) fn groups(table: &Table, column: usize, notes: &mut Notes) -> Vec<u32> {
    let (mut by_cell, mut by_key) = (HashMap::default(), HashMap::default());
    let group = |cell: f64| {
        *by_cell.entry(cell.to_bits()).or_insert_with(|| {
            let (text, next) = (table.cells.text(cell), by_key.len() as u32);
            let number = text.parse().ok().filter(|number: &f64| number.is_finite());
            *by_key.entry(key(&text, number)).or_insert(next)
        })
    };
    let groups: Vec<u32> = table.cells.column(column).map(group).collect();
    let blank = by_key.get("").map(|blank| {
        let rows = groups.iter().filter(|group| *group == blank).count();
        format!("; one of them is the {} where it is empty", count(rows, "row"))
    });
    let (found, name) = (count(by_key.len(), "group"), quote(table.name(column)));
    notes.push(message!("found {found} in {name}{}", blank.unwrap_or_default()));
    groups
}
