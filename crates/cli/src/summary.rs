//! The readable account of a fit and its scores.

use monolayer::{ClassMetrics, CvRule, Fit, Metrics, Model, Named, Stop, Validation};
use monolayer_table::wording::{count, grouped, printable, quote, quoted_list};

use crate::{
    document::{Document, duration, percent, significant},
    job::Job,
    trained::{Trained, nonzero},
};

const MOST_FEATURES: usize = 8;
const MOST_CLASSES: usize = 12;

pub fn describe(document: &mut Document, trained: &Trained) {
    let Trained { job, fit, .. } = trained;
    let mut facts = problem(job, fit);
    let time = duration(trained.seconds);
    facts.push(("fit", format!("{}, in {time} on {}", ending(job, fit), fit.backend.name())));
    facts.push(("objective", significant(fit.objective, 9)));
    facts.extend(gap(job, fit).map(|gap| ("gap", gap)));
    facts.push(("digest", fit.model.digest()));
    document.facts(facts);
    let test = trained.test.as_ref().zip(job.held_out()).map(|(metrics, rows)| ("test", rows.len(), metrics));
    let sets: Vec<_> = [("train", job.training_rows(), &trained.train)].into_iter().chain(test).collect();
    scores(document, &sets, trained.threshold);
    influence(document, trained);
}

/// What was fitted to what.
pub fn problem(job: &Job, fit: &Fit) -> Vec<(&'static str, String)> {
    let classes = match &fit.model.classes[..] {
        [] => String::new(),
        [first, second] => format!(": {} or {}", quote(&first.to_string()), quote(&second.to_string())),
        classes => format!(", {}", count(classes.len(), "class")),
    };
    let (rows, features) = (count(job.data.targets.rows(), "row"), count(job.data.width, "feature"));
    let penalties = [("l2", fit.l2), ("l1", fit.l1)].into_iter().filter(|(_, strength)| *strength > 0.0);
    let penalty: Vec<String> =
        penalties.map(|(name, strength)| format!("{name} = {}", significant(strength, 4))).collect();
    let mut facts = vec![
        ("model", format!("{} for {}{classes}", fit.model.loss.name(), quoted_list(&job.targets))),
        ("data", format!("{rows}, {features}, in {}", job.data.dtype())),
        ("penalty", if penalty.is_empty() { "none".into() } else { penalty.join(", ") }),
    ];
    if let Some((validation, plan)) = fit.validation.as_ref().zip(job.settings.cross_validation.as_ref()) {
        facts.push(("chosen", choice(validation, plan.folds, job.settings.cv_rule)));
        facts.push(("held out", held_out_loss(validation, &fit.model)));
    }
    if fit.l1 > 0.0 || fit.validation.is_some() {
        let weights = count(fit.model.outputs() * fit.model.width(), "weight");
        facts.push(("non-zero", format!("{} of {weights}", grouped(nonzero(fit)))));
    }
    facts
}

fn choice(validation: &Validation, folds: usize, rule: CvRule) -> String {
    let tried = validation.strengths.len();
    let place = match validation.chosen + 1 {
        _ if tried == 1 => return format!("over {folds} folds, where any penalty would give the same fit"),
        1 => "the strongest".into(),
        place if place == tried => "the weakest".into(),
        place => format!("number {place}"),
    };
    let reason = match rule {
        CvRule::Best => "for the least loss",
        CvRule::OneStandardError => "as the strongest within one standard error of the least loss",
    };
    format!("{place} of {tried} penalties, over {folds} folds, {reason}")
}

fn held_out_loss(validation: &Validation, model: &Model) -> String {
    let (loss, error) = (validation.losses[validation.chosen], validation.standard_errors[validation.chosen]);
    // A row's loss is half its squared error, summed over the outputs.
    let rmse = significant((2.0 * loss / model.outputs() as f64).sqrt(), 4);
    let as_rmse =
        if model.loss.is_quadratic() { format!(", which is an RMSE of {rmse}") } else { String::new() };
    format!("loss {} ± {} (standard error){as_rmse}", significant(loss, 4), significant(error, 2))
}

/// What shows how near the optimum a fit is, if anything does.
fn gap(job: &Job, fit: &Fit) -> Option<String> {
    let Some(gap) = fit.gap else {
        return (fit.stop == Stop::Converged).then(|| match fit.l1 + fit.l2 > 0.0 {
            true => "none proved: convergence is estimated from the curvature".into(),
            false => "none proved without a penalty: convergence is estimated from the curvature".into(),
        });
    };
    let is_at_floor = fit.stop == Stop::Converged && job.settings.tolerance.is_some_and(|asked| gap > asked);
    let floor = if is_at_floor { "; rounding puts --tolerance out of reach" } else { "" };
    Some(format!(
        "{}, a proved bound on the objective's relative distance from the optimum{floor}",
        significant(gap, 2)
    ))
}

/// How the fit ended.
pub fn ending(job: &Job, fit: &Fit) -> String {
    let passes = count(fit.passes, "pass");
    match fit.stop {
        Stop::Converged => format!("converged after {passes}"),
        Stop::Epochs => {
            let in_batches = |rows| format!(" in batches of {}", grouped(rows));
            let batches = job.settings.batch_size.map_or(String::new(), in_batches);
            let step = significant(fit.learning_rate.unwrap_or(f64::NAN), 3);
            format!("ran {}{batches} with a step of {step}", count(fit.losses.len(), "epoch"))
        }
        Stop::MaxPasses => format!("NOT CONVERGED: reached the cap after {passes}"),
        Stop::Stalled => format!("NOT CONVERGED: stalled after {passes}"),
    }
}

