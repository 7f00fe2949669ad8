//! The shared arithmetic against outside references, since agreement is not correctness.

use monolayer::derivatives::Derivative;
use monolayer::random::Random;
use monolayer_core::math::{exp, log, saturating_exp};
use monolayer_core::{Convexity, Curved, Float, Loss, gram};
use monolayer_suite::inner_loops::{Curvature, Hessian, InnerLoop};
use monolayer_suite::{Case, losses, reference};

use crate::assert_near;
use crate::inner_loops::models;

#[test]
fn every_gradient_matches_finite_differences() {
    for (loss, outputs) in models(4) {
        let mut pass =
            Case { loss, weighted: true, shifted: true, offset: true, ..Case::new(300, 17, outputs) }
                .generate::<f64>();
        for (index, slope) in pass.sums(&reference()).gradient.into_iter().enumerate() {
            let (value, step) = (pass.parameters[index], 1e-5);
            let [below, above, _] = [value - step, value + step, value].map(|moved| {
                pass.parameters[index] = moved;
                pass.sums(&reference()).loss
            });
            assert_near(slope, (above - below) / (2.0 * step), 1e-6);
        }
    }
}

#[test]
fn every_hessian_and_its_product_match_finite_differences() {
    for (loss, outputs) in models(3) {
        let (hessian, engine) = (Hessian::whole(Curvature::new(loss, [300, 5, outputs], false)), reference());
        let (triangle, mut curvature) = (hessian.tuned(&engine), hessian.curvature);
        for (entry, value) in curvature.request.at.clone().into_iter().enumerate() {
            let [below, above, _] = [value - 1e-5, value + 1e-5, value].map(|moved| {
                curvature.request.at[entry] = moved;
                curvature.derivatives(Derivative::Gradient, &engine).sums
            });
            let unit = (0..above.len()).map(|other| f64::from(other == entry)).collect();
            let product = curvature.derivatives(Derivative::HessianProduct(unit), &engine);
            for (other, (above, below)) in above.iter().zip(below).enumerate() {
                let expected = (above - below) / 2e-5;
                assert_near(triangle[gram::row_start(entry.max(other)) + entry.min(other)], expected, 1e-6);
                assert_near(product.sums[other], expected, 1e-6);
            }
            assert_near(product.value, product.sums[entry], 1e-10);
        }
    }
}

#[test]
fn the_gram_matrix_is_the_hessian_of_a_convex_loss_with_one_output() {
    let is_convex =
        |loss: &Loss| matches!(loss.properties().convexity, Convexity::Quadratic | Convexity::Convex);
    losses(1).into_iter().filter(is_convex).for_each(assert_gram_is_hessian);
}

fn assert_gram_is_hessian(loss: Loss) {
    let mut pass = Case { loss, weighted: true, offset: true, ..Case::new(300, 3, 1) }.generate::<f64>();
    let request = gram::Request {
        centre: vec![0.0; 3],
        scale: vec![1.0; 3],
        at: Some(pass.parameters.clone()),
        block_stride: 1,
        in_f64: false,
    };
    let triangle = reference().open(pass.data()).unwrap().1.gram(&request, pass.rows()).unwrap();
    // The bias is the Gram matrix's first line and the last parameter.
    let parameter = |line: usize| (line + 3) % 4;
    for line in 0..4 {
        let value = pass.parameters[parameter(line)];
        let [below, above, _] = [value - 1e-5, value + 1e-5, value].map(|moved| {
            pass.parameters[parameter(line)] = moved;
            pass.sums(&reference()).gradient
        });
        for column in 0..=line {
            let expected = (above[parameter(column)] - below[parameter(column)]) / 2e-5;
            assert_near(triangle[gram::row_start(line) + column], expected, 1e-6);
        }
    }
}

#[test]
fn losses_match_their_textbook_forms() {
    let sigmoid = |z: f64| 1.0 / (1.0 + (-z).exp());
    for (z, y) in [(-3.0, 0.0), (-0.5, 1.0), (0.0, 1.0), (2.0, 0.25), (7.0, 0.0)] {
        let loss = |loss: Loss| loss.residuals(&mut [z][..], &[y][..], 2.0) / 2.0;
        assert_near(loss(Loss::Linear), 0.5 * (z - y) * (z - y), 1e-15);
        assert_near(loss(Loss::Logistic), -y * sigmoid(z).ln() - (1.0 - y) * sigmoid(-z).ln(), 1e-14);
        assert_near(loss(Loss::SigmoidMse), 0.5 * (sigmoid(z) - y).powi(2), 1e-15);
        let softmax = Loss::Softmax.residuals(&mut [1.0, z, y][..], &[1.0][..], 1.0);
        assert_near(softmax, (1_f64.exp() + z.exp() + y.exp()).ln() - z, 1e-14);
    }
}

