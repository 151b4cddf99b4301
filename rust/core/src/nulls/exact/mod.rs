//! Exact distribution functions of the null laws, with relative accuracy in both tails.
//!
//! ```
//! use covara::Context;
//! use covara::array::Array;
//! use covara::nulls::exact::{Distribution, Function, Side};
//!
//! let law = Distribution::sphericity(2, 11)?;
//! let (x, mut pvalue) = (Array::row_major("x", &[1.0], &[1]), [0.0]);
//! law.evaluate(Context::new(1), (Function::Tail, Side::Upper), &x.scalars()?, &mut pvalue)?;
//! assert!((pvalue[0] - (-5f64).exp()).abs() < 1e-14);
//! # Ok::<(), covara::Error>(())
//! ```

mod binomial;
mod complex;
mod cumulants;
mod distribution;
mod family;
mod interpolation;
mod inversion;
mod largest_root;
mod laws;
mod legendre;
mod quantile;
mod ratio;
mod traces;

pub use binomial::{least_counts, probability_bounds};
pub use distribution::{Distribution, Function};
pub use family::Family;
pub(super) use ratio::Ratio;

use crate::Result;
use crate::error::require;
use crate::simd::math::{exp, ln_1p};
use crate::simd::*;

/// What to compute, and of which tail.
pub type Task = (Function, Side);

/// Which tail of a law is meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// Up to x.
    Lower,
    /// From x on.
    Upper,
}

impl Side {
    fn opposite(self) -> Self {
        if self == Self::Lower { Self::Upper } else { Self::Lower }
    }
}

/// The log of one tail's probability.
#[derive(Debug, Clone, Copy)]
struct Tail {
    side: Side,
    ln: f64,
}

impl Tail {
    /// This tail or its complement.
    fn on(self, side: Side) -> f64 {
        if side == self.side { self.ln.exp() } else { 0.0 - self.ln.exp_m1() }
    }

    /// The log of this tail or of its complement.
    fn ln_on(self, side: Side) -> f64 {
        match self.ln {
            ln if side == self.side => ln,
            // Adding 0 turns -0 into 0.
            ln if ln < -1.0 => (-ln.exp()).ln_1p() + 0.0,
            ln => (-ln.exp_m1()).ln(),
        }
    }
}

/// A [`Tail`] in each lane. None is so near 1 that its complement would lose digits.
#[derive(Clone, Copy)]
struct Tails<S: Simd> {
    ln: Lanes<S>,
    upper: Mask<S>,
}

impl<S: Simd> Tails<S> {
    /// The tails on the task's side, or their logs.
    #[inline(always)]
    fn value(self, (function, side): Task) -> Lanes<S> {
        let own = if side == Side::Upper { self.upper } else { !self.upper };
        let tail = exp(self.ln);
        match function {
            Function::Tail => own.select(tail, -tail + 1.0),
            _ => own.select(self.ln, ln_1p(-tail)),
        }
    }
}

/// NaN passes, since it gives NaN.
fn require_probability(q: f64) -> Result<()> {
    require!(
        q.is_nan() || (0.0..=1.0).contains(&q),
        "q must be a probability, from 0 to 1, not {q}"
    );
    Ok(())
}

/// ln(ratio), given also ratio - 1. Whichever is the more accurate is used.
fn ln_ratio(ratio: f64, excess: f64) -> f64 {
    if excess.abs() < 0.5 { excess.ln_1p() } else { ratio.ln() }
}
