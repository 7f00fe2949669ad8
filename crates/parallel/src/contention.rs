//! Doing without the other threads while they cost more than they save.
//!
//! When other programs hold the cores, a thread can lose its turn for milliseconds in the middle of a pass that
//! takes microseconds, and the caller has to wait; or it takes the caller's own core.
//! Who computes a node changes no bit, so a clock may decide.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;

/// The most nanoseconds of earlier gains that excuse a wait: a few of the scheduler's time slices.
const MOST_CREDIT: i64 = 8_000_000;
/// A gain is an estimate and a loss is measured, so only this share of a gain is counted.
const DOUBT: i64 = 2;
/// After a loss the caller works alone so many times as long, which bounds the share of time that trials waste.
const REST_PER_LOSS: i64 = 50;
const LONGEST_REST: i64 = 250_000_000;

/// The account of the whole process, whose fits share the cores.
pub(crate) static ACCOUNT: Account = Account::new();

pub(crate) struct Account {
    credit: AtomicI64,
    resting_until: AtomicI64,
}

/// Nanoseconds since the first call.
pub(crate) fn now() -> i64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as i64
}

/// Nanoseconds for which this thread has held a core.
#[cfg(unix)]
#[allow(unsafe_code)]
pub(crate) fn time_on_core() -> i64 {
    // SAFETY: zeros are a valid `timespec`, and the call only writes to it.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time);
        time
    };
    std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32).as_nanos() as i64
}

#[cfg(not(unix))]
pub(crate) use now as time_on_core;

impl Account {
    /// Starting the threads is a loss that says nothing of the cores, so there is some credit for it.
    const fn new() -> Self {
        Self { credit: AtomicI64::new(MOST_CREDIT / 4), resting_until: AtomicI64::new(0) }
    }

    pub fn is_resting(&self, now: i64) -> bool {
        now < self.resting_until.load(Relaxed)
    }

    /// Notes a job in which the other threads `saved` the caller some time, and in which it was `kept` from working.
    pub fn settle(&self, saved: i64, kept: i64, now: i64) {
        let credit = (self.credit.load(Relaxed) + saved / DOUBT - kept).min(MOST_CREDIT);
        if credit < 0 {
            self.resting_until.store(now + (-credit * REST_PER_LOSS).min(LONGEST_REST), Relaxed);
        }
        self.credit.store(credit.max(0), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: i64 = 1_000_000;

    #[test]
    fn a_wait_beyond_the_gains_starts_a_rest_in_proportion() {
        let account = Account::new();
        account.settle(100 * MILLISECOND, 0, 0);
        account.settle(0, 6 * MILLISECOND, 0);
        assert!(!account.is_resting(0));
        account.settle(0, 3 * MILLISECOND, 0);
        assert!(account.is_resting(49 * MILLISECOND) && !account.is_resting(50 * MILLISECOND));
        account.settle(0, 9_000 * MILLISECOND, 0);
        assert!(!account.is_resting(LONGEST_REST));
    }
}
