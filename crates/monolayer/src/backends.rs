//! The one list of back ends, and how `auto` chooses among them.

use std::num::NonZero;

use monolayer_core::{Backend, Data, Float, Kernels, Level, Loss, Serial};
use monolayer_cuda::Cuda;
use monolayer_parallel::{Parallel, Threads, row_nanoseconds};

use crate::settings::thread_count;
use crate::{Named, Result, Settings, Solver};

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
    /// The first NVIDIA GPU, with the tuned kernels for all but the passes.
    Cuda,
}

impl Named for BackendChoice {
    const SETTING: &'static str = "backend";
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

/// Off until `benches/gpu/run.sh` has passed on a GPU, and its timings have confirmed the estimates.
const AUTO_MAY_TAKE_GPU: bool = false;

/// How many passes a back end is likely to make, which decides whether an upload would pay.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Outlook {
    /// About so many, over all rows.
    Passes(usize),
    /// Those of so many fits by the `auto` solver.
    Fits(usize),
    /// Steps in batches, or a shard that may be dropped after any question.
    Short,
}

impl Outlook {
    pub fn of(settings: &Settings) -> Self {
        match (settings.solver, &settings.cross_validation) {
            _ if settings.batch_size.is_some() => Self::Short,
            (Solver::Gd, _) => Self::Passes(settings.epochs()),
            // Warm starts make a fold's whole path cost a few fits.
            (Solver::Auto, Some(plan)) => Self::Fits(4 * plan.folds),
            (Solver::Auto, None) => Self::Fits(1),
        }
    }

    fn passes(self, loss: Loss) -> usize {
        match self {
            Self::Passes(passes) => passes,
            // A linear model is mostly solved from its Gram matrix.
            Self::Fits(fits) => fits * if loss == Loss::Linear { 3 } else { 15 },
            Self::Short => 0,
        }
    }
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
    /// The back end `choice`, on at most `threads` threads; by default one per core.
    pub fn new(choice: BackendChoice, threads: Option<usize>) -> Result<Self> {
        let (one, threads) = (NonZero::new(1), thread_count(threads)?);
        let (kernels, threads) = match choice {
            BackendChoice::PerSample => (monolayer_per_sample::kernels(Level::new()), one),
            BackendChoice::Batch => (monolayer_batch::kernels()?, one),
            BackendChoice::Simd => (monolayer_simd::kernels(Level::new()), one),
            BackendChoice::Auto | BackendChoice::Parallel => (monolayer_simd::kernels(Level::new()), threads),
            BackendChoice::Cuda => {
                monolayer_cuda::gpu()?;
                (monolayer_simd::kernels(Level::new()), threads)
            }
        };
        Ok(Self { choice, kernels, threads: Threads::new(threads) })
    }

    /// Gives it `data`. Also says which back end `Auto` became.
    pub fn open<'a, T: Float>(&self, data: Data<'a, T>) -> Result<(BackendChoice, Box<dyn Backend<T> + 'a>)> {
        self.open_for(data, Outlook::Short)
    }

    pub(crate) fn open_for<'a, T: Float>(
        &self,
        data: Data<'a, T>,
        outlook: Outlook,
    ) -> Result<(BackendChoice, Box<dyn Backend<T> + 'a>)> {
        let upload = || Cuda::new(&self.kernels, data.clone(), self.threads.clone());
        let gpu = match self.choice {
            BackendChoice::Cuda => Some(upload()?),
            // With no GPU, or one that is full or fails its self-check, the CPU gives the same bits.
            BackendChoice::Auto
                if AUTO_MAY_TAKE_GPU
                    && monolayer_cuda::pays(&data, outlook.passes(data.loss), &self.threads) =>
            {
                upload().ok()
            }
            _ => None,
        };
        if let Some(gpu) = gpu {
            return Ok((BackendChoice::Cuda, Box::new(gpu)));
        }
        let nanoseconds =
            data.features.rows().count() * row_nanoseconds::<T>(data.features.width, data.outputs);
        let chosen = match self.choice {
            BackendChoice::Auto if self.threads.useful(nanoseconds) == 1 => BackendChoice::Simd,
            BackendChoice::Auto => BackendChoice::Parallel,
            named => named,
        };
        // Even where a pass stays on one thread, a Gram matrix may repay more.
        Ok(match self.threads.count() {
            1 => (chosen, Box::new(Serial::new(&self.kernels, data))),
            _ => (chosen, Box::new(Parallel::new(&self.kernels, data, self.threads.clone()))),
        })
    }
}
