//! Ratios of two χ² variables, which are the F and beta laws, and χ² itself as their limit.
//!
//! A tail is the density times the even part of the continued fraction for the incomplete beta
//! function. Its terms are written in λ = a y - b x, as DiDonato and Morris do, so that nothing
//! cancels when the degrees of freedom are large.

use std::f64::consts::TAU;

use super::{Function, Side, Tails, Task, require_probability};
use crate::simd::binet::binet;
use crate::simd::math::{exp, ln_1p, ln_shortfall};
use crate::simd::*;
use crate::{Error, Result};

/// Degrees of freedom that are as good as infinite, wherever F is within [`RANGE`].
const ENDLESS: f64 = 1e150;
/// Beyond these values of F, a tail is a power of F to rounding, or for χ² an exponential.
const RANGE: (f64, f64) = (1e-100, 1e100);

/// The law of `scale` × `center` × F(2a, 2b), or of that over 1 plus itself.
#[derive(Debug, Clone, Copy)]
pub struct Ratio {
    a: f64,
    b: f64,
    scale: f64,
    center: f64,
    is_share: bool,
    /// The log of the density of ln F at 0.
    ln_peak: f64,
}

impl Ratio {
    /// scale χ²(top) / χ²(bottom).
    pub fn odds(top: f64, bottom: f64, scale: f64) -> Self {
        let (a, b) = (top / 2.0, bottom / 2.0);
        let ln_peak = (a * (b / (a + b)) / TAU).ln() / 2.0 + (binet(a + b) - binet(a) - binet(b));
        Self { a, b, scale, center: top / bottom, is_share: false, ln_peak }
    }

    /// χ²(top) / (χ²(top) + χ²(bottom)).
    pub fn share(top: f64, bottom: f64) -> Self {
        Self { is_share: true, ..Self::odds(top, bottom, 1.0) }
    }

    /// scale χ²(df).
    pub fn chi_square(df: f64, scale: f64) -> Self {
        Self { center: df, ..Self::odds(df, 2.0 * ENDLESS, scale) }
    }

    /// The power of 1/x at which the upper tail falls, doubled.
    pub fn tail_df(&self) -> f64 {
        if self.is_share { f64::INFINITY } else { 2.0 * self.b }
    }

    /// The mean and the variance, where they exist.
    pub fn moments(&self) -> (f64, f64) {
        let Self { a, b, scale, center, .. } = *self;
        let (mean, spread) = match self.is_share {
            true => (a / (a + b), b / (a + b + 1.0)),
            false => (scale * center * (b / (b - 1.0)), (a + b - 1.0) / (b - 2.0)),
        };
        (mean, mean * (mean / a) * spread)
    }

    /// Roughly the nanoseconds that one tail takes, among many.
    pub fn cost(&self) -> usize {
        30 + (4.0 * self.a.min(self.b).cbrt()) as usize
    }

    /// A function of one number.
    pub fn value(&self, task: Task, input: f64) -> Result<f64> {
        let mut values = [input];
        Self::evaluate(&[*self], task, &mut values).map(|()| values[0])
    }

    /// Replaces `values` by a function of each. There is one law for them all, or one for each of
    /// up to eight. No value depends on its neighbours.
    pub fn evaluate(laws: &[Self], task: Task, values: &mut [f64]) -> Result<()> {
        with_simd!(simd => evaluate(simd, laws, task, values))
    }

    /// The log of a tail at x, given `ln`, its value at the nearer end of the range.
    fn beyond_range(&self, x: f64, ln: f64) -> f64 {
        let ln_f = x.max(0.0).ln() - self.scale.ln() - self.center.ln();
        if ln_f < 0.0 {
            ln + self.a * (ln_f - RANGE.0.ln())
        } else if self.b < ENDLESS {
            ln - self.b * (ln_f - RANGE.1.ln())
        } else {
            -0.5 * x / self.scale
        }
    }
}

#[simd]
fn evaluate<S: Simd>(simd: S, laws: &[Ratio], task: Task, values: &mut [f64]) -> Result<()> {
    let law = |lane: usize| &laws[lane.min(laws.len() - 1)];
    let [mut a, mut b, mut ln_peak, mut scale, mut center] = [splat(simd, 0.0); 5];
    for lane in 0..LANES {
        (a[lane], b[lane], ln_peak[lane]) = (law(lane).a, law(lane).b, law(lane).ln_peak);
        (scale[lane], center[lane]) = (law(lane).scale, law(lane).center);
    }
    let f = Snedecor { a, b, ln_peak };
    let (one, is_share) = (splat(simd, 1.0), laws[0].is_share);
    for run in values.chunks_mut(LANES) {
        let inputs = padded(simd, run);
        let results = if task.0 == Function::Quantile {
            run.iter().try_for_each(|&q| require_probability(q))?;
            let x = f.quantile(inputs, task.1, center)? * scale;
            if is_share { x.simd_gt(1e100).select(one, x / (x + 1.0)) } else { x }
        } else {
            let x = if is_share { inputs / (one - inputs).max(0.0) } else { inputs };
            let ratio = x / scale / center;
            let near = within_range(ratio);
            let mut tails = f.tails(near).0;
            for lane in set_bits(ratio.simd_ne(near).to_bitmask()) {
                tails.ln[lane] = law(lane).beyond_range(x[lane], tails.ln[lane]);
            }
            tails.value(task)
        };
        let results = inputs.simd_eq(inputs).select(results, inputs).to_array();
        run.copy_from_slice(&results[..run.len()]);
    }
    Ok(())
}

