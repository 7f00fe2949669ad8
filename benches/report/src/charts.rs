//! The ladder and the roofline, as SVG.

use crate::run::{Ceilings, Rates, Row, Run};
use crate::table::{escaped, number, shape, times};

/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLOURS: [&str; 8] =
    ["#d55e00", "#e69f00", "#0072b2", "#cc79a7", "#009e73", "#56b4e9", "#7a4fa3", "#666"];
const WIDTH: f32 = 900.0;

#[derive(Default)]
struct Svg(String);

impl Svg {
    fn text(&mut self, (x, y): (f32, f32), anchor: &str, text: &str) {
        self.0 +=
            &format!("<text x=\"{x:.0}\" y=\"{y:.0}\" text-anchor=\"{anchor}\">{}</text>\n", escaped(text));
    }

    fn bar(&mut self, (x, y): (f32, f32), width: f32, colour: &str) {
        self.0 += &format!(
            "<rect x=\"{x:.0}\" y=\"{y:.0}\" width=\"{width:.1}\" height=\"16\" fill=\"{colour}\"/>\n"
        );
    }

    fn line(&mut self, points: &[(f32, f32)], style: &str) {
        let points: Vec<_> = points.iter().map(|(x, y)| format!("{x:.0},{y:.0}")).collect();
        self.0 += &format!("<polyline points=\"{}\" fill=\"none\" {style}/>\n", points.join(" "));
    }

    fn dot(&mut self, (x, y): (f32, f32), colour: &str) {
        self.0 +=
            &format!("<circle cx=\"{x:.0}\" cy=\"{y:.0}\" r=\"4.5\" fill=\"{colour}\" stroke=\"#fff\"/>\n");
    }

    fn finish(self, height: f32) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" font-family=\"sans-serif\" \
             font-size=\"12\" fill=\"#1d2430\">\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{}</svg>\n",
            self.0
        )
    }
}

/// The rows that ran on the CPU, with their rates and ceilings.
fn measured<'r>(rows: impl IntoIterator<Item = &'r Row>) -> Vec<(&'r Row, Rates, Ceilings)> {
    rows.into_iter().filter_map(|row| Some((row, row.rates?, row.rates?.ceilings?))).collect()
}

/// Each name once, in the order of its first row.
fn names<'r>(rows: impl IntoIterator<Item = &'r Row>) -> Vec<&'r str> {
    let mut names = Vec::new();
    for row in rows {
        if !names.contains(&&*row.name) {
            names.push(&*row.name);
        }
    }
    names
}

/// A panel for each shape, and a bar for each rung, on a track as long as its ceiling. A run without
/// the ladder shows the back ends of its last three passes instead.
pub fn ladder(run: &Run, float: &str) -> Option<String> {
    const LEFT: f32 = 140.0;

    let kind = if run.groups("ladder/").next().is_some() { "ladder/" } else { "pass/" };
    let groups: Vec<_> = run.groups(kind).filter(|rows| rows[0].float() == float).collect();
    let groups = groups.rchunks(3).next()?;
    let (names, mut svg) = (names(groups.iter().copied().flatten()), Svg::default());
    let top = |name: &str| 34.0 + 22.0 * names.iter().take_while(|&&other| other != name).count() as f32;
    names.iter().for_each(|name| svg.text((LEFT - 10.0, top(name) + 12.0), "end", name));
    let panel = (WIDTH - LEFT) / groups.len() as f32;
    for (index, &rows) in groups.iter().enumerate() {
        let (left, bars) = (LEFT + panel * index as f32, measured(rows));
        let ceiling = |rates: &Rates| rates.gflop_per_s / rates.share().map_or(1.0, |(share, _)| share);
        let most = bars.iter().map(|(_, rates, _)| ceiling(rates).max(rates.gflop_per_s)).fold(0.0, f32::max);
        let scale = (panel - 62.0) / most;
        svg.text((left, 20.0), "start", &shape(&rows[0]));
        for (row, rates, _) in bars {
            let (y, length) = (top(&row.name), scale * rates.gflop_per_s);
            svg.bar((left, y), scale * ceiling(&rates), "#e3e7ec");
            svg.bar((left, y), length, COLOURS[if row.threads == 1 { 2 } else { 4 }]);
            svg.text((left + length + 5.0, y + 12.0), "start", &row.gain.map_or(String::new(), times));
        }
    }
    let note = "Longer is faster. Grey: the ceiling on as many threads. Green: all cores. Labels: the gain over per-sample.";
    svg.text((LEFT, top("") + 16.0), "start", note);
    Some(svg.finish(top("") + 28.0))
}

