//! How names, counts and lists appear in messages.

const LONGEST_TEXT: usize = 60;
const LONGEST_LIST: usize = 8;

/// Text from a file, made safe for one line of a terminal and cut to `limit` characters.
pub fn printable(text: &str, limit: usize) -> String {
    let mut shown = String::new();
    for (index, letter) in text.chars().enumerate() {
        if index == limit {
            shown.pop();
            shown.push('…');
            break;
        }
        if letter.is_control() { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}

/// A name or cell in quotes.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", printable(text, LONGEST_TEXT))
}

/// The first few items, and how many more there are.
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(LONGEST_LIST).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {} more", grouped(more)),
    }
}

/// A [`list`] of quoted names.
pub fn quoted_list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    list(names.into_iter().map(|name| quote(name.as_ref())))
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 row`, `2 rows`, `3 classes`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(number))
}

/// A size in binary units.
pub fn bytes(size: u64) -> String {
    bytesize::ByteSize(size).display().iec().to_string()
}
