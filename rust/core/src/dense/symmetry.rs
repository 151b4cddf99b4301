//! The checks that entries are finite and that matrices are symmetric.

use super::{Flags, Number, Tolerance};
use crate::array::Stack;
use crate::simd::filled;
use crate::{Fault, Result};

/// The most that `upper` and `lower` may differ, given the product of their variables' scales.
#[inline(always)]
fn allowance<N: Number>(upper: N, scale: N, asymmetry: f64) -> N {
    // The entry's own size matters only in a matrix that is not a covariance.
    scale.at_least(upper.magnitude()) * asymmetry + f64::MIN_POSITIVE
}

/// The mean of an entry and its mirror image. They are flagged if they differ by too much.
#[inline(always)]
pub(super) fn average<N: Number>(
    [lower, upper]: [N; 2],
    scale: N,
    tolerance: Tolerance,
    floor: N,
    flags: &mut Flags,
) -> N {
    let allowed = allowance(upper, scale, tolerance.asymmetry);
    *flags |= allowed.at_least(floor).not_above((lower - upper).magnitude());
    upper + (lower - upper) * 0.5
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
