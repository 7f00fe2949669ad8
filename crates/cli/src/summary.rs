//! The readable account of a fit and its scores.

use monolayer::{ClassMetrics, Fit, Metrics, Model, Named, Stop};
use monolayer_table::wording::{count, grouped, printable, quote, quoted_list};

use crate::{
    document::{Document, duration, percent, significant},
    job::Job,
    trained::Trained,
};

const MOST_FEATURES: usize = 8;
const MOST_CLASSES: usize = 12;

pub fn describe(document: &mut Document, trained: &Trained) {
    let Trained { job, fit, .. } = trained;
    let mut facts = problem(job, fit);
    let time = duration(trained.seconds);
    facts.push(("fit", format!("{}, in {time} on {}", ending(job, fit), fit.backend.name())));
    facts.push(("objective", significant(fit.objective, 9)));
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
    let mut penalty: Vec<String> =
        penalties.map(|(name, strength)| format!("{name} = {}", significant(strength, 4))).collect();
    penalty.extend(
        job.settings.cross_validation.as_ref().map(|plan| format!("chosen over {} folds", plan.folds)),
    );
    if fit.l1 > 0.0 {
        let weights = fit.model.weights.iter().flatten();
        let zeros = grouped(weights.clone().filter(|&&w| w == 0.0).count());
        penalty.push(format!("which leaves {zeros} of {} at 0", count(weights.count(), "weight")));
    }
    vec![
        ("model", format!("{} for {}{classes}", fit.model.loss.name(), quoted_list(&job.targets))),
        ("data", format!("{rows}, {features}, in {}", job.data.dtype())),
        ("penalty", if penalty.is_empty() { "none".into() } else { penalty.join(", ") }),
    ]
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

/// The features from the most influential down, each with the output that it moves most.
pub fn ranked_features(fit: &Fit) -> Vec<(usize, usize)> {
    let size = |&(output, feature): &(usize, usize)| effect(fit, output, feature).abs();
    let strongest = |feature| {
        (0..fit.model.outputs()).map(|output| (output, feature)).max_by(|a, b| size(a).total_cmp(&size(b)))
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
    let mut rows: Vec<_> = ranked_features(fit).into_iter().take(MOST_FEATURES).map(row).collect();
    let first = if model.width() > MOST_FEATURES { "most influential features" } else { "feature" };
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
