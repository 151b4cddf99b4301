//! Wishart sampling, perturbation and completion on nalgebra matrices.

use nalgebra::{DMatrix, DVector};

use super::{CONTEXT, Dense, apply, array, size};
use crate::completion::{self, Obstacle};
use crate::error::require;
use crate::graph::Graph;
use crate::simd::zeros;
use crate::stack::{Array, OnError, Options};
use crate::wishart::Wishart;
use crate::{Error, Result, Seed, dense};

/// `count` Wishart matrices, with mean `df` times `scale`. The same seed gives the same draws.
///
/// `scale` may be singular. `df` is a positive integer, or any number above its rank less 1.
///
/// ```
/// let scale = nalgebra::Matrix2::new(2.0, 1.0, 1.0, 1.0);
/// let draws = covara::linalg::sample_wishart(5.0, &scale, 10_000, covara::Seed(1))?;
/// let mean = draws.iter().map(|draw| draw[(0, 1)]).sum::<f64>() / 10_000.0;
/// assert!((mean - 5.0).abs() < 0.2);
/// # Ok::<(), covara::Error>(())
/// ```
pub fn sample_wishart(
    df: f64,
    scale: &impl Dense,
    count: usize,
    seed: Seed,
) -> Result<Vec<DMatrix<f64>>> {
    sample(df, scale, false, count, seed)
}

/// `count` inverse Wishart matrices, for a positive definite `scale` of p rows and `df` above p - 1.
pub fn sample_inverse_wishart(
    df: f64,
    scale: &impl Dense,
    count: usize,
    seed: Seed,
) -> Result<Vec<DMatrix<f64>>> {
    sample(df, scale, true, count, seed)
}

fn sample(
    df: f64,
    scale: &impl Dense,
    inverse: bool,
    count: usize,
    seed: Seed,
) -> Result<Vec<DMatrix<f64>>> {
    let scale = array("scale", scale).square_matrices()?;
    let p = scale.rows;
    require!(p > 0, "scale must have at least one row");
    let (mut factor, mut rank) = (zeros(p * p)?, [0.0]);
    let outs = [&mut factor[..], &mut rank];
    dense::factor_and_rank(*CONTEXT, &scale, !inverse, Options::default(), outs)?;
    let least = (rank[0] - 1.0).max(0.0);
    require!(
        df.is_finite() && (df > least || !inverse && df >= 1.0 && df.fract() == 0.0),
        "df must be finite and above {least}{}, not {df}",
        if inverse { "" } else { ", or a positive integer" }
    );
    let df = &Array::row_major("df", std::slice::from_ref(&df), &[]).scalars()?;
    let factor = &Array::row_major("scale", &factor, &[p, p]).matrices()?;
    let mut draws = zeros(count.saturating_mul(p * p))?;
    Wishart { df, factor, inverse, cholesky: false }.sample(*CONTEXT, seed, 0, &mut draws)?;
    Ok(draws.chunks_exact(p * p).map(|draw| DMatrix::from_row_slice(p, p, draw)).collect())
}

/// How far the eigenpairs of a matrix moved. Eigenvalues descend, and eigenvectors are columns.
#[derive(Debug, Clone)]
pub struct Perturbation {
    /// The eigenvalues before and after.
    pub values: [DVector<f64>; 2],
    /// The eigenvectors before and after. Each of the second has the sign nearer to the first.
    pub vectors: [DMatrix<f64>; 2],
    /// ‖E‖₂, the spectral norm of the change, which bounds each eigenvalue's move (Weyl).
    pub norm: f64,
    /// The distance that each eigenvector moved.
    pub vector_errors: DVector<f64>,
    /// The Davis-Kahan bound on that distance, 2√2 ‖E‖₂ / gap. It is infinite at a tie.
    pub vector_bounds: DVector<f64>,
}

