//! A resample's moments as weighted sums over the rows where they lie.
//!
//! Each row has a weight in each lane: how often it is drawn, whether it is in the group, or its
//! sign. The rows' deviations and their products are tabulated once, and all lanes share them.

use std::ops::Range;

use super::picks::{Design, Picks, Scheme};
use super::room_for;
use crate::Result;
use crate::blas::tiles::triangle;
use crate::moments::exact_sum;
use crate::random::Span;
use crate::simd::number::Number;
use crate::simd::*;

/// The terms whose sums fill the registers.
const PANEL: usize = 12;
/// The rows whose weights stay in cache. Summing by runs also keeps rounding small.
const RUN: usize = 256;
/// The most variables, groups of a permutation, and numbers in the table. Beyond them the
/// careful path is as fast.
const MOST_VARIABLES: usize = 40;
const MOST_GROUPS: usize = 6;
const MOST_NUMBERS: usize = 1 << 22;
/// A scatter this many times smaller than the squares that it came from has lost too many digits.
const MOST_CANCELLED: f64 = 32.0;

/// The terms of each row: its `p` deviations, then the lower triangle of their products.
pub(super) struct Products {
    n: usize,
    p: usize,
    /// Panel after panel, each with an entry for every row.
    table: Vec<[f64; PANEL]>,
    /// For each group, the point that deviations are measured from.
    centers: Vec<f64>,
    /// For each group, the terms summed over all the rows that it can take.
    totals: Vec<f64>,
    /// Where each number of a draw's moments lies among the results.
    order: Vec<u32>,
}

impl Products {
    pub fn new(design: &Design, rows: &[f64], p: usize) -> Result<Option<Self>> {
        let (n, groups, terms) = (design.n, design.groups.len(), terms_of(p));
        let suits = match design.scheme {
            Scheme::Blocks => false,
            Scheme::Permutation => groups <= MOST_GROUPS,
            _ => true,
        };
        if !suits || p > MOST_VARIABLES || n * terms > MOST_NUMBERS {
            return Ok(None);
        }
        let mut table = filled(terms / PANEL * n, [0.0; PANEL])?;
        let (mut centers, mut totals) = (zeros(groups * p)?, zeros(groups * terms)?);
        let (mut own, mut lost) = (vec![0.0; terms], vec![0.0; terms]);
        for (index, group) in design.groups.iter().enumerate() {
            let pool = if design.scheme == Scheme::Permutation { 0..n } else { group.clone() };
            let center = &mut centers[index * p..][..p];
            if design.scheme != Scheme::SignFlips {
                let members = &rows[pool.start * p..pool.end * p];
                for j in 0..p {
                    let gaps = members[j..].iter().step_by(p).map(|value| value - members[j]);
                    center[j] = members[j] + gaps.sum::<f64>() / pool.len() as f64;
                }
            }
            let total = &mut totals[index * terms..][..terms];
            for row in pool {
                for i in 0..p {
                    own[i] = rows[row * p + i] - center[i];
                    (0..=i).for_each(|j| own[p + triangle(i) + j] = own[i] * own[j]);
                }
                for (panel, values) in own.as_chunks().0.iter().enumerate() {
                    table[panel * n + row] = *values;
                }
                for ((total, lost), &term) in total.iter_mut().zip(&mut lost).zip(&own) {
                    (*total, *lost) = exact_sum(*total, term + *lost);
                }
            }
            lost.fill(0.0);
        }
        let order = collected((0..groups).flat_map(|group| {
            let entry = move |k: usize| 2 * p + triangle((k / p).max(k % p)) + (k / p).min(k % p);
            let slots = (0..2 * p).chain((0..p * p).map(entry));
            slots.map(move |slot| (group * (2 * p + triangle(p)) + slot) as u32)
        }))?;
        Ok(Some(Self { n, p, table, centers, totals, order }))
    }

    /// Sets `sums`, a whole number of panels, to the weighted sums of the first terms of `rows`.
    #[simd]
    fn sum<S: Simd>(
        &self,
        simd: S,
        weights: &[Lanes<S>],
        rows: Range<usize>,
        sums: &mut [Lanes<S>],
    ) {
        sums.fill(splat(simd, 0.0));
        for first in rows.clone().step_by(RUN) {
            let weights = &weights[first..rows.end.min(first + RUN)];
            for (panel, sums) in sums.chunks_exact_mut(PANEL).enumerate() {
                let terms = &self.table[panel * self.n + first..][..weights.len()];
                if is_wide::<S>() {
                    add_terms::<S, 0, PANEL>(simd, weights, terms, sums);
                } else {
                    add_terms::<S, 0, { PANEL / 2 }>(simd, weights, terms, sums);
                    add_terms::<S, { PANEL / 2 }, { PANEL / 2 }>(simd, weights, terms, sums);
                }
            }
        }
    }
}

/// The terms of a row of `p` variables, padded to whole panels.
fn terms_of(p: usize) -> usize {
    (p + triangle(p)).next_multiple_of(PANEL)
}

#[inline(always)]
fn add_terms<S: Simd, const FIRST: usize, const COUNT: usize>(
    simd: S,
    weights: &[Lanes<S>],
    terms: &[[f64; PANEL]],
    sums: &mut [Lanes<S>],
) {
    let mut own = [splat(simd, 0.0); COUNT];
    for (&weight, terms) in weights.iter().zip(terms) {
        unrolled!(k in 0 1 2 3 4 5 6 7 8 9 10 11 => if k < COUNT {
            own[k] = weight.mul_add(terms[FIRST + k], own[k]);
        });
    }
    for k in 0..COUNT {
        sums[FIRST + k] += own[k];
    }
}

