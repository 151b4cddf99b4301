//! Arithmetic that reads the same for one matrix and for one in each lane.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::*;

/// One bit for each matrix of a group, set where something is wrong with it.
pub type Flags = u16;

/// Matrices that a [`Number`] can be read from, each row after row.
pub trait Source {
    /// Copies matrix number `item` to `out`.
    fn one(&self, item: usize, out: &mut [f64]);
    /// Reads eight matrices from number `first` on into the lanes of every `STEP`th of `out`.
    fn eight<S: Simd, const STEP: usize>(
        &self,
        simd: S,
        first: usize,
        out: &mut [Lanes<S>],
        staging: &mut Vec<f64>,
    );
}

/// `f64`, or [`Lanes`]. Code that is generic over it must be `#[inline(always)]`.
pub trait Number:
    Copy
    + Send
    + Sync
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
{
    /// How many matrices a group holds.
    const WIDTH: usize;

    /// Runs `kernel`, an `#[inline(always)]` closure, with this number's instruction set.
    fn compiled<R>(self, kernel: impl FnOnce() -> R) -> R;
    /// `value`, as a number of the same kind.
    fn constant(self, value: f64) -> Self;
    /// The square root.
    fn root(self) -> Self;
    /// The absolute value.
    fn magnitude(self) -> Self;
    /// The logarithm of a positive normal number.
    fn log(self) -> Self;
    /// The largest power of two not above a positive normal number.
    fn binade(self) -> Self;
    /// `self + a b`, fused where that is fast.
    fn plus_product(self, a: Self, b: Self) -> Self;
    /// `yes` where `self > other`, else `no`.
    fn if_above(self, other: Self, yes: Self, no: Self) -> Self;
    /// Flags where `self > other` is false, as it is for NaN.
    fn not_above(self, other: Self) -> Flags;
    /// The value for each matrix of the group.
    fn values(&self) -> &[f64];
    /// [`Number::values`], for writing.
    fn values_mut(&mut self) -> &mut [f64];
    /// The least of the values.
    fn least(self) -> f64;
    /// Reads the group that starts at matrix number `first`, row after row.
    fn read(self, stack: &impl Source, first: usize, entries: &mut [Self], staging: &mut Vec<f64>);
    /// Writes each matrix's `entries` to `out`, as many matrices as fit.
    fn write(entries: &[Self], out: &mut [f64]);

    /// Applies `function` to the value for each matrix in turn.
    #[inline(always)]
    fn map(mut self, mut function: impl FnMut(f64) -> f64) -> Self {
        self.values_mut().iter_mut().for_each(|value| *value = function(*value));
        self
    }

    /// The smaller number; `self` if either is NaN.
    #[inline(always)]
    fn at_most(self, other: Self) -> Self {
        self.if_above(other, other, self)
    }

    /// The larger number; `self` if either is NaN.
    #[inline(always)]
    fn at_least(self, other: Self) -> Self {
        other.if_above(self, other, self)
    }

    /// Flags NaN and infinity.
    #[inline(always)]
    fn not_finite(self) -> Flags {
        self.constant(f64::INFINITY).not_above(self.magnitude())
    }
}

/// A [`Number`] with several lanes.
pub(crate) trait Vector: Number {
    type Simd: Simd;
}

impl<S: Simd> Vector for Lanes<S> {
    type Simd = S;
}

impl Number for f64 {
    const WIDTH: usize = 1;

    fn compiled<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    fn constant(self, value: f64) -> Self {
        value
    }

    fn root(self) -> Self {
        self.sqrt()
    }

    fn magnitude(self) -> Self {
        self.abs()
    }

    fn log(self) -> Self {
        self.ln()
    }

    fn binade(self) -> Self {
        f64::from_bits(self.to_bits() & f64::INFINITY.to_bits())
    }

    fn least(self) -> f64 {
        self
    }

    fn values_mut(&mut self) -> &mut [f64] {
        std::slice::from_mut(self)
    }

    fn plus_product(self, a: Self, b: Self) -> Self {
        self + a * b
    }

    fn if_above(self, other: Self, yes: Self, no: Self) -> Self {
        if self > other { yes } else { no }
    }

    fn not_above(self, other: Self) -> Flags {
        Flags::from(self > other) ^ 1
    }

    fn values(&self) -> &[f64] {
        std::slice::from_ref(self)
    }

    fn read(self, stack: &impl Source, first: usize, entries: &mut [Self], _: &mut Vec<f64>) {
        stack.one(first, entries);
    }

    fn write(entries: &[Self], out: &mut [f64]) {
        out.copy_from_slice(entries);
    }
}

impl<S: Simd> Number for Lanes<S> {
    const WIDTH: usize = LANES;

    #[inline(always)]
    fn compiled<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.simd.vectorize(kernel)
    }

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        splat(self.simd, value)
    }

    #[inline(always)]
    fn root(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }

    #[inline(always)]
    fn log(self) -> Self {
        math::ln(self)
    }

    #[inline(always)]
    fn binade(self) -> Self {
        Self::from_bits(self.to_bits() & f64::INFINITY.to_bits())
    }

    #[inline(always)]
    fn least(self) -> f64 {
        self.reduce_min()
    }

    #[inline(always)]
    fn values_mut(&mut self) -> &mut [f64] {
        self.as_mut_slice()
    }

    #[inline(always)]
    fn plus_product(self, a: Self, b: Self) -> Self {
        a.mul_add(b, self)
    }

    #[inline(always)]
    fn if_above(self, other: Self, yes: Self, no: Self) -> Self {
        self.simd_gt(other).select(yes, no)
    }

    #[inline(always)]
    fn not_above(self, other: Self) -> Flags {
        Flags::from(!(self.simd_gt(other).to_bitmask() as u8))
    }

    #[inline(always)]
    fn values(&self) -> &[f64] {
        self.as_slice()
    }

    #[inline(always)]
    fn read(self, stack: &impl Source, first: usize, entries: &mut [Self], staging: &mut Vec<f64>) {
        stack.eight::<S, 1>(self.simd, first, entries, staging);
    }

    #[inline(always)]
    fn write(entries: &[Self], out: &mut [f64]) {
        if let Some(first) = entries.first() {
            scatter_all(first.simd, entries, out);
        }
    }
}
