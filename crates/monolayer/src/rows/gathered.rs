//! A copy of some rows, for the methods that need products of one row with another.

use monolayer_core::{Float, Rows};
use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Matrix, Target, typed};
use crate::error::Result;
use crate::label::Label;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gathered {
    /// Widened, which changes no value.
    pub values: Vec<f64>,
    pub width: usize,
    pub weights: Vec<f64>,
    labels: Vec<Label>,
    codes: Vec<u32>,
    targets: Vec<f64>,
    offsets: Vec<f64>,
}

impl Gathered {
    pub fn new(data: &Dataset) -> Self {
        let (rows, width) = (data.selected(), data.matrix.width());
        let mut values = Vec::with_capacity(rows.count() * width);
        typed!(data.matrix.values, storage => for row in rows.iter() {
            values.extend(storage.part(row, 0..width).iter().map(|value| value.widen()));
        });
        Self::with_features(data, rows, values, width)
    }

    /// The targets and weights of `rows`, beside other features.
    pub fn with_features(data: &Dataset, rows: Rows, values: Vec<f64>, width: usize) -> Self {
        let copy = Self {
            values,
            width,
            weights: rows.iter().map(|row| data.weight(row)).collect(),
            offsets: data.matrix.offsets().iter().flat_map(|all| rows.iter().map(|row| all[row])).collect(),
            ..Self::default()
        };
        match data.target {
            Target::Classes { codes, labels } => {
                Self { labels: labels.to_vec(), codes: rows.iter().map(|row| codes[row]).collect(), ..copy }
            }
            Target::Values { values, width } => Self {
                targets: rows.iter().flat_map(|row| &values[row * width..][..width]).copied().collect(),
                ..copy
            },
        }
    }

    pub fn append(&mut self, more: &Self) {
        self.values.extend(&more.values);
        self.weights.extend(&more.weights);
        self.codes.extend(&more.codes);
        self.targets.extend(&more.targets);
        self.offsets.extend(&more.offsets);
    }

    pub fn dataset(&self) -> Result<Dataset<'_>> {
        let target = match self.labels.len() {
            0 => Target::Values {
                values: &self.targets,
                width: self.targets.len() / self.weights.len().max(1),
            },
            _ => Target::Classes { codes: &self.codes, labels: &self.labels },
        };
        let plain = Matrix::new(&self.values[..], self.width)?;
        let matrix = if self.offsets.is_empty() { plain } else { plain.with_offsets(&self.offsets)? };
        Ok(Dataset { weights: Some(&self.weights), ..Dataset::new(matrix, target) })
    }
}
