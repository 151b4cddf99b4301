//! Linear algebra on dense symmetric matrices, alone and in stacks.
//!
//! The verbs take a [`Stack`](crate::array::Stack) and fill slices with one result after
//! another, each row after row. They panic if a slice has the wrong length.

mod cholesky;
mod correlation;
mod power;
mod rank;
mod solve;
mod update;

pub use cholesky::{cholesky, factor_and_rank, logdet, transposed_factor};
pub use correlation::{correlation, partial_correlation};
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

/// Eigendecompositions, and the verbs that stand on them.
pub mod eigen {
    pub use super::power::{low_rank, power};
    pub use crate::components::canonical_pairs;
    pub use crate::eigen::leading_sign;
    pub use crate::laws::principal_axes;
    pub use crate::perturbation::{
        expansion, perturbation, repulsion, subspace_error, value_cov, vector_cov,
    };
    pub use crate::spectrum::{aligned_spectrum, eigh, eigvalsh, simple_spectrum};
}
