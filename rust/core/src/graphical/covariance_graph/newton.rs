//! Newton's method for a covariance graph, where conditional fitting crawls.
//!
//! It minimises log det Σ + tr(K S), with K = Σ⁻¹, over the diagonal and the edges of Σ. That is
//! not convex. Where the Hessian is indefinite, a multiple of its expectation is added.

use super::invert;
use crate::blas::Matrix;
use crate::blas::algebra::{factorize, multiply, solve};
use crate::graph::Graph;
use crate::simd::{filled, with_simd};
use crate::{Context, Result};

/// The most variances and edges for which the dense Hessian is formed.
const MOST_UNKNOWNS: usize = 1500;
const MOST_STEPS: usize = 200;

/// Moves `covariance` downhill. At a strict local minimum, returns the size of the last step.
pub(super) fn descend(
    context: Context,
    graph: &Graph,
    sample: &Matrix,
    covariance: &mut Matrix,
) -> Result<Option<f64>> {
    let (p, rows) = (graph.nodes(), graph.rows());
    let count = (rows.columns.len() + p) / 2;
    if count > MOST_UNKNOWNS {
        return Ok(None);
    }
    let pairs: Vec<(usize, usize)> = (0..p)
        .flat_map(|i| rows.row(i).iter().map(move |&j| (i, j as usize)))
        .filter(|(i, j)| i >= j)
        .collect();
    let square = || Matrix::zeros(p, p);
    let (mut precision, mut sandwich, mut trial, mut work) =
        (square()?, square()?, square()?, square()?);
    let (mut hessian, mut step) = (Matrix::zeros(count, count)?, filled(count, 0.0)?);
    let evaluate =
        |covariance: &Matrix, work: &mut Matrix, precision: &mut Matrix| -> Result<f64> {
            let logdet = invert(context, covariance, work, precision)?;
            let terms = (0..p).flat_map(|j| precision.column(j).iter().zip(sample.column(j)));
            Ok(logdet.unwrap_or(f64::INFINITY) + terms.map(|(k, s)| k * s).sum::<f64>())
        };
    let mut value = evaluate(covariance, &mut work, &mut precision)?;
    let mut previous = f64::INFINITY;
    for _ in 0..MOST_STEPS {
        multiply(context, &mut work, sample, &precision)?;
        multiply(context, &mut sandwich, &precision, &work)?;
        let k = |i: usize, j: usize| precision.column(j)[i];
        let ksk = |i: usize, j: usize| 0.5 * (sandwich.column(j)[i] + sandwich.column(i)[j]);
        let mut used = None;
        // With a damping of 1 or more, `m` is positive definite, and so is the Hessian.
        for damping in [0.0, 1e-4, 1e-3, 0.01, 0.04, 0.2, 1.0, 2.0] {
            context.check()?;
            let m = |i: usize, j: usize| 2.0 * ksk(i, j) - (1.0 - damping) * k(i, j);
            for (at, &(i, j)) in pairs.iter().enumerate() {
                for (entry, &(a, b)) in hessian.column_mut(at).iter_mut().zip(&pairs).skip(at) {
                    *entry = (k(i, a) * m(j, b) + k(j, b) * m(i, a))
                        + (k(i, b) * m(j, a) + k(j, a) * m(i, b));
                }
            }
            if factorize(context, &mut hessian)? {
                used = Some(damping);
                break;
            }
        }
        let Some(damping) = used else { break };
        step.iter_mut().zip(&pairs).for_each(|(to, &(i, j))| *to = 2.0 * (ksk(i, j) - k(i, j)));
        let decrement = with_simd!(simd => solve(simd, &hessian, &mut step)).sqrt();
        // Close to the minimum the value is all rounding, and the decrement shows the progress.
        let close = damping == 0.0 && decrement < 1e-4;
        let (mut length, bound) = (1.0, if close { f64::MAX } else { value });
        loop {
            trial.view_mut().copy_from(covariance.view());
            for (&(i, j), entry) in pairs.iter().zip(&step) {
                trial.column_mut(j)[i] += length * entry;
                trial.column_mut(i)[j] += length * entry;
            }
            value = evaluate(&trial, &mut work, &mut precision)?;
            if value < bound {
                break;
            }
            length *= 0.5;
            if length < 1e-9 {
                return Ok(None);
            }
        }
        std::mem::swap(covariance, &mut trial);
        if close && (decrement < 1e-12 || decrement < 1e-6 && decrement > 0.5 * previous) {
            return Ok(Some(decrement));
        }
        previous = decrement;
    }
    Ok(None)
}
