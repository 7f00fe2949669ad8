//! Features with their targets and weights, borrowed from the caller.

use monolayer_core::{Link, Loss, Rows, Targets};

use super::matrix::Matrix;
use crate::error::{Error, Result, require};
use crate::label::Label;

/// What each row should predict.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// One class per row.
    Classes {
        /// Each row's index into `labels`.
        codes: &'a [u32],
        /// The classes, sorted.
        labels: &'a [Label],
    },
    /// Numbers. For the sigmoid models they must be between 0 and 1, and under a log link not negative.
    Values {
        /// `width` numbers per row.
        values: &'a [f64],
        /// How many outputs the model has.
        width: usize,
    },
}

/// Features and targets.
#[derive(Clone, Copy, Debug)]
pub struct Dataset<'a> {
    /// The features, which are never copied.
    pub matrix: Matrix<'a>,
    /// A target for every row of the matrix.
    pub target: Target<'a>,
    /// A weight of at least 0 for every row of the matrix; 1 if absent.
    pub weights: Option<&'a [f64]>,
    /// The rows to use, in order; all if absent. The result is that of a matrix of just these.
    pub rows: Option<&'a [u32]>,
}

impl<'a> Dataset<'a> {
    /// The most rows of a matrix.
    pub const MOST_ROWS: usize = u32::MAX as usize;
    /// The most classes or outputs.
    pub const MOST_OUTPUTS: usize = 1 << 20;

    /// All rows, with equal weights.
    pub fn new(matrix: Matrix<'a>, target: Target<'a>) -> Self {
        Self { matrix, target, weights: None, rows: None }
    }

    pub(crate) fn selected(&self) -> Rows<'a> {
        self.rows.map_or(Rows::Span(0, self.matrix.rows()), Rows::Picked)
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// A row's class; 0 for a target of values.
    pub(crate) fn class(&self, row: usize) -> usize {
        match self.target {
            Target::Classes { codes, .. } => codes[row] as usize,
            Target::Values { .. } => 0,
        }
    }

    /// A row's first target value, or its class.
    pub(crate) fn first_target(&self, row: usize) -> f64 {
        match self.target {
            Target::Classes { codes, .. } => codes[row].into(),
            Target::Values { values, width } => values[row * width],
        }
    }

    /// Checks, after [`Self::check`], that the offsets suit `loss`, and under a log link the targets.
    pub(crate) fn check_targets(&self, loss: Loss, first_row: usize) -> Result<()> {
        let (name, rows) = (loss.properties().name, self.selected());
        let outputs = match self.target {
            Target::Classes { labels, .. } => loss.outputs(labels.len()),
            Target::Values { width, .. } => width,
        };
        self.matrix.check_offsets(rows, (loss.link(), outputs), first_row)?;
        let (Link::Log, Target::Values { values, .. }) = (loss.link(), self.target) else { return Ok(()) };
        require!(outputs == 1, "{name} takes one target, not {outputs}");
        // Only Poisson's loss can do without the logarithm of a tiny target.
        let (least, most) = if self.matrix.is_f32() { (1e-37, 1e30) } else { (1e-307, 1e140) };
        let range = if loss == Loss::Poisson { 0.0..=most } else { least..=most };
        let takes_zero = loss.targets() == Targets::NonNegative;
        let is_valid = |y: f64| range.contains(&y) || y == 0.0 && takes_zero;
        let Some(row) = rows.iter().find(|&row| !is_valid(values[row]) && self.weight(row) > 0.0) else {
            return Ok(());
        };
        let rule = match values[row] {
            0.0 => format!("{name} needs targets above 0; tweedie takes zeros too"),
            ..0.0 => format!("{name} needs targets {}", if takes_zero { "of at least 0" } else { "above 0" }),
            _ => "it is too large or too small to compute with; change its units".into(),
        };
        Err(Error::InvalidValue { what: "target", row: first_row + row, value: values[row], rule })
    }

    /// Checks all but the matrix, which the first pass over it checks. Messages count from `first_row`.
    pub(crate) fn check(&self, first_row: usize) -> Result<()> {
        let (count, rows) = (self.matrix.rows(), self.selected());
        let place = |row: usize| first_row + row + 1;
        require!(rows.count() > 0, "there are no rows");
        require!(count <= Self::MOST_ROWS, "{count} rows are more than the limit of {}", Self::MOST_ROWS);
        if let Some(row) = self.rows.and_then(|rows| rows.iter().find(|&&row| row as usize >= count)) {
            return Err(Error::Data(format!("row {} was asked for, of {count}", place(*row as usize))));
        }
        let (outputs, width, length) = match self.target {
            Target::Classes { codes, labels } => (labels.len(), 1, codes.len()),
            Target::Values { values, width } => (width, width, values.len()),
        };
        let most = Self::MOST_OUTPUTS;
        require!(
            (1..=most).contains(&outputs),
            "there are {outputs} classes or outputs; 1 to {most} are allowed"
        );
        require!(length == count * width, "there are {count} rows but {} targets", length / width);
        match self.target {
            Target::Classes { codes, .. } => {
                if let Some(row) = rows.iter().find(|&row| codes[row] as usize >= outputs) {
                    let code = codes[row];
                    return Err(Error::Data(format!(
                        "row {} has class code {code}, of {outputs}",
                        place(row)
                    )));
                }
            }
            Target::Values { values, .. } => {
                for row in rows.iter() {
                    for value in &values[row * width..][..width] {
                        require!(
                            value.is_finite(),
                            "the target of row {} is {value}; it must be finite",
                            place(row)
                        );
                    }
                }
            }
        }
        if let Some(weights) = self.weights {
            require!(weights.len() == count, "there are {count} rows but {} row weights", weights.len());
            for row in rows.iter() {
                let (weight, usable) = (weights[row], weights[row].is_finite() && weights[row] >= 0.0);
                require!(
                    usable,
                    "the weight of row {} is {weight}; it must be finite and not negative",
                    place(row)
                );
            }
        }
        Ok(())
    }
}
