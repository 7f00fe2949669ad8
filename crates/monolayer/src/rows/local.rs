//! Rows in this process: turns a solver's requests, which are all in `f64`, into a back end's.

use std::sync::Arc;

use monolayer_core::tree::{InOrder, Schedule, Totals};
use monolayer_core::{
    Backend, BackendError, Data, Features, Float, Loss, Moments, Rows, Scratch, Step, Sums, Want, gram,
};
use monolayer_sparse::Sparse;

use super::derivatives::{self, Derivative, Derivatives};
use super::spec::PassSpec;
use super::sums::{ColumnMoments, DataSummary, RowSums};
use super::target_sizes::TargetSizes;
use super::uncentred::{Buffers, Reader};
use crate::data::{Dataset, Storage, Target, narrowed_shift, typed};
use crate::engine::{BackendChoice, Engine};
use crate::error::{Error, Result};

/// What only rows in this process can do.
pub(crate) trait InMemory: RowSums {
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
        sparse: values.compressed().map(|matrix| engine.sparse(matrix)).transpose()?,
        buffers: Buffers::default(),
        first_row,
        chosen: engine.resolve::<f64>(data.selected().count(), data.matrix.width(), 1),
        engine,
        opened: None,
    })))
}

struct LocalRows<'a, T> {
    data: Dataset<'a>,
    values: Storage<'a, T>,
    /// Sparse rows keep one plan for all their sums.
    sparse: Option<Sparse<'a, T>>,
    buffers: Buffers,
    first_row: usize,
    engine: Engine,
    chosen: BackendChoice,
    opened: Option<Opened<'a, T>>,
}

struct Opened<'a, T> {
    spec: Arc<PassSpec>,
    backend: Box<dyn Backend<T> + 'a>,
    /// See [`LocalRows::without_outliers`].
    copy: Option<Vec<T>>,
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
        let weights = self.weights(&spec.class_factors);
        let with_offsets = spec.targets_with_offsets(&self.data, Rows::Span(0, self.data.matrix.rows()));
        let (targets, target_width) = match (with_offsets, self.data.target) {
            (Some((targets, width)), _) => {
                let inverse = 1.0 / spec.target_unit;
                (targets.iter().map(|target| T::narrow(target * inverse)).collect(), width)
            }
            (None, Target::Classes { codes, .. }) => {
                (codes.iter().map(|&code| T::narrow(code.into())).collect(), 1)
            }
            (None, Target::Values { values, width }) => {
                let (mut offsets, inverse) = (spec.target_offset.iter().cycle(), 1.0 / spec.target_unit);
                let rescaled = |y: &f64| T::narrow((y - offsets.next().unwrap_or(&0.0)) * inverse);
                let mut targets: Arc<[T]> = values.iter().map(rescaled).collect();
                let rows =
                    Arc::make_mut(&mut targets).chunks_mut(width).zip(weights.as_deref().unwrap_or(&[]));
                rows.filter(|(_, weight)| **weight == T::ZERO).for_each(|(targets, _)| targets.fill(T::ZERO));
                (targets, width)
            }
        };
        let values = if let Storage::Dense { values, .. } = self.values { values } else { &[] };
        let features = Features { values, width: spec.shift.len(), shift: narrowed_shift(&spec.shift) };
        Data { features, loss: spec.loss, outputs: spec.outputs, targets, target_width, weights }
    }

    /// A weight of zero cancels any finite loss, but not one that has overflowed. So if a row without
    /// weight lies that far out, this is a copy of the matrix in which it does not.
    fn without_outliers(&self, data: &Data<T>, spec: &PassSpec) -> Option<Vec<T>> {
        let (weights, mut copy) = (data.weights.as_ref()?, None);
        for row in self.data.selected().iter().filter(|&row| weights[row] == T::ZERO) {
            let distances =
                data.features.stored(row).iter().zip(&spec.shift).map(|(x, shift)| x.widen() - shift);
            if distances.zip(&spec.safe_distance).any(|(distance, safe)| distance.abs() > *safe) {
                let (copy, width) =
                    (copy.get_or_insert_with(|| data.features.values.to_vec()), spec.shift.len());
                copy[row * width..][..width].copy_from_slice(&T::narrow_all(&spec.shift));
            }
        }
        copy
    }

    /// Runs `work` on the back end for `spec`, which is opened now unless it already is.
    fn on_backend<R>(
        &mut self,
        spec: &Arc<PassSpec>,
        work: impl FnOnce(&mut dyn Backend<T>, Rows) -> std::result::Result<R, BackendError>,
    ) -> Result<R> {
        let opened =
            match self.opened.take().filter(|opened| Arc::ptr_eq(&opened.spec, spec) || opened.spec == *spec)
            {
                Some(opened) => opened,
                None => {
                    let data = self.for_backend(spec);
                    let (copy, (chosen, backend)) = match &self.sparse {
                        Some(sparse) => (None, self.engine.open_sparse(sparse, data)),
                        None => (self.without_outliers(&data, spec), self.engine.open(data)?),
                    };
                    self.chosen = chosen;
                    Opened { spec: spec.clone(), backend, copy }
                }
            };
        let Opened { backend, copy, .. } = self.opened.insert(opened);
        let Some(values) = copy else { return Ok(work(&mut **backend, self.data.selected())?) };
        let mut data = backend.data().clone();
        data.features.values = values;
        Ok(work(&mut *self.engine.open(data)?.1, self.data.selected())?)
    }
}

