//! Sparse matrices for the tests and the benchmarks.

use monolayer::random::Random;
use monolayer_core::Float;

/// The three arrays of compressed rows.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Arrays<T> {
    pub values: Vec<T>,
    pub columns: Vec<u32>,
    pub starts: Vec<u32>,
    pub width: usize,
}

impl<T: Float> Arrays<T> {
    /// The entries of a dense matrix. One zero in seventeen is stored, with its sign.
    pub fn of(dense: &[T], width: usize) -> Self {
        let mut arrays = Self { values: Vec::new(), columns: Vec::new(), starts: vec![0], width };
        for (row, values) in dense.chunks(width).enumerate() {
            for (column, &value) in values.iter().enumerate() {
                if value != T::ZERO || (row + 3 * column) % 17 == 1 {
                    arrays.values.push(value);
                    arrays.columns.push(column as u32);
                }
            }
            arrays.starts.push(arrays.columns.len() as u32);
        }
        arrays
    }

    /// Rows of up to `words` entries, whose columns are as unevenly common as the words of a text.
    pub fn text(rows: usize, width: usize, words: usize, seed: u64) -> Self {
        let mut arrays = Self { values: Vec::new(), columns: Vec::new(), starts: vec![0], width };
        let mut random = Random::new(seed);
        for _ in 0..rows {
            let mut word = |_| {
                let most = 2 << random.below(width.ilog2() as usize + 1);
                (random.below(most) * 7919 % width) as u32
            };
            let mut columns: Vec<u32> = (0..words).map(&mut word).collect();
            columns.sort_unstable();
            columns.dedup();
            arrays.values.extend(columns.iter().map(|_| T::narrow(random.uniform())));
            arrays.columns.append(&mut columns);
            arrays.starts.push(arrays.columns.len() as u32);
        }
        arrays
    }

    /// The matrix, as a back end takes it.
    pub fn compressed(&self) -> monolayer_sparse::Compressed<'_, T> {
        monolayer_sparse::Compressed::new(
            Some(&self.values),
            self.columns[..].into(),
            self.starts[..].into(),
            self.width,
        )
        .expect("the arrays are canonical")
    }
}

/// Replaces all but about `density` of a dense matrix by zeros of either sign. Some rows and some
/// columns become empty, and a few columns stay nearly full.
pub fn thin<T: Float>(dense: &mut [T], width: usize, density: f64, seed: u64) {
    let mut random = Random::new(seed);
    for (index, value) in dense.iter_mut().enumerate() {
        let kept = match (index / width % 13, index % width % 29) {
            (5, _) | (_, 2) => 0.0,
            (_, 1) => 0.95,
            _ => density,
        };
        if random.uniform() >= kept {
            *value = if index % 5 == 0 { -T::ZERO } else { T::ZERO };
        }
    }
}
