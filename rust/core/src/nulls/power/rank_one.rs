//! Power against an alternative of rank one.
//!
//! In the bidiagonal model of the roots only the first beta variate is then noncentral. Given the
//! others, each test rejects when that variate's odds pass a threshold, which has a noncentral F
//! probability. The power is the mean of that probability over scrambled Sobol points.

use sobol_burley::{NUM_DIMENSION_SETS_4D, sample_4d};

use super::noncentral::tails;
use super::{Design, Power, Statistic};
use crate::nulls::Curve;
use crate::nulls::exact::{Function, Ratio, Side};
use crate::random::Stream;
use crate::simd::math::{exp, ln, ln_1p};
use crate::simd::*;
use crate::{Context, Result, Seed};

/// The independent sets of points that give the standard error.
const SETS: usize = 32;
const FEWEST_POINTS: usize = 256;
/// The points in one Sobol sequence. A larger set joins several.
const SEQUENCE: usize = 1 << 16;
/// Half the spacing of the points' coordinates, which keeps them off 0 and 1.
const HALF_STEP: f64 = 1.0 / (1 << 24) as f64;
/// A bound on what interpolation adds to the error.
const INTERPOLATION_ERROR: f64 = 1e-6;

pub fn power(
    context: Context,
    design: &Design,
    noncentrality: f64,
    critical: f64,
    precision: f64,
    seed: Seed,
) -> Result<Power> {
    let (top, bottom) = (design.df_hyp, design.df_error);
    let chances =
        |odds: &[f64]| tails(|added| Ratio::odds(top + added, bottom, 1.0), noncentrality, odds);
    if design.roots == 1 {
        let odds = match design.statistic {
            Statistic::Wilks => critical.exp_m1(),
            Statistic::Pillai => critical / (1.0 - critical),
            _ => critical,
        };
        return Ok(Power { value: chances(&[odds])?[0], standard_error: 0.0 });
    }
    let mean = top + noncentrality;
    let spread = (2.0 * (mean + noncentrality) / (mean * mean) + 2.0 / bottom).sqrt();
    let (typical, (logs, spacing)) = (mean / bottom, grid(20.0 * spread, 768));
    let chance =
        Curve::new(&chances(&Vec::from_iter(logs.map(|log| typical * log.exp())))?, spacing);
    let roots = design.roots as f64;
    let (a, b) = (top - roots, bottom - roots);
    let later = (1..design.roots).rev().map(|k| k as f64);
    let variates = later.flat_map(|k| [(k, a + b + 1.0 + k), (a + k, b + k)]).map(quantiles);
    let variates = variates.collect::<Result<_>>()?;
    let statistic = design.statistic;
    let integrand = Integrand { statistic, critical, variates, chance, typical, seed };

    let (mut sums, mut done, mut points) = ([0.0; SETS], 0, FEWEST_POINTS);
    loop {
        context.for_each(sums.iter_mut().enumerate(), |(set, sum)| {
            for first in (done..points).step_by(FEWEST_POINTS) {
                context.check()?;
                *sum += with_simd!(simd => integrand.sum(simd, set, first));
            }
            Ok(())
        })?;
        let means = sums.map(|sum| sum / points as f64);
        let value = means.iter().sum::<f64>() / SETS as f64;
        let scatter: f64 = means.iter().map(|mean| (mean - value).powi(2)).sum();
        let standard_error =
            (scatter / (SETS * (SETS - 1)) as f64).sqrt().hypot(INTERPOLATION_ERROR);
        // Stopping the moment that the error looks small enough would favor low estimates of it.
        if standard_error <= (0.7 * precision).max(2.0 * INTERPOLATION_ERROR) || value.is_nan() {
            return Ok(Power { value: value.clamp(0.0, 1.0), standard_error });
        }
        (done, points) = (points, 2 * points);
    }
}

/// So many points from -`reach` to `reach`, and their spacing.
fn grid(reach: f64, count: usize) -> (impl Iterator<Item = f64>, f64) {
    let spacing = 2.0 * reach / (count - 1) as f64;
    ((0..count).map(move |index| spacing * index as f64 - reach), spacing)
}

