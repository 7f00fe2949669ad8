//! L1 penalties and `positive`, by working sets (Massias et al. 2018; Bertrand et al. 2022).
//!
//! ```text
//! repeat:
//!     one pass gives the gradient; stop if it proves the gap                     duality.rs
//!     working set = the support, and the zeros that most break optimality
//!     solve on it: least squares at once, other losses by proximal Newton        monolayer-linalg
//!                  and many columns that are mostly zero by L-BFGS               orthant_wise.rs
//! ```
//!
//! For least squares the set, its Gram matrix and the support's factor are kept along a path.

use monolayer_core::order::{add_scaled, dot};
use monolayer_core::{Link, vectorized};
use monolayer_linalg::{L1Program, L1Solver, Symmetric};

use super::cost::{Cost, MOST_DENSE, kernel};
use super::duality::{self, Gap, for_each_near_active};
use super::iterate::Iterate;
use super::line_search::{self, Direction};
use super::newton_system::{NewtonSystem, free_biases, free_entries};
use super::orthant_wise::{self, Goal};
use super::rounding::column_size;
use super::stopping::{StoppingRule, Verdict};
use crate::error::Result;
use crate::problem::{Coordinates, Objective, support};

/// A zero is a candidate once its gradient is this share of its L1 weight, as in the strong rules.
const NEARLY_ACTIVE: f64 = 0.9;
/// The set may always grow by so many entries, and otherwise by as many as a short support has, or half a long one.
const LEAST_GROWTH: usize = 32;
/// Rounds without a new entry or a proof, before rounding is taken to be the cause.
const MOST_IDLE_ROUNDS: usize = 3;
/// A Hessian that costs no more passes than this is used from the start.
const CHEAP_HESSIAN: f64 = 2.0;

pub(super) struct WorkingSet {
    solver: L1Solver,
    /// For least squares: the set, as places within an output, and their Gram matrix.
    places: Vec<usize>,
    gram: Symmetric,
    /// Whether the set is every column.
    is_whole: bool,
    /// How many penalties it has been run for.
    solves: usize,
    /// The L2 penalty that the solver's factor is for.
    l2: f64,
}

/// The zeros that are to join the support.
struct Candidates {
    entries: Vec<usize>,
    /// How many zeros break their optimality condition by more than rounding.
    violations: usize,
    is_rough: bool,
}

impl Candidates {
    fn of(objective: &Objective, at: &Iterate, cost: &Cost, last_violations: usize) -> Self {
        let (Coordinates { problem, penalty_scale, .. }, l1) = (objective.coordinates, objective.penalty.l1);
        let (mut ranked, mut violations, mut support) = (Vec::new(), 0, 0);
        for_each_near_active(objective, &at.point, &at.gradient, NEARLY_ACTIVE, 0.0, |entry, place| {
            let (slope, weight) = (at.gradient[entry], l1 * penalty_scale[place]);
            let pull = if problem.settings.positive { -slope } else { slope.abs() };
            if at.point[entry] != 0.0 {
                support += 1;
            } else if pull > NEARLY_ACTIVE * weight {
                violations +=
                    usize::from(pull > weight + at.rounding.in_gradient * column_size(objective, place));
                // The columns have one size, so the excess ranks them by what each would gain alone.
                ranked.push((weight - pull, entry));
            }
        });
        let room = if support > 8 * LEAST_GROWTH { support / 2 } else { support.max(LEAST_GROWTH) };
        // Rare columns add little to a pass that skips zeros, but each round reads all the rows.
        let room = room.max(if has_cheap_passes(objective, cost) {
            support.max(problem.summary.rows / 12)
        } else {
            0
        });
        if ranked.len() > room {
            ranked.select_nth_unstable_by(room, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            ranked.truncate(room);
        }
        let mut entries: Vec<usize> = ranked.into_iter().map(|(_, entry)| entry).collect();
        entries.sort_unstable();
        // A cold start's early sets are about to change again, so a rough solution on them will do.
        let is_rough =
            violations > entries.len() || violations > LEAST_GROWTH && violations < last_violations;
        Self { entries, violations, is_rough }
    }
}

impl WorkingSet {
    pub fn new() -> Self {
        Self {
            solver: L1Solver::new(kernel()),
            places: Vec::new(),
            gram: Symmetric::default(),
            is_whole: false,
            solves: 0,
            l2: 0.0,
        }
    }

