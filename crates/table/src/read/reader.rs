//! One stream of cells from any of the formats.

use std::{ops::Range, sync::atomic::Ordering};

use super::{
    cells::{Cells, Heading},
    delimited::{fields::whole_records, formats::Parsing, layout::Layout, parse::parse},
    format::Markers,
    libsvm::{self, Numbering},
    options::Expected,
    text::{Chunk, Text, count_lines, whole_lines, without_blank_end},
    typed::batch::{Batch, Typed, find_layout},
};
use crate::{
    Array, Error, Notes, ReadOptions, Result, Setting, Source,
    error::fail,
    map_in_order,
    message::message,
    wording::{bytes, count},
};

/// The text that one thread parses at a time; it and its cells fit in the second-level cache.
const CHUNK_BYTES: usize = 1 << 18;
/// The most that the rows of one chunk should grow to, once they are encoded and predicted.
const EXPANDED_BYTES: usize = 1 << 22;
/// The cells of a batch of typed columns, which are written a column at a time, should stay in that cache too.
const BATCH_CELLS: usize = 1 << 15;
const FEWEST_BATCH_ROWS: usize = 256;
const HEAD_BYTES: usize = 1 << 16;
const HEAD_LINES: u64 = 40;
/// Rows so long that a few of them fill this are evidence enough.
const AMPLE_HEAD: usize = 1 << 20;
const LARGEST_HEAD: usize = 1 << 24;
/// What names, encoding and solver take for a feature, at the least.
const BYTES_PER_FEATURE: u64 = 1024;

pub(crate) enum Input<'a> {
    Delimited(Box<Text>, Layout),
    /// With the chunks that had to be read ahead to find the base.
    Libsvm(Box<Text>, Numbering, Vec<Chunk>),
    Array(Array),
    Typed(Box<dyn Typed + 'a>, Layout),
}

pub(crate) struct Reader<'a> {
    pub input: Input<'a>,
    pub heading: Heading,
    pub options: &'a ReadOptions,
    /// The user's and the model's.
    pub missing: Markers,
}

impl<'a> Reader<'a> {
    pub fn new(
        source: Source,
        options: &'a ReadOptions,
        expected: Expected,
        notes: &mut Notes,
    ) -> Result<Self> {
        let missing = expected.markers(options);
        if options.sheet.is_some() && !source.is_workbook() {
            notes.push(message!("ignored "; Setting::Sheet, ", since this is no workbook"));
        }
        let mut text = match source {
            #[cfg(feature = "excel")]
            Source::Workbook(file) => return Self::of_workbook(file.as_ref(), options, expected, notes),
            #[cfg(feature = "parquet")]
            Source::Parquet(file) => {
                let table = super::typed::parquet::file::Parquet::open(file, options)?;
                return Self::of_typed(Box::new(table), options, expected, notes);
            }
            Source::Text(text) => text,
            Source::Array(array) => {
                let needed = (array.columns as u64).saturating_mul(BYTES_PER_FEATURE);
                options.memory.check(needed, || count(array.columns, "column"))?;
                let heading = Heading::numbered(array.columns, "row");
                return Ok(Self { input: Input::Array(array), heading, options, missing });
            }
        };
        let head = head(&mut text, options)?;
        if options.delimiter.is_none() && libsvm::recognises(head) {
            let given = options.index_base.map(u64::from);
            let (base, chunks) = match given.or(expected.first_index) {
                Some(base) => (base, Vec::new()),
                None if expected.for_model => {
                    libsvm::find_base(&mut text, CHUNK_BYTES, expected.indices, options.memory)?
                }
                None => (0, Vec::new()),
            };
            let features = expected.for_model.then_some(expected.indices);
            let (numbering, heading) =
                (Numbering { base, features, is_given: given.is_some() }, libsvm::heading(0..0));
            return Ok(Self { input: Input::Libsvm(text, numbering, chunks), heading, options, missing });
        }
        let layout = Layout::find(head, options, &missing, &expected, notes)?;
        text.take(layout.start);
        Ok(Self { heading: layout.heading.clone(), input: Input::Delimited(text, layout), options, missing })
    }

    pub fn of_typed(
        table: Box<dyn Typed + 'a>,
        options: &'a ReadOptions,
        expected: Expected,
        notes: &mut Notes,
    ) -> Result<Self> {
        let missing = expected.markers(options);
        let layout = find_layout(&*table, options, &missing, expected.for_model, notes)?;
        Ok(Self { heading: layout.heading.clone(), input: Input::Typed(table, layout), options, missing })
    }

    #[cfg(feature = "excel")]
    fn of_workbook(
        file: &[u8],
        options: &'a ReadOptions,
        expected: Expected,
        notes: &mut Notes,
    ) -> Result<Self> {
        let (sheet, missing) =
            (super::workbook::read_sheet(file, options, notes)?, expected.markers(options));
        let stream = Box::new(std::io::Cursor::new(sheet.text));
        let mut text = Box::new(Text::new(stream, b"", Some(crate::Charset::utf8()), options.memory));
        let as_csv = ReadOptions { delimiter: Some(b','), ..options.clone() };
        let mut layout = Layout::find(head(&mut text, options)?, &as_csv, &missing, &expected, notes)?;
        layout.heading.line_noun = "row";
        sheet.typed.into_iter().for_each(|column| layout.columns[column].set_typed());
        text.take(layout.start);
        Ok(Self { heading: layout.heading.clone(), input: Input::Delimited(text, layout), options, missing })
    }

