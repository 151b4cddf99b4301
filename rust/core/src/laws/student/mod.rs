//! The maximum likelihood fit of a multivariate t law.
//!
//! It is EM with Kent, Tyler and Vardi's divisor, the sum of the weights. The rows are kept
//! whitened by the current estimate, so each step is judged free of units. When the degrees of
//! freedom are free, each step also moves them towards the maximum of the likelihood itself.
//!
//! Each row gets a leading 1. The Cholesky factor of the rows' weighted products then holds their
//! mean in its first column, and solving with it both centers and whitens them.
//!
//! The likelihood can have several maxima, so the first that is found is held against those that
//! other starts lead to.

mod starts;

use std::ops::Range;

use starts::Start;

use super::densities::student_peak;
use crate::blas::Structure::{Rectangular, TriangularLower};
use crate::blas::{self, Accum, Matrix};
use crate::simd::binet::digamma_less_ln;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

const MOST_STEPS: usize = 5000;
const TOLERANCE: f64 = 1e-11;
/// Beyond this the likelihood cannot tell the law from a Gaussian.
const LARGEST_DF: f64 = 1e6;
/// How many rows are worked on together, and about the most that the start is taken from.
const BLOCK: usize = 480;
/// Another start is tried on this many rows, or 40 for each variable, before it is on them all.
const TRIAL_ROWS: usize = 1000;
const FIRST_DF: f64 = 4.0;
/// Maxima whose log-likelihoods for each row are this near are the same one.
const SAME_LOGLIK: f64 = 1e-9;

/// Fits each matrix of finite rows, none of whose columns is constant, and gives the center, the
/// lower factor of the scale, and the degrees of freedom. Those are estimated unless `df` is given.
///
/// The degrees of freedom are NaN where the likelihood has no maximum that the steps reach.
pub fn fit(context: Context, data: &Stack, df: Option<f64>, outs: [&mut [f64]; 3]) -> Result<()> {
    let (n, p) = (data.rows, data.columns);
    let (cost, columns) = (n.saturating_mul(p * p + 100) + 1, data.clone().transposed());
    let outputs = Outputs { arrays: outs, sizes: [p, p * p, 1] };
    let few = n.min(TRIAL_ROWS.max(40 * p));
    let init = || Ok((Fit::new(n, p)?, Matrix::zeros(few, p)?, Fit::new(few, p)?));
    let groups = Groups::new(data.len(), 1, cost);
    groups.map(context, outputs, init, |(whole, sample, trial), context, item, outs| {
        let read = |j: usize, column: &mut [f64]| columns.read_row(item, j, 0, column);
        let mut first = Start { center: filled(p, 0.0)?, spreads: filled(p, 0.0)?, df: FIRST_DF };
        for j in 0..p {
            context.check()?;
            read(j, whole.rows.column_mut(j + 1));
            starts::subsample(whole.rows.column(j + 1), sample.column_mut(j));
            (first.center[j], first.spreads[j]) = starts::place(whole.rows.column(j + 1));
        }
        let found = whole.climb(context, &first, df, 0.0..0.0)?;
        let Some(mut best) = found.filter(|found| found.df != least_df(n, p)) else {
            outs[2][0] = f64::NAN;
            return Ok(());
        };
        whole.store(&first, best.df, outs);

        let (rivals, searched) = starts::rivals(sample, n, &first, best.df, df);
        let mut seen: Vec<f64> = Vec::new();
        for start in rivals {
            (0..p).for_each(|j| trial.rows.column_mut(j + 1).copy_from_slice(sample.column(j)));
            let Some(Maximum { loglik, .. }) =
                trial.climb(context, &start, df, searched.clone())?
            else {
                continue;
            };
            if seen.iter().any(|other| (other - loglik).abs() < SAME_LOGLIK) {
                continue;
            }
            seen.push(loglik);
            (0..p).for_each(|j| read(j, whole.rows.column_mut(j + 1)));
            let found = whole.climb(context, &start, df, searched.clone())?;
            if let Some(higher) = found.filter(|found| found.loglik > best.loglik + SAME_LOGLIK) {
                best = higher;
                whole.store(&start, best.df, outs);
            }
        }
        Ok(())
    })
}

/// A local maximum of the likelihood.
struct Maximum {
    df: f64,
    /// For each row.
    loglik: f64,
}

