//! One thread's quick way into a summary.

use std::mem::take;
use std::ops::Range;

use super::cell::INNER_BINS;
use super::grid::Locator;
use super::sums::PowerSums;
use super::{CHUNK, Summary};
use crate::simd::*;

/// Up to so many points are each compared with every draw; more are searched.
const FEW_POINTS: usize = 32;

/// Where a cell's keys are counted: at `offset + (key >> level)`, wrapping.
#[derive(Clone, Copy, PartialEq)]
struct Route {
    offset: u64,
    level: u32,
}

/// Leads to the first two counts, which are kept full, so that every key overflows them.
const NO_TABLE: Route = Route { offset: 0, level: 63 };

/// Counts draws, but leaves it to the caller to note their numbers.
pub struct Counter {
    summary: Summary,
    /// Counts modulo 2^16. A cell with few possible bins has a table here, with one for each.
    counts: Vec<u16>,
    routes: Vec<Route>,
    tables: Vec<Range<usize>>,
    /// The keys that wait for each cell without a table.
    loose: Vec<Vec<u64>>,
    sums: PowerSums,
}

impl Counter {
    /// A counter with the grid and points of `like`.
    pub fn new(like: &Summary) -> Self {
        let cells = like.cells.len();
        let mut counter = Self {
            summary: like.emptied(),
            counts: vec![u16::MAX; 2],
            routes: vec![NO_TABLE; cells],
            tables: vec![0..0; cells],
            loose: vec![Vec::new(); cells],
            sums: PowerSums::new(like.grid.centre),
        };
        (0..cells).for_each(|cell| counter.deliver(cell));
        counter
    }

    /// Counts `values`, none of which is NaN.
    #[simd]
    pub fn add<S: Simd>(&mut self, simd: S, locator: &Locator, values: &[f64]) {
        let (mut keys, mut marks, mut spills) = ([0; CHUNK], [0; CHUNK], [(0, false); CHUNK]);
        for chunk in values.chunks(CHUNK) {
            classify(chunk, &self.summary.points, &mut self.summary.point_counts);
            let cells = locator.locate(chunk, &mut keys, &mut marks[..chunk.len()]);
            let (routes, counts, mut spilled) = (&self.routes[..], &mut self.counts[..], 0);
            self.sums.add(
                simd,
                chunk,
                &mut self.summary.sums,
                #[inline(always)]
                |index| {
                    let Route { offset, level } = routes[cells[marks[index] as usize] as usize];
                    let place = offset.wrapping_add(keys[index] >> level) as usize;
                    counts[place] = counts[place].wrapping_add(1);
                    if counts[place] == 0 {
                        seldom();
                        counts[..2].fill(u16::MAX);
                        spills[spilled] = (index as u16, place >= 2);
                        spilled += 1;
                    }
                },
            );
            for &(index, tabled) in &spills[..spilled] {
                let index = usize::from(index);
                self.overflow(keys[index], cells[marks[index] as usize] as usize, tabled);
            }
        }
    }

    fn overflow(&mut self, key: u64, cell: usize, tabled: bool) {
        if tabled {
            return self.summary.cells[cell].insert(vec![(key, 1 << u16::BITS)]);
        }
        self.loose[cell].push(key);
        if self.loose[cell].len() >= self.summary.cells[cell].appetite() {
            self.deliver(cell);
        }
    }

    /// Hands a cell its loose keys, and gives it a table if it now has few enough bins.
    fn deliver(&mut self, index: usize) {
        let (cell, mut loose) = (&mut self.summary.cells[index], take(&mut self.loose[index]));
        if !loose.is_empty() {
            loose.sort_unstable();
            cell.insert(loose.chunk_by(u64::eq).map(|run| (run[0], run.len() as u64)).collect());
        }
        let few = cell.span().filter(|&(_, len)| len <= 4 * INNER_BINS as u64);
        if let (Some((first, len)), NO_TABLE) = (few, self.routes[index]) {
            let start = self.counts.len();
            self.counts.resize(start + len as usize, 0);
            self.tables[index] = start..self.counts.len();
            self.routes[index] =
                Route { offset: (start as u64).wrapping_sub(first), level: cell.level };
        }
    }

    /// Everything counted so far.
    pub fn counted(&mut self) -> &Summary {
        for index in 0..self.routes.len() {
            self.deliver(index);
            let (Route { offset, level }, table) = (self.routes[index], self.tables[index].clone());
            let mut bins = Vec::with_capacity(table.len());
            for place in table {
                let count = take(&mut self.counts[place]);
                if count > 0 {
                    bins.push(((place as u64).wrapping_sub(offset) << level, count.into()));
                }
            }
            if !bins.is_empty() {
                self.summary.cells[index].insert(bins);
            }
        }
        &self.summary
    }
}

/// Marks the branch that calls it as rare.
#[cold]
fn seldom() {}

/// Adds to the counts below the first point, at it, between it and the next, and so on.
#[inline(always)]
fn classify(values: &[f64], points: &[f64], counts: &mut [u64]) {
    if points.len() > FEW_POINTS {
        for value in values {
            let below = points.partition_point(|point| point < value);
            counts[2 * below + usize::from(points.get(below) == Some(value))] += 1;
        }
        return;
    }
    let mut remaining = values.len() as u64;
    for (point, pair) in points.iter().zip(counts.as_chunks_mut::<2>().0) {
        let (mut reach, mut pass) = (0, 0);
        for value in values {
            reach += u64::from(value >= point);
            pass += u64::from(value > point);
        }
        *pair = [pair[0] + remaining - reach, pair[1] + reach - pass];
        remaining = pass;
    }
    counts[2 * points.len()] += remaining;
}
