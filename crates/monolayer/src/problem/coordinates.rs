//! The coordinates in which solvers work: `f64` weights on centred, scaled columns.
//!
//! A **point** holds, for each output in turn, the score at the centre (its bias) and then a weight for
//! each scaled feature. These are its **entries**.
//! The rows themselves are never rewritten; points and gradients are converted instead.

use monolayer_core::order::dot;
use monolayer_core::{Link, vectorized};

use super::setup::Problem;
use crate::data::is_offset;
use crate::error::{Result, require};
use crate::model::Model;
use crate::random::{Purpose, Random};
use crate::settings::{Init, Scale, Solver};

/// The positions of the values other than zero. It is quick where those are few, as under L1.
pub(crate) fn support(values: &[f64]) -> impl Iterator<Item = usize> {
    const CHUNK: usize = 16;

    let is_live =
        |(_, chunk): &(usize, &[f64])| chunk.iter().fold(0, |bits, value| bits | value.to_bits()) << 1 != 0;
    let chunks = values.chunks(CHUNK).enumerate().filter(is_live);
    chunks.flat_map(|(index, chunk)| {
        (0..chunk.len()).filter(|&at| chunk[at] != 0.0).map(move |at| index * CHUNK + at)
    })
}

/// How points relate to the rows and to the model.
pub(crate) struct Coordinates<'a> {
    pub problem: &'a Problem<'a>,
    /// The columns that it covers, if not all. Only an [`Objective`](super::Objective) can use such a subset.
    pub columns: Option<Vec<u32>>,
    /// Subtracted from each stored feature.
    pub centre: Vec<f64>,
    /// The centre as the kernel sees it, after its shift.
    pub shifted_centre: Vec<f64>,
    /// Then multiplied in. 0 marks a column that can tell nothing, whose weight stays 0.
    pub scale: Vec<f64>,
    /// For each entry of an output, the factor that takes it to the penalty's units; 0 for the bias.
    pub penalty_scale: Vec<f64>,
    /// For each entry of an output, the mean square of its column; 0 if it is held at 0.
    pub mean_square: Vec<f64>,
}

impl<'a> Coordinates<'a> {
    /// The `auto` solver always standardises, since that only changes its path. `gd` is defined by
    /// its path, so it works in the units that the settings name.
    pub fn new(problem: &'a Problem) -> Self {
        let Problem { settings, summary, spec, columns, .. } = problem;
        let standardised = settings.solver == Solver::Auto;
        let centred = settings.bias && (standardised || settings.scale == Scale::Standard);
        let (width, bias) = (summary.features, f64::from(u8::from(settings.bias)));
        let (mut centres, mut scales) = (vec![0.0; width], vec![0.0; width]);
        let (mut penalty_scale, mut mean_square) = (vec![0.0; width + 1], vec![bias; width + 1]);
        for column in 0..summary.features {
            // Steps in batches would have to fill in its zeros, and its mean is too small to slow them.
            let centred = centred && (standardised || !problem.is_column_mostly_zero(column));
            let centre = match settings.batch_size {
                Some(_) => spec.shift[column],
                None if centred => columns.mean[column],
                None => -summary.origin[column],
            };
            let (deviation, offset) =
                (problem.deviations[column], if centred { 0.0 } else { columns.mean[column] - centre });
            let size =
                if offset == 0.0 { deviation } else { (deviation * deviation + offset * offset).sqrt() };
            let scale = match size {
                0.0 if standardised || centred => 0.0,
                _ if problem.is_vanishing(size) => 0.0,
                _ if standardised => 1.0 / size,
                _ => 1.0 / problem.divisor(column),
            };
            (centres[column], scales[column]) = (centre, scale);
            penalty_scale[column + 1] = scale * problem.divisor(column);
            mean_square[column + 1] = size * scale * (size * scale);
        }
        let shifted_centre = centres.iter().zip(&spec.shift).map(|(centre, shift)| centre - shift).collect();
        Self {
            problem,
            columns: None,
            centre: centres,
            shifted_centre,
            scale: scales,
            penalty_scale,
            mean_square,
        }
    }

    /// The same on some entries of an output, the first of which is the bias.
    pub fn restricted(&self, entries: &[usize]) -> Self {
        let of_columns = |values: &[f64]| entries[1..].iter().map(|entry| values[entry - 1]).collect();
        let of_entries = |values: &[f64]| entries.iter().map(|&entry| values[entry]).collect();
        let column =
            |entry: &usize| self.columns.as_ref().map_or(*entry as u32 - 1, |columns| columns[entry - 1]);
        Self {
            problem: self.problem,
            columns: Some(entries[1..].iter().map(column).collect()),
            centre: of_columns(&self.centre),
            shifted_centre: of_columns(&self.shifted_centre),
            scale: of_columns(&self.scale),
            penalty_scale: of_entries(&self.penalty_scale),
            mean_square: of_entries(&self.mean_square),
        }
    }

