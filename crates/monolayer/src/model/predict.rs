//! Applying a model. A row predicts the same alone and in a batch, on any number of threads.

use std::sync::atomic::{AtomicBool, Ordering};

use monolayer_core::hardware::StandardFloats;
use monolayer_core::order::{BLOCK, dot};
use monolayer_core::{Features, Float, Level, Link, Loss, Properties, Rows, Scratch, vectorized};
use monolayer_parallel::{Threads, row_nanoseconds};
use monolayer_sparse::{Scorer, Shift};

use super::weights::{Layout, Weights};
use crate::data::{Matrix, Storage, narrowed_shift, typed};
use crate::engine::thread_count;
use crate::error::{Error, Result, Setting, require};
use crate::label::Label;

/// What to compute for each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// `W x + b`, one per output, plus any [offset](Matrix::with_offsets).
    Scores,
    /// For a model of classes, a probability per class, summing to 1. Otherwise a value per output.
    /// Svm and the perceptron have none.
    Predictions,
}

/// A model at work. The arithmetic is in the float type of the matrix.
#[derive(Clone, Copy, Debug)]
pub struct Predictor<'a> {
    pub(super) model: Weights<'a>,
    pub(super) threads: Option<usize>,
    cutoff: Option<f64>,
}

impl<'a> Predictor<'a> {
    pub(super) fn of(model: Weights<'a>) -> Self {
        Self { model, threads: None, cutoff: None }
    }

    /// Predicts with the parts of a [`Model`](crate::Model) that the caller keeps, `weights` being row-major.
    pub fn borrowing(
        loss: Loss,
        classes: &'a [Label],
        weights: &'a [f64],
        bias: &'a [f64],
        shift: &'a [f64],
    ) -> Self {
        let width = weights.len() / bias.len().max(1);
        Self::of(Weights { loss, classes, width, values: Layout::RowMajor(weights), bias, shift })
    }

    /// Uses at most so many threads; by default one per core.
    #[must_use]
    pub fn threads(self, threads: Option<usize>) -> Self {
        Self { threads, ..self }
    }

    /// Predicts the second of two classes from this probability up; by default, where it is the more likely.
    pub fn cutoff(self, cutoff: Option<f64>) -> Result<Self> {
        cutoff.map_or(Ok(()), |cutoff| check_cutoff(cutoff, self.model.loss, self.model.classes.len()))?;
        Ok(Self { cutoff, ..self })
    }

    /// How many numbers a row gets.
    pub fn width(&self, output: Output) -> usize {
        match output {
            Output::Scores => self.model.outputs(),
            Output::Predictions => self.model.outputs().max(self.model.classes.len()),
        }
    }

    /// [`Output::Predictions`] for each row.
    pub fn predict(&self, matrix: Matrix) -> Result<Vec<f64>> {
        let mut out = vec![0.0; matrix.rows() * self.width(Output::Predictions)];
        self.write(matrix, Output::Predictions, &mut out).map(|()| out)
    }

    /// The index of each row's most likely class, the first of equals, unless there is a [cutoff](Self::cutoff).
    pub fn classes(&self, matrix: Matrix) -> Result<Vec<u32>> {
        require!(!self.model.classes.is_empty(), "the model predicts values, not classes");
        if self.cutoff.is_some() {
            return Ok(self.classes_and_probabilities(matrix)?.0);
        }
        let (mut classes, outputs) = (vec![0; matrix.rows()], self.model.outputs());
        typed!(matrix.values, values => self.run(matrix, values, all(matrix), Loss::IDENTITY_LINK, &mut classes, |scores, _, classes| {
            classes.iter_mut().zip(scores.chunks_exact(outputs)).for_each(|(class, scores)| *class = best(scores) as u32);
        }))?;
        Ok(classes)
    }

    /// [`Self::classes`] and [`Self::predict`], from one computation of the scores.
    pub fn classes_and_probabilities(&self, matrix: Matrix) -> Result<(Vec<u32>, Vec<f64>)> {
        require!(!self.model.classes.is_empty(), "the model predicts values, not classes");
        self.check_predictions()?;
        let (outputs, width) = (self.model.outputs(), self.width(Output::Predictions));
        let (mut classes, mut probabilities) = (vec![0; matrix.rows()], vec![0.0; matrix.rows() * width]);
        let mut rows: Vec<_> = classes.iter_mut().zip(probabilities.chunks_mut(width)).collect();
        typed!(matrix.values, values => self.run(matrix, values, all(matrix), Loss::IDENTITY_LINK, &mut rows, |scores, _, rows| {
            vectorized!(for (scores, (class, probabilities)) in scores.chunks_exact_mut(outputs).zip(rows) {
                **class = self.classify(scores, probabilities) as u32;
            });
        }))?;
        Ok((classes, probabilities))
    }

    fn check_predictions(&self) -> Result<()> {
        let Properties { name, link, .. } = self.model.loss.properties();
        require!(link != Link::Sign, "{name} gives scores and classes, not probabilities");
        Ok(())
    }

