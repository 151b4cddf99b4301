//! Newton steps in `f64`, by preconditioned conjugate gradients.

use super::{Method, Problem, Quad};
use crate::graph::vector::largest;
use crate::simd::filled;
use crate::{Context, Result};

/// The derivatives of log det Θ, as matrices on the graph.
pub(super) trait Curvature {
    /// As [`Method::factorize`].
    fn factorize(&mut self, context: Context, theta: &[Quad]) -> Result<Option<f64>>;
    /// Σ = Θ⁻¹.
    fn invert(&mut self, context: Context, out: &mut [f64]) -> Result<()>;
    /// Σ `change` Σ.
    fn sandwich(&mut self, context: Context, change: &[f64], out: &mut [f64]) -> Result<()>;
    /// Θ `change` Θ, which undoes [`Curvature::sandwich`] on a full graph. False if not on offer.
    fn unsandwich(&mut self, _: Context, _change: &[f64], _out: &mut [f64]) -> Result<bool> {
        Ok(false)
    }
}

pub(super) struct ConjugateGradients<'a> {
    problem: &'a Problem<'a>,
    curvature: &'a mut dyn Curvature,
    /// Σ - S.
    excess: Vec<f64>,
    /// The most iterations for one step, and whether running out of them ends the method.
    limit: (usize, bool),
    work: [Vec<f64>; 4],
}

impl<'a> ConjugateGradients<'a> {
    /// With `patience`, it gives way at a step that takes more iterations than that.
    pub fn new(
        problem: &'a Problem,
        curvature: &'a mut dyn Curvature,
        patience: Option<usize>,
    ) -> Result<Self> {
        let limit = (patience.unwrap_or(5000), patience.is_some());
        let vector = || filled(problem.ends.len(), 0.0);
        Ok(Self {
            problem,
            curvature,
            excess: vector()?,
            limit,
            work: [vector()?, vector()?, vector()?, vector()?],
        })
    }
}

impl Problem<'_> {
    /// tr(A B).
    fn inner(&self, a: &[f64], b: &[f64]) -> f64 {
        let sum = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        sum(&a[..self.nodes], b) + 2.0 * sum(&a[self.nodes..], &b[self.nodes..])
    }

    /// Adds up the Newton steps of all the edges, each taken as a graph by itself.
    fn precondition_by_edges(&self, residual: &[f64], out: &mut [f64]) {
        out[..self.nodes].copy_from_slice(&residual[..self.nodes]);
        for edge in self.nodes..self.ends.len() {
            let ([a, b], r) = (self.ends[edge].map(|end| end as usize), self.targets[edge]);
            let (first, second, between) = (residual[a], residual[b], residual[edge]);
            let scale = (1.0 - r * r).powi(-2);
            out[a] += scale * (first - 2.0 * r * between + r * r * second);
            out[b] += scale * (second - 2.0 * r * between + r * r * first);
            out[edge] = scale * ((1.0 + r * r) * between - r * (first + second));
        }
    }
}

impl Method for ConjugateGradients<'_> {
    fn factorize(&mut self, context: Context, theta: &[Quad]) -> Result<Option<f64>> {
        self.curvature.factorize(context, theta)
    }

    fn residual(&mut self, context: Context, shift: f64) -> Result<f64> {
        self.curvature.invert(context, &mut self.excess)?;
        self.excess
            .iter_mut()
            .zip(&self.problem.targets)
            .for_each(|(entry, target)| *entry -= target);
        self.excess[..self.problem.nodes].iter_mut().for_each(|entry| *entry -= shift);
        Ok(largest(self.excess.iter().copied()))
    }

    fn direction(&mut self, context: Context, _: f64, step: &mut [Quad]) -> Result<Option<f64>> {
        let Self { problem, curvature, excess, limit: (limit, gives_way), work } = self;
        let [solution, residual, search, image] = work;
        solution.fill(0.0);
        search.fill(0.0);
        residual.copy_from_slice(excess);
        let size = largest(excess.iter().copied());
        let (mut goal, mut previous, mut decrease) = (0.0, f64::INFINITY, 0.0);
        for iteration in 0..=*limit {
            context.check()?;
            if !curvature.unsandwich(context, residual, image)? {
                problem.precondition_by_edges(residual, image);
            }
            let energy = problem.inner(residual, image);
            if iteration == 0 {
                goal = energy * size.max((1e-14 / size).powi(2)).min(0.01);
            } else if energy <= goal {
                break;
            } else if iteration == *limit && *gives_way {
                return Ok(None);
            }
            search
                .iter_mut()
                .zip(image.iter())
                .for_each(|(entry, image)| *entry = image + energy / previous * *entry);
            curvature.sandwich(context, search, image)?;
            let length = energy / problem.inner(search, image);
            if !(length.is_finite() && length > 0.0) {
                break;
            }
            solution
                .iter_mut()
                .zip(search.iter())
                .for_each(|(entry, search)| *entry += length * search);
            residual
                .iter_mut()
                .zip(image.iter())
                .for_each(|(entry, image)| *entry -= length * image);
            (previous, decrease) = (energy, decrease + length * energy);
        }
        step.iter_mut().zip(solution.iter()).for_each(|(step, &entry)| *step = entry.into());
        Ok((decrease > 0.0).then_some(decrease))
    }
}
