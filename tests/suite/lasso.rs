//! The inner L1 solver against the optimality conditions, with a gradient that is computed afresh.

use monolayer_linalg::L1Solver;
use monolayer_suite::inner_loops::Lasso;
use monolayer_suite::reference;

use crate::assert_near;

/// A solver, with its point and gradient.
struct Descent(L1Solver, Vec<f64>, Vec<f64>);

impl Descent {
    fn new(lasso: &Lasso) -> Self {
        Self(L1Solver::new(reference().kernels.get()), vec![0.0; lasso.slopes.len()], lasso.slopes.clone())
    }

    /// Minimises from where it last ended, and returns the size of the support.
    #[track_caller]
    fn optimal(&mut self, lasso: &Lasso) -> usize {
        let Self(solver, x, gradient) = self;
        solver.minimise(&lasso.program(), x, gradient);
        for (j, (&value, &l1)) in x.iter().zip(&lasso.l1).enumerate() {
            let product: f64 = lasso.hessian.row(j).iter().zip(&*x).map(|(entry, x)| entry * x).sum();
            let slope = lasso.slopes[j] + product + lasso.l2[j] * value;
            assert_near(gradient[j], slope, 1e-9);
            assert!(j < lasso.positive_from || value >= 0.0, "entry {j} is {value}");
            if value == 0.0 {
                let pull = if j >= lasso.positive_from { -slope } else { slope.abs() };
                assert!(pull <= l1 + 1e-9, "entry {j} is zero, though its slope is {slope} and l1 is {l1}");
            } else {
                assert_near(slope, -l1.copysign(value), 1e-9);
            }
        }
        x.iter().filter(|&&value| value != 0.0).count()
    }
}

#[test]
fn duplicate_and_zero_columns_end_at_an_optimum() {
    for seed in 0..30 {
        for (rows, size) in [(50, 5), (200, 60), (30, 30), (10, 90)] {
            for (share, l2) in [(0.5, 0.0), (0.01, 0.0), (0.01, 0.1), (1e-9, 0.0)] {
                let lasso = Lasso { l2: vec![l2; size], ..Lasso::new(rows, size, share, seed) };
                assert!(Descent::new(&lasso).optimal(&lasso) > 0);
            }
        }
    }
}

#[test]
fn a_slight_penalty_leaves_as_many_entries_as_the_rank() {
    for seed in 0..30 {
        for rows in [3, 12, 40] {
            let lasso = Lasso::new(rows, 150, 1e-6, seed);
            assert_eq!(Descent::new(&lasso).optimal(&lasso), rows, "seed {seed}");
        }
    }
}

#[test]
fn positive_entries_end_at_an_optimum_with_a_penalty_and_without() {
    for seed in 0..30 {
        for (rows, size) in [(200, 60), (30, 30), (10, 90)] {
            for share in [0.1, 1e-4, 0.0] {
                let lasso = Lasso { positive_from: 1, ..Lasso::new(rows, size, share, seed) };
                assert!(Descent::new(&lasso).optimal(&lasso) <= rows);
            }
        }
    }
}

#[test]
fn one_solver_follows_a_path_down_and_up_again() {
    for seed in 0..10 {
        let mut lasso = Lasso::new(25, 120, 1.0, seed);
        let mut descent = Descent::new(&lasso);
        let supports = [[0.7; 40], [1.0 / 0.69; 40]].map(|factors| {
            factors.map(|factor| {
                lasso.l1.iter_mut().for_each(|l1| *l1 *= factor);
                descent.optimal(&lasso)
            })
        });
        assert_eq!([supports[0][39], supports[1][39]], [25, 1], "seed {seed}");
    }
}
