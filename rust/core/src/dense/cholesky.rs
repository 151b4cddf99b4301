//! Triangular factors and log determinants.

use smallvec::{SmallVec, smallvec};

use crate::factor::{Engine, Partition, Window, factorize, log_pivots, rotate_to_echelon};
use crate::operation::*;
use crate::simd::number::{Flags, Number};
use crate::stack::{Options, Outputs, Stack};
use crate::{Context, Result};

/// The lower triangular L with L Lᵀ = `cov`, for positive definite matrices.
pub fn cholesky(context: Context, cov: &Stack, options: Options, out: &mut [f64]) -> Result<()> {
    let operation = Cholesky { partition: Partition::whole(cov.rows), semidefinite: false };
    run(context, cov, options, &operation, Outputs { arrays: [out], sizes: [cov.rows * cov.rows] })
}

/// A lower triangular L with L Lᵀ = `cov` whose only nonzero columns are its first rank(`cov`),
/// and that rank. Singular matrices are refused unless they are `allowed`.
///
/// L is the Cholesky factor of a definite matrix, and in column echelon form for a singular one,
/// so that it changes little when `cov` does.
pub fn factor_and_rank(
    context: Context,
    cov: &Stack,
    allowed: bool,
    options: Options,
    outs: [&mut [f64]; 2],
) -> Result<()> {
    let operation = Cholesky { partition: Partition::whole(cov.rows), semidefinite: allowed };
    run(
        context,
        cov,
        options,
        &operation,
        Outputs { arrays: outs, sizes: [cov.rows * cov.rows, 1] },
    )
}

/// As [`factor_and_rank`], but a lower triangular M with Mᵀ M = `matrices`.
///
/// For a precision, M is the inverse of the covariance's Cholesky factor.
pub fn transposed_factor(
    context: Context,
    matrices: &Stack,
    allowed: bool,
    options: Options,
    [factors, ranks]: [&mut [f64]; 2],
) -> Result<()> {
    let (p, mut partition) = (matrices.rows, Partition::whole(matrices.rows));
    partition.order.reverse();
    let outputs = Outputs { arrays: [&mut *factors, ranks], sizes: [p * p, 1] };
    run(context, matrices, options, &Cholesky { partition, semidefinite: allowed }, outputs)?;
    // The factor of the variables in reverse is M's mirror image in the antidiagonal.
    for factor in factors.chunks_exact_mut((p * p).max(1)) {
        for band in (0..p / 2).step_by(16) {
            for i in band..p - 1 - band {
                for j in band..(band + 16).min(i + 1).min(p - 1 - i) {
                    factor.swap(i * p + j, (p - 1 - j) * p + (p - 1 - i));
                }
            }
        }
    }
    Ok(())
}

/// The logarithm of the determinant, for positive definite matrices.
pub fn logdet(context: Context, cov: &Stack, options: Options, out: &mut [f64]) -> Result<()> {
    let operation = LogDeterminant(Partition::whole(cov.rows));
    run(context, cov, options, &operation, Outputs { arrays: [out], sizes: [1] })
}

/// Its results are the factor and, if there are two, the rank.
struct Cholesky {
    partition: Partition,
    semidefinite: bool,
}

impl<const N: usize> Operation<N> for Cholesky {
    no_scratch!();

    fn partition(&self) -> &Partition {
        &self.partition
    }

    fn windows(&self) -> SmallVec<[Window; 3]> {
        smallvec![Window::lower(self.partition.leading)]
    }

    fn refuses_flagged(&self) -> bool {
        !self.semidefinite
    }

    fn result_of_zeros(&self) -> Option<f64> {
        self.semidefinite.then_some(0.0)
    }

    #[inline(always)]
    fn compute<E: Engine>(
        &self,
        engine: &mut E,
        Work { context, tolerance, .. }: Work<()>,
        outs: &mut [&mut [f64]; N],
    ) -> Result<Flags> {
        let flags = factorize(engine, context, tolerance)?;
        engine.make_cholesky();
        engine.store(context, 0, outs[0])?;
        outs[1..].iter_mut().for_each(|ranks| ranks.fill(self.partition.leading as f64));
        Ok(flags)
    }

    fn recover<T: Solver>(
        &self,
        Work { careful, context, item, .. }: Work<()>,
        mut outs: [&mut [f64]; N],
    ) -> Result<()> {
        if !self.semidefinite {
            return Err(careful.diagnose(context, item));
        }
        let (p, rank) = (self.partition.leading, careful.analyze(context, item, &self.partition)?);
        rotate_to_echelon(context, &mut careful.factor, p, rank)?;
        outs[1..].iter_mut().for_each(|ranks| ranks.fill(rank as f64));
        outs[0].fill(0.0);
        for (i, row) in outs[0].chunks_exact_mut(p).enumerate() {
            for j in 0..rank.min(i + 1) {
                row[j] = careful.factor.column(j)[i] * careful.scales[i];
            }
        }
        Ok(())
    }
}

struct LogDeterminant(Partition);

impl Operation<1> for LogDeterminant {
    no_scratch!();

    fn partition(&self) -> &Partition {
        &self.0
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
        let flags = factorize(engine, context, tolerance)?;
        Number::write(&[log_pivots(engine)], out);
        Ok(flags)
    }
}