    /// Parses chunks in parallel, passes each through `work`, and hands the results to `sink` in order.
    /// `work` may make `row_bytes` of each row.
    pub fn stream<Done, E: From<Error> + Send>(
        self,
        row_bytes: usize,
        notes: &mut Notes,
        work: impl Fn(Cells) -> Result<Done, E> + Sync,
        mut sink: impl FnMut(Done) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let (threads, missing, width) = (self.options.threads, &self.missing, self.heading.names.len());
        let rows = (EXPANDED_BYTES / (row_bytes + 8 * width)).max(1);
        let (mut empty_rows, mut headers, mut ignored_values) = (0, 0, 0);
        let work = |cells: Cells| {
            Ok(((cells.empty_rows, cells.repeated_headers, cells.ignored_values), work(cells)?))
        };
        let sink = |((empty, repeated, ignored), done)| {
            headers += repeated;
            empty_rows += empty;
            ignored_values += ignored;
            sink(done)
        };
        match self.input {
            Input::Delimited(mut text, layout) => {
                let size = CHUNK_BYTES.min(rows * 2 * width);
                let cut = |text: &[u8]| {
                    let whole = &text[..whole_records(text, layout.delimiter)];
                    // Whether a blank line is a row depends on what follows it, so it goes with that.
                    if layout.blank_is_missing { without_blank_end(whole) } else { whole.len() }
                };
                let next = || text.chunk(size, cut).map_err(E::from).transpose();
                let parse = |chunk| work(parse(&chunk, &layout, missing)?);
                map_in_order(threads, std::iter::from_fn(next), parse, sink)?;
                text.report(notes);
            }
            Input::Libsvm(mut text, numbering, read_ahead) => {
                // A short line can stand for a long row, so chunks are cut by their count of lines.
                let next = || text.chunk(CHUNK_BYTES, whole_lines).transpose();
                let chunks = read_ahead.into_iter().map(Ok).chain(std::iter::from_fn(next));
                let pieces = chunks.flat_map(|chunk| match chunk {
                    Ok(chunk) => chunk.split(rows).into_iter().map(Ok).collect(),
                    Err(error) => vec![Err(E::from(error))],
                });
                let parse = |chunk| {
                    let mut cells = libsvm::parse(&chunk, numbering, missing, self.options.memory)?;
                    if width > 1 {
                        cells.spread(width - 1, self.options.memory)?;
                    }
                    work(cells)
                };
                map_in_order(threads, pieces, parse, sink)?;
            }
            Input::Array(array) => {
                let runs = (0..array.rows).step_by(rows).map(|first| Ok(first..array.rows.min(first + rows)));
                let convert = |rows: Range<usize>| {
                    let size = rows.len() * width * array.value_size();
                    self.options.bytes_read.fetch_add(size as u64, Ordering::Relaxed);
                    work(array.cells(rows, missing))
                };
                map_in_order(threads, runs, convert, sink)?;
            }
            Input::Typed(table, layout) => {
                let wanted: Vec<bool> =
                    layout.columns.iter().map(|column| column.parsing != Parsing::Skipped).collect();
                for column in (0..width).filter(|&column| wanted[column] && layout.is_final) {
                    layout.heading.check_flat(column, "")?;
                }
                let rows = rows.min((BATCH_CELLS / width).max(FEWEST_BATCH_ROWS));
                let batches = table.batches(rows, wanted).map(|batch| batch.map_err(E::from));
                let convert = |batch: Batch| work(batch.cells(&layout, missing, table.may_have_totals()));
                map_in_order(threads, batches, convert, sink)?;
            }
        }
        if empty_rows > 0 {
            notes.push(message!("skipped {}", count(empty_rows, "empty row")));
        }
        if headers > 0 {
            notes.push(message!("skipped {} of the header among the rows", count(headers, "repeat")));
        }
        if ignored_values > 0 {
            let values = count(ignored_values, "value");
            notes.push(message!("ignored {values} with an index that the model lacks; "; Setting::IndexBase, " says where they start"));
        }
        Ok(())
    }
}

/// The first whole lines, enough of them to judge the file's form by.
fn head<'a>(text: &'a mut Text, options: &ReadOptions) -> Result<&'a [u8]> {
    let mut size = HEAD_BYTES;
    loop {
        let (head, is_all) = text.peek(size)?;
        let lines = count_lines(head).saturating_sub(options.skip_lines.unwrap_or(0));
        if is_all || size >= LARGEST_HEAD || lines >= if size < AMPLE_HEAD { HEAD_LINES } else { 5 } {
            break;
        }
        size *= 2;
    }
    let (head, is_all) = text.peek(size)?;
    let controls = head.iter().filter(|byte| matches!(byte, 0..=8 | 14..=25)).count();
    let squeezed: Vec<u8> =
        head.iter().filter(|byte| !byte.is_ascii_whitespace()).take(9).map(u8::to_ascii_lowercase).collect();
    match &squeezed[..] {
        [] if is_all => fail!("the file is empty"),
        _ if controls > head.len() / 16 => {
            fail!("this is not text; if it is UTF-16, say so with "; Setting::CharsetUtf16)
        }
        [b'{', b'"', ..] | [b'[', b'{' | b'[', ..] => {
            fail!("this is JSON; save the data as CSV, LIBSVM or .npy")
        }
        start if [&b"<!doctype"[..], b"<html", b"<?xml"].iter().any(|tag| start.starts_with(tag)) => {
            fail!("this is HTML or XML, perhaps the page that a download led to; save the data as CSV")
        }
        _ if is_all => Ok(head),
        _ => match whole_lines(head.strip_suffix(b"\r").unwrap_or(head)) {
            0 => fail!("line 1 is longer than the limit of {}", bytes(LARGEST_HEAD as u64)),
            length => Ok(&head[..length]),
        },
    }
}
