//! Features of data frames, whose targets are kept elsewhere.

use crate::{
    Block, Encoding, Error, Frame, Notes, ReadOptions, Result, Roles, Table, Targets,
    columns::roles::Assignment,
    encode::{
        encoder::{estimate_entries, is_worth_compressing},
        learn::Training,
    },
    error::fail,
    read::names::find_all,
    wording::count,
};

impl Frame<'_> {
    /// Learns how each column becomes features, and whether sparse rows suit them.
    /// Of `roles`, only `drop` and `keep` count. `weights` weigh the rows in the means that fill gaps.
    pub fn learn_encoding(
        &self,
        roles: &Roles,
        weights: Option<&[f64]>,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<(Encoding, bool)> {
        if weights.is_some_and(|weights| {
            weights.len() != self.rows() || !weights.iter().all(|&weight| weight >= 0.0)
        }) {
            fail!("each of the {} needs a weight, 0 or more", count(self.rows(), "row"));
        }
        let table = Table::from_frame(self, options, notes)?;
        let (dropped, kept) =
            (find_all(&table.heading.names, &roles.drop)?, find_all(&table.heading.names, &roles.keep)?);
        let assignment = Assignment { dropped, kept, ..Assignment::default() };
        let targets = Targets::Values { values: Vec::new(), outputs: 1 };
        let training = Training { table: &table, assignment: &assignment, targets: &targets, rows: None };
        let encoding = training.learn_encoding(weights, notes)?;
        let entries = estimate_entries(&table.cells, encoding.roles().zip(0..));
        let is_sparse = is_worth_compressing(entries, self.rows(), encoding.features());
        Ok((encoding, is_sparse))
    }

    /// The features of every row, which are sparse just if `options` allow that.
    pub fn encode(&self, encoding: &Encoding, options: &ReadOptions, notes: &mut Notes) -> Result<Block> {
        let (mut all, rows, features) = (Block::default(), self.rows(), encoding.features());
        let mut binding = encoding.bind_frame(self, options, notes)?;
        if options.sparse {
            binding.keep_sparse();
            let columns = encoding.roles().filter(|role| role.is_feature()).count();
            let sparse = all.sparse.insert(Default::default());
            sparse.reserve(rows.saturating_mul(columns), options.memory)?;
            sparse.starts.reserve(rows);
        } else {
            let job = || format!("{} of {}, stored densely", count(rows, "row"), count(features, "feature"));
            options.memory.reserve(&mut all.matrix, rows.saturating_mul(features), job)?;
        }
        binding.stream(0, notes, Ok::<_, Error>, |block| {
            block.offsets.iter().for_each(|more| all.offsets.get_or_insert_default().extend(more));
            all.matrix.extend_from_slice(&block.matrix);
            all.sparse
                .iter_mut()
                .zip(&block.sparse)
                .try_for_each(|(all, more)| all.append(more, options.memory))
        })?;
        Ok(all)
    }
}
