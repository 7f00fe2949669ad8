//! What the bridge can time.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use monolayer::{
    BackendChoice, Dataset, Engine, Label, Matrix, Model, Named, Output, Scale, Settings, Solver, Stop,
    Target, Values,
};
use monolayer_core::hardware::instruction_sets;
use monolayer_core::{Backend, Data, Features, Float, Level, Loss, Rows, Step, Sums, Want};
use monolayer_sparse::{Compressed, Method, Sparse, SparseBackend};
use monolayer_table::{ReadOptions, Roles, Source, Table};
use serde::Deserialize;

use crate::{Array, Job, Outcome, ceilings};

#[derive(Deserialize)]
struct Request {
    dtype: String,
    isa: String,
    threads: usize,
    #[serde(flatten)]
    work: Work,
}

/// `x`, `y`, `parameters` and the `out` of `Predict` have the request's type; any other `out` is `f64`.
#[derive(Deserialize)]
#[serde(tag = "work", rename_all = "kebab-case")]
enum Work {
    /// Reading `x`.
    Read {
        x: Array,
        streams: usize,
    },
    /// So many multiply-adds.
    MultiplyAdd {
        count: usize,
    },
    /// `out` gets the gradient, then the loss.
    Pass {
        backend: String,
        problem: Problem,
        parameters: Array,
        out: Array,
    },
    /// The same on compressed rows, whose values are the problem's `x`. Their indices are `u32`.
    SparsePass {
        problem: Problem,
        columns: Array,
        starts: Array,
        parameters: Array,
        out: Array,
    },
    /// An epoch over the `u32` rows of `order`. `out` gets the parameters.
    Epoch {
        problem: Problem,
        parameters: Array,
        order: Array,
        batch_size: usize,
        rate: f64,
        out: Array,
    },
    Fit(Fit),
    /// `out` gets the probabilities.
    Predict {
        problem: Problem,
        parameters: Array,
        out: Array,
    },
    /// From a CSV file to a matrix, which `out` gets.
    Csv {
        path: PathBuf,
        out: Array,
    },
}

#[derive(Deserialize)]
struct Problem {
    #[serde(flatten)]
    model: Loss,
    x: Array,
    y: Array,
    features: usize,
    outputs: usize,
}

/// For each penalty, `out` gets the parameters, the passes so far, and 1 if the fit converged.
#[derive(Deserialize)]
struct Fit {
    problem: Problem,
    penalties: Vec<f64>,
    tolerance: Option<f64>,
    descent: Option<Descent>,
    out: Array,
}

#[derive(Deserialize)]
struct Descent {
    epochs: usize,
    rate: f64,
    batch_size: Option<usize>,
}

impl Problem {
    fn data<T: Float>(&self) -> Data<'static, T> {
        Data {
            features: Features { values: self.x.read(), width: self.features, shift: None },
            loss: self.model,
            outputs: self.outputs,
            targets: self.y.read().into(),
            target_width: if self.model == Loss::Softmax { 1 } else { self.outputs },
            weights: None,
        }
    }

    fn labels(&self) -> Vec<Label> {
        let classes = if self.model == Loss::Linear { 0 } else { self.outputs.max(2) };
        (0..classes as i64).map(Label::Integer).collect()
    }
}

fn passes<T: Float>(
    mut backend: Box<dyn Backend<T>>,
    rows: Rows<'static>,
    parameters: Array,
    out: Array,
) -> Job {
    let mut sums = Sums::default();
    job(move |repeats| {
        let pass = || Ok(backend.pass(parameters.read(), rows, Want::Both, &mut sums)?);
        let (time, ()) = repeat(repeats, pass)?;
        sums.finish();
        answer(out, sums.gradient.iter().map(|sum| sum.widen()).chain([sums.loss]));
        Ok(time)
    })
}

pub fn prepare(json: &[u8]) -> Outcome<Job> {
    let request: Request = serde_json::from_slice(json)?;
    if request.dtype == f32::NAME { typed::<f32>(request) } else { typed::<f64>(request) }
}

