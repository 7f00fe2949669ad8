//! A last row of totals: one that says so, and adds up.

use super::{cells::Cells, names::normalised};
use crate::{Message, message::message};

const TOTALS: [&str; 9] = ["total", "totals", "grandtotal", "sum", "summe", "gesamt", "합계", "총계", "合计"];

pub(crate) fn says_total(cell: &str) -> bool {
    TOTALS.contains(&normalised(cell).trim_end_matches(':'))
}

/// Each column's sum.
pub(crate) fn sums(cells: &Cells) -> Vec<f64> {
    let mut sums = vec![0.0; cells.width];
    for row in cells.values.chunks_exact(cells.width) {
        sums.iter_mut().zip(row).for_each(|(sum, cell)| *sum += if cell.is_nan() { 0.0 } else { *cell });
    }
    for word in &cells.words {
        sums[word.column] += word.number().map_or(0.0, |number| number * word.count as f64);
    }
    sums
}

pub(crate) fn skipped_totals(row: &Cells) -> Message {
    message!("skipped line {}, which holds totals", row.line(0))
}

/// Whether some number in `last` is the sum of those above it, of which there are `rows`.
pub(crate) fn adds_up(last: &[f64], above: &[f64], rows: usize) -> bool {
    let is_sum = |(total, sum): (&f64, &f64)| *total != 0.0 && (total - sum).abs() <= 1e-3 * total.abs();
    rows >= 2 && last.iter().zip(above).any(is_sum)
}
