//! `monolayer train`.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::{
    args::Train,
    document::Document,
    job::Job,
    matrix::file_name,
    messages::WrongCall,
    output::{self, Paths},
    report, summary,
    trained::Trained,
};

pub fn run(args: &Train) -> Result<()> {
    let settings = args.fitting.settings()?;
    if [&args.out, &args.report].into_iter().flatten().any(|path| path.as_os_str() == "-") {
        bail!(WrongCall("--out and --report need a file, since standard output carries the summary".into()));
    }
    let inputs = args.fitting.inputs();
    let mut paths = Paths::reading(inputs.iter().map(PathBuf::as_path));
    let model_file = args.out.as_ref().map(|path| paths.create(path)).transpose()?;
    let page_file = args.report.as_ref().map(|path| paths.create(path)).transpose()?;

    let trained = Trained::new(Job::read(&args.fitting, settings)?, args.scoring.threshold)?;
    trained.fit.warnings().iter().for_each(|warning| output::tell("warning", warning));

    let mut files = Vec::new();
    if let Some(file) = model_file {
        files.push((file, trained.fit.model.to_json()?));
    }
    if let Some(file) = page_file {
        let name = args.fitting.data.file_name().map(PathBuf::from).unwrap_or_default();
        files.push((file, report::page(&trained, &file_name(&name))?));
    }
    output::save_all(files)?;

    if args.scoring.json {
        return output::print_json(&trained.json());
    }
    let mut document = Document::default();
    summary::describe(&mut document, &trained);
    let saved =
        args.out.as_ref().map_or("no; --out FILE saves the model".into(), |path| path.display().to_string());
    let report = args.report.as_ref().map(|path| ("report", path.display().to_string()));
    document.facts([("saved", saved)].into_iter().chain(report).collect());
    output::print(document.text())
}
