//! The covariance within several groups, without a matrix for each.

use super::{Sums, cost_of_summing, is_regular, some_rows, sums_in_lanes};
use crate::error::require;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

/// For groups of rows with one batch shape: each later group's mean less the first's, and the
/// scatter within the groups over its degrees of freedom.
///
/// Returns whether every variance is finite and well above zero and the rounding of the means.
pub fn pooled_moments(context: Context, groups: &[Stack], outs: [&mut [f64]; 2]) -> Result<bool> {
    require!(groups.len() >= 2, "pooling needs at least two groups");
    let (p, count) = (groups[0].columns, groups[0].len());
    let alike = |group: &Stack| group.rows > 0 && group.columns == p && group.len() == count;
    require!(p > 0 && groups.iter().all(alike), "the groups must have rows of the same variables");
    let sizes = groups.iter().map(|group| group.rows);
    let (longest, rows) = (sizes.clone().max().unwrap_or(0), sizes.sum::<usize>());
    let df = (rows - groups.len()).max(1) as f64;
    let outputs = Outputs { arrays: outs, sizes: [(groups.len() - 1) * p, p * p] };
    let cost = cost_of_summing(rows, p);
    if sums_in_lanes(longest, p, count) {
        return with_simd!(simd => Groups::new(count, LANES, cost).map(
            context,
            outputs,
            || Ok((Sums::new(simd, longest, p)?, filled((groups.len() + 1) * p, splat(simd, 0.0))?)),
            |(sums, means), _, first, outs| {
                Ok(across_lanes(simd, (sums, means), (groups, first), df, outs))
            },
        ));
    }
    let init = || filled((5 + p) * p, 0.0);
    let data_sets = Groups::new(count, 1, cost);
    data_sets.map(context, outputs, init, |room, context, item, [gaps, pooled]| {
        let (first, room) = room.split_at_mut(2 * p);
        let (own, room) = room.split_at_mut(2 * p);
        let (sizes, cov) = room.split_at_mut(p);
        sizes.fill(0.0);
        pooled.fill(0.0);
        for (index, group) in groups.iter().enumerate() {
            let (mean, remainder) =
                if index == 0 { &mut *first } else { &mut *own }.split_at_mut(p);
            some_rows(context, group, item, 0..group.rows, &mut [mean, remainder, cov])?;
            sizes.iter_mut().zip(&*mean).for_each(|(size, mean)| *size = size.max(mean.abs()));
            let share = (group.rows - 1) as f64 / df;
            pooled.iter_mut().zip(&*cov).for_each(|(sum, entry)| *sum += share * entry);
            for j in (0..p).filter(|_| index > 0) {
                gaps[(index - 1) * p + j] = (own[j] - first[j]) + (own[p + j] - first[p + j]);
            }
            context.check()?;
        }
        Ok(is_regular(pooled, sizes))
    })
}

/// Pools the data sets from number `first` on. `means` has room for one more than the groups.
#[simd]
fn across_lanes<S: Simd>(
    simd: S,
    (sums, means): (&mut Sums<S>, &mut [Lanes<S>]),
    (groups, first): (&[Stack], usize),
    df: f64,
    [gaps, cov]: &mut [&mut [f64]; 2],
) -> bool {
    let p = groups[0].columns;
    let (base, later) = means.split_at_mut(2 * p);
    sums.scatter.fill(splat(simd, 0.0));
    for (index, group) in groups.iter().enumerate() {
        sums.add_samples(simd, group, first);
        for j in 0..p {
            if index == 0 {
                (base[j], base[p + j]) = (sums.origin[j], sums.mean[j]);
            } else {
                later[(index - 1) * p + j] =
                    (sums.origin[j] - base[j]) + (sums.mean[j] - base[p + j]);
            }
        }
    }
    scatter_all(simd, later, gaps);
    // The variances are judged against the size of the largest mean.
    for j in 0..p {
        sums.mean[j] = base[j].abs();
        for gaps in later.chunks_exact(p) {
            sums.mean[j] = sums.mean[j].max((base[j] + gaps[j]).abs());
        }
    }
    sums.store_covariance(simd, df, cov)
}
