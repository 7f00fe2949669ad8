//! What a file's first rows show of how each column is written. Later cells must fit it, or settle what it leaves open.

use super::records::Record;
use crate::{
    Decimal, ReadOptions,
    read::{
        format::{Format, Markers, Meaning},
        number::{is_code, is_number, readings, unit_of},
    },
};

/// What the parser makes of a column's cells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Parsing {
    #[default]
    Numbers,
    /// Numbers keep their spelling, since they may be codes.
    Verbatim,
    /// The same, and there is no limit on how many different cells are kept.
    Text,
    /// Nothing reads the column.
    Skipped,
}

#[derive(Clone, Default)]
pub(crate) struct ColumnLayout {
    pub format: Format,
    pub parsing: Parsing,
    pub marks: MarkCounts,
    /// The file stores its numbers as numbers, so neither an option nor a model has a say in their decimal mark.
    pub is_typed: bool,
}

impl ColumnLayout {
    pub fn set_typed(&mut self) {
        (self.is_typed, self.format.decimal) = (true, Some(Decimal::Point));
    }
}

/// Cells that can be read with one decimal mark only, or as different numbers with both.
#[derive(Clone, Copy, Default)]
pub(crate) struct MarkCounts {
    points: usize,
    commas: usize,
    ambiguous_points: usize,
    ambiguous_commas: usize,
}

impl MarkCounts {
    pub fn count(&mut self, format: &Format, cell: &str) {
        if !cell.contains(['.', ',']) {
            return;
        }
        match readings(&format.split_unit(cell).0) {
            [Some(_), None] => self.points += 1,
            [None, Some(_)] => self.commas += 1,
            [Some(_), Some(_)] if cell.contains(',') => self.ambiguous_commas += 1,
            [Some(_), Some(_)] => self.ambiguous_points += 1,
            [None, None] => {}
        }
    }

    pub fn add(&mut self, other: Self) {
        self.points += other.points;
        self.commas += other.commas;
        self.ambiguous_points += other.ambiguous_points;
        self.ambiguous_commas += other.ambiguous_commas;
    }

    /// The mark that most of the unambiguous cells show.
    pub fn shown(self) -> Option<Decimal> {
        let commonest = if self.commas > self.points { Decimal::Comma } else { Decimal::Point };
        (self.points + self.commas > 0).then_some(commonest)
    }

    /// From a whole file's counts, the mark of a column that shows none.
    pub fn usual(self, delimiter: u8) -> Option<Decimal> {
        // Semicolons are the sign of a country that writes decimal commas, and commas of one that does not.
        let only_points = self.ambiguous_points > 0 && self.ambiguous_commas == 0;
        self.shown().or((delimiter == b',' || (delimiter != b';' && only_points)).then_some(Decimal::Point))
    }

    pub fn has_any(self) -> bool {
        self.points + self.commas + self.ambiguous_points + self.ambiguous_commas > 0
    }

    pub fn has_ambiguous_commas(self) -> bool {
        self.ambiguous_commas > 0
    }
}

fn sample_column(cells: &[&str]) -> ColumnLayout {
    let ColumnLayout { mut format, mut marks, .. } = ColumnLayout::default();
    let on_nearly_all = |unit: &&str| {
        let times = cells.iter().filter(|cell| unit_of(cell) == Some(unit)).count();
        times > 1 && 10 * times >= 9 * cells.len()
    };
    if let Some(unit) = cells.iter().take(3).filter_map(|cell| unit_of(cell)).find(on_nearly_all) {
        format.set_unit(unit);
    }
    cells.iter().for_each(|cell| marks.count(&format, cell));
    let verbatim = format.unit.is_none() && cells.iter().any(|cell| is_code(cell) || !is_number(cell));
    let parsing = if verbatim { Parsing::Verbatim } else { Parsing::Numbers };
    ColumnLayout { format, marks, parsing, is_typed: false }
}

/// With `is_final`, no one will look at the whole file, so as little as possible is left open.
pub(crate) fn find_formats(
    data: &[&Record],
    width: usize,
    delimiter: u8,
    options: &ReadOptions,
    missing: &Markers,
    is_final: bool,
) -> Vec<ColumnLayout> {
    let cells = |column: usize| data.iter().map(move |record| record.cell(column));
    let plain = Format::default();
    let is_present =
        |cell: &&str| !matches!(plain.meaning(cell, missing), Meaning::Missing | Meaning::Placeholder);
    let mut columns: Vec<ColumnLayout> = (0..width)
        .map(|column| sample_column(&cells(column).filter(is_present).collect::<Vec<_>>()))
        .collect();
    let mut file = MarkCounts::default();
    columns
        .iter()
        .filter(|column| column.parsing == Parsing::Numbers)
        .for_each(|column| file.add(column.marks));
    for (column, ColumnLayout { format, marks, parsing, .. }) in columns.iter_mut().enumerate() {
        let assumed = match is_final || delimiter == b',' {
            true => file.usual(delimiter),
            false => file.shown().filter(|_| marks.has_any()),
        };
        format.decimal = marks.shown().or(options.decimal).or(assumed);
        let group = if format.decimal == Some(Decimal::Comma) { '.' } else { ',' };
        format.accounting |=
            *parsing == Parsing::Numbers && cells(column).any(|cell| cell.contains([group, '(']));
    }
    columns
}
