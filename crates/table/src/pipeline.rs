//! Parallel work on a stream, in order and in bounded memory.

use std::sync::{Mutex, mpsc};

/// Beyond this, the serial reading and writing are the limit.
const MOST_THREADS: usize = 16;

/// Hands `sink` the result of `work` on each job, in the jobs' order, and stops at the first error.
///
/// Each thread takes a job, works on it and waits for its turn at the sink, so a job stays in one core's
/// cache and no more than `threads` of them exist at once.
pub fn map_in_order<Job, Done, E: Send>(
    threads: usize,
    jobs: impl Iterator<Item = Result<Job, E>> + Send,
    work: impl Fn(Job) -> Result<Done, E> + Sync,
    sink: impl FnMut(Done) -> Result<(), E> + Send,
) -> Result<(), E> {
    // The sink is passed from each job to the next. A thread that fails drops it, which ends all that wait for it.
    let (first, turn) = mpsc::channel();
    first.send(sink).expect("the receiver is alive");
    let queue = Mutex::new((jobs.fuse(), turn));
    let run = || loop {
        let (pass_on, next_turn) = mpsc::channel();
        let Ok(mut locked) = queue.lock() else { return Ok(()) };
        let Some(job) = locked.0.next() else { return Ok(()) };
        let turn = std::mem::replace(&mut locked.1, next_turn);
        drop(locked);
        let done = job.and_then(&work);
        let Ok(mut sink) = turn.recv() else { return Ok(()) };
        sink(done?)?;
        pass_on.send(sink).ok();
    };
    std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, run).ok();
        let helpers: Vec<_> = (1..threads.min(MOST_THREADS)).filter_map(spawn).collect();
        let own = run();
        let joined = helpers.into_iter().map(|helper| helper.join());
        joined
            .map(|ended| ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .fold(own, Result::and)
    })
}
