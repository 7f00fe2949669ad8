//! Why the GPU cannot do what was asked.

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;
use monolayer_core::BackendError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("no NVIDIA driver is installed (libcuda was not found)")]
    NoDriver,
    #[error(
        "the libcuda that was found is the CUDA toolkit's stub, not a driver; \
         take the toolkit's `stubs` folder off the library path"
    )]
    Stub,
    #[error("the NVIDIA driver finds no GPU")]
    NoGpu,
    #[error(
        "the NVIDIA driver cannot start in this process; if it was forked from one that had used CUDA, \
         start it with `spawn` instead"
    )]
    NotInitialized,
    #[error("the NVIDIA driver supports CUDA {}.{}, and 12.0 or later is needed", .0 / 1000, .0 % 1000 / 10)]
    OldDriver(i32),
    #[error("the {0} has compute capability {1}.{2}, and 8.0 or later is needed")]
    OldGpu(String, i32, i32),
    #[error("the data is too large for the GPU: it needs {} MiB more, and {} MiB are free", .needed.div_ceil(1 << 20), .free >> 20)]
    Memory { needed: usize, free: usize },
    #[error("the GPU takes at most {0} features and as many outputs")]
    Shape(usize),
    #[error("the {0} failed its self-check: its sums differ from the CPU's")]
    Differs(String),
    #[error("the GPU failed: {} ({:?})", .0.error_string().unwrap_or(c"unknown error").to_string_lossy(), .0.0)]
    Driver(DriverError),
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        match error.0 {
            CUresult::CUDA_ERROR_STUB_LIBRARY => Self::Stub,
            CUresult::CUDA_ERROR_NO_DEVICE => Self::NoGpu,
            CUresult::CUDA_ERROR_NOT_INITIALIZED => Self::NotInitialized,
            _ => Self::Driver(error),
        }
    }
}

impl From<Error> for BackendError {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

pub type Result<T> = std::result::Result<T, Error>;
