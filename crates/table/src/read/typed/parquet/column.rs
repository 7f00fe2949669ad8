//! The values of a Parquet column, as numbers or as the texts that a CSV file would hold.

use std::hash::Hash;

use chrono::{DateTime, NaiveTime};
use foldhash::HashMap;
use half::f16;
use parquet::{
    basic::{ConvertedType as Converted, LogicalType, TimeUnit, Type as Physical},
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::DataType,
    errors::{ParquetError, Result},
    schema::types::ColumnDescriptor,
};

use crate::read::typed::batch::{Holds, Values};

/// From here on, whole numbers keep their digits, since neighbours may be the same float.
const LONG: u128 = 1_000_000_000_000_000;
const NANOSECONDS_IN_SECOND: i128 = 1_000_000_000;

/// What a column's stored values stand for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Logical {
    Number,
    Unsigned,
    Half,
    Decimal {
        places: i32,
    },
    /// Since 1970, in units of so many nanoseconds.
    Instant {
        unit: i128,
    },
    TimeOfDay {
        unit: i128,
    },
    Uuid,
    Text,
}

impl Logical {
    pub fn of(column: &ColumnDescriptor) -> Self {
        let nanoseconds = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1000,
            TimeUnit::NANOS => 1,
        };
        match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
            (Some(LogicalType::Timestamp(time)), ..) => Self::Instant { unit: nanoseconds(&time.unit) },
            (Some(LogicalType::Time(time)), ..) => Self::TimeOfDay { unit: nanoseconds(&time.unit) },
            (Some(LogicalType::Float16), ..) => Self::Half,
            (Some(LogicalType::Uuid), ..) => Self::Uuid,
            (_, Converted::DECIMAL, _) => Self::Decimal { places: column.type_scale() },
            (_, Converted::DATE, _) => Self::Instant { unit: 86_400 * NANOSECONDS_IN_SECOND },
            (_, Converted::TIMESTAMP_MILLIS, _) => Self::Instant { unit: 1_000_000 },
            (_, Converted::TIMESTAMP_MICROS, _) | (.., Physical::INT96) => Self::Instant { unit: 1000 },
            (_, Converted::TIME_MILLIS, _) => Self::TimeOfDay { unit: 1_000_000 },
            (_, Converted::TIME_MICROS, _) => Self::TimeOfDay { unit: 1000 },
            (_, Converted::UINT_32 | Converted::UINT_64, _) => Self::Unsigned,
            (.., Physical::INT32 | Physical::INT64 | Physical::FLOAT | Physical::DOUBLE) => Self::Number,
            _ => Self::Text,
        }
    }

    pub fn holds(self) -> Holds {
        match self {
            Self::Number | Self::Unsigned | Self::Half | Self::Decimal { .. } => Holds::Numbers,
            _ => Holds::Texts,
        }
    }
}

/// Reads one column of one row group.
pub(super) struct Decoder {
    reader: ColumnReader,
    logical: Logical,
    presence: Presence,
}

/// Which rows of the last batch have a value.
struct Presence {
    is_optional: bool,
    /// 0 for a null.
    levels: Vec<i16>,
}

impl Decoder {
    pub fn new(reader: ColumnReader, logical: Logical, column: &ColumnDescriptor) -> Self {
        Self {
            reader,
            logical,
            presence: Presence { is_optional: column.max_def_level() > 0, levels: Vec::new() },
        }
    }

    pub fn read(&mut self, rows: usize) -> Result<Values<'static>> {
        let (presence, logical) = (&mut self.presence, self.logical);
        let is_unsigned = logical == Logical::Unsigned;
        let values = match &mut self.reader {
            ColumnReader::DoubleColumnReader(reader) => Values::Numbers(presence.read(reader, rows)?.into()),
            ColumnReader::FloatColumnReader(reader) => {
                Values::Numbers(presence.read(reader, rows)?.into_iter().map(f64::from).collect())
            }
            ColumnReader::BoolColumnReader(reader) => {
                interned(presence.read(reader, rows)?.into_iter(), |flag| {
                    if flag { "True" } else { "False" }.into()
                })
            }
            ColumnReader::Int32ColumnReader(reader) => {
                let widen = |&raw: &i32| if is_unsigned { raw.cast_unsigned().into() } else { raw.into() };
                integers(presence.read(reader, rows)?.iter().map(widen), logical)
            }
            ColumnReader::Int64ColumnReader(reader) => {
                let widen = |&raw: &i64| if is_unsigned { raw.cast_unsigned().into() } else { raw.into() };
                integers(presence.read(reader, rows)?.iter().map(widen), logical)
            }
            ColumnReader::Int96ColumnReader(reader) => {
                integers(presence.read(reader, rows)?.iter().map(|raw| raw.to_micros().into()), logical)
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                byte_strings(presence.read(reader, rows)?.iter().map(|raw| raw.data()), logical)?
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                byte_strings(presence.read(reader, rows)?.iter().map(|raw| raw.data()), logical)?
            }
        };
        Ok(match values {
            Values::Numbers(numbers) => {
                Values::Numbers(presence.spread(numbers.into_owned(), f64::NAN).into())
            }
            Values::Texts { codes, texts } => {
                Values::Texts { codes: presence.spread(codes.into_owned(), -1).into(), texts }
            }
        })
    }
}

