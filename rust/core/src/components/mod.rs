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

pub use principal::{Evidence, Samples, axes_of_matrices, axes_of_rows};
pub use project::Projection;
pub use shuffle::shuffled_spectra;
pub use sparse::sparse_components;

use crate::blas::{Accum, MatRef, Matrix, multiply};
use crate::{Context, Result};

/// A new matrix of `left · right`.
fn product(context: Context, left: MatRef<f64>, right: MatRef<f64>) -> Result<Matrix> {
    let mut result = Matrix::zeros(left.nrows(), right.ncols())?;
    multiply(context, (result.view_mut(), Accum::Replace), 1.0, left, right)?;
    Ok(result)
}
