//! The 24-point Gauss-Legendre rule on (0, 1).

use std::array::from_fn;
use std::sync::LazyLock;

use nalgebra::DMatrix;

use super::traces::rule::{LONG, MANY};

pub const POINTS: usize = MANY;

pub struct Rule {
    /// Ascending.
    pub nodes: [f64; POINTS],
    pub weights: [f64; POINTS],
    /// Takes a function's values at the nodes to its integrals from 0 to each node.
    pub running: DMatrix<f64>,
}

pub static RULE: LazyLock<Rule> = LazyLock::new(|| {
    let (roots, at) = (&LONG.nodes.high, &LONG.polynomials);
    let weights: [f64; POINTS] = from_fn(|i| LONG.weights[i] / 2.0);
    // The nodes are the roots of the polynomial of degree `POINTS`.
    let above = |k: usize, i: usize| at.get(k + 1).map_or(0.0, |polynomial| polynomial[i]);
    let running = DMatrix::from_fn(POINTS, POINTS, |i, j| {
        let higher: f64 = (1..POINTS).map(|k| at[k][j] * (above(k, i) - at[k - 1][i])).sum();
        weights[j] * (1.0 + roots[i] + higher) / 2.0
    });
    Rule { nodes: from_fn(|i| (1.0 + roots[i]) / 2.0), weights, running }
});
