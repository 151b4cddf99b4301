//! Reading a matrix that must be finite and symmetric, and naming the entry that is not.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::blas::Matrix;
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::stack::{Stack, Tolerance};
use crate::{Context, Fault, Result};

/// The most that `upper` and `lower` may differ, given the product of their variables' scales.
#[inline(always)]
fn allowance<N: Number>(upper: N, scale: N, asymmetry: f64) -> N {
    // The entry's own size matters only in a matrix that is not a covariance.
    scale.at_least(upper.magnitude()) * asymmetry + f64::MIN_POSITIVE
}

/// The mean of an entry and its mirror image. They are flagged if they differ by too much.
#[inline(always)]
pub(crate) fn average<N: Number>(
    [lower, upper]: [N; 2],
    scale: N,
    tolerance: Tolerance,
    floor: N,
    flags: &mut Flags,
) -> N {
    let allowed = allowance(upper, scale, tolerance.asymmetry);
    *flags |= allowed.at_least(floor).not_above((lower - upper).magnitude());
    lower * 0.5 + upper * 0.5
}

/// Averages a matrix with its transpose, and flags it if it is not finite or not symmetric.
///
/// Row `i` starts at `entries[i * stride]`, and `scales` is room for one number per row.
/// Differences up to `floor` pass whatever the diagonal is.
#[inline(always)]
pub fn symmetrize<N: Number>(
    entries: &mut [N],
    stride: usize,
    scales: &mut [N],
    tolerance: Tolerance,
    floor: N,
) -> Flags {
    const BAND: usize = 32;
    let (p, mut flags) = (scales.len(), 0);
    // Exact symmetry is usual and far cheaper to see. NaN and infinity show in the differences.
    let mut differences = [floor.constant(0.0); 2];
    for left in (0..p).step_by(BAND) {
        for i in left..p {
            for j in left..(i + 1).min(left + BAND) {
                let difference = (entries[i * stride + j] - entries[j * stride + i]).magnitude();
                differences = [differences[1], differences[0] + difference];
            }
        }
    }
    if floor.constant(5e-324).not_above(differences[0] + differences[1]) == 0 {
        return 0;
    }
    for (i, scale) in scales.iter_mut().enumerate() {
        *scale = entries[i * stride + i].magnitude().root();
        flags |= scale.not_finite();
    }
    for left in (0..p).step_by(BAND) {
        for i in left..p {
            for j in left..i.min(left + BAND) {
                let pair = [entries[i * stride + j], entries[j * stride + i]];
                let mean = average(pair, scales[i] * scales[j], tolerance, floor, &mut flags);
                (entries[i * stride + j], entries[j * stride + i]) = (mean, mean);
            }
        }
    }
    flags
}

/// [`symmetrize`] for one matrix, with parts of its rows in the lanes. It is read from `source`,
/// which needs at least eight rows, or else from `entries` itself.
pub(crate) fn symmetrize_blocks(
    source: Option<&[f64]>,
    (entries, stride): (&mut [f64], usize),
    scales: &mut [f64],
    tolerance: Tolerance,
) -> Flags {
    let p = scales.len();
    if p < LANES {
        return symmetrize(entries, stride, scales, tolerance, 0.0);
    }
    (0..p).for_each(|i| scales[i] = source.unwrap_or(entries)[i * stride + i]);
    let mut flags = 0;
    with_simd!(simd => {
        for scale in scales.iter_mut() {
            *scale = scale.abs().sqrt();
        }
        for_blocks(p, 0..p, #[inline(always)] |row, column| {
            let (from, zero) = (source.unwrap_or(entries), splat(simd, 0.0));
            let across = Lanes::from_slice(simd, &scales[column..column + LANES]);
            let mut means = block(simd, &from[row * stride + column..], stride);
            let lower = transpose(block(simd, &from[column * stride + row..], stride));
            unrolled!(k => {
                let scale = across * scales[row + k];
                means[k] = average([lower[k], means[k]], scale, tolerance, zero, &mut flags);
            });
            store_block(means, &mut entries[row * stride + column..], stride);
            store_block(transpose(means), &mut entries[column * stride + row..], stride);
        });
    });
    flags.min(1)
}

