//! The table that ends a run.

use crate::run::{Row, Run};
use crate::table::{NONE, Table, duration, rates, spread, times};

pub(crate) const LEGEND: &str = "\
Shapes are rows x features x outputs. A time is the median, ± half the range; its gain is over the group's first row.
Rates count one read of the matrix and two products for each pass. The ceiling is this run's, on as many threads.";

/// A table for each kind of benchmark, with a title for each shape.
pub(crate) fn tables(run: &Run) -> impl Iterator<Item = Table> {
    let same_table = |a: &Row, b: &Row| a.kind() == b.kind() || (a.rates.is_none() && b.rates.is_none());
    run.rows.chunk_by(same_table).map(|kind| {
        let heading =
            vec!["back end", "threads", "time", "spread", "gain", "GB/s", "GFLOP/s", "ceiling", "digest"];
        let groups = kind.chunk_by(|a, b| a.group == b.group);
        let rows = groups.flat_map(|rows| [vec![title(&rows[0])]].into_iter().chain(rows.iter().map(cells)));
        Table { heading, rows: rows.collect() }
    })
}

fn title(row: &Row) -> String {
    match row.rates.map(|rates| rates.passes) {
        Some(passes @ 2..) => format!("{} ({passes} passes)", row.group),
        _ => row.group.clone(),
    }
}

fn cells(row: &Row) -> Vec<String> {
    let threads = if row.threads == 0 { "GPU".into() } else { row.threads.to_string() };
    let digest = match row.agrees {
        Some(true) => format!("{} agrees", row.digest),
        Some(false) => format!("{} DIFFERS", row.digest),
        None => "not promised".into(),
    };
    let gain = row.gain.map_or(NONE.into(), times);
    [&[row.name.clone(), threads, duration(row.seconds), spread(row), gain][..], &rates(row), &[digest]]
        .concat()
}

/// For a terminal.
pub fn text(run: &Run) -> String {
    tables(run).fold(format!("{}\n{LEGEND}\n", run.machine), |text, table| text + "\n" + &table.text())
}