#[test]
fn deviances_and_margins_match_their_textbook_forms() {
    for (z, y) in [(-3.0_f64, 0.0_f64), (2.0, 0.0), (-0.5, 1.0), (0.1, 1.0), (2.0, 0.25), (7.0, 900.0)] {
        let (loss, mean) =
            (|loss: Loss| loss.residuals(&mut [z - 1.0][..], &[y, 1.0][..], 2.0) / 2.0, z.exp());
        let log_ratio = if y > 0.0 { (y / mean).ln() } else { 0.0 };
        assert_near(loss(Loss::Poisson), y * log_ratio - y + mean, 1e-12);
        for p in [1.1, 1.5, 1.9] {
            let expected = y.powf(2.0 - p) / ((1.0 - p) * (2.0 - p)) - y * mean.powf(1.0 - p) / (1.0 - p)
                + mean.powf(2.0 - p) / (2.0 - p);
            assert_near(loss(Loss::of_power(p).unwrap()), expected, 1e-11);
        }
        if y > 0.0 {
            assert_near(loss(Loss::Gamma), y / mean - 1.0 - log_ratio, 1e-14);
            assert_near(loss(Loss::of_power(2.0 - 1e-12).unwrap()), loss(Loss::Gamma), 1e-9);
        }
        assert_near(loss(Loss::of_power(1.0 + 1e-12).unwrap()), loss(Loss::Poisson), 1e-9);
    }
    for (z, y, hinge, mistakes) in
        [(0.0, 1.0, 1.0, 1.0), (0.5, 1.0, 0.25, 0.0), (0.5, 0.0, 2.25, 1.0), (-3.0, 0.0, 0.0, 0.0)]
    {
        let loss = |loss: Loss| loss.residuals(&mut [z][..], &[y][..], 1.0);
        assert_eq!((loss(Loss::Svm), loss(Loss::Perceptron)), (hinge, mistakes));
    }
}

#[test]
fn a_nearly_exact_mean_keeps_the_digits_of_its_deviance() {
    for loss in losses(1).into_iter().filter(|loss| loss.power().is_some()) {
        assert_near(f64::from(loss.residuals(&mut [1e-6_f32][..], &[1.0][..], 1.0)) / 0.5e-12, 1.0, 1e-5);
    }
}

#[test]
fn a_log_link_saturates_and_no_weight_cancels_it() {
    fn check<T: Float>() {
        let (loss_at, large) = (
            |loss: Loss, z: f64, [y, weight]: [f64; 2]| {
                let mut score = [T::narrow(z)];
                [loss.residuals(&mut score[..], &[T::narrow(y)][..], T::narrow(weight)), score[0]]
                    .map(T::widen)
            },
            1e37,
        );
        for z in [1e3, 1e4, 1e30] {
            assert!(saturating_exp(T::narrow(z)).widen() > large);
            assert!(
                loss_at(Loss::Poisson, z, [2.0, 1.0])[0] > large
                    && loss_at(Loss::Gamma, -z, [2.0, 1.0])[0] > large
            );
            for loss in [1.0, 1.01, 1.5, 1.99, 2.0].map(|power| Loss::of_power(power).unwrap()) {
                assert_eq!([z, -z].map(|z| loss_at(loss, z, [0.0, 0.0])), [[0.0; 2]; 2], "{loss:?} at {z}");
            }
        }
    }
    check::<f32>();
    check::<f64>();
}

