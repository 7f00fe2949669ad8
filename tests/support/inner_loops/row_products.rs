//! The products of rows with rows: a chain per block of columns, and then the tree.

use monolayer::{Engine, transpose};
use monolayer_core::order::BLOCK;
use monolayer_core::{gram, vectorized};

use super::InnerLoop;
use super::sums::{Matrix, chain, normal, tree};

/// Multiplies each row of a matrix by itself and the rows above it.
pub struct RowProducts(Matrix);

impl RowProducts {
    /// Of seeded rows.
    pub fn new(rows: usize, width: usize) -> Self {
        Self(normal(rows, width, 7))
    }
}

impl InnerLoop for RowProducts {
    fn plain(&self) -> Vec<f64> {
        let Self(x) = self;
        tree(0..x[0].len(), &|columns| {
            let mut triangle = Vec::new();
            vectorized!(for a in 0..x.len() {
                for b in 0..=a {
                    triangle.push(chain(columns.clone(), |j| (x[a][j], x[b][j])));
                }
            });
            triangle
        })
    }

    fn tuned(&self, engine: &Engine) -> Vec<f64> {
        let (Self(x), width) = (self, self.0[0].len());
        let pack = |block: usize, length: usize, stride: usize, packed: &mut [f64]| {
            let (first, depth) = (block * BLOCK, BLOCK.min(width - block * BLOCK));
            let row = |index: usize| &x[index.min(length - 1)][first..];
            vectorized!(transpose(row, stride, |value: f64| value, &mut packed[..depth * stride]));
            depth
        };
        gram::triangle(&*engine.kernels.get(), x.len(), width.div_ceil(BLOCK), &engine.threads, pack)
    }
}
