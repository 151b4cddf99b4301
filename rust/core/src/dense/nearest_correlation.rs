//! The nearest correlation matrix in the Frobenius norm, by Newton's method on the dual problem
//! (Qi and Sun, 2006), with the preconditioner of Borsdorf and Higham (2010).
//!
//! The answer is the positive part X₊ of the matrix with some other diagonal y. That y minimises the
//! convex function ½ ‖X₊‖² - Σ y, whose gradient is the diagonal of X₊ less 1.

use crate::eigen::decomposition::*;
use crate::error::require;
use crate::simd::zeros;
use crate::stack::{Groups, Options, Outputs, Stack, Tolerance};
use crate::{Context, Error, Result};

const MOST_DECOMPOSITIONS: usize = 1000;
/// The largest error in the diagonal that is an answer, where huge entries allow no better.
const LEAST_ACCURACY: f64 = 1e-7;

/// The nearest matrix to each of `a` with unit diagonal and no eigenvalue below `floor`.
pub fn nearest_correlation(
    context: Context,
    a: &Stack,
    floor: f64,
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    require!(
        (0.0..1.0).contains(&floor),
        "min_eigenvalue must be at least 0 and below 1, not {floor}"
    );
    let (p, tolerance) = (a.rows, Tolerance::new(a, None)?);
    let count = if p == 0 { 0 } else { a.len() };
    Groups::new(count, 1, 64 * Groups::cost_of_factorising(p)).on_error(options.on_error).run(
        context,
        Outputs { arrays: [out], sizes: [p * p] },
        || Dual::new(p),
        |dual, context, item, [out]| {
            if dual.work.load(context, (a, item), tolerance)? != 0 {
                return Ok(1);
            }
            out.copy_from_slice(&dual.work.entries);
            dual.project(context, floor, out)?;
            out.iter_mut().for_each(|entry| *entry = entry.clamp(-1.0, 1.0));
            out.iter_mut().step_by(p + 1).for_each(|entry| *entry = 1.0);
            Ok(0)
        },
        |dual, _, item, _| dual.work.require_symmetric(a, item, tolerance),
    )
}

/// The dual function at one diagonal.
struct Dual {
    work: Decomposition<f64>,
    /// The number of positive eigenvalues.
    rank: usize,
    value: f64,
    gradient: Vec<f64>,
    /// The divided differences of max(λ, 0), for the rows of [`Dual::fewer`].
    slopes: Vec<f64>,
    spare: [Vec<f64>; 2],
}

impl Dual {
    fn new(p: usize) -> Result<Self> {
        let half = || zeros(p / 2 * p);
        let (work, gradient) = (Decomposition::new(0.0, p, p)?, zeros(p)?);
        Ok(Self { work, rank: 0, value: 0.0, gradient, slopes: half()?, spare: [half()?, half()?] })
    }

    /// Replaces the entries of `matrix` off its diagonal by those of the answer.
    fn project(&mut self, context: Context, floor: f64, matrix: &mut [f64]) -> Result<()> {
        // Less `floor` times the identity, the answer is semidefinite with this diagonal.
        let (p, target) = (self.work.p, 1.0 - floor);
        let mut diagonal = vec![target; p];
        self.evaluate(context, matrix, &diagonal, target)?;
        if self.work.values[p - 1] >= -self.noise().min(LEAST_ACCURACY) {
            return Ok(());
        }
        let (mut step, mut length, mut before) = (Vec::new(), 0.0, (0.0, 0.0, 0.0));
        for _ in 0..MOST_DECOMPOSITIONS {
            context.check()?;
            let error = f64::largest(&self.gradient);
            if error <= self.noise().min(LEAST_ACCURACY) {
                return self.write(context, target, matrix);
            }
            if !self.value.is_finite() {
                break;
            }
            // Near the answer the value changes by less than its rounding, but the gradient does not.
            let (old_value, old_error, slope) = before;
            let rounding = self.noise() * f64::largest(&self.work.values) * p as f64;
            let improves = self.value <= old_value + 1e-4 * length * slope
                || self.value <= old_value + rounding && error < old_error;
            let change = if step.is_empty() || improves {
                step = self.newton_step(context)?;
                before = (self.value, error, f64::dot(&step, &self.gradient));
                length = 1.0;
                1.0
            } else {
                length /= 2.0;
                -length
            };
            diagonal.iter_mut().zip(&step).for_each(|(entry, step)| *entry += change * step);
            self.evaluate(context, matrix, &diagonal, target)?;
        }
        Err(Error::NoConvergence(format!(
            "the nearest correlation matrix did not converge for a matrix with an entry of {:.1e}; \
             if it is a covariance, scale it to unit variances first",
            f64::largest(matrix)
        )))
    }

    /// The rounding error of an eigenvalue.
    fn noise(&self) -> f64 {
        4.0 * f64::EPSILON * (self.work.p as f64).sqrt() * f64::largest(&self.work.values)
    }

    fn evaluate(&mut self, context: Context, matrix: &[f64], y: &[f64], target: f64) -> Result<()> {
        let Self { work, gradient, .. } = self;
        work.entries.copy_from_slice(matrix);
        work.entries.iter_mut().step_by(work.p + 1).zip(y).for_each(|(entry, &y)| *entry = y);
        work.solve(context, Order::Descending)?;
        self.rank = work.values.iter().take_while(|&&value| value > 0.0).count();
        self.value = -target * y.iter().sum::<f64>();
        gradient.fill(-target);
        for (vector, value) in work.vectors.chunks_exact(work.p).zip(&work.values[..self.rank]) {
            gradient.iter_mut().zip(vector).for_each(|(sum, entry)| *sum += value * entry * entry);
            self.value += value * value / 2.0;
        }
        Ok(())
    }

