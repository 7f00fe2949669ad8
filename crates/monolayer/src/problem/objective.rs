//! The objective as a solver sees it: a function of a point, with its derivatives, each of which reads the rows.

use monolayer_core::order::{self, BLOCK};
use monolayer_core::{Response, Sums, Want, gram, vectorized};

use super::coordinates::{Coordinates, support};
use super::monitor::Monitor;
use super::setup::Penalty;
use crate::allocation::require_values;
use crate::error::Result;
use crate::rows::RowSums;
use crate::rows::derivatives::{Derivative, Derivatives, Request};

/// Entries whose penalty is summed while they are in cache.
const PART: usize = 1 << 13;

/// The weighted mean loss of some rows, plus a penalty.
pub(crate) struct Objective<'a, 'm, 'o> {
    pub coordinates: &'a Coordinates<'a>,
    pub penalty: Penalty,
    pub rows: &'a mut dyn RowSums,
    pub monitor: &'a mut Monitor<'m, 'o>,
    /// Whether passes are made in `f64` on centred rows, which is slower than a back end's and more exact.
    pub is_widened: bool,
}

impl<'a, 'm, 'o> Objective<'a, 'm, 'o> {
    /// With the penalty of the settings.
    pub fn new(
        coordinates: &'a Coordinates,
        rows: &'a mut dyn RowSums,
        monitor: &'a mut Monitor<'m, 'o>,
    ) -> Self {
        Self { coordinates, penalty: coordinates.problem.penalty(), rows, monitor, is_widened: false }
    }

    /// The same objective in [restricted](Coordinates::restricted) coordinates.
    pub fn restricted<'r>(&'r mut self, coordinates: &'r Coordinates) -> Objective<'r, 'm, 'o> {
        Objective {
            coordinates,
            penalty: self.penalty,
            rows: self.rows,
            monitor: self.monitor,
            is_widened: true,
        }
    }

    /// The spacing of the floats in which passes are computed.
    pub fn epsilon(&self) -> f64 {
        if self.is_widened { f64::EPSILON } else { self.coordinates.problem.epsilon() }
    }

    /// Whether passes centre the rows, and not their sums.
    pub fn reads_centred_rows(&self) -> bool {
        self.is_widened && !self.skips_zeros() && !self.is_sparse_subset()
    }

    fn skips_zeros(&self) -> bool {
        self.coordinates.columns.is_none() && self.coordinates.problem.is_mostly_zero()
    }

    fn is_sparse_subset(&self) -> bool {
        let Coordinates { problem, columns, .. } = self.coordinates;
        columns.as_ref().is_some_and(|columns| problem.are_mostly_zero(columns))
    }

    /// A request on a subset of the columns, in which those with many zeros keep them. It comes with the
    /// centres, in the entries' units, that are still to be subtracted from its answer.
    fn without_zeros(
        &self,
        subset: &Coordinates,
        point: &[f64],
        block_stride: usize,
        derivative: Derivative,
    ) -> (Request, Vec<f64>) {
        let ((centre, late), columns) = (subset.centres_before_and_after(), subset.columns.clone());
        let mut at = point.to_vec();
        at[0] -= subset.problem.spec.target_offset[0] + order::dot(&point[1..], &late);
        (
            Request {
                columns,
                centre,
                scale: subset.scale.clone(),
                at,
                is_uncentred: false,
                block_stride,
                derivative,
            },
            late,
        )
    }

    fn pass(&mut self, point: &[f64], want: Want) -> Result<Sums<f64>> {
        let (spec, parameters) = (&self.coordinates.problem.spec, self.coordinates.parameters(point));
        self.monitor.progress.passes += 1;
        let mut sums = self.rows.pass(spec, parameters, want)?;
        sums.loss *= spec.target_unit * spec.target_unit;
        self.monitor.report().map(|()| sums)
    }

    /// The weighted sum of the row losses at `point`, in one pass.
    pub fn total_loss(&mut self, point: &[f64]) -> Result<f64> {
        Ok(self.pass(point, Want::Loss)?.loss)
    }

