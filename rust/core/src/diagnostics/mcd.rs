//! The search for the h rows whose covariance has the least determinant.
//!
//! Each start is improved by the concentration steps of Rousseeuw and Van Driessen (1999). Small
//! random subsets are seldom clean when there are many variables, so some starts are robust
//! estimates, as in Hubert, Rousseeuw and Verdonck (2012).

use std::hint::select_unpredictable;

use nalgebra::DMatrix;

use super::sample::{Fit, Sample};
use crate::blas::tiles::triangle;
use crate::random::Stream;
use crate::simd::*;
use crate::{Context, Result, Seed};

/// Every start gets a few steps, and the best few go on until they gain next to nothing.
const FIRST_STEPS: usize = 3;
const FINALISTS: usize = 3;
const MOST_STEPS: usize = 100;
const LEAST_GAIN: f64 = 1e-4;
/// A central mean lies within this multiple of the average squared distance of the fitted rows.
const REACH: f64 = 2.0;
/// Rows with a larger variance, in robust units, can look singular because one is very far out.
const WILD_VARIANCE: f64 = 1e4;
/// Values are clipped here, in robust units, so that their squares stay finite.
const FARTHEST: f64 = 1e100;

#[derive(Clone, Copy)]
enum Start {
    /// The rows nearest to the medians.
    Medians,
    /// The same along the principal axes of the rows' directions from there.
    SpatialSigns,
    /// The rows nearest to the mean, in the metric of the covariance.
    Classical,
    /// The rows nearest to the fit of p + 1 random ones.
    Random(u64),
}

/// Some h rows. Their `logdet` is -∞ if they lie on a hyperplane, and ∞ if they cannot be fitted.
pub struct Subset {
    logdet: f64,
    mean: Vec<f64>,
    pub rows: Vec<bool>,
}

/// A thread's scratch.
pub struct Workspace<S: Simd> {
    pub fit: Fit<S>,
    keys: Vec<u64>,
}

impl<S: Simd> Workspace<S> {
    pub fn new(simd: S, n: usize, p: usize) -> Result<Self> {
        Ok(Self { fit: Fit::new(simd, n, p)?, keys: filled(n.next_multiple_of(LANES), u64::MAX)? })
    }

    pub fn choose(&mut self, rows: &[bool]) {
        for (weight, &row) in self.fit.chosen.column_mut().iter_mut().zip(rows) {
            *weight = f64::from(row);
        }
    }

    /// Chooses the `count` rows of least distance.
    #[simd]
    fn choose_nearest(&mut self, simd: S, count: usize) {
        // The row's number replaces the last bits, which breaks ties alike in any units.
        let spare = (self.keys.len() as u64).next_power_of_two().max(1 << 20) - 1;
        let distances = self.fit.distances.column();
        let key = |row: usize, distance: f64| distance.to_bits() & !spare | row as u64;
        for (row, (slot, &distance)) in self.keys.iter_mut().zip(distances).enumerate() {
            *slot = key(row, distance);
        }
        let last = match distances.len() {
            rows @ ..=128 => key_of_rank(simd, &self.keys, rows, count),
            _ => *self.keys.select_nth_unstable(count - 1).1,
        };
        let weights = self.fit.chosen.column_mut();
        for (row, (weight, &distance)) in weights.iter_mut().zip(distances).enumerate() {
            *weight = f64::from(key(row, distance) <= last);
        }
    }
}

/// Quickselect among the distinct keys of at most 128 `rows`, with a mask in the place of moves.
/// The least key has rank 1, and the keys are padded with the greatest word.
#[inline(always)]
fn key_of_rank<S: Simd>(simd: S, keys: &[u64], rows: usize, rank: usize) -> u64 {
    let (mut open, mut row) = (u128::MAX >> (128 - rows), rank - 1);
    loop {
        let mut reached = 0u128;
        for words in keys.as_chunks().0.iter().rev() {
            let above = Words::load_array(simd, *words).simd_gt(keys[row]);
            reached = reached << LANES | u128::from(above.to_bitmask() as u8 ^ u8::MAX);
        }
        let found = reached.count_ones() as usize;
        if found == rank {
            return keys[row];
        }
        open &= select_unpredictable(found < rank, !reached, reached ^ 1 << row);
        // The keys are roughly in order, so the next pivot is sought as many rows on as are missing.
        let guess = (row + rank).saturating_sub(found).min(rows - 1);
        row = (guess + open.rotate_right(guess as u32).trailing_zeros() as usize) % 128;
    }
}

