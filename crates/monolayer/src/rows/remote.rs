//! Fitting rows that live on other machines.
//!
//! A solver asks for sums over the rows, or for wide data the rows themselves. Here its requests become [`Question`]s to a [`Source`],
//! so the same solver serves a matrix in memory and one spread over a cluster. To spread one:
//!
//! 1. Cut the rows into pieces of `256 × 2ʲ`, one `j` for all; the last piece may be shorter.
//! 2. Put each question to the [`shard`] of every piece. A question carries all that is needed to
//!    answer it, so a shard may be made anew, or on another machine, at any time.
//! 3. Add the answers with [`Answer::total`]: all at once, or first in aligned groups of `2ⁱ`.
//!
//! Each piece is then a node of the block tree, and [`fit_source`](crate::fit_source) returns the
//! very model that [`fit`](crate::fit) would. Questions and answers need a self-describing format
//! that keeps floats whole, such as CBOR or MessagePack.

use std::sync::Arc;

use monolayer_core::hardware::StandardFloats;
pub use monolayer_core::order::BLOCK;
use monolayer_core::tree::{Partial, Tree, add};
pub use monolayer_core::tree::{cover, sibling};
use monolayer_core::{Loss, Sums, Want, gram};
use serde::{Deserialize, Serialize};

use super::derivatives::{self, Derivatives};
use super::gathered::Gathered;
use super::local::{InMemory, open};
use super::spec::PassSpec;
use super::sums::{ColumnMoments, DataSummary, RowSums};
use crate::data::Dataset;
use crate::engine::{BackendChoice, Engine};
use crate::error::{Error, Result};

/// Rows that can answer a solver's questions.
pub trait Source {
    /// The answer for all the rows.
    fn ask(&mut self, question: &Question) -> Result<Answer>;
}

/// The source for some rows in memory, the first of which is row `first_row` of the whole.
pub fn shard<'a>(
    data: &Dataset<'a>,
    first_row: usize,
    backend: BackendChoice,
    threads: Option<usize>,
) -> Result<Box<dyn Source + 'a>> {
    let is_f32 = data.matrix.is_f32();
    Ok(Box::new(Shard {
        rows: open(data, first_row, Engine::for_matrix(&data.matrix, backend, threads)?)?,
        first_row,
        is_f32,
    }))
}

/// A request for sums over the rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question(Request);

/// The sums of some consecutive rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer(Reply);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Request {
    Summary,
    Moments {
        #[serde(flatten)]
        loss: Loss,
        class_factors: Vec<f64>,
    },
    Pass(Arc<PassSpec>, Vec<f64>, Want),
    Gram(Arc<PassSpec>, gram::Request),
    Derivatives(Arc<PassSpec>, derivatives::Request),
    Rows,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
enum Reply {
    /// The piece has no sampled block.
    #[default]
    Nothing,
    Summary(DataSummary, BackendChoice),
    Moments(ColumnMoments),
    Pass {
        sums: Sums<f64>,
        in_f32: bool,
        backend: BackendChoice,
    },
    Gram {
        triangle: Vec<f64>,
        in_f32: bool,
    },
    Derivatives(Derivatives),
    Rows(Gathered),
    /// Two pieces were not of one kind.
    Mismatch,
}

/// A worker's side: one piece of the rows.
struct Shard<'a> {
    rows: Box<dyn InMemory + 'a>,
    first_row: usize,
    is_f32: bool,
}

impl Source for Shard<'_> {
    fn ask(&mut self, question: &Question) -> Result<Answer> {
        let (_floats, Self { rows, first_row, is_f32 }) = (StandardFloats::enter(), self);
        let is_sampled = |block_stride: usize| (*first_row / BLOCK).is_multiple_of(block_stride);
        Ok(Answer(match &question.0 {
            Request::Summary => Reply::Summary(rows.summary()?, rows.backend()),
            Request::Moments { loss, class_factors } => Reply::Moments(rows.moments(*loss, class_factors)?),
            Request::Pass(spec, parameters, want) => Reply::Pass {
                sums: rows.pass(spec, parameters.clone(), *want)?,
                in_f32: *is_f32,
                backend: rows.backend(),
            },
            Request::Derivatives(_, request) if !is_sampled(request.block_stride) => Reply::Nothing,
            Request::Derivatives(spec, request) => {
                Reply::Derivatives(rows.derivatives(spec, request.clone())?)
            }
            Request::Rows => Reply::Rows(Gathered::new(&rows.gather()?.0)),
            Request::Gram(_, request) if !is_sampled(request.block_stride) => Reply::Nothing,
            Request::Gram(spec, request) => {
                Reply::Gram { triangle: rows.gram(spec, request)?, in_f32: *is_f32 && !request.in_f64 }
            }
        }))
    }
}

/// The solver's side: all the pieces.
pub(crate) struct RemoteRows<'a> {
    source: &'a mut dyn Source,
    backend: BackendChoice,
    gathered: Option<Gathered>,
}

impl<'a> RemoteRows<'a> {
    pub fn new(source: &'a mut dyn Source) -> Self {
        Self { source, backend: BackendChoice::Auto, gathered: None }
    }
}

