//! The maximum likelihood fit of a multivariate t law.
//!
//! It is EM with Kent, Tyler and Vardi's divisor, the sum of the weights. The rows are kept
//! whitened by the current estimate, so each step is judged free of units. When the degrees of
//! freedom are free, each step also moves them towards the maximum of the likelihood itself.

use crate::array::Stack;
use crate::dense::blas::Structure::{Rectangular, TriangularLower};
use crate::dense::blas::{self, Accum, MatMut, Matrix};
use crate::dense::{Groups, OnError, Outputs};
use crate::exact::digamma_less_ln;
use crate::simd::filled;
use crate::{Context, Error, Result};

const MOST_STEPS: usize = 5000;
const TOLERANCE: f64 = 1e-11;
/// Beyond this the likelihood cannot tell the law from a Gaussian.
const LARGEST_DF: f64 = 1e6;

/// Fits each matrix of rows, which should be roughly standardised, and gives the centre, the lower
/// factor of the scale, and the degrees of freedom. Those are estimated unless `df` is given.
///
/// The degrees of freedom are NaN where the likelihood has no maximum that the steps reach.
pub fn fit(context: Context, data: &Stack, df: Option<f64>, outs: [&mut [f64]; 3]) -> Result<()> {
    let (n, p) = (data.rows, data.columns);
    let cost = n.saturating_mul(p * p + 200) + 1;
    Groups { count: data.len(), width: 1, cost, on_error: OnError::Raise }.run(
        context,
        Outputs { arrays: outs, sizes: [p, p * p, 1] },
        || Fit::new(n, p),
        |fit, context, item, [center, factor, found]| {
            (0..n).for_each(|row| data.read_row(item, row, 0, fit.rows.column_mut(row)));
            let factor = MatMut::from_row_major_slice_mut(factor, p, p);
            found[0] = match fit.iterate(context, df, center, factor) {
                Err(Error::NoConvergence(_)) => f64::NAN,
                outcome => outcome?,
            };
            Ok(0)
        },
        |_, _, _, _| Ok(()),
    )
}

struct Fit {
    /// One whitened observation in each column.
    rows: Matrix,
    weighted: Matrix,
    step: Matrix,
    product: Matrix,
    distances: Vec<f64>,
    shift: Vec<f64>,
}

impl Fit {
    fn new(n: usize, p: usize) -> Result<Self> {
        Ok(Self {
            rows: Matrix::zeros(p, n)?,
            weighted: Matrix::zeros(p, n)?,
            step: Matrix::zeros(p, p)?,
            product: Matrix::zeros(p, p)?,
            distances: filled(n, 0.0)?,
            shift: filled(p, 0.0)?,
        })
    }

    fn iterate(
        &mut self,
        context: Context,
        fixed: Option<f64>,
        center: &mut [f64],
        mut factor: MatMut<f64>,
    ) -> Result<f64> {
        let (n, p) = (self.distances.len(), center.len());
        // Below p / (n - 1) the likelihood grows without bound around any one row.
        let least = 1.001 * p as f64 / (n - 1).max(1) as f64;
        let (mut df, mut settled) = (fixed.unwrap_or(4.0), false);
        center.fill(0.0);
        factor.fill(0.0);
        (0..p).for_each(|i| factor[(i, i)] = 1.0);
        for _ in 0..MOST_STEPS {
            context.check()?;
            for (row, distance) in self.distances.iter_mut().enumerate() {
                *distance = self.rows.column(row).iter().map(|value| value * value).sum();
            }
            let before = df;
            if fixed.is_none() && settled {
                df = self.better_df(df).clamp(least, LARGEST_DF);
            }
            let gaussian = fixed.is_none() && df == LARGEST_DF;
            let Some(change) = self.reweight(context, if gaussian { 1e30 } else { df })? else {
                break;
            };
            for i in 0..p {
                center[i] += (0..=i).map(|j| factor[(i, j)] * self.shift[j]).sum::<f64>();
            }
            let (left, right) = (factor.as_ref(), self.step.view());
            let (left, right) = ((left, TriangularLower), (right, TriangularLower));
            let target = (self.product.view_mut(), TriangularLower);
            blas::product(context, target, Accum::Replace, 1.0, left, right)?;
            factor.copy_from_triangular_lower(self.product.view());

            let collapsed = (0..p).any(|i| factor[(i, i)] < 1e-12);
            let still = change.max((df.recip() - before.recip()).abs()) < TOLERANCE;
            if collapsed || still && fixed.is_none() && df == least {
                break;
            } else if still && settled {
                return Ok(if gaussian { f64::INFINITY } else { df });
            }
            settled |= change < 0.01;
        }
        Err(Error::NoConvergence(String::new()))
    }

    /// Whitens the rows by their weighted mean and scatter, which stay in `shift` and `step`.
    /// Returns how far those were from 0 and the identity, unless the scatter is singular.
    fn reweight(&mut self, context: Context, df: f64) -> Result<Option<f64>> {
        let p = self.shift.len();
        let weight = |distance: f64| (df + p as f64) / (df + distance);
        let total: f64 = self.distances.iter().map(|&distance| weight(distance)).sum();
        self.shift.fill(0.0);
        for (row, &distance) in self.distances.iter().enumerate() {
            let (share, values) = (weight(distance) / total, self.rows.column(row));
            self.shift.iter_mut().zip(values).for_each(|(sum, value)| *sum += share * value);
        }
        for (row, &distance) in self.distances.iter().enumerate() {
            let share = weight(distance) / total;
            let pairs = self.rows.column_mut(row).iter_mut().zip(self.weighted.column_mut(row));
            for ((value, weighted), shift) in pairs.zip(&self.shift) {
                *value -= shift;
                *weighted = share * *value;
            }
        }
        let (left, right) = (self.weighted.view(), self.rows.view().transpose());
        let target = (self.step.view_mut(), TriangularLower);
        blas::product(
            context,
            target,
            Accum::Replace,
            1.0,
            (left, Rectangular),
            (right, Rectangular),
        )?;
        if !blas::eliminate(context, self.step.view_mut(), p)? {
            return Ok(None);
        }
        blas::solve_lower(context, self.step.view(), self.rows.view_mut())?;
        let mut change = 0f64;
        for j in 0..p {
            let column = &self.step.column(j)[j..];
            let moves = [column[0] - 1.0, self.shift[j]];
            change = moves.iter().chain(&column[1..]).fold(change, |most, x| most.max(x.abs()));
        }
        Ok(Some(change))
    }

    /// One bounded secant step, in log df, towards a zero of the score.
    fn better_df(&self, df: f64) -> f64 {
        const WIDTH: f64 = 0.01;
        let (here, beyond) = (self.score(df), self.score(df * WIDTH.exp()));
        let step = if beyond < here { WIDTH * here / (here - beyond) } else { here.signum() };
        df * step.clamp(-0.5, 0.5).exp()
    }

    /// The derivative of the log-likelihood in df, scaled so that it has a limit as df grows.
    fn score(&self, df: f64) -> f64 {
        let p = self.shift.len() as f64;
        let term = |d: &f64| (d - p) / (df + d) - (d / df).ln_1p() + (p / df).ln_1p();
        let mean = self.distances.iter().map(term).sum::<f64>() / self.distances.len() as f64;
        df * df * (mean + digamma_less_ln((df + p) / 2.0) - digamma_less_ln(df / 2.0))
    }
}
