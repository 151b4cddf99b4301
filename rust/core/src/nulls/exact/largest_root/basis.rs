//! The orthonormal functions of the Laguerre and Jacobi ensembles.
//!
//! ψ_k is ψ_0 times a polynomial of degree k in t, where t = x for a Wishart matrix and
//! t = x / (1 + x) for Roy's root. They are orthonormal in y = ln x, and satisfy
//! β_k ψ_{k+1} = (t - α_k) ψ_k - β_{k-1} ψ_{k-1} and dψ_k/dy = c_{k-1} ψ_{k-1} - c_k ψ_{k+1}.

use std::f64::consts::{PI, TAU};

use crate::nulls::exact::ln_ratio;
use crate::simd::binet::binet;

/// The weight of the roots' joint density: t^((a-1)/2) times (1-t)^((b-1)/2), or times exp(-t/2)
/// if there is no b.
#[derive(Debug, Clone, Copy)]
pub struct Weight {
    pub a: f64,
    pub b: Option<f64>,
}

#[derive(Debug, Clone)]
pub struct Basis {
    pub weight: Weight,
    /// The number of roots.
    pub size: usize,
    /// For the variable that [`Basis::variable`] gives.
    pub alpha: Vec<f64>,
    pub beta: Vec<f64>,
    pub c: Vec<f64>,
    /// The eigenvalues of the differential equation that the functions solve.
    pub lambda: Vec<f64>,
    /// The integrals of ψ_k over all y. Odd ones are 0.
    pub totals: Vec<f64>,
    ln_peak: f64,
}

impl Basis {
    pub fn new(size: usize, weight: Weight) -> Self {
        let table = |entry: &dyn Fn(f64) -> f64| -> Vec<f64> {
            (0..size + 2).map(|k| entry(k as f64)).collect()
        };
        let (a, big_a) = (weight.a, weight.a + 1.0);
        let (alpha, beta, c, lambda);
        // ψ_0² is a gamma or beta density of y: `spread` is its variance by Stirling's formula,
        // and `excess` and `half_excess` correct that for it and for ψ_0 itself.
        let (spread, excess, half_excess);
        if let Some(b) = weight.b {
            let (g, big_b) = (a + b, b + 1.0);
            let (sign, least) = if a > b { (-1.0, big_b) } else { (1.0, big_a) };
            alpha = table(&|k| match k {
                0.0 => sign * least / (g + 2.0),
                _ => {
                    sign * (2.0 * k * (k + g + 1.0) + least * g)
                        / ((2.0 * k + g) * (2.0 * k + g + 2.0))
                }
            });
            beta = table(&|k| {
                let (r, middle) = (k + 1.0, 2.0 * k + 2.0 + g);
                (r * (r + a) * (r + b) * (r + g) / (middle * middle - 1.0)).sqrt() / middle
            });
            c = table(&|k| (g / 2.0 + 1.0 + k) * beta[k as usize]);
            lambda = table(&|k| k * (k + g + 1.0));
            let delta = |f: f64| binet(f * big_a) + binet(f * big_b) - binet(f * (g + 2.0));
            (spread, excess, half_excess) = (1.0 / big_a + 1.0 / big_b, delta(1.0), delta(0.5));
        } else {
            alpha = table(&|k| 2.0 * k + big_a);
            beta = table(&|k| ((k + 1.0) * (k + big_a)).sqrt());
            c = table(&|k| beta[k as usize] / 2.0);
            lambda = table(&|k| k);
            (spread, excess, half_excess) = (1.0 / big_a, binet(big_a), binet(big_a / 2.0));
        }
        let mut totals = vec![0.0; size + 1];
        totals[0] = (8.0 * PI * spread).powf(0.25) * (half_excess - excess / 2.0).exp();
        for k in (2..=size).step_by(2) {
            totals[k] = c[k - 2] / c[k - 1] * totals[k - 2];
        }
        let ln_peak = -(TAU * spread).ln() / 4.0 - excess / 2.0;
        Self { weight, size, alpha, beta, c, lambda, totals, ln_peak }
    }

    /// t and 1 - t at x. For a Wishart matrix the second is 1.
    pub fn position(&self, x: f64) -> (f64, f64) {
        if self.weight.b.is_some() { (x / (1.0 + x), 1.0 / (1.0 + x)) } else { (x, 1.0) }
    }

    /// The polynomials' variable: t, or t - 1 where the roots crowd near 1.
    pub fn variable(&self, (t, rest): (f64, f64)) -> f64 {
        if self.weight.b.is_some_and(|b| self.weight.a > b) { -rest } else { t }
    }

    /// ln ψ_0 at a position.
    pub fn ln_first(&self, (t, rest): (f64, f64)) -> f64 {
        let deviance = |expected: f64, actual: f64| {
            let excess = (actual - expected) / expected;
            expected * (excess - ln_ratio(actual / expected, excess))
        };
        let big_a = self.weight.a + 1.0;
        let fall = match self.weight.b.map(|b| b + 1.0) {
            Some(big_b) => {
                let sum = big_a + big_b;
                deviance(big_a, sum * t) + deviance(big_b, sum * rest)
            }
            None => deviance(big_a, t),
        };
        self.ln_peak - fall / 2.0
    }

    /// For an odd size: the totals are this multiple of the next column of P, the matrix of
    /// ∬ sign(y' - y) ψ_j(y) ψ_k(y'). So P bordered by them is the next P, rescaled.
    pub fn border(&self) -> f64 {
        self.totals[self.size - 1] * self.c[self.size - 1] / 2.0
    }
}
