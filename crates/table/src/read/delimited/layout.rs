//! Works out from a file's first rows how it is delimited and where its table starts.

use std::{
    borrow::Cow,
    cmp::Reverse,
    sync::{Arc, atomic::AtomicBool},
};

use foldhash::{HashMap, HashSet};
use unicode_normalization::UnicodeNormalization;

use super::{
    fields::BLANKS,
    formats::{ColumnLayout, find_formats},
    records::{Record, is_comment, records},
};
use crate::{
    Notes, ReadOptions, Result, Setting,
    error::fail,
    message::message,
    read::{
        cells::{Heading, unnamed},
        format::{Format, Markers, Meaning},
        names::normalised,
        number::{is_number, is_whole, readings, unit_of},
        options::Expected,
        text::lines,
    },
    wording::{count, quote, quoted_list},
};

/// In order of preference: a file with decimal commas splits evenly at commas too.
const DELIMITERS: [u8; 4] = *b"\t;,|";

pub(crate) struct Layout {
    pub delimiter: u8,
    pub heading: Heading,
    pub columns: Vec<ColumnLayout>,
    /// The header's line without its end, if it could be no row of data. Files that were joined repeat it.
    pub header: Option<Vec<u8>>,
    /// Whether a blank line with rows after it is a missing value, as in a file of one column.
    pub blank_is_missing: bool,
    /// Whether each column's format is settled. If not, later cells may show its decimal mark.
    pub is_final: bool,
    /// The cells that every row must have. Columns past them are unnamed and, so far, empty.
    pub required: usize,
    /// Set for a column once it has more distinct texts than are kept, so that parsers stop collecting them.
    pub words_are_full: Arc<[AtomicBool]>,
    /// The offset of the first row of data.
    pub start: usize,
}

fn is_word(cell: &str) -> bool {
    Format::default().meaning(cell, &Markers::default()) == Meaning::Text && unit_of(cell).is_none()
}

/// The commonest number of cells above one, and how many records have it.
fn usual_width(records: &[Record]) -> (usize, usize) {
    let mut tally = HashMap::default();
    for (index, record) in records.iter().enumerate().filter(|(_, record)| record.cells.len() > 1) {
        tally.entry(record.cells.len()).or_insert((0, Reverse(index))).0 += 1;
    }
    tally.into_iter().max_by_key(|&(_, rank)| rank).map_or((1, 0), |(width, (times, _))| (width, times))
}

fn find_delimiter(head: &[u8], from: usize, expected: &HashSet<String>) -> u8 {
    let first_line = lines(&head[from..]).next().map_or(&[][..], |(line, _)| line).trim_ascii_end();
    if let [b's', b'e', b'p', b'=', delimiter] = *first_line {
        return delimiter;
    }
    // One known name on its own heads a single column, whose commas are decimal.
    if expected.contains(&normalised(&String::from_utf8_lossy(first_line))) && expected.len() <= 2 {
        return b'\t';
    }
    let evenness = |delimiter: u8| {
        memchr::memchr(delimiter, head)?;
        let records = records(head, from, delimiter);
        let (last, (_, times)) = (records.last()?, usual_width(&records));
        let plausible = delimiter != BLANKS || last.filled().any(is_number);
        (plausible && (last.cells.len() > 1 || 2 * times > records.len())).then_some(times)
    };
    let best =
        DELIMITERS.iter().rev().filter_map(|&byte| Some((evenness(byte)?, byte))).max_by_key(|pair| pair.0);
    best.map(|(_, delimiter)| delimiter).or_else(|| evenness(BLANKS).map(|_| BLANKS)).unwrap_or(b',')
}

/// What the later rows of the sample, which are surely data, say about the rows above them.
struct Body<'a> {
    records: &'a [Record<'a>],
    numeric: Vec<usize>,
    extent: usize,
}

