//! The one list of back ends. A kernel added to [`KERNELS`] is tested and timed like the others.

use std::num::NonZero;
use std::sync::LazyLock;

use monolayer::{BackendChoice, Engine};
use monolayer_core::hardware::instruction_sets;
use monolayer_core::{BackendError, Kernels, Level};
use monolayer_parallel::Threads;

/// A CPU kernel.
pub struct Kernel {
    /// What reports call it.
    pub name: &'static str,
    /// Makes it for an instruction set.
    pub make: fn(Level) -> Result<Kernels, BackendError>,
    /// Whether it obeys that argument, and so is worth trying on each set.
    pub follows_level: bool,
}

/// Every CPU kernel; the first defines the right answer.
pub const KERNELS: &[Kernel] = &[
    Kernel {
        name: "per-sample",
        make: |level| Ok(monolayer_per_sample::kernels(level)),
        follows_level: true,
    },
    Kernel { name: "batch", make: |_| monolayer_batch::kernels(), follows_level: false },
    Kernel { name: "simd", make: |level| Ok(monolayer_simd::kernels(level)), follows_level: true },
    Kernel { name: "example", make: |_| Ok(crate::example::kernels()), follows_level: false },
];

/// A back end under test.
pub struct Contender {
    /// Its kernel, instruction set and threads.
    pub name: String,
    /// The back end.
    pub engine: Engine,
}

/// `kernels` on up to `threads` threads.
pub fn threaded(kernels: Kernels, threads: usize) -> Engine {
    Engine { choice: BackendChoice::Parallel, kernels, threads: Threads::new(NonZero::new(threads)) }
}

/// The plain loop on one thread.
pub fn reference() -> Engine {
    threaded(monolayer_per_sample::kernels(Level::new()), 1)
}

/// Every CPU kernel, on every instruction set here, on 1, 2, 3 and 7 threads, all of them put to work.
pub fn contenders() -> &'static [Contender] {
    static ALL: LazyLock<Vec<Contender>> = LazyLock::new(|| {
        let pools = [1, 2, 3, 7].map(|threads| Threads::new(NonZero::new(threads)).eager());
        let mut all = Vec::new();
        // Under an emulator, the rest would take hours and show nothing new.
        let only = std::env::var("MONOLAYER_ONLY_SET").ok();
        let mut sets = instruction_sets();
        sets.retain(|(set, _)| only.as_ref().is_none_or(|only| only == set));
        assert!(!sets.is_empty(), "this processor cannot run {only:?}");
        let only_kernel = std::env::var("MONOLAYER_ONLY_KERNEL").ok();
        let kernels =
            KERNELS.iter().filter(|kernel| only_kernel.as_ref().is_none_or(|only| only == kernel.name));
        for kernel in kernels.filter(|kernel| kernel.follows_level || only.is_none()) {
            for &(set, level) in sets.iter().take(if kernel.follows_level { usize::MAX } else { 1 }) {
                let kernels = (kernel.make)(level)
                    .unwrap_or_else(|reason| panic!("{} on {set}: {reason}", kernel.name));
                all.extend(pools.iter().map(|threads| Contender {
                    name: format!("{} on {set} with {} thread(s)", kernel.name, threads.count()),
                    engine: Engine { threads: threads.clone(), ..threaded(kernels.clone(), 1) },
                }));
            }
        }
        assert!(!all.is_empty(), "there is no kernel {only_kernel:?}");
        all
    });
    &ALL
}

/// The GPU, for the tests that are ignored unless there is one.
pub fn gpu() -> Contender {
    Contender {
        name: "cuda".into(),
        engine: Engine::new(BackendChoice::Cuda, None).expect("a GPU is needed"),
    }
}
