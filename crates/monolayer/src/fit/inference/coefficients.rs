//! The way from a model and its rows to the table.

use std::ops::ControlFlow;

use monolayer_core::hardware::StandardFloats;
use monolayer_core::order::add_scaled;
use monolayer_core::{Link, Loss};

use super::contrasts::Contrasts;
use super::covariance::{Information, RowTerms};
use super::design::Sample;
use super::estimate::Errors;
use super::table::{Coefficient, Coefficients, Inference, Ratio, Status};
use crate::allocation::require_values;
use crate::data::Dataset;
use crate::engine::{BackendChoice, Engine};
use crate::error::{Result, require};
use crate::model::Model;
use crate::named::Named;
use crate::problem::{Coordinates, Monitor, Objective, Problem};
use crate::rows;
use crate::settings::{Init, Settings, Solver};
use crate::solver::MOST_DENSE;

/// Weights count as the best ones if a Newton step would move them by under this many standard errors, squared.
const MOST_DECREMENT: f64 = 1e-3;

/// The table of a model's weights, for the rows and the settings that it was fitted with.
///
/// Classical errors use the expected information. Least squares, gamma and Tweedie estimate the
/// dispersion from Pearson's residuals, and least squares takes Student's t. Robust errors use the
/// observed information and the normal distribution. Row weights are frequencies.
///
/// ```
/// use monolayer::{Dataset, Inference, Matrix, Settings, Target};
///
/// let target = Target::Values { values: &[2.1, 3.9, 6.2, 7.8], width: 1 };
/// let (data, settings) = (Dataset::new(Matrix::new(&[1.0, 2.0, 3.0, 4.0][..], 1)?, target), Settings::default());
/// let model = monolayer::fit(&data, &settings)?.model;
/// let slope = monolayer::coefficients(&model, &data, &settings, &Inference::default())?.rows[1];
/// assert!(slope.estimate().is_some_and(|estimate| estimate.low < 2.0 && 2.0 < estimate.high));
/// # Ok::<(), monolayer::Error>(())
/// ```
pub fn coefficients(
    model: &Model,
    data: &Dataset,
    settings: &Settings,
    inference: &Inference,
) -> Result<Coefficients> {
    settings.check()?;
    model.check()?;
    let (_floats, width) = (StandardFloats::enter(), model.width());
    require!(
        data.matrix.width() == width,
        "the model takes {width} features, but the data has {}",
        data.matrix.width()
    );
    require!(
        inference.groups.iter().all(|group| group.start <= group.end && group.end <= width),
        "a group of features lies outside the model's {width}"
    );
    let listed = |reason| Ok(Coefficients::listed(model, settings.bias, reason));
    let is_softmax = model.loss.link() == Link::Softmax;
    let together = (width + 1) * if is_softmax { model.outputs() - 1 } else { 1 };
    if let Some(reason) = reason_for_no_errors(model.loss, settings, together) {
        return listed(reason);
    }
    require_values(8 * together * together)?;

    let own = Settings {
        model: Some(model.loss),
        solver: Solver::Auto,
        batch_size: None,
        l2: Some(0.0),
        init: Init::Model(Box::new(model.clone())),
        ..settings.clone()
    };
    let engine = &Engine::new(BackendChoice::Auto, settings.threads)?;
    let local = &mut *rows::open(data, 0, engine.clone())?;
    let problem = Problem::new(local, &own)?;
    let coordinates = &Coordinates::new(&problem);
    if coordinates.mean_square.iter().all(|&square| square == 0.0) {
        return listed("there are no standard errors, since every feature is 0".into());
    }
    let (point, observer) = (coordinates.start()?, &mut |_| ControlFlow::Continue(()));
    let (monitor, mut gradient) = (&mut Monitor::new(observer), vec![0.0; point.len()]);
    let objective = &mut Objective { is_widened: true, ..Objective::new(coordinates, local, monitor) };
    if !objective.evaluate(&point, &mut gradient)?.is_finite() {
        return listed(NOT_BEST.into());
    }
    let terms = &RowTerms::new(objective, &point, inference.robust)?;
    let sample = Sample { data, coordinates, engine };
    let fitted = Fitted { model, coordinates, point: &point, gradient: &gradient, terms, inference };

    let families: Vec<Vec<usize>> = match is_softmax {
        true => vec![(1..model.outputs()).collect()],
        false => (0..model.outputs()).map(|output| vec![output]).collect(),
    };
    let (mut rows, mut last) = (Vec::new(), None);
    for outputs in families {
        let information = match last.take() {
            Some(same) if model.loss.is_quadratic() => same,
            _ if is_softmax => Information::of_softmax(sample, terms)?,
            _ => Information::of_one(sample, terms, outputs[0])?,
        };
        match fitted.rows(last.insert(information), &outputs)? {
            Ok(found) => rows.extend(found),
            Err(reason) => return listed(reason.into()),
        }
    }
    let reference_class = is_softmax.then_some(0);
    Ok(Coefficients { rows, without_errors: None, ratio: Ratio::of(model.loss), reference_class })
}

const NOT_BEST: &str = "there are no standard errors, since these weights are not the best for these rows; \
                        use the rows of the fit, and let it converge";
const TOO_FEW: &str = "there are no standard errors, since there are no more rows than weights to estimate";

fn reason_for_no_errors(loss: Loss, settings: &Settings, together: usize) -> Option<String> {
    let reason = if !loss.is_quadratic() && Ratio::of(loss).is_none() {
        format!("{} has no likelihood to take them from", loss.name())
    } else if settings.is_penalised(loss) {
        "a penalty pulls the weights towards 0, and intervals around them would mislead; fit without one"
            .into()
    } else if settings.positive {
        "the weights are kept from being negative".into()
    } else if together > MOST_DENSE {
        format!("there are {together} weights to estimate together, and the limit is {MOST_DENSE}")
    } else {
        return None;
    };
    Some(format!("there are no standard errors, since {reason}"))
}

