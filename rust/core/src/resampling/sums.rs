//! A resample's moments, from sums over the rows where they lie.

use std::ops::Range;

use super::picks::{Design, Picks, Scheme};
use super::room_for;
use super::table::Table;
use crate::Result;
use crate::blas::tiles::triangle;
use crate::moments::exact_sum;
use crate::random::Span;
use crate::simd::number::Number;
use crate::simd::*;

/// A scatter this many times smaller than the squares that it came from has lost too many digits.
const MOST_CANCELLED: f64 = 32.0;

/// One thread's work on eight draws.
pub(super) struct Sums<'a, S: Simd> {
    design: &'a Design,
    table: &'a Table,
    weights: Buffer<S>,
    /// One group's sums of the terms.
    sums: Buffer<S>,
    /// What the groups of a permutation so far have left of the totals.
    left: Buffer<S>,
    /// Each group's mean; with products also its remainder, and its covariance's lower triangle.
    results: Buffer<S>,
    /// Where each number of a draw lies among the results.
    order: Vec<u32>,
    /// The groups whose covariance has lost too many digits in some draw.
    pub inaccurate: Vec<usize>,
}

impl<'a, S: Simd> Sums<'a, S> {
    pub fn new(simd: S, design: &'a Design, table: &'a Table) -> Result<Self> {
        let (p, groups, each) = (table.p, design.groups.len(), results_of(table));
        let (vectors, entries) = if table.has_products { (2 * p, p * p) } else { (p, 0) };
        let mut order = filled(groups * (vectors + entries), 0)?;
        for (group, slots) in order.chunks_exact_mut(vectors + entries).enumerate() {
            let (head, matrix) = slots.split_at_mut(vectors);
            (0..vectors).for_each(|k| head[k] = (group * each + k) as u32);
            for (i, row) in matrix.chunks_exact_mut(p).enumerate() {
                let entry = |j: usize| group * each + 2 * p + triangle(i.max(j)) + i.min(j);
                (0..p).for_each(|j| row[j] = entry(j) as u32);
            }
        }
        Ok(Self {
            design,
            table,
            weights: Buffer::zeros(simd, design.n)?,
            sums: Buffer::zeros(simd, table.terms)?,
            left: Buffer::zeros(simd, table.terms)?,
            results: Buffer::zeros(simd, groups * each)?,
            order,
            inaccurate: Vec::new(),
        })
    }

    /// Finds the moments of the draws.
    #[simd]
    pub fn compute(&mut self, simd: S, picks: &Picks) {
        let (design, table, p) = (self.design, self.table, self.table.p);
        self.inaccurate.clear();
        let groups = design.groups.iter().cloned().enumerate();
        match design.scheme {
            Scheme::Permutation => {
                // The largest group takes what the others leave, if that keeps its digits.
                let largest = groups.clone().max_by_key(|(_, group)| group.len());
                let (last, rest) = largest.expect("there is a group");
                spread(simd, table.pool(0).1, &mut self.left);
                for (index, group) in groups.filter(|(index, _)| *index != last) {
                    self.sum(simd, index, &picks.0[group], 0..design.n);
                    for (left, &taken) in self.left.iter_mut().zip(&*self.sums) {
                        *left -= taken;
                    }
                }
                std::mem::swap(&mut self.sums, &mut self.left);
                if !self.finish(simd, last, true) {
                    self.sum(simd, last, &picks.0[rest], 0..design.n);
                }
            }
            Scheme::SignFlips => {
                for (weight, flips) in self.weights.iter_mut().zip(&picks.0) {
                    let mut signs = [0.0; LANES];
                    unrolled!(lane => signs[lane] = f64::from(1 - 2 * flips[lane] as i32));
                    *weight = Lanes::load_array(simd, signs);
                }
                for (index, group) in groups {
                    // A sign changes no product.
                    let means = &mut self.sums[..p.next_multiple_of(LANES)];
                    table.sum_weighted(simd, &self.weights, group, means);
                    spread(simd, &table.pool(index).1[p..], &mut self.sums[p..]);
                    if !self.finish(simd, index, false) {
                        self.inaccurate.push(index);
                    }
                }
            }
            _ => {
                for (index, group) in groups {
                    self.sum(simd, index, &picks.0[group.clone()], group);
                }
            }
        }
    }

    /// Finds the results of a group whose `picks` come from the rows of `pool`.
    #[simd]
    fn sum(&mut self, simd: S, group: usize, picks: &[[u32; LANES]], pool: Range<usize>) {
        if self.table.prefers_picks(picks.len(), pool.len()) {
            self.table.sum_picked(simd, picks, &mut self.sums);
        } else {
            self.weights[pool.clone()].fill(splat(simd, 0.0));
            let counts = flatten_mut(&mut self.weights).as_chunks_mut::<LANES>().0;
            for rows in picks {
                unrolled!(lane => counts[rows[lane] as usize][lane] += 1.0);
            }
            self.table.sum_weighted(simd, &self.weights, pool, &mut self.sums);
        }
        if !self.finish(simd, group, false) {
            self.inaccurate.push(group);
        }
    }

    /// Turns the sums into a group's results, and tells whether they are accurate.
    #[simd]
    fn finish(&mut self, simd: S, group: usize, from_totals: bool) -> bool {
        let (p, size) = (self.table.p, self.design.groups[group].len());
        let (center, totals) = self.table.pool(group);
        let results = &mut self.results[group * results_of(self.table)..];
        let (firsts, seconds) = self.sums.split_at(p);
        if !self.table.has_products {
            for ((mean, &sum), &center) in results.iter_mut().zip(firsts).zip(center) {
                *mean = sum.mul_add((size as f64).recip(), center);
            }
            return true;
        }
        let (vectors, cov) = results.split_at_mut(2 * p);
        let (scale, mut flags) = (((size - 1).max(1) as f64).recip(), 0);
        for i in 0..p {
            let (mean, row) = (firsts[i] / size as f64, triangle(i));
            (vectors[i], vectors[p + i]) = exact_sum(splat(simd, center[i]), mean);
            let (entries, products) = (&mut cov[row..=row + i], &seconds[row..=row + i]);
            for ((entry, &product), &first) in entries.iter_mut().zip(products).zip(firsts) {
                *entry = (-mean).mul_add(first, product) * scale;
            }
            let squares = if from_totals { splat(simd, totals[p + row + i]) } else { products[i] };
            let margin = entries[i] - squares * (scale / MOST_CANCELLED);
            flags |= (margin + f64::MIN_POSITIVE).not_above(splat(simd, 0.0));
        }
        flags == 0
    }

    /// Writes the wanted draws.
    pub fn write(&self, simd: S, span: &mut Span, scratch: &mut Vec<f64>) -> Result<()> {
        let order = &self.order;
        if span.skip == 0 {
            scatter(simd, &self.results, order, span.out);
        } else {
            let all = room_for(scratch, LANES * order.len())?;
            scatter(simd, &self.results, order, all);
            let wanted = &all[span.skip * order.len()..][..span.out.len()];
            span.out.copy_from_slice(wanted);
        }
        Ok(())
    }
}

/// How many results a group has.
fn results_of(table: &Table) -> usize {
    table.p + if table.has_products { table.p + triangle(table.p) } else { 0 }
}

/// Puts each of the first `values` in all the lanes of a vector.
#[inline(always)]
fn spread<S: Simd>(simd: S, values: &[f64], vectors: &mut [Lanes<S>]) {
    for (vector, &value) in vectors.iter_mut().zip(values) {
        *vector = splat(simd, value);
    }
}
