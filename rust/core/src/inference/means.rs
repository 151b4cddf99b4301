//! The small steps of tests of means.

use crate::error::require;
use crate::stack::{Groups, Items, Outputs, Stack, map};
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
    let p = order as f64;
    let outputs = Outputs { arrays: outs, sizes: [1, 1] };
    // Under `map`'s vector instructions, the walk down each column would become slow gathers.
    let (groups, init) = (Groups::new(solved.len(), 1, order * order), || Ok(Vec::new()));
    groups.map(context, outputs, init, |staging, _, item, [bottom, scale]| {
        let entries = solved.packed(item..item + 1, staging);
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
        Ok(())
    })
}

/// Fills `outs` with center ∓ √(variance × bound), for two stacks of vectors and one of numbers
/// that have been broadcast together. Returns whether none has overflowed.
pub fn intervals(
    context: Context,
    [center, variances, bound]: [&Stack; 3],
    outs: [&mut [f64]; 2],
) -> Result<bool> {
    let p = center.rows;
    require!(variances.rows == p, "there must be one variance for each interval");
    let items = Items { inputs: [center, variances, bound], cost: 4 * p, scratch: 0 };
    let outputs = Outputs { arrays: outs, sizes: [p, p] };
    map(context, items, outputs, |_, _, [center, variances, bound], [lows, highs]| {
        let mut overflowed = false;
        for j in 0..p {
            let margin = (variances[j] * bound[0]).sqrt();
            (lows[j], highs[j]) = (center[j] - margin, center[j] + margin);
            overflowed |= lows[j].is_infinite() || highs[j].is_infinite();
        }
        Ok(!overflowed || !bound[0].is_finite())
    })
}
