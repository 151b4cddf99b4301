//! The generalised eigenproblem A v = λ B v, for symmetric A and positive definite B.

use super::require_size;
use crate::eigen::decomposition::*;
use crate::factor::{Engine, Goal, Partition, factorize};
use crate::operation::*;
use crate::simd::number::{Flags, Number};
use crate::stack::{Options, Outputs, Stack, Tolerance};
use crate::{Context, Fault, Result};

/// The eigenvalues, ascending, and unless there is no room for them the vectors, as columns with
/// Vᵀ `b` V = I. The stacks must have been broadcast together.
pub fn generalized_eigh(
    context: Context,
    [a, b]: [&Stack; 2],
    options: Options,
    arrays: [&mut [f64]; 2],
) -> Result<()> {
    require_size(b, a.rows, a)?;
    let (p, vectors) = (a.rows, if arrays[1].is_empty() { 0 } else { a.rows });
    let tolerance_of_a = Tolerance::new(a, None)?;
    let operation = Generalized { a, b, whole: Partition::whole(p), tolerance_of_a, vectors };
    run(context, b, options, &operation, Outputs { arrays, sizes: [p, p * vectors] })
}

struct Generalized<'a> {
    a: &'a Stack<'a>,
    b: &'a Stack<'a>,
    whole: Partition,
    tolerance_of_a: Tolerance,
    /// How many eigenvectors are wanted: none or all.
    vectors: usize,
}

struct Room<N> {
    work: Decomposition<N>,
    /// L⁻¹, where B = L Lᵀ.
    whitener: Vec<N>,
    /// Which B are not definite, once a group of them has been factorised.
    failed: Option<Flags>,
    spare: Vec<N>,
}

impl Operation<2> for Generalized<'_> {
    const METHOD: Method = Method::Eigen;

    type Scratch<N: Solver> = Room<N>;

    fn scratch<N: Solver>(&self, zero: N) -> Result<Room<N>> {
        let p = self.a.rows;
        let work = Decomposition::new(zero, p, self.vectors)?;
        let (whitener, spare) = (N::room(zero, p * p)?, N::room(zero, p * p)?);
        Ok(Room { work, whitener, failed: None, spare })
    }

    fn partition(&self) -> &Partition {
        &self.whole
    }

    fn refuses_flagged(&self) -> bool {
        true
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        engine: &mut E,
        Work { scratch, context, tolerance, item, .. }: Work<Room<E::Number>>,
        [values, vectors]: &mut [&mut [f64]; 2],
    ) -> Result<Flags> {
        let Room { work, whitener, failed, spare } = scratch;
        let (p, zero) = (work.p, work.zero);
        if failed.is_none() || !self.b.is_constant() {
            let flags = engine.load(context, self.b, item)?;
            *failed = Some(flags | factorize(engine, context, tolerance)?);
            whitener.fill(zero);
            for i in 0..p {
                whitener[i * p + i] = zero + 1.0;
            }
            engine.solve(context, Goal::Whitened, whitener)?;
        }
        let mut flags = failed.unwrap_or(0);
        flags |= work.load(context, (self.a, item), self.tolerance_of_a)?;
        Solver::multiply(context, [p; 3], (whitener, false), (&work.entries, false), spare)?;
        let whitened = &mut work.entries;
        Solver::symmetric_product(context, [p, p], (spare, false), (whitener, true), whitened)?;
        flags |= work.solve(context, Order::Ascending)?;
        Number::write(&work.values, values);
        if self.vectors > 0 {
            Solver::multiply(context, [p; 3], (&work.vectors, false), (whitener, false), spare)?;
            for vector in spare.chunks_exact_mut(p) {
                orient(vector, 1, leading_entry(vector, 1));
            }
            Solver::write_columns(spare, p, &mut work.entries, vectors);
        }
        Ok(flags)
    }

    fn recover<N: Solver>(&self, work: Work<Room<N>>, _: [&mut [f64]; 2]) -> Result<()> {
        let Work { scratch: room, careful, context, item, .. } = work;
        room.work.require_symmetric(self.a, item, self.tolerance_of_a)?;
        Err(match room.failed.unwrap_or(0) >> (item % N::WIDTH) & 1 {
            0 => self.a.error(item, Fault::Overflow),
            _ => careful.diagnose(context, item),
        })
    }
}
