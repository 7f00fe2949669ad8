//! What is settled before any solver runs: the model, the row weights, the columns' statistics.

use std::sync::Arc;

use monolayer_core::{Float, Link, Loss, Moments, Spread, Targets, vectorized};

use crate::data::is_offset;
use crate::error::{Error, Result, Setting, require};
use crate::named::Named;
use crate::rows::{ColumnMoments, DataSummary, PassSpec, RowSums, TargetSizes};
use crate::settings::{ClassWeight, Init, Scale, Settings, Solver};

/// The largest power of two up to a positive number. Dividing by it rounds nothing.
fn power_of_two(value: f64) -> f64 {
    f64::from_bits(value.max(f64::MIN_POSITIVE).to_bits() & f64::INFINITY.to_bits())
}

/// A column, or a whole matrix, is mostly zero if less than this share of it is anything else.
const MOSTLY_ZERO: f64 = 0.1;

/// The most values other than zero that a solver copies.
pub(crate) const MOST_COPIED: usize = 1 << 27;

/// The penalties in the objective.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Penalty {
    pub l2: f64,
    pub l1: f64,
}

impl Penalty {
    pub fn is_none(self) -> bool {
        self.l2 == 0.0 && self.l1 == 0.0
    }
}

pub(crate) struct Problem<'a> {
    pub settings: &'a Settings,
    pub summary: DataSummary,
    pub spec: Arc<PassSpec>,
    /// Of the stored features, under the back end's row weights.
    pub columns: Moments,
    /// Each column's standard deviation; 0 if its values differ by no more than rounding.
    pub deviations: Vec<f64>,
    pub targets: Option<Moments>,
    pub sizes: TargetSizes,
    /// The values other than zero in an average row.
    pub non_zeros: f64,
    /// A row weight in the user's units is this many times the back end's.
    weight_unit: f64,
}

impl<'a> Problem<'a> {
    pub fn new(rows: &mut dyn RowSums, settings: &'a Settings) -> Result<Self> {
        let summary = summary(rows, settings)?;
        let (loss, outputs) = model(&summary, settings)?;
        let mut class_factors = settings.class_weight.factors(&summary.class_totals)?;
        let mean_weight = summary.class_totals.iter().zip(&class_factors).map(|(a, b)| a * b).sum::<f64>()
            / summary.rows as f64;
        require!(mean_weight > 0.0, "the row weights are all zero");
        require!(mean_weight.is_finite(), "the row weights are too large to add up");
        // Weights near 1 cannot overflow or vanish in f32.
        let weight_unit = power_of_two(mean_weight * 1.5);
        class_factors.iter_mut().for_each(|factor| *factor /= weight_unit);
        let ColumnMoments { features: columns, targets, sizes } =
            columns(rows, &summary, loss, &class_factors)?;

        let in_batches = settings.batch_size.is_some();
        let shift = (0..summary.features).map(|column| {
            let shift = match (in_batches, settings.bias && settings.scale == Scale::Standard) {
                (false, _) if is_offset(&columns, column) => columns.mean[column],
                (false, _) => 0.0,
                // Steps in batches are taken on the rows just as the kernel reads them.
                (true, true) if !is_mostly_zero(&columns, &summary, column) => columns.mean[column],
                (true, _) => -summary.origin[column],
            };
            if summary.is_f32 { f32::narrow(shift).widen() } else { shift }
        });
        let (mut target_offset, mut target_unit) = (vec![0.0; outputs], 1.0);
        if let (true, Some(targets)) = (loss.is_quadratic(), &targets) {
            let mut largest = 0.0_f64;
            for (output, offset) in target_offset.iter_mut().enumerate() {
                *offset =
                    if settings.bias && is_offset(targets, output) { targets.mean[output] } else { 0.0 };
                largest = largest.max(targets.deviation(output)).max((targets.mean[output] - *offset).abs());
            }
            require!(largest < 1e150, "the target is too large to compute with; change its units");
            target_unit = if largest > 0.0 { power_of_two(largest) } else { 1.0 };
        }
        let deviations = deviations(&columns, &summary);
        // A constant column gets no weight.
        let safe_distance = deviations
            .iter()
            .map(|&deviation| if deviation > 0.0 { 1e8 * deviation } else { 1e30 })
            .collect();
        let spec = Arc::new(PassSpec {
            loss,
            outputs,
            class_factors,
            shift: shift.collect(),
            safe_distance,
            target_offset,
            target_unit,
        });
        Ok(Self {
            settings,
            summary,
            spec,
            non_zeros: non_zeros(&columns),
            columns,
            deviations,
            targets,
            sizes,
            weight_unit,
        })
    }

