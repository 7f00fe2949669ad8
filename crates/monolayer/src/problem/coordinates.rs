//! The coordinates in which solvers work: `f64` weights on centred, scaled columns.
//!
//! A **point** has a line per output: the score at the centre, then a weight per scaled feature.
//! The rows themselves are never rewritten; points and gradients are converted instead.

use monolayer_core::Link;
use monolayer_core::order::dot;

use super::setup::Problem;
use crate::data::is_offset;
use crate::error::{Result, require};
use crate::model::Model;
use crate::random::{Purpose, Random};
use crate::settings::{Init, Scale, Solver};

/// How points relate to the rows and to the model.
pub(crate) struct Coordinates<'a> {
    pub problem: &'a Problem<'a>,
    /// Subtracted from each stored feature.
    pub centre: Vec<f64>,
    /// The centre as the kernel sees it, after its shift.
    pub shifted_centre: Vec<f64>,
    /// Then multiplied in. 0 marks a column that can tell nothing, whose weight stays 0.
    pub scale: Vec<f64>,
    /// For each entry of a line, the factor that takes it to the penalty's units; 0 for the bias.
    pub penalty_scale: Vec<f64>,
    /// For each entry of a line, the mean square of its column; 0 if it is held at 0.
    pub mean_square: Vec<f64>,
}

impl<'a> Coordinates<'a> {
    /// The `auto` solver always standardises, since that only changes its path. `gd` is defined by
    /// its path, so it works in the units that the settings name.
    pub fn new(problem: &'a Problem) -> Self {
        let Problem { settings, summary, spec, columns, .. } = problem;
        let standardised = settings.solver == Solver::Auto;
        let centred = settings.bias && (standardised || settings.scale == Scale::Standard);
        let mut coordinates = Self {
            problem,
            centre: Vec::new(),
            shifted_centre: Vec::new(),
            scale: Vec::new(),
            penalty_scale: vec![0.0],
            mean_square: vec![f64::from(u8::from(settings.bias))],
        };
        for column in 0..summary.features {
            let centre = match settings.batch_size {
                Some(_) => spec.shift[column],
                None if centred => columns.mean[column],
                None => -summary.origin[column],
            };
            let (deviation, offset) =
                (problem.deviation(column), if centred { 0.0 } else { columns.mean[column] - centre });
            let size = (deviation * deviation + offset * offset).sqrt();
            let scale = match size {
                0.0 if standardised || centred => 0.0,
                _ if problem.is_vanishing(size) => 0.0,
                _ if standardised => 1.0 / size,
                _ => 1.0 / problem.divisor(column),
            };
            coordinates.centre.push(centre);
            coordinates.shifted_centre.push(centre - spec.shift[column]);
            coordinates.scale.push(scale);
            coordinates.penalty_scale.push(scale * problem.divisor(column));
            coordinates.mean_square.push(size * scale * (size * scale));
        }
        coordinates
    }

    /// Entries in a line.
    pub fn per_output(&self) -> usize {
        self.penalty_scale.len()
    }

    /// The median of [`Self::penalty_scale`], over the columns that are used.
    pub fn typical_penalty_scale(&self) -> f64 {
        let mut factor: Vec<f64> =
            self.penalty_scale.iter().copied().filter(|&factor| factor > 0.0).collect();
        let middle = factor.len() / 2;
        if factor.is_empty() { 1.0 } else { *factor.select_nth_unstable_by(middle, f64::total_cmp).1 }
    }

    /// The centre in the units of the input.
    fn input_centre(&self) -> Vec<f64> {
        self.centre.iter().zip(&self.problem.summary.origin).map(|(centre, origin)| centre + origin).collect()
    }

    /// The point that the settings start from.
    pub fn start(&self) -> Result<Vec<f64>> {
        let Problem { settings, summary, spec, .. } = self.problem;
        let mut point = vec![0.0; spec.outputs * self.per_output()];
        match &settings.init {
            Init::Zeros if settings.solver == Solver::Auto && settings.bias => {
                return Ok(self.constant_guess());
            }
            Init::Zeros => {}
            Init::Normal => {
                let (mut random, size) =
                    (Random::stream(settings.seed, Purpose::Start), (self.per_output() as f64).sqrt());
                for (value, &mean_square) in point.iter_mut().zip(self.mean_square.iter().cycle()) {
                    *value = if mean_square > 0.0 { random.normal() / size } else { 0.0 };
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
                for ((line, weights), bias) in
                    point.chunks_mut(self.per_output()).zip(&model.weights).zip(&model.bias)
                {
                    line[0] = if settings.bias { bias + dot(weights, &centre) } else { 0.0 };
                    for ((value, weight), &scale) in line[1..].iter_mut().zip(weights).zip(&self.scale) {
                        *value = if scale > 0.0 { weight / scale } else { 0.0 };
                    }
                }
            }
        }
        Ok(point)
    }

    /// The best point with no weights.
    pub fn constant_guess(&self) -> Vec<f64> {
        let Problem { settings, spec, .. } = self.problem;
        let mut scores = self.problem.mean_targets();
        spec.loss.link().invert(&mut scores);
        let mut point = vec![0.0; spec.outputs * self.per_output()];
        for (line, score) in point.chunks_mut(self.per_output()).zip(scores).filter(|_| settings.bias) {
            line[0] = score;
        }
        point
    }

    /// A point as a back end's parameters.
    #[inline(always)]
    pub fn parameters(&self, point: &[f64]) -> Vec<f64> {
        let spec = &self.problem.spec;
        let (width, inverse_unit) = (self.scale.len(), 1.0 / spec.target_unit);
        let mut parameters = vec![0.0; point.len()];
        let (weights, biases) = parameters.split_at_mut(spec.outputs * width);
        for (output, bias) in biases.iter_mut().enumerate() {
            let (line, weights) =
                (&point[output * (width + 1)..][..=width], &mut weights[output * width..][..width]);
            for ((weight, value), scale) in weights.iter_mut().zip(&line[1..]).zip(&self.scale) {
                *weight = value * inverse_unit * scale;
            }
            *bias =
                (line[0] - spec.target_offset[output]) * inverse_unit - dot(weights, &self.shifted_centre);
        }
        parameters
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
        for line in point.chunks(self.per_output()) {
            // Adding 0 turns −0 into +0.
            let row: Vec<f64> =
                line[1..].iter().zip(&self.scale).map(|(value, scale)| value * scale + 0.0).collect();
            bias.push(if settings.bias { line[0] - dot(&row, &centre) + 0.0 } else { 0.0 });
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
        let is_used = |column: usize| weights.iter().any(|row| row[column] != 0.0);
        let mut shift: Vec<f64> =
            (0..summary.features).map(|column| if is_used(column) { shift(column) } else { 0.0 }).collect();
        if shift.iter().all(|&shift| shift == 0.0) {
            shift.clear();
        }
        Model { shift, ..Model::unchecked(spec.loss, summary.labels.clone(), weights, bias) }
    }

    /// Roughly the error that rounding leaves in a row's scores.
    pub fn score_noise(&self, point: &[f64]) -> f64 {
        let Problem { spec, columns, .. } = self.problem;
        let mut squares = 0.0;
        for (line, offset) in point.chunks(self.per_output()).zip(&spec.target_offset) {
            squares += (line[0] - offset) * (line[0] - offset);
            for (column, value) in line[1..].iter().enumerate() {
                let offset = (columns.mean[column] - spec.shift[column]) * self.scale[column];
                squares += value * value * (1.0 + offset * offset);
            }
        }
        self.problem.epsilon() * squares.sqrt()
    }
}
