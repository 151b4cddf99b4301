//! The 24-point Gauss-Legendre rule on (0, 1).

use std::f64::consts::PI;
use std::sync::LazyLock;

use nalgebra::DMatrix;

pub const POINTS: usize = 24;

pub struct Rule {
    /// Ascending.
    pub nodes: [f64; POINTS],
    pub weights: [f64; POINTS],
    /// Takes a function's values at the nodes to its integrals from 0 to each node.
    pub running: DMatrix<f64>,
}

pub static RULE: LazyLock<Rule> = LazyLock::new(|| {
    let order = POINTS as f64;
    let slope = |x: f64| {
        let values = polynomials(x);
        order * (values[POINTS - 1] - x * values[POINTS]) / (1.0 - x * x)
    };
    let roots: [f64; POINTS] = std::array::from_fn(|i| {
        let guess = -(PI * (i as f64 + 0.75) / (order + 0.5)).cos();
        (0..6).fold(guess, |x, _| x - polynomials(x)[POINTS] / slope(x))
    });
    let weights = roots.map(|x| ((1.0 - x * x) * slope(x).powi(2)).recip());
    let at = roots.map(polynomials);
    let running = DMatrix::from_fn(POINTS, POINTS, |i, j| {
        let higher: f64 = (1..POINTS).map(|k| at[j][k] * (at[i][k + 1] - at[i][k - 1])).sum();
        weights[j] * (1.0 + roots[i] + higher) / 2.0
    });
    Rule { nodes: roots.map(|x| (1.0 + x) / 2.0), weights, running }
});

/// The Legendre polynomials at x.
fn polynomials(x: f64) -> [f64; POINTS + 1] {
    let mut values = [1.0; POINTS + 1];
    values[1] = x;
    for k in 1..POINTS {
        let degree = k as f64;
        values[k + 1] =
            ((2.0 * degree + 1.0) * x * values[k] - degree * values[k - 1]) / (degree + 1.0);
    }
    values
}
