//! The mean of positive definite matrices in the affine-invariant metric (Karcher, 1977).
//!
//! The iterate is a matrix W that whitens the mean. The weighted sum of log(W A Wᵀ) is the direction
//! of steepest descent, and its norm bounds the distance to the answer. A step V makes W into
//! exp(-V / 2) W, which carries the coordinates along, so that L-BFGS applies as in a flat space.

use super::logarithm::log_of_whitened;
use crate::blas::{self, Matrix, algebra};
use crate::eigen::decomposition::*;
use crate::error::require;
use crate::simd::{with_simd, zeros};
use crate::stack::{Array, Groups, OnError, Options, Outputs, Stack, Tolerance};
use crate::{Context, Error, Fault, Result};

/// The distance from the answer within which one last step is taken.
const ACCURACY: f64 = 1e-10;
/// Where rounding stops all progress, the distance that is still an answer.
const LEAST_ACCURACY: f64 = 1e-3;
const MOST_PASSES: usize = 500;
/// How many passes without progress show that only rounding is left.
const PATIENCE: usize = 5;
/// How many earlier steps inform the next.
const MEMORY: usize = 8;
/// The largest eigenvalue of a step. The exponential of a longer one loses its small eigenvalues.
const LONGEST_STEP: f64 = 12.0;

/// The mean over the last batch axis of `stack`. `weights` has been broadcast with it; they are
/// not negative, and sum to 1 along that axis. A matrix of weight 0 is not read.
pub fn geometric_mean(
    context: Context,
    [stack, weights]: [&Stack; 2],
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    let (p, n) = (stack.rows, stack.batch().last().copied().unwrap_or(0));
    require!(n > 0, "{} must have shape (..., n, p, p) with n > 0", stack.name());
    if p == 0 {
        return Ok(());
    }
    let tolerance = Tolerance::new(stack, options.rtol)?;
    let cost = (32 * n).saturating_mul(Groups::cost_of_factorising(p)) + 20_000;
    Groups::new(stack.len() / n, 1, cost).on_error(options.on_error).run(
        context,
        Outputs { arrays: [out], sizes: [p * p] },
        || Ok((Decomposition::new(0.0, p, p)?, None)),
        |(work, failure), context, mean, [out]| {
            let items = (mean * n..(mean + 1) * n).map(|item| (item, weights.entry(item, 0, 0)));
            let (items, weights) = items.filter(|&(_, weight)| weight > 0.0).unzip();
            let members = Members { stack, tolerance, items, weights };
            *failure = members.mean(context, work, out).err();
            Ok(failure.is_some().into())
        },
        |(_, failure), _, _, _| failure.take().map_or(Ok(()), Err),
    )
}

/// The matrices that take part in one mean.
struct Members<'a> {
    stack: &'a Stack<'a>,
    tolerance: Tolerance,
    items: Vec<usize>,
    weights: Vec<f64>,
}

/// The sum of squared distances at one W. Scale is left out of it, since it has a closed form.
struct Point {
    whitener: Vec<f64>,
    /// The direction of steepest descent, with zero trace, and its norm.
    descent: Vec<f64>,
    slope: f64,
    squares: f64,
}

impl Members<'_> {
    fn mean(&self, context: Context, work: &mut Decomposition<f64>, out: &mut [f64]) -> Result<()> {
        let (p, count) = (work.p, self.items.len());
        let (mut copies, mut logs) = (zeros(count * p * p)?, zeros(count * p * p)?);
        out.fill(0.0);
        for (k, copy) in copies.chunks_exact_mut(p * p).enumerate() {
            context.check()?;
            if work.load(context, (self.stack, self.items[k]), self.tolerance)? != 0 {
                work.require_symmetric(self.stack, self.items[k], self.tolerance)?;
            }
            copy.copy_from_slice(&work.entries);
            add_multiple(out, self.weights[k], copy);
        }
        let copies = Array::row_major("", &copies, &[count, p, p]).square_matrices()?;
        let start = whitener_of(context, out, p)?;
        let found =
            descend(context, work, start, |w| self.evaluate(context, &copies, w, &mut logs))?;

        // With W = Q Lᵀ, the mean is the inverse of L Lᵀ.
        let whitener = Array::row_major("", &found, &[p, p]).square_matrices()?;
        blas::orthonormalize(context, &whitener, 0, [&mut [], out])?;
        let (mut factor, mut mean) = (Matrix::zeros(p, p)?, Matrix::zeros(p, p)?);
        factor.view_mut().copy_from(blas::MatRef::from_row_major_slice(out, p, p));
        algebra::invert(context, &mut factor, &mut mean)?;
        out.chunks_exact_mut(p)
            .enumerate()
            .for_each(|(i, row)| row.copy_from_slice(mean.column(i)));
        match f64::largest(out).is_finite() {
            true => Ok(()),
            false => Err(self.stack.error(self.items[0], Fault::Overflow)),
        }
    }

    fn evaluate(
        &self,
        context: Context,
        copies: &Stack,
        mut whitener: Vec<f64>,
        logs: &mut [f64],
    ) -> Result<Point> {
        let p = copies.rows;
        let options = Options { on_error: OnError::Raise, rtol: Some(self.tolerance.rtol) };
        log_of_whitened(context, copies, &whitener, options, logs).map_err(
            |error| match error {
                Error::Matrix { index, fault, .. } => self.stack.error(self.items[index[0]], fault),
                other => other,
            },
        )?;
        let (mut descent, mut squares, mut log_scale) = (zeros(p * p)?, 0.0, 0.0);
        for (log, &weight) in logs.chunks_exact_mut(p * p).zip(&self.weights) {
            let mean = log.iter().step_by(p + 1).sum::<f64>() / p as f64;
            log.iter_mut().step_by(p + 1).for_each(|entry| *entry -= mean);
            add_multiple(&mut descent, weight, log);
            squares += weight * f64::dot(log, log);
            log_scale += weight * mean;
        }
        scale(&mut whitener, (-log_scale / 2.0).exp());
        let slope = f64::dot(&descent, &descent).sqrt();
        Ok(Point { whitener, descent, slope, squares })
    }
}

