//! The chance that some of several standard normals passes a level, from the union of the events.
//!
//! Given its residuals on X_i, the others are all below X_i just when X_i passes some T_i. So the
//! chance that the largest passes x is the mean of Σ P(Z > max(x, T_i)), as in Asmussen and
//! Kroese's (2006) estimator. One set of draws serves every x, with a bounded relative variance.
//! The sum without x has mean 1, which makes it a control variate.

use std::ops::Range;

use super::Accuracy;
use super::normal::{ln_tail, tail};
use super::points::*;
use super::separation::dot;
use crate::simd::*;
use crate::{Context, Result};

/// The levels that share a unit have tails within this many factors of e, so none underflows.
const SPAN: f64 = 600.0;

/// Standard normals, no two of them the same.
pub struct Union {
    /// The loadings of each on independent normals, without the zeros at their ends.
    rows: Vec<Vec<f64>>,
    /// For each variable and each earlier one, 1 / (1 - ρ) and -1 / (1 + ρ).
    gains: Vec<[f64; 2]>,
    /// Whether it is their absolute values that count.
    two_sided: bool,
}

impl Union {
    /// From loadings of length 1.
    pub fn new(context: Context, rows: &[&[f64]], two_sided: bool) -> Result<Self> {
        let mut gains = filled(rows.len() * rows.len(), [0.0; 2])?;
        context.for_each(gains.chunks_mut(rows.len()).enumerate(), |(i, gains)| {
            for j in 0..i {
                let [same, opposite] = gaps(rows[i], rows[j]);
                gains[j] = [same.recip(), -opposite.recip()];
            }
            Ok(())
        })?;
        let trimmed =
            |row: &&[f64]| row[..=row.iter().rposition(|&x| x != 0.0).unwrap_or(0)].to_vec();
        Ok(Self { rows: rows.iter().map(trimmed).collect(), gains, two_sided })
    }

    /// The chance at each of these ascending levels, over that of one variable.
    pub fn multiples(
        &self,
        context: Context,
        levels: &[f64],
        accuracy: Accuracy,
    ) -> Result<Vec<f64>> {
        let sides = if self.two_sided { 2.0 } else { 1.0 };
        // The control variate is the sum at a level that every threshold passes.
        let mut groups = vec![Group { least: -30.0, ln_unit: 0.0, tails: vec![1.0] }];
        for &level in levels {
            let ln = ln_tail(level);
            if ln < groups[groups.len() - 1].ln_unit - SPAN {
                groups.push(Group { least: level, ln_unit: ln, tails: Vec::new() });
            }
            let group = groups.last_mut().expect("there is one");
            group.tails.push((ln - group.ln_unit).exp());
        }
        let counts = Counts { union: self, groups };
        refine(context, accuracy.seed, &counts, |means, points| {
            let (control, along) = centered(&means[0]);
            let (offset, squares) = (control - 1.0 / sides, dot(&along, &along).max(1e-300));
            let mut excess = 0f64;
            let multiples = means[1..].iter().map(|means| {
                let (mean, deviations) = centered(means);
                let slope = dot(&deviations, &along) / squares;
                let residual = (dot(&deviations, &deviations) - slope * slope * squares).max(0.0);
                let leverage = (SCRAMBLES as f64).recip() + offset * offset / squares;
                let error = COVERAGE * (residual / (SCRAMBLES - 2) as f64 * leverage).sqrt();
                excess = excess.max(error / mean / accuracy.rtol);
                mean - slope * offset
            });
            // The spread does not show events that are too rare to have been seen.
            (multiples.collect(), excess.max((5.0 / points / accuracy.rtol).sqrt()))
        })
    }

    /// Sets `leads` to T_i - X_i for a block of draws `x`. Each pair is visited once, for both.
    #[inline(always)]
    fn find_leads<S: Simd, const TWO_SIDED: bool>(
        &self,
        x: &[[Lanes<S>; BLOCK]],
        leads: &mut [[Lanes<S>; BLOCK]],
    ) {
        for (i, own) in x.iter().enumerate() {
            let mut ours = [splat(own[0].simd, f64::NEG_INFINITY); BLOCK];
            let earlier = x.iter().zip(&mut leads[..i]);
            for ((other, theirs), &[same, opposite]) in earlier.zip(&self.gains[i * x.len()..]) {
                unrolled!(k => {
                    let ahead = (other[k] - own[k]) * same;
                    let mirrored = other[k].mul_add(opposite, own[k] * opposite);
                    ours[k] = ours[k].max(if TWO_SIDED { ahead.max(mirrored) } else { ahead });
                    theirs[k] = theirs[k].max(if TWO_SIDED { mirrored.max(-ahead) } else { -ahead });
                });
            }
            leads[i] = ours;
        }
    }
}