    /// Writes X₊, rescaled so that it has exactly the `target` diagonal.
    fn write(&mut self, context: Context, target: f64, out: &mut [f64]) -> Result<()> {
        let Decomposition { p, values, vectors, .. } = &mut self.work;
        for (vector, value) in vectors.chunks_exact_mut(*p).zip(&values[..self.rank]) {
            for (entry, excess) in vector.iter_mut().zip(&self.gradient) {
                *entry *= (value * target / (target + excess).max(f64::MIN_POSITIVE)).sqrt();
            }
        }
        f64::gram(context, [*p, self.rank], (vectors, true), out)
    }

    /// The eigenpairs of whichever sign has fewer, and whether that is the positive. The Hessians of
    /// the positive and the negative part add up to the identity, so either will do.
    fn fewer(&self) -> (std::ops::Range<usize>, bool) {
        let positive = 2 * self.rank <= self.work.p;
        (if positive { 0..self.rank } else { self.rank..self.work.p }, positive)
    }

    /// The Hessian times `h`.
    fn curvature(&mut self, context: Context, h: &[f64]) -> Result<Vec<f64>> {
        let ((rows, positive), p) = (self.fewer(), self.work.p);
        let (all, [first, second]) = (&self.work.vectors, &mut self.spare);
        let (some, shape) = (&all[rows.start * p..rows.end * p], [rows.len(), p, p]);
        for (row, vector) in first.chunks_exact_mut(p).zip(some.chunks_exact(p)) {
            row.iter_mut().zip(vector).zip(h).for_each(|((entry, u), h)| *entry = u * h);
        }
        f64::multiply(context, shape, (first, false), (all, true), second)?;
        second.iter_mut().zip(&self.slopes).for_each(|(entry, slope)| *entry *= slope);
        f64::multiply(context, shape, (second, false), (all, false), first)?;
        let part = column_products(some, first, p);
        Ok(if positive { part } else { h.iter().zip(part).map(|(h, part)| h - part).collect() })
    }

    /// Fills `slopes`, and returns the Hessian's diagonal.
    fn prepare(&mut self, context: Context) -> Result<Vec<f64>> {
        let ((rows, positive), p) = (self.fewer(), self.work.p);
        let Decomposition { values, vectors, entries: squares, .. } = &mut self.work;
        for (row, i) in self.slopes.chunks_exact_mut(p).zip(rows.clone()) {
            for (j, slope) in row.iter_mut().enumerate() {
                // A pair of opposite signs stands for its mirror image too.
                let mixed = 2.0 * values[i] / (values[i] - values[j]);
                *slope = if rows.contains(&j) { 1.0 } else { mixed };
            }
        }
        squares.iter_mut().zip(&*vectors).for_each(|(square, entry)| *square = entry * entry);
        let (shape, product) = ([rows.len(), p, p], &mut self.spare[0]);
        f64::multiply(context, shape, (&self.slopes, false), (squares, false), product)?;
        let part = column_products(&squares[rows.start * p..rows.end * p], product, p);
        Ok(if positive { part } else { part.iter().map(|part| 1.0 - part).collect() })
    }

    /// Solves for the Newton step by conjugate gradients, as closely as quadratic convergence needs.
    fn newton_step(&mut self, context: Context) -> Result<Vec<f64>> {
        let (p, norm) = (self.work.p, f64::dot(&self.gradient, &self.gradient).sqrt());
        let ridge = 1e-3 * norm.min(1.0) / f64::largest(&self.work.values).max(1.0) + 1e-14;
        let diagonal = self.prepare(context)?;
        let enough = (norm * norm.min(0.03)).max(0.1 * self.noise().min(LEAST_ACCURACY));
        let mut residual: Vec<f64> = self.gradient.iter().map(|entry| -entry).collect();
        let (mut step, mut direction, mut energy) = (vec![0.0; p], vec![0.0; p], 1.0);
        for _ in 0..p.clamp(20, 200) {
            context.check()?;
            let scaled = residual.iter().zip(&diagonal).map(|(r, d)| r / (d.max(0.0) + ridge));
            let scaled: Vec<f64> = scaled.collect();
            let old_energy = std::mem::replace(&mut energy, f64::dot(&residual, &scaled));
            for (entry, scaled) in direction.iter_mut().zip(scaled) {
                *entry = scaled + energy / old_energy * *entry;
            }
            let mut image = self.curvature(context, &direction)?;
            image.iter_mut().zip(&direction).for_each(|(entry, along)| *entry += ridge * along);
            let length = energy / f64::dot(&direction, &image);
            if !(length > 0.0 && length.is_finite()) {
                break;
            }
            step.iter_mut().zip(&direction).for_each(|(entry, along)| *entry += length * along);
            residual.iter_mut().zip(&image).for_each(|(entry, image)| *entry -= length * image);
            if f64::dot(&residual, &residual).sqrt() <= enough {
                break;
            }
        }
        Ok(step)
    }
}

/// The inner product of each column of `left` with the same column of `right`.
fn column_products(left: &[f64], right: &[f64], p: usize) -> Vec<f64> {
    let mut sums = vec![0.0; p];
    for (left, right) in left.chunks_exact(p).zip(right.chunks_exact(p)) {
        sums.iter_mut().zip(left).zip(right).for_each(|((sum, a), b)| *sum += a * b);
    }
    sums
}
