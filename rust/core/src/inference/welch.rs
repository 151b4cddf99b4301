//! The most extreme of many two-sample t statistics.

use crate::error::require;
use crate::simd::math::ln_1p;
use crate::simd::number::Number;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

/// A smaller variance would be mostly rounding, and would break ties between resamples.
const LEAST_VARIANCE: f64 = 1e-7;

/// The largest (ν − ½) ln(1 + t² / ν) over the variables, for Welch's t with ν degrees of freedom.
///
/// That is nearly the square of t's normal score (Wallace, 1959). Each matrix of `powers` has a row
/// for each of two groups: the means of the variables, then those of their squares. The variables
/// come in eights, and have unit variance in both groups together, or are zero.
pub fn largest_welch(
    context: Context,
    powers: &Stack,
    sizes: [f64; 2],
    out: &mut [f64],
) -> Result<()> {
    let fits = powers.rows == 2 && powers.columns.is_multiple_of(2 * LANES);
    require!(fits, "there must be two groups, whose variables come in eights");
    let outputs = Outputs { arrays: [out], sizes: [1] };
    let (groups, init) = (Groups::new(powers.len(), 1, powers.columns), || Ok(Vec::new()));
    groups.map(context, outputs, init, |staging, _, item, [out]| {
        let means = powers.packed(item..item + 1, staging).as_chunks().0;
        out[0] = with_simd!(simd => largest(simd, means, sizes));
        Ok(())
    })
}

#[simd]
fn largest<S: Simd>(simd: S, means: &[[f64; LANES]], sizes: [f64; 2]) -> f64 {
    let (count, zero) = (means.len() / 4, splat(simd, 0.0));
    let (mut largest, weights) = (0.0, [(sizes[0] - 1.0).recip(), (sizes[1] - 1.0).recip()]);
    for j in 0..count {
        let (mut gap, mut variance, mut variability) = (zero, zero, zero);
        unrolled!(group in 0 1 => {
            let mean = Lanes::load_array(simd, means[2 * group * count + j]);
            let squares = Lanes::load_array(simd, means[(2 * group + 1) * count + j]);
            let own = (squares - mean * mean).max(zero + LEAST_VARIANCE) * weights[group];
            gap = mean - gap;
            variance += own;
            variability += own * own * weights[group];
        });
        // A score is below its t, so few variables need the logarithm.
        if (variance * largest).not_above(gap * gap) != 0 {
            let df = variance * variance / variability;
            let scores = (df - 0.5) * ln_1p(gap * gap / (variance * df));
            largest = (-(-scores).least()).max(largest);
        }
    }
    largest
}
