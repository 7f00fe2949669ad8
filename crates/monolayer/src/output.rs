//! Writing a file without harming what is at its path.

use std::fs::{self, File, Metadata};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

/// A file being written. Create it before the work whose result it will hold, so that a bad path
/// costs nothing.
///
/// A regular file is replaced atomically by [`finish`](Self::finish), through any symbolic links,
/// and keeps its mode. A pipe, a device or an open descriptor such as `/dev/stdout` is written in
/// place. A read-only file is refused.
pub struct OutputFile(Destination);

enum Destination {
    InPlace(Box<dyn Write + Send + Sync>),
    Replaced(Replacement),
}

impl OutputFile {
    /// Opens `path` for writing, and changes nothing yet.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        // This also reports a loop of links, so the loop below ends.
        let existing = match fs::metadata(path) {
            Ok(found) if found.is_dir() => {
                return Err(io::Error::new(ErrorKind::IsADirectory, "it is a folder"));
            }
            Ok(found) => Some(found),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let mut path = in_real_folder(path)?;
        while !is_descriptor(&path) && path.is_symlink() {
            path = in_real_folder(&path.with_file_name(fs::read_link(&path)?))?;
        }
        if is_descriptor(&path) {
            return Self::descriptor(&path);
        }
        if let Some(existing) = &existing {
            refuse_read_only(existing)?;
            // Renaming asks nothing of the old file, so opening it is what tests our right to write it.
            let file = File::options().write(true).open(&path)?;
            if !existing.is_file() {
                return Ok(Self::in_place(file));
            }
        }
        Ok(Self(Destination::Replaced(Replacement::new(path, existing)?)))
    }

    /// Standard output.
    pub fn standard_output() -> Self {
        Self::in_place(io::stdout())
    }

    fn in_place(stream: impl Write + Send + Sync + 'static) -> Self {
        Self(Destination::InPlace(Box::new(stream)))
    }

    fn descriptor(path: &Path) -> io::Result<Self> {
        // Opened anew, a standard stream would get a second position, and its writers would overlap.
        let own = Path::new("/dev/fd").canonicalize()?;
        if path == own.join("1") {
            return Ok(Self::standard_output());
        } else if path == own.join("2") {
            return Ok(Self::in_place(io::stderr()));
        }
        refuse_read_only(&fs::symlink_metadata(path)?)?;
        File::options().append(true).open(path).map(Self::in_place)
    }

    /// The canonical path of the regular file that this will create or replace, if there is one.
    pub fn replaces(&self) -> Option<&Path> {
        match &self.0 {
            Destination::InPlace(_) => None,
            Destination::Replaced(replacement) => Some(&replacement.path),
        }
    }

    /// Goes back to the first byte, which only a regular file can.
    pub fn rewind(&mut self) -> io::Result<()> {
        match &mut self.0 {
            Destination::InPlace(_) => {
                Err(io::Error::new(ErrorKind::NotSeekable, "it is not a regular file"))
            }
            Destination::Replaced(replacement) => replacement.file.rewind(),
        }
    }

    /// Puts the new contents in place. Without this call, a regular file stays as it was.
    pub fn finish(self) -> io::Result<()> {
        match self.0 {
            Destination::InPlace(mut stream) => stream.flush(),
            Destination::Replaced(replacement) => replacement.commit(),
        }
    }

    fn stream(&mut self) -> &mut dyn Write {
        match &mut self.0 {
            Destination::InPlace(stream) => stream,
            Destination::Replaced(replacement) => &mut replacement.file,
        }
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream().flush()
    }
}

/// The new contents of `path`. They are committed under a short name first, because
/// [`AtomicWriteFile`] lengthens the name that it is given, which may already be the longest allowed.
struct Replacement {
    file: AtomicWriteFile,
    short: PathBuf,
    path: PathBuf,
}

impl Replacement {
    fn new(path: PathBuf, old: Option<Metadata>) -> io::Result<Self> {
        let short = path.with_file_name(format!(".monolayer-{:x}", RandomState::new().hash_one(&path)));
        let file = AtomicWriteFile::open(&short)?;
        if let Some(old) = old {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root may give a file away, and only a member may give it to a group.
                fchown(file.as_file(), None, Some(old.gid())).ok();
                fchown(file.as_file(), Some(old.uid()), None).ok();
            }
            file.set_permissions(old.permissions())?;
        }
        Ok(Self { file, short, path })
    }

    fn commit(self) -> io::Result<()> {
        self.file.commit()?;
        fs::rename(&self.short, &self.path).inspect_err(|_| drop(fs::remove_file(&self.short)))?;
        #[cfg(unix)]
        File::open(self.path.with_file_name("."))?.sync_all()?;
        Ok(())
    }
}

/// The path with every link resolved but for its last part, which need not exist.
fn in_real_folder(path: &Path) -> io::Result<PathBuf> {
    // `file_name` overlooks a trailing `/` or `/.`.
    let text = path.as_os_str().as_encoded_bytes();
    let Some(name) = path.file_name().filter(|name| text.ends_with(name.as_encoded_bytes())) else {
        return Err(io::Error::new(ErrorKind::IsADirectory, "it names a folder, not a file"));
    };
    Ok(path.with_file_name(".").canonicalize()?.join(name))
}

/// Whether the path stands for a file that a process has open, and not for a name in a folder.
fn is_descriptor(path: &Path) -> bool {
    path.parent().is_some_and(|folder| {
        folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"))
    })
}

/// The system would let root write it.
fn refuse_read_only(file: &Metadata) -> io::Result<()> {
    if file.permissions().readonly() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
    }
    Ok(())
}
