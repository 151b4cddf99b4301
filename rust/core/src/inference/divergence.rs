//! The likelihood ratio of a stated covariance.

use crate::error::require;
use crate::factor::{Engine, Partition, factorize, with_engine};
use crate::simd::filled;
use crate::simd::number::Number;
use crate::stack::{Groups, OnError, Outputs, Stack, Tolerance};
use crate::wishart::trace_with;
use crate::{Context, Fault, Result};

/// df (tr A - ln det A - p), with A = stated⁻¹ sample, for stacks of positive definite matrices
/// that have been broadcast together.
pub struct Divergence<'a> {
    /// The samples' covariances.
    pub sample: &'a Stack<'a>,
    /// The covariances under the null hypothesis.
    pub stated: &'a Stack<'a>,
    /// The samples' degrees of freedom.
    pub df: f64,
}

impl Divergence<'_> {
    /// Fills `out`. `rtol` says when a sample is singular. The error is always an overflow,
    /// which a matrix that is not positive definite also gives: check each to learn more.
    pub fn run(&self, context: Context, rtol: f64, out: &mut [f64]) -> Result<()> {
        let p = self.sample.rows;
        require!(self.stated.rows == p, "cov must have shape (..., {p}, {p})");
        let own = Tolerance::new(self.stated, None)?;
        let tolerances = [own, Tolerance::new(self.sample, Some(rtol))?];
        let (partition, outputs) = (Partition::whole(p), Outputs { arrays: [out], sizes: [1] });
        with_engine!(self.sample.len(), &partition, &[], own, engine => {
            self.on(context, tolerances, outputs, engine)
        })
    }

    fn on<E: Engine + Send>(
        &self,
        context: Context,
        [of_stated, of_sample]: [Tolerance; 2],
        outputs: Outputs<1>,
        engine: impl Fn() -> Result<E> + Sync,
    ) -> Result<()> {
        let (p, count) = (self.sample.rows, self.sample.len());
        let (cost, on_error) = (Groups::cost_of_factorising(p), OnError::Raise);
        let init = || {
            let engine = engine()?;
            let room = filled(p * p + p, engine.zero())?;
            Ok((engine, room, None))
        };
        Groups { count, width: E::Number::WIDTH, cost, on_error }.run(
            context,
            outputs,
            init,
            |(engine, room, known), context, first, [out]| {
                engine.zero().compiled(
                    #[inline(always)]
                    || {
                        let (deviations, precision) = room.split_at_mut(p);
                        let mut flags = known.unwrap_or(0);
                        if known.is_none() {
                            flags = engine.load(context, self.stated, first)?;
                            flags |= factorize(engine, context, p, of_stated)?;
                            for (i, deviation) in deviations.iter_mut().enumerate() {
                                *deviation = engine.pivot(i).root();
                            }
                            engine.invert(context, 0)?;
                            engine.settle(context)?;
                            for (j, column) in precision.chunks_exact_mut(p).enumerate() {
                                for (i, entry) in column.iter_mut().enumerate().skip(j) {
                                    *entry = engine.entry(i, j);
                                }
                            }
                            *known = self.stated.is_constant().then_some(flags);
                        }
                        flags |= engine.load(context, self.sample, first)?;
                        let mut sum = trace_with(engine, precision, p) - p as f64;
                        flags |= factorize(engine, context, p, of_sample)?;
                        for (i, &deviation) in deviations.iter().enumerate() {
                            // The units cancel before the logarithm is taken.
                            sum = sum + (deviation / engine.pivot(i).root()).log() * 2.0;
                        }
                        let statistic = sum * self.df;
                        Number::write(&[statistic.at_least(engine.zero())], out);
                        Ok(flags | statistic.not_finite())
                    },
                )
            },
            |_, _, item, _| Err(self.sample.error(item, Fault::Overflow)),
        )
    }
}
