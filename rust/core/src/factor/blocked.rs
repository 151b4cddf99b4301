//! The engine for one large matrix.

use std::cell::Cell;

use super::by_rows::standardize_rows;
use super::engine::{Engine, Goal, Partition, Window};
use super::symmetry::read_symmetric;
use crate::blas::{self, MatMut, MatRef, Matrix, Reborrow, ReborrowMut};
use crate::random::Stream;
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::stack::{Stack, Tolerance};
use crate::{Context, Error, Result, Seed};

/// One matrix, factorised as L Lᵀ by [`blas`]. After a failure the remaining steps do nothing.
pub struct Blocked<'a> {
    partition: &'a Partition,
    windows: &'a [Window],
    tolerance: Tolerance,
    matrix: Matrix,
    /// Takes the product that cannot be formed in place.
    spare: Matrix,
    /// Standard normal numbers, eight for each variable. They are always the same.
    normals: Vec<f64>,
    variances: Vec<f64>,
    scales: Vec<f64>,
    eliminated: usize,
    failed: bool,
    mirrored: bool,
    /// From which position on the matrix holds M, and stands for Mᵀ M. Putting that product off
    /// lets it go straight to the result.
    pending: Option<usize>,
}

/// The most rows of a matrix that a thread keeps for its next call, which is 8 MB.
const LARGEST_KEPT: usize = 1000;

thread_local! {
    /// A matrix and normal numbers. Fresh pages can cost more than the factorisation that fills them.
    static KEPT: Cell<(Matrix, Vec<f64>)> = Cell::default();
}

impl Drop for Blocked<'_> {
    fn drop(&mut self) {
        if self.variances.len() <= LARGEST_KEPT {
            KEPT.set((std::mem::take(&mut self.matrix), std::mem::take(&mut self.normals)));
        }
    }
}

impl<'a> Blocked<'a> {
    /// Room for a matrix, which will be stored through `windows`.
    pub fn new(
        partition: &'a Partition,
        windows: &'a [Window],
        tolerance: Tolerance,
    ) -> Result<Self> {
        let (p, (mut matrix, normals)) = (partition.order.len(), KEPT.take());
        matrix.reshape(p, p)?;
        Ok(Self {
            partition,
            windows,
            tolerance,
            matrix,
            normals,
            spare: Matrix::default(),
            variances: filled(p, 0.0)?,
            scales: filled(p, 0.0)?,
            eliminated: 0,
            failed: false,
            mirrored: false,
            pending: None,
        })
    }

    /// The Cholesky factor of the eliminated block, in the lower triangle.
    pub fn factor(&self) -> MatRef<'_, f64> {
        self.matrix.view().submatrix(0, 0, self.eliminated, self.eliminated)
    }

    #[inline(never)]
    fn pending_entry(&self, i: usize, j: usize) -> f64 {
        with_simd!(simd => blas::dot(simd, &self.matrix.column(i)[i..], &self.matrix.column(j)[i..]))
    }

    /// A bound on the largest Σ_ii Θ_ii, in O(p²), that fails once in 1e11 matrices.
    fn inflation_bound(&mut self, context: Context) -> Result<f64> {
        // For standard normal z, |L⁻¹ (scales ∘ z)|² has the sum of the Σ_ii Θ_ii as its mean, and
        // the mean of eight is below a thousandth of that no more often than χ²(8) is below 0.008.
        let len = self.eliminated * LANES;
        if self.normals.len() < len {
            self.normals = with_simd!(simd => {
                let mut normals = filled(self.eliminated.next_multiple_of(32), splat(simd, 0.0))?;
                let mut stream = Stream::new(simd, Seed(0), 0);
                normals.chunks_mut(32).for_each(|part| stream.fill_normal(part));
                Ok::<_, Error>(flatten(&normals).to_vec())
            })?;
        }
        let mut probes = self.normals[..len].to_vec();
        for (row, scale) in probes.as_chunks_mut::<LANES>().0.iter_mut().zip(&self.scales) {
            row.iter_mut().for_each(|normal| *normal *= scale);
        }
        let view = MatMut::from_row_major_slice_mut(&mut probes, self.eliminated, LANES);
        blas::solve_lower(context, self.factor(), view)?;
        Ok(with_simd!(simd => blas::dot(simd, &probes, &probes)) * 1e3 / LANES as f64)
    }
}

