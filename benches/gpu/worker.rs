//! Monolayer's side of `compare.py`, which sends a request a line and reads a line of JSON for each.
//!
//! `gpu-worker f32|f64 FOLDER LENGTH` makes `LENGTH` values by repeating those of `FOLDER/x`. Each
//! request takes its matrix from their start, and its classes from `FOLDER/y`. Files are raw `f32`.
//!
//! | request | what it does |
//! | --- | --- |
//! | `open ROWS FEATURES OUTPUTS` | uploads, and checks a pass at `FOLDER/parameters` against the CPU |
//! | `pass` | times that pass, with its parameters going up and its sums coming down |
//! | `fit ROWS FEATURES CLASSES BACKEND` | times a default fit with no scaling |

use std::path::Path;
use std::time::Instant;
use std::{env, fs, io};

use monolayer::{Dataset, Label, Matrix, Named, Scale, Settings, Target, Values};
use monolayer_core::{Backend, Data, Features, Float, Level, Loss, Sums, Want};
use monolayer_cuda::Cuda;
use monolayer_parallel::{Parallel, Threads};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn read<T: Float>(path: &Path) -> Result<Vec<T>> {
    Ok(fs::read(path)?
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| T::narrow(f32::from_le_bytes(bytes).into()))
        .collect())
}

fn repeated<T: Float>(pattern: Vec<T>, length: usize) -> Vec<T> {
    if pattern.len() >= length {
        return pattern;
    }
    let (mut values, threads) = (vec![T::ZERO; length], Threads::new(None));
    threads.deal(&mut vec![(); threads.count()], values.chunks_mut(pattern.len()), |(), part| {
        part.copy_from_slice(&pattern[..part.len()]);
    });
    values
}

struct Open<'a, T> {
    gpu: Cuda<'a, T>,
    parameters: Vec<T>,
    sums: Sums<T>,
}

impl<'a, T: Float> Open<'a, T> {
    fn new(folder: &Path, features: Features<'a, T>, outputs: usize) -> Result<(Self, Value)> {
        let loss = if outputs == 1 { Loss::Logistic } else { Loss::Softmax };
        let (rows, targets) = (features.rows(), read(&folder.join("y"))?.into());
        let data = Data { features, loss, outputs, targets, target_width: 1, weights: None };
        let (kernels, threads) = (monolayer_simd::kernels(Level::new()), Threads::new(None));
        let parameters = read(&folder.join("parameters"))?;

        let mut expected = Sums::default();
        Parallel::new(&kernels, data.clone(), threads.clone()).pass(
            &parameters,
            rows,
            Want::Both,
            &mut expected,
        )?;
        let start = Instant::now();
        let mut open = Self { gpu: Cuda::new(&kernels, data, threads)?, parameters, sums: Sums::default() };
        let seconds = start.elapsed().as_secs_f64();
        // The first passes try each way of cutting the work, so this checks them all.
        for _ in 0..24 {
            open.pass()?;
            if open.sums.loss != expected.loss || open.sums.gradient != expected.gradient {
                return Err("the GPU's sums differ from the CPU's".into());
            }
        }
        let gradient: Vec<f64> = expected.gradient.iter().map(|sum| sum.widen()).collect();
        Ok((open, json!({ "seconds": seconds, "gradient": gradient })))
    }

    fn pass(&mut self) -> Result<Value> {
        let (rows, start) = (self.gpu.data().features.rows(), Instant::now());
        self.gpu.pass(&self.parameters, rows, Want::Both, &mut self.sums)?;
        Ok(json!({ "seconds": start.elapsed().as_secs_f64() }))
    }
}

fn fit(folder: &Path, matrix: Matrix, classes: i64, backend: &str) -> Result<Value> {
    let codes: Vec<u32> = read::<f32>(&folder.join("y"))?.into_iter().map(|code| code as u32).collect();
    let labels: Vec<Label> = (0..classes).map(Label::Integer).collect();
    let data = Dataset::new(matrix, Target::Classes { codes: &codes, labels: &labels });
    let settings =
        Settings { backend: Named::from_name(backend)?, scale: Scale::None, ..Settings::default() };
    let (start, mut reports) = (Instant::now(), Vec::new());
    let fit = monolayer::fit_observed(&data, &settings, &mut |progress| {
        reports.push((progress.passes, start.elapsed().as_secs_f64()));
        std::ops::ControlFlow::Continue(())
    })?;
    let seconds = start.elapsed().as_secs_f64();
    Ok(json!({
        "seconds": seconds, "reports": reports, "passes": fit.passes, "objective": fit.objective,
        "stop": fit.stop.name(), "backend": fit.backend.name(), "digest": fit.model.digest(),
    }))
}

fn serve<T: Float>(folder: &Path, length: usize) -> Result<()>
where
    for<'a> &'a [T]: Into<Values<'a>>,
{
    let values = repeated(read::<T>(&folder.join("x"))?, length);
    let mut open = None;
    for line in io::stdin().lines() {
        let line = line?;
        let reply = match line.split(' ').collect::<Vec<_>>()[..] {
            ["open", rows, width, outputs] => {
                drop(open.take());
                let (rows, width) = (rows.parse::<usize>()?, width.parse()?);
                let features = Features { values: &values[..rows * width], width, shift: None };
                let (opened, reply) = Open::new(folder, features, outputs.parse()?)?;
                open = Some(opened);
                reply
            }
            ["pass"] => open.as_mut().ok_or("nothing is open")?.pass()?,
            ["fit", rows, width, classes, backend] => {
                let (rows, width) = (rows.parse::<usize>()?, width.parse()?);
                fit(folder, Matrix::new(&values[..rows * width], width)?, classes.parse()?, backend)?
            }
            _ => return Err(format!("unknown request: {line}").into()),
        };
        println!("{reply}");
    }
    Ok(())
}

fn main() -> Result<()> {
    match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [float, folder, length] if float == "f32" => serve::<f32>(folder.as_ref(), length.parse()?),
        [float, folder, length] if float == "f64" => serve::<f64>(folder.as_ref(), length.parse()?),
        _ => Err("usage: gpu-worker f32|f64 FOLDER LENGTH".into()),
    }
}
