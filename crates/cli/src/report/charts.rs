//! Charts as SVG, drawn with plotters, which escapes their text. Nothing here knows about models.

use std::ops::Range;

use anyhow::Result;
use monolayer_table::wording::printable;
use plotters::{coord::Shift, prelude::*};
use unicode_width::UnicodeWidthStr;

use crate::document::{Figure, LONGEST_NAME, significant};

pub type Point = (f64, f64);
type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const WIDTH: u32 = 540;
const HEIGHT: u32 = 360;
pub const INK: RGBColor = RGBColor(29, 36, 48);
pub const GUIDE: RGBColor = RGBColor(160, 168, 180);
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

/// The pixels that the longest of some ticks takes.
fn room(ticks: &[String]) -> u32 {
    14 + 7 * ticks.iter().map(|text| text.len() as u32).max().unwrap_or(0)
}

/// As much of an axis's title as fits in so many columns.
fn shortened(title: &str, columns: usize) -> String {
    (2..=columns)
        .rev()
        .map(|limit| printable(title, limit))
        .find(|cut| cut.width() <= columns)
        .unwrap_or_default()
}

fn draw(paint: impl FnOnce(&Canvas) -> Result<()>) -> Result<String> {
    let mut svg = String::new();
    paint(&SVGBackend::with_string(&mut svg, (WIDTH, HEIGHT)).into_drawing_area())?;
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
    /// Large dots, for when there are few.
    Spot,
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
        Self { x: printable(x, LONGEST_NAME), y: printable(y, LONGEST_NAME), series, ..Self::default() }
    }

    /// Points that would lie on the diagonal if all were well.
    pub fn along_diagonal(x: &str, y: &str, mark: Mark, points: Vec<Point>) -> Self {
        let axis = span(points.iter().flat_map(|&(x, y)| [x, y]));
        let diagonal =
            Series::new("", Mark::Line, GUIDE, vec![(axis.start, axis.start), (axis.end, axis.end)]);
        let series = vec![diagonal, Series::new("", mark, colour(0), points)];
        Self { bounds: Some((axis.clone(), axis)), ..Self::new(x, y, series) }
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
        let (x_title, y_title, mut caption) =
            (shortened(&self.x, 56), shortened(&self.y, 38), caption.into());
        caption.extend((x_title != self.x).then(|| format!(" Across: {}.", self.x)));
        caption.extend((y_title != self.y).then(|| format!(" Up: {}.", self.y)));
        let radius = if all().count() > 600 { 2 } else { 3 };
        let svg = draw(|canvas| {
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
            mesh.x_desc(x_title).y_desc(y_title).axis_style(INK.mix(0.4)).draw()?;
            for Series { mark, colour, points, .. } in
                self.series.iter().filter(|series| !series.points.is_empty())
            {
                let points: Vec<_> =
                    points.iter().copied().filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
                let dot = |at| Circle::new(at, radius, colour.mix(0.7).filled());
                match mark {
                    Mark::Dots => chart.draw_series(points.into_iter().map(dot))?,
                    Mark::Spot => {
                        chart.draw_series(points.into_iter().map(|at| Circle::new(at, 5, colour.filled())))?
                    }
                    Mark::Line => chart.draw_series([PathElement::new(points, colour.stroke_width(2))])?,
                    Mark::Hairline => chart.draw_series([PathElement::new(points, colour.mix(0.45))])?,
                    Mark::Area => chart.draw_series([Polygon::new(points, colour.mix(0.16))])?,
                };
            }
            Ok(())
        })?;
        let key = |Series { name, colour: RGBColor(red, green, blue), .. }: &Series| {
            (printable(name, LONGEST_NAME), format!("rgb({red} {green} {blue})"))
        };
        let named = self.series.iter().filter(|series| !series.name.is_empty());
        let legend = named.take(2 * COLOURS.len()).map(key).collect();
        Ok(Figure { title: title.into(), caption, markup: svg, legend })
    }
}
