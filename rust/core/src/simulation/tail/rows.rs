//! Gaussian and t rows from scores in which their mean and their scatter have coordinates of their
//! own.
//!
//! A matrix of n rows of standard normals is u mᵀ + H Aᵀ, where u is any unit vector, m is standard
//! normal, A is Bartlett's triangle for n - 1 degrees of freedom, and the frame H is uniform among
//! those orthogonal to u. Nearly singular data then lie along one axis of the scores; among the raw
//! normals they lie in a thin curved sheet, where chains stall. Rows of a t law are divided by
//! their χ variates, so u is taken along those: m then still moves only the mean.

use super::chart::Kind;
use super::matrix::trapezoid;
use super::{ChiTable, Part};
use crate::Result;
use crate::error::require;
use crate::simd::*;

/// One data matrix. Its scores are those of m, of A by columns, of the rows' mixing variables, and
/// last the normals that are orthogonalised into H.
pub(super) struct Rows {
    n: usize,
    center: Vec<f64>,
    factor: Vec<f64>,
    mixing: Option<ChiTable>,
}

impl Part {
    /// Gaussian or t rows. `factor` is square and lower triangular, with `rank` nonzero columns.
    /// `mixing` has the law of each row's divisor.
    pub fn rows(
        n: usize,
        center: Vec<f64>,
        (factor, rank): (Vec<f64>, usize),
        diagonal: Vec<ChiTable>,
        mixing: Option<ChiTable>,
    ) -> Result<Self> {
        let p = center.len();
        require!(p > 0 && factor.len() == p * p && rank <= p, "the factor does not fit the center");
        require!(n > 0 && diagonal.len() == rank.min(n - 1), "the diagonal does not fit the rows");
        let per_row = diagonal.len() + usize::from(mixing.is_some());
        let dimension = rank + trapezoid(rank, diagonal.len()) + n * per_row;
        let scratch_len = n * p + (n + p) * (diagonal.len() + 2);
        let kind = Kind::Rows(Rows { n, center, factor, mixing });
        Ok(Self { dimension, draw_len: n * p, scratch_len, rank, diagonal, kind })
    }
}

impl Rows {
    /// Writes the data of the leading lanes, as many as fit `out`.
    #[inline(always)]
    pub(super) fn draw<S: Simd>(
        &self,
        simd: S,
        part: &Part,
        scores: &[Lanes<S>],
        scratch: &mut [Lanes<S>],
        out: &mut [f64],
    ) {
        let (n, p, columns) = (self.n, self.center.len(), part.diagonal.len() + 1);
        let (data, scratch) = scratch.split_at_mut(n * p);
        let (weights, scratch) = scratch.split_at_mut(n);
        let (frame, scratch) = scratch.split_at_mut(n * columns);
        let (loadings, column) = scratch.split_at_mut(p * columns);
        let mut scores = self.load(simd, part, scores, column, loadings);
        if let Some(mixing) = &self.mixing {
            let mut largest = splat(simd, f64::MIN_POSITIVE);
            for i in 0..n {
                frame[i] = mixing.at(scores[i]);
                largest = largest.max(frame[i]);
            }
            // With few degrees of freedom, the squares of the variates themselves can underflow.
            let scale = largest.recip();
            for i in 0..n {
                (weights[i], frame[i]) = (frame[i].recip(), frame[i] * scale);
            }
            scores = &scores[n..];
        } else {
            frame[..n].fill(splat(simd, 1.0));
        }
        frame[n..].copy_from_slice(scores);
        if n > 1 {
            orthonormalize(simd, frame, n);
        }
        if self.mixing.is_some() {
            for vector in frame.chunks_exact_mut(n) {
                for (entry, &weight) in vector.iter_mut().zip(&*weights) {
                    *entry *= weight;
                }
            }
        }
        for (j, loadings) in loadings.chunks_exact(columns).enumerate() {
            let (loadings, center) = (&loadings[..columns.min(j + 2)], self.center[j]);
            for i in (0..n - n % 4).step_by(4) {
                let sums = combine::<S, 4>(simd, loadings, &frame[i..], n);
                unrolled!(k in 0 1 2 3 => data[(i + k) * p + j] = sums[k] + center);
            }
            for i in n - n % 4..n {
                data[i * p + j] = combine::<S, 1>(simd, loadings, &frame[i..], n)[0] + center;
            }
        }
        scatter_all(simd, data, out);
    }

    /// Fills `loadings` with the factor times [m, A], row after row. Returns the other scores.
    #[inline(always)]
    fn load<'s, S: Simd>(
        &self,
        simd: S,
        part: &Part,
        mut scores: &'s [Lanes<S>],
        column: &mut [Lanes<S>],
        loadings: &mut [Lanes<S>],
    ) -> &'s [Lanes<S>] {
        let (p, columns) = (self.center.len(), part.diagonal.len() + 1);
        for k in 0..columns {
            let top = k.saturating_sub(1);
            let column = &mut column[..part.rank - top];
            column.copy_from_slice(&scores[..column.len()]);
            scores = &scores[column.len()..];
            if k > 0 {
                column[0] = part.diagonal[top].at(column[0]);
            }
            for j in top..p {
                let mut sum = splat(simd, 0.0);
                for (&entry, &weight) in column.iter().zip(&self.factor[j * p + top..=j * p + j]) {
                    sum = entry.mul_add(weight, sum);
                }
                loadings[j * columns + k] = sum;
            }
        }
        scores
    }
}

/// The first `N` entries of the sum of `vectors`, which start `stride` apart, times their weights.
#[inline(always)]
fn combine<S: Simd, const N: usize>(
    simd: S,
    weights: &[Lanes<S>],
    vectors: &[Lanes<S>],
    stride: usize,
) -> [Lanes<S>; N] {
    let mut sums = [splat(simd, 0.0); N];
    for (k, &weight) in weights.iter().enumerate() {
        let entries = &vectors[k * stride..][..N];
        for index in 0..N {
            sums[index] = entries[index].mul_add(weight, sums[index]);
        }
    }
    sums
}

/// Modified Gram-Schmidt on vectors of length `n`.
#[inline(always)]
fn orthonormalize<S: Simd>(simd: S, mut vectors: &mut [Lanes<S>], n: usize) {
    while let Some((first, later)) = vectors.split_at_mut_checked(n) {
        let scale = inner_product(simd, first, first).max(f64::MIN_POSITIVE).sqrt().recip();
        for entry in first.iter_mut() {
            *entry *= scale;
        }
        for vector in later.chunks_exact_mut(n) {
            let overlap = -inner_product(simd, first, vector);
            for (entry, &unit) in vector.iter_mut().zip(&*first) {
                *entry = unit.mul_add(overlap, *entry);
            }
        }
        vectors = later;
    }
}

#[inline(always)]
fn inner_product<S: Simd>(simd: S, a: &[Lanes<S>], b: &[Lanes<S>]) -> Lanes<S> {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [splat(simd, 0.0); 4];
    for (a, b) in a.iter().zip(b) {
        unrolled!(k in 0 1 2 3 => sums[k] = a[k].mul_add(b[k], sums[k]));
    }
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        sums[0] = a.mul_add(b, sums[0]);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}
