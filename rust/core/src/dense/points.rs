//! Affine maps of points by laws that are already factorised. Stacks come broadcast together.

use std::sync::atomic::{AtomicBool, Ordering};

use super::triangles::{Gathered, RUN, Triangles};
use super::{Groups, Number, OnError, Outputs, Partition};
use crate::array::Stack;
use crate::error::require;
use crate::simd::*;
use crate::{Context, Result};

/// L⁻¹ (x - centre) for each of the `points`, or with `squared` its squared length.
///
/// Returns whether every result is finite.
pub fn whiten(
    context: Context,
    [center, factor, points]: [&Stack; 3],
    squared: bool,
    out: &mut [f64],
) -> Result<bool> {
    let (p, count) = (factor.rows, points.len());
    require!(p > 0 && center.rows == p && points.rows == p, "x must have {p} variables");
    let groups =
        Groups { count, width: RUN, cost: 1 + p * (p + 40) / 100, on_error: OnError::Raise };
    let finite = AtomicBool::new(true);
    with_simd!(simd => groups.run(
        context,
        Outputs { arrays: [out], sizes: [if squared { 1 } else { p }] },
        || Ok(Whitener {
            centers: Gathered::new(simd, center)?,
            triangles: Triangles::new(simd, factor)?,
            run: filled(RUN / LANES * p, splat(simd, 0.0))?,
            staging: Vec::new(),
        }),
        |whitener, _, first, [out]| {
            if !whitener.run(simd, points, first, squared, out)? {
                finite.store(false, Ordering::Relaxed);
            }
            Ok(0)
        },
        |_, _, _, _| Ok(()),
    ))?;
    Ok(finite.into_inner())
}

struct Whitener<'a, S: Simd> {
    centers: Gathered<'a, S>,
    triangles: Triangles<'a, S>,
    run: Vec<Lanes<S>>,
    staging: Vec<f64>,
}

impl<S: Simd> Whitener<'_, S> {
    #[simd]
    fn run(
        &mut self,
        simd: S,
        points: &Stack,
        first: usize,
        squared: bool,
        out: &mut [f64],
    ) -> Result<bool> {
        let (p, wanted) = (points.rows, RUN.min(points.len() - first));
        for (start, group) in (first..first + wanted).step_by(LANES).zip(self.run.chunks_mut(p)) {
            points.read_lanes(simd, start, group, &mut self.staging);
            for (entry, &center) in group.iter_mut().zip(self.centers.at(simd, start)) {
                *entry -= center;
            }
        }
        self.triangles.apply::<true>(simd, (first, wanted), &mut self.run)?;
        let (size, mut flags) = (if squared { 1 } else { p }, 0);
        for (out, group) in out.chunks_mut(LANES * size).zip(self.run.chunks(p)) {
            let mut sum = splat(simd, 0.0);
            for &entry in group {
                sum = entry.mul_add(entry, sum);
            }
            flags |= sum.not_finite();
            match (squared, out.len()) {
                (true, LANES) => sum.store_slice(out),
                (true, length) => out.copy_from_slice(&sum.as_slice()[..length]),
                (false, _) => scatter_all(simd, group, out),
            }
        }
        Ok(flags == 0)
    }
}

/// The centre of the other variables when those at `given` take these `values`:
/// centre_a + coefficients · (values - centre_b).
pub fn conditional_center(
    context: Context,
    [center, coefficients, values]: [&Stack; 3],
    given: &[usize],
    out: &mut [f64],
) -> Result<()> {
    let (order, known) = (Partition::chosen_first(center.rows, given)?.order, given.len());
    let (rest, count) = (center.rows - known, values.len());
    let fitting = (coefficients.rows, coefficients.columns, values.rows) == (rest, known, known);
    require!(fitting, "the coefficients and the values do not fit the given variables");
    let groups =
        Groups { count, width: LANES, cost: 2 + rest * known / 4, on_error: OnError::Raise };
    with_simd!(simd => groups.run(
        context,
        Outputs { arrays: [out], sizes: [rest] },
        || {
            let gathered = |stack| Gathered::new(simd, stack);
            let inputs = [gathered(center)?, gathered(coefficients)?, gathered(values)?];
            Ok((inputs, filled(center.rows, splat(simd, 0.0))?))
        },
        |([centers, slopes, points], work), _, first, [out]| simd.vectorize(#[inline(always)] || {
            let (center, slopes) = (centers.at(simd, first), slopes.at(simd, first));
            let (gaps, results) = work.split_at_mut(known);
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
            Ok(0)
        }),
        |_, _, _, _| Ok(()),
    ))
}

/// The centre and the covariance of the other variables when variable `given` takes these
/// `values`, for matrices of 2 to 4 rows that are known to be positive definite.
///
/// There is so little arithmetic that moving the matrices into lanes would be most of the time.
pub fn condition_on_one(
    context: Context,
    [center, cov, values]: [&Stack; 3],
    given: usize,
    outs: [&mut [f64]; 2],
) -> Result<()> {
    let p = cov.rows;
    require!((2..=4).contains(&p), "cov must have 2 to 4 variables");
    require!(given < p && center.rows == p && values.rows == 1, "the shapes do not fit together");
    let groups = Groups { count: cov.len(), width: 256, cost: p, on_error: OnError::Raise };
    groups.run(
        context,
        Outputs { arrays: outs, sizes: [p - 1, (p - 1) * (p - 1)] },
        || Ok([Vec::new(), Vec::new(), Vec::new()]),
        |[a, b, c], _, first, [means, residuals]| {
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
            Ok(0)
        },
        |_, _, _, _| Ok(()),
    )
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
        let averaged = |i: usize, j: usize| cov[i][j] + (cov[j][i] - cov[i][j]) * 0.5;
        let (mut mean, mut residual) = ([0.0; REST], [[0.0; REST]; REST]);
        for i in 0..REST {
            let a = i + usize::from(i >= GIVEN);
            let slope = averaged(a, GIVEN) / cov[GIVEN][GIVEN];
            mean[i] = center[a] + slope * (values[item] - center[GIVEN]);
            for j in 0..REST {
                let b = j + usize::from(j >= GIVEN);
                if j <= i {
                    residual[i][j] = averaged(a, b) - slope * averaged(b, GIVEN);
                    residual[j][i] = residual[i][j];
                }
            }
        }
        (means[item], residuals[item]) = (mean, residual);
    }
}
