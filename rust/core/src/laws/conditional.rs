//! Laws given the values of some variables. Stacks come broadcast together.
//!
//! A function that finds centers returns whether they are finite, as they are not if a value is
//! not.

use crate::blas::triangles::Gathered;
use crate::blas::{self, Accum, MatMut, MatRef};
use crate::error::require;
use crate::factor::Partition;
use crate::simd::*;
use crate::stack::{Groups, Items, Outputs, Stack, all_finite, map};
use crate::{Context, Result};

/// The most coefficients of a regression that are worth transposing into lanes.
const LARGEST_IN_LANES: usize = 400;

#[inline(never)]
fn finite(values: &[f64]) -> bool {
    with_simd!(_ => all_finite(values))
}

/// The center of the other variables when those at `given` take these `values`:
/// center_a + coefficients · (values - center_b).
pub fn conditional_center(
    context: Context,
    [center, coefficients, values]: [&Stack; 3],
    given: &[usize],
    out: &mut [f64],
) -> Result<bool> {
    let (order, known) = (Partition::chosen_first(center.rows, given)?.order, given.len());
    let (rest, count) = (center.rows - known, values.len());
    let fitting = (coefficients.rows, coefficients.columns, values.rows) == (rest, known, known);
    require!(fitting, "the coefficients and the values do not fit the given variables");
    let (cost, outputs) = (2 + rest * known / 16, Outputs { arrays: [out], sizes: [rest] });
    if rest * known > LARGEST_IN_LANES || count == 1 {
        let width = if coefficients.is_constant() { count.min(192) } else { 1 };
        let init = || Ok((filled(width * known + 2 * center.rows, 0.0)?, Vec::new()));
        let groups = Groups::new(count, width, cost);
        return groups.map(context, outputs, init, |state, context, first, [out]| {
                let ((room, staging), length) = (state, width.min(count - first));
                let (own, room) = room.split_at_mut(center.rows);
                let (ordered, gaps) = room.split_at_mut(center.rows);
                let points =
                    if known > 0 { values.packed(first..first + length, staging) } else { &[] };
                with_simd!(_ => for k in 0..length {
                    if k == 0 || !center.is_constant() {
                        center.read(first + k, own);
                        ordered.iter_mut().zip(&order).for_each(|(entry, &j)| *entry = own[j]);
                    }
                    let pairs = points[k * known..][..known].iter().zip(&*ordered);
                    gaps[k * known..].iter_mut().zip(pairs).for_each(|(gap, (x, own))| *gap = x - own);
                    out[k * rest..][..rest].copy_from_slice(&ordered[known..]);
                });
                let slopes = coefficients.packed(first..first + 1, staging);
                if length == 1 {
                    with_simd!(simd => for (band, out) in out.chunks_mut(LANES).enumerate() {
                        let sums = blas::dots(simd, &slopes[band * LANES * known..], known, &gaps[..known]);
                        out.iter_mut().zip(sums).for_each(|(entry, sum)| *entry += sum);
                    });
                    return Ok(finite(out));
                }
                let left = MatRef::from_row_major_slice(slopes, rest, known);
                let gaps = MatRef::from_column_major_slice(&gaps[..known * length], known, length);
                let target = MatMut::from_column_major_slice_mut(out, rest, length);
                blas::multiply(context, (target, Accum::Add), 1.0, left, gaps)?;
Ok(finite(out))
        });
    }
    with_simd!(simd => Groups::new(count, 32 * LANES, cost).map(
        context,
        outputs,
        || {
            let gathered = |stack| Gathered::new(simd, stack, 0);
            let inputs = [gathered(center)?, gathered(coefficients)?, gathered(values)?];
            Ok((inputs, Buffer::zeros(simd, center.rows)?))
        },
        |([centers, slopes, points], work), _, first, [out]| simd.vectorize(#[inline(always)] || {
            let (gaps, results) = work.split_at_mut(known);
            for (first, out) in (first..).step_by(LANES).zip(out.chunks_mut(LANES * rest.max(1))) {
                let (center, slopes) = (centers.at(simd, first), slopes.at(simd, first));
                for ((gap, &value), &j) in gaps.iter_mut().zip(points.at(simd, first)).zip(given) {
                    *gap = value - center[j];
                }
                for (i, result) in results.iter_mut().enumerate() {
                    let mut sum = splat(simd, 0.0);
                    for (slope, &gap) in slopes[i * known..][..known].iter().zip(&*gaps) {
                        sum = slope.mul_add(gap, sum);
                    }
                    *result = center[order[known + i]] + sum;
                }
                scatter_all(simd, results, out);
            }
            Ok(finite(out))
        }),
    ))
}

