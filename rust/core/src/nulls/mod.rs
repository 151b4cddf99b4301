//! The null laws of multivariate tests: their samplers, their exact tails and their power.

mod curve;
pub mod exact;
pub mod power;
mod samplers;

pub(crate) use curve::Curve;
pub use samplers::NullSampler;