    /// The objective at `point`, in one pass.
    pub fn value(&mut self, point: &[f64]) -> Result<f64> {
        Ok(self.total_loss(point)? / self.coordinates.problem.columns.weight + self.penalty_at(point))
    }

    /// The mean loss at `point`, in one pass, with the gradient of the loss and the L2 penalty.
    pub fn evaluate(&mut self, point: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let problem = self.coordinates.problem;
        let loss = if self.is_sparse_subset() {
            self.monitor.progress.passes += 1;
            let (request, late) = self.without_zeros(self.coordinates, point, 1, Derivative::SparseGradient);
            let Derivatives { value, sums, .. } = self.means(request)?;
            gradient[0] = sums[0];
            (1..sums.len()).for_each(|entry| gradient[entry] = sums[entry] - late[entry - 1] * sums[0]);
            value
        } else if self.is_widened {
            self.monitor.progress.passes += 1;
            let derivatives = self.derivatives(point, 1, Derivative::Gradient)?;
            gradient.copy_from_slice(&derivatives.sums);
            derivatives.value
        } else {
            let sums = self.pass(point, Want::Both)?;
            self.coordinates.centre_gradient(
                &sums.gradient,
                problem.spec.target_unit / problem.columns.weight,
                gradient,
            );
            sums.loss / problem.columns.weight
        };
        self.add_l2_gradient(self.penalty.l2, point, gradient);
        Ok(loss)
    }

    /// Adds the gradient of an L2 penalty of this strength, and zeroes that of a bias which is held at 0.
    pub fn add_l2_gradient(&self, l2: f64, point: &[f64], gradient: &mut [f64]) {
        let Coordinates { penalty_scale, mean_square, .. } = self.coordinates;
        vectorized!(for (gradient, point) in
            gradient.chunks_mut(mean_square.len()).zip(point.chunks(mean_square.len()))
        {
            gradient[0] *= mean_square[0];
            if l2 == 0.0 {
                continue;
            }
            for ((gradient, value), scale) in gradient.iter_mut().zip(point).zip(penalty_scale) {
                *gradient += l2 * scale * (scale * value);
            }
        });
    }

    /// The penalty at `point`.
    pub fn penalty_at(&self, point: &[f64]) -> f64 {
        let Penalty { l2, l1 } = self.penalty;
        if self.penalty.is_none() {
            return 0.0;
        }
        let (scales, mut sizes, mut total) = (&self.coordinates.penalty_scale, Vec::new(), 0.0);
        let parts =
            point.chunks(scales.len()).flat_map(|entries| entries.chunks(PART).zip(scales.chunks(PART)));
        vectorized!(for (entries, scales) in parts {
            sizes.resize(entries.len(), 0.0);
            for ((size, value), scale) in sizes.iter_mut().zip(entries).zip(scales) {
                *size = (value * scale).abs();
            }
            total += order::sum(&sizes, |size: f64| size * (0.5 * l2 * size + l1));
        });
        total
    }

    /// The mean of `c u uᵀ` over the blocks whose index is a multiple of `block_stride`, as a packed lower
    /// triangle. `c` is the loss's curvature at a point, or 1. It is summed in the data's type, unless `in_f64`.
    pub fn gram(&mut self, at: Option<&[f64]>, block_stride: usize, in_f64: bool) -> Result<Vec<f64>> {
        let Coordinates { problem, scale, .. } = self.coordinates;
        let at = at.map(|point| self.coordinates.parameters(point));
        let (first, late) = self.coordinates.centres_before_and_after();
        let request = gram::Request { centre: first, scale: scale.clone(), at, block_stride, in_f64 };
        let mut triangle = self.rows.gram(&problem.spec, &request)?;
        self.monitor.report()?;
        if problem.is_mostly_zero() {
            centre_gram(&mut triangle, &late);
        }
        let count = problem.summary.rows;
        let sampled = count / (block_stride * BLOCK) * BLOCK + (count % (block_stride * BLOCK)).min(BLOCK);
        let inverse = count as f64 / sampled as f64 / problem.columns.weight;
        triangle.iter_mut().for_each(|entry| *entry *= inverse);
        Ok(triangle)
    }

