//! How a file's columns become features. It is stored in the model, and applied alike in training and prediction.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::vocabulary::Vocabulary;
use crate::read::{cells::unnamed, format::Format};

/// The version of the model file that a new encoding needs.
pub(crate) const FILE_FORMAT: u64 = 2;

/// Reasons for leaving a column out.
pub(crate) const DROPPED: &str = "dropped";
pub(crate) const EMPTY: &str = "empty";
pub(crate) const CONSTANT: &str = "the same in every row";

/// What each column of the training file was used for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    /// Format 1 lacks this, `missing`, and all of a column's format but its unit. Their defaults read as it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) format: Option<u64>,
    /// The user's spellings of a missing value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) missing: Vec<String>,
    /// Whether the names come from a header. If not, a new file's columns go by position.
    pub(crate) named: bool,
    pub(crate) columns: Vec<Column>,
    /// For a LIBSVM file, whose only column is its label: the indices that are its features.
    #[serde(default, skip_serializing_if = "Range::is_empty")]
    pub(crate) indices: Range<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    #[serde(flatten)]
    pub role: Role,
    #[serde(flatten)]
    pub format: Format,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "use", rename_all = "kebab-case")]
pub(crate) enum Role {
    Number {
        fill: Option<f64>,
    },
    /// A feature for each level, and then one for missing cells if training had any.
    Category {
        levels: Vec<String>,
        missing: bool,
    },
    /// A feature for each term.
    Text(Vocabulary),
    Target,
    Weight,
    /// Its logarithm is added to the score.
    Exposure,
    /// It is added to the score.
    Offset,
    LeftOut {
        reason: String,
    },
}

impl Role {
    pub fn left_out(reason: &str) -> Self {
        Self::LeftOut { reason: reason.to_owned() }
    }

    pub fn is_feature(&self) -> bool {
        self.features() > 0
    }

    /// Whether a prediction reads the column.
    pub fn is_input(&self) -> bool {
        self.is_feature() || matches!(self, Self::Exposure | Self::Offset)
    }

    pub fn is_target(&self) -> bool {
        matches!(self, Self::Target)
    }

    pub fn features(&self) -> usize {
        match self {
            Self::Number { .. } => 1,
            Self::Category { levels, missing } => levels.len() + usize::from(*missing),
            Self::Text(vocabulary) => vocabulary.terms.len(),
            _ => 0,
        }
    }
}

impl Encoding {
    /// For a model that was trained on a bare matrix: its features as numbers, then the targets.
    /// Unless the features are `named`, a file whose header lacks their names goes by position.
    pub fn plain(features: &[String], named: bool, targets: usize) -> Self {
        let column = |name: String, role: Role| Column { name, role, format: Format::default() };
        let numbers = features.iter().map(|name| column(name.clone(), Role::Number { fill: None }));
        let targets = (0..targets).map(|index| column(unnamed(features.len() + index), Role::Target));
        Self {
            format: None,
            missing: Vec::new(),
            named,
            columns: numbers.chain(targets).collect(),
            indices: 0..0,
        }
    }

    /// The number of features.
    pub fn features(&self) -> usize {
        self.roles().map(Role::features).sum::<usize>().saturating_add(self.indices.clone().size_hint().0)
    }

    /// A name for each feature: the column's, `column=level`, or `column: term`.
    pub fn feature_names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.indices.clone().map(|index| index.to_string()).collect();
        for Column { name, role, .. } in &self.columns {
            match role {
                Role::Number { .. } => names.push(name.clone()),
                Role::Category { levels, missing } => {
                    let levels = levels.iter().map(String::as_str).chain(missing.then_some("(missing)"));
                    names.extend(levels.map(|level| format!("{name}={level}")));
                }
                Role::Text(vocabulary) => {
                    names.extend(vocabulary.terms.iter().map(|term| [name, ": ", term].concat()))
                }
                _ => {}
            }
        }
        names
    }

    /// The names of the target columns.
    pub fn target_names(&self) -> Vec<String> {
        let targets = self.columns.iter().filter(|column| column.role.is_target());
        targets.map(|column| column.name.clone()).collect()
    }

    /// The name of the column whose logarithm is added to the score.
    pub fn exposure(&self) -> Option<&str> {
        self.name_of(&Role::Exposure)
    }

    /// The name of the column that is added to the score.
    pub fn offset(&self) -> Option<&str> {
        self.name_of(&Role::Offset)
    }

    fn name_of(&self, role: &Role) -> Option<&str> {
        self.columns.iter().find(|column| column.role == *role).map(|column| column.name.as_str())
    }

    /// For each column of categories, its features, of which a row has at most one.
    pub fn categories(&self) -> Vec<Range<usize>> {
        let mut end = self.indices.clone().size_hint().0;
        let features = |role: &Role| {
            end += role.features();
            matches!(role, Role::Category { .. }).then_some(end - role.features()..end)
        };
        self.roles().filter_map(features).collect()
    }

    /// Whether each feature is a column's number as it stands, with nothing to fill in.
    pub fn is_bare(&self) -> bool {
        self.roles().all(|role| matches!(role, Role::Number { fill: None } | Role::Target))
    }

    /// Whether its features, in columns of their names, are a table that it leaves as it is.
    pub fn takes_its_features(&self) -> bool {
        self.is_numeric()
            && self.exposure().or(self.offset()).is_none()
            && !self.columns.iter().any(|column| column.role.is_feature() && column.format.unit_required)
    }

    /// The columns that vary, but were left out unasked, each with the reason.
    pub fn left_out(&self) -> impl Iterator<Item = (&str, &str)> {
        self.columns.iter().filter_map(|column| match &column.role {
            Role::LeftOut { reason } if ![DROPPED, EMPTY, CONSTANT].contains(&reason.as_str()) => {
                Some((column.name.as_str(), reason.as_str()))
            }
            _ => None,
        })
    }

    /// The same with a column for each LIBSVM index, to match a table's columns against.
    pub(crate) fn spread(&self) -> Self {
        let number = |index: u64| Column {
            name: index.to_string(),
            role: Role::Number { fill: None },
            format: Format::default(),
        };
        let columns = self.columns.iter().cloned().chain(self.indices.clone().map(number)).collect();
        Self { columns, indices: 0..0, missing: self.missing.clone(), ..*self }
    }

    /// The indices of the LIBSVM file that it was learnt from, if it was.
    pub(crate) fn libsvm_indices(&self) -> Option<Range<u64>> {
        let [label, first, ..] = &self.columns[..] else {
            return Some(self.indices.clone()).filter(|all| !all.is_empty());
        };
        let first = first.name.parse().ok().filter(|&first: &u64| first <= 1 && label.name == "label")?;
        let count_up =
            self.columns[1..].iter().zip(first..).all(|(column, index)| column.name.parse() == Ok(index));
        count_up.then(|| first..first + self.columns.len() as u64 - 1)
    }

    pub(crate) fn is_numeric(&self) -> bool {
        !self.roles().any(|role| matches!(role, Role::Category { .. } | Role::Text(_)))
    }

    pub(crate) fn roles(&self) -> impl Iterator<Item = &Role> {
        self.columns.iter().map(|column| &column.role)
    }
}
