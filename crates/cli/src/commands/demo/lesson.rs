//! What a demo says, and the fits behind it.

use std::io::Cursor;

use anyhow::{Result, bail};
use clap::Parser;
use monolayer_table::Source;
use serde_json::{Value, json};

use crate::{
    args::{Cli, Command, Scoring},
    document::Document,
    job::Job,
    report, summary,
    trained::Trained,
};

#[derive(Default)]
pub struct Lesson {
    pub document: Document,
    pub runs: Vec<Value>,
    /// That of the last command shown.
    scoring: Scoring,
}

impl Lesson {
    pub fn say(&mut self, text: impl Into<String>) {
        self.document.paragraph(text);
    }

    /// Shows a `train` command, and prepares it with `csv` as its file.
    pub fn prepare(&mut self, arguments: &str, csv: &str) -> Result<Job> {
        let command = format!("monolayer train {arguments}");
        let Command::Train(train) = Cli::try_parse_from(command.split(' '))?.command else {
            bail!("not a train command")
        };
        self.document.command(command);
        self.scoring = train.scoring;
        let (args, options) = (&train.fitting, train.fitting.reading.options());
        let source = Source::from_reader(Cursor::new(csv.to_owned()), &options)?;
        Job::new(source, args, args.settings()?, &options, &mut Vec::new())
    }

    /// Fits, and records the result under `name` for `--json`.
    pub fn fit(&mut self, name: &str, job: Job) -> Result<Trained> {
        let trained = Trained::new(job, self.scoring)?;
        let mut run = trained.json();
        run["run"] = json!(name);
        run["weights"] = json!(trained.fit.model.weights);
        run["bias"] = json!(trained.fit.model.bias);
        self.runs.push(run);
        Ok(trained)
    }

    /// Fits, and shows the summary and the charts.
    pub fn show(&mut self, name: &str, job: Job) -> Result<Trained> {
        let trained = self.fit(name, job)?;
        summary::describe(&mut self.document, &trained, &trained.drivers());
        self.document.figures(report::all_figures(&trained)?);
        Ok(trained)
    }

    pub fn train(&mut self, name: &str, arguments: &str, csv: &str) -> Result<Trained> {
        let job = self.prepare(arguments, csv)?;
        self.show(name, job)
    }
}
