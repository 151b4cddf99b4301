//! Numbers of twice the precision, each the sum of two doubles (Dekker 1971), on the lanes.

use std::ops::{Add, Mul, Sub};

use super::*;

/// One such number in each lane.
#[derive(Clone, Copy)]
pub struct Wide<S: Simd> {
    pub high: Lanes<S>,
    pub low: Lanes<S>,
}

impl<S: Simd> Wide<S> {
    #[inline(always)]
    pub fn new(high: Lanes<S>) -> Self {
        Self { high, low: splat(high.simd, 0.0) }
    }

    #[inline(always)]
    pub fn splat(simd: S, [high, low]: [f64; 2]) -> Self {
        Self { high: splat(simd, high), low: splat(simd, low) }
    }

    #[inline(always)]
    pub fn normalized(self) -> Self {
        let high = self.high + self.low;
        Self { high, low: self.low - (high - self.high) }
    }

    /// The sum, whose parts may overlap until it is `normalized`.
    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        let high = self.high + other.high;
        let taken = high - self.high;
        let lost = (self.high - (high - taken)) + (other.high - taken);
        Self { high, low: lost + other.low + self.low }
    }

    /// The sum over the lanes.
    #[inline(always)]
    pub fn total(self) -> [f64; 2] {
        let simd = self.high.simd;
        let mut sum = Self::splat(simd, [0.0; 2]);
        for lane in 0..LANES {
            sum = sum.plus(Self::splat(simd, [self.high[lane], self.low[lane]]));
        }
        sum.normalized().first()
    }

    /// The number in the first lane.
    #[inline(always)]
    pub fn first(self) -> [f64; 2] {
        [self.high[0], self.low[0]]
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        let guess = Self::new(self.high.recip());
        guess + guess * (self * guess * -1.0 + 1.0)
    }

    /// The exponential of a number from 0 to 32.
    #[inline(always)]
    pub fn exp(self) -> Self {
        const HALVINGS: i32 = 10;
        let small = self * 0.5f64.powi(HALVINGS);
        // Taylor's series of exp - 1, times the factorial that makes its coefficients whole.
        let (mut sum, mut factorial) = (small, 1.0);
        for degree in (2..=14).rev() {
            factorial *= f64::from(degree);
            sum = (sum + factorial) * small;
        }
        sum = sum * Self::splat(self.high.simd, [factorial, 0.0]).recip();
        for _ in 0..HALVINGS {
            sum = sum * (sum + 2.0);
        }
        sum + 1.0
    }
}

impl<S: Simd> Add for Wide<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.plus(other).normalized()
    }
}

impl<S: Simd> Sub for Wide<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + Self { high: -other.high, low: -other.low }
    }
}

impl<S: Simd> Mul for Wide<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let high = self.high * other.high;
        let lost = self.high.mul_add_precise(other.high, -high);
        Self { high, low: self.high.mul_add(other.low, self.low.mul_add(other.high, lost)) }
    }
}

impl<S: Simd> Add<f64> for Wide<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: f64) -> Self {
        self + Self::splat(self.high.simd, [other, 0.0])
    }
}

impl<S: Simd> Mul<f64> for Wide<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: f64) -> Self {
        self * Self::splat(self.high.simd, [other, 0.0])
    }
}
