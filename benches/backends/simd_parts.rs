//! The private parts of `simd`, compiled once more. The ladder and the unordered pass are built from
//! them, so each differs from the tuned kernel only by the idea that it is there to measure.
#![allow(dead_code)]

#[path = "../../crates/simd/src/gradient.rs"]
pub mod gradient;
#[path = "../../crates/simd/src/lines.rs"]
pub mod lines;
#[path = "../../crates/simd/src/packed.rs"]
pub mod packed;
#[path = "../../crates/simd/src/prefetcher.rs"]
pub mod prefetcher;
#[path = "../../crates/simd/src/product.rs"]
pub mod product;
#[path = "../../crates/simd/src/scores.rs"]
pub mod scores;
#[path = "../../crates/simd/src/square.rs"]
pub mod square;
#[path = "../../crates/simd/src/vector.rs"]
pub mod vector;
#[path = "../../crates/simd/src/window.rs"]
pub mod window;
