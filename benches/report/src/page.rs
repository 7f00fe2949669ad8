//! A run on disk: its data, and a page that needs nothing else.

use std::path::Path;

use crate::run::{Result, Run, write};
use crate::table::escaped;
use crate::{charts, summary};

/// Writes the data to `path`, and the page beside it.
pub fn save(run: &Run, path: &Path) -> Result<()> {
    write(path, &run.json())?;
    write(&path.with_extension("html"), &html(run))
}

fn html(run: &Run) -> String {
    let section = |title: &str, chart: fn(&Run, &str) -> Option<String>| {
        let charts: String = ["f32", "f64"].iter().filter_map(|float| chart(run, float)).collect();
        if charts.is_empty() { charts } else { format!("<h2>{title}</h2>\n{charts}") }
    };
    let body = format!(
        "<p>{}, commit {}.</p>\n{}{}<h2>The table</h2>\n<p>{}</p>\n{}",
        escaped(&run.machine.to_string()),
        escaped(&run.machine.commit),
        section("The ladder", charts::ladder),
        section("The roofline", charts::roofline),
        escaped(summary::LEGEND),
        summary::tables(run).map(|table| table.html()).collect::<String>(),
    );
    include_str!("page.html").replace("{body}", &body)
}
