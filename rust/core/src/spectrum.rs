//! Eigenvalues and eigenvectors themselves. Vectors are columns.

use crate::eigen::decomposition::*;
use crate::factor::{Engine, crossover};
use crate::operation::*;
use crate::simd::number::{Flags, Number};
use crate::stack::{Options, Outputs, Stack, Tolerance};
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
    options: Options,
    order: Order,
    simple: usize,
    reference: Option<&'a Stack<'a>>,
    /// How many eigenvectors are wanted.
    vectors: usize,
    /// The work is done in the way that suits this many matrices.
    count: usize,
}

impl<'a> Spectrum<'a> {
    fn new(stack: &'a Stack, options: Options, order: Order) -> Result<Self> {
        let tolerance = Tolerance::new(stack, options.rtol)?;
        Ok(Self {
            stack,
            tolerance,
            options,
            order,
            simple: 0,
            reference: None,
            vectors: 0,
            count: 0,
        })
    }

    /// Runs on the path that suits `count` matrices.
    fn run(mut self, context: Context, count: usize, arrays: [&mut [f64]; 2]) -> Result<()> {
        let p = self.stack.rows;
        self.vectors = arrays[1].len() / arrays[0].len().max(1);
        let outputs = Outputs { arrays, sizes: [p, p * self.vectors] };
        self.count = count;
        run(context, self.stack, self.options, &self, outputs)
    }
}

impl Operation<2> for Spectrum<'_> {
    const METHOD: Method = Method::Eigen;

    type Scratch<N: Solver> = Decomposition<N>;

    fn scratch<N: Solver>(&self, zero: N) -> Result<Decomposition<N>> {
        Decomposition::new(zero, self.stack.rows, self.vectors)
    }

    fn in_lanes(&self, stack: &Stack) -> bool {
        crossover::decomposes_in_lanes(stack.rows, self.count, self.vectors > 0)
    }

    fn finds_vectors(&self) -> bool {
        self.vectors > 0
    }

    fn refuses_flagged(&self) -> bool {
        true
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        _: &mut E,
        Work { scratch: work, context, item: first, .. }: Work<Self::Scratch<E::Number>>,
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
        Number::write(&work.values, values);
        if self.vectors > 0 {
            work.write_vectors(self.vectors, vectors);
        }
        Ok(flags | work.ties(self.simple, self.tolerance))
    }

    fn recover<N: Solver>(
        &self,
        Work { scratch: work, item, .. }: Work<Self::Scratch<N>>,
        _: [&mut [f64]; 2],
    ) -> Result<()> {
        work.require_symmetric(self.stack, item, self.tolerance)?;
        Err(self.stack.error(item, work.fault(item, self.simple, self.tolerance)))
    }
}
