//! The docs' tables of measurements.

use crate::run::{Result, Row, Run};
use crate::table::{NONE, Table, count, duration, number, rates, shape, time, times};

/// The table that a marker asks for, in Markdown.
pub fn figures(run: &Run, request: &[&str]) -> Result<String> {
    let table = match *request {
        ["machine"] => return Ok(format!("{}.\n", run.machine)),
        ["ceilings"] => ceilings(run)?,
        ["rung", name] => rung(run, name)?,
        ["order"] => order(run)?,
        ["back ends", ref prefixes @ ..] => back_ends(run, prefixes)?,
        ["rows", prefix, ref names @ ..] => rows(run, prefix, names)?,
        _ => return Err("there are no such figures".into()),
    };
    Ok(table.markdown())
}

fn groups<'r>(run: &'r Run, prefix: &str) -> Result<Vec<&'r [Row]>> {
    let groups: Vec<_> = run.groups(prefix).collect();
    if groups.is_empty() {
        Err(format!("the run has no {prefix}; run all of `cargo bench`"))
    } else {
        Ok(groups)
    }
}

fn find<'r>(group: &'r [Row], name: &str) -> Result<&'r Row> {
    let missing = || format!("the run has no {}/{name}; run all of `cargo bench`", group[0].group);
    group.iter().find(|row| row.name == name).ok_or_else(missing)
}

/// Cycles for each row of the matrix, taking the multiply-add ceiling to be two vectors a cycle on each thread.
fn cycles(run: &Run, row: &Row, seconds: f32) -> Option<f32> {
    let lanes = run.machine.register_bytes / if row.float() == "f32" { 4 } else { 8 };
    let hertz = 1e9 * row.rates?.ceilings?.gflop_per_s / (4 * lanes * row.threads) as f32;
    Some(seconds * hertz / row.sizes()?[0] as f32)
}

fn whole(cycles: Option<f32>) -> String {
    cycles.map_or(NONE.into(), |cycles| count(cycles.round() as usize))
}

/// The ladder's ceilings, as rates and as the cycles that each would take for a row.
fn ceilings(run: &Run) -> Result<Table> {
    let mut rows = Vec::new();
    for group in groups(run, "ladder/")? {
        let mut cells = vec![shape(&group[0])];
        for row in [find(group, "per-sample")?, find(group, "threads")?] {
            let (rates, ceilings) =
                row.rates.and_then(|rates| Some((rates, rates.ceilings?))).ok_or("no ceilings")?;
            let both = [
                (rates.gb_per_s, ceilings.gb_per_s, "GB/s"),
                (rates.gflop_per_s, ceilings.gflop_per_s, "GFLOP/s"),
            ];
            cells.extend(both.map(|(rate, ceiling, unit)| {
                format!(
                    "{} {unit}: **{}**",
                    number(ceiling),
                    whole(cycles(run, row, row.seconds * rate / ceiling))
                )
            }));
        }
        rows.push(cells);
    }
    Ok(Table {
        heading: vec![
            "shape",
            "read, one thread",
            "multiply-add, one thread",
            "read, all",
            "multiply-add, all",
        ],
        rows,
    })
}

/// One rung on every shape, with its gain over the rung before.
fn rung(run: &Run, name: &str) -> Result<Table> {
    let mut table = Table {
        heading: vec!["shape", "time", "cycles a row", "gain", "GB/s", "GFLOP/s", "ceiling"],
        rows: Vec::new(),
    };
    for group in groups(run, "ladder/")? {
        let row = find(group, name)?;
        let before = group.iter().take_while(|other| other.name != name).last().unwrap_or(row);
        let gain = format!("**{}**", times(before.seconds / row.seconds));
        table.rows.push(
            [&[shape(row), time(row), whole(cycles(run, row, row.seconds)), gain][..], &rates(row)].concat(),
        );
    }
    Ok(table)
}

/// What identical bits cost.
fn order(run: &Run) -> Result<Table> {
    let (mut rows, mut logarithms) = (Vec::new(), 0.0);
    for group in groups(run, "order/")? {
        let (fixed, free) = (find(group, "simd")?, find(group, "any order")?);
        let ([.., share], cost) = (rates(free), fixed.seconds / free.seconds);
        rows.push(vec![shape(fixed), time(fixed), time(free), format!("**{}**", times(cost)), share]);
        logarithms += cost.ln();
    }
    let mean = format!("**{}**", times((logarithms / rows.len() as f32).exp()));
    rows.push(["geometric mean", NONE, NONE, &mean, NONE].map(String::from).into());
    Ok(Table { heading: vec!["shape", "`simd`", "any order", "cost", "ceiling"], rows })
}

/// The four back ends of the CPU side by side.
fn back_ends(run: &Run, prefixes: &[&str]) -> Result<Table> {
    let mut rows = Vec::new();
    for prefix in prefixes {
        let group = groups(run, prefix)?[0];
        let mut cells =
            vec![format!("{} of {}", group[0].kind(), shape(&group[0])), duration(group[0].seconds)];
        for name in ["batch", "simd", "parallel(simd)"] {
            let row = find(group, name)?;
            cells.push(format!("{}, **{}**", duration(row.seconds), times(group[0].seconds / row.seconds)));
        }
        rows.push(cells);
    }
    Ok(Table { heading: vec!["work", "`per-sample`", "`batch`", "`simd`", "`parallel`"], rows })
}

/// The named back ends in each group that starts with `prefix`.
fn rows(run: &Run, prefix: &str, names: &[&str]) -> Result<Table> {
    let (groups, mut rows) = (groups(run, prefix)?, Vec::new());
    let passes = |row: &Row| row.rates.map_or(1, |rates| rates.passes);
    let mut heading = vec!["work", "back end", "passes", "time", "gain", "GB/s", "GFLOP/s", "ceiling"];
    for group in &groups {
        for name in names {
            let row = find(group, name)?;
            let gain = row.gain.map_or(NONE.into(), times);
            rows.push(
                [&[shape(row), format!("`{name}`"), count(passes(row)), time(row), gain][..], &rates(row)]
                    .concat(),
            );
        }
    }
    for (column, is_needed) in [(2, groups.iter().any(|group| passes(&group[0]) > 1)), (1, names.len() > 1)] {
        if !is_needed {
            heading.remove(column);
            rows.iter_mut().for_each(|cells| drop(cells.remove(column)));
        }
    }
    Ok(Table { heading, rows })
}