struct Fitted<'a> {
    model: &'a Model,
    coordinates: &'a Coordinates<'a>,
    point: &'a [f64],
    gradient: &'a [f64],
    terms: &'a RowTerms,
    inference: &'a Inference<'a>,
}

impl Fitted<'_> {
    /// The rows of outputs that are estimated together, or why they have no errors.
    fn rows(
        &self,
        information: &Information,
        outputs: &[usize],
    ) -> Result<std::result::Result<Vec<Coefficient>, &'static str>> {
        let (Self { model, coordinates, terms, inference, .. }, design) = (self, &information.design);
        let (problem, size, rank) = (coordinates.problem, coordinates.per_output(), design.rank());
        let (count, has_dispersion) =
            (problem.total_weight(), matches!(model.loss, Loss::Linear | Loss::Gamma | Loss::Tweedie(_)));
        let freedom = count - rank as f64;
        if freedom <= 0.0 && (has_dispersion || inference.robust) {
            return Ok(Err(TOO_FEW));
        }
        let dispersion = if has_dispersion { terms.pearson(outputs[0]) * count / freedom } else { 1.0 };
        let gradient = design.to_basis(
            outputs.iter().flat_map(|output| &self.gradient[output * size..][..size]).copied().collect(),
        );
        let noise =
            outputs.iter().map(|&output| self.squared_rounding(output)).sum::<f64>() * information.curvature;
        if information.decrement(gradient) > MOST_DECREMENT * dispersion / count + noise {
            return Ok(Err(NOT_BEST));
        }

        let contrasts = Contrasts::new(coordinates, &design.factor.null_vectors, inference.groups);
        let is_free = |place: &usize| coordinates.mean_square[*place] > 0.0 && !contrasts.is_held(*place);
        let free: Vec<usize> = (0..size).filter(is_free).collect();
        let (mut functions, mut corrections) = (Vec::new(), Vec::new());
        for &place in &free {
            let mut function = self.in_input_units(place);
            corrections.push(Vec::from_iter(contrasts.correction(&function)));
            corrections[corrections.len() - 1].iter().for_each(|&(held, factor)| function[held] += factor);
            functions.extend(function);
        }
        let in_basis = design.to_basis(functions);
        let mut placed = vec![0.0; outputs.len() * outputs.len() * in_basis.len()];
        for (index, function) in placed.chunks_mut((outputs.len() * rank).max(1)).enumerate() {
            add_scaled(
                &mut function[index / free.len() * rank..][..rank],
                1.0,
                &in_basis[index % free.len() * rank..],
            );
        }
        let meat = inference.robust.then(|| information.meat(terms, outputs)).transpose()?;
        let mut variances = information.variances(placed, meat.as_deref()).into_iter();
        let factor = if inference.robust { 1.0 } else { dispersion } / count;
        let errors =
            Errors::new(if model.loss.is_quadratic() && !inference.robust { freedom } else { f64::INFINITY });

        let mut rows = Vec::new();
        for &output in outputs {
            for place in usize::from(!problem.settings.bias)..size {
                let feature = place.checked_sub(1);
                let reference = feature.and_then(|feature| contrasts.references[feature]);
                let (weight, status) = match free.binary_search(&place) {
                    Ok(index) => {
                        let weight = self.weight(output, place, &corrections[index]);
                        let estimate = variances
                            .next()
                            .flatten()
                            .map(|variance| errors.estimate(weight, factor * variance));
                        (weight, estimate.map_or(Status::Separated, Status::Estimated))
                    }
                    Err(_) => (0.0, if reference == feature { Status::Reference } else { Status::Redundant }),
                };
                rows.push(Coefficient { output, feature, weight, reference, status });
            }
        }
        Ok(Ok(rows))
    }

    /// The bias or a weight in the units of the input, as a linear function of an output's entries.
    fn in_input_units(&self, place: usize) -> Vec<f64> {
        let scale = &self.coordinates.scale;
        let Some(feature) = place.checked_sub(1) else {
            let centre = self.coordinates.input_centre();
            return [1.0]
                .into_iter()
                .chain(centre.iter().zip(scale).map(|(centre, scale)| -centre * scale))
                .collect();
        };
        (0..=scale.len()).map(|other| if other == place { scale[feature] } else { 0.0 }).collect()
    }

    /// The model's own number, corrected for the weights that are held at 0, and for softmax's first class.
    fn weight(&self, output: usize, place: usize, correction: &[(usize, f64)]) -> f64 {
        let of = |output: usize| {
            let entries = &self.point[output * self.coordinates.per_output()..];
            let own =
                if place == 0 { self.model.bias[output] } else { self.model.weights[output][place - 1] };
            correction.iter().fold(own, |weight, &(held, factor)| weight + factor * entries[held])
        };
        of(output) - if self.model.loss.link() == Link::Softmax { of(0) } else { 0.0 }
    }

    /// The squared error that the data's float type leaves in an output's scores.
    fn squared_rounding(&self, output: usize) -> f64 {
        let (problem, centre) = (self.coordinates.problem, self.coordinates.input_centre());
        let columns = self.model.weights[output].iter().zip(centre.iter().zip(&problem.deviations));
        let (mut size, mut cancelled) =
            (f64::from(!problem.spec.loss.is_quadratic()), self.model.bias[output].abs());
        for (weight, (centre, deviation)) in columns {
            size += weight.abs() * deviation;
            cancelled += (weight * centre).abs();
        }
        let error = 16.0 * (problem.epsilon() * size + f64::EPSILON * cancelled);
        error * error
    }
}
