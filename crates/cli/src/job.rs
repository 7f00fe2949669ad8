//! From files and options to data that is ready to fit.

use std::path::Path;

use anyhow::{Context, Result, bail};
use monolayer::{BackendChoice, FeatureNames, Init, Link, Loss, Named, Settings, Split};
use monolayer_table::{
    Encoding, Memory, Notes, ReadOptions, Source, Table, Targets, Task,
    wording::{count, quote, quoted_list},
};

use crate::{
    args::{Dtype, Fitting},
    known::Expectation,
    matrix::{Data, Features, Part, array_of, file_name, natural_dtype, read_groups, read_targets},
    messages::{WrongCall, explain, note_texts},
    output, progress, saved,
};

pub struct Job {
    pub data: Data,
    pub settings: Settings,
    /// Absent if all rows are for training.
    pub split: Option<Split>,
    /// Held-out rows from a file of their own.
    pub test: Option<Data>,
    /// Absent for a bare matrix.
    pub encoding: Option<Encoding>,
    /// The names of the target columns, or of the file of labels.
    pub targets: Vec<String>,
    /// The name of the column or file of groups.
    pub groups: Option<String>,
    pub notes: Vec<String>,
    /// A sentence for each column or pair that gives the target away.
    pub giveaways: Vec<String>,
}

impl Job {
    /// Reads the files that `args` names, and tells the user what was inferred.
    pub fn read(args: &Fitting, settings: Settings) -> Result<Self> {
        let (options, mut notes) = (args.reading.options(), Vec::new());
        let job = progress::reading(&args.data, &options.bytes_read, || {
            let source = Source::open(&args.data, &options).with_context(|| file_name(&args.data))?;
            Self::new(source, args, settings, &options, &mut notes)
        });
        let mut notes = note_texts(&notes);
        output::tell_notes(&notes);
        let mut job = job?;
        if let Some(path) = &args.test {
            let (test, more) = job.read_test(path, args);
            let more: Vec<String> = more.iter().map(|note| format!("{}: {note}", file_name(path))).collect();
            output::tell_notes(&more);
            notes.extend(more);
            job.test = Some(test?);
        }
        output::tell_notes(&job.giveaways);
        Ok(Self { notes, ..job })
    }

    /// Reads held-out rows as `evaluate` would, with what was learnt from the training rows.
    fn read_test(&self, path: &Path, args: &Fitting) -> (Result<Data>, Vec<String>) {
        let Data { width, classes, targets, .. } = &self.data;
        let outputs = if let Targets::Values { outputs, .. } = targets { *outputs } else { 1 };
        let plain;
        let encoding = match &self.encoding {
            Some(encoding) => encoding,
            None => {
                plain = Encoding::plain(&FeatureNames::numbered(*width), false, outputs);
                &plain
            }
        };
        let expectation = Expectation { encoding, classes, target: &[], labels: args.test_labels.as_deref() };
        let (test, mut notes) = expectation.read(path, &args.reading.options());
        if args.cv.is_none() && (args.groups.is_some() || args.in_order) {
            notes.push("its rows are held out as they are: --groups and --in-order do not check them".into());
        }
        if path.is_file() && args.data.is_file() && same_file::is_same_file(path, &args.data).unwrap_or(false)
        {
            notes.push("it is the training file, so its rows are not held out".into());
        }
        (test, notes)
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
        notes.extend(job.choice(args).into_iter().chain(job.untrained_classes()).map(Into::into));
        job.check_start()?;
        Ok(job)
    }

    /// What to say of the kind of model.
    fn choice(&self, args: &Fitting) -> Option<String> {
        let name = self.loss().name();
        if args.model.is_some() {
            return (args.exposure.is_some() && self.loss().link() != Link::Log).then(|| {
                format!(
                    "{name} has no log link, so its predictions will not be in proportion to the exposure"
                )
            });
        }
        let reason = match self.data.classes.len() {
            _ if args.exposure.is_some() => "has an exposure".into(),
            0 => "is a quantity".into(),
            2 => "has two classes".into(),
            classes => format!("has {}", count(classes, "class")),
        };
        Some(format!("chose {name}, as the target {reason}; --model overrules that"))
    }

