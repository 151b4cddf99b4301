//! The exponential of a symmetric matrix.

use crate::eigen::decomposition::*;
use crate::factor::Engine;
use crate::operation::*;
use crate::simd::number::{Flags, Number};
use crate::stack::{Options, Outputs, Stack};
use crate::{Context, Fault, Result};

/// Σ exp(λ) u uᵀ over the eigenpairs of symmetric matrices.
pub fn exp(context: Context, a: &Stack, options: Options, out: &mut [f64]) -> Result<()> {
    run(context, a, options, &Exponential(a), Outputs { arrays: [out], sizes: [a.rows * a.rows] })
}

struct Exponential<'a>(&'a Stack<'a>);

impl Operation<1> for Exponential<'_> {
    const METHOD: Method = Method::Eigen;

    type Scratch<N: Solver> = Decomposition<N>;

    fn scratch<N: Solver>(&self, zero: N) -> Result<Decomposition<N>> {
        Decomposition::new(zero, self.0.rows, self.0.rows)
    }

    fn refuses_flagged(&self) -> bool {
        true
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        _: &mut E,
        Work { scratch: work, context, tolerance, item, .. }: Work<Self::Scratch<E::Number>>,
        [out]: &mut [&mut [f64]; 1],
    ) -> Result<Flags> {
        let p = work.p;
        let mut flags = work.load(context, (self.0, item), tolerance)?
            | work.solve(context, Order::Descending)?;
        for (vector, &value) in work.vectors.chunks_exact_mut(p).zip(&work.values) {
            scale(vector, (value * 0.5).map(f64::exp));
        }
        Solver::gram(context, [p, p], (&work.vectors, true), &mut work.entries)?;
        for i in 0..p {
            flags |= work.entries[i * p + i].not_finite();
        }
        Number::write(&work.entries, out);
        Ok(flags)
    }

    fn recover<N: Solver>(&self, work: Work<Self::Scratch<N>>, _: [&mut [f64]; 1]) -> Result<()> {
        work.scratch.require_symmetric(self.0, work.item, work.tolerance)?;
        Err(self.0.error(work.item, Fault::Overflow))
    }
}
