//! Sets of eigenpairs and orthonormal bases, with vectors as columns.

use crate::blas::algebra::product;
use crate::blas::{Accum, MatMut, MatRef, Matrix, Reborrow, ReborrowMut, multiply};
use crate::eigen::leading_sign;
use crate::random::Stream;
use crate::simd::*;
use crate::spectrum::simple_spectrum;
use crate::stack::{Array, Items, Options, Outputs, Stack, map};
use crate::{Context, Error, Result, Seed};

/// Eigenvalues, and the vectors of the first few.
pub(super) struct Pairs {
    pub values: Vec<f64>,
    pub vectors: Matrix,
}

impl Pairs {
    /// From `vectors` as the columns of a matrix that is stored by rows.
    pub fn new(values: Vec<f64>, vectors: &[f64]) -> Result<Self> {
        let (p, count) = (values.len(), vectors.len() / values.len());
        let mut pairs = Self { values, vectors: Matrix::zeros(p, count)? };
        pairs.vectors.view_mut().copy_from(MatRef::from_row_major_slice(vectors, p, count));
        Ok(pairs)
    }

    /// All the eigenvalues of a symmetric matrix, descending, and `count` vectors.
    pub fn of(context: Context, matrix: &[f64], count: usize) -> Result<Self> {
        let p = matrix.len().isqrt();
        let (mut values, mut vectors) = (filled(p, 0.0)?, filled(p * count, 0.0)?);
        let stack = Array::row_major("the covariance", matrix, &[p, p]).matrices()?;
        simple_spectrum(context, &stack, 0, Options::default(), [&mut values, &mut vectors])?;
        Self::new(values, &vectors)
    }

    /// [`Pairs::of`] the matrix with this upper triangle.
    pub fn of_upper(context: Context, upper: MatRef<f64>, count: usize) -> Result<Self> {
        let (p, mut entries) = (upper.nrows(), filled(upper.nrows().pow(2), 0.0)?);
        MatMut::from_row_major_slice_mut(&mut entries, p, p).copy_from_triangular_upper(upper);
        mirror_upper(&mut entries, p, p);
        Self::of(context, &entries, count)
    }

    /// The `k` largest, descending. Every value must have its vector.
    pub fn largest(&self, k: usize) -> Result<Self> {
        let mut order: Vec<usize> = (0..self.values.len()).collect();
        order.sort_by(|&a, &b| self.values[b].total_cmp(&self.values[a]));
        let mut vectors = Matrix::zeros(self.vectors.view().nrows(), k)?;
        for (j, &from) in order[..k].iter().enumerate() {
            vectors.column_mut(j).copy_from_slice(self.vectors.column(from));
        }
        Ok(Self { values: order[..k].iter().map(|&j| self.values[j]).collect(), vectors })
    }
}

/// Fills `entries` with the same uniform numbers every time, of mean 0 and this `width`.
pub(super) fn fill_arbitrarily(entries: &mut [f64], width: f64) {
    with_simd!(simd => {
        let mut stream = Stream::new(simd, Seed(0), 0);
        for part in entries.chunks_mut(LANES) {
            part.copy_from_slice(&((stream.uniform() - 0.5) * width).to_array()[..part.len()]);
        }
    });
}

/// Makes `vectors` of `length` entries orthonormal from number `first` on, and makes each one's
/// largest entry positive. None may be much longer than 1.
pub(super) fn straighten(
    context: Context,
    (vectors, length): (&mut [f64], usize),
    first: usize,
) -> Result<()> {
    let count = vectors.len() / length;
    let (earlier, later) =
        MatMut::from_column_major_slice_mut(vectors, length, count).split_at_col_mut(first);
    if first < count && !orthonormalize(context, earlier.rb(), later)? {
        return Err(Error::NoConvergence("the components did not become orthogonal".into()));
    }
    for vector in vectors.chunks_exact_mut(length) {
        let sign = leading_sign(vector);
        vector.iter_mut().for_each(|entry| *entry = *entry * sign + 0.0);
    }
    Ok(())
}

/// Makes the columns of `block` orthonormal, also to `earlier`. False if one vanishes entirely.
pub(super) fn orthonormalize(
    context: Context,
    earlier: MatRef<f64>,
    mut block: MatMut<f64>,
) -> Result<bool> {
    // A round in which columns of length 1 lose little leaves them orthogonal to rounding.
    for _ in 0..5 {
        remove(context, earlier, block.rb_mut())?;
        match gram_schmidt(context, block.rb_mut())? {
            ..1e-150 => break,
            0.5.. => return Ok(true),
            _ => {}
        }
    }
    Ok(false)
}

/// Returns the least length that a column was left with.
fn gram_schmidt(context: Context, mut block: MatMut<f64>) -> Result<f64> {
    if block.ncols() == 1 {
        let length = block.norm_l2();
        block *= length.max(1e-150).recip();
        return Ok(length);
    }
    context.check()?;
    let half = block.ncols() / 2;
    let (mut left, mut right) = block.split_at_col_mut(half);
    let shortest = gram_schmidt(context, left.rb_mut())?;
    remove(context, left.rb(), right.rb_mut())?;
    Ok(shortest.min(gram_schmidt(context, right)?))
}

/// Takes from `block` its parts along the orthonormal columns of `known`.
fn remove(context: Context, known: MatRef<f64>, block: MatMut<f64>) -> Result<()> {
    let context = if block.ncols() < 4 * LANES { context.serial() } else { context };
    let overlaps = product(context, known.transpose(), block.rb())?;
    multiply(context, (block, Accum::Add), -1.0, known, overlaps.view())
}

/// For each of the `vectors`, the sign that makes its largest entry positive.
pub fn leading_signs(context: Context, vectors: &Stack, out: &mut [f64]) -> Result<()> {
    let items = Items { inputs: [vectors], cost: vectors.rows, scratch: 0 };
    map(context, items, Outputs { arrays: [out], sizes: [1] }, |_, _, [vector], [sign]| {
        sign[0] = leading_sign(vector);
        Ok(())
    })
}
