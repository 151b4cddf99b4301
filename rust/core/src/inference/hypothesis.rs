//! The small matrix whose eigenvalues are MANOVA's roots.

use crate::error::require;
use crate::factor::{Engine, Goal, Partition, factorize};
use crate::operation::*;
use crate::simd::filled;
use crate::simd::number::{Flags, Number};
use crate::stack::{Options, Outputs, Stack};
use crate::{Context, Fault, Result};

/// W Wᵀ or Wᵀ W, whichever is smaller, where W holds the rows of `gaps`, less their mean with
/// the weights `center`, times `scales`, and whitened by `within`.
pub struct Hypothesis<'a> {
    /// Positive definite matrices.
    pub within: &'a Stack<'a>,
    /// q rows for each of them.
    pub gaps: &'a Stack<'a>,
    /// One number for each row.
    pub center: &'a [f64],
    /// One factor for each row.
    pub scales: &'a [f64],
    /// Gives Wᵀ itself, whose small singular values survive a huge one.
    pub unsquared: bool,
}

impl Hypothesis<'_> {
    /// Fills `out` with one matrix after another.
    pub fn run(&self, context: Context, rtol: f64, out: &mut [f64]) -> Result<()> {
        let (p, q, count) = (self.within.rows, self.gaps.rows, self.within.len());
        let lengths = [self.gaps.columns, self.gaps.len(), self.center.len(), self.scales.len()];
        require!(lengths == [p, count, q, q] && p * q > 0, "the shapes do not fit together");
        let options = Options { rtol: Some(rtol), ..Options::default() };
        let size = if self.unsquared { p * q } else { p.min(q).pow(2) };
        let outputs = Outputs { arrays: [out], sizes: [size] };
        run(context, self.within, options, &(self, Partition::whole(p)), outputs)
    }
}

impl Operation<1> for (&Hypothesis<'_>, Partition) {
    /// The gaps, and room for Wᵀ and the result.
    type Scratch<N: Solver> = (Operands<N, 1>, Vec<N>);

    fn scratch<N: Solver>(&self, zero: N) -> Result<Self::Scratch<N>> {
        let (p, q) = (self.0.within.rows, self.0.gaps.rows);
        Ok((Operands::new(zero, [self.0.gaps])?, filled(p * q + p.min(q).pow(2), zero)?))
    }

    fn partition(&self) -> &Partition {
        &self.1
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        engine: &mut E,
        work: Work<Self::Scratch<E::Number>>,
        [out]: &mut [&mut [f64]; 1],
    ) -> Result<Flags> {
        let Work { context, tolerance, item, scratch: (operands, room), .. } = work;
        let Hypothesis { within, gaps, center, scales, unsquared } = *self.0;
        let (p, q, side) = (within.rows, gaps.rows, within.rows.min(gaps.rows));
        let ([gaps], (whitened, gram)) = (operands.read([gaps], item), room.split_at_mut(p * q));
        for j in 0..p {
            let mut mean = engine.zero();
            for k in 0..q {
                mean = mean + gaps[k * p + j] * center[k];
            }
            for k in 0..q {
                whitened[j * q + k] = (gaps[k * p + j] - mean) * scales[k];
            }
        }
        let mut flags = factorize(engine, context, tolerance)?;
        engine.solve(context, Goal::Whitened, whitened)?;
        E::Number::gram(context, [side, p.max(q)], (whitened, q <= p), gram)?;
        for i in 0..side {
            flags |= gram[i * side + i].not_finite();
        }
        Number::write(if unsquared { whitened } else { gram }, out);
        Ok(flags)
    }

    fn recover<N: Solver>(&self, work: Work<Self::Scratch<N>>, _: [&mut [f64]; 1]) -> Result<()> {
        let (&Hypothesis { within, gaps, .. }, p, item) = (self.0, self.1.leading, work.item);
        let distant = (0..gaps.rows * p).any(|k| {
            let deviation = within.entry(item, k % p, k % p).sqrt();
            deviation > 0.0 && gaps.entry(item, k / p, k % p).abs() > 1e140 * deviation
        });
        Err(match distant {
            true => gaps.error(item, Fault::Overflow),
            false => work.careful.diagnose(work.context, item),
        })
    }
}
