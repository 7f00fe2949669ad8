//! The two limits of a machine: how fast its threads can read, and how fast they can multiply-add.

use std::hint::black_box;
use std::time::{Duration, Instant};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use monolayer_core::Float;
use monolayer_core::hardware::{CACHE_LINE, prefetch};

type Register<T, S> = <T as SimdFloatElement>::Native<S>;

/// The time that `threads` take to read `values` `repeats` times, each its own share, as `STREAMS`
/// sequences side by side. How many sequences keep the memory busiest depends on the processor.
pub fn read<T: Float, const STREAMS: usize>(
    level: Level,
    values: &[T],
    threads: usize,
    repeats: usize,
) -> Duration {
    // A load that straddles two cache lines is slower, and reading needs none.
    let values = &values[values.as_ptr().align_offset(CACHE_LINE).min(values.len())..];
    let share = (values.len() / threads) & !(CACHE_LINE - 1);
    together(threads, |thread| {
        for _ in 0..repeats {
            dispatch!(level, simd => sum::<T, _, STREAMS>(simd, black_box(&values[thread * share..][..share])));
        }
    })
}

#[inline(always)]
fn sum<T: Float, S: Simd, const STREAMS: usize>(simd: S, values: &[T]) {
    const CHAINS: usize = 8;
    const BYTES_AHEAD: usize = 2048;

    let lanes = Register::<T, S>::LEN;
    let step = CHAINS / STREAMS * lanes;
    // An odd number of steps apart, the streams fall into different cache sets.
    let length = ((values.len() / (STREAMS * step)).saturating_sub(1) | 1) * step;
    let Some(values) = values.get(..STREAMS * length) else { return };
    let is_far = size_of_val(values) > 1 << 20;
    let mut streams: [_; STREAMS] =
        std::array::from_fn(|i| values[i * length..][..length].chunks_exact(step));
    let mut sums = [Register::<T, S>::splat(simd, T::ZERO); CHAINS];
    for _ in 0..length / step {
        for (stream, sums) in streams.iter_mut().zip(sums.chunks_exact_mut(CHAINS / STREAMS)) {
            let Some(chunk) = stream.next() else { return };
            for line in (0..size_of_val(chunk)).step_by(CACHE_LINE).filter(|_| is_far) {
                prefetch(chunk.as_ptr().wrapping_byte_add(BYTES_AHEAD + line));
            }
            for (sum, vector) in sums.iter_mut().zip(chunk.chunks_exact(lanes)) {
                *sum += Register::<T, S>::from_slice(simd, vector);
            }
        }
    }
    black_box(sums);
}

/// The time that `threads` take over `count` multiply-adds in all, with no operand from memory.
pub fn multiply_add<T: Float>(level: Level, count: usize, threads: usize) -> Duration {
    together(threads, |_| dispatch!(level, simd => chains::<T, _>(simd, count / threads)))
}

#[inline(always)]
fn chains<T: Float, S: Simd>(simd: S, count: usize) {
    /// More than can be in flight, and few enough for the registers of AVX2.
    const CHAINS: usize = 12;

    let [factor, term] = black_box([Register::<T, S>::splat(simd, T::narrow(0.7)); 2]);
    let mut sums = black_box([term; CHAINS]);
    for _ in 0..count / (CHAINS * Register::<T, S>::LEN) {
        for sum in &mut sums {
            *sum = sum.mul_add_precise(factor, term);
        }
    }
    black_box(sums[1..].iter().fold(sums[0], |total, &sum| total + sum));
}

/// From the first thread's start to the last one's end, which leaves out making the threads.
fn together(threads: usize, work: impl Fn(usize) + Sync) -> Duration {
    let waiting = std::sync::atomic::AtomicUsize::new(threads);
    let timed = |thread| {
        use std::sync::atomic::Ordering::Relaxed;
        waiting.fetch_sub(1, Relaxed);
        while waiting.load(Relaxed) > 0 {
            std::thread::yield_now();
        }
        let start = Instant::now();
        work(thread);
        (start, Instant::now())
    };
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|thread| scope.spawn(move || timed(thread))).collect();
        let (start, end) = others.into_iter().fold(timed(0), |(start, end), other| {
            let other = other.join().expect("a ceiling does not panic");
            (start.min(other.0), end.max(other.1))
        });
        end - start
    })
}
