//! Eigenpairs of a covariance whose variables are in very different units.
//!
//! Jacobi rotations of the columns of its Cholesky factor change each row only relative to that
//! row, so the small eigenvalues are as accurate as the large (Demmel and Veselić, 1992).

use std::ops::Range;

use crate::blas::Matrix;
use crate::factor::Semidefinite;
use crate::factor::rotate_to_echelon;
use crate::simd::*;
use crate::{Context, Error, Result};

const MOST_SWEEPS: usize = 60;

/// For the matrix just analysed, one row for each positive eigenvalue: its vector times its root.
pub(crate) fn principal_axes(context: Context, careful: &Semidefinite) -> Result<Vec<f64>> {
    let Semidefinite { scales, pivots, .. } = careful;
    let (p, rank) = (scales.len(), pivots.len());
    // Triangular with the largest units first, the factor has columns of about their final sizes.
    // Otherwise the small ones would have to emerge by cancellation, sixteen digits to a sweep.
    let mut order: Vec<usize> = (0..p).collect();
    order.sort_by(|&a, &b| scales[b].total_cmp(&scales[a]));
    let mut factor = Matrix::zeros(p, rank)?;
    for k in 0..rank {
        let from = careful.factor.column(k);
        factor.column_mut(k).iter_mut().zip(&order).for_each(|(entry, &i)| *entry = from[i]);
    }
    rotate_to_echelon(context, &mut factor, p, rank)?;

    let mut axes = filled(rank * p, 0.0)?;
    for (k, axis) in axes.chunks_exact_mut(p).enumerate() {
        order.iter().zip(factor.column(k)).for_each(|(&i, entry)| axis[i] = entry * scales[i]);
    }
    rotate_to_axes(context, &mut axes, p)?;
    Ok(axes)
}

/// Rotates `rows` of `p` numbers, best given longest first, until they are orthogonal.
pub(crate) fn rotate_to_axes(context: Context, rows: &mut [f64], p: usize) -> Result<()> {
    with_simd!(simd => {
        let blocks = p.div_ceil(LANES).next_multiple_of(2);
        let mut columns = filled(rows.len() / p * blocks, splat(simd, 0.0))?;
        for (row, column) in rows.chunks_exact(p).zip(columns.chunks_exact_mut(blocks)) {
            flatten_mut(column)[..p].copy_from_slice(row);
        }
        orthogonalize(simd, context, &mut columns, blocks)?;
        for (row, column) in rows.chunks_exact_mut(p).zip(columns.chunks_exact(blocks)) {
            row.copy_from_slice(&flatten(column)[..p]);
        }
        Ok(())
    })
}

/// `blocks`, the length of a column, is even.
#[simd]
fn orthogonalize<S: Simd>(
    simd: S,
    context: Context,
    columns: &mut [Lanes<S>],
    blocks: usize,
) -> Result<()> {
    let count = columns.len() / blocks;
    let mut squares = filled(count, 0.0)?;
    // Two more sweeps after the columns are orthogonal in norm settle their tiny entries too.
    let mut calm_sweeps = 0;
    for _ in 0..MOST_SWEEPS {
        calm_sweeps += 1;
        for (square, column) in squares.iter_mut().zip(columns.chunks_exact(blocks)) {
            *square = products(column, column)[0].reduce_sum();
        }
        for first in (1..count).step_by(LANES) {
            context.check()?;
            let end = count.min(first + LANES);
            // Pairs along an antidiagonal share no column, so each can have a lane.
            for sum in first..2 * end - 2 {
                let later = first.max(sum / 2 + 1)..end.min(sum + 1);
                if rotate_pairs(simd, (columns, blocks), &mut squares, sum, later) {
                    calm_sweeps = 0;
                }
            }
        }
        if calm_sweeps == 2 {
            return Ok(());
        }
    }
    Err(Error::NoConvergence(format!("the eigenvectors did not converge in {MOST_SWEEPS} sweeps")))
}

