//! `monolayer evaluate`.

use anyhow::{Result, bail};
use serde_json::json;

use crate::{
    args::Evaluate,
    document::Document,
    known::Expectation,
    messages::WrongCall,
    output::{self, Paths},
    report,
    saved::Saved,
    scored::Scored,
    scores,
};

pub fn run(args: &Evaluate) -> Result<()> {
    if args.report.as_ref().is_some_and(|path| path.as_os_str() == "-") {
        bail!(WrongCall("--report needs a file, since standard output carries the scores".into()));
    }
    let mut paths = Paths::reading([&*args.model, &args.data].into_iter().chain(args.labels.as_deref()));
    let page_file = args.report.as_ref().map(|path| paths.create(path)).transpose()?;
    let (Saved { model, encoding, .. }, scoring) = (&Saved::load(&args.model)?, args.scoring);
    scoring.check(model.loss, model.classes.len())?;
    let expectation = Expectation {
        encoding,
        classes: &model.classes,
        target: &args.target,
        labels: args.labels.as_deref(),
    };
    let (data, notes) = expectation.read(&args.data, &args.reading.options());
    output::tell_notes(&notes);

    let (data, threads, targets) = (data?, args.reading.threads(), &encoding.target_names());
    let metrics = &scoring.score(model, data.all(), threads)?;
    let scored = Scored { model, targets, part: data.all(), noun: "row", metrics, scoring, threads };
    let cautions = Vec::from_iter(scored.doubt(0));
    output::tell_notes(&cautions);
    if let Some((file, path)) = page_file.zip(args.report.as_ref()) {
        output::save_all([(file, report::of_evaluation(&scored, encoding, &notes, &args.data)?)])?;
        output::tell("note", &format!("wrote the report to {}", path.display()));
    }
    if scoring.json {
        let mut object = json!(metrics);
        object["rows"] = json!(data.targets.rows());
        object["classes"] = json!(model.classes);
        object["cutoff"] = json!(scoring.cutoff);
        object["cautions"] = json!(cautions);
        return output::print_json(&object);
    }
    let mut document = Document::default();
    scores::table(&mut document, &[("model", scored)]);
    scores::by_class(&mut document, &scored);
    scores::confusion(&mut document, &scored);
    output::print(document.text())
}
