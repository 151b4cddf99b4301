//! The power of the tests of means: the chance that a noncentral statistic passes a critical value.
//!
//! ```
//! use covara::nulls::power::{Design, Statistic};
//! use covara::{Context, Seed};
//!
//! let design = Design::new(Statistic::Wilks, 3, 12, 2)?;
//! let power = design.power(Context::default(), &[20.0], 1.1528821073, 1e-4, Seed(0))?;
//! assert!((power.value - 0.72396).abs() < 4.0 * power.standard_error);
//! # Ok::<(), covara::Error>(())
//! ```

mod any_rank;
mod noncentral;
mod rank_one;

pub use noncentral::chi_square_tail;

use crate::error::require;
use crate::{Context, Result, Seed};

/// The most roots for which power is computed. The work grows as their cube.
const MAX_ROOTS: u64 = 300;

/// A function of the roots λ of E⁻¹H.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Statistic {
    /// The sum of ln(1 + λ).
    Wilks,
    /// The sum of λ / (1 + λ).
    Pillai,
    /// The sum of λ.
    HotellingLawley,
    /// The largest λ.
    Roy,
}

/// A probability and its Monte Carlo error.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Power {
    /// The probability.
    pub value: f64,
    /// Its standard error, which is 0 if it is exact.
    pub standard_error: f64,
}

/// A MANOVA test. The roots' law is the same with p and df_hyp exchanged at fixed df_error - p.
#[derive(Debug, Clone, Copy)]
pub struct Design {
    statistic: Statistic,
    /// min(p, df_hyp).
    roots: usize,
    /// max(p, df_hyp).
    df_hyp: f64,
    /// df_error - p + `roots`.
    df_error: f64,
}

impl Design {
    /// For `p` variables, and these degrees of freedom of E and H.
    pub fn new(statistic: Statistic, p: u64, df_error: u64, df_hyp: u64) -> Result<Self> {
        let roots = p.min(df_hyp);
        require!(df_error >= p, "df_error must be at least p, {p}, not {df_error}");
        require!(
            (1..=MAX_ROOTS).contains(&roots),
            "power is computed for min(p, df_hyp) from 1 to {MAX_ROOTS}, not {roots}; use \
             covara.simulate"
        );
        let (df_hyp, df_error) = (p.max(df_hyp) as f64, (df_error - p + roots) as f64);
        Ok(Self { statistic, roots: roots as usize, df_hyp, df_error })
    }

    /// How many roots are not zero.
    pub fn roots(&self) -> usize {
        self.roots
    }

    /// The chance of a statistic above `critical`, with a standard error of at most `precision`.
    /// `noncentrality` lists the positive eigenvalues of Σ⁻¹ times the population's H.
    pub fn power(
        &self,
        context: Context,
        noncentrality: &[f64],
        critical: f64,
        precision: f64,
        seed: Seed,
    ) -> Result<Power> {
        require!(
            (1..=self.roots).contains(&noncentrality.len())
                && noncentrality.iter().all(|&value| value > 0.0 && value <= 1e100),
            "noncentrality must list from 1 to {} positive numbers up to 1e100",
            self.roots
        );
        require!(critical > 0.0 && precision > 0.0, "critical and precision must be positive");
        match *noncentrality {
            [only] => rank_one::power(context, self, only, critical, precision, seed),
            _ => any_rank::power(context, self, noncentrality, critical, precision, seed),
        }
    }
}
