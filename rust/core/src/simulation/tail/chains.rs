//! The chains of several independent runs, which share their levels and their step sizes.

use std::ops::Range;

use super::Chart;
use super::replace_where;
use crate::error::require;
use crate::random::Stream;
use crate::simd::*;
use crate::simulation::count_below;
use crate::{Context, Result, Seed};

/// How many runs there are. Chain `i` belongs to run `i % RUNS`.
pub const RUNS: usize = 2 * LANES;
/// The fewest chains from which a tail is estimated.
const LEAST_SURVIVORS: u32 = 2 * RUNS as u32;
/// The share of accepted moves that the step size is steered to.
const WANTED_ACCEPTANCE: f64 = 0.35;
/// A step of 1 draws a score afresh. One that multiplies a small spread may need to be longer.
const LONGEST_STEPS: [f64; 2] = [1.0, 10.0];
/// The stream part that cloning uses. Blocks of proposals use the number of their first chain.
const CLONING: u64 = u64::MAX;

/// The tail between one level and the next.
#[derive(Default)]
pub struct Stage {
    /// Values that the statistic took, ascending.
    pub knots: Vec<f64>,
    /// For each knot, the mean of the runs' estimates of the probability above it.
    pub tails: Vec<f64>,
    /// The relative standard error of each mean.
    pub errors: Vec<f64>,
}

/// Markov chains on the scores, each of which keeps the normal law given that the statistic is
/// above the level.
///
/// A sweep proposes and accepts a move for every chain, in consecutive batches. The first sweep
/// draws the starting points.
pub struct Chains {
    seed: Seed,
    dimension: usize,
    /// In groups of eight chains, one in each lane.
    scores: Vec<f64>,
    values: Vec<f64>,
    proposals: Vec<f64>,
    /// The chains that the proposals are for.
    batch: Range<usize>,
    level: f64,
    /// Each run's estimate of the probability above the level.
    weights: [f64; RUNS],
    sweeps: u64,
    stages: u64,
    accepted: usize,
    /// Even sweeps use the first step throughout, and move triangles by columns. Odd ones move each
    /// score by the second times its spread. Either kind alone is slow for some statistics.
    steps: [f64; 2],
    spreads: Vec<f64>,
}

impl Chains {
    /// `count` chains, a multiple of [`RUNS`], on the scores of `chart`.
    pub fn new(chart: &Chart, count: usize, seed: Seed) -> Result<Self> {
        require!(count > 0 && count.is_multiple_of(RUNS), "each run needs as many chains");
        let dimension = chart.dimension();
        Ok(Self {
            seed,
            dimension,
            scores: filled(count.saturating_mul(dimension), 0.0)?,
            values: filled(count, 0.0)?,
            proposals: Vec::new(),
            batch: 0..0,
            level: f64::NEG_INFINITY,
            weights: [1.0; RUNS],
            sweeps: 0,
            stages: 0,
            accepted: 0,
            steps: [0.8; 2],
            spreads: filled(dimension, 1.0)?,
        })
    }

    /// Proposes moves for the next `count` chains, and fills `outs` with the draws there.
    ///
    /// A score z with step d moves to √(1 - d²) z + d · noise, which keeps the normal law
    /// (Papaioannou, Betz, Zwirglmaier and Straub, 2015).
    pub fn propose(
        &mut self,
        context: Context,
        chart: &Chart,
        count: usize,
        outs: Vec<&mut [f64]>,
    ) -> Result<()> {
        let (first, dimension) = (self.batch.end, self.dimension);
        require!(chart.dimension() == dimension, "the chains belong to another chart");
        require!(
            count.is_multiple_of(LANES) && count <= self.values.len() - first,
            "a batch must be whole groups of the chains that have not moved"
        );
        if self.proposals.len() < count * dimension {
            self.proposals = filled(count * dimension, 0.0)?;
        }
        self.batch = first..first + count;
        let steps = self.spreads.iter().map(|spread| match self.sweeps {
            0 => 1.0,
            sweeps if sweeps.is_multiple_of(2) => self.steps[0],
            _ => (self.steps[1] * spread).min(1.0),
        });
        let mut mixes: Vec<_> = steps.map(|step| ((1.0 - step * step).sqrt(), step)).collect();
        let by_columns = self.sweeps > 0 && self.sweeps.is_multiple_of(2);
        let (triangles, step) =
            (if by_columns { chart.triangles() } else { vec![] }, self.steps[0]);
        for triangle in &triangles {
            mixes[triangle.scores()].fill((0.0, 1.0));
        }
        let (seed, sweep, block) = (self.seed, self.sweeps, chart.block_len());
        let tasks = (self.scores[first * dimension..].chunks(block * dimension))
            .zip(self.proposals[..count * dimension].chunks_mut(block * dimension))
            .zip(chart.blocks(count, outs)?)
            .enumerate();
        with_simd!(simd => context.fold(
            tasks,
            || chart.work(simd),
            |work, (index, ((scores, proposals), outs))| {
                let mut stream = Stream::of_part(simd, seed, sweep, (first + index * block) as u64);
                let moved = &mut work.scores[..proposals.len() / LANES];
                perturb(&mut stream, &mixes, scores, moved);
                for triangle in &triangles {
                    triangle.propose(&mut stream, (step, dimension), scores, moved, &mut work.room);
                }
                proposals.copy_from_slice(flatten(moved));
                chart.draw_block(simd, work, outs);
                Ok(())
            },
        ).map(drop))
    }

