//! The likelihood ratio of a stated covariance.

use crate::error::require;
use crate::factor::{Engine, Partition, factorize};
use crate::operation::*;
use crate::simd::filled;
use crate::simd::number::{Flags, Number};
use crate::stack::{Options, Outputs, Stack, Tolerance};
use crate::wishart::trace_with;
use crate::{Context, Fault, Result};

/// df (tr A - ln det A - p), with A = stated⁻¹ sample, for stacks of positive definite matrices
/// that have been broadcast together.
///
/// `rtol` says when a sample is singular. The error is always an overflow, which a matrix that is
/// not positive definite also gives: check each to learn more.
pub fn divergence(
    context: Context,
    [sample, stated]: [&Stack; 2],
    df: f64,
    rtol: f64,
    out: &mut [f64],
) -> Result<()> {
    let p = sample.rows;
    require!(stated.rows == p, "cov must have shape (..., {p}, {p})");
    let tolerance = Tolerance::new(sample, Some(rtol))?;
    let operation = Comparison { sample, stated, df, partition: Partition::whole(p), tolerance };
    run(context, stated, Options::default(), &operation, Outputs { arrays: [out], sizes: [1] })
}

struct Comparison<'a> {
    sample: &'a Stack<'a>,
    stated: &'a Stack<'a>,
    df: f64,
    partition: Partition,
    /// For the samples.
    tolerance: Tolerance,
}

impl Operation<1> for Comparison<'_> {
    const METHOD: Method = Method::ManualCholesky;

    /// The stated covariance's Cholesky diagonal and inverse, and its flags if all samples share
    /// it.
    type Scratch<N: Solver> = (Vec<N>, Option<Flags>);

    fn scratch<N: Solver>(&self, zero: N) -> Result<Self::Scratch<N>> {
        let p = self.partition.leading;
        Ok((filled(p + p * p, zero)?, None))
    }

    fn partition(&self) -> &Partition {
        &self.partition
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        engine: &mut E,
        work: Work<Self::Scratch<E::Number>>,
        [out]: &mut [&mut [f64]; 1],
    ) -> Result<Flags> {
        let Work { context, tolerance, item, scratch: (room, known), .. } = work;
        let (&Self { sample, stated, df, .. }, p) = (self, self.partition.leading);
        let (deviations, precision) = room.split_at_mut(p);
        let mut flags = known.unwrap_or(0);
        if known.is_none() {
            flags = engine.load(context, stated, item)? | factorize(engine, context, tolerance)?;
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
            *known = stated.is_constant().then_some(flags);
        }
        flags |= engine.load(context, sample, item)?;
        let mut sum = trace_with(engine, precision) - p as f64;
        flags |= factorize(engine, context, self.tolerance)?;
        for (i, &deviation) in deviations.iter().enumerate() {
            // The units cancel before the logarithm is taken.
            sum = sum + (deviation / engine.pivot(i).root()).log() * 2.0;
        }
        let statistic = sum * df;
        Number::write(&[statistic.at_least(engine.zero())], out);
        Ok(flags | statistic.not_finite())
    }

    fn recover<N: Solver>(&self, work: Work<Self::Scratch<N>>, _: [&mut [f64]; 1]) -> Result<()> {
        Err(self.sample.error(work.item, Fault::Overflow))
    }
}
