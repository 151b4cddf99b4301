//! Moves of Bartlett's triangle that rescale its columns and add them to one another.
//!
//! They change a matrix by the same share in every direction, so two variables that are nearly
//! proportional stay so. Independent steps of the scores would have to be tiny for that, unless the
//! two came first.

use std::ops::Range;

use super::matrix::trapezoid;
use super::{ChiTable, replace_where};
use crate::random::Stream;
use crate::simd::*;

/// A triangle among the scores of a draw, column after column.
pub(super) struct Columns<'a> {
    /// The number of its first score.
    pub first: usize,
    /// How many rows it has.
    pub rows: usize,
    /// The law of each column's diagonal entry.
    pub diagonal: &'a [ChiTable],
}

impl Columns<'_> {
    /// The numbers of its scores.
    pub fn scores(&self) -> Range<usize> {
        self.first..self.first + trapezoid(self.rows, self.diagonal.len())
    }

    fn column(&self, j: usize) -> Range<usize> {
        trapezoid(self.rows, j)..trapezoid(self.rows, j + 1)
    }

    /// Replaces the standard normals in `moved` by a proposal from the `old` scores, which
    /// come in groups of eight chains with `dimension` scores each.
    ///
    /// Each piece of the move is reversible for the normal law. So is the whole, since it takes
    /// them forwards or backwards at random.
    #[simd]
    pub fn propose<S: Simd>(
        &self,
        stream: &mut Stream<S>,
        (step, dimension): (f64, usize),
        old: &[f64],
        moved: &mut [Lanes<S>],
        room: &mut [Lanes<S>],
    ) {
        let (simd, own, groups) = (stream.token(), self.scores(), moved.len() / dimension);
        let (noise, logs) = room.split_at_mut(moved.len());
        for first in (0..groups).map(|group| group * dimension) {
            for index in first + own.start..first + own.end {
                noise[index] = moved[index];
                moved[index] = Lanes::from_slice(simd, &old[index * LANES..][..LANES]);
            }
        }
        let (count, forwards) = (self.diagonal.len(), stream.bits()[0] >> 63 == 0);
        // Each piece is a long chain of dependent operations, so the groups take it side by side.
        for turn in 0..count {
            let j = if forwards { turn } else { count - 1 - turn };
            let pivot = own.start + self.column(j).start;
            for group in 0..groups {
                logs[group] = self.diagonal[j].logs.at(moved[group * dimension + pivot]);
            }
            for rescaling in [forwards, !forwards] {
                for (group, log) in logs[..groups].iter_mut().enumerate() {
                    let first = group * dimension + own.start;
                    let (scores, noise) = (&mut moved[first..], &noise[first..]);
                    if rescaling {
                        *log = self.rescale(stream, (j, *log), step, scores, noise);
                    } else if j > 0 {
                        self.add_to_earlier((j, math::exp(*log)), step, scores, noise);
                    }
                }
            }
        }
    }

    /// A Metropolis step of column `j`'s diagonal score, which the rest of the column follows in
    /// proportion. Takes and returns the logarithm of the diagonal entry.
    #[inline(always)]
    fn rescale<S: Simd>(
        &self,
        stream: &mut Stream<S>,
        (j, log): (usize, Lanes<S>),
        step: f64,
        scores: &mut [Lanes<S>],
        noise: &[Lanes<S>],
    ) -> Lanes<S> {
        let column = self.column(j);
        let (score, below) = scores[column.clone()].split_at_mut(1);
        let proposed = score[0].mul_add((1.0 - step * step).sqrt(), noise[column.start] * step);
        let change = self.diagonal[j].logs.at(proposed) - log;
        if below.is_empty() {
            score[0] = proposed;
            return log + change;
        }
        let (ratio, squares) = (math::exp(change), sum_of_squares(log.simd, below));
        let log_odds = change * below.len() as f64 - ratio.mul_sub(ratio, 1.0) * squares * 0.5;
        let taken = stream.log_uniform().simd_lt(log_odds);
        replace_where(taken, score[0].as_mut_slice(), proposed);
        let factor = taken.select(ratio, splat(log.simd, 1.0));
        for entry in below {
            *entry *= factor;
        }
        taken.select(log + change, log)
    }

    /// Moves each earlier column along column `j`, whose diagonal entry is `pivot`. Its component
    /// in that direction is a standard normal, and takes a shorter step if column `j` is short.
    #[inline(always)]
    fn add_to_earlier<S: Simd>(
        &self,
        (j, pivot): (usize, Lanes<S>),
        step: f64,
        scores: &mut [Lanes<S>],
        noise: &[Lanes<S>],
    ) {
        let (earlier, column) = scores.split_at_mut(self.column(j).start);
        let below = &column[1..self.rows - j];
        let squares = pivot.mul_add(pivot, sum_of_squares(pivot.simd, below));
        let usual = (self.diagonal[j].median.powi(2) + below.len() as f64).max(1.0);
        // Both are per unit of the column's squared length.
        let variance = squares.max(usual).recip() * (step * step);
        let pull = variance / (((-variance).mul_add(squares, 1.0)).max(0.0).sqrt() + 1.0);
        let spread = variance.sqrt();
        for k in 0..j {
            let top = self.column(k).start + j - k;
            let (head, tail) = earlier[top..][..self.rows - j].split_at_mut(1);
            let mut overlap = head[0] * pivot;
            for (&entry, &own) in tail.iter().zip(below) {
                overlap = entry.mul_add(own, overlap);
            }
            let multiple = noise[top].mul_sub(spread, overlap * pull);
            head[0] = pivot.mul_add(multiple, head[0]);
            for (entry, &own) in tail.iter_mut().zip(below) {
                *entry = own.mul_add(multiple, *entry);
            }
        }
    }
}

#[inline(always)]
fn sum_of_squares<S: Simd>(simd: S, entries: &[Lanes<S>]) -> Lanes<S> {
    let mut sum = splat(simd, 0.0);
    for &entry in entries {
        sum = entry.mul_add(entry, sum);
    }
    sum
}
