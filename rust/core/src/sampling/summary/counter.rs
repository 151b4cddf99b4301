//! One thread's quick way into a summary.

use super::cell::{Bin, Cell, INNER_BINS};
use super::grid::Locator;
use super::{CHUNK, Summary, sums};
use crate::simd::*;

/// Up to so many points are each compared with every draw; more are searched.
const FEW_POINTS: usize = 32;

/// Draws that a cell has not taken in yet.
#[derive(Default)]
struct Inbox {
    /// A count, modulo 2^16, for every possible bin of a cell that has few. Else empty.
    table: Vec<u16>,
    /// The number of the table's first bin, and its level.
    first: u64,
    level: u32,
    /// The keys that no table took.
    loose: Vec<u64>,
}

impl Inbox {
    fn new(cell: &Cell) -> Self {
        match cell.span() {
            Some((first, len)) if len <= 4 * INNER_BINS as u64 => {
                Self { table: vec![0; len as usize], first, level: cell.level, loose: Vec::new() }
            }
            _ => Self::default(),
        }
    }

    #[cold]
    fn push_loose(&mut self, key: u64, cell: &mut Cell) {
        self.loose.push(key);
        if self.loose.len() >= cell.occupied().max(2 * INNER_BINS) {
            self.deliver(cell);
        }
    }

    fn deliver(&mut self, cell: &mut Cell) {
        self.loose.sort_unstable();
        let mut bins: Vec<Bin> = Vec::with_capacity(self.loose.len() + self.table.len());
        bins.extend(self.loose.chunk_by(u64::eq).map(|run| (run[0], run.len() as u64)));
        let counted = (self.first..).zip(&self.table).filter(|(_, count)| **count > 0);
        bins.extend(counted.map(|(bin, &count)| (bin << self.level, count.into())));
        cell.insert(bins);
        *self = Self::new(cell);
    }
}

/// Counts draws, but leaves it to the caller to note their numbers.
pub struct Counter {
    summary: Summary,
    inboxes: Vec<Inbox>,
}

impl Counter {
    /// A counter with the grid and points of `like`.
    pub fn new(like: &Summary) -> Self {
        let summary = like.emptied();
        Self { inboxes: summary.cells.iter().map(Inbox::new).collect(), summary }
    }

    /// Counts `values`, none of which is NaN.
    #[simd]
    pub fn add<S: Simd>(&mut self, simd: S, locator: &Locator, values: &[f64]) {
        let (mut keys, mut places) = ([0; CHUNK], [0; CHUNK]);
        for chunk in values.chunks(CHUNK) {
            let summary = &mut self.summary;
            sums::add_powers(simd, chunk, summary.grid.centre, &mut summary.sums);
            classify(chunk, &summary.points, &mut summary.point_counts);
            let (keys, places) = (&mut keys[..chunk.len()], &mut places[..chunk.len()]);
            locator.locate(chunk, keys, places);
            let inboxes = &mut self.inboxes[..];
            for (&key, &place) in keys.iter().zip(&*places) {
                let inbox = &mut inboxes[place as usize];
                match inbox.table.get_mut(((key >> inbox.level) - inbox.first) as usize) {
                    Some(count) => {
                        *count = count.wrapping_add(1);
                        if *count == 0 {
                            carry(key, &mut summary.cells[place as usize]);
                        }
                    }
                    None => inbox.push_loose(key, &mut summary.cells[place as usize]),
                }
            }
        }
    }

    /// Everything counted so far.
    pub fn counted(&mut self) -> &Summary {
        for (inbox, cell) in self.inboxes.iter_mut().zip(&mut self.summary.cells) {
            inbox.deliver(cell);
        }
        &self.summary
    }
}

#[cold]
fn carry(key: u64, cell: &mut Cell) {
    cell.insert(vec![(key, 1 << u16::BITS)]);
}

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
