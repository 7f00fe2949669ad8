//! Minimising a convex quadratic plus an L1 penalty, exactly.
//!
//! ```text
//! repeat:
//!     coordinate descent with covariance updates, until the signs settle       (Friedman et al. 2010)
//!     bring the Cholesky factor of the non-zero entries up to date
//!     Newton steps on those, each cut short where an entry reaches zero        (Lee et al. 2007)
//! until no zero entry breaks its optimality condition
//! ```
//!
//! Coordinate descent finds most of the support cheaply, but crawls when columns are correlated or
//! the support is nearly as large as the rank. The active-set steps do not care about either.

use std::sync::Arc;

use monolayer_core::order::{add_scaled, dot};
use monolayer_core::{Kernel, shrink, vectorized};

use crate::active_factor::ActiveFactor;
use crate::cholesky::Cholesky;
use crate::symmetric::Symmetric;

/// A column with a smaller pivot than this share of its diagonal entry depends on the others.
const LEAST_PIVOT: f64 = 1e-13;
/// Each round lowers the objective, so only rounding could make them go on.
const MOST_ROUNDS: usize = 1000;

/// The function `½ xᵀ (H + diag(l2)) x + cᵀ x + Σ l1ⱼ |xⱼ|`. `c` follows from the gradient at the start.
#[derive(Clone, Copy)]
pub struct L1Program<'a> {
    /// Positive semi-definite.
    pub hessian: &'a Symmetric,
    /// Added to its diagonal.
    pub l2: &'a [f64],
    /// The weight on each entry's absolute value.
    pub l1: &'a [f64],
    /// From this entry on, none may be negative.
    pub positive_from: usize,
    /// A zero entry stays so unless its gradient exceeds its `l1` by more than this, which is rounding.
    pub slack: f64,
}

impl L1Program<'_> {
    #[inline(always)]
    fn curvature(&self, entry: usize) -> f64 {
        self.hessian.diagonal(entry) + self.l2[entry]
    }

    /// Whether the objective has a kink or a wall where this entry is zero.
    #[inline(always)]
    fn stops_at_zero(&self, entry: usize) -> bool {
        self.l1[entry] > 0.0 || entry >= self.positive_from
    }

    #[inline(always)]
    fn move_to(&self, entry: usize, value: f64, x: &mut [f64], gradient: &mut [f64]) {
        let step = value - std::mem::replace(&mut x[entry], value);
        add_scaled(gradient, step, self.hessian.row(entry));
        gradient[entry] += step * self.l2[entry];
    }

    /// One cycle of coordinate descent, over all entries or only those that are zero. Returns how
    /// many changed their sign, and twice the least that the objective fell by.
    pub fn sweep(&self, x: &mut [f64], gradient: &mut [f64], only_zeros: bool) -> (usize, f64) {
        let (mut changes, mut descent) = (0, 0.0);
        vectorized!(for entry in 0..x.len() {
            let (old, slope, is_positive) = (x[entry], gradient[entry], entry >= self.positive_from);
            let pull = if is_positive { -slope } else { slope.abs() };
            if if old == 0.0 { pull <= self.l1[entry] + self.slack } else { only_zeros } {
                continue;
            }
            let curvature = self.curvature(entry);
            if curvature > 0.0 {
                let new = shrink(old - slope / curvature, self.l1[entry] / curvature);
                let new = if is_positive { new.max(0.0) } else { new };
                changes += usize::from((old > 0.0, old < 0.0) != (new > 0.0, new < 0.0));
                descent += curvature * (new - old) * (new - old);
                self.move_to(entry, new, x, gradient);
            }
        });
        (changes, descent)
    }

    /// Coordinate descent alone, until a sweep gains under `share` of the total, or for `most_sweeps`.
    pub fn descend(&self, x: &mut [f64], gradient: &mut [f64], share: f64, most_sweeps: usize) {
        let mut total = 0.0;
        for _ in 0..most_sweeps {
            let (_, descent) = self.sweep(x, gradient, false);
            total += descent;
            if descent <= share * total {
                return;
            }
        }
    }

    /// How far along `step` the first of `entries` reaches zero, and its position.
    fn first_zero(&self, entries: &[usize], x: &[f64], step: &[f64]) -> Option<(f64, usize)> {
        let crossings = entries.iter().zip(step).enumerate();
        crossings
            .filter(|&(_, (&entry, step))| {
                self.stops_at_zero(entry) && x[entry] * step.signum() <= 0.0 && *step != 0.0
            })
            .map(|(position, (&entry, step))| ((x[entry] / step).abs(), position))
            .min_by(|a, b| a.0.total_cmp(&b.0))
    }
}

/// Keeps its factor from one program to the next, as a path of penalties wants.
pub struct L1Solver {
    kernel: Arc<dyn Kernel<f64>>,
    factor: ActiveFactor,
}

impl L1Solver {
    /// A solver whose factorisations run on `kernel`.
    pub fn new(kernel: Arc<dyn Kernel<f64>>) -> Self {
        Self { kernel, factor: ActiveFactor::default() }
    }

    /// Must be called when `l2` or an existing entry of the Hessian has changed.
    pub fn forget(&mut self) {
        self.factor.members.clear();
    }