    /// A vector laid out like a point, in [`Self::restricted`] coordinates.
    pub fn restrict(&self, vector: &[f64], entries: &[usize]) -> Vec<f64> {
        vector
            .chunks(self.per_output())
            .flat_map(|output| entries.iter().map(|&entry| output[entry]))
            .collect()
    }

    /// The centres that are subtracted before a sum, and in the entries' units those that are subtracted after it.
    /// A column with more zeros than not has a mean below its deviation, so centring it afterwards cancels little.
    pub fn centres_before_and_after(&self) -> (Vec<f64>, Vec<f64>) {
        let Self { problem, columns, centre, scale, .. } = self;
        let column = |index: usize| columns.as_ref().map_or(index, |columns| columns[index] as usize);
        let is_late = |index: usize| problem.is_mostly_zero() && problem.columns.density(column(index)) < 0.5;
        (0..centre.len())
            .map(|j| if is_late(j) { (0.0, centre[j] * scale[j]) } else { (centre[j], 0.0) })
            .unzip()
    }

    /// Entries for each output.
    pub fn per_output(&self) -> usize {
        self.penalty_scale.len()
    }

    /// The median of [`Self::penalty_scale`], over the columns that are used.
    pub fn typical_penalty_scale(&self) -> f64 {
        let mut scales: Vec<f64> = self.penalty_scale.iter().copied().filter(|&scale| scale > 0.0).collect();
        let middle = scales.len() / 2;
        if scales.is_empty() { 1.0 } else { *scales.select_nth_unstable_by(middle, f64::total_cmp).1 }
    }

    /// The centre in the units of the input.
    pub fn input_centre(&self) -> Vec<f64> {
        self.centre.iter().zip(&self.problem.summary.origin).map(|(centre, origin)| centre + origin).collect()
    }

    /// The point that the settings start from.
    pub fn start(&self) -> Result<Vec<f64>> {
        let Problem { settings, summary, spec, .. } = self.problem;
        let mut point = vec![0.0; spec.outputs * self.per_output()];
        match &settings.init {
            // Under a log link, a mean of 1 can be too far off for any fixed step.
            Init::Zeros
                if settings.bias && (settings.solver == Solver::Auto || spec.loss.link() == Link::Log) =>
            {
                return Ok(self.constant_guess());
            }
            Init::Zeros => {}
            Init::Normal => {
                let (mut random, size) =
                    (Random::stream(settings.seed, Purpose::Start), (self.per_output() as f64).sqrt());
                for (value, &mean_square) in point.iter_mut().zip(self.mean_square.iter().cycle()) {
                    *value = if mean_square > 0.0 { random.normal() / size } else { 0.0 };
                }
                if spec.loss.link() == Link::Log {
                    point[0] += self.constant_guess()[0];
                }
            }
            Init::Model(model) => {
                model.check()?;
                let (has, needs) = ((model.outputs(), model.width()), (spec.outputs, summary.features));
                require!(
                    has == needs,
                    "the starting model has (outputs, features) {has:?}, but the data needs {needs:?}"
                );
                let same_classes = model.classes.is_empty() || model.classes == summary.labels;
                require!(same_classes, "the starting model has other classes than the data");
                let centre = self.input_centre();
                for ((entries, weights), bias) in
                    point.chunks_mut(self.per_output()).zip(&model.weights).zip(&model.bias)
                {
                    entries[0] = if settings.bias { bias + dot(weights, &centre) } else { 0.0 };
                    for ((value, weight), &scale) in entries[1..].iter_mut().zip(weights).zip(&self.scale) {
                        *value = if scale > 0.0 { weight / scale } else { 0.0 };
                    }
                }
            }
        }
        if settings.solver == Solver::Auto {
            let outputs = point.chunks_mut(self.per_output()).zip(self.problem.absent_outputs());
            for ((output, is_absent), constant) in
                outputs.zip(self.constant_guess().chunks(self.per_output()))
            {
                if is_absent {
                    output.copy_from_slice(constant);
                } else if settings.positive {
                    output[1..].iter_mut().for_each(|weight| *weight = weight.max(0.0));
                }
            }
        }
        Ok(point)
    }

    /// The best point with no weights; for classes with offsets, one near it.
    pub fn constant_guess(&self) -> Vec<f64> {
        let Problem { settings, spec, sizes, columns, .. } = self.problem;
        let mut scores = self.problem.mean_targets();
        spec.loss.link().invert(&mut scores);
        scores[0] = match spec.loss.link() {
            Link::Log => sizes.best_bias(),
            _ => scores[0] - sizes.offsets[0] / columns.weight,
        };
        let mut point = vec![0.0; spec.outputs * self.per_output()];
        for (entries, score) in point.chunks_mut(self.per_output()).zip(scores).filter(|_| settings.bias) {
            entries[0] = score;
        }
        point
    }

