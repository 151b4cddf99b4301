//! A summary of any number of draws in bounded memory.
//!
//! It holds counts in bins, counts at chosen points, unrounded sums, and its earliest draws. It is
//! a function of the set of draws, so threads and shards merge to the same bits in any order.

mod bins;
mod cell;
mod counter;
mod grid;
mod parts;
mod ranges;
mod staircase;
mod sums;
mod tally;

use std::sync::Arc;

use cell::Cell;
use grid::Grid;
pub use parts::Parts;
use ranges::Ranges;
pub use staircase::{Place, Staircase};
use sums::ExactSum;
pub use tally::Tally;

use crate::Result;
use crate::error::require;
use crate::simd::require_room;

/// How many draws pass through the counting steps together.
const CHUNK: usize = 512;
/// How many draws are kept as they are, to show where atoms and peaks lie within their bins.
const SAMPLE: usize = 1 << 18;

/// What is kept of the draws of one run. A [`Tally`] adds to it.
#[derive(Debug, Clone)]
pub struct Summary {
    grid: Grid,
    cells: Vec<Cell>,
    points: Vec<f64>,
    point_counts: Vec<u64>,
    sums: [ExactSum; 2],
    ranges: Ranges,
    /// The draws with the lowest numbers, in order and with any NaN. A smooth law needs none.
    sample: Arc<Vec<f64>>,
}

impl PartialEq for Summary {
    fn eq(&self, other: &Self) -> bool {
        let bits = |value: &f64| value.to_bits();
        (&self.grid, &self.cells, &self.ranges) == (&other.grid, &other.cells, &other.ranges)
            && (&self.points, &self.point_counts) == (&other.points, &other.point_counts)
            && self.sums == other.sums
            && self.sample.iter().map(bits).eq(other.sample.iter().map(bits))
    }
}

impl Summary {
    /// A summary of no draws, for a run that begins with `pilot`. Counts at `points` are exact.
    ///
    /// A law that is known to have a `smooth` density, with no atoms or gaps, is counted faster.
    pub fn new(pilot: &[f64], smooth: bool, points: &[f64]) -> Result<Self> {
        Self::on_grid(Grid::new(pilot, smooth), points)
    }

    fn on_grid(grid: Grid, points: &[f64]) -> Result<Self> {
        require!(!points.iter().any(|point| point.is_nan()), "at must not hold NaN");
        // A run holds several copies of the points and their counts.
        require_room(points.len(), 256)?;
        let mut points: Vec<f64> = points.iter().map(|point| point + 0.0).collect();
        points.sort_unstable_by(f64::total_cmp);
        points.dedup();
        Ok(Self::empty(grid, points))
    }

    fn empty(grid: Grid, points: Vec<f64>) -> Self {
        Self {
            cells: grid.shapes().map(|shape| Cell::new(shape, grid.smooth)).collect(),
            point_counts: vec![0; 2 * points.len() + 1],
            sums: [ExactSum::ZERO; 2],
            ranges: Ranges::default(),
            sample: Arc::default(),
            grid,
            points,
        }
    }

    /// A summary of the same run with no draws.
    fn emptied(&self) -> Self {
        Self::empty(self.grid.clone(), self.points.clone())
    }

    /// How many draws it counts. Those that were NaN are left out.
    pub fn draws(&self) -> u64 {
        self.point_counts.iter().sum()
    }

    /// How many draws were NaN.
    pub fn omitted(&self) -> u64 {
        self.ranges.count() - self.draws()
    }

    /// The numbers of all its draws, as ascending half-open ranges.
    pub fn ranges(&self) -> &[(u64, u64)] {
        self.ranges.as_slice()
    }

    /// The points with exact counts, ascending.
    pub fn points(&self) -> &[f64] {
        &self.points
    }

    /// The draws with the lowest numbers, in order; none of a smooth law.
    pub fn sample(&self) -> &[f64] {
        &self.sample
    }

    /// Bounds on the draws, which they reach if they are infinite or all the same.
    pub fn extremes(&self) -> Option<(f64, f64)> {
        let cells = || self.cells.iter().filter(|cell| cell.occupied() > 0);
        let (least, greatest) =
            (cells().next()?.bounds()[0].0, cells().next_back()?.bounds().pop()?.1);
        Some((grid::value(least), grid::value(greatest)))
    }

    /// The number that squares are taken about, and the digits of the two sums, as in [`Parts`].
    pub fn sums(&self) -> (f64, Vec<i64>) {
        (self.grid.center, self.sums.iter().flat_map(|sum| sum.0).collect())
    }

    fn occupied(&self) -> usize {
        self.cells.iter().map(Cell::occupied).sum()
    }

    /// Adds the draws of `other`: other draws of the same run. On an error nothing changes.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        require!(self.points == other.points, "the runs differ in their points `at`");
        require!(self.grid == other.grid, "the runs differ in their first draws");
        let mut ranges = self.ranges.clone();
        for &(start, stop) in other.ranges() {
            ranges.insert(start, stop)?;
        }
        self.ranges = ranges;
        let mut rest = &other.sample[..];
        for &(start, stop) in other.ranges() {
            let (values, later) = rest.split_at((stop - start).min(rest.len() as u64) as usize);
            self.keep(start, values);
            rest = later;
        }
        self.add_counts(other);
        Ok(())
    }

    fn sample_limit(&self) -> usize {
        if self.grid.smooth { 0 } else { SAMPLE }
    }

    /// Offers the sample the draws numbered from `first` on. It must have been offered all
    /// earlier ones in `ranges`.
    fn keep(&mut self, first: u64, values: &[f64]) {
        let (limit, earlier) = (self.sample_limit(), self.ranges.count_below(first));
        if earlier < limit as u64 {
            let place = earlier as usize;
            let plain = |x: &f64| if x.is_nan() { f64::NAN } else { x + 0.0 };
            let sample = Arc::make_mut(&mut self.sample);
            sample.splice(place..place, values.iter().take(limit - place).map(plain));
            sample.truncate(limit);
        }
    }

    fn add_counts(&mut self, other: &Self) {
        self.cells.iter_mut().zip(&other.cells).for_each(|(own, other)| own.merge(other));
        self.sums.iter_mut().zip(&other.sums).for_each(|(own, other)| own.merge(other));
        self.point_counts.iter_mut().zip(&other.point_counts).for_each(|(own, more)| *own += more);
    }
}
