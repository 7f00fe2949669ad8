//! The one list of back ends, and how `auto` chooses among them.

use monolayer_core::{Backend, Data, Float, Kernels, Level, Serial};
use monolayer_parallel::{Parallel, Threads};

use crate::{Named, Result};

/// Who computes the passes. All give the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum BackendChoice {
    /// The fastest for the job.
    #[default]
    Auto,
    /// The plain loop.
    PerSample,
    /// ndarray and matrixmultiply.
    Batch,
    /// The tuned kernels, on one thread.
    Simd,
    /// The tuned kernels, on as many threads as pay.
    Parallel,
}

impl Named for BackendChoice {
    const SETTING: &'static str = "backend";
    const NAMES: &'static [(&'static str, Self)] = &[
        ("auto", Self::Auto),
        ("per-sample", Self::PerSample),
        ("batch", Self::Batch),
        ("simd", Self::Simd),
        ("parallel", Self::Parallel),
    ];
}

impl BackendChoice {
    /// Every back end, from the plainest up, whether or not it can run here.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::NAMES[1..].iter().map(|&(_, choice)| choice)
    }

    /// Whether it can run here, and if not, why.
    pub fn available(self) -> Result<()> {
        self.kernels().map(drop)
    }

    /// The CPU kernel that it runs.
    pub(crate) fn kernels(self) -> Result<Kernels> {
        Ok(match self {
            Self::PerSample => monolayer_per_sample::kernels(Level::new()),
            Self::Batch => monolayer_batch::kernels()?,
            Self::Auto | Self::Simd | Self::Parallel => monolayer_simd::kernels(Level::new()),
        })
    }

    /// The threads that it may use, out of `threads`.
    pub(crate) fn threads(self, threads: Option<usize>) -> Result<Threads> {
        let serial = matches!(self, Self::PerSample | Self::Batch | Self::Simd);
        Ok(Threads::new(crate::settings::thread_count(if serial { Some(1) } else { threads })?))
    }

    /// Opens it on `data`, of which a pass covers `rows` rows. Also says what `Auto` became.
    pub(crate) fn open<'a, T: Float>(
        self,
        data: Data<'a, T>,
        rows: usize,
        threads: &Threads,
    ) -> Result<(Self, Box<dyn Backend<T> + 'a>)> {
        let nanoseconds = rows * monolayer_parallel::row_nanoseconds::<T>(data.features.width, data.outputs);
        let chosen = match self {
            Self::Auto if threads.useful(nanoseconds) == 1 => Self::Simd,
            Self::Auto => Self::Parallel,
            named => named,
        };
        let kernels = self.kernels()?;
        Ok(match self {
            // Even where a pass stays on one thread, a Gram matrix may repay more.
            Self::Auto | Self::Parallel => (chosen, Box::new(Parallel::new(&kernels, data, threads.clone()))),
            _ => (chosen, Box::new(Serial::new(&kernels, data))),
        })
    }
}