    /// The same problem on other rows, with statistics from those alone.
    pub fn on_other_rows(&self, rows: &mut dyn RowSums) -> Result<Self> {
        let summary = summary(rows, self.settings)?;
        let ColumnMoments { features: columns, targets, sizes } =
            columns(rows, &summary, self.spec.loss, &self.spec.class_factors)?;
        let deviations = deviations(&columns, &summary);
        Ok(Self {
            summary,
            spec: self.spec.clone(),
            non_zeros: non_zeros(&columns),
            deviations,
            columns,
            targets,
            sizes,
            ..*self
        })
    }

    /// The spacing of the floats in which passes are computed.
    pub fn epsilon(&self) -> f64 {
        if self.summary.is_f32 { <f32 as Float>::EPSILON } else { f64::EPSILON }
    }

    /// Whether a column of this size is so close to underflow that its weight would overflow.
    pub fn is_vanishing(&self, size: f64) -> bool {
        self.summary.is_f32 && size > 0.0 && size < 1e-35
    }

    /// Whether the matrix is, however it is stored. Its sums then skip the zeros, and are centred afterwards.
    pub fn is_mostly_zero(&self) -> bool {
        self.non_zeros < MOSTLY_ZERO * self.summary.features as f64
    }

    /// Whether sums over just these columns skip the zeros. They then read a copy, whose size is limited.
    pub fn are_mostly_zero(&self, columns: &[u32]) -> bool {
        let non_zeros: f64 = columns.iter().map(|&column| self.columns.density(column as usize)).sum();
        self.is_mostly_zero()
            && self.spec.outputs == 1
            && non_zeros < 2.0 * MOSTLY_ZERO * columns.len() as f64
            && self.may_copy(non_zeros)
    }

    /// Whether so many values of each row may be copied.
    pub fn may_copy(&self, non_zeros: f64) -> bool {
        (non_zeros + 1.0) * self.summary.rows as f64 <= MOST_COPIED as f64
    }

    pub fn is_column_mostly_zero(&self, column: usize) -> bool {
        is_mostly_zero(&self.columns, &self.summary, column)
    }

    /// What the scale setting divides a column by.
    #[inline]
    pub fn divisor(&self, column: usize) -> f64 {
        let is_binary = self.columns.binary[column] && self.summary.origin[column] == 0.0;
        if self.settings.scale != Scale::Standard || is_binary || self.deviations[column] == 0.0 {
            1.0
        } else if self.is_column_mostly_zero(column) {
            // Its standard deviation is so small that it would all but free the feature from the penalty.
            let Spread { weight, mean, squares } = self.columns.non_zeros[column];
            (squares / weight + mean * mean).sqrt()
        } else {
            self.deviations[column]
        }
    }

    /// The penalty that the settings ask for.
    pub fn penalty(&self) -> Penalty {
        let Settings { l2, l1, .. } = *self.settings;
        let default =
            if self.settings.has_default_penalty(self.spec.loss) { 1.0 / self.total_weight() } else { 0.0 };
        Penalty { l2: l2.map_or(default, |l2| l2 / self.penalty_divisor()), l1: l1 / self.penalty_divisor() }
    }

