//! Passes over one large square matrix that pair each entry with its mirror image.
//!
//! Row `i` of the matrix starts at `values[i * stride]`.

use super::*;

/// The corners of the whole 8 x 8 blocks right of the diagonal, in an order that suits the cache.
#[inline(always)]
fn for_blocks(n: usize, mut visit: impl FnMut(usize, usize)) {
    const PATCH: usize = 8 * LANES;
    let whole = n - n % LANES;
    for top in (0..whole).step_by(PATCH) {
        for left in (top..whole).step_by(PATCH) {
            for row in (top..whole.min(top + PATCH)).step_by(LANES) {
                for column in (left.max(row + LANES)..whole.min(left + PATCH)).step_by(LANES) {
                    visit(row, column);
                }
            }
        }
    }
}

/// The entries on and right of the diagonal that those blocks leave out.
#[inline(always)]
fn for_remainder(n: usize, mut visit: impl FnMut(usize, usize)) {
    let whole = n - n % LANES;
    for column in 0..n {
        let first = if column < whole { column - column % LANES } else { 0 };
        (first..column + 1).for_each(|row| visit(row, column));
    }
}

#[inline(always)]
fn block<S: Simd>(simd: S, values: &[f64], stride: usize) -> [Lanes<S>; LANES] {
    let mut rows = [splat(simd, 0.0); LANES];
    for row in 0..LANES {
        rows[row] = Lanes::from_slice(simd, &values[row * stride..][..LANES]);
    }
    rows
}

/// Copies what lies right of the diagonal to its mirror image.
pub fn mirror_upper(values: &mut [f64], n: usize, stride: usize) {
    with_simd!(simd => for_blocks(n, #[inline(always)] |row, column| {
        let columns = transpose(block(simd, &values[row * stride + column..], stride));
        for index in 0..LANES {
            columns[index].store_slice(&mut values[(column + index) * stride + row..][..LANES]);
        }
    }));
    for_remainder(n, |row, column| values[column * stride + row] = values[row * stride + column]);
}

/// Whether the matrix is finite and exactly symmetric.
pub fn is_symmetric(values: &[f64], n: usize, stride: usize) -> bool {
    let in_blocks = || {
        with_simd!(simd => {
            let mut differences = splat(simd, 0.0);
            for_blocks(n, #[inline(always)] |row, column| {
                let upper = transpose(block(simd, &values[row * stride + column..], stride));
                let lower = block(simd, &values[column * stride + row..], stride);
                for index in 0..LANES {
                    differences += (upper[index] - lower[index]).abs();
                }
            });
            differences.reduce_sum()
        })
    };
    let mut total = if n < 2 * LANES { 0.0 } else { in_blocks() };
    for_remainder(n, |row, column| {
        total += (values[row * stride + column] - values[column * stride + row]).abs();
    });
    total == 0.0
}
