//! What follows from samples' moments without their rows.

use super::{exact_sum, pooling_weights};
use crate::error::require;
use crate::stack::{Items, Outputs, Stack, map};
use crate::{Context, Result};

/// Pools samples of `counts` rows, whose stacks have been broadcast together.
///
/// Each sample, and the result, is what [`moments`](super::moments) gives. Covariances that are not
/// known have no rows.
pub fn pool(
    context: Context,
    counts: [usize; 2],
    [[mean, low, cov], [other_mean, other_low, other_cov]]: &[[Stack; 3]; 2],
    outs: [&mut [f64]; 3],
) -> Result<()> {
    let (p, rows) = (mean.rows, cov.rows);
    let fitting = [low, other_mean, other_low].iter().all(|vector| vector.rows == p);
    require!(fitting && other_cov.rows == rows && (rows == p || rows == 0), "the shapes differ");
    let df = (counts[0] + counts[1] - 1) as f64;
    let [own_share, other_share] = counts.map(|count| (count - 1) as f64 / df);
    let (share, weight) = pooling_weights(counts[0], counts[1]);
    let weight = weight / df.sqrt();
    map(
        context,
        Items {
            inputs: [mean, low, cov, other_mean, other_low, other_cov],
            cost: p * (p + 4),
            scratch: 0,
        },
        Outputs { arrays: outs, sizes: [p, p, rows * rows] },
        #[inline(always)]
        |_, _, [mean, low, cov, other_mean, other_low, other_cov], [means, lows, pooled]| {
            // Until the end, `lows` holds the gaps between the means and `means` their weighted form.
            for j in 0..p {
                lows[j] = (other_mean[j] - mean[j]) + other_low[j] - low[j];
                means[j] = lows[j] * weight;
            }
            for i in 0..rows {
                let (own, other) = (&cov[i * p..][..p], &other_cov[i * p..][..p]);
                let (row, gaps) = (&mut pooled[i * p..][..p], &means[..p]);
                for j in 0..p {
                    row[j] = own[j] * own_share + other[j] * other_share + gaps[i] * gaps[j];
                }
                require!(
                    row[i].is_finite(),
                    "the pooled covariance is beyond the range of float64; rescale the variables"
                );
            }
            for j in 0..p {
                (means[j], lows[j]) = exact_sum(mean[j], lows[j] * share + low[j]);
            }
            Ok(())
        },
    )
}

/// The sum of (x - point)(x - point)ᵀ over `count` rows, from their mean, its remainder, their
/// covariance and the point, which have been broadcast together.
pub fn scatter_about(
    context: Context,
    count: usize,
    inputs: [&Stack; 4],
    out: &mut [f64],
) -> Result<()> {
    let (p, n) = (inputs[0].rows, count as f64);
    require!(inputs.iter().all(|stack| stack.rows == p), "the shapes differ");
    map(
        context,
        Items { inputs, cost: p * p, scratch: p },
        Outputs { arrays: [out], sizes: [p * p] },
        #[inline(always)]
        |_, gaps, [mean, low, cov, point], [out]| {
            (0..p).for_each(|j| gaps[j] = (mean[j] - point[j]) + low[j]);
            for i in 0..p {
                let (row, own) = (&mut out[i * p..][..p], &cov[i * p..][..p]);
                for ((entry, own), gap) in row.iter_mut().zip(own).zip(&*gaps) {
                    *entry = own * (n - 1.0) + n * (gaps[i] * gap);
                }
                require!(
                    row[i].is_finite(),
                    "the result is beyond the range of float64; rescale the variables"
                );
            }
            Ok(())
        },
    )
}
