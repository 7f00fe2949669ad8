//! Files that are replaced whole or not at all, and standard output that may be a closed pipe.

use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use atomic_write_file::AtomicWriteFile;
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
    outputs: Vec<PathBuf>,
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
        Self { inputs: inputs.into_iter().filter_map(open).collect(), outputs: Vec::new() }
    }

    /// Opens an output now, before the work whose result it will hold.
    pub fn create(&mut self, path: &Path) -> Result<Output> {
        let name = if path == Path::new("-") { STANDARD.into() } else { path.display().to_string() };
        let destination = self.destination(path).with_context(|| WriteFailed(name.clone()))?;
        Ok(Output { name, destination })
    }

    fn refuse_input(&self, output: Option<Handle>) -> Result<()> {
        match self.inputs.iter().find(|(input, _)| Some(input) == output.as_ref()) {
            Some((_, input)) => bail!("it is the input {}", input.display()),
            None => Ok(()),
        }
    }

    fn destination(&mut self, path: &Path) -> Result<Destination> {
        if path == Path::new("-") {
            // Appending to the file being read would never end.
            self.refuse_input(
                Handle::stdout()
                    .ok()
                    .filter(|out| out.as_file().metadata().is_ok_and(|found| found.is_file())),
            )?;
            return Ok(Destination::Standard);
        }
        let existing = fs::metadata(path).ok();
        let real = match &existing {
            Some(found) if found.is_dir() => bail!("it is a folder"),
            Some(found) if !found.is_file() => {
                return Ok(Destination::Device(File::options().write(true).open(path)?));
            }
            Some(found) if found.permissions().readonly() => bail!("it is read-only"),
            // Through a symbolic link, it is the file that is replaced.
            Some(_) => path.canonicalize()?,
            None => {
                let is_folder = path.to_string_lossy().ends_with(std::path::is_separator);
                let name =
                    path.file_name().filter(|_| !is_folder).context("it names a folder, not a file")?;
                let folder =
                    path.parent().filter(|folder| folder != &Path::new("")).unwrap_or(Path::new("."));
                folder.canonicalize().with_context(|| format!("folder {}", folder.display()))?.join(name)
            }
        };
        self.refuse_input(Handle::from_path(&real).ok())?;
        if self.outputs.contains(&real) {
            bail!("two outputs have that path");
        }
        let file = AtomicWriteFile::open(&real)?;
        self.outputs.push(real);
        Ok(Destination::File(file))
    }
}

enum Destination {
    Standard,
    /// A pipe or device, which must be written to and not replaced.
    Device(File),
    File(AtomicWriteFile),
}

/// Until [`Output::finish`], whatever was at the path stays as it was.
pub struct Output {
    name: String,
    destination: Destination,
}

impl Output {
    fn standard() -> Self {
        Self { name: STANDARD.into(), destination: Destination::Standard }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = match &mut self.destination {
            Destination::Standard => io::stdout().write_all(bytes),
            Destination::Device(file) => file.write_all(bytes),
            Destination::File(file) => file.write_all(bytes),
        };
        written.with_context(|| WriteFailed(self.name.clone()))
    }

    /// Writes over the first bytes.
    pub fn rewrite_start(&mut self, bytes: &[u8]) -> Result<()> {
        let Destination::File(file) = &mut self.destination else {
            bail!("{} is not a regular file", self.name)
        };
        file.rewind()?;
        self.write(bytes)
    }

    pub fn finish(self) -> Result<()> {
        let finished = match self.destination {
            Destination::Standard => io::stdout().flush(),
            Destination::Device(_) => Ok(()),
            Destination::File(file) => file.commit(),
        };
        finished.context(WriteFailed(self.name))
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
