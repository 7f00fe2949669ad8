//! Lines of source, found by what they say, so that the source needs no markers.

use crate::run::Result;

/// From the only line that holds `first`, through the next that holds `last`, and on until every bracket is closed.
pub fn excerpt(source: &str, first: &str, last: &str) -> Result<String> {
    let lines: Vec<_> = source.lines().collect();
    let starts: Vec<_> = (0..lines.len()).filter(|&line| lines[line].contains(first)).collect();
    let [start] = starts[..] else { return Err(format!("{} lines hold {first:?}, not one", starts.len())) };
    let indent = lines[start].len() - lines[start].trim_start().len();
    let (mut text, mut depth, mut has_last) = (String::new(), 0, false);
    for line in &lines[start..] {
        text += line.strip_prefix(&lines[start][..indent]).unwrap_or(line);
        text.push('\n');
        let code = line.split("//").next().unwrap_or_default();
        depth +=
            code.matches(['(', '[', '{']).count() as isize - code.matches([')', ']', '}']).count() as isize;
        has_last |= line.contains(last);
        match depth {
            0 if has_last => return Ok(text),
            ..0 => break,
            _ => {}
        }
    }
    Err(format!("the block of {first:?} ends before {last:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str =
        "fn f() {\n    let a = 1;\n    for b in c {\n        d(b); // :)\n    }\n    e();\n}\nfn g() {}\n";

    #[test]
    fn an_excerpt_closes_its_brackets_and_loses_its_indent() {
        assert_eq!(
            excerpt(SOURCE, "let a", "for b").unwrap(),
            "let a = 1;\nfor b in c {\n    d(b); // :)\n}\n"
        );
    }

    #[test]
    fn lines_that_moved_or_are_ambiguous_are_errors() {
        for (first, last) in [("let z", "let z"), ("fn ", "fn "), ("let a", "fn g")] {
            assert!(excerpt(SOURCE, first, last).is_err(), "{first}");
        }
    }
}
