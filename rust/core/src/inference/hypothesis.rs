//! The small matrix whose eigenvalues are MANOVA's roots.

use crate::error::require;
use crate::factor::{Engine, Goal, Partition, factorize};
use crate::operation::*;
use crate::simd::filled;
use crate::simd::number::{Flags, Number};
use crate::stack::{Options, Outputs, Stack};
use crate::{Context, Fault, Result};

/// For each term, W Wᵀ or Wᵀ W, whichever is smaller, where W holds the term's rows of `gaps`,
/// less their mean with the weights `center`, times `scales`, and whitened by `within`.
pub struct Hypothesis<'a> {
    /// Positive definite matrices.
    pub within: &'a Stack<'a>,
    /// q rows for each of them.
    pub gaps: &'a Stack<'a>,
    /// How many of the rows each term has.
    pub terms: &'a [usize],
    /// One number for each row.
    pub center: &'a [f64],
    /// One factor for each row.
    pub scales: &'a [f64],
    /// Gives Wᵀ itself, whose small singular values survive a huge one.
    pub unsquared: bool,
}

impl Hypothesis<'_> {
    /// How many numbers all the terms give for one matrix.
    pub fn size(&self) -> usize {
        let p = self.within.rows;
        self.terms.iter().map(|&q| if self.unsquared { p * q } else { p.min(q).pow(2) }).sum()
    }

    /// Fills `out` with the terms of one matrix after another.
    pub fn run(&self, context: Context, rtol: f64, out: &mut [f64]) -> Result<()> {
        let (p, q, count) = (self.within.rows, self.gaps.rows, self.within.len());
        let lengths = [self.gaps.columns, self.gaps.len(), self.center.len(), self.scales.len()];
        let divided = self.terms.iter().sum::<usize>() == q && !self.terms.contains(&0);
        require!(
            lengths == [p, count, q, q] && p * q > 0 && divided,
            "the shapes do not fit together"
        );
        let options = Options { rtol: Some(rtol), ..Options::default() };
        let outputs = Outputs { arrays: [out], sizes: [self.size()] };
        let gaps = self.gaps.clone();
        let stored = if gaps.is_column_major() { gaps.transposed() } else { gaps };
        run(context, self.within, options, &(self, Partition::whole(p), stored), outputs)
    }
}

/// The stack is that of the gaps, transposed if that is how they lie in memory.
impl Operation<1> for (&Hypothesis<'_>, Partition, Stack<'_>) {
    /// The gaps, and room for Wᵀ and the squares.
    type Scratch<N: Solver> = (Operands<N, 1>, Vec<N>);

    fn scratch<N: Solver>(&self, zero: N) -> Result<Self::Scratch<N>> {
        let (p, q) = (self.0.within.rows, self.0.gaps.rows);
        Ok((Operands::new(zero, [&self.2])?, filled(2 * p * q, zero)?))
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
        let Hypothesis { within, gaps, terms, center, scales, unsquared } = *self.0;
        let (p, rows) = (within.rows, gaps.rows);
        let (down, across) = if gaps.is_column_major() { (1, rows) } else { (p, 1) };
        let ([gaps], (whitened, grams)) =
            (operands.read([&self.2], item), room.split_at_mut(p * rows));
        let mut flags = factorize(engine, context, tolerance)?;
        let (mut first, mut done) = (0, 0);
        for &q in terms {
            let (own, side) = (&mut whitened[p * first..][..p * q], p.min(q));
            for j in 0..p {
                let mut mean = engine.zero();
                for k in first..first + q {
                    mean = mean + gaps[k * down + j * across] * center[k];
                }
                for k in first..first + q {
                    own[j * q + k - first] = (gaps[k * down + j * across] - mean) * scales[k];
                }
            }
            engine.solve(context, Goal::Whitened, own)?;
            let gram = &mut grams[done..][..side * side];
            E::Number::gram(context, [side, p.max(q)], (own, q <= p), gram)?;
            for i in 0..side {
                flags |= gram[i * side + i].not_finite();
            }
            (first, done) = (first + q, done + side * side);
        }
        Number::write(if unsquared { whitened } else { &grams[..done] }, out);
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
