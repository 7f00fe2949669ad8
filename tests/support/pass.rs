//! Seeded inputs for one pass, and ways to compare what comes out.

use monolayer::Engine;
use monolayer::random::Random;
use monolayer_core::{Data, Features, Float, Link, Loss, Rows, Sums, Targets, Want};
use sha2::{Digest, Sha256};

/// Every loss that can have so many outputs, and a Tweedie power whose exponents are not exact.
pub fn losses(outputs: usize) -> Vec<Loss> {
    let unsuited = if outputs == 1 { Link::Softmax } else { Link::Log };
    Loss::ALL.into_iter().chain(Loss::of_power(1.3)).filter(|loss| loss.link() != unsuited).collect()
}

/// The description of a pass.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Case {
    pub rows: usize,
    pub features: usize,
    pub outputs: usize,
    pub loss: Loss,
    /// Rows have weights, some of them zero.
    pub weighted: bool,
    /// Features have an offset, which a shift takes away.
    pub shifted: bool,
    /// The pass takes rows at random, some of them twice.
    pub picked: bool,
    /// Rows have offsets, if there is one output.
    pub offset: bool,
    pub seed: u64,
}

impl Case {
    /// A plain pass: logistic for one output, softmax for more.
    pub fn new(rows: usize, features: usize, outputs: usize) -> Self {
        let loss = if outputs == 1 { Loss::Logistic } else { Loss::Softmax };
        Self {
            rows,
            features,
            outputs,
            loss,
            weighted: false,
            shifted: false,
            picked: false,
            offset: false,
            seed: 0,
        }
    }

    /// The case for a shape, with the model and the options taken from the bits of `variant`.
    pub fn varied(rows: usize, features: usize, outputs: usize, variant: usize) -> Self {
        let (losses, flags) = (losses(outputs), variant.wrapping_mul(0x9e37) >> 5);
        let (weighted, shifted, picked, offset) =
            (flags & 1 != 0, flags & 6 == 0, flags & 24 == 0, flags & 32 == 0);
        let (loss, seed) = (losses[variant % losses.len()], variant as u64);
        Self { rows, features, outputs, loss, weighted, shifted, picked, offset, seed }
    }

    /// Makes the numbers. They are the same on every machine.
    pub fn generate<T: Float>(&self) -> Pass<T> {
        let Self { rows, features, outputs, loss, .. } = *self;
        let mut random = Random::new(self.seed);
        let mut draw = |count: usize, from: f64, to: f64| -> Vec<T> {
            (0..count).map(|_| T::narrow(from + (to - from) * random.uniform())).collect()
        };
        let offset = if self.shifted { 100.0 } else { 0.0 };
        let values = draw(rows * features, offset - 1.0, offset + 1.0);
        let shift = self.shifted.then(|| draw(features, offset - 0.5, offset + 0.5));
        // A shifted column's zeros lie far out, where a mean would overflow.
        let spread =
            if self.shifted && loss.link() == Link::Log { 0.02 } else { 4.0 } / (features as f64).sqrt();
        let parameters = draw(outputs * (features + 1), -spread, spread);
        let not_negative = |weight: T| if weight < T::ZERO { T::ZERO } else { weight };
        let weights = self.weighted.then(|| draw(rows, -0.5, 2.0).into_iter().map(not_negative).collect());
        let offsets = (self.offset && outputs == 1).then(|| draw(rows, -1.0, 1.0));
        let mut targets = match loss.targets() {
            Targets::Real => draw(rows * outputs, -2.0, 2.0),
            Targets::NonNegative => draw(rows, -2.0, 4.0).into_iter().map(not_negative).collect(),
            Targets::Positive => draw(rows, 0.01, 4.0),
            _ => (0..rows).map(|_| T::narrow(random.below(outputs.max(2)) as f64)).collect(),
        };
        if let Some(offsets) = offsets {
            targets = targets.into_iter().zip(offsets).flat_map(<[T; 2]>::from).collect();
        }
        let picked = self.picked.then(|| (0..rows).map(|_| random.below(rows) as u32).collect());
        Pass { case: *self, values, shift, targets, weights, picked, parameters }
    }
}

/// The numbers of a [`Case`].
#[allow(missing_docs)]
pub struct Pass<T> {
    pub case: Case,
    pub values: Vec<T>,
    pub shift: Option<Vec<T>>,
    pub targets: Vec<T>,
    pub weights: Option<Vec<T>>,
    pub picked: Option<Vec<u32>>,
    pub parameters: Vec<T>,
}

impl<T: Float> Pass<T> {
    /// As a back end takes it.
    pub fn data(&self) -> Data<'_, T> {
        let Case { rows, features: width, outputs, loss, .. } = self.case;
        Data {
            features: Features { values: &self.values, width, shift: self.shift.as_deref().map(Into::into) },
            loss,
            outputs,
            targets: self.targets[..].into(),
            target_width: self.targets.len() / rows,
            weights: self.weights.as_deref().map(Into::into),
        }
    }

    /// The rows of the pass.
    pub fn rows(&self) -> Rows<'_> {
        self.picked.as_deref().map_or(Rows::Span(0, self.case.rows), Rows::Picked)
    }

    /// The finished loss and gradient on `engine`.
    pub fn sums(&self, engine: &Engine) -> Sums<T> {
        let mut sums = Sums::default();
        let (_, mut backend) = engine.open(self.data()).expect("the back end opens");
        backend.pass(&self.parameters, self.rows(), Want::Both, &mut sums).expect("the pass runs");
        sums.finish();
        sums
    }
}

/// The SHA-256 of a loss and its gradient, in hex.
pub fn digest<T: Float>(sums: &Sums<T>) -> String {
    let values = [sums.loss].into_iter().chain(sums.gradient.iter().map(|sum| sum.widen()));
    let hash = Sha256::digest(values.flat_map(f64::to_le_bytes).collect::<Vec<u8>>());
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Where two lists first differ in their bits, or hold a value that is not finite.
pub fn first_difference<T: Float>(expected: &[T], found: &[T]) -> Option<String> {
    if expected.len() != found.len() {
        return Some(format!("{} values in place of {}", found.len(), expected.len()));
    }
    let differs = |(a, b): (&T, &T)| a.widen().to_bits() != b.widen().to_bits() || !a.widen().is_finite();
    let index = expected.iter().zip(found).position(differs)?;
    Some(format!("value {index} is {:e} in place of {:e}", found[index], expected[index]))
}
