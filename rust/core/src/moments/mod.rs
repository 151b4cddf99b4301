//! Sample means and covariances, in one pass over the data.
//!
//! Rows are measured from the first, so an offset costs no digits and a constant is exactly zero.
//! They come in blocks that fit the cache. Each block is centered on its own mean, and one more row
//! carries the distance from that mean to the earlier rows' (Chan, Golub and LeVeque).

mod columns;
mod lanes;
mod panels;
mod pool;
mod pooled;
mod rolling;
mod variables;
mod weighted;

use std::ops::Range;

pub(crate) use columns::line;
pub use columns::{center_columns, column_moments};
pub use pooled::pooled_moments;
pub use rolling::rolling_moments;
pub use variables::center_variables;
pub use weighted::{pool_weighted, weighted_moments};

pub(super) use lanes::Sums;
pub use pool::{pool, scatter_about};

use crate::error::require;
use crate::simd::number::Number;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack, Tolerance};
use crate::{Context, Result};

/// The most variables for which samples share the lanes.
const WIDEST_IN_LANES: usize = 48;
/// The most variables for which the rows of one sample are dealt out to the lanes.
const WIDEST_DEALT: usize = 36;
/// Samples with more rows fill the lanes by themselves.
const LONGEST_SHARING_LANES: usize = 2048;
/// Below this, products of deviations have lost digits to underflow.
const LEAST_VARIANCE: f64 = 1e-290;

/// For each matrix of rows: the mean, its rounding error, and the unbiased
/// covariance, which is zero for a single row.
///
/// Returns whether every variance is finite, and well above zero and the rounding of its mean. If
/// not, the data have a constant column, a large offset, an entry that is not finite, or a scale
/// beyond the range of `f64`.
pub fn moments(context: Context, data: &Stack, outs: [&mut [f64]; 3]) -> Result<bool> {
    let (n, p, count) = (data.rows, data.columns, data.len());
    require!(n > 0 && p > 0, "{} must have at least one row and one column", data.name());
    let outputs = Outputs { arrays: outs, sizes: [p, p, p * p] };
    let cost = cost_of_summing(n, p);
    if sums_in_lanes(n, p, count) {
        return with_simd!(simd => Groups::new(count, LANES, cost).map(
            context,
            outputs,
            || Sums::new(simd, n, p),
            |sums, _, first, outs| Ok(sums.eight_samples(simd, data, first, outs)),
        ));
    }
    let groups = Groups::new(count, 1, cost);
    groups.map(
        context,
        outputs,
        || Ok(()),
        |(), context, item, outs| some_rows(context, data, item, 0..n, outs),
    )
}

/// The rough nanoseconds that `n` rows of `p` variables take.
pub(super) fn cost_of_summing(n: usize, p: usize) -> usize {
    (n + 8).saturating_mul(p * (p + 64)) / 128 + 1
}

/// Whether `count` samples of that shape go faster one to a lane.
pub(super) fn sums_in_lanes(n: usize, p: usize, count: usize) -> bool {
    p <= WIDEST_IN_LANES && n <= LONGEST_SHARING_LANES && count >= LANES / 2
}

/// The least variance that needs no second look, for data of about this `size`.
#[inline(always)]
fn least_regular<N: Number>(size: N) -> N {
    size * Tolerance::LARGE_OFFSET * size + LEAST_VARIANCE
}

/// Whether every variance is finite, and regular for data of these `sizes`.
fn is_regular(cov: &[f64], sizes: &[f64]) -> bool {
    let mut pairs = cov.iter().step_by(sizes.len() + 1).zip(sizes);
    pairs.all(|(variance, &size)| (least_regular(size)..f64::INFINITY).contains(variance))
}

/// The largest ratio of a mean's size to its standard deviation, where that is not zero.
pub fn largest_offset(means: &Stack, covs: &Stack) -> f64 {
    let (mut largest, mut staging) = (0f64, [Vec::new(), Vec::new()]);
    let (p, [of_mean, of_cov]) = (covs.rows.max(1), &mut staging);
    let together = 1024usize.div_ceil(p * p);
    for first in (0..covs.len()).step_by(together) {
        let items = first..covs.len().min(first + together);
        let means = means.packed(items.clone(), of_mean).chunks_exact(p);
        for (mean, cov) in means.zip(covs.packed(items, of_cov).chunks_exact(p * p)) {
            for (mean, &variance) in mean.iter().zip(cov.iter().step_by(p + 1)) {
                if variance > 0.0 && mean * mean > largest * largest * variance {
                    largest = mean.abs() / variance.sqrt();
                }
            }
        }
    }
    largest
}

