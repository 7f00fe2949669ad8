//! What drives a model.

use monolayer_table::wording::{count, quote};

use super::grid::{MOST_NAMES, heat_map};
use crate::{
    document::{Document, Figure, significant},
    drivers::Drivers,
};

/// `rows` are those that the standard deviations come from.
pub(super) fn describe(document: &mut Document, drivers: &Drivers, rows: &str, remarks: &[String]) {
    let (ranked, weighted) = drivers.ranked(MOST_NAMES);
    if !ranked.is_empty() {
        let features = count(drivers.model.width(), "feature");
        let which = match ranked.len() {
            shown if shown < weighted => format!(" of the {shown} most influential of {features}"),
            shown if shown < drivers.model.width() => format!(" of the {shown} of {features} that have one"),
            _ => format!(" of the {features}"),
        };
        let score = match &drivers.outputs[..] {
            [output] => format!("the score of {}", quote(output)),
            _ => "the score that the feature moves most".into(),
        };
        document.paragraph(format!(
            "Weights{which}. A bar is the weight times the feature's standard deviation in the {rows}: orange raises \
             {score}, and blue lowers it."
        ));
    }
    drivers.describe(document, MOST_NAMES);
    remarks.iter().for_each(|remark| document.paragraph(format!("Note: {remark}.")));
    document.figures(by_output(drivers).into_iter().collect());
}

/// Absent for a model with one output.
pub(super) fn by_output(drivers: &Drivers) -> Option<Figure> {
    let (ranked, outputs) = (drivers.ranked(MOST_NAMES).0, &drivers.outputs);
    let largest = ranked.first().filter(|_| outputs.len() > 1)?.effect.abs().max(f64::MIN_POSITIVE);
    let names: Vec<String> =
        ranked.iter().map(|driver| drivers.model.features[driver.feature].clone()).collect();
    let mut caption = String::from("Each weight times its feature's standard deviation");
    if outputs.len() > MOST_NAMES {
        caption += &format!(", for the first {MOST_NAMES} of {}", count(outputs.len(), "output"));
    }
    let places = (1.0 - largest.log10().floor()).max(0.0) as usize;
    let cell = |row: usize, output: usize| {
        let effect = drivers.of(output, ranked[row].feature).effect;
        let text =
            if places > 4 || largest > 1e5 { significant(effect, 2) } else { format!("{effect:.places$}") };
        (effect / largest, if text.parse() == Ok(0.0) { "0".into() } else { text })
    };
    let caption = format!("{caption}. Orange raises a column's score, and blue lowers it.");
    Some(heat_map("Weights by output", caption, &names, &outputs[..outputs.len().min(MOST_NAMES)], cell))
}