    /// The loss's Hessian in some entries, from row `from` of its packed lower triangle on. The blocks
    /// that `block_stride` skips count as flat, so a sample's is a lower bound on the whole one.
    pub fn hessian(
        &mut self,
        at: &[f64],
        entries: &[usize],
        from: usize,
        block_stride: usize,
    ) -> Result<Vec<f64>> {
        let (coordinates, per_output) = (self.coordinates, self.coordinates.per_output());
        // The triangle, the whole matrix, its factor, and partial sums.
        require_values(4 * entries.len() * (entries.len() - from))?;
        if let Some(triangle) = self.sparse_hessian(at, entries, from, block_stride)? {
            return Ok(triangle);
        }
        // Only the columns that count for an entry or a score are read, in the entries' order.
        let (mut read, mut position) = (Vec::new(), vec![u32::MAX; per_output]);
        let needs_scores = !coordinates.problem.spec.loss.is_quadratic() && !self.skips_zeros();
        let scoring = at.chunks(per_output).filter(|_| needs_scores);
        let weighted = scoring.flat_map(support);
        for place in [0].into_iter().chain(entries.iter().map(|entry| entry % per_output)).chain(weighted) {
            if position[place] == u32::MAX {
                position[place] = read.len() as u32;
                read.push(place);
            }
        }
        let renumbered =
            |entry: &usize| entry / per_output * read.len() + position[entry % per_output] as usize;
        let derivative = Derivative::Hessian {
            entries: entries.iter().map(|entry| renumbered(entry) as u32).collect(),
            from,
        };
        if self.skips_zeros() {
            let Coordinates { columns, centre, scale, .. } = coordinates.restricted(&read);
            let at = coordinates.uncentred(at, &coordinates.problem.spec.target_offset, 1.0);
            return Ok(self
                .means(Request { columns, centre, scale, at, is_uncentred: true, block_stride, derivative })?
                .sums);
        } else if read.iter().copied().eq(0..per_output) {
            return Ok(self.derivatives(at, block_stride, derivative)?.sums);
        }
        let (restricted, at) = (coordinates.restricted(&read), coordinates.restrict(at, &read));
        Ok(self.restricted(&restricted).derivatives(&at, block_stride, derivative)?.sums)
    }

    /// The same from the pairs of values within each row, if those are few.
    fn sparse_hessian(
        &mut self,
        at: &[f64],
        entries: &[usize],
        from: usize,
        block_stride: usize,
    ) -> Result<Option<Vec<f64>>> {
        let (coordinates, problem) = (self.coordinates, self.coordinates.problem);
        if !problem.is_mostly_zero() || problem.spec.outputs > 1 {
            return Ok(None);
        }
        // A subset's scores come from the same copy, which must then have all its columns.
        let mut read: Vec<usize> =
            if self.skips_zeros() { [entries, &[0]].concat() } else { (0..at.len()).collect() };
        read.sort_unstable();
        read.dedup();
        let subset = coordinates.restricted(&read);
        if !subset.columns.as_ref().is_some_and(|columns| problem.are_mostly_zero(columns)) {
            return Ok(None);
        }
        let point = coordinates.restrict(at, &read);
        let (mut request, late) =
            self.without_zeros(&subset, &point, block_stride, Derivative::SparseHessian);
        if self.skips_zeros() {
            (request.at, request.is_uncentred) =
                (coordinates.uncentred(at, &problem.spec.target_offset, 1.0), true);
        }
        let mut whole = self.means(request)?.sums;
        centre_gram(&mut whole, &late);
        let lines: Vec<usize> =
            entries.iter().map(|entry| read.partition_point(|other| other < entry)).collect();
        let mut triangle = Vec::with_capacity(gram::row_start(lines.len()) - gram::row_start(from));
        for (row, &line) in lines.iter().enumerate().skip(from) {
            triangle.extend(
                lines[..=row].iter().map(|&other| whole[gram::row_start(line.max(other)) + line.min(other)]),
            );
        }
        Ok(Some(triangle))
    }

