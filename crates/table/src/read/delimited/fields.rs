//! Splits delimited text into fields.
//!
//! A CSV library would copy every field before its number is parsed, would not see a quote that follows a
//! space, and would let an unclosed quote swallow the rest of the file without a word.

use std::borrow::Cow;

use memchr::{memchr, memchr3};

use crate::read::text::{count_lines, whole_lines};

/// As a delimiter, any run of spaces and tabs.
pub(crate) const BLANKS: u8 = b' ';

/// How Excel saves 0 in its Accounting format. A dash that someone typed there has one space after it.
const ACCOUNTING_ZERO: &[u8] = b" -   ";

pub(crate) struct Field<'a> {
    /// Without its quotes and the space around it.
    pub text: Cow<'a, [u8]>,
    pub quoted: bool,
    /// The quote never closes, or text follows it.
    pub malformed: bool,
}

impl<'a> Field<'a> {
    pub fn into_text(self) -> Cow<'a, str> {
        match self.text {
            Cow::Borrowed(text) => as_text(text).into(),
            Cow::Owned(text) => as_text(&text).to_owned().into(),
        }
    }
}

/// A position in delimited text.
pub(crate) struct Fields<'a> {
    pub rest: &'a [u8],
    pub line: u64,
    pub delimiter: u8,
}

impl<'a> Fields<'a> {
    /// Reads a field and stops before the delimiter or line end that follows it.
    pub fn field(&mut self) -> Field<'a> {
        if let Some(rest) = self.rest.strip_prefix(ACCOUNTING_ZERO)
            && b",;\t".contains(&self.delimiter)
            && rest.first().is_none_or(|next| [self.delimiter, b'\n', b'\r'].contains(next))
        {
            self.rest = rest;
            return Field { text: b"0".into(), quoted: false, malformed: false };
        }
        self.skip_blanks();
        let Some(inside) = self.rest.strip_prefix(b"\"") else {
            return Field { text: trimmed(self.bare()).into(), quoted: false, malformed: false };
        };
        let closing = closing_quote(inside);
        let content = &inside[..closing.unwrap_or(inside.len())];
        self.rest = &inside[closing.map_or(inside.len(), |at| at + 1)..];
        let mut text = Cow::Borrowed(if content == ACCOUNTING_ZERO { &b"0"[..] } else { trimmed(content) });
        if content.iter().any(|byte| matches!(byte, b'"' | b'\n' | b'\r')) {
            self.line += count_lines(content);
            text = cleaned(as_text(&text)).replace("\"\"", "\"").into_bytes().into();
        }
        Field { text, quoted: true, malformed: closing.is_none() || !self.bare().trim_ascii().is_empty() }
    }

    /// Steps over what ends a field. True if the record has another.
    pub fn advance(&mut self) -> bool {
        if self.delimiter == BLANKS {
            self.skip_blanks();
        }
        match self.rest {
            [] => false,
            [b'\r', b'\n', rest @ ..] | [b'\r' | b'\n', rest @ ..] => {
                (self.rest, self.line) = (rest, self.line + 1);
                false
            }
            _ => {
                self.rest = &self.rest[usize::from(self.delimiter != BLANKS)..];
                true
            }
        }
    }

    fn bare(&mut self) -> &'a [u8] {
        let end = match self.delimiter {
            BLANKS => self.rest.iter().position(|byte| b" \t\r\n".contains(byte)),
            delimiter => memchr3(delimiter, b'\n', b'\r', self.rest),
        };
        let (field, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        field
    }

    fn skip_blanks(&mut self) {
        let blanks = self.rest.iter().take_while(|&&byte| is_blank(byte, self.delimiter)).count();
        self.rest = &self.rest[blanks..];
    }
}

fn is_blank(byte: u8, delimiter: u8) -> bool {
    byte == b' ' || (byte == b'\t' && delimiter != b'\t')
}

/// Text is valid UTF-8 and is cut at ASCII bytes only, so a field is valid too.
pub(crate) fn as_text(field: &[u8]) -> &str {
    str::from_utf8(field).unwrap_or_default()
}

/// A text as it would be read from between quotes.
pub(crate) fn cleaned(text: &str) -> Cow<'_, str> {
    let text = as_text(trimmed(text.as_bytes()));
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

fn trimmed(field: &[u8]) -> &[u8] {
    if [field.first(), field.last()].iter().flatten().all(|byte| byte.is_ascii_graphic()) {
        return field;
    }
    let is_padding = |letter: char| letter.is_whitespace() || "\0\x1a\u{feff}\u{200b}".contains(letter);
    as_text(field).trim_matches(is_padding).as_bytes()
}

/// Where a quoted field ends; two quotes in a row stand for one.
fn closing_quote(inside: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr(b'"', &inside[at..])?;
        if inside.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// The length of the complete records in `text`: up to its last line end outside quotes.
pub(crate) fn whole_records(text: &[u8], delimiter: u8) -> usize {
    // A quote that follows text and ends a line leaves no field open, whether it closes one or not. That spares
    // a walk over every quote of a file that has them around each cell.
    let lines = whole_lines(text);
    if let [.., before, b'"'] = text[..lines].trim_ascii_end()
        && before.is_ascii_alphanumeric()
    {
        return lines;
    }
    let (mut length, mut at) = (0, 0);
    loop {
        let quote = memchr(b'"', &text[at..]).map(|offset| at + offset);
        let before = &text[at..quote.unwrap_or(text.len())];
        if let lines @ 1.. = whole_lines(before) {
            length = at + lines;
        }
        let Some(quote) = quote else { return length };
        let previous = text[..quote].iter().rfind(|&&byte| delimiter == BLANKS || !is_blank(byte, delimiter));
        at = quote + 1;
        if previous.is_none_or(|&byte| [delimiter, b'\n', b'\r'].contains(&byte) || is_blank(byte, delimiter))
        {
            let Some(closing) = closing_quote(&text[at..]) else { return length };
            at += closing + 1;
        }
    }
}
