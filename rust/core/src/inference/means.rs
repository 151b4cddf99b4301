//! The small steps of tests of means.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::require;
use crate::stack::{Groups, OnError, Outputs, Stack};
use crate::{Context, Result};

/// Krishnamoorthy and Yu's law of T² for two samples of sizes n and m: the second degrees of
/// freedom of an F, and the factor on it. `solved` is (S₁ / n + S₂ / m)⁻¹ S₁.
pub fn matched_f(
    context: Context,
    solved: &Stack,
    [n, m]: [f64; 2],
    outs: [&mut [f64]; 2],
) -> Result<()> {
    let order = solved.rows;
    Groups { count: solved.len(), width: 1, cost: order * order, on_error: OnError::Raise }.run(
        context,
        Outputs { arrays: outs, sizes: [1, 1] },
        || Ok(Vec::new()),
        |staging: &mut Vec<f64>, _, item, [bottom, scale]| {
            let (entries, p) = (solved.packed(item..item + 1, staging), order as f64);
            let (mut trace, mut square) = (0.0, 0.0);
            for i in 0..order {
                let (row, own) = (&entries[i * order..][..i], entries[i * order + i]);
                let mirrored = row.iter().enumerate().map(|(j, x)| x * entries[j * order + i]);
                (trace, square) = (trace + own, square + own * own + 2.0 * mirrored.sum::<f64>());
            }
            let (trace, square) = (trace / n, square / (n * n));
            // The second sample's share of the covariance is the identity less the first's.
            let variability = (square + trace * trace) / (n - 1.0)
                + (p - 2.0 * trace + square + (p - trace).powi(2)) / (m - 1.0);
            let df = ((p + p * p) / variability).max(n.min(m) - 1.0);
            (bottom[0], scale[0]) = (df - p + 1.0, df * p / (df - p + 1.0));
            Ok(0)
        },
        |_, _, _, _| Ok(()),
    )
}

/// Fills `outs` with center ∓ √(variance × bound), for two stacks of vectors and one of numbers
/// that have been broadcast together. Returns whether none has overflowed.
pub fn intervals(
    context: Context,
    [center, variances, bound]: [&Stack; 3],
    outs: [&mut [f64]; 2],
) -> Result<bool> {
    let (p, in_range) = (center.rows, AtomicBool::new(true));
    require!(variances.rows == p, "there must be one variance for each interval");
    if p > 0 {
        Groups { count: center.len(), width: 1, cost: 4 * p, on_error: OnError::Raise }.run(
            context,
            Outputs { arrays: outs, sizes: [p, p] },
            || Ok(()),
            |(), _, item, [lows, highs]| {
                center.read(item, lows);
                variances.read(item, highs);
                let bound = bound.entry(item, 0, 0);
                for (low, high) in lows.iter_mut().zip(highs.iter_mut()) {
                    let margin = (*high * bound).sqrt();
                    (*low, *high) = (*low - margin, *low + margin);
                    if (low.is_infinite() || high.is_infinite()) && bound.is_finite() {
                        in_range.store(false, Ordering::Relaxed);
                    }
                }
                Ok(0)
            },
            |_, _, _, _| Ok(()),
        )?;
    }
    Ok(in_range.into_inner())
}
