//! The means and variances of many columns, without their covariances.

use super::exact_sum;
use crate::components::line;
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
            let mut column = filled(n.div_ceil(LANES), [0.0; LANES])?;
            for j in 0..mean.len() {
                columns.read_row(item, run * RUN + j, 0, &mut column.as_flattened_mut()[..n]);
                (mean[j], squares[j]) = with_simd!(simd => spread(simd, &mut column, n));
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

/// The mean of the first `n` entries, measured from the first, and their scatter about it.
#[simd]
fn spread<S: Simd>(simd: S, column: &mut [[f64; LANES]], n: usize) -> (f64, f64) {
    let (origin, [mut sum, mut squares]) = (column[0][0], [splat(simd, 0.0); 2]);
    column.as_flattened_mut()[n..].fill(origin);
    for &part in &*column {
        sum += Lanes::load_array(simd, part) - origin;
    }
    let mean = sum.reduce_sum() / n as f64;
    let (whole, rest) = column.as_flattened()[..n].as_chunks();
    for &part in whole {
        let gap = (Lanes::load_array(simd, part) - origin) - mean;
        squares = gap.mul_add(gap, squares);
    }
    let rest: f64 = rest.iter().map(|entry| ((entry - origin) - mean).powi(2)).sum();
    (mean, squares.reduce_sum() + rest)
}
