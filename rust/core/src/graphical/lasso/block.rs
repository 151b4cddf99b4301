//! One connected component: sweeps over its variables until the solution can be certified.

use super::Problem;
use super::certificate::Estimate;
use super::column::{Column, Single};
use crate::blas::algebra::largest;
use crate::blas::{Matrix, dot};
use crate::simd::*;
use crate::{Context, Error, Result};

const MOST_SWEEPS: usize = 5000;
/// The sweep after which Newton's method is first considered, and again at each doubling.
const FIRST_POLISH: usize = 60;
/// The sweep from which a penalty on partial correlations gets accurate regressions.
const FIRST_ACCURATE: usize = 30;
/// This many sweeps in a row of [`Block::is_collapsing`] are taken to show divergence.
const LONGEST_COLLAPSE: usize = 3;

pub(super) struct Block<'a> {
    pub problem: &'a Problem<'a>,
    pub penalty: f64,
    pub members: Vec<usize>,
    pub correlation: Matrix,
    /// W, the dual iterate. It stays positive definite.
    pub covariance: Matrix,
    /// What is added to the diagonal of S. It is zero once W is feasible.
    pub shift: f64,
    /// Column j holds the regression of variable j on the others.
    pub coefficients: Matrix,
    /// The variance that each regression leaves, which is 1 / Θ_jj.
    pub shares: Vec<f64>,
    pub estimate: Estimate,
    pub logdet: f64,
    pub distance: f64,
    pub sweeps: usize,
}

impl<'a> Block<'a> {
    /// Starts on the line from S to the solution at a larger penalty, where the dual is feasible.
    pub fn new(
        problem: &'a Problem,
        penalty: f64,
        members: Vec<usize>,
        previous: &[Block],
    ) -> Result<Self> {
        let n = members.len();
        let (mut correlation, mut covariance, mut coefficients) =
            (Matrix::zeros(n, n)?, Matrix::zeros(n, n)?, Matrix::zeros(n, n)?);
        let mut shares = vec![1.0; n];
        for (j, &member) in members.iter().enumerate() {
            let row = &problem.correlation[member * problem.p..];
            for (entry, &other) in correlation.column_mut(j).iter_mut().zip(&members) {
                *entry = row[other];
            }
            covariance.column_mut(j)[j] = 1.0;
        }
        let mut ratio = 1.0f64;
        for old in previous.iter().filter(|old| members.binary_search(&old.members[0]).is_ok()) {
            let places: Vec<usize> = old
                .members
                .iter()
                .map(|member| members.partition_point(|other| other < member))
                .collect();
            for (from, &j) in places.iter().enumerate() {
                shares[j] = old.shares[from];
                for (at, &i) in places.iter().enumerate() {
                    covariance.column_mut(j)[i] = old.covariance.column(from)[at];
                    coefficients.column_mut(j)[i] = old.coefficients.column(from)[at];
                }
            }
        }
        for j in 0..n {
            for (i, (w, s)) in
                covariance.column(j)[..j].iter().zip(correlation.column(j)).enumerate()
            {
                let threshold = problem.threshold(penalty, members[j], members[i]);
                if threshold > 0.0 && threshold < ratio * (w - s).abs() {
                    ratio = threshold / (w - s).abs();
                }
            }
        }
        for j in 0..n {
            shares[j] *= ratio;
            for (w, s) in covariance.column_mut(j).iter_mut().zip(correlation.column(j)) {
                *w = s + ratio * (*w - s);
            }
        }
        let estimate = Estimate::default();
        Ok(Self {
            problem,
            penalty,
            members,
            correlation,
            covariance,
            shift: 0.0,
            coefficients,
            shares,
            estimate,
            logdet: 0.0,
            distance: 0.0,
            sweeps: 0,
        })
    }

    /// How far each entry of column `j` of W may be from S.
    #[inline(always)]
    pub fn thresholds(&self, j: usize, out: &mut [f64]) {
        match self.problem.weights {
            None => out.fill(self.penalty),
            Some(_) => {
                for (entry, &other) in out.iter_mut().zip(&self.members) {
                    *entry = self.problem.threshold(self.penalty, self.members[j], other);
                }
            }
        }
        if self.problem.partial {
            out.iter_mut()
                .zip(&self.shares)
                .for_each(|(entry, share)| *entry *= (share * self.shares[j]).sqrt());
        }
        out[j] = f64::INFINITY;
    }

