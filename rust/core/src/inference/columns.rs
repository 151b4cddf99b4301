//! What tests need to know of each variable by itself.

use crate::error::require;
use crate::simd::{filled, with_simd};
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

/// The numbers that are handled between two looks for an interrupt.
const RUN: usize = 1 << 14;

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
