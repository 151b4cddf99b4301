//! Tail probabilities from a cumulant generating function K.
//!
//! The integral of exp(K(s) - s x) / (2πi s) up a contour is the upper tail if the contour passes
//! between 0 and the first pole, and minus the lower tail if it passes left of 0. Through the
//! integrand's saddle point nothing cancels, so the result has relative accuracy, and along a
//! hyperbola the trapezoid rule converges geometrically.

use std::f64::consts::PI;

use super::complex::Complex;
use super::cumulants::{Cumulants, View};
use super::{Side, Tail};
use crate::simd::math::exp;
use crate::simd::*;
use crate::{Error, Result};

/// The trapezoid's steps, tried in turn. The first leaves a relative error near 1e-13.
const STEPS: [f64; 3] = [0.065, 0.03, 0.015];

/// A law given by its cumulants.
#[derive(Debug, Clone)]
pub struct Inversion {
    cumulants: Cumulants,
    pub mean: f64,
    pub variance: f64,
    /// Below this x the lower tail is a power of x, to rounding.
    floor: f64,
    /// Above this x the saddle point cannot be told from the first pole, which alone matters.
    ceiling: f64,
}

impl Inversion {
    pub fn new(cumulants: Cumulants) -> Self {
        let (mean, variance) = with_simd!(simd => cumulants.derivatives(simd, 0.0, 1.0));
        let floor = 1e-20 / cumulants.last_pole();
        let ceiling = 2.0 * mean + 1e13 / cumulants.first_pole().0;
        Self { cumulants, mean, variance, floor, ceiling }
    }

    /// A typical value, and the spread of ln x about it.
    pub fn bulk(&self) -> (f64, f64) {
        (self.mean, self.variance.sqrt() / self.mean)
    }

    /// Roughly the nanoseconds that one tail takes.
    pub fn cost(&self) -> usize {
        500 + 50 * self.cumulants.terms()
    }

    /// The tail beyond x as seen from the mean, for positive finite x.
    pub fn tail(&self, x: f64, view: &mut View) -> Result<Tail> {
        let near = x.clamp(self.floor, self.ceiling);
        let mut tail = with_simd!(simd => self.integrate(simd, near, view))?;
        if x < near {
            tail.ln += self.cumulants.total_order() * (x.ln() - near.ln());
        } else if x > near {
            let (pole, order) = self.cumulants.first_pole();
            tail.ln += (order - 1.0) * (x.ln() - near.ln()) - pole * (x - near);
        }
        Ok(tail)
    }

    #[simd]
    fn integrate<S: Simd>(&self, simd: S, x: f64, view: &mut View) -> Result<Tail> {
        let side = if x < self.mean { Side::Lower } else { Side::Upper };
        if let Some((saddle, width)) = self.saddle(simd, x, side) {
            self.cumulants.look_from(saddle, view);
            let peak = self.cumulants.value(simd, saddle) - saddle * x;
            for step in STEPS {
                if let Some(sum) = trapezoid(simd, view, x, (saddle, width), step) {
                    let area = 2.0 / PI * width / saddle.abs() * step * sum;
                    return Ok(Tail { side, ln: peak + area.ln() });
                }
            }
        }
        Err(Error::NoConvergence(
            "the integral for the exact tail did not converge; use covara.simulate".into(),
        ))
    }

    /// Near the minimum of K(s) - s x - ln |s| on that side of 0, and the width of the dip.
    #[simd]
    fn saddle<S: Simd>(&self, simd: S, x: f64, side: Side) -> Option<(f64, f64)> {
        let pole = self.cumulants.first_pole().0;
        // Start from the saddle of the gamma law with the same mean and variance.
        let scale = self.variance / self.mean;
        let linear = self.mean - x + scale;
        let root = linear.abs() + (linear * linear + 4.0 * x * scale).sqrt();
        let (near, far) = (2.0 / root, root / (2.0 * x * scale));
        let (mut s, mut low, mut high) = match side {
            Side::Lower => (-far, f64::NEG_INFINITY, 0.0),
            Side::Upper => {
                let guess = if linear > 0.0 { near } else { far };
                (guess.min(pole * (1.0 - (2.0 + pole * x).recip())), 0.0, pole)
            }
        };
        for _ in 0..200 {
            let unit = s.abs().min(pole - s);
            let (first, second) = self.cumulants.derivatives(simd, s, unit);
            let slope = first - unit * x - unit / s;
            let curvature = second + (unit / s).powi(2);
            if slope.abs() < 0.1 * curvature.sqrt() {
                return Some((s, unit / curvature.sqrt()));
            }
            *(if slope > 0.0 { &mut high } else { &mut low }) = s;
            let newton = s - unit * slope / curvature;
            s = if low < newton && newton < high { newton } else { 0.5 * (low + high) };
        }
        None
    }
}

/// The sum over the upper half of saddle + width (cosh t - 1 + 2i sinh t), relative to the
/// integrand at the saddle. It is `None` unless every other node alone gives nearly the same.
#[simd]
fn trapezoid<S: Simd>(
    simd: S,
    view: &View,
    x: f64,
    (saddle, width): (f64, f64),
    step: f64,
) -> Option<f64> {
    let mut growth = exp(Lanes::load_array(simd, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]) * step);
    let stride = growth[LANES - 1];
    let mut sums = splat(simd, 0.0);
    while growth[0] < 1e30 {
        let decay = growth.recip();
        let (cosh, sinh) = ((growth + decay) * 0.5, (growth - decay) * 0.5);
        let node = Complex { re: cosh - 1.0, im: sinh * 2.0 };
        let weight =
            Complex { re: cosh, im: sinh * -0.5 } * node.times(width / saddle).plus(1.0).recip();
        let values = view.difference(node.times(width), x).exp() * weight;
        sums += values.re;
        if values.squared_modulus()[LANES - 1] < 1e-28 {
            let sum = 0.5 + sums.reduce_sum();
            let coarse = 1.0 + 2.0 * (sums[1] + sums[3] + sums[5] + sums[7]);
            return ((sum - coarse).abs() < 3e-6 * sum).then_some(sum);
        }
        growth *= stride;
    }
    None
}
