//! Work in O(p²) on one symmetric matrix, with a row's entries in the lanes.
//!
//! There is so little arithmetic that moving larger matrices into lanes would be most of the time.

use super::symmetry::symmetrize_blocks;
use crate::blas::tiles::clipped;
use crate::simd::number::Flags;
use crate::simd::number::Number;
use crate::simd::*;
use crate::stack::{Stack, Tolerance};
use crate::{Context, Result};

/// Matrix number `item` where it lies, if it is exactly symmetric there. If not, it is read into
/// `out` and averaged with its transpose. Flags it if it is not finite and symmetric.
///
/// `scratch` has one number per variable.
pub(crate) fn symmetric_rows<'a>(
    (stack, item): (&Stack<'a>, usize),
    tolerance: Tolerance,
    out: &mut [f64],
    scratch: &mut [f64],
) -> (Option<&'a [f64]>, Flags) {
    let turned = stack.is_column_major().then(|| stack.clone().transposed());
    let (stack, p) = (turned.as_ref().unwrap_or(stack), stack.rows);
    let in_place = stack.as_slice(item);
    if in_place.is_none() {
        stack.read(item, out);
    }
    match is_symmetric(in_place.unwrap_or(out), p, p) {
        true => (in_place, 0),
        false => (None, symmetrize_blocks(in_place, (out, p), scratch, tolerance)),
    }
}

/// Sets each entry of `out` to `change(entry, row's factor, column's factor)`, where the entry is
/// that of `source`, or else its own. There are at least eight `factors`.
#[inline(always)]
pub(crate) fn map_rows<S: Simd>(
    simd: S,
    context: Context,
    (source, out): (Option<&[f64]>, &mut [f64]),
    factors: &[f64],
    mut change: impl FnMut(Lanes<S>, Lanes<S>, Lanes<S>) -> Lanes<S>,
) -> Result<()> {
    let (p, tail) = (factors.len(), factors.len() - LANES);
    let (whole, last) = (factors[..p - 1].as_chunks().0, Lanes::from_slice(simd, &factors[tail..]));
    // The next matrix, if that fits the cache beside this one.
    let ahead = if p <= 128 { (p * p).max(512) } else { 0 };
    for i in 0..p {
        if i % 256 == 255 {
            context.check()?;
        }
        let (row, down) = (&mut out[i * p..][..p], splat(simd, factors[i]));
        let from = source.map(|source| &source[i * p..][..p]);
        // The last vector may overlap its neighbour, so it is read first and written last.
        let end = change(Lanes::from_slice(simd, &from.unwrap_or(row)[tail..]), down, last);
        for line in (0..p.min(ahead)).step_by(LANES) {
            prefetch(row, line + ahead);
            prefetch(from.unwrap_or(row), line + ahead);
        }
        let targets = row.as_chunks_mut().0.iter_mut().zip(whole);
        if let Some(from) = from {
            for ((target, &across), &entries) in targets.zip(from.as_chunks().0) {
                let (entries, across) =
                    (Lanes::load_array(simd, entries), Lanes::load_array(simd, across));
                *target = change(entries, down, across).to_array();
            }
        } else {
            for (target, &across) in targets {
                let (entries, across) =
                    (Lanes::load_array(simd, *target), Lanes::load_array(simd, across));
                *target = change(entries, down, across).to_array();
            }
        }
        end.store_slice(&mut row[tail..]);
    }
    Ok(())
}

/// Sets `product` to `matrix` times `vector`, for at least eight variables.
#[inline(always)]
pub(crate) fn multiply<S: Simd>(simd: S, matrix: &[f64], vector: &[f64], product: &mut [f64]) {
    let (p, zero) = (vector.len(), splat(simd, 0.0));
    for top in (0..p.div_ceil(LANES)).map(|block| block_start(block, p)) {
        let mut sums = [zero; LANES];
        for left in (0..p.div_ceil(LANES)).map(|block| block * LANES) {
            // The last block overlaps its neighbour, whose entries then get no weight.
            let start = left.min(p - LANES);
            let weights = Lanes::from_slice(simd, &vector[start..start + LANES]);
            let weights = lanes_from(simd, left - start).select(weights, zero);
            let rows = block(simd, &matrix[top * p + start..], p);
            unrolled!(k => sums[k] = rows[k].mul_add(weights, sums[k]));
        }
        let [a, b, c, d, e, f, g, h] = transpose(sums);
        (((a + b) + (c + d)) + ((e + f) + (g + h))).store_slice(&mut product[top..top + LANES]);
    }
}

/// [`Engine::standardize`](super::Engine::standardize) for `source`, or else for `out` itself.
pub(crate) fn standardize_rows(
    context: Context,
    source: Option<&[f64]>,
    (sign, limit): (f64, f64),
    out: &mut [f64],
    factors: &mut [f64],
) -> Result<Flags> {
    let (p, mut flags) = (factors.len(), 0);
    for i in 0..p {
        factors[i] = source.unwrap_or(out)[i * (p + 1)];
        flags |= factors[i].not_above(f64::MIN_POSITIVE);
    }
    with_simd!(simd => {
        for factor in factors.iter_mut() {
            *factor = factor.sqrt().recip();
        }
        let mut largest = splat(simd, 0.0);
        map_rows(simd, context, (source, &mut *out), factors, #[inline(always)] |entry, down, across| {
            // The factors meet first, so that the result is exactly symmetric.
            clipped(entry.mul_add(down * sign * across, 0.0), &mut largest)
        })?;
        (0..p).for_each(|i| out[i * (p + 1)] = 1.0);
        Ok(flags | limit.not_above(largest.reduce_max()))
    })
}
