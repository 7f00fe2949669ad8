//! The readers and the column encoding, through the crate's public interface.

mod arrays;
mod columns;
mod forms;
mod fuzzing;
mod new_files;
mod one_reading;
#[cfg(feature = "parquet")]
mod parquet;
mod refusals;
mod targets;
mod text;
#[cfg(feature = "excel")]
mod workbooks;

use std::{io::Cursor, path::PathBuf};

use monolayer_table::{Encoding, Error, ReadOptions, Roles, Source, Table, Targets};

#[derive(Debug)]
struct Read {
    encoding: Encoding,
    names: Vec<String>,
    matrix: Vec<f64>,
    targets: Targets,
    notes: String,
}

fn path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "files", name].iter().collect()
}

fn file(name: &str) -> Vec<u8> {
    std::fs::read(path(name)).unwrap()
}

fn source(file: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Source, Error> {
    Source::from_reader(Cursor::new(file.as_ref().to_vec()), options)
}

fn read_with(
    file: impl AsRef<[u8]>,
    options: &ReadOptions,
    roles: &Roles,
    rows: Option<&[u32]>,
) -> Result<Read, Error> {
    let mut notes = Vec::new();
    let examples = Table::read(source(file, options)?, options, &mut notes)?.examples(roles, &mut notes)?;
    let encoding = examples.learn_encoding(rows, &mut notes)?;
    let encoded = examples.encode(&encoding, &mut notes)?;
    let (names, notes) = (encoding.feature_names(), notes.iter().map(|note| format!("{note}\n")).collect());
    Ok(Read { encoding, names, matrix: encoded.matrix, targets: encoded.targets, notes })
}

#[track_caller]
fn read(file: impl AsRef<[u8]>) -> Read {
    read_with(file, &ReadOptions::default(), &Roles::default(), None).unwrap()
}

#[track_caller]
fn refusal(file: impl AsRef<[u8]>) -> String {
    read_with(file, &ReadOptions::default(), &Roles::default(), None).unwrap_err().to_string()
}

/// The features and notes that a new file gives.
fn encode_with(
    encoding: &Encoding,
    file: impl AsRef<[u8]>,
    options: &ReadOptions,
) -> Result<(Vec<f64>, String), Error> {
    let (mut notes, mut matrix) = (Vec::new(), Vec::new());
    let binding = encoding.bind(source(file, options)?, options, &mut notes)?;
    binding.stream(0, &mut notes, Ok::<_, Error>, |block| {
        matrix.extend(block.matrix);
        Ok(())
    })?;
    Ok((matrix, notes.iter().map(|note| format!("{note}\n")).collect()))
}

fn encode(encoding: &Encoding, file: impl AsRef<[u8]>) -> Result<Vec<f64>, Error> {
    Ok(encode_with(encoding, file, &ReadOptions::default())?.0)
}

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| text.to_string()).collect()
}

fn classes(codes: &[u32], labels: &[&str]) -> Targets {
    Targets::Classes { codes: codes.to_vec(), labels: strings(labels) }
}

/// A header and `rows` lines.
fn table(header: &str, rows: usize, row: impl Fn(usize) -> String) -> String {
    (0..rows).fold(format!("{header}\n"), |text, index| text + &row(index) + "\n")
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}
