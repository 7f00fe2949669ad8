//! From files and options to data that is ready to fit.

use std::path::Path;

use anyhow::{Context, Result, bail};
use monolayer::{BackendChoice, Dataset, Init, Loss, Named, Settings, Split};
use monolayer_table::{
    Encoded, Encoding, Memory, Notes, ReadOptions, Source, Table, Targets, Task,
    wording::{count, quote},
};

use crate::{
    args::{Dtype, Fitting},
    matrix::{Data, Features, array_of, file_name, natural_dtype, read_targets},
    messages::{WrongCall, explain, note_texts},
    output, progress, saved,
};

pub struct Job {
    pub data: Data,
    pub settings: Settings,
    /// Absent if all rows are for training.
    pub split: Option<Split>,
    /// Absent for a bare matrix.
    pub encoding: Option<Encoding>,
    /// The names of the target columns, or of the file of labels.
    pub targets: Vec<String>,
    pub notes: Vec<String>,
}

impl Job {
    /// Reads the files that `args` names, and tells the user what was inferred.
    pub fn read(args: &Fitting, settings: Settings) -> Result<Self> {
        let (options, mut notes) = (args.reading.options(), Vec::new());
        let job = progress::reading(&args.data, &options.bytes_read, || {
            let source = Source::open(&args.data, &options).with_context(|| file_name(&args.data))?;
            Self::new(source, args, settings, &options, &mut notes)
        });
        let notes = note_texts(&notes);
        output::tell_notes(&notes);
        Ok(Self { notes, ..job? })
    }

