//! The means, variances and deviations of many columns, without their covariances.

use super::exact_sum;
use super::variables::center;

use crate::error::require;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

/// For each matrix of rows: each column's mean, its rounding error, and unbiased variance.
pub fn column_moments(context: Context, data: &Stack, arrays: [&mut [f64]; 3]) -> Result<()> {
    require!(data.rows > 1 && data.columns > 0, "{} must have two rows and a column", data.name());
    let cost = data.rows * data.columns + 100;
    let outputs = Outputs { arrays, sizes: [data.columns; 3] };
    Groups::new(data.len(), 1, cost).map(
        context,
        outputs,
        || Ok(()),
        |(), context, item, outs| one_sample(context, (data, item), outs),
    )
}

fn one_sample(
    context: Context,
    (data, item): (&Stack, usize),
    [means, remainders, variances]: &mut [&mut [f64]; 3],
) -> Result<()> {
    const RUN: usize = 1024;
    let (n, columns) = (data.rows, data.clone().transposed());
    let runs = means.chunks_mut(RUN).zip(remainders.chunks_mut(RUN)).zip(variances.chunks_mut(RUN));
    context.for_each(runs.enumerate(), |(run, ((mean, origin), squares))| {
        data.read_row(item, 0, run * RUN, origin);
        mean.fill(0.0);
        squares.fill(0.0);
        if data.is_column_major() {
            let mut column = filled(n, 0.0)?;
            for j in 0..mean.len() {
                columns.read_row(item, run * RUN + j, 0, &mut column);
                (_, mean[j], squares[j]) = with_simd!(simd => center(simd, &mut column));
                if j % (1 + (1 << 20) / n) == 0 {
                    context.check()?;
                }
            }
        } else {
            let (mut staging, packed) = (vec![0.0; mean.len()], data.as_slice(item));
            with_simd!(_ => for i in 1..n {
                let row = line((data, packed), (item, i, run * RUN), &mut staging);
                let share = 1.0 / (i + 1) as f64;
                let sums = mean.iter_mut().zip(&mut *squares);
                // Welford's update.
                for ((entry, origin), (mean, squares)) in row.iter().zip(&*origin).zip(sums) {
                    let gap = (entry - origin) - *mean;
                    *mean += gap * share;
                    *squares += gap * gap * (1.0 - share);
                }
                if i % 1024 == 0 && context.check().is_err() {
                    break;
                }
            });
        }
        for j in 0..mean.len() {
            (mean[j], origin[j]) = exact_sum(origin[j], mean[j]);
            squares[j] /= (n - 1) as f64;
        }
        context.check()
    })
}

/// As much of a row as fits `staging`, from a column on; in place, if the data is `packed`.
#[inline(always)]
pub(crate) fn line<'a>(
    (data, packed): (&Stack, Option<&'a [f64]>),
    (item, row, column): (usize, usize, usize),
    staging: &'a mut [f64],
) -> &'a [f64] {
    if let Some(packed) = packed {
        return &packed[row * data.columns + column..][..staging.len()];
    }
    data.read_row(item, row, column, staging);
    staging
}

/// For data sets of two rows or more: the rows less their mean, and each mean's standard error.
/// A constant gives zeros.
///
/// Returns whether every variance is finite and well above zero.
///
/// On a stack of small samples, these two passes are faster than [`column_moments`] and a third.
pub fn center_columns(context: Context, rows: &Stack, outs: [&mut [f64]; 2]) -> Result<bool> {
    let (n, p) = (rows.rows, rows.columns);
    require!(n >= 2 && p >= 1, "the data must have two rows and a column");
    // So many rows are handled between two looks for an interrupt.
    let step = (1usize << 14).div_ceil(p);
    let outputs = Outputs { arrays: outs, sizes: [n * p, p] };
    let init = || filled(p, 0.0);
    let groups = Groups::new(rows.len(), 1, 2 * n * p);
    groups.map(context, outputs, init, |shift, context, item, [centered, sums]| {
        // The first row comes off first, so that an offset costs the mean no digits.
        rows.read_row(item, 0, 0, shift);
        sums.fill(0.0);
        for (index, run) in centered.chunks_mut(step * p).enumerate() {
            context.check()?;
            rows.read_rows(item, index * step, run);
            with_simd!(_ => subtract(run, shift, sums, |deviation| deviation));
        }
        shift.iter_mut().zip(&**sums).for_each(|(mean, sum)| *mean = sum / n as f64);
        sums.fill(0.0);
        for run in centered.chunks_mut(step * p) {
            context.check()?;
            with_simd!(_ => subtract(run, shift, sums, |deviation| deviation * deviation));
        }
        sums.iter_mut().for_each(|sum| *sum = (*sum / (n - 1) as f64 / n as f64).sqrt());
        Ok(sums.iter().all(|error| (1e-145..f64::INFINITY).contains(error)))
    })
}

/// Takes `shift` from each row, and adds a `term` of what is left to `sums`.
#[inline(always)]
fn subtract(rows: &mut [f64], shift: &[f64], sums: &mut [f64], term: impl Fn(f64) -> f64) {
    for row in rows.chunks_exact_mut(shift.len()) {
        for ((entry, shift), sum) in row.iter_mut().zip(shift).zip(&mut *sums) {
            *entry -= shift;
            *sum += term(*entry);
        }
    }
}
