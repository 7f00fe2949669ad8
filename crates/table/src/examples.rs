//! A table whose columns have been given their parts: target, weight or feature.

use crate::{
    Encoding, Notes, Result, Table, Targets, Task,
    encoding::Encoder,
    fail, names,
    table::Origin,
    wording::{count, quote},
};

/// What the user says about the columns. Each is given by name or by number from 1, or is a list with commas.
#[derive(Clone, Debug, Default)]
pub struct Roles {
    /// What to predict. If empty, it is guessed.
    pub target: Vec<String>,
    /// How to read the target.
    pub task: Task,
    /// The column of row weights.
    pub weights: Option<String>,
    /// Columns to leave out.
    pub drop: Vec<String>,
    /// Columns to use though they look like identifiers, dates or free text.
    pub keep: Vec<String>,
}

/// The rows that have a target, before their features are encoded.
pub struct Examples {
    /// What each row should predict.
    pub targets: Targets,
    /// How much each row counts.
    pub weights: Option<Vec<f64>>,
    pub(crate) table: Table,
    pub(crate) target_columns: Vec<usize>,
    pub(crate) weight_column: Option<usize>,
    pub(crate) dropped: Vec<usize>,
    pub(crate) kept: Vec<usize>,
}

/// Rows that are ready for a model.
pub struct Encoded {
    /// Row-major features.
    pub matrix: Vec<f64>,
    /// What each row should predict.
    pub targets: Targets,
    /// How much each row counts.
    pub weights: Option<Vec<f64>>,
}

impl Table {
    /// Picks the targets and weights, and drops the rows that have no target.
    pub fn examples(mut self, roles: &Roles, notes: &mut Notes) -> Result<Examples> {
        let find = |lists: &[String]| names::find_all(&self.heading.names, lists);
        let (mut targets, dropped, kept) = (find(&roles.target)?, find(&roles.drop)?, find(&roles.keep)?);
        let weight_column =
            roles.weights.as_ref().map(|name| names::find(&self.heading.names, name)).transpose()?;
        let parts = [
            ("--target", &targets[..]),
            ("--weights", weight_column.as_slice()),
            ("--drop", &dropped),
            ("--keep", &kept),
        ];
        let mut taken = vec![None; self.columns.len()];
        for (option, &column) in
            parts.iter().flat_map(|(option, columns)| columns.iter().map(move |column| (option, column)))
        {
            if let Some(other) = taken[column].replace(option) {
                fail!("{} is given to both {other} and {option}", quote(self.name(column)));
            }
        }
        if targets.is_empty() {
            let free: Vec<usize> =
                (0..taken.len()).filter(|&column| taken[column].is_none() && !self.is_void(column)).collect();
            if free.is_empty() || (free.len() == 1 && kept.is_empty()) {
                fail!(
                    "found {} to use, but a target and a feature are needed; --delimiter sets what separates them",
                    count(free.len(), "column")
                );
            }
            targets = if self.origin == Origin::Libsvm { vec![0] } else { self.guess_targets(&free) };
            if self.origin != Origin::Libsvm {
                let guess = if targets.len() == 1 {
                    "the last column"
                } else {
                    "the last columns, one of which is 1 in each row"
                };
                notes.push(format!(
                    "took {}, {guess}, as the target; {}",
                    self.quoted(&targets),
                    self.other_targets(&targets)
                ));
            }
        }
        self.drop_unlabelled(&targets, notes)?;
        Ok(Examples {
            targets: self.learn_targets(&targets, roles.task, notes)?,
            weights: weight_column.map(|column| self.weights(column)).transpose()?,
            table: self,
            target_columns: targets,
            weight_column,
            dropped,
            kept,
        })
    }

    /// The whole table as the targets of a separate matrix: as `task` says, or as codes for known `labels`.
    pub fn into_targets(self, task: Task, labels: Option<&[String]>, notes: &mut Notes) -> Result<Targets> {
        let columns: Vec<usize> = (0..self.columns.len()).filter(|&column| !self.is_void(column)).collect();
        if let Some(row) = self.labelled(&columns).iter().position(|labelled| !labelled) {
            let cause = "the label is missing, and each row of the matrix needs one";
            fail!("{} {}: {cause}", self.heading.line_noun, self.cells.line(row));
        }
        match labels {
            Some(labels) => self.classes(&columns, labels.to_vec()),
            None => self.learn_targets(&columns, task, notes),
        }
    }

    pub(crate) fn weights(&self, column: usize) -> Result<Vec<f64>> {
        let weight = |(row, cell)| match self.cells.number(cell) {
            Some(weight) if weight >= 0.0 => Ok(weight),
            _ => {
                let cause =
                    format!("a weight must be a number, 0 or more, not {}", quote(&self.cells.text(cell)));
                Err(self.heading.error(self.cells.line(row), column, &cause))
            }
        };
        self.cells.column(column).enumerate().map(weight).collect()
    }

    /// Turns the cells into the matrix, in place. `sources` has this table's column for each of the encoding's.
    pub(crate) fn into_matrix(
        self,
        encoding: &Encoding,
        sources: &[Option<usize>],
        notes: &mut Notes,
    ) -> Result<Vec<f64>> {
        let encoder = Encoder::new(encoding, sources, &self.heading);
        let (matrix, tally) = encoder.encode(self.cells, self.memory)?;
        tally.report(&self.heading, notes);
        Ok(matrix)
    }
}

impl Examples {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.table.cells.rows()
    }

    /// Encodes every row with an encoding that [`Examples::learn_encoding`] gave.
    pub fn encode(self, encoding: &Encoding, notes: &mut Notes) -> Result<Encoded> {
        let sources: Vec<_> = (0..self.table.columns.len()).map(Some).collect();
        let matrix = self.table.into_matrix(encoding, &sources, notes)?;
        Ok(Encoded { matrix, targets: self.targets, weights: self.weights })
    }
}