/// One thread's work on eight draws.
pub(super) struct Sums<'a, S: Simd> {
    products: &'a Products,
    weights: Buffer<S>,
    /// One group's sums of the terms.
    sums: Buffer<S>,
    /// What the groups of a permutation so far have left of the totals.
    left: Buffer<S>,
    /// Each group's mean, its remainder, and the lower triangle of its covariance.
    results: Buffer<S>,
}

impl<'a, S: Simd> Sums<'a, S> {
    pub fn new(simd: S, products: &'a Products) -> Result<Self> {
        let (p, groups) = (products.p, products.centers.len() / products.p);
        Ok(Self {
            products,
            weights: Buffer::zeros(simd, products.n)?,
            sums: Buffer::zeros(simd, terms_of(p))?,
            left: Buffer::zeros(simd, terms_of(p))?,
            results: Buffer::zeros(simd, groups * (2 * p + triangle(p)))?,
        })
    }

    /// Finds the moments of the draws, and tells whether all have kept their digits.
    #[simd]
    pub fn compute(&mut self, simd: S, design: &Design, picks: &Picks) -> bool {
        let (products, p, terms) = (self.products, self.products.p, self.sums.len());
        let (groups, mut accurate) = (design.groups.iter().cloned().enumerate(), true);
        match design.scheme {
            Scheme::Permutation => {
                // The largest group takes what the others leave.
                let largest = groups.clone().max_by_key(|(_, group)| group.len());
                let (last, rest) = largest.expect("there is a group");
                spread(simd, &products.totals, &mut self.left);
                for (index, group) in groups.filter(|(index, _)| *index != last) {
                    self.count(simd, &picks.0[group.clone()]);
                    products.sum(simd, &self.weights, 0..design.n, &mut self.sums);
                    for (left, &taken) in self.left.iter_mut().zip(&*self.sums) {
                        *left -= taken;
                    }
                    accurate &= self.finish(simd, (index, group.len()), false);
                }
                self.sums.copy_from_slice(&self.left);
                accurate &= self.finish(simd, (last, rest.len()), true);
            }
            Scheme::SignFlips => {
                for (weight, flips) in self.weights.iter_mut().zip(&picks.0) {
                    unrolled!(lane => weight[lane] = f64::from(1 - 2 * flips[lane] as i32));
                }
                for (index, group) in groups {
                    // A sign changes no product.
                    let means = &mut self.sums[..p.next_multiple_of(PANEL)];
                    products.sum(simd, &self.weights, group.clone(), means);
                    spread(simd, &products.totals[index * terms + p..], &mut self.sums[p..]);
                    accurate &= self.finish(simd, (index, group.len()), false);
                }
            }
            _ => {
                self.count(simd, &picks.0);
                for (index, group) in groups {
                    products.sum(simd, &self.weights, group.clone(), &mut self.sums);
                    accurate &= self.finish(simd, (index, group.len()), false);
                }
            }
        }
        accurate
    }

    /// Weights each row by how often it is picked.
    #[inline(always)]
    fn count(&mut self, simd: S, picks: &[[u32; LANES]]) {
        self.weights.fill(splat(simd, 0.0));
        let counts = flatten_mut(&mut self.weights).as_chunks_mut::<LANES>().0;
        for rows in picks {
            unrolled!(lane => counts[rows[lane] as usize][lane] += 1.0);
        }
    }

    /// Turns the sums into a group's results, and tells whether they are accurate.
    #[simd]
    fn finish(&mut self, simd: S, (group, size): (usize, usize), from_totals: bool) -> bool {
        let (p, products) = (self.products.p, self.products);
        let results = &mut self.results[group * (2 * p + triangle(p))..];
        let (firsts, seconds) = self.sums.split_at(p);
        let (scale, mut flags) = (((size - 1).max(1) as f64).recip(), 0);
        for i in 0..p {
            let (mean, row) = (firsts[i] / size as f64, triangle(i));
            let center = splat(simd, products.centers[group * p + i]);
            (results[i], results[p + i]) = exact_sum(center, mean);
            for j in 0..=i {
                results[2 * p + row + j] = (-mean).mul_add(firsts[j], seconds[row + j]) * scale;
            }
            let squares = match from_totals {
                true => splat(simd, products.totals[p + row + i]),
                false => seconds[row + i],
            };
            let margin = results[2 * p + row + i] - squares * (scale / MOST_CANCELLED);
            flags |= (margin + f64::MIN_POSITIVE).not_above(splat(simd, 0.0));
        }
        flags == 0
    }

    /// Writes the wanted draws.
    pub fn write(&self, simd: S, span: Span, scratch: &mut Vec<f64>) -> Result<()> {
        let order = &self.products.order;
        if span.skip == 0 {
            scatter(simd, &self.results, order, span.out);
        } else {
            let all = room_for(scratch, LANES * order.len())?;
            scatter(simd, &self.results, order, all);
            span.out.copy_from_slice(&all[span.skip * order.len()..][..span.out.len()]);
        }
        Ok(())
    }
}

/// Puts each of the first `values` in all the lanes of a vector.
#[inline(always)]
fn spread<S: Simd>(simd: S, values: &[f64], vectors: &mut [Lanes<S>]) {
    for (vector, &value) in vectors.iter_mut().zip(values) {
        *vector = splat(simd, value);
    }
}
