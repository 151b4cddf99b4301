//! Conditions a Gaussian on some of its variables: `cargo run --release --example conditioning`.

use covara::linalg;
use covara::nalgebra::{Matrix2, Matrix3};

fn main() -> covara::Result<()> {
    let cov = Matrix3::from([[4.0, 2.0, 1.0], [2.0, 3.0, 1.0], [1.0, 1.0, 2.0]]);
    let [coefficients, residual] = linalg::regression(&cov, &[2])?;
    println!("coefficients on the last variable:{coefficients:.3}");
    println!("covariance given it:{residual:.3}");

    // The inverse of a Schur complement is a block of the whole inverse.
    let [block, ..] = linalg::block_precision(&cov, &[0, 1])?;
    assert!((&block - linalg::precision(&residual)?).amax() < 1e-14);
    println!("its inverse:{block:.3}");

    let singular = Matrix2::new(1.0, 2.0, 2.0, 4.0);
    println!("{}", linalg::precision(&singular).unwrap_err());
    Ok(())
}