fn typed<T: Float>(Request { isa, threads, work, .. }: Request) -> Outcome<Job>
where
    Values<'static>: From<&'static [T]>,
{
    let found = instruction_sets().into_iter().find(|(name, _)| *name == isa);
    let (_, level) = found.ok_or_else(|| format!("this processor cannot run {isa}"))?;
    Ok(match work {
        Work::Read { x, streams } => {
            let read = if streams == 1 { ceilings::read::<T, 1> } else { ceilings::read::<T, 4> };
            job(move |repeats| Ok(read(level, x.read(), threads, repeats)))
        }
        Work::MultiplyAdd { count } => {
            job(move |repeats| Ok(ceilings::multiply_add::<T>(level, count * repeats, threads)))
        }
        Work::Pass { backend, problem, parameters, out } => {
            let (_, backend) = engine(&backend, level, threads)?.open(problem.data::<T>())?;
            passes(backend, problem.data::<T>().features.rows(), parameters, out)
        }
        Work::SparsePass { problem, columns, starts, parameters, out } => {
            let (columns, starts) = (columns.read::<u32>().into(), starts.read::<u32>().into());
            let matrix = Compressed::new(Some(problem.x.read::<T>()), columns, starts, problem.features)?;
            let (rows, Engine { kernels, threads, .. }) =
                (Rows::Span(0, matrix.rows()), engine("auto", level, threads)?);
            let features = Features { values: &[], width: problem.features, shift: None };
            let data = Data { features, ..problem.data() };
            let backend =
                SparseBackend::new(Sparse::new(matrix, level, threads), &kernels, data, Method::Tuned);
            passes(Box::new(backend), rows, parameters, out)
        }
        Work::Epoch { problem, parameters, order, batch_size, rate, out } => {
            let (_, mut backend) = engine("auto", level, threads)?.open(problem.data::<T>())?;
            let scale = vec![T::ONE; problem.features];
            let step = Step { rate: T::narrow(rate), scale, keep: T::ONE, threshold: T::ZERO, bias: true };
            job(move |repeats| {
                let (time, reached) = repeat(repeats, || {
                    let mut parameters = parameters.read::<T>().to_vec();
                    backend.descend(&mut parameters, order.read(), batch_size, &step)?;
                    Ok(parameters)
                })?;
                answer(out, reached.into_iter().map(T::widen));
                Ok(time)
            })
        }
        Work::Fit(request) => fit::<T>(request, threads)?,
        Work::Predict { problem, parameters, out } => {
            let mut weights: Vec<f64> = parameters.read::<T>().iter().map(|value| value.widen()).collect();
            let bias = weights.split_off(problem.outputs * problem.features);
            let weights = weights.chunks(problem.features).map(Vec::from).collect();
            let model = Model::new(problem.model, problem.labels(), weights, bias)?;
            let matrix = Matrix::new(problem.x.read::<T>(), problem.features)?;
            job(move |repeats| {
                let predictor = model.predictor().threads(Some(threads));
                // The peers allocate their result, so the same is asked of us.
                let (time, probabilities) = repeat(repeats, || {
                    let mut fresh = vec![T::ZERO; matrix.rows() * predictor.width(Output::Predictions)];
                    predictor.write(matrix, Output::Predictions, &mut fresh)?;
                    Ok(fresh)
                })?;
                out.write(|out| out.copy_from_slice(&probabilities));
                Ok(time)
            })
        }
        Work::Csv { path, out } => job(move |repeats| {
            let (time, matrix) = repeat(repeats, || {
                let (options, notes) = (ReadOptions { threads, ..ReadOptions::default() }, &mut Vec::new());
                let table = Table::read(Source::open(&path, &options)?, &options, notes)?;
                let examples = table.examples(&Roles::default(), notes)?;
                let encoding = examples.learn_encoding(None, notes)?;
                Ok(examples.encode(&encoding, notes)?.matrix)
            })?;
            answer(out, matrix.into_iter());
            Ok(time)
        }),
    })
}

/// A back end as users get it, except that the tuned kernel is held to the instruction set `level`.
fn engine(backend: &str, level: Level, threads: usize) -> Outcome<Engine> {
    let engine = Engine::new(BackendChoice::from_name(backend)?, Some(threads))?;
    Ok(Engine { kernels: monolayer_simd::kernels(level), ..engine })
}

fn fit<T: Float>(Fit { problem, penalties, tolerance, descent, out }: Fit, threads: usize) -> Outcome<Job>
where
    Values<'static>: From<&'static [T]>,
{
    let (matrix, labels) = (Matrix::new(problem.x.read::<T>(), problem.features)?, problem.labels());
    let values: Vec<f64> = problem.y.read::<T>().iter().map(|value| value.widen()).collect();
    let codes: Vec<u32> = values.iter().map(|&value| value as u32).collect();
    let (model, l2, threads) = (Some(problem.model), Some(penalties[0]), Some(threads));
    let mut settings = Settings { model, l2, threads, tolerance, scale: Scale::None, ..Settings::default() };
    if let Some(Descent { epochs, rate, batch_size }) = descent {
        let (epochs, learning_rate) = (Some(epochs), Some(rate));
        settings = Settings { solver: Solver::Gd, epochs, learning_rate, batch_size, ..settings };
    }
    Ok(job(move |repeats| {
        let classes = Target::Classes { codes: &codes, labels: &labels };
        let target = if labels.is_empty() { Target::Values { values: &values, width: 1 } } else { classes };
        let data = Dataset::new(matrix, target);
        let (time, fits) = repeat(repeats, || {
            if penalties.len() == 1 {
                return Ok(vec![monolayer::fit(&data, &settings)?]);
            }
            let mut source = monolayer::source::shard(&data, 0, settings.backend, settings.threads)?;
            Ok(monolayer::fit_path(&mut *source, &settings, &penalties, &mut |_| ControlFlow::Continue(()))?)
        })?;
        let numbers = fits.into_iter().flat_map(|fit| {
            let ending = [fit.passes as f64, f64::from(fit.stop == Stop::Converged)];
            fit.model.weights.into_iter().flatten().chain(fit.model.bias).chain(ending)
        });
        answer(out, numbers);
        Ok(time)
    }))
}

fn job(run: impl FnMut(usize) -> Outcome<Duration> + 'static) -> Job {
    Job(Box::new(run))
}

/// The time of one or more runs, and the last one's result.
fn repeat<R>(repeats: usize, mut work: impl FnMut() -> Outcome<R>) -> Outcome<(Duration, R)> {
    let start = Instant::now();
    for _ in 1..repeats {
        black_box(work()?);
    }
    let result = work()?;
    Ok((start.elapsed(), result))
}

fn answer(out: Array, values: impl Iterator<Item = f64>) {
    out.write(|out: &mut [f64]| out.iter_mut().zip(values).for_each(|(out, value)| *out = value));
}
