//! Products of vectors.

use crate::simd::*;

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
