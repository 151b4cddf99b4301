//! Cholesky factors, solves and triangular inverses, by halving.

use faer::Par;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;

use super::Structure::{Rectangular, TriangularLower, TriangularUpper};
use super::products::{BAND, STRIP, TILE, worth_sharing};
use super::strips::{self, HEIGHT};
use super::*;
use crate::simd::{LANES, with_simd};
use crate::{Context, Result};

/// The largest triangle that is not halved.
const LEAF: usize = 192;

/// Where to halve a triangle of `n` rows.
fn middle(n: usize) -> usize {
    (n / 2).next_multiple_of(if n > 2 * TILE { TILE } else { BAND })
}

/// Multiplies `values` by the inverse of the lower triangular `factor`.
pub fn solve_lower(
    context: Context,
    factor: MatRef<'_, f64>,
    values: MatMut<'_, f64>,
) -> Result<()> {
    let n = factor.nrows();
    // Narrow runs share well among threads, but a small triangle gives them too little to do.
    let width = if values.col_stride() == 1 && n > 64 { STRIP } else { TILE };
    if values.ncols() > width + LANES {
        let context = worth_sharing(context, [n, n / 2, values.ncols()]);
        // A run too short for the lanes stays with its neighbour.
        let split = (values.ncols() - LANES) / width * width;
        let (most, last) = values.split_at_col_mut(split);
        let runs = column_runs(most, width).into_iter().chain([last]);
        return context.for_each(runs, |run| solve_lower(context.serial(), factor, run));
    } else if n <= LEAF {
        return solve_leaf(factor, values);
    }
    let (first, _, below, second) = factor.split_at(middle(n), middle(n));
    let (mut top, mut bottom) = values.split_at_row_mut(middle(n));
    solve_lower(context, first, top.rb_mut())?;
    multiply(context, (bottom.rb_mut(), Accum::Add), -1.0, below, top.rb())?;
    solve_lower(context, second, bottom)
}

fn solve_leaf(factor: MatRef<'_, f64>, mut values: MatMut<'_, f64>) -> Result<()> {
    match values.rb_mut().transpose_mut().try_as_col_major_mut() {
        Some(x) if x.nrows() >= LANES => with_simd!(simd => strips::divide(simd, x, factor)),
        _ => {
            let half = factor.nrows().div_ceil(2);
            packing::reserve_for([half, factor.nrows(), values.ncols()])?;
            solve_lower_triangular_in_place(factor, values, Par::Seq);
        }
    }
    Ok(())
}

/// Multiplies `values` by the inverse of the transpose of the lower triangular `factor`.
pub fn solve_transposed(
    context: Context,
    factor: MatRef<'_, f64>,
    values: MatMut<'_, f64>,
) -> Result<()> {
    solve_lower(context, factor.transpose().reverse_rows_and_cols(), values.reverse_rows_mut())
}

/// Replaces the first `count` columns of a lower triangle by those of its Cholesky factor, and
/// the rest by their Schur complement. Returns false at a pivot that is not positive.
///
/// # Panics
/// Unless the matrix is stored by columns.
pub fn eliminate(context: Context, matrix: MatMut<'_, f64>, count: usize) -> Result<bool> {
    let n = matrix.nrows();
    if count == 0 {
        return Ok(true);
    }
    if count == n && n <= LEAF {
        let columns = matrix.try_as_col_major_mut().expect("the matrix is stored by columns");
        return Ok(with_simd!(simd => strips::factorize(simd, columns)));
    }
    let split = if count < n { count } else { middle(n) };
    let (mut first, _, mut below, mut second) = matrix.split_at_mut(split, split);
    if !eliminate(context, first.rb_mut(), split)? {
        return Ok(false);
    }
    solve_lower(context, first.rb(), below.rb_mut().transpose_mut())?;
    gram(context, (second.rb_mut(), Accum::Add), -1.0, below.rb())?;
    eliminate(context, second, count - split)
}

/// Inverts a lower triangle in place, and gives it a [`clear_band`]. The rest above is scratch.
pub fn invert_lower(context: Context, matrix: MatMut<'_, f64>) -> Result<()> {
    let n = matrix.nrows();
    if n <= LEAF {
        return invert_leaf(context, matrix);
    }
    let (mut first, mut above, below, mut second) = matrix.split_at_mut(middle(n), middle(n));
    let halves = [first.rb_mut(), second.rb_mut()].into_iter();
    let outer = if (TILE / 2..=2 * TILE).contains(&n) { context } else { context.serial() };
    let inner = if n > 2 * TILE { context } else { context.serial() };
    outer.for_each(halves, |half| invert_lower(inner, half))?;
    // This is the transpose of `below · first`, which is the shape that fits above.
    let (left, right) =
        ((first.rb().transpose(), TriangularUpper), (below.rb().transpose(), Rectangular));
    banded_product(context, (above.rb_mut(), Rectangular), 1.0, left, right)?;
    let (left, right) = ((second.rb(), TriangularLower), (above.rb().transpose(), Rectangular));
    banded_product(context, (below, Rectangular), -1.0, left, right)?;
    let corner = (above.nrows().saturating_sub(BAND).., ..above.ncols().min(BAND));
    above.get_mut(corner.0, corner.1).fill(0.0);
    Ok(())
}

/// Solves X L = I in strips of rows, each of which needs only the columns up to its diagonal.
fn invert_leaf(context: Context, mut matrix: MatMut<'_, f64>) -> Result<()> {
    let n = matrix.nrows();
    let mut strip = Matrix::zeros(HEIGHT, n)?;
    // From the bottom up, no strip needs the rows that it finds overwritten.
    for bottom in (1..=n).rev().step_by(HEIGHT) {
        let top = bottom.saturating_sub(HEIGHT);
        strip.reshape((bottom - top).next_multiple_of(LANES), bottom)?;
        strip.raw().0.fill(0.0);
        (top..bottom).for_each(|i| strip.column_mut(i)[i - top] = 1.0);
        let factor = matrix.rb().get(..bottom, ..bottom);
        solve_transposed(context, factor, strip.view_mut().transpose_mut())?;
        matrix
            .rb_mut()
            .get_mut(top..bottom, ..bottom)
            .copy_from(strip.view().get(..bottom - top, ..));
    }
    clear_band(matrix);
    Ok(())
}

/// The sums of squares of the columns, and of the rows, of L⁻¹ diag(`scales`), where L is the lower
/// triangular `factor`. At unit scales the first are the diagonal of (L Lᵀ)⁻¹.
pub fn inverse_squares(
    context: Context,
    factor: MatRef<'_, f64>,
    scales: &[f64],
) -> Result<[Vec<f64>; 2]> {
    let mut inverse = Matrix::zeros(factor.nrows(), factor.ncols())?;
    inverse.view_mut().copy_from_triangular_lower(factor);
    invert_lower(context, inverse.view_mut())?;
    let [mut columns, mut rows] = [vec![0.0; scales.len()], vec![0.0; scales.len()]];
    for (j, (column, scale)) in columns.iter_mut().zip(scales).enumerate() {
        for (entry, row) in inverse.column(j)[j..].iter().zip(&mut rows[j..]) {
            let square = (entry * scale).powi(2);
            *column += square;
            *row += square;
        }
    }
    Ok([columns, rows])
}