    pub fn new(
        source: Source,
        args: &Fitting,
        settings: Settings,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<Self> {
        let job = match (&args.labels, &source) {
            (Some(labels), _) => Self::from_matrix(source, labels, args, settings, options, notes)?,
            (None, Source::Array(_)) if args.target.is_empty() => {
                bail!(WrongCall(
                    "a .npy matrix needs --labels FILE.npy, or --target with the number of a column".into()
                ))
            }
            (None, _) => Self::from_table(source, args, settings, options, notes)
                .with_context(|| file_name(&args.data))?,
        };
        if args.model.is_none() {
            let reason = match job.data.classes.len() {
                0 => "is a quantity".into(),
                2 => "has two classes".into(),
                classes => format!("has {}", count(classes, "class")),
            };
            notes.push(
                format!("chose {}, as the target {reason}; --model overrules that", job.loss().name()).into(),
            );
        }
        job.check_start()?;
        Ok(job)
    }

    fn from_table(
        source: Source,
        args: &Fitting,
        settings: Settings,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<Self> {
        let natural = if let Source::Array(array) = &source { natural_dtype(array) } else { Dtype::F64 };
        let dtype = args.dtype.unwrap_or(natural);
        // The layout changes no result, and a GPU takes only dense rows.
        let sparse = settings.backend != BackendChoice::Cuda;
        let options = ReadOptions {
            categorical: args.categorical.clone(),
            text: args.text.clone(),
            sparse,
            ..options.clone()
        };
        let examples = Table::read(source, &options, notes)?.examples(&args.roles(), notes)?;
        let split = split(&examples.targets, args)?;
        let encoding = examples.learn_encoding(split.as_ref().map(|split| &split.train[..]), notes)?;
        let width = encoding.features();
        // A table is encoded in f64, and narrowed from there.
        let (entries, copy) = (examples.sparse_entries(&encoding), if dtype == Dtype::F32 { 4 } else { 0 });
        let matrix_bytes = match entries {
            Some(entries) => entries as u64 * (12 + 2 * copy),
            None => (examples.rows() * width) as u64 * (8 + copy),
        };
        check_memory(options.memory, matrix_bytes, width, entries, &examples.targets, &settings, "")?;
        let Encoded { matrix, sparse, targets, weights, .. } = examples.encode(&encoding, notes)?;
        let features = Features::from_table(matrix, sparse, width, dtype)
            .map_err(|error| explain(error, Some(&encoding), &[]))?;
        let data = Data::new(features, width, targets, weights);
        let targets = encoding.target_names();
        Ok(Self { data, settings, split, encoding: Some(encoding), targets, notes: Vec::new() })
    }

    fn from_matrix(
        source: Source,
        labels: &Path,
        args: &Fitting,
        settings: Settings,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<Self> {
        let array = array_of(source).with_context(|| file_name(&args.data))?;
        let (rows, width, dtype) = (array.rows, array.columns, args.dtype.unwrap_or(natural_dtype(&array)));
        let targets = read_targets(labels, rows, args.roles().task, None, options, notes)?;
        let read = |path: &String| read_targets(path.as_ref(), rows, Task::Values, None, options, notes);
        let weights = match args.weights.as_ref().map(read).transpose()? {
            None => None,
            Some(Targets::Values { values, outputs: 1 }) => Some(values),
            Some(_) => bail!("the file of weights must have one column"),
        };
        let copy = Features::bytes_for(&array, dtype);
        let advice = if copy > 0 { " (a row-major f32 or f64 array would need no copy)" } else { "" };
        check_memory(options.memory, copy, width, None, &targets, &settings, advice)?;
        let split = split(&targets, args)?;
        let features = Features::from_array(array, dtype).with_context(|| file_name(&args.data))?;
        let data = Data::new(features, width, targets, weights);
        let name = labels.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { data, settings, split, encoding: None, targets: vec![name], notes: Vec::new() })
    }

    /// The library checks the shape of a starting model; only here are its features known by name.
    fn check_start(&self) -> Result<()> {
        let (Init::Model(start), Some(encoding)) = (&self.settings.init, &self.encoding) else {
            return Ok(());
        };
        let names = encoding.feature_names();
        match names.iter().zip(&start.features).find(|(ours, theirs)| ours != theirs) {
            Some((ours, theirs)) if saved::has_names(start) => {
                let (theirs, ours) = (quote(theirs), quote(ours));
                bail!("the model given to --init has the feature {theirs} where the data has {ours}")
            }
            _ => Ok(()),
        }
    }

    pub fn training(&self) -> Result<Dataset<'_>> {
        self.data.dataset(self.split.as_ref().map(|split| &split.train[..]))
    }

    pub fn training_rows(&self) -> usize {
        self.split.as_ref().map_or(self.data.targets.rows(), |split| split.train.len())
    }

    pub fn held_out(&self) -> Option<&[u32]> {
        self.split.as_ref().map(|split| &split.test[..])
    }

    /// The model that was asked for, or the library's choice for these targets.
    pub fn loss(&self) -> Loss {
        self.settings.model.unwrap_or(Loss::for_classes(self.data.classes.len()))
    }
}

fn split(targets: &Targets, args: &Fitting) -> Result<Option<Split>> {
    let codes = if let Targets::Classes { codes, .. } = targets { Some(&codes[..]) } else { None };
    let split = args.test_size.map(|size| monolayer::split(targets.rows(), codes, size, args.seed));
    Ok(split.transpose()?.filter(|split| !split.test.is_empty()))
}

fn check_memory(
    memory: Memory,
    matrix_bytes: u64,
    width: usize,
    sparse_entries: Option<usize>,
    targets: &Targets,
    settings: &Settings,
    advice: &str,
) -> Result<()> {
    let (outputs, target_bytes) = match targets {
        Targets::Classes { codes, labels } => {
            (settings.model.unwrap_or(Loss::for_classes(labels.len())).outputs(labels.len()), 4 * codes.len())
        }
        Targets::Values { values, outputs } => (*outputs, 8 * values.len()),
    };
    let (rows, data_bytes) = (targets.rows(), u128::from(matrix_bytes) + target_bytes as u128);
    let needed = data_bytes
        + match sparse_entries {
            Some(entries) => monolayer::sparse_working_bytes(rows, width, entries, outputs, settings),
            None => monolayer::working_bytes(rows, width, outputs, settings),
        };
    let (outputs, rows, features) = (count(outputs, "output"), count(rows, "row"), count(width, "feature"));
    let job = || format!("fitting {outputs} to {rows} of {features}{advice}");
    Ok(memory.check(needed.try_into().unwrap_or(u64::MAX), job)?)
}
