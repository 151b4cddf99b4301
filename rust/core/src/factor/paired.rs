//! The engine for sixteen small matrices, so that a verb can factorise and decompose in one pass.

use super::engine::{Engine, Goal};
use super::tiled::Tiled;
use crate::simd::number::Flags;
use crate::simd::*;
use crate::stack::Stack;
use crate::{Context, Result};

/// Two [`Tiled`] engines that take the same steps, each on one half of a [`Twin`].
pub struct Paired<S: Simd> {
    halves: [Tiled<S>; 2],
    /// One half's right-hand sides.
    sides: Vec<Lanes<S>>,
}

impl<S: Simd> Paired<S> {
    /// Both halves must have the same partition and windows.
    pub fn new(halves: [Tiled<S>; 2]) -> Self {
        Self { halves, sides: Vec::new() }
    }

    /// The two halves' shares of the results for `window`.
    fn split<'a>(&self, window: usize, out: &'a mut [f64]) -> [&'a mut [f64]; 2] {
        out.split_at_mut(out.len().min(LANES * self.halves[0].window_len(window))).into()
    }
}

/// Methods that read one number from each half.
macro_rules! numbers {
    ($($method:ident($($index:ident),*)),*) => {$(
        #[inline(always)]
        fn $method(&self $(, $index: usize)*) -> Twin<S> {
            Twin([self.halves[0].$method($($index),*), self.halves[1].$method($($index),*)])
        }
    )*};
}

impl<S: Simd> Engine for Paired<S> {
    type Number = Twin<S>;

    numbers!(zero(), variance(i), diagonal(i), entry(i, j), pivot(i));

    fn size(&self) -> usize {
        self.halves[0].size()
    }

    #[inline(always)]
    fn load(&mut self, context: Context, stack: &Stack, first: usize) -> Result<Flags> {
        let [a, b] = &mut self.halves;
        Ok(a.load(context, stack, first)? | b.load(context, stack, first + LANES)? << LANES)
    }

    #[inline(always)]
    fn eliminate(&mut self, context: Context, count: usize) -> Result<Flags> {
        let [a, b] = &mut self.halves;
        Ok(a.eliminate(context, count)? | b.eliminate(context, count)? << LANES)
    }

    #[inline(always)]
    fn find_dependent(&mut self, context: Context, Twin(share): Twin<S>) -> Result<Flags> {
        let [a, b] = &mut self.halves;
        Ok(a.find_dependent(context, share[0])? | b.find_dependent(context, share[1])? << LANES)
    }

    #[inline(always)]
    fn solve(&mut self, context: Context, goal: Goal, sides: &mut [Twin<S>]) -> Result<()> {
        for (half, engine) in self.halves.iter_mut().enumerate() {
            self.sides.clear();
            self.sides.extend(sides.iter().map(|twin| twin.0[half]));
            engine.solve(context, goal, &mut self.sides)?;
            sides.iter_mut().zip(&self.sides).for_each(|(twin, &lanes)| twin.0[half] = lanes);
        }
        Ok(())
    }

    #[inline(always)]
    fn make_cholesky(&mut self) {
        self.halves[0].make_cholesky();
        self.halves[1].make_cholesky();
    }

    #[inline(always)]
    fn invert(&mut self, context: Context, from: usize) -> Result<()> {
        self.halves[0].invert(context, from)?;
        self.halves[1].invert(context, from)
    }

    #[inline(always)]
    fn regress(&mut self, context: Context) -> Result<()> {
        self.halves[0].regress(context)?;
        self.halves[1].regress(context)
    }

    #[inline(always)]
    fn standardize(&mut self, context: Context, how: (f64, f64), out: &mut [f64]) -> Result<Flags> {
        let ([front, back], [a, b]) = (self.split(0, out), &mut self.halves);
        Ok(a.standardize(context, how, front)? | b.standardize(context, how, back)? << LANES)
    }

    #[inline(always)]
    fn store(&mut self, context: Context, window: usize, out: &mut [f64]) -> Result<()> {
        let [front, back] = self.split(window, out);
        self.halves[0].store(context, window, front)?;
        self.halves[1].store(context, window, back)
    }
}
