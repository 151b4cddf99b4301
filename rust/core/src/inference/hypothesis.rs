//! The small matrix whose eigenvalues are MANOVA's roots.

use crate::error::require;
use crate::factor::{Engine, Partition, Semidefinite, factorize, with_engine};
use crate::simd::filled;
use crate::simd::number::Number;
use crate::stack::{Groups, OnError, Outputs, Stack, Tolerance};
use crate::{Context, Error, Fault, Result};

/// W Wᵀ or Wᵀ W, whichever is smaller, where W holds the rows of `gaps`, less their mean with
/// the weights `center`, times `scales`, and whitened by `within`. It is meant for a few rows.
pub struct Hypothesis<'a> {
    /// Positive definite matrices.
    pub within: &'a Stack<'a>,
    /// q rows for each of them.
    pub gaps: &'a Stack<'a>,
    /// One number for each row.
    pub center: &'a [f64],
    /// Likewise.
    pub scales: &'a [f64],
}

impl Hypothesis<'_> {
    /// Fills `out` with one matrix after another.
    pub fn run(&self, context: Context, rtol: f64, out: &mut [f64]) -> Result<()> {
        let (p, q, count) = (self.within.rows, self.gaps.rows, self.within.len());
        let lengths = [self.gaps.columns, self.gaps.len(), self.center.len(), self.scales.len()];
        require!(lengths == [p, count, q, q] && p * q > 0, "the shapes do not fit together");
        let (tolerance, partition) =
            (Tolerance::new(self.within, Some(rtol))?, Partition::whole(p));
        let outputs = Outputs { arrays: [out], sizes: [p.min(q).pow(2)] };
        with_engine!(count, &partition, &[], tolerance, engine => {
            self.on(context, tolerance, outputs, engine)
        })
    }

    fn on<E: Engine + Send>(
        &self,
        context: Context,
        tolerance: Tolerance,
        outputs: Outputs<1>,
        engine: impl Fn() -> Result<E> + Sync,
    ) -> Result<()> {
        let (p, q, count) = (self.within.rows, self.gaps.rows, self.within.len());
        let (cost, on_error) = (Groups::cost_of_factorising(p), OnError::Raise);
        let init = || {
            let engine = engine()?;
            let room = filled(2 * p * q + p.min(q).pow(2), engine.zero())?;
            Ok((engine, room, Vec::new()))
        };
        Groups { count, width: E::Number::WIDTH, cost, on_error }.run(
            context,
            outputs,
            init,
            |(engine, room, staging), context, first, [out]| {
                engine.zero().compiled(
                    #[inline(always)]
                    || {
                        let (gaps, room) = room.split_at_mut(p * q);
                        let (columns, gram) = room.split_at_mut(p * q);
                        let mut flags = engine.load(context, self.within, first)?;
                        flags |= factorize(engine, context, p, tolerance)?;
                        engine.make_cholesky();
                        engine.zero().read(self.gaps, first, gaps, staging);
                        self.whiten(engine, gaps, columns);
                        let (side, steps) = if q <= p { (q, (1, q)) } else { (p, (q, 1)) };
                        for a in 0..side {
                            for b in 0..=a {
                                let mut sum = engine.zero();
                                for k in 0..p.max(q) {
                                    let along = &columns[k * steps.1..];
                                    sum = sum.plus_product(along[a * steps.0], along[b * steps.0]);
                                }
                                (gram[a * side + b], gram[b * side + a]) = (sum, sum);
                                flags |= sum.not_finite();
                            }
                        }
                        Number::write(gram, out);
                        Ok(flags)
                    },
                )
            },
            |_, context, item, _| Err(self.diagnose(context, tolerance, item)),
        )
    }

    /// Sets `columns` to those of W, one after another.
    #[inline(always)]
    fn whiten<E: Engine>(&self, engine: &E, gaps: &[E::Number], columns: &mut [E::Number]) {
        let (p, q) = (self.within.rows, self.gaps.rows);
        for j in 0..p {
            let mut mean = engine.zero();
            for k in 0..q {
                mean = mean + gaps[k * p + j] * self.center[k];
            }
            for k in 0..q {
                columns[j * q + k] = (gaps[k * p + j] - mean) * self.scales[k];
            }
        }
        for j in 0..p {
            let (own, later) = columns[j * q..].split_at_mut(q);
            let scale = engine.zero().constant(1.0) / engine.entry(j, j);
            for entry in own.iter_mut() {
                *entry = *entry * scale;
            }
            for i in j + 1..p {
                let slope = -engine.entry(i, j);
                for (entry, &other) in later[(i - j - 1) * q..].iter_mut().zip(&*own) {
                    *entry = entry.plus_product(slope, other);
                }
            }
        }
    }

    fn diagnose(&self, context: Context, tolerance: Tolerance, item: usize) -> Error {
        let (p, mut careful) = (self.within.rows, Semidefinite::new(self.within, tolerance));
        let distant = (0..self.gaps.rows * p).any(|k| {
            let deviation = self.within.entry(item, k % p, k % p).sqrt();
            deviation > 0.0 && self.gaps.entry(item, k / p, k % p).abs() > 1e140 * deviation
        });
        if distant {
            self.gaps.error(item, Fault::Overflow)
        } else {
            careful.diagnose(context, item)
        }
    }
}
