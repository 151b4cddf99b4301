//! One thread's quick way into a summary.

use std::mem::take;
use std::ops::Range;

use super::cell::INNER_BINS;
use super::grid::{Locator, sort};
use super::sums::PowerSums;
use super::{CHUNK, Summary};
use crate::simd::*;

/// Up to so many points are each compared with every draw; more are searched.
const FEW_POINTS: usize = 32;

/// The most bins in a cell's table.
const TABLE_BINS: usize = 4 * INNER_BINS;

/// Loose keys get room for so many at once, which spares a short run most of its allocations.
const LOOSE_ROOM: usize = 32;

/// Where a cell's keys are counted: at `offset + (key >> level)`, modulo 2^32.
#[derive(Clone, Copy, PartialEq)]
struct Route {
    offset: u32,
    level: u32,
}

/// Leads to the first two counts, which are kept full, so that every key overflows them.
const NO_TABLE: Route = Route { offset: 0, level: 63 };

/// What is known of each draw of a chunk. It is aligned, so that no vector straddles two lines.
#[repr(C, align(64))]
struct Scratch {
    keys: [u64; CHUNK],
    marks: [u32; CHUNK],
    /// The draws whose count overflowed, and whether it was in a table.
    spills: [(u16, bool); CHUNK],
}

/// Counts draws, but leaves it to the caller to note their numbers.
pub struct Counter {
    summary: Summary,
    /// Counts modulo 2^16. A cell with few possible bins has a table here, with one for each.
    counts: Vec<u16>,
    routes: Vec<Route>,
    /// The route for each of the locator's marks, or nothing if a route has changed since.
    by_mark: Vec<Route>,
    /// Where each table's counts are.
    tables: Vec<Range<usize>>,
    /// The keys that wait for each cell without a table.
    loose: Vec<Vec<u64>>,
    sums: PowerSums,
    scratch: Box<Scratch>,
}

impl Counter {
    /// A counter with the grid and points of `like`.
    pub fn new(like: &Summary) -> Self {
        let cells = like.cells.len();
        let mut counter = Self {
            summary: like.emptied(),
            counts: vec![u16::MAX; 2],
            routes: vec![NO_TABLE; cells],
            by_mark: Vec::new(),
            tables: vec![0..0; cells],
            loose: vec![Vec::new(); cells],
            sums: PowerSums::new(like.grid.center),
            scratch: Box::new(Scratch {
                keys: [0; CHUNK],
                marks: [0; CHUNK],
                spills: [(0, false); CHUNK],
            }),
        };
        (0..cells).for_each(|cell| counter.deliver(cell));
        counter
    }

    /// Counts `values`, none of which is NaN.
    #[simd]
    pub fn add<S: Simd>(&mut self, simd: S, locator: &Locator, values: &[f64]) {
        for chunk in values.chunks(CHUNK) {
            classify(chunk, &self.summary.points, &mut self.summary.point_counts);
            let Scratch { keys, marks, spills } = &mut *self.scratch;
            let cells = locator.locate(chunk, keys, &mut marks[..chunk.len()]);
            if self.by_mark.is_empty() {
                self.by_mark.extend(cells.iter().map(|&cell| self.routes[cell as usize]));
            }
            let (routes, counts, mut spilled) = (&self.by_mark[..], &mut self.counts[..], 0);
            self.sums.add(
                simd,
                chunk,
                &mut self.summary.sums,
                #[inline(always)]
                |index| {
                    let Route { offset, level } = routes[marks[index] as usize];
                    let place = offset.wrapping_add((keys[index] >> level) as u32) as usize;
                    counts[place] = counts[place].wrapping_add(1);
                    if counts[place] == 0 {
                        seldom();
                        counts[..2].fill(u16::MAX);
                        spills[spilled] = (index as u16, place >= 2);
                        spilled += 1;
                    }
                },
            );
            for spill in 0..spilled {
                let Scratch { keys, marks, spills } = &*self.scratch;
                let (index, tabled) = (usize::from(spills[spill].0), spills[spill].1);
                self.overflow(keys[index], cells[marks[index] as usize] as usize, tabled);
            }
        }
    }

    #[inline(always)]
    fn overflow(&mut self, key: u64, cell: usize, tabled: bool) {
        if tabled {
            return self.summary.cells[cell].insert(vec![(key, 1 << u16::BITS)]);
        }
        if self.loose[cell].is_empty() {
            self.loose[cell].reserve(LOOSE_ROOM);
        }
        self.loose[cell].push(key);
        if self.loose[cell].len() >= self.summary.cells[cell].appetite() {
            self.deliver(cell);
        }
    }

    /// Hands a cell its loose keys, and gives it a table if it now has few enough bins.
    fn deliver(&mut self, index: usize) {
        let mut loose = take(&mut self.loose[index]);
        if self.routes[index] == NO_TABLE && self.tabulate(index, &loose) {
            return;
        }
        let cell = &mut self.summary.cells[index];
        if !loose.is_empty() {
            sort(&mut loose);
            let mut bins = Vec::with_capacity(loose.len());
            bins.extend(loose.chunk_by(u64::eq).map(|run| (run[0], run.len() as u64)));
            cell.insert(bins);
        }
        let level = cell.level;
        let few = cell.span(level).filter(|&(_, len)| len <= TABLE_BINS as u64);
        if let (Some((first, len)), NO_TABLE) = (few, self.routes[index]) {
            let start = self.counts.len();
            self.counts.resize(start + len as usize, 0);
            self.route(index, start, first, level);
        }
    }

    /// Counts `keys` in a new table, unless they leave so much of it empty that the cell may keep
    /// narrower bins than the table's. This spares a continuous statistic the sorting.
    fn tabulate(&mut self, index: usize, keys: &[u64]) -> bool {
        let cell = &self.summary.cells[index];
        if !(cell.capacity() + 1..1 << u16::BITS).contains(&keys.len()) {
            return false;
        }
        let level = cell.level_for(if self.summary.grid.smooth { INNER_BINS } else { TABLE_BINS });
        let Some((first, len)) = cell.span(level) else { return false };
        let start = self.counts.len();
        self.counts.resize(start + len as usize, 0);
        let table = &mut self.counts[start..];
        keys.iter().for_each(|key| table[((key >> level) - first) as usize] += 1);
        let crowded = table.iter().filter(|&&count| count > 0).count() > cell.capacity();
        if crowded {
            self.route(index, start, first, level);
        } else {
            self.counts.truncate(start);
        }
        crowded
    }

    /// Sends a cell's keys to the counts from `start` on, the first of which is for bin `first`.
    fn route(&mut self, index: usize, start: usize, first: u64, level: u32) {
        self.tables[index] = start..self.counts.len();
        self.routes[index] = Route { offset: (start as u32).wrapping_sub(first as u32), level };
        self.by_mark.clear();
    }

    /// Everything counted so far.
    pub fn counted(&mut self) -> &Summary {
        for index in 0..self.routes.len() {
            self.deliver(index);
            if self.routes[index] != NO_TABLE {
                let table = &mut self.counts[self.tables[index].clone()];
                self.summary.cells[index].insert_table(table, self.routes[index].level);
                table.fill(0);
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
