//! NumPy's `.npy` format: a header that is a Python dictionary, then the raw array.

use std::{ops::Range, sync::LazyLock};

use bytemuck::Pod;
use half::f16;
use monolayer_core::{Float, transpose};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar as Kind};

use super::{
    cells::{Cells, Word},
    format::{Format, Markers},
    whole::WholeFile,
};
use crate::{
    Result,
    error::fail,
    wording::{grouped, quote},
};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";

/// Every f16, by its bits. Looking one up is faster than converting it alone.
static WIDENED_F16: LazyLock<Vec<f32>> =
    LazyLock::new(|| (0..=u16::MAX).map(|bits| f16::from_bits(bits).to_f32()).collect());

/// A matrix in a `.npy` file. A vector is one column, and axes after the second are flattened.
pub struct Array {
    file: WholeFile,
    /// The offset of the values.
    start: usize,
    kind: Kind,
    size: usize,
    big_endian: bool,
    column_major: bool,
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
}

impl Array {
    pub(crate) fn parse(file: WholeFile) -> Result<Self> {
        let mut data = file.as_ref();
        let Ok(header) = NpyHeader::from_reader(&mut data) else {
            fail!("the .npy header is truncated or damaged")
        };
        let DType::Plain(dtype) = header.dtype() else {
            fail!("the array has named fields; save a plain matrix of numbers")
        };
        let (kind, size) = match (dtype.type_char(), dtype.num_bytes()) {
            (kind @ (Kind::Float | Kind::Int | Kind::Uint | Kind::Bool), Some(size @ ..=8))
            | (kind @ (Kind::ByteStr | Kind::UnicodeStr), Some(size @ 1..)) => (kind, size),
            (Kind::Object, _) => {
                fail!("the array holds Python objects; convert it with .astype(float) or .astype(str)")
            }
            _ => fail!(
                "the array has type {}; use floats of up to 64 bits, or integers",
                quote(&dtype.to_string())
            ),
        };
        let shape: Vec<usize> =
            header.shape().iter().map(|&axis| axis.try_into().unwrap_or(usize::MAX)).collect();
        let [rows, ref axes @ ..] = shape[..] else { fail!("the array is a single value, not a matrix") };
        let is_fortran = header.order() == Order::Fortran;
        if is_fortran && axes.len() > 1 {
            fail!("the array has {} axes in Fortran order; reshape it to rows × features", shape.len());
        }
        let columns = axes.iter().fold(1usize, |product, &axis| product.saturating_mul(axis));
        if rows == 0 || columns == 0 {
            fail!("the array is empty: its shape is {shape:?}");
        }
        let (needed, present) = (rows.saturating_mul(columns).saturating_mul(size), data.len());
        if present < needed {
            let (needed, present) = (grouped(needed), grouped(present));
            fail!(
                "the file is truncated: an array of shape {shape:?} takes {needed} bytes, and {present} are there"
            );
        }
        if present > needed {
            fail!("{} bytes follow the array; save one array to a file", grouped(present - needed));
        }
        let (start, big_endian) = (file.as_ref().len() - present, dtype.endianness() == Endianness::Big);
        let column_major = is_fortran && rows > 1 && columns > 1;
        Ok(Self { file, start, kind, size, big_endian, column_major, rows, columns })
    }

    fn bytes(&self) -> &[u8] {
        &self.file.as_ref()[self.start..]
    }

    /// Whether the values are f32, f16 or bytes, which f32 holds exactly.
    pub fn is_narrow(&self) -> bool {
        self.size == 1 || (self.kind == Kind::Float && self.size <= 4)
    }

    /// The bytes that a value takes in the file.
    pub fn value_size(&self) -> usize {
        self.size
    }

    pub(crate) fn is_integer(&self) -> bool {
        matches!(self.kind, Kind::Int | Kind::Uint)
    }

    /// Whether the values are strings, which only labels may be.
    pub fn is_text(&self) -> bool {
        matches!(self.kind, Kind::UnicodeStr | Kind::ByteStr)
    }

    /// The rows where they lie, if the file holds them in row order as `T`.
    pub fn in_place<T: Float + Pod>(&self) -> Option<&[T]> {
        let native = self.big_endian == cfg!(target_endian = "big");
        let usable = self.kind == Kind::Float && self.size == size_of::<T>() && native && !self.column_major;
        bytemuck::try_cast_slice(self.bytes()).ok().filter(|_| usable)
    }