    /// That Hessian, in all entries, times `step`.
    pub fn hessian_product(
        &mut self,
        at: &[f64],
        step: &[f64],
        block_stride: usize,
    ) -> Result<(Vec<f64>, Response)> {
        let Derivatives { value, reach, sums, .. } =
            self.derivatives(at, block_stride, Derivative::HessianProduct(step.to_vec()))?;
        Ok((sums, Response { quadratic: value, reach }))
    }

    /// The Gram matrix of the rows' products with some vectors, each of which has an output's entries.
    pub fn gram_in_basis(&mut self, basis: Vec<f64>) -> Result<Vec<f64>> {
        Ok(self.derivatives(&[], 1, Derivative::GramInBasis(basis))?.sums)
    }

    fn derivatives(
        &mut self,
        point: &[f64],
        block_stride: usize,
        derivative: Derivative,
    ) -> Result<Derivatives> {
        let Coordinates { problem, columns, centre, scale, .. } = self.coordinates;
        if self.skips_zeros() && matches!(derivative, Derivative::Gradient | Derivative::HessianProduct(_)) {
            return self.centred_afterwards(point, block_stride, derivative);
        }
        let mut at = point.to_vec();
        at.iter_mut()
            .step_by(centre.len() + 1)
            .zip(&problem.spec.target_offset)
            .for_each(|(bias, offset)| *bias -= offset);
        let (columns, centre, scale) = (columns.clone(), centre.clone(), scale.clone());
        self.means(Request { columns, centre, scale, at, is_uncentred: false, block_stride, derivative })
    }

    fn centred_afterwards(
        &mut self,
        point: &[f64],
        block_stride: usize,
        mut derivative: Derivative,
    ) -> Result<Derivatives> {
        let (coordinates, spec) = (self.coordinates, &self.coordinates.problem.spec);
        if let Derivative::HessianProduct(step) = &mut derivative {
            *step = coordinates.uncentred(step, &vec![0.0; spec.outputs], 1.0);
        }
        let at = coordinates.uncentred(point, &spec.target_offset, 1.0);
        let uncentred = self.means(Request { block_stride, ..Request::uncentred(at, derivative) })?;
        let mut sums = vec![0.0; point.len()];
        coordinates.centre_gradient(&uncentred.sums, 1.0, &mut sums);
        Ok(Derivatives { sums, ..uncentred })
    }

    /// The answer to a request, as means over all the rows.
    fn means(&mut self, request: Request) -> Result<Derivatives> {
        let problem = self.coordinates.problem;
        let mut derivatives = self.rows.derivatives(&problem.spec, request)?;
        let inverse = 1.0 / problem.columns.weight;
        derivatives.sums.iter_mut().chain([&mut derivatives.value]).for_each(|sum| *sum *= inverse);
        self.monitor.report().map(|()| derivatives)
    }
}

/// Turns the Gram matrix of `(1, u)` into that of `(1, u − centre)`.
fn centre_gram(triangle: &mut [f64], centre: &[f64]) {
    let sums: Vec<f64> = (1..=centre.len()).map(|row| triangle[gram::row_start(row)]).collect();
    for (row, (&own, &sum)) in (1..).zip(centre.iter().zip(&sums)) {
        let centred_sum = sum - own * triangle[0];
        let entries = &mut triangle[gram::row_start(row)..][..=row];
        entries[0] = centred_sum;
        for (entry, (other, other_sum)) in entries[1..].iter_mut().zip(centre.iter().zip(&sums)) {
            *entry = *entry - own * other_sum - other * centred_sum;
        }
    }
}
