//! Reading rows as `x − shift`. A shifted column has a value in every row, stored or not.

use monolayer_core::Float;
use serde::{Deserialize, Serialize};

use crate::compressed::Compressed;

/// The columns whose shift is not zero, ascending, each with its shift.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shift<U>(pub(crate) Vec<(usize, U)>);

/// A stored value in the type `U` of the arithmetic.
#[inline(always)]
pub(crate) fn convert<T: Float, U: Float>(value: T) -> U {
    U::narrow(value.widen())
}

impl<U: Float> Shift<U> {
    /// From a shift for each column, or for none.
    pub fn new(shift: &[U]) -> Self {
        Self::of(shift.iter().copied().enumerate())
    }

    /// From ascending columns, each with its shift.
    pub fn of(shifts: impl IntoIterator<Item = (usize, U)>) -> Self {
        Self(shifts.into_iter().filter(|&(_, shift)| shift != U::ZERO).collect())
    }

    /// Appends, by ascending column, the values of a shifted row that may be other than zero.
    #[inline(never)]
    pub fn read<T: Float>(&self, matrix: &Compressed<T>, row: usize, out: &mut Vec<(usize, U)>) {
        self.for_each(matrix, row, |column, value| out.push((column, value)));
    }

    /// Visits the same values.
    #[inline(always)]
    pub(crate) fn for_each<T: Float>(
        &self,
        matrix: &Compressed<T>,
        row: usize,
        mut visit: impl FnMut(usize, U),
    ) {
        if self.0.is_empty() {
            return matrix.for_each(
                matrix.span(row),
                #[inline(always)]
                |column, value| visit(column, convert(value)),
            );
        }
        let (mut stored, mut shifts) = (matrix.span(row), &self.0[..]);
        while !stored.is_empty() || !shifts.is_empty() {
            let (column, value) =
                if stored.is_empty() { (usize::MAX, T::ZERO) } else { matrix.entry(stored.start) };
            let (shifted, shift) = shifts.first().copied().unwrap_or((usize::MAX, U::ZERO));
            let value = if column <= shifted { convert(value) } else { U::ZERO };
            visit(column.min(shifted), if shifted <= column { value - shift } else { value });
            stored.start += usize::from(column <= shifted);
            shifts = &shifts[usize::from(shifted <= column)..];
        }
    }
}
