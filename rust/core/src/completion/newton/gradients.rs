//! Newton steps in `f64`, by preconditioned conjugate gradients.

use super::{Method, Problem, Quad};
use crate::blas::algebra::largest;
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
    /// As [`Method::bend`].
    fn bend(&mut self, _: Context, _step: &[Quad]) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }
    /// Θ `change` Θ, which undoes [`Curvature::sandwich`] on a full graph. False if unsupported.
    fn unsandwich(&mut self, _: Context, _change: &[f64], _out: &mut [f64]) -> Result<bool> {
        Ok(false)
    }
}

pub(super) struct ConjugateGradients<'a> {
    problem: &'a Problem<'a>,
    curvature: &'a mut dyn Curvature,
    /// Σ.
    fitted: Vec<f64>,
    /// The most iterations for one step, and whether running out of them ends the method.
    limit: (usize, bool),
    work: [Vec<f64>; 4],
}

impl<'a> ConjugateGradients<'a> {
    /// With `patience`, it stops at a step that takes more iterations than that.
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
            fitted: vector()?,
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

    /// Adds up the Newton steps of all the nodes and edges, each taken as a graph by itself.
    fn precondition_by_edges(&self, fitted: &[f64], residual: &[f64], out: &mut [f64]) {
        for node in 0..self.nodes {
            out[node] = residual[node] / (fitted[node] * fitted[node]);
        }
        for edge in self.nodes..self.ends.len() {
            let [a, b] = self.ends[edge].map(|end| end as usize);
            let (u, v, c) = (fitted[a], fitted[b], fitted[edge]);
            let (first, second, between) = (residual[a], residual[b], residual[edge]);
            let scale = (u * v - c * c).max(f64::EPSILON).powi(-2);
            out[a] += scale * (v * v * first - 2.0 * v * c * between + c * c * second);
            out[b] += scale * (u * u * second - 2.0 * u * c * between + c * c * first);
            out[edge] = scale * ((u * v + c * c) * between - c * (v * first + u * second));
        }
    }

    /// Σ - S, with the diagonal of S raised by `shift`.
    fn excess(&self, fitted: &[f64], shift: f64) -> impl Iterator<Item = f64> {
        let raised = move |entry| if entry < self.nodes { shift } else { 0.0 };
        (0..fitted.len()).map(move |entry| fitted[entry] - self.targets[entry] - raised(entry))
    }
}

impl Method for ConjugateGradients<'_> {
    fn factorize(&mut self, context: Context, theta: &[Quad]) -> Result<Option<f64>> {
        self.curvature.factorize(context, theta)
    }

    fn bend(&mut self, context: Context, step: &[Quad]) -> Result<Option<Vec<f64>>> {
        self.curvature.bend(context, step)
    }

    fn residual(&mut self, context: Context, shift: f64) -> Result<f64> {
        self.curvature.invert(context, &mut self.fitted)?;
        Ok(largest(self.problem.excess(&self.fitted, shift)))
    }

    fn direction(
        &mut self,
        context: Context,
        shift: f64,
        step: &mut [Quad],
    ) -> Result<Option<f64>> {
        let Self { problem, curvature, fitted, limit: (limit, gives_way), work } = self;
        let [solution, residual, search, image] = work;
        solution.fill(0.0);
        search.fill(0.0);
        residual.iter_mut().zip(problem.excess(fitted, shift)).for_each(|(to, from)| *to = from);
        let size = largest(residual.iter().copied());
        let (mut goal, mut previous, mut decrease) = (0.0, f64::INFINITY, 0.0);
        for iteration in 0..=*limit {
            context.check()?;
            if !curvature.unsandwich(context, residual, image)? {
                problem.precondition_by_edges(fitted, residual, image);
            }
            let energy = problem.inner(residual, image);
            if iteration == 0 {
                goal = energy * size.max((1e-14 / size).powi(2)).min(0.01);
            } else if energy <= goal {
                break;
            } else if iteration == *limit && *gives_way {
                return Ok(None);
            }
            for (entry, image) in search.iter_mut().zip(&*image) {
                *entry = image + energy / previous * *entry;
            }
            curvature.sandwich(context, search, image)?;
            let length = energy / problem.inner(search, image);
            if !(length.is_finite() && length > 0.0) {
                break;
            }
            for (entry, search) in solution.iter_mut().zip(&*search) {
                *entry += length * search;
            }
            for (entry, image) in residual.iter_mut().zip(&*image) {
                *entry -= length * image;
            }
            (previous, decrease) = (energy, decrease + length * energy);
        }
        step.iter_mut().zip(solution.iter()).for_each(|(step, &entry)| *step = entry.into());
        Ok((decrease > 0.0).then_some(decrease))
    }
}