    /// Runs until the gap is proved, no step helps, or the set would have more than `most_entries`.
    pub fn run(
        &mut self,
        objective: &mut Objective,
        rule: &mut StoppingRule,
        at: &mut Iterate,
        cost: &Cost,
        most_entries: usize,
    ) -> Result<()> {
        let (mut is_solved, mut idle) = (false, 0);
        self.solves += 1;
        let mut violations = if self.solves == 1 { usize::MAX } else { 0 };
        while !rule.is_exact_fit(objective, at) {
            let candidates = Candidates::of(objective, at, cost, violations);
            violations = candidates.violations.min(violations);
            let is_settled = is_solved && candidates.violations == 0;
            let is_last = rule.passes_left(objective) == 0;
            if (candidates.violations == 0 || idle > 0 || is_last)
                && rule.judge(objective, at, duality::from_gradient(objective, at)) == Verdict::Converged
            {
                break;
            }
            if is_last || is_settled && rule.is_met() {
                break;
            }
            if is_settled && idle > 0 || idle > 1 {
                let support = free_entries(objective, |entry, _| at.point[entry] != 0.0);
                let gap = match support.len() <= MOST_DENSE {
                    true => NewtonSystem::new(objective, at, support, 1)?.bound(objective, at)?.gap,
                    false => Gap::UNKNOWN,
                };
                // Without a penalty the bound leaves out the zeros, which must all be where they belong.
                let verdict = rule.judge(
                    objective,
                    at,
                    if is_settled || !objective.penalty.is_none() { gap } else { Gap::UNKNOWN },
                );
                if rule.is_met() {
                    break;
                } else if verdict == Verdict::AtRounding || idle >= MOST_IDLE_ROUNDS {
                    idle = 0;
                    if at.widen(objective)? { continue } else { break }
                }
            }
            let (before, noise) = (at.value, at.rounding.in_value);
            let is_quadratic = objective.coordinates.problem.spec.loss.is_quadratic();
            let has_fitted = match is_quadratic && !has_cheap_passes(objective, cost) {
                true => {
                    self.solve_least_squares(objective, at, &candidates, cost, most_entries, is_solved)?
                }
                false => self.solve_on_columns(objective, rule, at, &candidates, cost, most_entries)?,
            };
            if !has_fitted {
                break;
            }
            rule.record(objective, at);
            is_solved = !candidates.is_rough;
            idle = if is_settled || before - at.value <= noise { idle + 1 } else { 0 };
        }
        Ok(())
    }

    /// Brings the set and its Gram matrix up to date. False if it would be too large.
    fn grow(
        &mut self,
        objective: &mut Objective,
        at: &Iterate,
        candidates: &Candidates,
        cost: &Cost,
        most: usize,
    ) -> Result<bool> {
        let (mean_square, per_output) =
            (&objective.coordinates.mean_square, objective.coordinates.per_output());
        // A long support, or a path, would end with most columns anyway.
        let is_dense = 4 * (candidates.violations + self.places.len()) > per_output || self.solves > 1;
        self.is_whole |= is_dense && cost.is_whole_gram_cheap();
        let used = at
            .point
            .chunks(per_output)
            .flat_map(support)
            .chain(candidates.entries.iter().map(|entry| entry % per_output));
        let mut wanted: Vec<usize> =
            if self.is_whole { (0..per_output).collect() } else { used.chain([0]).collect() };
        wanted.sort_unstable();
        wanted.dedup();
        let (mut staying, mut is_new) = (Vec::new(), vec![true; wanted.len()]);
        for (index, place) in self.places.iter().enumerate() {
            if let Ok(found) = wanted.binary_search(place) {
                is_new[found] = false;
                staying.push(index);
            }
        }
        let joining =
            wanted.into_iter().zip(is_new).filter(|&(place, is_new)| is_new && mean_square[place] > 0.0);
        let joining: Vec<usize> = joining.map(|(place, _)| place).collect();
        if staying.len() + joining.len() > most {
            return Ok(false);
        }
        // Idle columns lengthen every update, but a path may well want them again.
        if self.places.len() - staying.len() > staying.len() / 2 + 4 * LEAST_GROWTH {
            self.gram.retain(&staying);
            self.places = staying.iter().map(|&index| self.places[index]).collect();
            self.solver.forget();
        }
        if !joining.is_empty() {
            self.places.extend(joining);
            self.gram.extend(&objective.hessian(&at.point, &self.places, self.gram.size(), 1)?);
        }
        Ok(true)
    }

