//! Reads rows whose targets are known, to score a model on them.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use monolayer::Label;
use monolayer_table::{Encoding, Notes, ReadOptions, Source, Task, wording::quote};

use crate::{
    args::Dtype,
    matrix::{Data, Features, array_of, file_name, natural_dtype, read_targets},
    messages::note_texts,
    progress,
};

/// What a model needs of a file, and where the user says that its targets are.
pub struct Expectation<'a> {
    pub encoding: &'a Encoding,
    pub classes: &'a [Label],
    /// The target columns, if they are not called what they were in training.
    pub target: &'a [String],
    /// The file of targets for a matrix.
    pub labels: Option<&'a Path>,
}

impl Expectation<'_> {
    /// The rows, and the notes on them, which may explain an error.
    pub fn read(&self, path: &Path, options: &ReadOptions) -> (Result<Data>, Vec<String>) {
        let mut notes = Vec::new();
        let data = progress::reading(path, &options.bytes_read, || self.rows(path, options, &mut notes));
        (data, note_texts(&notes))
    }

    fn rows(&self, path: &Path, options: &ReadOptions, notes: &mut Notes) -> Result<Data> {
        let (name, width) = (|| file_name(path), self.encoding.features());
        let classes: Vec<String> = self.classes.iter().map(ToString::to_string).collect();
        let classes = Some(&classes[..]).filter(|classes| !classes.is_empty());
        let source = Source::open(path, options).with_context(name)?;
        let mut data = if let Some(labels) = self.labels {
            let array = array_of(source).with_context(name)?;
            let found = array.columns;
            ensure!(
                found == width,
                "{}: the matrix has {found} columns, but the model takes {width}",
                name()
            );
            if let Some(column) = self.encoding.exposure().or(self.encoding.offset()) {
                bail!(
                    "{}: the model needs a table with the column {}, not a matrix of features",
                    name(),
                    quote(column)
                );
            }
            let (targets, dtype) = (
                read_targets(labels, array.rows, Task::Values, classes, options, notes)?,
                natural_dtype(&array),
            );
            let copy = || format!("a copy of {} as row-major floats", name());
            options.memory.check(Features::bytes_for(&array, dtype), copy)?;
            Data::of_matrix(Features::from_array(array, dtype, None)?, width, targets, [path, labels])
        } else {
            let binding = self.encoding.bind(source, options, notes).with_context(name)?;
            Data::of_table(
                binding.collect(self.target, classes, notes).with_context(name)?,
                width,
                Dtype::F64,
                None,
                path,
            )?
        };
        data.classes = self.classes.to_vec();
        Ok(data)
    }
}
