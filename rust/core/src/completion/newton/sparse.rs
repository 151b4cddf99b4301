//! The Cholesky factor on a triangulation, the inverse's entries there (Takahashi's equations), and
//! the derivatives of both (Andersen, Dahl and Vandenberghe 2013). Nothing of size p² is formed.

use super::gradients::Curvature;
use super::{Problem, Quad};
use crate::blas::tiles::triangle;
use crate::blas::{add_multiple, dot};
use crate::completion::cholesky::{check_row, cholesky, subtract_outer};
use crate::completion::chordal::logdet;
use crate::completion::fronts::{load, store};
use crate::completion::matrices::multiply_out;
use crate::simd::*;
use crate::{Context, Result};

/// Adds the product of a packed symmetric matrix and `x` to `out`.
#[inline(always)]
fn add_product<S: Simd>(simd: S, front: &[f64], x: &[f64], out: &mut [f64]) {
    for (i, &weight) in x.iter().enumerate() {
        let row = &front[triangle(i)..][..=i];
        add_multiple(simd, out, weight, &row[..i]);
        out[i] += dot(simd, row, x);
    }
}

pub(super) struct Sparse<'a> {
    problem: &'a Problem<'a>,
    pub factor: Vec<f64>,
    pub covariance: Vec<f64>,
    /// The derivative of the factor, and then of the covariance.
    change: Vec<f64>,
    fronts: [Vec<f64>; 2],
    sums: Vec<f64>,
    scratch: Vec<u32>,
}

impl<'a> Sparse<'a> {
    /// The rough time of one [`Curvature::sandwich`], in nanoseconds.
    pub fn cost(problem: &Problem) -> f64 {
        let lower = problem.separators.layout.lower();
        let sizes = (0..problem.nodes).map(|position| lower.range(position).len() as f64);
        sizes.map(|size| 30.0 + 15.0 * size + 0.25 * size * size).sum()
    }

    pub fn new(problem: &'a Problem) -> Result<Self> {
        let layout = problem.separators.layout;
        let matrix = || filled(layout.slot_count(), 0.0);
        let front = || filled(triangle(layout.largest_clique()), 0.0);
        Ok(Self {
            problem,
            factor: matrix()?,
            covariance: matrix()?,
            change: matrix()?,
            fronts: [front()?, front()?],
            sums: filled(layout.largest_clique(), 0.0)?,
            scratch: Vec::new(),
        })
    }

    /// Moves the factor by the first-order effect of a `step` in Θ.
    pub fn nudge(&mut self, context: Context, step: &[Quad]) -> Result<()> {
        self.differentiate(context, step.iter().map(|entry| entry.0))?;
        self.factor.iter_mut().zip(&self.change).for_each(|(entry, change)| *entry += change);
        Ok(())
    }

    /// Sets `change` to that of U, for a `step` in Θ.
    fn differentiate(&mut self, context: Context, step: impl Iterator<Item = f64>) -> Result<()> {
        self.change.fill(0.0);
        for (&slot, entry) in self.problem.slots.iter().zip(step) {
            self.change[slot as usize] = entry;
        }
        with_simd!(simd => self.differentiate_factor(simd, context))
    }

    #[simd]
    fn select_inverse<S: Simd>(&mut self, simd: S, context: Context) -> Result<()> {
        let Self { problem, factor, covariance, fronts: [front, _], scratch, .. } = self;
        let layout = problem.separators.layout;
        for number in 0..layout.clique_count() {
            let clique = layout.clique(number);
            let (first, size) = (clique.separator().len(), clique.members.len());
            load(covariance, problem.separators.slots(number, scratch), &[], front);
            for (i, position) in (first..size).zip(clique.own) {
                check_row(context, position, i)?;
                let (above, row) = front[..triangle(i + 1)].split_at_mut(triangle(i));
                let (u, scale) = (
                    &factor[layout.lower().range(position)][..i],
                    factor[layout.diagonal(position)].recip(),
                );
                row.fill(0.0);
                add_product(simd, above, u, row);
                row.iter_mut().for_each(|entry| *entry *= -scale);
                row[i] = (scale - dot(simd, u, row)) * scale;
            }
            covariance[clique.slots].copy_from_slice(&front[triangle(first)..triangle(size)]);
        }
        Ok(())
    }

