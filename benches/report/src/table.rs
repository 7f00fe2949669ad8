//! Numbers as words, and tables for a terminal, for Markdown and for a page.

use crate::run::Row;

/// What stands where a figure does not apply.
pub const NONE: &str = "–";

/// Three significant digits.
pub fn number(value: f32) -> String {
    let decimals = [99.95, 9.995].iter().take_while(|&&least| value < least).count();
    format!("{value:.decimals$}")
}

pub fn times(factor: f32) -> String {
    format!("{}×", number(factor))
}

pub fn duration(seconds: f32) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (unit, name) = units.into_iter().find(|(unit, _)| seconds >= 0.9995 * unit).unwrap_or((1e-9, "ns"));
    format!("{} {name}", number(seconds / unit))
}

/// Half the range of the samples.
pub fn spread(row: &Row) -> String {
    match row.samples {
        1 => "once".into(),
        _ => format!("± {:.0}%", 50.0 * (row.most - row.least) / row.seconds),
    }
}

pub fn time(row: &Row) -> String {
    format!("{} {}", duration(row.seconds), spread(row))
}

/// GB/s, GFLOP/s and the share of the ceiling.
pub fn rates(row: &Row) -> [String; 3] {
    let Some(rates) = row.rates else { return [NONE; 3].map(String::from) };
    let share = rates.share().map_or(NONE.into(), |(share, name)| format!("{:.0}% of {name}", 100.0 * share));
    [number(rates.gb_per_s), number(rates.gflop_per_s), share]
}

/// With a comma between thousands.
pub fn count(value: usize) -> String {
    match value / 1000 {
        0 => value.to_string(),
        thousands => format!("{},{:03}", count(thousands), value % 1000),
    }
}

/// `60,000 × 784 × 10, f32`.
pub fn shape(row: &Row) -> String {
    let Some(sizes) = row.sizes() else { return row.shape().into() };
    let rest = row.shape().split(',').skip(1).map(str::trim);
    let rest = rest.filter(|part| !["softmax", "logistic"].contains(part));
    rest.fold(sizes.map(count).join(" × "), |shape, part| format!("{shape}, {part}"))
}

pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// A row of one cell is a title for those below it.
pub struct Table {
    pub heading: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// Words go to the left, and numbers to the right.
    fn is_left(&self, column: usize) -> bool {
        column == 0 || ["back end", "ceiling", "digest", "verdict"].contains(&self.heading[column])
    }

    pub fn text(&self) -> String {
        let heading: Vec<_> = self.heading.iter().map(|&name| name.to_owned()).collect();
        let lines = || [&heading].into_iter().chain(&self.rows);
        let width = |column: usize| {
            let cells = lines().filter(|cells| cells.len() > 1).map(|cells| cells[column].chars().count());
            cells.max().unwrap_or(0)
        };
        let line = |cells: &Vec<String>| {
            let padded = cells.iter().enumerate().map(|(column, cell)| match self.is_left(column) {
                true => format!("  {cell:<0$}", width(column)),
                false => format!("  {cell:>0$}", width(column)),
            });
            match &cells[..] {
                [title] => format!("{title}\n"),
                _ => format!("{}\n", padded.collect::<String>().trim_end()),
            }
        };
        lines().map(line).collect()
    }

    pub fn markdown(&self) -> String {
        let rule = (0..self.heading.len()).map(|column| if self.is_left(column) { "---" } else { "--:" });
        let rows = self.rows.iter().map(|cells| cells.join(" | "));
        let lines = [self.heading.join(" | "), rule.collect::<Vec<_>>().join(" | ")].into_iter().chain(rows);
        lines.map(|line| format!("| {line} |\n")).collect()
    }

    pub fn html(&self) -> String {
        let cell = |tag: &str, column: usize, text: &str| {
            let class = if self.is_left(column) { "" } else { " class=\"number\"" };
            format!("<{tag}{class}>{}</{tag}>", escaped(text))
        };
        let mut html = String::from("<table>\n<tr>");
        html.extend(self.heading.iter().enumerate().map(|(column, name)| cell("th", column, name)));
        for cells in &self.rows {
            html += "</tr>\n<tr>";
            match &cells[..] {
                [title] => {
                    html += &format!(
                        "<th class=\"group\" colspan=\"{}\">{}</th>",
                        self.heading.len(),
                        escaped(title)
                    );
                }
                _ => html.extend(cells.iter().enumerate().map(|(column, text)| cell("td", column, text))),
            }
        }
        html + "</tr>\n</table>\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_where_rounding_carries() {
        assert_eq!([9.996, 99.96, 0.5].map(number), ["10.0", "100", "0.50"]);
        assert_eq!([0.999_96e-3, 0.0123, 4e-8].map(duration), ["1.00 ms", "12.3 ms", "40.0 ns"]);
        assert_eq!([999, 1000, 2_097_052].map(count), ["999", "1,000", "2,097,052"]);
    }
}