impl<T: Float> RowSums for LocalRows<'_, T> {
    fn summary(&mut self) -> Result<DataSummary> {
        let (data, rows) = (self.data, self.data.selected());
        let (labels, target_width, targets_in_unit_interval) = match data.target {
            Target::Classes { labels, .. } => (labels.to_vec(), 1, true),
            Target::Values { values, width } => {
                let weighted = rows.iter().filter(|&row| data.weight(row) > 0.0);
                let mut targets = weighted.flat_map(|row| &values[row * width..][..width]);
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
            has_offsets: data.matrix.offsets().is_some(),
            origin: data.matrix.origin.map_or_else(|| vec![0.0; features], <[f64]>::to_vec),
            labels,
            class_totals,
            target_width,
            targets_in_unit_interval,
        })
    }

    fn moments(&mut self, loss: Loss, class_factors: &[f64]) -> Result<ColumnMoments> {
        self.data.check_targets(loss, self.first_row)?;
        let (weights, matrix, threads) =
            (self.weights(class_factors), self.data.matrix, &self.engine.threads);
        let features = match &self.sparse {
            Some(sparse) => sparse.moments(weights.as_deref(), self.data.selected()),
            None => self.values.moments(weights.as_deref(), self.data.selected(), threads),
        };
        if !f64::all_finite(&features.mean) {
            matrix.check_finite(self.data.selected(), self.first_row)?;
        }
        let targets = match self.data.target {
            Target::Values { values, width } => {
                let less =
                    |offsets: &[f64]| values.iter().zip(offsets).map(|(y, offset)| y - offset).collect();
                let rests: Option<Vec<f64>> = matrix.offsets().filter(|_| loss.is_quadratic()).map(less);
                let values = rests.as_deref().unwrap_or(values);
                Some(Moments::of(values, width, weights.as_deref(), self.data.selected(), threads))
            }
            Target::Classes { .. } => None,
        };
        Ok(ColumnMoments {
            features,
            targets,
            sizes: TargetSizes::of(&self.data, loss, class_factors, threads),
        })
    }

    fn pass(&mut self, spec: &Arc<PassSpec>, parameters: Vec<f64>, want: Want) -> Result<Sums<f64>> {
        // In `f64` both conversions keep their memory.
        let (parameters, mut sums): (Vec<T>, _) =
            (parameters.into_iter().map(T::narrow).collect(), Sums::default());
        self.on_backend(spec, |backend, rows| backend.pass(&parameters, rows, want, &mut sums))?;
        sums.finish();
        Ok(Sums { loss: sums.loss, gradient: sums.gradient.into_iter().map(T::widen).collect() })
    }

    fn gram(&mut self, spec: &Arc<PassSpec>, request: &gram::Request) -> Result<Vec<f64>> {
        self.on_backend(spec, |backend, rows| backend.gram(request, rows))
    }

    fn derivatives(
        &mut self,
        spec: &Arc<PassSpec>,
        mut request: derivatives::Request,
    ) -> Result<Derivatives> {
        if let Derivative::Combination(factors) = &mut request.derivative {
            if factors.len() < (self.first_row + self.data.selected().count()) * spec.outputs {
                return Err(Error::Pieces("a piece's first row is not where the pieces before it end"));
            }
            factors.drain(..self.first_row * spec.outputs);
        }
        let reader = Reader {
            data: &self.data,
            spec,
            engine: &self.engine,
            values: self.values,
            sparse: self.sparse.as_ref(),
        };
        Ok(reader.derivatives(&request, &mut self.buffers))
    }

    fn gather(&mut self) -> Result<(Dataset<'_>, Engine)> {
        Ok((self.data, self.engine.clone()))
    }

    fn backend(&self) -> BackendChoice {
        self.chosen
    }
}

impl<T: Float> InMemory for LocalRows<'_, T> {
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
        self.on_backend(spec, |backend, _| backend.descend(&mut stepped, order, batch_size, &step))?;
        parameters.iter_mut().zip(stepped).for_each(|(parameter, stepped)| *parameter = stepped.widen());
        Ok(())
    }
}
