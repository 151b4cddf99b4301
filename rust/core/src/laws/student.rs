//! The maximum likelihood fit of a multivariate t law.
//!
//! It is EM with Kent, Tyler and Vardi's divisor, the sum of the weights. The rows are kept
//! whitened by the current estimate, so each step is judged free of units. When the degrees of
//! freedom are free, each step also moves them towards the maximum of the likelihood itself.
//!
//! Each row gets a leading 1. The Cholesky factor of the rows' weighted products then holds their
//! mean in its first column, and solving with it both centres and whitens them.

use crate::blas::Structure::{Rectangular, TriangularLower};
use crate::blas::{self, Accum, Matrix};
use crate::nulls::exact::digamma_less_ln;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

const MOST_STEPS: usize = 5000;
const TOLERANCE: f64 = 1e-11;
/// Beyond this the likelihood cannot tell the law from a Gaussian.
const LARGEST_DF: f64 = 1e6;
/// How many rows are worked on together, and about the most that the start is taken from.
const BLOCK: usize = 480;

/// Fits each matrix of finite rows, none of whose columns is constant, and gives the centre, the
/// lower factor of the scale, and the degrees of freedom. Those are estimated unless `df` is given.
///
/// The degrees of freedom are NaN where the likelihood has no maximum that the steps reach.
pub fn fit(context: Context, data: &Stack, df: Option<f64>, outs: [&mut [f64]; 3]) -> Result<()> {
    let (n, p) = (data.rows, data.columns);
    let (cost, columns) = (n.saturating_mul(p * p + 100) + 1, data.clone().transposed());
    let outputs = Outputs { arrays: outs, sizes: [p, p * p, 1] };
    let init = || Fit::new(n, p);
    let groups = Groups::new(data.len(), 1, cost);
    groups.map(context, outputs, init, |fit, context, item, [center, factor, found]| {
        let mut spreads = filled(p, 0.0)?;
        for j in 0..p {
            context.check()?;
            columns.read_row(item, j, 0, fit.rows.column_mut(j + 1));
            (center[j], spreads[j]) = standardize(fit.rows.column_mut(j + 1));
        }
        found[0] = fit.iterate(context, df)?;
        for (i, row) in factor.chunks_exact_mut(p).enumerate() {
            let entry = |j: usize| fit.total.column(j)[i + 1] * spreads[i];
            center[i] += entry(0);
            (0..p).for_each(|j| row[j] = if j <= i { entry(j + 1) } else { 0.0 });
        }
        Ok(())
    })
}

/// Measures a column from a median in median deviations, which outliers cannot spoil.
fn standardize(column: &mut [f64]) -> (f64, f64) {
    let mut some: Vec<f64> = column.iter().step_by((column.len() / BLOCK) | 1).copied().collect();
    let half = some.len() / 2;
    let middle = *some.select_nth_unstable_by(half, f64::total_cmp).1;
    some.iter_mut().for_each(|value| *value = (*value - middle).abs());
    let mut spread = *some.select_nth_unstable_by(half, f64::total_cmp).1;
    if spread == 0.0 {
        spread =
            column.iter().map(|value| (value - middle).abs()).sum::<f64>() / column.len() as f64;
    }
    with_simd!(_ => column.iter_mut().for_each(|value| *value = (*value - middle) / spread));
    (middle, spread)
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

    /// Returns the degrees of freedom.
    fn iterate(&mut self, context: Context, fixed: Option<f64>) -> Result<f64> {
        let (n, size) = self.rows.view().shape();
        // Below p / (n - 1) the likelihood grows without bound around any one row.
        let least = 1.001 * (size - 1) as f64 / (n - 1).max(1) as f64;
        let (mut df, mut settled) = (fixed.unwrap_or(4.0), false);
        self.rows.column_mut(0).fill(1.0);
        self.total.view_mut().fill(0.0);
        (0..size).for_each(|i| self.total.column_mut(i)[i] = 1.0);
        self.measure(context, false)?;
        for _ in 0..MOST_STEPS {
            let before = df;
            if fixed.is_none() && settled {
                df = self.better_df(df).clamp(least, LARGEST_DF);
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
            if collapsed || still && fixed.is_none() && df == least {
                break;
            } else if still && settled {
                return Ok(if gaussian { f64::INFINITY } else { df });
            }
            settled |= change < 0.01;
            self.measure(context, true)?;
        }
        Ok(f64::NAN)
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
