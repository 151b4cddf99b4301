//! Means over Sobol's points, under independent scrambles whose spread gives the error.

use std::ops::Range;

use sobol_burley::NUM_DIMENSIONS;
use sobol_burley::parts::{hash, owen_scramble_rev, sobol_rev};

use super::normal::{Interval, tail_quantile};
use crate::random::Stream;
use crate::simd::shapes::SUMS;
use crate::simd::*;
use crate::{Context, Error, Result, Seed};

pub const SCRAMBLES: usize = 2 * LANES;
/// Points are made a block at a time: this many for each scramble.
const POINTS_IN_A_BLOCK: usize = 4;
/// The vectors of a block. Even ones hold the first eight scrambles, and odd ones the others.
pub const BLOCK: usize = 2 * POINTS_IN_A_BLOCK;
/// Standard errors that cover as often, estimated from the scrambles, as three known ones do.
pub const COVERAGE: f64 = 3.6;

/// The blocks in the whole sequence. Longer runs scramble it afresh.
const SEQUENCE: usize = (1 << 16) / POINTS_IN_A_BLOCK;
/// The most work that one answer may take, in rough nanoseconds.
const BUDGET: f64 = 3e11;

/// A number for each scramble.
pub type Scrambles = [f64; SCRAMBLES];

struct Coordinate {
    /// The sequence's first points, with their bits reversed.
    start: [u32; POINTS_IN_A_BLOCK],
    seeds: [u32; SCRAMBLES],
}

/// One run through the sequence.
pub struct Points(Vec<Coordinate>);

impl Points {
    /// The scrambles of run number `run`.
    pub fn new(seed: Seed, run: usize, dimensions: usize) -> Self {
        with_simd!(simd => {
            let mut stream = Stream::new(simd, seed, run as u64);
            let mut coordinates = Vec::with_capacity(dimensions);
            for dimension in 0..dimensions as u32 {
                let point = |index| sobol_rev((index as u32).reverse_bits(), dimension % NUM_DIMENSIONS);
                let seeds = bytemuck::cast(stream.bits().to_array());
                coordinates.push(Coordinate { start: std::array::from_fn(point), seeds });
            }
            Self(coordinates)
        })
    }

    /// One coordinate of a block of points, as binary fractions.
    #[inline(always)]
    pub fn bits(&self, block: usize, dimension: usize) -> [[u32; SCRAMBLES]; POINTS_IN_A_BLOCK] {
        let Coordinate { start, seeds } = &self.0[dimension];
        let mut index = ((block * POINTS_IN_A_BLOCK) as u32).reverse_bits();
        // Further dimensions use the same ones again, in another order (Burley, 2020).
        if let lap @ 1.. = dimension as u32 / NUM_DIMENSIONS {
            index = owen_scramble_rev(index, hash(lap));
        }
        let base = sobol_rev(index, dimension as u32 % NUM_DIMENSIONS);
        let mut bits = [[0; SCRAMBLES]; POINTS_IN_A_BLOCK];
        unrolled!(point in 0 1 2 3 => for scramble in 0..SCRAMBLES {
            let scrambled = owen_scramble_rev(base ^ start[point], seeds[scramble]);
            bits[point][scramble] = scrambled.reverse_bits();
        });
        bits
    }

    /// The same as numbers inside (0, 1).
    #[inline(always)]
    pub fn uniforms<S: Simd>(&self, simd: S, block: usize, dimension: usize) -> [Lanes<S>; BLOCK] {
        const STEP: f64 = 1.0 / (1u64 << 32) as f64;
        let mut values = [0.0; BLOCK * LANES];
        for (value, bits) in values.iter_mut().zip(self.bits(block, dimension).as_flattened()) {
            *value = f64::from((bits ^ (1 << 31)) as i32);
        }
        let mut uniforms = [splat(simd, 0.0); BLOCK];
        unrolled!(k => {
            let centered = Lanes::from_slice(simd, &values[k * LANES..][..LANES]);
            uniforms[k] = centered.mul_add(STEP, 0.5 + STEP / 2.0);
        });
        uniforms
    }
}

/// Functions on the unit cube.
pub trait Functions: Sync {
    fn dimensions(&self) -> usize;
    fn count(&self) -> usize;
    /// The rough time of one point, in nanoseconds.
    fn cost(&self) -> usize;
    /// Adds each function's values at these blocks of points to its sums. Their number is even.
    fn add(&self, points: &Points, blocks: Range<usize>, sums: &mut [Scrambles]) -> Result<()>;
}