    fn solve_least_squares(
        &mut self,
        objective: &mut Objective,
        at: &mut Iterate,
        candidates: &Candidates,
        cost: &Cost,
        most: usize,
        is_refinement: bool,
    ) -> Result<bool> {
        if !self.grow(objective, at, candidates, cost, most)? {
            return Ok(false);
        }
        let Coordinates { problem, mean_square, .. } = objective.coordinates;
        let (l2, l1) = weights(objective, &self.places, 0.0);
        let positive_from =
            if problem.settings.positive { usize::from(problem.settings.bias) } else { usize::MAX };
        let program = L1Program { hessian: &self.gram, l2: &l2, l1: &l1, positive_from, slack: slack(at) };
        let is_whole = self.is_whole;
        let (mut point, mut gradient) = (std::mem::take(&mut at.point), std::mem::take(&mut at.gradient));
        let (mut loss, mut moved) = (at.loss, 0.0);
        for (entries, slopes) in
            point.chunks_mut(mean_square.len()).zip(gradient.chunks_mut(mean_square.len()))
        {
            let [mut x, mut g] = [&*entries, &*slopes]
                .map(|all| self.places.iter().map(|&place| all[place]).collect::<Vec<_>>());
            if problem.spec.outputs > 1
                || std::mem::replace(&mut self.l2, objective.penalty.l2) != objective.penalty.l2
            {
                self.solver.forget();
            }
            if candidates.is_rough && !is_whole {
                program.descend(&mut x, &mut g, 0.01, 20);
            } else {
                self.solver.minimise(&program, &mut x, &mut g);
            }
            for (index, &place) in self.places.iter().enumerate() {
                // The trapezoid rule is exact for a quadratic.
                let (old, new) = (entries[place], x[index]);
                loss += 0.5 * (new - old) * (slopes[place] + g[index] - l2[index] * (old + new));
                moved += (new - old).abs();
                (entries[place], slopes[place]) = (new, g[index]);
            }
        }
        // With every column in the Gram matrix, it gives the gradient too (glmnet's covariance updates).
        // The old errors stay, so the rows are read again before they could matter.
        let (error, noise) = (at.rounding.in_gradient + 8.0 * f64::EPSILON * moved, at.rounding.in_value);
        if is_whole && !is_refinement && noise < 1e4 * objective.epsilon() * loss && !problem.summary.is_f32 {
            *at = Iterate::known(objective, point, loss, gradient);
            (at.rounding.in_gradient, at.rounding.in_value) =
                (error.max(at.rounding.in_gradient), noise.max(at.rounding.in_value));
            objective.monitor.report()?;
        } else {
            *at = Iterate::new(objective, point)?;
        }
        Ok(true)
    }

    /// Solves with passes over the set's columns alone. False if it would be too large.
    fn solve_on_columns(
        &mut self,
        objective: &mut Objective,
        rule: &StoppingRule,
        at: &mut Iterate,
        candidates: &Candidates,
        cost: &Cost,
        most: usize,
    ) -> Result<bool> {
        let (whole, per_output) = (objective.coordinates, objective.coordinates.per_output());
        // Softmax ignores a move of all the biases, so that of the commonest class stays.
        let means = whole.problem.mean_targets();
        let reference = (0..means.len()).max_by(|&a, &b| means[a].total_cmp(&means[b]));
        let held = reference
            .filter(|_| whole.problem.spec.loss.link() == Link::Softmax)
            .map(|output| output * per_output);
        let biases = free_biases(objective).filter(|&entry| Some(entry) != held);
        let used = support(&at.point).filter(|entry| entry % per_output > 0);
        let mut entries: Vec<usize> = biases.chain(used).chain(candidates.entries.iter().copied()).collect();
        entries.sort_unstable();
        let is_sparse = has_cheap_passes(objective, cost);
        if entries.len() > most && !is_sparse {
            return Ok(false);
        }
        let mut places: Vec<usize> = entries.iter().map(|entry| entry % per_output).chain([0]).collect();
        places.sort_unstable();
        places.dedup();
        let inner_place = |entry: &usize| places.partition_point(|&place| place < entry % per_output);
        let inner_entries: Vec<usize> =
            entries.iter().map(|entry| entry / per_output * places.len() + inner_place(entry)).collect();

        let coordinates = whole.restricted(&places);
        let inner = &mut objective.restricted(&coordinates);
        let (point, gradient) = (whole.restrict(&at.point, &places), whole.restrict(&at.gradient, &places));
        let mut now = match whole.problem.summary.is_f32 {
            true => Iterate::new(inner, point)?,
            false => Iterate::known(inner, point, at.loss, gradient),
        };
        let (hessian, mut is_done) = (cost.hessian_in_passes(entries.len()), false);
        if is_sparse && hessian > CHEAP_HESSIAN {
            let goal = if candidates.is_rough {
                Goal::Reduction(0.1)
            } else {
                Goal::Violation(0.3 * rule.tolerance.required)
            };
            // Newton's method takes over once the passes have cost a few Hessians.
            let patience = if entries.len() <= MOST_DENSE { (16.0 * hessian) as usize } else { usize::MAX };
            let most_passes = patience.min(rule.passes_left(inner).saturating_sub(1));
            is_done = orthant_wise::run(inner, &mut now, goal, most_passes)? || entries.len() > MOST_DENSE;
        }
        if !is_done {
            now = self.proximal_newton(inner, rule, now, &inner_entries, candidates.is_rough)?;
        }
        let mut point = vec![0.0; at.point.len()];
        for (entries, solved) in point.chunks_mut(per_output).zip(now.point.chunks(places.len())) {
            places.iter().zip(solved).for_each(|(&place, &value)| entries[place] = value);
        }
        *at = Iterate::new(objective, point)?;
        Ok(true)
    }

