//! Eigenpairs of a covariance whose variables are in very different units.
//!
//! Jacobi rotations of the columns of its Cholesky factor change each row only relative to that
//! row, so the small eigenvalues are as accurate as the large (Demmel and Veselić, 1992).

use crate::dense::Semidefinite;
use crate::simd::*;
use crate::{Context, Error, Result};

const MOST_SWEEPS: usize = 60;

/// For the matrix just analysed, one row for each positive eigenvalue: its vector times its root.
pub(super) fn principal_axes(context: Context, careful: &Semidefinite) -> Result<Vec<f64>> {
    let (p, rank) = (careful.scales.len(), careful.pivots.len());
    let mut axes = filled(rank * p, 0.0)?;
    with_simd!(simd => {
        let blocks = p.div_ceil(LANES);
        let mut columns = filled(rank * blocks, splat(simd, 0.0))?;
        for (k, column) in columns.chunks_exact_mut(blocks).enumerate() {
            let scaled = careful.factor.column(k).iter().zip(&careful.scales).map(|(a, b)| a * b);
            flatten_mut(column).iter_mut().zip(scaled).for_each(|(entry, value)| *entry = value);
        }
        orthogonalize(simd, context, &mut columns, blocks)?;
        for (axis, column) in axes.chunks_exact_mut(p).zip(columns.chunks_exact(blocks)) {
            axis.copy_from_slice(&flatten(column)[..p]);
        }
        Ok::<(), Error>(())
    })?;
    Ok(axes)
}

#[simd]
fn orthogonalize<S: Simd>(
    simd: S,
    context: Context,
    columns: &mut [Lanes<S>],
    blocks: usize,
) -> Result<()> {
    let threshold = f64::EPSILON * ((LANES * blocks) as f64).sqrt();
    // Two more sweeps after the columns are orthogonal in norm settle their tiny entries too.
    let mut calm_sweeps = 0;
    for _ in 0..MOST_SWEEPS {
        calm_sweeps += 1;
        for start in (blocks..columns.len()).step_by(blocks) {
            context.check()?;
            let (earlier, right) = columns[..start + blocks].split_at_mut(start);
            for left in earlier.chunks_exact_mut(blocks) {
                let [mut aa, mut ab, mut bb, mut size] = [splat(simd, 0.0); 4];
                for (&a, &b) in left.iter().zip(&*right) {
                    (aa, ab, bb) = (a.mul_add(a, aa), a.mul_add(b, ab), b.mul_add(b, bb));
                    size += (a * b).abs();
                }
                let (aa, ab, bb) = (aa.reduce_sum(), ab.reduce_sum(), bb.reduce_sum());
                if ab.abs() > threshold * aa.sqrt() * bb.sqrt() {
                    calm_sweeps = 0;
                }
                if ab.abs() > threshold * size.reduce_sum() {
                    let half = (bb - aa) / 2.0;
                    let tangent = ab / (half + half.hypot(ab).copysign(half));
                    let cosine = (1.0 + tangent * tangent).sqrt().recip();
                    for (a, b) in left.iter_mut().zip(&mut *right) {
                        (*a, *b) =
                            (b.mul_add(-tangent, *a) * cosine, a.mul_add(tangent, *b) * cosine);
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
