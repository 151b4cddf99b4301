//! The steps on one dense matrix that the iterations share.

use crate::blas::{self, Accum, MatRef, Matrix, add_multiple, dot};
use crate::simd::*;
use crate::{Context, Result};

/// The largest magnitude, or NaN if there is one.
pub(crate) fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    // The bits of magnitudes are in the order of their values, with NaN above infinity.
    f64::from_bits(values.into_iter().map(|value| value.abs().to_bits()).max().unwrap_or(0))
}

/// Sets `out` to the sum of the `chosen` columns of `matrix` times their `weights`.
#[simd]
pub(crate) fn combine<S: Simd>(
    simd: S,
    matrix: &Matrix,
    chosen: &[u32],
    weights: &[f64],
    out: &mut [f64],
) {
    out.fill(0.0);
    let ((chosen, last_chosen), (weights, last_weights)) =
        (chosen.as_chunks::<4>(), weights.as_chunks::<4>());
    for (chosen, weights) in chosen.iter().zip(weights) {
        let (sums, rest) = out.as_chunks_mut::<LANES>();
        let columns = chosen.map(|k| matrix.column(k as usize).as_chunks::<LANES>());
        let whole = columns.map(|column| &column.0[..sums.len()]);
        for (at, sum) in sums.iter_mut().enumerate() {
            let mut total = Lanes::from_slice(simd, sum);
            for k in 0..4 {
                total = Lanes::from_slice(simd, &whole[k][at]).mul_add(weights[k], total);
            }
            total.store_slice(sum);
        }
        for (at, sum) in rest.iter_mut().enumerate() {
            *sum += (0..4).map(|k| weights[k] * columns[k].1[at]).sum::<f64>();
        }
    }
    for (&k, &weight) in last_chosen.iter().zip(last_weights) {
        add_multiple(simd, out, weight, matrix.column(k as usize));
    }
}

/// Sets `target` to `left` times `right`.
pub(crate) fn multiply(
    context: Context,
    target: &mut Matrix,
    left: &Matrix,
    right: &Matrix,
) -> Result<()> {
    blas::multiply(context, (target.view_mut(), Accum::Replace), 1.0, left.view(), right.view())
}

/// A new matrix of `left` times `right`.
pub(crate) fn product(context: Context, left: MatRef<f64>, right: MatRef<f64>) -> Result<Matrix> {
    let mut result = Matrix::zeros(left.nrows(), right.ncols())?;
    blas::multiply(context, (result.view_mut(), Accum::Replace), 1.0, left, right)?;
    Ok(result)
}

/// Replaces a lower triangle by its Cholesky factor, and tells whether it was positive definite.
pub(crate) fn factorize(context: Context, matrix: &mut Matrix) -> Result<bool> {
    let size = matrix.view().nrows();
    blas::eliminate(context, matrix.view_mut(), size)
}

/// The log determinant of the matrix that has this Cholesky `factor`.
pub(crate) fn logdet(factor: &Matrix) -> f64 {
    (0..factor.view().nrows()).map(|j| 2.0 * factor.column(j)[j].ln()).sum()
}

/// Sets `inverse` to that of the matrix that has this Cholesky `factor`, which is used up.
pub(crate) fn invert(context: Context, factor: &mut Matrix, inverse: &mut Matrix) -> Result<()> {
    blas::invert_lower(context, factor.view_mut())?;
    blas::gram_of_lower(context, inverse.view_mut(), factor.view())?;
    let (values, stride) = inverse.raw();
    mirror_upper(values, factor.view().nrows(), stride);
    Ok(())
}

/// Replaces b by the x with A x = b, given the Cholesky `factor` of A. Returns bᵀ x.
///
/// For one short vector this is faster than [`blas::solve_lower`], which is made for many.
#[simd]
pub(crate) fn solve<S: Simd>(simd: S, factor: &Matrix, vector: &mut [f64]) -> f64 {
    for j in 0..vector.len() {
        let (column, (solved, rest)) = (&factor.column(j)[j..], vector.split_at_mut(j + 1));
        solved[j] /= column[0];
        add_multiple(simd, rest, -solved[j], &column[1..]);
    }
    let energy = dot(simd, vector, vector);
    for j in (0..vector.len()).rev() {
        let column = &factor.column(j)[j..];
        vector[j] = (vector[j] - dot(simd, &column[1..], &vector[j + 1..])) / column[0];
    }
    energy
}
