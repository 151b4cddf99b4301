//! Cholesky factorisations, as engines that the verbs on stacks are written against.
//!
//! [`Tiled`] works on eight matrices across lanes and [`Blocked`] on one large matrix. A matrix
//! that either flags is redone alone by [`Semidefinite`], which finds its rank or names its fault.

mod blocked;
mod by_rows;
mod engine;
mod semidefinite;
mod symmetry;
mod tiled;

pub use blocked::Blocked;
pub(crate) use by_rows::{map_rows, multiply, suits_rows, symmetric_rows};
pub use engine::{Engine, Operation, Partition, Window, run, suits_lanes};
pub(crate) use engine::{factorize, with_engine};
pub use semidefinite::Semidefinite;
pub use symmetry::{require_finite, require_symmetric, symmetrize};
pub use tiled::Tiled;

pub(crate) use by_rows::standardize_rows;
pub(crate) use engine::log_pivots;
pub(crate) use semidefinite::rotate_to_echelon;
