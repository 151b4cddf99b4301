//! The inverse, whole and in blocks.
//!
//! Start at [`linalg::precision`](crate::linalg::precision) for one nalgebra matrix, or at
//! [`precision`] and [`block_precision`] for a stack.

use std::sync::atomic::{AtomicBool, Ordering};

use smallvec::{SmallVec, smallvec};

use crate::factor::{Engine, Partition, Window, factorize};
use crate::operation::*;
use crate::simd::number::Flags;
use crate::simd::number::Number;
use crate::stack::{Options, Outputs, Stack, Tolerance};
use crate::{Context, Result};

/// The inverse, exactly symmetric, for positive definite matrices.
pub fn precision(context: Context, cov: &Stack, options: Options, out: &mut [f64]) -> Result<()> {
    inverse_windows(context, cov, [Window::square(0..cov.rows)], options, [out])
}

/// Inverts the positive definite matrices, and fills the others' results with NaN without asking
/// what is wrong with them. Returns whether there were any others.
pub(crate) fn precision_where_definite(
    context: Context,
    cov: &Stack,
    options: Options,
    out: &mut [f64],
) -> Result<bool> {
    let (p, skipped) = (cov.rows, AtomicBool::new(false));
    let (partition, windows) = (Partition::whole(p), [Window::square(0..p)]);
    let operation = Inverse { partition, windows, skipped: Some(&skipped) };
    run(context, cov, options, &operation, Outputs { arrays: [out], sizes: [p * p] })?;
    Ok(skipped.load(Ordering::Relaxed))
}

/// The blocks aa, ab and bb of the inverse, where a is `block` as ordered and b is the rest.
pub fn block_precision(
    context: Context,
    cov: &Stack,
    block: &[usize],
    options: Options,
    outs: [&mut [f64]; 3],
) -> Result<()> {
    inverse_windows(context, cov, block_windows(cov.rows, block)?, options, outs)
}

/// One of the blocks of [`block_precision`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Block {
    Aa,
    Ab,
    Bb,
}

/// One block of [`block_precision`]. A diagonal block is found as the inverse of a Schur
/// complement, which is less work.
pub fn precision_block(
    context: Context,
    cov: &Stack,
    (block, which): (&[usize], Block),
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    if which == Block::Ab {
        let [_, window, _] = block_windows(cov.rows, block)?;
        return inverse_windows(context, cov, [window], options, [out]);
    }
    let split = Partition::chosen_first(cov.rows, block)?;
    let operation = TrailingInverse(if which == Block::Aa { split.swapped() } else { split });
    let sizes = [(cov.rows - operation.0.leading).pow(2)];
    run(context, cov, options, &operation, Outputs { arrays: [out], sizes })
}

fn block_windows(p: usize, block: &[usize]) -> Result<[Window; 3]> {
    let split = Partition::chosen_first(p, block)?;
    let (a, b) = split.order.split_at(split.leading);
    let (a, b) = (a.iter().copied(), b.iter().copied());
    Ok([Window::square(a.clone()), Window::new(a, b.clone()), Window::square(b)])
}

fn inverse_windows<const N: usize>(
    context: Context,
    cov: &Stack,
    windows: [Window; N],
    options: Options,
    arrays: [&mut [f64]; N],
) -> Result<()> {
    let sizes = windows.each_ref().map(|window| window.rows.len() * window.columns.len());
    let operation = Inverse { partition: Partition::whole(cov.rows), windows, skipped: None };
    run(context, cov, options, &operation, Outputs { arrays, sizes })
}

/// Inverts the whole of each matrix, and flags those that are not positive definite.
#[inline(always)]
pub(crate) fn invert<E: Engine>(
    engine: &mut E,
    context: Context,
    tolerance: Tolerance,
) -> Result<Flags> {
    let p = engine.size();
    let mut flags = engine.eliminate(context, p)?;
    engine.invert(context, 0)?;
    let Tolerance { rtol, floor, .. } = tolerance;
    let (zero, mut doubtful) = (engine.zero(), 0);
    let limit = zero + rtol.max(floor * p as f64).recip();
    for i in 0..p {
        doubtful |= limit.not_above(engine.variance(i) * engine.diagonal(i));
    }
    if doubtful & !flags == 0 {
        return Ok(flags);
    }
    // On the correlation scale, row i of the inverse is a combination of variance `inflation`.
    engine.settle(context)?;
    for i in 0..p {
        let (inflation, mut squares) = (engine.variance(i) * engine.diagonal(i), zero);
        for j in 0..p {
            let entry = engine.entry(i.max(j), i.min(j));
            squares = squares + (entry * engine.variance(i)) * (entry * engine.variance(j));
        }
        flags |= (zero + 1.0).not_above(inflation * rtol) | inflation.not_above(squares * floor);
    }
    Ok(flags)
}

struct Inverse<'a, const N: usize> {
    partition: Partition,
    windows: [Window; N],
    /// Where to note a matrix that is not definite, if that is no error.
    skipped: Option<&'a AtomicBool>,
}

impl<const N: usize> Operation<N> for Inverse<'_, N> {
    no_scratch!();

    fn partition(&self) -> &Partition {
        &self.partition
    }

    fn windows(&self) -> SmallVec<[Window; 3]> {
        self.windows.iter().cloned().collect()
    }

    fn refuses_flagged(&self) -> bool {
        self.skipped.is_none()
    }

    fn result_of_zeros(&self) -> Option<f64> {
        self.skipped.map(|_| 0.0)
    }

    #[inline(always)]
    fn compute<E: Engine>(
        &self,
        engine: &mut E,
        Work { context, tolerance, .. }: Work<()>,
        outs: &mut [&mut [f64]; N],
    ) -> Result<Flags> {
        let flags = invert(engine, context, tolerance)?;
        for (window, out) in outs.iter_mut().enumerate() {
            engine.store(context, window, out)?;
        }
        Ok(flags)
    }

    fn recover<T: Solver>(
        &self,
        Work { careful, context, item, .. }: Work<()>,
        outs: [&mut [f64]; N],
    ) -> Result<()> {
        let Some(skipped) = self.skipped else { return Err(careful.diagnose(context, item)) };
        if !skipped.load(Ordering::Relaxed) {
            skipped.store(true, Ordering::Relaxed);
        }
        outs.into_iter().for_each(|out| out.fill(f64::NAN));
        Ok(())
    }
}

struct TrailingInverse(Partition);

impl Operation<1> for TrailingInverse {
    no_scratch!();

    fn partition(&self) -> &Partition {
        &self.0
    }

    fn windows(&self) -> SmallVec<[Window; 3]> {
        smallvec![Window::square(self.0.leading..self.0.order.len())]
    }

    fn refuses_flagged(&self) -> bool {
        true
    }

    #[inline(always)]
    fn compute<E: Engine>(
        &self,
        engine: &mut E,
        Work { context, tolerance, .. }: Work<()>,
        [out]: &mut [&mut [f64]; 1],
    ) -> Result<Flags> {
        let (leading, p) = (self.0.leading, self.0.order.len());
        let mut flags = factorize(engine, context, tolerance)?;
        engine.invert(context, leading)?;
        for i in leading..p {
            flags |= engine.diagonal(i).not_finite();
        }
        engine.store(context, 0, out)?;
        Ok(flags)
    }
}
