//! Reads a file for training, and settles from whole columns what its first rows left open of their formats.

use super::table::Table;
use crate::{
    Decimal, Frame, Notes, ReadOptions, Result, Setting, Source,
    error::fail,
    message::message,
    read::{
        cells::Heading,
        delimited::formats::{ColumnLayout, MarkCounts, Parsing},
        format::{Format, Markers, Meaning},
        names,
        number::{is_currency, unit_of},
        options::Expected,
        reader::{Input, Reader},
    },
    wording::quote,
};

impl Table {
    /// Reads a file to its end.
    pub fn read(source: Source, options: &ReadOptions, notes: &mut Notes) -> Result<Self> {
        Self::read_all(Reader::new(source, options, Expected::default(), notes)?, notes)
    }

    /// Copies a frame, reading its columns as those of a file would be read.
    pub fn from_frame(frame: &Frame, options: &ReadOptions, notes: &mut Notes) -> Result<Self> {
        Self::read_all(Reader::of_typed(Box::new(frame), options, Expected::default(), notes)?, notes)
    }

    fn read_all(mut reader: Reader, notes: &mut Notes) -> Result<Self> {
        let options = reader.options;
        let categorical = |heading: &Heading| names::find_all(&heading.names, &options.categorical);
        let mut delimiter = None;
        if let Input::Delimited(_, layout) | Input::Typed(_, layout) = &mut reader.input {
            delimiter = Some(layout.delimiter);
            for column in categorical(&reader.heading)? {
                let column = &mut layout.columns[column];
                column.format = Format { decimal: column.format.decimal, literal: true, ..Format::default() };
                column.parsing = Parsing::Verbatim;
            }
            for column in names::find_all(&reader.heading.names, &options.text)? {
                if layout.columns[column].format.literal {
                    fail!("{} is given to both ", quote(&reader.heading.names[column]); Setting::Categorical, " and ", Setting::Text);
                }
                layout.columns[column] = ColumnLayout { parsing: Parsing::Text, ..ColumnLayout::default() };
            }
            if let Some(name) = &options.groups {
                let column = names::find(&reader.heading.names, name)?;
                layout.columns[column] = ColumnLayout { parsing: Parsing::Text, ..ColumnLayout::default() };
            }
        } else if !options.text.is_empty() {
            fail!(""; Setting::Text, " is for the columns of a table");
        }
        let mut table = Self::collect(reader, notes)?;
        number_features(&mut table, options);
        if options.categorical.iter().chain(&options.groups).any(|name| name != "label") {
            table.spread()?;
        }
        table.groups =
            options.groups.as_ref().map(|name| names::find(&table.heading.names, name)).transpose()?;
        categorical(&table.heading)?.into_iter().for_each(|column| table.columns[column].categorical = true);
        if let Some(delimiter) = delimiter {
            settle(&mut table, delimiter, options, notes);
        }
        table.drop_totals(notes);
        report_unused_markers(&table, notes);
        Ok(table)
    }
}

/// Finds a LIBSVM file's indices. Unless the user has said, they count from 1 if there is no 0.
fn number_features(table: &mut Table, options: &ReadOptions) {
    let Some(sparse) = &mut table.cells.sparse else { return };
    let shift = u32::from(options.index_base.is_none() && !sparse.columns.contains(&0));
    sparse.columns.iter_mut().for_each(|column| *column -= shift);
    let features = sparse.columns.iter().max().map_or(0, |&last| u64::from(last) + 1);
    let base = u64::from(options.index_base.unwrap_or(shift));
    table.indices = base..base + features;
}

/// A unit that the first rows did not show: every word has it, and no bare number may be on another scale.
fn late_unit(table: &Table, column: usize) -> Option<String> {
    let facts = &table.columns[column];
    let mut words = table.words(column).filter(|word| word.meaning == Meaning::Text);
    let unit = unit_of(&words.next()?.text)?;
    let fits = facts.format.unit.is_none()
        && !(facts.categorical || facts.is_text)
        && facts.overflow.is_none()
        && words.clone().all(|word| unit_of(&word.text) == Some(unit))
        && (is_currency(unit)
            || (words.next().is_some() && table.numbers(column).all(|number| number == 0.0)));
    fits.then(|| unit.to_owned())
}

/// Gives each column its unit and decimal mark, and each word its meaning by them.
fn settle(table: &mut Table, delimiter: u8, options: &ReadOptions, notes: &mut Notes) {
    let (mut file, mut numeric) = (MarkCounts::default(), Vec::new());
    for column in 0..table.columns.len() {
        if let Some(unit) = late_unit(table, column) {
            table.columns[column].format.set_unit(&unit);
        }
        let (format, mut marks) = (&table.columns[column].format, table.columns[column].marks);
        let is_text = |text: &str| format.meaning(text, &table.missing) == Meaning::Text;
        table.words(column).for_each(|word| marks.count(format, &word.text));
        if !table.words(column).any(|word| is_text(&word.text)) {
            file.add(marks);
            numeric.push(column);
        }
        table.columns[column].marks = marks;
    }
    for column in &mut table.columns {
        column.format.decimal = column.format.decimal.or(column.marks.shown()).or(file.usual(delimiter));
    }
    for word in &mut table.cells.words {
        word.meaning = table.columns[word.column].format.meaning(&word.text, &table.missing);
    }
    let (mut commas, mut thousands) = (Vec::new(), Vec::new());
    for column in numeric.into_iter().filter(|_| options.decimal.is_none()) {
        let facts = &table.columns[column];
        match facts.format.decimal {
            Some(Decimal::Comma) if facts.marks.has_any() => commas.push(column),
            Some(Decimal::Point) if facts.marks.has_ambiguous_commas() => thousands.push(column),
            _ => {}
        }
    }
    for (role, columns) in [("decimal marks", commas), ("thousands separators", thousands)] {
        if !columns.is_empty() {
            notes.push(
                message!("read commas as {role} in {}", table.quoted(&columns))
                    .overruled_by(Setting::Decimal),
            );
        }
    }
}

/// A marker that matches nothing is probably misspelt.
fn report_unused_markers(table: &Table, notes: &mut Notes) {
    for marker in &table.missing.texts {
        let alone = Markers::new(vec![marker.clone()]);
        let mut gaps = table.cells.words.iter().filter(|word| word.meaning == Meaning::Missing);
        let is_used = gaps.any(|word| {
            let format = Format { literal: true, ..table.columns[word.column].format.clone() };
            word.text == *marker
                || (!word.text.is_empty() && format.meaning(&word.text, &alone) == Meaning::Missing)
        });
        if !is_used {
            notes.push(message!("no cell is {}, which was given to ", quote(marker); Setting::Missing));
        }
    }
}
