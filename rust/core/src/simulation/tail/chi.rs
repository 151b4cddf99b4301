//! A χ variate as a smooth function of its normal score.

use crate::Result;
use crate::error::require;
use crate::nulls::Curve;
use crate::simd::*;

/// The logarithm of a χ quantile, in cubic pieces.
pub struct ChiTable {
    pub(super) logs: Curve,
    pub(super) median: f64,
}

impl ChiTable {
    /// From the logarithms at scores that are `spacing` apart and symmetric about 0.
    pub fn new(logs: &[f64], spacing: f64) -> Result<Self> {
        require!(logs.len() >= 4 && spacing > 0.0, "a table needs four spaced values");
        Ok(Self { logs: Curve::new(logs, spacing), median: libm::exp(logs[logs.len() / 2]) })
    }

    /// The variates. Scores beyond the table count as its ends.
    #[inline(always)]
    pub(super) fn at<S: Simd>(&self, scores: Lanes<S>) -> Lanes<S> {
        math::exp(self.logs.at(scores))
    }
}