impl<'a> Body<'a> {
    fn new(records: &'a [Record<'a>], width: usize) -> Self {
        let later = &records[records.len() / 2..];
        let is_numeric = |&column: &usize| {
            let cells = later.iter().take(40).map(|record| record.cell(column));
            let numbers = cells.clone().filter(|cell| is_number(cell) || unit_of(cell).is_some()).count();
            numbers > cells.filter(|cell| is_word(cell)).count()
        };
        let extent = later.iter().map(Record::extent).max().unwrap_or(1).min(width);
        Self { records, numeric: (0..width).filter(is_numeric).collect(), extent }
    }

    fn over_numbers(&self, record: &Record, test: impl Fn(&str) -> bool) -> usize {
        self.numeric.iter().filter(|&&column| test(record.cell(column))).count()
    }

    fn is_full(&self, record: &Record) -> bool {
        // pandas leaves the name of its index empty.
        2 * (record.filled().count() + usize::from(record.cell(0).is_empty() && self.extent == 2))
            > self.extent
    }

    fn is_data(&self, record: &Record) -> bool {
        self.is_full(record)
            && 2 * self.over_numbers(record, |cell| !cell.is_empty() && !is_word(cell)) > self.numeric.len()
            && self.over_numbers(record, is_word) == 0
    }

    /// How many cells of a record stand again lower in their column.
    fn recurring(&self, index: usize) -> usize {
        let recurs = |(column, cell): &(usize, &Cow<str>)| {
            !cell.is_empty() && self.records[index + 1..].iter().any(|other| other.cell(*column) == **cell)
        };
        self.records[index].cells.iter().enumerate().filter(recurs).count()
    }

    fn is_title(&self, index: usize) -> bool {
        let record = &self.records[index];
        let alone = record.cells.len() == 1;
        is_comment(record.cell(0).as_bytes())
            || (!self.is_full(record)
                && record.filled().next().is_some_and(is_word)
                && (alone || self.recurring(index) == 0))
    }

    /// The row above the data with words over most columns of numbers; of several, the one with most names.
    fn clear_header(&self) -> Option<usize> {
        let above = self.records.iter().enumerate().take_while(|(_, record)| !self.is_data(record));
        let mut best: Option<(usize, usize)> = None;
        for (index, record) in above {
            if self.is_full(record) && 2 * self.over_numbers(record, is_word) > self.numeric.len() {
                let names = record.filled().collect::<HashSet<_>>().len();
                let after_gap = index > 0 && self.records[index - 1].end < record.start;
                let replaces = |(at, most): (usize, usize)| {
                    names > most
                        || (names == most && after_gap)
                        || is_comment(self.records[at].cell(0).as_bytes())
                };
                if best.is_none_or(replaces) {
                    best = Some((index, names));
                }
            }
        }
        best.map(|(index, _)| index)
    }

    /// Whether each of a row's numbers lies far outside those below it, as the wavelengths above spectra do.
    fn is_far_from_rest(&self, index: usize) -> bool {
        let (record, below) = (&self.records[index], &self.records[index + 1..]);
        let value = |cell: &str| readings(cell).into_iter().flatten().next();
        let is_far = |column: usize, own: f64| {
            let numbers = below.iter().filter_map(|other| value(other.cell(column)));
            let (low, high) = numbers.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
            low <= high && (own - high).max(low - own) > 3.0 * (high - low)
        };
        below.len() >= 5
            && self
                .numeric
                .iter()
                .all(|&column| value(record.cell(column)).is_none_or(|own| is_far(column, own)))
    }

    /// Whether a row that is no clear header is one all the same: `0,1,2,label`, `900,902,904,kind`, or all text.
    fn is_subtle_header(&self, index: usize, for_model: bool) -> bool {
        let record = &self.records[index];
        if self.numeric.is_empty() {
            return !for_model && 2 * self.recurring(index) < record.cells.len();
        }
        let numbers: Vec<f64> = record.filled().filter_map(|cell| readings(cell)[0]).collect();
        if numbers.len() >= 3 && numbers.is_sorted_by(|a, b| a < b) && self.is_far_from_rest(index) {
            return true;
        }
        if record.filled().any(|cell| is_number(cell) && cell.contains(['.', ','])) {
            return false;
        }
        let has_name =
            self.over_numbers(record, |cell| is_word(cell) && cell.starts_with(char::is_alphabetic)) > 0;
        let counts_up = |numbers: &[f64]| numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
        let below = self.records[index + 1..].iter().take(20);
        let fractions =
            below.flat_map(Record::filled).filter_map(|cell| readings(cell)[0]).any(|x| !is_whole(x));
        let next_counts_up = self.records.get(index + 1).is_none_or(|next| {
            counts_up(&next.filled().filter_map(|cell| readings(cell)[0]).collect::<Vec<_>>())
        });
        let starts_like_names = numbers.first().is_some_and(|&first| first == 0.0 || first >= 1900.0);
        let long_enough = numbers.len() >= if fractions { 3 } else { 5 };
        (has_name && numbers.is_sorted_by(|a, b| a < b))
            || (starts_like_names && long_enough && counts_up(&numbers) && !next_counts_up)
    }
}

