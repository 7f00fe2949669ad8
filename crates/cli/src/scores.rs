//! A model's scores in words and tables, each beside a constant guess's.

use monolayer::{ClassMetrics, Metrics};
use monolayer_table::wording::{count, grouped, printable, quote};

use crate::{
    document::{Document, percent, significant},
    scored::Scored,
};

const MOST_CLASSES: usize = 12;

/// Never rounds an imperfect score up to 1.
fn short_of_one(score: f64, places: usize) -> String {
    let most = if score < 1.0 { 1.0 - 0.1_f64.powi(places as i32) } else { 1.0 };
    format!("{:.places$}", score.min(most))
}

/// Each score's name, and its value for the model and for a constant guess.
fn columns(Scored { model, metrics, scoring, .. }: &Scored) -> Vec<(String, [String; 2])> {
    let (fixed, digits) = (|x: f64| format!("{x:.4}"), |x: f64| significant(x, 5));
    let mut columns = Vec::new();
    let mut add = |name: &str, values: [String; 2]| columns.push((name.to_owned(), values));
    match metrics {
        Metrics::Classes(m) => {
            add("accuracy", [m.accuracy, m.baseline_accuracy].map(percent));
            if let Some(threshold) = scoring.threshold {
                // A constant guess is as sure as its class is common.
                let guess = if m.baseline_accuracy >= threshold { m.baseline_accuracy } else { 0.0 };
                add(&format!("right with p ≥ {threshold}"), [m.accuracy_at_threshold, guess].map(percent));
            }
            if model.loss.has_probabilities() {
                add("log loss", [m.log_loss, m.baseline_log_loss].map(fixed));
            }
            let if_any = |area: Option<f64>| area.map_or("-".into(), |area| short_of_one(area, 4));
            add("AUC", [m.auc, m.baseline_auc].map(if_any));
            add("average precision", [m.average_precision, m.baseline_average_precision].map(if_any));
        }
        Metrics::Values(m) => {
            if let Some(deviances) = m.deviance.zip(m.baseline_deviance) {
                add("deviance", <[f64; 2]>::from(deviances).map(digits));
                add("explained", [m.explained(), 0.0].map(percent));
            }
            add("R²", [m.r2, m.baseline_r2].map(fixed));
            add("RMSE", [m.mse.sqrt(), m.baseline_mse.sqrt()].map(digits));
            if m.deviance.is_none() {
                add("MSE", [m.mse, m.baseline_mse].map(digits));
            }
        }
    }
    columns
}

/// Each set's name, number of rows and scores, and under it those of a constant guess.
pub fn table(document: &mut Document, sets: &[(&str, Scored)]) {
    let names = columns(&sets[0].1).into_iter().map(|(name, _)| name);
    let header: Vec<String> = [String::new(), "rows".into()].into_iter().chain(names).collect();
    let rows = sets.iter().flat_map(|(name, scored)| {
        let mut rows = [
            vec![(*name).to_owned(), grouped(scored.part.count())],
            vec!["  constant guess".into(), String::new()],
        ];
        for (_, values) in columns(scored) {
            rows.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
        }
        rows
    });
    document.table(&header, rows);
}

/// How good the model is, in a sentence or two.
pub fn headline(scored: &Scored) -> String {
    let rows = scored.rows();
    match scored.metrics {
        Metrics::Classes(m) => {
            let (right, guess) = (percent(m.accuracy), percent(m.baseline_accuracy));
            let mut text =
                format!("On {rows}, the model is right for {right}, and a constant guess for {guess}.");
            if let classes @ [_, _] = &scored.model.classes[..] {
                // Accuracy speaks for the commoner class already.
                let rarer = usize::from(m.baseline_precision[1] <= 0.5 || m.baseline_precision[0] == 0.0);
                let (name, recall, precision) = (
                    quote(&classes[rarer].to_string()),
                    percent(m.recall[rarer]),
                    percent(m.precision[rarer]),
                );
                text += &match m.confusion[0][rarer] + m.confusion[1][rarer] {
                    _ if m.baseline_precision[rarer] == 0.0 => String::new(),
                    0 => format!(" It never predicts {name}."),
                    _ => format!(
                        " It finds {recall} of the rows that are {name}, and is right for {precision} of those that it calls so."
                    ),
                };
            }
            text.extend(
                m.auc.map(|auc| format!(" Its AUC is {}, where chance gives 0.5.", short_of_one(auc, 3))),
            );
            text
        }
        Metrics::Values(m) => {
            let (measure, score, [own, guess]) = match m.deviance.zip(m.baseline_deviance) {
                Some(deviances) => ("deviance", "mean deviance", deviances.into()),
                None => ("variance", "RMSE", [m.mse.sqrt(), m.baseline_mse.sqrt()]),
            };
            let share = if m.explained() > 0.0 { percent(m.explained()) } else { "none".into() };
            let (own, guess) = (significant(own, 4), significant(guess, 4));
            format!(
                "On {rows}, the model explains {share} of the {measure}. Its {score} is {own}, and a constant guess's {guess}."
            )
        }
    }
}

/// At most `limit` classes, those that rank first, in their own order.
fn first_classes(classes: usize, limit: usize, rank: impl Fn(usize) -> f64) -> Vec<usize> {
    let mut ranked: Vec<(f64, usize)> = (0..classes).map(|class| (rank(class), class)).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut first: Vec<usize> = ranked.iter().take(limit).map(|&(_, class)| class).collect();
    first.sort_unstable();
    first
}

/// Precision and recall.
pub fn by_class(document: &mut Document, scored: &Scored) {
    let (Metrics::Classes(m), classes) = (scored.metrics, &scored.model.classes) else { return };
    if let (Some(cutoff), [_, second]) = (scored.scoring.cutoff, &classes[..]) {
        document.paragraph(format!(
            "{} is predicted from a probability of {cutoff}.",
            quote(&second.to_string())
        ));
    }
    let rank = |class: usize| if m.baseline_precision[class] > 0.0 { m.recall[class] } else { 2.0 };
    let shown = first_classes(classes.len(), MOST_CLASSES, rank);
    if shown.len() < classes.len() {
        document.paragraph(format!(
            "The {} of {} with the least recall:",
            shown.len(),
            count(classes.len(), "class")
        ));
    }
    let row = |&class: &usize| {
        let shares = [m.baseline_precision[class], m.precision[class], m.recall[class]].map(percent);
        [classes[class].to_string()].into_iter().chain(shares).collect()
    };
    document.table(
        &["class", &format!("share of {}s", scored.noun), "precision", "recall"],
        shown.iter().map(row),
    );
}

/// The classes with most mistakes, or all if there are at most `limit`, in their order.
pub fn most_confused(metrics: &ClassMetrics, limit: usize) -> Vec<usize> {
    let counts = &metrics.confusion;
    first_classes(counts.len(), limit, |class| {
        let others = (0..counts.len()).filter(|&other| other != class);
        -(others.map(|other| counts[class][other] + counts[other][class]).sum::<u64>() as f64)
    })
}

pub fn confusion(document: &mut Document, scored: &Scored) {
    let (Metrics::Classes(metrics), classes) = (scored.metrics, &scored.model.classes) else { return };
    let shown = most_confused(metrics, MOST_CLASSES);
    if shown.is_empty() {
        return;
    }
    if shown.len() < classes.len() {
        document.paragraph(format!(
            "The {} most confused of {}:",
            shown.len(),
            count(classes.len(), "class")
        ));
    }
    let name = |&class: &usize| printable(&classes[class].to_string(), 16);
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
