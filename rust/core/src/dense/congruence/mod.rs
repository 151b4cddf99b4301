//! The covariance of a linear map. An operand that serves the whole stack is read only once.

mod by_rows;

use super::require_size;
use crate::factor::{Engine, crossover, require_finite, require_symmetric, symmetrize};
use crate::operation::*;
use crate::simd::filled;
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
    let operation = Congruence { b, cov, add };
    let outputs = Outputs { arrays: [out], sizes: [b.rows * b.rows] };
    match crossover::maps_in_lanes(b) {
        true => run(context, cov, options, &operation, outputs),
        false => operation.one_by_one(context, options, outputs),
    }
}

struct Congruence<'a> {
    b: &'a Stack<'a>,
    cov: &'a Stack<'a>,
    add: Option<&'a Stack<'a>>,
}

fn tolerance_of(stack: &Stack) -> Tolerance {
    Tolerance::of_size(stack.rows, stack.epsilon())
}

impl Congruence<'_> {
    fn diagnose(&self, item: usize) -> Result<()> {
        require_finite(self.b, item)?;
        for stack in [self.cov].into_iter().chain(self.add) {
            require_symmetric(stack, item, tolerance_of(stack), 0.0)?;
        }
        Err(self.cov.error(item, Fault::Overflow))
    }
}

/// A group of one operand.
struct Operand<N> {
    group: Operands<N, 1>,
    /// Room to check symmetry in, and the tolerance, if the operand must be symmetric.
    symmetry: Option<(Vec<N>, Tolerance)>,
    flags: Option<Flags>,
}

impl<N: Solver> Operand<N> {
    fn new(zero: N, stack: &Stack, symmetric: bool) -> Result<Self> {
        let symmetry = symmetric.then_some((filled(stack.rows, zero)?, tolerance_of(stack)));
        Ok(Self { group: Operands::new(zero, [stack])?, symmetry, flags: None })
    }

    #[inline(always)]
    fn load(&mut self, zero: N, stack: &Stack, first: usize, flags: &mut Flags) -> &[N] {
        if self.flags.is_none() || !stack.is_constant() {
            let [entries] = self.group.read([stack], first);
            self.flags = Some(match &mut self.symmetry {
                Some((scales, tolerance)) => {
                    symmetrize(entries, stack.rows, scales, *tolerance, zero)
                }
                None => 0,
            });
        }
        *flags |= self.flags.unwrap_or(0);
        &self.group.entries[0]
    }
}

struct Room<N> {
    b: Operand<N>,
    cov: Operand<N>,
    add: Option<Operand<N>>,
    half: Vec<N>,
    result: Vec<N>,
}

impl Operation<1> for Congruence<'_> {
    const METHOD: Method = Method::ManualCholesky;

    type Scratch<N: Solver> = Room<N>;

    fn scratch<N: Solver>(&self, zero: N) -> Result<Room<N>> {
        let (k, p) = (self.b.rows, self.b.columns);
        Ok(Room {
            b: Operand::new(zero, self.b, false)?,
            cov: Operand::new(zero, self.cov, true)?,
            add: self.add.map(|add| Operand::new(zero, add, true)).transpose()?,
            half: filled(k * p, zero)?,
            result: filled(k * k, zero)?,
        })
    }

    /// The others have gone to [`by_rows`].
    fn in_lanes(&self, _: &Stack) -> bool {
        true
    }

    fn cost(&self, cov: &Stack) -> usize {
        let (k, p) = (self.b.rows, cov.rows);
        (k * p).saturating_mul(k + p) / 64 + (k * k + p * p) / 4 + 2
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
        let Room { b, cov, add, half, result } = room;
        let (k, p, zero, mut flags) = (self.b.rows, self.b.columns, engine.zero(), 0);
        let b = b.load(zero, self.b, item, &mut flags);
        let cov = cov.load(zero, self.cov, item, &mut flags);
        Solver::multiply(context, [k, p, p], (b, false), (cov, false), half)?;
        Solver::symmetric_product(context, [k, p], (half, false), (b, true), result)?;
        if let Some((add, stack)) = add.as_mut().zip(self.add) {
            for (entry, &term) in result.iter_mut().zip(add.load(zero, stack, item, &mut flags)) {
                *entry = *entry + term;
            }
        }
        Number::write(result, out);
        // Only a finite number times zero is zero.
        for i in 0..k {
            let mut check = zero;
            for &entry in &result[i * k..][..=i] {
                check = check + entry * zero;
            }
            flags |= check.not_finite();
        }
        Ok(flags)
    }

    fn recover<N: Solver>(&self, work: Work<Room<N>>, _: [&mut [f64]; 1]) -> Result<()> {
        self.diagnose(work.item)
    }
}