    /// The penalty whose two parts add up to `strength`, in the ratio of the settings.
    pub fn penalty_of(&self, strength: f64) -> Penalty {
        let (l1, l2) = (self.settings.l1, self.settings.l2.unwrap_or(0.0));
        let share = if l1 > 0.0 { l1 / (l1 + l2) } else { 0.0 };
        Penalty {
            l2: strength * (1.0 - share) / self.penalty_divisor(),
            l1: strength * share / self.penalty_divisor(),
        }
    }

    pub fn penalty_divisor(&self) -> f64 {
        if self.settings.penalise_sum { self.total_weight() } else { 1.0 }
    }

    /// The sum of the row weights, in the user's units.
    pub fn total_weight(&self) -> f64 {
        self.columns.weight * self.weight_unit
    }

    /// The root mean square of the rows' offsets.
    pub fn offset_size(&self) -> f64 {
        (self.sizes.offsets[1] / self.columns.weight).sqrt()
    }

    /// The loss's unit: under a log link the rows' mean curvature at a good fit, and otherwise 1.
    pub fn loss_unit(&self) -> f64 {
        if self.spec.loss.link() == Link::Log { self.sizes.curvatures[0] / self.columns.weight } else { 1.0 }
    }

    /// A bound on a row's curvature. A log link has none, so this is the curvature of the rows that
    /// have most of it, where the mean loss is `loss`. A row's is at most twice its loss and `2 yᵃ`.
    pub fn greatest_curvature(&self, loss: f64) -> f64 {
        let [sum, squares] = self.sizes.curvatures;
        match self.spec.loss.link() {
            Link::Log => (squares / sum).max(self.loss_unit()) + 8.0 * loss,
            _ => self.spec.loss.properties().greatest_curvature,
        }
    }

    /// The same for the one row that has most.
    pub fn single_row_curvature(&self) -> f64 {
        match self.spec.loss.link() {
            Link::Log => self.loss_unit() * self.sizes.largest / self.mean_targets()[0],
            _ => self.spec.loss.properties().greatest_curvature,
        }
    }

    /// About the most that the rows' mean curvature can be, where the objective is `value`.
    pub fn mean_curvature(&self, value: f64) -> f64 {
        // A row's cross-entropy is more than its curvature.
        if self.spec.loss.has_probabilities() { value.min(1.0) } else { self.greatest_curvature(value) }
    }

    /// Whether some row's loss could fall for ever: that of a class, or under a log link of a zero.
    pub fn can_separate(&self) -> bool {
        let has_zeros = || self.targets.as_ref().is_some_and(|targets| targets.density(0) < 1.0);
        self.spec.loss.properties().can_separate && (self.spec.loss.link() != Link::Log || has_zeros())
    }

    /// For each output, whether its best bias is infinite, as that of a class without rows is.
    pub fn absent_outputs(&self) -> Vec<bool> {
        let has_range = !matches!(self.spec.loss.link(), Link::Identity | Link::Log);
        self.mean_targets().iter().map(|&mean| has_range && (mean == 0.0 || mean == 1.0)).collect()
    }

    /// The weighted mean of each output's target.
    pub fn mean_targets(&self) -> Vec<f64> {
        if let Some(targets) = &self.targets {
            return targets.mean.clone();
        }
        let shares = self
            .summary
            .class_totals
            .iter()
            .zip(&self.spec.class_factors)
            .map(|(a, b)| a * b / self.columns.weight);
        shares.skip(self.summary.labels.len() - self.spec.outputs).collect()
    }
}

fn non_zeros(columns: &Moments) -> f64 {
    columns.non_zeros.iter().map(|column| column.weight).sum::<f64>() / columns.weight
}

fn is_mostly_zero(columns: &Moments, summary: &DataSummary, column: usize) -> bool {
    columns.non_zeros[column].weight < MOSTLY_ZERO * columns.weight && summary.origin[column] == 0.0
}

