//! Complex numbers on lanes.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2, TAU};
use std::ops::{Add, Mul};

use crate::simd::binet::SERIES;
use crate::simd::math::{exp, ln, polynomial, sin_cos_quarters};
use crate::simd::*;

/// One complex number in each lane. Moduli must lie between 1e-150 and 1e150.
#[derive(Clone, Copy)]
pub struct Complex<S: Simd> {
    pub re: Lanes<S>,
    pub im: Lanes<S>,
}

impl<S: Simd> Add for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<S: Simd> Mul for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            re: self.re.mul_sub(other.re, self.im * other.im),
            im: self.re.mul_add(other.im, self.im * other.re),
        }
    }
}

impl<S: Simd> Complex<S> {
    /// `real` in every lane.
    #[inline(always)]
    pub fn splat(simd: S, real: f64) -> Self {
        Self { re: splat(simd, real), im: splat(simd, 0.0) }
    }

    #[inline(always)]
    pub fn load(simd: S, re: [f64; LANES], im: [f64; LANES]) -> Self {
        Self { re: Lanes::load_array(simd, re), im: Lanes::load_array(simd, im) }
    }

    #[inline(always)]
    pub fn plus(self, real: f64) -> Self {
        Self { re: self.re + real, im: self.im }
    }

    #[inline(always)]
    pub fn times(self, real: f64) -> Self {
        Self { re: self.re * real, im: self.im * real }
    }

    #[inline(always)]
    pub fn squared_modulus(self) -> Lanes<S> {
        self.re.mul_add(self.re, self.im * self.im)
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        let inverse = self.squared_modulus().recip();
        Self { re: self.re * inverse, im: -(self.im * inverse) }
    }

    /// The principal ln(1 + self), accurate near 0. The caller forms the real part of 1 + self,
    /// since near -1 it can do so without cancellation.
    #[inline(always)]
    pub fn ln_1p(self, whole_re: Lanes<S>) -> Self {
        let im_squared = self.im * self.im;
        let excess = self.re.mul_add(self.re + 2.0, im_squared);
        let near = excess.abs().simd_lt(0.5);
        let square = near.select(excess + 1.0, whole_re.mul_add(whole_re, im_squared));
        let lost = near.select(excess - (square - 1.0), splat(self.re.simd, 0.0));
        Self { re: (ln(square) + lost) * 0.5, im: atan2(self.im, whole_re) }
    }

    /// Binet's function μ, by its series.
    #[inline(always)]
    pub fn binet(self) -> Self {
        let inverse = self.recip();
        let square = inverse * inverse;
        let mut sum = square.times(SERIES[7]).plus(SERIES[6]);
        for k in (0..6).rev() {
            sum = (sum * square).plus(SERIES[k]);
        }
        sum * inverse
    }

    #[inline(always)]
    pub fn exp(self) -> Self {
        let turns = self.im * TAU.recip();
        let (im, re) = sin_cos_quarters(turns - turns.round_ties_even());
        let half = Self { re, im } * Self { re, im };
        let (unit, modulus) = (half * half, exp(self.re));
        Self { re: unit.re * modulus, im: unit.im * modulus }
    }
}

/// The angle of (x, y), which must not be the origin.
#[inline(always)]
fn atan2<S: Simd>(y: Lanes<S>, x: Lanes<S>) -> Lanes<S> {
    let (rise, run, zero) = (y.abs(), x.abs(), splat(x.simd, 0.0));
    // Turn back by the nearest multiple of 45°, leaving a tangent of at most √2 - 1.
    let flat = rise.simd_lt(run * (SQRT_2 - 1.0));
    let steep = run.simd_lt(rise * (SQRT_2 - 1.0));
    let turned = flat.select(zero, steep.select(zero + FRAC_PI_2, zero + FRAC_PI_4));
    let tangent = flat.select(rise, steep.select(-run, rise - run))
        / flat.select(run, steep.select(rise, rise + run));
    let square = tangent * tangent;
    // A Chebyshev fit of (atan(t) / t - 1) / t².
    let series = polynomial(
        square,
        [
            -0.3333333333333333,
            0.19999999999995513,
            -0.1428571428466518,
            0.11111111015146714,
            -0.0909090457366906,
            0.07692183087342026,
            -0.06664509989818045,
            0.058581362519061465,
            -0.05085383488842831,
            0.03922974453661223,
            -0.019174543572021332,
        ],
    );
    let angle = turned + (tangent * square).mul_add(series, tangent);
    x.simd_lt(0.0).select(-angle + PI, angle).copysign(y)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_match_the_standard_library() {
        with_simd!(simd => for step in -2000..=2000 {
            let (sine, cosine) = (f64::from(step) * 0.00157).sin_cos();
            for radius in [1e-20, 1e-3, 0.4, 3.0, 90.0] {
                let (re, im) = (radius * cosine, radius * sine);
                let z = Complex { re: splat(simd, re), im: splat(simd, im) };
                let (log, power) = (z.ln_1p(z.re + 1.0), z.exp());
                let allowed = 1e-15 * radius.ln_1p();
                assert!((log.re[0] - 0.5 * (re * (2.0 + re) + im * im).ln_1p()).abs() < allowed);
                assert!((log.im[0] - im.atan2(1.0 + re)).abs() < allowed);
                assert!((power.re[0] / re.exp() - im.cos()).abs() < 2e-15 * (1.0 + radius));
                assert!((power.im[0] / re.exp() - im.sin()).abs() < 2e-15 * (1.0 + radius));
            }
        });
    }
}
