//! Monolayer and the machine's ceilings behind a C interface, so that `native.py` can time them in
//! turn with the peers, in one process and on the very same memory. The clock runs on this side.
#![allow(unsafe_code)]

#[path = "../../support/ceilings.rs"]
mod ceilings;
mod jobs;

use std::ffi::{CStr, c_char};
use std::time::Duration;

use serde::Deserialize;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// Does its work so many times and says how long that took. Its answer is written afterwards.
pub struct Job(Box<dyn FnMut(usize) -> Outcome<Duration>>);

/// A NumPy array, which the caller of [`prepare`] vouches for.
#[derive(Clone, Copy, Deserialize)]
struct Array {
    address: usize,
    bytes: usize,
}

impl Array {
    fn read<T: Copy>(self) -> &'static [T] {
        // SAFETY: the promise made to `prepare`.
        unsafe { std::slice::from_raw_parts(self.address as *const T, self.bytes / size_of::<T>()) }
    }

    fn write<T: Copy, R>(self, fill: impl FnOnce(&mut [T]) -> R) -> R {
        // SAFETY: the promise made to `prepare`.
        fill(unsafe { std::slice::from_raw_parts_mut(self.address as *mut T, self.bytes / size_of::<T>()) })
    }
}

/// Sets up the job that the JSON `request` describes; null, with a message, if that fails.
///
/// # Safety
/// `request` is a C string. Each array in it is contiguous, has the type that the job expects and
/// outlives the job, and `out` overlaps no other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prepare(request: *const c_char) -> Option<Box<Job>> {
    // SAFETY: the caller's promise.
    let request = unsafe { CStr::from_ptr(request) };
    jobs::prepare(request.to_bytes()).inspect_err(|error| eprintln!("{error}")).ok().map(Box::new)
}

/// The seconds that `repeats` runs of `job` take; NaN, with a message, if one fails.
#[unsafe(no_mangle)]
pub extern "C" fn measure(job: &mut Job, repeats: usize) -> f64 {
    (job.0)(repeats).inspect_err(|error| eprintln!("{error}")).map_or(f64::NAN, |time| time.as_secs_f64())
}

/// Frees a job.
#[unsafe(no_mangle)]
pub extern "C" fn release(_job: Box<Job>) {}
