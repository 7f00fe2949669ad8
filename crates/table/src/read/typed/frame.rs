//! Columns that are already in memory.

use super::batch::{Batch, Batches, Holds, Typed, Values};
use crate::{Result, error::fail};

/// Named columns of one length, such as those of a data frame. No row of it is ever passed over.
pub struct Frame<'a> {
    columns: Vec<(String, Option<Values<'a>>)>,
    rows: usize,
}

impl<'a> Frame<'a> {
    /// A column of lists or records has no values, and is an error if it is used. If every name is empty,
    /// columns go by position.
    pub fn new(columns: Vec<(String, Option<Values<'a>>)>) -> Result<Self> {
        let mut lengths = columns.iter().flat_map(|(_, values)| values).map(|values| match values {
            Values::Numbers(numbers) => numbers.len(),
            Values::Texts { codes, .. } => codes.len(),
        });
        let rows = lengths.next().unwrap_or(0);
        if lengths.any(|length| length != rows) {
            fail!("the columns differ in length");
        }
        Ok(Self { columns, rows })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }
}

impl Typed for &Frame<'_> {
    fn columns(&self) -> Vec<(&str, Holds)> {
        let holds = |values: &Option<Values>| match values {
            Some(Values::Numbers(_)) => Holds::Numbers,
            Some(Values::Texts { .. }) => Holds::Texts,
            None => Holds::Nested,
        };
        self.columns.iter().map(|(name, values)| (name.as_str(), holds(values))).collect()
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn may_have_totals(&self) -> bool {
        false
    }

    fn batches(&self, rows: usize, wanted: Vec<bool>) -> Batches<'_> {
        Box::new((0..self.rows).step_by(rows).map(move |first_row| {
            let rows = rows.min(self.rows - first_row);
            let columns = self.columns.iter().zip(&wanted).map(|((_, values), wanted)| {
                values.as_ref().filter(|_| *wanted).map(|values| match values {
                    Values::Numbers(numbers) => Values::Numbers(numbers[first_row..][..rows].into()),
                    Values::Texts { codes, texts } => {
                        Values::Texts { codes: codes[first_row..][..rows].into(), texts: texts[..].into() }
                    }
                })
            });
            Ok(Batch { first_row, rows, columns: columns.collect() })
        }))
    }
}
