//! The columns and row groups of a Parquet file.

use std::sync::atomic::Ordering;

use bytes::Bytes;
use parquet::{
    basic::Compression,
    errors::ParquetError,
    file::{metadata::FileMetaData, reader::FileReader, serialized_reader::SerializedFileReader},
};

use super::column::{Decoder, Logical};
use crate::{
    Error, ReadOptions, Result,
    error::fail,
    message::message,
    read::{
        contained::contained,
        typed::batch::{Batch, Batches, Holds, Typed},
        whole::WholeFile,
    },
    wording::{printable, quote},
};

const NAME: &str = "the Parquet file";

pub(crate) struct Parquet<'a> {
    reader: SerializedFileReader<Bytes>,
    size: u64,
    /// Each column's name and, unless it is nested, its index among the leaves of the schema and its type.
    columns: Vec<(String, Option<(usize, Logical)>)>,
    rows: usize,
    options: &'a ReadOptions,
}

fn damaged(error: ParquetError) -> Error {
    let cause = printable(error.to_string().trim_start_matches("Parquet error: "), 200);
    Error::Invalid(message!("{NAME} is truncated or damaged ({cause})"))
}

/// The columns in which pandas has saved a frame's index.
fn index_columns(file: &FileMetaData) -> Option<Vec<String>> {
    let pandas = file.key_value_metadata()?.iter().find(|pair| pair.key == "pandas")?;
    let pandas: serde_json::Value = serde_json::from_str(pandas.value.as_ref()?).ok()?;
    Some(pandas["index_columns"].as_array()?.iter().filter_map(|name| Some(name.as_str()?.into())).collect())
}

impl<'a> Parquet<'a> {
    pub fn open(file: WholeFile, options: &'a ReadOptions) -> Result<Self> {
        let size = file.as_ref().len() as u64;
        let reader = contained(NAME, || SerializedFileReader::new(Bytes::from_owner(file)).map_err(damaged))?;
        let (metadata, schema) = (reader.metadata(), reader.metadata().file_metadata().schema_descr());
        let mut columns: Vec<_> =
            schema.root_schema().get_fields().iter().map(|field| (field.name().to_owned(), None)).collect();
        for (leaf, column) in schema.columns().iter().enumerate() {
            if column.path().parts().len() == 1 && column.max_rep_level() == 0 {
                columns[schema.get_column_root_idx(leaf)].1 = Some((leaf, Logical::of(column)));
            }
        }
        // pandas saves an index last, where it would be taken for the target. In a CSV file it comes first.
        let index = index_columns(metadata.file_metadata()).unwrap_or_default();
        columns.retain(|(name, _)| !name.starts_with("__index_level_"));
        columns.sort_by_key(|(name, _)| !index.contains(name));
        let rows = metadata
            .row_groups()
            .iter()
            .try_fold(0, |rows: usize, group| rows.checked_add(group.num_rows().try_into().ok()?));
        match rows {
            Some(rows) if Ok(rows) == metadata.file_metadata().num_rows().try_into() => {
                Ok(Self { reader, size, columns, rows, options })
            }
            _ => fail!("{NAME} is damaged: its counts of rows disagree"),
        }
    }

    fn decoders(&self, group: usize, wanted: &[bool]) -> Result<Vec<Option<Decoder>>> {
        let group = self.reader.get_row_group(group).map_err(damaged)?;
        let decoder = |name: &str, (leaf, logical): (usize, Logical)| {
            let chunk = group.metadata().column(leaf);
            if let Compression::BROTLI(_) | Compression::LZO | Compression::LZ4 | Compression::LZ4_RAW =
                chunk.compression()
            {
                fail!(
                    "{} is compressed with Brotli, LZ4 or LZO; save the file with Snappy, zstd or gzip",
                    quote(name)
                );
            }
            let unpacked = chunk.uncompressed_size().unsigned_abs();
            self.options.memory.check(unpacked, || format!("unpacking the column {}", quote(name)))?;
            Ok(Decoder::new(group.get_column_reader(leaf).map_err(damaged)?, logical, chunk.column_descr()))
        };
        let columns = self.columns.iter().zip(wanted);
        columns
            .map(|((name, leaf), wanted)| {
                leaf.filter(|_| *wanted).map(|leaf| decoder(name, leaf)).transpose()
            })
            .collect()
    }
}

impl Typed for Parquet<'_> {
    fn columns(&self) -> Vec<(&str, Holds)> {
        let holds =
            |leaf: Option<(usize, Logical)>| leaf.map_or(Holds::Nested, |(_, logical)| logical.holds());
        self.columns.iter().map(|(name, leaf)| (name.as_str(), holds(*leaf))).collect()
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn may_have_totals(&self) -> bool {
        true
    }

    fn batches(&self, rows: usize, wanted: Vec<bool>) -> Batches<'_> {
        let (mut groups, mut decoders) = (0..self.reader.num_row_groups(), Vec::new());
        let (mut done, mut left_in_group) = (0, 0);
        let mut next = move || {
            while left_in_group == 0 {
                let Some(group) = groups.next() else { return Ok(None) };
                left_in_group = self.reader.metadata().row_group(group).num_rows() as usize;
                if left_in_group > 0 {
                    decoders = self.decoders(group, &wanted)?;
                }
            }
            let (first_row, rows) = (done, rows.min(left_in_group));
            (done, left_in_group) = (done + rows, left_in_group - rows);
            let columns =
                decoders.iter_mut().map(|decoder| decoder.as_mut().map(|it| it.read(rows)).transpose());
            let columns = columns.collect::<Result<_, _>>().map_err(damaged)?;
            self.options
                .bytes_read
                .store((self.size as f64 * done as f64 / self.rows as f64) as u64, Ordering::Relaxed);
            Ok(Some(Batch { first_row, rows, columns }))
        };
        // A decoder that has failed must not be asked again.
        let mut has_failed = false;
        Box::new(std::iter::from_fn(move || {
            let batch = if has_failed { None } else { contained(NAME, &mut next).transpose() };
            has_failed |= matches!(batch, Some(Err(_)));
            batch
        }))
    }
}
