//! Derivatives in `f64` on all the columns of data that is mostly zero.
//!
//! Centring would fill in the zeros, so these read `x − shift` as a pass does, and the caller centres
//! the result. Each is made of two products, `X w` and `Rᵀ X`, which either layout computes in one order.

use monolayer_core::order::{self, BLOCK};
use monolayer_core::tree::{Partial, Schedule, add};
use monolayer_core::{Features, Float, Loss, Product, Rows, SLACK, Scratch, Strided, Tile, vectorized};
use monolayer_sparse::{Room, Scorer, Shift, Sparse};

use super::derivatives::{self, BlockScores, Derivative, Derivatives, Request};
use super::losses::RowLosses;
use super::selected::{SelectedBlocks, Selector};
use super::spec::PassSpec;
use crate::data::{Dataset, Storage};
use crate::engine::Engine;

pub(super) struct Reader<'r, T> {
    pub data: &'r Dataset<'r>,
    pub spec: &'r PassSpec,
    pub engine: &'r Engine,
    pub values: Storage<'r, T>,
    pub sparse: Option<&'r Sparse<'r, T>>,
}

/// Working memory that lasts from one request to the next.
#[derive(Default)]
pub(super) struct Buffers {
    weights: [Scratch<f64>; 2],
    products: Room<f64>,
    selected: SelectedBlocks,
}

