//! Opens a file or stream, unpacks gzip, and tells the formats apart by their first bytes.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use flate2::bufread::GzDecoder;

use super::{
    npy,
    text::{Stream, Text},
    whole::WholeFile,
};
use crate::{Array, ReadOptions, Result, error::fail};

/// An open data file.
pub enum Source {
    /// CSV or LIBSVM, still to be read.
    Text(Box<Text>),
    /// A `.npy` array.
    Array(Array),
    /// A Parquet file.
    #[cfg(feature = "parquet")]
    Parquet(WholeFile),
    /// A workbook of Excel or OpenDocument, or some other archive.
    #[cfg(feature = "excel")]
    Workbook(WholeFile),
}

const GZIP: &[u8] = b"\x1f\x8b";
const PARQUET: &[u8] = b"PAR1\x15";
const ZIP: &[u8] = b"PK\x03\x04";
const OLD_OFFICE: &[u8] = b"\xd0\xcf\x11\xe0";
const FOREIGN: [(&[u8], &str); 13] = [
    (ZIP, "a zip archive or a workbook, which needs the cargo feature `excel`"),
    (OLD_OFFICE, "a workbook, which needs the cargo feature `excel`"),
    (PARQUET, "a Parquet file, which needs the cargo feature `parquet`"),
    (b"ARROW1\0", "an Arrow file"),
    (b"%PDF-", "a PDF document"),
    (b"\x89PNG", "an image"),
    (b"\xff\xd8\xff", "an image"),
    (b"\x89HDF", "an HDF5 file"),
    (b"SQLite format 3", "an SQLite database"),
    (b"\x80\x04\x95", "a Python pickle"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd"),
    (b"\xfd7zXZ", "compressed with xz"),
    (b"BZh91AY", "compressed with bzip2"),
];

impl Source {
    /// Opens `path`, or standard input for `-`.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        if path == Path::new("-") {
            return Self::from_reader(io::stdin(), options);
        }
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            fail!("this is a folder, not a file");
        }
        let (start, stream) = peek(Box::new(file.try_clone()?))?;
        if let Some(open) = Self::opener(&start).filter(|_| metadata.is_file()) {
            return open(WholeFile::map(&file)?);
        }
        Self::from_reader(stream, options)
    }

    /// Reads from any stream. Any format but text is then held in memory instead of being mapped.
    pub fn from_reader(reader: impl Read + Send + 'static, options: &ReadOptions) -> Result<Self> {
        let (mut start, mut stream) = peek(Box::new(Counted(reader, options.bytes_read.clone())))?;
        if start.starts_with(GZIP) {
            (start, stream) =
                peek(Box::new(Gunzip(Some(GzDecoder::new(BufReader::with_capacity(1 << 15, stream))))))?;
        }
        if let Some(open) = Self::opener(&start) {
            return open(WholeFile::read(stream, options.memory)?);
        }
        if let Some((_, kind)) = FOREIGN.iter().find(|(magic, _)| start.starts_with(magic)) {
            fail!("this is {kind}; save the data as CSV, LIBSVM or .npy, plain or gzipped");
        }
        Ok(Self::Text(Box::new(Text::new(stream, &start, options.charset, options.memory))))
    }

    pub(crate) fn is_workbook(&self) -> bool {
        #[cfg(feature = "excel")]
        if let Self::Workbook(_) = self {
            return true;
        }
        false
    }

    /// What opens a file that starts so, if its format needs all of it at once.
    fn opener(start: &[u8]) -> Option<fn(WholeFile) -> Result<Self>> {
        #[cfg(feature = "parquet")]
        if start.starts_with(PARQUET) {
            return Some(|file| Ok(Self::Parquet(file)));
        }
        #[cfg(feature = "excel")]
        if start.starts_with(ZIP) || start.starts_with(OLD_OFFICE) {
            return Some(|file| Ok(Self::Workbook(file)));
        }
        start.starts_with(npy::MAGIC).then_some(|file| Array::parse(file).map(Self::Array))
    }
}

/// The first bytes of a stream, and the stream with those put back.
fn peek(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(16).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}

/// Reads one member after another. Unlike `MultiGzDecoder`, and like gzip, it allows zeros after them.
struct Gunzip(Option<GzDecoder<BufReader<Stream>>>);

impl Read for Gunzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let explain = |error| io::Error::other(format!("the gzip data is truncated or damaged ({error})"));
        while let Some(member) = self.0.as_mut().filter(|_| !buffer.is_empty()) {
            if let length @ 1.. = member.read(buffer).map_err(explain)? {
                return Ok(length);
            }
            let rest = member.get_mut();
            while rest.fill_buf()?.first() == Some(&0) {
                rest.consume(1);
            }
            let has_more = !rest.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}
