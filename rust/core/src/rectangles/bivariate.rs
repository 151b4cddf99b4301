//! Bivariate normal probabilities on lanes, by integrating over the correlation (Plackett, 1954;
//! Drezner and Wesolowsky, 1990). The error is absolute, so they serve only where they are large.

use std::f64::consts::PI;

use super::normal::tail;
use super::quadrature::RULE;
use super::separation::Range;
use crate::simd::math::exp;
use crate::simd::*;

/// The largest correlation for which the rule is exact to rounding.
pub const STRONGEST: f64 = 0.99;
/// The least probability that keeps twelve digits.
pub const LEAST: f64 = 1e-3;
/// A limit beyond this is as good as infinite.
const REACH: f64 = 9.0;

/// The probability that standard normals with this correlation lie in their ranges.
#[simd]
pub fn probability<S: Simd>(simd: S, x: Range<S>, y: Range<S>, correlation: Lanes<S>) -> Lanes<S> {
    let mut corners = [(x.lower, x.lower, 0.0); 4];
    let mut count = 0;
    for (h, k, sign) in [
        (x.upper, y.upper, 1.0),
        (x.lower, y.lower, 1.0),
        (x.upper, y.lower, -1.0),
        (x.lower, y.upper, -1.0),
    ] {
        if h.abs().max(k.abs()).simd_lt(REACH).any_true() {
            let (h, k) = (h.max(-40.0).min(40.0), k.max(-40.0).min(40.0));
            corners[count] = (h * k, (h * h + k * k) * 0.5, sign);
            count += 1;
        }
    }
    // The variable is the tangent of half the arcsine of the correlation.
    let end = correlation / (((-correlation + 1.0) * (correlation + 1.0)).sqrt() + 1.0);
    let (rule, mut sum) = (&*RULE, splat(simd, 0.0));
    for (&node, &weight) in rule.nodes.iter().zip(&rule.weights) {
        let tangent = end * node;
        let (plus, minus) = (tangent.mul_add(tangent, 1.0), (-tangent).mul_add(tangent, 1.0));
        let (steepness, weight) = (plus / (minus * minus), splat(simd, weight) / plus);
        for &(product, squares, sign) in &corners[..count] {
            let exponent = (tangent + tangent).mul_sub(product, squares * plus) * steepness;
            sum = exp(exponent.max(-100.0)).mul_add(weight * sign, sum);
        }
    }
    let independent =
        (tail(x.lower, 0.0) - tail(x.upper, 0.0)) * (tail(y.lower, 0.0) - tail(y.upper, 0.0));
    (sum * end / PI + independent).max(1e-300).min(1.0)
}
