//! The implicit QL iteration on one symmetric tridiagonal matrix per lane.
//!
//! Each lane works on its own topmost unreduced block, and rotations outside it are masked to the
//! identity. So a lane's result does not depend on its neighbours. Most rows are inside every
//! lane's block, and take the same steps without the masks.

use super::rotations::Rotations;
use crate::simd::number::Vector;
use crate::{Error, Result};

/// Diagonalises matrices of norm about 1. `off[i]` joins `diagonal[i]` to the next, and the last
/// is unused. The rotations are applied to the rows of `vectors`, which may be empty. `scratch`
/// has five numbers for each row.
pub(super) fn diagonalize<N: Vector>(
    diagonal: &mut [N],
    off: &mut [N],
    vectors: &mut [N],
    scratch: &mut [N],
) -> Result<()> {
    let p = diagonal.len();
    diagonal[0].compiled(
        #[inline(always)]
        || {
            let (mut top, mut rotations) = (0, Rotations::new(vectors, p, scratch));
            for sweep in 0..30 * p {
                // Small eigenvalues are resolved on their own scale for as long as that goes well.
                let floor = if sweep < 5 * p { f64::EPSILON.powi(2) } else { f64::EPSILON };
                let block = find_block(diagonal, off, top, floor);
                top = block.first.least() as usize;
                if top < p - 1 {
                    chase(&block, top, diagonal, &mut off[..p], &mut rotations);
                }
                if top + 2 >= p {
                    rotations.finish();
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
fn find_block<N: Vector>(diagonal: &[N], off: &mut [N], top: usize, floor: f64) -> Block<N> {
    let (p, zero) = (diagonal.len(), diagonal[0].constant(0.0));
    // From row `joined` down, no lane has a link anywhere near negligible.
    let mut joined = p - 1;
    while joined > top && off[joined - 1].magnitude().not_above(zero.constant(1e-10)) == 0 {
        joined -= 1;
    }
    let (mut row, end) = (zero.constant(joined as f64), zero.constant((p - 1) as f64));
    let (mut first, mut last, mut bottom) = (row, end, end);
    let (mut upper, mut link, mut lower) = match joined < p - 1 {
        true => (diagonal[joined], off[joined], diagonal[joined + 1]),
        false => (zero, zero.constant(1.0), zero),
    };
    for i in (top..joined).rev() {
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
        // Selecting the entry itself would compile to a masked store, which is slow on Zen 2 and 3.
        off[i] = off[i] * joint.if_above(negligible, zero + 1.0, zero);
    }
    let (half, square) = ((lower - upper) * 0.5, link * link);
    let radius = square.plus_product(half, half).root();
    Block { first, last, shift: upper - square / (half + half.if_above(zero, radius, -radius)) }
}

/// A rotation of two rows, and what it leaves for the next one up.
#[derive(Clone, Copy)]
struct Step<N> {
    sine: N,
    cosine: N,
    /// What went from the upper row's diagonal entry to the lower's.
    moved: N,
    /// The entry into which the next bulge is rotated.
    pivot: N,
    /// The link below the lower row.
    radius: N,
}

impl<N: Vector> Step<N> {
    /// The next step, on a 2 x 2 block whose `lower` entry has already lost what moved.
    #[inline(always)]
    fn next(self, upper: N, link: N, lower: N) -> Self {
        let Self { sine, cosine, pivot, .. } = self;
        // The negligible term keeps the squares from underflowing.
        let (bulge, kept) = (sine.constant(1e-140).plus_product(sine, link), cosine * link);
        let squared = (bulge * bulge).plus_product(pivot, pivot);
        // Each step waits on the last, so the root and the quotient are taken side by side.
        let (radius, inverse) = (squared.root(), sine.constant(1.0) / squared);
        let mixed = (pivot * (kept + kept)).plus_product(upper - lower, bulge);
        Self {
            sine: bulge * inverse * radius,
            cosine: pivot * inverse * radius,
            moved: bulge * inverse * mixed,
            pivot: (-kept).plus_product(pivot * inverse, mixed),
            radius,
        }
    }
}

/// One sweep up each lane's block.
#[inline(always)]
fn chase<N: Vector>(
    block: &Block<N>,
    top: usize,
    diagonal: &mut [N],
    off: &mut [N],
    rotations: &mut Rotations<N>,
) {
    let (p, Block { first, last, shift }) = (diagonal.len(), *block);
    let (zero, one) = (first.constant(0.0), first.constant(1.0));
    // A finished lane has its block on the last row, which must not lengthen the sweep.
    let bottom = -(-last.if_above(first, last, zero)).least() as usize;
    // These steps are inside every lane's block, and need no masks.
    let common = -(-first).least() as usize..last.least() as usize - 1;
    let (pivot, mut passed) = (diagonal[bottom] - shift, off[bottom]);
    let pivot = first.if_above(zero.constant(bottom as f64), zero, pivot);
    let mut step = Step { sine: one, cosine: one, moved: zero, pivot, radius: zero };
    for i in (top..bottom).rev() {
        let (lower, before) = (diagonal[i + 1] - step.moved, step.pivot);
        step = step.next(diagonal[i], off[i], lower);
        let mut sine = step.sine;
        if !common.contains(&i) {
            let (row, below) = (zero.constant(i as f64), zero.constant(i as f64 + 1.0));
            // One row past the block, the pivot is its new top link. Beyond that it is zero.
            let link = first.if_above(row, before, step.radius);
            let (inside, idle) =
                ((below - first) * (last - row), first.if_above(row, zero, diagonal[i] - shift));
            sine = inside.if_above(zero, sine, zero);
            step = Step {
                sine: inside.if_above(zero, step.sine, one),
                cosine: inside.if_above(zero, step.cosine, one),
                moved: inside.if_above(zero, step.moved, zero),
                pivot: inside.if_above(zero, step.pivot, idle),
                radius: last.if_above(below, link, passed),
            };
        }
        (diagonal[i + 1], off[i + 1], passed) = (lower + step.moved, step.radius, off[i]);
        rotations.push(i, step.cosine, sine);
    }
    rotations.end_sweep(top..bottom);
    diagonal[top] = diagonal[top] - step.moved;
    off[top] = first.if_above(zero.constant(top as f64), zero, step.pivot);
    // The shift is an eigenvalue of a last 2 x 2 block, so what is left of its link is rounding.
    off[p - 2] = first.if_above(zero.constant(p as f64 - 2.5), zero, off[p - 2]);
}
