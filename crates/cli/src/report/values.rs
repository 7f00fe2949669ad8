//! Charts of how near a model's predictions come to quantities, counts and amounts.

use anyhow::Result;
use monolayer::Link;
use monolayer_table::wording::count;

use super::{
    charts::{GUIDE, Mark, Plot, Series, colour, span},
    sample::Sample,
};
use crate::{document::Figure, saved::output_names, scored::Scored};

pub(super) fn figures(scored: &Scored) -> Result<Vec<Figure>> {
    let (sample, target) = (Sample::new(scored)?, &output_names(scored.model, scored.targets)[0]);
    let mut figures = vec![residuals(&sample, target, scored.model.loss.power())?, observed(scored, target)?];
    // Where most rows have the same target, the dots would say nothing.
    if 2 * sample.truths.iter().filter(|&&truth| truth == 0.0).count() <= sample.truths.len() {
        let caption = format!("{}. A perfect prediction lies on the line.", sample.description);
        let plot = Plot::along_diagonal(target, "prediction", Mark::Dots, sample.pairs().collect());
        figures.push(plot.figure("Target against prediction", caption)?);
    }
    Ok(figures)
}

/// Under a log link they are Pearson's, whose spread is even if the variance is this `power` of the mean.
fn residuals(sample: &Sample, target: &str, power: Option<f64>) -> Result<Figure> {
    let place = |(truth, mean): (f64, f64)| match power {
        Some(power) => (mean.log10(), (truth - mean) / mean.powf(power / 2.0)),
        None => (mean, truth - mean),
    };
    let points: Vec<_> = sample.pairs().map(place).collect();
    let xs = span(points.iter().map(|point| point.0));
    let series = vec![
        Series::new("", Mark::Line, GUIDE, vec![(xs.start, 0.0), (xs.end, 0.0)]),
        Series::new("", Mark::Dots, colour(0), points),
    ];
    let (y, advice) = match power {
        Some(_) => (
            "Pearson residual",
            "Each error is divided by the spread that the model expects. Small counts lie in bands.",
        ),
        None => ("target − prediction", "A bend or a funnel is something that the model misses."),
    };
    Plot { log_x: power.is_some(), ..Plot::new(&format!("predicted {target}"), y, series) }
        .figure("Residuals", format!("{}. {advice}", sample.description))
}

fn observed(scored: &Scored, target: &str) -> Result<Figure> {
    let bins = scored.calibration()?;
    let is_rate = scored.model.loss.link() == Link::Log && scored.part.data.offsets.is_some();
    let (mean, parts) = if is_rate {
        ("rate", "of equal exposure by their predicted rate")
    } else {
        ("mean", "by their prediction")
    };
    let caption = format!(
        "All {}, in {} {parts}. Away from the line, the model is too high or too low for such rows.",
        scored.rows(),
        count(bins.len(), "part")
    );
    let (x, y) = (format!("expected {mean} of {target}"), format!("observed {mean}"));
    Plot::along_diagonal(&x, &y, Mark::Spot, bins.iter().map(|bin| (bin.expected, bin.observed)).collect())
        .figure("Observed against expected", caption)
}
