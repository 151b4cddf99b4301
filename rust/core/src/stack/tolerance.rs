//! The rules that tell rounding from signal.

use super::array::Stack;
use crate::Result;
use crate::error::require;

/// What counts as noise, on the scale of a unit diagonal.
#[derive(Debug, Clone, Copy)]
pub struct Tolerance {
    /// A matrix is singular when a variable keeps at most this share of its variance given the
    /// others.
    pub rtol: f64,
    /// What rounding explains: 16 p eps for `f64` input, 4 p eps for the far coarser `f32`, and
    /// the least of p eps, 2 sqrt(p) eps and 1/32 for half precision.
    pub rounding: f64,
    /// The largest difference accepted between an entry and its mirror image.
    pub asymmetry: f64,
}

impl Tolerance {
    /// For the matrices of `stack`, at the precision that they came in.
    pub fn new(stack: &Stack, rtol: Option<f64>) -> Result<Self> {
        let default = Self::of_size(stack.rows, stack.epsilon());
        let rtol = rtol.unwrap_or(default.rounding);
        require!((0.0..1.0).contains(&rtol), "rtol must be at least 0 and below 1, not {rtol}");
        Ok(Self { rtol, ..default })
    }

    /// The default for matrices of `p` rows whose entries have a relative error of `epsilon`.
    pub fn of_size(p: usize, epsilon: f64) -> Self {
        let span = p.max(1) as f64 * epsilon;
        let rounding = match epsilon {
            f64::EPSILON => 16.0 * span,
            ..1e-4 => 4.0 * span,
            // Half precision has no digits to spare, so its errors are taken to add up at random.
            _ => span.min(2.0 * (p.max(1) as f64).sqrt() * epsilon).min(1.0 / 32.0),
        };
        Self { rtol: rounding, rounding, asymmetry: rounding.max(1e-6) }
    }
}