fn add_multiple(sum: &mut [f64], weight: f64, other: &[f64]) {
    with_simd!(simd => blas::add_multiple(simd, sum, weight, other));
}

/// L⁻¹ for `matrix` = L Lᵀ. If there is no L some member is at fault, and any start will show it.
fn whitener_of(context: Context, matrix: &[f64], p: usize) -> Result<Vec<f64>> {
    let (mut factor, mut whitener) = (Matrix::zeros(p, p)?, zeros(p * p)?);
    factor.view_mut().copy_from(blas::MatRef::from_row_major_slice(matrix, p, p));
    whitener.iter_mut().step_by(p + 1).for_each(|entry| *entry = 1.0);
    if algebra::factorize(context, &mut factor)? {
        let sides = blas::MatMut::from_row_major_slice_mut(&mut whitener, p, p);
        blas::solve_lower(context, factor.view(), sides)?;
    }
    Ok(whitener)
}

/// An earlier step, and the fall in the direction of descent that it caused.
struct Secant {
    step: Vec<f64>,
    fall: Vec<f64>,
    product: f64,
}

/// The L-BFGS step (Nocedal, 1980).
fn next_step(point: &Point, secants: &[Secant], p: usize) -> Vec<f64> {
    let (mut step, mut shares) = (point.descent.clone(), Vec::new());
    for secant in secants.iter().rev() {
        let share = f64::dot(&secant.step, &step) / secant.product;
        add_multiple(&mut step, -share, &secant.fall);
        shares.push(share);
    }
    // Two log eigenvalues that are 2 x apart give the curvature x / tanh x.
    let x = (point.squares / (2 * p.max(2) - 2) as f64).sqrt().max(1e-8);
    let measured = |last: &Secant| last.product / f64::dot(&last.fall, &last.fall);
    scale(&mut step, secants.last().map_or(x.tanh() / x, measured).min(1.0));
    for (secant, share) in secants.iter().zip(shares.iter().rev()) {
        let excess = share - f64::dot(&secant.fall, &step) / secant.product;
        add_multiple(&mut step, excess, &secant.step);
    }
    step
}

/// exp(-`step` / 2) `whitener`, after shortening the step if it is too long.
fn advance(
    context: Context,
    work: &mut Decomposition<f64>,
    whitener: &[f64],
    step: &mut [f64],
) -> Result<Vec<f64>> {
    let (p, mut moved) = (work.p, zeros(whitener.len())?);
    work.entries.copy_from_slice(step);
    work.solve(context, Order::Descending)?;
    let share = (LONGEST_STEP / f64::largest(&work.values)).min(1.0);
    scale(step, share);
    for (vector, value) in work.vectors.chunks_exact_mut(p).zip(&work.values) {
        scale(vector, (-share * value / 4.0).exp());
    }
    f64::gram(context, [p, p], (&work.vectors, true), &mut work.entries)?;
    f64::multiply(context, [p; 3], (&work.entries, false), (whitener, false), &mut moved)?;
    Ok(moved)
}

/// The W at which the descent vanishes.
fn descend(
    context: Context,
    work: &mut Decomposition<f64>,
    start: Vec<f64>,
    mut evaluate: impl FnMut(Vec<f64>) -> Result<Point>,
) -> Result<Vec<f64>> {
    let (mut point, mut secants, mut failures) = (evaluate(start)?, Vec::new(), 0);
    for _ in 0..MOST_PASSES {
        context.check()?;
        let mut step = next_step(&point, &secants, work.p);
        scale(&mut step, 0.25f64.powi(failures as i32));
        let moved = advance(context, work, &point.whitener, &mut step)?;
        if point.slope <= ACCURACY || failures >= PATIENCE && point.slope <= LEAST_ACCURACY {
            return Ok(moved);
        }
        let next = evaluate(moved)?;
        // Near the answer the squares change by less than their rounding, but the slope does not.
        let gain = f64::dot(&step, &point.descent);
        let improves = match gain > 1e-6 * (1.0 + point.squares) {
            true => next.squares < point.squares - 1e-3 * gain,
            false => next.slope < 0.99 * point.slope,
        };
        let mut fall = point.descent.clone();
        add_multiple(&mut fall, -1.0, &next.descent);
        let product = f64::dot(&step, &fall);
        if !improves {
            secants.clear();
        } else if product > 0.0 {
            secants.drain(..usize::from(secants.len() == MEMORY));
            secants.push(Secant { step, fall, product });
        }
        (point, failures) = if improves { (next, 0) } else { (point, failures + 1) };
        if failures > 4 * PATIENCE {
            break;
        }
    }
    Err(Error::NoConvergence(format!(
        "the geometric mean did not converge: it may still be at a distance of {:.1e} from the \
         answer; the matrices are too far apart or too nearly singular, so shrink them first",
        point.slope
    )))
}
