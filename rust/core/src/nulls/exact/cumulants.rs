//! K(s) = ln E exp(sT) for laws whose moment generating function is a product of gamma functions.
//!
//! Log-gammas cancel badly, so none is taken. By the duplication formula and Γ(z + 1) = z Γ(z), a
//! multivariate gamma function is at most two ordinary ones over a polynomial, and their arguments
//! can be raised until Stirling's series holds wherever K is needed. That leaves
//!
//! K(s) = -Σ order ln(1 - s / pole) + Σ power (R(y(s)) - R(y(0))),  y(s) = rate (center - s),
//!
//! with R(y) = (y + shift - ½) ln(1 + shift / y) + μ(y + shift). The factors y^y are gone: in every
//! law here they cancel.

use super::complex::Complex;
use super::ln_ratio;
use crate::simd::binet::{SERIES_FROM, binet, binet_derivatives};
use crate::simd::math::ln;
use crate::simd::*;

/// The terms of the series that stands for distant poles.
const SERIES: usize = 28;

/// The factor Γ_size(rate (center - s) + offset)^power, where Γ_p(z) = Γ(z) Γ(z - ½) ... has p
/// terms.
#[derive(Debug, Clone, Copy)]
pub struct MultiGamma {
    pub size: usize,
    pub rate: f64,
    pub offset: f64,
    pub power: f64,
}

/// One term R of the sum.
#[derive(Debug, Clone, Copy)]
struct Remainder {
    rate: f64,
    shift: f64,
    power: f64,
}

impl Remainder {
    /// y and y + shift at s.
    fn arguments(&self, center: f64, s: f64) -> (f64, f64) {
        (self.rate * (center - s), (self.rate * center + self.shift) - self.rate * s)
    }

    /// ln(1 + shift / y).
    fn ln_shifted(&self, (y, z): (f64, f64)) -> f64 {
        if self.shift == 0.0 { 0.0 } else { ln_ratio(z / y, self.shift / y) }
    }
}

/// The cumulant generating function of one law.
#[derive(Debug, Clone)]
pub struct Cumulants {
    /// Ascending, and padded to whole vectors with poles of order 0.
    poles: Vec<f64>,
    orders: Vec<f64>,
    /// How many poles there are without the padding.
    count: usize,
    center: f64,
    remainders: Vec<Remainder>,
}

impl Cumulants {
    /// K for a product of gamma factors, or `None` if they cancel and T is 0.
    pub fn of_gammas(center: f64, factors: &[MultiGamma]) -> Option<Self> {
        let reach =
            |factor: &MultiGamma| ((factor.size as f64 - 1.0) / 2.0 - factor.offset) / factor.rate;
        // K is wanted up to the first pole, which lies this far before the center.
        let reach = factors.iter().map(reach).fold(0.0, f64::max);
        let (mut poles, mut remainders) = (Vec::new(), Vec::new());
        let mut center_order = 0.0;
        for &MultiGamma { size, rate, offset, power } in factors {
            let (single, pairs) = ((size % 2) as f64, (size / 2) as f64);
            // Γ(y + top - first - 2k) for k below count: the odd one out, then the doubled pairs.
            let runs =
                [(rate, offset, 0.0, single), (2.0 * rate, 2.0 * offset, 1.0 + single, pairs)];
            for (rate, top, first, count) in runs.into_iter().filter(|run| run.3 > 0.0) {
                let raised = (SERIES_FROM - rate * reach - top).ceil().max(0.0);
                let lowest = first + 2.0 * (count - 1.0);
                poles.extend((0..(lowest + raised) as usize).map(|step| {
                    let below = (step / 2 + 1) as f64;
                    let pole = (rate * center + (top - lowest + step as f64)) / rate;
                    (pole, power * below.min(count))
                }));
                let (shift, power) = (top + raised, power * count);
                center_order -= power * (shift - 0.5);
                remainders.push(Remainder { rate, shift, power });
            }
        }
        poles.push((center, center_order));
        remainders.sort_by(|a, b| a.rate.total_cmp(&b.rate).then(a.shift.total_cmp(&b.shift)));
        remainders.dedup_by(|next, kept| {
            let same = (next.rate, next.shift) == (kept.rate, kept.shift);
            kept.power += if same { next.power } else { 0.0 };
            same
        });
        remainders.retain(|remainder| remainder.power != 0.0);
        Some(Self { center, remainders, ..Self::of_poles(poles)? })
    }

