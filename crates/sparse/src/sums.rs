//! Sums down the columns of a sparse matrix, in the order of the block tree, on threads.

use std::sync::{Arc, Mutex, PoisonError};

use monolayer_core::order::{BLOCK, add_scaled};
use monolayer_core::tree::{Partial, Schedule, Totals, Tree, add};
use monolayer_core::{Float, Level, Moments, NonZeros, Rows, Running, Scratch, Spread, vectorized};
use monolayer_parallel::Threads;

use crate::compressed::Compressed;
use crate::plan::Plan;

use crate::shift::{Shift, convert};
use crate::tile::{PANEL, Tile};

/// Outputs whose products are summed together. It changes no bit.
const LANES: usize = 8;

/// A matrix with the threads that work on it. Clones share the plan of the rows last summed.
#[derive(Clone)]
pub struct Sparse<'a, T> {
    /// The matrix.
    pub matrix: Compressed<'a, T>,
    /// The instruction set.
    pub level: Level,
    /// The threads.
    pub threads: Threads,
    /// Whether sums of one output follow a plan. If a block has more entries than the matrix has columns,
    /// a whole gradient for each block is quicker. It changes no bit.
    pub is_planned: bool,
    plan: Arc<Mutex<Option<Arc<Plan<T>>>>>,
}

/// Working memory that is worth keeping from one product to the next.
#[derive(Default)]
pub struct Room<U> {
    factors: Scratch<U>,
    workers: Vec<Scratch<U>>,
}

impl<'a, T: Float> Sparse<'a, T> {
    /// The plan is made when a sum first needs it.
    pub fn new(matrix: Compressed<'a, T>, level: Level, threads: Threads) -> Self {
        let is_planned = matrix.width() > BLOCK * matrix.entries_per_row() / 2;
        Self { matrix, level, threads, is_planned, plan: Arc::default() }
    }

    fn plan(&self, rows: Rows) -> Arc<Plan<T>> {
        let mut kept = self.plan.lock().unwrap_or_else(PoisonError::into_inner);
        kept.take_if(|plan| !plan.is_for(rows));
        kept.get_or_insert_with(|| Arc::new(Plan::new(&self.matrix, rows, &self.threads))).clone()
    }

    /// Roughly how long one product takes over a row.
    pub fn row_nanoseconds(&self, outputs: usize) -> usize {
        (self.matrix.entries_per_row() + 8) * (1 + outputs / 4)
    }

    /// The statistics of one or more `rows`.
    pub fn moments(&self, weights: Option<&[T]>, rows: Rows) -> Moments {
        if !self.is_planned {
            return self.moments_by_blocks(weights, rows);
        }
        let (plan, mut total) = (self.plan(rows), NonZeros::default());
        let useful = self.threads.useful(rows.count().min(PANEL) * self.row_nanoseconds(8));
        let mut workers = vec![Default::default(); useful];
        Tree::default().fold(0..plan.panels.len(), &mut total, |index, sums| {
            let rows = rows.part(index * PANEL, PANEL).iter();
            let weights: Vec<f64> =
                rows.map(|row| weights.map_or(1.0, |weights| weights[row].widen())).collect();
            let mut weight = NonZeros::default();
            Tree::default().fold(0..weights.len().div_ceil(BLOCK), &mut weight, |block, sums| {
                sums.weight =
                    weights[block * BLOCK..].iter().take(BLOCK).fold(0.0, |sum, weight| sum + weight);
            });
            sums.weight = weight.weight;
            sums.columns.resize(self.matrix.width(), Spread::default());
            let mut rest = &mut sums.columns[..];
            let tiles = plan.panels[index].iter().map(|tile| (tile, take(&mut rest, tile.columns.len())));
            self.threads.deal(&mut workers, tiles, |room, (tile, out)| {
                vectorized!(self.level, _ => tile.spreads(&weights, room, out));
            });
        });
        total.into()
    }

