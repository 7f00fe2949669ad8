//! Works out from a file's first rows how each column's numbers are written.

use std::borrow::Cow;

use super::records::Record;
use crate::{
    Decimal, Notes, ReadOptions, Setting,
    message::message,
    read::{
        cells::Heading,
        number::{Format, Meaning, is_code, is_number, readings, unit_of},
    },
    wording::{list, quote},
};

/// Cells that can be read with one decimal mark only, or as different numbers with both.
#[derive(Clone, Copy, Default)]
struct MarkCounts {
    points: usize,
    commas: usize,
    ambiguous_commas: usize,
}

impl MarkCounts {
    fn add(&mut self, cell: &str) {
        match readings(cell) {
            [Some(_), None] => self.points += 1,
            [None, Some(_)] => self.commas += 1,
            [Some(_), Some(_)] if cell.contains(',') => self.ambiguous_commas += 1,
            _ => {}
        }
    }

    fn majority(self) -> Option<Decimal> {
        (self.points + self.commas > 0).then_some(if self.commas > self.points {
            Decimal::Comma
        } else {
            Decimal::Point
        })
    }
}

pub(crate) fn find_formats(
    data: &[Record],
    heading: &Heading,
    delimiter: u8,
    options: &ReadOptions,
    notes: &mut Notes,
) -> Vec<Format> {
    let mut columns = Vec::new();
    let mut file = MarkCounts::default();
    for column in 0..heading.names.len() {
        let (plain, mut marks) = (Format::default(), MarkCounts::default());
        let cells = data.iter().map(|record| record.cell(column));
        let is_present = |cell: &&str| {
            !matches!(plain.meaning(cell, &options.missing), Meaning::Missing | Meaning::Placeholder)
        };
        let cells: Vec<&str> = cells.filter(is_present).collect();
        let on_nearly_all = |unit: &&str| {
            let times = cells.iter().filter(|cell| unit_of(cell) == Some(unit)).count();
            times > 1 && 10 * times >= 9 * cells.len()
        };
        let unit = cells.iter().take(3).filter_map(|cell| unit_of(cell)).find(on_nearly_all);
        for cell in cells.iter().filter(|cell| cell.contains(['.', ','])) {
            marks.add(unit.map_or(Cow::Borrowed(*cell), |unit| cell.replacen(unit, "", 1).into()).trim());
        }
        let verbatim = unit.is_none() && cells.iter().any(|cell| is_code(cell) || !is_number(cell));
        if !verbatim {
            file.points += marks.points;
            file.commas += marks.commas;
            file.ambiguous_commas += marks.ambiguous_commas;
        }
        columns.push((marks, Format { unit: unit.map(str::to_owned), verbatim, ..plain }));
    }
    // Semicolons are the sign of a country that writes decimal commas, and commas of one that does not.
    let points_are_usual = delimiter == b',' || (delimiter != b';' && file.ambiguous_commas == 0);
    let usual = file.majority().or(points_are_usual.then_some(Decimal::Point));
    let (mut commas, mut thousands) = (Vec::new(), Vec::new());
    for ((marks, format), name) in columns.iter_mut().zip(&heading.names) {
        format.decimal = options.decimal.or(marks.majority()).or(usual);
        match format.decimal {
            Some(Decimal::Comma) if marks.commas + marks.ambiguous_commas > 0 => commas.push(quote(name)),
            Some(Decimal::Point) if marks.ambiguous_commas > 0 => thousands.push(quote(name)),
            _ => {}
        }
    }
    for (role, names) in [("decimal marks", commas), ("thousands separators", thousands)] {
        if options.decimal.is_none() && !names.is_empty() {
            notes.push(message!("read commas as {role} in {}", list(names)).overruled_by(Setting::Decimal));
        }
    }
    columns.into_iter().map(|(_, format)| format).collect()
}