    /// Rows that are sorted by class lose whole classes when their end is held out.
    fn untrained_classes(&self) -> Option<String> {
        let (Targets::Classes { codes, labels }, Some(split)) = (&self.data.targets, &self.split) else {
            return None;
        };
        let mut absent: Vec<Option<&String>> = labels.iter().map(Some).collect();
        split.train.iter().for_each(|&row| absent[codes[row as usize] as usize] = None);
        let absent: Vec<&String> = absent.into_iter().flatten().collect();
        (!absent.is_empty()).then(|| {
            format!(
                "every row of the class {} is held out, so the model cannot learn it",
                quoted_list(absent)
            )
        })
    }

    fn from_table(
        source: Source,
        args: &Fitting,
        mut settings: Settings,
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
            groups: args.groups.clone(),
            sparse,
            ..options.clone()
        };
        let mut examples = Table::read(source, &options, notes)?.examples(&args.roles(), notes)?;
        settings.partition.groups = examples.groups.take().map(Into::into);
        let split = split(&examples.targets, args, &settings)?;
        let training = split.as_ref().map(|split| &split.train[..]);
        let encoding = examples.learn_encoding(training, notes)?;
        let giveaways = note_texts(&examples.giveaways(&encoding, training));
        let width = encoding.features();
        // A table is encoded in f64, and narrowed from there.
        let (entries, copy) = (examples.sparse_entries(&encoding), if dtype == Dtype::F32 { 4 } else { 0 });
        let matrix_bytes = match entries {
            Some(entries) => entries as u64 * (12 + 2 * copy),
            None => (examples.rows() * width) as u64 * (8 + copy),
        };
        check_memory(options.memory, matrix_bytes, width, entries, &examples.targets, &settings, "")?;
        let data = Data::of_table(examples.encode(&encoding, notes)?, width, dtype, training, &args.data)
            .map_err(|error| explain(error, Some(&encoding), &[]))?;
        let job = Self::of(data, settings, split, encoding.target_names(), args);
        Ok(Self { encoding: Some(encoding), giveaways, ..job })
    }

    fn of(
        data: Data,
        settings: Settings,
        split: Option<Split>,
        targets: Vec<String>,
        args: &Fitting,
    ) -> Self {
        let (groups, notes, giveaways) = (args.groups.clone(), Vec::new(), Vec::new());
        Self { data, settings, split, test: None, encoding: None, targets, groups, notes, giveaways }
    }

    fn from_matrix(
        source: Source,
        labels: &Path,
        args: &Fitting,
        mut settings: Settings,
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
        let groups = args.groups.as_ref().map(|path| read_groups(path.as_ref(), rows, options, notes));
        settings.partition.groups = groups.transpose()?.map(Into::into);
        let copy = Features::bytes_for(&array, dtype);
        let advice = if copy > 0 { " (a row-major f32 or f64 array would need no copy)" } else { "" };
        check_memory(options.memory, copy, width, None, &targets, &settings, advice)?;
        let split = split(&targets, args, &settings)?;
        let training = split.as_ref().map(|split| &split.train[..]);
        let features = Features::from_array(array, dtype, training).with_context(|| file_name(&args.data))?;
        let mut data = Data::of_matrix(features, width, targets, [&args.data, labels]);
        data.weights = weights;
        let name = labels.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self::of(data, settings, split, vec![name], args))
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

    pub fn training(&self) -> Part<'_> {
        Part { data: &self.data, rows: self.split.as_ref().map(|split| &split.train[..]) }
    }

    pub fn held_out(&self) -> Option<Part<'_>> {
        let split_off = self.split.as_ref().map(|split| Part { data: &self.data, rows: Some(&split.test) });
        split_off.or(self.test.as_ref().map(Data::all))
    }

    /// An error of the fit, with the names and places that the library does not know.
    pub fn explain(&self, error: monolayer::Error) -> anyhow::Error {
        match error {
            monolayer::Error::InvalidValue { .. } => self.data.blame(error),
            _ => explain(error, self.encoding.as_ref(), &self.targets),
        }
    }

    /// The model that was asked for, or the library's choice for these targets.
    pub fn loss(&self) -> Loss {
        self.settings.model.unwrap_or(Loss::for_classes(self.data.classes.len()))
    }
}

fn split(targets: &Targets, args: &Fitting, settings: &Settings) -> Result<Option<Split>> {
    let codes = if let Targets::Classes { codes, .. } = targets { Some(&codes[..]) } else { None };
    let split = args.test_size.map(|size| settings.partition.split(targets.rows(), codes, size, args.seed));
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
