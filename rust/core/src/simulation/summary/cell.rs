//! The counts of one cell, in bins that widen as they fill.
//!
//! A bin of level r holds the keys that agree in all but their last r bits. Levels depend on which
//! bins are occupied, and more draws can only raise them. So the bins are a function of the set of
//! draws, whatever the order and grouping in which they came.

use std::borrow::Cow;
use std::sync::Arc;

/// An inner cell takes the lowest level at which it has at most so many occupied bins.
pub const INNER_BINS: usize = 4096;
/// A smooth law fills an inner cell evenly, so past so many draws the cell goes straight to the
/// level that it would reach.
const SMOOTH_EXACT: usize = 512;
/// An outer cell keeps, for every level, so many of its outermost occupied bins at that level or
/// below. The extreme draws stay exact, and resolution follows the tail however it ends.
const OUTER_BINS: usize = 8192;

/// A mask of the last `level` bits.
pub fn low_bits(level: u32) -> u64 {
    (1 << level) - 1
}

/// How many bits `number` has.
pub fn width(number: u64) -> u32 {
    u64::BITS - number.leading_zeros()
}

/// The keys of a cell, ends included.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    Lowest(u64),
    Inner(u64, u64),
    Highest(u64),
}

/// A key in a bin, and the bin's count.
pub type Bin = (u64, u64);

#[derive(Debug, Clone, PartialEq)]
pub struct Cell {
    pub shape: Shape,
    smooth: bool,
    /// The level of an inner cell.
    pub level: u32,
    /// Ascending. The highest cell inverts its keys, so that both outer cells run inwards. Copies
    /// of a summary share them.
    bins: Arc<Vec<Bin>>,
}

impl Cell {
    pub fn new(shape: Shape, smooth: bool) -> Self {
        Self { shape, smooth, level: 0, bins: Arc::default() }
    }

    /// The most occupied bins that an inner cell keeps without widening them.
    pub fn capacity(&self) -> usize {
        if self.smooth { SMOOTH_EXACT } else { INNER_BINS }
    }

    /// How many keys are worth collecting for one [`Cell::insert`].
    pub fn appetite(&self) -> usize {
        self.bins.len().max(3 * self.capacity() / 2)
    }

    /// The lowest level at which an inner cell has at most so many possible `bins`.
    pub fn level_for(&self, bins: usize) -> u32 {
        let fits = |&level: &u32| self.span(level).is_none_or(|(_, len)| len <= bins as u64);
        (0..u64::BITS).find(fits).unwrap_or(0)
    }

    /// The number of an inner cell's first possible bin at a level, and how many it may have.
    pub fn span(&self, level: u32) -> Option<(u64, u64)> {
        let Shape::Inner(low, high) = self.shape else { return None };
        Some((low >> level, (high >> level) - (low >> level) + 1))
    }

    pub fn occupied(&self) -> usize {
        self.bins.len()
    }

    /// Adds ascending keys with their counts.
    pub fn insert(&mut self, mut bins: Vec<Bin>) {
        self.orient(&mut bins);
        self.join(bins.into());
    }

    /// Adds the `counts` of all of an inner cell's possible bins at a `level` that it reaches.
    pub fn insert_table(&mut self, counts: &[u16], mut level: u32) {
        let Shape::Inner(start, _) = self.shape else { return };
        let mut table: Vec<u64> = counts.iter().map(|&count| count.into()).collect();
        for &(key, count) in self.bins.iter() {
            table[((key >> level) - (start >> level)) as usize] += count;
        }
        let occupied = loop {
            let occupied = table.iter().filter(|&&count| count > 0).count();
            self.hasten(occupied);
            if level >= self.level && occupied <= INNER_BINS {
                break occupied;
            }
            join_pairs(&mut table, start >> level);
            level += 1;
        };
        let (mut bins, mut len) = (vec![(0, 0); occupied + 1], 0);
        // Whether a bin is empty is too random for a branch.
        for (number, &count) in (start >> level..).zip(&table) {
            bins[len] = (number << level, count);
            len += usize::from(count > 0);
        }
        bins[0].0 = bins[0].0.max(start);
        bins.pop();
        (self.level, self.bins) = (level, bins.into());
    }

    /// Takes the final level of a smooth law's cell, if so many bins are `occupied`.
    fn hasten(&mut self, occupied: usize) {
        if self.smooth && occupied > SMOOTH_EXACT {
            self.level = self.level.max(self.level_for(INNER_BINS));
        }
    }

    /// Whether each bin holds a single key.
    pub fn is_exact(&self) -> bool {
        self.level == 0 && self.bins.len() <= OUTER_BINS
    }

    /// Adds the draws of `other`, which has the same shape.
    pub fn merge(&mut self, other: &Self) {
        self.level = self.level.max(other.level);
        if self.bins.is_empty() {
            self.bins = other.bins.clone();
        } else if !other.bins.is_empty() {
            self.join(other.bins[..].into());
        }
    }

