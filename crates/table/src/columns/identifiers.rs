//! Recognises columns that name their rows instead of describing them: counters, identifiers, dates and free text.

use super::{
    levels::Level,
    table::{FEW_VALUES, Origin, Table, distinct},
};
use crate::read::{cells::unnamed, names, number::is_whole};

const IDENTIFIER_ENDINGS: [&str; 5] = ["id", "uuid", "guid", "key", "아이디"];
const COUNTER_NAMES: &str = "index idx row rownames rowname rownumber rownum rowid no nr num number sno srno slno \
                             serial serialno obs record instant seq sequence unnamed0 번호 순번 연번";
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Whether a column counts the rows or identifies them, by its values and by its name.
pub(crate) fn is_counter(table: &Table, column: usize) -> bool {
    let (words, rows) = (names::words(table.name(column)), table.cells.rows());
    let nameless = table.origin == Origin::Delimited && column == 0 && table.name(0) == unnamed(0);
    let numbers = table.numbers(column);
    let mostly_distinct = || {
        numbers.clone().all(is_whole)
            && distinct(numbers.clone().take(10_000), rows.min(10_000) * 9 / 10).is_none()
    };
    let counts_up = || {
        numbers.clone().zip(numbers.clone().skip(1)).filter(|(a, b)| *b == a + 1.0).count() * 10
            >= (rows - 1) * 9
    };
    let ends_like_one = words.last().is_some_and(|last| IDENTIFIER_ENDINGS.contains(&last.as_str()));
    if ends_like_one || words.iter().any(|word| word == "id") || (nameless && table.heading.named) {
        return mostly_distinct();
    }
    let joined = words.concat();
    let is_listed = joined.is_empty() || COUNTER_NAMES.split(' ').any(|name| name == joined);
    let is_numbering =
        words.last().is_some_and(|last| ["no", "nr", "num", "number"].contains(&last.as_str()));
    if is_listed
        || (is_numbering && column == 0 && rows >= FEW_VALUES)
        || joined.ends_with("id")
        || joined.ends_with("번호")
    {
        return mostly_distinct()
            && (counts_up() || matches!(&*joined, "index" | "unnamed0" | "rownames" | "rowid"));
    }
    nameless && rows >= FEW_VALUES && matches!(numbers.clone().next(), Some(0.0 | 1.0)) && counts_up()
}

/// `2024-03-01`, `1/3/24 10:00`, `1 Mar 2024`.
pub(crate) fn is_date(text: &str) -> bool {
    let parts: Vec<&str> =
        text.split(['-', '/', '.', ' ', ',', 'T']).filter(|part| !part.is_empty()).take(3).collect();
    let digits = |part: &str, lengths: &[usize]| {
        lengths.contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    let small = |part: &str| {
        digits(part, &[1, 2]) || MONTHS.iter().any(|month| part.to_lowercase().starts_with(month))
    };
    match parts[..] {
        [first, middle, last] => {
            small(middle)
                && ((digits(first, &[4]) && small(last))
                    || (small(first) && (digits(last, &[4]) || (digits(last, &[2]) && text.contains('/')))))
        }
        _ => false,
    }
}

/// Why a column of text would teach a model nothing that holds for new rows.
pub(crate) fn unusable(levels: &[Level]) -> Option<&'static str> {
    let cells: usize = levels.iter().map(|level| level.count).sum();
    let spaces: usize = levels.iter().map(|level| level.name.matches(' ').count()).sum();
    let (many, wordy) = (levels.len() > FEW_VALUES, spaces >= 4 * levels.len());
    let seldom_repeated = (many && 2 * levels.len() > cells) || (levels.len() == cells && cells > 5);
    if levels.len() > 2 && levels.iter().all(|level| is_date(&level.name)) {
        Some("dates")
    } else if wordy && (seldom_repeated || (many && 10 * levels.len() > cells)) {
        Some("free text")
    } else {
        seldom_repeated.then_some("identifiers")
    }
}
