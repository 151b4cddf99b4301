//! Eigenpairs that are too small for the covariance matrix to resolve.
//!
//! An eigensolver is accurate relative to the largest eigenvalue. The data is therefore projected
//! on the directions that fall far below it, and the covariance of those scores is decomposed in
//! turn.

use super::basis::Pairs;
use crate::blas::algebra::product;
use crate::blas::{Accum, MatMut, MatRef, Matrix, Reborrow, ReborrowMut, multiply};
use crate::simd::filled;
use crate::{Context, Result};

/// Each round reaches at least five decades further down, and usually sixteen.
const MOST_ROUNDS: usize = 12;

/// For directions B, sets its target to C B and, below that, Bᵀ C B.
type Project<'a> = &'a dyn Fn(MatRef<f64>, MatMut<f64>) -> Result<()>;

/// A covariance C of trace 1, as far as the refinement needs it.
pub(super) struct Operator<'a> {
    /// C itself, as rounded.
    pub matrix: &'a [f64],
    pub project: Project<'a>,
    /// The variance that rounding alone may give each coordinate.
    pub noise: &'a [f64],
    /// Eigenvalues below this share of the largest are not taken as found.
    pub resolution: f64,
}

impl Operator<'_> {
    /// The first `k` eigenpairs, from `rough` ones.
    ///
    /// Rounding noise becomes zero, and a constant variable is a component of its own.
    pub fn refine(&self, context: Context, rough: Pairs, k: usize) -> Result<Pairs> {
        let (mut pairs, mut end) = self.start(context, rough)?;
        let bar = self.resolution * pairs.values[0];
        // The directions before `known` are resolved, and those from `end` on have no variance.
        let mut known = pairs.values[..end].partition_point(|&value| value > bar);
        pairs.values[known..].fill(0.0);
        for _ in 0..MOST_ROUNDS {
            if known >= k || known == end {
                break;
            }
            (known, end) = self.round(context, &mut pairs, known, end)?;
        }
        pairs.largest(k)
    }

    /// All the pairs, with those of constants last; and how many come before them.
    fn start(&self, context: Context, rough: Pairs) -> Result<(Pairs, usize)> {
        let p = self.noise.len();
        let (varying, constant): (Vec<_>, Vec<_>) =
            (0..p).partition(|i| self.matrix[i * (p + 1)] > 0.0);
        let count = varying.len();
        if count == p && rough.vectors.view().ncols() == p {
            return Ok((rough, p));
        }
        let mut entries = filled(count * count, 0.0)?;
        for (row, &i) in entries.chunks_exact_mut(count).zip(&varying) {
            row.iter_mut().zip(&varying).for_each(|(entry, &j)| *entry = self.matrix[i * p + j]);
        }
        let (mut part, mut vectors) = (Pairs::of(context, &entries, count)?, Matrix::zeros(p, p)?);
        for j in 0..count {
            let column = vectors.column_mut(j);
            varying.iter().zip(part.vectors.column(j)).for_each(|(&i, &entry)| column[i] = entry);
        }
        (count..).zip(constant).for_each(|(j, i)| vectors.column_mut(j)[i] = 1.0);
        part.values.resize(p, 0.0);
        Ok((Pairs { values: part.values, vectors }, count))
    }

    /// Decomposes the open directions `known..end`, and returns the range that stays open.
    fn round(
        &self,
        context: Context,
        Pairs { values, vectors }: &mut Pairs,
        known: usize,
        end: usize,
    ) -> Result<(usize, usize)> {
        let (p, count) = (self.noise.len(), end - known);
        let (mut old, mut open) = vectors.view_mut().subcols_mut(0, end).split_at_col_mut(known);
        let mut both = Matrix::zeros(p + count, count)?;
        (self.project)(open.rb(), both.view_mut())?;
        let (image, mut cov) = both.view_mut().split_at_row_mut(p);
        let size = (0..count).fold(0.0, |size, j| cov[(j, j)].abs().max(size));

        // What the open directions still hold of the known ones is regressed out.
        let cross = product(context, old.rb().transpose(), image.rb())?;
        let mut shares = Matrix::zeros(known, count)?;
        for j in 0..count {
            let terms = shares.column_mut(j).iter_mut().zip(cross.column(j)).zip(&*values);
            terms.for_each(|((share, cross), value)| *share = cross / value);
        }
        let shares = shares.view();
        multiply(context, (cov.rb_mut(), Accum::Add), -1.0, cross.view().transpose(), shares)?;
        let found = Pairs::of_upper(context, cov.rb(), count)?;
        let mut rest = Matrix::zeros(p, count)?;
        rest.view_mut().copy_from(open.rb());
        multiply(context, (rest.view_mut(), Accum::Add), -1.0, old.rb(), shares)?;
        multiply(context, (old.rb_mut(), Accum::Add), 1.0, open.rb(), shares.transpose())?;
        let turned = product(context, rest.view(), found.vectors.view())?;

        // The values descend, so the resolved ones come first. Noise goes to the far end.
        let (mut resolved, mut next, mut last) = (0, 0, count);
        for (j, &value) in found.values.iter().enumerate() {
            let place = if value + 4.0 * count as f64 * f64::EPSILON * size
                <= variance_along(turned.column(j), self.noise)
            {
                last -= 1;
                last
            } else {
                if value > self.resolution * size {
                    (values[known + next], resolved) = (value, resolved + 1);
                }
                next += 1;
                next - 1
            };
            open.rb_mut().col_mut(place).copy_from(turned.view().col(j));
        }
        Ok((known + resolved, known + last))
    }
}

/// The variance along a unit `vector` of independent coordinates with these `variances`.
pub(super) fn variance_along(vector: &[f64], variances: &[f64]) -> f64 {
    vector.iter().zip(variances).map(|(entry, variance)| entry * entry * variance).sum()
}
