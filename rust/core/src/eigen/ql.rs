//! The implicit QL iteration on one symmetric tridiagonal matrix per lane.
//!
//! Each lane works on its own topmost unreduced block, and rotations outside it are masked to the
//! identity. So a lane's result does not depend on its neighbours.

use crate::simd::number::Number;
use crate::{Error, Result};

/// Diagonalises matrices of norm about 1. `off[i]` joins `diagonal[i]` to the next, and the last
/// is unused. The rotations are applied to the rows of `vectors`, which may be empty.
pub(super) fn diagonalize<N: Number>(
    diagonal: &mut [N],
    off: &mut [N],
    vectors: &mut [N],
) -> Result<()> {
    let p = diagonal.len();
    diagonal[0].compiled(
        #[inline(always)]
        || {
            let mut top = 0;
            for sweep in 0..30 * p {
                // Small eigenvalues are resolved on their own scale for as long as that goes well.
                let floor = if sweep < 5 * p { f64::EPSILON.powi(2) } else { f64::EPSILON };
                let block = find_block(diagonal, off, top, floor);
                top = block.first.least() as usize;
                if top == p - 1 {
                    return Ok(());
                }
                chase(&block, top, diagonal, off, vectors);
                if top == p - 2 {
                    return Ok(());
                }
            }
            Err(Error::NoConvergence(format!(
                "the eigenvalues did not converge in {} sweeps",
                30 * p
            )))
        },
    )
}

/// The rows `first..=last` of each lane's topmost unreduced block, and Wilkinson's shift.
#[derive(Clone, Copy)]
struct Block<N> {
    first: N,
    last: N,
    shift: N,
}

#[inline(always)]
fn find_block<N: Number>(diagonal: &[N], off: &mut [N], top: usize, floor: f64) -> Block<N> {
    let (p, zero) = (diagonal.len(), diagonal[0].constant(0.0));
    let end = zero.constant((p - 1) as f64);
    let (mut row, mut first, mut last, mut bottom) = (end, end, end, end);
    let (mut upper, mut link, mut lower) = (zero, zero.constant(1.0), zero);
    for i in (top..p - 1).rev() {
        row = row - 1.0;
        let size = diagonal[i].magnitude() + diagonal[i + 1].magnitude();
        let negligible = zero.constant(floor).plus_product(size, zero.constant(f64::EPSILON / 2.0));
        let joint = off[i].magnitude();
        first = joint.if_above(negligible, row, first);
        last = joint.if_above(negligible, bottom, last);
        bottom = joint.if_above(negligible, bottom, row);
        upper = joint.if_above(negligible, diagonal[i], upper);
        link = joint.if_above(negligible, off[i], link);
        lower = joint.if_above(negligible, diagonal[i + 1], lower);
        off[i] = joint.if_above(negligible, off[i], zero);
    }
    let (half, square) = ((lower - upper) * 0.5, link * link);
    let radius = square.plus_product(half, half).root();
    Block { first, last, shift: upper - square / (half + half.if_above(zero, radius, -radius)) }
}

/// One sweep up each lane's block.
#[inline(always)]
fn chase<N: Number>(
    block: &Block<N>,
    top: usize,
    diagonal: &mut [N],
    off: &mut [N],
    vectors: &mut [N],
) {
    let (p, Block { first, last, shift }) = (diagonal.len(), *block);
    let (zero, one, width) = (first.constant(0.0), first.constant(1.0), vectors.len() / p);
    let (mut sine, mut cosine, mut moved, mut leading) = (zero, one, zero, zero);
    let mut row = zero.constant((p - 1) as f64);
    for i in (top..p - 1).rev() {
        let below = std::mem::replace(&mut row, zero.constant(i as f64));
        // Outside the block the pivot and the link are zero, and so nothing moves.
        let link = last.if_above(row, off[i], zero);
        let bulge = last.if_above(below, sine, one) * link;
        let kept = cosine * link;
        let start = last.if_above(row, diagonal[i + 1] - shift, zero);
        let pivot = last.if_above(below, leading, start);
        let lower = diagonal[i + 1] - moved;
        let squared = (bulge * bulge).plus_product(pivot, pivot);
        // Each step waits on the last, so the root and the quotient are taken side by side.
        let (radius, inverse) = (squared.root(), one / squared);
        let least = first.if_above(row, one * f64::INFINITY, one * 1e-290);
        sine = squared.if_above(least, bulge * inverse * radius, zero);
        cosine = squared.if_above(least, pivot * inverse * radius, one);
        let mixed = (pivot * (kept + kept)).plus_product(diagonal[i] - lower, bulge);
        moved = squared.if_above(least, bulge * inverse * mixed, zero);
        let idle = first.if_above(row, zero, kept);
        leading = squared.if_above(least, (-kept).plus_product(pivot * inverse, mixed), idle);
        diagonal[i + 1] = lower + moved;
        // One row past the block, the pivot is the block's new top link.
        off[i + 1] = last.if_above(below, first.if_above(row, pivot, radius), off[i + 1]);
        if width == 0 {
            continue;
        }

        // The vectors would add up the rounding in the rotation's length, so it is taken out.
        let lack = one.plus_product(-cosine, cosine).plus_product(-sine, sine) * 0.5;
        let (cosine, sine) = (cosine.plus_product(cosine, lack), sine.plus_product(sine, lack));
        let (above, under) = vectors[i * width..][..2 * width].split_at_mut(width);
        for (a, b) in above.iter_mut().zip(under) {
            (*a, *b) =
                ((cosine * *a).plus_product(-sine, *b), (cosine * *b).plus_product(sine, *a));
        }
    }
    diagonal[top] = diagonal[top] - moved;
    off[top] = first.if_above(row, zero, leading);
    // The shift is an eigenvalue of a last 2 x 2 block, so what is left of its link is rounding.
    off[p - 2] = first.if_above(zero.constant(p as f64 - 2.5), zero, off[p - 2]);
}
