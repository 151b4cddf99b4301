//! Linear systems and quadratic forms. A matrix that many right-hand sides share is reused.

mod panels;

use panels::Sharing;

use crate::error::{require, shape_text};
use crate::factor::{Engine, Goal, Partition, Semidefinite, crossover, factorize, require_finite};
use crate::operation::*;
use crate::simd::LANES;
use crate::simd::number::{Flags, Number};
use crate::stack::{Groups, Options, Outputs, Stack, Tolerance};
use crate::{Context, Error, Fault, Result};

/// `cov`⁻¹ `sides`, for vectors or matrices. The stacks must have been broadcast together.
pub fn solve(
    context: Context,
    cov: &Stack,
    sides: &Stack,
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    System::new(cov, sides, options, false)?.run(context, out)
}

/// xᵀ `cov`⁻¹ x, for vectors x. The stacks must have been broadcast together.
pub fn squared_mahalanobis(
    context: Context,
    cov: &Stack,
    points: &Stack,
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    System::new(cov, points, options, true)?.run(context, out)
}

/// Fails unless `other` has a row for each variable of `matrices`.
pub(super) fn require_rows(matrices: &Stack, other: &Stack) -> Result<()> {
    require!(
        other.rows == matrices.rows,
        "{} must have shape (..., {}{}) to match {} of shape {}, but has shape {}{}",
        other.name(),
        matrices.rows,
        if other.item_axes() == 2 { ", k" } else { "" },
        matrices.name(),
        shape_text(matrices.shape()),
        shape_text(other.shape()),
        if other.name() == "x" && other.batch().last() == Some(&matrices.rows) {
            "; its points are rows, so transpose it, or solve for columns with solve_matrix"
        } else {
            ""
        }
    );
    Ok(())
}

struct System<'a> {
    cov: &'a Stack<'a>,
    sides: &'a Stack<'a>,
    partition: Partition,
    tolerance: Tolerance,
    options: Options,
    distance: bool,
    /// The numbers in one result.
    size: usize,
}

impl<'a> System<'a> {
    fn new(cov: &'a Stack, sides: &'a Stack, options: Options, distance: bool) -> Result<Self> {
        require_rows(cov, sides)?;
        Ok(Self {
            cov,
            sides,
            partition: Partition::whole(cov.rows),
            tolerance: Tolerance::new(cov, options.rtol)?,
            options,
            distance,
            size: if distance { 1 } else { sides.rows * sides.columns },
        })
    }

    fn run(&self, context: Context, out: &mut [f64]) -> Result<()> {
        if self.cov.is_empty() {
            return Ok(());
        }
        let (sharing, columns) = (Sharing::of(self.cov), self.sides.columns);
        if !crossover::solves_in_lanes(self.cov, columns, sharing.count, sharing.is_consecutive()) {
            return self.matrix_by_matrix(context, &sharing, out);
        }
        run(context, self.cov, self.options, self, Outputs { arrays: [out], sizes: [self.size] })
    }

    fn diagnose(&self, context: Context, item: usize) -> Error {
        let mut careful = Semidefinite::new(self.cov, self.tolerance);
        match careful.analyze(context, item, &self.partition) {
            Ok(rank) if rank == self.cov.rows => {}
            _ => return careful.diagnose(context, item),
        }
        let overflow = || self.cov.error(item, Fault::Overflow);
        require_finite(self.sides, item).err().unwrap_or_else(overflow)
    }
}

impl Operation<1> for System<'_> {
    const METHOD: Method = Method::ManualCholesky;

    /// The right-hand sides; where the factorised matrices lie in memory, and their flags.
    type Scratch<N: Solver> = (Operands<N, 1>, Option<([usize; LANES], Flags)>);

    fn scratch<N: Solver>(&self, zero: N) -> Result<Self::Scratch<N>> {
        Ok((Operands::new(zero, [self.sides])?, None))
    }

    fn partition(&self) -> &Partition {
        &self.partition
    }

    /// The other systems have gone to [`panels`].
    fn in_lanes(&self, _: &Stack) -> bool {
        true
    }

    fn cost(&self, cov: &Stack) -> usize {
        let factorising = if cov.is_constant() { 2 } else { Groups::cost_of_factorising(cov.rows) };
        factorising + cov.rows * (cov.rows + 16) * self.sides.columns / 32
    }

    fn refuses_flagged(&self) -> bool {
        true
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        engine: &mut E,
        work: Work<Self::Scratch<E::Number>>,
        [out]: &mut [&mut [f64]; 1],
    ) -> Result<Flags> {
        let Work { context, tolerance, item, scratch: (operands, factorized), .. } = work;
        let (p, last) = (self.cov.rows, self.cov.len() - 1);
        let places = std::array::from_fn(|lane| self.cov.start_of(last.min(item + lane)));
        let mut flags = match *factorized {
            Some((known, flags)) if known == places => flags,
            _ => engine.load(context, self.cov, item)? | factorize(engine, context, tolerance)?,
        };
        *factorized = Some((places, flags));
        let [sides] = operands.read([self.sides], item);
        engine.solve(
            context,
            if self.distance { Goal::Distance } else { Goal::Solution },
            sides,
        )?;
        let results = if p == 0 { &[engine.zero()] } else { &sides[..] };
        for entry in &results[..self.size] {
            flags |= entry.not_finite();
        }
        Number::write(&results[..self.size], out);
        Ok(flags)
    }

    fn recover<N: Solver>(&self, work: Work<Self::Scratch<N>>, _: [&mut [f64]; 1]) -> Result<()> {
        Err(self.diagnose(work.context, work.item))
    }
}
