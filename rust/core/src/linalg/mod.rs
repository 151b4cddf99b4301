//! The five kernels, and the other [`dense`] verbs, on one nalgebra matrix.
//!
//! The kernels are [`sample_wishart`], [`block_precision`], [`schur_complement`], [`perturbation`]
//! and [`complete`]. They use the default tolerances and all CPUs. For stacks, tolerances and
//! thread counts, call [`dense`] itself.

mod kernels;

use std::sync::LazyLock;

pub use kernels::{
    Completion, Perturbation, complete, perturbation, sample_inverse_wishart, sample_wishart,
};

use nalgebra::{DMatrix, DVector, Dim, IsContiguous, RawStorage};

use crate::dense::{self, eigen};
use crate::factor::Partition;
use crate::simd::zeros;
use crate::stack::{Array, Options, Stack};
use crate::{Context, Result};

/// Any nalgebra matrix of `f64` that is stored in one piece, of fixed or dynamic size.
pub trait Dense {
    /// The entries column after column, and the numbers of rows and columns.
    fn entries(&self) -> (&[f64], (usize, usize));
}

impl<R: Dim, C: Dim, S: RawStorage<f64, R, C> + IsContiguous> Dense
    for nalgebra::Matrix<f64, R, C, S>
{
    fn entries(&self) -> (&[f64], (usize, usize)) {
        (self.as_slice(), self.shape())
    }
}

static CONTEXT: LazyLock<Context> = LazyLock::new(Context::default);

fn array<'a>(name: &'static str, matrix: &'a impl Dense) -> Array<'a> {
    let (values, (rows, columns)) = matrix.entries();
    let mut array = Array::row_major(name, values, &[columns, rows]);
    array.shape.reverse();
    array.strides.reverse();
    array
}

fn vector<'a>(name: &'static str, vector: &'a impl Dense) -> Result<Stack<'a>> {
    let values = vector.entries().0;
    Array::row_major(name, values, &[values.len()]).vectors()
}

fn size(matrix: &impl Dense) -> usize {
    matrix.entries().1.0
}

/// Runs a kernel on a square matrix, into results of these shapes.
fn apply<const N: usize>(
    cov: &impl Dense,
    shapes: [(usize, usize); N],
    kernel: impl FnOnce(Context, &Stack, Options, [&mut [f64]; N]) -> Result<()>,
) -> Result<[DMatrix<f64>; N]> {
    let stack = array("cov", cov).square_matrices()?;
    let mut buffers = shapes.map(|_| Vec::new());
    for (buffer, (rows, columns)) in buffers.iter_mut().zip(shapes) {
        *buffer = zeros(rows * columns)?;
    }
    kernel(*CONTEXT, &stack, Options::default(), buffers.each_mut().map(Vec::as_mut_slice))?;
    Ok(std::array::from_fn(|k| DMatrix::from_row_slice(shapes[k].0, shapes[k].1, &buffers[k])))
}

/// A verb with one result.
trait Verb: FnOnce(Context, &Stack, Options, &mut [f64]) -> Result<()> {}

impl<F: FnOnce(Context, &Stack, Options, &mut [f64]) -> Result<()>> Verb for F {}

fn single(cov: &impl Dense, shape: (usize, usize), verb: impl Verb) -> Result<DMatrix<f64>> {
    let [result] =
        apply(cov, [shape], |context, cov, options, [out]| verb(context, cov, options, out))?;
    Ok(result)
}

/// [`single`] for a result of the shape of `cov`.
fn square(cov: &impl Dense, verb: impl Verb) -> Result<DMatrix<f64>> {
    single(cov, cov.entries().1, verb)
}

fn number(cov: &impl Dense, verb: impl Verb) -> Result<f64> {
    Ok(single(cov, (1, 1), verb)?[0])
}

fn rest(cov: &impl Dense, chosen: &[usize]) -> Result<usize> {
    Ok(size(cov) - Partition::chosen_first(size(cov), chosen)?.leading)
}

/// The inverse of a positive definite matrix. See [`dense::precision`].
///
/// ```
/// let cov = nalgebra::Matrix2::new(2.0, 1.0, 1.0, 1.0);
/// assert_eq!(covara::linalg::precision(&cov)?, nalgebra::Matrix2::new(1.0, -1.0, -1.0, 2.0));
/// # Ok::<(), covara::Error>(())
/// ```
pub fn precision(cov: &impl Dense) -> Result<DMatrix<f64>> {
    square(cov, dense::precision)
}

/// See [`dense::block_precision`].
pub fn block_precision(cov: &impl Dense, block: &[usize]) -> Result<[DMatrix<f64>; 3]> {
    let (a, b) = (block.len(), rest(cov, block)?);
    apply(cov, [(a, a), (a, b), (b, b)], |context, cov, options, outs| {
        dense::block_precision(context, cov, block, options, outs)
    })
}

