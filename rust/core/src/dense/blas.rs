//! Large matrices on faer. The work is cut into fixed tiles, each done on one thread, so that it
//! can be interrupted and its bits do not depend on the thread count.

use Structure::{Rectangular, TriangularLower, TriangularUpper};
use faer::Par;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
pub use faer::linalg::matmul::triangular::BlockStructure as Structure;
use faer::linalg::matmul::{matmul, triangular};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
pub use faer::reborrow::{Reborrow, ReborrowMut};
pub use faer::{Accum, MatMut, MatRef};

use crate::simd::*;
use crate::{Context, Result};

/// The side of the tiles of a product.
const TILE: usize = 480;
/// The largest triangle that faer solves with in one call.
const PANEL: usize = 96;
/// The width of the strips of a triangular product, which is the height of faer's kernel.
const BAND: usize = 48;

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
            self.values = zeros(len)?;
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
    target: (MatMut<'_, f64>, Structure),
    accumulate: Accum,
    scale: f64,
    left: Operand,
    right: Operand,
) -> Result<()> {
    by_tiles(context, target, accumulate, left, right, |target, accumulate, left, right| {
        tile_product(target, accumulate, scale, left, right);
    })
}

fn tile_product(
    (mut target, shape): (MatMut<'_, f64>, Structure),
    accumulate: Accum,
    scale: f64,
    (left, a): Operand,
    (right, b): Operand,
) {
    let rows = target.nrows();
    if (a, b) != (Rectangular, Rectangular)
        || !matches!(shape, Rectangular | TriangularLower)
        || rows <= 4 * BAND
        || target.row_stride() != 1
    {
        return triangular::matmul(target, shape, accumulate, left, a, right, b, scale, Par::Seq);
    }
    // faer's own cuts leave its kernel a short last strip; these do not.
    for top in (0..rows).step_by(2 * BAND) {
        let strip = top..rows.min(top + 2 * BAND);
        let (left, split) =
            (left.get(strip.clone(), ..), if shape == Rectangular { target.ncols() } else { top });
        matmul(
            target.rb_mut().get_mut(strip.clone(), ..split),
            accumulate,
            left,
            right.get(.., ..split),
            scale,
            Par::Seq,
        );
        if shape == TriangularLower {
            let (corner, right) =
                (target.rb_mut().get_mut(strip.clone(), strip.clone()), right.get(.., strip));
            triangular::matmul(corner, shape, accumulate, left, a, right, b, scale, Par::Seq);
        }
    }
}

/// Sets the given part of `target` to `scale · left · right`, for triangles with a [`clear_band`].
///
/// The zeros let whole strips go to the general product, which is much faster than recursing to
/// small triangles. Entries of `target` in that band are overwritten with those of the product.
pub fn banded_product(
    context: Context,
    target: (MatMut<'_, f64>, Structure),
    scale: f64,
    left: Operand,
    right: Operand,
) -> Result<()> {
    by_tiles(
        context,
        target,
        Accum::Replace,
        left,
        right,
        |(mut target, shape), accumulate, (left, a), (right, b)| {
            let (rows, columns, depth) = (target.nrows(), target.ncols(), left.ncols());
            if (a, b) == (Rectangular, Rectangular) {
                return tile_product((target, shape), accumulate, scale, (left, a), (right, b));
            }
            let height = if (shape, a) == (Rectangular, Rectangular) { 2 * BAND } else { BAND };
            for top in (0..rows).step_by(height) {
                let bottom = rows.min(top + height);
                // The terms that can be nonzero in the strip of columns that starts at `first`.
                let terms = |first: usize| {
                    let from =
                        (top * usize::from(a.is_upper())).max(first * usize::from(b.is_lower()));
                    let to = if a.is_lower() { bottom } else { depth };
                    from..to.min(if b.is_upper() { first + BAND } else { depth }).max(from)
                };
                let (mut first, end) = (0, if shape.is_lower() { bottom } else { columns });
                while first < end {
                    let last = (first..end)
                        .step_by(BAND)
                        .find(|&next| terms(next) != terms(first))
                        .unwrap_or(end);
                    let (left, right) =
                        (left.get(top..bottom, terms(first)), right.get(terms(first), first..last));
                    matmul(
                        target.rb_mut().get_mut(top..bottom, first..last),
                        accumulate,
                        left,
                        right,
                        scale,
                        Par::Seq,
                    );
                    first = last;
                }
            }
        },
    )
}

/// Zeroes the entries just above the diagonal that [`banded_product`] reads.
pub fn clear_band(mut lower: MatMut<'_, f64>) {
    for j in 0..lower.ncols() {
        lower.rb_mut().col_mut(j).get_mut(j.saturating_sub(BAND)..j).fill(0.0);
    }
}

fn by_tiles(
    context: Context,
    (target, shape): (MatMut<'_, f64>, Structure),
    accumulate: Accum,
    (left, left_shape): Operand,
    (right, right_shape): Operand,
    kernel: impl Fn((MatMut<'_, f64>, Structure), Accum, Operand, Operand) + Sync,
) -> Result<()> {
    let depth = left.ncols();
    if depth == 0 || target.nrows().max(target.ncols()).max(depth) <= TILE {
        kernel((target, shape), accumulate, (left, left_shape), (right, right_shape));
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
                kernel(
                    (target.rb_mut(), shape),
                    accumulate,
                    (tile(left, i, k), a),
                    (tile(right, k, j), b),
                );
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
    (n / 2).next_multiple_of(if n > 2 * TILE {
        TILE
    } else if n > PANEL {
        BAND
    } else {
        8
    })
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
    if count == n && n <= 32 {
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

/// Inverts a lower triangle in place, and gives it a [`clear_band`]. The rest above is scratch.
pub fn invert_lower(context: Context, mut matrix: MatMut<'_, f64>) -> Result<()> {
    let n = matrix.nrows();
    if n <= BAND {
        let factor = matrix.to_owned();
        invert_lower_triangular(matrix.rb_mut(), factor.as_ref(), Par::Seq);
        clear_band(matrix);
        return Ok(());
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

/// Sets the lower triangle of `target` to `lowerᵀ · lower`, for a triangle with a [`clear_band`].
pub fn gram_of_lower(
    context: Context,
    target: MatMut<'_, f64>,
    lower: MatRef<'_, f64>,
) -> Result<()> {
    let (left, right) = ((lower.transpose(), TriangularUpper), (lower, TriangularLower));
    banded_product(context, (target, TriangularLower), 1.0, left, right)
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

/// The inner product of two slices of one length.
#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    if a.is_empty() {
        return rest;
    }
    let (mut sum, mut other) = (splat(simd, 0.0), splat(simd, 0.0));
    for (a, b) in a.iter().zip(b) {
        (sum, other) = (other, Lanes::from_slice(simd, a).mul_add(Lanes::from_slice(simd, b), sum));
    }
    (sum + other).reduce_sum() + rest
}

/// Adds `weight` times `other` to `sum`, as far as the shorter goes.
#[inline(always)]
pub fn add_multiple<S: Simd>(simd: S, sum: &mut [f64], weight: f64, other: &[f64]) {
    let len = sum.len().min(other.len());
    let ((sum, sum_rest), (other, other_rest)) =
        (sum[..len].as_chunks_mut::<LANES>(), other[..len].as_chunks::<LANES>());
    for (sum, other) in sum.iter_mut().zip(other) {
        Lanes::from_slice(simd, other)
            .mul_add(weight, Lanes::from_slice(simd, sum))
            .store_slice(sum);
    }
    sum_rest.iter_mut().zip(other_rest).for_each(|(sum, other)| *sum += weight * other);
}
