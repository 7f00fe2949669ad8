//! What a command has to say, once, for the terminal and for the report page.

use std::fmt::Write;

use monolayer_table::wording::printable;
use unicode_width::UnicodeWidthStr;

const LINE_WIDTH: usize = 100;
const CELL_WIDTH: usize = 70;
/// A page shows a name whole up to this length, which bounds its size.
pub const LONGEST_NAME: usize = 400;

pub type Facts = Vec<(&'static str, String)>;

/// A signed length that the page draws beside a row of a table.
#[derive(Clone, Copy)]
pub struct Bar {
    pub value: f64,
    pub interval: Option<(f64, f64)>,
}

/// A chart, which only the page shows.
pub struct Figure {
    pub title: String,
    pub caption: String,
    /// SVG or HTML, with its text escaped.
    pub markup: String,
    /// Names and their CSS colours.
    pub legend: Vec<(String, String)>,
}

enum Part {
    Heading(String),
    /// Links to the headings.
    Contents,
    /// With its CSS class, if any.
    Paragraph(String, &'static str),
    Command(String),
    List(Vec<String>),
    Facts(Facts),
    /// The first row is the header. The rows after it may have a bar each.
    Table(Vec<Vec<String>>, Vec<Bar>),
    Figures(Vec<Figure>),
}

#[derive(Default)]
pub struct Document(Vec<Part>);

impl Document {
    pub fn heading(&mut self, text: impl Into<String>) {
        self.0.push(Part::Heading(text.into()));
    }

    pub fn paragraph(&mut self, text: impl Into<String>) {
        self.0.push(Part::Paragraph(text.into(), ""));
    }

    /// A paragraph that the page sets large.
    pub fn lead(&mut self, text: impl Into<String>) {
        self.0.push(Part::Paragraph(text.into(), "lead"));
    }

    /// A warning or note, which the page sets apart.
    pub fn notice(&mut self, kind: &str, text: &str) {
        self.0.push(Part::Paragraph(format!("{kind}: {text}."), "notice"));
    }

    pub fn contents(&mut self) {
        self.0.push(Part::Contents);
    }

    pub fn command(&mut self, text: impl Into<String>) {
        self.0.push(Part::Command(text.into()));
    }

    pub fn list(&mut self, items: Vec<String>) {
        self.0.push(Part::List(items));
    }

    pub fn facts(&mut self, facts: Facts) {
        self.0.push(Part::Facts(facts));
    }

    pub fn table(&mut self, header: &[impl AsRef<str>], rows: impl IntoIterator<Item = Vec<String>>) {
        self.table_with_bars(header, rows, Vec::new());
    }

    pub fn table_with_bars(
        &mut self,
        header: &[impl AsRef<str>],
        rows: impl IntoIterator<Item = Vec<String>>,
        bars: Vec<Bar>,
    ) {
        let header = header.iter().map(|name| name.as_ref().to_owned()).collect();
        let clean = |row: Vec<String>| row.iter().map(|cell| printable(cell, LONGEST_NAME)).collect();
        self.0.push(Part::Table([header].into_iter().chain(rows).map(clean).collect(), bars));
    }

    pub fn figures(&mut self, figures: Vec<Figure>) {
        self.0.extend((!figures.is_empty()).then_some(Part::Figures(figures)));
    }

    pub fn text(&self) -> String {
        let render = |part: &Part| match part {
            Part::Heading(text) => Some(format!("{text}\n{}\n", "=".repeat(text.width()))),
            Part::Paragraph(text, _) => Some(wrapped(text)),
            Part::Command(text) => Some(format!("    {text}\n")),
            Part::Facts(facts) => {
                let width = facts.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
                Some(facts.iter().map(|(name, value)| format!("{name:width$}  {value}\n")).collect())
            }
            Part::List(items) => Some(items.iter().map(|item| format!("- {item}\n")).collect()),
            Part::Table(rows, _) => {
                let cut = |row: &Vec<String>| row.iter().map(|cell| printable(cell, CELL_WIDTH)).collect();
                Some(aligned(&rows.iter().map(cut).collect::<Vec<_>>()))
            }
            Part::Contents | Part::Figures(_) => None,
        };
        self.0.iter().filter_map(render).collect::<Vec<String>>().join("\n")
    }

    /// One page that needs no other file and may run no script.
    pub fn html(&self, title: &str) -> String {
        let mut body = String::new();
        (0..self.0.len())
            .try_for_each(|index| write_html(&mut body, &self.0, index))
            .expect("writing to a string");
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
        cell.len() < 30
            && cell.trim_start_matches(['-', '+', '<', ' ']).starts_with(|c: char| c.is_ascii_digit())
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

pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Draws bars to one scale. An interval far longer than every bar runs off the edge, so as not to flatten them.
fn bar_painter(bars: &[Bar]) -> impl Fn(&Bar) -> String {
    let longest = bars.iter().fold(f64::MIN_POSITIVE, |longest, bar| longest.max(bar.value.abs()));
    let ends = bars.iter().flat_map(|bar| bar.interval.map_or([bar.value; 2], Into::into));
    let (low, high) = ends.fold((0.0, 0.0), |(low, high), end| (end.min(low), end.max(high)));
    let (low, high) = ((low / longest).max(-2.0), (high / longest).min(2.0));
    let place = move |value: f64| 100.0 * ((value / longest).clamp(low, high) - low) / (high - low).max(1.0);
    move |bar: &Bar| {
        let span = |class: &str, (from, to): (f64, f64)| {
            let (left, width) = (place(from.min(to)), (place(to) - place(from)).abs());
            format!("<i class=\"{class}\" style=\"left:{left:.1}%;width:{width:.1}%\"></i>")
        };
        let interval = bar.interval.map_or(String::new(), |interval| span("interval", interval));
        span("zero", (0.0, 0.0))
            + &span(if bar.value > 0.0 { "up" } else { "down" }, (0.0, bar.value))
            + &interval
    }
}

fn write_table(page: &mut String, rows: &[Vec<String>], bars: &[Bar]) -> std::fmt::Result {
    let are_figures: Vec<bool> = (0..rows[0].len()).map(|column| holds_figures(rows, column)).collect();
    let paint = bar_painter(bars);
    page.push_str("<div class=\"table\"><table>");
    for (index, row) in rows.iter().enumerate() {
        let tag = if index == 0 { "th" } else { "td" };
        page.push_str("<tr>");
        for (column, cell) in row.iter().enumerate() {
            let class = if are_figures[column] { " class=\"figure\"" } else { "" };
            write!(page, "<{tag}{class}>{}</{tag}>", escaped(cell))?;
            if column == 0 && !bars.is_empty() {
                let bar =
                    index.checked_sub(1).and_then(|index| bars.get(index)).map_or(String::new(), &paint);
                write!(page, "<{tag}><div class=\"bar\">{bar}</div></{tag}>")?;
            }
        }
        page.push_str("</tr>\n");
    }
    writeln!(page, "</table></div>")
}

fn write_html(page: &mut String, parts: &[Part], index: usize) -> std::fmt::Result {
    match &parts[index] {
        Part::Heading(text) => writeln!(page, "<a id=\"part-{index}\"></a><h2>{}</h2>", escaped(text)),
        Part::Contents => {
            let link = |(index, part): (usize, &Part)| match part {
                Part::Heading(text) => format!("<li><a href=\"#part-{index}\">{}</a></li>", escaped(text)),
                _ => String::new(),
            };
            writeln!(page, "<nav><ol>{}</ol></nav>", parts.iter().enumerate().map(link).collect::<String>())
        }
        Part::Paragraph(text, "") => writeln!(page, "<p>{}</p>", escaped(text)),
        Part::Paragraph(text, class) => writeln!(page, "<p class=\"{class}\">{}</p>", escaped(text)),
        Part::Command(text) => writeln!(page, "<pre>{}</pre>", escaped(text)),
        Part::Facts(facts) => {
            let item = |(name, value): &(&str, String)| format!("<dt>{name}</dt><dd>{}</dd>", escaped(value));
            writeln!(page, "<dl>{}</dl>", facts.iter().map(item).collect::<String>())
        }
        Part::List(items) => {
            let items: String = items.iter().map(|item| format!("<li>{}</li>", escaped(item))).collect();
            writeln!(page, "<ul>{items}</ul>")
        }
        Part::Table(rows, bars) => write_table(page, rows, bars),
        Part::Figures(figures) => {
            page.push_str("<div class=\"figures\">");
            for Figure { title, caption, markup, legend } in figures {
                let key = |(name, colour): &(String, String)| {
                    format!("<li><i style=\"background:{colour}\"></i>{}</li>", escaped(name))
                };
                let (title, caption, legend) =
                    (escaped(title), escaped(caption), legend.iter().map(key).collect::<String>());
                writeln!(
                    page,
                    "<figure><h3>{title}</h3>{markup}<ul>{legend}</ul><figcaption>{caption}</figcaption></figure>"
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
