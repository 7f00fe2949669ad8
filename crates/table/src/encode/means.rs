//! The values that fill gaps.

use crate::{Error, Result, Table, map_in_order, read::format::Meaning};

/// Cells summed at a time. It fixes the order of the sums, so the threads do not.
const RUN_CELLS: usize = 1 << 18;

/// Each column's weighted mean over the numbers in some rows, or in all. A column without numbers has none,
/// and that of one of categories means nothing.
pub(crate) fn means(
    table: &Table,
    rows: Option<&[u32]>,
    weights: Option<&[f64]>,
) -> Result<Vec<Option<f64>>> {
    let (cells, width) = (&table.cells, table.cells.width);
    let count = rows.map_or(cells.rows(), <[u32]>::len);
    let row_at = |index: usize| rows.map_or(index, |rows| rows[index] as usize);
    let spelled = |&column: &usize| {
        !table.columns[column].categorical
            && table.words(column).any(|word| matches!(word.meaning, Meaning::Number(_)))
    };
    let spelled: Vec<usize> = (0..width).filter(spelled).collect();
    // Summing distances from a column's first number keeps the mean of a constant exact.
    let first = |column: usize| {
        let words: usize = table.words(column).map(|word| word.count).sum();
        let has_numbers = words < cells.rows() || spelled.binary_search(&column).is_ok();
        (0..count)
            .take_while(|_| has_numbers)
            .find_map(|index| cells.number(cells.get(row_at(index), column)))
    };
    let firsts: Vec<f64> = (0..width).map(|column| first(column).unwrap_or(f64::NAN)).collect();

    let step = (RUN_CELLS / width).max(16);
    let sum_run = |start: usize| {
        let (mut sums, mut totals, mut copy) = (vec![0.0; width], vec![0.0; width], Vec::new());
        for row in (start..count.min(start + step)).map(row_at) {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            let mut values = &cells.values[row * width..][..width];
            if !spelled.is_empty() {
                values.clone_into(&mut copy);
                spelled
                    .iter()
                    .for_each(|&column| copy[column] = cells.number(copy[column]).unwrap_or(f64::NAN));
                values = &copy;
            }
            for (((sum, total), first), value) in sums.iter_mut().zip(&mut totals).zip(&firsts).zip(values) {
                *sum += if value.is_nan() { 0.0 } else { weight * (value - first) };
                *total += if value.is_nan() { 0.0 } else { weight };
            }
        }
        Ok::<_, Error>([sums, totals].concat())
    };
    let mut all = vec![0.0; 2 * width];
    map_in_order(table.threads, (0..count).step_by(step).map(Ok), sum_run, |run| {
        all.iter_mut().zip(run).for_each(|(sum, more)| *sum += more);
        Ok(())
    })?;
    let mean = |(column, first): (usize, f64)| {
        [first + all[column] / all[width + column], first].into_iter().find(|mean| mean.is_finite())
    };
    Ok(firsts.into_iter().enumerate().map(mean).collect())
}
