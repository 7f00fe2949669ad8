//! Owns the features and targets that the library borrows.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use monolayer::{Dataset, Error, Label, Matrix, SparseMatrix, Target};
use monolayer_table::{
    Array, Encoded, Lines, Notes, ReadOptions, Source, SparseRows, Table, Targets, Task,
    wording::{count, grouped},
};

use crate::{args::Dtype, messages::WrongCall};

pub enum Features {
    /// Row-major f32 or f64, used where it lies.
    Mapped(Array),
    F64(Vec<f64>),
    /// With what was subtracted from each column before narrowing, if anything.
    F32(Vec<f32>, Option<Vec<f64>>),
    /// With a copy in f32 and what was subtracted from its columns, if that is the type to compute in.
    Sparse(SparseRows, Option<(SparseMatrix<f32>, Vec<f64>)>),
}

pub fn sparse_matrix(rows: &SparseRows, width: usize) -> monolayer::Result<Matrix<'_>> {
    Matrix::sparse(&rows.values[..], &rows.columns[..], &rows.starts[..], width)
}

impl Features {
    /// A table's features, which are `sparse` or else `dense`.
    fn from_table(
        dense: Vec<f64>,
        sparse: Option<SparseRows>,
        width: usize,
        dtype: Dtype,
        training: Option<&[u32]>,
    ) -> monolayer::Result<Self> {
        let Some(rows) = sparse else { return Self::from_values(dense, width, dtype, training) };
        let narrowed = (dtype == Dtype::F32)
            .then(|| SparseMatrix::narrow_for(sparse_matrix(&rows, width)?, training))
            .transpose()?;
        Ok(Self::Sparse(rows, narrowed))
    }

    fn from_values(
        values: Vec<f64>,
        width: usize,
        dtype: Dtype,
        training: Option<&[u32]>,
    ) -> monolayer::Result<Self> {
        match dtype {
            Dtype::F32 => Self::narrowed(&values, width, training),
            Dtype::F64 => Ok(Self::F64(values)),
        }
    }

    fn narrowed(values: &[f64], width: usize, training: Option<&[u32]>) -> monolayer::Result<Self> {
        monolayer::narrow_for(values, width, training).map(|(values, origin)| Self::F32(values, Some(origin)))
    }

    /// The memory that [`Self::from_array`] takes.
    pub fn bytes_for(array: &Array, dtype: Dtype) -> u64 {
        let each = match (dtype, array.in_place::<f32>(), array.in_place::<f64>()) {
            (Dtype::F32, Some(_), _) | (Dtype::F64, _, Some(_)) => 0,
            (Dtype::F32, _, None) if !array.is_narrow() => 12,
            (Dtype::F32, ..) => 4,
            (Dtype::F64, ..) => 8,
        };
        each * (array.rows * array.columns) as u64
    }

    pub fn from_array(array: Array, dtype: Dtype, training: Option<&[u32]>) -> monolayer::Result<Self> {
        match (dtype, array.in_place::<f32>(), array.in_place::<f64>()) {
            (Dtype::F32, Some(_), _) | (Dtype::F64, _, Some(_)) => Ok(Self::Mapped(array)),
            (Dtype::F32, _, Some(values)) => Self::narrowed(values, array.columns, training),
            (Dtype::F32, ..) if array.is_narrow() => Ok(Self::F32(array.convert(0..array.rows), None)),
            _ => Self::from_values(array.convert(0..array.rows), array.columns, dtype, training),
        }
    }
}

/// The type that an array is computed in, unless the user says otherwise.
pub fn natural_dtype(array: &Array) -> Dtype {
    if array.is_narrow() { Dtype::F32 } else { Dtype::F64 }
}

/// Rows with their targets.
pub struct Data {
    pub features: Features,
    pub width: usize,
    pub targets: Targets,
    /// Empty for targets that are values.
    pub classes: Vec<Label>,
    pub weights: Option<Vec<f64>>,
    /// What the exposure and the offset add to each row's score.
    pub offsets: Option<Vec<f64>>,
    /// What messages call the files that have the features and the targets.
    files: [String; 2],
    /// Absent for a bare matrix.
    lines: Option<Lines>,
}

/// Some rows of a [`Data`], or all.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub data: &'a Data,
    pub rows: Option<&'a [u32]>,
}

impl<'a> Part<'a> {
    pub fn count(&self) -> usize {
        self.rows.map_or(self.data.targets.rows(), <[u32]>::len)
    }

    pub fn dataset(&self) -> Result<Dataset<'a>> {
        Ok(Dataset { rows: self.rows, ..self.data.dataset()? })
    }
}

/// An error about one row's value, with the row called by its place in the file.
pub fn locate(error: Error, lines: Option<&Lines>) -> anyhow::Error {
    let Error::InvalidValue { what, row, value, rule } = error else { return error.into() };
    let place = lines.map_or_else(|| format!("row {}", grouped(row + 1)), |lines| lines.place(row));
    anyhow!("{place}: the {what} is {}; {rule}", zmij::Buffer::new().format(value).trim_end_matches(".0"))
}