/// A table with each set's name, number of rows and scores, and under it those of a constant guess.
pub fn scores(document: &mut Document, sets: &[(&str, usize, &Metrics)], threshold: f64) {
    let sure = format!("right with p ≥ {threshold}");
    let header = match sets[0].2 {
        Metrics::Classes(_) => ["", "rows", "accuracy", &sure, "log loss"],
        Metrics::Values(_) => ["", "rows", "R²", "RMSE", "MSE"],
    };
    let errors = |r2: f64, mse: f64| [format!("{r2:.4}"), significant(mse.sqrt(), 5), significant(mse, 5)];
    let rows = sets.iter().flat_map(|&(name, rows, metrics)| {
        let (model, guess) = match metrics {
            Metrics::Classes(m) => (
                [percent(m.accuracy), percent(m.accuracy_at_threshold), format!("{:.4}", m.log_loss)],
                [percent(m.baseline_accuracy), String::new(), format!("{:.4}", m.baseline_log_loss)],
            ),
            Metrics::Values(m) => (errors(m.r2, m.mse), errors(0.0, m.baseline_mse)),
        };
        [
            [&[name.into(), grouped(rows)][..], &model].concat(),
            [&["  constant guess".into(), String::new()][..], &guess].concat(),
        ]
    });
    document.table(&header, rows);
}

/// The classes with most mistakes, or all if there are at most `limit`, in their order.
pub fn most_confused(metrics: &ClassMetrics, limit: usize) -> Vec<usize> {
    let counts = &metrics.confusion;
    let mut classes: Vec<usize> = (0..counts.len()).collect();
    let mistakes = |class: usize| {
        (0..counts.len())
            .filter(|&other| other != class)
            .map(|other| counts[class][other] + counts[other][class])
            .sum::<u64>()
    };
    classes.sort_by_cached_key(|&class| std::cmp::Reverse(mistakes(class)));
    classes.truncate(limit);
    classes.sort_unstable();
    classes
}

pub fn confusion(document: &mut Document, metrics: &ClassMetrics, labels: &[String]) {
    let shown = most_confused(metrics, MOST_CLASSES);
    if shown.is_empty() {
        return;
    }
    if shown.len() < labels.len() {
        document.paragraph(format!("The {} most confused of {}:", shown.len(), count(labels.len(), "class")));
    }
    let name = |&class: &usize| printable(&labels[class], 16);
    let header: Vec<String> =
        ["true \\ predicted".into()].into_iter().chain(shown.iter().map(name)).collect();
    let row = |truth| {
        [name(truth)]
            .into_iter()
            .chain(shown.iter().map(|&guess| grouped(metrics.confusion[*truth][guess] as usize)))
            .collect()
    };
    document.table(&header, shown.iter().map(row));
}

/// What a standard deviation of a feature adds to an output's score.
pub fn effect(fit: &Fit, output: usize, feature: usize) -> f64 {
    fit.model.weights[output][feature] * fit.deviations[feature]
}

/// The features that have a weight, from the most influential down, each with the output that it moves most.
pub fn ranked_features(fit: &Fit) -> Vec<(usize, usize)> {
    let size = |&(output, feature): &(usize, usize)| effect(fit, output, feature).abs();
    let strongest = |feature| {
        let weighted = (0..fit.model.outputs()).filter(|&output| fit.model.weights[output][feature] != 0.0);
        weighted.map(|output| (output, feature)).max_by(|a, b| size(a).total_cmp(&size(b)))
    };
    let mut ranked: Vec<(usize, usize)> = (0..fit.model.width()).filter_map(strongest).collect();
    ranked.sort_by(|a, b| size(b).total_cmp(&size(a)));
    ranked
}

/// The class or target that each output scores.
pub fn output_names(model: &Model, targets: &[String]) -> Vec<String> {
    match model.classes.len() {
        0 if targets.len() == model.outputs() => targets.to_vec(),
        0 => (1..=model.outputs()).map(|output| format!("output {output}")).collect(),
        classes => model.classes[classes - model.outputs()..].iter().map(ToString::to_string).collect(),
    }
}

fn influence(document: &mut Document, Trained { job, fit, .. }: &Trained) {
    let (model, outputs) = (&fit.model, output_names(&fit.model, &job.targets));
    let row = |(output, feature): (usize, usize)| {
        let (weight, effect) = (model.weights[output][feature], effect(fit, output, feature));
        let mut row = vec![model.features[feature].clone(), significant(weight, 5), significant(effect, 3)];
        row.extend((outputs.len() > 1).then(|| outputs[output].clone()));
        row
    };
    let ranked = ranked_features(fit);
    if ranked.is_empty() {
        return document
            .paragraph("Every weight is 0, so the model makes the same prediction for every row.");
    }
    let mut rows: Vec<_> = ranked.iter().copied().take(MOST_FEATURES).map(row).collect();
    let first = if ranked.len() > MOST_FEATURES { "most influential features" } else { "feature" };
    let mut header = vec![first.to_owned(), "weight".into(), "× std. dev.".into()];
    match &model.bias[..] {
        [bias] => rows.extend(job.settings.bias.then(|| vec!["(bias)".into(), significant(*bias, 5)])),
        _ => header.push("for".into()),
    }
    if let ([output], [_, _]) = (&outputs[..], &model.classes[..]) {
        header[1] = format!("weight for \"{}\"", printable(output, 16));
    }
    document.table(&header, rows);
}
