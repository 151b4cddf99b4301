//! The probabilities of stacks of rectangles.

use super::separation::Range;
use super::{Accuracy, Estimate, RULES_ERROR, Rectangle, bivariate};
use crate::simd::math::ln;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Error, Result};

/// Fills `ln` and `error` with the [`Estimate`] of each [`Rectangle`].
///
/// The stacks are the centers, factors, degrees of freedom, lower limits and upper limits,
/// broadcast together. An item that does not converge fails the call, or is NaN if `tolerant`.
pub fn probabilities(
    context: Context,
    stacks: [&Stack; 5],
    accuracy: Accuracy,
    tolerant: bool,
    [ln, error]: [&mut [f64]; 2],
) -> Result<()> {
    let (count, p) = (stacks[0].len(), stacks[1].rows);
    let sizes = stacks.map(|stack| stack.rows * stack.columns);
    let is_pair = sizes[1] == 4 && p == 2;
    let (width, cost) = match p {
        ..=2 => (LANES, 200),
        3 => (1, 10_000),
        _ => (1, 1_000_000),
    };
    let outputs = Outputs { arrays: [ln, error], sizes: [1, 1] };
    let init = || Ok([const { Vec::new() }; 5]);
    Groups::new(count, width, cost).map(context, outputs, init, |stagings, context, first, [ln, error]| {
        let mut stagings = stagings.iter_mut();
        let runs = stacks.map(|stack| match stack.rows * stack.columns {
            0 => &[][..],
            _ => stack.packed(first..first + ln.len(), stagings.next().expect("one for each")),
        });
        let rectangle = |item: usize| {
            let [center, factor, df, lower, upper] = std::array::from_fn(|k| &runs[k][item * sizes[k]..][..sizes[k]]);
            Rectangle { center, factor, df: df[0], lower, upper }
        };
        let quick = match is_pair {
            true => with_simd!(simd => pairs(simd, std::array::from_fn(|lane| rectangle(lane.min(ln.len() - 1))))),
            false => [f64::NAN; LANES],
        };
        for item in 0..ln.len() {
            let found = match quick[item].is_nan() {
                true => rectangle(item).probability(context, accuracy),
                false => Ok(Estimate { ln: quick[item], error: RULES_ERROR }),
            };
            (ln[item], error[item]) = match found {
                Err(Error::NoConvergence(_)) if tolerant => (f64::NAN, f64::NAN),
                found => found.map(|found| (found.ln, found.error))?,
            };
        }
        Ok(())
    })
}

/// The log probabilities of rectangles in the plane, or NaN where the bivariate rule does not do.
#[inline(always)]
fn pairs<S: Simd>(simd: S, rectangles: [Rectangle; LANES]) -> [f64; LANES] {
    let mut numbers = [[0.0; LANES]; 9];
    for (lane, Rectangle { center, factor, df, lower, upper }) in rectangles.into_iter().enumerate()
    {
        for k in 0..2 {
            numbers[k][lane] = lower[k] - center[k];
            numbers[2 + k][lane] = upper[k] - center[k];
            numbers[4 + k][lane] = factor[k];
            numbers[6 + k][lane] = factor[2 + k];
        }
        numbers[8][lane] = df;
    }
    let mut lanes = [splat(simd, 0.0); 9];
    for k in 0..9 {
        lanes[k] = Lanes::load_array(simd, numbers[k]);
    }
    let [x_lower, y_lower, x_upper, y_upper, a, b, c, d, df] = lanes;
    let (x_scale, y_scale) = ((a * a + b * b).sqrt(), (c * c + d * d).sqrt());
    let correlation = (a * c + b * d) / (x_scale * y_scale);
    let usable = df.simd_eq(f64::INFINITY)
        & correlation.abs().simd_le(bivariate::STRONGEST)
        & x_lower.simd_lt(x_upper)
        & y_lower.simd_lt(y_upper);
    if !usable.any_true() {
        return [f64::NAN; LANES];
    }
    let x = Range::between(x_lower / x_scale, x_upper / x_scale);
    let y = Range::between(y_lower / y_scale, y_upper / y_scale);
    let value = bivariate::probability(simd, x, y, correlation);
    (usable & value.simd_ge(bivariate::LEAST)).select(ln(value), splat(simd, f64::NAN)).to_array()
}
