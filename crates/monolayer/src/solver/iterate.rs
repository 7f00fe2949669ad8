//! A point, and what one pass says about it.

use super::rounding::Rounding;
use crate::error::Result;
use crate::problem::{Objective, Penalty};

#[derive(Clone)]
pub(super) struct Iterate {
    pub point: Vec<f64>,
    /// The mean loss.
    pub loss: f64,
    /// The objective: that plus the penalty.
    pub value: f64,
    /// Of the loss and the L2 penalty.
    pub gradient: Vec<f64>,
    pub rounding: Rounding,
}

impl Iterate {
    pub fn new(objective: &mut Objective, point: Vec<f64>) -> Result<Self> {
        let mut gradient = vec![0.0; point.len()];
        let loss = objective.evaluate(&point, &mut gradient)?;
        Ok(Self::known(objective, point, loss, gradient))
    }

    pub fn known(objective: &Objective, point: Vec<f64>, loss: f64, gradient: Vec<f64>) -> Self {
        let value = loss + objective.penalty_at(&point);
        Self { rounding: Rounding::at(objective, &point, loss, value), point, loss, value, gradient }
    }

    /// The same point under the objective's new penalty, without a pass.
    pub fn change_penalty(&mut self, objective: &Objective, old: Penalty) {
        objective.add_l2_gradient(objective.penalty.l2 - old.l2, &self.point, &mut self.gradient);
        self.value = self.loss + objective.penalty_at(&self.point);
    }

    /// Goes over to passes in `f64` on centred rows. False if they already are.
    pub fn widen(&mut self, objective: &mut Objective) -> Result<bool> {
        if std::mem::replace(&mut objective.is_widened, true) {
            return Ok(false);
        }
        *self = Self::new(objective, std::mem::take(&mut self.point))?;
        Ok(true)
    }
}