/// Below p / (n - 1) degrees of freedom the likelihood grows without bound around any one row.
fn least_df(n: usize, p: usize) -> f64 {
    1.001 * p as f64 / (n - 1).max(1) as f64
}

struct Fit {
    /// The whitened rows, after their column of ones.
    rows: Matrix,
    /// Their squared lengths, and then zeros up to a whole number of vectors.
    distances: Vec<f64>,
    /// One block of rows, each times its weight.
    weighted: Matrix,
    /// The factor that whitened the rows in the last step, and the product of all those so far.
    step: Matrix,
    total: Matrix,
    spare: Matrix,
}

impl Fit {
    fn new(n: usize, p: usize) -> Result<Self> {
        let square = || Matrix::zeros(p + 1, p + 1);
        Ok(Self {
            rows: Matrix::zeros(n, p + 1)?,
            distances: filled(n.next_multiple_of(LANES), 0.0)?,
            weighted: Matrix::zeros(n.min(BLOCK), p + 1)?,
            step: square()?,
            total: square()?,
            spare: square()?,
        })
    }

    /// Climbs from `start`, once the data are in `rows`. It gives up on reaching degrees of freedom
    /// that have been `searched`.
    fn climb(
        &mut self,
        context: Context,
        start: &Start,
        fixed: Option<f64>,
        searched: Range<f64>,
    ) -> Result<Option<Maximum>> {
        let (n, size) = self.rows.view().shape();
        let least = least_df(n, size - 1);
        let (mut df, mut settled) = (fixed.unwrap_or(start.df), false);
        for (j, (center, spread)) in start.center.iter().zip(&start.spreads).enumerate() {
            let column = self.rows.column_mut(j + 1);
            with_simd!(_ => column.iter_mut().for_each(|value| *value = (*value - center) / spread));
        }
        self.rows.column_mut(0).fill(1.0);
        self.total.view_mut().fill(0.0);
        (0..size).for_each(|i| self.total.column_mut(i)[i] = 1.0);
        self.measure(context, false)?;
        for _ in 0..MOST_STEPS {
            let before = df;
            if fixed.is_none() && settled {
                df = self.better_df(df).clamp(least, LARGEST_DF);
            }
            if searched.contains(&df) {
                break;
            }
            let gaussian = fixed.is_none() && df == LARGEST_DF;
            let Some(change) = self.reweight(context, if gaussian { 1e30 } else { df })? else {
                break;
            };
            let (left, right) = (self.total.view(), self.step.view());
            let (left, right) = ((left, TriangularLower), (right, TriangularLower));
            let target = (self.spare.view_mut(), TriangularLower);
            blas::product(context, target, Accum::Replace, 1.0, left, right)?;
            std::mem::swap(&mut self.total, &mut self.spare);

            let collapsed = (0..size).any(|i| self.total.column(i)[i] < 1e-12);
            let still = change.max((df.recip() - before.recip()).abs()) < TOLERANCE;
            if collapsed {
                break;
            } else if still && settled {
                let df = if gaussian { f64::INFINITY } else { df };
                return Ok(Some(Maximum { df, loglik: self.loglik(start, df.min(1e30)) }));
            }
            settled |= change < 0.01;
            self.measure(context, true)?;
        }
        Ok(None)
    }

    /// The mean log density of the rows, once the steps have come to rest.
    fn loglik(&self, start: &Start, df: f64) -> f64 {
        let (n, p) = (self.rows.view().nrows(), start.spreads.len());
        let log_scale = |j: usize| self.total.column(j + 1)[j + 1].ln() + start.spreads[j].ln();
        let logs = with_simd!(simd => self.sum_of_logs(simd, df));
        student_peak(df, p as f64)
            - (0..p).map(log_scale).sum::<f64>()
            - (df + p as f64) / 2.0 * logs / n as f64
    }

    /// Σ log(1 + distance / df).
    #[simd]
    fn sum_of_logs<S: Simd>(&self, simd: S, df: f64) -> f64 {
        let mut sum = splat(simd, 0.0);
        for &distances in self.distances.as_chunks().0 {
            sum += math::ln_1p(Lanes::load_array(simd, distances).min(1e290) / df);
        }
        sum.reduce_sum()
    }

