//! The ways in which a number may be written.

use std::{borrow::Cow, str::FromStr};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::{Error, Result, error::fail};

const CURRENCIES: [char; 7] = ['$', '€', '£', '¥', '₩', '₹', '¤'];
const LONGEST_UNIT: usize = 8;

/// The mark between a number's whole part and its fraction. The other one may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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

/// The value of `text` if the decimal mark is a point, and if it is a comma.
pub(crate) fn readings(text: &str) -> [Option<f64>; 2] {
    // A number has at most one letter, that of its exponent.
    let has_letters = || text.bytes().filter(u8::is_ascii_alphabetic).nth(1).is_some();
    if text.as_bytes().first().is_none_or(u8::is_ascii_alphabetic) || has_letters() {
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
    let (first, rest) = whole.split_once(separators)?;
    let (mut groups, is_digits) =
        (rest.rsplit(separators), |text: &str| text.bytes().all(|byte| byte.is_ascii_digit()));
    let last = groups.next()?;
    // India groups all but the last three digits in twos.
    let in_groups_of = |size: usize| {
        (1..=size).contains(&first.len())
            && groups.clone().all(|digits| digits.len() == size && is_digits(digits))
    };
    let is_grouped =
        !first.starts_with('0') && last.len() == 3 && is_digits(last) && (in_groups_of(3) || in_groups_of(2));
    is_grouped.then(|| fast_float2::parse(format!("{}.{fraction}", whole.replace(separators, ""))).ok())?
}

pub(crate) fn is_number(text: &str) -> bool {
    readings(text) != [None, None]
}

/// The unit in `12 kg`, `5%` or `-$3.50`.
pub(crate) fn unit_of(text: &str) -> Option<&str> {
    // Prose need not be searched to its end.
    if text.bytes().filter(u8::is_ascii_alphabetic).nth(LONGEST_UNIT + 1).is_some() {
        return None;
    }
    let unit = match text.trim_start_matches(['-', '(']).matches(CURRENCIES).next() {
        Some(currency) => currency,
        None => text[text.rfind(|letter: char| letter.is_ascii_digit())? + 1..].trim(),
    };
    let plausible = unit.starts_with(|first: char| !first.is_ascii_punctuation() || "%$".contains(first));
    let digits = text.replacen(unit, "", 1);
    let is_amount = is_number(digits.trim()) || (digits.trim() == "-" && is_currency(unit));
    (plausible && unit.chars().count() <= LONGEST_UNIT && is_amount).then_some(unit)
}

pub(crate) fn is_currency(unit: &str) -> bool {
    unit.starts_with(CURRENCIES)
}

/// `<1`, `≥ 5`, `3+`.
pub(crate) fn is_bound(text: &str) -> bool {
    let digits = text.trim_start_matches(['<', '>', '≤', '≥', '=', '~']).trim_end_matches('+');
    digits.len() < text.len() && is_number(digits.trim())
}

/// `007`.
pub(crate) fn is_padded(text: &str) -> bool {
    text.len() > 1 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether reading `text` as a number would lose what sets it apart as a code: padding, or 16 digits.
pub(crate) fn is_code(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    is_padded(text) || (digits.len() > 15 && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The one spelling of a number that serves as a label or category.
pub(crate) fn canonical(number: f64) -> String {
    (number + 0.0).to_string()
}

pub(crate) fn is_whole(number: f64) -> bool {
    number.fract() == 0.0
}
