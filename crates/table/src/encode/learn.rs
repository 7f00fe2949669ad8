//! Decides from the training rows how each column becomes features.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    encoding::{CONSTANT, Column, DROPPED, EMPTY, Encoding, FILE_FORMAT, Role},
    means::means,
    vocabulary::Vocabulary,
};
use crate::{
    Notes, Result, Setting, Table, Targets,
    columns::{
        identifiers::{is_counter, is_free_text, unusable},
        levels::count_levels,
        roles::Assignment,
        table::{Kind, MOST_WORDS},
    },
    error::fail,
    message::message,
    read::{
        format::Format,
        names,
        number::{is_padded, is_whole},
    },
    wording::{count, grouped, list, quote},
};

/// The commonest levels of a column that get a feature each, unless the user asks for the column by name.
const MOST_LEVELS: usize = 1000;
const FREE_TEXT: &str = "free text";
const NO_TERMS: &str = "texts that share no word";

/// Whether a column that was left out for `reason` could help a model. Whole sentences as categories cannot.
fn is_worth_keeping(reason: &str) -> bool {
    ![DROPPED, EMPTY, FREE_TEXT, NO_TERMS, CONSTANT].contains(&reason)
}

/// A table with the rows that an encoding is learnt from.
pub(crate) struct Training<'a> {
    pub table: &'a Table,
    pub assignment: &'a Assignment,
    pub targets: &'a Targets,
    /// All, if absent.
    pub rows: Option<&'a [u32]>,
}

