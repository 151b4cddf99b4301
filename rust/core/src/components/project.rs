//! Points to their scores, and back: an affine map that loses no digits to an offset.

use crate::blas::{Accum, MatMut, MatRef, multiply};
use crate::error::require;
use crate::simd::*;
use crate::stack::{Groups, Items, Outputs, Stack, all_finite, map};
use crate::{Context, Result};

/// Short rows are centered several at a time, in runs of more numbers than this.
const LEAST_RUN: usize = 64;

/// ((x - mean) - remainder) · weights + shift, where a term that is missing is zero.
pub struct Projection<'a> {
    /// Vectors of p entries.
    pub mean: Option<Stack<'a>>,
    /// The mean's rounding error.
    pub remainder: Option<Stack<'a>>,
    /// Matrices of p rows and k columns.
    pub weights: Stack<'a>,
    /// Vectors of k entries.
    pub shift: Option<Stack<'a>>,
}

struct Scratch {
    /// The mean, the remainder and the shift, each repeated for a few rows.
    terms: [Vec<f64>; 3],
    deviations: Vec<f64>,
    weights: Vec<f64>,
}

impl Projection<'_> {
    /// Maps the rows of each matrix of `points`, with which the terms have been broadcast.
    ///
    /// Returns whether every result is finite.
    pub fn apply(&self, context: Context, points: &Stack, out: &mut [f64]) -> Result<bool> {
        let (m, p, k) = (points.rows, self.weights.rows, self.weights.columns);
        let terms = [(&self.mean, p), (&self.remainder, p), (&self.shift, k)];
        let fitting = terms.iter().all(|(term, size)| term.iter().all(|term| term.rows == *size));
        require!(fitting && points.columns == p && k > 0, "the points do not fit the weights");
        if m * p * k <= 400 || m <= 2 && p * k <= 1 << 13 {
            return self.one_by_one(context, points, out);
        }
        // With few columns the work is bound by memory; with many, longer runs of rows are faster.
        let width = if k <= 16 { (1 << 13) / (p + 1) } else { ((1 << 20) / (p + 1)).min(240) };
        let (count, cost) = (points.len() * m, 2 + p * (k + 24) / 64);
        let groups = Groups::new(count, width.max(LANES), cost);
        let transposed = self.weights.clone().transposed();
        let repeated = |length: usize| filled(length * (LEAST_RUN / length.max(1) + 1), 0.0);
        let init = || {
            let terms = [repeated(p)?, repeated(p)?, repeated(k)?];
            let deviations = filled(p * m.min(groups.width), 0.0)?;
            Ok(Scratch { terms, deviations, weights: Vec::new() })
        };
        let outputs = Outputs { arrays: [out], sizes: [k] };
        groups.map(context, outputs, init, |scratch, context, first, [out]| {
            let (mut rest, mut item, mut row) = (&mut out[..], first / m, first % m);
            while let Some(part) = rest.split_off_mut(..rest.len().min((m - row) * k).max(1)) {
                self.map_rows(context, scratch, (points, &transposed), (item, row), part)?;
                (item, row) = (item + 1, 0);
            }
            Ok(with_simd!(_ => all_finite(out)))
        })
    }

    /// For matrices so small that setting up a product would be most of the time.
    fn one_by_one(&self, context: Context, points: &Stack, out: &mut [f64]) -> Result<bool> {
        let (m, p, k) = (points.rows, points.columns, self.weights.columns);
        let terms = [&self.mean, &self.remainder, &self.shift];
        // The points stand in for a missing term, which is never read.
        let [a, b, c] = terms.map(|term| term.as_ref().unwrap_or(points));
        let given = terms.map(Option::is_some);
        map(
            context,
            Items { inputs: [points, &self.weights, a, b, c], cost: m * p * k, scratch: p },
            Outputs { arrays: [out], sizes: [m * k] },
            #[inline(always)]
            |_, deviation, [points, weights, mean, remainder, shift], [out]| {
                let term = |which: usize, term: &[f64], j| if given[which] { term[j] } else { 0.0 };
                for i in 0..m {
                    for j in 0..p {
                        deviation[j] =
                            (points[i * p + j] - term(0, mean, j)) - term(1, remainder, j);
                    }
                    let row = &mut out[i * k..][..k];
                    match k {
                        1 => row_times::<1>(deviation, weights, row),
                        2 => row_times::<2>(deviation, weights, row),
                        3 => row_times::<3>(deviation, weights, row),
                        4..LANES => row_times::<4>(deviation, weights, row),
                        _ => row_times::<LANES>(deviation, weights, row),
                    }
                    for (c, entry) in row.iter_mut().enumerate().filter(|_| given[2]) {
                        *entry += shift[c];
                    }
                }
                Ok(all_finite(out))
            },
        )
    }

    /// As many rows of matrix number `item` as fill `out`, from row `first` on.
    fn map_rows(
        &self,
        context: Context,
        Scratch { terms, deviations, weights }: &mut Scratch,
        (points, transposed): (&Stack, &Stack),
        (item, first): (usize, usize),
        out: &mut [f64],
    ) -> Result<()> {
        let (p, k, rows) = (points.columns, self.weights.columns, out.len() / self.weights.columns);
        for (term, numbers) in [&self.mean, &self.remainder, &self.shift].iter().zip(&mut *terms) {
            if let Some(term) = term {
                term.read(item, &mut numbers[..term.rows]);
                for start in (term.rows..numbers.len()).step_by(term.rows) {
                    numbers.copy_within(..term.rows, start);
                }
            }
        }
        let ([mean, remainder, shift], deviations) = (&*terms, &mut deviations[..rows * p]);
        let centered = if points.is_column_major() && rows > LANES {
            let columns = points.clone().transposed();
            with_simd!(_ => for (j, column) in deviations.chunks_exact_mut(rows).enumerate() {
                columns.read_row(item, j, first, column);
                column.iter_mut().for_each(|entry| *entry = (*entry - mean[j]) - remainder[j]);
            });
            MatRef::from_row_major_slice(deviations, p, rows)
        } else {
            points.read_rows(item, first, deviations);
            if self.mean.is_some() {
                with_simd!(_ => for run in deviations.chunks_mut(mean.len()) {
                    for ((entry, mean), remainder) in run.iter_mut().zip(mean).zip(remainder) {
                        *entry = (*entry - mean) - remainder;
                    }
                });
            }
            MatRef::from_column_major_slice(deviations, p, rows)
        };
        let weights = match transposed.as_slice(item) {
            Some(columns) => MatRef::from_row_major_slice(columns, k, p),
            None => {
                MatRef::from_column_major_slice(self.weights.packed(item..item + 1, weights), k, p)
            }
        };
        let target = MatMut::from_column_major_slice_mut(out, k, rows);
        multiply(context, (target, Accum::Replace), 1.0, weights, centered)?;
        if self.shift.is_some() {
            with_simd!(_ => for run in out.chunks_mut(shift.len()) {
                run.iter_mut().zip(shift).for_each(|(entry, shift)| *entry += shift);
            });
        }
        Ok(())
    }
}

/// Sets `out` to `row` times a matrix, `W` columns at a time. The last run may overlap.
#[inline(always)]
fn row_times<const W: usize>(row: &[f64], matrix: &[f64], out: &mut [f64]) {
    let k = out.len();
    for run in 0..k.div_ceil(W) {
        let (first, mut sums) = ((run * W).min(k - W), [0.0; W]);
        for (j, entry) in row.iter().enumerate() {
            let weights = &matrix[j * k + first..][..W];
            for c in 0..W {
                sums[c] += entry * weights[c];
            }
        }
        out[first..][..W].copy_from_slice(&sums);
    }
}
