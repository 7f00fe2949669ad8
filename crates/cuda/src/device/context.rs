//! The driver acts on the calling thread's current context, which a host program such as PyTorch may
//! have set for itself. So ours is current only for the length of a call.

use cudarc::driver::{DriverError, result, sys};

use crate::error::Result;

/// A GPU's primary context, which is never released.
#[derive(Clone, Copy)]
pub struct Context(sys::CUcontext);

// SAFETY: a context may be current on any number of threads.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn primary(device: sys::CUdevice) -> Result<Self> {
        // SAFETY: the driver checks the device's number.
        Ok(Self(unsafe { result::primary_ctx::retain(device) }?))
    }

    /// Makes `call` in this context, and then puts back the caller's.
    pub fn call<R>(self, call: impl FnOnce() -> std::result::Result<R, DriverError>) -> Result<R> {
        // SAFETY: the context is alive.
        unsafe { sys::cuCtxPushCurrent_v2(self.0) }.result()?;
        let outcome = call();
        // SAFETY: the pointer is to a live temporary.
        unsafe { sys::cuCtxPopCurrent_v2(&mut std::ptr::null_mut()) }.result()?;
        Ok(outcome?)
    }
}
