//! Numbered resamples of one data set, as rows or as each group's moments.
//!
//! Draws come eight at a time, one in each lane, from a stream that depends only on the seed and
//! on their numbers.

mod crossed;
mod picks;
mod sums;
mod table;

pub use picks::Scheme;

use std::sync::OnceLock;

use picks::{Design, Picks};
use sums::Sums;
use table::Table;

use crate::error::require;
use crate::moments::{moments, sums_in_lanes};
use crate::random::{Span, draw_in_blocks};
use crate::simd::*;
use crate::stack::{Array, Stack};
use crate::{Context, Result, Seed};

/// A copy of some rows, and a way to resample them.
pub struct Resampler {
    design: Design,
    p: usize,
    rows: Vec<f64>,
    /// Without and with products. Each is made when it is first needed.
    tables: [OnceLock<Result<Table>>; 2],
}

impl Resampler {
    /// For one matrix of finite rows.
    ///
    /// `sizes` cuts the rows into consecutive groups, or for [`Scheme::Blocks`] the columns into
    /// blocks. If `enumerated`, draw `i` is arrangement number `i`, whatever the seed: the first is
    /// the data as given, and after the last they repeat.
    pub fn new(data: &Stack, scheme: Scheme, sizes: &[usize], enumerated: bool) -> Result<Self> {
        let (n, p) = (data.rows, data.columns);
        require!(data.len() == 1 && n > 0 && p > 0, "{} must be one matrix of rows", data.name());
        let design = Design::new(scheme, (n, p), sizes, enumerated)?;
        let mut rows = zeros(n * p)?;
        data.read(0, &mut rows);
        Ok(Self { design, p, rows, tables: Default::default() })
    }

    /// The number of groups, and how many numbers the moments of each take.
    pub fn moments_shape(&self) -> [usize; 2] {
        [self.design.groups.len(), self.p * (self.p + 2)]
    }

    /// Fills `out` with the rows of the draws from number `start` on, group after group.
    pub fn rows(&self, context: Context, seed: Seed, start: u64, out: &mut [f64]) -> Result<()> {
        let (len, init) = (self.rows.len(), || Picks::new(&self.design));
        draw_in_blocks(context, (LANES, len), start, out, init, |picks, span| {
            with_simd!(simd => picks.draw(simd, &self.design, seed, span.block));
            for (lane, draw) in (span.skip..).zip(span.out.chunks_exact_mut(len)) {
                picks.copy_rows(&self.design, &self.rows, (lane, 0), draw);
            }
            Ok(())
        })
    }

    /// Fills `out` with the moments of the same draws. Each group of each draw has its mean, what
    /// rounding took from the mean, and its unbiased covariance.
    pub fn moments(&self, context: Context, seed: Seed, start: u64, out: &mut [f64]) -> Result<()> {
        let len = self.moments_shape().iter().product();
        if Table::pays(&self.design, self.p) {
            return self.sum(context, (true, len), seed, start, out);
        }
        let init = || Ok((Picks::new(&self.design)?, Vec::new()));
        draw_in_blocks(context, (LANES, len), start, out, init, |(picks, scratch), mut span| {
            with_simd!(simd => picks.draw(simd, &self.design, seed, span.block));
            let groups = 0..self.design.groups.len();
            self.moments_of_rows(context.serial(), (picks, groups), &mut span, scratch)
        })
    }

    /// Fills `out` with only each group's mean, to the rounding of the rows' spread.
    pub fn means(&self, context: Context, seed: Seed, start: u64, out: &mut [f64]) -> Result<()> {
        require!(self.design.scheme != Scheme::Blocks, "permuting blocks changes no mean");
        self.sum(context, (false, self.design.groups.len() * self.p), seed, start, out)
    }

    /// Draws of `len` numbers each, from a table with or without `products`.
    fn sum(
        &self,
        context: Context,
        (products, len): (bool, usize),
        seed: Seed,
        start: u64,
        out: &mut [f64],
    ) -> Result<()> {
        let design = &self.design;
        let table = &self.tables[usize::from(products)];
        let table = table.get_or_init(|| Table::new(design, &self.rows, products));
        let table = table.as_ref().map_err(Clone::clone)?;
        with_simd!(simd => {
            let init = || Ok((Picks::new(design)?, Sums::new(simd, design, table)?, Vec::new()));
            draw_in_blocks(context, (LANES, len), start, out, init, |state, mut span| {
                let (picks, sums, scratch) = state;
                picks.draw(simd, design, seed, span.block);
                sums.compute(simd, picks);
                sums.write(simd, &mut span, scratch)?;
                let groups = sums.inaccurate.iter().copied();
                self.moments_of_rows(context.serial(), (picks, groups), &mut span, scratch)
            })
        })
    }

    /// The careful path for some groups, which centers each resample on its own mean.
    fn moments_of_rows(
        &self,
        context: Context,
        (picks, chosen): (&Picks, impl Iterator<Item = usize>),
        &mut Span { skip, ref mut out, .. }: &mut Span,
        scratch: &mut Vec<f64>,
    ) -> Result<()> {
        let (p, [groups, each]) = (self.p, self.moments_shape());
        let wanted = skip..skip + out.len() / (groups * each);
        for index in chosen {
            let group = &self.design.groups[index];
            // Unwanted lanes are summed too, since a shorter stack would be rounded differently.
            let (lanes, together) = match sums_in_lanes(group.len(), p, LANES) {
                true => (0..LANES, LANES),
                false => (wanted.clone(), 1),
            };
            let room = room_for(scratch, together * (group.len() * p + each))?;
            let (results, rows) = room.split_at_mut(together * each);
            let (means, rest) = results.split_at_mut(together * p);
            let (remainders, covs) = rest.split_at_mut(together * p);
            for first in lanes.step_by(together) {
                for (lane, draw) in (first..).zip(rows.chunks_exact_mut(group.len() * p)) {
                    picks.copy_rows(&self.design, &self.rows, (lane, group.start), draw);
                }
                let stack = Array::row_major("x", rows, &[together, group.len(), p]).matrices()?;
                moments(context, &stack, [&mut *means, &mut *remainders, &mut *covs])?;
                for lane in first.max(skip)..wanted.end.min(first + together) {
                    let (item, slot) = (lane - first, (lane - skip) * groups + index);
                    let target = &mut out[slot * each..][..each];
                    target[..p].copy_from_slice(&means[item * p..][..p]);
                    target[p..2 * p].copy_from_slice(&remainders[item * p..][..p]);
                    target[2 * p..].copy_from_slice(&covs[item * p * p..][..p * p]);
                }
                context.check()?;
            }
        }
        Ok(())
    }
}

/// The first `len` numbers of `scratch`, which grows if it must.
fn room_for(scratch: &mut Vec<f64>, len: usize) -> Result<&mut [f64]> {
    if scratch.len() < len {
        *scratch = zeros(len)?;
    }
    Ok(&mut scratch[..len])
}
