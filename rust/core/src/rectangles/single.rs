//! The weights of the draws in single precision, which is several times quicker, for the
//! rectangles whose tolerance leaves room for its rounding.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};
use std::f64::consts::LN_2;

use fearless_simd::{f32x16, u32x16};

use super::points::{BLOCK, Points, SCRAMBLES, Scrambles, accumulate};
use super::separation::{Separated, dot};
use super::tilt::Tilt;
use crate::Result;
use crate::simd::math::exp;
use crate::simd::*;

/// One point of each scramble.
type Singles<S> = f32x16<S>;
/// The points of two blocks.
type Pair<S> = [Singles<S>; BLOCK];

/// Beyond this, a tail counts as this one's, which is near the end of the range.
const REACH: f32 = 12.0;
/// Adding this to a small number rounds it to an integer, left in the low bits.
const ROUNDER: f32 = (3 << 22) as f32;

struct Limit {
    lower: f32,
    upper: f32,
    slopes: Vec<f32>,
}

/// The limits on each normal.
pub struct Single {
    levels: Vec<Vec<Limit>>,
    /// A bound on the relative error that rounding leaves in the mean weight.
    pub rounding: f64,
}

impl Single {
    /// `None` unless the rounding is a small part of `rtol`, for weights near exp(`ln_weight`).
    pub fn new(
        Separated(levels): &Separated,
        tilt: &Tilt,
        ln_weight: f64,
        rtol: f64,
    ) -> Option<Self> {
        // The mass of an interval is a difference, and limits that meet can leave any width.
        let of_level = |level: &Vec<super::Limit>| match &level[..] {
            [only] => 1e-7 + 4e-7 / (only.width * tilt.typical_s),
            _ => 1e-7 + 1e-7 * (-ln_weight).exp(),
        };
        let rounding = levels.iter().map(of_level).sum::<f64>()
            + 1e-6 * (1.0 + ln_weight.abs())
            + 2e-7 * dot(&tilt.means, &tilt.means);
        let in_range = ln_weight > -20.0
            && tilt.typical_s > 1e-6
            && tilt.means.iter().all(|mean| mean.abs() <= 3.0);
        let narrowed = |limit: &super::Limit| Limit {
            lower: limit.lower as f32,
            upper: limit.upper as f32,
            slopes: limit.slopes.iter().map(|&slope| slope as f32).collect(),
        };
        (in_range && rounding <= rtol / 4.0).then(|| Self {
            levels: levels.iter().map(|level| level.iter().map(narrowed).collect()).collect(),
            rounding,
        })
    }

    /// Adds the weights of an even number of blocks, in units of exp(`ln_unit`), to `sums`.
    #[simd]
    pub fn add<S: Simd>(
        &self,
        simd: S,
        tilt: &Tilt,
        ln_unit: f64,
        points: &Points,
        blocks: std::ops::Range<usize>,
        sums: &mut Scrambles,
    ) -> Result<()> {
        let mut normals = filled(self.levels.len(), [Singles::splat(simd, 0.0); BLOCK])?;
        for first in blocks.step_by(2) {
            let starts = [tilt.radii(simd, points, first), tilt.radii(simd, points, first + 1)];
            let mut radii = [[0.0; SCRAMBLES]; BLOCK];
            for (half, radii) in radii.as_flattened_mut().chunks_mut(BLOCK * LANES).enumerate() {
                for (narrow, &wide) in radii.iter_mut().zip(flatten(&starts[half].0)) {
                    *narrow = wide.clamp(1e-30, 1e30) as f32;
                }
            }
            let (factors, powers) = self.of_pair(simd, tilt, (points, first), &radii, &mut normals);
            for (half, &(_, mut weights)) in starts.iter().enumerate() {
                unrolled!(k => {
                    let point = (half * BLOCK + k) / 2;
                    let exponent = widened(powers[point], k % 2).mul_add(LN_2, weights[k] - ln_unit);
                    weights[k] = widened(factors[point], k % 2) * exp(exponent);
                });
                accumulate(&weights, sums);
            }
        }
        Ok(())
    }

