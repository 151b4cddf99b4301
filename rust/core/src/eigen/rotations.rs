//! Applying sweeps of plane rotations to the rows of the eigenvectors.
//!
//! Long rows leave out the factor of the cosine, which halves the arithmetic, and are multiplied
//! by the product of those factors at the end. These are fast Givens rotations. A sweep of them is
//! applied a few columns at a time during the next, whose steps mostly wait on roots and quotients.

use std::ops::Range;

use super::decomposition::{Solver, scale};
use crate::simd::number::{Number, Vector};
use crate::simd::{LANES, shapes};

/// The lengths of the rows that take fast rotations. Shorter rows do not repay their division. The
/// columns of longer ones lie about a page apart, where the CPU confuses their addresses.
const FAST: Range<usize> = 8..57;
/// A smaller cosine is raised to this, so that no sweep can make a scale underflow.
const NEGLIGIBLE: f64 = 1e-30;

pub(super) struct Rotations<'a, N> {
    rows: &'a mut [N],
    width: usize,
    /// What each row has yet to be multiplied by.
    scales: &'a mut [N],
    /// The cosine and sine of each rotation of this sweep.
    turns: &'a mut [[N; 2]],
    /// The multiples of each other that two rows get from the last sweep.
    weights: &'a mut [[N; 2]],
    /// The rotations of the last sweep, and the columns that have been through it.
    sweep: Range<usize>,
    done: usize,
}

impl<'a, N: Vector> Rotations<'a, N> {
    /// There are `count` rows, which may have no entries. `scratch` has five numbers for each.
    #[inline(always)]
    pub fn new(rows: &'a mut [N], count: usize, scratch: &'a mut [N]) -> Self {
        let (scales, pairs) = scratch[..5 * count - 4].split_at_mut(count);
        let ((turns, weights), width) =
            (pairs.as_chunks_mut().0.split_at_mut(count - 1), rows.len() / count);
        scales.fill(scales[0].constant(1.0));
        Self { rows, width, scales, turns, weights, sweep: 0..0, done: width }
    }

    /// Rotates row `i` and the next. Within a sweep, `i` goes down by one each time.
    #[inline(always)]
    pub fn push(&mut self, i: usize, cosine: N, sine: N) {
        if FAST.contains(&self.width) {
            self.turns[i] = [cosine, sine];
            self.advance();
        } else if self.width > 0 {
            let [cosine, sine] = normalized([cosine, sine]);
            let (above, under) = self.rows[i * self.width..].split_at_mut(self.width);
            for (a, b) in above.iter_mut().zip(under) {
                (*a, *b) =
                    ((cosine * *a).plus_product(-sine, *b), (cosine * *b).plus_product(sine, *a));
            }
        }
    }

    /// Takes a few more columns through the last sweep.
    #[inline(always)]
    fn advance(&mut self) {
        let (rows, weights) = (
            &mut self.rows[self.sweep.start * self.width + self.done..],
            &self.weights[self.sweep.clone()],
        );
        let most = shapes::ROTATED.of::<N::Simd>() * LANES / N::WIDTH;
        self.done += match self.width - self.done {
            4.. if most >= 4 => shear::<N, 4>(rows, self.width, weights),
            2.. if most >= 2 => shear::<N, 2>(rows, self.width, weights),
            1.. => shear::<N, 1>(rows, self.width, weights),
            0 => 0,
        };
    }

    /// Finishes the last sweep, and moves scales that have grown tiny into their rows.
    #[inline(always)]
    fn catch_up(&mut self) {
        while self.done < self.width {
            self.advance();
        }
        let one = self.scales[0].constant(1.0);
        let (least, mut smallest) = (one * NEGLIGIBLE.powi(2), one);
        for factor in &self.scales[self.sweep.start..=self.sweep.end] {
            smallest = factor.magnitude().at_most(smallest);
        }
        if smallest.not_above(least) != 0 {
            for (row, factor) in self.rows.chunks_exact_mut(self.width).zip(&mut *self.scales) {
                let power = factor.magnitude().if_above(least, one, factor.magnitude().binade());
                scale(row, power);
                *factor = *factor / power;
            }
        }
    }

    /// Ends a sweep of the rotations of these rows with the next.
    #[inline(always)]
    pub fn end_sweep(&mut self, sweep: Range<usize>) {
        if !FAST.contains(&self.width) {
            return;
        }
        self.catch_up();
        let mut lower = self.scales[sweep.end];
        let least = lower.constant(NEGLIGIBLE);
        for i in sweep.clone().rev() {
            let (upper, [cosine, sine]) = (self.scales[i], normalized(self.turns[i]));
            let cosine = cosine.magnitude().if_above(least, cosine, least);
            let ratio = sine / (upper * cosine * lower);
            self.weights[i] = [ratio * lower * lower, ratio * upper * upper];
            (self.scales[i + 1], lower) = (lower * cosine, upper * cosine);
        }
        self.scales[sweep.start] = lower;
        (self.sweep, self.done) = (sweep, 0);
    }

    /// Applies all that is still owed to the rows.
    #[inline(always)]
    pub fn finish(&mut self) {
        if FAST.contains(&self.width) {
            self.catch_up();
            for (row, &factor) in self.rows.chunks_exact_mut(self.width).zip(&*self.scales) {
                // One step of Newton's method takes out the rounding that the factor has gathered.
                let half = N::dot(row, row) * factor * factor * 0.5;
                scale(row, factor.plus_product(factor, -half + 0.5));
            }
        }
    }
}

/// The vectors would add up the rounding in a rotation's length, so it is taken out.
#[inline(always)]
fn normalized<N: Number>([cosine, sine]: [N; 2]) -> [N; 2] {
    let lack = sine.constant(1.0).plus_product(-cosine, cosine).plus_product(-sine, sine) * 0.5;
    [cosine.plus_product(cosine, lack), sine.plus_product(sine, lack)]
}

/// Takes the first `C` columns of the rows through a sweep, and returns `C`.
#[inline(always)]
fn shear<N: Number, const C: usize>(rows: &mut [N], width: usize, weights: &[[N; 2]]) -> usize {
    let (rows, last) = rows.split_at_mut(weights.len() * width);
    let mut target: &mut [N; C] = last.first_chunk_mut().expect("a row");
    let mut rising = *target;
    for (&[down, up], row) in weights.iter().rev().zip(rows.rchunks_exact_mut(width)) {
        let row: &mut [N; C] = row.first_chunk_mut().expect("a row");
        for c in 0..C {
            let entry = row[c];
            target[c] = rising[c].plus_product(up, entry);
            rising[c] = entry.plus_product(-down, rising[c]);
        }
        target = row;
    }
    *target = rising;
    C
}
