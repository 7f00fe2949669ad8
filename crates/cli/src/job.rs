//! From a file and options to data that is ready to fit, and from there to a named model.

use std::{ops::ControlFlow, path::Path, sync::Mutex, time::Instant};

use anyhow::{Context, Result, anyhow, bail};
use indicatif::ProgressBar;
use monolayer::{BackendChoice, Dataset, Error, Fit, Init, Named, Progress, Settings, Split};
use monolayer_table::{
    Encoding, Memory, Notes, ReadOptions, Source, Table, Targets, Task,
    wording::{count, quote, quoted_list},
};

use crate::{
    args::{Dtype, Fitting, WrongCall, as_option},
    document::significant,
    matrix::{Data, Features, array_of, classes_of, file_name, natural_dtype, read_targets},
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
    pub notes: Notes,
}

impl Job {
    /// Reads the files that `args` names, and tells the user what was inferred.
    pub fn read(args: &Fitting, settings: Settings) -> Result<Self> {
        let (options, mut notes) = (args.reading.options(), Vec::new());
        let job = progress::reading(&args.data, &options.bytes_read, || {
            let source = Source::open(&args.data, &options).with_context(|| file_name(&args.data))?;
            Self::new(source, args, settings, &options, &mut notes)
        });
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
                0 => "linear, as the target is a quantity".into(),
                2 => "logistic, as the target has two classes".into(),
                classes => format!("softmax, as the target has {}", count(classes, "class")),
            };
            notes.push(format!("chose {reason}; --model overrules that"));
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
        let dtype = args.dtype.unwrap_or(if let Source::Array(array) = &source {
            natural_dtype(array)
        } else {
            Dtype::F64
        });
        let options = ReadOptions { categorical: args.categorical.clone(), ..options.clone() };
        let examples = Table::read(source, &options, notes)?.examples(&args.roles(), notes)?;
        let split = split(&examples.targets, args)?;
        let encoding = examples.learn_encoding(split.as_ref().map(|split| &split.train[..]), notes)?;
        let width = encoding.features();
        // A table is encoded in f64, and narrowed from there.
        let matrix_bytes = (examples.rows() * width) as u64 * if dtype == Dtype::F32 { 12 } else { 8 };
        check_memory(options.memory, matrix_bytes, width, &examples.targets, &settings, "")?;
        let encoded = examples.encode(&encoding, notes)?;
        let data = Data {
            features: Features::from_values(encoded.matrix, width, dtype)
                .map_err(|error| explain(error, Some(&encoding), &[]))?,
            width,
            classes: classes_of(&encoded.targets),
            targets: encoded.targets,
            weights: encoded.weights,
        };
        Ok(Self {
            data,
            settings,
            split,
            targets: encoding.target_names(),
            encoding: Some(encoding),
            notes: Vec::new(),
        })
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
        let weights = args
            .weights
            .as_ref()
            .map(|path| read_targets(path.as_ref(), rows, Task::Values, None, options, notes));
        let weights = match weights.transpose()? {
            None => None,
            Some(Targets::Values { values, outputs: 1 }) => Some(values),
            Some(_) => bail!("the file of weights must have one column"),
        };
        let copy = Features::bytes_for(&array, dtype);
        let advice = if copy > 0 { " (a row-major f32 or f64 array would need no copy)" } else { "" };
        check_memory(options.memory, copy, width, &targets, &settings, advice)?;
        let split = split(&targets, args)?;
        let features = Features::from_array(array, dtype).with_context(|| file_name(&args.data))?;
        let data = Data { features, width, classes: classes_of(&targets), targets, weights };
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
                bail!(
                    "the model given to --init has the feature {} where the data has {}",
                    quote(theirs),
                    quote(ours)
                )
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

    /// The fit, and the seconds that it took.
    pub fn fit(&self, settings: &Settings) -> Result<(Fit, f64)> {
        let (dataset, latest) =
            (self.training()?, Mutex::new(Progress { passes: 0, objective: f64::NAN, done: None }));
        let show = |bar: &ProgressBar| {
            let Ok(Progress { passes, objective, done }) = latest.lock().map(|latest| *latest) else {
                return;
            };
            let objective = if objective.is_nan() {
                String::new()
            } else {
                format!(", objective {}", significant(objective, 7))
            };
            progress::show(bar, done, format!("pass {passes}{objective}"));
        };
        let label = match settings.backend {
            BackendChoice::Auto => "fitting".into(),
            chosen => format!("fitting on {}", chosen.name()),
        };
        let (fit, seconds) = progress::watch(&label, show, || {
            let start = Instant::now();
            let fit = monolayer::fit_observed(&dataset, settings, &mut |progress| {
                // A frame being drawn is not worth waiting for.
                if let Ok(mut latest) = latest.try_lock() {
                    *latest = progress;
                }
                ControlFlow::Continue(())
            });
            (fit, start.elapsed().as_secs_f64())
        });
        let mut fit = fit.map_err(|error| explain(error, self.encoding.as_ref(), &self.targets))?;
        if let Some(encoding) = &self.encoding {
            fit.model.features = encoding.feature_names().into();
            fit.model.encoding = Some(serde_json::to_value(encoding)?);
        }
        Ok((fit, seconds))
    }
}

fn split(targets: &Targets, args: &Fitting) -> Result<Option<Split>> {
    let codes = if let Targets::Classes { codes, .. } = targets { Some(&codes[..]) } else { None };
    let split = args.test_size.map(|size| monolayer::split(targets.rows(), codes, size, args.seed));
    Ok(split.transpose().map_err(as_option)?.filter(|split| !split.test.is_empty()))
}

fn check_memory(
    memory: Memory,
    matrix_bytes: u64,
    width: usize,
    targets: &Targets,
    settings: &Settings,
    advice: &str,
) -> Result<()> {
    let (rows, (outputs, target_bytes)) = (
        targets.rows(),
        match targets {
            Targets::Classes { codes, labels } => {
                (if labels.len() == 2 { 1 } else { labels.len() }, 4 * codes.len())
            }
            Targets::Values { values, outputs } => (*outputs, 8 * values.len()),
        },
    );
    let needed = monolayer::working_bytes(rows, width, outputs, settings)
        + u128::from(matrix_bytes)
        + target_bytes as u128;
    let job = || {
        format!(
            "fitting {} to {} of {}{advice}",
            count(outputs, "output"),
            count(rows, "row"),
            count(width, "feature")
        )
    };
    Ok(memory.check(needed.try_into().unwrap_or(u64::MAX), job)?)
}

/// Adds the names that the library does not know.
fn explain(error: Error, encoding: Option<&Encoding>, targets: &[String]) -> anyhow::Error {
    match (error, encoding) {
        (Error::OutOfRange { feature }, Some(encoding)) => {
            let name = quote(&encoding.feature_names()[feature]);
            anyhow!("the numbers in {name} are too large or too small to compute with; change their units")
        }
        (Error::OneClass { class }, _) => {
            anyhow!(
                "the target {} has only one class, {}, among the rows that count",
                quoted_list(targets),
                quote(&class.to_string())
            )
        }
        (Error::RareClass { class, rows, folds }, _) => {
            let (class, target, rows) =
                (quote(&class.to_string()), quoted_list(targets), count(rows, "training row"));
            anyhow!("class {class} of the target {target} has {rows}, fewer than the {folds} folds of --cv")
        }
        (other, _) => as_option(other),
    }
}
