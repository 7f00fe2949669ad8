//! Rows in this process: turns a solver's requests, which are all in `f64`, into a back end's.

use std::sync::Arc;

use monolayer_core::tree::{InOrder, Schedule, Totals};
use monolayer_core::{Backend, Data, Features, Float, Moments, Rows, Scratch, Step, Sums, Want, gram};

use super::sums::{ColumnMoments, DataSummary, PassSpec, RowSums};
use crate::data::{Dataset, Target, narrowed_shift, typed};
use crate::engine::{BackendChoice, Engine};
use crate::error::Result;

/// What only rows in this process can do.
pub(crate) trait InMemory: RowSums {
    /// From now on covers these rows of the matrix, or else the data set's own. The back end stays open.
    fn select(&mut self, rows: Option<Arc<[u32]>>);

    /// Takes a step for each `batch_size` rows of `order`.
    fn descend(
        &mut self,
        spec: &Arc<PassSpec>,
        parameters: &mut [f64],
        order: &[u32],
        batch_size: usize,
        step: &Step<f64>,
    ) -> Result<()>;
}

/// Messages count the rows from `first_row`.
pub(crate) fn open<'a>(
    data: &Dataset<'a>,
    first_row: usize,
    engine: Engine,
) -> Result<Box<dyn InMemory + 'a>> {
    data.check(first_row)?;
    Ok(typed!(data.matrix.values, values => Box::new(LocalRows {
        data: *data,
        values,
        selection: Selection { all: data.selected(), picked: None },
        first_row,
        chosen: engine.choice,
        engine,
        opened: None,
        sums: Sums::default(),
    })))
}

#[derive(Clone)]
struct Selection<'a> {
    all: Rows<'a>,
    picked: Option<Arc<[u32]>>,
}

impl Selection<'_> {
    fn rows(&self) -> Rows<'_> {
        self.picked.as_deref().map_or(self.all, Rows::Picked)
    }
}

struct LocalRows<'a, T> {
    data: Dataset<'a>,
    values: &'a [T],
    selection: Selection<'a>,
    first_row: usize,
    engine: Engine,
    chosen: BackendChoice,
    opened: Option<(Arc<PassSpec>, Box<dyn Backend<T> + 'a>)>,
    sums: Sums<T>,
}

impl<'a, T: Float> LocalRows<'a, T> {
    fn weights(&self, class_factors: &[f64]) -> Option<Arc<[T]>> {
        // Rows that are not selected were not checked.
        let weight =
            |row| T::narrow(self.data.weight(row) * class_factors.get(self.data.class(row)).unwrap_or(&0.0));
        let any = self.data.weights.is_some() || class_factors.iter().any(|&factor| factor != 1.0);
        any.then(|| (0..self.data.matrix.rows()).map(weight).collect())
    }

    fn for_backend(&self, spec: &PassSpec) -> Data<'a, T> {
        let (targets, target_width) = match self.data.target {
            Target::Classes { codes, .. } => (codes.iter().map(|&code| T::narrow(code.into())).collect(), 1),
            Target::Values { values, width } => {
                let (mut offsets, inverse) = (spec.target_offset.iter().cycle(), 1.0 / spec.target_unit);
                let rescaled = |y: &f64| T::narrow((y - offsets.next().unwrap_or(&0.0)) * inverse);
                (values.iter().map(rescaled).collect(), width)
            }
        };
        Data {
            features: Features {
                values: self.values,
                width: spec.shift.len(),
                shift: narrowed_shift(&spec.shift),
            },
            loss: spec.loss,
            outputs: spec.outputs,
            targets,
            target_width,
            weights: self.weights(&spec.class_factors),
        }
    }

    /// The back end for `spec`, opened now unless it already is.
    fn backend_for(&mut self, spec: &Arc<PassSpec>) -> Result<&mut dyn Backend<T>> {
        let backend =
            match self.opened.take().filter(|(opened, _)| Arc::ptr_eq(opened, spec) || opened == spec) {
                Some((_, backend)) => backend,
                None => {
                    let (chosen, backend) = self.engine.open(self.for_backend(spec))?;
                    self.chosen = chosen;
                    backend
                }
            };
        Ok(&mut *self.opened.insert((spec.clone(), backend)).1)
    }
}

