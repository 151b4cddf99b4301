//! The loops of hypothesis tests that are not plain linear algebra.

mod correlation;
mod divergence;
mod hypothesis;
mod likelihood;
mod resample;

pub use correlation::correlation_statistics;
pub use divergence::Divergence;
pub use hypothesis::Hypothesis;
pub use likelihood::{independence, sphericity};
pub use resample::MaxResampler;
