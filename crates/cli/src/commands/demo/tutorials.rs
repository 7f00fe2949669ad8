//! The two tutorials, run from their own rows and starting weights.

use anyhow::Result;
use monolayer::{Init, Matrix, Model, Split};
use serde_json::{Value, from_value};

use super::lesson::Lesson;
use crate::{document::significant, job::Job, scores, trained::Trained};

const IRIS: &str = include_str!("../../../demo-data/iris_fisher.csv");
const IRIS_RUN: &str = include_str!("../../../demo-data/iris_tutorial.json");
const BLOBS: &str = include_str!("../../../demo-data/blobs.csv");
const BLOBS_RUN: &str = include_str!("../../../demo-data/blobs_tutorial.json");
/// The probability that the Iris tutorial demands.
const THRESHOLD: f64 = 0.7;

/// Trains on the first rows as they stand, and holds out the rest.
fn cut_at(mut job: Job, training_rows: u32) -> Job {
    job.split = Some(Split {
        train: (0..training_rows).collect(),
        test: (training_rows..job.data.targets.rows() as u32).collect(),
    });
    job
}

fn start_from(job: &mut Job, weights: Vec<Vec<f64>>, bias: Vec<f64>) -> Result<Model> {
    let start = Model::new(job.loss(), job.data.classes.clone(), weights, bias)?;
    job.settings.init = Init::Model(Box::new(start.clone()));
    Ok(start)
}

fn gradient_descent(run: &Value) -> String {
    format!("--solver gd --lr {} --epochs {} --scale none --init normal", run["learning_rate"], run["epochs"])
}

/// Iris in the tutorial's order and units.
fn shuffled_iris(run: &Value) -> Result<String> {
    let (lines, factor): (Vec<&str>, f64) =
        (IRIS.lines().collect(), from_value(run["feature_factor"].clone())?);
    let scaled = |cell: &str| cell.parse::<f64>().map_or(cell.into(), |length| (length * factor).to_string());
    let order: Vec<usize> = from_value(run["row_order"].clone())?;
    let rows =
        order.iter().map(|row| lines[row + 1].split(',').map(scaled).collect::<Vec<String>>().join(","));
    Ok(rows.fold(format!("{}\n", lines[0]), |text, row| text + &row + "\n"))
}

pub(super) fn iris(lesson: &mut Lesson) -> Result<()> {
    let run: Value = serde_json::from_str(IRIS_RUN)?;
    let (flowers, training_rows) = (shuffled_iris(&run)?, from_value(run["train_rows"].clone())?);
    lesson.say(
        "Softmax tells three species of iris apart by four lengths (measured by Edgar Anderson, published by R. A. \
         Fisher in 1936). The tutorial divides the lengths by ten, shuffles the 150 flowers, trains on 130 by gradient \
         descent and tests on 20. This run takes its shuffle and starting weights, where the command would draw its own.",
    );
    let scoring = format!("--test-size 20 --threshold {THRESHOLD}");
    let job = lesson.prepare(&format!("iris.csv {} {scoring}", gradient_descent(&run)), &flowers)?;
    let (mut job, start) = (cut_at(job, training_rows), &run["start"]);
    start_from(&mut job, from_value(start["weights"].clone())?, from_value(start["bias"].clone())?)?;
    let tutorial = lesson.show("tutorial", job)?;

    lesson.say(
        "The tutorial prints 85% and 25%, which come from a slip in its gradient and another in its threshold test, and \
         concludes that one layer is too weak. The fit has only not converged. The default solver, on the same split:",
    );
    let job = cut_at(lesson.prepare(&format!("iris.csv {scoring}"), &flowers)?, training_rows);
    let default = lesson.show("default", job)?;

    lesson.say(
        "The file is sorted by species. Cut off its last third without shuffling, and the model is tested on a species \
         that it has never seen. That is why --test-size shuffles unless --in-order is given, and takes the same share of each class:",
    );
    let job = lesson.prepare(&format!("iris.csv --test-size 50 --threshold {THRESHOLD}"), IRIS)?;
    let shuffled = lesson.fit("shuffled", job)?;
    let job = lesson.prepare(&format!("iris.csv --test-size 50 --in-order --threshold {THRESHOLD}"), IRIS)?;
    let sorted = lesson.fit("unshuffled", job)?;
    let sets = [
        ("tutorial's run", tutorial.scored()),
        ("default solver", default.scored()),
        ("a third, shuffled", shuffled.scored()),
        ("the last third, unshuffled", sorted.scored()),
    ];
    scores::table(&mut lesson.document, &sets);
    Ok(())
}

pub(super) fn blobs(lesson: &mut Lesson) -> Result<()> {
    let run: Value = serde_json::from_str(BLOBS_RUN)?;
    lesson.say(
        "One sigmoid neuron learns, by squared error, to tell two generated clouds apart, at the lower left and the \
         upper right. This run starts from fixed weights, where the command would draw its own.",
    );
    let mut job =
        lesson.prepare(&format!("blobs.csv --model sigmoid-mse {}", gradient_descent(&run)), BLOBS)?;
    let (weights, bias) =
        (from_value(run["start"]["weights"].clone())?, from_value(run["start"]["bias"].clone())?);
    let start = start_from(&mut job, vec![weights], vec![bias])?;
    let Trained { job, fit, .. } = lesson.show("tutorial", job)?;

    lesson.say("The neuron's output for a few points, before and after training:");
    let monolayer_table::Targets::Classes { codes, .. } = &job.data.targets else {
        anyhow::bail!("the blobs have classes")
    };
    let row = |row: usize| {
        let point = job.data.row(row);
        let output = |model: &Model| {
            anyhow::Ok(format!("{:.3}", model.predictor().predict(Matrix::new(&point[..], 2)?)?[1]))
        };
        let place = format!("({}, {})", significant(point[0], 3), significant(point[1], 3));
        Ok(vec![place, codes[row].to_string(), output(&start)?, output(&fit.model)?])
    };
    let rows: Result<Vec<_>> = (0..codes.len()).step_by(codes.len().div_ceil(6)).map(row).collect();
    lesson.document.table(&["point", "target", "before", "after"], rows?);
    Ok(())
}
