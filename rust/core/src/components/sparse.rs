//! Sparse principal components. Each is a stationary point of ‖F u‖² - τ ‖u‖₁ on the unit sphere.
//!
//! The variance is convex, so its tangent plane lies below it. The best unit vector for that plane
//! is a soft-thresholded gradient, and moving there never lowers the objective.

use super::basis::Pairs;
use super::{multiply, product};
use crate::blas::{Accum, MatMut, MatRef, Reborrow, ReborrowMut};
use crate::eigen::leading_sign;
use crate::simd::filled;
use crate::stack::{Items, Outputs, Stack, map};
use crate::{Context, Error, Result};

const MOST_STEPS: usize = 200_000;
/// The length of a plain step from a vector that counts as stationary.
const TOLERANCE: f64 = 1e-12;

/// One component for each of the `penalties`, as rows, for covariances Fᵀ F of trace 1.
///
/// Each is projected out of F before the next is sought. Rows stay zero once no variance is left.
pub fn sparse_components(
    context: Context,
    [factors, penalties]: [&Stack; 2],
    out: &mut [f64],
) -> Result<()> {
    let (rank, p) = (factors.rows, factors.columns);
    let items = Items {
        inputs: [factors, penalties],
        cost: 200 * penalties.rows * (rank * p + 100),
        scratch: rank * p,
    };
    let outputs = Outputs { arrays: [out], sizes: [penalties.rows * p] };
    map(context, items, outputs, |context, copy, [factor, penalties], [rows]| {
        copy.copy_from_slice(factor);
        deflate(context, MatMut::from_row_major_slice_mut(copy, rank, p), penalties, rows)
    })
}

#[inline(never)]
fn deflate(
    context: Context,
    mut factor: MatMut<f64>,
    penalties: &[f64],
    rows: &mut [f64],
) -> Result<()> {
    let p = factor.ncols();
    let mut gram = product(context, factor.rb(), factor.rb().transpose())?;
    let mut fresh = 1.0;
    rows.fill(0.0);
    for (row, &penalty) in rows.chunks_exact_mut(p).zip(penalties) {
        let mut variances = filled(p, 0.0)?;
        for line in factor.rb().row_iter() {
            variances.iter_mut().zip(line.iter()).for_each(|(sum, entry)| *sum += entry * entry);
        }
        let total: f64 = variances.iter().sum();
        if total <= 256.0 * p as f64 * f64::EPSILON.powi(2) {
            break;
        }
        // Subtracting from F Fᵀ keeps its digits only while much of it is left.
        if total < 1e-3 * fresh {
            (gram, fresh) = (product(context, factor.rb(), factor.rb().transpose())?, total);
        }

        // The objective is not convex, so the climb starts from a dense and from a sparse guess.
        let leading = Pairs::of_upper(context, gram.view(), 1)?.vectors;
        let dense = product(context, factor.rb().transpose(), leading.view())?;
        let length = dense.view().norm_l2();
        row.iter_mut().zip(dense.column(0)).for_each(|(entry, value)| *entry = value / length);
        let reached = climb(context, factor.rb(), penalty, row)?;
        if penalty > 0.0 {
            let widest = (0..p).rev().max_by(|&a, &b| variances[a].total_cmp(&variances[b]));
            let mut sparse: Vec<f64> = (0..p).map(|j| f64::from(Some(j) == widest)).collect();
            if climb(context, factor.rb(), penalty, &mut sparse)? > reached {
                row.copy_from_slice(&sparse);
            }
        }
        let sign = leading_sign(row);
        row.iter_mut().for_each(|entry| *entry = *entry * sign + 0.0);

        let found = MatRef::from_column_major_slice(row, p, 1);
        let scores = product(context, factor.rb(), found)?;
        let scores = scores.view();
        multiply(context, (factor.rb_mut(), Accum::Add), -1.0, scores, found.transpose())?;
        multiply(context, (gram.view_mut(), Accum::Add), -1.0, scores, scores.transpose())?;
    }
    Ok(())
}

/// Climbs from the unit `vector`, which it replaces, and returns the objective there.
fn climb(context: Context, factor: MatRef<f64>, penalty: f64, vector: &mut [f64]) -> Result<f64> {
    let (rank, p) = factor.shape();
    let (serial, mut scores) = (context.serial(), filled(rank, 0.0)?);
    let mut evaluate = |vector: &[f64], slope: &mut [f64]| {
        let mut scores = MatMut::from_column_major_slice_mut(&mut scores, rank, 1);
        let point = MatRef::from_column_major_slice(vector, p, 1);
        multiply(serial, (scores.as_mut(), Accum::Replace), 1.0, factor, point)?;
        let slope = MatMut::from_column_major_slice_mut(slope, p, 1);
        multiply(serial, (slope, Accum::Replace), 2.0, factor.transpose(), scores.as_ref())?;
        let (variance, cost) = (scores.squared_norm_l2(), penalty * point.norm_l1());
        Ok((variance - cost, 16.0 * f64::EPSILON * (variance + cost)))
    };
    let [mut slope, mut last_slope, mut next_slope, mut next] = [(); 4].map(|()| vec![0.0; p]);
    let (mut objective, _) = evaluate(vector, &mut slope)?;
    let mut run = 0.0;
    for _ in 0..MOST_STEPS {
        context.check()?;
        next.copy_from_slice(&slope);
        best_for_plane(&mut next, penalty);
        let step: f64 = next.iter().zip(&*vector).map(|(a, b)| (a - b).powi(2)).sum();
        if step.sqrt() <= TOLERANCE {
            vector.copy_from_slice(&next);
            return Ok(objective);
        }
        // Near-tied eigenvalues make plain steps short, so the plane is taken further ahead.
        let (momentum, mut uphill) = (run / (run + 3.0), 0.0);
        if run > 0.0 {
            for j in 0..p {
                next_slope[j] = slope[j] + momentum * (slope[j] - last_slope[j]);
            }
            best_for_plane(&mut next_slope, penalty);
            uphill = (0..p).map(|j| (next[j] - vector[j]) * (next_slope[j] - vector[j])).sum();
            std::mem::swap(&mut next, &mut next_slope);
        }
        let (reached, rounding) = evaluate(&next, &mut next_slope)?;
        if run > 0.0 && (uphill <= 0.0 || reached < objective - rounding) {
            run = 0.0;
            continue;
        }
        vector.copy_from_slice(&next);
        (last_slope, slope, next_slope) = (slope, next_slope, last_slope);
        (objective, run) = (reached, run + 1.0);
    }
    Err(Error::NoConvergence(format!(
        "a sparse component did not settle in {MOST_STEPS} steps; try a larger penalty"
    )))
}

/// Replaces `slope` by the unit vector u that maximises slopeᵀ u - `penalty` ‖u‖₁.
fn best_for_plane(slope: &mut [f64], penalty: f64) {
    let steepest = slope.iter().fold(0.0f64, |most, entry| most.max(entry.abs()));
    if steepest <= penalty {
        let axis = slope.iter().position(|entry| entry.abs() == steepest).unwrap_or(0);
        let sign = slope[axis].signum();
        slope.fill(0.0);
        slope[axis] = sign;
        return;
    }
    let scale = (steepest - penalty).recip();
    slope.iter_mut().for_each(|entry| *entry = (*entry - entry.clamp(-penalty, penalty)) * scale);
    let scale = MatRef::from_column_major_slice(slope, slope.len(), 1).norm_l2().recip();
    slope.iter_mut().for_each(|entry| *entry *= scale);
}
