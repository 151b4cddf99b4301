//! Conditional covariances and regression coefficients.
//!
//! Start at [`linalg::schur_complement`](crate::linalg::schur_complement) for one nalgebra matrix,
//! or at [`schur_complement`] and [`regression`] for a stack.

use smallvec::{SmallVec, smallvec};

use crate::factor::{Engine, Partition, Window};
use crate::operation::*;
use crate::simd::number::Flags;
use crate::simd::number::Number;
use crate::stack::{Options, Outputs, Stack, Tolerance};
use crate::{Context, Fault, Result};

/// The covariance of the other variables, in their order, given those at `given`.
///
/// The given block may be singular. A variable that it determines gets a row of exact zeros.
pub fn schur_complement(
    context: Context,
    cov: &Stack,
    given: &[usize],
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    let operation = Schur(Partition::chosen_first(cov.rows, given)?);
    let sizes = [(cov.rows - given.len()).pow(2)];
    run(context, cov, sized_for(given, cov, options), &operation, Outputs { arrays: [out], sizes })
}

/// The coefficients of the other variables on those at `given`, and [`schur_complement`].
///
/// With a singular given block they are the shortest coefficients on the correlation scale.
pub fn regression(
    context: Context,
    cov: &Stack,
    given: &[usize],
    options: Options,
    [coefficients, residual]: [&mut [f64]; 2],
) -> Result<()> {
    let operation = Schur(Partition::chosen_first(cov.rows, given)?);
    let rest = cov.rows - given.len();
    let outputs =
        Outputs { arrays: [residual, coefficients], sizes: [rest * rest, rest * given.len()] };
    run(context, cov, sized_for(given, cov, options), &operation, outputs)
}

/// A residual variance involves one variable and those given, however many others there are.
fn sized_for(given: &[usize], cov: &Stack, options: Options) -> Options {
    let default = Tolerance::of_size(given.len() + 1, cov.epsilon()).rtol;
    Options { rtol: options.rtol.or(Some(default)), ..options }
}

/// Its results are the complement and, if there are two, the coefficients.
struct Schur(Partition);

impl<const N: usize> Operation<N> for Schur {
    no_scratch!();

    fn partition(&self) -> &Partition {
        &self.0
    }

    fn windows(&self) -> SmallVec<[Window; 3]> {
        let rest = self.0.leading..self.0.order.len();
        let mut windows = smallvec![Window::square(rest.clone())];
        if N == 2 {
            SmallVec::push(&mut windows, Window::new(rest, 0..self.0.leading));
        }
        windows
    }

    #[inline(always)]
    fn compute<E: Engine>(
        &self,
        engine: &mut E,
        Work { context, tolerance, .. }: Work<()>,
        outs: &mut [&mut [f64]; N],
    ) -> Result<Flags> {
        let (zero, given) = (engine.zero(), self.0.leading);
        let mut flags = engine.eliminate(context, given)?;
        // An ill-conditioned given block magnifies noise, so the less variance is left, the
        // better conditioned it has to be for that variance to count as signal.
        let mut shrinkage = zero + 1.0;
        for i in given..self.0.order.len() {
            flags |= engine.diagonal(i).not_above(zero);
            shrinkage = shrinkage.at_least(engine.variance(i) / engine.diagonal(i));
        }
        flags |= engine.find_dependent(context, shrinkage * tolerance.rtol)?;
        if N == 2 {
            engine.regress(context)?;
        }
        for (window, out) in outs.iter_mut().enumerate() {
            engine.store(context, window, out)?;
        }
        Ok(flags)
    }

    fn recover<T: Solver>(
        &self,
        Work { careful, context, item, .. }: Work<()>,
        mut outs: [&mut [f64]; N],
    ) -> Result<()> {
        let (given, p) = (self.0.leading, self.0.order.len());
        careful.analyze(context, item, &self.0)?;
        let rest = p - given;
        if rest == 0 {
            return Ok(());
        }
        for j in 0..rest {
            let (column, scales) =
                (&careful.remainder.column(given + j)[given..], &careful.scales[given..]);
            for i in j..rest {
                let entry = column[i] * scales[i] * scales[j];
                (outs[0][i * rest + j], outs[0][j * rest + i]) = (entry, entry);
            }
        }
        if let Some(out) = outs.get_mut(1) {
            let coefficients = careful.shortest_coefficients(context, given)?;
            for i in 0..rest {
                for (j, &scale) in careful.scales[..given].iter().enumerate() {
                    let scaled = coefficients.column(i)[j] * careful.scales[given + i];
                    out[i * given + j] = if scale > 0.0 { scaled / scale } else { 0.0 };
                }
            }
        }
        match outs.iter().all(|out| out.iter().all(|entry| entry.is_finite())) {
            true => Ok(()),
            false => Err(careful.error(item, Fault::Overflow)),
        }
    }
}
