//! The covariance of a linear map.

use super::require_size;
use crate::eigen::decomposition::Decomposition;
use crate::factor::{Engine, crossover, require_finite};
use crate::operation::*;
use crate::simd::number::{Flags, Number};
use crate::stack::{Options, Outputs, Stack, Tolerance};
use crate::{Context, Fault, Result};

/// `b` `cov` `b`ᵀ + `add`, exactly symmetric. The stacks must have been broadcast together.
pub fn congruence(
    context: Context,
    [b, cov]: [&Stack; 2],
    add: Option<&Stack>,
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    require_size(cov, b.columns, b)?;
    add.map_or(Ok(()), |add| require_size(add, b.rows, b))?;
    if out.is_empty() {
        return Ok(());
    }
    let outputs = Outputs { arrays: [out], sizes: [b.rows * b.rows] };
    run(context, cov, options, &Congruence { b, cov, add }, outputs)
}

struct Congruence<'a> {
    b: &'a Stack<'a>,
    cov: &'a Stack<'a>,
    add: Option<&'a Stack<'a>>,
}

/// A group of a symmetric operand. One matrix that serves the whole stack is read only once.
struct Symmetric<N> {
    group: Decomposition<N>,
    flags: Option<Flags>,
}

impl<N: Solver> Symmetric<N> {
    fn new(zero: N, p: usize) -> Result<Self> {
        Ok(Self { group: Decomposition::new(zero, p, 0)?, flags: None })
    }

    #[inline(always)]
    fn load(&mut self, context: Context, stack: &Stack, first: usize) -> Result<Flags> {
        if stack.rows > 0 && (self.flags.is_none() || !stack.is_constant()) {
            let tolerance = Tolerance::of_size(stack.rows, stack.epsilon());
            self.flags = Some(self.group.load(context, (stack, first), tolerance)?);
        }
        Ok(self.flags.unwrap_or(0))
    }

    fn require_symmetric(&self, stack: &Stack, item: usize) -> Result<()> {
        self.group.require_symmetric(stack, item, Tolerance::of_size(stack.rows, stack.epsilon()))
    }
}

struct Room<N> {
    b: Operands<N, 1>,
    has_b: bool,
    cov: Symmetric<N>,
    add: Symmetric<N>,
    half: Vec<N>,
    result: Vec<N>,
}

impl Operation<1> for Congruence<'_> {
    const METHOD: Method = Method::ManualCholesky;

    type Scratch<N: Solver> = Room<N>;

    fn scratch<N: Solver>(&self, zero: N) -> Result<Room<N>> {
        let (k, p) = (self.b.rows, self.b.columns);
        Ok(Room {
            b: Operands::new(zero, [self.b])?,
            has_b: false,
            cov: Symmetric::new(zero, p)?,
            add: Symmetric::new(zero, self.add.map_or(0, |add| add.rows))?,
            half: N::room(zero, k * p)?,
            result: N::room(zero, k * k)?,
        })
    }

    fn in_lanes(&self, cov: &Stack) -> bool {
        crossover::multiplies_in_lanes(self.b.rows.max(cov.rows), cov.len())
    }

    fn cost(&self, cov: &Stack) -> usize {
        let (k, p) = (self.b.rows, cov.rows);
        (k * p).saturating_mul(k + p) / 32 + k * k + p * p + 2
    }

    fn refuses_flagged(&self) -> bool {
        true
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        engine: &mut E,
        Work { context, item, scratch: room, .. }: Work<Room<E::Number>>,
        [out]: &mut [&mut [f64]; 1],
    ) -> Result<Flags> {
        let (k, p, zero) = (self.b.rows, self.b.columns, engine.zero());
        if !(room.has_b && self.b.is_constant()) {
            room.b.read([self.b], item);
            room.has_b = true;
        }
        let mut flags = room.cov.load(context, self.cov, item)?;
        let (b, cov) = (&room.b.entries[0], &room.cov.group.entries);
        Solver::multiply(context, [k, p, p], (b, false), (cov, false), &mut room.half)?;
        let (half, result) = (&room.half, &mut room.result);
        Solver::symmetric_product(context, [k, p], (half, false), (b, true), result)?;
        if let Some(add) = self.add {
            flags |= room.add.load(context, add, item)?;
            for (entry, &term) in result.iter_mut().zip(&room.add.group.entries) {
                *entry = *entry + term;
            }
        }
        Number::write(result, out);
        // Only a finite number times zero is zero.
        for (i, row) in result.chunks_exact(k).enumerate() {
            let mut check = zero;
            for &entry in &row[..=i] {
                check = check + entry * zero;
            }
            flags |= check.not_finite();
        }
        Ok(flags)
    }

    fn recover<N: Solver>(&self, work: Work<Room<N>>, _: [&mut [f64]; 1]) -> Result<()> {
        let Work { item, scratch: room, .. } = work;
        require_finite(self.b, item)?;
        room.cov.require_symmetric(self.cov, item)?;
        self.add.map_or(Ok(()), |add| room.add.require_symmetric(add, item))?;
        Err(self.cov.error(item, Fault::Overflow))
    }
}
