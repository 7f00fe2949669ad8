//! NumPy's `.npy` format: a header that is a Python dictionary, then the raw array.

use std::{fs::File, io::Read, ops::Range};

use bytemuck::Pod;
use memmap2::Mmap;

use crate::{
    Memory, Result,
    cells::{Cells, Word, word_cell},
    fail,
    number::{Format, Meaning},
    source::Stream,
    wording::{bytes, grouped, quote},
};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// Rows converted at a time, so that a column-major array is transposed within the cache.
const TILE_ROWS: usize = 64;

/// A float type that an array can be read as.
pub trait Element: Pod + Send + Sync {
    /// The nearest value.
    fn from_f64(value: f64) -> Self;
}

impl Element for f32 {
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Element for f64 {
    fn from_f64(value: f64) -> Self {
        value
    }
}

/// A matrix in a `.npy` file. A vector is one column, and axes after the second are flattened.
pub struct Array {
    file: Box<dyn AsRef<[u8]> + Send + Sync>,
    data: Range<usize>,
    /// NumPy's letter for the type: `f`, `i`, `u`, `b`, or `U` and `S` for text.
    kind: u8,
    size: usize,
    big_endian: bool,
    column_major: bool,
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
}

impl Array {
    #[allow(unsafe_code)]
    pub(crate) fn map(file: &File) -> Result<Self> {
        // SAFETY: the map is read-only and every bit pattern is a valid number. As with any mapped file,
        // another process must not change it meanwhile; the manual says so.
        let map = unsafe { Mmap::map(file) }?;
        Self::parse(Box::new(map))
    }

    pub(crate) fn read(mut stream: Stream, memory: Memory) -> Result<Self> {
        const STEP: usize = 1 << 20;
        let mut file = Vec::new();
        loop {
            let total = file.len() + STEP;
            memory.reserve(&mut file, total, || {
                "a .npy that is piped or gzipped, and so cannot be mapped".into()
            })?;
            if stream.by_ref().take(STEP as u64).read_to_end(&mut file)? < STEP {
                return Self::parse(Box::new(file));
            }
        }
    }

    fn parse(file: Box<dyn AsRef<[u8]> + Send + Sync>) -> Result<Self> {
        let all = (*file).as_ref();
        let Some((header, start)) = header(all) else { fail!("the .npy header is truncated or damaged") };
        if entry(header, "descr", "[", "]").is_some() {
            fail!("the array has named fields; save a plain matrix of numbers");
        }
        let shape: Option<Vec<usize>> = entry(header, "shape", "(", ")").and_then(|axes| {
            axes.split(',')
                .map(str::trim)
                .filter(|axis| !axis.is_empty())
                .map(|axis| axis.parse().ok())
                .collect()
        });
        let order = ["True", "False"].map(|answer| entry(header, "fortran_order", answer, "").is_some());
        let (Some(descr), Some(shape), true) =
            (entry(header, "descr", "'", "'"), shape, order[0] || order[1])
        else {
            fail!("the .npy header is damaged: {}", quote(header.trim()));
        };
        let (kind, size) =
            match (descr.as_bytes().get(1), descr.get(2..).and_then(|size| size.parse::<u32>().ok())) {
                (Some(&kind @ b'f'), Some(size @ (2 | 4 | 8)))
                | (Some(&kind @ (b'i' | b'u')), Some(size @ (1 | 2 | 4 | 8)))
                | (Some(&kind @ b'b'), Some(size @ 1))
                | (Some(&kind @ b'S'), Some(size @ 1..)) => (kind, size as usize),
                (Some(b'U'), Some(letters @ 1..)) => (b'U', 4 * letters as usize),
                (Some(b'O'), _) => {
                    fail!("the array holds Python objects; convert it with .astype(float) or .astype(str)")
                }
                _ => fail!("the array has type {}; use floats of up to 64 bits, or integers", quote(descr)),
            };
        let [rows, ref axes @ ..] = shape[..] else { fail!("the array is a single value, not a matrix") };
        if order[0] && axes.len() > 1 {
            fail!("the array has {} axes in Fortran order; reshape it to rows × features", shape.len());
        }
        let columns = axes.iter().fold(1usize, |product, &axis| product.saturating_mul(axis));
        if rows == 0 || columns == 0 {
            fail!("the array is empty: its shape is {shape:?}");
        }
        let (needed, present) = (rows.saturating_mul(columns).saturating_mul(size), all.len() - start);
        if present < needed {
            let (needed, present) = (grouped(needed), grouped(present));
            fail!(
                "the file is truncated: an array of shape {shape:?} takes {needed} bytes, and {present} are there"
            );
        }
        if present > needed {
            fail!("{} follow the array; save one array to a file", bytes((present - needed) as u64));
        }
        let (big_endian, column_major) = (descr.starts_with('>'), order[0] && rows > 1 && columns > 1);
        Ok(Self { file, data: start..start + needed, kind, size, big_endian, column_major, rows, columns })
    }

