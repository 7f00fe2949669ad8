//! The one list of back ends, and how `auto` chooses among them.

use std::num::NonZero;

use monolayer_core::{Backend, Data, Float, Kernels, Level, Serial};
use monolayer_parallel::{Parallel, Threads, row_nanoseconds};
use monolayer_sparse::{Compressed, Method, Sparse, SparseBackend};

use crate::data::Matrix;
use crate::error::{Result, Setting};
use crate::named::Named;

/// Who computes the passes. All give the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum BackendChoice {
    /// The tuned kernels, on as many threads as pay. It never takes a GPU.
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
    /// The first NVIDIA GPU, with the tuned kernels for all but the passes.
    Cuda,
}

impl Named for BackendChoice {
    const SETTING: Setting = Setting::Backend;
    const NAMES: &'static [(&'static str, Self)] = &[
        ("auto", Self::Auto),
        ("per-sample", Self::PerSample),
        ("batch", Self::Batch),
        ("simd", Self::Simd),
        ("parallel", Self::Parallel),
        ("cuda", Self::Cuda),
    ];
}

impl BackendChoice {
    /// Every back end, from the plainest up, whether or not it can run here.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::NAMES[1..].iter().map(|&(_, choice)| choice)
    }

    /// Whether it can run here, and if not, why.
    pub fn available(self) -> Result<()> {
        Engine::new(self, None).map(drop)
    }
}

fn refuse_sparse_on_gpu(choice: BackendChoice) -> Result<()> {
    Setting::Backend.expect(choice != BackendChoice::Cuda, || {
        "cuda does not take sparse rows; use auto, which gives the same model".into()
    })
}

pub(crate) fn thread_count(threads: Option<usize>) -> Result<Option<NonZero<usize>>> {
    const MOST_THREADS: usize = 1024;

    Setting::Threads.within(threads.unwrap_or(1), 1, MOST_THREADS)?;
    Ok(threads.and_then(NonZero::new))
}

/// A back end that is ready for data. [`Settings`](crate::Settings) names one; to use a kernel or an
/// instruction set of your own, change the fields and call [`fit_on`](crate::fit_on).
#[derive(Clone)]
pub struct Engine {
    /// The back end that it stands for.
    pub choice: BackendChoice,
    /// What computes a block on the CPU.
    pub kernels: Kernels,
    /// The threads that share the blocks.
    pub threads: Threads,
}

impl Engine {
    /// [`Self::new`], but a GPU for a sparse matrix is refused whether or not there is one.
    pub(crate) fn for_matrix(matrix: &Matrix, choice: BackendChoice, threads: Option<usize>) -> Result<Self> {
        matrix.sparse_entries().map_or(Ok(()), |_| refuse_sparse_on_gpu(choice))?;
        Self::new(choice, threads)
    }

    /// The back end `choice`, on at most `threads` threads; by default one per core.
    pub fn new(choice: BackendChoice, threads: Option<usize>) -> Result<Self> {
        let (one, threads) = (NonZero::new(1), thread_count(threads)?);
        let (kernels, threads) = match choice {
            BackendChoice::PerSample => (monolayer_per_sample::kernels(Level::new()), one),
            BackendChoice::Batch => (monolayer_batch::kernels()?, one),
            BackendChoice::Simd => (monolayer_simd::kernels(Level::new()), one),
            BackendChoice::Auto | BackendChoice::Parallel => (monolayer_simd::kernels(Level::new()), threads),
            #[cfg(not(feature = "cuda"))]
            BackendChoice::Cuda => {
                Err(monolayer_core::BackendError("this build has no cuda feature".into()))?
            }
            #[cfg(feature = "cuda")]
            BackendChoice::Cuda => {
                monolayer_cuda::gpu()?;
                (monolayer_simd::kernels(Level::new()), threads)
            }
        };
        Ok(Self { choice, kernels, threads: Threads::new(threads) })
    }

    /// The back end that `Auto` becomes for a shape.
    pub(crate) fn resolve<T: Float>(&self, rows: usize, features: usize, outputs: usize) -> BackendChoice {
        match self.choice {
            BackendChoice::Auto
                if self.threads.useful(rows * row_nanoseconds::<T>(features, outputs)) == 1 =>
            {
                BackendChoice::Simd
            }
            BackendChoice::Auto => BackendChoice::Parallel,
            named => named,
        }
    }

    /// Sparse rows, with this engine's threads.
    pub(crate) fn sparse<'a, T: Float>(&self, matrix: Compressed<'a, T>) -> Result<Sparse<'a, T>> {
        refuse_sparse_on_gpu(self.choice)?;
        Ok(Sparse::new(matrix, Level::new(), self.threads.clone()))
    }

    /// [`Self::open`] for sparse rows. The plain loop is for `PerSample`, and all the others share one kernel.
    pub(crate) fn open_sparse<'a, T: Float>(
        &self,
        sparse: &Sparse<'a, T>,
        data: Data<'a, T>,
    ) -> (BackendChoice, Box<dyn Backend<T> + 'a>) {
        let method = if self.choice == BackendChoice::PerSample { Method::Plain } else { Method::Tuned };
        // An entry takes about as long as eight dense values.
        let chosen =
            self.resolve::<T>(sparse.matrix.rows(), 8 * sparse.matrix.entries_per_row(), data.outputs);
        (chosen, Box::new(SparseBackend::new(sparse.clone(), &self.kernels, data, method)))
    }

    /// Gives it `data`. Also says which back end `Auto` became.
    pub fn open<'a, T: Float>(&self, data: Data<'a, T>) -> Result<(BackendChoice, Box<dyn Backend<T> + 'a>)> {
        #[cfg(feature = "cuda")]
        if self.choice == BackendChoice::Cuda {
            let gpu = monolayer_cuda::Cuda::new(&self.kernels, data, self.threads.clone())?;
            return Ok((self.choice, Box::new(gpu)));
        }
        let chosen = self.resolve::<T>(data.features.rows().count(), data.features.width, data.outputs);
        // Even where a pass stays on one thread, a Gram matrix may repay more.
        Ok(match self.threads.count() {
            1 => (chosen, Box::new(Serial::new(&self.kernels, data))),
            _ => (chosen, Box::new(Parallel::new(&self.kernels, data, self.threads.clone()))),
        })
    }
}