    /// The bins as [`Cell::insert`] takes them.
    pub fn bins(&self) -> Vec<Bin> {
        let mut bins = self.bins.to_vec();
        self.orient(&mut bins);
        bins
    }

    /// The least and greatest key of each bin, and its count, ascending.
    pub fn bounds(&self) -> Vec<(u64, u64, u64)> {
        let mut bounds = Vec::with_capacity(self.bins.len());
        self.place(&self.bins, |low, high, count| bounds.push((low, high, count)));
        if let Shape::Highest(_) = self.shape {
            bounds.reverse();
            bounds.iter_mut().for_each(|bin| *bin = (!bin.1, !bin.0, bin.2));
        }
        bounds
    }

    fn orient(&self, bins: &mut [Bin]) {
        if let Shape::Highest(_) = self.shape {
            bins.reverse();
            bins.iter_mut().for_each(|bin| bin.0 = !bin.0);
        }
    }

    fn join(&mut self, more: Cow<[Bin]>) {
        let all = if self.bins.is_empty() { more } else { interleaved(&self.bins, &more).into() };
        self.hasten(all.len());
        if self.span(self.level).is_some() {
            self.level = self.level.max(uncrowded_level(&all).min(self.level_for(INNER_BINS)));
        }
        // Bins of single keys need no joining.
        if self.level == 0 && all.len() <= OUTER_BINS {
            self.bins = all.into_owned().into();
            return;
        }
        let mut joined = vec![(0, 0); all.len() + 1];
        let (mut len, mut last) = (0, (0, 0));
        // Whether a bin goes on is too random for a branch.
        self.place(&all, |low, _, count| {
            let fresh = len == 0 || low != last.0;
            len += usize::from(fresh);
            last = (low, count + last.1 * u64::from(!fresh));
            joined[len] = last;
        });
        self.bins = joined[1..=len].to_vec().into();
    }

    /// Visits each entry with the least and greatest key of the bin that it belongs in.
    #[inline(always)]
    fn place(&self, bins: &[Bin], mut visit: impl FnMut(u64, u64, u64)) {
        let end = match self.shape {
            Shape::Lowest(end) => end,
            Shape::Highest(start) => !start,
            Shape::Inner(start, end) => {
                let mask = low_bits(self.level);
                for &(key, count) in bins {
                    visit((key & !mask).max(start), (key | mask).min(end), count);
                }
                return;
            }
        };
        // How many neighbours so far first differ at each bit; those above `level` part bins.
        let mut partings = [0; 65];
        let (mut level, mut start, mut occupied) = (0, 0, 1);
        let mut previous = bins.first().map_or(0, |bin| bin.0);
        for &(key, count) in bins {
            let parting = width(key ^ previous);
            partings[parting as usize] += 1;
            occupied += usize::from(parting > level);
            while occupied > OUTER_BINS {
                start = (previous | low_bits(level)) + 1;
                level += 1;
                occupied -= partings[level as usize];
            }
            visit((key & !low_bits(level)).max(start), (key | low_bits(level)).min(end), count);
            previous = key;
        }
    }
}

/// The lowest level at which the ascending `bins` fall into at most [`INNER_BINS`].
fn uncrowded_level(bins: &[Bin]) -> u32 {
    if bins.len() <= INNER_BINS {
        return 0;
    }
    // How many neighbours first differ at each bit. Four tallies keep the additions independent.
    let mut partings = [[0; 4]; 65];
    for (index, pair) in bins.windows(2).enumerate() {
        partings[width(pair[0].0 ^ pair[1].0) as usize][index % 4] += 1;
    }
    let mut occupied = bins.len();
    let roomy = partings.iter().position(|parted| {
        occupied -= parted.iter().sum::<usize>();
        occupied <= INNER_BINS
    });
    roomy.unwrap_or(0) as u32
}

/// Turns the counts of consecutive bins, from number `first` on, into those one level up.
fn join_pairs(counts: &mut Vec<u64>, first: u64) {
    if first % 2 == 1 {
        counts.insert(0, 0);
    }
    counts.resize(counts.len().next_multiple_of(2), 0);
    *counts = counts.as_chunks().0.iter().map(|[low, high]| low + high).collect();
}

fn interleaved(first: &[Bin], second: &[Bin]) -> Vec<Bin> {
    let mut all = Vec::with_capacity(first.len() + second.len());
    let (mut i, mut j) = (0, 0);
    while i < first.len() && j < second.len() {
        let (a, b) = (first[i], second[j]);
        let (take_a, take_b) = (a.0 <= b.0, b.0 <= a.0);
        all.push((a.0.min(b.0), a.1 * u64::from(take_a) + b.1 * u64::from(take_b)));
        (i, j) = (i + usize::from(take_a), j + usize::from(take_b));
    }
    all.extend(&first[i..]);
    all.extend(&second[j..]);
    all
}
