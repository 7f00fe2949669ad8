//! From a column-major matrix, which is what data frames hold, to rows.

/// Columns that are read side by side: a cache line of each row, and few enough to be prefetched.
const SIDE_BY_SIDE: usize = 8;
/// Rows that stay in cache while every group of columns is written to them.
const TILE_ROWS: usize = 256;

/// Fills `out` with rows of `width` values. `column(j)` is column `j` from the first of those rows on.
#[inline(always)]
pub fn transpose<'a, S: Copy + 'a, T>(
    column: impl Fn(usize) -> &'a [S],
    width: usize,
    convert: impl Fn(S) -> T,
    out: &mut [T],
) {
    for (tile, out) in out.chunks_mut(TILE_ROWS * width).enumerate() {
        let (rows, whole) = (out.len() / width, width - width % SIDE_BY_SIDE);
        let column = |index: usize| &column(index)[tile * TILE_ROWS..][..rows];
        for left in (0..whole).step_by(SIDE_BY_SIDE) {
            let columns: [_; SIDE_BY_SIDE] = std::array::from_fn(|index| column(left + index));
            for row in 0..rows {
                let out = &mut out[row * width + left..][..SIDE_BY_SIDE];
                out.iter_mut().zip(columns).for_each(|(out, column)| *out = convert(column[row]));
            }
        }
        for index in whole..width {
            out.chunks_exact_mut(width)
                .zip(column(index))
                .for_each(|(row, &value)| row[index] = convert(value));
        }
    }
}
