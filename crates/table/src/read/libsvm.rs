//! LIBSVM's sparse format: `label index:value index:value …`, where an absent value is 0.

use std::ops::Range;

use super::{
    cells::{Cells, Heading, Word},
    format::{Format, Markers, Meaning},
    number::Decimal,
    text::{Chunk, Text, lines, whole_lines},
};
use crate::{Memory, Result, Setting, SparseRows, error::fail, wording::quote};

/// What a feature's name and weights take, at the least.
const BYTES_PER_FEATURE: u64 = 128;

/// How a file's indices become features.
#[derive(Clone, Copy)]
pub(crate) struct Numbering {
    /// The index of the first feature.
    pub base: u64,
    /// How many features a model takes. In training, there is one for each index.
    pub features: Option<u64>,
    /// Whether the user gave the base.
    pub is_given: bool,
}

fn tokens(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let data = &line[..memchr::memchr(b'#', line).unwrap_or(line.len())];
    data.split(u8::is_ascii_whitespace).filter(|token| !token.is_empty() && !token.starts_with(b"qid:"))
}

fn pair(token: &[u8]) -> Option<(u64, f64)> {
    let (index, value) = token.split_at(token.iter().position(|&byte| byte == b':')?);
    let digit =
        |index: u64, byte: &u8| index.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into());
    Some((
        index.iter().try_fold(0, digit).filter(|_| !index.is_empty())?,
        fast_float2::parse(&value[1..]).ok()?,
    ))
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
fn for_each_row(chunk: &Chunk, mut visit: impl FnMut(u64, &str, &[(u64, f64)]) -> Result<()>) -> Result<()> {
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
        visit(line, &label, &pairs)?;
    }
    Ok(())
}

/// Reads until an index shows the base, for a model of so many `features`. Returns it, and the chunks that were read.
pub(crate) fn find_base(
    text: &mut Text,
    chunk_bytes: usize,
    features: u64,
    memory: Memory,
) -> Result<(u64, Vec<Chunk>)> {
    let (mut chunks, mut held) = (Vec::new(), 0);
    while let Some(chunk) = text.chunk(chunk_bytes, whole_lines)? {
        let (mut has_zero, mut has_last) = (false, false);
        for_each_row(&chunk, |_, _, pairs| {
            has_zero |= pairs.first().is_some_and(|pair| pair.0 == 0);
            has_last |= pairs.last().is_some_and(|pair| pair.0 >= features);
            Ok(())
        })?;
        held += chunk.text.len() as u64;
        chunks.push(chunk);
        if has_zero || has_last {
            return Ok((u64::from(!has_zero), chunks));
        } else if held > memory.0 / 4 {
            break;
        }
    }
    fail!("the indices may count from 0 or from 1, since neither 0 nor {features} is among them; say which with ";
        Setting::IndexBase)
}

pub(crate) fn parse(chunk: &Chunk, numbering: Numbering, missing: &Markers, memory: Memory) -> Result<Cells> {
    let (Numbering { base, features, is_given }, mut cells, mut sparse) =
        (numbering, Cells::new(1), SparseRows::default());
    let format = Format { decimal: Some(Decimal::Point), ..Format::default() };
    let mut labels = foldhash::HashMap::default();
    for_each_row(chunk, |line, label, pairs| {
        cells.set_line(cells.rows(), line);
        let label = match format.meaning(label, missing) {
            Meaning::Number(number) => number,
            meaning => {
                let new = |text: &String| Word { text: text.clone(), meaning, column: 0, line, count: 0 };
                cells.count_word(&mut labels, label.to_owned(), new)
            }
        };
        cells.values.push(label);
        if let (None, Some(&(highest, _))) = (features, pairs.last()) {
            let job = || format!("features up to index {highest}, which is on line {line}");
            memory.check(highest.saturating_mul(BYTES_PER_FEATURE), job)?;
            if highest >= u32::MAX.into() {
                fail!("line {line}: index {highest} is over the limit of {}", u32::MAX - 1);
            }
        }
        for &(index, value) in pairs {
            match (index.checked_sub(base), features) {
                (None, None) => fail!("line {line}: there is an index 0, but "; Setting::IndexBase, " is 1"),
                (None, _) if !is_given => {
                    fail!("line {line}: there is an index 0, but the model's first feature was taken to be 1; give ";
                    Setting::IndexBase, " 0 if this file counts from 0, or 1 to ignore that index")
                }
                (Some(column), _) if features.is_none_or(|features| column < features) => {
                    sparse.push(column as usize, value)
                }
                _ => cells.ignored_values += 1,
            }
        }
        sparse.end_row();
        Ok(())
    })?;
    Ok(Cells { sparse: Some(sparse), ..cells })
}
