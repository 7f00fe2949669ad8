//! `cargo bench`: the back ends side by side. Each is checked against the plain loop before it is timed.
//!
//! ```text
//! cargo bench                  everything
//! cargo bench -- ladder        one group; any regular expression works
//! SHAPES="100003x37x7 5000x3001x2,f64,linear" cargo bench -- pass
//! ```

#[path = "../support/ceilings.rs"]
mod ceilings;
mod inner_loops;
mod ladder;
mod passes;
mod runs;
mod sparse;

use std::num::NonZero;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode};
use monolayer::{BackendChoice, Engine};
use monolayer_core::Level;
use monolayer_suite::{Contender, KERNELS, threaded};

fn main() {
    // Ten samples are the fewest that criterion takes, and keep the whole run to a few minutes.
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(600))
        .nresamples(10_000)
        .configure_from_args();
    let backends = backends();
    passes::bench(&mut criterion, &backends);
    runs::train(&mut criterion, &backends);
    runs::fit(&mut criterion, &backends);
    runs::wide(&mut criterion, &backends);
    runs::path(&mut criterion);
    inner_loops::bench(&mut criterion, simd(&backends));
    sparse::bench(&mut criterion);
    ladder::bench(&mut criterion);
    criterion.final_summary();
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// Every kernel on one thread, `parallel` around each, and the GPU if there is one.
fn backends() -> Vec<Contender> {
    let (mut serial, mut parallel) = (Vec::new(), Vec::new());
    for kernel in KERNELS {
        match (kernel.make)(Level::new()) {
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

fn group<'c>(criterion: &'c mut Criterion, kind: &str, name: &str) -> BenchmarkGroup<'c, WallTime> {
    let mut group = criterion.benchmark_group(format!("{kind}/{name}"));
    group.sampling_mode(SamplingMode::Flat);
    group
}

/// Checks a digest and times `work`. Criterion calls `prepare` only if the filter chose `name`, so a
/// narrow run makes no data that it does not need.
fn time<W: FnMut() -> R, R>(
    group: &mut BenchmarkGroup<WallTime>,
    name: &str,
    prepare: impl FnOnce() -> (W, [String; 2]),
) {
    let (mut prepare, mut work) = (Some(prepare), None);
    group.bench_function(name, |bencher| {
        if let Some((prepared, [expected, found])) = prepare.take().map(|prepare| prepare()) {
            assert_eq!(found, expected, "{name} gives other bits than the reference");
            work = Some(prepared);
        }
        bencher.iter(work.as_mut().expect("it was prepared"));
    });
}
