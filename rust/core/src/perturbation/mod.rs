//! How eigenvalues and eigenvectors move when the matrix does.

mod expansion;
mod formulas;

pub use expansion::{expansion, perturbation};
pub use formulas::{repulsion, subspace_error, value_cov, vector_cov};
