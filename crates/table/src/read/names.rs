//! Finds columns by name.

use unicode_normalization::UnicodeNormalization;

use crate::{
    Result,
    error::fail,
    wording::{count, quote, quoted_list},
};

/// A name without its case, spaces and word separators, which differ between exports of one table.
pub(crate) fn normalised(name: &str) -> String {
    name.nfkc()
        .flat_map(char::to_lowercase)
        .filter(|letter| !letter.is_whitespace() && !"_-.".contains(*letter))
        .collect()
}

/// The column that an option refers to, by its name or its number from 1.
pub(crate) fn find(names: &[String], wanted: &str) -> Result<usize> {
    let wanted = wanted.trim();
    if let Some(column) = names.iter().position(|name| name == wanted) {
        return Ok(column);
    }
    match wanted.parse::<usize>() {
        Ok(number) if (1..=names.len()).contains(&number) => return Ok(number - 1),
        Ok(number) => fail!(
            "there is no column {number}: the file has {}, counted from 1",
            count(names.len(), "column")
        ),
        Err(_) => {}
    }
    let key = normalised(wanted);
    match (0..names.len()).filter(|&column| normalised(&names[column]) == key).collect::<Vec<_>>()[..] {
        [column] => Ok(column),
        _ => {
            let hint = nearest(names.iter(), wanted)
                .unwrap_or_else(|| format!("the columns are {}", quoted_list(names)));
            fail!("there is no column {}; {hint}", quote(wanted))
        }
    }
}

/// The columns that some options refer to. Each is a name, or a list with commas.
pub(crate) fn find_all(names: &[String], lists: &[String]) -> Result<Vec<usize>> {
    let mut columns = Vec::new();
    for list in lists {
        match find(names, list) {
            Ok(column) => columns.push(column),
            Err(_) => {
                columns.extend(list.split(',').map(|name| find(names, name)).collect::<Result<Vec<_>>>()?)
            }
        }
    }
    columns.sort_unstable();
    columns.dedup();
    Ok(columns)
}

/// A question that suggests the nearest of `names`, if one is near.
pub(crate) fn nearest<'a>(names: impl Iterator<Item = &'a String>, wanted: &str) -> Option<String> {
    let key = normalised(wanted);
    let scored = names.map(|name| (strsim::jaro_winkler(&normalised(name), &key), name));
    let (likeness, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness >= 0.8).then(|| format!("did you mean {}?", quote(name)))
}

/// The lower-case words of a name: `PassengerId` and `passenger_id` give the same two.
pub(crate) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    // `IDpol`
    let after_id = name.strip_prefix("ID").filter(|rest| rest.starts_with(char::is_lowercase));
    spaced.extend(after_id.map(|_| "id "));
    for letter in after_id.unwrap_or(name).chars() {
        if letter.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
        previous = letter;
    }
    spaced
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}