    /// A point as a back end's parameters.
    pub fn parameters(&self, point: &[f64]) -> Vec<f64> {
        self.uncentred(point, &self.problem.spec.target_offset, 1.0 / self.problem.spec.target_unit)
    }

    /// The weights on `x − shift`, and then the biases, whose scores are `factor` times those of a point less `offsets`.
    pub fn uncentred(&self, point: &[f64], offsets: &[f64], factor: f64) -> Vec<f64> {
        let (width, mut parameters) = (self.scale.len(), vec![0.0; point.len()]);
        let (weights, biases) = parameters.split_at_mut(offsets.len() * width);
        vectorized!(for (output, bias) in biases.iter_mut().enumerate() {
            let (entries, weights) =
                (&point[output * (width + 1)..][..=width], &mut weights[output * width..][..width]);
            for ((weight, value), scale) in weights.iter_mut().zip(&entries[1..]).zip(&self.scale) {
                *weight = value * factor * scale;
            }
            *bias = (entries[0] - offsets[output]) * factor - dot(weights, &self.shifted_centre);
        });
        parameters
    }

    /// Overwrites `gradient`, which is laid out like a point, with `factor` times a pass's `sums`.
    pub fn centre_gradient(&self, sums: &[f64], factor: f64, gradient: &mut [f64]) {
        let width = self.scale.len();
        let (weight_sums, bias_sums) = sums.split_at(self.problem.spec.outputs * width);
        vectorized!(for (output, &bias_sum) in bias_sums.iter().enumerate() {
            let (gradient, sums) = (&mut gradient[output * (width + 1)..], &weight_sums[output * width..]);
            gradient[0] = bias_sum * factor;
            let columns = self.shifted_centre.iter().zip(&self.scale);
            for ((gradient, sum), (centre, scale)) in gradient[1..].iter_mut().zip(sums).zip(columns) {
                *gradient = (-centre).mul_add(bias_sum, *sum) * scale * factor;
            }
        });
    }

    /// The reverse of [`Self::parameters`], for steps in batches, whose centre is the shift.
    pub fn point(&self, parameters: &[f64]) -> Vec<f64> {
        let spec = &self.problem.spec;
        let (weights, biases) = parameters.split_at(spec.outputs * self.scale.len());
        let mut point = Vec::with_capacity(parameters.len());
        for ((weights, bias), offset) in weights.chunks(self.scale.len()).zip(biases).zip(&spec.target_offset)
        {
            point.push(bias * spec.target_unit + offset);
            let unscaled = |(weight, &scale): (&f64, &f64)| {
                if scale > 0.0 { weight / scale * spec.target_unit } else { 0.0 }
            };
            point.extend(weights.iter().zip(&self.scale).map(unscaled));
        }
        point
    }

    /// A point as a model, in the units of the input.
    pub fn model(&self, point: &[f64]) -> Model {
        let Problem { settings, summary, spec, columns, .. } = self.problem;
        let centre = self.input_centre();
        let (mut weights, mut bias) = (Vec::new(), Vec::new());
        for entries in point.chunks(self.per_output()) {
            // Adding 0 turns −0 into +0.
            let row: Vec<f64> =
                entries[1..].iter().zip(&self.scale).map(|(value, scale)| value * scale + 0.0).collect();
            bias.push(if settings.bias { entries[0] - dot(&row, &centre) + 0.0 } else { 0.0 });
            weights.push(row);
        }
        if spec.loss.link() == Link::Softmax && settings.solver == Solver::Auto {
            // Of all the biases that predict the same, those that sum to zero.
            let common = bias.iter().sum::<f64>() / bias.len() as f64;
            bias.iter_mut().for_each(|bias| *bias -= common);
        }
        let shift = |column: usize| {
            summary.origin[column] + if is_offset(columns, column) { columns.mean[column] } else { 0.0 }
        };
        let mut shifts = Vec::new();
        for column in weights.iter().flat_map(|row| support(row)).filter(|&column| shift(column) != 0.0) {
            shifts.resize(summary.features, 0.0);
            shifts[column] = shift(column);
        }
        Model { shift: shifts, ..Model::unchecked(spec.loss, summary.labels.clone(), weights, bias) }
    }

    /// The spacing of the floats in which an entry's column was given, in that entry's units.
    pub fn resolution(&self, entry: usize) -> f64 {
        let Some(column) = entry.checked_sub(1) else { return 0.0 };
        let Problem { columns, summary, .. } = self.problem;
        let offset =
            self.problem.epsilon() * columns.mean[column].abs() + f64::EPSILON * summary.origin[column].abs();
        self.problem.epsilon() + offset * self.scale[column]
    }
}
