//! The summary of a Monte Carlo run, and the estimates that are read from it.

mod estimates;
pub mod summary;

pub use estimates::{Query, interval_ranks};