/// The duality gap rests on this, so the conjugate is found here by search.
#[test]
fn a_reach_of_at_most_one_bounds_the_gap_of_the_moved_residual() {
    let (mut random, mut checked) = (Random::new(5), 0);
    for loss in losses(1).into_iter().filter(|loss| loss.properties().convexity == Convexity::Convex) {
        for trial in 0..200 {
            let y = match loss.power() {
                Some(power) => f64::from(trial % 3) + f64::from(power == 2.0),
                None => f64::from(trial % 2),
            };
            let at = |z: f64| {
                let mut residual = [z];
                (loss.residuals(&mut residual[..], &[y][..], 1.0), residual[0])
            };
            let (z, mut step) = (2.0 * random.normal(), [random.normal()]);
            let mut hessian = [z];
            loss.hessian(&mut hessian, &[y]);
            let response =
                loss.hessian_product(Curved { scores: &[z], targets: &[y], hessian: &hessian }, &mut step);
            if response.reach <= 1.0 {
                let moved = at(z).1 + step[0];
                let gaps = (-2000..2000)
                    .map(|other| f64::from(other) / 100.0)
                    .map(|d| at(z).0 + moved * d - at(z + d).0);
                let gap = gaps.fold(0.0, f64::max);
                assert!(
                    gap <= 0.5 * (1.0 + response.reach) * response.quadratic + 1e-12,
                    "{loss:?} at {z}, {y}"
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 700, "{checked}");
}

#[test]
fn a_sure_row_keeps_the_digits_of_its_tiny_loss() {
    let (mut one, mut three) = ([30.0_f32], [30.0_f32, 0.0, -100.0]);
    let logistic = Loss::Logistic.residuals(&mut one[..], &[1.0][..], 1.0);
    let softmax = Loss::Softmax.residuals(&mut three[..], &[0.0][..], 1.0);
    for found in [logistic, softmax, -one[0], -three[0], three[1]] {
        assert_near(f64::from(found) * 30_f64.exp(), 1.0, 1e-6);
    }
}

#[test]
fn extreme_scores_give_finite_losses_and_whole_probabilities() {
    fn check<T: Float>() {
        let near = 1.0 + (-1_f64).exp() + (-2_f64).exp();
        for (scores, loss) in [([-1000.0, -1001.0, -1002.0], near.ln() + 1.0), ([1000.0, 0.0, 0.0], 1000.0)] {
            let mut probabilities = scores.map(T::narrow);
            assert_near(
                Loss::Softmax.residuals(&mut scores.map(T::narrow)[..], &[T::ONE][..], T::ONE).widen(),
                loss,
                1e-6,
            );
            Loss::Softmax.predict(&mut probabilities[..]);
            assert_near(probabilities.iter().map(|p| p.widen()).sum(), 1.0, 2.0 * T::EPSILON);
        }
        assert_eq!(
            Loss::Logistic.residuals(&mut [T::narrow(-1e30)][..], &[T::ONE][..], T::ONE),
            T::narrow(1e30)
        );
    }
    check::<f32>();
    check::<f64>();
}

/// A number as the sum of two `f64`, which holds about 106 bits.
#[derive(Clone, Copy)]
struct Wide(f64, f64);

impl Wide {
    fn plus(self, other: Self) -> Self {
        let sum = self.0 + other.0;
        let taken = sum - self.0;
        let rest = (self.0 - (sum - taken)) + (other.0 - taken) + self.1 + other.1;
        Self(sum + rest, rest - ((sum + rest) - sum))
    }

    fn times(self, other: Self) -> Self {
        let product = self.0 * other.0;
        Self(product, 0.0)
            .plus(Self(self.0.mul_add(other.0, -product) + self.0 * other.1 + self.1 * other.0, 0.0))
    }

    /// Taylor's series at `x / 2¹²`, squared twelve times.
    fn exp(x: f64) -> Self {
        let mut value = Self(1.0, 0.0);
        for term in (1..=20).rev().map(f64::from) {
            let inverse = Self(1.0 / term, (-term).mul_add(1.0 / term, 1.0) / term);
            value = Self(1.0, 0.0).plus(value.times(Self(x / 4096.0, 0.0)).times(inverse));
        }
        (0..12).fold(value, |value, _| value.times(value))
    }
}

fn worst_ulps<T: Float>(range: f64) -> (f64, f64) {
    let ulp = |value: f64| f64::from_bits(value.to_bits() & f64::INFINITY.to_bits()) * T::EPSILON;
    let (mut random, mut worst) = (Random::new(1), (0.0_f64, 0.0_f64));
    for trial in 0..60_000 {
        let x = T::narrow((2.0 * random.uniform() - 1.0) * [range, 3.0, 1.0, 1e-3][trial % 4]);
        let (found, exact) = (exp(x).widen(), Wide::exp(x.widen()));
        // If log y is off by d, then exp(log y) is y (1 + d).
        let logarithm = log(exp(x)).widen();
        let back = Wide::exp(logarithm);
        let errors = (
            ((found - exact.0) - exact.1) / ulp(exact.0),
            ((back.0 - found) + back.1) / found / ulp(logarithm),
        );
        assert!(errors.0.is_finite() && (errors.1.is_finite() || found == 1.0), "at {x}");
        worst = (worst.0.max(errors.0.abs()), worst.1.max(errors.1.abs()));
    }
    worst
}

#[test]
fn exp_and_log_are_within_two_ulp() {
    for (exp_ulps, log_ulps) in [worst_ulps::<f32>(85.0), worst_ulps::<f64>(650.0)] {
        assert!((0.4..2.0).contains(&exp_ulps) && (0.4..2.0).contains(&log_ulps), "{exp_ulps}, {log_ulps}");
    }
    assert_eq!((exp(0.0_f32), exp(0.0_f64), log(1.0_f32), log(1.0_f64)), (1.0, 1.0, 0.0, 0.0));
    assert!(exp(-87.0_f32).is_normal() && exp(-708.0_f64).is_normal());
    assert_eq!((exp(-87.1_f32), exp(-708.1_f64), exp(f64::NEG_INFINITY)), (0.0, 0.0, 0.0));
}