impl Training<'_> {
    pub fn learn_encoding(&self, weights: Option<&[f64]>, notes: &mut Notes) -> Result<Encoding> {
        let (table, means) = (self.table, means(self.table, self.rows, weights)?);
        let roles = means.iter().enumerate().map(|(column, &mean)| self.role(column, mean, notes));
        let mut roles = roles.collect::<Result<Vec<_>>>()?;
        if !roles.iter().any(Role::is_feature) {
            for (column, role) in
                roles.iter_mut().enumerate().filter(|(_, role)| **role == Role::left_out(FREE_TEXT))
            {
                if table.columns[column].overflow.is_some() {
                    fail!("{} has over {} texts; give it to ", quote(table.name(column)), grouped(MOST_WORDS); Setting::Text);
                }
                *role = self.text(column)?;
            }
        }
        // With nothing else to go by, a column that runs 1, 2, 3 … must be the feature.
        if !roles.iter().any(Role::is_feature)
            && let Some(column) =
                roles.iter().position(|role| *role == Role::left_out("a row counter or identifier"))
            && !names::words(table.name(column)).contains(&"id".into())
        {
            roles[column] = Role::Number { fill: means[column] };
        }
        self.report(&roles, notes);
        if !roles.iter().any(Role::is_feature) && table.indices.is_empty() {
            if roles.iter().any(|role| matches!(role, Role::LeftOut { reason } if is_worth_keeping(reason))) {
                fail!("no column is left to predict from; "; Setting::Keep, " brings one back");
            }
            fail!("no column is left to predict from");
        }
        let column = |(index, role): (usize, Role)| {
            let is_read = !matches!(role, Role::LeftOut { .. });
            let format = if is_read { table.columns[index].format.clone() } else { Format::default() };
            Column { name: table.name(index).to_owned(), role, format }
        };
        let mut columns: Vec<Column> = roles.into_iter().enumerate().map(column).collect();
        while columns.last().is_some() && table.is_padding(columns.len() - 1) {
            columns.pop();
        }
        Ok(Encoding {
            indices: table.indices.clone(),
            format: Some(FILE_FORMAT),
            missing: table.missing.texts.clone(),
            named: table.heading.named,
            columns,
        })
    }

    fn cells(&self, column: usize) -> impl ExactSizeIterator<Item = f64> {
        let rows = self.rows.map_or(self.table.cells.rows(), <[u32]>::len);
        (0..rows).map(move |at| self.table.cells.get(self.rows.map_or(at, |rows| rows[at] as usize), column))
    }

    fn text(&self, column: usize) -> Result<Role> {
        let texts: Vec<_> = self.cells(column).map(|cell| self.table.cells.prose(cell)).collect();
        let vocabulary = Vocabulary::learn(&texts, self.table.memory, self.table.threads)?;
        Ok(if vocabulary.terms.is_empty() { Role::left_out(NO_TERMS) } else { Role::Text(vocabulary) })
    }

    fn role(&self, column: usize, mean: Option<f64>, notes: &mut Notes) -> Result<Role> {
        let (table, facts) = (self.table, &self.table.columns[column]);
        if self.assignment.targets.binary_search(&column).is_ok() {
            return Ok(Role::Target);
        } else if self.assignment.weights == Some(column) {
            return Ok(Role::Weight);
        } else if self.assignment.exposure == Some(column) {
            return Ok(Role::Exposure);
        } else if self.assignment.offset == Some(column) {
            return Ok(Role::Offset);
        } else if self.assignment.dropped.binary_search(&column).is_ok() || table.groups == Some(column) {
            return Ok(Role::left_out(DROPPED));
        }
        table.heading.check_flat(column, message!(", or use "; Setting::Drop))?;
        if facts.is_text {
            return self.text(column);
        }
        let forced = facts.categorical || self.assignment.kept.binary_search(&column).is_ok();
        let name = || quote(table.name(column));
        // Without a name, a counter may be the time in a series. Only among classes does it give the label away.
        let may_be_time = !table.heading.named && matches!(self.targets, Targets::Values { .. });
        let kind = match table.kind(column) {
            // Ticket and account numbers, a few of which have letters.
            Err(_) if !forced && is_counter(table, column) => return Ok(Role::left_out("identifiers")),
            kind => kind?,
        };
        let padded = table.words(column).find(|word| is_padded(&word.text));
        let code = padded.filter(|_| kind == Kind::Numbers && !forced && table.numbers(column).all(is_whole));
        match kind {
            Kind::Numbers if !forced && !may_be_time && is_counter(table, column) => {
                return Ok(Role::left_out("a row counter or identifier"));
            }
            Kind::Numbers if code.is_some() => {
                notes.push(message!("took the numbers in {} for codes, since {} is padded; ", name(), quote(code.map_or("", |word| &word.text));
                    Setting::Keep, " reads them as quantities"));
                if facts.words.len() >= MOST_WORDS {
                    return Ok(Role::left_out("identifiers"));
                }
            }
            Kind::Numbers if mean.is_some() => {
                return Ok(Role::Number { fill: mean });
            }
            Kind::Numbers | Kind::Empty => return Ok(Role::left_out(EMPTY)),
            Kind::Text if !forced && is_free_text(table, column, self.cells(column)) => {
                return Ok(Role::left_out(FREE_TEXT));
            }
            Kind::Text if facts.overflow.is_none() => {}
            Kind::Text if forced => {
                fail!("{} has more than the limit of {} categories", name(), grouped(MOST_WORDS))
            }
            Kind::Text => return Ok(Role::left_out("identifiers")),
        }
        let mut level_notes = Vec::new();
        let (mut levels, missing) = count_levels(table, column, kind, self.cells(column), &mut level_notes);
        let uninformative = match levels.len() {
            0 => Some(EMPTY),
            1 if missing == 0 && !forced => Some(CONSTANT),
            _ => None,
        };
        if let Some(reason) = unusable(&levels).filter(|_| !forced).or(uninformative) {
            return Ok(Role::left_out(reason));
        }
        notes.append(&mut level_notes);
        if levels.len() > MOST_LEVELS && !forced {
            let (most, all) = (grouped(MOST_LEVELS), count(levels.len(), "value"));
            notes.push(message!("encoded only the commonest {most} of the {all} in {}; ", name();
                Setting::Keep, " encodes all"));
            let mut ranked: Vec<usize> = (0..levels.len()).collect();
            ranked.sort_by_key(|&index| Reverse(levels[index].count));
            ranked[MOST_LEVELS..].iter().for_each(|&index| levels[index].count = 0);
            levels.retain(|level| level.count > 0);
        }
        let levels = levels.into_iter().map(|level| level.name).collect();
        Ok(Role::Category { levels, missing: missing > 0 })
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
                Role::Text(vocabulary) => {
                    let terms = grouped(vocabulary.terms.len());
                    notes
                        .push(message!("made tf-idf features of {terms} words and word pairs in {}", name()));
                }
                Role::Number { .. } | Role::Target => {
                    let unit = self.table.columns[column].format.unit.as_ref();
                    units.extend(unit.map(|unit| format!("{} in {}", quote(unit), name())));
                }
                Role::LeftOut { reason } if reason != DROPPED && !self.table.is_padding(column) => {
                    left_out.entry(reason).or_default().push(name());
                }
                _ => {}
            }
        }
        for (reason, names) in left_out {
            let note = message!("left out {} as {reason}", list(names));
            notes.push(match reason.as_str() {
                FREE_TEXT => note.then("; ").then(Setting::Text).then(" makes features of its words"),
                reason if is_worth_keeping(reason) => note.overruled_by(Setting::Keep),
                _ => note,
            });
        }
        if !units.is_empty() {
            notes
                .push(message!("read the numbers beside {}", list(units)).overruled_by(Setting::Categorical));
        }
        if !encoded.is_empty() {
            notes.push(message!("one-hot encoded {}", list(encoded)));
        }
    }
}
