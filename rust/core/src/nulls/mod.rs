//! The null laws of multivariate tests: their samplers, their exact tails and their power.

pub mod exact;
pub mod power;
mod samplers;

pub use samplers::{BetaTerm, MAX_DF, MAX_DIMENSION, NullSampler};
