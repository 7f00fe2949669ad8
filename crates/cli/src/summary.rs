//! The readable account of a fit and its scores.

use monolayer::{CvRule, Fit, Link, Loss, Model, Named, Stop, Validation};
use monolayer_table::{
    Encoding,
    wording::{count, grouped, quote, quoted_list},
};

use crate::{
    document::{Document, Facts, duration, significant},
    drivers::Drivers,
    job::Job,
    scored::Scored,
    scores,
    trained::{Trained, nonzero},
};

const MOST_FEATURES: usize = 8;

/// The summary for a terminal.
pub fn describe(document: &mut Document, trained: &Trained, drivers: &Drivers) {
    document.facts([facts(trained), vec![("digest", trained.fit.model.digest())]].concat());
    scores::table(document, &sets(trained));
    scores::by_class(document, &trained.scored());
    drivers.describe(document, MOST_FEATURES);
}

/// What was fitted, and how it went.
pub fn facts(trained: &Trained) -> Facts {
    let Trained { job, fit, .. } = trained;
    let mut facts = problem(job, fit);
    let time = duration(trained.seconds);
    facts.push(("fit", format!("{}, in {time} on {}", ending(job, fit), fit.backend.name())));
    if fit.model.loss != Loss::Perceptron {
        facts.push(("objective", significant(fit.objective, 9)));
        facts.extend(gap(job, fit).map(|gap| ("gap", gap)));
    }
    facts
}

/// The training rows, and then any that were held out.
pub fn sets(trained: &Trained) -> Vec<(&'static str, Scored<'_>)> {
    let test = trained.test.as_ref().map(|_| ("test", trained.scored()));
    [("train", trained.on_training_rows())].into_iter().chain(test).collect()
}

/// The kind of model, what it predicts, and what is added to its score.
pub fn kind(model: &Model, targets: &[String], encoding: Option<&Encoding>) -> String {
    let mut text = format!("{} for {}", model.loss.name(), quoted_list(targets));
    text += &match (&model.classes[..], model.loss) {
        (_, Loss::Tweedie(power)) => format!(", with power {}", power.get()),
        ([], _) => String::new(),
        ([first, second], _) => format!(": {} or {}", quote(&first.to_string()), quote(&second.to_string())),
        (classes, _) => format!(", {}", count(classes.len(), "class")),
    };
    text.extend(
        encoding.and_then(Encoding::exposure).map(|name| format!(", with the exposure {}", quote(name))),
    );
    text.extend(encoding.and_then(Encoding::offset).map(|name| format!(", with the offset {}", quote(name))));
    text
}

/// How the rows that are held out were chosen, unless it was by a shuffle.
fn holding_out(job: &Job) -> Option<String> {
    let groups = job.groups.as_ref().map(|name| format!("keep each group of {} whole", quote(name)));
    let order = job.settings.partition.in_order.then(|| "come after their training rows".to_owned());
    let rules: Vec<String> = groups.into_iter().chain(order).collect();
    let what = match (job.split.is_some(), job.settings.cross_validation.is_some()) {
        (true, true) => "the test rows and the folds",
        (true, false) => "the test rows",
        (false, true) => "the folds",
        (false, false) => return None,
    };
    (!rules.is_empty()).then(|| format!("{what} {}", rules.join(", and ")))
}

/// What was fitted to what.
pub fn problem(job: &Job, fit: &Fit) -> Facts {
    let (rows, features) = (count(job.data.targets.rows(), "row"), count(job.data.width, "feature"));
    let penalties = [("l2", fit.l2), ("l1", fit.l1)].into_iter().filter(|(_, strength)| *strength > 0.0);
    let penalty: Vec<String> =
        penalties.map(|(name, strength)| format!("{name} = {}", significant(strength, 4))).collect();
    let mut facts = vec![
        ("model", kind(&fit.model, &job.targets, job.encoding.as_ref())),
        ("data", format!("{rows}, {features}, in {}", job.data.dtype())),
        ("penalty", if penalty.is_empty() { "none".into() } else { penalty.join(", ") }),
    ];
    facts.extend(holding_out(job).map(|how| ("split", how)));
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
    let plainly = match model.loss.link() {
        _ if model.loss.is_quadratic() => format!(", which is an RMSE of {rmse}"),
        Link::Log => format!(", which is a deviance of {}", significant(2.0 * loss, 4)),
        _ => String::new(),
    };
    format!("loss {} ± {} (standard error){plainly}", significant(loss, 4), significant(error, 2))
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
    let epochs = count(fit.losses.len(), "epoch");
    match fit.stop {
        Stop::Converged if fit.model.loss == Loss::Perceptron => {
            format!("made no more mistakes after {epochs}")
        }
        _ if fit.model.loss == Loss::Perceptron => {
            format!("NOT CONVERGED: still made mistakes after {epochs}")
        }
        Stop::Converged => format!("converged after {passes}"),
        Stop::Epochs => {
            let in_batches = |rows| format!(" in batches of {}", grouped(rows));
            let batches = job.settings.batch_size.map_or(String::new(), in_batches);
            let step = significant(fit.learning_rate.unwrap_or(f64::NAN), 3);
            format!("ran {epochs}{batches} with a step of {step}")
        }
        Stop::MaxPasses => format!("NOT CONVERGED: reached the cap after {passes}"),
        Stop::Stalled => format!("NOT CONVERGED: stalled after {passes}"),
    }
}
