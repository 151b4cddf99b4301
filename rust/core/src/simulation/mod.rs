//! The summary of a Monte Carlo run, the estimates that are read from it, and far tails.

mod estimates;
pub mod summary;
pub mod tail;

pub use estimates::{Query, interval_ranks};
