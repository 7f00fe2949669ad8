//! Telling the caller how a fit goes, and letting it cancel.

use std::ops::ControlFlow;

use crate::error::{Error, Result};

/// How far a fit has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Passes over the data so far.
    pub passes: usize,
    /// The latest objective; NaN before the first.
    pub objective: f64,
    /// The share of the work that is done, where that is known.
    pub done: Option<f64>,
}

/// Called on the caller's thread after every pass. `Break` ends the fit with [`Error::Cancelled`].
pub type Observer<'a> = dyn FnMut(Progress) -> ControlFlow<()> + 'a;

/// Counts the passes of a whole fit, and tells the caller.
pub(crate) struct Monitor<'a, 'o> {
    pub observer: &'a mut Observer<'o>,
    pub progress: Progress,
}

impl<'a, 'o> Monitor<'a, 'o> {
    pub fn new(observer: &'a mut Observer<'o>) -> Self {
        Self { observer, progress: Progress { passes: 0, objective: f64::NAN, done: None } }
    }

    pub fn report(&mut self) -> Result<()> {
        match (self.observer)(self.progress) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Cancelled),
        }
    }
}
