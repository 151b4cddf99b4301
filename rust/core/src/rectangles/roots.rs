//! The root of an increasing function of one variable.

use crate::{Error, Result};

/// Searches from `start` in steps that double from `step`, until the function is within
/// `tolerance` of 0. A root beyond ±`reach` is returned as infinite.
pub fn root(
    (start, step, reach): (f64, f64, f64),
    tolerance: f64,
    mut function: impl FnMut(f64) -> Result<f64>,
) -> Result<f64> {
    let (mut x, mut value) = (start, function(start)?);
    let (mut other, mut other_value, mut step) = (x, value, step.copysign(-value));
    while value.abs() > tolerance && value.signum() == other_value.signum() {
        if x.abs() >= reach {
            return Ok(f64::INFINITY.copysign(x));
        }
        (other, other_value) = (x, value);
        x = (x + step).clamp(-reach, reach);
        (value, step) = (function(x)?, 2.0 * step);
    }
    // False position, by the Illinois rule.
    for _ in 0..2500 {
        let share = value / (value - other_value);
        let next = x + (other - x) * if 0.0 < share && share < 1.0 { share } else { 0.5 };
        if value.abs() <= tolerance || next == x || next == other {
            return Ok(x);
        }
        let next_value = function(next)?;
        match next_value.signum() == value.signum() {
            true => other_value /= 2.0,
            false => (other, other_value) = (x, value),
        }
        (x, value) = (next, next_value);
    }
    Err(Error::NoConvergence("the search for the quantile did not converge".into()))
}
