//! The driver: finding the GPU, its memory, and launching kernels. All of this crate's `unsafe` is here.
//!
//! It uses cudarc's thin layer, because the safe one leaves its context current on the caller's thread.
#![allow(unsafe_code)]

mod context;
mod memory;
mod stream;

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::{LazyLock, Mutex, PoisonError};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::{result, sys};
use monolayer_core::Float;

use self::context::Context;
pub use self::memory::{Buffer, Pinned};
pub use self::stream::{Grid, Kernel, Stream};
use crate::error::{Error, Result};
use crate::modules::MODULES;

/// The driver that can translate the committed PTX, as CUDA writes its versions.
const OLDEST_DRIVER: i32 = 12_000;
/// The first GPUs that copy to shared memory in the background.
const OLDEST_CAPABILITY: i32 = 8;

/// What decides how the work is cut up.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub multiprocessors: usize,
    /// Bytes of shared memory that one thread block may have.
    pub shared: usize,
    /// Whether its f64 tensor cores are known to compute chains.
    pub ordered_tensor_cores: bool,
}

struct Module(sys::CUmodule);

// SAFETY: the driver's handles are not tied to a thread.
unsafe impl Send for Module {}

/// The first visible GPU, opened once for the process.
pub struct Device {
    context: Context,
    modules: Mutex<BTreeMap<&'static str, Module>>,
    pub name: String,
    pub limits: Limits,
}

impl Device {
    pub fn get() -> Result<&'static Self> {
        static DEVICE: LazyLock<Result<Device>> = LazyLock::new(Device::open);
        let device = DEVICE.as_ref().map_err(Error::clone)?;
        // A forked child inherits `DEVICE`, but the driver refuses it the context.
        device.context.call(|| Ok(device))
    }

    pub fn open() -> Result<Self> {
        // SAFETY: this only loads the driver's library. Without the check, cudarc would panic.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::NoDriver);
        }
        result::init()?;
        let mut version = 0;
        // SAFETY: the pointer is to a live local.
        unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
        if version < OLDEST_DRIVER {
            return Err(Error::OldDriver(version));
        }
        let device = result::device::get(0)?;
        // SAFETY: the device came from the driver.
        let attribute = |attribute| unsafe { result::device::get_attribute(device, attribute) };
        let name = result::device::get_name(device)?;
        let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        if major < OLDEST_CAPABILITY {
            return Err(Error::OldGpu(name, major, attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?));
        }
        let limits = Limits {
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            shared: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
            ordered_tensor_cores: major == 9,
        };
        Ok(Self { context: Context::primary(device)?, modules: Mutex::default(), name, limits })
    }

    /// A kernel of the module with the given name, allowed all the shared memory that there is.
    pub fn kernel(&self, module: &str, kernel: &str) -> Result<Kernel> {
        let (module, name) = (self.module(module)?, CString::new(kernel).expect("a name has no NUL"));
        // SAFETY: the module is never unloaded, so neither is the function.
        self.context.call(|| unsafe {
            let function = result::module::get_function(module, name)?;
            let fixed =
                result::function::get_function_attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            let dynamic = self.limits.shared as i32 - fixed;
            result::function::set_function_attribute(
                function,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                dynamic,
            )?;
            Ok(Kernel(function))
        })
    }

    /// Loads a module on first use.
    fn module(&self, name: &str) -> Result<sys::CUmodule> {
        let &(name, ptx) =
            MODULES.iter().find(|(known, _)| *known == name).expect("plans name known modules");
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        if !modules.contains_key(name) {
            let ptx = CString::new(ptx).expect("PTX has no NUL");
            // SAFETY: the text ends in a NUL.
            let module = self.context.call(|| unsafe { result::module::load_data(ptx.as_ptr().cast()) })?;
            modules.insert(name, Module(module));
        }
        Ok(modules[name].0)
    }

    pub fn stream(&self) -> Result<Stream> {
        Stream::new(self.context)
    }

    pub fn pinned_zeros<T: Float>(&self, length: usize) -> Result<Pinned<T>> {
        Pinned::zeros(self.context, length)
    }
}