    /// A row's class, and its probability of each, from scores that are overwritten.
    #[inline(always)]
    pub(super) fn classify<T: Float>(&self, scores: &mut [T], probabilities: &mut [f64]) -> usize {
        let class = best(scores);
        self.model.loss.predict(scores);
        match self.model.loss.link() {
            Link::Sigmoid => one_vs_rest(scores, scores.len(), probabilities),
            Link::Sign => {
                (0..).zip(&mut *probabilities).for_each(|(other, out)| *out = f64::from(other == class))
            }
            Link::Softmax | Link::Identity | Link::Log => {
                probabilities.iter_mut().zip(scores).for_each(|(out, p)| *out = p.widen())
            }
        }
        self.cutoff.map_or(class, |cutoff| usize::from(probabilities[1] >= cutoff))
    }

    /// Fills `out` with [`Self::width`] numbers for each row.
    pub fn write<O: Float>(&self, matrix: Matrix, output: Output, out: &mut [O]) -> Result<()> {
        self.write_rows(matrix, all(matrix), output, out)
    }

    pub(super) fn write_rows<O: Float>(
        &self,
        matrix: Matrix,
        rows: Rows,
        output: Output,
        out: &mut [O],
    ) -> Result<()> {
        let (outputs, width) = (self.model.outputs(), self.width(output));
        require!(
            out.len() == rows.count() * width,
            "the output needs room for {} rows of {width}",
            rows.count()
        );
        if output == Output::Predictions {
            self.check_predictions()?;
        }
        let link = if output == Output::Scores { Loss::IDENTITY_LINK } else { self.model.loss };
        let against_rest = link.link() == Link::Sigmoid && !self.model.classes.is_empty();
        typed!(matrix.values, values => self.run(matrix, values, rows, link, out, |predictions, late_bias, out| {
            if against_rest {
                return one_vs_rest(predictions, outputs, out);
            }
            out.iter_mut().zip(&*predictions).for_each(|(out, prediction)| *out = O::narrow(prediction.widen()));
            if !late_bias.is_empty() {
                for ((out, prediction), bias) in out.iter_mut().zip(predictions).zip(late_bias.iter().cycle()) {
                    *out = O::narrow(prediction.widen() + bias);
                }
            }
        }))
    }

    /// Hands `finish` each block's predictions, the biases left for it to add, and its part of `out`.
    fn run<T: Float, O: Send>(
        &self,
        matrix: Matrix,
        values: Storage<T>,
        rows: Rows,
        link: Loss,
        out: &mut [O],
        finish: impl Fn(&mut [T], &[f64], &mut [O]) + Sync,
    ) -> Result<()> {
        let (model, width, outputs) = (self.model, self.model.width, self.model.outputs());
        model.check()?;
        require!(
            matrix.width() == width,
            "the model takes {width} features, but the data has {}",
            matrix.width()
        );
        matrix.check_offsets(rows, (model.loss.link(), outputs), 0)?;
        if rows.count() == 0 {
            return Ok(());
        }
        let _floats = StandardFloats::enter();
        let origin = |column: usize| matrix.origin.map_or(0.0, |origin| origin[column]);
        let shift =
            |column: usize| T::narrow(model.shift.get(column).unwrap_or(&0.0) - origin(column)).widen();
        let shift: Vec<f64> = (0..width).map(shift).collect();
        let centre: Vec<f64> = (0..width).map(|column| shift[column] + origin(column)).collect();
        let mut bias: Vec<f64> =
            model.rows().zip(model.bias).map(|(row, bias)| bias + dot(row, &centre)).collect();
        // A target far from zero would swamp an f32 score, so its bias is added in f64.
        let is_late = model.loss.link() == Link::Identity && size_of::<T>() == 4;
        let late_bias = if is_late { std::mem::replace(&mut bias, vec![0.0; outputs]) } else { Vec::new() };
        let parameters: Vec<T> = model.rows().chain([&bias[..]]).flat_map(T::narrow_all).collect();

        // A kernel adds no offsets and would hide an overflowing mean, so then it gives only the scores.
        let is_plain = matrix.offsets().is_none() && link.link() != Link::Log;
        let (link, late_link) =
            if is_plain { (link, Link::Identity) } else { (Loss::IDENTITY_LINK, link.link()) };

        let (shift, threads) = (narrowed_shift::<T>(&shift), Threads::new(thread_count(self.threads)?));
        let (sparse_shift, room) =
            (Shift::new(shift.as_deref().unwrap_or_default()), &mut Scratch::default());
        let (predict, work): (Box<BlockPredictor<T>>, _) = match values {
            Storage::Dense { values, .. } => {
                let (features, parameters) = (Features { values, width, shift }, &parameters);
                let kernel = monolayer_simd::kernels(Level::new()).get::<T>();
                let predict = move |rows: Rows, scratch: &mut Scratch<T>, out: &mut [T]| {
                    kernel.predict(&features, link, parameters, rows, scratch, out)
                };
                (Box::new(predict), width)
            }
            Storage::Sparse(matrix) => {
                let scorer = Scorer::new(&parameters, outputs, &sparse_shift, (Level::new(), &threads), room);
                let predict = move |rows: Rows, _: &mut Scratch<T>, out: &mut [T]| {
                    scorer.predict(&matrix, link, rows, out)
                };
                (Box::new(predict), 8 * matrix.entries_per_row())
            }
        };
        let useful = threads.useful(rows.count() * row_nanoseconds::<T>(work, outputs) / 2);
        let mut workers: Vec<(Scratch<T>, Vec<T>)> = (0..useful).map(|_| Default::default()).collect();
        let (per_row, all_finite) = (out.len() / rows.count(), AtomicBool::new(true));
        let share = (rows.count() / (8 * useful)).clamp(16, 64 * BLOCK);
        threads.deal(
            &mut workers,
            out.chunks_mut(share * per_row).enumerate(),
            |(scratch, predictions), (index, out)| {
                for (block, out) in out.chunks_mut(BLOCK * per_row).enumerate() {
                    let rows = rows.part(index * share, share).block(block);
                    predictions.resize(rows.count() * outputs, T::ZERO);
                    let mut is_finite = predict(rows, scratch, predictions);
                    let mut late_offsets = Vec::new();
                    match (matrix.offsets(), &late_bias[..]) {
                        (Some(offsets), [bias]) => {
                            late_offsets.extend(rows.iter().map(|row| bias + offsets[row]))
                        }
                        (Some(offsets), _) => rows
                            .iter()
                            .zip(&mut *predictions)
                            .for_each(|(row, z)| *z += T::narrow(offsets[row])),
                        (None, _) => {}
                    }
                    if !is_plain {
                        is_finite &= apply_to_single_scores(late_link, predictions);
                    }
                    if !is_finite {
                        all_finite.store(false, Ordering::Relaxed);
                    }
                    finish(
                        predictions,
                        if late_offsets.is_empty() { &late_bias } else { &late_offsets },
                        out,
                    );
                }
            },
        );
        if all_finite.into_inner() {
            return Ok(());
        }
        matrix.check_finite(rows, 0)?;
        Err(Error::Data(format!(
            "a score is too large for {}; the data is far outside the model's range",
            T::NAME
        )))
    }
}

