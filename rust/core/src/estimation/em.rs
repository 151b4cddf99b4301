//! The Gaussian of greatest likelihood for rows with missing cells: EM (Dempster, Laird and Rubin
//! 1977), with the squared extrapolation of Varadhan and Roland (2008).

use super::missing::Gaps;
use crate::blas::algebra::{factorize, invert, logdet};
use crate::blas::{Accum, MatMut, MatRef, Matrix, add_multiple, dot, gram, multiply};
use crate::error::require;
use crate::simd::*;
use crate::stack::Stack;
use crate::{Context, Result};

/// The distance to the maximum at which to stop, in units of the fitted law's own spread.
const TOLERANCE: f64 = 1e-10;
/// Each cycle takes three steps of EM.
const MOST_CYCLES: usize = 2000;
/// A variable that keeps a smaller share of its variance given the others is collinear with them.
const LEAST_SHARE: f64 = 1e-10;
/// The rows that are completed before their products are taken.
const BLOCK: usize = 256;

/// How an iteration ended.
pub enum Ending {
    /// At a maximum.
    Converged,
    /// On the way to a singular covariance, in which the others explain this variable.
    Singular(usize),
    /// Still moving after this many steps.
    Slow(usize),
}

/// Fits one matrix of standardised rows, which is quickest if like patterns of NaN lie together.
/// `out` gets the mean, which is zero if it is `known`, and then the rows of the covariance.
pub fn fit_incomplete(context: Context, x: &Stack, known: bool, out: &mut [f64]) -> Result<Ending> {
    let (n, p) = (x.rows, x.columns);
    let Some(rows) = x.as_slice(0).filter(|_| n > 0 && p > 0) else {
        return Err(crate::Error::Invalid("x must be one packed matrix of float64".into()));
    };
    require!(out.len() == p * (p + 1), "the shapes differ");
    let mut em = Em::new(rows, p, known)?;
    let [mut first, mut second, mut leap, mut landed] = [(); 4].map(|()| out.to_vec());
    out.fill(0.0);
    out[p..].iter_mut().step_by(p + 1).for_each(|variance| *variance = 1.0);
    // The longest extrapolation allowed, and the largest estimate so far of 1 / (1 - rate).
    let (mut reach, mut slowness) = (4.0, 1f64);
    for _ in 0..MOST_CYCLES {
        if em.step(context, out, &mut first)?.is_none() {
            return Ok(Ending::Singular(em.weakest.0));
        }
        let Some(deviance) = em.step(context, &first, &mut second)? else {
            return Ok(Ending::Singular(em.weakest.0));
        };
        for k in 0..out.len() {
            first[k] -= out[k];
            leap[k] = (second[k] - out[k]) - 2.0 * first[k];
        }
        let (speed, bend) = (em.length(context, &first)?, em.length(context, &leap)?);
        let rounding = 2.0 * p as f64 * f64::EPSILON / em.weakest.1;
        slowness = slowness.max(speed / bend.max(rounding));
        if speed * slowness <= TOLERANCE || speed <= rounding {
            out.copy_from_slice(&second);
            return Ok(Ending::Converged);
        }
        let stride = (speed / bend).clamp(1.0, reach);
        for k in 0..out.len() {
            leap[k] = out[k] + stride * (2.0 * first[k] + stride * leap[k]);
        }
        // A leap must not lower the likelihood by more than its rounding.
        let bar = deviance + rounding * (p as f64 + deviance.abs());
        if em.step(context, &leap, &mut landed)?.is_some_and(|own| own <= bar) {
            out.copy_from_slice(&landed);
            reach *= if stride == reach { 4.0 } else { 1.0 };
        } else {
            out.copy_from_slice(&second);
            reach = (stride / 4.0).max(1.0);
        }
    }
    Ok(Ending::Slow(3 * MOST_CYCLES))
}

struct Em<'a> {
    rows: &'a [f64],
    p: usize,
    known_mean: bool,
    /// That of the last step's start.
    precision: Vec<f64>,
    /// The variable there that keeps the least share of its variance given the others, and that share.
    weakest: (usize, f64),
    /// Shares of the rows, whose number does not depend on the threads.
    parts: Vec<Part>,
    factor: Matrix,
    square: Matrix,
}

impl<'a> Em<'a> {
    fn new(rows: &'a [f64], p: usize, known_mean: bool) -> Result<Self> {
        let count = (rows.len() / p / (2 * BLOCK).max(4 * p)).clamp(1, 16);
        Ok(Self {
            rows,
            p,
            known_mean,
            precision: zeros(p * p)?,
            weakest: (0, 1.0),
            parts: (0..count).map(|_| Part::new(p)).collect::<Result<_>>()?,
            factor: Matrix::zeros(p, p)?,
            square: Matrix::zeros(p, p)?,
        })
    }

    /// Inverts `cov` and returns its log determinant, unless it is nearly singular.
    fn invert(&mut self, context: Context, cov: &[f64]) -> Result<Option<f64>> {
        let p = self.p;
        (0..p).for_each(|j| self.factor.column_mut(j).copy_from_slice(&cov[j * p..][..p]));
        if !factorize(context, &mut self.factor)? {
            // With a little more variance, the inverse shows which variable is at fault.
            for j in 0..p {
                self.factor.column_mut(j).copy_from_slice(&cov[j * p..][..p]);
                self.factor.column_mut(j)[j] *= 1.0 + LEAST_SHARE / 100.0;
            }
            if !factorize(context, &mut self.factor)? {
                return Ok(None);
            }
        }
        let logdet = logdet(&self.factor);
        invert(context, &mut self.factor, &mut self.square)?;
        self.weakest = (0, 1.0);
        for (j, row) in self.precision.chunks_exact_mut(p).enumerate() {
            row.copy_from_slice(self.square.column(j));
            let share = (row[j] * cov[j * (p + 1)]).recip();
            if share < self.weakest.1 {
                self.weakest = (j, share);
            }
        }
        Ok((self.weakest.1 > LEAST_SHARE).then_some(logdet))
    }

