//! Wishart and inverse Wishart matrices by Bartlett's decomposition.
//!
//! A Wishart matrix is (L A)(L A)ᵀ, where L is a factor of the scale and A is lower triangular,
//! with A_jj² ~ χ²(df - j) and standard normals below. An inverse Wishart matrix has B⁻¹ in place
//! of A, where B is the same with its diagonal reversed.
//!
//! Start at [`linalg::sample_wishart`](crate::linalg::sample_wishart) for one nalgebra matrix, or
//! at [`Wishart::sample`] for a stack of laws.

mod large;
mod small;
mod spectrum;
mod trace;

use crate::error::require;
use crate::simd::with_simd;
use crate::stack::Stack;
use crate::{Context, Result, Seed};
pub use spectrum::sample_spectra;
pub use trace::LogdetAndTrace;
pub(crate) use trace::trace_with;

/// The largest matrices that are drawn across lanes. The choice must depend on nothing else,
/// since it changes the stream.
const LARGEST_IN_LANES: usize = 104;

/// A stack of Wishart or inverse Wishart laws.
pub struct Wishart<'a> {
    /// The degrees of freedom: above rank - 1, or for the Wishart law any positive integer.
    pub df: &'a Stack<'a>,
    /// Factors of the scales, as [`factor_and_rank`](crate::dense::factor_and_rank) gives
    /// them, broadcast together with `df`.
    pub factor: &'a Stack<'a>,
    /// Whether the law is the inverse Wishart.
    pub inverse: bool,
    /// Whether to give each draw's lower triangular factor in its place.
    pub cholesky: bool,
}

impl Wishart<'_> {
    /// Fills `out` with the draws from number `start` on. A draw is one matrix from each law.
    pub fn sample(&self, context: Context, seed: Seed, start: u64, out: &mut [f64]) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let first = start.checked_mul(self.df.len() as u64);
        require!(first.is_some(), "start is too large: the draws must end before number 2**64");
        let first = first.unwrap_or_default();
        if self.factor.rows <= LARGEST_IN_LANES {
            with_simd!(simd => small::sample(simd, self, context, seed, first, out))
        } else {
            large::sample(self, context, seed, first, out)
        }
    }

    /// The law of matrix number `matrix` of the whole stream.
    fn law_of(&self, matrix: u64) -> usize {
        (matrix % self.df.len() as u64) as usize
    }

    /// How many fewer degrees of freedom than the law has go to diagonal entry `j`.
    fn deficit(&self, j: usize) -> f64 {
        (if self.inverse { self.factor.rows - 1 - j } else { j }) as f64
    }

    /// How many columns of the triangle can be nonzero with `df` degrees of freedom.
    fn columns(&self, df: f64) -> usize {
        self.factor.rows.min(df.ceil() as usize)
    }
}
