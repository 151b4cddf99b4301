//! The χ² variates that every null law is built from.

use crate::random::{ChiSquare, ChiSquareSampler, Stream};
use crate::simd::*;
use crate::{Context, Result, Seed};

/// About a millisecond of work, in vectors.
const CHECK_EVERY: usize = 1 << 16;

/// A block's stream, read in rows of one law.
pub struct Variates<'a, S: Simd> {
    stream: Stream<S>,
    sampler: ChiSquareSampler<S>,
    context: Context<'a>,
    unchecked: usize,
}

impl<S: Simd> ExtractToken for Variates<'_, S> {
    type S = S;

    #[inline(always)]
    fn token(&self) -> S {
        self.stream.token()
    }
}

impl<'a, S: Simd> Variates<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, context: Context<'a>) -> Self {
        let stream = Stream::new(simd, Seed(0), 0);
        Self { stream, sampler: ChiSquareSampler::new(simd), context, unchecked: 0 }
    }

    /// Moves to the start of a block.
    #[inline(always)]
    pub fn seek(&mut self, seed: Seed, block: u64) {
        self.stream = Stream::new(self.token(), seed, block);
    }

    /// Notes work on so many vectors, and now and then looks for an interrupt.
    #[inline(always)]
    pub fn spend(&mut self, vectors: usize) -> Result<()> {
        self.unchecked += vectors;
        if self.unchecked < CHECK_EVERY {
            return Ok(());
        }
        self.unchecked = 0;
        self.context.check()
    }

    /// Fills `row` with χ²(`df`) variates.
    #[inline(always)]
    pub fn chi_square(&mut self, df: f64, row: &mut [Lanes<S>]) -> Result<()> {
        fill(&mut self.stream, &mut self.sampler, df, row);
        self.spend(row.len())
    }
}

/// The smallest degrees of freedom, where rejection is slowest, have direct formulas.
#[simd]
fn fill<S: Simd>(
    stream: &mut Stream<S>,
    sampler: &mut ChiSquareSampler<S>,
    df: f64,
    row: &mut [Lanes<S>],
) {
    let simd = stream.token();
    if df > 5.0 || df.fract() != 0.0 {
        return sampler.fill(stream, &[ChiSquare::new(splat(simd, df))], row);
    }
    let df = df as u32;
    if df % 2 == 1 {
        stream.fill_normal(row);
    } else {
        row.fill(splat(simd, 0.0));
    }
    let mut local = *stream;
    for value in row {
        let logarithm = match df / 2 {
            0 => splat(simd, 0.0),
            1 => local.log_uniform(),
            _ => math::ln(local.uniform() * local.uniform()),
        };
        *value = value.mul_add(*value, logarithm * -2.0);
    }
    *stream = local;
}
