//! Criterion chooses the benchmarks and times them. This keeps their samples for the table, and adds
//! what the table needs whatever the filter: the plain loop's time, and the ceilings.

use std::hint::black_box;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use bench_report::{Ceilings, Rates, Row, Work};
use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode};
use monolayer::{BackendChoice, Engine};
use monolayer_core::Float;

use crate::ceilings;
use crate::machine::level;

static ROWS: Mutex<Vec<Row>> = Mutex::new(Vec::new());

/// The rows of every group that has ended.
pub fn rows() -> Vec<Row> {
    ROWS.lock().expect("no group panicked").clone()
}

/// Whether criterion is measuring, and not listing, testing or running for a profiler.
pub fn is_measuring() -> bool {
    let has = |flag: &str| std::env::args().any(|argument| argument.starts_with(flag));
    has("--bench") && !["--list", "--test", "--profile-time"].into_iter().any(has)
}

/// Some back ends on the same work.
pub struct Group<'c> {
    criterion: BenchmarkGroup<'c, WallTime>,
    name: String,
    rows: Vec<Row>,
}

/// The digest that is expected, and the one that was found; or none, for code that promises no order.
pub type Digests = Option<[String; 2]>;

/// What the per-sample loop made of a group's work.
pub struct Reference {
    pub digest: String,
    pub seconds: Vec<f32>,
    pub work: Work,
}

pub fn group<'c>(criterion: &'c mut Criterion, kind: &str, name: &str) -> Group<'c> {
    let name = format!("{kind}/{name}");
    let mut criterion = criterion.benchmark_group(&name);
    criterion.sampling_mode(SamplingMode::Flat);
    Group { criterion, name, rows: Vec::new() }
}

/// [`Group::time`] on one thread. Gains are over the version named `plain`.
pub fn time<W: FnMut() -> R, R>(group: &mut Group, name: &str, prepare: impl FnOnce() -> (W, [String; 2])) {
    group.time(name, 1, || {
        let (work, digests) = prepare();
        (work, Some(digests))
    });
}

/// The threads of a back end, as [`Row::threads`] counts them.
pub fn threads(engine: &Engine) -> usize {
    if engine.choice == BackendChoice::Cuda { 0 } else { engine.threads.count() }
}

impl Group<'_> {
    /// Times some work. Criterion calls `prepare` only if the filter chose `name`, so a narrow run
    /// makes no data that it does not need.
    pub fn time<W: FnMut() -> R, R>(
        &mut self,
        name: &str,
        threads: usize,
        prepare: impl FnOnce() -> (W, Digests),
    ) {
        let (mut prepare, mut prepared, mut calls) = (Some(prepare), None, Vec::new());
        self.criterion.bench_function(name, |bencher| {
            let (work, _) = prepared.get_or_insert_with(|| prepare.take().expect("it is prepared once")());
            bencher.iter_custom(|repeats| {
                let elapsed = repeat(repeats, &mut *work);
                calls.push((repeats, elapsed.as_secs_f32() / repeats as f32));
                elapsed
            });
        });
        let Some((_, digests)) = prepared else { return };
        assert!(is_measuring() || digests.as_ref().is_none_or(|[a, b]| a == b), "{name} gives other bits");
        // Warming up doubles the repeats, and the samples that follow all have the same.
        let samples = calls.chunk_by(|a, b| a.0 == b.0).next_back().expect("it ran");
        let row = self.row(name, samples.iter().map(|&(_, seconds)| seconds).collect(), digests);
        self.rows.push(Row { threads, ..row });
    }

    fn row(&self, name: &str, mut seconds: Vec<f32>, digests: Digests) -> Row {
        seconds.sort_by(f32::total_cmp);
        let samples = seconds.len();
        Row {
            group: self.name.clone(),
            name: name.into(),
            threads: 1,
            seconds: f32::midpoint(seconds[(samples - 1) / 2], seconds[samples / 2]),
            least: seconds[0],
            most: seconds[samples - 1],
            samples,
            digest: digests.iter().flat_map(|[_, found]| found.chars().take(8)).collect(),
            agrees: digests.map(|[expected, found]| expected == found),
            ..Row::default()
        }
    }

    /// Ends a group whose work is counted in passes, with arithmetic in `T`.
    pub fn finish<'r, T: Float>(mut self, reference: impl FnOnce() -> &'r Reference) {
        if self.rows.is_empty() || !is_measuring() {
            return;
        }
        let Reference { digest, seconds, work } = reference();
        if self.rows[0].name != "per-sample" {
            let row = self.row("per-sample", seconds.clone(), Some([digest.clone(), digest.clone()]));
            self.rows.insert(0, row);
        }
        let (buffer, mut measured) =
            (vec![T::ONE; work.bytes / size_of::<T>()], std::collections::BTreeMap::new());
        for row in &mut self.rows {
            let ceilings = (row.threads > 0).then(|| {
                *measured.entry(row.threads).or_insert_with(|| measure_ceilings(&buffer, row.threads))
            });
            row.rates = Some(Rates::new(*work, row.seconds, ceilings));
        }
    }
}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        let baseline = self.rows.first().filter(|row| ["per-sample", "plain"].contains(&&*row.name));
        let baseline = baseline.map(|row| row.seconds);
        let rows =
            self.rows.drain(..).map(|row| Row { gain: baseline.map(|plain| plain / row.seconds), ..row });
        ROWS.lock().expect("no group panicked").extend(rows);
    }
}

/// A ceiling is the best that was seen.
fn measure_ceilings<T: Float>(buffer: &[T], threads: usize) -> Ceilings {
    const MULTIPLY_ADDS: usize = 1 << 24;

    let rate =
        |amount: usize, seconds: Vec<f32>| amount as f32 / seconds.into_iter().fold(f32::MAX, f32::min) / 1e9;
    // Reading leaves out a few cache lines at the end, which must not be much of the buffer.
    let least = vec![T::ONE; threads * (16 << 10) / size_of::<T>()];
    let buffer = if buffer.len() < least.len() { &least } else { buffer };
    let reads = [ceilings::read::<T, 1>, ceilings::read::<T, 4>];
    let reads = reads.map(|read| briefly(|repeats| read(level(), buffer, threads, repeats as usize)));
    let arithmetic =
        briefly(|repeats| ceilings::multiply_add::<T>(level(), MULTIPLY_ADDS * repeats as usize, threads));
    Ceilings {
        gb_per_s: rate(size_of_val(buffer), reads.concat()),
        gflop_per_s: rate(2 * MULTIPLY_ADDS, arithmetic),
    }
}

/// The time of so many `repeats`.
pub fn repeat<R>(repeats: u64, mut work: impl FnMut() -> R) -> Duration {
    let start = Instant::now();
    (0..repeats).for_each(|_| drop(black_box(work())));
    start.elapsed()
}

/// A few samples of the seconds that one repeat takes, or a single one of slow work. They are short,
/// so that on a busy machine most still fit between two interruptions.
pub fn briefly(mut run: impl FnMut(u64) -> Duration) -> Vec<f32> {
    const SAMPLES: usize = 15;
    const SHORTEST: Duration = Duration::from_micros(300);
    const PATIENCE: Duration = Duration::from_millis(200);

    let (start, mut repeats, mut samples) = (Instant::now(), 1, Vec::new());
    while samples.is_empty() || (samples.len() < SAMPLES && start.elapsed() < PATIENCE) {
        match run(repeats) {
            elapsed if elapsed < SHORTEST => (repeats, samples) = (2 * repeats, Vec::new()),
            elapsed => samples.push(elapsed.as_secs_f32() / repeats as f32),
        }
    }
    samples
}
