//! Symmetric eigendecompositions, and the verbs that stand on them.
//!
//! Both paths reduce to tridiagonal form by Householder reflections. Small matrices then take QL
//! sweeps across lanes, and large ones divide and conquer.

mod axes;
mod decomposition;
mod divide;
mod graded;
mod large;
mod perturbation;
mod power;
mod ql;
mod secular;
mod small;
mod spectrum;

pub use axes::principal_axes;
pub use decomposition::leading_sign;
pub use perturbation::{expansion, perturbation};
pub use power::{low_rank, power};
pub use spectrum::{aligned_spectrum, eigh, eigvalsh, simple_spectrum};
