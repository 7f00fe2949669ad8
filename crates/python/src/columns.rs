//! Column-major matrices, which is what data frames hold. Rows are gathered a chunk at a time.

use std::num::NonZero;
use std::sync::{Mutex, PoisonError};

use monolayer::{Error, Float, Matrix, Settings, Values, transpose};
use monolayer_parallel::Threads;
use numpy::{Element, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Floats, empty};
use crate::error::OrRaise;
use crate::parameters::count;

pub struct Columns<'a, T> {
    values: &'a [T],
    rows: usize,
    width: usize,
    threads: Threads,
}

impl<'a, T: Float + Element> Columns<'a, T> {
    pub fn new(array: &'a PyReadonlyArray2<T>, threads: Option<usize>) -> PyResult<Self> {
        if !array.is_fortran_contiguous() || array.is_empty() {
            return Err(PyValueError::new_err("the array must be contiguous and not empty"));
        }
        Settings { threads, ..Settings::default() }.check().or_raise()?;
        let threads = Threads::new(threads.and_then(NonZero::new));
        Ok(Self { values: array.as_slice()?, rows: array.shape()[0], width: array.shape()[1], threads })
    }

    /// Fills `out` with the rows from `first` on.
    fn gather(&self, first: usize, out: &mut [T]) {
        transpose(|index| &self.values[index * self.rows + first..], self.width, |value| value, out);
    }

    /// Hands `task` a buffer, and each chunk's first row and part of `out`.
    fn for_each_chunk<O: Send>(&self, out: &mut [O], task: impl Fn(&mut Vec<T>, usize, &mut [O]) + Sync) {
        // Small enough to stay in cache, and long enough to repay setting up a prediction.
        let (chunk, per_row) = (((1 << 15) / self.width).max(256), out.len() / self.rows);
        let mut buffers = vec![Vec::new(); self.threads.useful(self.values.len())];
        let chunks = out.chunks_mut((chunk * per_row).max(1)).enumerate();
        self.threads.deal(&mut buffers, chunks, |buffer, (index, out)| task(buffer, index * chunk, out));
    }

    /// Runs `task` on each chunk as a matrix, with its part of `out`. The earliest error is kept.
    pub fn apply<O: Send>(
        &self,
        out: &mut [O],
        task: impl Fn(Matrix, &mut [O]) -> monolayer::Result<()> + Sync,
    ) -> monolayer::Result<()>
    where
        for<'b> &'b [T]: Into<Values<'b>>,
    {
        let (per_row, failure) = (out.len() / self.rows, Mutex::new(None::<(usize, Error)>));
        self.for_each_chunk(out, |buffer, first, out| {
            buffer.resize(out.len() / per_row * self.width, T::ZERO);
            self.gather(first, buffer);
            if let Err(error) = Matrix::new(&buffer[..], self.width).and_then(|matrix| task(matrix, out)) {
                let mut failure = failure.lock().unwrap_or_else(PoisonError::into_inner);
                if failure.as_ref().is_none_or(|(earlier, _)| first < *earlier) {
                    *failure = Some((first, error));
                }
            }
        });
        match failure.into_inner().unwrap_or_else(PoisonError::into_inner) {
            Some((first, Error::NotFinite { row, feature, value })) => {
                Err(Error::NotFinite { row: first + row, feature, value })
            }
            Some((_, error)) => Err(error),
            None => Ok(()),
        }
    }
}

/// A row-major copy of a column-major matrix.
#[pyfunction]
pub fn transposed<'py>(matrix: Floats<'py>, threads: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    fn copy<'py, T: Float + Element>(
        array: &PyReadonlyArray2<'py, T>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let columns = Columns::new(array, threads)?;
        let copy: Bound<PyArray2<T>> = empty(array.py(), columns.rows, columns.width)?;
        let mut borrowed = copy.readwrite();
        let out = borrowed.as_slice_mut()?;
        array.py().detach(|| columns.for_each_chunk(out, |_, first, out| columns.gather(first, out)));
        Ok(copy.into_any())
    }
    match &matrix {
        Floats::F64(array) => copy(array, count("n_threads", threads)?),
        Floats::F32(array) => copy(array, count("n_threads", threads)?),
    }
}