    /// K for a sum of gamma variables, given as (rate, shape), or `None` if there are none.
    pub fn of_poles(terms: Vec<(f64, f64)>) -> Option<Self> {
        let mut terms = merged(terms);
        let (count, &(last, _)) = (terms.len(), terms.last()?);
        terms.resize(count.next_multiple_of(LANES), (last, 0.0));
        let (poles, orders) = terms.into_iter().unzip();
        Some(Self { poles, orders, count, center: last, remainders: Vec::new() })
    }

    /// The least s at which K is infinite, and the order of that pole.
    pub fn first_pole(&self) -> (f64, f64) {
        (self.poles[0], self.orders[0])
    }

    /// Well beyond this |s|, K(s) is a constant minus `total_order` ln |s|.
    pub fn last_pole(&self) -> f64 {
        self.poles[self.count - 1].max(self.center)
    }

    /// Half the degrees of freedom of the χ² law that T resembles near 0.
    pub fn total_order(&self) -> f64 {
        self.orders.iter().sum()
    }

    /// The number of terms in K.
    pub fn terms(&self) -> usize {
        self.count + 2 * self.remainders.len()
    }

    /// `unit` K'(s) and `unit`² K''(s). The unit keeps them in range when |s| is huge.
    #[simd]
    pub fn derivatives<S: Simd>(&self, simd: S, s: f64, unit: f64) -> (f64, f64) {
        let (mut first, mut second) = (splat(simd, 0.0), splat(simd, 0.0));
        for (poles, orders) in self.poles.as_chunks().0.iter().zip(self.orders.as_chunks().0) {
            let nearness = splat(simd, unit) / (Lanes::load_array(simd, *poles) - s);
            let term = Lanes::load_array(simd, *orders) * nearness;
            (first, second) = (first + term, term.mul_add(nearness, second));
        }
        let (mut first, mut second) = (first.reduce_sum(), second.reduce_sum());
        for remainder in &self.remainders {
            let (y, z) = remainder.arguments(self.center, s);
            let (slope, curvature) = binet_derivatives(z);
            let (ratio, step) = (remainder.shift / y, remainder.rate * unit);
            let slope = remainder.ln_shifted((y, z)) - ratio + ratio / (2.0 * z) + slope;
            let curvature = ratio / z * (ratio - 0.5 / y - 0.5 / z) + curvature;
            first -= remainder.power * step * slope;
            second += remainder.power * step * step * curvature;
        }
        (first, second)
    }

    /// K(s) for real s below the first pole.
    #[simd]
    pub fn value<S: Simd>(&self, simd: S, s: f64) -> f64 {
        let mut sum = splat(simd, 0.0);
        for (poles, orders) in self.poles.as_chunks().0.iter().zip(self.orders.as_chunks().0) {
            let poles = Lanes::load_array(simd, *poles);
            let (ratio, excess) = ((poles - s) / poles, splat(simd, -s) / poles);
            let lost = excess
                .abs()
                .simd_lt(0.5)
                .select((excess - (ratio - 1.0)) / ratio, splat(simd, 0.0));
            sum = (ln(ratio) + lost).mul_add(Lanes::load_array(simd, *orders), sum);
        }
        let mut sum = -sum.reduce_sum();
        for remainder in &self.remainders {
            let (y0, z0) = remainder.arguments(self.center, 0.0);
            let (y, z) = remainder.arguments(self.center, s);
            let step = -remainder.rate * s;
            let change = ln_ratio(z / z0 * (y0 / y), -remainder.shift / z0 * (step / y));
            let logs = (z0 - 0.5) * change + step * remainder.ln_shifted((y, z));
            sum += remainder.power * (logs + (binet(z) - binet(z0)));
        }
        sum
    }

    /// Prepares `view` for differences from the real point s, most of them within `radius`.
    #[simd]
    pub fn look_from<S: Simd>(&self, simd: S, s: f64, radius: f64, view: &mut View) {
        let near = self.poles.partition_point(|pole| pole - s < 2.0 * radius).div_ceil(LANES);
        (view.near, view.radius) = (near * LANES, 0.0);
        if self.count >= view.near + SERIES {
            view.radius = radius;
            view.series = self.series(simd, near, s, radius);
        }
        view.poles.clear();
        let poles = self.poles.iter().zip(&self.orders).take(self.count);
        view.poles.extend(poles.map(|(pole, order)| ((s - pole).recip(), -order)));
        view.remainders.clear();
        (view.constant, view.slope) = (0.0, 0.0);
        for remainder in &self.remainders {
            let (y, z) = remainder.arguments(self.center, s);
            view.constant -= remainder.power * binet(z);
            view.slope -= remainder.power * remainder.rate * remainder.ln_shifted((y, z));
            view.remainders.push((*remainder, y, z));
        }
    }

