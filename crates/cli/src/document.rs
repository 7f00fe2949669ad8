//! What a command has to say, once, for the terminal and for the report page.

use std::fmt::Write;

use monolayer_table::wording::printable;
use unicode_width::UnicodeWidthStr;

const LINE_WIDTH: usize = 100;
const CELL_WIDTH: usize = 70;

/// A chart, which only the page shows.
pub struct Figure {
    pub title: String,
    pub caption: String,
    pub svg: String,
    /// Names and their CSS colours.
    pub legend: Vec<(String, String)>,
}

enum Part {
    Heading(String),
    Paragraph(String),
    Command(String),
    List(Vec<String>),
    Facts(Vec<(&'static str, String)>),
    /// The first row is the header.
    Table(Vec<Vec<String>>),
    Figures(Vec<Figure>),
}

#[derive(Default)]
pub struct Document(Vec<Part>);

impl Document {
    pub fn heading(&mut self, text: impl Into<String>) {
        self.0.push(Part::Heading(text.into()));
    }

    pub fn paragraph(&mut self, text: impl Into<String>) {
        self.0.push(Part::Paragraph(text.into()));
    }

    pub fn command(&mut self, text: impl Into<String>) {
        self.0.push(Part::Command(text.into()));
    }

    pub fn list(&mut self, items: Vec<String>) {
        self.0.push(Part::List(items));
    }

    pub fn facts(&mut self, facts: Vec<(&'static str, String)>) {
        self.0.push(Part::Facts(facts));
    }

    pub fn table(&mut self, header: &[impl AsRef<str>], rows: impl IntoIterator<Item = Vec<String>>) {
        let header = header.iter().map(|name| name.as_ref().to_owned()).collect();
        let clean = |row: Vec<String>| row.iter().map(|cell| printable(cell, CELL_WIDTH)).collect();
        self.0.push(Part::Table([header].into_iter().chain(rows).map(clean).collect()));
    }

    pub fn figures(&mut self, figures: Vec<Figure>) {
        self.0.push(Part::Figures(figures));
    }

    pub fn text(&self) -> String {
        let render = |part: &Part| match part {
            Part::Heading(text) => Some(format!("{text}\n{}\n", "=".repeat(text.width()))),
            Part::Paragraph(text) => Some(wrapped(text)),
            Part::Command(text) => Some(format!("    {text}\n")),
            Part::Facts(facts) => {
                let width = facts.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
                Some(facts.iter().map(|(name, value)| format!("{name:width$}  {value}\n")).collect())
            }
            Part::List(items) => Some(items.iter().map(|item| format!("- {item}\n")).collect()),
            Part::Table(rows) => Some(aligned(rows)),
            Part::Figures(_) => None,
        };
        self.0.iter().filter_map(render).collect::<Vec<String>>().join("\n")
    }

    /// One page that needs no other file and may run no script.
    pub fn html(&self, title: &str) -> String {
        let mut body = String::new();
        self.0.iter().try_for_each(|part| write_html(&mut body, part)).expect("writing to a string");
        format!(
            include_str!("page.html"),
            title = escaped(title),
            style = include_str!("page.css"),
            body = body
        )
    }
}

fn wrapped(text: &str) -> String {
    let mut lines = vec![String::new()];
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.is_empty() => line.push_str(word),
            Some(line) if line.width() + word.width() < LINE_WIDTH => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines.join("\n") + "\n"
}

/// Columns after the first line up on the right if they hold figures.
fn holds_figures(rows: &[Vec<String>], column: usize) -> bool {
    let is_figure = |cell: &String| {
        cell.len() < 20 && cell.trim_start_matches(['-', '+']).starts_with(|c: char| c.is_ascii_digit())
    };
    column > 0
        && rows[1..].iter().any(|row| row.get(column).is_some_and(is_figure))
        && rows.iter().all(|row| row.get(column).is_none_or(|cell| cell.len() < 40))
}

fn aligned(rows: &[Vec<String>]) -> String {
    let shape = |column| {
        let widths = rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.width());
        (widths.max().unwrap_or(0), holds_figures(rows, column))
    };
    let columns: Vec<(usize, bool)> = (0..rows[0].len()).map(shape).collect();
    let line = |row: &Vec<String>| {
        let pad = |(cell, &(width, right)): (&String, &(usize, bool))| {
            let space = " ".repeat(width - cell.width());
            if right { space + cell } else { cell.clone() + &space }
        };
        row.iter().zip(&columns).map(pad).collect::<Vec<_>>().join("   ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn write_html(page: &mut String, part: &Part) -> std::fmt::Result {
    match part {
        Part::Heading(text) => writeln!(page, "<h2>{}</h2>", escaped(text)),
        Part::Paragraph(text) => writeln!(page, "<p>{}</p>", escaped(text)),
        Part::Command(text) => writeln!(page, "<pre>{}</pre>", escaped(text)),
        Part::Facts(facts) => {
            let item = |(name, value): &(&str, String)| format!("<dt>{name}</dt><dd>{}</dd>", escaped(value));
            writeln!(page, "<dl>{}</dl>", facts.iter().map(item).collect::<String>())
        }
        Part::List(items) => {
            let items: String = items.iter().map(|item| format!("<li>{}</li>", escaped(item))).collect();
            writeln!(page, "<ul>{items}</ul>")
        }
        Part::Table(rows) => {
            page.push_str("<div class=\"table\"><table>");
            for (index, row) in rows.iter().enumerate() {
                let tag = if index == 0 { "th" } else { "td" };
                page.push_str("<tr>");
                for (column, cell) in row.iter().enumerate() {
                    let class = if holds_figures(rows, column) { " class=\"figure\"" } else { "" };
                    write!(page, "<{tag}{class}>{}</{tag}>", escaped(cell))?;
                }
                page.push_str("</tr>\n");
            }
            writeln!(page, "</table></div>")
        }
        Part::Figures(figures) => {
            page.push_str("<div class=\"figures\">");
            for Figure { title, caption, svg, legend } in figures {
                let key = |(name, colour): &(String, String)| {
                    format!("<li><i style=\"background:{colour}\"></i>{}</li>", escaped(name))
                };
                let (title, caption, legend) =
                    (escaped(title), escaped(caption), legend.iter().map(key).collect::<String>());
                writeln!(
                    page,
                    "<figure><h3>{title}</h3>{svg}<ul>{legend}</ul><figcaption>{caption}</figcaption></figure>"
                )?;
            }
            writeln!(page, "</div>")
        }
    }
}

/// `value` to so many significant digits.
pub fn significant(value: f64, digits: usize) -> String {
    let scientific = format!("{:.*e}", digits - 1, value + 0.0);
    let exponent: i32 =
        scientific.split_once('e').and_then(|(_, exponent)| exponent.parse().ok()).unwrap_or(0);
    match exponent {
        _ if value == 0.0 => "0".into(),
        -4..=8 => format!("{value:.*}", (digits as i32 - 1 - exponent).max(0) as usize),
        _ => scientific,
    }
}

pub fn percent(share: f64) -> String {
    // Never round an imperfect score up to 100%.
    format!("{:.2}%", if share < 1.0 { (100.0 * share).min(99.99) } else { 100.0 })
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{} µs", significant(seconds * 1e6, 3)),
        1e-3..1.0 => format!("{} ms", significant(seconds * 1e3, 3)),
        _ => format!("{} s", significant(seconds, 3)),
    }
}
