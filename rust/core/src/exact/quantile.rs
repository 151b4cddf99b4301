//! Solving for the point with a given tail.

use super::binet::ln_ratio;
use crate::{Error, Result};

/// The root of an increasing function of x > 0, to rounding or to `tolerance` in its value.
///
/// The search is in ln x, from `typical` in steps of `spread`. A root beyond the range of doubles
/// is 0 or infinity.
pub fn solve(
    (typical, spread): (f64, f64),
    tolerance: f64,
    mut function: impl FnMut(f64) -> Result<f64>,
) -> Result<f64> {
    let (mut x, mut value) = (typical, function(typical)?);
    let (mut other, mut other_value) = (x, value);
    let mut step = spread.copysign(-value);
    while value * other_value > 0.0 {
        if x == f64::MIN_POSITIVE || x == f64::MAX {
            return Ok(if x < 1.0 { 0.0 } else { f64::INFINITY });
        }
        (other, other_value) = (x, value);
        x = (x * step.exp()).clamp(f64::MIN_POSITIVE, f64::MAX);
        value = function(x)?;
        step = (2.0 * step).clamp(-300.0, 300.0);
    }
    // False position, with Anderson and Björck's damping of the end that stays.
    for round in 0..300 {
        let span = ln_ratio(other / x, (other - x) / x);
        if value.abs() <= tolerance || span.abs() <= 4.0 * f64::EPSILON {
            return Ok(x);
        }
        let share = value / (value - other_value);
        let trusted = 0.0 < share && share < 1.0 && round % 8 != 7;
        let jump = span * if trusted { share } else { 0.5 };
        let next = x * jump.abs().max(2.0 * f64::EPSILON).copysign(span).exp();
        let next_value = function(next)?;
        if next_value * value > 0.0 {
            let damping = 1.0 - next_value / value;
            other_value *= if damping > 0.0 { damping } else { 0.5 };
        } else {
            (other, other_value) = (x, value);
        }
        (x, value) = (next, next_value);
    }
    Err(Error::NoConvergence("the search for the quantile did not converge".into()))
}