    /// `Rᵀ (X − shift)` over one or more `rows`: overwrites the start of `out` with a row of sums for
    /// each output. Given its index, `leaf` writes a block's part of `R`, a row of `outputs` factors for each of its
    /// rows. Whatever else it sums is added in the tree, and returned.
    pub fn products<U: Float, P: Partial>(
        &self,
        (rows, shift): (Rows, &Shift<U>),
        outputs: usize,
        room: &mut Room<U>,
        out: &mut Vec<U>,
        leaf: impl Fn(usize, &mut [U]) -> P + Sync,
    ) -> P {
        if !self.is_planned && outputs == 1 {
            return self.products_by_blocks((rows, shift), out, leaf);
        }
        let (plan, width) = (self.plan(rows), self.matrix.width());
        let padded = if outputs == 1 { 1 } else { outputs.next_multiple_of(LANES) };
        let useful = self.threads.useful(rows.count().min(PANEL) * self.row_nanoseconds(outputs));
        room.workers.resize_with(useful, Scratch::default);
        let mut total = WithProducts(P::default(), std::mem::take(out));
        Tree::default().fold(0..plan.panels.len(), &mut total, |index, WithProducts(sums, products)| {
            let rows = rows.part(index * PANEL, PANEL);
            let [factors] = room.factors.parts([rows.count() * padded]);
            let mut leaves: Vec<P> = (0..rows.blocks()).map(|_| P::default()).collect();
            let blocks = factors.chunks_mut(BLOCK * padded).zip(&mut leaves).enumerate();
            self.threads.deal(&mut room.workers, blocks, |_, (block, (factors, sums))| {
                *sums = leaf(
                    index * (PANEL / BLOCK) + block,
                    &mut factors[..rows.block(block).count() * outputs],
                );
                if padded > outputs {
                    spread_out(factors, outputs, padded);
                }
            });
            Tree::default()
                .fold(0..leaves.len(), sums, |block, sums| *sums = std::mem::take(&mut leaves[block]));

            products.reserve_exact((outputs * (width + 1)).saturating_sub(products.len()));
            products.resize(outputs * width, U::ZERO);
            let mut lines: Vec<&mut [U]> = products.chunks_mut(width).collect();
            let tiles = plan.panels[index].iter().map(|tile| {
                (tile, lines.iter_mut().map(|line| take(line, tile.columns.len())).collect::<Vec<_>>())
            });
            self.threads.deal(&mut room.workers, tiles, |slots, (tile, mut out)| match outputs {
                1 => vectorized!(self.level, _ => tile_products::<T, U, 1>(tile, factors, slots, &mut out)),
                _ => {
                    vectorized!(self.level, _ => tile_products::<T, U, LANES>(tile, factors, slots, &mut out))
                }
            });
            if !shift.0.is_empty() {
                self.shifted_products((rows, shift), factors, outputs, products);
            }
        });
        *out = total.1;
        total.0
    }

    fn moments_by_blocks(&self, weights: Option<&[T]>, rows: Rows) -> Moments {
        let leaf = |block: usize, _: &mut Scratch<T>, sums: &mut NonZeros| {
            let mut running = vec![Running::default(); self.matrix.width()];
            (sums.weight, sums.columns) = (0.0, vec![Spread::default(); running.len()]);
            vectorized!(self.level, _ => {
                for row in rows.block(block).iter() {
                    let weight = weights.map_or(1.0, |weights| weights[row].widen());
                    sums.weight += weight;
                    self.matrix.for_each(
                        self.matrix.span(row),
                        #[inline(always)]
                        |column, value| match weight > 0.0 {
                            true => running[column].add(value.widen(), weight),
                            false => running[column].check(value.widen()),
                        },
                    );
                }
                sums.columns.iter_mut().zip(&running).for_each(|(spread, running)| *spread = running.finish());
            });
        };
        self.threads.fold(rows.blocks(), BLOCK * self.row_nanoseconds(8), leaf).into()
    }