impl<T: Float> Reader<'_, T> {
    pub fn derivatives(
        &self,
        request: &Request,
        Buffers { weights: [first, second], products, selected }: &mut Buffers,
    ) -> Derivatives {
        let (Self { data, spec, engine, .. }, rows) = (self, self.data.selected());
        let selector = Selector { data, spec, engine, values: self.values };
        let shift = &Shift::new(if request.is_uncentred { &spec.shift } else { &[] });
        let mut products = |leaf: &Leaf| self.products(request.block_stride, shift, products, leaf);
        match &request.derivative {
            Derivative::Copy(selection) => selector.copy(selection),
            Derivative::SparseGradient => selector.gradient(selected.following(request, data), &request.at),
            Derivative::SparseHessian => {
                let scores = request.is_uncentred.then(|| self.scorer(&request.at, shift, first));
                selector.hessian(selected.following(request, data), request, scores.as_deref())
            }
            _ if !request.is_uncentred => derivatives::compute(data, rows, spec, request, engine, None),
            Derivative::Gradient => {
                let scores = self.scorer(&request.at, shift, first);
                products(&|block, residuals, out| {
                    let rows = rows.block(block);
                    residuals.copy_from_slice(&scores(rows));
                    out.value = RowLosses::new(data, spec, rows).residuals(residuals, &mut out.sums);
                })
            }
            Derivative::HessianProduct(step) => {
                let (scores, moves) =
                    (self.scorer(&request.at, shift, first), self.scorer(step, shift, second));
                products(&|block, factors, out| {
                    let rows = rows.block(block);
                    factors.copy_from_slice(&moves(rows));
                    let losses = RowLosses::new(data, spec, rows);
                    let response = losses.respond(|| scores(rows), factors);
                    (out.value, out.reach) = (response.quadratic, response.reach);
                    order::sum_columns(factors, &mut out.sums);
                })
            }
            Derivative::Combination(all) => products(&|block, factors, out| {
                factors.copy_from_slice(&all[block * BLOCK * spec.outputs..][..factors.len()]);
                order::sum_columns(factors, &mut out.sums);
            }),
            Derivative::Scores => self.per_row(&*self.scorer(&request.at, shift, first)),
            Derivative::Targets => self.per_row(&|rows| {
                let losses = RowLosses::new(data, spec, rows);
                let (targets, width) = losses.targets();
                losses
                    .weights
                    .iter()
                    .zip(targets.chunks(width))
                    .flat_map(|(weight, targets)| [weight].into_iter().chain(targets))
                    .copied()
                    .collect()
            }),
            Derivative::Hessian { .. } | Derivative::GramInBasis(_) => derivatives::compute(
                data,
                rows,
                spec,
                request,
                engine,
                Some(&*self.scorer(&request.at, shift, first)),
            ),
        }
    }

    fn per_row(&self, of_block: &BlockScores) -> Derivatives {
        let rows = self.data.selected();
        let nanoseconds =
            self.sparse.map_or(self.spec.shift.len(), |sparse| sparse.row_nanoseconds(self.spec.outputs));
        let leaf = |block, _: &mut Scratch<f64>, values: &mut Vec<f64>| *values = of_block(rows.block(block));
        let mut per_row = self.engine.threads.fold(rows.blocks(), BLOCK * nanoseconds, leaf);
        per_row.iter_mut().for_each(|value| *value += 0.0);
        Derivatives { per_row, ..Derivatives::default() }
    }

    /// A row without weight gets the scores 0, whatever it holds.
    fn scorer<'s>(
        &'s self,
        parameters: &'s [f64],
        shift: &'s Shift<f64>,
        room: &'s mut Scratch<f64>,
    ) -> Box<BlockScores<'s>> {
        let (outputs, kernel) = (self.spec.outputs, self.engine.kernels.get());
        let sparse = self.sparse.map(|sparse| {
            (&sparse.matrix, Scorer::new(parameters, outputs, shift, (sparse.level, &sparse.threads), room))
        });
        Box::new(move |rows| {
            let mut scores = vec![0.0; rows.count() * outputs];
            if let Some((matrix, scorer)) = &sparse {
                scorer.scores(matrix, rows, &mut scores);
            } else {
                let (values, scratch) = (&self.widened(rows), &mut Scratch::default());
                let features = Features { values, width: self.spec.shift.len(), shift: None };
                kernel.predict(
                    &features,
                    Loss::IDENTITY_LINK,
                    parameters,
                    Rows::Span(0, rows.count()),
                    scratch,
                    &mut scores,
                );
            }
            let rows = rows.iter().zip(scores.chunks_mut(outputs));
            rows.filter(|(row, _)| self.spec.weight(self.data, *row) == 0.0)
                .for_each(|(_, scores)| scores.fill(0.0));
            scores
        })
    }

    /// A block of dense rows as `x − shift`.
    fn widened(&self, rows: Rows) -> Vec<f64> {
        let shift = &self.spec.shift;
        let mut block = Vec::with_capacity(rows.count() * shift.len() + SLACK);
        vectorized!(for row in rows.iter() {
            block.extend(
                self.values.part(row, 0..shift.len()).iter().zip(shift).map(|(x, shift)| x.widen() - shift),
            );
        });
        block.extend([0.0; SLACK]);
        block
    }

    /// `Rᵀ (X − shift)` and then the biases' sums, over the blocks whose index is a multiple of `stride`.
    fn products(&self, stride: usize, shift: &Shift<f64>, room: &mut Room<f64>, leaf: &Leaf) -> Derivatives {
        let (rows, outputs, width) = (self.data.selected(), self.spec.outputs, self.spec.shift.len());
        let block = |index: usize, factors: &mut [f64]| {
            let mut sums = Derivatives { sums: vec![0.0; outputs], ..Derivatives::default() };
            // The stride is a power of two, so blocks of zeros leave the tree of the others as it is.
            if index.is_multiple_of(stride) {
                leaf(index, factors, &mut sums)
            } else {
                factors.fill(0.0)
            }
            sums
        };
        let mut total = Products::default();
        if let Some(sparse) = self.sparse {
            total.others = sparse.products((rows, shift), outputs, room, &mut total.weights, block);
        } else {
            let kernel = self.engine.kernels.get();
            let leaf = |index: usize, scratch: &mut Scratch<f64>, total: &mut Products| {
                let rows = rows.block(index * stride);
                let [factors] = scratch.parts([rows.count() * outputs]);
                total.others = block(index * stride, factors);
                total.weights.resize(outputs * width, 0.0);
                let left = Strided { values: factors, row_stride: 1, column_stride: outputs };
                let right = Tile { values: &self.widened(rows), stride: width };
                let product = Product { left, right, rows: outputs, columns: width, depth: rows.count() };
                kernel.product(product, &mut total.weights, width);
            };
            total = self.engine.threads.fold(rows.blocks().div_ceil(stride), BLOCK * width, leaf);
        }
        total.weights.append(&mut total.others.sums);
        // Adding 0 turns −0 into +0.
        total.weights.iter_mut().for_each(|sum| *sum += 0.0);
        Derivatives { sums: total.weights, ..total.others }
    }
}

/// Given its index, writes a block's part of `R`, and its sums other than the product.
type Leaf<'a> = dyn Fn(usize, &mut [f64], &mut Derivatives) + Sync + 'a;

#[derive(Default)]
struct Products {
    weights: Vec<f64>,
    others: Derivatives,
}

impl Partial for Products {
    fn merge(&mut self, right: &Self) {
        add(&mut self.weights, &right.weights);
        self.others.merge(&right.others);
    }
}