    /// Proximal Newton steps (Lee et al. 2014) in some entries.
    fn proximal_newton(
        &mut self,
        inner: &mut Objective,
        rule: &StoppingRule,
        mut now: Iterate,
        inner_entries: &[usize],
        is_rough: bool,
    ) -> Result<Iterate> {
        // Convergence is quadratic, so after a step this small the gradient is as small.
        let mut enough = (0.01 * rule.tolerance.required).max(1e-14) * now.value;
        let (l2, l1) = weights(inner, inner_entries, 1e-14 * now.value);
        let (mut steepest, mut last) = (0.0_f64, 0.0);
        let (mut hessian, mut is_stale) = (Symmetric::default(), true);
        loop {
            if is_stale {
                hessian = Symmetric::from_triangle(&inner.hessian(&now.point, inner_entries, 0, 1)?);
                self.solver.forget();
            }
            let program = L1Program {
                hessian: &hessian,
                l2: &l2,
                l1: &l1,
                positive_from: usize::MAX,
                slack: slack(&now),
            };
            let [start, slopes] = [&now.point, &now.gradient]
                .map(|all| inner_entries.iter().map(|&entry| all[entry]).collect::<Vec<_>>());
            let (mut x, mut g) = (start.clone(), slopes.clone());
            if is_rough {
                program.descend(&mut x, &mut g, 0.01, 20);
            } else {
                self.solver.minimise(&program, &mut x, &mut g);
            }
            let sizes: Vec<f64> = x.iter().zip(&start).map(|(to, from)| to.abs() - from.abs()).collect();
            vectorized!(add_scaled(&mut x, -1.0, &start));
            let (slope, mut step) = (dot(&x, &slopes) + dot(&sizes, &l1), vec![0.0; now.point.len()]);
            inner_entries.iter().zip(x).for_each(|(&entry, change)| step[entry] = change);
            if -slope <= enough {
                add_scaled(&mut now.point, 1.0, &step);
                break;
            }
            let direction = Direction { step: &step, slope, still_steep: 1.0 };
            let Some(found) =
                line_search::search(inner, &now, direction, rule.passes_left(inner).saturating_sub(1))?
            else {
                break;
            };
            if found.gain <= now.rounding.in_value {
                enough = enough.max(-0.3 * slope);
            }
            // A Hessian serves again after a whole step that was short, and much shorter than the last.
            let is_short = -slope <= if is_rough { 0.1 } else { 1e-3 } * now.value;
            is_stale = !(found.is_whole && is_short && (is_stale || -slope <= 0.01 * last));
            (now, last) = (found.next, -slope);
            // A rough round ends while its steps are still too long to take unchecked.
            if is_rough && -slope <= 0.3 * steepest {
                break;
            }
            steepest = steepest.max(-slope);
        }
        Ok(now)
    }
}

/// Whether passes over a set cost so much less than its Hessian that orthant-wise steps should go first.
fn has_cheap_passes(objective: &Objective, cost: &Cost) -> bool {
    let problem = objective.coordinates.problem;
    cost.skips_pairs && problem.summary.features > MOST_DENSE && !problem.settings.positive
}

/// The L2 weight, plus `damping`, and the L1 weight of each of some entries.
fn weights(objective: &Objective, entries: &[usize], damping: f64) -> (Vec<f64>, Vec<f64>) {
    let (scales, penalty) = (&objective.coordinates.penalty_scale, objective.penalty);
    let scales = entries.iter().map(|entry| scales[entry % scales.len()]);
    scales.map(|scale| (penalty.l2 * scale * scale + damping, penalty.l1 * scale)).unzip()
}

/// The rounding in a gradient that is updated in `f64`.
fn slack(at: &Iterate) -> f64 {
    at.rounding.in_gradient.min(4.0 * f64::EPSILON * at.loss.sqrt())
}
