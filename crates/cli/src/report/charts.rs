//! Charts as SVG, drawn with plotters, which escapes their text. Nothing here knows about models.

use std::ops::Range;

use anyhow::Result;
use monolayer_table::wording::printable;
use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};
use unicode_width::UnicodeWidthStr;

use crate::document::{Figure, significant};

pub type Point = (f64, f64);
type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const WIDTH: u32 = 540;
const HEIGHT: u32 = 360;
const LABEL_COLUMNS: usize = 24;
pub const INK: RGBColor = RGBColor(29, 36, 48);
const GRID: RGBColor = RGBColor(232, 235, 239);
/// Okabe and Ito's colours, which stay apart for colour-blind readers, and three more.
const COLOURS: [u32; 10] =
    [0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x7a4fa3, 0x8c6d31, 0x666666, 0xb5b52a];

pub fn colour(index: usize) -> RGBColor {
    let [_, red, green, blue] = COLOURS[index % COLOURS.len()].to_be_bytes();
    RGBColor(red, green, blue)
}

/// From the first colour at −1, through white, to the second at 1.
pub fn shade(level: f64) -> RGBColor {
    let RGBColor(red, green, blue) = colour(usize::from(level > 0.0));
    let mix = |channel: u8| (255.0 - level.abs().min(1.0) * f64::from(255 - channel)) as u8;
    RGBColor(mix(red), mix(green), mix(blue))
}

fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK)
}

fn label(text: &str) -> String {
    (2..=LABEL_COLUMNS)
        .rev()
        .map(|limit| printable(text, limit))
        .find(|label| label.width() <= LABEL_COLUMNS)
        .unwrap_or_default()
}

/// The pixels that the longest of some labels takes.
fn room(labels: &[String]) -> u32 {
    14 + 7 * labels.iter().map(|text| label(text).width() as u32).max().unwrap_or(0)
}

fn draw(height: u32, paint: impl FnOnce(&Canvas) -> Result<()>) -> Result<String> {
    let mut svg = String::new();
    paint(&SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area())?;
    Ok(svg)
}

/// An axis that holds all `values` with a margin, and is wide enough for floats to tell its ticks apart.
pub fn span(values: impl Iterator<Item = f64>) -> Range<f64> {
    let drawable = values.filter(|value| value.abs() < 1e300);
    let (low, high) =
        drawable.map(|x| (x, x)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, 1.0));
    let margin = match high - low {
        0.0 if high == 0.0 => 1.0,
        0.0 => 0.1 * high.abs(),
        extent => 0.05 * extent,
    };
    let margin = margin.max(1e-12 * high.abs()).max(1e-290);
    low - margin..high + margin
}

/// A tick's value, with no more digits than set it apart from its neighbours.
fn tick(value: f64, axis: &Range<f64>) -> String {
    let extent = axis.end - axis.start;
    if value.abs() < 1e-6 * extent {
        return "0".into();
    }
    let text = significant(value, ((value.abs() / extent).log10().ceil() + 3.0).clamp(2.0, 16.0) as usize);
    let (digits, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
    let digits =
        if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits };
    format!("{digits}{exponent}")
}

pub enum Mark {
    Dots,
    Line,
    /// A thin line, for when there are many.
    Hairline,
    /// A polygon, behind the rest.
    Area,
}

pub struct Series {
    /// For the legend, unless empty.
    pub name: String,
    pub mark: Mark,
    pub colour: RGBColor,
    pub points: Vec<Point>,
}

impl Series {
    pub fn new(name: impl Into<String>, mark: Mark, colour: RGBColor, points: Vec<Point>) -> Self {
        Self { name: name.into(), mark, colour, points }
    }
}

/// Dots, lines and areas on two axes.
#[derive(Default)]
pub struct Plot {
    pub x: String,
    pub y: String,
    pub series: Vec<Series>,
    /// By default the axes hold every point.
    pub bounds: Option<(Range<f64>, Range<f64>)>,
    /// The values are powers of ten.
    pub log_x: bool,
    pub log_y: bool,
    /// Only whole numbers get a tick.
    pub whole_x: bool,
}

impl Plot {
    pub fn new(x: &str, y: &str, series: Vec<Series>) -> Self {
        Self { x: printable(x, 50), y: printable(y, 30), series, ..Self::default() }
    }

