//! The names of a model's features.

use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize, Serializer};

/// A `Vec<String>` whose default names, `x1`, `x2` …, are only written out once someone reads them.
#[derive(Clone, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct FeatureNames {
    count: usize,
    names: OnceLock<Vec<String>>,
}

impl FeatureNames {
    /// `x1`, `x2` … for so many features.
    pub fn numbered(count: usize) -> Self {
        Self { count, names: OnceLock::new() }
    }

    /// Whether these are the default names.
    pub fn are_numbered(&self) -> bool {
        self.names.get().is_none() || *self == Self::numbered(self.count())
    }

    pub(super) fn count(&self) -> usize {
        self.names.get().map_or(self.count, Vec::len)
    }
}

impl From<Vec<String>> for FeatureNames {
    fn from(names: Vec<String>) -> Self {
        Self { count: names.len(), names: names.into() }
    }
}

impl Deref for FeatureNames {
    type Target = Vec<String>;

    fn deref(&self) -> &Vec<String> {
        self.names.get_or_init(|| (1..=self.count).map(|number| format!("x{number}")).collect())
    }
}

impl DerefMut for FeatureNames {
    fn deref_mut(&mut self) -> &mut Vec<String> {
        let _written: &Vec<String> = self;
        self.names.get_mut().expect("reading wrote them")
    }
}

impl<'a> IntoIterator for &'a FeatureNames {
    type Item = &'a String;
    type IntoIter = std::slice::Iter<'a, String>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl PartialEq for FeatureNames {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl std::fmt::Debug for FeatureNames {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        (**self).fmt(formatter)
    }
}

impl Serialize for FeatureNames {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}