impl Engine for Blocked<'_> {
    type Number = f64;

    fn zero(&self) -> f64 {
        0.0
    }

    fn size(&self) -> usize {
        self.variances.len()
    }

    fn load(&mut self, context: Context, stack: &Stack, first: usize) -> Result<Flags> {
        let (order, matrix) = (&self.partition.order, &mut self.matrix);
        let flags = read_symmetric(
            context,
            (stack, first),
            order,
            self.tolerance,
            matrix,
            &mut self.scales,
        )?;
        self.pending = None;
        for i in 0..order.len() {
            self.variances[i] = self.diagonal(i);
            self.scales[i] = self.variances[i].sqrt();
        }
        (self.failed, self.mirrored) = (flags != 0, false);
        Ok(flags)
    }

    fn variance(&self, i: usize) -> f64 {
        self.variances[i]
    }

    fn diagonal(&self, i: usize) -> f64 {
        self.entry(i, i)
    }

    #[inline(always)]
    fn entry(&self, i: usize, j: usize) -> f64 {
        match self.pending {
            Some(from) if j >= from => self.pending_entry(i, j),
            _ => self.matrix.column(j)[i],
        }
    }

    fn eliminate(&mut self, context: Context, count: usize) -> Result<Flags> {
        self.eliminated = count;
        self.failed = self.failed
            || !blas::eliminate(context, self.matrix.view_mut(), count)?
            || (0..count).any(|i| self.pivot(i).not_above(f64::MIN_POSITIVE) != 0);
        Ok(self.failed.into())
    }

    fn pivot(&self, i: usize) -> f64 {
        self.diagonal(i).powi(2)
    }

    fn find_dependent(&mut self, context: Context, share: f64) -> Result<Flags> {
        let count = self.eliminated;
        let determinant: f64 = (0..count).map(|i| self.pivot(i) / self.variances[i]).product();
        let regular = !self.failed
            && share < 1.0
            && (determinant > share
                || self.inflation_bound(context)? * share < 1.0
                || blas::inverse_squares(context, self.factor(), &self.scales[..count])?
                    .iter()
                    .zip([share, self.tolerance.floor])
                    .all(|(sums, least)| sums.iter().all(|sum| sum * least < 1.0)));
        self.failed = !regular;
        Ok(self.failed.into())
    }

    fn solve(&mut self, context: Context, goal: Goal, sides: &mut [f64]) -> Result<()> {
        if self.failed || sides.is_empty() {
            return Ok(());
        }
        let (p, columns) = (self.eliminated, sides.len() / self.eliminated);
        let mut sides = MatMut::from_row_major_slice_mut(sides, p, columns);
        blas::solve_lower(context, self.factor(), sides.rb_mut())?;
        match goal {
            Goal::Solution => blas::solve_transposed(context, self.factor(), sides)?,
            Goal::Distance => sides.col_iter_mut().for_each(|mut x| x[0] = x.squared_norm_l2()),
            Goal::Whitened => {}
        }
        Ok(())
    }

    fn make_cholesky(&mut self) {}

    fn invert(&mut self, context: Context, from: usize) -> Result<()> {
        if self.failed {
            return Ok(());
        }
        self.pending = Some(from);
        blas::invert_lower(context, self.matrix.view_mut().get_mut(from.., from..))
    }

    fn settle(&mut self, context: Context) -> Result<()> {
        if let Some(from) = self.pending.take() {
            self.spare.reshape(self.variances.len(), self.variances.len())?;
            let inverse = self.matrix.view().get(from.., from..);
            blas::gram_of_lower(context, self.spare.view_mut().get_mut(from.., from..), inverse)?;
            std::mem::swap(&mut self.matrix, &mut self.spare);
        }
        Ok(())
    }

    fn regress(&mut self, context: Context) -> Result<()> {
        if self.failed {
            return Ok(());
        }
        let (factor, _, below, _) =
            self.matrix.view_mut().split_at_mut(self.eliminated, self.eliminated);
        blas::solve_transposed(context, factor.rb(), below.transpose_mut())
    }

    fn standardize(
        &mut self,
        context: Context,
        sign_and_limit: (f64, f64),
        out: &mut [f64],
    ) -> Result<Flags> {
        if self.failed {
            return Ok(1);
        }
        self.store(context, 0, out)?;
        standardize_rows(context, None, sign_and_limit, out, &mut self.scales)
    }

    fn store(&mut self, context: Context, window: usize, out: &mut [f64]) -> Result<()> {
        let Window { rows, columns, triangular } = &self.windows[window];
        if self.failed || out.is_empty() {
            return Ok(());
        }
        let (p, size) = (self.variances.len(), rows.len());
        let whole = |from: &usize| rows == columns && rows.iter().copied().eq(*from..p);
        if let Some(from) = self.pending.filter(whole) {
            let target = MatMut::from_column_major_slice_mut(out, size, size);
            blas::gram_of_lower(context, target, self.matrix.view().get(from.., from..))?;
            mirror_upper(out, size, size);
            return Ok(());
        }
        self.settle(context)?;
        if !std::mem::replace(&mut self.mirrored, true) {
            // The lower triangle by columns is the upper triangle by rows.
            let positions =
                self.windows.iter().flat_map(|window| window.rows.iter().chain(&window.columns));
            let (from, (values, stride)) =
                (positions.min().map_or(0, |&from| from), self.matrix.raw());
            mirror_upper(&mut values[from * (stride + 1)..], p - from, stride);
        }
        let adjacent = columns.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        for (out, &i) in out.chunks_exact_mut(columns.len()).zip(rows) {
            let row = self.matrix.column(i);
            if *triangular {
                out[..=i].copy_from_slice(&row[..=i]);
                out[i + 1..].fill(0.0);
            } else if adjacent {
                out.copy_from_slice(&row[columns[0]..][..columns.len()]);
            } else {
                out.iter_mut().zip(columns).for_each(|(entry, &j)| *entry = row[j]);
            }
        }
        Ok(())
    }
}
