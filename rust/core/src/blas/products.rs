//! Products of matrices and triangles.

use faer::Par;
use faer::linalg::matmul::{matmul, triangular};

use super::Structure::{self, Rectangular, TriangularLower, TriangularUpper};
use super::{Accum, MatMut, MatRef, ReborrowMut, packing};
use crate::{Context, Result};

/// The side of the tiles of a product.
pub(super) const TILE: usize = 480;
/// The width of the strips of a triangular product, which is the height of faer's kernel.
pub(super) const BAND: usize = 48;
/// The rows of a task. faer's own cuts leave its kernel a short last strip; these do not.
pub(super) const STRIP: usize = 2 * BAND;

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

/// The same threads if there are enough multiplications to be worth waking them, else one.
pub(super) fn worth_sharing(context: Context, sizes: [usize; 3]) -> Context {
    match sizes.into_iter().fold(1, usize::saturating_mul) {
        ..20_000_000 => context.serial(),
        _ => context,
    }
}

/// Some rows of a tile of the target, with that tile's operands.
struct Strip<'a> {
    target: MatMut<'a, f64>,
    /// Where the rows start in the tile, and which part of the tile counts.
    top: usize,
    shape: Structure,
    accumulate: Accum,
    left: Operand<'a>,
    right: Operand<'a>,
}

