//! The null laws of multivariate tests: their samplers and their exact tails.

pub mod exact;
mod samplers;

pub use samplers::{BetaTerm, MAX_DF, MAX_DIMENSION, NullSampler};
