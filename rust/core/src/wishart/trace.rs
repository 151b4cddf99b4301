//! The two numbers through which Wishart densities depend on their matrix.

use crate::error::require;
use crate::factor::{Engine, Partition, Semidefinite, factorize, log_pivots, with_engine};
use crate::simd::filled;
use crate::simd::number::Number;
use crate::stack::{Groups, OnError, Options, Outputs, Stack, Tolerance};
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
        let (p, tolerance) = (self.weights.rows, Tolerance::new(self.matrices, options.rtol)?);
        require!(self.matrices.rows == p, "x must have shape (..., {p}, {p})");
        let (partition, outputs) = (Partition::whole(p), Outputs { arrays: outs, sizes: [1, 1] });
        with_engine!(self.matrices.len(), &partition, &[], tolerance, engine => {
            self.on(context, tolerance, outputs, engine)
        })
    }

    fn on<E: Engine + Send>(
        &self,
        context: Context,
        tolerance: Tolerance,
        outputs: Outputs<2>,
        engine: impl Fn() -> Result<E> + Sync,
    ) -> Result<()> {
        let (p, count) = (self.matrices.rows, self.matrices.len());
        let (cost, on_error) = (Groups::cost_of_factorising(p), OnError::Raise);
        let init = || {
            let engine = engine()?;
            let (mut weights, mut staging) = (filled(p * p, engine.zero())?, Vec::new());
            engine.zero().read(self.weights, 0, &mut weights, &mut staging);
            Ok((engine, weights, staging))
        };
        Groups { count, width: E::Number::WIDTH, cost, on_error }.run(
            context,
            outputs,
            init,
            |(engine, weights, staging), context, first, [logdets, traces]| {
                engine.zero().compiled(
                    #[inline(always)]
                    || {
                        if !self.weights.is_constant() {
                            engine.zero().read(self.weights, first, weights, staging);
                        }
                        let mut flags = engine.load(context, self.matrices, first)?;
                        let mut trace = engine.zero();
                        if !self.inverse {
                            trace = trace_with(engine, weights, p);
                        }
                        flags |= factorize(engine, context, p, tolerance)?;
                        Number::write(&[log_pivots(engine, p)], logdets);
                        if self.inverse {
                            engine.invert(context, 0)?;
                            engine.settle(context)?;
                            trace = trace_with(engine, weights, p);
                        }
                        Number::write(&[trace], traces);
                        Ok(flags | trace.not_finite())
                    },
                )
            },
            |_, context, item, [logdet, trace]| {
                match Semidefinite::new(self.matrices, tolerance).diagnose(context, item) {
                    Error::Matrix { fault: Fault::Indefinite { .. }, .. } => {}
                    Error::Matrix { fault: Fault::Singular { .. }, .. } if self.singular => {}
                    error => return Err(error),
                }
                (logdet[0], trace[0]) = (0.0, f64::INFINITY);
                Ok(())
            },
        )
    }
}

/// The trace of the product of the engine's matrices, as they are now, with `weights`.
#[inline(always)]
pub(crate) fn trace_with<E: Engine>(engine: &E, weights: &[E::Number], p: usize) -> E::Number {
    let mut total = engine.zero();
    for (j, column) in weights.chunks_exact(p).enumerate() {
        let mut below = engine.zero();
        for i in j + 1..p {
            below = below.plus_product(engine.entry(i, j), column[i]);
        }
        total = total + (below + below).plus_product(engine.diagonal(j), column[j]);
    }
    total
}
