//! Correlations and partial correlations.

use smallvec::{SmallVec, smallvec};

use super::by_rows::{map_rows, suits_rows, symmetric_rows};
use super::inverse::invert;
use super::*;
use crate::array::Stack;
use crate::simd::*;
use crate::{Context, Result};

/// The matrix rescaled to unit diagonal. Variances must be positive, and correlations within ±1.
pub fn correlation(context: Context, cov: &Stack, options: Options, out: &mut [f64]) -> Result<()> {
    let (p, tolerance) = (cov.rows, Tolerance::new(cov, options.rtol)?);
    let outputs = Outputs { arrays: [out], sizes: [p * p] };
    if !suits_rows(cov) {
        let operation = Correlation { partition: Partition::whole(p), partial: false };
        return run(context, cov, options, &operation, outputs);
    }
    Groups { count: cov.len(), width: 1, cost: p * p / 2, on_error: options.on_error }.run(
        context,
        outputs,
        || filled(p, 0.0),
        |scratch, context, item, [out]| {
            let (source, flags) = symmetric_rows((cov, item), tolerance, out, scratch);
            Ok(flags | standardize_rows(context, source, (1.0, limit(tolerance)), out, scratch)?)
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
        Ok(flags | engine.standardize(context, (sign, limit(tolerance)), out)?)
    }
}

/// The largest correlation that noise explains.
fn limit(tolerance: Tolerance) -> f64 {
    1.0 + tolerance.rtol.max(tolerance.asymmetry)
}

/// [`Engine::standardize`] for `source`, or else for `out` itself.
pub(super) fn standardize_rows(
    context: Context,
    source: Option<&[f64]>,
    (sign, limit): (f64, f64),
    out: &mut [f64],
    factors: &mut [f64],
) -> Result<Flags> {
    let (p, mut flags) = (factors.len(), 0);
    for i in 0..p {
        factors[i] = source.unwrap_or(out)[i * (p + 1)];
        flags |= factors[i].not_above(f64::MIN_POSITIVE);
    }
    with_simd!(simd => {
        for factor in factors.iter_mut() {
            *factor = factor.sqrt().recip();
        }
        let mut largest = splat(simd, 0.0);
        map_rows(simd, context, (source, &mut *out), factors, #[inline(always)] |entry, down, across| {
            // The factors meet first, so that the result is exactly symmetric.
            clipped(entry.mul_add(down * sign * across, 0.0), &mut largest)
        })?;
        (0..p).for_each(|i| out[i * (p + 1)] = 1.0);
        Ok(flags | limit.not_above(largest.reduce_max()))
    })
}

/// `value` within [-1, 1], while `largest` keeps the greatest magnitude before that.
#[inline(always)]
pub(super) fn clipped<S: Simd>(value: Lanes<S>, largest: &mut Lanes<S>) -> Lanes<S> {
    *largest = largest.max(value.abs());
    value.min(1.0).max(-1.0)
}
