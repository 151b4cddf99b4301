//! The changes D for which L D Lᵀ is zero off the graph, and the projection onto them.
//!
//! They are spanned by L⁻¹ E L⁻ᵀ, for the unit matrices E of the diagonal and the edges. Their
//! complement is spanned by Lᵀ E L, for those of the missing edges. The shorter list is used, so a
//! dense graph costs as little as a sparse one.

use crate::blas::algebra::{factorize, product, solve};
use crate::blas::{Matrix, dot};
use crate::graph::Graph;
use crate::simd::{collected, with_simd};
use crate::{Context, Result};

/// The longest list whose Gram matrix is formed. That takes 512 MB.
const MOST_PAIRS: usize = 8000;

pub(super) struct Tangent {
    /// The entries of the unit matrices E.
    pairs: Vec<(usize, usize)>,
    /// Whether `pairs` are the missing edges.
    complement: bool,
    /// B, such that the spanning matrices are Bᵀ E B.
    basis: Matrix,
    /// The Cholesky factor of their Gram matrix.
    gram: Matrix,
}

impl Tangent {
    /// `None` if both the edges and the missing edges are too many.
    pub fn new(graph: &Graph) -> Result<Option<Self>> {
        let (p, rows) = (graph.nodes(), graph.rows());
        let (present, missing) = (p + graph.edge_count(), p * (p - 1) / 2 - graph.edge_count());
        let (count, complement) = (present.min(missing), missing < present);
        if count > MOST_PAIRS {
            return Ok(None);
        }
        let is_listed =
            |&(i, j): &(usize, usize)| rows.row(i).binary_search(&(j as u32)).is_ok() != complement;
        let pairs = collected((0..p).flat_map(|i| (0..=i).map(move |j| (i, j))).filter(is_listed))?;
        let (basis, gram) = (Matrix::zeros(p, p)?, Matrix::zeros(count, count)?);
        Ok(Some(Self { pairs, complement, basis, gram }))
    }

    /// Prepares for a new L and its inverse. Returns false if rounding makes that impossible.
    pub fn move_to(&mut self, context: Context, factor: &Matrix, inverse: &Matrix) -> Result<bool> {
        let basis = if self.complement { factor.view() } else { inverse.view().transpose() };
        self.basis.view_mut().copy_from(basis);
        let square = product(context, basis, basis.transpose())?;
        // A ridge at the level of rounding keeps a nearly singular Gram matrix definite.
        for ridge in [1e-14, 1e-12] {
            for (at, &(i, j)) in self.pairs.iter().enumerate() {
                let (first, second) = (square.column(i), square.column(j));
                let column = &mut self.gram.column_mut(at)[at..];
                for (entry, &(a, b)) in column.iter_mut().zip(&self.pairs[at..]) {
                    *entry = first[a] * second[b] + first[b] * second[a];
                }
                column[0] *= 1.0 + ridge;
            }
            if factorize(context, &mut self.gram)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Replaces a symmetric matrix by the nearest allowed change.
    pub fn project(&self, context: Context, matrix: &mut Matrix) -> Result<()> {
        let p = matrix.view().nrows();
        let mut spanned = Matrix::zeros(p, p)?;
        // The second pass recovers the digits that the normal equations lose.
        for _ in 0..2 {
            let part = self.spanned_part(context, matrix)?;
            add_scaled(matrix, -1.0, &part);
            add_scaled(&mut spanned, 1.0, &part);
        }
        if !self.complement {
            *matrix = spanned;
        }
        Ok(())
    }

    /// The least squares fit of `matrix` by the spanning matrices.
    fn spanned_part(&self, context: Context, matrix: &Matrix) -> Result<Matrix> {
        let basis = self.basis.view();
        let half = product(context, basis, matrix.view())?;
        let mut entries = product(context, half.view(), basis.transpose())?;
        let mut weights = collected(self.pairs.iter().map(|&(i, j)| entries.column(j)[i]))?;
        with_simd!(simd => solve(simd, &self.gram, &mut weights));
        entries.raw().0.fill(0.0);
        for (&(i, j), &weight) in self.pairs.iter().zip(&weights) {
            entries.column_mut(j)[i] = weight;
        }
        let half = product(context, entries.view(), basis)?;
        let mut part = product(context, basis.transpose(), half.view())?;
        add_transpose(&mut part, 1.0);
        Ok(part)
    }
}

/// tr(Aᵀ B).
pub(super) fn inner(a: &Matrix, b: &Matrix) -> f64 {
    (0..a.view().ncols()).map(|j| with_simd!(simd => dot(simd, a.column(j), b.column(j)))).sum()
}

/// Adds `weight · other` to `matrix`.
pub(super) fn add_scaled(matrix: &mut Matrix, weight: f64, other: &Matrix) {
    for j in 0..other.view().ncols() {
        matrix.column_mut(j).iter_mut().zip(other.column(j)).for_each(|(a, b)| *a += weight * b);
    }
}

/// Replaces A by `weight · (A + Aᵀ)`.
pub(super) fn add_transpose(matrix: &mut Matrix, weight: f64) {
    for j in 0..matrix.view().ncols() {
        for i in 0..=j {
            let sum = weight * (matrix.column(j)[i] + matrix.column(i)[j]);
            matrix.column_mut(j)[i] = sum;
            matrix.column_mut(i)[j] = sum;
        }
    }
}