    /// One step of EM. Returns -2/n times the log-likelihood at `start`, up to a constant, unless
    /// the covariance there is nearly singular.
    fn step(&mut self, context: Context, start: &[f64], end: &mut [f64]) -> Result<Option<f64>> {
        context.check()?;
        let (p, n) = (self.p, self.rows.len() / self.p);
        let (mean, cov) = start.split_at(p);
        let Some(mut deviance) = self.invert(context, cov)? else { return Ok(None) };
        let (length, precision) = (n.div_ceil(self.parts.len()) * p, &self.precision[..]);
        let inner = if self.parts.len() > 1 { context.serial() } else { context };
        context.for_each(
            self.parts.iter_mut().zip(self.rows.chunks(length)),
            |(part, rows)| with_simd!(simd => part.sum(simd, inner, rows, (mean, precision))),
        )?;
        end.fill(0.0);
        for part in &self.parts {
            deviance += part.deviance / n as f64;
            end.iter_mut().zip(&part.sums).for_each(|(own, sum)| *own += sum / n as f64);
        }
        let (shift, cov) = end.split_at_mut(p);
        if self.known_mean {
            shift.fill(0.0);
        }
        for (i, row) in cov.chunks_exact_mut(p).enumerate() {
            (i..p).for_each(|j| row[j] -= shift[i] * shift[j]);
        }
        mirror_upper(cov, p, p);
        shift.iter_mut().zip(mean).for_each(|(own, mean)| *own += mean);
        Ok(deviance.is_finite().then_some(deviance))
    }

    /// The size of a change in the mean and covariance, in the metric of the last precision. On the
    /// way to a singular covariance it does not vanish, as the plain change does.
    fn length(&mut self, context: Context, change: &[f64]) -> Result<f64> {
        let (p, (mean, cov)) = (self.p, change.split_at(self.p));
        let [left, right] =
            [&self.precision[..], cov].map(|values| MatRef::from_column_major_slice(values, p, p));
        multiply(context, (self.square.view_mut(), Accum::Replace), 1.0, left, right)?;
        let (product, mut sum) = (self.square.view(), 0.0);
        for i in 0..p {
            for j in 0..p {
                sum += product[(i, j)] * product[(j, i)] + mean[i] * left[(j, i)] * mean[j];
            }
        }
        Ok(sum.abs().sqrt())
    }
}

/// The expected sums over some rows.
struct Part {
    /// The deviations from the mean, then their products on and right of the diagonal.
    sums: Vec<f64>,
    /// -2 times the log-likelihood, less the log determinant of the whole covariance for each row.
    deviance: f64,
    block: Vec<f64>,
}

impl Part {
    fn new(p: usize) -> Result<Self> {
        Ok(Self { sums: zeros(p * (p + 1))?, deviance: 0.0, block: zeros(BLOCK * p)? })
    }

    #[simd]
    fn sum<S: Simd>(
        &mut self,
        simd: S,
        context: Context,
        rows: &[f64],
        (mean, precision): (&[f64], &[f64]),
    ) -> Result<()> {
        let p = mean.len();
        // The present gaps, the rows that have had them, and their log determinant.
        let (mut gaps, mut alike, mut logdet) = (Gaps::new(p)?, 0.0, 0.0);
        self.sums.fill(0.0);
        self.deviance = 0.0;
        for block in rows.chunks(BLOCK * p) {
            for (k, row) in block.chunks_exact(p).enumerate() {
                if !gaps.are_those_of(row) {
                    self.add_uncertainty(&gaps, p, std::mem::take(&mut alike), logdet);
                    logdet = gaps.condition(simd, context, row, precision)?;
                }
                gaps.complete(simd, row, (mean, precision), &mut self.block[k * p..][..p]);
                alike += 1.0;
            }
            let completed = &self.block[..block.len()];
            for row in completed.chunks_exact(p) {
                add_multiple(simd, &mut self.sums[..p], 1.0, row);
            }
            let factor = MatRef::from_column_major_slice(completed, p, block.len() / p);
            let target = MatMut::from_column_major_slice_mut(&mut self.sums[p..], p, p);
            gram(context, (target, Accum::Add), 1.0, factor)?;
            context.check()?;
        }
        self.add_uncertainty(&gaps, p, alike, logdet);
        // The completed rows' distances are those of their observed cells.
        for (i, row) in self.sums[p..].chunks_exact(p).enumerate() {
            let weights = &precision[i * p..][i..p];
            self.deviance += 2.0 * dot(simd, &row[i..], weights) - row[i] * weights[0];
        }
        Ok(())
    }

    /// Adds the conditional covariance of the `gaps` for `count` rows, and their deviance.
    #[inline(always)]
    fn add_uncertainty<S: Simd>(&mut self, gaps: &Gaps<S>, p: usize, count: f64, logdet: f64) {
        let missing = gaps.missing();
        for (k, &i) in missing.iter().enumerate() {
            let row = &mut self.sums[p + i * p..][..p];
            for (&j, entry) in missing[k..].iter().zip(&gaps.cov_row(k)[k..]) {
                row[j] += count * entry;
            }
        }
        // Each missing cell adds 1 to the trace that gives the distances.
        self.deviance += count * (logdet - missing.len() as f64);
    }
}