/// 1 - ρ and 1 + ρ for two rows of length 1, without cancellation.
pub fn gaps(a: &[f64], b: &[f64]) -> [f64; 2] {
    let terms = a.iter().zip(b);
    terms
        .fold([0.0; 2], |[x, y], (a, b)| [x + (a - b) * (a - b) / 2.0, y + (a + b) * (a + b) / 2.0])
}

/// Levels from `least` on, by their tails in units of exp(`ln_unit`).
struct Group {
    least: f64,
    ln_unit: f64,
    tails: Vec<f64>,
}

/// The control variate, and then Σ P(Z > max(x, T_i)) / P(Z > x) at each level x.
struct Counts<'a> {
    union: &'a Union,
    groups: Vec<Group>,
}

impl Counts<'_> {
    #[simd]
    fn add_blocks<S: Simd>(
        &self,
        simd: S,
        points: &Points,
        blocks: Range<usize>,
        sums: &mut [Scrambles],
    ) -> Result<()> {
        let (rows, zero) = (&self.union.rows, splat(simd, 0.0));
        let mut space = Buffer::zeros(simd, (self.dimensions() + 2 * rows.len()) * BLOCK)?;
        let (normals, rest) = space.as_chunks_mut::<BLOCK>().0.split_at_mut(self.dimensions());
        let (x, thresholds) = rest.split_at_mut(rows.len());
        for block in blocks {
            for (dimension, normals) in normals.iter_mut().enumerate() {
                *normals = standard_normals(simd, points, block, dimension);
            }
            for (x, row) in x.iter_mut().zip(rows) {
                *x = combine(simd, row, normals.as_flattened());
            }
            match self.union.two_sided {
                true => self.union.find_leads::<S, true>(x, thresholds),
                false => self.union.find_leads::<S, false>(x, thresholds),
            }
            for (threshold, &own) in thresholds.as_flattened_mut().iter_mut().zip(x.as_flattened())
            {
                *threshold += own;
            }
            let mut sums = sums.iter_mut();
            for &Group { least, ln_unit, ref tails } in &self.groups {
                // Tails beyond this count for nothing, and would be slow where they underflow.
                let reach = (2.0 * (SPAN + 50.0 - ln_unit)).sqrt();
                for (beyond, &threshold) in
                    x.as_flattened_mut().iter_mut().zip(thresholds.as_flattened())
                {
                    *beyond = match threshold.simd_gt(least).any_true() {
                        true => tail(threshold.max(least).min(reach), ln_unit),
                        false => zero + 1.0,
                    };
                }
                for (&tail, sums) in tails.iter().zip(&mut sums) {
                    let (mut counts, scale) = ([zero; BLOCK], tail.recip());
                    unrolled!(first in 0 4 => for beyond in x.iter() {
                        unrolled!(k in 0 1 2 3 => counts[first + k] = beyond[first + k].min(tail).mul_add(scale, counts[first + k]));
                    });
                    accumulate(&counts, sums);
                }
            }
        }
        Ok(())
    }
}

impl Functions for Counts<'_> {
    fn dimensions(&self) -> usize {
        self.union.rows.iter().map(Vec::len).max().unwrap_or(0)
    }

    fn count(&self) -> usize {
        self.groups.iter().map(|group| group.tails.len()).sum()
    }

    fn cost(&self) -> usize {
        let m = self.union.rows.len();
        m * (4 * m + self.dimensions() + 2 * self.count() + 200) / 48
    }

    fn add(&self, points: &Points, blocks: Range<usize>, sums: &mut [Scrambles]) -> Result<()> {
        with_simd!(simd => self.add_blocks(simd, points, blocks, sums))
    }
}