    fn products_by_blocks<U: Float, P: Partial>(
        &self,
        (rows, shift): (Rows, &Shift<U>),
        out: &mut Vec<U>,
        leaf: impl Fn(usize, &mut [U]) -> P + Sync,
    ) -> P {
        let block = |index: usize,
                     scratch: &mut Scratch<U>,
                     WithProducts(sums, products): &mut WithProducts<P, U>| {
            let [factors] = scratch.parts([rows.block(index).count()]);
            *sums = leaf(index, factors);
            products.clear();
            products.resize(self.matrix.width(), U::ZERO);
            // A sample leaves whole blocks out.
            if factors.iter().any(|&factor| factor != U::ZERO) {
                self.add_rows((rows.block(index), shift), factors, products);
            }
        };
        let WithProducts(sums, products) =
            self.threads.fold(rows.blocks(), BLOCK * self.row_nanoseconds(1), block);
        *out = products;
        sums
    }

    fn add_rows<U: Float>(&self, (rows, shift): (Rows, &Shift<U>), factors: &[U], sums: &mut [U]) {
        vectorized!(self.level, _ => for (row, &factor) in rows.iter().zip(factors) {
            shift.for_each(
                &self.matrix,
                row,
                #[inline(always)]
                |column, value| sums[column] = factor.fma(value, sums[column]),
            );
        });
    }

    /// Overwrites the products of the shifted columns, which have a term in every row.
    fn shifted_products<U: Float>(
        &self,
        (rows, Shift(shift)): (Rows, &Shift<U>),
        factors: &[U],
        outputs: usize,
        out: &mut [U],
    ) {
        let padded = factors.len() / rows.count();
        let leaf = |block: usize, scratch: &mut Scratch<U>, Totals(sums): &mut Totals<U>| {
            let [x] = scratch.parts([shift.len()]);
            *sums = vec![U::ZERO; outputs * shift.len()];
            let factors = factors[block * BLOCK * padded..].chunks(padded);
            vectorized!(self.level, _ => for (row, factors) in rows.block(block).iter().zip(factors) {
                for (x, &(column, shift)) in x.iter_mut().zip(shift) {
                    *x = convert::<T, U>(self.matrix.at(row, column)) - shift;
                }
                for (sums, &factor) in sums.chunks_mut(shift.len()).zip(factors) {
                    add_scaled(sums, factor, x);
                }
            });
        };
        let Totals(sums) = self.threads.fold(rows.blocks(), BLOCK * shift.len() * (8 + outputs), leaf);
        for (out, sums) in out.chunks_mut(self.matrix.width()).zip(sums.chunks(shift.len())) {
            shift.iter().zip(sums).for_each(|(&(column, _), &sum)| out[column] = sum);
        }
    }
}

#[inline(always)]
fn tile_products<T: Float, U: Float, const L: usize>(
    tile: &Tile<T>,
    factors: &[U],
    slots: &mut Scratch<U>,
    out: &mut [&mut [U]],
) {
    let [slots] = slots.parts([tile.slots() * L]);
    let groups = if L == 1 { 1 } else { out.len().div_ceil(L) };
    for (group, out) in out.chunks_mut(L).enumerate() {
        let sums = tile.products(&factors.as_chunks::<L>().0[group..], groups, slots.as_chunks_mut().0);
        for (lane, out) in (0..L).zip(out) {
            out.iter_mut().zip(sums).for_each(|(out, sums)| *out = sums[lane]);
        }
    }
}

/// Moves rows of `width` values apart, to fill `padded` each.
fn spread_out<U: Float>(values: &mut [U], width: usize, padded: usize) {
    for row in (0..values.len() / padded).rev() {
        values.copy_within(row * width..(row + 1) * width, row * padded);
        values[row * padded..][width..padded].fill(U::ZERO);
    }
}

fn take<'s, V>(rest: &mut &'s mut [V], count: usize) -> &'s mut [V] {
    rest.split_off_mut(..count).expect("the tiles cover the columns")
}

#[derive(Default)]
struct WithProducts<P, U>(P, Vec<U>);

impl<P: Partial, U: Float> Partial for WithProducts<P, U> {
    fn merge(&mut self, right: &Self) {
        self.0.merge(&right.0);
        add(&mut self.1, &right.1);
    }
}