/// Sets the given part of `target` to `scale · left · right`, or adds that to it.
pub fn product(
    context: Context,
    (target, shape): (MatMut<'_, f64>, Structure),
    accumulate: Accum,
    scale: f64,
    left: Operand,
    right: Operand,
) -> Result<()> {
    let general = (left.1, right.1) == (Rectangular, Rectangular);
    if general && shape == Rectangular && target.row_stride() != 1 && target.col_stride() == 1 {
        let (left, right) = ((right.0.transpose(), right.1), (left.0.transpose(), left.1));
        return product(context, (target.transpose_mut(), shape), accumulate, scale, left, right);
    }
    let operands = [left, right];
    if general
        && matches!(shape, Rectangular | TriangularLower)
        && target.row_stride() == 1
        && target.nrows() > 4 * BAND
    {
        by_strips(context, (target, shape), accumulate, operands, STRIP, |strip| {
            strip.general(scale)
        })
    } else {
        by_strips(context, (target, shape), accumulate, operands, TILE, |tile| {
            let Strip { target, shape, accumulate, left: (left, a), right: (right, b), .. } = tile;
            triangular::matmul(target, shape, accumulate, left, a, right, b, scale, Par::Seq);
        })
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
    by_strips(context, target, Accum::Replace, [left, right], STRIP, |strip| {
        match (strip.left.1, strip.right.1) {
            (Rectangular, Rectangular) => strip.general(scale),
            _ => strip.banded(scale),
        }
    })
}

impl Strip<'_> {
    /// For whole operands, and a target that is whole or lower triangular.
    fn general(self, scale: f64) {
        let Self { target, top, shape, accumulate, left: (left, a), right: (right, b) } = self;
        let (height, split) = (target.nrows(), if shape.is_lower() { top } else { target.ncols() });
        let (left, (whole, rest)) = (left.subrows(top, height), target.split_at_col_mut(split));
        matmul(whole, accumulate, left, right.get(.., ..split), scale, Par::Seq);
        if shape.is_lower() {
            let (corner, right) = (rest.subcols_mut(0, height), right.subcols(top, height));
            triangular::matmul(corner, shape, accumulate, left, a, right, b, scale, Par::Seq);
        }
    }

    fn banded(self, scale: f64) {
        let Self { mut target, top: start, shape, accumulate, left: (left, a), right: (right, b) } =
            self;
        let (end, depth) = (start + target.nrows(), left.ncols());
        // Wider bands lose more to their zeros than they gain.
        let band = BAND / 2;
        let height = if (shape, a) == (Rectangular, Rectangular) { STRIP } else { band };
        for top in (start..end).step_by(height) {
            let bottom = end.min(top + height);
            // The terms that can be nonzero in the band of columns that starts at `first`.
            let terms = |first: usize| {
                let from = (top * usize::from(a.is_upper())).max(first * usize::from(b.is_lower()));
                let to = if a.is_lower() { bottom } else { depth };
                from..to.min(if b.is_upper() { first + band } else { depth }).max(from)
            };
            let (mut first, columns) = (0, if shape.is_lower() { bottom } else { target.ncols() });
            while first < columns {
                let differs = |&next: &usize| terms(next) != terms(first);
                let last = (first..columns).step_by(band).find(differs).unwrap_or(columns);
                let part = target.rb_mut().get_mut(top - start..bottom - start, first..last);
                let (left, right) =
                    (left.get(top..bottom, terms(first)), right.get(terms(first), first..last));
                matmul(part, accumulate, left, right, scale, Par::Seq);
                first = last;
            }
        }
    }
}

/// Zeroes the entries just above the diagonal that [`banded_product`] reads.
pub fn clear_band(mut lower: MatMut<'_, f64>) {
    for j in 0..lower.ncols() {
        lower.rb_mut().col_mut(j).get_mut(j.saturating_sub(BAND)..j).fill(0.0);
    }
}

/// Cuts each tile of the target into strips of `height` rows, and makes each a task.
fn by_strips(
    context: Context,
    (target, shape): (MatMut<'_, f64>, Structure),
    accumulate: Accum,
    [left, right]: [Operand; 2],
    height: usize,
    kernel: impl Fn(Strip) + Sync,
) -> Result<()> {
    let (rows, columns, depth) = (target.nrows(), target.ncols(), left.0.ncols());
    let reserve = || match [shape, left.1, right.1] == [Rectangular; 3] {
        true => packing::reserve_for([rows, columns, depth]),
        false => packing::reserve(),
    };
    if rows <= height && columns.max(depth) <= TILE {
        reserve()?;
        kernel(Strip { target, top: 0, shape, accumulate, left, right });
        return Ok(());
    }
    let mut strips = Vec::new();
    for (j, run) in column_runs(target, TILE).into_iter().enumerate() {
        for (number, strip) in column_runs(run.transpose_mut(), height).into_iter().enumerate() {
            let (i, top) = (number * height / TILE, number * height % TILE);
            strips.extend(
                structure_at(shape, i, j).map(|shape| (i, j, top, strip.transpose_mut(), shape)),
            );
        }
    }
    let context = worth_sharing(context, [rows, columns, depth]);
    context.for_each(strips.into_iter(), |(i, j, top, mut target, shape)| {
        reserve()?;
        let mut accumulate = accumulate;
        for k in 0..depth.div_ceil(TILE).max(1) {
            if let Some((a, b)) = structure_at(left.1, i, k).zip(structure_at(right.1, k, j)) {
                if k > 0 {
                    context.check()?;
                }
                let (left, right) = ((tile(left.0, i, k), a), (tile(right.0, k, j), b));
                kernel(Strip { target: target.rb_mut(), top, shape, accumulate, left, right });
                accumulate = Accum::Add;
            }
        }
        if accumulate == Accum::Replace {
            target.fill(0.0);
        }
        Ok(())
    })
}

/// [`product`] of whole matrices.
pub fn multiply(
    context: Context,
    (target, accumulate): (MatMut<f64>, Accum),
    scale: f64,
    left: MatRef<f64>,
    right: MatRef<f64>,
) -> Result<()> {
    let (left, right) = ((left, Rectangular), (right, Rectangular));
    product(context, (target, Rectangular), accumulate, scale, left, right)
}

/// Sets the lower triangle of `target` to `scale · factor · factorᵀ`, or adds that to it.
pub fn gram(
    context: Context,
    (target, accumulate): (MatMut<f64>, Accum),
    scale: f64,
    factor: MatRef<f64>,
) -> Result<()> {
    let (left, right) = ((factor, Rectangular), (factor.transpose(), Rectangular));
    product(context, (target, TriangularLower), accumulate, scale, left, right)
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
