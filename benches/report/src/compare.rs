//! Two runs side by side.

use crate::run::{Result, Row, Run};
use crate::table::{Table, time, times};

/// The rows that both runs have. A change counts only where the samples' ranges do not overlap.
pub fn text(before: &Run, after: &Run) -> Result<String> {
    let (mut rows, mut logarithms) = (Vec::new(), Vec::new());
    for group in after.groups("") {
        let earlier =
            |new: &Row| before.rows.iter().find(|old| old.group == new.group && old.name == new.name);
        let pairs: Vec<_> = group.iter().filter_map(|new| Some((earlier(new)?, new))).collect();
        rows.extend(pairs.first().map(|(_, new)| vec![new.group.clone()]));
        for (old, new) in pairs {
            let (gain, digest) =
                (old.seconds / new.seconds, if old.digest == new.digest { "same" } else { "changed" });
            let digest = if new.agrees.is_some() { digest } else { "not promised" };
            rows.push(vec![
                new.name.clone(),
                time(old),
                time(new),
                times(gain),
                verdict(old, new).into(),
                digest.into(),
            ]);
            logarithms.push(gain.ln());
        }
    }
    let shared = logarithms.len();
    if shared == 0 {
        return Err("the two runs have no benchmark in common".into());
    }
    let table = Table { heading: vec!["back end", "before", "after", "gain", "verdict", "digest"], rows };
    Ok(format!(
        "before: {}, commit {}\nafter:  {}, commit {}\n\n{}\n{} in the geometric mean of {shared} rows; in one run only: {}\n",
        before.machine,
        before.machine.commit,
        after.machine,
        after.machine.commit,
        table.text(),
        times((logarithms.iter().sum::<f32>() / shared as f32).exp()),
        before.rows.len() + after.rows.len() - 2 * shared,
    ))
}

fn verdict(old: &Row, new: &Row) -> &'static str {
    if old.samples.min(new.samples) == 1 {
        "timed once"
    } else if new.most < old.least {
        "faster"
    } else if new.least > old.most {
        "slower"
    } else {
        "within the spread"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(rows: &[(&str, f32)]) -> Run {
        let row = |&(name, seconds): &(&str, f32)| Row {
            group: "pass/1x1x1".into(),
            name: name.into(),
            seconds,
            least: 0.9 * seconds,
            most: 1.1 * seconds,
            samples: 10,
            ..Row::default()
        };
        let run = Run { machine: Default::default(), rows: rows.iter().map(row).collect() };
        serde_json::from_str(&run.json()).unwrap()
    }

    #[test]
    fn rows_pair_by_name_and_only_clear_changes_count() {
        let before = run(&[("a", 2.0), ("b", 1.0), ("c", 1.0), ("gone", 1.0)]);
        let text = text(&before, &run(&[("c", 2.0), ("b", 1.05), ("a", 1.0)])).unwrap();
        for (name, verdict) in
            [("  a ", "2.00×  faster"), ("  b ", "0.95×  within"), ("  c ", "0.50×  slower")]
        {
            assert!(text.lines().any(|line| line.starts_with(name) && line.contains(verdict)), "{text}");
        }
        assert!(text.ends_with("0.98× in the geometric mean of 3 rows; in one run only: 1\n"), "{text}");
        assert!(super::text(&before, &run(&[("new", 1.0)])).is_err());
    }
}
