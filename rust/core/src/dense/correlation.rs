//! Correlations and partial correlations.

use smallvec::{SmallVec, smallvec};

use crate::factor::{
    Engine, Partition, Semidefinite, Window, crossover, standardize_rows, symmetric_rows,
};
use crate::operation::*;
use crate::precision::invert;
use crate::simd::number::Flags;
use crate::simd::*;
use crate::stack::{Groups, Options, Outputs, Stack, Tolerance};
use crate::{Context, Result};

/// The correlation matrix. Variances must be positive, and correlations within ±1.
pub fn correlation(context: Context, cov: &Stack, options: Options, out: &mut [f64]) -> Result<()> {
    let (p, tolerance) = (cov.rows, Tolerance::new(cov, options.rtol)?);
    let outputs = Outputs { arrays: [out], sizes: [p * p] };
    if !crossover::works_by_rows(cov) {
        let operation = Correlation { partition: Partition::whole(p), partial: false };
        return run(context, cov, options, &operation, outputs);
    }
    Groups::new(cov.len(), 1, p * p / 2).on_error(options.on_error).run(
        context,
        outputs,
        || filled(p, 0.0),
        |scratch, context, item, [out]| {
            let (source, flags) = symmetric_rows((cov, item), tolerance, out, scratch);
            let beyond = standardize_rows(context, source, (1.0, limit(tolerance)), out, scratch)?;
            Ok(refuse(options, flags | beyond, out, p * p))
        },
        |_, context, item, _| Err(Semidefinite::new(cov, tolerance).diagnose(context, item)),
    )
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
    no_scratch!();

    fn partition(&self) -> &Partition {
        &self.partition
    }

    fn windows(&self) -> SmallVec<[Window; 3]> {
        smallvec![Window::square(0..self.partition.leading)]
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
        let (mut flags, mut sign) = (0, 1.0);
        if self.partial {
            (flags, sign) = (invert(engine, context, tolerance)?, -1.0);
        }
        Ok(flags | engine.standardize(context, (sign, limit(tolerance)), out)?)
    }
}

/// The largest correlation that noise explains.
pub(super) fn limit(tolerance: Tolerance) -> f64 {
    1.0 + tolerance.rtol.max(tolerance.asymmetry)
}
