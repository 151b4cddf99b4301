//! Eigenpairs of a covariance whose variables are in very different units.
//!
//! Jacobi rotations of the columns of its Cholesky factor change each row only relative to that
//! row, so the small eigenvalues are as accurate as the large (Demmel and Veselić, 1992).

use crate::dense::Semidefinite;
use crate::dense::blas::Matrix;
use crate::dense::cholesky::rotate_to_echelon;
use crate::simd::*;
use crate::{Context, Error, Result};

const MOST_SWEEPS: usize = 60;
/// How many columns stay in the cache while the earlier ones pass by.
const BAND: usize = 12;

/// For the matrix just analysed, one row for each positive eigenvalue: its vector times its root.
pub(super) fn principal_axes(context: Context, careful: &Semidefinite) -> Result<Vec<f64>> {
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
    with_simd!(simd => {
        let blocks = p.div_ceil(LANES);
        let mut columns = filled(rank * blocks, splat(simd, 0.0))?;
        for (k, column) in columns.chunks_exact_mut(blocks).enumerate() {
            let scaled = factor.column(k).iter().zip(&order).map(|(entry, &i)| entry * scales[i]);
            flatten_mut(column).iter_mut().zip(scaled).for_each(|(entry, value)| *entry = value);
        }
        orthogonalize(simd, context, &mut columns, blocks)?;
        for (axis, column) in axes.chunks_exact_mut(p).zip(columns.chunks_exact(blocks)) {
            order.iter().zip(flatten(column)).for_each(|(&i, &entry)| axis[i] = entry);
        }
        Ok::<(), Error>(())
    })?;
    Ok(axes)
}

#[simd]
fn orthogonalize<S: Simd>(
    _: S,
    context: Context,
    columns: &mut [Lanes<S>],
    blocks: usize,
) -> Result<()> {
    let (count, threshold) =
        (columns.len() / blocks, f64::EPSILON * ((LANES * blocks) as f64).sqrt());
    // Two more sweeps after the columns are orthogonal in norm settle their tiny entries too.
    let mut calm_sweeps = 0;
    for _ in 0..MOST_SWEEPS {
        calm_sweeps += 1;
        for first in (1..count).step_by(BAND) {
            context.check()?;
            let end = count.min(first + BAND);
            // Pairs along an antidiagonal share no column, so their rotations overlap in time.
            for sum in first..2 * end - 2 {
                for j in first.max(sum / 2 + 1)..end.min(sum + 1) {
                    let (earlier, right) = columns[..(j + 1) * blocks].split_at_mut(j * blocks);
                    if rotate(&mut earlier[(sum - j) * blocks..][..blocks], right, threshold) {
                        calm_sweeps = 0;
                    }
                }
            }
        }
        if calm_sweeps == 2 {
            return Ok(());
        }
    }
    Err(Error::NoConvergence(format!("the eigenvectors did not converge in {MOST_SWEEPS} sweeps")))
}

/// Makes two columns orthogonal, and tells whether their cosine was above `threshold`.
#[inline(always)]
fn rotate<S: Simd>(left: &mut [Lanes<S>], right: &mut [Lanes<S>], threshold: f64) -> bool {
    let [mut aa, mut ab, mut bb, mut size] = [splat(left[0].simd, 0.0); 4];
    for (&a, &b) in left.iter().zip(&*right) {
        (aa, ab, bb) = (a.mul_add(a, aa), a.mul_add(b, ab), b.mul_add(b, bb));
        size = a.abs().mul_add(b.abs(), size);
    }
    let ab = ab.reduce_sum();
    if ab.abs() <= threshold * size.reduce_sum() {
        return false;
    }
    let (aa, bb) = (aa.reduce_sum(), bb.reduce_sum());
    let half = (bb - aa) / 2.0;
    let tangent = ab / (half + half.hypot(ab).copysign(half));
    let cosine = (1.0 + tangent * tangent).sqrt().recip();
    for (a, b) in left.iter_mut().zip(right) {
        (*a, *b) = (b.mul_add(-tangent, *a) * cosine, a.mul_add(tangent, *b) * cosine);
    }
    ab.abs() > threshold * aa.sqrt() * bb.sqrt()
}

/// Whether the input's rounding, of relative size `epsilon`, leaves the null vectors six digits.
///
/// A relation among variables in large units cannot show whether one in tiny units takes part.
pub(super) fn range_is_resolved(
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
