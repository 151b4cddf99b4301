//! Rank and definiteness, judged on the correlation scale.

use crate::factor::{Engine, Partition, factorize};
use crate::operation::*;
use crate::simd::number::Flags;
use crate::stack::{Options, Outputs, Stack};
use crate::{Context, Error, Fault, Result};

/// The number of independent variables, for semidefinite matrices.
pub fn rank(context: Context, cov: &Stack, options: Options, out: &mut [f64]) -> Result<()> {
    let operation = Rank { partition: Partition::whole(cov.rows), only_definiteness: false };
    run(context, cov, options, &operation, Outputs { arrays: [out], sizes: [1] })
}

/// 1 for a symmetric matrix that is positive semidefinite, else 0.
pub fn is_psd(context: Context, a: &Stack, options: Options, out: &mut [f64]) -> Result<()> {
    let operation = Rank { partition: Partition::whole(a.rows), only_definiteness: true };
    run(context, a, options, &operation, Outputs { arrays: [out], sizes: [1] })
}

struct Rank {
    partition: Partition,
    only_definiteness: bool,
}

impl Operation<1> for Rank {
    no_scratch!();

    fn partition(&self) -> &Partition {
        &self.partition
    }

    fn result_of_zeros(&self) -> Option<f64> {
        Some(self.only_definiteness.into())
    }

    #[inline(always)]
    fn compute<E: Engine>(
        &self,
        engine: &mut E,
        Work { context, tolerance, .. }: Work<()>,
        [out]: &mut [&mut [f64]; 1],
    ) -> Result<Flags> {
        let p = engine.size();
        out.fill(if self.only_definiteness { 1.0 } else { p as f64 });
        factorize(engine, context, tolerance)
    }

    fn recover<T: Solver>(
        &self,
        Work { careful, context, item, .. }: Work<()>,
        [out]: [&mut [f64]; 1],
    ) -> Result<()> {
        out[0] = match careful.analyze(context, item, &self.partition) {
            Ok(_) if self.only_definiteness => 1.0,
            Err(Error::Matrix { fault: Fault::Indefinite { .. }, .. })
                if self.only_definiteness =>
            {
                0.0
            }
            outcome => outcome? as f64,
        };
        Ok(())
    }
}
