//! The leaves of the recursions in [`triangular`](super::triangular): triangles that fit the cache.
//!
//! faer takes these apart down to a few rows and reaches a fifth of its product's speed. Here a
//! band of eight columns is finished at once, a strip of rows at a time, in registers.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{ContiguousFwd, MatMut, MatRef};

use crate::simd::*;

/// A matrix whose columns are slices.
pub(super) type Columns<'a> = MatMut<'a, f64, usize, usize, ContiguousFwd, isize>;

/// The rows of a strip, where the registers allow. Others have eight.
pub(super) const HEIGHT: usize = 3 * LANES;

/// Multiplies `x`, which has at least eight rows, by the inverse of the transpose of the lower
/// triangular `factor`, from the right.
#[simd]
pub(super) fn divide<S: Simd>(simd: S, mut x: Columns, factor: MatRef<f64>) {
    // The odd columns come first, where there is least to subtract from them.
    let (n, odd) = (factor.nrows(), factor.nrows() % LANES);
    for j in 0..odd {
        finish_band::<S, 1>(simd, x.rb_mut(), factor.submatrix(j, 0, 1, j + 1));
    }
    for j in (odd..n).step_by(LANES) {
        finish_band::<S, LANES>(simd, x.rb_mut(), factor.submatrix(j, 0, LANES, j + LANES));
    }
}

/// Replaces a lower triangle by its Cholesky factor. Returns false at a pivot that is not positive.
#[simd]
pub(super) fn factorize<S: Simd>(simd: S, mut matrix: Columns) -> bool {
    let (n, odd) = (matrix.nrows(), matrix.nrows() % LANES);
    let (mut corner, below) = matrix.rb_mut().subcols_mut(0, odd).split_at_row_mut(odd);
    let mut columns = [splat(simd, 0.0); LANES];
    for j in 0..odd {
        (j..odd).for_each(|i| columns[j][i] = corner[(i, j)]);
    }
    if !factorize_corner(simd, &mut columns, odd) {
        return false;
    }
    for j in 0..odd {
        (j..odd).for_each(|i| corner[(i, j)] = columns[j][i]);
    }
    if n > odd {
        divide(simd, below, corner.rb().as_dyn_stride());
    }
    for j in (odd..n).step_by(LANES) {
        let band = matrix.rb_mut().submatrix_mut(j, 0, n - j, j + LANES);
        let (mut rows, below) = band.split_at_row_mut(LANES);
        let rests = remainders::<S, LANES, 1>(simd, &rows, 0, rows.rb().as_dyn_stride());
        let mut columns = [splat(simd, 0.0); LANES];
        unrolled!(c => columns[c] = rests[c][0]);
        if !factorize_corner(simd, &mut columns, LANES) {
            return false;
        }
        unrolled!(c => store_from(&mut rows, (0, c), j + c, [columns[c]]));
        finish_band::<S, LANES>(simd, below, rows.rb().as_dyn_stride());
    }
    true
}

/// Factorises the first `size` of eight columns. What lies above the diagonal becomes rubbish.
#[inline(always)]
fn factorize_corner<S: Simd>(simd: S, columns: &mut [Lanes<S>; LANES], size: usize) -> bool {
    let mut definite = true;
    unrolled!(c => if c < size {
        // The next pivot waits only for a quotient, while the root is taken beside it.
        let (column, pivot) = (columns[c], columns[c][c]);
        let (unit, root) = (column * pivot.recip(), pivot.sqrt());
        unrolled!(k => if k > c { columns[k] = (-unit).mul_add(column[k], columns[k]) });
        columns[c] = lanes_from(simd, c + 1).select(column * root.recip(), splat(simd, root));
        definite &= (f64::MIN_POSITIVE..f64::INFINITY).contains(&pivot);
    });
    definite
}