    /// Takes the proposals whose `values` are above the level. Returns false if any value is NaN.
    pub fn accept(&mut self, values: &[f64]) -> Result<bool> {
        require!(values.len() == self.batch.len(), "each proposal needs one value");
        let complete = with_simd!(simd => self.take(simd, values));
        self.batch.start = self.batch.end;
        if self.batch.end == self.values.len() {
            if self.sweeps > 0 {
                let share = self.accepted as f64 / self.values.len() as f64;
                let kind = (self.sweeps % 2) as usize;
                let steered = self.steps[kind] * libm::exp(share - WANTED_ACCEPTANCE);
                self.steps[kind] = steered.min(LONGEST_STEPS[kind]);
            }
            (self.batch, self.accepted) = (0..0, 0);
            self.sweeps += 1;
        }
        Ok(complete)
    }

    #[simd]
    fn take<S: Simd>(&mut self, simd: S, values: &[f64]) -> bool {
        let (first, group_len) = (self.batch.start, self.dimension * LANES);
        let groups = self.scores[first * self.dimension..].chunks_exact_mut(group_len);
        let moves = groups.zip(self.proposals.chunks_exact(group_len));
        let pairs = self.values[first..].chunks_exact_mut(LANES).zip(values.chunks_exact(LANES));
        let forced = Mask::from_bitmask(simd, if self.sweeps == 0 { 0xFF } else { 0 });
        let mut complete = true;
        for ((scores, proposals), (old, new)) in moves.zip(pairs) {
            let new = Lanes::from_slice(simd, new);
            complete &= new.simd_ge(f64::NEG_INFINITY).all_true();
            let taken = new.simd_gt(self.level) | forced;
            self.accepted += taken.to_bitmask().count_ones() as usize;
            replace_where(taken, old, new);
            for (old, new) in scores.chunks_exact_mut(LANES).zip(proposals.chunks_exact(LANES)) {
                replace_where(taken, old, Lanes::from_slice(simd, new));
            }
        }
        complete
    }

    /// The tail from the level up to the value that about the share `kept` of the chains exceed.
    ///
    /// The knots come from `sample` chains, so the tail falls by about 1 / `sample` between two.
    /// Also returns the first knot that too few chains exceed, if there is one. It is left out.
    pub fn survey(&self, kept: f64, sample: usize) -> (Stage, Option<f64>) {
        // An odd stride visits every run.
        let stride = (self.values.len() / sample.max(1)) | 1;
        let mut knots: Vec<f64> = self.values.iter().step_by(stride).copied().collect();
        knots.sort_unstable_by(f64::total_cmp);
        knots.truncate((((1.0 - kept) * knots.len() as f64) as usize).max(1));
        knots.dedup();
        // Row k counts the chains that are above exactly k knots.
        let mut counts = vec![[0u32; RUNS]; knots.len() + 1];
        for values in self.values.as_chunks::<RUNS>().0 {
            for (run, passed) in count_below(&knots, *values).into_iter().enumerate() {
                counts[passed][run] += 1;
            }
        }
        let per_run = self.values.len() / RUNS;
        let masses = self.weights.map(|weight| weight / per_run as f64);
        let (mut stage, mut above) = (Stage::default(), [per_run as u32; RUNS]);
        for (&knot, row) in knots.iter().zip(&counts) {
            above.iter_mut().zip(row).for_each(|(above, count)| *above -= count);
            let tails: [f64; RUNS] = std::array::from_fn(|run| masses[run] * f64::from(above[run]));
            let mean = tails.iter().sum::<f64>() / RUNS as f64;
            if above.iter().sum::<u32>() < LEAST_SURVIVORS || mean == 0.0 {
                return (stage, Some(knot));
            }
            let squares: f64 = tails.iter().map(|tail| (tail - mean) * (tail - mean)).sum();
            stage.knots.push(knot);
            stage.tails.push(mean);
            stage.errors.push((squares / (RUNS * (RUNS - 1)) as f64).sqrt() / mean);
        }
        (stage, None)
    }

    /// Each run's estimate of the probability above the level.
    pub fn weights(&self) -> [f64; RUNS] {
        self.weights
    }

