//! How eigenvalues and eigenvectors move when the matrix does.
//!
//! Start at [`linalg::perturbation`](crate::linalg::perturbation) for two nalgebra matrices. On
//! stacks, [`perturbation`] measures a change and [`expansion()`] predicts it.

mod expansion;
mod formulas;

pub use expansion::{expansion, perturbation};
pub use formulas::{repulsion, subspace_error, value_cov, vector_cov};
