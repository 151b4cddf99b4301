//! The variable s = √(χ² / df) that divides a Gaussian vector to make a t vector.
//!
//! It is written as a smooth function of a nearly normal z, so that neither quadrature nor
//! sampling needs the quantiles of a gamma law.

use super::normal::LN_ROOT_TWO_PI;
use crate::simd::binet::binet;
use crate::simd::math::{exp, ln, polynomial};
use crate::simd::*;

/// A change of variable from z to s.
#[derive(Clone, Copy)]
pub struct Radius {
    /// Half the degrees of freedom.
    shape: f64,
    /// ln s² at z = 0, and its slope there.
    center: f64,
    spread: f64,
    ln_constant: f64,
}

impl Radius {
    /// With a density of z that is below exp(-z² / [`Radius::TAIL_SCALE`]).
    pub fn new(df: f64) -> Self {
        Self::placed(df, 0.0, 1.0)
    }

    pub const TAIL_SCALE: f64 = 2.7;

    /// With ln s² moved to `center`, and its spread multiplied by `widening`.
    pub fn placed(df: f64, center: f64, widening: f64) -> Self {
        let shape = df / 2.0;
        let ln_constant = widening.ln() - LN_ROOT_TWO_PI - binet(shape);
        Self { shape, center, spread: widening / shape.sqrt(), ln_constant }
    }

    /// s, and the log density of z.
    #[inline(always)]
    pub fn at<S: Simd>(&self, z: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        // ln s² is linear in z on the right and quadratic on the left, as the gamma law's is.
        let step = z * self.spread;
        let root = step.mul_add(step, 4.0).sqrt();
        let bend = (root - step) * 0.5;
        let t = (step * 0.5).mul_add(bend + 1.0, self.center).min(700.0);
        let s = exp(t * 0.5).max(1e-305);
        let series = [2., 6., 24., 120., 720., 5040., 40320., 362880., 3628800., 39916800.];
        let small = t * t * polynomial(t, series.map(f64::recip));
        let shortfall = t.abs().simd_lt(0.15).select(small, s.mul_sub(s, t + 1.0));
        (s, ln(bend * bend / root + 0.5) - shortfall * self.shape + self.ln_constant)
    }
}
