//! Large matrices on faer. The work is cut into fixed tiles, each done on one thread, so that it
//! can be interrupted and its bits do not depend on the thread count.

use Structure::{Rectangular, TriangularLower, TriangularUpper};
use faer::Par;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular;
pub use faer::linalg::matmul::triangular::BlockStructure as Structure;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
pub use faer::reborrow::{Reborrow, ReborrowMut};
pub use faer::{Accum, MatMut, MatRef};

use crate::simd::{LANES, filled};
use crate::{Context, Result};

/// The side of the tiles of a product.
const TILE: usize = 480;
/// The largest triangle that faer factorises or inverts in one call.
const PANEL: usize = 240;

/// An owned column-major matrix whose columns start on cache lines.
#[derive(Default)]
pub struct Matrix {
    values: Vec<f64>,
    offset: usize,
    rows: usize,
    columns: usize,
    stride: usize,
}

impl Matrix {
    /// A matrix of zeros.
    pub fn zeros(rows: usize, columns: usize) -> Result<Self> {
        let mut matrix = Self::default();
        matrix.reshape(rows, columns)?;
        Ok(matrix)
    }

    /// Changes the shape, and leaves the entries arbitrary.
    pub fn reshape(&mut self, rows: usize, columns: usize) -> Result<()> {
        // An odd number of cache lines keeps a row from crowding into a few cache sets.
        let stride = rows.next_multiple_of(LANES) | LANES;
        let len = stride.saturating_mul(columns).saturating_add(LANES);
        if len > self.values.len() {
            self.values = filled(len, 0.0)?;
            self.offset = self.values.as_ptr().align_offset(64).min(LANES);
        }
        (self.rows, self.columns, self.stride) = (rows, columns, stride);
        Ok(())
    }

    /// All the columns with their padding, and the step from one to the next.
    pub fn raw(&mut self) -> (&mut [f64], usize) {
        (&mut self.values[self.offset..][..self.stride * self.columns], self.stride)
    }

    /// Column `j`.
    #[inline]
    pub fn column(&self, j: usize) -> &[f64] {
        &self.values[self.offset + j * self.stride..][..self.rows]
    }

    /// Column `j`, for writing.
    #[inline]
    pub fn column_mut(&mut self, j: usize) -> &mut [f64] {
        &mut self.values[self.offset + j * self.stride..][..self.rows]
    }

    /// A view.
    pub fn view(&self) -> MatRef<'_, f64> {
        let values = &self.values[self.offset..];
        MatRef::from_column_major_slice_with_stride(values, self.rows, self.columns, self.stride)
    }

    /// A view for writing.
    pub fn view_mut(&mut self) -> MatMut<'_, f64> {
        let values = &mut self.values[self.offset..];
        MatMut::from_column_major_slice_with_stride_mut(
            values,
            self.rows,
            self.columns,
            self.stride,
        )
    }
}

/// A view, and which part of it counts. A triangular one is square.
pub type Operand<'a> = (MatRef<'a, f64>, Structure);

/// What the tile in tile row `i` and tile column `j` holds, if anything.
fn structure_at(structure: Structure, i: usize, j: usize) -> Option<Structure> {
    match structure {
        _ if i == j => Some(structure),
        _ if structure.is_lower() && j > i || structure.is_upper() && j < i => None,
        _ => Some(Rectangular),
    }
}

