//! A summary in the making.

use std::sync::Mutex;

use super::Summary;
use super::counter::Counter;
use super::grid::Locator;
use crate::error::require;
use crate::nulls::NullSampler;
use crate::parallel::lock;
use crate::simd::{filled, with_simd};
use crate::{Context, Result, Seed};

/// The most draws that a thread makes before it counts them, so that they stay in cache.
const BATCH: usize = 8192;

/// Collects draws in any order and from any thread. After an error or an interrupt its summary
/// is still exact for the draws that it lists.
pub struct Tally {
    /// The summaries taken in whole, and the numbers and sample of all draws.
    total: Mutex<Summary>,
    locator: Locator,
    idle: Mutex<Vec<Counter>>,
}

/// A counter, which returns to its tally however the work ends.
struct Lease<'a> {
    tally: &'a Tally,
    counter: Option<Counter>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        lock(&self.tally.idle).extend(self.counter.take());
    }
}

impl Lease<'_> {
    fn add(&mut self, first: u64, values: &[f64]) -> Result<()> {
        let tally = self.tally;
        let counter = self.counter.get_or_insert_with(|| {
            let idle = lock(&tally.idle).pop();
            idle.unwrap_or_else(|| Counter::new(&lock(&tally.total)))
        });
        let mut total = lock(&tally.total);
        total.ranges.insert(first, first.saturating_add(values.len() as u64))?;
        total.keep(first, values);
        drop(total);
        with_simd!(simd => {
            if values.iter().fold(false, |found, value| found | value.is_nan()) {
                let numbers: Vec<f64> = values.iter().copied().filter(|x| !x.is_nan()).collect();
                counter.add(simd, &tally.locator, &numbers);
            } else {
                counter.add(simd, &tally.locator, values);
            }
            Ok(())
        })
    }
}

impl Tally {
    /// Goes on from `summary`.
    pub fn new(summary: Summary) -> Self {
        let locator = Locator::new(&summary.grid);
        Self { total: Mutex::new(summary), locator, idle: Mutex::default() }
    }

    /// Adds the draws numbered from `first` on. Those that are NaN count as omitted.
    pub fn add(&self, first: u64, values: &[f64]) -> Result<()> {
        Lease { tally: self, counter: None }.add(first, values)
    }

    /// Makes and adds the draws from number `start` up to `stop`.
    pub fn add_draws(
        &self,
        context: Context,
        sampler: &NullSampler,
        seed: Seed,
        (start, stop): (u64, u64),
    ) -> Result<()> {
        require!(sampler.draw_len() == 1, "only a scalar law can be summarised");
        let block = sampler.block_draws();
        let batch = (4 * block).min(BATCH).max(block) as u64;
        let init = || Ok((Lease { tally: self, counter: None }, filled(batch as usize, 0.0)?));
        let batches = start / batch..stop.div_ceil(batch);
        let work = |(lease, room): &mut (Lease, Vec<f64>), number: u64| {
            let first = start.max(number * batch);
            let values = &mut room[..(stop.min((number + 1) * batch) - first) as usize];
            sampler.draw(context.serial(), seed, first, values)?;
            lease.add(first, values)
        };
        context.fold(batches, init, work).map(drop)
    }

    /// Adds the draws of `other`. See [`Summary::merge`].
    pub fn merge(&self, other: &Summary) -> Result<()> {
        lock(&self.total).merge(other)
    }

    /// The summary of everything added so far.
    pub fn summary(&mut self) -> Summary {
        let mut summary = lock(&self.total).clone();
        for counter in lock(&self.idle).iter_mut() {
            summary.add_counts(counter.counted());
        }
        summary
    }
}
