//! Writes `core`'s arithmetic as CUDA source, by running it on values that record each operation.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::ops::{Add, Div, Mul, Neg, Sub};

use monolayer_core::math::{self, Constants};
use monolayer_core::{Float, Lanes, Loss, Outputs, Power};

use crate::arguments::loss_code;

thread_local! {
    /// The expression of each value made so far.
    static EXPRESSIONS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy)]
struct Traced<T>(usize, PhantomData<T>);

fn value<T>(expression: impl Display) -> Traced<T> {
    EXPRESSIONS.with_borrow_mut(|expressions| {
        expressions.push(expression.to_string());
        Traced(expressions.len() - 1, PhantomData)
    })
}

/// Declares the values made since the last call.
fn declarations() -> String {
    EXPRESSIONS.take().iter().enumerate().map(|(index, text)| format!("real v{index} = {text};\n")).collect()
}

impl<T> Display for Traced<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "v{}", self.0)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $sign:literal),*) => {$(
        impl<T> $name for Traced<T> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                value(format!("{self} {} {other}", $sign))
            }
        }
    )*};
}
operators!(Add add "+", Sub sub "-", Mul mul "*", Div div "/");

impl<T> Neg for Traced<T> {
    type Output = Self;
    fn neg(self) -> Self {
        value(format!("-{self}"))
    }
}

impl<T: Float> Lanes for Traced<T> {
    const MATH: Constants = T::MATH;

    fn constant(self, constant: f64) -> Self {
        value(format!("{:e}", T::narrow(constant).widen()))
    }
    fn fma(self, factor: Self, term: Self) -> Self {
        value(format!("fma({self}, {factor}, {term})"))
    }
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        value(format!("{self} < {other} ? {then} : {otherwise}"))
    }
    fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self {
        value(format!("{self} == {other} ? {then} : {otherwise}"))
    }
    fn low_bits_to_exponent(self) -> Self {
        value(format!("from_bits(to_bits({self}) << {})", T::MATH.mantissa_bits))
    }
    fn exponent_to_low_bits(self, base: Self) -> Self {
        value(format!("from_bits(to_bits({self}) >> {} | to_bits({base}))", T::MATH.mantissa_bits))
    }
}

/// A traced value stands for a row with one output.
impl<T: Float> Outputs<Self> for Traced<T> {
    fn count(&self) -> usize {
        1
    }
    fn at(&self, _: usize) -> Self {
        *self
    }
    fn set(&mut self, _: usize, value: Self) {
        *self = value;
    }
}

/// `exponential`, `logarithm`, and `elementwise_loss`, which also replaces a score by its residual.
pub fn source<T: Float>() -> String {
    let function = |name: &str, body: fn(Traced<T>) -> Traced<T>| {
        let result = body(value("x"));
        format!("__device__ inline real {name}(real x) {{\n{}return {result};\n}}\n", declarations())
    };
    let mut source = function("exponential", math::exp) + &function("logarithm", math::log);
    source += "__device__ inline real elementwise_loss(const Batch &batch, real &z, real y) {\n";
    for loss in Loss::ALL.into_iter().filter(|&loss| loss != Loss::Softmax) {
        let (mut z, y) = (value::<T>("z"), value("y"));
        let (total, residual) = match loss {
            Loss::Tweedie(_) => Power::loss_and_residual(["batch.rising", "batch.falling"].map(value), z, y),
            _ => (loss.residuals(&mut z, &y, value("1")), z),
        };
        let (code, body) = (loss_code(loss), declarations());
        source += &format!("if (batch.loss == {code}) {{\n{body}z = {residual};\nreturn {total};\n}}\n");
    }
    source + "return 0;\n}\n"
}