/// Checks that a model of this kind, with so many classes, can take a [cutoff](Predictor::cutoff).
pub fn check_cutoff(cutoff: f64, loss: Loss, classes: usize) -> Result<()> {
    Setting::Cutoff.expect((0.0..=1.0).contains(&cutoff), || format!("must be from 0 to 1, not {cutoff}"))?;
    Setting::Cutoff.expect(classes == 2, || match classes {
        0 => "is for two classes, but the model predicts values".into(),
        _ => format!("is for two classes, but the model has {classes}"),
    })?;
    Setting::Cutoff.expect(loss.has_probabilities(), || {
        format!("is a probability, but {} gives only scores", loss.properties().name)
    })
}

/// Writes a block's predictions, and says whether every score was finite.
type BlockPredictor<'a, T> = dyn Fn(Rows, &mut Scratch<T>, &mut [T]) -> bool + Sync + 'a;

/// Turns the scores of one output into predictions, and says whether none overflowed.
fn apply_to_single_scores<T: Float>(link: Link, scores: &mut [T]) -> bool {
    let fits = link != Link::Log || scores.iter().all(|score| score.widen() <= T::MATH.exp_ceiling);
    vectorized!(link.predict(scores));
    fits
}

fn all(matrix: Matrix) -> Rows<'static> {
    Rows::Span(0, matrix.rows())
}

/// The class that a row's scores choose.
fn best<T: Float>(scores: &[T]) -> usize {
    match scores {
        [only] => usize::from(*only > T::ZERO),
        _ => (1..scores.len()).fold(0, |best, class| if scores[class] > scores[best] { class } else { best }),
    }
}

/// Turns sigmoids, each of one class against the rest, into probabilities that sum to 1.
fn one_vs_rest<T: Float, O: Float>(sigmoids: &[T], outputs: usize, out: &mut [O]) {
    if outputs == 1 {
        for (pair, sigmoid) in out.as_chunks_mut().0.iter_mut().zip(sigmoids) {
            *pair = [O::narrow(1.0 - sigmoid.widen()), O::narrow(sigmoid.widen())];
        }
        return;
    }
    for (out, sigmoids) in out.chunks_mut(outputs).zip(sigmoids.chunks(outputs)) {
        let floored = sigmoids.iter().map(|sigmoid| sigmoid.widen().max(f64::MIN_POSITIVE));
        let sum: f64 = floored.clone().sum();
        out.iter_mut().zip(floored).for_each(|(out, sigmoid)| *out = O::narrow(sigmoid / sum));
    }
}
