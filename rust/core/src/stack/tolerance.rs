//! The rules that tell rounding from signal. The manual states them in docs/conventions.md.
//!
//! 1. A law keeps every direction that its matrix has. It is judged at `f64` precision first, and
//!    a coarser type only excuses a matrix that fails there.
//! 2. Linear algebra does not invert noise: [`Tolerance::rtol`] and [`Tolerance::floor`].
//! 3. A result is set to zero only below its own rounding error, which depends on the variables
//!    that take part in it: [`Tolerance::of_residual`] and [`Tolerance::of_root`].
//! 4. A difference carries the rounding of its terms: [`Tolerance::of_difference`].
//! 5. Data carry rounding in proportion to their size: [`Tolerance::of_data`].

use super::array::Stack;
use crate::Result;
use crate::error::require;

/// What counts as noise, on the correlation scale.
#[derive(Debug, Clone, Copy)]
pub struct Tolerance {
    /// A matrix is singular when a variable keeps at most this share of its variance given the
    /// others. Rounding errors add up at random, so the default grows like sqrt(p).
    pub rtol: f64,
    /// A matrix is also singular when a combination with coefficients of length 1 has at most this
    /// variance. A contrast of many variables collects the rounding of all their entries, and so
    /// can leave each of them more than `rtol`.
    pub floor: f64,
    /// The most that rounding can explain, if its errors all add up. A semidefinite matrix may be
    /// indefinite by this much.
    pub rounding: f64,
    /// The largest difference accepted between an entry and its mirror image.
    pub asymmetry: f64,
}

impl Tolerance {
    /// Data whose variance is below this multiple of their squared mean have so few digits left
    /// that their own rounding exceeds that of the arithmetic.
    pub const LARGE_OFFSET: f64 = f64::EPSILON;

    /// For the matrices of `stack`, at the precision that they came in.
    pub fn new(stack: &Stack, rtol: Option<f64>) -> Result<Self> {
        let default = Self::of_size(stack.rows, stack.epsilon());
        let rtol = rtol.unwrap_or(default.rtol);
        require!((0.0..1.0).contains(&rtol), "rtol must be at least 0 and below 1, not {rtol}");
        Ok(Self { rtol, floor: default.floor.min(rtol / 2.0), ..default })
    }

    /// The default for matrices of `p` rows whose entries have a relative error of `epsilon`.
    pub fn of_size(p: usize, epsilon: f64) -> Self {
        let p = p.max(1) as f64;
        let at_random = p.min(2.0 * p.sqrt());
        // Half precision has no digits to spare.
        let (likely, worst) = match epsilon {
            ..1e-4 => (4.0 * p.sqrt() * epsilon, 4.0 * p * epsilon),
            _ => ((at_random * epsilon).min(1.0 / 32.0), (at_random * epsilon).min(1.0 / 32.0)),
        };
        // The factorisation adds errors of its own.
        let rtol = likely.max(16.0 * at_random * f64::EPSILON);
        let rounding = worst.max(16.0 * p * f64::EPSILON);
        let floor = (worst / p / 2.0).max(16.0 * f64::EPSILON).min(rtol / 2.0);
        Self { rtol, floor, rounding, asymmetry: rounding.max(1e-6) }
    }

    /// The noise in a residual variance from a matrix of `p` rows, as a share of the variance.
    /// `squares` is one plus the sum of the squared standardised coefficients.
    pub fn of_residual(self, p: usize, squares: f64) -> f64 {
        let of_entry = self.rtol.min(self.rounding / p as f64) / 2.0;
        self.rtol.max(of_entry * squares)
    }

    /// The relative error in a row of a computed square root of a matrix of `p` rows.
    pub fn of_root(p: usize) -> f64 {
        32.0 * p as f64 * f64::EPSILON
    }

    /// How negative an eigenvalue of a difference may be, as a share of the largest. The terms may
    /// have been far larger than their difference.
    pub fn of_difference(self) -> f64 {
        self.rounding.max(1e-10)
    }

    /// The standard deviation, over the size of the mean, up to which a column is constant.
    pub fn of_data(epsilon: f64) -> f64 {
        if epsilon < 1e-4 { 2.0 * epsilon } else { epsilon / 2.0 }
    }
}
