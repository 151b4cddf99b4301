//! A start for a matrix S that is not positive semidefinite, such as one of pairwise correlations.
//!
//! The lasso has a solution exactly if some positive definite W lies within the penalty of S. To
//! find one, the diagonal of S is raised until W is definite. Sweeps then move W away from the
//! singular matrices, which makes room to lower the diagonal again.

use super::block::Block;
use super::column::{Column, Single};
use crate::blas::algebra::factorize;
use crate::blas::{Matrix, inverse_squares};
use crate::simd::*;
use crate::{Context, Error, Result};

const MOST_STAGES: usize = 200;
const MOST_SWEEPS_PER_STAGE: usize = 200;
/// A W with no eigenvalue to spare above this is singular for the lasso's purposes.
const LEAST_STEP: f64 = 1e-9;

impl Block<'_> {
    /// Makes W feasible and positive definite, or reports that the lasso has no solution.
    #[simd]
    pub fn make_definite<S: Simd>(&mut self, simd: S, context: Context) -> Result<()> {
        let n = self.members.len();
        let (mut factor, mut column) = (Matrix::zeros(n, n)?, Column::new(n)?);
        let ones = filled(n, 1.0)?;
        while self.shift < 1e9 && !self.stays_definite(context, LEAST_STEP, &mut factor)? {
            self.raise_diagonal(self.shift.max(0.1));
        }
        for _ in 0..MOST_STAGES {
            if !self.stays_definite(context, 0.0, &mut factor)? {
                break;
            }
            let [inflations, _] = inverse_squares(context, factor.view(), &ones)?;
            self.shares = collected(inflations.iter().map(|inflation| inflation.recip()))?;
            if self.shift == 0.0 {
                return Ok(());
            }
            let (mut single, mut settled) = (Single::of(&self.covariance, n)?, false);
            let mut inflations = inflations;
            for _ in 0..MOST_SWEEPS_PER_STAGE {
                settled = self.sweep(simd, context, &inflations, &mut single, &mut column)? < 0.02;
                inflations = collected(self.shares.iter().map(|share| share.recip()))?;
                if settled {
                    break;
                }
            }
            // At the optimum, tr(S Θ) plus the penalty is n - shift · tr Θ. If that is negative,
            // the objective falls without bound along the multiples of Θ.
            if settled && self.shift * inflations.iter().sum::<f64>() > 4.0 * n as f64 {
                break;
            }
            let mut step = self.shift;
            while !self.stays_definite(context, 1.5 * step, &mut factor)? {
                step *= 0.5;
                if step < LEAST_STEP {
                    return Err(self.unbounded());
                }
            }
            self.raise_diagonal(-step);
        }
        Err(self.unbounded())
    }

    fn raise_diagonal(&mut self, amount: f64) {
        self.shift += amount;
        (0..self.members.len()).for_each(|j| self.covariance.column_mut(j)[j] += amount);
    }

    /// Whether W - `margin` · I is positive definite. If so, `factor` gets its Cholesky factor.
    fn stays_definite(&self, context: Context, margin: f64, factor: &mut Matrix) -> Result<bool> {
        factor.view_mut().copy_from(self.covariance.view());
        (0..self.members.len()).for_each(|j| factor.column_mut(j)[j] -= margin);
        factorize(context, factor)
    }

    fn unbounded(&self) -> Error {
        Error::NoConvergence(format!(
            "the lasso has no solution at penalty {:e}: x is not positive definite, and no \
             positive definite matrix lies within the penalty of it; raise the penalty",
            self.penalty
        ))
    }
}
