//! Shrinking a sample covariance toward a multiple of the identity, or eigenvalue by eigenvalue.

use crate::error::require;
use crate::simd::*;
use crate::stack::{Groups, Items, Outputs, Stack, map};
use crate::{Context, Result};

/// (1 - s) S + s (tr S / p) I and the shrinkage s, where S is the covariance with divisor `n`.
///
/// The inputs are the results of [`moments`](crate::moments::moments). With the `rows`, s is that
/// of Ledoit and Wolf (2004); without, that of Chen, Wiesel, Eldar and Hero (2010) for large p.
pub fn shrink_linearly(
    context: Context,
    (n, covs): (usize, &Stack),
    rows: Option<[&Stack; 3]>,
    outs: [&mut [f64]; 2],
) -> Result<()> {
    let (p, count) = (covs.rows, n as f64);
    let fits = |[data, mean, low]: [&Stack; 3]| {
        [data.columns, mean.rows, low.rows, data.rows] == [p, p, p, n]
            && [data, mean, low].iter().all(|stack| stack.len() == covs.len())
    };
    require!(p > 0 && n > 0 && rows.is_none_or(fits), "the shapes differ");
    let cost = p * (p + if rows.is_some() { n } else { 0 }) / 2 + 20;
    Groups::new(covs.len(), 1, cost).map(
        context,
        Outputs { arrays: outs, sizes: [p * p, 1] },
        || Ok((zeros(2 * p.next_multiple_of(LANES))?, zeros(rows_at_once(p) * p + LANES)?)),
        |(center, staging), context, item, [cov, shrinkage]| {
            with_simd!(simd => {
                covs.read(item, cov);
                let variance: f64 = cov.iter().step_by(p + 1).map(|own| own / p as f64).sum();
                let level = variance * ((count - 1.0) / count);
                // In units of the mean variance no power overflows.
                let unit = if variance > 0.0 { variance.recip() } else { 0.0 };
                for own in cov.iter_mut().step_by(p + 1) {
                    *own -= variance;
                }
                let (distance, size) = (squared_norm(simd, cov, unit), p as f64);
                let share = match rows {
                    _ if p == 1 => 0.0,
                    None if distance == 0.0 => 1.0,
                    None => (distance + size + size * size) / ((count + 1.0) * distance),
                    Some(_) if distance == 0.0 => 0.0,
                    Some(rows) => {
                        let room = (&mut center[..], &mut staging[..]);
                        let fourth = fourth_moment(simd, context, (rows, item), level, room)?;
                        (fourth - distance - size) / (count * distance)
                    }
                };
                shrinkage[0] = share.clamp(0.0, 1.0);
                let kept = (1.0 - shrinkage[0]) * ((count - 1.0) / count);
                cov.iter_mut().for_each(|entry| *entry *= kept);
                for j in 0..p {
                    cov[j * (p + 1)] = covs.entry(item, j, j) * kept + shrinkage[0] * level;
                }
                Ok(())
            })
        },
    )
}

fn rows_at_once(p: usize) -> usize {
    (2048 / p).max(1)
}

/// The sum of the squares of `values` times `unit`.
#[inline(always)]
fn squared_norm<S: Simd>(simd: S, values: &[f64], unit: f64) -> f64 {
    let ((vectors, rest), mut sum) = (values.as_chunks(), splat(simd, 0.0));
    for &vector in vectors {
        let scaled = Lanes::load_array(simd, vector) * unit;
        sum = scaled.mul_add(scaled, sum);
    }
    sum.reduce_sum() + rest.iter().map(|value| (value * unit).powi(2)).sum::<f64>()
}

/// The mean over the rows of (|x - mean|² / `level`)².
#[simd]
fn fourth_moment<S: Simd>(
    simd: S,
    context: Context,
    ([data, mean, low], item): ([&Stack; 3], usize),
    level: f64,
    (center, staging): (&mut [f64], &mut [f64]),
) -> Result<f64> {
    let (n, p, unit) = (data.rows, data.columns, level.sqrt().recip());
    let (means, lows) = center.split_at_mut(p.next_multiple_of(LANES));
    mean.read(item, &mut means[..p]);
    low.read(item, &mut lows[..p]);
    let (padding, mut total) = (lanes_from(simd, (p - 1) % LANES + 1), 0.0);
    let (means, lows, zero) = (means.as_chunks().0, lows.as_chunks().0, splat(simd, 0.0));
    for (index, first) in (0..n).step_by(rows_at_once(p)).enumerate() {
        let count = rows_at_once(p).min(n - first);
        data.read_rows(item, first, &mut staging[..count * p]);
        for row in 0..count {
            let [mut squares, mut gaps] = [zero; 2];
            let values = staging[row * p..].as_chunks().0;
            for ((&values, &mean), &low) in values.iter().zip(means).zip(lows) {
                squares = gaps.mul_add(gaps, squares);
                gaps = Lanes::load_array(simd, values) - Lanes::load_array(simd, mean);
                gaps = (gaps - Lanes::load_array(simd, low)) * unit;
            }
            gaps = padding.select(zero, gaps);
            total += gaps.mul_add(gaps, squares).reduce_sum().powi(2);
        }
        if index % 1024 == 1023 {
            context.check()?;
        }
    }
    Ok(total / n as f64)
}

