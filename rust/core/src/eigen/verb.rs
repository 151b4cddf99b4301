//! The loop over a stack that every verb shares, and the choice between lanes and one at a time.

use super::decomposition::Solver;
use crate::simd::number::Flags;
use crate::simd::{LANES, Twin, splat, with_simd};
use crate::stack::{Groups, OnError, Outputs, Stack};
use crate::{Context, Result};

/// A verb with `M` results.
pub(crate) trait Verb<const M: usize>: Sync {
    /// One thread's memory.
    type Work<N: Solver>: Send;

    fn work<N: Solver>(&self, zero: N) -> Result<Self::Work<N>>;

    /// Computes the group from matrix number `first` on. Mark it `#[inline(always)]`.
    fn group<N: Solver>(
        &self,
        work: &mut Self::Work<N>,
        context: Context,
        first: usize,
        outs: &mut [&mut [f64]; M],
    ) -> Result<Flags>;

    /// Does a matrix that `group` has just flagged, or names its fault.
    fn recover<N: Solver>(
        &self,
        _work: &mut Self::Work<N>,
        _context: Context,
        _item: usize,
        _outs: [&mut [f64]; M],
    ) -> Result<()> {
        Ok(())
    }
}

/// A group from each of several stacks, row after row and unchecked.
pub(crate) struct Operands<N, const I: usize> {
    pub entries: [Vec<N>; I],
    zero: N,
    staging: Vec<f64>,
}

impl<N: Solver, const I: usize> Operands<N, I> {
    pub fn new(zero: N, stacks: [&Stack; I]) -> Result<Self> {
        let mut entries = [const { Vec::new() }; I];
        for (entries, stack) in entries.iter_mut().zip(stacks) {
            *entries = N::room(zero, stack.rows * stack.columns)?;
        }
        Ok(Self { entries, zero, staging: Vec::new() })
    }

    #[inline(always)]
    pub fn read(&mut self, stacks: [&Stack; I], first: usize) -> &mut [Vec<N>; I] {
        for (entries, stack) in self.entries.iter_mut().zip(stacks) {
            self.zero.read(stack, first, entries, &mut self.staging);
        }
        &mut self.entries
    }
}

/// Whether `count` matrices of `p` rows are decomposed faster across lanes than one by one.
pub(crate) fn suits_lanes(p: usize, count: usize, vectors: bool) -> bool {
    if count == 1 {
        return p <= 11;
    }
    let filling = count as f64 / count.next_multiple_of(LANES).max(1) as f64;
    p as f64 <= 6.0 + filling * if vectors { 66.0 } else { 124.0 }
}

/// Applies `verb` to every matrix of `stack`, across lanes or not.
pub(crate) fn run<const M: usize>(
    context: Context,
    (stack, lanes): (&Stack, bool),
    on_error: OnError,
    verb: &impl Verb<M>,
    outputs: Outputs<M>,
) -> Result<()> {
    fn run_on<N: Solver, const M: usize>(
        zero: N,
        context: Context,
        groups: Groups,
        verb: &impl Verb<M>,
        outputs: Outputs<M>,
    ) -> Result<()> {
        Groups { width: N::WIDTH, ..groups }.run(
            context,
            outputs,
            || verb.work(zero),
            |work, context, first, outs| {
                zero.compiled(
                    #[inline(always)]
                    || verb.group::<N>(work, context, first, outs),
                )
            },
            |work, context, item, outs| verb.recover::<N>(work, context, item, outs),
        )
    }
    let cost = 4 * Groups::cost_of_factorising(stack.rows);
    let groups = Groups { count: stack.len(), width: 1, cost, on_error };
    if stack.rows == 0 {
        outputs.arrays.into_iter().for_each(|array| array.fill(0.0));
        Ok(())
    } else if lanes && stack.rows <= 28 && stack.len() > LANES {
        with_simd!(simd => run_on(Twin([splat(simd, 0.0); 2]), context, groups, verb, outputs))
    } else if lanes {
        with_simd!(simd => run_on(splat(simd, 0.0), context, groups, verb, outputs))
    } else {
        run_on(0.0, context, groups, verb, outputs)
    }
}
