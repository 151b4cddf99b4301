//! The terms of each row, tabulated once, and their sums over eight resamples.
//!
//! There are two ways to sum. Adding up the rows that each draw picks does the least arithmetic,
//! and is quickest while the table's panels stay in cache. Weighting every row in every draw reads
//! the table once, in order, for all eight.

use std::ops::Range;

use super::picks::{Design, Scheme};
use crate::Result;
use crate::blas::tiles::triangle;
use crate::moments::exact_sum;
use crate::simd::shapes::SUMS;
use crate::simd::*;

/// The panels whose sums are in registers together.
const PANELS: usize = 3;
/// Summing by runs of this many rows keeps rounding small, and their weights in cache.
const RUN: usize = 256;
/// The numbers in a table that stays in cache, and in the largest table of products.
const CACHED_NUMBERS: usize = 1 << 19;
const MOST_NUMBERS: usize = 1 << 24;

/// Eight terms of one row, in one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Line(pub [f64; LANES]);

/// The terms of each row: its `p` deviations, then perhaps the lower triangle of their products.
pub(super) struct Table {
    pub p: usize,
    pub has_products: bool,
    /// The terms of a row, padded to whole lines.
    pub terms: usize,
    n: usize,
    /// Panel after panel, each with a line for every row.
    lines: Vec<Line>,
    /// For each pool of rows that groups draw from, the point that deviations are measured from.
    centers: Vec<f64>,
    /// For each pool, the terms summed over its rows.
    totals: Vec<f64>,
}

impl Table {
    /// Whether a table of products is quicker than gathering each resample's rows.
    pub fn pays(design: &Design, p: usize) -> bool {
        let terms = p + triangle(p);
        let passes = match design.scheme {
            Scheme::Blocks => return false,
            Scheme::Permutation => (design.groups.len() - 1).clamp(1, 5),
            _ => 1,
        };
        // Out of the cache, each pass over a term takes half as long again as multiplying it out,
        // and gathering a row as long as 200 terms.
        let numbers = design.n.saturating_mul(terms);
        numbers <= CACHED_NUMBERS || (numbers <= MOST_NUMBERS && terms * (3 * passes - 2) <= 600)
    }

    pub fn new(design: &Design, rows: &[f64], has_products: bool) -> Result<Self> {
        let (n, p) = (design.n, rows.len() / design.n);
        let terms = (p + if has_products { triangle(p) } else { 0 }).next_multiple_of(LANES);
        let whole = 0..n;
        let pools = match design.scheme {
            Scheme::Permutation => std::slice::from_ref(&whole),
            _ => &design.groups,
        };
        let mut lines = filled(terms / LANES * n, Line([0.0; LANES]))?;
        let (mut centers, mut totals) = (zeros(pools.len() * p)?, zeros(pools.len() * terms)?);
        let (mut own, mut lost, mut column) = (zeros(terms)?, zeros(terms)?, zeros(n)?);
        for (index, pool) in pools.iter().enumerate() {
            let center = &mut centers[index * p..][..p];
            if design.scheme != Scheme::SignFlips {
                // A far row would drag a mean away from all the resamples that miss it.
                for j in 0..p {
                    pool.clone().for_each(|row| column[row] = rows[row * p + j]);
                    let values = &mut column[pool.clone()];
                    center[j] = *values.select_nth_unstable_by(pool.len() / 2, f64::total_cmp).1;
                }
            }
            let total = &mut totals[index * terms..][..terms];
            for row in pool.clone() {
                let (deviations, products) = own.split_at_mut(p);
                (0..p).for_each(|i| deviations[i] = rows[row * p + i] - center[i]);
                for i in 0..if has_products { p } else { 0 } {
                    let pairs = products[triangle(i)..].iter_mut().zip(&deviations[..=i]);
                    pairs.for_each(|(product, other)| *product = deviations[i] * other);
                }
                for (panel, values) in own.as_chunks().0.iter().enumerate() {
                    lines[panel * n + row] = Line(*values);
                }
                for ((total, lost), &term) in total.iter_mut().zip(&mut lost).zip(&own) {
                    (*total, *lost) = exact_sum(*total, term + *lost);
                }
            }
            lost.fill(0.0);
        }
        Ok(Self { p, has_products, terms, n, lines, centers, totals })
    }

    /// The center and the totals of the rows that a group draws from.
    pub fn pool(&self, group: usize) -> (&[f64], &[f64]) {
        let pool = if self.centers.len() == self.p { 0 } else { group };
        (&self.centers[pool * self.p..][..self.p], &self.totals[pool * self.terms..][..self.terms])
    }

