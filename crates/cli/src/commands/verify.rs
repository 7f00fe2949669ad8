//! `monolayer verify`.

use anyhow::{Result, ensure};
use monolayer::{BackendChoice, Fit, Named, Settings};
use serde_json::json;

use crate::{
    args::Verify,
    document::{Document, duration},
    job::Job,
    output, summary,
    trained::timed_fit,
};

/// A short fit is repeated for this long, so that its time is more than noise.
const SECONDS_EACH: f64 = 0.25;
const MOST_RUNS: usize = 101;

struct Timed {
    backend: BackendChoice,
    seconds: f64,
    /// Of each run.
    digests: Vec<String>,
}

fn time(job: &Job, backend: BackendChoice) -> Result<(Timed, Fit)> {
    let settings = Settings { backend, ..job.settings.clone() };
    let (mut times, mut digests) = (Vec::new(), Vec::new());
    loop {
        let (fit, seconds) = timed_fit(job, &settings)?;
        times.push(seconds);
        digests.push(fit.model.digest());
        if times.len() == MOST_RUNS || times.iter().sum::<f64>() >= SECONDS_EACH {
            times.sort_by(f64::total_cmp);
            return Ok((Timed { backend, seconds: times[(times.len() - 1) / 2], digests }, fit));
        }
    }
}

/// The back ends on which some run's weights differ from the first run's.
fn dissenters(results: &[Timed]) -> Vec<&'static str> {
    let differs = |timed: &&Timed| timed.digests.iter().any(|digest| *digest != results[0].digests[0]);
    results.iter().filter(differs).map(|timed| timed.backend.name()).collect()
}

pub fn run(args: &Verify) -> Result<()> {
    let job = Job::read(&args.fitting, args.fitting.settings()?)?;
    let asked = job.settings.backend;
    let (reference, fit) = time(&job, BackendChoice::PerSample)?;
    fit.warnings().iter().for_each(|warning| output::tell("warning", warning));
    let mut results = vec![reference];
    let others = BackendChoice::all().filter(|&backend| backend != BackendChoice::PerSample);
    for backend in others.filter(|&backend| asked == BackendChoice::Auto || asked == backend) {
        match backend.available() {
            Ok(()) if backend == BackendChoice::Cuda && job.data.sparse_rows().is_some() => {
                output::tell("note", "skipped cuda: the rows are sparse; --backend cuda stores them densely");
            }
            Ok(()) => results.push(time(&job, backend)?.0),
            Err(reason) => output::tell("note", &format!("skipped {}: {reason}", backend.name())),
        }
    }
    let dissenters = dissenters(&results);
    let printed = if args.json {
        let entry = |timed: &Timed| json!({ "backend": timed.backend.name(), "seconds": timed.seconds, "digest": timed.digests[0] });
        output::print_json(
            &json!({ "identical": dissenters.is_empty(), "backends": results.iter().map(entry).collect::<Vec<_>>() }),
        )
    } else {
        let mut document = Document::default();
        document.facts([summary::problem(&job, &fit), vec![("fit", summary::ending(&job, &fit))]].concat());
        let row = |timed: &Timed| {
            let speed_up = format!("{:.1}×", results[0].seconds / timed.seconds);
            vec![timed.backend.name().into(), duration(timed.seconds), speed_up, timed.digests[0].clone()]
        };
        document.table(&["back end", "time", "speed-up", "SHA-256 of the weights"], results.iter().map(row));
        if dissenters.is_empty() && results.len() > 1 {
            document.paragraph(format!("All {} back ends gave the same weights, to the bit.", results.len()));
        }
        output::print(document.text())
    };
    ensure!(
        dissenters.is_empty(),
        "the weights from {} differ from the first that per-sample gave",
        dissenters.join(", ")
    );
    printed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_differing_run_is_a_difference() {
        let timed = |backend, digests: [&str; 2]| Timed {
            backend,
            seconds: 1.0,
            digests: digests.map(String::from).into(),
        };
        let results = [
            timed(BackendChoice::PerSample, ["a", "a"]),
            timed(BackendChoice::Simd, ["a", "a"]),
            timed(BackendChoice::Parallel, ["a", "b"]),
        ];
        assert_eq!(dissenters(&results), ["parallel"]);
        assert!(dissenters(&results[..2]).is_empty());
    }
}
