//! Memory that the driver allocates, on the device and on the host.
//!
//! A failure to free it can only repeat an earlier one, which was reported then.

use std::marker::PhantomData;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{DriverError, result};
use monolayer_core::Float;

use super::context::Context;
use crate::error::{Error, Result};

/// Numbers on the device. It starts empty, at the null address.
#[derive(Default)]
pub struct Buffer<V> {
    context: Option<Context>,
    address: u64,
    length: usize,
    values: PhantomData<V>,
}

impl<V> Buffer<V> {
    /// Room for `length` values, which may hold anything.
    pub(super) fn allocate(context: Context, length: usize) -> Result<Self> {
        let needed = length * size_of::<V>();
        // SAFETY: the host reads this memory only as floats, which any bits are.
        match context.call(|| unsafe { result::malloc_sync(needed) }) {
            Err(Error::Driver(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY))) => {
                Err(Error::Memory { needed, free: context.call(result::mem_get_info)?.0 })
            }
            address => Ok(Self { context: Some(context), address: address?, length, values: PhantomData }),
        }
    }

    pub(super) fn length(&self) -> usize {
        self.length
    }

    /// The address of the value at `index`.
    pub fn at(&self, index: usize) -> u64 {
        assert!(index <= self.length);
        self.address + (index * size_of::<V>()) as u64
    }
}

impl<V> Drop for Buffer<V> {
    fn drop(&mut self) {
        if let Some(context) = self.context {
            // SAFETY: the address came from `malloc_sync`, and the driver waits for work that uses it.
            let _ = context.call(|| unsafe { result::free_sync(self.address) });
        }
    }
}

/// Floats in page-locked memory, which the GPU can read without a further copy.
pub struct Pinned<T> {
    context: Context,
    start: *mut T,
    length: usize,
}

impl<T: Float> Pinned<T> {
    pub(super) fn zeros(context: Context, length: usize) -> Result<Self> {
        // SAFETY: the memory is zeroed below, before it is read.
        let start = context.call(|| unsafe { result::malloc_host(length * size_of::<T>(), 0) })?.cast::<T>();
        // SAFETY: the allocation is aligned for any float, and has room for `length` of them.
        unsafe { start.write_bytes(0, length) };
        Ok(Self { context, start, length })
    }

    pub fn values(&mut self) -> &mut [T] {
        // SAFETY: these are the values that `zeros` wrote, and they live as long as `self`.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // SAFETY: the address came from `malloc_host`, and every copy has been waited for.
        let _ = self.context.call(|| unsafe { result::free_host(self.start.cast()) });
    }
}