    fn bytes(&self) -> &[u8] {
        &(*self.file).as_ref()[self.data.clone()]
    }

    /// Whether the values are f32, f16 or bytes, which f32 holds exactly.
    pub fn is_narrow(&self) -> bool {
        self.size == 1 || (self.kind == b'f' && self.size <= 4)
    }

    /// The bytes that a value takes in the file.
    pub fn value_size(&self) -> usize {
        self.size
    }

    pub(crate) fn is_integer(&self) -> bool {
        matches!(self.kind, b'i' | b'u')
    }

    /// Whether the values are strings, which only labels may be.
    pub fn is_text(&self) -> bool {
        matches!(self.kind, b'U' | b'S')
    }

    /// The rows where they lie, if the file holds them in row order as `T`.
    pub fn in_place<T: Element>(&self) -> Option<&[T]> {
        let native = self.big_endian == cfg!(target_endian = "big");
        let usable = self.kind == b'f' && self.size == size_of::<T>() && native && !self.column_major;
        bytemuck::try_cast_slice(self.bytes()).ok().filter(|_| usable)
    }

    /// A row-major copy of some rows of an array of numbers.
    pub fn convert<T: Element>(&self, rows: Range<usize>) -> Vec<T> {
        match (self.kind, self.size) {
            (b'f', 2) => self.gather(rows, |raw| f64::from(widen_half(u16::from_le_bytes(raw)))),
            (b'f', 4) => self.gather(rows, |raw| f64::from(f32::from_le_bytes(raw))),
            (b'f', 8) => self.gather(rows, f64::from_le_bytes),
            (b'i', 1) => self.gather(rows, |raw| f64::from(i8::from_le_bytes(raw))),
            (b'i', 2) => self.gather(rows, |raw| f64::from(i16::from_le_bytes(raw))),
            (b'i', 4) => self.gather(rows, |raw| f64::from(i32::from_le_bytes(raw))),
            (b'i', 8) => self.gather(rows, |raw| i64::from_le_bytes(raw) as f64),
            (b'u' | b'b', 1) => self.gather(rows, |[byte]| f64::from(byte)),
            (b'u', 2) => self.gather(rows, |raw| f64::from(u16::from_le_bytes(raw))),
            (b'u', 4) => self.gather(rows, |raw| f64::from(u32::from_le_bytes(raw))),
            (b'u', 8) => self.gather(rows, |raw| u64::from_le_bytes(raw) as f64),
            _ => panic!("an array of text has no numbers"),
        }
    }

