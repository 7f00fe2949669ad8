//! Matches a new file's columns to those that a model was trained on, and streams its rows as features.

use std::borrow::Cow;

use foldhash::HashMap;

use super::{
    encoder::{Block, Encoded, Encoder, Replacements, encode_table},
    encoding::{Encoding, Role},
};
use crate::{
    Error, Frame, Notes, ReadOptions, Result, Setting, Source, Table,
    columns::target,
    error::fail,
    message::message,
    read::{
        cells::{Cells, Heading},
        delimited::formats::Parsing,
        format::Format,
        libsvm,
        names::{self, normalised},
        options::Expected,
        reader::{Input, Reader},
        totals::{adds_up, skipped_totals, sums},
    },
    wording::{count, quote, quoted_list},
};

/// So many of a model's LIBSVM indices are enough to recognise a header that lists them.
const LISTED_INDICES: usize = 1000;

/// A new file, with its columns matched to an [`Encoding`].
pub struct Binding<'a> {
    encoding: Cow<'a, Encoding>,
    reader: Reader<'a>,
    /// The file's column for each of the encoding's.
    sources: Vec<Option<usize>>,
    carried: Vec<usize>,
    /// Whether blocks are sparse however full they are.
    keeps_sparse: bool,
}

impl Encoding {
    /// Matches columns by name, or by position where either file has no header.
    pub fn bind<'a>(
        &'a self,
        source: Source,
        options: &'a ReadOptions,
        notes: &mut Notes,
    ) -> Result<Binding<'a>> {
        self.bind_reader(|expected, notes| Reader::new(source, options, expected, notes), notes)
    }

    /// The same for a frame.
    pub fn bind_frame<'a>(
        &'a self,
        frame: &'a Frame,
        options: &'a ReadOptions,
        notes: &mut Notes,
    ) -> Result<Binding<'a>> {
        self.bind_reader(|expected, notes| Reader::of_typed(Box::new(frame), options, expected, notes), notes)
    }

    fn bind_reader<'a>(
        &'a self,
        open: impl FnOnce(Expected, &mut Notes) -> Result<Reader<'a>>,
        notes: &mut Notes,
    ) -> Result<Binding<'a>> {
        let indices = self.libsvm_indices();
        let index_names: Vec<String> =
            self.indices.clone().take(LISTED_INDICES).map(|index| index.to_string()).collect();
        let expected = Expected {
            names: self
                .columns
                .iter()
                .filter(|_| self.named)
                .map(|column| &column.name)
                .chain(&index_names)
                .map(String::as_str)
                .collect(),
            indices: indices.as_ref().map_or(self.features() as u64, |indices| indices.end - indices.start),
            first_index: indices.as_ref().map(|indices| indices.start),
            missing: &self.missing,
            for_model: true,
        };
        let mut reader = open(expected, notes)?;
        let is_libsvm = matches!(reader.input, Input::Libsvm(..));
        let encoding = if is_libsvm || self.indices.is_empty() {
            Cow::Borrowed(self)
        } else {
            Cow::Owned(self.spread())
        };
        let sources = match indices {
            _ if !is_libsvm => encoding.match_columns(&reader, notes)?,
            // Training gave some index another use than a feature of its own.
            Some(indices) if self.roles().skip(1).any(|role| !matches!(role, Role::Number { .. })) => {
                reader.heading = libsvm::heading(indices);
                (0..self.columns.len()).map(Some).collect()
            }
            _ if self.exposure().or(self.offset()).is_some() => {
                fail!("this is a LIBSVM file, but the model needs a table with its exposure or offset")
            }
            _ if self.is_numeric() => self.roles().map(|role| role.is_target().then_some(0)).collect(),
            _ => fail!("this is a LIBSVM file, but the model needs a table with columns of text"),
        };
        Ok(Binding { encoding, reader, sources, carried: Vec::new(), keeps_sparse: false })
    }

    fn match_columns(&self, reader: &Reader, notes: &mut Notes) -> Result<Vec<Option<usize>>> {
        let sources = match &reader.input {
            _ if reader.heading.named && (self.named || self.by_name(&reader.heading).is_ok()) => {
                self.by_name(&reader.heading)?
            }
            Input::Array(array) if self.is_bare() && array.columns != self.features() => {
                let columns = count(array.columns, "column");
                fail!("the matrix has {columns}, but the model takes {}", self.features())
            }
            Input::Delimited(_, layout) | Input::Typed(_, layout) => {
                self.by_position(layout.columns.len(), layout.required, notes)?
            }
            Input::Array(array) => self.by_position(array.columns, array.columns, notes)?,
            Input::Libsvm(..) => unreachable!("its columns have names"),
        };
        if reader.heading.named && !self.named {
            let used = self.columns.iter().zip(&sources).filter(|(column, _)| column.role.is_feature());
            let names = used.filter_map(|(_, source)| Some(&reader.heading.names[(*source)?]));
            let names = quoted_list(names);
            notes.push(message!("took {names} as the features, in that order, since training had no header"));
        }
        Ok(sources)
    }

    fn by_name(&self, heading: &Heading) -> Result<Vec<Option<usize>>> {
        let exact: HashMap<_, usize> = occurrences(heading.names.iter()).zip(0..).collect();
        let own: Vec<_> = occurrences(self.columns.iter().map(|column| &column.name)).collect();
        let mut sources: Vec<_> = own.iter().map(|key| exact.get(key).copied()).collect();
        let mut is_free = vec![true; heading.names.len()];
        sources.iter().flatten().for_each(|&source| is_free[source] = false);
        let mut alike = HashMap::default();
        for (source, name) in heading.names.iter().enumerate().filter(|(source, _)| is_free[*source]) {
            alike.entry(normalised(name)).and_modify(|found| *found = None).or_insert(Some(source));
        }
        for (column, &(name, earlier)) in self.columns.iter().zip(&own) {
            if column.role.is_input() && exact.get(&(name, earlier + 1)).is_some_and(|&next| is_free[next]) {
                let (found, needed) = (if earlier == 0 { "two" } else { "more" }, earlier + 1);
                fail!("the file has {found} columns named {}, and the model needs {needed}", quote(name));
            }
        }
        for (column, source) in self.columns.iter().zip(&mut sources).filter(|(_, source)| source.is_none()) {
            *source = alike.remove(&normalised(&column.name)).flatten();
        }
        let needed = self.columns.iter().zip(&sources).filter(|(column, _)| column.role.is_input());
        let absent: Vec<&String> =
            needed.filter(|(_, source)| source.is_none()).map(|(column, _)| &column.name).collect();
        if let Some(first) = absent.first() {
            let unused = heading.names.iter().zip(&is_free).filter(|(_, free)| **free).map(|(name, _)| name);
            let hint = names::nearest(unused, first)
                .unwrap_or_else(|| format!("its columns are {}", quoted_list(&heading.names)));
            fail!("the file has no column {}, which the model needs; {hint}", quoted_list(absent));
        }
        Ok(sources)
    }

    /// Of `width` columns, those past `filled` are blank.
    fn by_position(&self, width: usize, filled: usize, notes: &mut Notes) -> Result<Vec<Option<usize>>> {
        let (all, targets) = (self.columns.len(), self.target_names().len());
        let targets_are_last = self.columns[all - targets..].iter().all(|column| column.role.is_target());
        if width >= all && filled == all - targets && !targets_are_last {
            fail!(
                "the rows end in an empty cell, so it is unclear whether the target is among them; add a header"
            );
        }
        if width >= all && filled <= all {
            return Ok((0..all).map(Some).collect());
        }
        if width != all - targets {
            let (found, features) = (count(width, "column"), all - targets);
            fail!(
                "the file has {found}, and without names to go by the model needs {features}, or {all} with the target"
            );
        }
        if self.named {
            let targets = quoted_list(self.target_names());
            notes.push(message!("took the columns in the training file's order, without {targets}"));
        }
        let mut next = 0..;
        let source = |role: &Role| if role.is_target() { None } else { next.next() };
        Ok(self.roles().map(source).collect())
    }
}

