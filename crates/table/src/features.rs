//! Decides from the training rows how each column becomes features.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::{
    Encoding, Examples, Notes, Result, Table, Targets,
    cells::unnamed,
    encoding::{Column, Role},
    fail,
    levels::{Level, count_levels},
    names,
    number::is_whole,
    table::{FEW_VALUES, Kind, MOST_WORDS, Origin, distinct},
    wording::{count, grouped, list, quote},
};

/// The commonest levels of a column that get a feature each, unless the user asks for the column by name.
const MOST_LEVELS: usize = 1000;
const IDENTIFIER_ENDINGS: [&str; 5] = ["id", "uuid", "guid", "key", "아이디"];
const COUNTER_NAMES: [&str; 24] = [
    "",
    "index",
    "idx",
    "row",
    "rownames",
    "rowname",
    "rownumber",
    "rownum",
    "rowid",
    "no",
    "nr",
    "num",
    "number",
    "sno",
    "srno",
    "slno",
    "serial",
    "serialno",
    "obs",
    "record",
    "unnamed0",
    "번호",
    "순번",
    "연번",
];
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

impl Table {
    /// Whether a column counts the rows or identifies them, by its values and by its name.
    pub(crate) fn is_counter(&self, column: usize) -> bool {
        let (words, rows) = (names::words(self.name(column)), self.cells.rows());
        let nameless = self.origin == Origin::Delimited && column == 0 && self.name(0) == unnamed(0);
        let numbers = self.numbers(column);
        let mostly_distinct = || {
            numbers.clone().all(is_whole)
                && distinct(numbers.clone().take(10_000), rows.min(10_000) * 9 / 10).is_none()
        };
        let counts_up = || {
            numbers.clone().zip(numbers.clone().skip(1)).filter(|(a, b)| *b == a + 1.0).count() * 10
                >= (rows - 1) * 9
        };
        let ends_like_one = words.last().is_some_and(|last| IDENTIFIER_ENDINGS.contains(&last.as_str()));
        if ends_like_one || words.iter().any(|word| word == "id") || (nameless && self.heading.named) {
            return mostly_distinct();
        }
        let joined = words.concat();
        match COUNTER_NAMES.contains(&joined.as_str()) || joined.ends_with("id") || joined.ends_with("번호")
        {
            true => {
                mostly_distinct()
                    && (counts_up() || matches!(&*joined, "index" | "unnamed0" | "rownames" | "rowid"))
            }
            false => {
                nameless
                    && rows >= FEW_VALUES
                    && numbers.clone().next().is_some_and(|first| first == 0.0 || first == 1.0)
                    && counts_up()
            }
        }
    }
}