impl Data {
    /// A matrix, with its targets, from the two files at `paths`.
    pub fn of_matrix(features: Features, width: usize, targets: Targets, paths: [&Path; 2]) -> Self {
        let names = if let Targets::Classes { labels, .. } = &targets { &labels[..] } else { &[] };
        let (classes, files) = (Label::parse_all(names), paths.map(file_name));
        Self { features, width, classes, targets, weights: None, offsets: None, files, lines: None }
    }

    pub fn of_table(
        encoded: Encoded,
        width: usize,
        dtype: Dtype,
        training: Option<&[u32]>,
        path: &Path,
    ) -> monolayer::Result<Self> {
        let Encoded { matrix, sparse, targets, weights, offsets, lines } = encoded;
        let features = Features::from_table(matrix, sparse, width, dtype, training)?;
        Ok(Self {
            weights,
            offsets,
            lines: Some(lines),
            ..Self::of_matrix(features, width, targets, [path; 2])
        })
    }

    /// An error that the library found in these rows, with the name of their file.
    pub fn blame(&self, error: Error) -> anyhow::Error {
        let file = self.files[usize::from(matches!(error, Error::InvalidValue { .. }))].clone();
        locate(error, self.lines.as_ref()).context(file)
    }

    pub fn all(&self) -> Part<'_> {
        Part { data: self, rows: None }
    }

    pub fn dtype(&self) -> &'static str {
        match &self.features {
            Features::Mapped(array) if array.is_narrow() => "f32",
            Features::F32(..) | Features::Sparse(_, Some(_)) => "f32",
            _ => "f64",
        }
    }

    pub fn sparse_rows(&self) -> Option<&SparseRows> {
        if let Features::Sparse(rows, _) = &self.features { Some(rows) } else { None }
    }

    fn dataset(&self) -> Result<Dataset<'_>> {
        let matrix = match &self.features {
            Features::F64(values) => Matrix::new(&values[..], self.width)?,
            Features::F32(values, None) => Matrix::new(&values[..], self.width)?,
            Features::F32(values, Some(origin)) => {
                Matrix::new(&values[..], self.width)?.with_origin(origin)?
            }
            Features::Sparse(rows, None) => sparse_matrix(rows, self.width)?,
            Features::Sparse(_, Some((narrowed, origin))) => narrowed.matrix().with_origin(origin)?,
            Features::Mapped(array) => match array.in_place::<f32>() {
                Some(values) => Matrix::new(values, self.width)?,
                None => Matrix::new(array.in_place::<f64>().context("an array of floats")?, self.width)?,
            },
        };
        let matrix = self.offsets.as_ref().map_or(Ok(matrix), |offsets| matrix.with_offsets(offsets))?;
        let target = match &self.targets {
            Targets::Classes { codes, .. } => Target::Classes { codes, labels: &self.classes },
            Targets::Values { values, outputs } => Target::Values { values, width: *outputs },
        };
        Ok(Dataset { matrix, target, weights: self.weights.as_deref(), rows: None })
    }

    /// A row in the units of the input.
    pub fn row(&self, row: usize) -> Vec<f64> {
        let cells = row * self.width..(row + 1) * self.width;
        match &self.features {
            Features::Mapped(array) => array.convert(row..row + 1),
            Features::Sparse(rows, _) => {
                let mut values = vec![0.0; self.width];
                rows.row(row).for_each(|(column, value)| values[column] = value);
                values
            }
            Features::F64(values) => values[cells].to_vec(),
            Features::F32(values, origin) => {
                let restore = |(column, &value)| {
                    f64::from(value) + origin.as_ref().map_or(0.0, |origin: &Vec<f64>| origin[column])
                };
                values[cells].iter().enumerate().map(restore).collect()
            }
        }
    }
}

/// What messages call a file.
pub fn file_name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// The matrix that `--labels` goes with.
pub fn array_of(source: Source) -> Result<Array> {
    match source {
        Source::Array(array) if array.is_text() => {
            bail!("the array holds text, and features must be numbers")
        }
        Source::Array(array) => Ok(array),
        _ => {
            bail!(WrongCall("--labels goes with a .npy matrix; in a table, --target names the column".into()))
        }
    }
}

/// Reads a file with a target or weight for each of `rows` rows. `classes` are a model's, if it has any.
pub fn read_targets(
    path: &Path,
    rows: usize,
    task: Task,
    classes: Option<&[String]>,
    options: &ReadOptions,
    notes: &mut Notes,
) -> Result<Targets> {
    let mut read = || {
        let targets =
            Table::read(Source::open(path, options)?, options, notes)?.into_targets(task, classes, notes)?;
        check_rows(targets.rows(), rows).map(|()| targets)
    };
    read().with_context(|| file_name(path))
}

/// Reads a file with the group of each of `rows` rows.
pub fn read_groups(path: &Path, rows: usize, options: &ReadOptions, notes: &mut Notes) -> Result<Vec<u32>> {
    let options = ReadOptions { groups: Some("1".into()), ..options.clone() };
    let mut read = || {
        let groups = Table::read(Source::open(path, &options)?, &options, notes)?.into_groups(notes)?;
        check_rows(groups.len(), rows).map(|()| groups)
    };
    read().with_context(|| file_name(path))
}

fn check_rows(found: usize, rows: usize) -> Result<()> {
    ensure!(found == rows, "it has {}, but the matrix has {}", count(found, "row"), count(rows, "row"));
    Ok(())
}
