//! Checks of the Gaussian assumption: statistics of normality, and a fit that outliers cannot pull.

mod mcd;
mod normality;
mod reweight;
mod sample;

pub use normality::Normality;
pub use reweight::{Reweighting, reweighted_mcd};
