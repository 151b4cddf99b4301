//! Correlations and partial correlations.

use smallvec::{SmallVec, smallvec};

use super::inverse::invert;
use super::*;
use crate::array::Stack;
use crate::{Context, Result};

/// The matrix rescaled to unit diagonal. Variances must be positive, and correlations within ±1.
pub fn correlation(context: Context, cov: &Stack, options: Options, out: &mut [f64]) -> Result<()> {
    let operation = Correlation { partition: Partition::whole(cov.rows), partial: false };
    run(context, cov, options, &operation, Outputs { arrays: [out], sizes: [cov.rows * cov.rows] })
}

/// The correlation of each pair given all the other variables, with unit diagonal.
pub fn partial_correlation(
    context: Context,
    cov: &Stack,
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    let operation = Correlation { partition: Partition::whole(cov.rows), partial: true };
    run(context, cov, options, &operation, Outputs { arrays: [out], sizes: [cov.rows * cov.rows] })
}

struct Correlation {
    partition: Partition,
    partial: bool,
}

impl Operation<1> for Correlation {
    fn partition(&self) -> &Partition {
        &self.partition
    }

    fn windows(&self) -> SmallVec<[Window; 3]> {
        smallvec![Window::square(0..self.partition.leading)]
    }

    #[inline(always)]
    fn compute<E: Engine>(
        &self,
        engine: &mut E,
        context: Context,
        tolerance: Tolerance,
        [out]: &mut [&mut [f64]; 1],
    ) -> Result<Flags> {
        let (mut flags, mut sign) = (0, 1.0);
        if self.partial {
            (flags, sign) = (invert(engine, context, self.partition.leading, tolerance)?, -1.0);
        }
        flags |=
            engine.standardize(context, sign, 1.0 + tolerance.rtol.max(tolerance.asymmetry))?;
        engine.store(context, 0, out)?;
        Ok(flags)
    }
}
