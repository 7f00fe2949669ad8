//! `monolayer demo`: small lessons that run the very `train` commands that they print.

mod generated;
mod lesson;
mod tutorials;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::json;

use self::lesson::Lesson;
use crate::{
    args::{Demo, Demos},
    output::{self, Paths},
};

pub fn run(args: &Demos) -> Result<()> {
    let page = args.report.as_ref().map(|path| Paths::default().create(path)).transpose()?;
    let (mut lesson, mut demos) = (Lesson::default(), Vec::new());
    if args.name.is_none() {
        lesson.document.contents();
    }
    for demo in args.name.as_ref().map_or(Demo::value_variants(), std::slice::from_ref) {
        let about = demo.to_possible_value().expect("no demo is hidden");
        lesson.document.heading(format!("{}: {}", about.get_name(), about.get_help().unwrap_or_default()));
        match demo {
            Demo::Line => generated::line(&mut lesson),
            Demo::Plane => generated::plane(&mut lesson),
            Demo::Draft => generated::draft(&mut lesson),
            Demo::Iris => tutorials::iris(&mut lesson),
            Demo::Blobs => tutorials::blobs(&mut lesson),
            Demo::Perceptron => generated::perceptron(&mut lesson),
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
