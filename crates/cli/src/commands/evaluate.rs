//! `monolayer evaluate`.

use anyhow::{Context, Result, ensure};
use monolayer::Metrics;
use monolayer_table::{Encoded, Notes, ReadOptions, Source, Task};
use serde_json::json;

use crate::{
    args::{Dtype, Evaluate},
    document::Document,
    matrix::{Data, Features, array_of, file_name, natural_dtype, read_targets},
    messages::note_texts,
    output, progress,
    saved::Saved,
    summary,
};

fn read(args: &Evaluate, saved: &Saved, options: &ReadOptions, notes: &mut Notes) -> Result<Data> {
    let (name, width, classes) = (|| file_name(&args.data), saved.model.width(), saved.model.classes.clone());
    let labels = Some(&saved.labels[..]).filter(|labels| !labels.is_empty());
    let source = Source::open(&args.data, options).with_context(name)?;
    let Some(path) = &args.labels else {
        let binding = saved.encoding.bind(source, options, notes).with_context(name)?;
        let Encoded { matrix, sparse, targets, weights, .. } =
            binding.collect(&args.target, labels, notes).with_context(name)?;
        let features = Features::from_table(matrix, sparse, width, Dtype::F64)?;
        return Ok(Data { features, width, targets, classes, weights });
    };
    let array = array_of(source).with_context(name)?;
    let found = array.columns;
    ensure!(found == width, "{}: the matrix has {found} columns, but the model takes {width}", name());
    let (targets, dtype) =
        (read_targets(path, array.rows, Task::Values, labels, options, notes)?, natural_dtype(&array));
    let copy = || format!("a copy of {} as row-major floats", name());
    options.memory.check(Features::bytes_for(&array, dtype), copy)?;
    Ok(Data { features: Features::from_array(array, dtype)?, width, targets, classes, weights: None })
}

pub fn run(args: &Evaluate) -> Result<()> {
    let (saved, options, mut notes) = (Saved::load(&args.model)?, args.reading.options(), Vec::new());
    let data =
        progress::reading(&args.data, &options.bytes_read, || read(args, &saved, &options, &mut notes));
    output::tell_notes(&note_texts(&notes));
    let (data, predictor) = (data?, saved.model.predictor().threads(args.reading.threads()));
    let metrics = predictor
        .evaluate(&data.dataset(None)?, args.scoring.threshold)
        .with_context(|| file_name(&args.data))?;
    if args.scoring.json {
        let mut object = json!(metrics);
        object["rows"] = json!(data.targets.rows());
        object["classes"] = json!(saved.model.classes);
        return output::print_json(&object);
    }
    let mut document = Document::default();
    summary::scores(&mut document, &[("model", data.targets.rows(), &metrics)], args.scoring.threshold);
    if let Metrics::Classes(metrics) = &metrics {
        summary::confusion(&mut document, metrics, &saved.labels);
    }
    output::print(document.text())
}
