//! What a row's exposure and offset add to its score.

use monolayer_core::math::log;

use super::encoding::{Encoding, Role};
use crate::{
    Result,
    read::{
        cells::{Cells, Heading, word_index},
        format::Meaning,
    },
    wording::quote,
};

/// A file's columns for an encoding's exposure and offset.
pub(super) struct OffsetColumns {
    exposure: Option<usize>,
    offset: Option<usize>,
}

impl OffsetColumns {
    pub fn new(encoding: &Encoding, sources: &[Option<usize>]) -> Self {
        let find =
            |wanted: Role| encoding.roles().position(|role| *role == wanted).and_then(|slot| sources[slot]);
        Self { exposure: find(Role::Exposure), offset: find(Role::Offset) }
    }

    /// Neither is ever filled in: a guess would scale the prediction without a trace.
    pub fn read(&self, cells: &Cells, heading: &Heading) -> Result<Option<Vec<f64>>> {
        let number = |row: usize, column: usize, least: f64, rule: &str| {
            let cell = cells.get(row, column);
            match (cells.meaning(cell), word_index(cell)) {
                (Meaning::Number(number), _) if number >= least => Ok(number),
                (Meaning::Misfit(_), Some(word)) => Err(heading.not_a_number(&cells.words[word], "")),
                _ => Err(heading.error(
                    cells.line(row),
                    column,
                    format!("{rule}, not {}", quote(&cells.text(cell))),
                )),
            }
        };
        let of_row = |row: usize| {
            let exposure =
                |column| number(row, column, f64::MIN_POSITIVE, "an exposure must be a number above 0");
            let offset = |column| number(row, column, f64::MIN, "an offset must be a number");
            Ok(self.exposure.map(exposure).transpose()?.map_or(0.0, log)
                + self.offset.map_or(Ok(0.0), offset)?)
        };
        self.exposure.or(self.offset).map(|_| (0..cells.rows()).map(of_row).collect()).transpose()
    }
}
