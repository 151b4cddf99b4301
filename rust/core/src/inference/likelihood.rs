//! Likelihood ratios that compare a determinant with the variances.

use crate::factor::{Engine, Partition, factorize};
use crate::operation::*;
use crate::simd::number::{Flags, Number};
use crate::stack::{Options, Outputs, Stack};
use crate::{Context, Result};

/// -ln(det S / (tr S / p)^p), Mauchly's statistic, for positive definite matrices.
pub fn sphericity(context: Context, cov: &Stack, options: Options, out: &mut [f64]) -> Result<()> {
    let operation = Ratio { partition: Partition::whole(cov.rows), spherical: true };
    run(context, cov, options, &operation, Outputs { arrays: [out], sizes: [1] })
}

/// -ln(det S / Π S_ii), Bartlett's statistic, for positive definite matrices.
pub fn independence(
    context: Context,
    cov: &Stack,
    options: Options,
    out: &mut [f64],
) -> Result<()> {
    let operation = Ratio { partition: Partition::whole(cov.rows), spherical: false };
    run(context, cov, options, &operation, Outputs { arrays: [out], sizes: [1] })
}

struct Ratio {
    partition: Partition,
    spherical: bool,
}

impl Operation<1> for Ratio {
    no_scratch!();

    fn partition(&self) -> &Partition {
        &self.partition
    }

    #[inline(always)]
    fn compute<E: Engine>(
        &self,
        engine: &mut E,
        Work { context, tolerance, .. }: Work<()>,
        [out]: &mut [&mut [f64]; 1],
    ) -> Result<Flags> {
        let (p, zero) = (engine.size(), engine.zero());
        let flags = factorize(engine, context, tolerance)?;
        let (mut average, mut sum) = (zero, zero);
        for i in 0..p {
            average = average + engine.variance(i) * (p as f64).recip();
        }
        for i in 0..p {
            // The units cancel before the logarithm is taken. Roots keep the ratio in range.
            let reference = if self.spherical { average } else { engine.variance(i) };
            sum = sum + (reference.root() / engine.pivot(i).root()).log();
        }
        Number::write(&[(sum * 2.0).at_least(zero)], out);
        Ok(flags)
    }
}