    /// The Taylor coefficients in step / `radius`, from the first degree on, of the terms of K(s +
    /// step) that come from the poles after the first `skipped` vectors.
    #[inline(always)]
    fn series<S: Simd>(&self, simd: S, skipped: usize, s: f64, radius: f64) -> [f64; SERIES] {
        let mut sums = [splat(simd, 0.0); SERIES];
        let vectors = self.poles.as_chunks().0.iter().zip(self.orders.as_chunks().0);
        for (poles, orders) in vectors.skip(skipped) {
            let nearness = splat(simd, radius) / (Lanes::load_array(simd, *poles) - s);
            let mut term = Lanes::load_array(simd, *orders);
            for sum in &mut sums {
                term *= nearness;
                *sum += term;
            }
        }
        let mut series = [0.0; SERIES];
        for (degree, sum) in sums.iter().enumerate() {
            series[degree] = sum.reduce_sum() / (degree + 1) as f64;
        }
        series
    }
}

/// The distinct values in ascending order, each with the sum of its weights unless that is 0.
pub fn merged(mut terms: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    // No value is negative, so the bits are in order. This sort joins runs that are sorted already.
    terms.sort_by_key(|term| term.0.to_bits());
    terms.dedup_by(|next, kept| {
        let same = next.0 == kept.0;
        kept.1 += if same { next.1 } else { 0.0 };
        same
    });
    terms.retain(|&(_, weight)| weight != 0.0);
    terms
}

/// K as seen from a real point s.
#[derive(Default)]
pub struct View {
    /// 1 / (s - pole), and minus the order.
    poles: Vec<(f64, f64)>,
    /// For steps within `radius`, the `series` stands for all poles but the first `near`.
    near: usize,
    radius: f64,
    series: [f64; SERIES],
    /// Each with its y and y + shift.
    remainders: Vec<(Remainder, f64, f64)>,
    constant: f64,
    slope: f64,
}

impl View {
    /// K(s + step) - K(s) - x step, for steps at least twice as far up as to the right.
    #[inline(always)]
    pub fn difference<S: Simd>(&self, step: Complex<S>, x: f64) -> Complex<S> {
        let mut sum = step.times(self.slope - x).plus(self.constant);
        let mut poles = &self.poles[..];
        if step.squared_modulus().simd_lt(self.radius * self.radius).all_true() {
            let (unit, mut far) =
                (step.times(self.radius.recip()), Complex::splat(step.re.simd, 0.0));
            for &coefficient in self.series.iter().rev() {
                far = far.plus(coefficient) * unit;
            }
            (sum, poles) = (sum + far, &poles[..self.near]);
        }
        // Short runs keep the rounding of a long sum small.
        for run in poles.chunks(256) {
            let mut part = Complex::splat(step.re.simd, 0.0);
            for &(inverse, weight) in run {
                let excess = step.times(inverse);
                part = part + excess.ln_1p(excess.re + 1.0).times(weight);
            }
            sum = sum + part;
        }
        for &(Remainder { rate, shift, power }, y, z) in &self.remainders {
            let moved = step.times(-rate);
            let (new_y, new_z) = (moved.plus(y), moved.plus(z));
            let mut term = new_z.binet();
            if shift != 0.0 {
                // The log of (new_z / z) / (new_y / y), with no difference of like numbers.
                let scale = (new_y.squared_modulus() * z).recip();
                let im_squared = moved.im * moved.im;
                let excess =
                    Complex { re: moved.re.mul_add(new_y.re, im_squared), im: moved.im * y };
                let excess = Complex { re: excess.re * scale, im: excess.im * scale }.times(-shift);
                let whole = new_z.re.mul_add(new_y.re, im_squared) * scale * y;
                term = term + new_z.plus(-0.5) * excess.ln_1p(whole);
            }
            sum = sum + term.times(power);
        }
        sum
    }
}
