//! What the tests and the benchmarks share: the list of back ends, and seeded data to run them on.

mod backends;
mod example;
pub mod inner_loops;
mod pass;
mod sample;
mod sparse;

pub use backends::{Contender, KERNELS, Kernel, contenders, gpu, reference, threaded};
pub use pass::{Case, Pass, digest, first_difference, losses};
pub use sample::Sample;
pub use sparse::{Arrays, thin};
