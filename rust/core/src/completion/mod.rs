//! Maximum-entropy completion of a covariance that is known only on a graph.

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
pub(crate) use fronts::Masks;
pub(crate) use matrices::Vectors;
pub use matrices::{factorize_precision, precision, whole_precision};
