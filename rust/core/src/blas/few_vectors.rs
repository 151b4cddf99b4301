//! Products of a matrix with a few vectors, one in each lane.
//!
//! A general routine would spend longer on packing the matrix than on multiplying it.

use super::Matrix;
use crate::simd::*;

/// Adds `matrix` times `input` to `out`; or its transpose times `input`, if `transposed`.
///
/// It also fetches `next`: for each column, the memory that it will hold after this panel.
#[simd]
pub(crate) fn add_product<S: Simd>(
    simd: S,
    (matrix, transposed): (&Matrix, bool),
    input: &[[f64; LANES]],
    out: &mut [[f64; LANES]],
    next: (&[f64], usize),
) {
    match const { shapes::COLUMNS_TOGETHER.of::<S>() } {
        8 => by_groups::<S, 8>(simd, (matrix, transposed), input, out, next),
        _ => by_groups::<S, 4>(simd, (matrix, transposed), input, out, next),
    }
}

/// `R` columns at a time. A group that runs past the end repeats the last column.
#[inline(always)]
fn by_groups<S: Simd, const R: usize>(
    simd: S,
    (matrix, transposed): (&Matrix, bool),
    input: &[[f64; LANES]],
    out: &mut [[f64; LANES]],
    (next, stride): (&[f64], usize),
) {
    let ((rows, count), zero) = (matrix.view().shape(), splat(simd, 0.0));
    let stride = if next.is_empty() { 0 } else { stride };
    for first in (0..count).step_by(R) {
        let mut columns = [&[][..]; R];
        for (r, column) in columns.iter_mut().enumerate() {
            *column = &matrix.column((first + r).min(count - 1))[..rows];
        }
        let fetch = |i: usize| {
            prefetch(next, (first + i % R) * stride + i / R * R * usize::from(stride > 0));
        };
        if transposed {
            let sums = inner_products::<S, R, 1>(simd, columns, input[..rows].as_chunks().0, fetch);
            for (total, [sum]) in out[first..count].iter_mut().zip(sums) {
                *total = (Lanes::load_array(simd, *total) + sum).to_array();
            }
        } else {
            let mut weights = [[zero]; R];
            for (weight, &entry) in weights.iter_mut().zip(&input[first..count]) {
                *weight = [Lanes::load_array(simd, entry)];
            }
            add_combinations(simd, columns, weights, out[..rows].as_chunks_mut().0, fetch);
        }
    }
}

/// Each of the `columns` times the vectors in each of `G` groups. `at_row` runs once for each row.
#[inline(always)]
pub(crate) fn inner_products<S: Simd, const R: usize, const G: usize>(
    simd: S,
    mut columns: [&[f64]; R],
    vectors: &[[[f64; LANES]; G]],
    at_row: impl Fn(usize),
) -> [[Lanes<S>; G]; R] {
    let mut sums = [[splat(simd, 0.0); G]; R];
    for r in 0..R {
        columns[r] = &columns[r][..vectors.len()];
    }
    for i in 0..vectors.len() {
        at_row(i);
        for r in 0..R {
            for g in 0..G {
                let entry = Lanes::load_array(simd, vectors[i][g]);
                sums[r][g] = entry.mul_add(columns[r][i], sums[r][g]);
            }
        }
    }
    sums
}

/// Adds the `columns`, with `weights` for each lane, to the vectors. `at_row` runs as above.
#[inline(always)]
pub(crate) fn add_combinations<S: Simd, const R: usize, const G: usize>(
    simd: S,
    mut columns: [&[f64]; R],
    weights: [[Lanes<S>; G]; R],
    vectors: &mut [[[f64; LANES]; G]],
    at_row: impl Fn(usize),
) {
    for r in 0..R {
        columns[r] = &columns[r][..vectors.len()];
    }
    for i in 0..vectors.len() {
        at_row(i);
        let mut sums = weights[0];
        for g in 0..G {
            sums[g] = Lanes::load_array(simd, vectors[i][g]);
        }
        for r in 0..R {
            for g in 0..G {
                sums[g] = weights[r][g].mul_add(columns[r][i], sums[g]);
            }
        }
        for g in 0..G {
            vectors[i][g] = sums[g].to_array();
        }
    }
}
