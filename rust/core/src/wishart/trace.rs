//! The two numbers through which Wishart densities depend on their matrix.

use crate::error::require;
use crate::factor::{Engine, Partition, factorize, log_pivots};
use crate::operation::*;

use crate::simd::number::{Flags, Number};
use crate::stack::{OnError, Options, Outputs, Stack};
use crate::{Context, Error, Fault, Result};

/// log det X, and tr(W X) or tr(W X⁻¹), for stacks that have been broadcast together.
pub struct LogdetAndTrace<'a> {
    /// The matrices X.
    pub matrices: &'a Stack<'a>,
    /// The symmetric matrices W.
    pub weights: &'a Stack<'a>,
    /// Whether the trace is taken with the inverse.
    pub inverse: bool,
    /// Whether a singular matrix counts as indefinite, and not as an error.
    pub singular: bool,
}

impl LogdetAndTrace<'_> {
    /// Fills both results. An indefinite matrix gets 0 and infinity, so that its density vanishes.
    pub fn run(&self, context: Context, options: Options, outs: [&mut [f64]; 2]) -> Result<()> {
        let p = self.weights.rows;
        require!(self.matrices.rows == p, "x must have shape (..., {p}, {p})");
        let options = Options { on_error: OnError::Raise, ..options };
        let outputs = Outputs { arrays: outs, sizes: [1, 1] };
        run(context, self.matrices, options, &(self, Partition::whole(p)), outputs)
    }
}

impl Operation<2> for (&LogdetAndTrace<'_>, Partition) {
    /// The weights, and whether they are constant and already read.
    type Scratch<N: Solver> = (Operands<N, 1>, bool);

    fn scratch<N: Solver>(&self, zero: N) -> Result<Self::Scratch<N>> {
        Ok((Operands::new(zero, [self.0.weights])?, false))
    }

    fn partition(&self) -> &Partition {
        &self.1
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        engine: &mut E,
        work: Work<Self::Scratch<E::Number>>,
        [logdets, traces]: &mut [&mut [f64]; 2],
    ) -> Result<Flags> {
        let Work { context, tolerance, item, scratch: (operands, known), .. } = work;
        let LogdetAndTrace { weights, inverse, .. } = *self.0;
        if !std::mem::replace(known, weights.is_constant()) {
            operands.read([weights], item);
        }
        let [weights] = &operands.entries;
        let mut trace = if inverse { engine.zero() } else { trace_with(engine, weights) };
        let flags = factorize(engine, context, tolerance)?;
        Number::write(&[log_pivots(engine)], logdets);
        if inverse {
            // Inverting is a third of the work of solving for every column of the weights.
            engine.invert(context, 0)?;
            engine.settle(context)?;
            trace = trace_with(engine, weights);
        }
        Number::write(&[trace], traces);
        Ok(flags | trace.not_finite())
    }

    fn recover<N: Solver>(
        &self,
        work: Work<Self::Scratch<N>>,
        [logdet, trace]: [&mut [f64]; 2],
    ) -> Result<()> {
        match work.careful.diagnose(work.context, work.item) {
            Error::Matrix { fault: Fault::Indefinite { .. }, .. } => {}
            Error::Matrix { fault: Fault::Singular { .. }, .. } if self.0.singular => {}
            error => return Err(error),
        }
        (logdet[0], trace[0]) = (0.0, f64::INFINITY);
        Ok(())
    }
}

/// The trace of the product of the engine's matrices, as they are now, with `weights`.
#[inline(always)]
pub(crate) fn trace_with<E: Engine>(engine: &E, weights: &[E::Number]) -> E::Number {
    let (p, mut total) = (engine.size(), engine.zero());
    for (j, column) in weights.chunks_exact(p).enumerate() {
        let mut below = engine.zero();
        for i in j + 1..p {
            below = below.plus_product(engine.entry(i, j), column[i]);
        }
        total = total + (below + below).plus_product(engine.diagonal(j), column[j]);
    }
    total
}
