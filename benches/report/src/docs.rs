//! Keeps the README and the guide true to the source and to the newest recorded run.
//!
//! What stands between one of these markers and the next `<!-- end -->` is written here:
//!
//! ```text
//! <!-- excerpt: PATH @ FIRST LINE -->         or  … @ FIRST LINE @ LAST LINE, each by a part of it
//! <!-- figures: rung @ fusion -->             figures.rs has the others
//! ```

use std::path::PathBuf;

use crate::excerpt::excerpt;
use crate::figures::figures;
use crate::run::{Result, Run, read, root, write};
use crate::{charts, page};

const GUIDE: &str = "docs/optimization";
const RECORD: &str = "backends.json";
const END: &str = "<!-- end -->";

/// Records `run` under `results/NAME`, and writes it into the docs. Nothing is written unless the run is whole.
pub fn publish(run: &Run, name: &str) -> Result<()> {
    if let Some(row) = run.rows.iter().find(|row| row.agrees == Some(false)) {
        return Err(format!("the digest of {}/{} differs", row.group, row.name));
    }
    files(run)?;
    page::save(run, &root().join("results").join(name).join(RECORD))?;
    renew()
}

/// Rewrites every excerpt, table and chart.
pub fn renew() -> Result<()> {
    files(&newest()?)?.iter().try_for_each(|(path, text)| write(path, text))
}

fn entries(folder: &str) -> Result<impl Iterator<Item = PathBuf>> {
    let entries = root().join(folder).read_dir().map_err(|error| format!("{folder}: {error}"))?;
    Ok(entries.flatten().map(|entry| entry.path()))
}

fn newest() -> Result<Run> {
    let paths = entries("results")?.map(|folder| folder.join(RECORD)).filter(|path| path.exists());
    let runs = paths.map(|path| Run::read(&path)).collect::<Result<Vec<_>>>()?;
    runs.into_iter().max_by_key(|run| run.machine.unix_time).ok_or("no run is recorded".into())
}

/// Each file as it should be.
fn files(run: &Run) -> Result<Vec<(PathBuf, String)>> {
    let mut files = Vec::new();
    let chapters = entries(GUIDE)?.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    for path in chapters.chain(["README.md", "docs/optimization.md"].map(|page| root().join(page))) {
        let text = filled(&read(&path)?, run).map_err(|error| format!("{}: {error}", path.display()))?;
        files.push((path, text));
    }
    for float in ["f32", "f64"] {
        for (name, chart) in
            [("ladder", charts::ladder(run, float)), ("roofline", charts::roofline(run, float))]
        {
            let chart = chart.ok_or(format!("the run has no {name} in {float}"))?;
            files.push((root().join(GUIDE).join(format!("{name}-{float}.svg")), chart));
        }
    }
    Ok(files)
}

fn filled(page: &str, run: &Run) -> Result<String> {
    let (mut text, mut lines) = (String::new(), page.lines());
    while let Some(line) = lines.next() {
        text += &format!("{line}\n");
        let marker = line.strip_prefix("<!-- ").and_then(|line| line.strip_suffix(" -->")?.split_once(": "));
        let Some((kind @ ("excerpt" | "figures"), request)) = marker else { continue };
        let request: Vec<_> = request.split(" @ ").collect();
        let made = if kind == "excerpt" { code(&request) } else { figures(run, &request) };
        if lines.find(|line| line.starts_with("<!-- ")) != Some(END) {
            return Err(format!("{line} lacks its {END}"));
        }
        text += &format!("{}{END}\n", made.map_err(|error| format!("{line}: {error}"))?);
    }
    Ok(text)
}

fn code(request: &[&str]) -> Result<String> {
    let (&[path, first @ last] | &[path, first, last]) = request else {
        return Err("an excerpt needs a path and one or two lines".into());
    };
    Ok(format!("```rust\n{}```\n", excerpt(&read(&root().join(path))?, first, last)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_docs_show_the_present_source_and_the_recorded_run() {
        for (path, text) in files(&newest().unwrap()).unwrap() {
            let advice = "run `cargo run -p bench-report -- renew`, and check that its words still hold";
            assert!(read(&path).unwrap() == text, "{} is stale; {advice}", path.display());
        }
    }

    #[test]
    fn stale_lines_are_replaced_and_an_open_marker_is_an_error() {
        let run = Run { machine: Default::default(), rows: Vec::new() };
        let marker = "<!-- excerpt: crates/core/src/order.rs @ pub const BLOCK -->";
        let page = |code: &str| format!("a\n{marker}\n```rust\n{code}\n```\n{END}\nb\n");
        assert_eq!(filled(&page("stale"), &run).unwrap(), page("pub const BLOCK: usize = 256;"));
        assert!(filled(&format!("{marker}\nprose\n{}", page("stale")), &run).is_err());
    }
}
