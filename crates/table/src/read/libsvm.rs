//! LIBSVM's sparse format: `label index:value index:value …`, where an absent value is 0.

use std::ops::Range;

use super::{
    cells::{Cells, Heading, Word},
    format::{Format, Markers, Meaning},
    number::Decimal,
    text::{Chunk, lines},
};
use crate::{Result, error::fail, wording::quote};

fn tokens(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let data = &line[..memchr::memchr(b'#', line).unwrap_or(line.len())];
    data.split(u8::is_ascii_whitespace).filter(|token| !token.is_empty() && !token.starts_with(b"qid:"))
}

fn pair(token: &[u8]) -> Option<(u64, f64)> {
    let (index, value) = token.split_at(token.iter().position(|&byte| byte == b':')?);
    Some((str::from_utf8(index).ok()?.parse().ok()?, fast_float2::parse(&value[1..]).ok()?))
}

/// Whether the first line with more than a label holds nothing else but pairs.
pub(crate) fn recognises(head: &[u8]) -> bool {
    let mut rows = lines(head).map(|(line, _)| tokens(line).collect::<Vec<_>>());
    rows.find(|row| row.len() > 1 || row.iter().any(|token| fast_float2::parse::<f64, _>(token).is_err()))
        .is_some_and(|row| {
            let pairs = row.iter().filter(|token| pair(token).is_some()).count();
            pairs > 0 && 2 * pairs >= row.len() && !row[0].contains(&b';')
        })
}

/// The label column, then a column for each index.
pub(crate) fn heading(indices: Range<u64>) -> Heading {
    let names = ["label".to_owned()].into_iter().chain(indices.map(|index| index.to_string())).collect();
    Heading { names, named: true, ..Heading::numbered(0, "line") }
}

/// Calls `visit` with the line, label and pairs of each row.
fn for_each_row(chunk: &Chunk, mut visit: impl FnMut(u64, &str, &[(u64, f64)])) -> Result<()> {
    let mut pairs = Vec::new();
    for (line, (text, _)) in (chunk.line..).zip(lines(&chunk.text)) {
        let mut tokens = tokens(text).peekable();
        if tokens.peek().is_none() {
            continue;
        }
        let label =
            String::from_utf8_lossy(tokens.next_if(|token| !token.contains(&b':')).unwrap_or_default());
        if label.contains(',') {
            fail!("line {line}: the row has several labels, {}, and a model takes one", quote(&label));
        }
        pairs.clear();
        for token in tokens {
            match pair(token) {
                Some(pair) if pair.1.is_finite() => pairs.push(pair),
                _ => fail!(
                    "line {line}: {} is not index:value with a finite value",
                    quote(&String::from_utf8_lossy(token))
                ),
            }
        }
        pairs.sort_unstable_by_key(|pair| pair.0);
        if let Some(twins) = pairs.windows(2).find(|twins| twins[0].0 == twins[1].0) {
            fail!("line {line}: index {} stands twice", twins[0].0);
        }
        visit(line, &label, &pairs);
    }
    Ok(())
}

/// The size of the matrix that some chunks describe.
#[derive(Default)]
pub(crate) struct Extent {
    pub rows: u64,
    pub from_zero: bool,
    /// The highest index and its line.
    pub highest: (u64, u64),
}

impl Extent {
    pub fn of(chunk: &Chunk) -> Result<Self> {
        let mut extent = Self::default();
        for_each_row(chunk, |line, _, pairs| {
            let from_zero = pairs.first().is_some_and(|pair| pair.0 == 0);
            extent.add(Self { rows: 1, from_zero, highest: (pairs.last().map_or(0, |pair| pair.0), line) });
        })?;
        Ok(extent)
    }

    pub fn add(&mut self, later: Self) {
        self.rows += later.rows;
        self.from_zero |= later.from_zero;
        if later.highest.0 > self.highest.0 {
            self.highest = later.highest;
        }
    }

    pub fn indices(&self) -> Range<u64> {
        u64::from(!self.from_zero)..self.highest.0.saturating_add(1)
    }
}

pub(crate) fn parse(chunk: &Chunk, indices: &Range<u64>, missing: &Markers) -> Result<Cells> {
    let mut cells = Cells::new(1 + (indices.end - indices.start) as usize);
    let format = Format { decimal: Some(Decimal::Point), ..Format::default() };
    let mut labels = foldhash::HashMap::default();
    for_each_row(chunk, |line, label, pairs| {
        let start = cells.values.len();
        cells.set_line(cells.rows(), line);
        cells.values.resize(start + cells.width, 0.0);
        cells.values[start] = match format.meaning(label, missing) {
            Meaning::Number(number) => number,
            meaning => {
                let new = |text: &String| Word { text: text.clone(), meaning, column: 0, line, count: 0 };
                cells.count_word(&mut labels, label.to_owned(), new)
            }
        };
        for &(index, value) in pairs {
            match indices.contains(&index) {
                true => cells.values[start + 1 + (index - indices.start) as usize] = value,
                false => cells.ignored_values += 1,
            }
        }
    })?;
    Ok(cells)
}
