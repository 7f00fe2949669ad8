//! The steps from a whole table to the matrix and targets of a fit.

use crate::{
    Encoded, Encoding, Notes, Result, Roles, Table, Targets, Task,
    columns::{giveaways, groups::groups, roles::Assignment, table::Kind, target},
    encode::{
        encoder::{encode_table, estimate_entries, is_worth_compressing},
        encoding::Role,
        learn::Training,
    },
    error::fail,
};

/// The rows that have a target, before their features are encoded.
pub struct Examples {
    /// What each row should predict.
    pub targets: Targets,
    /// How much each row counts.
    pub weights: Option<Vec<f64>>,
    /// A number for each row's group, if [`ReadOptions::groups`](crate::ReadOptions::groups) was given.
    pub groups: Option<Vec<u32>>,
    table: Table,
    assignment: Assignment,
}

impl Table {
    /// Picks the targets and weights, and drops the rows that have no target.
    pub fn examples(mut self, roles: &Roles, notes: &mut Notes) -> Result<Examples> {
        if roles.name_features() {
            self.spread()?;
        }
        let assignment = Assignment::new(&self, roles, notes)?;
        target::drop_unlabelled(&mut self, &assignment.targets, true, notes)?;
        let targets = target::learn_targets(&self, &assignment.targets, roles.task, notes)?;
        let weights = assignment.weights.map(|column| self.weights(column)).transpose()?;
        let groups = self.groups.map(|column| groups(&self, column, notes));
        Ok(Examples { targets, weights, groups, table: self, assignment })
    }

    /// The whole table, of one column, as a number for each row's group.
    pub fn into_groups(self, notes: &mut Notes) -> Result<Vec<u32>> {
        if (1..self.columns.len()).any(|column| !self.is_padding(column)) {
            fail!("the groups must be one column");
        }
        Ok(groups(&self, 0, notes))
    }

    /// The whole table as the targets of a separate matrix: as `task` says, or as codes for known `labels`.
    pub fn into_targets(self, task: Task, labels: Option<&[String]>, notes: &mut Notes) -> Result<Targets> {
        let columns: Vec<usize> =
            (0..self.columns.len()).filter(|&column| !self.is_padding(column)).collect();
        if let Some(row) = target::labelled(&self, &columns).iter().position(|labelled| !labelled) {
            let cause = "the label is missing, and each row of the matrix needs one";
            fail!("{} {}: {cause}", self.heading.line_noun, self.cells.line(row));
        }
        match labels {
            Some(labels) => target::classes(&self, &columns, labels.to_vec(), notes),
            None => target::learn_targets(&self, &columns, task, notes),
        }
    }
}

impl Examples {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.table.cells.rows()
    }

    /// Learns which columns to use, their levels and what fills their gaps, from the training `rows` or from all.
    pub fn learn_encoding(&self, rows: Option<&[u32]>, notes: &mut Notes) -> Result<Encoding> {
        let Self { table, assignment, targets, weights, .. } = self;
        Training { table, assignment, targets, rows }.learn_encoding(weights.as_deref(), notes)
    }

    /// A sentence for each of the encoding's columns, or pair of them, that seems to be made from the target or
    /// to make it up, judging by a sample of the training `rows`.
    pub fn giveaways(&self, encoding: &Encoding, rows: Option<&[u32]>) -> Notes {
        let used = encoding.roles().enumerate().filter_map(|(column, role)| match role {
            Role::Number { .. } => Some((column, Kind::Numbers)),
            Role::Category { .. } => Some((column, Kind::Text)),
            _ => None,
        });
        giveaways::find(&self.table, &self.assignment.targets, &self.targets, &used.collect::<Vec<_>>(), rows)
    }

    /// Encodes every row with an encoding that [`Examples::learn_encoding`] gave.
    pub fn encode(self, encoding: &Encoding, notes: &mut Notes) -> Result<Encoded> {
        let sources: Vec<_> = (0..self.table.columns.len()).map(Some).collect();
        encode_table(self.table, encoding, &sources, self.targets, self.weights, notes)
    }

    /// If [`Examples::encode`] will give sparse rows, about how many entries they will have.
    pub fn sparse_entries(&self, encoding: &Encoding) -> Option<usize> {
        let entries = estimate_entries(&self.table.cells, encoding.roles().zip(0..));
        (self.table.may_be_sparse && is_worth_compressing(entries, self.rows(), encoding.features()))
            .then_some(entries)
    }
}