/// Each name as its header has it, and how many columns before it have the same.
fn occurrences<'a>(names: impl Iterator<Item = &'a String>) -> impl Iterator<Item = (&'a str, usize)> {
    let mut seen: HashMap<&str, usize> = HashMap::default();
    names.map(move |name| {
        let first =
            name.rsplit_once(" (column ").map(|(first, _)| first).filter(|first| seen.contains_key(first));
        let name = first.unwrap_or(name);
        (name, *seen.entry(name).and_modify(|earlier| *earlier += 1).or_default())
    })
}

impl Binding<'_> {
    /// Has the text of some columns carried along with the rows, and returns their names.
    pub fn carry(&mut self, columns: &[String]) -> Result<Vec<String>> {
        self.carried = names::find_all(&self.reader.heading.names, columns)?;
        Ok(self.carried.iter().map(|&column| self.reader.heading.names[column].clone()).collect())
    }

    pub(crate) fn keep_sparse(&mut self) {
        self.keeps_sparse = true;
    }

    /// Reads each column as training did, whatever its first rows look like here.
    fn set_formats(&mut self, with_targets: bool, has_classes: bool) {
        let (Input::Delimited(_, layout) | Input::Typed(_, layout)) = &mut self.reader.input else { return };
        layout.columns.iter_mut().for_each(|column| column.parsing = Parsing::Skipped);
        for (trained, source) in self.encoding.columns.iter().zip(&self.sources) {
            let Some(column) = source.map(|source| &mut layout.columns[source]) else { continue };
            column.parsing = match &trained.role {
                Role::Number { .. } | Role::Exposure | Role::Offset => Parsing::Numbers,
                Role::Category { .. } => Parsing::Verbatim,
                Role::Text(_) => Parsing::Text,
                Role::Target if with_targets && has_classes => Parsing::Verbatim,
                // In a row of totals, the target may be all that adds up.
                Role::Target => Parsing::Numbers,
                Role::Weight if with_targets => Parsing::Numbers,
                _ => continue,
            };
            // This file has a say only where the user describes it, or where training showed no mark.
            let stored =
                trained.format.decimal.filter(|_| self.reader.options.decimal.is_none() && !column.is_typed);
            let format = Format { decimal: stored.or(column.format.decimal), ..trained.format.clone() };
            // Format 1 did not store the unit of the weights.
            if trained.role != Role::Weight || self.encoding.format.is_some() {
                column.format = format;
            }
        }
        self.carried.iter().for_each(|&column| layout.columns[column].parsing = Parsing::Verbatim);
    }

    /// Encodes the rows a block at a time, on several threads, so that a file of any length takes little memory.
    ///
    /// `work` may make `row_bytes` of each row; `sink` gets what it made, in the file's order.
    pub fn stream<Done, E: From<Error> + Send>(
        mut self,
        row_bytes: usize,
        notes: &mut Notes,
        work: impl Fn(Block) -> Result<Done, E> + Sync,
        mut sink: impl FnMut(Done) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        self.set_formats(false, false);
        let (heading, memory) = (self.reader.heading.clone(), self.reader.options.memory);
        let mut encoder = Encoder::new(&self.encoding, &self.sources, &heading, self.reader.options.sparse);
        encoder.keeps_sparse = self.keeps_sparse;
        let mut total = Replacements::default();
        let row_bytes = row_bytes
            + encoder.row_bytes(matches!(self.reader.input, Input::Libsvm(..)) && heading.names.len() == 1);
        let encode = |cells: Cells| {
            let rows = cells.values.chunks_exact(cells.width);
            let carried =
                rows.flat_map(|row| self.carried.iter().map(|&column| cells.text(row[column]))).collect();
            let (block, replaced) = encoder.encode(cells, memory, 1)?;
            Ok::<_, E>((work(Block { carried, ..block })?, replaced))
        };
        let mut pass_on = |(done, replaced)| {
            total.add(replaced);
            sink(done)
        };
        // A row that says it is the total waits until it is known to be the last.
        let (mut waiting, mut above, mut rows) = (None::<Cells>, vec![0.0; heading.names.len()], 0);
        let split = |mut cells: Cells| {
            let last = cells.last_says_total.then(|| cells.split_last());
            let (rows, sums) = (cells.rows(), sums(&cells));
            Ok((rows, sums, (rows > 0).then(|| encode(cells)).transpose()?, last))
        };
        self.reader.stream(row_bytes, notes, split, |(more, more_sums, done, last)| {
            let mut add = |more: usize, sums: Vec<f64>| {
                rows += more;
                above.iter_mut().zip(sums).for_each(|(sum, more)| *sum += more);
            };
            if let Some(row) = waiting.take_if(|_| done.is_some() || last.is_some()) {
                add(1, sums(&row));
                pass_on(encode(row)?)?;
            }
            add(more, more_sums);
            waiting = last.or(waiting.take());
            done.map_or(Ok(()), &mut pass_on)
        })?;
        match waiting {
            Some(row) if adds_up(&sums(&row), &above, rows) => notes.push(skipped_totals(&row)),
            Some(row) => pass_on(encode(row)?)?,
            None => {}
        }
        total.report(&heading, notes);
        Ok(())
    }

    /// Reads all rows that have a target. `labels` are the model's classes, if it has any, and `target` names
    /// the target columns if they are not called what they were in training.
    pub fn collect(
        mut self,
        target: &[String],
        labels: Option<&[String]>,
        notes: &mut Notes,
    ) -> Result<Encoded> {
        let roles = self.encoding.roles().zip(0..);
        let slots: Vec<usize> = roles.filter_map(|(role, slot)| role.is_target().then_some(slot)).collect();
        let weight = self.encoding.roles().position(|role| *role == Role::Weight);
        let given = names::find_all(&self.reader.heading.names, target)?;
        if !given.is_empty() && given.len() != slots.len() {
            let (given, trained) = (count(given.len(), "column"), slots.len());
            fail!(""; Setting::Target, format!(" names {given}, but the model was trained on {trained}"));
        }
        slots.iter().zip(given).for_each(|(&slot, column)| self.sources[slot] = Some(column));
        let Some(targets) = slots.iter().map(|&slot| self.sources[slot]).collect::<Option<Vec<usize>>>()
        else {
            let named = self.encoding.target_names().into_iter().filter(|_| !self.encoding.is_bare());
            let names: String = named.map(|name| format!(" {}", quote(&name))).take(1).collect();
            fail!("the file has no target{names} to compare with; give it with ";
                Setting::Target, ", or with ", Setting::TargetFile, " for a .npy matrix");
        };
        self.set_formats(true, labels.is_some());
        let mut table = Table::collect(self.reader, notes)?;
        table.drop_totals(notes);
        target::drop_unlabelled(&mut table, &targets, false, notes)?;
        for (&slot, &column) in slots.iter().zip(&targets).filter(|_| slots.len() > 1) {
            table.heading.names[column].clone_from(&self.encoding.columns[slot].name);
        }
        let targets = match labels {
            Some(labels) => target::classes(&table, &targets, labels.to_vec(), notes)?,
            None => target::values(&table, &targets)?,
        };
        let weight_column = weight.and_then(|slot| self.sources[slot]);
        let weights = weight_column.map(|column| table.weights(column)).transpose()?;
        encode_table(table, &self.encoding, &self.sources, targets, weights, notes)
    }
}
