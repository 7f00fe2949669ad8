//! Queues copies and launches.

use cudarc::driver::result::stream::StreamKind;
use cudarc::driver::{result, sys};
use monolayer_core::Float;

use super::context::Context;
use super::memory::Buffer;
use crate::error::Result;

/// A kernel of a module that is never unloaded.
pub struct Kernel(pub(super) sys::CUfunction);

// SAFETY: the driver's handles are not tied to a thread.
unsafe impl Send for Kernel {}
// SAFETY: as above, and the driver does its own locking.
unsafe impl Sync for Kernel {}

/// The size of a launch.
#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: usize,
    pub threads: usize,
    /// Bytes of shared memory.
    pub shared: usize,
}

impl Grid {
    /// A thread for each of `count` items, and some over.
    pub fn each(count: usize) -> Self {
        const THREADS: usize = 256;
        Self { blocks: count.div_ceil(THREADS), threads: THREADS, shared: 0 }
    }
}

/// A queue of work for the device, done in order.
pub struct Stream {
    context: Context,
    handle: sys::CUstream,
}

// SAFETY: the driver's handles are not tied to a thread.
unsafe impl Send for Stream {}
// SAFETY: as above, and the driver does its own locking.
unsafe impl Sync for Stream {}

impl Stream {
    pub(super) fn new(context: Context) -> Result<Self> {
        Ok(Self { context, handle: context.call(|| result::stream::create(StreamKind::NonBlocking))? })
    }

    /// Replaces a buffer shorter than `length` by one of zeros.
    pub fn reserve<V: Default>(&self, buffer: &mut Buffer<V>, length: usize) -> Result<()> {
        if buffer.length() >= length {
            return Ok(());
        }
        self.wait()?;
        // The old one goes first, so that the card need not hold both.
        *buffer = Buffer::default();
        *buffer = Buffer::allocate(self.context, length)?;
        let bytes = length * size_of::<V>();
        // SAFETY: these are the bytes just allocated.
        self.context.call(|| unsafe { result::memset_d8_async(buffer.at(0), 0, bytes, self.handle) })
    }

    /// Copies `values` to the buffer, from `index` on, and waits until they are there.
    pub fn write<V>(&self, buffer: &Buffer<V>, index: usize, values: &[V]) -> Result<()> {
        assert!(index + values.len() <= buffer.length());
        // SAFETY: the range is within the buffer, and `values` is borrowed until the copy has ended.
        self.context.call(|| unsafe { result::memcpy_htod_async(buffer.at(index), values, self.handle) })?;
        self.wait()
    }

    /// Makes `values` the start of the buffer, which grows if it must.
    pub fn store<V: Default>(&self, buffer: &mut Buffer<V>, values: &[V]) -> Result<()> {
        self.reserve(buffer, values.len())?;
        self.write(buffer, 0, values)
    }

    /// Fills `values` from the start of the buffer, once earlier work is done.
    pub fn read<V, T: Float>(&self, buffer: &Buffer<V>, values: &mut [T]) -> Result<()> {
        assert!(size_of_val(values) <= buffer.length() * size_of::<V>());
        // SAFETY: the range is within the buffer, any bits are a float, and `values` is borrowed
        // until the copy has ended.
        self.context.call(|| unsafe { result::memcpy_dtoh_async(values, buffer.at(0), self.handle) })?;
        self.wait()
    }

    /// Queues a kernel. `job` is the struct from [`crate::arguments`] that it takes.
    pub fn launch<A: Copy>(&self, kernel: &Kernel, grid: Grid, mut job: A) -> Result<()> {
        let [blocks, threads, shared] =
            [grid.blocks, grid.threads, grid.shared].map(|size| u32::try_from(size).unwrap_or(u32::MAX));
        let arguments = &mut [(&raw mut job).cast()];
        // SAFETY: the driver copies `job` before it returns. Kernels get no host address, and stay within
        // buffers that their callers size, which `.ci/imitation` and `benches/gpu/run.sh` check.
        self.context.call(|| unsafe {
            result::launch_kernel(kernel.0, (blocks, 1, 1), (threads, 1, 1), shared, self.handle, arguments)
        })
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.context.call(|| unsafe { result::stream::synchronize(self.handle) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handle again, and the driver first finishes what is queued.
        let _ = self.context.call(|| unsafe { result::stream::destroy(self.handle) });
    }
}