/// `2024-03-01`, `1/3/24 10:00`, `1 Mar 2024`.
fn is_date(text: &str) -> bool {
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
fn unusable(levels: &[Level]) -> Option<&'static str> {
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

impl Examples {
    /// Learns which columns to use, their levels and what fills their gaps, from `training_rows` or from all.
    pub fn learn_encoding(&self, training_rows: Option<&[u32]>, notes: &mut Notes) -> Result<Encoding> {
        let table = &self.table;
        let chosen = training_rows.map_or(self.rows(), <[u32]>::len);
        let rows = (0..chosen).map(|index| training_rows.map_or(index, |rows| rows[index] as usize));
        let means = table.means(training_rows, self.weights.as_deref())?;
        let mut roles = Vec::new();
        for (column, &mean) in means.iter().enumerate() {
            roles.push(self.role(column, mean, rows.clone(), notes)?);
        }
        // With nothing else to go by, a column that runs 1, 2, 3 … must be the feature.
        if !roles.iter().any(Role::is_feature)
            && let Some(column) =
                roles.iter().position(|role| *role == Role::left_out("a row counter or identifier"))
            && !names::words(table.name(column)).contains(&"id".into())
        {
            roles[column] = Role::Number { fill: means[column], unit: None };
        }
        self.report(&roles, notes);
        if !roles.iter().any(Role::is_feature) {
            fail!("no column is left to predict from; --keep brings one back");
        }
        let columns = roles
            .into_iter()
            .zip(&table.heading.names)
            .map(|(role, name)| Column { name: name.clone(), role });
        let mut columns: Vec<Column> = columns.collect();
        while columns.last().is_some() && table.is_void(columns.len() - 1) {
            columns.pop();
        }
        Ok(Encoding { named: table.heading.named, columns })
    }

    fn role(
        &self,
        column: usize,
        mean: Option<f64>,
        rows: impl Iterator<Item = usize>,
        notes: &mut Notes,
    ) -> Result<Role> {
        let (table, facts) = (&self.table, &self.table.columns[column]);
        if self.target_columns.binary_search(&column).is_ok() {
            return Ok(Role::Target { unit: facts.unit.clone() });
        } else if self.weight_column == Some(column) {
            return Ok(Role::Weight);
        } else if self.dropped.binary_search(&column).is_ok() {
            return Ok(Role::left_out("dropped"));
        }
        let insisted = facts.categorical || self.kept.binary_search(&column).is_ok();
        let name = || quote(table.name(column));
        // Without a name, a counter may be the time in a series. Only among classes does it give the label away.
        let may_be_time = !table.heading.named && matches!(self.targets, Targets::Values { .. });
        let kind = match table.kind(column) {
            // Ticket and account numbers, a few of which have letters.
            Err(_) if !insisted && table.is_counter(column) => return Ok(Role::left_out("identifiers")),
            kind => kind?,
        };
        match kind {
            Kind::Numbers if !insisted && !may_be_time && table.is_counter(column) => {
                return Ok(Role::left_out("a row counter or identifier"));
            }
            Kind::Numbers if mean.is_some() => {
                return Ok(Role::Number { fill: mean, unit: facts.unit.clone() });
            }
            Kind::Numbers | Kind::Empty => return Ok(Role::left_out("empty")),
            Kind::Text if facts.overflow.is_none() => {}
            Kind::Text if insisted => {
                fail!("{} has more than the limit of {} categories", name(), grouped(MOST_WORDS))
            }
            Kind::Text => return Ok(Role::left_out("identifiers")),
        }
        let mut remarks = Vec::new();
        let (mut levels, missing) =
            count_levels(table, column, kind, rows.map(|row| table.cells.get(row, column)), &mut remarks);
        let uninformative = match levels.len() {
            0 => Some("empty"),
            1 if missing == 0 && !insisted => Some("the same in every row"),
            _ => None,
        };
        if let Some(reason) = unusable(&levels).filter(|_| !insisted).or(uninformative) {
            return Ok(Role::left_out(reason));
        }
        notes.append(&mut remarks);
        if levels.len() > MOST_LEVELS && !insisted {
            let all = count(levels.len(), "value");
            notes.push(format!(
                "encoded only the commonest {} of the {all} in {}; --keep encodes all",
                grouped(MOST_LEVELS),
                name()
            ));
            let mut ranked: Vec<usize> = (0..levels.len()).collect();
            ranked.sort_by_key(|&index| Reverse(levels[index].count));
            ranked[MOST_LEVELS..].iter().for_each(|&index| levels[index].count = 0);
            levels.retain(|level| level.count > 0);
        }
        Ok(Role::Category {
            levels: levels.into_iter().map(|level| level.name).collect(),
            missing: missing > 0,
        })
    }

    fn report(&self, roles: &[Role], notes: &mut Notes) {
        let (mut encoded, mut units, mut left_out) = (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (column, role) in roles.iter().enumerate() {
            let name = || quote(self.table.name(column));
            match role {
                Role::Category { levels, missing } => {
                    let gaps = if *missing { " and missing" } else { "" };
                    encoded.push(format!("{} ({}{gaps})", name(), count(levels.len(), "value")));
                }
                Role::Number { unit: Some(unit), .. } | Role::Target { unit: Some(unit) } => {
                    units.push(format!("{} in {}", quote(unit), name()));
                }
                Role::LeftOut { reason } if reason != "dropped" && !self.table.is_void(column) => {
                    left_out.entry(reason).or_default().push(name());
                }
                _ => {}
            }
        }
        for (reason, names) in left_out {
            let advice = if reason == "empty" { "" } else { "; --keep overrules that" };
            notes.push(format!("left out {} as {reason}{advice}", list(names)));
        }
        if !units.is_empty() {
            notes.push(format!("read the numbers beside {}; --categorical overrules that", list(units)));
        }
        if !encoded.is_empty() {
            notes.push(format!("one-hot encoded {}", list(encoded)));
        }
    }
}