/// Partial sums of the products of two columns' entries, and of their magnitudes.
#[inline(always)]
fn products<S: Simd>(left: &[Lanes<S>], right: &[Lanes<S>]) -> [Lanes<S>; 2] {
    let [mut sums, mut sizes] = [[splat(left[0].simd, 0.0); 2]; 2];
    for (a, b) in left.as_chunks::<2>().0.iter().zip(right.as_chunks::<2>().0) {
        for half in 0..2 {
            let product = a[half] * b[half];
            (sums[half], sizes[half]) = (sums[half] + product, sizes[half] + product.abs());
        }
    }
    [sums[0] + sums[1], sizes[0] + sizes[1]]
}

/// Makes each `later` column j orthogonal to column `sum - j`, and updates their `squares`.
///
/// Tells whether any pair's cosine was above rounding.
#[inline(always)]
fn rotate_pairs<S: Simd>(
    simd: S,
    (columns, blocks): (&mut [Lanes<S>], usize),
    squares: &mut [f64],
    sum: usize,
    later: Range<usize>,
) -> bool {
    let (zero, threshold) = (splat(simd, 0.0), f64::EPSILON * ((LANES * blocks) as f64).sqrt());
    let ([mut aa, mut bb], [mut sums, mut sizes]) = ([zero; 2], [[zero; LANES]; 2]);
    for (lane, j) in later.clone().enumerate() {
        (aa[lane], bb[lane]) = (squares[sum - j], squares[j]);
        [sums[lane], sizes[lane]] =
            products(&columns[(sum - j) * blocks..][..blocks], &columns[j * blocks..][..blocks]);
    }
    let (sums, sizes, [mut ab, mut size]) = (transpose(sums), transpose(sizes), [zero; 2]);
    for lane in 0..LANES {
        (ab, size) = (ab + sums[lane], size + sizes[lane]);
    }
    // A subnormal product is rounded to a whole number of the smallest, however small it is.
    let underflow = f64::from_bits((LANES * blocks) as u64);
    let wanted = ab.abs().simd_gt((size * threshold).max(underflow));
    if !wanted.any_true() {
        return false;
    }
    let unit = (bb - aa).abs().max(ab.abs());
    let (half, link) = ((bb - aa) / unit * 0.5, ab / unit);
    let tangent = link / (half + half.mul_add(half, link * link).sqrt().copysign(half));
    let cosine = splat(simd, 1.0) / tangent.mul_add(tangent, 1.0).sqrt();
    let moved = tangent * ab;
    for lane in set_bits(wanted.to_bitmask()) {
        let j = later.start + lane;
        (squares[sum - j], squares[j]) = (aa[lane] - moved[lane], bb[lane] + moved[lane]);
        let (earlier, right) = columns.split_at_mut(j * blocks);
        let (tangent, cosine) = (tangent[lane], cosine[lane]);
        for (a, b) in earlier[(sum - j) * blocks..][..blocks].iter_mut().zip(right) {
            (*a, *b) = (b.mul_add(-tangent, *a) * cosine, a.mul_add(tangent, *b) * cosine);
        }
    }
    (wanted & !ab.abs().simd_le(aa.sqrt() * bb.sqrt() * threshold)).any_true()
}

/// Whether the input's rounding, of relative size `epsilon`, leaves the null vectors six digits.
///
/// A relation among variables in large units cannot show whether one in tiny units takes part.
pub(crate) fn range_is_resolved(
    context: Context,
    careful: &mut Semidefinite,
    epsilon: f64,
) -> Result<bool> {
    careful.regress(context)?;
    let Semidefinite { scales, pivots, others, coefficients, .. } = &*careful;
    let smallest = pivots.iter().map(|&i| scales[i]).fold(f64::INFINITY, f64::min);
    Ok(others.iter().enumerate().all(|(k, &dependent)| {
        let entries =
            coefficients.column(k).iter().zip(pivots).map(|(beta, &i)| beta.abs() / scales[i]);
        entries.fold(scales[dependent].recip(), f64::max) * smallest >= epsilon.min(1e-9) * 1e6
    }))
}
