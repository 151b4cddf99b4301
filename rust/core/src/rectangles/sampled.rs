//! Probabilities in any dimension, by drawing each separated normal within its limits.

use super::normal::Interval;
use super::points::*;
use super::separation::{Range, Separated, dot};
use super::single::Single;
use super::tilt::Tilt;
use super::{Accuracy, Estimate};
use crate::simd::math::{exp, ln, split_exponent};
use crate::simd::*;
use crate::{Context, Result};

/// With no point inside the limits after so many, the search ends.
const MOST_MISSES: usize = 1 << 18;

/// The probability. If no point met all the limits, it is 0 with an infinite error.
pub fn estimate(
    context: Context,
    separated: &Separated,
    tilt: Tilt,
    Accuracy { rtol, seed }: Accuracy,
) -> Result<Estimate> {
    let mut weights = Weights { separated, tilt, ln_unit: 0.0, single: None };
    weights.ln_unit = weights.typical(seed)?;
    if weights.ln_unit == f64::NEG_INFINITY {
        return Ok(Estimate { ln: f64::NEG_INFINITY, error: f64::INFINITY });
    }
    // All scrambles can miss a thin region beyond a cliff, and then their spread does not show it.
    let unseen = if separated.is_smooth(30.0) { 0.0 } else { 5.0 };
    weights.single = Single::new(separated, &weights.tilt, weights.ln_unit, rtol);
    let in_double = 1e-11 * separated.0.len() as f64;
    let rounding = weights.single.as_ref().map_or(in_double, |single| single.rounding);
    // The spread at the last look, times its number of points.
    let mut earlier = f64::INFINITY;
    refine(context, seed, &weights, |means, points| {
        let (mean, deviations) = centered(&means[0]);
        let variance = dot(&deviations, &deviations) / (SCRAMBLES * (SCRAMBLES - 1)) as f64;
        let spread = if mean == 0.0 { 1.0 } else { COVERAGE * variance.sqrt() / mean };
        // Stopping at a lucky dip of the spread would understate the error.
        let spread = spread.max(std::mem::replace(&mut earlier, spread * points) / points);
        let (ln, error) = (mean.ln() + weights.ln_unit, spread.hypot(rounding));
        // A huge logarithm has no digits left for a small error.
        let allowed = rtol.max(1e-13 * weights.ln_unit.abs());
        let excess = (error / allowed).max((unseen / points / allowed).sqrt());
        (
            Estimate { ln, error: error.max(unseen / points) },
            if mean.is_finite() { excess } else { f64::INFINITY },
        )
    })
}

/// The weights of the draws, in units of exp(`ln_unit`). Their mean is the probability.
struct Weights<'a> {
    separated: &'a Separated,
    tilt: Tilt,
    ln_unit: f64,
    single: Option<Single>,
}

impl Weights<'_> {
    /// The largest log weight in the first block that has a point inside the limits.
    fn typical(&self, seed: crate::Seed) -> Result<f64> {
        let points = Points::new(seed, 0, self.dimensions());
        with_simd!(simd => {
            let mut normals = Buffer::zeros(simd, self.separated.0.len() * BLOCK)?;
            let mut largest = f64::NEG_INFINITY;
            for block in 0..MOST_MISSES / (BLOCK * LANES) {
                let (factors, exponents) = self.of_block(simd, &points, block, &mut normals);
                for k in 0..BLOCK {
                    largest = (ln(factors[k]) + exponents[k]).to_array().into_iter().fold(largest, f64::max);
                }
                if largest > f64::NEG_INFINITY {
                    break;
                }
            }
            Ok(largest)
        })
    }

    /// The weights of a block, as factors and exponents. Each step is a loop of its own over the
    /// block, short enough for the processor to overlap its turns.
    #[simd]
    fn of_block<S: Simd>(
        &self,
        simd: S,
        points: &Points,
        block: usize,
        normals: &mut [Lanes<S>],
    ) -> ([Lanes<S>; BLOCK], [Lanes<S>; BLOCK]) {
        let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
        let (radii, mut exponents) = self.tilt.radii(simd, points, block);
        let mut factors = [one; BLOCK];
        let mut intervals = [Interval::whole(simd); BLOCK];
        for (level, (limits, &mean)) in self.separated.0.iter().zip(&self.tilt.means).enumerate() {
            let shifts = combine(simd, &limits[0].slopes, normals);
            if limits.len() == 1 && limits[0].lower == f64::NEG_INFINITY {
                for k in 0..BLOCK {
                    intervals[k] =
                        Interval::below(Range::of(&limits[0], radii[k], shifts[k] + mean).upper);
                }
            } else {
                let mut ranges = [Range { lower: zero, upper: zero, width: zero }; BLOCK];
                unrolled!(k => ranges[k] = Range::of(&limits[0], radii[k], shifts[k] + mean));
                for limit in &limits[1..] {
                    let shifts = combine(simd, &limit.slopes, normals);
                    unrolled!(k => ranges[k] = ranges[k].meet(Range::of(limit, radii[k], shifts[k] + mean)));
                }
                for k in 0..BLOCK {
                    intervals[k] = ranges[k].interval();
                }
            }
            for k in 0..BLOCK {
                let (mantissa, power) = split_exponent(factors[k] * intervals[k].factor);
                factors[k] = mantissa;
                exponents[k] += power.mul_add(std::f64::consts::LN_2, intervals[k].exponent);
            }
            if level + 1 == self.separated.0.len() {
                break;
            }
            let uniforms =
                points.uniforms(simd, block, level + usize::from(self.tilt.radius.is_some()));
            let draws = draw(&intervals, &uniforms);
            for k in 0..BLOCK {
                normals[level * BLOCK + k] = draws[k] + mean;
                exponents[k] = (draws[k] + 0.5 * mean).mul_add(-mean, exponents[k]);
            }
        }
        (factors, exponents)
    }
}

impl Functions for Weights<'_> {
    fn dimensions(&self) -> usize {
        self.separated.0.len() - usize::from(self.tilt.radius.is_none())
    }

    fn count(&self) -> usize {
        1
    }

    fn cost(&self) -> usize {
        let levels = self.separated.0.iter().enumerate();
        levels.map(|(k, limits)| 120 + limits.len() * (k + 8)).sum::<usize>()
            / if self.single.is_some() { 96 } else { 32 }
    }

    fn add(
        &self,
        points: &Points,
        blocks: std::ops::Range<usize>,
        sums: &mut [Scrambles],
    ) -> Result<()> {
        if let Some(single) = &self.single {
            let (tilt, sums) = (&self.tilt, &mut sums[0]);
            return with_simd!(simd => single.add(simd, tilt, self.ln_unit, points, blocks, sums));
        }
        with_simd!(simd => {
            let mut normals = Buffer::zeros(simd, self.separated.0.len() * BLOCK)?;
            for block in blocks {
                let (mut weights, exponents) = self.of_block(simd, points, block, &mut normals);
                for k in 0..BLOCK {
                    weights[k] *= exp(exponents[k] - self.ln_unit);
                }
                accumulate(&weights, &mut sums[0]);
            }
            Ok(())
        })
    }
}
