//! Two vectors of lanes that step together.
//!
//! Where each step waits on a root or a quotient, the second vector's work is almost free.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::number::{Flags, Number, Source, Vector};
use super::*;

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<S: Simd> $trait for Twin<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self([self.0[0].$method(other.0[0]), self.0[1].$method(other.0[1])])
            }
        }

        impl<S: Simd> $trait<f64> for Twin<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(self.constant(other))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

/// Methods that apply to each half, with arguments of the same type.
macro_rules! by_halves {
    ($($method:ident($($argument:ident),*)),*) => {$(
        #[inline(always)]
        fn $method(self $(, $argument: Self)*) -> Self {
            Self([self.0[0].$method($($argument.0[0]),*), self.0[1].$method($($argument.0[1]),*)])
        }
    )*};
}

impl<S: Simd> Neg for Twin<S> {
    type Output = Self;

    by_halves!(neg());
}

impl<S: Simd> Number for Twin<S> {
    const WIDTH: usize = 2 * LANES;

    by_halves!(root(), magnitude(), log(), binade(), plus_product(a, b), if_above(other, yes, no));

    #[inline(always)]
    fn compiled<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.0[0].compiled(kernel)
    }

    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self([self.0[0].constant(value); 2])
    }

    #[inline(always)]
    fn not_above(self, other: Self) -> Flags {
        self.0[0].not_above(other.0[0]) | self.0[1].not_above(other.0[1]) << LANES
    }

    #[inline(always)]
    fn least(self) -> f64 {
        self.0[0].at_most(self.0[1]).least()
    }

    #[inline(always)]
    fn values(&self) -> &[f64] {
        flatten(&self.0)
    }

    #[inline(always)]
    fn values_mut(&mut self) -> &mut [f64] {
        flatten_mut(&mut self.0)
    }

    #[inline(always)]
    fn read(self, stack: &impl Source, first: usize, entries: &mut [Self], staging: &mut Vec<f64>) {
        for half in 0..2 {
            let vectors = &mut Twin::halves_mut(entries)[half..];
            stack.eight::<S, 2>(self.0[0].simd, first + half * LANES, vectors, staging);
        }
    }

    #[inline(always)]
    fn write(entries: &[Self], out: &mut [f64]) {
        if let Some(first) = entries.first() {
            let (front, back) = out.split_at_mut(out.len().min(LANES * entries.len()));
            scatter_every::<S, 2>(first.0[0].simd, Twin::halves(entries), front);
            scatter_every::<S, 2>(first.0[0].simd, &Twin::halves(entries)[1..], back);
        }
    }
}

impl<S: Simd> Vector for Twin<S> {
    type Simd = S;
}
