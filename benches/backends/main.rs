//! `cargo bench`: the back ends side by side, each checked against the plain loop, and then the table.
//!
//! ```text
//! cargo bench                  everything
//! cargo bench -- ladder/60000  some of it; any regular expression works
//! SHAPES="100003x37x7 5000x3001x2,f64,linear" cargo bench -- ^pass
//! ISA=avx2 SAVE=narrow cargo bench
//! ```

mod any_order;
#[path = "../support/ceilings.rs"]
mod ceilings;
mod inner_loops;
mod ladder;
mod machine;
mod passes;
mod runs;
mod simd_parts;
mod sparse;
mod timing;

use std::process::ExitCode;
use std::time::Duration;

use bench_report::{Run, page, saved, summary};
use criterion::Criterion;
use monolayer::{BackendChoice, Engine};
use monolayer_suite::{Contender, KERNELS, threaded};

use crate::machine::{cores, level};
// The files of crates/simd look for each other here.
use crate::simd_parts::{gradient, lines, packed, prefetcher, product, scores, square, vector, window};
use crate::timing::{group, time};

fn main() -> ExitCode {
    // Ten samples are the fewest that criterion takes, and keep the whole run to a few minutes.
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(500))
        .nresamples(2_000)
        .configure_from_args();
    let (machine, backends, shapes) = (machine::describe(), backends(), passes::shapes());
    // From the details to the main comparison, which is then what stays on the screen.
    inner_loops::bench(&mut criterion, simd(&backends));
    sparse::set_up(&mut criterion);
    any_order::bench(&mut criterion);
    sparse::passes(&mut criterion);
    runs::train(&mut criterion, &backends);
    runs::fit(&mut criterion, &backends);
    ladder::bench(&mut criterion);
    passes::bench(&mut criterion, &backends, &shapes);
    criterion.final_summary();
    if timing::is_measuring() { report(&Run { machine, rows: timing::rows() }) } else { ExitCode::SUCCESS }
}

/// Saves the run, and prints its table.
fn report(run: &Run) -> ExitCode {
    if run.rows.is_empty() {
        eprintln!("No benchmark matches the filter. `cargo bench -- --list` names them all.");
        return ExitCode::FAILURE;
    }
    // The first run has nothing to keep.
    let _ = std::fs::rename(saved("latest"), saved("previous"));
    for name in std::env::var("SAVE").iter().map(String::as_str).chain(["latest"]) {
        match page::save(run, &saved(name)) {
            Ok(()) => println!("Saved {0}, and the charts as {name}.html beside it.", saved(name).display()),
            Err(error) => eprintln!("The run was not saved: {error}"),
        }
    }
    print!("\n{}", summary::text(run));
    ExitCode::from(u8::from(run.rows.iter().any(|row| row.agrees == Some(false))))
}

/// Every kernel on one thread, `parallel` around each, and the GPU if there is one.
fn backends() -> Vec<Contender> {
    let (mut serial, mut parallel) = (Vec::new(), Vec::new());
    for kernel in KERNELS {
        match (kernel.make)(level()) {
            Ok(kernels) => {
                serial.push(Contender { name: kernel.name.into(), engine: threaded(kernels.clone(), 1) });
                let name = format!("parallel({})", kernel.name);
                parallel.push(Contender { name, engine: threaded(kernels, cores()) });
            }
            Err(reason) => eprintln!("skipped: {}: {reason}", kernel.name),
        }
    }
    serial.append(&mut parallel);
    match Engine::new(BackendChoice::Cuda, None) {
        Ok(engine) => serial.push(Contender { name: "cuda".into(), engine }),
        Err(reason) => eprintln!("skipped: cuda: {reason}"),
    }
    serial
}

/// The tuned kernel on one thread.
fn simd(backends: &[Contender]) -> &Engine {
    &backends.iter().find(|backend| backend.name == "simd").expect("simd runs everywhere").engine
}
