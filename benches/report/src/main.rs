//! Compares saved runs of `cargo bench`, and writes one into the docs.

use std::io::Write;
use std::process::ExitCode;

use bench_report::{Result, Run, compare, docs, saved, summary};

const USAGE: &str = "usage: cargo run -p bench-report -- COMMAND

  compare [BEFORE [AFTER]]   two runs side by side; by default `previous` and `latest`
  show [RUN]                 a run's table again
  publish MACHINE [RUN]      records a whole run as results/MACHINE, and writes its figures into the docs
  renew                      rewrites the docs' excerpts from the source, and their figures from the newest record

A run is a name that was given to SAVE, or the path of a .json file.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let run = |index: usize, default: &str| match *arguments.get(index).unwrap_or(&default) {
        path if path.ends_with(".json") => Run::read(path.as_ref()),
        name => Run::read(&saved(name)),
    };
    let output = || -> Result<String> {
        match arguments[..] {
            ["compare"] | ["compare", _] | ["compare", _, _] => {
                compare::text(&run(1, "previous")?, &run(2, "latest")?)
            }
            ["show"] | ["show", _] => Ok(summary::text(&run(1, "latest")?)),
            ["publish", name] | ["publish", name, _] => {
                docs::publish(&run(2, "latest")?, name).map(|()| String::new())
            }
            ["renew"] => docs::renew().map(|()| String::new()),
            _ => Err(USAGE.into()),
        }
    };
    match output() {
        // A pager may have closed the pipe.
        Ok(text) => {
            std::io::stdout().write_all(text.as_bytes()).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