/// 1 if, given the variables at `given`, the first `split` of the others are uncorrelated with the
/// rest of them up to rounding, and else 0. The inputs are a covariance and its regression.
pub fn uncorrelated(
    context: Context,
    inputs: [&Stack; 3],
    given: &[usize],
    (split, rtol): (usize, f64),
    out: &mut [f64],
) -> Result<()> {
    // A partial correlation this small is rounding, as when a sparse precision has been inverted.
    const NO_CORRELATION: f64 = 1e-12;
    let [cov, coefficients, residual] = inputs;
    let (p, known, order) =
        (cov.rows, given.len(), Partition::chosen_first(cov.rows, given)?.order);
    let rest = p - known;
    let fitting = (coefficients.rows, coefficients.columns, residual.rows) == (rest, known, rest);
    require!(fitting && split <= rest, "the regression does not fit the given variables");
    map(
        context,
        Items { inputs, cost: 10 + rest * p, scratch: 2 * rest },
        Outputs { arrays: [out], sizes: [1] },
        #[inline(always)]
        |_, room, [cov, coefficients, residual], [out]| {
            let (reach, left) = room.split_at_mut(rest);
            for i in 0..rest {
                let slopes = coefficients[i * known..][..known].iter().zip(given);
                let terms: f64 = slopes.map(|(slope, j)| slope * slope * cov[j * (p + 1)]).sum();
                reach[i] = (rtol * (cov[order[known + i] * (p + 1)] + terms)).sqrt();
                left[i] = residual[i * (rest + 1)].sqrt() * NO_CORRELATION.sqrt();
            }
            let is_noise = |i: usize, j: usize| {
                residual[i * rest + j].abs() <= reach[i] * reach[j] + left[i] * left[j]
            };
            out[0] = f64::from((0..split).all(|i| (split..rest).all(|j| is_noise(i, j))));
            Ok(())
        },
    )
}

/// The center and the covariance of the other variables when variable `given` takes these
/// `values`, for matrices of 2 to 4 rows that are known to be symmetric and positive definite.
///
/// There is so little arithmetic that moving the matrices into lanes would be most of the time.
pub fn condition_on_one(
    context: Context,
    [center, cov, values]: [&Stack; 3],
    given: usize,
    outs: [&mut [f64]; 2],
) -> Result<bool> {
    let p = cov.rows;
    require!((2..=4).contains(&p), "cov must have 2 to 4 variables");
    require!(given < p && center.rows == p && values.rows == 1, "the shapes do not fit together");
    let outputs = Outputs { arrays: outs, sizes: [p - 1, (p - 1) * (p - 1)] };
    let init = || Ok([Vec::new(), Vec::new(), Vec::new()]);
    let groups = Groups::new(cov.len(), 512, p);
    groups.map(context, outputs, init, |[a, b, c], _, first, [means, residuals]| {
        let items = first..first + means.len() / (p - 1);
        let inputs = [(center, a), (cov, b), (values, c)]
            .map(|(stack, staging)| stack.packed(items.clone(), staging));
        macro_rules! shapes {
                ($($p:literal: $($given:literal)*;)*) => {
                    match (p, given) {
                        $($(($p, $given) => with_simd!(simd => {
                            eliminate::<_, $p, { $p - 1 }, $given>(simd, inputs, means, residuals)
                        }),)*)*
                        _ => unreachable!("the shape was checked"),
                    }
                };
            }
        shapes!(2: 0 1; 3: 0 1 2; 4: 0 1 2 3;);
        Ok(finite(means))
    })
}

/// With every index a constant, the compiler turns the loop over the laws into vector code.
#[simd]
fn eliminate<S: Simd, const P: usize, const REST: usize, const GIVEN: usize>(
    _simd: S,
    [centers, covs, values]: [&[f64]; 3],
    means: &mut [f64],
    residuals: &mut [f64],
) {
    let count = values.len();
    let centers = &centers.as_chunks::<P>().0[..count];
    let covs = &covs.as_chunks::<P>().0.as_chunks::<P>().0[..count];
    let means = &mut means.as_chunks_mut::<REST>().0[..count];
    let residuals = &mut residuals.as_chunks_mut::<REST>().0.as_chunks_mut::<REST>().0[..count];
    for item in 0..count {
        let (center, cov) = (centers[item], covs[item]);
        let (mut mean, mut residual) = ([0.0; REST], [[0.0; REST]; REST]);
        for i in 0..REST {
            let a = i + usize::from(i >= GIVEN);
            let slope = cov[a][GIVEN] / cov[GIVEN][GIVEN];
            mean[i] = center[a] + slope * (values[item] - center[GIVEN]);
            for j in 0..REST {
                let b = j + usize::from(j >= GIVEN);
                if j <= i {
                    residual[i][j] = cov[a][b] - slope * cov[b][GIVEN];
                    residual[j][i] = residual[i][j];
                }
            }
        }
        (means[item], residuals[item]) = (mean, residual);
    }
}