impl<T: Float> RowSums for LocalRows<'_, T> {
    fn summary(&mut self) -> Result<DataSummary> {
        let (data, rows) = (self.data, self.selection.rows());
        let (labels, target_width, targets_in_unit_interval) = match data.target {
            Target::Classes { labels, .. } => (labels.to_vec(), 1, true),
            Target::Values { values, width } => {
                let mut targets = rows.iter().flat_map(|row| &values[row * width..][..width]);
                (Vec::new(), width, targets.all(|value| (0.0..=1.0).contains(value)))
            }
        };
        let Totals(class_totals) =
            InOrder.fold(rows.blocks(), 0, |block, _: &mut Scratch<T>, Totals(totals)| {
                totals.clear();
                totals.resize(labels.len().max(1), 0.0);
                rows.block(block).iter().for_each(|row| totals[data.class(row)] += data.weight(row));
            });
        let features = data.matrix.width();
        Ok(DataSummary {
            rows: rows.count(),
            features,
            is_f32: size_of::<T>() == 4,
            origin: data.matrix.origin.map_or_else(|| vec![0.0; features], <[f64]>::to_vec),
            labels,
            class_totals,
            target_width,
            targets_in_unit_interval,
        })
    }

    fn moments(&mut self, class_factors: &[f64]) -> Result<ColumnMoments> {
        let (weights, matrix, threads) =
            (self.weights(class_factors), self.data.matrix, &self.engine.threads);
        let features =
            Moments::of(self.values, matrix.width(), weights.as_deref(), self.selection.rows(), threads);
        if !f64::all_finite(&features.mean) {
            matrix.check_finite(self.selection.rows(), self.first_row)?;
        }
        let targets = match self.data.target {
            Target::Values { values, width } => {
                Some(Moments::of(values, width, weights.as_deref(), self.selection.rows(), threads))
            }
            Target::Classes { .. } => None,
        };
        Ok(ColumnMoments { features, targets })
    }

    fn pass(&mut self, spec: &Arc<PassSpec>, parameters: &[f64], want: Want) -> Result<Sums<f64>> {
        let (selection, mut sums) = (self.selection.clone(), std::mem::take(&mut self.sums));
        self.backend_for(spec)?.pass(&T::narrow_all(parameters), selection.rows(), want, &mut sums)?;
        sums.finish();
        let widened =
            Sums { loss: sums.loss, gradient: sums.gradient.iter().map(|sum| sum.widen()).collect() };
        self.sums = sums;
        Ok(widened)
    }

    fn gram(&mut self, spec: &Arc<PassSpec>, request: &gram::Request) -> Result<Vec<f64>> {
        let selection = self.selection.clone();
        Ok(self.backend_for(spec)?.gram(request, selection.rows())?)
    }

    fn backend(&self) -> BackendChoice {
        self.chosen
    }
}

impl<T: Float> InMemory for LocalRows<'_, T> {
    fn select(&mut self, rows: Option<Arc<[u32]>>) {
        self.selection.picked = rows;
    }

    fn descend(
        &mut self,
        spec: &Arc<PassSpec>,
        parameters: &mut [f64],
        order: &[u32],
        batch_size: usize,
        step: &Step<f64>,
    ) -> Result<()> {
        let [rate, keep, threshold] = [step.rate, step.keep, step.threshold].map(T::narrow);
        let step = Step { rate, keep, threshold, scale: T::narrow_all(&step.scale), bias: step.bias };
        let mut stepped = T::narrow_all(parameters);
        self.backend_for(spec)?.descend(&mut stepped, order, batch_size, &step)?;
        parameters.iter_mut().zip(stepped).for_each(|(parameter, stepped)| *parameter = stepped.widen());
        Ok(())
    }
}
