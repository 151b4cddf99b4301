//! Principal components, dense and sparse, and their scores.

mod basis;
mod canonical;
mod deviations;
mod krylov;
mod principal;
mod project;
mod refine;
mod shuffle;
mod sparse;

pub use basis::leading_signs;
pub use canonical::canonical_pairs;
pub use principal::{Samples, axes_of_matrices, axes_of_rows};
pub use project::Projection;
pub use shuffle::shuffled_spectra;
pub use sparse::sparse_components;
