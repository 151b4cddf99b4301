//! The covariance of a linear map. An operand that serves the whole stack is read only once.

mod by_rows;

use super::require_size;
use crate::blas::inner_products::Products;
use crate::factor::{crossover, require_finite, require_symmetric, symmetrize};
use crate::operation::refuse;
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::stack::{Groups, Options, Outputs, Stack, Tolerance};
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
        true => operation.across_lanes(context, options, outputs),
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
    /// The rough time of one result, in nanoseconds.
    fn cost(&self) -> usize {
        let (k, p) = (self.b.rows, self.b.columns);
        (k * p).saturating_mul(k + p) / 64 + (k * k + p * p) / 4 + 2
    }

    fn across_lanes(&self, context: Context, options: Options, outputs: Outputs<1>) -> Result<()> {
        let (k, p) = (self.b.rows, self.b.columns);
        let lower = |at: usize| ((at / k).max(at % k) * k + (at / k).min(at % k)) as u32;
        let mirrored = collected((0..k * k).map(lower))?;
        let groups = Groups::new(self.b.len(), LANES, self.cost()).on_error(options.on_error);
        with_simd!(simd => groups.run(
            context,
            outputs,
            || Ok(Room {
                b: Operand::new(simd, self.b, false)?,
                cov: Operand::new(simd, self.cov, true)?,
                add: self.add.map(|add| Operand::new(simd, add, true)).transpose()?,
                half: Buffer::zeros(simd, k * p)?,
                result: Buffer::zeros(simd, k * k)?,
            }),
            |room, _, first, [out]| {
                let flags = room.compute(simd, first);
                scatter(simd, &room.result, &mirrored, out);
                Ok(refuse(options, flags, out, k * k))
            },
            |_, _, item, _| self.diagnose(item),
        ))
    }

    fn diagnose(&self, item: usize) -> Result<()> {
        require_finite(self.b, item)?;
        for stack in [self.cov].into_iter().chain(self.add) {
            require_symmetric(stack, item, tolerance_of(stack), 0.0)?;
        }
        Err(self.cov.error(item, Fault::Overflow))
    }
}

/// A group of one operand.
struct Operand<'a, S: Simd> {
    stack: &'a Stack<'a>,
    entries: Buffer<S>,
    /// Room to check symmetry in, if the operand must be symmetric.
    scales: Option<Buffer<S>>,
    flags: Option<Flags>,
    staging: Vec<f64>,
}

impl<'a, S: Simd> Operand<'a, S> {
    fn new(simd: S, stack: &'a Stack<'a>, symmetric: bool) -> Result<Self> {
        let scales = symmetric.then_some(Buffer::zeros(simd, stack.rows)?);
        let entries = Buffer::zeros(simd, stack.rows * stack.columns)?;
        Ok(Self { stack, entries, scales, flags: None, staging: Vec::new() })
    }

    #[inline(always)]
    fn load(&mut self, simd: S, first: usize, flags: &mut Flags) -> &[Lanes<S>] {
        let (stack, zero) = (self.stack, splat(simd, 0.0));
        if self.flags.is_none() || !stack.is_constant() {
            stack.read_lanes(simd, first, &mut self.entries, &mut self.staging);
            self.flags = Some(match &mut self.scales {
                Some(scales) => {
                    symmetrize(&mut self.entries, stack.rows, scales, tolerance_of(stack), zero)
                }
                None => 0,
            });
        }
        *flags |= self.flags.unwrap_or(0);
        &self.entries
    }
}

struct Room<'a, S: Simd> {
    b: Operand<'a, S>,
    cov: Operand<'a, S>,
    add: Option<Operand<'a, S>>,
    half: Buffer<S>,
    /// Only the lower triangle counts.
    result: Buffer<S>,
}

impl<S: Simd> Room<'_, S> {
    /// Finds the results from number `first` on.
    #[simd]
    fn compute(&mut self, simd: S, first: usize) -> Flags {
        let Self { b, cov, add, half, result } = self;
        let (k, p, mut flags) = (b.stack.rows, b.stack.columns, 0);
        let (b, cov) = (b.load(simd, first, &mut flags), cov.load(simd, first, &mut flags));
        Products::new(k, p, p).compute(simd, (b, p), (cov, p), (half, p));
        let lower = Products { lower: true, ..Products::new(k, k, p) };
        lower.compute(simd, (b, p), (half, p), (result, k));
        let add = match add {
            Some(add) => add.load(simd, first, &mut flags),
            None => &[],
        };
        // Only a finite number times zero is zero.
        let mut check = Words::splat(simd, 0);
        for i in 0..k {
            let row = &mut result[i * k..][..=i];
            for (entry, &term) in row.iter_mut().zip(add.get(i * k..).unwrap_or_default()) {
                *entry += term;
            }
            for &entry in &*row {
                check |= (entry * 0.0).to_bits();
            }
        }
        flags | Lanes::from_bits(check).not_finite()
    }
}
