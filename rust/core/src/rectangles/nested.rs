//! Probabilities in up to three dimensions, by one quadrature inside another.

use super::normal::{FAR, LN_ROOT_TWO_PI};
use super::quadrature::{Integrand, NO_FLOOR, NODES, Panel, SMOOTH, lanes_at};
use super::radius::Radius;
use super::separation::{Limit, Range, Separated, dot};
use super::{Estimate, RULES_ERROR, bivariate};
use crate::simd::math::ln;
use crate::simd::*;
use crate::{Context, Error, Result};

/// Each further limit in a plane adds kinks, and sampling soon becomes the quicker way.
const MOST_LIMITS_IN_A_PLANE: usize = 8;

/// Whether these rules apply.
pub fn suits(separated: &Separated, df: f64) -> bool {
    match &separated.0[..] {
        [_] => true,
        [_, second] => second.len() <= MOST_LIMITS_IN_A_PLANE,
        // Cliffs take many panels, too many for three rules inside each other.
        [_, _, _] => separated.is_smooth(if df == f64::INFINITY { FAR } else { 1e3 }),
        _ => false,
    }
}

/// The probability, to twelve digits unless the law is so near a singular one that rounding
/// leaves fewer.
pub fn estimate(
    context: Context,
    mut separated: Separated,
    df: f64,
    rtol: f64,
) -> Result<Estimate> {
    if let [first, second] = &mut separated.0[..] {
        first.extend(implied(second));
    }
    let mut error = RULES_ERROR;
    loop {
        let tolerance = (error / 10.0).max(if separated.is_smooth(3.0) { SMOOTH } else { 0.0 });
        match (Nested { levels: &separated.0, tolerance, context }).ln_probability(df) {
            Err(Error::NoConvergence(_)) if 100.0 * error <= rtol => error *= 100.0,
            ln => {
                return ln.map(|ln| Estimate { ln, error: error * (-ln / 100.0).clamp(1.0, 1e12) });
            }
        }
    }
}

/// The limits on the first normal that leave room for the second (Fourier and Motzkin).
fn implied(second: &[Limit]) -> impl Iterator<Item = Limit> {
    let pairs =
        (0..second.len()).flat_map(move |i| second[..i].iter().map(move |b| (&second[i], b)));
    pairs.filter(|(a, b)| a.slopes != b.slopes).map(|(a, b)| {
        let (lower, upper) = (a.lower - b.upper, a.upper - b.lower);
        let limit = Limit { lower, upper, width: a.width + b.width, slopes: Vec::new() };
        limit.over(a.slopes[0] - b.slopes[0])
    })
}

/// The limits of the last two normals, as those of a pair with unit variances.
#[derive(Clone, Copy)]
struct Pair {
    correlation: f64,
    /// The deviation of the second's limit.
    deviation: f64,
}

struct Nested<'a> {
    levels: &'a [Vec<Limit>],
    tolerance: f64,
    context: Context<'a>,
}

