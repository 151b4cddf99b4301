//! Principal components that are found from the rows, without their p x p covariance.

mod deviations;
mod krylov;
mod shuffle;
mod sparse;
mod thin;

pub use deviations::{Deviations, column_moments};
pub use krylov::leading_pairs;
pub use shuffle::shuffled_spectra;
pub use sparse::sparse_component;

use crate::Context;
use crate::Result;
use crate::dense::blas::Structure::Rectangular;
use crate::dense::blas::{self, Accum, MatMut, MatRef};

/// Sets `target` to `scale · left · right`, or adds that to it.
fn multiply(
    context: Context,
    (target, accumulate): (MatMut<f64>, Accum),
    scale: f64,
    left: MatRef<f64>,
    right: MatRef<f64>,
) -> Result<()> {
    let (left, right) = ((left, Rectangular), (right, Rectangular));
    blas::product(context, (target, Rectangular), accumulate, scale, left, right)
}
