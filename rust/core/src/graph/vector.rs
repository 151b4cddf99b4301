//! Short loops over rows of `f64`.

use crate::dense::blas::Matrix;
use crate::simd::*;

/// The inner product of two slices of one length.
#[inline(always)]
pub(super) fn dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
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
pub(super) fn add_multiple<S: Simd>(simd: S, sum: &mut [f64], weight: f64, other: &[f64]) {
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

/// The largest magnitude, or NaN if there is one.
pub(super) fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    // The bits of magnitudes are in the order of their values, with NaN above infinity.
    f64::from_bits(values.into_iter().map(|value| value.abs().to_bits()).max().unwrap_or(0))
}

/// Sets `out` to the sum of the `chosen` columns of `matrix` times their `weights`.
#[simd]
pub(super) fn combine<S: Simd>(
    simd: S,
    matrix: &Matrix,
    chosen: &[u32],
    weights: &[f64],
    out: &mut [f64],
) {
    out.fill(0.0);
    let ((chosen, last_chosen), (weights, last_weights)) =
        (chosen.as_chunks::<4>(), weights.as_chunks::<4>());
    for (chosen, weights) in chosen.iter().zip(weights) {
        let (sums, rest) = out.as_chunks_mut::<LANES>();
        let columns = chosen.map(|k| matrix.column(k as usize).as_chunks::<LANES>());
        let whole = columns.map(|column| &column.0[..sums.len()]);
        for (at, sum) in sums.iter_mut().enumerate() {
            let mut total = Lanes::from_slice(simd, sum);
            for k in 0..4 {
                total = Lanes::from_slice(simd, &whole[k][at]).mul_add(weights[k], total);
            }
            total.store_slice(sum);
        }
        for (at, sum) in rest.iter_mut().enumerate() {
            *sum += (0..4).map(|k| weights[k] * columns[k].1[at]).sum::<f64>();
        }
    }
    for (&k, &weight) in last_chosen.iter().zip(last_weights) {
        add_multiple(simd, out, weight, matrix.column(k as usize));
    }
}