impl Nested<'_> {
    fn ln_probability(&self, df: f64) -> Result<f64> {
        if let Some(pair) = self.last_pair() {
            let ln_floor = self.mixed(df, NO_FLOOR, &|s| Ok(self.ln_floor_of_pair(s)))?;
            let quick = self.mixed(df, ln_floor, &|s| self.ln_with_pair(s, pair))?;
            if quick >= ln_floor {
                return Ok(quick);
            }
        }
        self.mixed(df, NO_FLOOR, &|s| self.ln_from(s, &[]))
    }

    /// The mean over s of a Gaussian probability, both as logarithms.
    fn mixed(&self, df: f64, ln_floor: f64, ln_given: &dyn Fn(f64) -> Result<f64>) -> Result<f64> {
        ln_mixture(df, self.tolerance, ln_floor, &mut |s| {
            self.context.check()?;
            ln_given(s)
        })
    }

    fn last_pair(&self) -> Option<Pair> {
        let [.., first, second] = self.levels else { return None };
        let slope = *second[0].slopes.last()?;
        let pair = Pair { correlation: slope / slope.hypot(1.0), deviation: slope.hypot(1.0) };
        let is_plain = first.len() + second.len() == 2;
        (is_plain && pair.correlation.abs() <= bivariate::STRONGEST).then_some(pair)
    }

    /// The least probability of which the bivariate rule keeps twelve digits.
    fn ln_floor_of_pair(&self, s: f64) -> f64 {
        let outer = if self.levels.len() == 2 { 0.0 } else { self.ln_mass(s, &[]) };
        outer + bivariate::LEAST.ln()
    }

    /// The probability of the next normal's range.
    fn ln_mass(&self, s: f64, earlier: &[f64]) -> f64 {
        let limits = &self.levels[earlier.len()];
        with_simd!(simd => range(limits, s, earlier, splat(simd, 0.0)).interval().ln_mass()[0])
    }

    /// A probability with a small absolute error, from the bivariate rule.
    fn ln_with_pair(&self, s: f64, Pair { correlation, deviation }: Pair) -> Result<f64> {
        let [first, second] = [2, 1].map(|back| &self.levels[self.levels.len() - back][0]);
        let ln_pair = |z: &[f64], out: &mut [f64]| {
            with_simd!(simd => for (z, out) in z.chunks(LANES).zip(out.chunks_mut(LANES)) {
                let (z, s) = (lanes_at(simd, z, 0), splat(simd, s));
                let x = Range::of(first, s, z * first.slopes.first().copied().unwrap_or(0.0));
                let y = Range::of(second, s / deviation, z * (second.slopes[0] / deviation));
                let value = bivariate::probability(simd, x, y, splat(simd, correlation));
                out.copy_from_slice(&ln(value).to_array());
            })
        };
        if self.levels.len() == 2 {
            let mut out = [0.0; LANES];
            ln_pair(&[0.0; LANES], &mut out);
            return Ok(out[0]);
        }
        self.ln_over_next(s, &[], self.ln_floor_of_pair(s), &mut |z, out| {
            ln_pair(z, out);
            Ok(())
        })
    }

    /// The probability of the remaining limits, given the `earlier` normals.
    fn ln_from(&self, s: f64, earlier: &[f64]) -> Result<f64> {
        let level = earlier.len();
        match self.levels.len() - level {
            1 => Ok(self.ln_mass(s, earlier)),
            2 => self.ln_over_next(s, earlier, NO_FLOOR, &mut |z, out| {
                with_simd!(simd => for first in (0..NODES).step_by(LANES) {
                    let last = range(&self.levels[level + 1], s, earlier, lanes_at(simd, z, first));
                    out[first..][..LANES].copy_from_slice(&last.interval().ln_mass().to_array());
                });
                Ok(())
            }),
            _ => self.ln_over_next(s, earlier, NO_FLOOR, &mut |z, out| {
                for (&z, out) in z.iter().zip(out) {
                    *out = self.ln_from(s, &[z])?;
                }
                Ok(())
            }),
        }
    }

    /// Integrates a probability that depends on the next normal over that one's range.
    fn ln_over_next(
        &self,
        s: f64,
        earlier: &[f64],
        ln_floor: f64,
        ln_rest: &mut dyn FnMut(&Panel, &mut Panel) -> Result<()>,
    ) -> Result<f64> {
        let (lower, upper, width) = with_simd!(simd => {
            let range = range(&self.levels[earlier.len()], s, earlier, splat(simd, 0.0));
            (range.lower[0], range.upper[0], range.width[0])
        });
        if width <= 0.0 || upper <= -FAR || lower >= FAR {
            return Ok(f64::NEG_INFINITY);
        }
        let upper = upper.max(lower.next_up());
        let integrand =
            Integrand { lower, upper, tail_scale: 2.0, tolerance: self.tolerance, ln_floor };
        let ln_integral = integrand.ln_integral(&mut |z, out| {
            ln_rest(z, out)?;
            out.iter_mut().zip(z).for_each(|(out, z)| *out -= z * z / 2.0 + LN_ROOT_TWO_PI);
            Ok(())
        })?;
        // The ends of a narrow range are rounded more coarsely than its width.
        Ok(ln_integral + if width < 0.01 { (width / (upper - lower)).ln() } else { 0.0 })
    }
}

/// The range of a normal, given `earlier` ones and, if its limits have one more slope, `latest`.
#[inline(always)]
fn range<S: Simd>(level: &[Limit], s: f64, earlier: &[f64], latest: Lanes<S>) -> Range<S> {
    #[inline(always)]
    fn of<S: Simd>(limit: &Limit, s: f64, earlier: &[f64], latest: Lanes<S>) -> Range<S> {
        let slope = limit.slopes.get(earlier.len()).copied().unwrap_or(0.0);
        Range::of(limit, splat(latest.simd, s), latest * slope + dot(&limit.slopes, earlier))
    }
    let mut range = of(&level[0], s, earlier, latest);
    for limit in &level[1..] {
        range = range.meet(of(limit, s, earlier, latest));
    }
    range
}

/// The mean of a probability that depends on s = √(χ² / df), both as logarithms.
pub fn ln_mixture(
    df: f64,
    tolerance: f64,
    ln_floor: f64,
    ln_given: &mut dyn FnMut(f64) -> Result<f64>,
) -> Result<f64> {
    if df == f64::INFINITY {
        return ln_given(1.0);
    }
    let radius = Radius::new(df);
    let integrand =
        Integrand { lower: -FAR, upper: FAR, tail_scale: Radius::TAIL_SCALE, tolerance, ln_floor };
    integrand.ln_integral(&mut |z, out| {
        let mut radii = [0.0; NODES];
        with_simd!(simd => for first in (0..NODES).step_by(LANES) {
            let (s, ln_density) = radius.at(lanes_at(simd, z, first));
            radii[first..][..LANES].copy_from_slice(&s.to_array());
            out[first..][..LANES].copy_from_slice(&ln_density.to_array());
        });
        for (s, out) in radii.into_iter().zip(out) {
            *out += ln_given(s)?;
        }
        Ok(())
    })
}
