//! Sets of draw numbers.

use crate::Result;
use crate::error::require;

/// Ascending half-open ranges that do not touch.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ranges(Vec<(u64, u64)>);

impl Ranges {
    pub fn as_slice(&self) -> &[(u64, u64)] {
        &self.0
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|(start, stop)| stop - start).sum()
    }

    pub fn count_below(&self, number: u64) -> u64 {
        self.0.iter().map(|&(start, stop)| stop.min(number).saturating_sub(start)).sum()
    }

    /// Adds the numbers from `start` up to `stop`, unless one is there already.
    pub fn insert(&mut self, mut start: u64, mut stop: u64) -> Result<()> {
        require!(start < stop && stop <= i64::MAX as u64, "{start} to {stop} is no range of draws");
        let mut from = self.0.partition_point(|range| range.1 <= start);
        let mut to = from;
        if let Some(&next) = self.0.get(from) {
            require!(
                stop <= next.0,
                "the runs overlap: draws {} to {} would count twice; give each its own start",
                start.max(next.0),
                stop.min(next.1) - 1
            );
            if stop == next.0 {
                (stop, to) = (next.1, to + 1);
            }
        }
        if from > 0 && self.0[from - 1].1 == start {
            from -= 1;
            start = self.0[from].0;
        }
        self.0.splice(from..to, [(start, stop)]);
        Ok(())
    }
}
