//! All the bytes of a file whose format cannot be read from front to back.

use std::{fs::File, io::Read};

use memmap2::Mmap;

use super::text::Stream;
use crate::{Memory, Result};

/// A file that is mapped, or else held in memory.
pub struct WholeFile(Box<dyn AsRef<[u8]> + Send + Sync>);

impl WholeFile {
    #[allow(unsafe_code)]
    pub(crate) fn map(file: &File) -> Result<Self> {
        // SAFETY: the map is read-only and every bit pattern is valid. As with any mapped file,
        // another process must not change it meanwhile; the manual says so.
        Ok(Self(Box::new(unsafe { Mmap::map(file) }?)))
    }

    pub(crate) fn read(mut stream: Stream, memory: Memory) -> Result<Self> {
        const STEP: usize = 1 << 20;
        let mut file = Vec::new();
        loop {
            let total = file.len() + STEP;
            memory.reserve(&mut file, total, || {
                "a file that is piped or gzipped, and so cannot be mapped".into()
            })?;
            if stream.by_ref().take(STEP as u64).read_to_end(&mut file)? < STEP {
                return Ok(Self(Box::new(file)));
            }
        }
    }
}

impl AsRef<[u8]> for WholeFile {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}
