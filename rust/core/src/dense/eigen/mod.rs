//! Symmetric eigendecompositions, and the verbs that stand on them.
//!
//! Both paths reduce to tridiagonal form by Householder reflections. Small matrices then take QL
//! sweeps across lanes, and large ones divide and conquer.

mod axes;
mod canonical;
mod decomposition;
mod divide;
mod formulas;
mod graded;
mod large;
mod perturbation;
mod power;
mod ql;
mod reduction;
mod secular;
mod singular;
mod small;
mod spectrum;
mod verb;

pub use axes::principal_axes;
pub use canonical::canonical_pairs;
pub use formulas::{repulsion, subspace_error, value_cov, vector_cov};
pub use large::leading_sign;
pub use perturbation::{expansion, perturbation};
pub use power::{low_rank, power};
pub use spectrum::{aligned_spectrum, eigh, eigvalsh, simple_spectrum};
