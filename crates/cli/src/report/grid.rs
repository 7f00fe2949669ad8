//! Heat maps. They are HTML tables, in which a long name wraps where a drawing would cut it.

use monolayer_table::wording::printable;
use plotters::style::RGBColor;
use unicode_width::UnicodeWidthStr;

use super::charts::shade;
use crate::document::{Figure, LONGEST_NAME, escaped};

/// The most rows or columns that can be read.
pub const MOST_NAMES: usize = 20;
/// About so many letters fit across a figure.
const LETTERS: usize = 60;

/// `cell` gives each cell's level for [`shade`] and its text.
pub fn heat_map(
    title: &str,
    caption: String,
    rows: &[String],
    columns: &[String],
    cell: impl Fn(usize, usize) -> (f64, String),
) -> Figure {
    let name = |name: &String| escaped(&printable(name, LONGEST_NAME));
    let is_upright = columns.iter().any(|name| name.width() > (LETTERS / (columns.len() + 1)).max(3));
    let head = |column| {
        format!("<th{}><div>{}</div></th>", if is_upright { " class=\"upright\"" } else { "" }, name(column))
    };
    let line = |(row, label): (usize, &String)| {
        let filled = |column| {
            let (level, text) = cell(row, column);
            let RGBColor(red, green, blue) =
                if level == 0.0 { RGBColor(246, 247, 249) } else { shade(level) };
            let ink = if level.abs() > 0.7 { ";color:#fff" } else { "" };
            format!("<td style=\"background:#{red:02x}{green:02x}{blue:02x}{ink}\">{}</td>", escaped(&text))
        };
        format!("<tr><th>{}</th>{}</tr>\n", name(label), (0..columns.len()).map(filled).collect::<String>())
    };
    let markup = format!(
        "<div class=\"table grid{}\"><table><tr><th></th>{}</tr>\n{}</table></div>",
        if rows.len().max(columns.len()) <= 4 { " few" } else { "" },
        columns.iter().map(head).collect::<String>(),
        rows.iter().enumerate().map(line).collect::<String>()
    );
    Figure { title: title.into(), caption, markup, legend: Vec::new() }
}
