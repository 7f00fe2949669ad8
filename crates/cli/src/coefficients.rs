//! The table of `--coefficients`, and what must be said of it.

use std::path::Path;

use anyhow::{Result, bail};
use monolayer::{Coefficient, Coefficients, Estimate, Loss, Metrics, Ratio, Status, Stop};
use monolayer_table::wording::quoted_list;

use crate::{
    csv::CsvCells, document::significant, messages::WrongCall, saved::output_names, trained::Trained,
};

/// The mean deviance of true Poisson counts is at most about 1.2, whatever their mean.
const OVERDISPERSED: f64 = 1.5;

/// The multiply-adds of a Gram matrix that takes a few seconds.
const MOST_UNASKED_WORK: f64 = 5e10;

/// Whether a report should have intervals though nobody asked: the fit can have them, and they are quick.
pub fn suit_report(Trained { job, fit, .. }: &Trained) -> bool {
    let together = if fit.model.loss == Loss::Softmax { fit.model.outputs() } else { 1 } * fit.model.width();
    let work = job.training().count() as f64 * together as f64 * together as f64;
    fit.stop == Stop::Converged && !job.settings.is_penalised(fit.model.loss) && work <= MOST_UNASKED_WORK
}

/// Refuses a name that promises another format.
pub fn check_path(path: &Path) -> Result<()> {
    let is = |other| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(other));
    if ["xlsx", "xls", "gz", "parquet", "npy", "npz", "json"].into_iter().any(is) {
        bail!(WrongCall(format!("coefficients are written as CSV, which {} is not", path.display())));
    }
    Ok(())
}

pub fn csv(table: &Coefficients, Trained { job, fit, .. }: &Trained, cells: &CsvCells) -> String {
    let (names, outputs) = (&fit.model.features, output_names(&fit.model, &job.targets));
    let has_errors = table.without_errors.is_none();
    let mut header = vec!["feature"];
    header.extend((outputs.len() > 1).then_some(if fit.model.classes.is_empty() {
        "target"
    } else {
        "class"
    }));
    header.push("weight");
    header.extend(["standard_error", "p_value", "low", "high"].into_iter().filter(|_| has_errors));
    header.extend(table.ratio.map(Ratio::column));
    header.extend(["reference", "note"].into_iter().filter(|_| has_errors));

    let (mut text, mut digits) = (header.join(",") + "\n", zmij::Buffer::new());
    for row in &table.rows {
        text += &row.feature.map_or("(bias)".into(), |feature| cells.of(&names[feature]));
        if outputs.len() > 1 {
            text.extend([",", &cells.of(&outputs[row.output])]);
        }
        let estimates =
            row.estimate().map_or([None; 4], |Estimate { standard_error, p_value, low, high }| {
                [standard_error, p_value, low, high].map(Some)
            });
        let ratio = table.ratio.map(|_| (row.status != Status::Separated).then(|| row.weight.exp()));
        for number in
            [Some(row.weight)].into_iter().chain(estimates.into_iter().filter(|_| has_errors)).chain(ratio)
        {
            text.extend([",", number.map_or("", |number| digits.format(number))]);
        }
        if has_errors {
            let reference = row.reference.map_or("".into(), |feature| cells.of(&names[feature]));
            text.extend([",", &reference, ",", row.status.note()]);
        }
        text.push('\n');
    }
    text
}

/// Why there are no standard errors, or which features have none. A penalised fit needs no `table` for that.
pub fn remarks(
    table: Option<&Coefficients>,
    Trained { job, fit, train, .. }: &Trained,
    is_robust: bool,
) -> Vec<String> {
    let loss = fit.model.loss;
    let could_have_errors = loss.is_quadratic() || Ratio::of(loss).is_some();
    if could_have_errors && job.settings.is_penalised(loss) {
        let is_default = job.settings.l2.is_none() && fit.l1 == 0.0 && fit.validation.is_none();
        let remedy = if is_default {
            "--l2 0 turns the default one off"
        } else {
            "fit with --l2 0, and without --l1 or --cv"
        };
        return vec![format!(
            "there are no standard errors, since a penalty pulls the weights towards 0 and intervals around them would mislead; {remedy}"
        )];
    }
    let Some(table) = table else {
        let remark = "intervals would take long to find for so many features; --coefficients asks for them";
        return Vec::from_iter((could_have_errors && fit.stop == Stop::Converged).then(|| remark.into()));
    };
    let named = |status: Status, remark: &str| {
        let has_status = |row: &&Coefficient| row.status == status;
        let mut features: Vec<Option<usize>> =
            table.rows.iter().filter(has_status).map(|row| row.feature).collect();
        features.sort_unstable();
        features.dedup();
        let names =
            features.iter().map(|feature| feature.map_or("(bias)", |feature| &fit.model.features[feature]));
        (!features.is_empty()).then(|| format!("{remark}: {}", quoted_list(names)))
    };
    let redundant = named(
        Status::Redundant,
        "redundant, being constant or a combination of other features, and so held at 0 in the table",
    );
    let separated = named(
        Status::Separated,
        "no interval, since they separate some rows from the rest and no finite weight is best",
    );
    let deviance = if let Metrics::Values(scores) = train { scores.deviance } else { None };
    let is_at_stake = loss == Loss::Poisson && !is_robust && table.without_errors.is_none();
    let too_narrow = deviance.filter(|&deviance| is_at_stake && deviance > OVERDISPERSED).map(|deviance| {
        let deviance = significant(deviance, 3);
        format!("the counts vary more than poisson allows, with a mean deviance of {deviance} where about 1 fits, so the intervals are too narrow; --robust widens them")
    });
    [table.without_errors.clone(), redundant, separated, too_narrow].into_iter().flatten().collect()
}
