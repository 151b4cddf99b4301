//! The symmetric eigensolver.
//!
//! Both paths reduce to tridiagonal form by Householder reflections. Small matrices then take QL
//! sweeps across lanes, and large ones divide and conquer.

pub mod decomposition;
mod divide;
pub mod graded;
mod large;
mod ql;
mod reduction;
mod rotations;
mod secular;
pub mod singular;
mod small;

pub use large::leading_sign;
