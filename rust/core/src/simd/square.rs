//! Passes over one large square matrix that pair each entry with its mirror image.
//!
//! Row `i` of the matrix starts at `values[i * stride]`.

use std::ops::Range;

use super::*;

/// How many rows a band has, so that it and its mirror image stay in the cache.
pub const BAND_OF_ROWS: usize = 4 * LANES;

/// How many rows ahead the mirror image is asked for. The hardware does not foresee such strides.
const AHEAD: usize = 2 * LANES;

/// Where block number `block` of eight starts among `n`. The last overlaps its neighbour.
#[inline(always)]
pub fn block_start(block: usize, n: usize) -> usize {
    (block * LANES).min(n - LANES)
}

/// The corners of 8 x 8 blocks that cover `rows`, from the diagonal rightwards.
#[inline(always)]
pub fn for_blocks(n: usize, rows: Range<usize>, mut visit: impl FnMut(usize, usize)) {
    let count = n.div_ceil(LANES);
    let (first, end, height) = (rows.start / LANES, rows.end.div_ceil(LANES), BAND_OF_ROWS / LANES);
    for band in 0..(end - first).div_ceil(height) {
        let top = first + band * height;
        for column in top..count {
            for row in top..end.min(top + height).min(column + 1) {
                visit(block_start(row, n), block_start(column, n));
            }
        }
    }
}

/// The row and column of each entry on and right of the diagonal.
fn upper_entries(n: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..n).flat_map(move |row| (row..n).map(move |column| (row, column)))
}

/// The 8 x 8 block at the start of `values`.
#[inline(always)]
pub fn block<S: Simd>(simd: S, values: &[f64], stride: usize) -> [Lanes<S>; LANES] {
    let mut rows = [splat(simd, 0.0); LANES];
    unrolled!(row => rows[row] = Lanes::from_slice(simd, &values[row * stride..row * stride + LANES]));
    rows
}

/// Stores eight rows at the start of `values`.
#[inline(always)]
pub fn store_block<S: Simd>(rows: [Lanes<S>; LANES], values: &mut [f64], stride: usize) {
    unrolled!(row => rows[row].store_slice(&mut values[row * stride..row * stride + LANES]));
}

/// Copies a block to its mirror image: all of it, or across the diagonal only its `UPPER` or else
/// its lower part.
#[inline(always)]
fn mirror_block<S: Simd, const UPPER: bool>(
    simd: S,
    values: &mut [f64],
    stride: usize,
    (row, column): (usize, usize),
) {
    let mut columns = transpose(block(simd, &values[row * stride + column..], stride));
    let image = &mut values[column * stride + row..];
    if row.abs_diff(column) < LANES {
        let old = block(simd, image, stride);
        unrolled!(k => {
            let right = lanes_from(simd, (column + k).saturating_sub(row));
            columns[k] = if UPPER { right.select(old[k], columns[k]) } else { right.select(columns[k], old[k]) };
        });
    }
    store_block(columns, image, stride);
}

/// Copies what lies right of the diagonal to its mirror image.
pub fn mirror_upper(values: &mut [f64], n: usize, stride: usize) {
    if n < LANES {
        return upper_entries(n).for_each(|(i, j)| values[j * stride + i] = values[i * stride + j]);
    }
    with_simd!(simd => for_blocks(n, 0..n, #[inline(always)] |row, column| {
        unrolled!(k => prefetch(values, (column + AHEAD + k) * stride + row));
        mirror_block::<_, true>(simd, values, stride, (row, column));
    }));
}

/// Copies what lies left of the diagonal in some `rows` to its mirror image. It may do so for the
/// few rows before them as well.
pub fn mirror_rows(values: &mut [f64], rows: Range<usize>, stride: usize) {
    let n = rows.end;
    if n < LANES {
        return upper_entries(n).for_each(|(i, j)| values[i * stride + j] = values[j * stride + i]);
    }
    with_simd!(simd => for column in 0..n.div_ceil(LANES) {
        for row in column.max(rows.start / LANES)..n.div_ceil(LANES) {
            mirror_block::<_, false>(simd, values, stride, (block_start(row, n), block_start(column, n)));
        }
    });
}

/// Whether the matrix is finite and exactly symmetric.
#[inline]
pub fn is_symmetric(values: &[f64], n: usize, stride: usize) -> bool {
    // A matrix that is asymmetric by rounding shows it in the first rows.
    let first = if n > 4 * LANES { LANES } else { n };
    rows_are_symmetric(values, n, stride, 0..first)
        && (first == n || rows_are_symmetric(values, n, stride, first..n))
}

/// [`is_symmetric`] for at least the entries of `rows` from the diagonal rightwards.
#[inline]
pub fn rows_are_symmetric(values: &[f64], n: usize, stride: usize, rows: Range<usize>) -> bool {
    match n {
        ..LANES => {
            upper_entries(n).all(|(i, j)| values[i * stride + j] - values[j * stride + i] == 0.0)
        }
        _ => with_simd!(simd => blocks_agree(simd, values, (n, stride), rows)),
    }
}

#[simd]
fn blocks_agree<S: Simd>(
    simd: S,
    values: &[f64],
    (n, stride): (usize, usize),
    rows: Range<usize>,
) -> bool {
    let mut differences = [Words::splat(simd, 0); 2];
    for_blocks(
        n,
        rows,
        #[inline(always)]
        |row, column| {
            let upper = transpose(block(simd, &values[row * stride + column..], stride));
            let lower = block(simd, &values[column * stride + row..], stride);
            if n > 256 {
                unrolled!(k => prefetch(values, (column + AHEAD + k) * stride + row + LANES - 1));
            }
            unrolled!(k => differences[k % 2] |= (upper[k] - lower[k]).to_bits());
        },
    );
    Lanes::from_bits(differences[0] | differences[1]).simd_eq(0.0).all_true()
}