/// Puts a request to the source, and takes its reply apart.
macro_rules! ask {
    ($rows:expr, $request:expr, $reply:pat => $result:expr) => {
        match $rows.source.ask(&Question($request))?.0 {
            $reply => Ok($result),
            Reply::Mismatch => {
                Err(Error::Pieces("they differ in width, float type, origin, offsets or classes"))
            }
            _ => Err(Error::Pieces("the answer is to another question than the one asked")),
        }
    };
}

impl RowSums for RemoteRows<'_> {
    fn summary(&mut self) -> Result<DataSummary> {
        ask!(self, Request::Summary, Reply::Summary(summary, backend) => {
            self.backend = backend;
            summary
        })
    }

    fn moments(&mut self, loss: Loss, class_factors: &[f64]) -> Result<ColumnMoments> {
        let request = Request::Moments { loss, class_factors: class_factors.to_vec() };
        ask!(self, request, Reply::Moments(moments) => moments)
    }

    fn pass(&mut self, spec: &Arc<PassSpec>, parameters: Vec<f64>, want: Want) -> Result<Sums<f64>> {
        let request = Request::Pass(spec.clone(), parameters, want);
        ask!(self, request, Reply::Pass { sums, backend, .. } => {
            self.backend = backend;
            sums
        })
    }

    fn gram(&mut self, spec: &Arc<PassSpec>, request: &gram::Request) -> Result<Vec<f64>> {
        ask!(self, Request::Gram(spec.clone(), request.clone()), Reply::Gram { triangle, .. } => triangle)
    }

    fn derivatives(&mut self, spec: &Arc<PassSpec>, request: derivatives::Request) -> Result<Derivatives> {
        ask!(self, Request::Derivatives(spec.clone(), request), Reply::Derivatives(derivatives) => derivatives)
    }

    fn gather(&mut self) -> Result<(Dataset<'_>, Engine)> {
        let gathered = match self.gathered.take() {
            Some(gathered) => gathered,
            None => ask!(self, Request::Rows, Reply::Rows(gathered) => gathered)?,
        };
        Ok((self.gathered.insert(gathered).dataset()?, Engine::new(BackendChoice::Auto, None)?))
    }

    fn backend(&self) -> BackendChoice {
        self.backend
    }
}

impl Answer {
    /// The answer for consecutive pieces together, added in tree order.
    pub fn total(mut answers: Vec<Self>) -> Self {
        let mut total = Self::default();
        if !answers.is_empty() {
            Tree::default().fold(0..answers.len(), &mut total, |index, leaf| {
                *leaf = std::mem::take(&mut answers[index])
            });
        }
        total
    }
}

impl Partial for Answer {
    fn merge(&mut self, right: &Self) {
        if merge(&mut self.0, &right.0).is_none() {
            self.0 = Reply::Mismatch;
        }
    }
}

/// Fails unless both are replies of one kind and shape.
fn merge(left: &mut Reply, right: &Reply) -> Option<()> {
    match (&mut *left, right) {
        (_, Reply::Nothing) => Some(()),
        (Reply::Nothing, _) => {
            left.clone_from(right);
            Some(())
        }
        (Reply::Summary(left, _), Reply::Summary(right, _)) => {
            let is_alike = (left.is_f32, left.has_offsets, left.target_width, &left.origin, &left.labels)
                == (right.is_f32, right.has_offsets, right.target_width, &right.origin, &right.labels);
            left.rows += right.rows;
            left.targets_in_unit_interval &= right.targets_in_unit_interval;
            add_widened(&mut left.class_totals, &right.class_totals, false).filter(|()| is_alike)
        }
        (Reply::Moments(left), Reply::Moments(right)) => {
            let widths =
                |all: &ColumnMoments| (all.features.mean.len(), all.targets.as_ref().map(|y| y.mean.len()));
            (widths(left) == widths(right)).then(|| {
                left.features.merge(&right.features);
                left.sizes.merge(&right.sizes);
                left.targets.iter_mut().zip(&right.targets).for_each(|(left, right)| left.merge(right));
            })
        }
        (Reply::Pass { sums, in_f32, .. }, Reply::Pass { sums: right, .. }) => {
            sums.loss += right.loss;
            add_widened(&mut sums.gradient, &right.gradient, *in_f32)
        }
        (Reply::Gram { triangle, in_f32 }, Reply::Gram { triangle: right, .. }) => {
            add_widened(triangle, right, *in_f32)
        }
        (Reply::Derivatives(left), Reply::Derivatives(right)) => {
            (left.sums.len() == right.sums.len()).then(|| left.merge(right))
        }
        (Reply::Rows(left), Reply::Rows(right)) => (left.width == right.width).then(|| left.append(right)),
        _ => None,
    }
}

/// An `f64` has over twice the digits of an `f32`, so rounding twice equals adding in `f32`.
fn add_widened(sums: &mut [f64], right: &[f64], in_f32: bool) -> Option<()> {
    (sums.len() == right.len()).then(|| {
        add(sums, right);
        if in_f32 {
            sums.iter_mut().for_each(|sum| *sum = f64::from(*sum as f32));
        }
    })
}