/// Finishes the `C` columns of `x` that meet the diagonal in these `C` `rows` of the factor.
#[inline(always)]
fn finish_band<S: Simd, const C: usize>(simd: S, mut x: Columns, rows: MatRef<f64>) {
    let (count, j) = (x.nrows(), rows.ncols() - C);
    let mut corner = [[0.0; C]; C];
    unrolled!(c => unrolled!(k => if c < C && k <= c {
        corner[c][k] = if k < c { -rows[(c, j + k)] } else { rows[(c, j + k)].recip() };
    }));
    let mut top = 0;
    while shapes::STRIP_VECTORS.of::<S>() * LANES == HEIGHT && top + HEIGHT <= count {
        finish_strip::<S, C, { HEIGHT / LANES }>(simd, &mut x, (top, 0), rows, &corner);
        top += HEIGHT;
    }
    while top < count {
        // The last rows overlap others that are finished.
        let start = top.min(count - LANES);
        finish_strip::<S, C, 1>(simd, &mut x, (start, top - start), rows, &corner);
        top += LANES;
    }
}

#[inline(always)]
fn finish_strip<S: Simd, const C: usize, const G: usize>(
    simd: S,
    x: &mut Columns,
    (top, finished): (usize, usize),
    rows: MatRef<f64>,
    corner: &[[f64; C]; C],
) {
    let (j, mut rests) = (rows.ncols() - C, remainders::<S, C, G>(simd, x, top, rows));
    unrolled!(c => if c < C {
        for g in 0..G {
            let mut rest = rests[c][g];
            unrolled!(k => if k < c { rest = rests[k][g].mul_add(corner[c][k], rest) });
            rests[c][g] = rest * corner[c][c];
        }
        store_from(x, (top, finished), j + c, rests[c]);
    });
}

/// `G` vectors of rows of a band of `x`, less what the columns before it explain.
///
/// Subtracting term by term lets rounding errors shrink with the remainder, as a sum would not.
#[inline(always)]
fn remainders<S: Simd, const C: usize, const G: usize>(
    simd: S,
    x: &Columns,
    top: usize,
    rows: MatRef<f64>,
) -> [[Lanes<S>; G]; C] {
    let (mut sums, depth) = ([[splat(simd, 0.0); G]; C], rows.ncols() - C);
    let (strip, rows) =
        (x.rb().submatrix(top, 0, G * LANES, depth), rows.submatrix(0, 0, C, depth));
    unrolled!(c => if c < C { sums[c] = load(simd, x, top, depth + c) });
    // Narrow registers hold half of the sums at a time.
    let width = shapes::COLUMNS_TOGETHER.of::<S>();
    unrolled!(first in 0 4 => if first < C && first.is_multiple_of(width) {
        for k in 0..depth {
            let entries = strip.col(k).as_slice();
            unrolled!(c => if c < C && (first..first + width).contains(&c) {
                for g in 0..G {
                    let vector = Lanes::from_slice(simd, &entries[g * LANES..][..LANES]);
                    sums[c][g] = (-vector).mul_add(rows[(c, k)], sums[c][g]);
                }
            });
        }
    });
    sums
}

#[inline(always)]
fn load<S: Simd, const G: usize>(simd: S, x: &Columns, top: usize, j: usize) -> [Lanes<S>; G] {
    let (entries, mut vectors) =
        (&x.rb().col(j).as_slice()[top..top + G * LANES], [splat(simd, 0.0); G]);
    for g in 0..G {
        vectors[g] = Lanes::from_slice(simd, &entries[g * LANES..][..LANES]);
    }
    vectors
}

/// Stores `vectors` in column `j` from row `top` on, all but the first `skipped` lanes.
#[inline(always)]
fn store_from<S: Simd, const G: usize>(
    x: &mut Columns,
    (top, skipped): (usize, usize),
    j: usize,
    mut vectors: [Lanes<S>; G],
) {
    let simd = vectors[0].simd;
    if skipped > 0 {
        vectors[0] = lanes_from(simd, skipped).select(vectors[0], load::<S, 1>(simd, x, top, j)[0]);
    }
    let entries = &mut x.rb_mut().col_mut(j).as_slice_mut()[top..top + G * LANES];
    for g in 0..G {
        vectors[g].store_slice(&mut entries[g * LANES..][..LANES]);
    }
}
