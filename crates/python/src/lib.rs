//! `monolayer._native`: the library, as the Python package calls it.
//!
//! It only converts arguments and results. Arrays are borrowed, and all work runs without the GIL.

mod arrays;
mod cluster;
mod columns;
mod error;
mod fit;
mod model;
mod settings;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::cluster::{Answer, ask, fit_remote};
    #[pymodule_export]
    use crate::columns::transposed;
    #[pymodule_export]
    use crate::fit::fit;
    #[pymodule_export]
    use crate::model::{classify, digest, load, predict, save};

    #[pymodule_export]
    const BLOCK: usize = monolayer::source::BLOCK;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