impl Layout {
    /// For a table whose header and first rows are known. Its texts are read as those of a comma-separated file.
    pub fn of_records(
        header: &Record,
        rows: &[Record],
        options: &ReadOptions,
        missing: &Markers,
        is_final: bool,
        notes: &mut Notes,
    ) -> Self {
        let (width, delimiter, sample) = (header.cells.len(), b',', rows.iter().collect::<Vec<_>>());
        Self {
            delimiter,
            heading: Heading { line_noun: "row", ..name_columns(header, notes) },
            columns: find_formats(&sample, width, delimiter, options, missing, is_final),
            header: None,
            blank_is_missing: false,
            is_final,
            required: width,
            words_are_full: Arc::default(),
            start: 0,
        }
    }

    /// `head` is the file's first whole lines.
    pub fn find(
        head: &[u8],
        options: &ReadOptions,
        missing: &Markers,
        model: &Expected,
        notes: &mut Notes,
    ) -> Result<Self> {
        let expected: HashSet<String> = model.names.iter().map(|name| normalised(name)).collect();
        let skipped = lines(head).take(options.skip_lines.unwrap_or(0) as usize);
        let from = skipped.last().map_or(0, |(_, next)| next);
        let delimiter = options.delimiter.unwrap_or_else(|| find_delimiter(head, from, &expected));
        let mut records = records(head, from, delimiter);
        records.retain(|record| record.start > from || !record.cell(0).starts_with("sep="));
        if records.is_empty() {
            fail!("the file has no rows");
        }
        let width = usual_width(&records).0;
        if has_row_names(head, &records, width) {
            records[0].cells.insert(0, "".into());
        }
        let body = Body::new(&records, width);
        let is_expected = |cell: &str| expected.contains(&normalised(cell));
        let knows = |record: &Record| {
            let known = record.filled().filter(|cell| !is_number(cell) && is_expected(cell)).count();
            body.is_full(record) && 2 * known > expected.len().min(record.filled().count())
        };
        let clear = records.iter().take_while(|record| !body.is_data(record)).position(knows);
        let clear = clear.or_else(|| body.clear_header());
        let first = match (options.skip_lines, clear) {
            (Some(_), _) => 0,
            (None, Some(index)) => index,
            (None, None) => (0..records.len()).find(|&index| !body.is_title(index)).unwrap_or(0),
        };
        let named = options.header.unwrap_or_else(|| {
            let lists_expected = records[first].filled().filter(|cell| is_expected(cell)).count();
            clear == Some(first)
                || (lists_expected > 2 && lists_expected == records[first].filled().count())
                || body.is_subtle_header(first, model.for_model)
        });
        if named && options.header.is_none() && clear.is_none() && !model.for_model {
            notes.push(
                message!("took line {} as the header", records[first].line).overruled_by(Setting::NoHeader),
            );
        }
        if first > 0 {
            let (above, title) = (records[first].line as usize - 1, records[0].filled().next().unwrap_or(""));
            let (above, title) = (count(above, "line"), quote(title));
            notes.push(
                message!("skipped {above} above the table, from {title}").overruled_by(Setting::SkipLines),
            );
        }

        let mut data = &records[first + usize::from(named)..];
        let mut start = if named { records[first].end } else { records[first].start };
        if let [units, rest @ ..] = data
            && named
            && units.is_units()
            && body.over_numbers(units, is_word) > 0
        {
            notes.push(message!("skipped line {}, which holds units", units.line));
            (data, start) = (rest, units.end);
        }
        let header = named.then(|| &records[first]);
        let width = header.map_or(width, |header| header.cells.len());
        let filled = data.iter().map(Record::extent).filter(|&extent| extent <= width);
        let required = filled.chain(header.map(Record::extent)).max().unwrap_or(width);
        let mut heading = match header {
            Some(header) => name_columns(header, notes),
            None => {
                if options.header.is_none() {
                    notes.push(
                        message!("found no header, so columns go by number").overruled_by(Setting::Header),
                    );
                }
                Heading::numbered(width, "line")
            }
        };
        let is_wordy =
            |record: &&Record| body.over_numbers(record, |cell| !cell.is_empty() && !is_word(cell)) == 0;
        let wordy = data.iter().take_while(is_wordy).count();
        if named && body.numeric.len() > 1 && (1..data.len()).contains(&wordy) {
            heading.more_header = data[0].line..data[wordy - 1].line + 1;
        }
        let line_of = |record: &Record| lines(&head[record.start..]).next().map(|(line, _)| line);
        let header = header.filter(|header| width > 1 && header.filled().any(is_word)).and_then(line_of);
        let sample: Vec<&Record> = data.iter().filter(|record| line_of(record) != header).collect();
        let is_final = model.for_model;
        let columns = find_formats(&sample, width, delimiter, options, missing, is_final);
        let words_are_full = columns.iter().map(|_| AtomicBool::new(false)).collect();
        // Python's csv module on Windows can leave a blank line after every row.
        let blank_is_missing =
            model.for_model && width == 1 && memchr::memmem::find(head, b"\r\r\n").is_none();
        let header = header.map(<[u8]>::to_vec);
        Ok(Self {
            delimiter,
            heading,
            columns,
            header,
            blank_is_missing,
            is_final,
            required,
            words_are_full,
            start,
        })
    }
}

