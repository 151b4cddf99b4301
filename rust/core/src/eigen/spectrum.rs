//! Eigenvalues and eigenvectors themselves. Vectors are columns.

use super::decomposition::*;
use super::verb::*;
use crate::simd::number::Flags;
use crate::stack::{OnError, Options, Outputs, Stack, Tolerance};
use crate::{Context, Result};

/// The eigenvalues of symmetric matrices, ascending.
pub fn eigvalsh(context: Context, a: &Stack, options: Options, values: &mut [f64]) -> Result<()> {
    Spectrum::new(a, options, Order::Ascending)?.run(context, a.len(), [values, &mut []])
}

/// The eigenvalues, ascending, and the eigenvectors.
pub fn eigh(context: Context, a: &Stack, options: Options, outs: [&mut [f64]; 2]) -> Result<()> {
    Spectrum::new(a, options, Order::Ascending)?.run(context, a.len(), outs)
}

/// The eigenvalues, descending, and as many of the eigenvectors as there is room for.
///
/// The first `k` values must not be tied.
pub fn simple_spectrum(
    context: Context,
    a: &Stack,
    k: usize,
    options: Options,
    outs: [&mut [f64]; 2],
) -> Result<()> {
    Spectrum { simple: k, ..Spectrum::new(a, options, Order::Descending)? }.run(
        context,
        a.len(),
        outs,
    )
}

/// The eigenvalues, descending, and eigenvectors that point along the rows of `reference`.
///
/// The stacks must have been broadcast together. The work is done in the way that suits `count`
/// matrices, and a result's bits do not depend on how many there really are.
pub fn aligned_spectrum(
    context: Context,
    [a, reference]: [&Stack; 2],
    count: usize,
    outs: [&mut [f64]; 2],
) -> Result<()> {
    let spectrum = Spectrum::new(a, Options::default(), Order::Descending)?;
    Spectrum { reference: Some(reference), ..spectrum }.run(context, count, outs)
}

struct Spectrum<'a> {
    stack: &'a Stack<'a>,
    tolerance: Tolerance,
    on_error: OnError,
    order: Order,
    simple: usize,
    reference: Option<&'a Stack<'a>>,
    /// How many eigenvectors are wanted.
    vectors: usize,
}

impl<'a> Spectrum<'a> {
    fn new(stack: &'a Stack, Options { on_error, rtol }: Options, order: Order) -> Result<Self> {
        let tolerance = Tolerance::new(stack, rtol)?;
        Ok(Self { stack, tolerance, on_error, order, simple: 0, reference: None, vectors: 0 })
    }

    /// Runs on the path that suits `count` matrices.
    fn run(mut self, context: Context, count: usize, arrays: [&mut [f64]; 2]) -> Result<()> {
        let p = self.stack.rows;
        self.vectors = arrays[1].len() / arrays[0].len().max(1);
        let outputs = Outputs { arrays, sizes: [p, p * self.vectors] };
        run(
            context,
            (self.stack, suits_lanes(p, count, self.vectors > 0)),
            self.on_error,
            &self,
            outputs,
        )
    }
}

impl Verb<2> for Spectrum<'_> {
    type Work<N: Solver> = Decomposition<N>;

    fn work<N: Solver>(&self, zero: N) -> Result<Decomposition<N>> {
        Decomposition::new(zero, self.stack.rows, self.vectors)
    }

    #[inline(always)]
    fn group<N: Solver>(
        &self,
        work: &mut Decomposition<N>,
        context: Context,
        first: usize,
        [values, vectors]: &mut [&mut [f64]; 2],
    ) -> Result<Flags> {
        let flags = work.load(context, (self.stack, first), self.tolerance)?
            | work.solve(context, self.order)?;
        if let Some(reference) = self.reference {
            work.read(reference, first);
            let reference = std::mem::take(&mut work.entries);
            work.align(&reference);
            work.entries = reference;
        }
        N::write(&work.values, values);
        if self.vectors > 0 {
            work.write_vectors(self.vectors, vectors);
        }
        Ok(flags | work.ties(self.simple, self.tolerance))
    }

    fn recover<N: Solver>(
        &self,
        work: &mut Decomposition<N>,
        _: Context,
        item: usize,
        _: [&mut [f64]; 2],
    ) -> Result<()> {
        work.require_symmetric(self.stack, item, self.tolerance)?;
        Err(self.stack.error(item, work.fault(item, self.simple, self.tolerance)))
    }
}
