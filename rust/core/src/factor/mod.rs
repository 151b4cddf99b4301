//! Cholesky factorisations, as engines that the verbs on stacks are written against.
//!
//! [`Tiled`] works on eight matrices across lanes and [`Blocked`] on one large matrix. A matrix
//! that either flags is redone alone by [`Semidefinite`], which finds its rank or names its fault.

mod blocked;
mod by_rows;
pub mod crossover;
mod engine;
mod paired;
mod semidefinite;
mod symmetry;
mod tiled;

pub use blocked::Blocked;
pub(crate) use by_rows::{map_rows, multiply, standardize_rows, symmetric_rows};
pub use engine::{Engine, Goal, Partition, Window};
pub(crate) use engine::{factorize, log_pivots};
pub use paired::Paired;
pub use semidefinite::Semidefinite;
pub use symmetry::{require_finite, require_symmetric, symmetrize};
pub use tiled::Tiled;

pub(crate) use semidefinite::rotate_to_echelon;