/// The median of `values`, and the median distance from it. If most values are tied, the second
/// is that of the others, or 1. The values are overwritten.
fn median_and_spread(values: &mut [f64]) -> (f64, f64) {
    let half = values.len() / 2;
    let odd = values.len() % 2 == 1;
    let (below, &mut upper, _) = values.select_nth_unstable_by(half, f64::total_cmp);
    let lower = if odd { upper } else { below.iter().copied().fold(f64::MIN, f64::max) };
    let median = lower / 2.0 + upper / 2.0;
    values.iter_mut().for_each(|value| *value = (*value - median).abs());
    let ties = values.iter().filter(|&&value| value == 0.0).count();
    let rank = if ties > half { (ties + values.len()) / 2 } else { half };
    if ties == values.len() {
        return (median, 1.0);
    }
    (median, *values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

/// A sample in robust units, and in an order that depends only on its values.
pub struct Search<S: Simd> {
    simd: S,
    pub sample: Sample<S>,
    /// Each row's place in the input.
    pub order: Vec<usize>,
    /// Each variable's median and spread.
    pub units: Vec<(f64, f64)>,
    pub h: usize,
    rtol: f64,
}

impl<S: Simd> Search<S> {
    /// `rows` are finite, and packed one after another.
    pub fn new(
        simd: S,
        rows: &[f64],
        p: usize,
        rtol: f64,
        work: &mut Workspace<S>,
    ) -> Result<Self> {
        let n = rows.len() / p;
        let (mut unsorted, mut units) = (Sample::zeros(simd, n, p)?, filled(p, (0.0, 0.0))?);
        for (j, unit) in units.iter_mut().enumerate() {
            let column = work.fit.distances.column_mut();
            column.iter_mut().enumerate().for_each(|(i, value)| *value = rows[i * p + j]);
            *unit = median_and_spread(column);
            for i in 0..n {
                unsorted.set(
                    i,
                    j,
                    ((rows[i * p + j] - unit.0) / unit.1).clamp(-FARTHEST, FARTHEST),
                );
            }
        }
        work.fit.chosen.column_mut().fill(1.0);
        match work.fit.update(simd, &unsorted, rtol) {
            Some(_) => work.fit.measure(simd, &unsorted),
            None => squared_lengths(simd, &unsorted, &mut work.fit.distances),
        }
        let (mut order, distances) = (collected(0..n)?, work.fit.distances.column());
        order.sort_unstable_by_key(|&row| distances[row].to_bits());
        let mut sample = Sample::zeros(simd, n, p)?;
        for (i, &row) in order.iter().enumerate() {
            (0..p).for_each(|j| sample.set(i, j, unsorted.get(row, j)));
        }
        Ok(Self { simd, sample, order, units, h: (n + p).div_ceil(2), rtol })
    }

    /// The best subset that any start leads to, of those that are centered near the medians' own.
    ///
    /// A subset that takes in a tight cluster of outliers can have the least determinant, but its
    /// mean gives it away (Olive and Hawkins, 2010).
    pub fn run(&self, context: Context, work: &mut Workspace<S>) -> Result<Subset> {
        self.begin(work, Start::Medians)?;
        let central = self.concentrate(context, work, FIRST_STEPS)?;
        let radius = REACH * self.sample.p as f64 / self.h as f64;
        let mut is_central = |subset: &Subset| {
            !(central.logdet.is_finite() && subset.logdet.is_finite())
                || work.fit.distance_to(self.simd, &subset.mean) <= radius
        };
        let random = (0..(100 / self.sample.p as u64).clamp(4, 20)).map(Start::Random);
        let starts = [Start::Medians, Start::SpatialSigns, Start::Classical];
        let mut subsets =
            self.ranked(context, starts.into_iter().chain(random), |work, start| {
                self.begin(work, start)?;
                self.concentrate(context, work, FIRST_STEPS)
            })?;
        subsets.retain(&mut is_central);
        let best = self.ranked(context, subsets.iter().take(FINALISTS), |work, subset| {
            work.choose(&subset.rows);
            self.concentrate(context, work, MOST_STEPS)
        })?;
        Ok(best.into_iter().find(is_central).unwrap_or(central))
    }

    /// Whether a fit is too quick to be worth a second thread, or a look for an interrupt.
    fn is_small(&self) -> bool {
        self.sample.n * self.sample.p < 4000
    }

    /// The distinct subsets that the tasks give, best first.
    fn ranked<T>(
        &self,
        context: Context,
        tasks: impl Iterator<Item = T> + Send,
        find: impl Fn(&mut Workspace<S>, T) -> Result<Subset> + Sync,
    ) -> Result<Vec<Subset>> {
        let Sample { n, p, .. } = self.sample;
        let context = if self.is_small() { context.serial() } else { context };
        let init = || Ok((Workspace::new(self.simd, n, p)?, Vec::new()));
        let states = context
            .fold(tasks, init, |(work, own), task| find(work, task).map(|one| own.push(one)))?;
        let mut found: Vec<_> = states.into_iter().flat_map(|state| state.1).collect();
        found.sort_by(|a, b| a.logdet.total_cmp(&b.logdet).then_with(|| b.rows.cmp(&a.rows)));
        found.dedup_by(|a, b| a.rows == b.rows);
        Ok(found)
    }

    /// Chooses the first h rows.
    fn begin(&self, work: &mut Workspace<S>, start: Start) -> Result<()> {
        let (simd, sample) = (self.simd, &self.sample);
        match start {
            Start::Medians => squared_lengths(simd, sample, &mut work.fit.distances),
            Start::SpatialSigns => self.measure_along_sign_axes(&mut work.fit)?,
            Start::Classical => {
                let ranks = work.fit.distances.column_mut().iter_mut().enumerate();
                ranks.for_each(|(row, rank)| *rank = row as f64);
            }
            Start::Random(number) => {
                fill_uniform(simd, number, &mut work.fit.distances);
                let mut count = sample.p + 1;
                // Tied or collinear rows need more company.
                while count < self.h {
                    work.choose_nearest(simd, count);
                    if work.fit.update(simd, sample, self.rtol).is_some() {
                        work.fit.measure(simd, sample);
                        break;
                    }
                    count *= 2;
                }
            }
        }
        work.choose_nearest(simd, self.h);
        Ok(())
    }

    fn measure_along_sign_axes(&self, fit: &mut Fit<S>) -> Result<()> {
        let (simd, sample, p) = (self.simd, &self.sample, self.sample.p);
        // A row counts with the square of its weight, so these make each a unit vector.
        squared_lengths(simd, sample, &mut fit.distances);
        for (weight, length) in fit.chosen.column_mut().iter_mut().zip(fit.distances.column()) {
            *weight = length.max(1e-6).sqrt().recip();
        }
        fit.update(simd, sample, self.rtol);
        require_room(3 * p, p * size_of::<f64>())?;
        let signs = DMatrix::from_fn(p, p, |i, j| fit.scatter[triangle(i.max(j)) + i.min(j)]);
        let Some(axes) = signs.try_symmetric_eigen(1e-12, 100 * p) else { return Ok(()) };
        let (mut scores, mut copy) = (Sample::zeros(simd, sample.n, 1)?, filled(sample.n, 0.0)?);
        fit.distances.column_mut().fill(0.0);
        for axis in axes.eigenvectors.as_slice().chunks_exact(p) {
            project(simd, sample, axis, &mut scores);
            copy.copy_from_slice(scores.column());
            let (median, spread) = median_and_spread(&mut copy);
            for (distance, score) in fit.distances.column_mut().iter_mut().zip(scores.column()) {
                *distance += ((score - median) / spread).powi(2);
            }
        }
        Ok(())
    }

    /// Fits the chosen rows and chooses those nearest to the fit, which never raises the determinant.
    fn concentrate(
        &self,
        context: Context,
        work: &mut Workspace<S>,
        fits: usize,
    ) -> Result<Subset> {
        let mut logdet = f64::INFINITY;
        for fit in 1..=fits {
            let Some(next) = work.fit.update(self.simd, &self.sample, self.rtol) else {
                let most = WILD_VARIANCE * self.h as f64;
                let wild = work.fit.scatter.iter().any(|&sum| sum > most);
                logdet = if wild { f64::INFINITY } else { f64::NEG_INFINITY };
                break;
            };
            if std::mem::replace(&mut logdet, next) - next < LEAST_GAIN || fit == fits {
                break;
            }
            if !self.is_small() {
                context.check()?;
            }
            work.fit.measure(self.simd, &self.sample);
            work.choose_nearest(self.simd, self.h);
        }
        let rows = collected(work.fit.chosen.column().iter().map(|&weight| weight > 0.0))?;
        Ok(Subset { logdet, mean: work.fit.mean.clone(), rows })
    }
}

#[simd]
fn squared_lengths<S: Simd>(simd: S, sample: &Sample<S>, out: &mut Sample<S>) {
    for (tile, sums) in sample.runs().chunks_exact(sample.p).zip(out.runs_mut()) {
        sums.fill(splat(simd, 0.0));
        for run in tile {
            unrolled!(r in 0 1 2 3 => sums[r] = run[r].mul_add(run[r], sums[r]));
        }
    }
}

#[simd]
fn project<S: Simd>(simd: S, sample: &Sample<S>, axis: &[f64], out: &mut Sample<S>) {
    for (tile, sums) in sample.runs().chunks_exact(sample.p).zip(out.runs_mut()) {
        sums.fill(splat(simd, 0.0));
        for (run, weight) in tile.iter().zip(axis) {
            unrolled!(r in 0 1 2 3 => sums[r] = run[r].mul_add(*weight, sums[r]));
        }
    }
}

#[simd]
fn fill_uniform<S: Simd>(simd: S, number: u64, out: &mut Sample<S>) {
    let mut stream = Stream::new(simd, Seed(0), number);
    for vector in out.values.iter_mut() {
        *vector = stream.uniform();
    }
}
