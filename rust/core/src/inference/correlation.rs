//! Student's t for each pair of variables.

use crate::error::require;
use crate::simd::*;
use crate::stack::{Items, Outputs, Stack, map};
use crate::{Context, Result};

/// Replaces each entry of semidefinite matrices of `p` rows by r √(df / (1 - r²)), where r is its
/// correlation, and the diagonal by NaN. `dfs` has one number, or one for each matrix.
///
/// Returns the least 1 - r², by which the caller can tell a perfect correlation. It is 0 if a
/// variance is.
pub fn correlation_statistics(
    context: Context,
    matrices: &mut [f64],
    p: usize,
    dfs: &[f64],
) -> Result<f64> {
    require!(p > 0 && matrices.len().is_multiple_of(p * p), "the matrices must be square");
    require!(
        dfs.len() == 1 || dfs.len() * p * p == matrices.len(),
        "dfs must have one number for each matrix"
    );
    let per_task = if dfs.len() == 1 { (1 << 16) / (p * p) + 1 } else { 1 };
    let tasks = matrices.chunks_mut(per_task * p * p).zip(dfs.iter().cycle());
    let work = |(least, scales): &mut (f64, Vec<f64>), (matrices, df): (&mut [f64], &f64)| {
        for run in matrices.chunks_mut((1024 / (p * p)).max(1) * p * p) {
            *least = least.min(with_simd!(simd => studentize(simd, run, p, *df, scales)));
        }
        Ok(())
    };
    let states = context.fold(tasks, || Ok((1.0, Vec::new())), work)?;
    Ok(states.into_iter().fold(1.0, |least, state| least.min(state.0)))
}

#[simd]
fn studentize<S: Simd>(
    simd: S,
    matrices: &mut [f64],
    p: usize,
    df: f64,
    scales: &mut Vec<f64>,
) -> f64 {
    scales.clear();
    for matrix in matrices.chunks_exact_mut(p * p) {
        scales.extend((0..p).map(|i| std::mem::replace(&mut matrix[i * (p + 1)], f64::NAN)));
    }
    let constant = scales.contains(&0.0);
    for scale in scales.iter_mut() {
        *scale = scale.sqrt().recip();
    }
    for (matrix, scales) in matrices.chunks_exact_mut(p * p).zip(scales.chunks_exact(p)) {
        for (row, own) in matrix.chunks_exact_mut(p).zip(scales) {
            for (entry, other) in row.iter_mut().zip(scales) {
                *entry *= own * other;
            }
        }
    }
    let mut least = splat(simd, if constant { 0.0 } else { 1.0 });
    let (whole, rest) = matrices.as_chunks_mut();
    let (mut last, count) = ([0.0; LANES], rest.len());
    last[..count].copy_from_slice(rest);
    for entries in whole.iter_mut().chain([&mut last]) {
        let r = Lanes::load_array(simd, *entries);
        // The diagonal's NaN fails both comparisons.
        let left = (-r + 1.0) * (r + 1.0);
        least = left.simd_lt(least).select(left, least);
        let left = left.simd_lt(1e-100).select(splat(simd, 1e-100), left);
        *entries = (r * (splat(simd, df) / left).sqrt()).to_array();
    }
    rest.copy_from_slice(&last[..count]);
    least.reduce_min()
}

/// Fills `out` with the entries above each matrix's diagonal, row after row.
pub fn pairs_of(context: Context, matrices: &Stack, out: &mut [f64]) -> Result<()> {
    let p = matrices.rows;
    let outputs = Outputs { arrays: [out], sizes: [p * p.saturating_sub(1) / 2] };
    let items = Items { inputs: [matrices], cost: p * p, scratch: 0 };
    map(context, items, outputs, |context, _, [matrix], [mut rest]| {
        for row in 0..p {
            if row % 256 == 255 {
                context.check()?;
            }
            let part = rest.split_off_mut(..p - row - 1).unwrap_or_default();
            part.copy_from_slice(&matrix[row * p..][row + 1..p]);
        }
        Ok(())
    })
}

/// The inverse of [`pairs_of`], for symmetric matrices of `p` rows with NaN on the diagonal.
pub fn matrices_of(context: Context, pairs: &Stack, p: usize, out: &mut [f64]) -> Result<()> {
    require!(p > 0 && 2 * pairs.rows + p == p * p, "there must be one number for each pair");
    let outputs = Outputs { arrays: [out], sizes: [p * p] };
    let items = Items { inputs: [pairs], cost: p * p, scratch: 0 };
    map(context, items, outputs, |_, _, [mut rest], [matrix]| {
        for (row, entries) in matrix.chunks_exact_mut(p).enumerate() {
            entries[row] = f64::NAN;
            entries[row + 1..].copy_from_slice(rest.split_off(..p - row - 1).unwrap_or_default());
        }
        mirror_upper(matrix, p, p);
        Ok(())
    })
}
