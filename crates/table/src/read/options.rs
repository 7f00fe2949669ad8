//! What is known about a file before it is read.

use std::sync::{Arc, atomic::AtomicU64};

use super::format::Markers;
use crate::{Charset, Decimal, Memory};

/// What overrules the inferences about a file's form, and the resources that reading may use.
#[derive(Clone, Debug)]
pub struct ReadOptions {
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// The number of lines above the table.
    pub skip_lines: Option<u64>,
    /// The character between cells. A space stands for any run of spaces and tabs.
    pub delimiter: Option<u8>,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// The character set of a file with no byte-order mark.
    pub charset: Option<Charset>,
    /// Further spellings of a missing value.
    pub missing: Vec<String>,
    /// Columns, by name or number, that hold categories whatever they look like.
    pub categorical: Vec<String>,
    /// Columns of text, whose words and word pairs become features.
    pub text: Vec<String>,
    /// The column that says which group each row belongs to. It is no feature, and may have any number of values.
    pub groups: Option<String>,
    /// The index of the first feature in a LIBSVM file: 0 or 1.
    pub index_base: Option<u32>,
    /// The sheet of a workbook, by name or by number from 1.
    pub sheet: Option<String>,
    /// Whether features that are mostly zero may come as [`SparseRows`](crate::SparseRows).
    pub sparse: bool,
    /// Threads that parse.
    pub threads: usize,
    /// The most that a matrix may take.
    pub memory: Memory,
    /// Counts the bytes taken from the file, for a progress bar.
    pub bytes_read: Arc<AtomicU64>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            header: None,
            skip_lines: None,
            delimiter: None,
            decimal: None,
            charset: None,
            missing: Vec::new(),
            categorical: Vec::new(),
            text: Vec::new(),
            groups: None,
            index_base: None,
            sheet: None,
            sparse: false,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            memory: Memory::allowed(),
            bytes_read: Arc::default(),
        }
    }
}

/// What a model knows of the file to come.
#[derive(Default)]
pub(crate) struct Expected<'a> {
    /// False in training.
    pub for_model: bool,
    pub names: Vec<&'a str>,
    pub missing: &'a [String],
    /// How many indices of a LIBSVM file it has a use for.
    pub indices: u64,
    /// The first of them, if it was trained on such a file.
    pub first_index: Option<u64>,
}

impl Expected<'_> {
    /// The user's spellings of a missing value, and the model's.
    pub fn markers(&self, options: &ReadOptions) -> Markers {
        Markers::new([&options.missing, self.missing].concat())
    }
}
