//! The standard normal law on lanes: its tails, the mass of an interval, and draws from one.
//!
//! Masses are kept as a factor and an exponent, so that no tail underflows. The rational functions
//! are least-squares fits on Chebyshev nodes, lowest degree first.

use crate::simd::math::{exp, ln, polynomial};
use crate::simd::*;

/// ln √(2π).
pub const LN_ROOT_TWO_PI: f64 = 0.9189385332046728;
/// Stands for an infinite limit. Its square is finite.
pub const FAR: f64 = 1e150;

/// P(Z > x) exp(x²/2) for x ≥ 0, to a few units in the last place.
#[inline(always)]
fn scaled_tail<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let x = x.min(1e25);
    let above = [
        0.49999999999999983,
        0.8015550888087092,
        0.6333563154767942,
        0.3178315658466568,
        0.11068299661838642,
        0.027651927785476503,
        0.004959931613861527,
        0.0006187605800913889,
        4.917464881961998e-05,
        1.9317186710012847e-06,
    ];
    let below = [
        1.0,
        2.4009947384202226,
        2.682429263309846,
        1.8413961773698004,
        0.8629451527457501,
        0.28962730720372937,
        0.07085442262620499,
        0.012555967388335742,
        0.0015558448659256313,
        0.00012326256512630422,
        4.842100639364442e-06,
    ];
    polynomial(x, above) / polynomial(x, below)
}

/// P(Z > x) / exp(`ln_unit`), where that is in range.
#[inline(always)]
pub fn tail<S: Simd>(x: Lanes<S>, ln_unit: f64) -> Lanes<S> {
    let outer = scaled_tail(x.abs()) * exp((x * x).mul_add(-0.5, -ln_unit));
    let whole = if ln_unit == 0.0 { 1.0 } else { (-ln_unit).exp() };
    x.simd_lt(0.0).select(-outer + whole, outer)
}

/// ln P(Z > x).
pub fn ln_tail(x: f64) -> f64 {
    with_simd!(simd => Interval::<_>::below(splat(simd, -x.clamp(-FAR, FAR))).ln_mass()[0])
}

/// The z ≥ 0 with ln P(Z > z) = `ln_tail`, to about 1e-10.
#[inline(always)]
pub fn tail_quantile<S: Simd>(ln_tail: Lanes<S>) -> Lanes<S> {
    const FITTED_TO: f64 = 9.0;
    let root = (ln_tail * -2.0).sqrt();
    let near = root.min(FITTED_TO);
    let above = [
        3.7847826302839556,
        40.489563281881665,
        59.557049642037036,
        11.232220473673506,
        -0.3335592828825312,
        -0.04024455854018083,
        -6.462491246793282e-05,
    ];
    let below = [
        1.0,
        16.90027130628807,
        44.11417991220109,
        26.080554766000688,
        2.3544549445877503,
        -0.15569361327760278,
        -0.007355726946212538,
    ];
    let fitted = root - polynomial(near, above) / polynomial(near, below);
    let is_far = root.simd_gt(FITTED_TO);
    if !is_far.any_true() {
        return fitted;
    }
    // Each step divides the error by z².
    let mut z = fitted;
    for _ in 0..4 {
        z = ((ln(scaled_tail(z.abs())) - ln_tail) * 2.0).sqrt();
    }
    is_far.select(z, fitted)
}

/// An interval in each lane, reflected if need be so that its middle is not positive.
#[derive(Clone, Copy)]
pub struct Interval<S: Simd> {
    /// The mass is `factor` exp(`exponent`). An empty interval has an exponent of -∞.
    pub factor: Lanes<S>,
    pub exponent: Lanes<S>,
    /// The masses to the left and, if it holds 0, to the right, on the scale of `factor`.
    left: Lanes<S>,
    right: Lanes<S>,
    reflected: Mask<S>,
}

impl<S: Simd> Interval<S> {
    /// The whole line.
    #[inline(always)]
    pub fn whole(simd: S) -> Self {
        let zero = splat(simd, 0.0);
        Self {
            factor: zero + 1.0,
            exponent: zero,
            left: zero,
            right: zero,
            reflected: zero.simd_gt(0.0),
        }
    }

