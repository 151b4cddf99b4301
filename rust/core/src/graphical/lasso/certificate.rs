//! The proof that an estimate is close to the optimum, and Newton's method for slow problems.
//!
//! W is made dual feasible, with W - S = τ sign(Θ) wherever Θ is not zero. The duality gap is then
//! tr(Θ W) - p - log det(Θ W), which depends only on the eigenvalues of Θ W - I. The root δ of the
//! sum of their squares bounds |Θ_ij - optimum| / √(Θ_ii Θ_jj) by δ / (1 - δ).

use super::block::Block;
use crate::blas::algebra::{combine, factorize, logdet, multiply};
use crate::blas::{MatRef, Matrix};
use crate::completion::{complete_sparse, covariance, precision};
use crate::graph::{Graph, Rows};
use crate::simd::*;
use crate::stack::Array;
use crate::{Context, Error, Result};

/// A sparse symmetric Θ, with its diagonal.
#[derive(Default)]
pub(super) struct Estimate {
    starts: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
}

impl Estimate {
    pub fn rows(&self) -> Rows<'_> {
        Rows { starts: &self.starts, columns: &self.columns }
    }

    /// The nonzero values of `entry(i, j)`, which is asked only where `mask` is not zero or i = j.
    fn of(mask: &Matrix, n: usize, entry: impl Fn(usize, usize) -> f64) -> Result<Self> {
        let nonzeros = |j| mask.column(j).iter().filter(|&&entry| entry != 0.0).count();
        let most = n + (0..n).map(nonzeros).sum::<usize>() + 1;
        let (mut starts, mut columns, mut values) =
            (filled(n + 1, 0)?, filled(most, 0)?, filled(most, 0.0)?);
        let mut kept = 0;
        for j in 0..n {
            for (i, _) in
                mask.column(j).iter().enumerate().filter(|&(i, &mask)| mask != 0.0 || i == j)
            {
                (columns[kept], values[kept]) = (i as u32, entry(i, j));
                kept += usize::from(values[kept] != 0.0);
            }
            starts[j + 1] = kept as u32;
        }
        columns.truncate(kept);
        values.truncate(kept);
        Ok(Self { starts, columns, values })
    }

    /// Overwrites a square matrix of the same size.
    fn write(&self, matrix: &mut Matrix) {
        let rows = self.rows();
        for j in 0..rows.count() {
            let column = matrix.column_mut(j);
            column.fill(0.0);
            rows.range(j)
                .for_each(|entry| column[rows.columns[entry] as usize] = self.values[entry]);
        }
    }
}

