//! The proof that an estimate is close to the optimum, and a last resort for reaching it.
//!
//! W is made dual feasible, with W - S = τ sign(Θ) wherever Θ is not zero. The duality gap is then
//! tr(Θ W) - p - log det(Θ W), which depends only on the eigenvalues of Θ W - I. The root δ of the
//! sum of their squares bounds |Θ_ij - optimum| / √(Θ_ii Θ_jj) by δ / (1 - δ).

use super::block::Block;
use crate::array::Array;
use crate::dense::blas::{self, Accum, Matrix, Structure::Rectangular};
use crate::graph::vector::combine;
use crate::graph::{Completions, Graph, Rows, complete_sparse, covariance, precision};
use crate::simd::*;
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

    /// The nonzero entries of a matrix of `n` columns.
    fn of(matrix: &Matrix, n: usize) -> Result<Self> {
        let count: usize =
            (0..n).map(|j| matrix.column(j).iter().filter(|&&entry| entry != 0.0).count()).sum();
        let (mut starts, mut columns, mut values) =
            (filled(n + 1, 0)?, filled(count + 1, 0)?, filled(count + 1, 0.0)?);
        let mut kept = 0;
        for j in 0..n {
            for (&entry, i) in matrix.column(j).iter().zip(0..) {
                (columns[kept], values[kept]) = (i, entry);
                kept += usize::from(entry != 0.0);
            }
            starts[j + 1] = kept as u32;
        }
        columns.truncate(count);
        values.truncate(count);
        Ok(Self { starts, columns, values })
    }

    fn to_dense(&self) -> Result<Matrix> {
        let rows = self.rows();
        let mut matrix = Matrix::zeros(rows.count(), rows.count())?;
        for j in 0..rows.count() {
            rows.range(j).for_each(|entry| {
                matrix.column_mut(j)[rows.columns[entry] as usize] = self.values[entry]
            });
        }
        Ok(matrix)
    }
}

/// Visits each pair of `0..n` once, the larger first, in an order that suits the cache.
#[inline(always)]
fn for_pairs(n: usize, mut visit: impl FnMut(usize, usize)) {
    for left in (0..n).step_by(16) {
        for i in left..n {
            (left..i.min(left + 16)).for_each(|j| visit(i, j));
        }
    }
}

impl Block<'_> {
    /// Assembles Θ from the regressions. An entry on whose sign the two disagree is zero.
    pub fn read_estimate(&mut self) -> Result<()> {
        let n = self.members.len();
        let inflations: Vec<f64> = self.shares.iter().map(|share| share.recip()).collect();
        let mut theta = Matrix::zeros(n, n)?;
        let ((values, stride), coefficients) = (theta.raw(), self.coefficients.raw().0);
        (0..n).for_each(|j| values[j * stride + j] = inflations[j]);
        for_pairs(n, |i, j| {
            let (a, b) = (
                coefficients[i * stride + j] * inflations[i],
                coefficients[j * stride + i] * inflations[j],
            );
            let entry = if a * b > 0.0 { -0.5 * (a + b) } else { 0.0 };
            (values[i * stride + j], values[j * stride + i]) = (entry, entry);
        });
        self.estimate = Estimate::of(&theta, n)?;
        Ok(())
    }

    /// The feasible W nearest to `covariance` that meets its bounds where the estimate says so.
    #[inline(always)]
    fn dual_point(&self, covariance: &Matrix) -> Result<Matrix> {
        let (n, rows) = (self.members.len(), self.estimate.rows());
        let (mut dual, mut thresholds) = (Matrix::zeros(n, n)?, filled(n, 0.0)?);
        for j in 0..n {
            self.thresholds(j, &mut thresholds);
            let (column, targets) = (dual.column_mut(j), self.correlation.column(j));
            for (((entry, w), s), t) in
                column.iter_mut().zip(covariance.column(j)).zip(targets).zip(&thresholds)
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
        let (dual, mut theta) = (self.dual_point(&self.covariance)?, self.estimate.to_dense()?);
        let mut product = Matrix::zeros(n, n)?;
        if 8 * rows.columns.len() > n * n {
            let (left, right) = ((dual.view(), Rectangular), (theta.view(), Rectangular));
            blas::product(
                context,
                (product.view_mut(), Rectangular),
                Accum::Replace,
                1.0,
                left,
                right,
            )?;
        } else {
            for j in 0..n {
                context.check()?;
                combine(
                    simd,
                    &dual,
                    rows.row(j),
                    &self.estimate.values[rows.range(j)],
                    product.column_mut(j),
                );
            }
        }
        let (values, stride) = product.raw();
        let mut square: f64 = (0..n).map(|j| (values[j * stride + j] - 1.0).powi(2)).sum();
        for_pairs(n, |i, j| square += 2.0 * values[i * stride + j] * values[j * stride + i]);
        self.distance = square.abs().sqrt();
        if !(self.distance / (1.0 - self.distance.min(1.0)) <= self.problem.tolerance
            && blas::eliminate(context, theta.view_mut(), n)?)
        {
            return Ok(false);
        }
        self.logdet = (0..n).map(|j| 2.0 * theta.column(j)[j].ln()).sum();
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
            let (mut signs, mut wrong) = (self.estimate.to_dense()?, 0);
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
                self.estimate.values = values;
                let iterate = std::mem::replace(&mut self.covariance, fitted);
                let certified = self.certify(simd, context);
                self.covariance = iterate;
                return certified;
            } else if wrong > wrong_before {
                break;
            }
            (self.estimate, wrong_before) = (Estimate::of(&signs, n)?, wrong);
        }
        Ok(false)
    }

    /// The precision, on the estimate's entries, and the covariance that its signs lead to.
    fn complete_support(&self, context: Context) -> Result<Option<(Vec<f64>, Matrix)>> {
        let (n, rows) = (self.members.len(), self.estimate.rows());
        let (graph, mut dual) =
            (Graph::from_rows(context, "precision", rows)?, self.dual_point(&self.covariance)?);
        let mut values = filled(rows.columns.len(), 0.0)?;
        for j in 0..n {
            rows.range(j)
                .for_each(|entry| values[entry] = dual.column(j)[rows.columns[entry] as usize]);
        }
        let slots = graph.layout(context)?.slot_count();
        let kept = if graph.elimination(context)?.is_some() { slots } else { 0 };
        let (mut factor, mut known) = (filled(slots, 0.0)?, filled(kept, 0.0)?);
        let out = Completions {
            factor: &mut factor,
            known: &mut known,
            logdet: &mut [0.0],
            residual: &mut [0.0],
        };
        match complete_sparse(context, &graph, (rows, &values), f64::EPSILON, out) {
            Ok(None) => {}
            Ok(Some(_)) | Err(Error::NoConvergence(_)) => return Ok(None),
            Err(error) => return Err(error),
        }
        let factor = Array::row_major("factor", &factor, &[slots]).vectors()?;
        let known = Array::row_major("known", &known, &[kept]).vectors()?;
        let mut whole = filled(n * n, 0.0)?;
        precision(context, &graph, &factor, false, &mut values)?;
        covariance(context, &graph, &factor, &known, &mut whole)?;
        whole
            .chunks_exact(n)
            .enumerate()
            .for_each(|(j, row)| dual.column_mut(j).copy_from_slice(row));
        Ok(Some((values, dual)))
    }
}