    /// Turns a change of Θ into that of U.
    #[simd]
    fn differentiate_factor<S: Simd>(&mut self, simd: S, context: Context) -> Result<()> {
        let Self { problem, factor, change, fronts: [front, _], scratch, .. } = self;
        let layout = problem.separators.layout;
        for number in (0..layout.clique_count()).rev() {
            let (clique, separator) =
                (layout.clique(number), problem.separators.slots(number, scratch));
            load(change, separator, &change[clique.slots.clone()], front);
            for (i, position) in
                (clique.separator().len()..clique.members.len()).zip(clique.own).rev()
            {
                check_row(context, position, i)?;
                let (above, row) = front[..triangle(i + 1)].split_at_mut(triangle(i));
                let u = &factor[layout.lower().range(position)];
                let scale = u[i].recip();
                let along = 0.5 * row[i] * scale;
                row.iter_mut().zip(u).for_each(|(entry, u)| *entry = (*entry - along * u) * scale);
                subtract_outer(simd, above, &row[..i], u);
                subtract_outer(simd, above, &u[..i], row);
            }
            store(front, separator, clique.slots, change);
        }
        Ok(())
    }

    /// Turns a change of U into that of Σ.
    #[simd]
    fn differentiate_inverse<S: Simd>(&mut self, simd: S, context: Context) -> Result<()> {
        let Self { problem, factor, covariance, change, fronts: [front, fixed], sums, scratch } =
            self;
        let layout = problem.separators.layout;
        for number in 0..layout.clique_count() {
            let (clique, separator) =
                (layout.clique(number), problem.separators.slots(number, scratch));
            let (first, size) = (clique.separator().len(), clique.members.len());
            load(change, separator, &change[clique.slots.clone()], front);
            load(covariance, separator, &covariance[clique.slots.clone()], fixed);
            for (i, position) in (first..size).zip(clique.own) {
                check_row(context, position, i)?;
                let (above, row) = front[..triangle(i + 1)].split_at_mut(triangle(i));
                let (u, sums) = (&factor[layout.lower().range(position)], &mut sums[..=i]);
                // The derivative of Σ u = (0, ..., 0, 1 / u_i), solved for the last row of dΣ.
                let scale = u[i].recip();
                sums.fill(0.0);
                add_product(simd, fixed, row, sums);
                add_product(simd, above, &u[..i], sums);
                let last = sums[i] + row[i] * scale * scale;
                row.iter_mut().zip(sums.iter()).for_each(|(entry, sum)| *entry = -sum * scale);
                row[i] = -(last + dot(simd, &u[..i], row)) * scale;
            }
            change[clique.slots].copy_from_slice(&front[triangle(first)..triangle(size)]);
        }
        Ok(())
    }
}

impl Curvature for Sparse<'_> {
    fn factorize(&mut self, context: Context, theta: &[Quad]) -> Result<Option<f64>> {
        let Problem { separators, slots, .. } = self.problem;
        self.factor.fill(0.0);
        slots.iter().zip(theta).for_each(|(&slot, entry)| self.factor[slot as usize] = entry.0);
        let definite = with_simd!(simd => cholesky(simd, context, separators, &mut self.factor))?;
        Ok(definite.then(|| -logdet(separators.layout, &self.factor)))
    }

    fn invert(&mut self, context: Context, out: &mut [f64]) -> Result<()> {
        with_simd!(simd => self.select_inverse(simd, context))?;
        out.iter_mut()
            .zip(&self.problem.slots)
            .for_each(|(entry, &slot)| *entry = self.covariance[slot as usize]);
        Ok(())
    }

    fn bend(&mut self, context: Context, step: &[Quad]) -> Result<Option<Vec<f64>>> {
        self.differentiate(context, step.iter().map(|entry| entry.0))?;
        let mut square = filled(self.change.len(), 0.0)?;
        multiply_out(
            context,
            self.problem.separators,
            &self.change,
            &mut square,
            &mut self.scratch,
        )?;
        Ok(Some(collected(self.problem.slots.iter().map(|&slot| square[slot as usize]))?))
    }

    fn sandwich(&mut self, context: Context, change: &[f64], out: &mut [f64]) -> Result<()> {
        let slots = &self.problem.slots;
        self.differentiate(context, change.iter().map(|entry| -entry))?;
        with_simd!(simd => self.differentiate_inverse(simd, context))?;
        out.iter_mut().zip(slots).for_each(|(entry, &slot)| *entry = self.change[slot as usize]);
        Ok(())
    }
}
