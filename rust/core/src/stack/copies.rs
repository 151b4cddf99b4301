//! Copies of the matrices of a stack.

use super::array::Stack;
use super::groups::Outputs;
use super::map::{Items, map};
use crate::error::require;
use crate::simd::is_symmetric;
use crate::{Context, Result};

/// The averages of square matrices and their transposes, which are exact where the two are equal.
pub fn symmetric_copy(context: Context, matrices: &Stack, out: &mut [f64]) -> Result<()> {
    let p = matrices.rows;
    map(
        context,
        Items { inputs: [matrices], cost: p * p, scratch: 0 },
        Outputs { arrays: [out], sizes: [p * p] },
        #[inline(always)]
        |_, _, [matrix], [out]| {
            out.copy_from_slice(matrix);
            if p < 16 || !is_symmetric(matrix, p, p) {
                for i in 0..p {
                    for j in 0..i {
                        let (below, above) = (matrix[i * p + j], matrix[j * p + i]);
                        let mean = below + (above - below) * 0.5;
                        (out[i * p + j], out[j * p + i]) = (mean, mean);
                    }
                }
            }
            Ok(())
        },
    )
}

/// The `chosen` rows and columns of square matrices, in that order.
pub fn submatrices(
    context: Context,
    matrices: &Stack,
    chosen: &[usize],
    out: &mut [f64],
) -> Result<()> {
    let (p, k) = (matrices.rows, chosen.len());
    require!(k > 0 && chosen.iter().all(|&i| i < p), "choose some of the {p} variables");
    map(
        context,
        Items { inputs: [matrices], cost: k * p, scratch: 0 },
        Outputs { arrays: [out], sizes: [k * k] },
        #[inline(always)]
        |_, _, [matrix], [out]| {
            for (place, &i) in chosen.iter().enumerate() {
                let row = &matrix[i * p..][..p];
                out[place * k..].iter_mut().zip(chosen).for_each(|(entry, &j)| *entry = row[j]);
            }
            Ok(())
        },
    )
}