fn tile(matrix: MatRef<'_, f64>, i: usize, j: usize) -> MatRef<'_, f64> {
    let (rows, columns) =
        (TILE.min(matrix.nrows() - i * TILE), TILE.min(matrix.ncols() - j * TILE));
    matrix.submatrix(i * TILE, j * TILE, rows, columns)
}

/// Cuts a matrix into runs of `width` columns.
pub fn column_runs(mut matrix: MatMut<'_, f64>, width: usize) -> Vec<MatMut<'_, f64>> {
    let mut runs = Vec::new();
    while matrix.ncols() > width {
        let (run, rest) = matrix.split_at_col_mut(width);
        runs.push(run);
        matrix = rest;
    }
    runs.push(matrix);
    runs
}

/// Sets the given part of `target` to `scale · left · right`, or adds that to it.
pub fn product(
    context: Context,
    (target, shape): (MatMut<'_, f64>, Structure),
    accumulate: Accum,
    scale: f64,
    (left, left_shape): Operand,
    (right, right_shape): Operand,
) -> Result<()> {
    let depth = left.ncols();
    if depth == 0 || target.nrows().max(target.ncols()).max(depth) <= TILE {
        triangular::matmul(
            target,
            shape,
            accumulate,
            left,
            left_shape,
            right,
            right_shape,
            scale,
            Par::Seq,
        );
        return Ok(());
    }
    let mut tiles = Vec::new();
    for (j, run) in column_runs(target, TILE).into_iter().enumerate() {
        for (i, target) in column_runs(run.transpose_mut(), TILE).into_iter().enumerate() {
            tiles.extend(
                structure_at(shape, i, j).map(|shape| (i, j, target.transpose_mut(), shape)),
            );
        }
    }
    context.for_each(tiles.into_iter(), |(i, j, mut target, shape)| {
        let mut accumulate = accumulate;
        for k in 0..depth.div_ceil(TILE) {
            let shapes = structure_at(left_shape, i, k).zip(structure_at(right_shape, k, j));
            if let Some((a, b)) = shapes {
                context.check()?;
                let (left, right, target) = (tile(left, i, k), tile(right, k, j), target.rb_mut());
                triangular::matmul(target, shape, accumulate, left, a, right, b, scale, Par::Seq);
                accumulate = Accum::Add;
            }
        }
        if accumulate == Accum::Replace {
            target.fill(0.0);
        }
        Ok(())
    })
}

/// Subtracts `factor · factorᵀ` from the lower triangle of `target`.
pub fn subtract_gram(
    context: Context,
    target: MatMut<'_, f64>,
    factor: MatRef<'_, f64>,
) -> Result<()> {
    let (left, right) = ((factor, Rectangular), (factor.transpose(), Rectangular));
    product(context, (target, TriangularLower), Accum::Add, -1.0, left, right)
}

/// Where to halve a triangle of `n` rows.
fn middle(n: usize) -> usize {
    (n / 2).next_multiple_of(if n > 2 * TILE { TILE } else { 24 })
}

/// Multiplies `values` by the inverse of the lower triangular `factor`.
pub fn solve_lower(
    context: Context,
    factor: MatRef<'_, f64>,
    values: MatMut<'_, f64>,
) -> Result<()> {
    let n = factor.nrows();
    if n <= PANEL {
        return context.for_each(column_runs(values, TILE).into_iter(), |run| {
            solve_lower_triangular_in_place(factor, run, Par::Seq);
            Ok(())
        });
    }
    let (first, _, below, second) = factor.split_at(middle(n), middle(n));
    let (mut top, mut bottom) = values.split_at_row_mut(middle(n));
    solve_lower(context, first, top.rb_mut())?;
    let (left, right) = ((below, Rectangular), (top.rb(), Rectangular));
    product(context, (bottom.rb_mut(), Rectangular), Accum::Add, -1.0, left, right)?;
    solve_lower(context, second, bottom)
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
pub fn eliminate(context: Context, matrix: MatMut<'_, f64>, count: usize) -> Result<bool> {
    let n = matrix.nrows();
    if count == 0 {
        return Ok(true);
    }
    if count == n && n <= PANEL {
        let mut scratch =
            MemBuffer::new(cholesky_in_place_scratch::<f64>(n, Par::Seq, Default::default()));
        let stack = MemStack::new(&mut scratch);
        let outcome =
            cholesky_in_place(matrix, Default::default(), Par::Seq, stack, Default::default());
        return Ok(outcome.is_ok());
    }
    let split = if count < n { count } else { middle(n) };
    let (mut first, _, mut below, mut second) = matrix.split_at_mut(split, split);
    if !eliminate(context, first.rb_mut(), split)? {
        return Ok(false);
    }
    solve_lower(context, first.rb(), below.rb_mut().transpose_mut())?;
    subtract_gram(context, second.rb_mut(), below.rb())?;
    eliminate(context, second, count - split)
}

/// Inverts a lower triangle in place. What lies above it is scratch.
pub fn invert_lower(context: Context, mut matrix: MatMut<'_, f64>) -> Result<()> {
    let n = matrix.nrows();
    if n <= PANEL {
        let factor = matrix.to_owned();
        invert_lower_triangular(matrix.rb_mut(), factor.as_ref(), Par::Seq);
        return Ok(());
    }
    let (mut first, above, below, mut second) = matrix.split_at_mut(middle(n), middle(n));
    invert_lower(context, first.rb_mut())?;
    invert_lower(context, second.rb_mut())?;
    let mut partial = above.transpose_mut();
    let (left, right) = ((below.rb(), Rectangular), (first.rb(), TriangularLower));
    product(context, (partial.rb_mut(), Rectangular), Accum::Replace, 1.0, left, right)?;
    let (left, right) = ((second.rb(), TriangularLower), (partial.rb(), Rectangular));
    product(context, (below, Rectangular), Accum::Replace, -1.0, left, right)
}

/// Sets the lower triangle of `target` to `lowerᵀ · lower`.
pub fn gram_of_lower(
    context: Context,
    target: MatMut<'_, f64>,
    lower: MatRef<'_, f64>,
) -> Result<()> {
    let (left, right) = ((lower.transpose(), TriangularUpper), (lower, TriangularLower));
    product(context, (target, TriangularLower), Accum::Replace, 1.0, left, right)
}

/// The diagonal of (L Lᵀ)⁻¹ for the lower triangular `factor` L, each entry times its `scale`².
pub fn inverse_diagonal(
    context: Context,
    factor: MatRef<'_, f64>,
    scales: &[f64],
) -> Result<Vec<f64>> {
    let mut inverse = Matrix::zeros(factor.nrows(), factor.ncols())?;
    inverse.view_mut().copy_from_triangular_lower(factor);
    invert_lower(context, inverse.view_mut())?;
    let sum = |(j, scale): (usize, &f64)| {
        inverse.column(j)[j..].iter().map(|x| (x * scale).powi(2)).sum()
    };
    Ok(scales.iter().enumerate().map(sum).collect())
}
