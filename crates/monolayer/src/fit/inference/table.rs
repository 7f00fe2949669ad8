//! The table of coefficients.

use std::ops::Range;

use monolayer_core::Loss;

use crate::model::Model;

/// What to put in a table of [`Coefficients`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Inference<'a> {
    /// Sandwich standard errors (HC0), which hold even if the model's variance is wrong.
    pub robust: bool,
    /// For each category, its one-hot features. They are given against the commonest.
    pub groups: &'a [Range<usize>],
}

/// A model's weights, with how well the rows determine them.
#[derive(Clone, Debug, PartialEq)]
pub struct Coefficients {
    /// Output by output: any bias, and then each feature.
    pub rows: Vec<Coefficient>,
    /// Why no row has an [`Estimate`], as a sentence. The rows then hold the model's own weights.
    pub without_errors: Option<String>,
    /// What the exponential of a weight, and of its interval's ends, is a ratio of.
    pub ratio: Option<Ratio>,
    /// For softmax, the class that the others are given against. Its output has no rows.
    pub reference_class: Option<usize>,
}

/// One weight, in the units of its feature.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coefficient {
    /// The output that it belongs to.
    pub output: usize,
    /// `None` for the bias.
    pub feature: Option<usize>,
    /// With reference levels and redundant features held at 0. Such weights predict as the model's do.
    pub weight: f64,
    /// For a level of a category, the feature of the level that it is given against.
    pub reference: Option<usize>,
    /// Its standard error, or why it has none.
    pub status: Status,
}

/// What the rows say of a weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    /// They determine it this well.
    Estimated(Estimate),
    /// It is the level that the rest of its category is given against.
    Reference,
    /// Its feature is constant, or a combination of others.
    Redundant,
    /// It helps to separate some rows from the rest, so no finite value is best.
    Separated,
    /// See [`Coefficients::without_errors`].
    Unavailable,
}

/// The uncertainty of a weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// In the weight's units.
    pub standard_error: f64,
    /// The chance of a weight so far from 0, on either side, if the true one were 0.
    pub p_value: f64,
    /// The lower end of the 95% interval.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

/// What one more unit of a feature multiplies, by the exponential of its weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ratio {
    /// The odds of a class.
    Odds,
    /// The rate of a count.
    Rate,
    /// The mean of an amount.
    Mean,
}

impl Status {
    /// What a table says in place of an estimate; empty if it has nothing to say of this row.
    pub fn note(self) -> &'static str {
        match self {
            Self::Reference => "reference",
            Self::Redundant => "redundant",
            Self::Separated => "separated",
            Self::Estimated(_) | Self::Unavailable => "",
        }
    }
}

impl Ratio {
    /// The name of its column in a table.
    pub fn column(self) -> &'static str {
        match self {
            Self::Odds => "odds_ratio",
            Self::Rate => "rate_ratio",
            Self::Mean => "mean_ratio",
        }
    }

    /// That of a model's weights, if its link makes one.
    pub fn of(loss: Loss) -> Option<Self> {
        match loss {
            Loss::Logistic | Loss::Softmax => Some(Self::Odds),
            Loss::Poisson => Some(Self::Rate),
            Loss::Gamma | Loss::Tweedie(_) => Some(Self::Mean),
            Loss::Linear | Loss::SigmoidMse | Loss::Svm | Loss::Perceptron => None,
        }
    }
}

impl Coefficient {
    /// Its uncertainty, if it has one.
    pub fn estimate(&self) -> Option<Estimate> {
        if let Status::Estimated(estimate) = self.status { Some(estimate) } else { None }
    }
}

impl Coefficients {
    /// The model's own weights, and why that is all.
    pub(super) fn listed(model: &Model, has_bias: bool, reason: String) -> Self {
        let mut rows = Vec::new();
        for (output, (weights, &bias)) in model.weights.iter().zip(&model.bias).enumerate() {
            let features = weights.iter().enumerate().map(|(feature, &weight)| (Some(feature), weight));
            rows.extend(has_bias.then_some((None, bias)).into_iter().chain(features).map(
                |(feature, weight)| Coefficient {
                    output,
                    feature,
                    weight,
                    reference: None,
                    status: Status::Unavailable,
                },
            ));
        }
        // One softmax weight alone is the ratio of nothing: only differences between classes are.
        let ratio = Ratio::of(model.loss).filter(|_| model.loss != Loss::Softmax);
        Self { rows, without_errors: Some(reason), ratio, reference_class: None }
    }
}
