//! The names of classes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The name of a class.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(untagged)]
#[allow(missing_docs)]
pub enum Label {
    Bool(bool),
    Integer(i64),
    Number(f64),
    Text(String),
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(formatter),
            Self::Integer(value) => value.fmt(formatter),
            Self::Number(value) => value.fmt(formatter),
            Self::Text(value) => value.fmt(formatter),
        }
    }
}

impl From<&str> for Label {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl Label {
    /// Texts as labels: all numbers, if writing each as one would give its text back, and otherwise all text.
    pub fn parse_all(texts: &[String]) -> Vec<Self> {
        let all = |parse: fn(&str) -> Option<Self>| {
            texts
                .iter()
                .map(|text| parse(text).filter(|label| label.to_string() == *text))
                .collect::<Option<_>>()
        };
        all(|text| text.parse().ok().map(Self::Integer))
            .or_else(|| {
                all(|text| text.parse().ok().filter(|number: &f64| number.is_finite()).map(Self::Number))
            })
            .unwrap_or_else(|| texts.iter().cloned().map(Self::Text).collect())
    }
}
