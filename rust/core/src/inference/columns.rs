//! What tests need to know of each variable by itself.

use crate::error::require;
use crate::simd::{filled, with_simd};
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

/// The numbers that are handled between two looks for an interrupt.
const RUN: usize = 1 << 14;

/// For data sets of two rows or more: the rows less their mean, and each mean's standard error.
/// A constant gives zeros.
///
/// Returns whether every variance is finite and well above zero.
pub fn center_columns(context: Context, rows: &Stack, outs: [&mut [f64]; 2]) -> Result<bool> {
    let (n, p) = (rows.rows, rows.columns);
    require!(n >= 2 && p >= 1, "the data must have two rows and a column");
    let step = RUN.div_ceil(p);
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

/// Fills `out` with x - y, for stacks that have been broadcast together. Returns whether all of it
/// is finite.
pub fn differences(context: Context, [x, y]: [&Stack; 2], out: &mut [f64]) -> Result<bool> {
    let (n, p) = (x.rows, x.columns);
    require!((n, p) == (y.rows, y.columns) && n * p > 0, "x and y must have the same shape");
    let step = (RUN / 8).div_ceil(p).min(n);
    let outputs = Outputs { arrays: [out], sizes: [n * p] };
    let init = || filled(step * p, 0.0);
    Groups::new(x.len(), 1, n * p).map(context, outputs, init, |room, context, item, [out]| {
        let mut finite = true;
        for (index, run) in out.chunks_mut(step * p).enumerate() {
            if index % 8 == 7 {
                context.check()?;
            }
            let others = &mut room[..run.len()];
            x.read_rows(item, index * step, run);
            y.read_rows(item, index * step, others);
            finite &= with_simd!(_ => run.iter_mut().zip(&*others).fold(true, |fine, (a, b)| {
                *a -= b;
                fine & a.is_finite()
            }));
        }
        Ok(finite)
    })
}

/// The first data set and column in which x - y varies by no more than the rounding of x and y,
/// whose relative error is `epsilon`. The stacks are finite, and have been broadcast together.
pub fn constant_difference(
    context: Context,
    [x, y]: [&Stack; 2],
    epsilon: f64,
) -> Result<Option<(usize, usize)>> {
    require!((x.rows, x.columns) == (y.rows, y.columns), "x and y must have the same shape");
    let mut steps = 0;
    for item in 0..x.len() {
        'columns: for column in 0..x.columns {
            let (mut first, mut range, mut size) = (None, 0.0, 0.0);
            for row in 0..x.rows {
                steps += 1;
                if steps % RUN == 0 {
                    context.check()?;
                }
                let (a, b) = (x.entry(item, row, column), y.entry(item, row, column));
                range = (a - b - *first.get_or_insert(a - b)).abs().max(range);
                size = a.abs().max(b.abs()).max(size);
                // Two rows nearly always show that it varies.
                if range > (1000.0 * epsilon).min(0.1) * size {
                    continue 'columns;
                }
            }
            if range <= 4.0 * epsilon * size {
                return Ok(Some((item, column)));
            }
        }
    }
    Ok(None)
}