    /// Moves `x` to the minimum. `gradient` is that of the quadratic at `x`, before and after.
    pub fn minimise(&mut self, program: &L1Program, x: &mut [f64], gradient: &mut [f64]) {
        for round in 0..MOST_ROUNDS {
            let (mut changes, _) = program.sweep(x, gradient, round > 0);
            if round > 0 && changes == 0 {
                return;
            }
            // A sweep costs about what one change of the factor does, so go on while it saves several.
            for _ in 0..x.len() / 4 {
                if changes < 3 {
                    break;
                }
                changes = program.sweep(x, gradient, false).0;
            }
            self.follow_support(program, x, gradient);
            self.newton(program, x, gradient);
        }
    }

    /// Makes the factor's members the non-zero entries, zeroing some if those are dependent.
    fn follow_support(&mut self, program: &L1Program, x: &mut [f64], gradient: &mut [f64]) {
        let support: Vec<usize> = (0..x.len()).filter(|&entry| x[entry] != 0.0).collect();
        let staying = self.factor.members.iter().filter(|&&entry| x[entry] != 0.0).count();
        // A factorisation by panels runs about eight times as fast as one by updates.
        if 8 * (self.factor.members.len() + support.len() - 2 * staying) > support.len() + 32 {
            let fill = |row: usize, out: &mut [f64]| {
                let whole = program.hessian.row(support[row]);
                out.iter_mut().zip(&support[row..]).for_each(|(out, &entry)| *out = whole[entry]);
                out[0] += program.l2[support[row]];
            };
            let cholesky =
                Cholesky::new(self.kernel.clone(), support.len(), fill, |_, entry| 1e4 * LEAST_PIVOT * entry);
            self.factor.assign(&cholesky, &support);
        }
        let mut is_member = vec![false; x.len()];
        for position in (0..self.factor.members.len()).rev() {
            match self.factor.members[position] {
                entry if x[entry] == 0.0 => self.factor.remove(position),
                entry => is_member[entry] = true,
            }
        }
        for entry in support.into_iter().filter(|&entry| !is_member[entry]) {
            while x[entry] != 0.0 && !self.admit(program, entry, x, gradient) {}
        }
    }

    /// Adds an entry to the factor. If its column depends on the members', the quadratic is flat along
    /// some direction, so this goes down the penalty that way until an entry is zero, and returns false.
    fn admit(&mut self, program: &L1Program, entry: usize, x: &mut [f64], gradient: &mut [f64]) -> bool {
        let mut column: Vec<f64> =
            self.factor.members.iter().map(|&member| program.hessian.row(entry)[member]).collect();
        self.factor.forward(&mut column);
        let (pivot, least) =
            (program.curvature(entry) - dot(&column, &column), LEAST_PIVOT * program.curvature(entry));
        if pivot > least {
            self.factor.push(entry, &column, pivot.sqrt());
            return true;
        }
        let (mut step, entries) = (column.clone(), [&self.factor.members[..], &[entry]].concat());
        self.factor.backward(&mut step);
        step.push(-1.0);
        let slope = dot(&step, &signed_gradient(program, &entries, x, gradient));
        let is_level = slope.abs() <= program.slack;
        if if is_level { x[entry] < 0.0 } else { slope > 0.0 } {
            step.iter_mut().for_each(|step| *step = -*step);
        }
        // Past the minimum of what curvature there may be, it is safer to keep the column.
        let reach = if is_level { x[entry].abs() } else { slope.abs() / least };
        let Some((length, position)) = program.first_zero(&entries, x, &step).filter(|zero| zero.0 <= reach)
        else {
            if least > 0.0 {
                self.factor.push(entry, &column, least.sqrt());
            }
            return true;
        };
        vectorized!(for (index, (&entry, step)) in entries.iter().zip(&step).enumerate() {
            program.move_to(
                entry,
                if index == position { 0.0 } else { x[entry] + length * step },
                x,
                gradient,
            );
        });
        if position < column.len() {
            self.factor.remove(position);
        }
        false
    }

    /// Goes to the minimum over the members with their present signs, less those that reach zero on the way.
    fn newton(&mut self, program: &L1Program, x: &mut [f64], gradient: &mut [f64]) {
        let (mut moved, mut slopes) =
            (x.to_vec(), signed_gradient(program, &self.factor.members, x, gradient));
        loop {
            let mut step: Vec<f64> = slopes.iter().map(|slope| -slope).collect();
            self.factor.forward(&mut step);
            self.factor.backward(&mut step);
            let zero = program.first_zero(&self.factor.members, &moved, &step).filter(|zero| zero.0 <= 1.0);
            let length = zero.map_or(1.0, |zero| zero.0);
            self.factor.members.iter().zip(&step).for_each(|(&entry, step)| moved[entry] += length * step);
            let Some((_, position)) = zero else { break };
            moved[self.factor.members[position]] = 0.0;
            self.factor.remove(position);
            slopes.remove(position);
            slopes.iter_mut().for_each(|slope| *slope *= 1.0 - length);
        }
        vectorized!(for (entry, &value) in moved.iter().enumerate() {
            if value != x[entry] {
                program.move_to(
                    entry,
                    if entry >= program.positive_from { value.max(0.0) } else { value },
                    x,
                    gradient,
                );
            }
        });
    }
}

/// The whole objective's gradient in some entries that are not zero.
fn signed_gradient(program: &L1Program, entries: &[usize], x: &[f64], gradient: &[f64]) -> Vec<f64> {
    entries.iter().map(|&entry| gradient[entry] + program.l1[entry].copysign(x[entry])).collect()
}
