//! `monolayer demo`: small lessons that run the very `train` commands that they print.

mod generated;
mod tutorials;

use std::io::Cursor;

use anyhow::{Result, bail};
use clap::{Parser, ValueEnum};
use monolayer_table::Source;
use serde_json::{Value, json};

use crate::{
    args::{Cli, Command, Demos},
    document::Document,
    job::Job,
    output::{self, Paths},
    report, summary,
    train::Trained,
};

/// The probability that the Iris tutorial demands.
const THRESHOLD: f64 = 0.7;

#[derive(Clone, Copy, ValueEnum)]
pub enum Demo {
    /// Linear regression on one feature
    Line,
    /// Linear regression on two features
    Plane,
    /// Logistic regression on basketball statistics
    Draft,
    /// Softmax on Iris: the tutorial's run, the default fit, and why to shuffle
    Iris,
    /// A sigmoid with squared error, before and after training
    Blobs,
    /// A step that is too small, right, and too large
    LearningRate,
    /// What one layer cannot learn
    Xor,
}

/// What the demos have to say, and the fits behind it.
#[derive(Default)]
struct Lesson {
    document: Document,
    runs: Vec<Value>,
}

impl Lesson {
    fn say(&mut self, text: impl Into<String>) {
        self.document.paragraph(text);
    }

    /// Shows a `train` command, and prepares it with `csv` as its file.
    fn prepare(&mut self, arguments: &str, csv: &str) -> Result<Job> {
        let command = format!("monolayer train {arguments}");
        let Command::Train(train) = Cli::try_parse_from(command.split(' '))?.command else {
            bail!("not a train command")
        };
        self.document.command(command);
        let (args, options) = (&train.fitting, train.fitting.reading.options());
        let source = Source::from_reader(Cursor::new(csv.to_owned()), &options)?;
        Job::new(source, args, args.settings()?, &options, &mut Vec::new())
    }

    /// Fits, and records the result under `name` for `--json`.
    fn fit(&mut self, name: &str, job: Job) -> Result<Trained> {
        let trained = Trained::new(job, THRESHOLD)?;
        let mut run = trained.json();
        run["run"] = json!(name);
        run["weights"] = json!(trained.fit.model.weights);
        run["bias"] = json!(trained.fit.model.bias);
        self.runs.push(run);
        Ok(trained)
    }

    /// Fits, and shows the summary and the charts.
    fn show(&mut self, name: &str, job: Job) -> Result<Trained> {
        let trained = self.fit(name, job)?;
        summary::describe(&mut self.document, &trained);
        self.document.figures(report::figures(&trained)?);
        Ok(trained)
    }

    fn train(&mut self, name: &str, arguments: &str, csv: &str) -> Result<Trained> {
        let job = self.prepare(arguments, csv)?;
        self.show(name, job)
    }
}

pub fn run(args: &Demos) -> Result<()> {
    let page = args.report.as_ref().map(|path| Paths::default().create(path)).transpose()?;
    let (mut lesson, mut demos) = (Lesson::default(), Vec::new());
    for demo in args.name.as_ref().map_or(Demo::value_variants(), std::slice::from_ref) {
        let about = demo.to_possible_value().expect("no demo is hidden");
        lesson.document.heading(format!("{}: {}", about.get_name(), about.get_help().unwrap_or_default()));
        match demo {
            Demo::Line => generated::line(&mut lesson),
            Demo::Plane => generated::plane(&mut lesson),
            Demo::Draft => generated::draft(&mut lesson),
            Demo::Iris => tutorials::iris(&mut lesson),
            Demo::Blobs => tutorials::blobs(&mut lesson),
            Demo::LearningRate => generated::learning_rate(&mut lesson),
            Demo::Xor => generated::xor(&mut lesson),
        }?;
        demos.push(json!({ "name": about.get_name(), "runs": std::mem::take(&mut lesson.runs) }));
    }
    output::save_all(page.map(|page| (page, lesson.document.html("Monolayer demos"))))?;
    match &args.report {
        Some(path) => output::tell("note", &format!("wrote the charts to {}", path.display())),
        None if !args.json => lesson.say("Add --report PAGE.html to see the charts."),
        None => {}
    }
    if args.json {
        output::print_json(&json!({ "demos": demos }))
    } else {
        output::print(lesson.document.text())
    }
}
