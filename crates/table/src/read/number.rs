//! What the text of one cell means.

use std::{borrow::Cow, str::FromStr};

use unicode_normalization::UnicodeNormalization;

use crate::{Error, Result, error::fail};

const MISSING: [&str; 13] =
    ["", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "?", "NULL", "null"];
const PLACEHOLDERS: [&str; 12] =
    ["none", "null", "na", "n/a", "n.a.", "nan", "-nan", "\\n", "-", "--", "–", "."];
const CURRENCIES: [char; 7] = ['$', '€', '£', '¥', '₩', '₹', '¤'];
const LONGEST_UNIT: usize = 8;

/// The mark between a number's whole part and its fraction. The other one may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl FromStr for Decimal {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => fail!("expected point or comma"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Meaning {
    Number(f64),
    Missing,
    /// Missing among numbers, but a word like any other among words: `None`, `-`.
    Placeholder,
    /// `1,234` where nothing shows which mark is the decimal one.
    Ambiguous,
    Infinite,
    Text,
}

/// How a column's cells are written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Format {
    pub decimal: Option<Decimal>,
    /// What stands beside each number: `kg`, `$`, `%`.
    pub unit: Option<String>,
    /// Numbers keep their spelling, since they may be codes.
    pub verbatim: bool,
    /// Nothing reads the column.
    pub skipped: bool,
}

impl Format {
    pub fn meaning(&self, text: &str, also_missing: &[String]) -> Meaning {
        if MISSING.contains(&text) || also_missing.iter().any(|marker| marker == text) {
            return Meaning::Missing;
        }
        let unit = self.unit.as_deref().filter(|unit| text.contains(unit));
        let digits =
            unit.map_or(Cow::Borrowed(text), |unit| text.replacen(unit, "", 1).trim().to_owned().into());
        let value = match (readings(&digits), self.decimal) {
            ([Some(point), Some(comma)], None) if point != comma => return Meaning::Ambiguous,
            ([point, comma], Some(Decimal::Comma)) => comma.or(point),
            ([point, comma], _) => point.or(comma),
        };
        let is_any = |word: &str, words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
        match value {
            Some(value) if !value.is_finite() => Meaning::Infinite,
            Some(value) => Meaning::Number(if unit == Some("%") { value / 100.0 } else { value }),
            None if is_any(text, &PLACEHOLDERS) => Meaning::Placeholder,
            None if is_any(text.trim_start_matches(['+', '-']), &["inf", "infinity", "∞"]) => {
                Meaning::Infinite
            }
            None => Meaning::Text,
        }
    }
}

/// The value of `text` if the decimal mark is a point, and if it is a comma.
pub(crate) fn readings(text: &str) -> [Option<f64>; 2] {
    if text.as_bytes().first().is_none_or(u8::is_ascii_alphabetic) {
        return [None, None];
    }
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return [fast_float2::parse(text).ok(); 2];
    }
    let text: Cow<str> = match text.is_ascii() {
        true => text.into(),
        // Full-width digits and no-break spaces have ASCII twins. So do powers and fractions, which must not pass.
        false if text.chars().any(|c| c.is_numeric() && !matches!(c, '0'..='9' | '０'..='９')) => {
            return [None, None];
        }
        false => text.nfkc().collect::<String>().replace(['−', '–'], "-").replace('’', "'").into(),
    };
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let (sign, unsigned) = match bracketed.or(text.strip_prefix('-')).or(text.strip_suffix('-')) {
        Some(unsigned) => (-1.0, unsigned),
        None => (1.0, text.strip_prefix('+').unwrap_or(&text)),
    };
    [('.', ','), (',', '.')].map(|(mark, group)| Some(sign * magnitude(unsigned, mark, group)?))
}

fn magnitude(text: &str, mark: char, group: char) -> Option<f64> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || first == mark) {
        return None;
    }
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let separators = [group, ' ', '\''];
    if !whole.contains(separators) {
        return match mark {
            '.' => fast_float2::parse(text).ok(),
            _ => fast_float2::parse(text.replace(mark, ".")).ok(),
        };
    }
    let mut groups = whole.split(separators);
    let first = groups.next()?;
    let is_grouped = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && groups.all(|digits| digits.len() == 3 && digits.bytes().all(|byte| byte.is_ascii_digit()));
    is_grouped.then(|| fast_float2::parse(format!("{}.{fraction}", whole.replace(separators, ""))).ok())?
}

pub(crate) fn is_number(text: &str) -> bool {
    readings(text) != [None, None]
}

/// The unit in `12 kg`, `5%` or `-$3.50`.
pub(crate) fn unit_of(text: &str) -> Option<&str> {
    let unit = match text.trim_start_matches(['-', '(']).matches(CURRENCIES).next() {
        Some(currency) => currency,
        None => text[text.rfind(|letter: char| letter.is_ascii_digit())? + 1..].trim(),
    };
    let plausible = unit.starts_with(|first: char| !first.is_ascii_punctuation() || "%$".contains(first));
    (plausible && unit.chars().count() <= LONGEST_UNIT && is_number(text.replacen(unit, "", 1).trim()))
        .then_some(unit)
}

/// Whether reading `text` as a number would lose what sets it apart as a code: `007`, or 16 digits.
pub(crate) fn is_code(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
        && (text.len() > 15 || (text.len() > 1 && text.starts_with('0')))
}

/// The one spelling of a number that serves as a label or category.
pub(crate) fn canonical(number: f64) -> String {
    (number + 0.0).to_string()
}

pub(crate) fn is_whole(number: f64) -> bool {
    number.fract() == 0.0
}