/// Each pass's rate against its operations per byte, under the ceilings of one thread and of all. The slope
/// is that of the largest matrix, so passes that are bound by a quicker cache are left out.
pub fn roofline(run: &Run, float: &str) -> Option<String> {
    let kind = if run.groups("pass/").next().is_some() { "pass/" } else { "ladder/" };
    let is_shown = |row: &&Row| !row.name.starts_with("parallel(") || row.name == "parallel(simd)";
    let mut points = measured(run.groups(kind).flatten().filter(|row| row.float() == float).filter(is_shown));
    let intensity = |rates: &Rates| rates.gflop_per_s / rates.gb_per_s;
    let roof = |threads: usize| {
        let largest = points.iter().filter(|(row, ..)| row.threads == threads);
        largest
            .max_by_key(|(row, ..)| row.sizes().map(|[rows, features, _]| rows * features))
            .map(|point| point.2)
    };
    let mut counts = vec![1, run.machine.cores];
    counts.dedup();
    let roofs: Vec<_> = counts.into_iter().filter_map(|threads| Some((threads, roof(threads)?))).collect();
    points.retain(|(row, rates, own)| {
        roofs.iter().any(|(threads, roof)| {
            let is_arithmetic = intensity(rates) * roof.gb_per_s >= roof.gflop_per_s;
            *threads == row.threads && (is_arithmetic || own.gb_per_s < 1.5 * roof.gb_per_s)
        })
    });

    // Shapes with as many outputs would fall on one line, so the largest stands for them.
    let sizes: Vec<_> = points.iter().filter_map(|(row, ..)| row.sizes()).collect();
    points.retain(|(row, ..)| {
        let [rows, features, outputs] = row.sizes().unwrap_or_default();
        sizes.iter().all(|other| other[2] != outputs || other[0] * other[1] <= rows * features)
    });

    let peak = roofs.last()?.1;
    let rates = || points.iter().map(|(_, rates, _)| rates);
    let widest = rates().map(intensity).fold(2.0 * peak.gflop_per_s / peak.gb_per_s, f32::max);
    let slowest = rates().map(|rates| rates.gflop_per_s).fold(peak.gb_per_s / 8.0, f32::min);
    let across = [-2, widest.log2().floor() as i32 + 1];
    let up = [slowest.log2().floor() as i32 - 1, peak.gflop_per_s.log2().floor() as i32 + 1];
    let along = |value: f32, [low, high]: [i32; 2]| (value.log2() - low as f32) / (high - low) as f32;
    let place = |x: f32, y: f32| (60.0 + 570.0 * along(x, across), 350.0 - 315.0 * along(y, up));
    let ([left, right], [bottom, top]) = (across.map(|end| 2_f32.powi(end)), up.map(|end| 2_f32.powi(end)));

    let mut svg = Svg::default();
    for x in (across[0]..=across[1]).map(|power| 2_f32.powi(power)) {
        svg.line(&[place(x, bottom), place(x, top)], "stroke=\"#e8ebef\"");
        svg.text((place(x, bottom).0, 367.0), "middle", &x.to_string());
    }
    for y in (up[0]..=up[1]).map(|power| 2_f32.powi(power)) {
        svg.line(&[place(left, y), place(right, y)], "stroke=\"#e8ebef\"");
        svg.text((52.0, place(left, y).1 + 4.0), "end", &y.to_string());
    }
    svg.text((60.0, 20.0), "start", &format!("GFLOP/s in {float}"));
    svg.text(
        (345.0, 388.0),
        "middle",
        "operations per byte of the matrix; shapes are marked features × outputs",
    );
    let mut legend = (0..).map(|line| 45.0 + 22.0 * line as f32);
    for (&(threads, roof), y) in roofs.iter().rev().zip(&mut legend) {
        let style =
            format!("stroke=\"#5a6474\" stroke-dasharray=\"{}\"", if threads == 1 { "5 4" } else { "0" });
        let corners = [left, roof.gflop_per_s / roof.gb_per_s, right].map(|x| x.clamp(left, right));
        svg.line(&corners.map(|x| place(x, roof.gflop_per_s.min(x * roof.gb_per_s))), &style);
        svg.line(&[(642.0, y), (660.0, y)], &style);
        let [read, arithmetic] = [roof.gb_per_s, roof.gflop_per_s].map(number);
        let plural = if threads == 1 { "" } else { "s" };
        svg.text(
            (666.0, y + 4.0),
            "start",
            &format!("{threads} thread{plural}: {read} GB/s, {arithmetic} GFLOP/s"),
        );
    }
    for ((name, colour), y) in
        names(points.iter().map(|point| point.0)).iter().zip(COLOURS.iter().cycle()).zip(legend)
    {
        svg.dot((651.0, y), colour);
        svg.text((666.0, y + 4.0), "start", name);
        for (_, rates, _) in points.iter().filter(|(row, ..)| row.name == *name) {
            svg.dot(place(intensity(rates), rates.gflop_per_s), colour);
        }
    }
    for group in points.chunk_by(|a, b| a.0.group == b.0.group) {
        let lowest = group.iter().map(|(_, rates, _)| rates.gflop_per_s).fold(f32::MAX, f32::min);
        let ((x, y), [_, features, outputs]) = (place(intensity(&group[0].1), lowest), group[0].0.sizes()?);
        svg.text((x, y + 19.0), "middle", &format!("{features} × {outputs}"));
    }
    Some(svg.finish(400.0))
}