    /// Raises the level, and replaces each chain that is not above it by a copy of one that is.
    pub fn raise(&mut self, context: Context, level: f64) -> Result<()> {
        let per_run = self.values.len() / RUNS;
        let anyone = self.values.iter().position(|&value| value > level);
        require!(anyone.is_some(), "no chain is above the level");
        let offsets = with_simd!(simd => offsets(simd, self.seed, self.stages));
        let mut parents = collected(0..self.values.len())?;
        let (mut above, mut below) = (filled(per_run, 0)?, filled(per_run, 0)?);
        for run in 0..RUNS {
            let (mut kept, mut lost) = (0, 0);
            for chain in (run..self.values.len()).step_by(RUNS) {
                let survives = usize::from(self.values[chain] > level);
                (above[kept], below[lost]) = (chain, chain);
                (kept, lost) = (kept + survives, lost + 1 - survives);
            }
            self.weights[run] *= kept as f64 / per_run as f64;
            if kept == 0 {
                // The run's estimate is 0 from here on, so its chains may go anywhere.
                (above[0], kept) = (anyone.unwrap_or_default(), 1);
            }
            // Systematic resampling: every survivor expects as many copies.
            let spacing = kept as f64 / lost as f64;
            for (index, &chain) in below[..lost].iter().enumerate() {
                let place = ((index as f64 + offsets[run]) * spacing) as usize;
                parents[chain] = above[place.min(kept - 1)];
            }
        }
        for (group, parents) in parents.as_chunks::<LANES>().0.iter().enumerate() {
            if group % (1 + (1 << 18) / self.dimension) == 0 {
                context.check()?;
            }
            self.copy_into(group, parents);
        }
        (self.level, self.stages) = (level, self.stages + 1);
        with_simd!(simd => self.measure_spreads(simd));
        Ok(())
    }

    fn copy_into(&mut self, group: usize, parents: &[usize; LANES]) {
        let starts = parents.map(|parent| self.start_of(parent));
        let first = self.start_of(group * LANES);
        for offset in (0..self.dimension * LANES).step_by(LANES) {
            let mut scores = [0.0; LANES];
            unrolled!(lane => scores[lane] = self.scores[starts[lane] + offset]);
            self.scores[first + offset..][..LANES].copy_from_slice(&scores);
        }
        unrolled!(lane => self.values[group * LANES + lane] = self.values[parents[lane]]);
    }

    fn start_of(&self, chain: usize) -> usize {
        chain / LANES * LANES * self.dimension + chain % LANES
    }

    /// A score that the level pins down needs short steps, and must not slow the others.
    #[simd]
    fn measure_spreads<S: Simd>(&mut self, simd: S) {
        let groups = self.values.len() / LANES;
        let stride = (groups / 64) | 1;
        let count = (groups.div_ceil(stride) * LANES) as f64;
        for (index, spread) in self.spreads.iter_mut().enumerate() {
            let (mut sum, mut squares) = (splat(simd, 0.0), splat(simd, 0.0));
            for group in (0..groups).step_by(stride) {
                let first = (group * self.dimension + index) * LANES;
                let scores = Lanes::from_slice(simd, &self.scores[first..][..LANES]);
                (sum, squares) = (sum + scores, scores.mul_add(scores, squares));
            }
            let mean = flatten(&[sum]).iter().sum::<f64>() / count;
            let variance = flatten(&[squares]).iter().sum::<f64>() / count - mean * mean;
            *spread = variance.clamp(1e-6, 1.0).sqrt();
        }
    }

    /// Fills `out` with the scores of the chains from number `first` on, a row for each.
    pub fn points(&self, first: usize, out: &mut [f64]) -> Result<()> {
        require!(first + out.len() / self.dimension <= self.values.len(), "too few chains");
        for (chain, point) in (first..).zip(out.chunks_exact_mut(self.dimension)) {
            let scores = self.scores[self.start_of(chain)..].iter().step_by(LANES);
            point.iter_mut().zip(scores).for_each(|(to, from)| *to = *from);
        }
        Ok(())
    }
}

/// Fills `moved` with each score times the first of its `mixes`, plus a normal times the second.
#[simd]
fn perturb<S: Simd>(
    stream: &mut Stream<S>,
    mixes: &[(f64, f64)],
    scores: &[f64],
    moved: &mut [Lanes<S>],
) {
    stream.fill_normal(moved);
    let groups = scores.chunks_exact(mixes.len() * LANES);
    for (moved, scores) in moved.chunks_exact_mut(mixes.len()).zip(groups) {
        let pairs = moved.iter_mut().zip(scores.chunks_exact(LANES));
        for ((noise, scores), &(memory, step)) in pairs.zip(mixes) {
            *noise = Lanes::from_slice(stream.token(), scores).mul_add(memory, *noise * step);
        }
    }
}

/// A uniform number for each run.
#[simd]
fn offsets<S: Simd>(simd: S, seed: Seed, stage: u64) -> Vec<f64> {
    let mut stream = Stream::of_part(simd, seed, stage, CLONING);
    flatten(&[stream.uniform(), stream.uniform()]).to_vec()
}
