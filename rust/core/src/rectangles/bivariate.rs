//! Bivariate normal probabilities on lanes, by integrating over the correlation (Plackett, 1954;
//! Drezner and Wesolowsky, 1990). The error is absolute, so they serve only where they are large.

use std::f64::consts::PI;

use super::normal::tail;
use super::quadrature::rule;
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
    // So many nodes leave an error near 1e-17. The lanes that it does not serve have no say.
    let served = correlation.abs().simd_le(STRONGEST).select(end.abs(), splat(simd, 0.0));
    let nodes = 5 + (32.0 * served.reduce_max()) as usize;
    let (rule, mut sum) = (rule(nodes), splat(simd, 0.0));
    for (&node, &weight) in rule.nodes[..nodes].iter().zip(&rule.weights) {
        let tangent = end * node;
        let (plus, minus) = (tangent.mul_add(tangent, 1.0), (-tangent).mul_add(tangent, 1.0));
        let (steepness, weight) = (plus / (minus * minus), splat(simd, weight) / plus);
        for &(product, squares, sign) in &corners[..count] {
            let exponent = (tangent + tangent).mul_sub(product, squares * plus) * steepness;
            sum = exp(exponent.max(-100.0)).mul_add(weight * sign, sum);
        }
    }
    (sum * end / PI + mass(x) * mass(y)).max(1e-300).min(1.0)
}

/// The probability of a range, with a small absolute error.
#[inline(always)]
fn mass<S: Simd>(Range { lower, upper, .. }: Range<S>) -> Lanes<S> {
    let is_open = lower.simd_lt(-REACH).all_true();
    tail(-upper, 0.0) - if is_open { splat(lower.simd, 0.0) } else { tail(-lower, 0.0) }
}
