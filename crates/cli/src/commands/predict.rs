//! `monolayer predict`, which streams: neither the rows nor the predictions are ever all in memory.

use std::{
    io::{IsTerminal, stdout},
    path::Path,
    sync::atomic::Ordering,
};

use anyhow::{Context, Result, bail};
use monolayer::{Error, Link, Matrix, Output as Quantity, Predictor};
use monolayer_table::{Array, Notes, ReadOptions, Source, map_in_order, npy_header, wording::count};

use crate::{
    args::Predict,
    csv::CsvCells,
    matrix::{file_name, locate, sparse_matrix},
    messages::{WrongCall, note_texts},
    output::{self, Output, Paths, WriteFailed},
    progress,
    saved::{Saved, output_names},
};

/// The most that a number takes as text and as a float.
const BYTES_PER_NUMBER: usize = 32;
const BLOCK_BYTES: usize = 1 << 22;

/// Turns blocks of features into the bytes of the output.
struct Renderer<'a> {
    saved: &'a Saved,
    predictor: Predictor<'a>,
    /// Numbers in a row.
    width: usize,
    as_npy: bool,
    /// Scores, for a model of classes that has no probabilities.
    quantity: Quantity,
    cells: CsvCells,
}

impl Renderer<'_> {
    fn header(&self, carried: Vec<String>, rows: usize) -> Vec<u8> {
        if self.as_npy {
            return npy_header("<f8", &[rows, self.width][..if self.width == 1 { 1 } else { 2 }]);
        }
        let mut names = carried;
        let Saved { model, encoding, labels } = self.saved;
        let outputs = output_names(model, &encoding.target_names());
        let (prefix, numbers) = match self.quantity {
            Quantity::Scores => ("score", &outputs[..]),
            Quantity::Predictions if !labels.is_empty() => ("probability", &labels[..]),
            Quantity::Predictions => ("prediction", &outputs[..if self.width == 1 { 0 } else { self.width }]),
        };
        names.extend((self.width == 1 || !labels.is_empty()).then(|| "prediction".into()));
        names.extend(numbers.iter().map(|name| format!("{prefix}_{name}")));
        (names.iter().map(|name| self.cells.of(name)).collect::<Vec<_>>().join(",") + "\n").into()
    }

    /// The number of rows, and their bytes.
    fn render(&self, matrix: Matrix, carried: &[String]) -> monolayer::Result<(usize, Vec<u8>)> {
        let (rows, has_classes) = (matrix.rows(), !self.as_npy && !self.saved.labels.is_empty());
        let (classes, numbers) = if has_classes && self.quantity == Quantity::Predictions {
            self.predictor.classes_and_probabilities(matrix)?
        } else {
            let mut numbers = vec![0.0; rows * self.width];
            self.predictor.write(matrix, self.quantity, &mut numbers)?;
            (if has_classes { self.predictor.classes(matrix)? } else { Vec::new() }, numbers)
        };
        if self.as_npy {
            return Ok((rows, numbers.iter().flat_map(|number| number.to_le_bytes()).collect()));
        }

        let (mut text, mut digits) = (Vec::with_capacity(numbers.len() * 24), zmij::Buffer::new());
        let each = carried.len() / rows.max(1);
        for (row, numbers) in numbers.chunks_exact(self.width).enumerate() {
            let label = classes.get(row).map(|&class| &self.saved.labels[class as usize]);
            for word in carried[row * each..][..each].iter().chain(label) {
                text.extend_from_slice(self.cells.of(word).as_bytes());
                text.push(b',');
            }
            for &number in numbers {
                text.extend_from_slice(digits.format(number).as_bytes());
                text.push(b',');
            }
            text.pop();
            text.push(b'\n');
        }
        Ok((rows, text))
    }

    /// An array of just the features needs no encoding, and is computed in its own float type.
    fn stream_array(
        &self,
        array: &Array,
        options: &ReadOptions,
        sink: impl FnMut((usize, Vec<u8>)) -> Result<()> + Send,
    ) -> Result<()> {
        let width = array.columns;
        let step = (BLOCK_BYTES / (8 * width + BYTES_PER_NUMBER * self.width)).max(1);
        let render = |first: usize| {
            let rows = first..array.rows.min(first + step);
            let cells = rows.start * width..rows.end * width;
            options.bytes_read.fetch_add((cells.len() * array.value_size()) as u64, Ordering::Relaxed);
            let rendered = match (array.in_place::<f32>(), array.in_place::<f64>()) {
                (Some(values), _) => self.render(Matrix::new(&values[cells], width)?, &[]),
                (_, Some(values)) => self.render(Matrix::new(&values[cells], width)?, &[]),
                _ if array.is_narrow() => {
                    self.render(Matrix::new(&array.convert::<f32>(rows)[..], width)?, &[])
                }
                _ => self.render(Matrix::new(&array.convert::<f64>(rows)[..], width)?, &[]),
            };
            Ok(rendered.map_err(|error| match error {
                Error::NotFinite { row, feature, value } => {
                    Error::NotFinite { row: first + row, feature, value }
                }
                other => other,
            })?)
        };
        map_in_order(options.threads, (0..array.rows).step_by(step).map(Ok), render, sink)
    }
}

