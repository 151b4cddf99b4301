//! The loops of hypothesis tests that are not plain linear algebra.

mod columns;
mod correlation;
mod divergence;
mod groups;
mod hypothesis;
mod kurtosis;
mod least_squares;
mod likelihood;
mod means;
mod resample;
mod welch;

pub use columns::{constant_difference, differences};
pub use correlation::{correlation_statistics, matrices_of, pairs_of};
pub use divergence::divergence;
pub use groups::{box_m, wald};
pub use hypothesis::Hypothesis;
pub use kurtosis::kurtosis;
pub use least_squares::LeastSquares;
pub use likelihood::{independence, sphericity};
pub use means::{intervals, matched_f};
pub use resample::MaxResampler;
pub use welch::largest_welch;