/// Takes more points until `judge`, which sees each function's means and the number of points,
/// has an answer. It also gives the ratio of its error to what is allowed.
pub fn refine<T>(
    context: Context,
    seed: Seed,
    functions: &impl Functions,
    mut judge: impl FnMut(&[Scrambles], f64) -> (T, f64),
) -> Result<T> {
    let cost = functions.cost() * BLOCK * LANES;
    let per_task = (100_000 / cost).max(2).next_power_of_two();
    let mut totals = vec![[0.0; SCRAMBLES]; functions.count()];
    let mut points = Points::new(seed, 0, functions.dimensions());
    let (mut done, mut goal) = (0, 8);
    loop {
        while done < goal {
            let first = done % SEQUENCE;
            if first == 0 && done > 0 {
                points = Points::new(seed, done / SEQUENCE, functions.dimensions());
            }
            let last = (first + goal - done).min(SEQUENCE).min(first + 256 * per_task);
            let starts = (first..last).step_by(per_task);
            let mut sums = vec![[0.0; SCRAMBLES]; starts.len() * totals.len()];
            context.check()?;
            context.for_each(starts.zip(sums.chunks_mut(totals.len())), |(start, sums)| {
                functions.add(&points, start..last.min(start + per_task), sums)
            })?;
            for task in sums.chunks(totals.len()) {
                let pairs = totals.as_flattened_mut().iter_mut().zip(task.as_flattened());
                pairs.for_each(|(total, sum)| *total += sum);
            }
            done += last - first;
        }
        let each = (done * POINTS_IN_A_BLOCK) as f64;
        let means: Vec<_> = totals.iter().map(|sums| sums.map(|sum| sum / each)).collect();
        let (answer, excess) = judge(&means, each * SCRAMBLES as f64);
        if excess <= 1.0 {
            return Ok(answer);
        }
        // Past one run, the error falls as the square root of the work.
        let spent = done as f64 * cost as f64;
        let to_come = if done >= SEQUENCE { excess * excess } else { 1.0 };
        if excess.is_nan() || spent * to_come > BUDGET {
            return Err(Error::NoConvergence(format!(
                "the error is {excess:.1e} times what rtol allows after {} points, and meeting it \
                 would take more than minutes; raise rtol",
                done * BLOCK * LANES
            )));
        }
        goal += if done < SEQUENCE { done } else { (done / 8).next_multiple_of(SEQUENCE) };
    }
}

/// The mean over the scrambles, and the deviations from it.
pub fn centered(values: &Scrambles) -> (f64, Scrambles) {
    let mean = values.iter().sum::<f64>() / SCRAMBLES as f64;
    (mean, values.map(|value| value - mean))
}

/// Adds a function's values at a block of points to its sums.
#[inline(always)]
pub fn accumulate<S: Simd>(values: &[Lanes<S>; BLOCK], sums: &mut Scrambles) {
    for (half, sums) in sums.chunks_mut(LANES).enumerate() {
        let sum = (values[half] + values[half + 2]) + (values[half + 4] + values[half + 6]);
        sums.copy_from_slice(&(Lanes::from_slice(sum.simd, sums) + sum).to_array());
    }
}

/// The sum of `slopes` times the blocks of `normals`, as far as the shorter goes.
#[inline(always)]
pub fn combine<S: Simd>(simd: S, slopes: &[f64], normals: &[Lanes<S>]) -> [Lanes<S>; BLOCK] {
    let (mut sums, blocks) = ([splat(simd, 0.0); BLOCK], normals.as_chunks::<BLOCK>().0);
    // Narrow registers hold only half the sums at a time.
    let together = if SUMS.of::<S>() < BLOCK { BLOCK / 2 } else { BLOCK };
    unrolled!(first in 0 4 => if first.is_multiple_of(together) {
        for (&slope, block) in slopes.iter().zip(blocks) {
            unrolled!(k => if k / together == first / together { sums[k] = block[k].mul_add(slope, sums[k]) });
        }
    });
    sums
}

/// The points with these shares of the intervals' masses below them.
#[inline(always)]
pub fn draw<S: Simd>(
    intervals: &[Interval<S>; BLOCK],
    shares: &[Lanes<S>; BLOCK],
) -> [Lanes<S>; BLOCK] {
    let (mut draws, mut negative) = (*shares, [shares[0].simd_lt(0.0); BLOCK]);
    for k in 0..BLOCK {
        (draws[k], negative[k]) = intervals[k].tail_at(shares[k]);
    }
    for k in 0..BLOCK {
        let size = tail_quantile(draws[k]);
        draws[k] = negative[k].select(-size, size);
    }
    draws
}

/// One coordinate of a block of points, as standard normals.
#[simd]
pub fn standard_normals<S: Simd>(
    simd: S,
    points: &Points,
    block: usize,
    dimension: usize,
) -> [Lanes<S>; BLOCK] {
    draw(&[Interval::whole(simd); BLOCK], &points.uniforms(simd, block, dimension))
}
