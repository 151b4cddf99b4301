//! Products of matrices and triangles.

use faer::Par;
use faer::linalg::matmul::{matmul, triangular};

use super::Structure::{self, Rectangular, TriangularLower, TriangularUpper};
use super::{Accum, MatMut, MatRef, ReborrowMut};
use crate::{Context, Result};

/// The side of the tiles of a product.
pub(super) const TILE: usize = 480;
/// The width of the strips of a triangular product, which is the height of faer's kernel.
pub(super) const BAND: usize = 48;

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
    if [shape, a, b] == [Rectangular; 3] && target.row_stride() != 1 && target.col_stride() == 1 {
        let (left, right) = ((right.transpose(), b), (left.transpose(), a));
        return tile_product((target.transpose_mut(), shape), accumulate, scale, left, right);
    }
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
            // Small triangles lose more to the zeros of wide strips than they gain.
            let band = if depth <= 4 * BAND { BAND / 2 } else { BAND };
            let height = if (shape, a) == (Rectangular, Rectangular) { 2 * BAND } else { band };
            for top in (0..rows).step_by(height) {
                let bottom = rows.min(top + height);
                // The terms that can be nonzero in the strip of columns that starts at `first`.
                let terms = |first: usize| {
                    let from =
                        (top * usize::from(a.is_upper())).max(first * usize::from(b.is_lower()));
                    let to = if a.is_lower() { bottom } else { depth };
                    from..to.min(if b.is_upper() { first + band } else { depth }).max(from)
                };
                let (mut first, end) = (0, if shape.is_lower() { bottom } else { columns });
                while first < end {
                    let last = (first..end)
                        .step_by(band)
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

/// Sets the lower triangle of `target` to `lowerᵀ · lower`, for a triangle with a [`clear_band`].
pub fn gram_of_lower(
    context: Context,
    target: MatMut<'_, f64>,
    lower: MatRef<'_, f64>,
) -> Result<()> {
    let (left, right) = ((lower.transpose(), TriangularUpper), (lower, TriangularLower));
    banded_product(context, (target, TriangularLower), 1.0, left, right)
}
