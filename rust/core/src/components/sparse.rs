//! Sparse principal components. Each is a stationary point of ‖F u‖² - τ ‖u‖₁ on the unit sphere.
//!
//! The variance is convex, so its tangent plane lies below it. The best unit vector for that plane
//! is a soft-thresholded gradient, and moving there never lowers the objective (the generalised
//! power method of Journée, Nesterov, Richtárik and Sepulchre 2010).

use super::basis::Pairs;
use crate::blas::algebra::product;
use crate::blas::{
    Accum, MatMut, MatRef, Matrix, Reborrow, ReborrowMut, add_multiple, dot, multiply,
};
use crate::eigen::leading_sign;
use crate::simd::*;
use crate::stack::{Items, Outputs, Stack, map};
use crate::{Context, Error, Result};

const MOST_STEPS: usize = 200_000;
/// The length of a plain step from a vector that counts as stationary.
const TOLERANCE: f64 = 1e-12;

/// From this many columns for each row of F, steps among the scores are worth setting up.
const WIDE: usize = 8;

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
    let (mut slope, mut last_slope) = (filled(p, 0.0)?, filled(p, 0.0)?);
    let (mut next, mut next_slope) = (filled(p, 0.0)?, filled(p, 0.0)?);
    let (mut objective, _) = evaluate(vector, &mut slope)?;
    let mut run = 0.0;
    // A leap costs about as much as `period` plain steps.
    let period = 2 + rank.div_ceil(24);
    let longest_leap = (period * p / rank.max(1)).max(16);
    let mut leap_steps = 32;
    for count in 1..=MOST_STEPS {
        context.check()?;
        next.copy_from_slice(&slope);
        best_for_plane(&mut next, penalty);
        let step: f64 = next.iter().zip(&*vector).map(|(a, b)| (a - b).powi(2)).sum();
        if step.sqrt() <= TOLERANCE {
            vector.copy_from_slice(&next);
            return Ok(objective);
        }
        if p >= WIDE * rank && count % period == 0 {
            let (mut landing, forecast) = leap(serial, factor, penalty, vector, &next, leap_steps)?;
            best_for_plane(&mut landing, penalty);
            let (reached, rounding) = evaluate(&landing, &mut next_slope)?;
            // As in a trust region, leaps lengthen while they gain what they forecast.
            let gain = reached - objective + rounding;
            if gain > 0.7 * forecast.gain {
                leap_steps = longest_leap.min(4 * leap_steps);
            } else if gain < 0.3 * forecast.gain {
                leap_steps = (forecast.steps / 4).max(4);
            }
            if gain >= 0.0 {
                vector.copy_from_slice(&landing);
                std::mem::swap(&mut slope, &mut next_slope);
                (objective, run) = (reached, 0.0);
                continue;
            }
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

/// The steps that a [`leap`] took, and what they gain if no sign changes.
#[derive(Default)]
struct Forecast {
    steps: usize,
    gain: f64,
}

/// The slope after up to `steps` plain steps from `vector`, if the signs of the loadings stayed
/// those of `pattern`.
///
/// The eigenvalues of wide data are nearly tied, so it takes more steps the more columns it has.
/// With the signs s and the support A fixed, a step maps y = 2 F u to a multiple of
/// F_A F_Aᵀ y - τ F s, at a cost that does not depend on the number of columns.
fn leap(
    context: Context,
    factor: MatRef<f64>,
    penalty: f64,
    vector: &[f64],
    pattern: &[f64],
    steps: usize,
) -> Result<(Vec<f64>, Forecast)> {
    const RUN: usize = 480;
    let (rank, p) = factor.shape();
    let support = collected((0..p).filter(|&j| pattern[j] != 0.0))?;
    // The Gram matrix of the rows of F_A and of τ s holds everything that a step needs.
    let (mut gram, mut block) = (Matrix::zeros(rank + 1, rank + 1)?, Matrix::default());
    for run in support.chunks(RUN) {
        block.reshape(run.len(), rank + 1)?;
        for i in 0..rank {
            block.column_mut(i).iter_mut().zip(run).for_each(|(to, &j)| *to = factor[(i, j)]);
        }
        let signs = block.column_mut(rank).iter_mut().zip(run);
        signs.for_each(|(to, &j)| *to = penalty.copysign(pattern[j]));
        let block = block.view();
        multiply(context, (gram.view_mut(), Accum::Add), 1.0, block.transpose(), block)?;
    }
    let start = product(context, factor, MatRef::from_column_major_slice(vector, p, 1))?;
    let mut scores = collected(start.column(0).iter().map(|score| 2.0 * score).chain([-1.0]))?;
    let forecast = with_simd!(simd => step_scores(simd, context, &gram, &mut scores, steps))?;
    let scores = MatRef::from_column_major_slice(&scores[..rank], rank, 1);
    let mut slope = filled(p, 0.0)?;
    let target = MatMut::from_column_major_slice_mut(&mut slope, p, 1);
    multiply(context, (target, Accum::Replace), 1.0, factor.transpose(), scores)?;
    Ok((slope, forecast))
}

/// The steps of a [`leap`]. `scores` holds y and then -1.
#[simd]
fn step_scores<S: Simd>(
    simd: S,
    context: Context,
    gram: &Matrix,
    scores: &mut [f64],
    steps: usize,
) -> Result<Forecast> {
    let (rank, mut image) = (scores.len() - 1, filled(scores.len(), 0.0)?);
    let mut forecast = Forecast::default();
    while forecast.steps < steps {
        crate::graph::check_every(context, forecast.steps)?;
        image.fill(0.0);
        for (j, &score) in scores.iter().enumerate() {
            add_multiple(simd, &mut image, score, gram.column(j));
        }
        let scale = 2.0 / dot(simd, scores, &image).sqrt();
        if !scale.is_finite() {
            break;
        }
        let (mut change, mut size) = (0.0, 0.0);
        for (score, entry) in scores[..rank].iter_mut().zip(&image) {
            change += (scale * entry - *score).powi(2);
            *score = scale * entry;
            size += score.powi(2);
        }
        forecast.steps += 1;
        forecast.gain += 0.5 * change;
        if change <= 1e-30 * size {
            break;
        }
    }
    Ok(forecast)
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