fn deviations(columns: &Moments, summary: &DataSummary) -> Vec<f64> {
    let (mut deviations, inverse) = (columns.squares.clone(), 1.0 / columns.weight);
    vectorized!(for (deviation, (mean, origin)) in
        deviations.iter_mut().zip(columns.mean.iter().zip(&summary.origin))
    {
        let root = (*deviation * inverse).sqrt();
        *deviation = if root > f64::EPSILON * (mean + origin).abs() { root } else { 0.0 };
    });
    deviations
}

fn summary(rows: &mut dyn RowSums, settings: &Settings) -> Result<DataSummary> {
    let summary = rows.summary()?;
    let given = |class: usize| match &settings.class_weight {
        ClassWeight::Each(weights) => weights.get(class).copied().unwrap_or(1.0),
        _ => 1.0,
    };
    let mut present =
        (0..summary.class_totals.len()).filter(|&class| summary.class_totals[class] * given(class) > 0.0);
    let first = present.next().ok_or_else(|| Error::Data("the row weights are all zero".into()))?;
    // Descent from an existing model may well be shown one class at a time.
    let continues =
        settings.solver == Solver::Gd && matches!(settings.init, Init::Model(_)) && summary.labels.len() > 1;
    if !summary.labels.is_empty() && present.next().is_none() && !continues {
        return Err(Error::OneClass { class: summary.labels[first].clone() });
    }
    Ok(summary)
}

fn columns(
    rows: &mut dyn RowSums,
    summary: &DataSummary,
    loss: Loss,
    class_factors: &[f64],
) -> Result<ColumnMoments> {
    let moments = rows.moments(loss, class_factors)?;
    let (features, is_all_zero) =
        (&moments.features, loss.link() == Link::Log && moments.sizes.largest == 0.0);
    require!(!is_all_zero, "every target is 0 in the rows to fit; {} needs one above 0", loss.name());
    // Sums of a column, and its weight, must stay far from the ends of the type's range. Tiny
    // `f32` columns are no mistake, since real embeddings have dead dimensions: see `is_vanishing`.
    let (least, most) = if summary.is_f32 { (0.0, 1e30) } else { (1e-140, 1e140) };
    let inverse = 1.0 / features.weight;
    let usable = |column: usize| {
        let (mean, squares) = (features.mean[column], features.squares[column]);
        let square = mean * mean + squares * inverse;
        mean == 0.0 && squares == 0.0 || (least * least..most * most).contains(&square)
    };
    match (0..summary.features).find(|&column| !usable(column)) {
        Some(feature) => Err(Error::OutOfRange { feature }),
        None => Ok(moments),
    }
}

/// The model and its number of outputs.
fn model(summary: &DataSummary, settings: &Settings) -> Result<(Loss, usize)> {
    let classes = summary.labels.len();
    let loss = settings.model.unwrap_or(Loss::for_classes(classes));
    let name = loss.name();
    match loss.targets() {
        Targets::Real | Targets::NonNegative | Targets::Positive => {
            require!(classes == 0, "{name} needs numbers as its target, not classes")
        }
        Targets::Classes | Targets::AgainstRest => {
            require!(classes > 0, "{name} needs classes as its target; for numbers, use linear")
        }
        Targets::UnitInterval => {
            require!(
                summary.targets_in_unit_interval,
                "{name} needs classes, or targets from 0 to 1; try linear"
            )
        }
    }
    Setting::Model.expect(loss != Loss::Perceptron || settings.batch_size == Some(1), || {
        "cannot be perceptron on a cluster, a path or folds: it steps a row at a time, with no penalty; try svm".into()
    })?;
    Setting::Positive
        .expect(!settings.positive || loss.is_quadratic(), || "is only for the linear model".into())?;
    let applies = classes > 0 || settings.class_weight == ClassWeight::Equal;
    Setting::ClassWeight.expect(applies, || "needs a target of classes".into())?;
    Ok((loss, if classes == 0 { summary.target_width } else { loss.outputs(classes) }))
}