    /// From -∞ to `upper`, which is within [`FAR`].
    #[inline(always)]
    pub fn below(upper: Lanes<S>) -> Self {
        let (zero, holds_zero) = (splat(upper.simd, 0.0), upper.simd_gt(0.0));
        let (scaled, decay) = (scaled_tail(upper.abs()), upper * upper * -0.5);
        let right = scaled * exp(decay.max(-300.0));
        Self {
            factor: holds_zero.select(-right + 1.0, scaled),
            exponent: holds_zero.select(zero, decay),
            left: zero,
            right: holds_zero.select(right, splat(upper.simd, 1.0)),
            reflected: zero.simd_gt(0.0),
        }
    }

    /// Between limits within [`FAR`]. The `width` keeps the digits that their difference loses.
    #[inline(always)]
    pub fn between(lower: Lanes<S>, upper: Lanes<S>, width: Lanes<S>) -> Self {
        let (simd, middle) = (lower.simd, (lower + upper) * 0.5);
        let (lower, upper) = (lower.min(-upper).min(0.0), upper.min(-lower));
        let mut interval = Self::below(upper);
        interval.reflected = middle.simd_gt(0.0);
        let decay = upper.simd_gt(0.0).select(lower * lower, width * -(lower + upper)) * -0.5;
        interval.left = scaled_tail(-lower) * exp(decay.max(-300.0));
        interval.factor -= interval.left;
        let narrow = (width * middle.abs().max(1.0)).simd_lt(0.01);
        if narrow.any_true() {
            // The difference cancels, so the density is expanded about the middle.
            let (h, k) = (width * width, width * middle * width * middle);
            let series = (k - h) / 24.0 + (k * k - k * h * 6.0 + h * h * 3.0) / 1920.0 + 1.0;
            let density = exp(middle * middle * -0.5 - interval.exponent - LN_ROOT_TWO_PI);
            let empty = width.simd_le(0.0);
            let factor = empty.select(splat(simd, 0.1), (width * series * density).max(1e-305));
            interval.factor = narrow.select(factor, interval.factor);
            interval.exponent = empty.select(splat(simd, f64::NEG_INFINITY), interval.exponent);
        }
        interval
    }

    /// The logarithm of its probability.
    #[inline(always)]
    pub fn ln_mass(self) -> Lanes<S> {
        ln(self.factor) + self.exponent
    }

    /// For the point with a share `u` of the mass below it: the log of its smaller tail, and
    /// whether it is negative. The point of an empty interval is some finite number.
    #[inline(always)]
    pub fn tail_at(self, u: Lanes<S>) -> (Lanes<S>, Mask<S>) {
        let u = self.reflected.select(-u + 1.0, u);
        let below = self.factor.mul_add(u, self.left);
        let above = self.factor.mul_add(-u + 1.0, self.right);
        let ln_tail = ln(below.min(above).max(1e-300)) + self.exponent.max(-FAR);
        (ln_tail.min(-0.5), below.simd_lt(above) ^ self.reflected)
    }
}

/// The standard normal law cut to an interval that is not empty.
#[derive(Clone, Copy)]
pub struct Truncated {
    pub ln_mass: f64,
    pub mean: f64,
    /// Good enough to steer by: far out, rounding leaves it few digits.
    pub variance: f64,
    /// The densities at the two ends.
    pub ends: [f64; 2],
}

impl Truncated {
    /// The arguments are those of [`Interval::between`].
    pub fn new(lower: f64, upper: f64, width: f64) -> Self {
        let (ln_factor, exponent) = with_simd!(simd => {
            let (lower, upper) = (splat(simd, lower), splat(simd, upper));
            let interval = Interval::between(lower, upper, splat(simd, width));
            (ln(interval.factor)[0], interval.exponent[0])
        });
        let ends =
            [lower, upper].map(|x| (-0.5 * x * x - exponent - ln_factor - LN_ROOT_TWO_PI).exp());
        let (ln_mass, middle) = (ln_factor + exponent, (lower + upper) / 2.0);
        if width * middle.abs().max(1.0) < 1e-3 {
            return Self { ln_mass, mean: middle, variance: width * width / 12.0, ends };
        }
        let mean = ends[0] - ends[1];
        let variance = 1.0 + (lower - mean) * ends[0] - (upper - mean) * ends[1];
        let most = (mean * mean).max(1.0).recip();
        Self { ln_mass, mean, variance: variance.max(0.0).min(most), ends }
    }
}