/// Holds the header back until the first rows are ready, so that a refused file prints nothing.
struct Sink {
    output: Output,
    pending: Vec<u8>,
    rows: usize,
}

impl Sink {
    fn write(&mut self, (rows, bytes): (usize, Vec<u8>)) -> Result<()> {
        self.rows += rows;
        self.output.write(&std::mem::take(&mut self.pending))?;
        self.output.write(&bytes)
    }
}

fn stream(
    args: &Predict,
    renderer: &Renderer,
    sink: &mut Sink,
    options: &ReadOptions,
    notes: &mut Notes,
) -> Result<()> {
    let Saved { model, encoding, .. } = renderer.saved;
    let needs_no_encoding = encoding.is_bare() && args.id.is_empty();
    match Source::open(&args.data, options)? {
        Source::Array(array) if needs_no_encoding && array.columns == model.width() && !array.is_text() => {
            sink.pending.extend(renderer.header(Vec::new(), 0));
            renderer.stream_array(&array, options, |block| sink.write(block))
        }
        source => {
            let mut binding = encoding.bind(source, options, notes)?;
            sink.pending.extend(renderer.header(binding.carry(&args.id)?, 0));
            let render = |block: monolayer_table::Block| {
                let matrix = match &block.sparse {
                    Some(rows) => sparse_matrix(rows, model.width())?,
                    None => Matrix::new(&block.matrix[..], model.width())?,
                };
                let matrix =
                    block.offsets.as_ref().map_or(Ok(matrix), |offsets| matrix.with_offsets(offsets))?;
                renderer.render(matrix, &block.carried).map_err(|error| locate(error, Some(&block.lines)))
            };
            binding.stream(BYTES_PER_NUMBER * renderer.width, notes, render, |block| sink.write(block))
        }
    }
}

pub fn run(args: &Predict) -> Result<()> {
    let path = args.out.as_deref().unwrap_or(Path::new("-"));
    let has_extension =
        |wanted| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted));
    let as_npy = has_extension("npy");
    if as_npy && (args.bom || !args.id.is_empty() || args.cutoff.is_some()) {
        bail!(WrongCall("--id, --cutoff and --bom are for CSV; an array holds only numbers".into()));
    }
    if ["xlsx", "xls", "gz", "parquet", "npz"].into_iter().any(has_extension) {
        bail!(WrongCall(format!("predictions are written as CSV or .npy, which {} is not", path.display())));
    }
    let saved = Saved::load(&args.model)?;
    let mut output = Paths::reading([&*args.model, &args.data]).create(path)?;
    if as_npy {
        // The header is written last, which a pipe does not allow.
        output.rewrite_start(&[])?;
    }
    // The blocks run in parallel, each on one thread.
    let predictor = saved.model.predictor().threads(Some(1)).cutoff(args.cutoff)?;
    let quantity =
        if saved.model.loss.link() == Link::Sign { Quantity::Scores } else { Quantity::Predictions };
    let (width, cells) = (predictor.width(quantity), CsvCells::default());
    let renderer = Renderer { saved: &saved, predictor, width, as_npy, quantity, cells };
    let mut sink = Sink { output, pending: if args.bom { "\u{feff}".into() } else { Vec::new() }, rows: 0 };

    let (options, mut notes) = (args.reading.options(), Vec::new());
    let mut work = || stream(args, &renderer, &mut sink, &options, &mut notes);
    // A progress bar would be torn by rows on the same screen.
    let to_terminal = path == Path::new("-") && stdout().is_terminal();
    let streamed =
        if to_terminal { work() } else { progress::reading(&args.data, &options.bytes_read, work) };
    notes.extend(renderer.cells.note().map(Into::into));
    output::tell_notes(&note_texts(&notes));
    match streamed {
        Err(error) if error.is::<WriteFailed>() => return Err(error),
        streamed => streamed.with_context(|| file_name(&args.data))?,
    }
    sink.write((0, Vec::new()))?;
    if as_npy {
        sink.output.rewrite_start(&renderer.header(Vec::new(), sink.rows))?;
    }
    sink.output.finish()?;
    if args.out.is_some() {
        output::tell("note", &format!("wrote {} to {}", count(sink.rows, "prediction"), path.display()));
    }
    Ok(())
}