    pub fn figure(self, title: &str, caption: impl Into<String>) -> Result<Figure> {
        let all = || self.series.iter().flat_map(|series| &series.points);
        let (xs, ys) =
            self.bounds.clone().unwrap_or_else(|| (span(all().map(|p| p.0)), span(all().map(|p| p.1))));
        let ticks = |axis: Range<f64>, log: bool| {
            move |value: &f64| {
                if log { tick(10f64.powf(*value), &(0.0..10f64.powf(*value))) } else { tick(*value, &axis) }
            }
        };
        let (x_ticks, y_ticks) = (ticks(xs.clone(), self.log_x), ticks(ys.clone(), self.log_y));
        let x_ticks =
            |x: &f64| if self.whole_x && (x - x.round()).abs() > 1e-6 { String::new() } else { x_ticks(x) };
        let radius = if all().count() > 600 { 2 } else { 3 };
        let svg = draw(HEIGHT, |canvas| {
            let mut chart = ChartBuilder::on(canvas)
                .margin(10)
                .margin_right(24)
                .x_label_area_size(42)
                .y_label_area_size(18 + room(&[y_ticks(&ys.start), y_ticks(&ys.end)]))
                .build_cartesian_2d(xs.clone(), ys.clone())?;
            let mut mesh = chart.configure_mesh();
            mesh.x_labels(if x_ticks(&xs.end).len() > 9 { 4 } else { 8 })
                .y_labels(7)
                .max_light_lines(0)
                .bold_line_style(GRID);
            mesh.x_label_formatter(&x_ticks)
                .y_label_formatter(&y_ticks)
                .label_style(font(14))
                .axis_desc_style(font(16));
            mesh.x_desc(&self.x).y_desc(&self.y).axis_style(INK.mix(0.4)).draw()?;
            for Series { mark, colour, points, .. } in
                self.series.iter().filter(|series| !series.points.is_empty())
            {
                let points: Vec<_> =
                    points.iter().copied().filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
                let dot = |at| Circle::new(at, radius, colour.mix(0.7).filled());
                match mark {
                    Mark::Dots => chart.draw_series(points.into_iter().map(dot))?,
                    Mark::Line => chart.draw_series([PathElement::new(points, colour.stroke_width(2))])?,
                    Mark::Hairline => chart.draw_series([PathElement::new(points, colour.mix(0.45))])?,
                    Mark::Area => chart.draw_series([Polygon::new(points, colour.mix(0.16))])?,
                };
            }
            Ok(())
        })?;
        let key = |Series { name, colour: RGBColor(red, green, blue), .. }: &Series| {
            (label(name), format!("rgb({red} {green} {blue})"))
        };
        let named = self.series.iter().filter(|series| !series.name.is_empty());
        let legend = named.take(2 * COLOURS.len()).map(key).collect();
        Ok(Figure { title: title.into(), caption: caption.into(), svg, legend })
    }
}

fn anchored(horizontal: HPos) -> TextStyle<'static> {
    font(14).pos(Pos::new(horizontal, VPos::Center))
}

/// A horizontal bar for each name.
pub fn bars(title: &str, caption: impl Into<String>, names: &[String], values: &[f64]) -> Result<Figure> {
    let (axis, rows) = (span(values.iter().copied().chain([0.0])), names.len() as f64);
    let svg = draw((50 + 22 * names.len() as u32).max(120), |canvas| {
        let mut chart = ChartBuilder::on(canvas)
            .margin(10)
            .margin_left(room(names))
            .margin_right(24)
            .x_label_area_size(24)
            .build_cartesian_2d(axis.clone(), rows..0.0)?;
        let ticks = |value: &f64| tick(*value, &axis);
        let mut mesh = chart.configure_mesh();
        mesh.disable_y_mesh().x_labels(6).max_light_lines(0).bold_line_style(GRID).axis_style(INK.mix(0.4));
        mesh.x_label_formatter(&ticks).label_style(font(14)).draw()?;
        for ((name, &value), row) in names.iter().zip(values).zip((0..).map(f64::from)) {
            let corners = [(0.0, row + 0.15), (value, row + 0.85)];
            chart.draw_series([Rectangle::new(corners, shade(value.signum()).filled())])?;
            let (x, y) = chart.backend_coord(&(axis.start, row + 0.5));
            canvas.draw_text(&label(name), &anchored(HPos::Right), (x - 6, y))?;
        }
        Ok(())
    })?;
    Ok(Figure { title: title.into(), caption: caption.into(), svg, legend: Vec::new() })
}

/// A grid of cells. `cell` gives each one's level for [`shade`] and its text, which is shown if it fits.
pub fn heat_map(
    title: &str,
    caption: impl Into<String>,
    rows: &[String],
    columns: &[String],
    cell: impl Fn(usize, usize) -> (f64, String),
) -> Result<Figure> {
    let left = room(rows) as i32;
    let width = ((WIDTH as i32 - left - 10) / columns.len() as i32).min(130);
    let height = (300 / rows.len() as i32).clamp(17, 70);
    let upright = room(columns) as i32 > width + 10;
    let bottom = 8 + height * rows.len() as i32;
    let svg = draw(bottom as u32 + if upright { room(columns) } else { 28 }, |canvas| {
        for (row, name) in rows.iter().enumerate() {
            let top = 8 + height * row as i32;
            canvas.draw_text(&label(name), &anchored(HPos::Right), (left - 6, top + height / 2))?;
            for column in 0..columns.len() {
                let (x, (level, text)) = (left + width * column as i32, cell(row, column));
                let fill = if level == 0.0 { RGBColor(246, 247, 249) } else { shade(level) };
                canvas.draw(&Rectangle::new([(x, top), (x + width - 1, top + height - 1)], fill.filled()))?;
                if 7 * text.len() as i32 <= width - 2 && !text.is_empty() {
                    let ink = if level.abs() > 0.7 { &WHITE } else { &INK };
                    let middle = (x + width / 2, top + height / 2);
                    canvas.draw_text(&text, &anchored(HPos::Center).color(ink), middle)?;
                }
            }
        }
        for (column, name) in columns.iter().enumerate() {
            let x = left + width * column as i32 + width / 2;
            let (style, gap) = match upright {
                true => (anchored(HPos::Right).transform(FontTransform::Rotate270), 6),
                false => (anchored(HPos::Center), 14),
            };
            canvas.draw_text(&label(name), &style, (x, bottom + gap))?;
        }
        Ok(())
    })?;
    Ok(Figure { title: title.into(), caption: caption.into(), svg, legend: Vec::new() })
}