    fn gather<T: Element, const N: usize>(
        &self,
        rows: Range<usize>,
        value: impl Fn([u8; N]) -> f64,
    ) -> Vec<T> {
        let stored = self.bytes().as_chunks::<N>().0;
        let read = |&raw: &[u8; N]| {
            T::from_f64(value(if self.big_endian { std::array::from_fn(|at| raw[N - 1 - at]) } else { raw }))
        };
        if !self.column_major {
            return stored[rows.start * self.columns..rows.end * self.columns].iter().map(read).collect();
        }
        let mut matrix = vec![T::zeroed(); rows.len() * self.columns];
        for (tile, first) in matrix.chunks_mut(TILE_ROWS * self.columns).zip(rows.step_by(TILE_ROWS)) {
            for column in 0..self.columns {
                let cells = tile[column..].iter_mut().step_by(self.columns);
                cells.zip(&stored[column * self.rows + first..]).for_each(|(cell, raw)| *cell = read(raw));
            }
        }
        matrix
    }

    fn text(&self, row: usize, column: usize) -> String {
        let index = if self.column_major { column * self.rows + row } else { row * self.columns + column };
        let raw = &self.bytes()[index * self.size..][..self.size];
        let code = if self.big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let text: String = match self.kind {
            b'S' => String::from_utf8_lossy(raw).into(),
            _ => {
                raw.as_chunks().0.iter().map(|&raw| char::from_u32(code(raw)).unwrap_or('\u{fffd}')).collect()
            }
        };
        text.trim_end_matches('\0').trim().to_owned()
    }

    pub(crate) fn cells(&self, rows: Range<usize>, missing: &[String]) -> Cells {
        let mut cells = Cells::new(self.columns);
        cells.set_line(0, rows.start as u64 + 1);
        let first = rows.start;
        cells.values =
            if self.is_text() { vec![f64::NAN; rows.len() * self.columns] } else { self.convert(rows) };
        let mut known = foldhash::HashMap::default();
        for (at, cell) in cells.values.iter_mut().enumerate().filter(|(_, cell)| !cell.is_finite()) {
            let (row, column) = (first + at / self.columns, at % self.columns);
            let text = if self.is_text() { self.text(row, column) } else { cell.to_string() };
            let index = *known.entry((column, text)).or_insert_with_key(|(_, text)| {
                let meaning: Meaning = Format::default().meaning(text, missing);
                cells.words.push(Word {
                    text: text.clone(),
                    meaning,
                    column,
                    line: row as u64 + 1,
                    count: 0,
                });
                cells.words.len() - 1
            });
            cells.words[index].count += 1;
            *cell = word_cell(index);
        }
        cells
    }
}

/// The header's text and the offset of the data.
fn header(file: &[u8]) -> Option<(&str, usize)> {
    let (start, length) = match *file.get(MAGIC.len()..)? {
        [1, _, a, b, ..] => (10, usize::from(u16::from_le_bytes([a, b]))),
        [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return None,
    };
    Some((str::from_utf8(file.get(start..start + length)?).ok()?, start + length))
}

fn entry<'a>(header: &'a str, key: &str, open: &str, close: &str) -> Option<&'a str> {
    let value = header.split_once(&format!("'{key}':"))?.1.trim_start().strip_prefix(open)?;
    Some(&value[..value.find(close)?])
}

fn widen_half(half: u16) -> f32 {
    let (sign, rest) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7fff) << 13);
    // Multiplying by 2^112 moves the exponent's bias from 15 to 127, and is exact for subnormals too.
    let finite = f32::from_bits(sign | rest) * f32::from_bits((127 + 112) << 23);
    if half & 0x7c00 == 0x7c00 { f32::from_bits(sign | rest | 0x7f80_0000) } else { finite }
}

/// The header of a row-major array of NumPy type `descr`, such as `<f8`. Its length does not depend on the
/// shape, so it can be written again once the rows have been counted.
pub fn npy_header(descr: &str, shape: &[usize]) -> Vec<u8> {
    const LENGTH: u8 = 128 - 10;
    let axes: String = shape.iter().map(|axis| format!("{axis},")).collect();
    let dictionary = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({axes}), }}");
    [MAGIC, &[1, 0, LENGTH, 0], format!("{dictionary:<0$}\n", usize::from(LENGTH) - 1).as_bytes()].concat()
}