/// Quadratic-inverse shrinkage (Ledoit and Wolf 2022) of the largest eigenvalues, ascending, of
/// covariances of `p` variables with `df` degrees of freedom. Those up to `rtol` times the largest
/// count as zero.
///
/// The results are the new eigenvalues, and the one that all other directions get. With `df` ≥ `p`
/// that is zero, and eigenvalues that count as zero stay as they are: the data lie in a subspace.
pub fn shrink_eigenvalues(
    context: Context,
    values: &Stack,
    (p, df): (usize, usize),
    rtol: f64,
    outs: [&mut [f64]; 2],
) -> Result<()> {
    let m = values.rows;
    require!(0 < m && m <= p.min(df), "there are too many eigenvalues, or none");
    map(
        context,
        Items { inputs: [values], cost: m * m / 2 + 40, scratch: 2 * m },
        Outputs { arrays: outs, sizes: [m, 1] },
        #[inline(always)]
        |_, scratch, [all], [shrunk, rest]| {
            shrunk.copy_from_slice(all);
            rest[0] = 0.0;
            let (largest, zeros) =
                (all[m - 1], all.partition_point(|&own| own <= rtol * all[m - 1]));
            if zeros == m {
                return Ok(());
            }
            let (values, rank) = (&all[zeros..], (m - zeros) as f64);
            let (size, ratio) = match p <= df {
                true => (rank, rank / df as f64),
                false => (p as f64, p as f64 / rank),
            };
            let h = (ratio.min(ratio.recip()).powi(2) / size).powf(0.35);
            let (inverses, thetas) = scratch.split_at_mut(m);
            let (inverses, thetas) = (&mut inverses[zeros..], &mut thetas[zeros..]);
            let conjugates = &mut shrunk[zeros..];
            inverses.iter_mut().zip(values).for_each(|(inverse, own)| *inverse = largest / own);
            thetas.fill(0.0);
            conjugates.fill(0.0);
            for value in values {
                let value = value / largest;
                let sums = thetas.iter_mut().zip(&mut *conjugates);
                for ((theta, conjugate), inverse) in sums.zip(&*inverses) {
                    let gap = 1.0 - value * inverse;
                    let kernel = (gap * gap + h * h).recip();
                    *theta += gap * kernel;
                    *conjugate += kernel;
                }
            }
            // The paper's two formulas, for p ≤ df and p > df, as one sum of squares.
            let c = ratio.min(1.0);
            for ((own, theta), inverse) in conjugates.iter_mut().zip(&*thetas).zip(&*inverses) {
                let squares = (1.0 - c + c * theta / rank).powi(2) + (c * h * *own / rank).powi(2);
                *own = (inverse * squares).recip();
            }
            if p > df {
                rest[0] = rank / ((ratio - 1.0) * inverses.iter().sum::<f64>());
            }
            if let Some((count, level)) = lower_edge(inverses, size, (size / ratio).round()) {
                conjugates[..count].fill(level);
                rest[0] = if p > df { level } else { 0.0 };
            }
            let total = conjugates.iter().sum::<f64>() + (size - rank) * rest[0];
            let scale = values.iter().map(|own| own / total).sum::<f64>();
            conjugates.iter_mut().for_each(|own| *own *= scale);
            rest[0] *= scale;
            if p > df {
                shrunk[..zeros].fill(rest[0]);
            }
            Ok(())
        },
    )
}

/// If `p` is within 2√p of `df`: how many of the least eigenvalues to pool, and their new value.
///
/// Those lie too far apart for the kernel, which leaves them near zero and so spoils the inverse.
/// The value estimates tr Σ(S + t)⁻¹ / tr (S + t)⁻¹ (Ledoit and Péché 2011), the mean of the true
/// variances along the eigenvectors below about t, where t is the largest that is pooled.
fn lower_edge(inverses: &[f64], p: f64, df: f64) -> Option<(usize, f64)> {
    let count = ((p.sqrt() - (p - df).abs() / 2.0).ceil() as usize).min(inverses.len() / 2 + 1);
    let t = inverses[count.checked_sub(1)?].recip();
    let above: f64 = inverses.iter().map(|inverse| (1.0 + t * inverse).recip()).sum();
    Some((count, t * above * df / ((df - above) * (p - above))))
}