/// The log of χ²(top) / χ²(bottom), as a function of the logit of its lower tail.
fn quantiles((top, bottom): (f64, f64)) -> Result<Curve> {
    let ((logits, spacing), law) = (grid(17.0, 256), Ratio::odds(top, bottom, 1.0));
    let mut odds: Vec<_> = logits.map(|logit| 1.0 / (1.0 + (-logit).exp())).collect();
    Ratio::evaluate(&[law], (Function::Quantile, Side::Lower), &mut odds)?;
    Ok(Curve::new(&Vec::from_iter(odds.into_iter().map(f64::ln)), spacing))
}

struct Integrand {
    statistic: Statistic,
    critical: f64,
    /// Each variate after the first.
    variates: Vec<Curve>,
    /// The first one's upper tail, as a function of the log of its odds over the `typical` ones.
    chance: Curve,
    typical: f64,
    seed: Seed,
}

impl Integrand {
    /// The sum over the `FEWEST_POINTS` points of a set from number `first` on.
    #[simd]
    fn sum<S: Simd>(&self, simd: S, set: usize, first: usize) -> f64 {
        let scramble = Stream::of_part(simd, self.seed, set as u64, (first / SEQUENCE) as u64)
            .bits()[0] as u32;
        let (mut odds, mut sum) = (vec![splat(simd, 0.0); self.variates.len()], splat(simd, 0.0));
        for index in (first % SEQUENCE..).step_by(LANES).take(FEWEST_POINTS / LANES) {
            for (group, (odds, variates)) in
                (0..).zip(odds.chunks_mut(4).zip(self.variates.chunks(4)))
            {
                // Past the sequence's dimensions, another one takes over.
                let scramble = scramble.wrapping_add(group / NUM_DIMENSION_SETS_4D);
                let mut uniforms = [[0.0; LANES]; 4];
                for lane in 0..LANES {
                    let point =
                        sample_4d((index + lane) as u32, group % NUM_DIMENSION_SETS_4D, scramble);
                    for axis in 0..4 {
                        uniforms[axis][lane] = f64::from(point[axis]) + HALF_STEP;
                    }
                }
                for (axis, variate) in variates.iter().enumerate() {
                    let uniform = Lanes::load_array(simd, uniforms[axis]);
                    odds[axis] = exp(variate.at(ln(uniform / (-uniform + 1.0))));
                }
            }
            sum +=
                self.chance.at(ln((self.threshold(&odds) / self.typical).max(1e-300).min(1e300)));
        }
        sum.to_array().iter().sum()
    }

    /// The odds of the first variate above which the test rejects, given the `odds` of the others.
    #[inline(always)]
    fn threshold<S: Simd>(&self, odds: &[Lanes<S>]) -> Lanes<S> {
        let (x, zero) = (self.critical, splat(odds[0].simd, 0.0));
        let (second, mut rest) = (odds[0] / (odds[0] + 1.0), zero + x);
        match self.statistic {
            Statistic::Wilks => {
                for &odds in odds {
                    rest -= ln_1p(odds);
                }
                exp(rest) - 1.0
            }
            Statistic::Pillai => {
                for index in 1..odds.len() {
                    rest -= entry(odds, index);
                }
                (rest - second) / (-rest + 1.0).max(1e-300)
            }
            Statistic::HotellingLawley => {
                let mut term = zero;
                for &odds in odds.iter().rev() {
                    term = odds.mul_add(term, odds);
                    rest -= term;
                }
                rest / (term + 1.0)
            }
            // The pivots of x / (1 + x) less the matrix, from the last, must stay positive.
            Statistic::Roy => {
                let (mut pivot, mut least) = (zero + 1.0, zero + 1.0);
                for index in (1..odds.len()).rev() {
                    let diagonal = if index % 2 == 1 { x / (1.0 + x) } else { 1.0 };
                    pivot = -entry(odds, index) / pivot + diagonal;
                    least = pivot.simd_lt(least).select(pivot, least);
                }
                least.simd_gt(0.0).select((-second / pivot + 1.0) * x, zero)
            }
        }
    }
}

/// A squared entry of the bidiagonal matrix: one variate, times 1 less the one before it.
#[inline(always)]
fn entry<S: Simd>(odds: &[Lanes<S>], index: usize) -> Lanes<S> {
    odds[index] / ((odds[index] + 1.0) * (odds[index - 1] + 1.0))
}