    /// Whether adding up `picked` rows of a pool of `rows` is quicker than weighting them all.
    pub fn prefers_picks(&self, picked: usize, rows: usize) -> bool {
        let panels = self.terms / LANES;
        // Times are in quarters of that of weighting one line. A picked line takes longer with
        // each level of the cache, and a pick must be counted to give a weight.
        let each = match rows * panels.min(PANELS) * size_of::<Line>() {
            ..44_000 => 7,
            44_000..400_000 => 11,
            _ => 24,
        };
        picked * panels * each <= 4 * rows * panels + 11 * picked
    }

    /// Sets `sums` to the sums of the terms over the rows that each lane picks.
    #[simd]
    pub fn sum_picked<S: Simd>(&self, simd: S, picks: &[[u32; LANES]], sums: &mut [Lanes<S>]) {
        for (index, sums) in sums.chunks_mut(PANELS * LANES).enumerate() {
            let (lines, sums) = (&self.lines[index * PANELS * self.n..], sums.as_chunks_mut().0);
            for (run, picks) in picks.chunks(RUN).enumerate() {
                match sums.len() {
                    1 => add_picked::<S, 1>(simd, (lines, self.n), picks, run > 0, sums),
                    2 => add_picked::<S, 2>(simd, (lines, self.n), picks, run > 0, sums),
                    _ => add_picked::<S, PANELS>(simd, (lines, self.n), picks, run > 0, sums),
                }
            }
            for panel in sums {
                *panel = transpose(*panel);
            }
        }
    }

    /// Sets `sums`, a whole number of lines, to the weighted sums of the first terms of `rows`.
    #[simd]
    pub fn sum_weighted<S: Simd>(
        &self,
        simd: S,
        weights: &[Lanes<S>],
        rows: Range<usize>,
        sums: &mut [Lanes<S>],
    ) {
        sums.fill(splat(simd, 0.0));
        for first in rows.clone().step_by(RUN) {
            let weights = &weights[first..rows.end.min(first + RUN)];
            for (index, sums) in sums.chunks_mut(2 * LANES).enumerate() {
                let lines = (&self.lines[2 * index * self.n + first..], self.n);
                match (SUMS.of::<S>() >= 2 * LANES, sums.len() > LANES) {
                    (true, true) => add_weighted::<S, 0, 16>(simd, lines, weights, sums),
                    (true, false) => add_weighted::<S, 0, 8>(simd, lines, weights, sums),
                    (false, true) => {
                        add_weighted::<S, 0, 6>(simd, lines, weights, sums);
                        add_weighted::<S, 6, 5>(simd, lines, weights, sums);
                        add_weighted::<S, 11, 5>(simd, lines, weights, sums);
                    }
                    (false, false) => {
                        add_weighted::<S, 0, 4>(simd, lines, weights, sums);
                        add_weighted::<S, 4, 4>(simd, lines, weights, sums);
                    }
                }
            }
        }
    }
}

/// Sums `COUNT` panels of `n` lines into `sums`, which has a vector of terms for each draw.
#[inline(always)]
fn add_picked<S: Simd, const COUNT: usize>(
    simd: S,
    (lines, n): (&[Line], usize),
    picks: &[[u32; LANES]],
    adding: bool,
    sums: &mut [[Lanes<S>; LANES]],
) {
    let mut panels = [&lines[..n]; COUNT];
    unrolled!(k in 1 2 => if k < COUNT { panels[k] = &lines[k * n..][..n] });
    let together = (SUMS.of::<S>() / PANELS).min(4);
    unrolled!(first in 0 2 4 6 => if first.is_multiple_of(together) {
        let mut own = [[splat(simd, 0.0); COUNT]; 4];
        for rows in picks {
            unrolled!(draw in 0 1 2 3 => if draw < together {
                let row = rows[first + draw] as usize;
                unrolled!(k in 0 1 2 => if k < COUNT {
                    own[draw][k] += Lanes::load_array(simd, panels[k][row].0);
                });
            });
        }
        unrolled!(draw in 0 1 2 3 => unrolled!(k in 0 1 2 => if draw < together && k < COUNT {
            let sum = &mut sums[k][first + draw];
            *sum = if adding { *sum + own[draw][k] } else { own[draw][k] };
        }));
    });
}

/// Adds `COUNT` terms, of two panels `n` lines apart, to `sums`, which has a draw in each lane.
#[inline(always)]
fn add_weighted<S: Simd, const FIRST: usize, const COUNT: usize>(
    simd: S,
    (lines, n): (&[Line], usize),
    weights: &[Lanes<S>],
    sums: &mut [Lanes<S>],
) {
    let second = if FIRST + COUNT > LANES { &lines[n..] } else { lines };
    let mut own = [splat(simd, 0.0); COUNT];
    for ((&weight, low), high) in weights.iter().zip(lines).zip(second) {
        unrolled!(k in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => if k < COUNT {
            let line = if FIRST + k < LANES { low } else { high };
            own[k] = weight.mul_add(line.0[(FIRST + k) % LANES], own[k]);
        });
    }
    for k in 0..COUNT {
        sums[FIRST + k] += own[k];
    }
}
