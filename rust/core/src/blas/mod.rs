//! Large matrices on faer. The work is cut into fixed tiles, each done on one thread, so that it
//! can be interrupted and its bits do not depend on the thread count.

pub mod algebra;
pub mod few_vectors;
pub mod inner_products;
mod matrix;
mod packing;
mod products;
mod qr;
mod strips;
pub mod tile_products;
pub mod tiles;
pub mod triangles;
mod triangular;
mod vector;

pub use faer::linalg::matmul::triangular::BlockStructure as Structure;
pub use faer::reborrow::{Reborrow, ReborrowMut};
pub use faer::{Accum, MatMut, MatRef};
pub use matrix::Matrix;
pub use products::{
    banded_product, clear_band, column_runs, gram, gram_of_lower, multiply, product,
};
pub use qr::orthonormalize;
pub use triangular::{eliminate, inverse_squares, invert_lower, solve_lower, solve_transposed};
pub use vector::{add_multiple, dot, dots};
