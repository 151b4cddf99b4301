//! The integral of a function with one peak, from its logarithm and to a small relative error.
//!
//! The rule is Gauss-Lobatto's. Its nodes include both ends of a panel, so no cliff is missed.

use std::f64::consts::PI;
use std::sync::OnceLock;

use crate::simd::math::exp;
use crate::simd::*;
use crate::{Error, Result};

pub const NODES: usize = 4 * LANES;
/// A number at each node of a panel.
pub type Panel = [f64; NODES];

/// The integrand is negligible where its logarithm is this far below the peak.
const DEPTH: f64 = 36.0;
/// For an integral whose error is to be relative, however small it is.
pub const NO_FLOOR: f64 = f64::NEG_INFINITY;
/// The tolerance for an integrand without kinks or cliffs. The rule then gains digits twice as
/// fast as the coefficients fall.
pub const SMOOTH: f64 = 1e-9;
const MOST_PANELS: usize = 800;

/// A rule on [0, 1]. One with fewer nodes uses the start of each panel.
pub struct Rule {
    pub nodes: Panel,
    pub weights: Panel,
    /// These take values at the nodes to the two last Legendre coefficients.
    last: [Panel; 2],
}

/// The rule with `count` nodes, from 3 to [`NODES`].
#[inline]
pub fn rule(count: usize) -> &'static Rule {
    static RULES: [OnceLock<Rule>; NODES] = [const { OnceLock::new() }; NODES];
    RULES[count - 1].get_or_init(|| lobatto(count))
}

fn lobatto(count: usize) -> Rule {
    let degree = (count - 1) as f64;
    // The two last Legendre polynomials.
    let legendre = |x: f64| {
        (1..count - 1).fold([1.0, x], |[before, last], k| {
            [last, ((2 * k + 1) as f64 * x * last - k as f64 * before) / (k + 1) as f64]
        })
    };
    let roots: Panel = std::array::from_fn(|node| {
        (0..30).fold(-(PI * node as f64 / degree).cos(), |x, _| {
            let [before, last] = legendre(x);
            x - (x * last - before) / (count as f64 * last)
        })
    });
    let weights = roots.map(|x| (degree * count as f64 * legendre(x)[1].powi(2)).recip());
    let last = [(0, 2.0 * degree - 1.0), (1, degree)].map(|(which, norm)| {
        std::array::from_fn(|node| norm * weights[node] * legendre(roots[node])[which])
    });
    Rule { nodes: roots.map(|x| (1.0 + x) / 2.0), weights, last }
}

/// What is known of an integrand f before it is evaluated.
#[derive(Clone, Copy)]
pub struct Integrand {
    pub lower: f64,
    pub upper: f64,
    /// f(z) is at most exp(-z² / `tail_scale`).
    pub tail_scale: f64,
    /// How small a panel's last Legendre coefficients must be, as a share of the integral.
    pub tolerance: f64,
    /// An integral whose logarithm is below this needs only the absolute error that is right here.
    pub ln_floor: f64,
}

/// Writes the logarithm of an integrand at the nodes of a panel.
pub type LnValues<'a> = &'a mut dyn FnMut(&Panel, &mut Panel) -> Result<()>;

impl Integrand {
    /// The logarithm of the integral.
    pub fn ln_integral(self, ln_values: LnValues) -> Result<f64> {
        let mut evaluate = |(from, to): (f64, f64)| -> Result<(Panel, f64)> {
            let mut values = [0.0; NODES];
            ln_values(&nodes(from, to), &mut values)?;
            Ok((values, values.iter().fold(f64::NEG_INFINITY, |peak, &value| peak.max(value))))
        };
        let nearest = 0f64.clamp(self.lower, self.upper);
        let level = -nearest * nearest / self.tail_scale - DEPTH - 9.0;
        let mut range = self.above(level);
        let (mut values, mut peak) = evaluate(range)?;
        if peak - DEPTH < level && self.above(peak - DEPTH) != range {
            range = self.above(peak - DEPTH);
            (values, peak) = evaluate(range)?;
        }
        // Close in on the peak until it fills a fair part of the panel.
        while peak > f64::NEG_INFINITY {
            let matters = |value: &f64| *value >= peak - DEPTH;
            let first = values.iter().position(matters).unwrap_or(0).saturating_sub(1);
            let last = values.iter().rposition(matters).unwrap_or(NODES).min(NODES - 2) + 1;
            let at = nodes(range.0, range.1);
            if 3.0 * (at[last] - at[first]) >= range.1 - range.0 || at[last] == at[first] {
                break;
            }
            range = (at[first], at[last]);
            (values, peak) = evaluate(range)?;
        }
        // So far out, the width of the peak is lost in the rounding of its height.
        if peak < -1e14 {
            return Ok(peak);
        }
        let rounding = 16.0 * f64::EPSILON * peak.abs();
        let tolerance = rounding + self.tolerance;
        let (mut pending, mut done) = (Vec::new(), 0.0);
        let mut current = (range, sums(&values, peak, range));
        let (mut total, floor) = (current.1.0, (self.ln_floor - peak).exp());
        for _ in 0..MOST_PANELS {
            let ((from, to), (integral, error)) = current;
            let middle = (from + to) / 2.0;
            if error <= tolerance * total.max(floor)
                || to - from <= 64.0 * f64::EPSILON * middle.abs()
            {
                done += integral;
                match pending.pop() {
                    Some(next) => current = next,
                    None => return Ok(peak + done.ln()),
                }
            } else {
                let (left, right) = ((from, middle), (middle, to));
                current = (left, sums(&evaluate(left)?.0, peak, left));
                let other = sums(&evaluate(right)?.0, peak, right);
                pending.push((right, other));
                total += current.1.0 + other.0 - integral;
            }
        }
        Err(Error::NoConvergence(
            "the probability cannot be resolved: the law is too near a singular one for these \
             limits; drop a variable that the others determine"
                .into(),
        ))
    }

    /// The range outside which ln f is below `level`.
    fn above(self, level: f64) -> (f64, f64) {
        let reach = (-level * self.tail_scale).sqrt().min(1e150);
        ((-reach).clamp(self.lower, self.upper), reach.clamp(self.lower, self.upper))
    }
}

fn nodes(from: f64, to: f64) -> Panel {
    let mut nodes = rule(NODES).nodes;
    nodes.iter_mut().for_each(|node| *node = from + *node * (to - from));
    nodes
}

/// A panel's integral and a bound on its error, in units of exp(`peak`).
fn sums(ln_values: &Panel, peak: f64, (from, to): (f64, f64)) -> (f64, f64) {
    let rule = rule(NODES);
    let [integral, even, odd] = with_simd!(simd => {
        let mut sums = [splat(simd, 0.0); 3];
        for first in (0..NODES).step_by(LANES) {
            let values = exp(lanes_at(simd, ln_values, first) - peak);
            for (sum, weights) in sums.iter_mut().zip([&rule.weights, &rule.last[0], &rule.last[1]]) {
                *sum = values.mul_add(lanes_at(simd, weights, first), *sum);
            }
        }
        sums.map(|sum| sum.to_array().iter().sum::<f64>() * (to - from))
    });
    (integral, even.abs() + odd.abs())
}

/// The numbers from position `first` on.
#[inline(always)]
pub fn lanes_at<S: Simd>(simd: S, values: &[f64], first: usize) -> Lanes<S> {
    Lanes::from_slice(simd, &values[first..first + LANES])
}
