//! Products of a matrix with eight vectors, one in each lane.
//!
//! A general routine would spend longer on packing the matrix than on multiplying it. Each
//! product also fetches `next`: for each column, the memory that it will hold after this panel.

use crate::dense::blas::Matrix;
use crate::simd::*;

/// Adds `matrix` times `input` to `out`; or its transpose times `input`, if `transposed`.
#[simd]
pub(super) fn add_product<S: Simd>(
    simd: S,
    (matrix, transposed): (&Matrix, bool),
    input: &[[f64; LANES]],
    out: &mut [[f64; LANES]],
    next: (&[f64], usize),
) {
    match is_wide::<S>() {
        true => by_groups::<S, 8>(simd, (matrix, transposed), input, out, next),
        false => by_groups::<S, 4>(simd, (matrix, transposed), input, out, next),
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
        let ahead = |i: usize| (first + i % R) * stride + i / R * R * usize::from(stride > 0);
        let mut held = [zero; R];
        if transposed {
            for (i, &entry) in input[..rows].iter().enumerate() {
                prefetch(next, ahead(i));
                let entry = Lanes::load_array(simd, entry);
                for r in 0..R {
                    held[r] = entry.mul_add(columns[r][i], held[r]);
                }
            }
            for (total, sum) in out[first..count].iter_mut().zip(held) {
                *total = (Lanes::load_array(simd, *total) + sum).to_array();
            }
        } else {
            for (weight, &entry) in held.iter_mut().zip(&input[first..count]) {
                *weight = Lanes::load_array(simd, entry);
            }
            for (i, total) in out[..rows].iter_mut().enumerate() {
                prefetch(next, ahead(i));
                let mut sum = Lanes::load_array(simd, *total);
                for r in 0..R {
                    sum = held[r].mul_add(columns[r][i], sum);
                }
                *total = sum.to_array();
            }
        }
    }
}