/// Fails on the first entry of matrix number `item` that is not finite.
pub fn require_finite(stack: &Stack, item: usize) -> Result<()> {
    let mut values = filled(stack.columns, 0.0)?;
    for row in 0..stack.rows {
        stack.read_row(item, row, 0, &mut values);
        if let Some(column) = values.iter().position(|value| !value.is_finite()) {
            let value = values[column];
            return Err(stack.error(
                item,
                match stack.item_axes() {
                    2 => Fault::NotFinite { row, column, value },
                    1 => Fault::NotFiniteAt { position: row, value },
                    _ => Fault::NotFiniteNumber { value },
                },
            ));
        }
    }
    Ok(())
}

/// Fails on the first entry of matrix number `item` that is not finite or not symmetric.
///
/// Differences up to `floor` pass whatever the diagonal is.
pub fn require_symmetric(
    stack: &Stack,
    item: usize,
    tolerance: Tolerance,
    floor: f64,
) -> Result<()> {
    require_finite(stack, item)?;
    let p = stack.rows;
    let scales: Vec<f64> = (0..p).map(|i| stack.entry(item, i, i).abs().sqrt()).collect();
    let transposed = stack.clone().transposed();
    let (mut uppers, mut lowers) = (filled(p, 0.0)?, filled(p, 0.0)?);
    for row in 0..p {
        stack.read_row(item, row, 0, &mut uppers);
        transposed.read_row(item, row, 0, &mut lowers);
        for column in row + 1..p {
            let (upper, lower) = (uppers[column], lowers[column]);
            let allowed = allowance(upper, scales[row] * scales[column], tolerance.asymmetry);
            if (lower - upper).abs() >= allowed.max(floor) {
                return Err(stack.error(item, Fault::Asymmetric { row, column, upper, lower }));
            }
        }
    }
    Ok(())
}

/// Reads matrix number `item` into the lower triangle, with its variables in `order`, and averaged
/// with its transpose.
///
/// Flags it if it is not finite and symmetric. `scratch` has one number per variable.
pub(crate) fn read_symmetric(
    context: Context,
    (stack, item): (&Stack, usize),
    order: &[usize],
    tolerance: Tolerance,
    matrix: &mut Matrix,
    scratch: &mut [f64],
) -> Result<Flags> {
    let turned = stack.is_column_major().then(|| stack.clone().transposed());
    let stack = turned.as_ref().unwrap_or(stack);
    let (p, in_order) = (order.len(), order.is_sorted());
    let (values, stride) = matrix.raw();
    // Copies the lower triangle of a matrix that is in place, and checks it on the way; or else all.
    let mut copy = |in_place: Option<&[f64]>| {
        let exact = AtomicBool::new(true);
        let band = if p <= 256 { 256 } else { BAND_OF_ROWS };
        let context = if p <= 512 { context.serial() } else { context };
        context.for_each(
            values.chunks_mut(band * stride.max(1)).enumerate(),
            |(number, columns)| {
                let rows = number * band..p.min((number + 1) * band);
                let differs = |all| {
                    !exact.load(Ordering::Relaxed) || !rows_are_symmetric(all, p, p, rows.clone())
                };
                if in_place.is_some_and(differs) {
                    exact.store(false, Ordering::Relaxed);
                    return Ok(());
                }
                let mut staged = filled(if in_place.is_some() || in_order { 0 } else { p }, 0.0)?;
                for j in rows {
                    let column = &mut columns[(j - number * band) * stride..][..p];
                    let (from, row) = match in_place {
                        Some(all) => (j, &all[order[j] * p..][..p]),
                        None if in_order => {
                            stack.read_row(item, j, 0, column);
                            continue;
                        }
                        None => {
                            stack.read_row(item, order[j], 0, &mut staged);
                            (0, &staged[..])
                        }
                    };
                    if in_order {
                        column[from..].copy_from_slice(&row[from..]);
                    } else {
                        let pairs = column[from..].iter_mut().zip(&order[from..]);
                        pairs.for_each(|(entry, &other)| *entry = row[other]);
                    }
                }
                Ok(())
            },
        )?;
        Ok(exact.into_inner())
    };
    let in_place = stack.as_slice(item);
    if in_place.is_some() && copy(in_place)? {
        return Ok(0);
    }
    copy(None)?;
    Ok(match in_place.is_none() && is_symmetric(values, p, stride) {
        true => 0,
        false => symmetrize_blocks(None, (values, stride), scratch, tolerance),
    })
}