/// The covariance of the other variables given those at `given`. See [`dense::schur_complement`].
///
/// ```
/// let cov = nalgebra::Matrix2::new(4.0, 2.0, 2.0, 3.0);
/// assert_eq!(covara::linalg::schur_complement(&cov, &[0])?[(0, 0)], 2.0);
/// # Ok::<(), covara::Error>(())
/// ```
pub fn schur_complement(cov: &impl Dense, given: &[usize]) -> Result<DMatrix<f64>> {
    let rest = rest(cov, given)?;
    single(cov, (rest, rest), |context, cov, options, out| {
        dense::schur_complement(context, cov, given, options, out)
    })
}

/// See [`dense::regression`].
pub fn regression(cov: &impl Dense, given: &[usize]) -> Result<[DMatrix<f64>; 2]> {
    let rest = rest(cov, given)?;
    apply(cov, [(rest, given.len()), (rest, rest)], |context, cov, options, outs| {
        dense::regression(context, cov, given, options, outs)
    })
}

/// See [`dense::cholesky`].
pub fn cholesky(cov: &impl Dense) -> Result<DMatrix<f64>> {
    square(cov, dense::cholesky)
}

/// See [`dense::logdet`].
pub fn logdet(cov: &impl Dense) -> Result<f64> {
    number(cov, dense::logdet)
}

/// See [`dense::rank`].
pub fn rank(cov: &impl Dense) -> Result<usize> {
    Ok(number(cov, dense::rank)? as usize)
}

/// See [`dense::is_psd`].
pub fn is_psd(matrix: &impl Dense) -> Result<bool> {
    Ok(number(matrix, dense::is_psd)? == 1.0)
}

/// See [`dense::correlation`].
pub fn correlation(cov: &impl Dense) -> Result<DMatrix<f64>> {
    square(cov, dense::correlation)
}

/// See [`dense::partial_correlation`].
pub fn partial_correlation(cov: &impl Dense) -> Result<DMatrix<f64>> {
    square(cov, dense::partial_correlation)
}

/// See [`dense::solve`]. `sides` is a vector or a matrix.
pub fn solve(cov: &impl Dense, sides: &impl Dense) -> Result<DMatrix<f64>> {
    let sides = array("sides", sides).matrices()?;
    single(cov, (size(cov), sides.columns), |context, cov, options, out| {
        dense::solve(context, cov, &sides, options, out)
    })
}

/// See [`dense::squared_mahalanobis`].
pub fn squared_mahalanobis(cov: &impl Dense, point: &impl Dense) -> Result<f64> {
    let point = vector("point", point)?;
    number(cov, |context, cov, options, out| {
        dense::squared_mahalanobis(context, cov, &point, options, out)
    })
}

fn update(
    matrix: &impl Dense,
    v: &impl Dense,
    weight: f64,
    kernel: fn(Context, [&Stack; 3], Options, &mut [f64]) -> Result<()>,
) -> Result<DMatrix<f64>> {
    let v = vector("v", v)?;
    let weight = Array::row_major("weight", std::slice::from_ref(&weight), &[]).scalars()?;
    square(matrix, |context, matrix, options, out| {
        kernel(context, [matrix, &v, &weight], options, out)
    })
}

/// See [`dense::cholesky_update`].
pub fn cholesky_update(factor: &impl Dense, v: &impl Dense, weight: f64) -> Result<DMatrix<f64>> {
    update(factor, v, weight, dense::cholesky_update)
}

/// See [`dense::precision_update`].
pub fn precision_update(
    precision: &impl Dense,
    v: &impl Dense,
    weight: f64,
) -> Result<DMatrix<f64>> {
    update(precision, v, weight, dense::precision_update)
}

/// See [`eigen::eigh`].
pub fn eigh(matrix: &impl Dense) -> Result<(DVector<f64>, DMatrix<f64>)> {
    let [values, vectors] = apply(matrix, [(size(matrix), 1), matrix.entries().1], eigen::eigh)?;
    Ok((values.column(0).into(), vectors))
}

/// See [`eigen::power`].
pub fn power(cov: &impl Dense, exponent: f64) -> Result<DMatrix<f64>> {
    square(cov, |context, cov, options, out| eigen::power(context, cov, exponent, options, out))
}

/// See [`eigen::low_rank`].
pub fn low_rank(cov: &impl Dense, k: usize) -> Result<DMatrix<f64>> {
    square(cov, |context, cov, options, out| eigen::low_rank(context, cov, k, options, out))
}