    /// Writes the estimate in the data's own units.
    fn store(&self, start: &Start, df: f64, [center, factor, found]: &mut [&mut [f64]; 3]) {
        let p = center.len();
        found[0] = df;
        for (i, row) in factor.chunks_exact_mut(p).enumerate() {
            let entry = |j: usize| self.total.column(j)[i + 1] * start.spreads[i];
            center[i] = start.center[i] + entry(0);
            (0..p).for_each(|j| row[j] = if j <= i { entry(j + 1) } else { 0.0 });
        }
    }

    /// Finds the distances, after whitening the rows by `step` if that is asked for.
    fn measure(&mut self, context: Context, whiten: bool) -> Result<()> {
        let (n, size) = self.rows.view().shape();
        for (distances, top) in self.distances[..n].chunks_mut(BLOCK).zip((0..).step_by(BLOCK)) {
            context.check()?;
            if whiten {
                let block = self.rows.view_mut().subrows_mut(top, distances.len());
                blas::solve_lower(context, self.step.view(), block.transpose_mut())?;
            }
            distances.fill(0.0);
            with_simd!(_ => for j in 1..size {
                let pairs = distances.iter_mut().zip(&self.rows.column(j)[top..]);
                pairs.for_each(|(distance, value)| *distance += value * value);
            });
        }
        Ok(())
    }

    /// Sets `step` from the weighted mean and scatter of the rows. Returns how far those are from 0
    /// and the identity, unless the scatter is singular.
    fn reweight(&mut self, context: Context, df: f64) -> Result<Option<f64>> {
        let (n, size) = self.rows.view().shape();
        let mut weights = [0.0; BLOCK];
        for (distances, top) in self.distances[..n].chunks(BLOCK).zip((0..).step_by(BLOCK)) {
            context.check()?;
            let (length, peak) = (distances.len(), df + size as f64);
            with_simd!(_ => {
                weights.iter_mut().zip(distances).for_each(|(weight, d)| *weight = peak / (df + d));
                for j in 0..size {
                    let pairs = self.rows.column(j)[top..top + length].iter().zip(&weights);
                    let targets = self.weighted.column_mut(j).iter_mut();
                    targets.zip(pairs).for_each(|(entry, (value, weight))| *entry = value * weight);
                }
            });
            let left = (self.weighted.view().subrows(0, length).transpose(), Rectangular);
            let right = (self.rows.view().subrows(top, length), Rectangular);
            let accumulate = if top == 0 { Accum::Replace } else { Accum::Add };
            let target = (self.step.view_mut(), TriangularLower);
            blas::product(context, target, accumulate, 1.0, left, right)?;
        }
        let total = self.step.column(0)[0];
        (0..size).for_each(|j| self.step.column_mut(j)[j..].iter_mut().for_each(|x| *x /= total));
        if !blas::eliminate(context, self.step.view_mut(), size)? {
            return Ok(None);
        }
        let moves = (0..size).flat_map(|j| {
            let column = &self.step.column(j)[j..];
            column[1..].iter().copied().chain([column[0] - 1.0])
        });
        Ok(Some(moves.fold(0.0, |most, moved| moved.abs().max(most))))
    }

    /// One bounded secant step, in log df, towards a zero of the score.
    fn better_df(&self, df: f64) -> f64 {
        const WIDTH: f64 = 0.01;
        let score = |df| with_simd!(simd => self.score(simd, df));
        let (here, beyond) = (score(df), score(df * WIDTH.exp()));
        let step = if beyond < here { WIDTH * here / (here - beyond) } else { here.signum() };
        df * step.clamp(-0.5, 0.5).exp()
    }

    /// The derivative of the log-likelihood in df, scaled so that it has a limit as df grows.
    #[simd]
    fn score<S: Simd>(&self, simd: S, df: f64) -> f64 {
        let (n, size) = self.rows.view().shape();
        let (p, mut sum) = ((size - 1) as f64, splat(simd, 0.0));
        for (index, &distances) in self.distances.as_chunks().0.iter().enumerate() {
            let used = Mask::from_bitmask(simd, (1 << LANES.min(n - index * LANES)) - 1);
            let d = Lanes::load_array(simd, distances).min(1e290);
            let term = (d - p) / (d + df) - math::ln_1p((d - p) / (df + p));
            sum = used.select(sum + term, sum);
        }
        let mean = sum.reduce_sum() / n as f64;
        df * df * (mean + digamma_less_ln((df + p) / 2.0) - digamma_less_ln(df / 2.0))
    }
}
