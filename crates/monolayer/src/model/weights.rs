//! All that a prediction needs of a model, borrowed.

use monolayer_core::{Float, Loss, Targets};

use crate::error::{Error, Result};
use crate::label::Label;

#[derive(Clone, Copy, Debug)]
pub(super) enum Layout<'a> {
    Nested(&'a [Vec<f64>]),
    RowMajor(&'a [f64]),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Weights<'a> {
    pub loss: Loss,
    pub classes: &'a [Label],
    pub width: usize,
    pub values: Layout<'a>,
    pub bias: &'a [f64],
    pub shift: &'a [f64],
}

impl<'a> Weights<'a> {
    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    /// Each output's weights.
    pub fn rows(&self) -> impl Iterator<Item = &'a [f64]> + Clone {
        let Self { values, width, .. } = *self;
        (0..self.outputs()).map(move |output| match values {
            Layout::Nested(rows) => &rows[output][..],
            Layout::RowMajor(values) => &values[output * width..][..width],
        })
    }

    /// Checks that the parts fit together.
    pub fn check(&self) -> Result<()> {
        let (width, outputs, classes) = (self.width, self.outputs(), self.classes.len());
        let classes_fit = match self.loss.targets() {
            Targets::Real => classes == 0,
            Targets::NonNegative | Targets::Positive => classes == 0 && outputs == 1,
            Targets::AgainstRest => classes == outputs.max(2),
            Targets::Classes => classes == outputs && outputs > 1,
            Targets::UnitInterval => classes == 0 || classes == outputs.max(2),
        };
        let shape_fits = match self.values {
            Layout::Nested(rows) => rows.len() == outputs && rows.iter().all(|row| row.len() == width),
            Layout::RowMajor(values) => values.len() == outputs * width,
        };
        let problem = if width == 0 || outputs == 0 {
            "has no features or no outputs".into()
        } else if !shape_fits {
            format!("needs {outputs} row(s) of {width} weights, for its biases and features")
        } else if !classes_fit {
            format!("has {classes} classes for {outputs} output(s)")
        } else if !self.shift.is_empty() && self.shift.len() != width {
            format!("has {} shifts for {width} features", self.shift.len())
        } else if !self.rows().chain([self.bias, self.shift]).all(f64::all_finite) {
            "has a number that is not finite".into()
        } else {
            return Ok(());
        };
        Err(Error::ModelFile(format!("the model {problem}")))
    }
}
