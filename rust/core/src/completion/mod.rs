//! Maximum-entropy completion of a covariance that is known only on a graph (Dempster 1972).
//!
//! Start at [`linalg::complete`](crate::linalg::complete) for one nalgebra matrix, or at
//! [`complete()`] for a stack. A chordal graph has a closed form, in `chordal`. Other graphs take
//! `sweeps` of regressions, and then `newton` if those are slow. The result is a sparse factor,
//! from which [`covariance()`] and [`precision`] form the matrices.

mod cholesky;
mod chordal;
mod complete;
mod covariance;
mod entries;
mod fronts;
mod matrices;
mod newton;
mod sweeps;

pub use complete::{Completions, Obstacle, complete, complete_sparse};
pub use covariance::covariance;

pub(crate) use matrices::Vectors;
pub use matrices::{factorize_precision, precision, whole_precision};