    /// The weights of two blocks, as factors and powers of two.
    #[inline(always)]
    fn of_pair<S: Simd>(
        &self,
        simd: S,
        tilt: &Tilt,
        (points, first): (&Points, usize),
        radii: &[[f32; SCRAMBLES]; BLOCK],
        normals: &mut [Pair<S>],
    ) -> (Pair<S>, Pair<S>) {
        let zeros = [Singles::splat(simd, 0.0); BLOCK];
        let (mut factors, mut powers) = ([Singles::splat(simd, 1.0); BLOCK], zeros);
        // Each step is a loop of its own, short enough for the processor to overlap its turns.
        let [mut lower, mut upper, mut below, mut within, mut above, mut logs] = [zeros; 6];
        for (level, limits) in self.levels.iter().enumerate() {
            let mean = tilt.means[level] as f32;
            for (index, limit) in limits.iter().enumerate() {
                unrolled!(first in 0 4 => {
                    let mut shifts = [Singles::splat(simd, mean); 4];
                    for (&slope, pair) in limit.slopes.iter().zip(&*normals) {
                        unrolled!(k in 0 1 2 3 => shifts[k] = pair[first + k].mul_add(slope, shifts[k]));
                    }
                    unrolled!(k in 0 1 2 3 => {
                        let (at, s) = (first + k, Singles::load_array(simd, radii[first + k]));
                        let (from, to) = (s.mul_sub(limit.lower, shifts[k]), s.mul_sub(limit.upper, shifts[k]));
                        (lower[at], upper[at]) = if index == 0 { (from, to) } else { (lower[at].max(from), upper[at].min(to)) };
                    });
                });
            }
            // The masses below, within and above each range.
            let is_open = limits.len() == 1 && limits[0].lower == f32::NEG_INFINITY;
            for k in 0..BLOCK {
                below[k] = if is_open { zeros[0] } else { outer_tail(lower[k]) };
            }
            for k in 0..BLOCK {
                above[k] = outer_tail(upper[k]);
            }
            for k in 0..BLOCK {
                let (left, right) = (below[k], above[k]);
                let (is_high, is_low) = (lower[k].simd_gt(0.0), upper[k].simd_lt(0.0));
                (below[k], above[k]) =
                    (is_high.select(-left + 1.0, left), is_low.select(-right + 1.0, right));
                let mass =
                    is_low.select(right - below[k], is_high.select(left, -left + 1.0) - right);
                within[k] = mass.max(1e-30);
                let (mantissa, power) = split_exponent(factors[k] * within[k]);
                (factors[k], powers[k]) = (mantissa, powers[k] + power);
            }
            if level + 1 == self.levels.len() {
                break;
            }
            let dimension = level + usize::from(tilt.radius.is_some());
            let bits = [points.bits(first, dimension), points.bits(first + 1, dimension)];
            for k in 0..BLOCK {
                let bits = u32x16::load_array(simd, bits.as_flattened()[k]);
                let share =
                    Singles::from_bits((bits >> 9) | 1f32.to_bits()) - (1.0 - f32::EPSILON / 2.0);
                below[k] = within[k].mul_add(share, below[k]);
                above[k] = within[k].mul_add(-share + 1.0, above[k]);
                logs[k] = log2(below[k].min(above[k]).min(0.5));
            }
            for k in 0..BLOCK {
                let size = tail_quantile(logs[k]);
                let draw = below[k].simd_lt(above[k]).select(-size, size);
                normals[level][k] = draw + mean;
                powers[k] = (draw + 0.5 * mean).mul_add(-mean * LOG2_E, powers[k]);
            }
        }
        (factors, powers)
    }
}

/// One half of the numbers, as doubles.
#[inline(always)]
fn widened<S: Simd>(x: Singles<S>, half: usize) -> Lanes<S> {
    let (narrow, mut wide) = (x.to_array(), [0.0; LANES]);
    unrolled!(lane => wide[lane] = f64::from(narrow[half * LANES + lane]));
    Lanes::load_array(x.simd, wide)
}

#[inline(always)]
fn horner<S: Simd, const N: usize>(x: Singles<S>, coefficients: [f32; N]) -> Singles<S> {
    let mut sum = Singles::splat(x.simd, coefficients[N - 1]);
    for degree in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[degree]);
    }
    sum
}

/// P(Z > |x|).
#[inline(always)]
fn outer_tail<S: Simd>(x: Singles<S>) -> Singles<S> {
    let x = x.abs().min(REACH);
    let power = x * x * (-0.5 * LOG2_E);
    let rounded = power + ROUNDER;
    let fraction = horner(
        power - (rounded - ROUNDER),
        [1.0000001, 0.69314695, 0.24022122, 0.055507426, 0.00967546, 0.0013266971],
    );
    let decay = Singles::from_bits(fraction.to_bits() + (rounded.to_bits() << 23));
    let above = horner(x, [0.49999995, 0.3367541, 0.10597981, 0.014005489, 2.9082222e-07]);
    decay * (above / horner(x, [1.0, 1.4713871, 0.8860075, 0.26503113, 0.035139087]))
}

/// The z ≥ 0 with log₂ P(Z > z) = `log_tail`.
#[inline(always)]
fn tail_quantile<S: Simd>(log_tail: Singles<S>) -> Singles<S> {
    let root = (-log_tail).sqrt();
    let above = horner(root, [-3.2681387, -11.701596, 2.3712148, 9.540057, 2.8799465, 0.17851579]);
    above / horner(root, [1.0, 7.3763365, 8.6342745, 2.448801, 0.15159418])
}

/// `(m, e)` with x = m 2^e and m within √2 of 1.
#[inline(always)]
fn split_exponent<S: Simd>(x: Singles<S>) -> (Singles<S>, Singles<S>) {
    let offset = x.to_bits() + (1f32.to_bits() - FRAC_1_SQRT_2.to_bits());
    let mantissa = Singles::from_bits((offset & ((1 << 23) - 1)) + FRAC_1_SQRT_2.to_bits());
    (mantissa, Singles::from_bits((offset >> 23) | ROUNDER.to_bits()) - (ROUNDER + 127.0))
}

#[inline(always)]
fn log2<S: Simd>(x: Singles<S>) -> Singles<S> {
    let (mantissa, power) = split_exponent(x);
    let excess = mantissa - 1.0;
    let series = [
        1.4426949,
        -0.72135703,
        0.48093075,
        -0.36008194,
        0.28691945,
        -0.2503636,
        0.23547133,
        -0.14310467,
    ];
    excess.mul_add(horner(excess, series), power)
}