/// The rounded sum, and what the rounding lost.
#[inline(always)]
pub(crate) fn exact_sum<N: Number>(a: N, b: N) -> (N, N) {
    let sum = a + b;
    let taken = sum - a;
    (sum, (a - (sum - taken)) + (b - taken))
}

/// Moves `mean`, of `count` rows, to take in `added` rows whose mean is `other`. Returns the entry
/// of the extra row whose square the scatter gains.
#[inline(always)]
fn pool_means<N: Number>(mean: &mut N, other: N, (share, weight): (f64, f64)) -> N {
    let gap = other - *mean;
    *mean = *mean + gap * share;
    gap * weight
}

/// The weights that [`pool_means`] takes.
#[inline(always)]
fn pooling_weights(count: usize, added: usize) -> (f64, f64) {
    let share = added as f64 / (count + added) as f64;
    (share, (count as f64 * share).sqrt())
}

/// The moments of some rows of one sample.
struct Part<'a> {
    count: usize,
    /// Measured from the sample's first row.
    mean: &'a mut [f64],
    /// Only what lies on and right of the diagonal counts.
    scatter: &'a mut [f64],
}

impl Part<'_> {
    /// Takes in the rows of `other`, which is left as scratch.
    fn absorb(&mut self, other: &mut Part) {
        let (p, weights) = (self.mean.len(), pooling_weights(self.count, other.count));
        for (own, other) in self.mean.iter_mut().zip(&mut *other.mean) {
            *other = pool_means(own, *other, weights);
        }
        let (gaps, rows) = (&other.mean, self.scatter.chunks_exact_mut(p));
        for (i, (row, added)) in rows.zip(other.scatter.chunks_exact(p)).enumerate() {
            for ((entry, added), gap) in row[i..].iter_mut().zip(&added[i..]).zip(&gaps[i..]) {
                *entry += gaps[i] * gap + added;
            }
        }
        self.count += other.count;
    }
}

/// Some rows of one sample, cut into parts whose number does not depend on the threads.
fn some_rows(
    context: Context,
    data: &Stack,
    item: usize,
    rows: Range<usize>,
    [mean, remainder, cov]: &mut [&mut [f64]; 3],
) -> Result<bool> {
    let (n, p) = (rows.len(), data.columns);
    let most_parts = if p <= 960 { 16 } else { 1 };
    let length = n.div_ceil((n / (4096 + 65_536 / p)).clamp(1, most_parts));
    // Until the end, `remainder` holds the first row and `mean` is measured from it.
    data.read_row(item, rows.start, 0, remainder);
    let source = Source { data, item, origin: remainder };
    let sum = |context, index: usize, part: &mut Part| {
        let rows = rows.start + index * length..rows.start + n.min((index + 1) * length);
        match p <= WIDEST_DEALT {
            true => with_simd!(simd => lanes::sum(simd, context, source, rows, part)),
            false => with_simd!(simd => panels::sum(simd, context, source, rows, part)),
        }
    };
    let mut whole = Part { count: 0, mean, scatter: cov };
    if length == n {
        sum(context, 0, &mut whole)?;
    } else {
        let mut spare = filled((n.div_ceil(length) - 1) * (p + 1) * p, 0.0)?;
        let rooms = spare.chunks_exact_mut((p + 1) * p).map(|room| room.split_at_mut(p));
        let mut parts = vec![whole];
        parts.extend(rooms.map(|(mean, scatter)| Part { count: 0, mean, scatter }));
        let tasks = parts.iter_mut().enumerate();
        context.for_each(tasks, |(index, part)| sum(context.serial(), index, part))?;
        let (whole, others) = parts.split_first_mut().expect("there is at least one row");
        others.iter_mut().for_each(|part| whole.absorb(part));
    }
    for j in 0..p {
        (mean[j], remainder[j]) = exact_sum(remainder[j], mean[j]);
    }
    let divisor = (n - 1).max(1) as f64;
    with_simd!(_ => for (i, row) in cov.chunks_exact_mut(p).enumerate() {
        row[i..].iter_mut().for_each(|entry| *entry /= divisor);
    });
    mirror_upper(cov, p, p);
    Ok(is_regular(cov, mean))
}

#[derive(Clone, Copy)]
struct Source<'a> {
    data: &'a Stack<'a>,
    item: usize,
    origin: &'a [f64],
}
