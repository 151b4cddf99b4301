//! Solving for the point with a given tail.

use super::{Side, Tail, ln_ratio};
use crate::{Context, Error, Result};

/// The x > 0 with probability `q`, above 0 and at most a half, on that side of it.
///
/// The search is in ln x, from near `typical` in steps of `spread`. A point beyond the range of
/// doubles is 0 or infinity.
pub fn solve(
    context: Context,
    (typical, spread): (f64, f64),
    (q, side): (f64, Side),
    mut tail: impl FnMut(f64) -> Result<Tail>,
) -> Result<f64> {
    // The inverse hyperbolic sine makes the log of a tail nearly linear in ln x.
    let (target, sign) = (q.ln().asinh(), if side == Side::Lower { 1.0 } else { -1.0 });
    let mut function = |x| -> Result<f64> {
        context.check()?;
        Ok(sign * (tail(x)?.ln_on(side).asinh() - target))
    };
    let deviations = ((-2.0 * q.ln()).sqrt() - 1.2).min(4.0);
    let mut x = typical * (1.0 + deviations * spread).powf(-sign);
    let mut value = function(x)?;
    let (mut other, mut other_value) = (x, value);
    let mut step = (0.5 * spread).copysign(-value);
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
        if value.abs() <= 4e-15 || span.abs() <= 4.0 * f64::EPSILON {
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
