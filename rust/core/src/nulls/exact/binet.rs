//! Binet's function of a complex argument.

use super::complex::Complex;
use crate::simd::binet::SERIES;
pub use crate::simd::binet::{SERIES_FROM, binet, binet_derivatives, digamma_less_ln};
use crate::simd::*;

/// μ(z) by the series.
#[inline(always)]
pub fn complex_binet<S: Simd>(z: Complex<S>) -> Complex<S> {
    let inverse = z.recip();
    let square = inverse * inverse;
    let mut sum = square.times(SERIES[7]).plus(SERIES[6]);
    for k in (0..6).rev() {
        sum = (sum * square).plus(SERIES[k]);
    }
    sum * inverse
}

/// ln(ratio), given also ratio - 1. Whichever is the more accurate is used.
pub fn ln_ratio(ratio: f64, excess: f64) -> f64 {
    if excess.abs() < 0.5 { excess.ln_1p() } else { ratio.ln() }
}
