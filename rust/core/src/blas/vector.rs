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

/// The products of `vector` with the starts of the first eight `rows`, which are `step` apart.
/// If there are fewer, the last is repeated.
#[inline(always)]
pub fn dots<S: Simd>(simd: S, rows: &[f64], step: usize, vector: &[f64]) -> [f64; LANES] {
    let (mut starts, mut sums) = ([rows; LANES], [splat(simd, 0.0); LANES]);
    for r in 0..LANES {
        starts[r] = &rows[(r * step).min(rows.len() - step)..][..vector.len()];
    }
    let (chunks, rest) = vector.as_chunks::<LANES>();
    for (k, chunk) in chunks.iter().enumerate() {
        let chunk = Lanes::from_slice(simd, chunk);
        for r in 0..LANES {
            let entries = Lanes::from_slice(simd, &starts[r].as_chunks::<LANES>().0[k]);
            sums[r] = entries.mul_add(chunk, sums[r]);
        }
    }
    let [a, b, c, d, e, f, g, h] = crate::simd::transpose(sums);
    let mut totals = (((a + b) + (c + d)) + ((e + f) + (g + h))).to_array();
    for k in vector.len() - rest.len()..vector.len() {
        for r in 0..LANES {
            totals[r] += starts[r][k] * vector[k];
        }
    }
    totals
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
