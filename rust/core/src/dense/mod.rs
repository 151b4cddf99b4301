//! Linear algebra on dense symmetric matrices, alone and in stacks.
//!
//! The verbs take a [`Stack`] and fill slices with one result after
//! another, each row after row. They panic if a slice has the wrong length.

mod checked;
mod cholesky;
mod congruence;
mod correlation;
mod exponential;
mod generalized;
mod geometric_mean;
mod logarithm;
mod nearest_correlation;
mod pairs;
mod power;
mod rank;
mod solve;
mod update;

use crate::Result;
use crate::error::{require, shape_text};
use crate::stack::Stack;

pub use cholesky::{cholesky, factor_and_rank, logdet, transposed_factor};
pub use congruence::congruence;
pub use correlation::{correlation, partial_correlation};
pub use nearest_correlation::nearest_correlation;
pub use pairs::partial_correlation_of_pairs;
pub use rank::{is_psd, rank};
pub use solve::{solve, squared_mahalanobis};
pub use update::{cholesky_update, precision_update};

pub use crate::blas::orthonormalize;
pub use crate::factor::{Partition, require_finite};
pub use crate::laws::{
    Whitening, condition_on_one, conditional_center, fourth_moments, image_of_center,
    image_of_scale, log_diagonal, uncorrelated, whiten,
};
pub use crate::moments::{moments, pool, pooled_moments, scatter_about};
pub use crate::precision::{Block, block_precision, precision, precision_block};
pub use crate::schur::{regression, schur_complement};
pub use crate::stack::{OnError, Options, Tolerance, submatrices, symmetric_copy};
pub use crate::wishart::LogdetAndTrace;

/// Fails unless the square matrices of `other` have `p` rows, as `first` demands.
fn require_size(other: &Stack, p: usize, first: &Stack) -> Result<()> {
    require!(
        other.rows == p,
        "{} must have shape (..., {p}, {p}) to match {} of shape {}, but has shape {}",
        other.name(),
        first.name(),
        shape_text(first.shape()),
        shape_text(other.shape())
    );
    Ok(())
}

/// The stack whose entries carry more rounding, by which an engine that loads both must judge.
fn coarser<'s, 'a>(a: &'s Stack<'a>, b: &'s Stack<'a>) -> &'s Stack<'a> {
    if b.epsilon() > a.epsilon() { b } else { a }
}

/// Eigendecompositions, and the verbs that stand on them.
pub mod eigen {
    pub use super::exponential::exp;
    pub use super::generalized::generalized_eigh;
    pub use super::geometric_mean::geometric_mean;
    pub use super::logarithm::{distance, log};
    pub use super::power::{low_rank, power};
    pub use crate::components::canonical_pairs;
    pub use crate::eigen::leading_sign;
    pub use crate::laws::principal_axes;
    pub use crate::perturbation::{
        expansion, perturbation, repulsion, subspace_error, value_cov, vector_cov,
    };
    pub use crate::spectrum::{aligned_spectrum, eigh, eigvalsh, simple_spectrum};
}
