//! Passes over one large square matrix that pair each entry with its mirror image.
//!
//! Row `i` of the matrix starts at `values[i * stride]`.

use super::*;

/// The corners of 8 x 8 blocks that cover the diagonal and all to its right, in an order that suits
/// the cache. The last ones overlap their neighbours.
#[inline(always)]
fn for_blocks(n: usize, mut visit: impl FnMut(usize, usize)) {
    const PATCH: usize = 8;
    let (count, start) = (n.div_ceil(LANES), |block: usize| (block * LANES).min(n - LANES));
    for top in (0..count).step_by(PATCH) {
        for left in (top..count).step_by(PATCH) {
            for row in top..count.min(top + PATCH) {
                for column in left.max(row)..count.min(left + PATCH) {
                    visit(start(row), start(column));
                }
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

/// Copies what lies right of the diagonal to its mirror image.
pub fn mirror_upper(values: &mut [f64], n: usize, stride: usize) {
    if n < LANES {
        return upper_entries(n).for_each(|(i, j)| values[j * stride + i] = values[i * stride + j]);
    }
    with_simd!(simd => for_blocks(n, #[inline(always)] |row, column| {
        let mut columns = transpose(block(simd, &values[row * stride + column..], stride));
        let lower = &mut values[column * stride + row..];
        if column < row + LANES {
            let old = block(simd, lower, stride);
            unrolled!(k => columns[k] = lanes_from(simd, column + k - row).select(old[k], columns[k]));
        }
        unrolled!(k => columns[k].store_slice(&mut lower[k * stride..k * stride + LANES]));
    }));
}

/// Copies what lies left of the diagonal in some `rows`, from a multiple of 8 on, to its mirror image.
pub fn mirror_rows(values: &mut [f64], rows: std::ops::Range<usize>, stride: usize) {
    let whole = rows.end - rows.end % LANES;
    with_simd!(simd => for column in (0..whole).step_by(LANES) {
        for row in (rows.start.max(column + LANES)..whole).step_by(LANES) {
            let columns = transpose(block(simd, &values[row * stride + column..], stride));
            for index in 0..LANES {
                columns[index].store_slice(&mut values[(column + index) * stride + row..][..LANES]);
            }
        }
    });
    for row in rows {
        let first = if row < whole { row - row % LANES } else { 0 };
        (first..row)
            .for_each(|column| values[column * stride + row] = values[row * stride + column]);
    }
}

/// Whether the matrix is finite and exactly symmetric.
#[inline]
pub fn is_symmetric(values: &[f64], n: usize, stride: usize) -> bool {
    match n {
        ..LANES => {
            upper_entries(n).all(|(i, j)| values[i * stride + j] - values[j * stride + i] == 0.0)
        }
        _ => with_simd!(simd => blocks_agree(simd, values, n, stride)),
    }
}

#[simd]
fn blocks_agree<S: Simd>(simd: S, values: &[f64], n: usize, stride: usize) -> bool {
    let mut differences = [Words::splat(simd, 0); 2];
    for_blocks(
        n,
        #[inline(always)]
        |row, column| {
            let upper = transpose(block(simd, &values[row * stride + column..], stride));
            let lower = block(simd, &values[column * stride + row..], stride);
            unrolled!(k => differences[k % 2] |= (upper[k] - lower[k]).to_bits());
        },
    );
    Lanes::from_bits(differences[0] | differences[1]).simd_eq(0.0).all_true()
}