/// Up to eight numbers, and then the last of them again.
#[inline(always)]
pub fn padded<S: Simd>(simd: S, run: &[f64]) -> Lanes<S> {
    Lanes::load_array(simd, std::array::from_fn(|lane| run[lane.min(run.len() - 1)]))
}

/// The nearest value in the range. NaN goes to its start.
#[inline(always)]
fn within_range<S: Simd>(f: Lanes<S>) -> Lanes<S> {
    f.simd_gt(RANGE.0).select(f.min(RANGE.1), splat(f.simd, RANGE.0))
}

/// F(2a, 2b) in each lane.
struct Snedecor<S: Simd> {
    a: Lanes<S>,
    b: Lanes<S>,
    ln_peak: Lanes<S>,
}

impl<S: Simd> Snedecor<S> {
    /// The tail at `f` whose fraction converges quickly, which is at most 0.92. Then the density of
    /// ln F over that tail, and the slope of the density's logarithm.
    #[inline(always)]
    fn tails(&self, f: Lanes<S>) -> (Tails<S>, Lanes<S>, Lanes<S>) {
        let Self { a, b, ln_peak } = *self;
        let whole = a.mul_add(f, b);
        let (x, y, growth) = (a * f / whole, b / whole, (a + b) / whole);
        let lambda = a * y * (-f + 1.0);
        let ln_density = ln_peak - a * ln_shortfall(f * growth) - b * ln_shortfall(growth);
        let upper = lambda.simd_lt(x - y);
        let fraction = continued_fraction(
            [upper.select(b, a), upper.select(a, b)],
            [upper.select(y, x), upper.select(x, y)],
            upper.select(-lambda, lambda),
        );
        (Tails { ln: ln_density - math::ln(fraction), upper }, fraction, lambda)
    }

    /// `center` times the F with probability `q` on that side of it.
    #[inline(always)]
    fn quantile(&self, q: Lanes<S>, side: Side, center: Lanes<S>) -> Result<Lanes<S>> {
        let (zero, flipped) = (splat(q.simd, 0.0), q.simd_gt(0.5));
        let upper = if side == Side::Upper { !flipped } else { flipped };
        let (least, sign) = (flipped.select(-q + 1.0, q), upper.select(zero - 1.0, zero + 1.0));
        let mut open = least.simd_gt(0.0);
        let target = open.select(least, zero + 0.5).to_array().map(f64::ln);
        let target = Lanes::load_array(q.simd, target);
        let mut found = upper.select(zero + f64::INFINITY, zero);

        // Wilson and Hilferty's cube, about a rough normal quantile.
        let spread = (self.a.recip() + self.b.recip()).sqrt();
        let root = ((target * -2.0).sqrt() - 1.1) * spread * (1.0 / 3.0) + 1.0;
        let mut f = upper.select(root * root * root, (root * root * root).recip());
        for _ in 0..100 {
            let (tails, fraction, lambda) = self.tails(f);
            let (own, other) = (!(tails.upper ^ upper), exp(tails.ln));
            let miss = target - own.select(tails.ln, ln_1p(-other));
            let slope = own.select(fraction, fraction * other / (-other + 1.0)) * sign;
            // The tail's log is concave in ln F. Each step solves an exponential that has its
            // slope and curvature, which converges cubically and is exact far out on either side.
            let newton = miss / slope;
            let bend = ((lambda - slope) * newton).max(-0.9);
            let step = bend.abs().simd_lt(1e-9).select(newton, newton * ln_1p(bend) / bend);
            let (growth, near) = (exp(step), f);
            found = open.select(f * center * growth, found);
            f = within_range(f * growth);
            open &= miss.abs().simd_gt(1e-5) & f.simd_ne(near);
            if !open.any_true() {
                return Ok(found);
            }
        }
        Err(Error::NoConvergence("the search for the quantile did not converge".into()))
    }
}

/// x^a y^b / B(a, b) over the probability that Beta(a, b) is below x = 1 - y, by Steed's method.
#[inline(always)]
fn continued_fraction<S: Simd>(
    [a, b]: [Lanes<S>; 2],
    [x, y]: [Lanes<S>; 2],
    lambda: Lanes<S>,
) -> Lanes<S> {
    let (zero, mut m) = (splat(a.simd, 0.0), 1.0);
    let mut inverse = (a + 1.0).recip();
    let (mut sum, mut ratio, mut carried) = (a * inverse * (lambda + 1.0), zero, zero + 1.0);
    loop {
        let shared = (b - m) * x * inverse * m;
        let numerator = shared * ((a + b + (m - 1.0)) * x) * ((a + (m - 1.0)) * inverse);
        inverse = (a + (2.0 * m + 1.0)).recip();
        let denominator =
            ((a + m) * inverse).mul_add((y + 1.0).mul_add(m, lambda + 1.0), shared + m);
        ratio = numerator.mul_add(ratio, denominator).recip();
        let change = numerator * ratio * carried;
        sum += change;
        let open = change.abs().simd_gt(sum.abs() * f64::EPSILON);
        if !open.any_true() {
            return sum;
        }
        (carried, m) = (open.select(-ratio * change, zero), m + 1.0);
    }
}
