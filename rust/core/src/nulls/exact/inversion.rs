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

/// The integrand has all but vanished so many widths from the saddle, if the poles are many.
const REACH: f64 = 16.0;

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

    /// The tail beyond x as seen from the mean, for positive finite x. The `contour` is one of
    /// this law's, which is kept if it will serve, or it is forgotten.
    pub fn tail(&self, x: f64, contour: &mut Contour) -> Result<Tail> {
        let near = x.clamp(self.floor, self.ceiling);
        let mut tail = with_simd!(simd => self.integrate(simd, near, contour))?;
        if x < near {
            tail.ln += self.cumulants.total_order() * (x.ln() - near.ln());
        } else if x > near {
            let (pole, order) = self.cumulants.first_pole();
            tail.ln += (order - 1.0) * (x.ln() - near.ln()) - pole * (x - near);
        }
        Ok(tail)
    }

    #[simd]
    fn integrate<S: Simd>(&self, simd: S, x: f64, contour: &mut Contour) -> Result<Tail> {
        let side = if x < self.mean { Side::Lower } else { Side::Upper };
        if let Some(tail) = contour.tail(simd, x).filter(|tail| tail.side == side) {
            return Ok(tail);
        }
        if let Some((saddle, width)) = self.saddle(simd, x, side) {
            self.cumulants.look_from(simd, saddle, REACH * width, &mut contour.view);
            let peak = self.cumulants.value(simd, saddle) - saddle * x;
            for step in STEPS {
                let scale = 2.0 / PI * width / saddle.abs() * step;
                contour.at = Saddle { x, saddle, width, peak, scale };
                contour.trace(simd, step);
                if let Some(tail) = contour.tail(simd, x) {
                    return Ok(tail);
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

/// Where a contour crosses the real axis, for the x that it was made for.
#[derive(Default, Clone, Copy)]
struct Saddle {
    x: f64,
    saddle: f64,
    width: f64,
    /// The tail is exp(`peak`) times `scale` times the sum over the nodes.
    peak: f64,
    scale: f64,
}

/// The upper half of saddle + width (cosh t - 1 + 2i sinh t). Nearby x can share it, which saves
/// them from computing K.
#[derive(Default)]
pub struct Contour {
    view: View,
    at: Saddle,
    /// The real and imaginary parts of each node's offset in widths, and of its term in the sum.
    nodes: Vec<[[f64; LANES]; 4]>,
}

impl Contour {
    pub fn forget(&mut self) {
        self.nodes.clear();
    }

    /// Finds the nodes, until the integrand has vanished.
    #[simd]
    fn trace<S: Simd>(&mut self, simd: S, step: f64) {
        let Saddle { x, saddle, width, .. } = self.at;
        let counts = Lanes::load_array(simd, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
        let mut growth = exp(counts * step);
        let stride = growth[LANES - 1];
        self.forget();
        while growth[0] < 1e30 {
            let decay = growth.recip();
            let (cosh, sinh) = ((growth + decay) * 0.5, (growth - decay) * 0.5);
            let node = Complex { re: cosh - 1.0, im: sinh * 2.0 };
            let weight = Complex { re: cosh, im: sinh * -0.5 }
                * node.times(width / saddle).plus(1.0).recip();
            let terms = self.view.difference(node.times(width), x).exp() * weight;
            let (re, im) = (terms.re.to_array(), terms.im.to_array());
            self.nodes.push([node.re.to_array(), node.im.to_array(), re, im]);
            if terms.squared_modulus()[LANES - 1] < 1e-28 {
                return;
            }
            growth *= stride;
        }
    }

    /// The tail at x by the trapezoid rule. It is `None` unless x is near enough, the last term is
    /// negligible, and every other node alone gives nearly the same.
    #[simd]
    fn tail<S: Simd>(&self, simd: S, x: f64) -> Option<Tail> {
        let Saddle { x: own, saddle, width, peak, scale } = self.at;
        let shift = (x - own) * width;
        if self.nodes.is_empty() || shift.abs() > 1.0 {
            return None;
        }
        let (mut sums, mut terms) = (splat(simd, 0.0), Complex::splat(simd, 0.0));
        for &[node_re, node_im, re, im] in &self.nodes {
            terms = Complex::load(simd, re, im);
            if shift != 0.0 {
                terms = terms * Complex::load(simd, node_re, node_im).times(-shift).exp();
            }
            sums += terms.re;
        }
        let sum = 0.5 + sums.reduce_sum();
        let coarse = 1.0 + 2.0 * (sums[1] + sums[3] + sums[5] + sums[7]);
        let settled =
            terms.squared_modulus()[LANES - 1] < 1e-27 && (sum - coarse).abs() < 3e-6 * sum;
        let side = if saddle < 0.0 { Side::Lower } else { Side::Upper };
        settled.then(|| Tail { side, ln: peak - saddle * (x - own) + (scale * sum).ln() })
    }
}
