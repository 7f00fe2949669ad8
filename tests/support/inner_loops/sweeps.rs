//! Coordinate descent with covariance updates.

use monolayer::Engine;
use monolayer_core::order::dot;
use monolayer_core::vectorized;
use monolayer_linalg::{L1Program, Symmetric};

use super::InnerLoop;
use super::sums::{gram, normal};

/// For each sweep, whether it is only over the entries that are zero.
const ONLY_ZEROS: [bool; 6] = [false, false, true, false, false, false];

/// The lasso of some random columns, as an [`L1Program`], whose fields these are. The first entry is a free bias.
#[allow(missing_docs)]
pub struct Lasso {
    pub hessian: Symmetric,
    pub l2: Vec<f64>,
    pub l1: Vec<f64>,
    pub positive_from: usize,
    /// The gradient at zero.
    pub slopes: Vec<f64>,
}

impl Lasso {
    /// `share` is of the least `l1` that makes every weight zero. Neighbouring columns are correlated; of each
    /// ten, one repeats its neighbour, and one is zero.
    pub fn new(rows: usize, size: usize, share: f64, seed: u64) -> Self {
        let mut columns = normal(size + 1, rows, seed);
        let target = columns.pop().expect("the extra column");
        for column in 1..size {
            let (before, own) = columns.split_at_mut(column);
            for (value, neighbour) in own[0].iter_mut().zip(&before[column - 1]) {
                *value = match column % 10 {
                    4 => *neighbour,
                    9 => 0.0,
                    _ => 0.6 * *value + 0.8 * neighbour,
                };
            }
        }
        let slopes: Vec<f64> = columns.iter().map(|column| -dot(column, &target)).collect();
        let mut l1 = vec![share * slopes.iter().fold(0.0, |most, slope| slope.abs().max(most)); size];
        l1[0] = 0.0;
        let triangle: Vec<f64> =
            gram(&columns).iter().zip(1..).flat_map(|(row, end)| &row[..end]).copied().collect();
        Self {
            hessian: Symmetric::from_triangle(&triangle),
            l2: vec![0.0; size],
            l1,
            positive_from: size,
            slopes,
        }
    }

    /// As the solver takes it.
    pub fn program(&self) -> L1Program<'_> {
        let Self { hessian, l2, l1, positive_from, .. } = self;
        L1Program { hessian, l2, l1, positive_from: *positive_from, slack: 1e-12 }
    }

    /// After each sweep: what it returned, the point and the gradient.
    fn sweeps(&self, sweep: impl Fn(&L1Program, &mut [f64], &mut [f64], bool) -> (usize, f64)) -> Vec<f64> {
        let (mut x, mut gradient, mut out) = (vec![0.0; self.slopes.len()], self.slopes.clone(), Vec::new());
        for only_zeros in ONLY_ZEROS {
            let (changes, descent) = sweep(&self.program(), &mut x, &mut gradient, only_zeros);
            out.extend([changes as f64, descent].iter().chain(&x).chain(&gradient));
        }
        out
    }
}

#[inline(always)]
fn sweep(program: &L1Program, x: &mut [f64], gradient: &mut [f64], only_zeros: bool) -> (usize, f64) {
    let L1Program { hessian, l2, l1, positive_from, slack } = *program;
    let (mut changes, mut descent) = (0, 0.0);
    for j in 0..x.len() {
        let (old, curvature) = (x[j], hessian.diagonal(j) + l2[j]);
        let pull = if j >= positive_from { -gradient[j] } else { gradient[j].abs() };
        let moves = if old == 0.0 { pull > l1[j] + slack } else { !only_zeros };
        if !moves || curvature <= 0.0 {
            continue;
        }
        let (free, threshold) = (old - gradient[j] / curvature, l1[j] / curvature);
        x[j] = match free {
            _ if free > threshold => free - threshold,
            _ if free < -threshold && j < positive_from => free + threshold,
            _ => 0.0,
        };
        let step = x[j] - old;
        for (slope, entry) in gradient.iter_mut().zip(hessian.row(j)) {
            *slope = step.mul_add(*entry, *slope);
        }
        gradient[j] += step * l2[j];
        changes += usize::from(old.partial_cmp(&0.0) != x[j].partial_cmp(&0.0));
        descent += curvature * step * step;
    }
    (changes, descent)
}

impl InnerLoop for Lasso {
    fn plain(&self) -> Vec<f64> {
        self.sweeps(|program, x, gradient, only_zeros| vectorized!(sweep(program, x, gradient, only_zeros)))
    }

    fn tuned(&self, _: &Engine) -> Vec<f64> {
        self.sweeps(|program, x, gradient, only_zeros| program.sweep(x, gradient, only_zeros))
    }
}
