//! The probabilities of rectangles under Gaussian and t laws, and the law of the largest of
//! correlated statistics.
//!
//! Up to three dimensions they come from quadrature, and beyond from quasi-random points. Either
//! way the error is relative, however small the probability.
//!
//! ```
//! use covara::rectangles::{Accuracy, Rectangle};
//! use covara::{Context, Seed};
//!
//! let (factor, lower) = ([1.0, 0.0, 0.5, 0.75f64.sqrt()], [f64::NEG_INFINITY; 2]);
//! let (center, df) = (&[0.0; 2], f64::INFINITY);
//! let orthant = Rectangle { center, factor: &factor, df, lower: &lower, upper: &[0.0; 2] };
//! let found = orthant.probability(Context::new(1), Accuracy { rtol: 1e-4, seed: Seed(0) })?;
//! assert!((found.ln.exp() - 1.0 / 3.0).abs() < 1e-12);
//! # Ok::<(), covara::Error>(())
//! ```

mod bivariate;
mod maximum;
mod nested;
pub(crate) mod normal;
mod points;
mod quadrature;
mod radius;
mod roots;
mod sampled;
mod separation;
mod single;
mod stacks;
mod tilt;
mod union;

pub use maximum::Maximum;
use separation::{Limit, Separated, dot};
pub use stacks::probabilities;
use tilt::Tilt;

use crate::error::require;
use crate::{Context, Result, Seed};

/// The most variables that may have a finite limit.
pub const MAX_VARIABLES: usize = 1000;
/// The relative error of the quadrature rules.
const RULES_ERROR: f64 = 1e-12;

/// What is asked of an estimate.
#[derive(Debug, Clone, Copy)]
pub struct Accuracy {
    /// The relative error that is allowed.
    pub rtol: f64,
    /// The seed of the scrambles.
    pub seed: Seed,
}

/// A probability.
#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    /// Its logarithm.
    pub ln: f64,
    /// A bound on its relative error that holds as often as three standard errors do. It is
    /// infinite if no point was found in the rectangle, which may then miss a singular law.
    pub error: f64,
}

/// The event `lower` < X ≤ `upper`, for X = `center` + `factor` Z / √(χ²(`df`) / `df`).
#[derive(Clone, Copy)]
pub struct Rectangle<'a> {
    /// One number for each variable.
    pub center: &'a [f64],
    /// One row for each variable, with any number of columns.
    pub factor: &'a [f64],
    /// Infinite for a Gaussian law.
    pub df: f64,
    /// The lower limits, which may be infinite.
    pub lower: &'a [f64],
    /// The upper limits, which may be infinite.
    pub upper: &'a [f64],
}

impl Rectangle<'_> {
    /// Its probability, which is NaN if a limit is.
    pub fn probability(self, context: Context, accuracy: Accuracy) -> Result<Estimate> {
        let exactly = |ln| Ok(Estimate { ln, error: 0.0 });
        if self.lower.iter().chain(self.upper).any(|limit| limit.is_nan()) {
            return exactly(f64::NAN);
        }
        let Some(limits) = self.limits() else { return exactly(f64::NEG_INFINITY) };
        if limits.is_empty() {
            return exactly(0.0);
        }
        require!(
            limits.len() <= MAX_VARIABLES,
            "a rectangle may limit at most {MAX_VARIABLES} variables, but this one limits {}",
            limits.len()
        );
        // A t vector reaches a distant rectangle mostly through a small s.
        let distance =
            limits.iter().fold(0f64, |most, limit| most.max(limit.lower).max(-limit.upper));
        let s = (distance / self.df.sqrt()).hypot(1.0).recip().max(1e-300);
        let separated = Separated::new(context, limits, s)?;
        let Estimate { ln, error } = if nested::suits(&separated, self.df) {
            nested::estimate(context, separated, self.df, accuracy.rtol)?
        } else {
            let tilt = Tilt::new(context, &separated, self.df, s)?;
            sampled::estimate(context, &separated, tilt, accuracy)?
        };
        // Limits beyond the range of the arithmetic were moved to its edge.
        let ln = if ln < -1e290 { f64::NEG_INFINITY } else { ln };
        Ok(Estimate { ln: if ln > 0.0 { 0.0 } else { ln }, error })
    }

    /// The limits that can fail, on standardised variables, or `None` if one is sure to.
    fn limits(self) -> Option<Vec<Limit>> {
        let (mut limits, columns) = (Vec::new(), self.factor.len() / self.center.len());
        for (variable, &center) in self.center.iter().enumerate() {
            let (lower, upper) = (self.lower[variable], self.upper[variable]);
            let slopes = &self.factor[variable * columns..][..columns];
            let deviation = dot(slopes, slopes).sqrt();
            if lower >= upper || (deviation == 0.0 && !(lower < center && center <= upper)) {
                return None;
            }
            if deviation > 0.0 && (lower.is_finite() || upper.is_finite()) {
                let (width, slopes) = (upper - lower, slopes.to_vec());
                let limit = Limit { lower: lower - center, upper: upper - center, width, slopes };
                // A limit that is open below is the quicker kind.
                limits.push(limit.over(if upper.is_finite() { deviation } else { -deviation }));
            }
        }
        Some(limits)
    }
}
