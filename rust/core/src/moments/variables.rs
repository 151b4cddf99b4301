//! A sample's variables, centered and each in one run of memory.

use crate::blas::dot;
use crate::error::require;
use crate::simd::*;
use crate::stack::Stack;
use crate::{Context, Result};

/// Sets `variables` to the columns of one matrix of `data`, one after another, less their `means`.
/// A constant gives zeros. The `variances` have divisor n.
pub fn center_variables(
    context: Context,
    data: &Stack,
    [variables, means, variances]: [&mut [f64]; 3],
) -> Result<()> {
    let (n, transposed) = (data.rows, data.clone().transposed());
    require!(data.len() == 1 && n > 0, "{} must be one sample with rows", data.name());
    let width = ((1 << 15) / n).clamp(32, 512) / LANES * LANES;
    let tasks = variables
        .chunks_mut(width * n)
        .zip(means.chunks_mut(width).zip(variances.chunks_mut(width)))
        .enumerate();
    let by_rows = !data.is_column_major() && n >= LANES;
    with_simd!(simd => context.fold(
        tasks,
        || zeros(if by_rows { LANES * width } else { 0 }),
        |lines, (task, (variables, (means, variances)))| {
            if by_rows {
                turn(simd, context, (data, task * width), lines, variables)?;
            }
            for (j, (variable, mean)) in variables.chunks_exact_mut(n).zip(means).enumerate() {
                if !by_rows {
                    transposed.read_row(0, task * width + j, 0, variable);
                }
                let (origin, shift, squares) = center(simd, variable);
                (*mean, variances[j]) = (origin + shift, squares / n as f64);
                if n > 1 << 16 {
                    context.check()?;
                }
            }
            Ok(())
        },
    ).map(drop))
}

/// Fills `variables` with the columns from number `first` on, by way of eight rows in `lines`.
#[simd]
fn turn<S: Simd>(
    simd: S,
    context: Context,
    (data, first): (&Stack, usize),
    lines: &mut [f64],
    variables: &mut [f64],
) -> Result<()> {
    let (n, count, width) = (data.rows, variables.len() / data.rows, lines.len() / LANES);
    for block in 0..n.div_ceil(LANES) {
        if block % 128 == 127 {
            context.check()?;
        }
        let top = block_start(block, n);
        // The stores are too far apart for the processor to see the next ones coming.
        (0..count).for_each(|j| prefetch(variables, j * n + top + 3 * LANES));
        let mut rows = [&[][..]; LANES];
        for (lane, line) in lines.chunks_exact_mut(width).enumerate() {
            rows[lane] = match data.memory_from(0, top + lane) {
                [] => {
                    data.read_row(0, top + lane, first, &mut line[..count]);
                    bytemuck::cast_slice(line)
                }
                memory => &memory[8 * first..],
            };
            let next = data.memory_from(0, (top + lane + LANES).min(n - 1));
            (first..first + count).step_by(8).for_each(|column| prefetch(next, 8 * column));
        }
        gather_with(
            simd,
            &rows,
            count,
            #[inline(always)]
            |j, runs| {
                for (k, run) in runs.iter().enumerate() {
                    run.store_slice(&mut variables[(j + k) * n + top..][..LANES])
                }
            },
        );
    }
    Ok(())
}

/// Subtracts the mean, so that an offset costs no digits. Returns the first value, the mean
/// measured from it, and the sum of squares.
#[simd]
pub(super) fn center<S: Simd>(simd: S, values: &mut [f64]) -> (f64, f64, f64) {
    let (origin, (whole, rest)) = (values[0], values.as_chunks::<LANES>());
    let mut sums = splat(simd, 0.0);
    for run in whole {
        sums += Lanes::from_slice(simd, run) - origin;
    }
    let shift = (sums.reduce_sum() + rest.iter().map(|value| value - origin).sum::<f64>())
        / values.len() as f64;
    for value in values.iter_mut() {
        *value = (*value - origin) - shift;
    }
    (origin, shift, dot(simd, values, values))
}
