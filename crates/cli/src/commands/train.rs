//! `monolayer train`.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::{
    args::Train,
    coefficients,
    csv::CsvCells,
    document::Document,
    job::Job,
    messages::WrongCall,
    output::{self, Paths},
    report, summary,
    trained::Trained,
};

pub fn run(args: &Train) -> Result<()> {
    let settings = args.fitting.settings()?;
    if [&args.out, &args.report, &args.coefficients].into_iter().flatten().any(|path| path.as_os_str() == "-")
    {
        bail!(WrongCall(
            "--out, --report and --coefficients need a file, since standard output carries the summary"
                .into()
        ));
    }
    args.coefficients.as_deref().map_or(Ok(()), coefficients::check_path)?;
    let inputs = args.fitting.inputs();
    let mut paths = Paths::reading(inputs.iter().map(PathBuf::as_path));
    let model_file = args.out.as_ref().map(|path| paths.create(path)).transpose()?;
    let page_file = args.report.as_ref().map(|path| paths.create(path)).transpose()?;
    let table_file = args.coefficients.as_ref().map(|path| paths.create(path)).transpose()?;

    let trained = Trained::new(Job::read(&args.fitting, settings)?, args.scoring)?;
    trained.fit.warnings().iter().for_each(|warning| output::tell("warning", warning));
    trained.doubt().iter().for_each(|doubt| output::tell("note", doubt));

    let is_asked = args.coefficients.is_some() || args.robust;
    let is_needed = is_asked || (args.report.is_some() && coefficients::suit_report(&trained));
    let table = is_needed.then(|| trained.coefficients(args.robust)).transpose()?;
    let remarks = coefficients::remarks(table.as_ref(), &trained, args.robust);
    if is_asked {
        output::tell_notes(&remarks);
    }
    let drivers =
        |is_shown: bool| trained.drivers().with_estimates(table.as_ref().filter(|_| is_shown), args.robust);

    let mut files = Vec::new();
    if let Some(file) = model_file {
        files.push((file, trained.fit.model.to_json()?));
    }
    if let Some(file) = page_file {
        files.push((file, report::of_training(&trained, &drivers(true), &remarks, &args.fitting.data)?));
    }
    if let Some((file, table)) = table_file.zip(table.as_ref()) {
        let cells = CsvCells::default();
        files.push((file, coefficients::csv(table, &trained, &cells)));
        cells.note().iter().for_each(|note| output::tell("note", note));
    }
    output::save_all(files)?;

    if args.scoring.json {
        return output::print_json(&trained.json());
    }
    let mut document = Document::default();
    summary::describe(&mut document, &trained, &drivers(is_asked));
    let saved = match (&args.out, args.scoring.cutoff) {
        (None, _) => "no; --out FILE saves the model".into(),
        (Some(path), None) => path.display().to_string(),
        (Some(path), Some(cutoff)) => {
            format!(
                "{}, which holds no cutoff: give --cutoff {cutoff} to predict and evaluate too",
                path.display()
            )
        }
    };
    let written = [("report", &args.report), ("coefficients", &args.coefficients)];
    let written =
        written.into_iter().filter_map(|(name, path)| Some((name, path.as_ref()?.display().to_string())));
    document.facts([("saved", saved)].into_iter().chain(written).collect());
    output::print(document.text())
}