/// Compares the eigenpairs of two symmetric matrices.
///
/// ```
/// let cov = nalgebra::Matrix2::new(3.0, 0.0, 0.0, 1.0);
/// let moved = covara::linalg::perturbation(&cov, &nalgebra::Matrix2::new(3.0, 0.1, 0.1, 1.0))?;
/// assert!((moved.vector_errors[0] - 0.05).abs() < 1e-3);
/// assert!(moved.vector_errors[0] < moved.vector_bounds[0]);
/// # Ok::<(), covara::Error>(())
/// ```
pub fn perturbation(cov: &impl Dense, perturbed: &impl Dense) -> Result<Perturbation> {
    let perturbed = array("perturbed", perturbed).square_matrices()?;
    let p = size(cov);
    let shapes = [(p, 1), (p, 1), (p, p), (p, p), (1, 1), (1, 1), (p, 1), (p, 1), (p, 1)];
    let [values, new_values, vectors, new_vectors, norm, _, errors, bounds, _] =
        apply(cov, shapes, |context, cov, options, outs| {
            crate::perturbation::perturbation(context, [cov, &perturbed], options, outs)
        })?;
    Ok(Perturbation {
        values: [values.column(0).into(), new_values.column(0).into()],
        vectors: [vectors, new_vectors],
        norm: norm[0],
        vector_errors: errors.column(0).into(),
        vector_bounds: bounds.column(0).into(),
    })
}

/// The covariance of greatest entropy among those with some given entries.
#[derive(Debug, Clone)]
pub struct Completion {
    /// The completed matrix.
    pub covariance: DMatrix<f64>,
    /// Its inverse, which is exactly zero wherever the covariance was unknown.
    pub precision: DMatrix<f64>,
    /// The log determinant of the covariance.
    pub logdet: f64,
}

/// Fills in the entries of `partial` that are NaN. It fails if no positive definite matrix fits.
///
/// ```
/// let partial = nalgebra::Matrix3::new(1.0, 0.5, f64::NAN, 0.5, 1.0, 0.5, f64::NAN, 0.5, 1.0);
/// let completion = covara::linalg::complete(&partial)?;
/// assert!((completion.covariance[(0, 2)] - 0.25).abs() < 1e-14);
/// assert_eq!(completion.precision[(0, 2)], 0.0);
/// # Ok::<(), covara::Error>(())
/// ```
pub fn complete(partial: &impl Dense) -> Result<Completion> {
    let (context, partial) = (*CONTEXT, array("partial", partial).square_matrices()?);
    require!(partial.rows > 0, "partial must have at least one row");
    let graph = Graph::from_known(context, &partial)?;
    let (p, slots) = (graph.nodes(), graph.layout(context)?.slot_count());
    let (mut factor, mut known, mut logdet) = (zeros(slots)?, zeros(slots)?, [0.0]);
    let out = [&mut factor[..], &mut known, &mut logdet, &mut [0.0]];
    let settings = (f64::EPSILON, OnError::Raise);
    if let Some((_, obstacle)) =
        completion::complete(context, &graph, (&partial, 1.0), settings, out)?
    {
        let reason = match obstacle {
            Obstacle::Clique(nodes) => {
                format!("the block of variables {nodes:?} is not positive definite")
            }
            Obstacle::Certificate { .. } => "its entries conflict around a cycle".into(),
        };
        return Err(Error::Invalid(format!(
            "partial has no positive definite completion: {reason}"
        )));
    }
    let factor = Array::row_major("factor", &factor, &[slots]).vectors()?;
    let known = Array::row_major("known", &known, &[slots]).vectors()?;
    let (mut covariance, mut precision) = (zeros(p * p)?, zeros(p * p)?);
    completion::covariance(context, &graph, &factor, &known, &mut covariance)?;
    completion::precision(context, &graph, &factor, true, &mut precision)?;
    let [covariance, precision] = [covariance, precision].map(|all| DMatrix::from_vec(p, p, all));
    Ok(Completion { covariance, precision, logdet: logdet[0] })
}