impl Presence {
    /// The values of the next rows, without the nulls.
    fn read<T: DataType>(&mut self, reader: &mut ColumnReaderImpl<T>, rows: usize) -> Result<Vec<T::T>> {
        let mut values = Vec::with_capacity(rows);
        self.levels.clear();
        let (read, ..) =
            reader.read_records(rows, self.is_optional.then_some(&mut self.levels), None, &mut values)?;
        match read == rows && self.levels.iter().fold(0, |all, level| all | level) & !1 == 0 {
            true => Ok(values),
            false => Err(ParquetError::General("a column lacks some of its rows".into())),
        }
    }

    /// Puts the nulls back.
    fn spread<T: Copy>(&self, values: Vec<T>, null: T) -> Vec<T> {
        if values.len() >= self.levels.len() {
            return values;
        }
        let mut values = values.into_iter();
        self.levels
            .iter()
            .map(|&level| if level == 0 { null } else { values.next().unwrap_or(null) })
            .collect()
    }
}

/// Spells each different value once.
fn interned<T: Copy + Eq + Hash>(
    values: impl Iterator<Item = T>,
    spell: impl Fn(T) -> String,
) -> Values<'static> {
    let (mut known, mut texts) = (HashMap::default(), Vec::new());
    let code = |value| {
        *known.entry(value).or_insert_with(|| {
            texts.push(spell(value));
            texts.len() as i32 - 1
        })
    };
    Values::Texts { codes: values.map(code).collect(), texts: texts.into() }
}

fn integers(values: impl Iterator<Item = i128> + Clone, logical: Logical) -> Values<'static> {
    let are_short = || values.clone().all(|value| value.unsigned_abs() < LONG);
    match logical {
        Logical::Instant { unit } => interned(values, |value| instant(value * unit, false)),
        Logical::TimeOfDay { unit } => interned(values, |value| instant(value * unit, true)),
        // Both are exact in f64, so the division rounds once.
        Logical::Decimal { places: places @ 1..=18 } if are_short() => {
            let divisor = 10_u64.pow(places as u32) as f64;
            Values::Numbers(values.map(|value| value as i64 as f64 / divisor).collect())
        }
        Logical::Decimal { places: places @ 1.. } => Values::Numbers(
            values.map(|value| format!("{value}e-{places}").parse().expect("a number")).collect(),
        ),
        _ if are_short() => Values::Numbers(values.map(|value| value as i64 as f64).collect()),
        _ => interned(values, |value| value.to_string()),
    }
}

/// As in ISO 8601, in UTC if the column has a time zone. Midnight is only a date.
fn instant(nanoseconds: i128, is_time_of_day: bool) -> String {
    let seconds = nanoseconds.div_euclid(NANOSECONDS_IN_SECOND).try_into().unwrap_or(i64::MAX);
    match DateTime::from_timestamp(seconds, nanoseconds.rem_euclid(NANOSECONDS_IN_SECOND) as u32) {
        Some(instant) if is_time_of_day => instant.time().to_string(),
        Some(instant) if instant.time() == NaiveTime::MIN => instant.date_naive().to_string(),
        Some(instant) => instant.naive_utc().to_string(),
        // Databases have such a date for "for ever".
        None => if nanoseconds < 0 { "0000-01-01" } else { "9999-12-31" }.into(),
    }
}

fn byte_strings<'a>(values: impl Iterator<Item = &'a [u8]>, logical: Logical) -> Result<Values<'static>> {
    Ok(match logical {
        Logical::Half => {
            let widen = |raw: &[u8]| raw.try_into().map_or(f64::NAN, |raw| f16::from_le_bytes(raw).to_f64());
            Values::Numbers(values.map(widen).collect())
        }
        Logical::Decimal { .. } => {
            let integer = |raw: &[u8]| {
                let sign = -i128::from(raw.first()? >> 7);
                raw.iter().try_fold(sign, |high, &low| Some(high.checked_mul(256)? | i128::from(low)))
            };
            let values: Option<Vec<i128>> = values.map(integer).collect();
            let values =
                values.ok_or_else(|| ParquetError::General("a decimal has over 38 digits".into()))?;
            integers(values.iter().copied(), logical)
        }
        Logical::Uuid => interned(values, |raw| {
            let dash = |at| if [4, 6, 8, 10].contains(&at) { "-" } else { "" };
            raw.iter().enumerate().map(|(at, byte)| format!("{}{byte:02x}", dash(at))).collect()
        }),
        _ => interned(values, |raw| {
            str::from_utf8(raw).map_or_else(|_| raw.escape_ascii().to_string(), Into::into)
        }),
    })
}
