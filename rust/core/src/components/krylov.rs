//! A few leading components by the block Lanczos method, with full reorthogonalisation.

use super::{Deviations, multiply};
use crate::array::Array;
use crate::dense::Options;
use crate::dense::blas::{Accum, MatMut, MatRef, Matrix, Reborrow, ReborrowMut};
use crate::dense::eigen::eigh;
use crate::random::Stream;
use crate::simd::*;
use crate::{Context, Result, Seed};

/// Fewer passes than this seldom converge.
const LEAST_PASSES: f64 = 7.0;

/// The largest eigenvalues of Z Zᵀ, descending, and their vectors one after another.
///
/// Each residual is at most 1e-10 of its value's gap to those not asked for, or at the level of
/// rounding. Returns false, as early as that shows, if decomposing all of Z Zᵀ would be quicker.
pub fn leading_pairs(
    context: Context,
    data: &Deviations,
    [values, vectors]: [&mut [f64]; 2],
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
    let mut vectors = MatMut::from_column_major_slice_mut(vectors, short, k);
    with_simd!(simd => {
        let (mut stream, (entries, stride)) = (Stream::new(simd, Seed(0), 0), basis.raw());
        for part in entries[..stride * width].as_chunks_mut().0 {
            *part = (stream.uniform() - 0.5).to_array();
        }
    });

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

        let (mixing, next) =
            ritz_pairs(context, projected.view().submatrix(0, 0, used, used), values)?;
        multiply(context, (vectors.rb_mut(), Accum::Replace), 1.0, span, mixing.view())?;
        multiply(context, (residuals.view_mut(), Accum::Replace), 1.0, image, mixing.view())?;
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
    (long * short + 5.0 * short * short) / (long * (5.0 * width + 25.0))
}

/// Fills `values` with the largest eigenvalues of an upper triangle, and returns their vectors
/// and the next eigenvalue.
fn ritz_pairs(context: Context, upper: MatRef<f64>, values: &mut [f64]) -> Result<(Matrix, f64)> {
    let m = upper.nrows();
    let (mut entries, mut all, mut vectors) =
        (filled(m * m, 0.0)?, filled(m, 0.0)?, filled(m * m, 0.0)?);
    MatMut::from_row_major_slice_mut(&mut entries, m, m).copy_from_triangular_upper(upper);
    mirror_upper(&mut entries, m, m);
    let matrix = Array::row_major("the projected covariance", &entries, &[m, m]).matrices()?;
    eigh(context, &matrix, Options::default(), [&mut all, &mut vectors])?;
    values.iter_mut().zip(all.iter().rev()).for_each(|(value, found)| *value = *found);
    let mut leading = Matrix::zeros(m, values.len())?;
    let descending = MatRef::from_row_major_slice(&vectors, m, m).reverse_cols();
    leading.view_mut().copy_from(descending.subcols(0, values.len()));
    Ok((leading, all[m - 1 - values.len()]))
}

/// Makes the columns of `block` orthonormal, also to `earlier`. False if one vanishes entirely.
fn orthonormalize(context: Context, earlier: MatRef<f64>, mut block: MatMut<f64>) -> Result<bool> {
    let mut overlaps = Matrix::default();
    let mut remove = |known: MatRef<f64>, mut new: MatMut<f64>| {
        overlaps.reshape(known.ncols(), new.ncols())?;
        let context = context.serial();
        multiply(context, (overlaps.view_mut(), Accum::Replace), 1.0, known.transpose(), new.rb())?;
        multiply(context, (new.rb_mut(), Accum::Add), -1.0, known, overlaps.view())
    };
    // A round in which columns of length 1 lose little leaves them orthogonal to rounding.
    for round in 0..5 {
        remove(earlier, block.rb_mut())?;
        let mut shortest = f64::INFINITY;
        for j in 0..block.ncols() {
            let (done, rest) = block.rb_mut().split_at_col_mut(j);
            let mut column = rest.subcols_mut(0, 1);
            remove(done.rb(), column.rb_mut())?;
            let length = column.norm_l2();
            if length < 1e-150 {
                return Ok(false);
            }
            column *= length.recip();
            shortest = shortest.min(length);
        }
        if round > 0 && shortest > 0.5 {
            return Ok(true);
        }
    }
    Ok(false)
}
