//! The law of B X + shift, from that of X. Stacks come broadcast together.

use crate::blas::Structure::{Rectangular, TriangularLower};
use crate::blas::{self, Accum, MatMut, MatRef};
use crate::error::require;
use crate::simd::mirror_upper;
use crate::stack::{Items, Outputs, Stack, all_finite, map};
use crate::{Context, Result};

const OVERFLOW: &str = "the result is beyond the range of float64; rescale the variables";
/// Smaller triangles are multiplied faster as whole squares.
const SMALLEST_TRIANGLE: usize = 96;

/// The sum of `term` over two slices of one length, in several parts that do not wait in turn.
#[inline(always)]
fn sum_of_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a, a_rest), (b, b_rest), mut sums) = (a.as_chunks::<4>(), b.as_chunks::<4>(), [0.0; 4]);
    for (a, b) in a.iter().zip(b) {
        for k in 0..4 {
            sums[k] += term(a[k], b[k]);
        }
    }
    let whole = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    a_rest.iter().zip(b_rest).fold(whole, |sum, (&a, &b)| sum + term(a, b))
}

/// For the leading columns L of lower triangular factors, with these `errors` in their rows:
/// (B L)(B L)ᵀ, the root B L, and the errors in its rows. A row within its error becomes zero.
pub fn image_of_scale(
    context: Context,
    [b, factor, errors]: [&Stack; 3],
    outs: [&mut [f64]; 3],
) -> Result<()> {
    let (k, p, r) = (b.rows, b.columns, factor.columns);
    require!(factor.rows == p && errors.rows == p, "b must have {} columns", factor.rows);
    let shape = |triangular: bool| if triangular { TriangularLower } else { Rectangular };
    map(
        context,
        Items { inputs: [b, factor, errors], cost: 100 + k * (p + k) * r / 64, scratch: 0 },
        Outputs { arrays: outs, sizes: [k * k, k * r, k] },
        #[inline(always)]
        |context, _, [b, factor, errors], [matrix, root, noise]| {
            let factor = MatRef::from_row_major_slice(factor, p, r);
            let right = (factor, shape(r == p && p >= SMALLEST_TRIANGLE));
            let left = (MatRef::from_row_major_slice(b, k, p), Rectangular);
            let target = (MatMut::from_row_major_slice_mut(root, k, r), Rectangular);
            blas::product(context, target, Accum::Replace, 1.0, left, right)?;
            for i in 0..k {
                let error = sum_of_pairs(&b[i * p..][..p], errors, |b, e| (b * e).powi(2));
                let row = &mut root[i * r..][..r];
                require!(error.is_finite(), "{OVERFLOW}");
                if sum_of_pairs(row, row, |x, _| x * x) < error {
                    row.fill(0.0);
                }
                noise[i] = error.sqrt();
            }
            let root = MatRef::from_row_major_slice(root, k, r);
            let target = MatMut::from_column_major_slice_mut(matrix, k, k);
            let target = (target, shape(k >= SMALLEST_TRIANGLE));
            let (left, right) = ((root, Rectangular), (root.transpose(), Rectangular));
            blas::product(context, target, Accum::Replace, 1.0, left, right)?;
            mirror_upper(matrix, k, k);
            require!((0..k).all(|i| matrix[i * k + i].is_finite()), "{OVERFLOW}");
            Ok(())
        },
    )
}

/// B center + shift, and how far each of its coordinates may be off: by the center's own `slack`,
/// by rounding, and by the `noise` of [`image_of_scale`].
pub fn image_of_center(context: Context, inputs: [&Stack; 5], outs: [&mut [f64]; 2]) -> Result<()> {
    let [b, center, slack, shift, noise] = inputs;
    let (k, p) = (b.rows, b.columns);
    let fitting = [center.rows, slack.rows, shift.rows, noise.rows] == [p, p, k, k];
    require!(fitting, "b must have {} columns", center.rows);
    map(
        context,
        Items { inputs, cost: k * p, scratch: p },
        Outputs { arrays: outs, sizes: [k, k] },
        #[inline(always)]
        |_, errors, [b, center, slack, shift, noise], [image, slacks]| {
            for j in 0..p {
                errors[j] = slack[j] + 4.0 * p as f64 * f64::EPSILON * center[j].abs();
            }
            for i in 0..k {
                let weights = &b[i * p..][..p];
                let sum = sum_of_pairs(weights, center, |weight, center| weight * center);
                let error = sum_of_pairs(weights, errors, |weight, own| weight.abs() * own);
                (image[i], slacks[i]) = (sum + shift[i], error + 4.0 * noise[i]);
                require!(image[i].is_finite(), "{OVERFLOW}");
            }
            Ok(())
        },
    )
}

/// `paired` (Σ_ik Σ_jl + Σ_il Σ_jk) + `plain` Σ_ij Σ_kl, with rows ij and columns kl: the
/// covariance of the image of an elliptical vector under X ↦ X Xᵀ, among others.
pub fn fourth_moments(context: Context, inputs: [&Stack; 3], out: &mut [f64]) -> Result<()> {
    let p = inputs[0].rows;
    map(
        context,
        Items { inputs, cost: p.pow(4), scratch: 0 },
        Outputs { arrays: [out], sizes: [p.pow(4)] },
        #[inline(always)]
        |context, _, [matrix, paired, plain], [out]| {
            let (row, mut finite) = (|i: usize| &matrix[i * p..][..p], true);
            for i in 0..p {
                if p > 16 {
                    context.check()?;
                }
                for j in 0..=i {
                    let (a, b, start) = (row(i), row(j), (i * p + j) * p * p);
                    let block = &mut out[start..start + p * p];
                    for (k, out) in block.chunks_exact_mut(p).enumerate() {
                        let [paired, plain, a_k, b_k, entry] =
                            [paired[0], plain[0], a[k], b[k], a[j]];
                        for ((out, (&a, &b)), &c) in out.iter_mut().zip(a.iter().zip(b)).zip(row(k))
                        {
                            *out = paired * (a_k * b + a * b_k) + plain * (entry * c);
                        }
                    }
                    finite &= all_finite(block);
                    out.copy_within(start..start + p * p, (j * p + i) * p * p);
                }
            }
            require!(finite, "{OVERFLOW}");
            Ok(())
        },
    )
}