    #[simd]
    pub fn solve<S: Simd>(&mut self, simd: S, context: Context) -> Result<()> {
        let n = self.members.len();
        if self.problem.rank.is_none() {
            self.make_definite(simd, context)?;
        }
        let (mut single, mut column) = (Single::of(&self.covariance, n)?, Column::new(n)?);
        let tolerance = self.problem.tolerance;
        // A sweep's change, times `gain`, predicts the distance that a certificate would show.
        let (mut previous, mut gain, mut next_polish) = (f64::INFINITY, 4.0, FIRST_POLISH);
        let mut collapse = 0;
        while self.sweeps < MOST_SWEEPS {
            self.sweeps += 1;
            // The regressions set these thresholds, so their errors can feed back and persist.
            if self.problem.partial && self.sweeps == FIRST_ACCURATE {
                column.reduction = 1e-5;
            }
            let inflations: Vec<f64> = self.shares.iter().map(|share| share.recip()).collect();
            let change = self.sweep(simd, context, &inflations, &mut single, &mut column)?;
            collapse =
                if self.sweeps > 1 && self.is_collapsing(&inflations) { collapse + 1 } else { 0 };
            if !change.is_finite() || collapse == LONGEST_COLLAPSE {
                break;
            }
            let forecast = change * (change / previous).min(1.0);
            if self.sweeps > 1 && (gain * forecast <= tolerance || change == 0.0) {
                self.read_estimate()?;
                if self.certify(simd, context)? {
                    return Ok(());
                }
                gain = (self.distance / forecast).min(10.0 * tolerance / forecast);
            }
            // More sweeps are no use once the rounding error of Θ W is above the tolerance.
            let patience = if self.problem.partial { FIRST_ACCURATE - 1 } else { 2 * FIRST_POLISH };
            let trace: f64 = self.shares.iter().map(|share| share.recip()).sum();
            let exhausted = self.sweeps >= patience && f64::EPSILON * trace > tolerance;
            if self.sweeps == next_polish {
                next_polish *= 2;
                // Waiting until the sweeps have cost as much as a polish at most doubles the time.
                let last_chance = exhausted || next_polish > MOST_SWEEPS;
                if (last_chance || self.polish_cost() <= self.sweeps as f64)
                    && self.polish(simd, context)?
                {
                    return Ok(());
                }
            }
            if exhausted {
                break;
            }
            previous = change;
        }
        let remedy = match self.problem.partial {
            true => {
                "the penalty on partial correlations is bounded, so there may be no minimum when \
                 the correlation matrix is nearly singular; raise the penalty, or use \
                 scale='correlation'"
            }
            false => "the problem is nearly singular; raise the penalty or the tolerance",
        };
        Err(Error::NoConvergence(format!(
            "the lasso did not converge at penalty {:e} in {} sweeps: {remedy}",
            self.penalty, self.sweeps
        )))
    }

    /// A rough cost of [`Block::polish`], in sweeps. Its conjugate gradients slow down as the
    /// variance inflations grow, until a direct solve for all the nonzero entries is cheaper.
    fn polish_cost(&self) -> f64 {
        let n = self.members.len();
        let entries = (n + (0..n).map(|j| self.regressors(j)).sum::<usize>() / 2) as f64;
        let inflation = largest(self.shares.iter().map(|share| share.recip()));
        let direct = entries.powi(3) / (n * (n * n + 1000)) as f64;
        direct.min(0.3 * inflation)
    }

    /// The number of nonzero coefficients in the regression of variable `j`.
    fn regressors(&self, j: usize) -> usize {
        self.coefficients.column(j).iter().filter(|&&beta| beta != 0.0).count()
    }

    /// Whether Θ is running off along the null space of S, which a penalty on partial correlations
    /// cannot prevent: more variables than S has rank can each be fitted exactly by their
    /// regressors, and have doubled their Θ_jj since the `inflations` of a sweep ago.
    fn is_collapsing(&self, inflations: &[f64]) -> bool {
        let Problem { partial: true, rank: Some(rank), .. } = *self.problem else { return false };
        let collapses =
            |&j: &usize| self.shares[j] * inflations[j] < 0.5 && self.regressors(j) > rank;
        (0..inflations.len()).filter(collapses).count() > rank
    }

    /// Updates every column once, and returns the size of the change on the scale of Θ.
    #[simd]
    pub fn sweep<S: Simd>(
        &mut self,
        simd: S,
        context: Context,
        inflations: &[f64],
        single: &mut Single,
        column: &mut Column,
    ) -> Result<f64> {
        let (n, mut change) = (self.members.len(), 0.0);
        for j in 0..n {
            if n > 200 || j == n - 1 {
                context.check()?;
            }
            self.thresholds(j, &mut column.thresholds[..n]);
            column.targets[..n].copy_from_slice(self.correlation.column(j));
            column.coefficients[..n].copy_from_slice(self.coefficients.column(j));
            column.solve(simd, context, &self.covariance, single, self.shares[j])?;
            let (coefficients, fitted) = (&column.coefficients[..n], &mut column.fitted[..n]);
            let explained = dot(simd, coefficients, fitted);
            let mut variance = 1.0 + self.shift;
            let mut share = variance - explained;
            if self.problem.partial {
                // Θ_jj also enters the penalty: σ² + σ Σ τ_k σ_k |β_k| = 1 - explained, σ² = 1 /
                // Θ_jj.
                let active =
                    coefficients.iter().zip(&column.thresholds).filter(|pair| *pair.0 != 0.0);
                let pull = active.map(|(beta, threshold)| beta.abs() * threshold).sum::<f64>()
                    / self.shares[j].sqrt();
                share = (0.5 * ((pull * pull + 4.0 * share.max(0.0)).sqrt() - pull)).powi(2);
                variance = explained + share;
            }
            // Where an inexact step would leave W indefinite, a raised variance prevents that.
            let least = 0.25 * self.shares[j];
            if share < least {
                (share, variance) = (least, explained + least);
            }
            (self.shares[j], fitted[j]) = (share, variance);
            self.coefficients.column_mut(j).copy_from_slice(coefficients);
            let moved = &mut column.targets[..n];
            for ((moved, new), old) in
                moved.iter_mut().zip(fitted.iter()).zip(self.covariance.column(j))
            {
                *moved = (new - old) * (new - old);
            }
            change += dot(simd, moved, inflations) / share;
            self.covariance.column_mut(j).copy_from_slice(fitted);
            let (values, stride) = self.covariance.raw();
            for (entry, new) in values[j..].iter_mut().step_by(stride).zip(&*fitted) {
                *entry = *new;
            }
            single.set(j, fitted);
        }
        Ok(change.sqrt())
    }
}
