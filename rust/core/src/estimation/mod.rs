//! Estimates of a covariance beyond the sample's own: by shrinkage, and with missing cells.

mod em;
mod missing;
mod shrinkage;

pub use em::{Ending, fit_incomplete};
pub use missing::impute;
pub use shrinkage::{shrink_eigenvalues, shrink_linearly};
