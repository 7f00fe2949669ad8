//! A command's outputs: files that are none of its inputs, and the standard streams.

use std::{
    collections::HashSet,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use monolayer::OutputFile;
use same_file::Handle;

const STANDARD: &str = "to standard output";

/// Marks an error as being about an output, whatever was being read at the time.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {0}")]
pub struct WriteFailed(String);

/// The files that a command reads and writes, so that none is written over another.
#[derive(Default)]
pub struct Paths {
    inputs: Vec<(Handle, PathBuf)>,
    outputs: HashSet<PathBuf>,
}

impl Paths {
    /// An input that cannot be opened is left for its reader to report.
    pub fn reading<'a>(inputs: impl IntoIterator<Item = &'a Path>) -> Self {
        let open = |path: &Path| match path == Path::new("-") {
            true => Some((Handle::stdin().ok()?, "on standard input".into())),
            // Opening a named pipe would wait for its writer, and closing it would end the stream.
            false if path.is_file() => Some((Handle::from_path(path).ok()?, path.to_owned())),
            false => None,
        };
        Self { inputs: inputs.into_iter().filter_map(open).collect(), outputs: HashSet::new() }
    }

    /// Opens an output now, before the work whose result it will hold.
    pub fn create(&mut self, path: &Path) -> Result<Output> {
        let name = if path == Path::new("-") { STANDARD.into() } else { path.display().to_string() };
        let file = self.open(path).with_context(|| WriteFailed(name.clone()))?;
        Ok(Output { name, file })
    }

    fn open(&mut self, path: &Path) -> Result<OutputFile> {
        let (file, existing) = if path == Path::new("-") {
            (OutputFile::standard_output(), Handle::stdout().ok())
        } else {
            (OutputFile::create(path)?, path.is_file().then(|| Handle::from_path(path).ok()).flatten())
        };
        // A terminal may be both input and output.
        let existing =
            existing.filter(|handle| handle.as_file().metadata().is_ok_and(|found| found.is_file()));
        if let Some((_, input)) = self.inputs.iter().find(|(input, _)| Some(input) == existing.as_ref()) {
            bail!("it is the input {}", input.display());
        }
        if file.replaces().is_some_and(|real| !self.outputs.insert(real.to_owned())) {
            bail!("two outputs have that path");
        }
        Ok(file)
    }
}

/// An [`OutputFile`] whose errors name it.
pub struct Output {
    name: String,
    file: OutputFile,
}

impl Output {
    fn standard() -> Self {
        Self { name: STANDARD.into(), file: OutputFile::standard_output() }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).with_context(|| WriteFailed(self.name.clone()))
    }

    /// Writes over the first bytes.
    pub fn rewrite_start(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.rewind().with_context(|| WriteFailed(self.name.clone()))?;
        self.write(bytes)
    }

    pub fn finish(self) -> Result<()> {
        self.file.finish().context(WriteFailed(self.name))
    }
}

/// Writes all of `contents` before replacing any, so that a full disk leaves the old files as a matching set.
pub fn save_all(contents: impl IntoIterator<Item = (Output, String)>) -> Result<()> {
    let write = |(mut output, text): (Output, String)| output.write(text.as_bytes()).map(|()| output);
    contents.into_iter().map(write).collect::<Result<Vec<_>>>()?.into_iter().try_for_each(Output::finish)
}

/// Prints a command's result.
pub fn print(text: impl Into<String>) -> Result<()> {
    save_all([(Output::standard(), text.into())])
}

pub fn print_json(object: &serde_json::Value) -> Result<()> {
    print(format!("{object}\n"))
}

pub fn tell_notes(notes: &[String]) {
    notes.iter().for_each(|note| tell("note", note));
}

/// Prints a line to standard error. Losing it is no reason to lose the work.
pub fn tell(kind: &str, message: &str) {
    writeln!(io::stderr(), "{kind}: {message}").ok();
}

/// Whether the reader of a pipe has gone, as `head` does once it has enough.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .root_cause()
        .downcast_ref::<io::Error>()
        .is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