    /// A row-major copy of some rows of an array of numbers.
    pub fn convert<T: Float>(&self, rows: Range<usize>) -> Vec<T> {
        match (self.kind, self.size) {
            (Kind::Float, 2) => {
                let widened = &WIDENED_F16[..1 << 16];
                self.gather(rows, |raw| f64::from(widened[usize::from(u16::from_le_bytes(raw))]))
            }
            (Kind::Float, 4) => self.gather(rows, |raw| f64::from(f32::from_le_bytes(raw))),
            (Kind::Float, 8) => self.gather(rows, f64::from_le_bytes),
            (Kind::Int, 1) => self.gather(rows, |raw| f64::from(i8::from_le_bytes(raw))),
            (Kind::Int, 2) => self.gather(rows, |raw| f64::from(i16::from_le_bytes(raw))),
            (Kind::Int, 4) => self.gather(rows, |raw| f64::from(i32::from_le_bytes(raw))),
            (Kind::Int, 8) => self.gather(rows, |raw| i64::from_le_bytes(raw) as f64),
            (Kind::Uint | Kind::Bool, 1) => self.gather(rows, |[byte]| f64::from(byte)),
            (Kind::Uint, 2) => self.gather(rows, |raw| f64::from(u16::from_le_bytes(raw))),
            (Kind::Uint, 4) => self.gather(rows, |raw| f64::from(u32::from_le_bytes(raw))),
            (Kind::Uint, 8) => self.gather(rows, |raw| u64::from_le_bytes(raw) as f64),
            _ => panic!("an array of text has no numbers"),
        }
    }

    fn gather<T: Float, const N: usize>(&self, rows: Range<usize>, value: impl Fn([u8; N]) -> f64) -> Vec<T> {
        let stored = self.bytes().as_chunks::<N>().0;
        let read = |raw: [u8; N]| {
            T::narrow(value(if self.big_endian { std::array::from_fn(|at| raw[N - 1 - at]) } else { raw }))
        };
        if !self.column_major {
            return stored[rows.start * self.columns..rows.end * self.columns]
                .iter()
                .map(|&raw| read(raw))
                .collect();
        }
        let mut matrix = vec![T::ZERO; rows.len() * self.columns];
        transpose(|column| &stored[column * self.rows + rows.start..], self.columns, read, &mut matrix);
        matrix
    }

    /// A string, or the digits of a 64-bit integer.
    fn text(&self, row: usize, column: usize) -> String {
        let index = if self.column_major { column * self.rows + row } else { row * self.columns + column };
        let raw = &self.bytes()[index * self.size..][..self.size];
        let code = if self.big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let long = || {
            let from_bytes = if self.big_endian { u64::from_be_bytes } else { u64::from_le_bytes };
            from_bytes(raw.try_into().expect("an integer of eight bytes"))
        };
        let text: String = match self.kind {
            Kind::Int => long().cast_signed().to_string(),
            Kind::Uint => long().to_string(),
            Kind::ByteStr => String::from_utf8_lossy(raw).into(),
            _ => {
                raw.as_chunks().0.iter().map(|&raw| char::from_u32(code(raw)).unwrap_or('\u{fffd}')).collect()
            }
        };
        text.trim_end_matches('\0').trim().to_owned()
    }

    pub(crate) fn cells(&self, rows: Range<usize>, missing: &Markers) -> Cells {
        let (mut cells, mut known, first) = (Cells::new(self.columns), Default::default(), rows.start);
        cells.set_line(0, first as u64 + 1);
        let mut values =
            if self.is_text() { vec![f64::NAN; rows.len() * self.columns] } else { self.convert(rows) };
        // Beyond 2⁵³, neighbouring integers become one float, and only their digits tell labels apart.
        let exact_below =
            if self.is_integer() { (1_u64 << f64::MANTISSA_DIGITS) as f64 } else { f64::INFINITY };
        let is_plain = |cell: f64| cell.abs() < exact_below && !missing.has_number(cell, None);
        for (at, cell) in values.iter_mut().enumerate().filter(|(_, cell)| !is_plain(**cell)) {
            let (row, column) = (first + at / self.columns, at % self.columns);
            let is_long = self.is_integer() && cell.abs() >= exact_below;
            let text = if self.is_text() || is_long { self.text(row, column) } else { cell.to_string() };
            *cell = cells.count_word(&mut known, (column, text), |(_, text)| {
                let (meaning, line) = (Format::default().meaning(text, missing), row as u64 + 1);
                Word { text: text.clone(), meaning, column, line, count: 0 }
            });
        }
        Cells { values, ..cells }
    }
}

/// The header of a row-major array of NumPy type `descr`, such as `<f8`. Its length does not depend on the
/// shape, so it can be written again once the rows have been counted.
pub fn npy_header(descr: &str, shape: &[usize]) -> Vec<u8> {
    const LENGTH: u8 = 128 - 10;
    let axes: String = shape.iter().map(|axis| format!("{axis},")).collect();
    let dictionary = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({axes}), }}");
    [MAGIC, &[1, 0, LENGTH, 0], format!("{dictionary:<0$}\n", usize::from(LENGTH) - 1).as_bytes()].concat()
}
