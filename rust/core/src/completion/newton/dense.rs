//! The derivatives of log det Θ from the whole of Σ, for graphs whose triangulation is nearly full.

use super::gradients::Curvature;
use super::{Problem, Quad};
use crate::blas::algebra::{factorize, invert, logdet};
use crate::blas::{Matrix, add_multiple, dot};
use crate::simd::*;
use crate::{Context, Result};

pub(super) struct Dense<'a> {
    problem: &'a Problem<'a>,
    theta: Matrix,
    /// The Cholesky factor, and afterwards scratch.
    work: Matrix,
    covariance: Matrix,
}

impl<'a> Dense<'a> {
    /// The rough time of one [`Curvature::sandwich`] with its share of the rest, in nanoseconds.
    pub fn cost(problem: &Problem) -> f64 {
        let (p, entries) = (problem.nodes as f64, problem.ends.len() as f64);
        2e3 + entries * (20.0 + 0.6 * p) + p * p * (2.0 + 1e-3 * p)
    }

    pub fn new(problem: &'a Problem) -> Result<Self> {
        let square = || Matrix::zeros(problem.nodes, problem.nodes);
        Ok(Self { problem, theta: square()?, work: square()?, covariance: square()? })
    }
}

/// The entries on the graph of `outer` `change` `outer`.
#[simd]
fn sandwich<S: Simd>(
    simd: S,
    context: Context,
    problem: &Problem,
    (outer, half): (&Matrix, &mut Matrix),
    change: &[f64],
    out: &mut [f64],
) -> Result<()> {
    let ends = || problem.ends.iter().map(|ends| ends.map(|end| end as usize)).enumerate();
    half.raw().0.fill(0.0);
    for (entry, [a, b]) in ends() {
        if entry % 4096 == 0 {
            context.check()?;
        }
        add_multiple(simd, half.column_mut(a), change[entry], outer.column(b));
        if a != b {
            add_multiple(simd, half.column_mut(b), change[entry], outer.column(a));
        }
    }
    let mut row = filled(problem.nodes, 0.0)?;
    let mut edges = ends().skip(problem.nodes).peekable();
    for a in 0..problem.nodes {
        context.check()?;
        let (values, stride) = half.raw();
        row.iter_mut().zip(values[a..].iter().step_by(stride)).for_each(|(to, from)| *to = *from);
        out[a] = dot(simd, &row, outer.column(a));
        while let Some((entry, [_, b])) = edges.next_if(|(_, ends)| ends[0] == a) {
            out[entry] = dot(simd, &row, outer.column(b));
        }
    }
    Ok(())
}

impl Curvature for Dense<'_> {
    fn factorize(&mut self, context: Context, theta: &[Quad]) -> Result<Option<f64>> {
        for (&[a, b], entry) in self.problem.ends.iter().zip(theta) {
            self.theta.column_mut(a as usize)[b as usize] = entry.0;
            self.theta.column_mut(b as usize)[a as usize] = entry.0;
        }
        self.work.raw().0.copy_from_slice(self.theta.raw().0);
        Ok(factorize(context, &mut self.work)?.then(|| logdet(&self.work)))
    }

    fn invert(&mut self, context: Context, out: &mut [f64]) -> Result<()> {
        invert(context, &mut self.work, &mut self.covariance)?;
        for (entry, &[a, b]) in out.iter_mut().zip(&self.problem.ends) {
            *entry = self.covariance.column(a as usize)[b as usize];
        }
        Ok(())
    }

    fn sandwich(&mut self, context: Context, change: &[f64], out: &mut [f64]) -> Result<()> {
        with_simd!(simd => sandwich(simd, context, self.problem, (&self.covariance, &mut self.work), change, out))
    }

    fn unsandwich(&mut self, context: Context, change: &[f64], out: &mut [f64]) -> Result<bool> {
        with_simd!(simd => sandwich(simd, context, self.problem, (&self.theta, &mut self.work), change, out))?;
        Ok(true)
    }
}
