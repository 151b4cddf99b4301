//! A few leading components by the block Lanczos method, with full reorthogonalisation.

use super::basis::{Pairs, fill_arbitrarily, orthonormalize};
use super::deviations::Deviations;
use crate::blas::{Accum, MatMut, Matrix, Reborrow, ReborrowMut, multiply};
use crate::simd::LANES;
use crate::{Context, Result};

/// Fewer passes than this seldom converge.
const LEAST_PASSES: f64 = 7.0;

/// The largest eigenvalues of Z Zᵀ, descending, and their vectors.
///
/// Each residual is at most 1e-10 of its value's gap to those not asked for, or at the level of
/// rounding. Returns false, as early as that shows, if decomposing all of Z Zᵀ would be quicker.
pub(super) fn leading_pairs(
    context: Context,
    data: &Deviations,
    values: &mut [f64],
    mut vectors: MatMut<f64>,
) -> Result<bool> {
    // A block as wide as the request finds repeated eigenvalues too.
    let (k, short) = (values.len(), data.short);
    let width = (k + 2).next_multiple_of(LANES);
    let affordable = affordable_passes(short as f64, data.long as f64, width as f64);
    let most = (2.0 * affordable).min((short / 2 / width) as f64);
    if affordable.min(most) < LEAST_PASSES {
        return Ok(false);
    }
    let size = most as usize * width;
    let (mut basis, mut images) = (Matrix::zeros(short, size)?, Matrix::zeros(short, size)?);
    let (mut projected, mut residuals) = (Matrix::zeros(size, size)?, Matrix::zeros(short, k)?);
    let (entries, stride) = basis.raw();
    fill_arbitrarily(&mut entries[..stride * width], (12.0 / short as f64).sqrt());

    let mut last_excess = f64::INFINITY;
    for first in (0..size).step_by(width) {
        let (earlier, later) = basis.view_mut().split_at_col_mut(first);
        let mut block = later.subcols_mut(0, width);
        if first > 0 {
            block.copy_from(images.view().subcols(first - width, width));
        }
        if !orthonormalize(context, earlier.rb(), block.rb_mut())? {
            return Ok(false);
        }
        data.apply(context, block.rb(), images.view_mut().subcols_mut(first, width))?;
        let used = first + width;
        let (span, image) = (basis.view().subcols(0, used), images.view().subcols(0, used));
        let target = (projected.view_mut().submatrix_mut(0, first, used, width), Accum::Replace);
        multiply(context, target, 1.0, span.transpose(), image.subcols(first, width))?;

        let ritz = Pairs::of_upper(context, projected.view().submatrix(0, 0, used, used), k)?;
        values.copy_from_slice(&ritz.values[..k]);
        let (mixing, next) = (ritz.vectors.view(), ritz.values[k]);
        multiply(context, (vectors.rb_mut(), Accum::Replace), 1.0, span, mixing)?;
        multiply(context, (residuals.view_mut(), Accum::Replace), 1.0, image, mixing)?;
        let mut excess = 0.0f64;
        for (j, value) in values.iter().enumerate() {
            let terms = residuals.column(j).iter().zip(vectors.rb().col(j).iter());
            let squares: f64 = terms.map(|(image, entry)| (image - value * entry).powi(2)).sum();
            let allowed = 1e-10 * (value - next) + 64.0 * f64::EPSILON * values[0];
            excess = excess.max(squares.sqrt() / allowed);
        }
        if excess <= 1.0 {
            return Ok(true);
        }
        // The rate improves as the space grows, so half of what it predicts is allowed for.
        let rate = (last_excess / excess).ln();
        if first >= 2 * width && excess.ln() > 2.0 * affordable * rate {
            return Ok(false);
        }
        last_excess = excess;
    }
    Ok(false)
}

/// How many passes over the data take as long as forming Z Zᵀ and decomposing it.
fn affordable_passes(short: f64, long: f64, width: f64) -> f64 {
    (long * short + 3.0 * short * short) / (long * (5.0 * width + 25.0))
}
