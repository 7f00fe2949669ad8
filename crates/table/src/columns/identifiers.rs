//! Recognises columns that name their rows instead of describing them: counters, identifiers, dates and free text.

use foldhash::HashSet;

use super::{
    levels::Level,
    table::{FEW_VALUES, Origin, Table, distinct},
    words::gaps,
};
use crate::read::{
    cells::{unnamed, word_index},
    format::Meaning,
    names,
    number::is_whole,
};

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

fn seldom_repeat(values: usize, cells: usize) -> bool {
    (values > FEW_VALUES && 2 * values > cells) || (values == cells && cells > 5)
}

/// Whether some cells of a column are sentences, few of them the same.
pub(crate) fn is_free_text(table: &Table, column: usize, cells: impl Iterator<Item = f64>) -> bool {
    if !table.words(column).any(|word| gaps(&word.text) >= 4) {
        return false;
    }
    let present: Vec<u64> =
        cells.filter(|&cell| table.cells.meaning(cell) != Meaning::Missing).map(f64::to_bits).collect();
    let (cells, seen) = (present.len(), present.into_iter().collect::<HashSet<u64>>());
    let texts = seen
        .iter()
        .filter_map(|&bits| word_index(f64::from_bits(bits)))
        .map(|index| &table.cells.words[index].text);
    let (values, gaps) = (seen.len(), texts.map(|text| gaps(text)).sum::<usize>());
    let are_many = table.columns[column].overflow.is_some() || (values > FEW_VALUES && 10 * values > cells);
    gaps >= 4 * values && (are_many || seldom_repeat(values, cells))
}

/// Why a column's levels would teach a model nothing that holds for new rows.
pub(crate) fn unusable(levels: &[Level]) -> Option<&'static str> {
    if levels.len() > 2 && levels.iter().all(|level| is_date(&level.name)) {
        return Some("dates");
    }
    seldom_repeat(levels.len(), levels.iter().map(|level| level.count).sum()).then_some("identifiers")
}
