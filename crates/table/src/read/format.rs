//! The one way in which a column's cells are read, and what a cell then means.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::number::{Decimal, is_currency, readings};

const MISSING: [&str; 12] =
    ["NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "?", "NULL", "null"];
const PLACEHOLDERS: [&str; 12] =
    ["none", "null", "na", "n/a", "n.a.", "nan", "-nan", "\\n", "-", "--", "–", "."];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Meaning {
    Number(f64),
    Missing,
    /// Missing among numbers, but a word like any other among words: `None`, `-`.
    Placeholder,
    Misfit(Misfit),
    Text,
}

/// Why something like a number has no value in its column's format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Misfit {
    /// `1,234` where nothing shows which mark is the decimal one.
    Ambiguous,
    /// It is a number only with this mark, which is not the column's.
    OtherMark(Decimal),
    NoUnit,
    /// Zero or a gap.
    Dash,
    Infinite,
}

/// The user's spellings of a missing value. One that is a number stands for every spelling of that number.
#[derive(Clone, Debug, Default)]
pub(crate) struct Markers {
    pub texts: Vec<String>,
    numbers: Vec<[Option<f64>; 2]>,
}

impl Markers {
    pub fn new(texts: Vec<String>) -> Self {
        let numbers = texts.iter().map(|text| readings(text)).filter(|both| *both != [None, None]).collect();
        Self { texts, numbers }
    }

    pub fn has_numbers(&self) -> bool {
        !self.numbers.is_empty()
    }

    pub fn has_number(&self, number: f64, decimal: Option<Decimal>) -> bool {
        self.numbers.iter().any(|&[point, comma]| {
            Some(number) == if decimal == Some(Decimal::Comma) { comma.or(point) } else { point.or(comma) }
        })
    }
}

/// How a column's cells are written. The model stores it, and the defaults are how a file of format 1 reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Format {
    /// Absent if nothing has shown it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<Decimal>,
    /// What stands beside each number: `kg`, `$`, `%`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// A bare number other than 0 is refused, since it may be on another scale.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unit_required: bool,
    /// The numbers are written as in accounts, where a dash may stand for 0.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub accounting: bool,
    /// `NA` and its like are words, not gaps.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub literal: bool,
}

impl Format {
    pub fn set_unit(&mut self, unit: &str) {
        self.unit = Some(unit.to_owned());
        self.unit_required = !is_currency(unit);
        self.accounting |= is_currency(unit);
    }

    /// A cell without the column's unit, and that unit if it was there.
    pub fn split_unit<'a>(&self, text: &'a str) -> (Cow<'a, str>, Option<&str>) {
        let unit = self.unit.as_deref().filter(|unit| text.contains(unit));
        (unit.map_or(text.into(), |unit| text.replacen(unit, "", 1).trim().to_owned().into()), unit)
    }

    /// The only decimal mark with which `text` is a number.
    pub fn shown_mark(&self, text: &str) -> Option<Decimal> {
        match readings(&self.split_unit(text).0) {
            [Some(_), None] => Some(Decimal::Point),
            [None, Some(_)] => Some(Decimal::Comma),
            _ => None,
        }
    }

    pub fn meaning(&self, text: &str, missing: &Markers) -> Meaning {
        self.meaning_with(self.decimal, text, missing)
    }

    /// With `decimal` in place of the format's own mark.
    pub fn meaning_with(&self, decimal: Option<Decimal>, text: &str, missing: &Markers) -> Meaning {
        if text.is_empty()
            || (!self.literal && MISSING.contains(&text))
            || missing.texts.iter().any(|marker| marker == text)
        {
            return Meaning::Missing;
        }
        let (digits, unit) = self.split_unit(text);
        let value = match (readings(&digits), decimal) {
            ([Some(point), Some(comma)], None) if point != comma => {
                return Meaning::Misfit(Misfit::Ambiguous);
            }
            ([Some(_), None], Some(Decimal::Comma)) => {
                return Meaning::Misfit(Misfit::OtherMark(Decimal::Point));
            }
            ([None, Some(_)], Some(Decimal::Point)) => {
                return Meaning::Misfit(Misfit::OtherMark(Decimal::Comma));
            }
            ([_, comma], Some(Decimal::Comma)) => comma,
            ([point, comma], _) => point.or(comma),
        };
        let is_any = |word: &str, words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
        match value {
            Some(value) if missing.has_number(value, decimal) => Meaning::Missing,
            Some(value) if !value.is_finite() => Meaning::Misfit(Misfit::Infinite),
            Some(value) if self.unit_required && unit.is_none() && value != 0.0 => {
                Meaning::Misfit(Misfit::NoUnit)
            }
            Some(value) => Meaning::Number(if unit == Some("%") { value / 100.0 } else { value }),
            None if digits == "-" && unit.is_some_and(is_currency) => Meaning::Number(0.0),
            None if text == "-" && self.accounting => Meaning::Misfit(Misfit::Dash),
            None if is_any(text, &PLACEHOLDERS) => Meaning::Placeholder,
            None if is_any(text.trim_start_matches(['+', '-']), &["inf", "infinity", "∞"]) => {
                Meaning::Misfit(Misfit::Infinite)
            }
            None => Meaning::Text,
        }
    }
}
