//! The thread pool, and how work is dealt to it.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use monolayer_core::hardware::StandardFloats;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::contention::{ACCOUNT, now, time_on_core};

/// The least work that repays waking one more thread.
const WORTH_A_THREAD: usize = 10_000;
/// How long a thread waits awake, for the others or for more work, since a sleeper is slow to wake.
const PATIENCE: Duration = Duration::from_micros(300);
/// How much of that it keeps the core, since offering it to other programs takes a system call.
const EAGERNESS: Duration = Duration::from_micros(20);

/// A number of threads, the caller's among them. The others start when first needed.
#[derive(Clone)]
pub struct Threads {
    count: usize,
    least_nanoseconds: usize,
    pool: Arc<OnceLock<Option<Arc<ThreadPool>>>>,
}

impl Threads {
    /// Up to `count` threads, or one per core. Each job uses only as many as it can repay.
    pub fn new(count: Option<NonZero<usize>>) -> Self {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
        let count = count.map_or_else(|| *CORES, NonZero::get);
        Self { count, least_nanoseconds: WORTH_A_THREAD, pool: Arc::default() }
    }

    /// Uses every thread on even the smallest job, which is what a test of the threads needs.
    #[must_use]
    pub fn eager(self) -> Self {
        Self { least_nanoseconds: 0, ..self }
    }

    /// The most threads that a job will use.
    pub fn count(&self) -> usize {
        self.count
    }

    /// How many threads a job of roughly `nanoseconds` should use.
    #[inline]
    pub fn useful(&self, nanoseconds: usize) -> usize {
        if nanoseconds < 2 * self.least_nanoseconds {
            return 1;
        }
        nanoseconds.checked_div(self.least_nanoseconds).map_or(self.count, |useful| useful.min(self.count))
    }

    /// Runs `task` on every item, with one thread for each of `workers`. Items start in order.
    pub fn deal<W: Send, I: Iterator<Item: Send> + Send>(
        &self,
        workers: &mut [W],
        items: I,
        task: impl Fn(&mut W, I::Item) + Sync,
    ) {
        let items = Mutex::new(items);
        let next = || lock(&items).next();
        let work = |worker: &mut W| std::iter::from_fn(next).map(|item| task(worker, item)).count();
        let (own, others) = workers.split_first_mut().expect("there is at least the caller");
        // If the system refuses more threads, the caller gets the same bits alone.
        let Some(pool) = (!others.is_empty() && !self.is_resting()).then(|| self.pool()).flatten() else {
            work(own);
            return;
        };
        let (running, by_others, start) = (AtomicUsize::new(others.len()), AtomicUsize::new(0), now());
        let held = time_on_core();
        let (by_caller, worked) = pool.in_place_scope(|scope| {
            for worker in others {
                scope.spawn(|_| {
                    by_others.fetch_add(work(worker), Ordering::Relaxed);
                    running.fetch_sub(1, Ordering::Relaxed);
                    rayon::spawn(linger);
                });
            }
            let (share, waiting) = ((work(own), time_on_core() - held), Instant::now());
            while running.load(Ordering::Relaxed) > 0 && pause(waiting) {}
            share
        });
        let (end, each) = (now(), worked / by_caller.max(1) as i64);
        ACCOUNT.settle(each * by_others.into_inner() as i64, end - start - worked, end);
    }

    pub(crate) fn is_resting(&self) -> bool {
        self.least_nanoseconds > 0 && ACCOUNT.is_resting(now())
    }

    fn pool(&self) -> Option<&ThreadPool> {
        self.pool.get_or_init(|| shared_pool(self.count - 1)).as_deref()
    }
}

/// Waits a moment, and says whether a wait that began at `start` should go on.
fn pause(start: Instant) -> bool {
    let waited = start.elapsed();
    if waited < EAGERNESS {
        std::hint::spin_loop()
    } else {
        std::thread::yield_now()
    }
    waited < PATIENCE
}

/// Keeps one of the pool's threads looking for work, through the solver's pause between two passes.
fn linger() {
    thread_local!(static IS_LINGERING: Cell<bool> = const { Cell::new(false) });
    if IS_LINGERING.replace(true) {
        return;
    }
    let mut last_work = Instant::now();
    while pause(last_work) {
        if rayon::yield_now() == Some(rayon::Yield::Executed) {
            last_work = Instant::now();
        }
    }
    IS_LINGERING.set(false);
}

/// The last pool is kept for the next fit. A forked child has none of its threads, so it starts its own.
fn shared_pool(size: usize) -> Option<Arc<ThreadPool>> {
    static LAST: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let start = || {
        let builder =
            ThreadPoolBuilder::new().num_threads(size).thread_name(|index| format!("monolayer-{index}"));
        builder.start_handler(|_| std::mem::forget(StandardFloats::enter())).build().ok().map(Arc::new)
    };
    // Never wait: the lock may have been held at a fork, by a thread that the child lacks.
    let Ok(mut last) = LAST.try_lock() else { return start() };
    let process = std::process::id();
    std::mem::forget(last.take_if(|(owner, _)| *owner != process));
    if last.as_ref().is_none_or(|(_, pool)| pool.current_num_threads() != size) {
        *last = Some((process, start()?));
    }
    last.as_ref().map(|(_, pool)| pool.clone())
}

/// A panic in another task reaches the caller through rayon, so poison adds nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
