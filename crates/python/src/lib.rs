//! `monolayer._native`: the library, as the Python package calls it.
//!
//! It only converts arguments and results. Arrays are borrowed, and all work runs without the GIL.

mod arrays;
mod cluster;
mod columns;
mod error;
mod fit;
mod inference;
mod labels;
mod model;
mod parameters;
mod paths;
mod rules;
mod settings;
mod tables;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::arrays::is_canonical;
    #[pymodule_export]
    use crate::cluster::{
        Answer, SquareSums, ask, checksum, cover, fit_remote, leave_one_out_of_piece, normal_equations,
        path_remote, sibling, square_sums, strongest_penalty_remote, validate_remote,
    };
    #[pymodule_export]
    use crate::columns::transposed;
    #[pymodule_export]
    use crate::fit::fit;
    #[pymodule_export]
    use crate::inference::coefficients;
    #[pymodule_export]
    use crate::model::{classify, digest, load, predict, save};
    #[pymodule_export]
    use crate::paths::{leave_one_out, path, strongest_penalty, validate};
    #[pymodule_export]
    use crate::rules::{default_loss, outputs};
    #[pymodule_export]
    use crate::tables::{Encoding, learn_encoding};

    #[pymodule_export]
    const BLOCK: usize = monolayer::source::BLOCK;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