impl Block<'_> {
    /// Assembles Θ from the regressions. An entry on whose sign the two disagree is zero.
    pub fn read_estimate(&mut self) -> Result<()> {
        let Self { coefficients, shares, .. } = self;
        let one_way = |i: usize, j: usize| -coefficients.column(j)[i] / shares[j];
        let entry = |i: usize, j: usize| match (one_way(i, j), one_way(j, i)) {
            _ if i == j => shares[j].recip(),
            (a, b) if a * b > 0.0 => 0.5 * (a + b),
            _ => 0.0,
        };
        self.estimate = Estimate::of(coefficients, shares.len(), entry)?;
        Ok(())
    }

    /// The feasible W nearest to the iterate that meets its bounds where the estimate says so.
    #[inline(always)]
    fn dual_point(&self) -> Result<Matrix> {
        let (n, rows) = (self.members.len(), self.estimate.rows());
        let (mut dual, mut thresholds) = (Matrix::zeros(n, n)?, filled(n, 0.0)?);
        for j in 0..n {
            self.thresholds(j, &mut thresholds);
            let (column, targets) = (dual.column_mut(j), self.correlation.column(j));
            for (((entry, w), s), t) in
                column.iter_mut().zip(self.covariance.column(j)).zip(targets).zip(&thresholds)
            {
                *entry = w.max(s - t).min(s + t);
            }
            let mut penalty = 0.0;
            for (&i, &theta) in rows.row(j).iter().zip(&self.estimate.values[rows.range(j)]) {
                let i = i as usize;
                column[i] = targets[i] + thresholds[i].copysign(theta);
                penalty += if i == j { 0.0 } else { thresholds[i] * theta.abs() };
            }
            column[j] = if self.problem.partial { 1.0 - penalty * self.shares[j] } else { 1.0 };
        }
        Ok(dual)
    }

    /// Sets `distance`, and tells whether the estimate is within the tolerance.
    #[simd]
    pub fn certify<S: Simd>(&mut self, simd: S, context: Context) -> Result<bool> {
        let (n, rows) = (self.members.len(), self.estimate.rows());
        let mut dual = self.dual_point()?;
        let mut product = Matrix::zeros(n, n)?;
        if 8 * rows.columns.len() > n * n {
            let mut theta = Matrix::zeros(n, n)?;
            self.estimate.write(&mut theta);
            multiply(context, &mut product, &dual, &theta)?;
        } else {
            for j in 0..n {
                context.check()?;
                let weights = &self.estimate.values[rows.range(j)];
                combine(simd, &dual, rows.row(j), weights, product.column_mut(j));
            }
        }
        let (values, stride) = product.raw();
        let mut square: f64 = (0..n).map(|j| (values[j * stride + j] - 1.0).powi(2)).sum();
        for left in (0..n).step_by(16) {
            for i in left..n {
                let pair = |j| values[i * stride + j] * values[j * stride + i];
                square += 2.0 * (left..i.min(left + 16)).map(pair).sum::<f64>();
            }
        }
        self.distance = square.abs().sqrt();
        let theta = &mut dual;
        self.estimate.write(theta);
        let close = self.distance / (1.0 - self.distance.min(1.0)) <= self.problem.tolerance;
        if !(close && factorize(context, theta)?) {
            return Ok(false);
        }
        self.logdet = logdet(theta);
        Ok(true)
    }

    /// Finishes a slow problem. Once the signs are known, the solution is the completion of
    /// S + τ sign(Θ), which Newton's method finds. Tells whether that could be certified.
    #[simd]
    pub fn polish<S: Simd>(&mut self, simd: S, context: Context) -> Result<bool> {
        let n = self.members.len();
        self.read_estimate()?;
        let (mut thresholds, mut wrong_before) = (filled(n, 0.0)?, usize::MAX);
        for _ in 0..10 {
            let Some((values, fitted)) = self.complete_support(context)? else { break };
            let (mut signs, mut wrong) = (Matrix::zeros(n, n)?, 0);
            self.estimate.write(&mut signs);
            let rows = self.estimate.rows();
            for j in 0..n {
                self.thresholds(j, &mut thresholds);
                let (signs, targets) = (signs.column_mut(j), self.correlation.column(j));
                for i in 0..n {
                    let excess = fitted.column(j)[i] - targets[i];
                    if signs[i] == 0.0 && excess.abs() > thresholds[i] + 1e-13 {
                        (signs[i], wrong) = (excess, wrong + 1);
                    }
                }
                for (&i, value) in rows.row(j).iter().zip(&values[rows.range(j)]) {
                    if signs[i as usize] * value < 0.0 && thresholds[i as usize] > 0.0 {
                        (signs[i as usize], wrong) = (0.0, wrong + 1);
                    }
                }
            }
            if wrong == 0 {
                // The thresholds on partial correlations must be those of the new diagonal.
                let mut shares = self.shares.clone();
                for (j, share) in shares.iter_mut().enumerate() {
                    let before = rows.row(j).partition_point(|&i| (i as usize) < j);
                    *share = values[rows.range(j).start + before].recip();
                }
                self.estimate.values = values;
                let shares = std::mem::replace(&mut self.shares, shares);
                let iterate = std::mem::replace(&mut self.covariance, fitted);
                let certified = self.certify(simd, context);
                (self.covariance, self.shares) = (iterate, shares);
                return certified;
            } else if wrong > wrong_before {
                break;
            }
            (self.estimate, wrong_before) =
                (Estimate::of(&signs, n, |i, j| signs.column(j)[i])?, wrong);
        }
        Ok(false)
    }

    /// The precision, on the estimate's entries, and the covariance that its signs lead to.
    fn complete_support(&self, context: Context) -> Result<Option<(Vec<f64>, Matrix)>> {
        let (n, rows) = (self.members.len(), self.estimate.rows());
        let (graph, mut dual) = (Graph::from_rows(context, "precision", rows)?, self.dual_point()?);
        let mut values = filled(rows.columns.len(), 0.0)?;
        for j in 0..n {
            rows.range(j)
                .for_each(|entry| values[entry] = dual.column(j)[rows.columns[entry] as usize]);
        }
        let slots = graph.layout(context)?.slot_count();
        let (mut factor, mut known) = (filled(slots, 0.0)?, filled(slots, 0.0)?);
        let out = [&mut factor[..], &mut known, &mut [0.0], &mut [0.0]];
        match complete_sparse(context, &graph, (rows, &values), f64::EPSILON, out) {
            Ok(None) => {}
            Ok(Some(_)) | Err(Error::NoConvergence(_)) => return Ok(None),
            Err(error) => return Err(error),
        }
        let factor = Array::row_major("factor", &factor, &[slots]).vectors()?;
        let known = Array::row_major("known", &known, &[slots]).vectors()?;
        let mut whole = filled(n * n, 0.0)?;
        precision(context, &graph, &factor, false, &mut values)?;
        covariance(context, &graph, &factor, &known, &mut whole)?;
        dual.view_mut().copy_from(MatRef::from_column_major_slice(&whole, n, n));
        Ok(Some((values, dual)))
    }
}