/// Whether each row starts with a name of its own that the header has no cell for, as R's `write.table` writes it.
fn has_row_names(head: &[u8], records: &[Record], width: usize) -> bool {
    let [header, rows @ ..] = records else { return false };
    let is_named =
        |(row, number): (&Record, usize)| head[row.start] == b'"' || row.cell(0) == number.to_string();
    header.cells.len() + 1 == width
        && header.filled().filter(|cell| is_word(cell)).count() == header.cells.len()
        && rows.iter().all(|row| row.cells.len() == width)
        && rows.iter().any(|row| row.extent() == width)
        && rows.iter().zip(1..).all(is_named)
        && rows.iter().map(|row| row.cell(0)).collect::<HashSet<_>>().len() == rows.len()
        && rows[0].filled().any(is_number)
}

fn name_columns(header: &Record, notes: &mut Notes) -> Heading {
    let (mut names, mut seen, mut repeated) = (Vec::new(), HashSet::default(), Vec::new());
    for (column, cell) in header.cells.iter().enumerate() {
        let cell = cell.strip_prefix("# ").filter(|_| column == 0).unwrap_or(cell);
        let mut name = if cell.is_empty() { unnamed(column) } else { cell.nfc().collect() };
        if seen.contains(&name) {
            while seen.contains(&name) {
                name = format!("{name} ({})", unnamed(column));
            }
            repeated.push(name.clone());
        }
        seen.insert(name.clone());
        names.push(name);
    }
    if !repeated.is_empty() {
        notes.push(message!("told repeated column names apart as {}", quoted_list(repeated)));
    }
    Heading { names, named: true, ..Heading::numbered(0, "line") }
}
