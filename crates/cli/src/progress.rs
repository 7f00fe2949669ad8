//! Progress bars, shown on a terminal once work has gone on for a while.

use std::{
    path::Path,
    sync::{
        atomic::{AtomicU64, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use monolayer_table::wording::bytes;

const PATIENCE: Duration = Duration::from_millis(400);
const FRAME: Duration = Duration::from_millis(100);
const STEPS: u64 = 1000;

/// Runs `work`, and meanwhile has `update` bring the bar up to date for each frame.
pub fn watch<T>(label: &str, update: impl Fn(&ProgressBar) + Sync, work: impl FnOnce() -> T) -> T {
    if ProgressDrawTarget::stderr().is_hidden() {
        return work();
    }
    let (finished, waiting) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let update = &update;
        scope.spawn(move || {
            let bar =
                ProgressBar::new(STEPS).with_prefix(label.to_owned()).with_finish(ProgressFinish::AndClear);
            let mut pause = PATIENCE;
            while waiting.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                update(&bar);
                pause = FRAME;
            }
        });
        let _finished = finished;
        work()
    })
}

/// Draws a bar if the share of the work that is done is known, and a spinner if not.
pub fn show(bar: &ProgressBar, done: Option<f64>, message: String) {
    let template = if done.is_some() {
        "{prefix} [{bar:30}] {elapsed} {msg}"
    } else {
        "{prefix} {spinner} {elapsed} {msg}"
    };
    bar.set_style(ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> "));
    bar.set_message(message);
    bar.set_position((done.unwrap_or(0.0) * STEPS as f64) as u64);
}

/// Runs `work`, which reads the file at `path` and counts its bytes.
pub fn reading<T>(path: &Path, bytes_read: &AtomicU64, work: impl FnOnce() -> T) -> T {
    let size = path.metadata().ok().filter(|found| found.is_file()).map(|found| found.len() as f64);
    let update = |bar: &ProgressBar| {
        let read = bytes_read.load(Ordering::Relaxed);
        show(bar, size.map(|size| read as f64 / size), bytes(read));
    };
    watch("reading", update, work)
}
