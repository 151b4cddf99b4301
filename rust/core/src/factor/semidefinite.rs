//! The careful path: a rank-revealing Cholesky factorisation of one matrix on the correlation scale.

use super::engine::Partition;
use super::symmetry::{read_symmetric, require_symmetric};
use crate::blas::{self, Accum, Matrix, Reborrow, add_multiple};
use crate::simd::{LANES, Simd, filled, with_simd};
use crate::stack::{Stack, Tolerance};
use crate::{Context, Error, Fault, Result};

/// How many pivots are taken between updates of the remainder.
const PANEL: usize = 48;

/// Finds which variables of a leading block are independent, and what is left given them.
///
/// Everything is by position in a [`Partition`]. Memory is taken on first use, and then reused.
pub struct Semidefinite<'a> {
    stack: &'a Stack<'a>,
    tolerance: Tolerance,
    /// The standard deviations.
    pub(crate) scales: Vec<f64>,
    /// The independent positions, in the order taken.
    pub(crate) pivots: Vec<usize>,
    /// The other positions, ascending.
    pub(crate) others: Vec<usize>,
    /// The factor of the correlations, with one column per pivot.
    pub(crate) factor: Matrix,
    /// In its lower triangle, the correlations less what the pivots explain.
    pub(crate) remainder: Matrix,
    /// Column `k` holds the regression coefficients of `others[k]` on the pivots.
    pub(crate) coefficients: Matrix,
    /// The factor's rows at the pivots, which form a triangle.
    triangle: Matrix,
    unexplained: Vec<f64>,
    scratch: Vec<f64>,
}

impl<'a> Semidefinite<'a> {
    /// For the matrices of `stack`.
    pub fn new(stack: &'a Stack<'a>, tolerance: Tolerance) -> Self {
        Self {
            stack,
            tolerance,
            scales: Vec::new(),
            pivots: Vec::new(),
            others: Vec::new(),
            factor: Matrix::default(),
            remainder: Matrix::default(),
            coefficients: Matrix::default(),
            triangle: Matrix::default(),
            unexplained: Vec::new(),
            scratch: Vec::new(),
        }
    }

    /// The error that matrix number `item` has `fault`.
    pub fn error(&self, item: usize, fault: Fault) -> Error {
        self.stack.error(item, fault)
    }

    /// Says why matrix number `item` could not be treated as positive definite.
    pub fn diagnose(&mut self, context: Context, item: usize) -> Error {
        if let Err(error) = self.analyze(context, item, &Partition::whole(self.stack.rows)) {
            return error;
        }
        let extreme = self.scales.iter().any(|scale| !(1e-145..1e145).contains(scale));
        self.error(
            item,
            match (self.others.first(), self.pivots.last()) {
                (Some(&variable), _) => Fault::Singular { variable },
                // The two factorisations can differ on a matrix at the very edge of the tolerance.
                (None, Some(&variable)) if !extreme => Fault::Singular { variable },
                _ => Fault::Overflow,
            },
        )
    }

    /// Factorises the leading block of matrix number `item`, and returns its rank.
    ///
    /// It fails unless that block is semidefinite and the other variances given it are not
    /// negative. What is left of a variable that the block determines is set to exactly zero.
    pub fn analyze(
        &mut self,
        context: Context,
        item: usize,
        partition: &Partition,
    ) -> Result<usize> {
        let mut barred = Vec::new();
        let mut most = partition.leading;
        loop {
            self.load(context, item, partition)?;
            self.pivot(context, partition.leading, &barred, most)?;
            let Some((step, culprit)) = self.find_hidden_dependence(context)? else { break };
            // Stopping before a small pivot loses little. A large one is not the dependent
            // variable, which is barred instead; the rising threshold bounds the attempts.
            let pivot = self.factor.column(step)[self.pivots[step]].powi(2);
            if pivot <= self.tolerance.rtol * 4.0 * 1.5f64.powi(barred.len() as i32) {
                most = step;
            } else {
                barred.push(culprit);
            }
        }
        self.others.clear();
        self.others.extend((0..self.scales.len()).filter(|&i| self.unexplained[i] != f64::MIN));
        match self.clear_noise(context, partition.leading)? {
            None => Ok(self.pivots.len()),
            Some(i) => Err(self.error(item, Fault::Indefinite { variable: partition.order[i] })),
        }
    }

    /// Reads the correlations into `remainder`. A constant gets a row of zeros.
    fn load(&mut self, context: Context, item: usize, partition: &Partition) -> Result<()> {
        let (p, order) = (self.stack.rows, &partition.order);
        self.remainder.reshape(p, p)?;
        self.factor.reshape(p, partition.leading)?;
        for buffer in [&mut self.scales, &mut self.unexplained, &mut self.scratch] {
            buffer.resize(p, 0.0);
        }
        let (source, matrix) = ((self.stack, item), &mut self.remainder);
        if read_symmetric(context, source, order, self.tolerance, matrix, &mut self.scratch)? != 0 {
            require_symmetric(self.stack, item, self.tolerance, 0.0)?;
        }
        for i in 0..p {
            let (column, lower) = (self.remainder.column(i), self.remainder.view());
            if column[i] <= 0.0 && (0..p).any(|j| lower[(i.max(j), i.min(j))] != 0.0) {
                return Err(self.error(item, Fault::Indefinite { variable: order[i] }));
            }
            self.scales[i] = column[i].sqrt();
            self.unexplained[i] = f64::from(column[i] > 0.0);
            self.scratch[i] = if column[i] > 0.0 { self.scales[i].recip() } else { 0.0 };
        }
        for j in 0..p {
            let column = &mut self.remainder.column_mut(j)[j..];
            for (entry, factor) in column.iter_mut().zip(&self.scratch[j..]) {
                *entry = *entry * self.scratch[j] * factor;
            }
            column[0] = self.unexplained[j];
        }
        Ok(())
    }

    /// Takes at most `most` pivots from the leading block, always the one with most variance left.
    fn pivot(
        &mut self,
        context: Context,
        leading: usize,
        barred: &[usize],
        most: usize,
    ) -> Result<()> {
        self.pivots.clear();
        loop {
            let first = self.pivots.len();
            let last = most.min(first + PANEL);
            with_simd!(simd => while self.pivots.len() < last && self.step(simd, leading, barred, first) {});
            let taken = self.pivots.len() - first;
            if self.scales.len() <= 2 * LANES {
                with_simd!(simd => self.subtract_from_small_remainder(simd));
            } else if self.pivots.len() < self.scales.len() {
                let panel = self.factor.view().subcols(first, taken);
                blas::gram(context, (self.remainder.view_mut(), Accum::Add), -1.0, panel)?;
            }
            if taken < PANEL {
                return Ok(());
            }
            context.check()?;
        }
    }

    /// Updates the entries of the positions not taken, where a call to faer would cost more.
    #[inline(always)]
    fn subtract_from_small_remainder<S: Simd>(&mut self, simd: S) {
        for j in (0..self.scales.len()).filter(|&j| self.unexplained[j] != f64::MIN) {
            for k in 0..self.pivots.len() {
                let column = &self.factor.column(k)[j..];
                let remainder = &mut self.remainder.column_mut(j)[j..];
                blas::add_multiple(simd, remainder, -column[0], column);
            }
        }
    }

    /// Takes one pivot if any is left. The remainder lacks the columns from `pending` on.
    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, leading: usize, barred: &[usize], pending: usize) -> bool {
        let (mut best, mut largest) = (None, self.tolerance.rtol);
        for (i, &variance) in self.unexplained[..leading].iter().enumerate() {
            if variance > largest && !barred.contains(&i) {
                (best, largest) = (Some(i), variance);
            }
        }
        let Some(j) = best else { return false };
        let (p, step) = (self.scales.len(), self.pivots.len());
        let (values, stride) = self.factor.raw();
        let (earlier, column) = values.split_at_mut(step * stride);
        let column = &mut column[..p];
        for i in 0..j {
            column[i] = self.remainder.column(i)[j];
        }
        column[j..].copy_from_slice(&self.remainder.column(j)[j..]);
        for other in earlier[pending * stride..].chunks_exact(stride) {
            blas::add_multiple(simd, column, -other[j], other);
        }
        let reciprocal = largest.sqrt().recip();
        for (entry, variance) in column.iter_mut().zip(&mut self.unexplained) {
            *entry = if *variance == f64::MIN { 0.0 } else { *entry * reciprocal };
            *variance -= *entry * *entry;
        }
        // The lowest number marks a position as taken.
        (column[j], self.unexplained[j]) = (largest.sqrt(), f64::MIN);
        self.pivots.push(j);
        true
    }

    fn gather_triangle(&mut self) -> Result<()> {
        let rank = self.pivots.len();
        self.triangle.reshape(rank, rank)?;
        for k in 0..rank {
            let (from, to) = (self.factor.column(k), self.triangle.column_mut(k));
            to.iter_mut().zip(&self.pivots).for_each(|(entry, &i)| *entry = from[i]);
        }
        Ok(())
    }

    /// The first step, if any, after which the others determine some pivot; and that pivot.
    fn find_hidden_dependence(&mut self, context: Context) -> Result<Option<(usize, usize)>> {
        let roots = self.pivots.iter().enumerate().map(|(k, &i)| self.factor.column(k)[i]);
        if roots.product::<f64>().powi(2) >= self.tolerance.rtol {
            return Ok(None);
        }
        self.gather_triangle()?;
        blas::invert_lower(context, self.triangle.view_mut())?;
        let rank = self.pivots.len();
        let crossing = |k: usize| {
            let mut inflation = 0.0;
            let step = (k..rank).find(|&step| {
                inflation += self.triangle.column(k)[step].powi(2);
                inflation * self.tolerance.rtol >= 1.0
            })?;
            Some((step, inflation, self.pivots[k]))
        };
        // Each row of the inverse is a combination of variance 1.
        let mut squares = filled(rank, 0.0)?;
        for k in 0..rank {
            let column = &self.triangle.column(k)[k..];
            squares[k..].iter_mut().zip(column).for_each(|(sum, entry)| *sum += entry * entry);
        }
        let contrast = squares.iter().position(|sum| sum * self.tolerance.floor >= 1.0);
        let first = (0..rank)
            .filter_map(crossing)
            .chain(contrast.map(|step| (step, 0.0, self.pivots[step])))
            .min_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        Ok(first.map(|(step, _, culprit)| (step, culprit)))
    }

    /// Fills `coefficients`.
    pub(crate) fn regress(&mut self, context: Context) -> Result<()> {
        self.gather_triangle()?;
        self.coefficients.reshape(self.pivots.len(), self.others.len())?;
        for (k, &i) in self.others.iter().enumerate() {
            for (step, entry) in self.coefficients.column_mut(k).iter_mut().enumerate() {
                *entry = self.factor.column(step)[i];
            }
        }
        blas::solve_transposed(context, self.triangle.view(), self.coefficients.view_mut())
    }

    /// Zeroes the remainder's rows that are noise. Returns a position that is indefinite, if any.
    fn clear_noise(&mut self, context: Context, leading: usize) -> Result<Option<usize>> {
        let Tolerance { rtol, rounding, .. } = self.tolerance;
        let (p, least) = (self.scales.len(), rtol.max(rounding));
        let negligible = |(k, &j): (usize, &usize)| {
            self.others[k..].iter().all(|&i| self.remainder.column(j)[i].abs() <= least)
        };
        if leading == p && self.others.iter().enumerate().all(negligible) {
            return Ok(None);
        }
        // Noise in the input reaches a conditional variance through the coefficients.
        self.regress(context)?;
        let mut zeroed = std::mem::take(&mut self.scratch);
        for (k, &i) in self.others.iter().enumerate() {
            let squares = self.coefficients.column(k).iter().map(|beta| beta * beta);
            let (sum, largest) = squares.fold((1.0, 1f64), |(sum, top), x| (sum + x, top.max(x)));
            let variance = self.remainder.column(i)[i];
            let slack = 2.0 * least * largest;
            if !(variance >= -slack && variance.is_finite()) {
                return Ok(Some(i));
            }
            let noise = self.tolerance.of_residual(p, sum);
            zeroed[i] = f64::from(i < leading || variance <= noise);
            self.unexplained[i] = (variance.max(0.0) + slack).sqrt();
        }
        for (k, &j) in self.others.iter().enumerate() {
            for &i in self.others[k..].iter().filter(|&&i| zeroed[i] + zeroed[j] > 0.0) {
                let entry = std::mem::take(&mut self.remainder.column_mut(j)[i]);
                if entry.is_nan() || entry.abs() > 2.0 * self.unexplained[i] * self.unexplained[j] {
                    return Ok(Some(i));
                }
            }
        }
        self.scratch = zeroed;
        Ok(None)
    }

    /// After [`Semidefinite::analyze`] with a trailing block: the shortest coefficients of that
    /// block's correlations on the `leading` variables, one column per trailing variable.
    pub(crate) fn shortest_coefficients(
        &mut self,
        context: Context,
        leading: usize,
    ) -> Result<Matrix> {
        let (rank, dependent) = (self.pivots.len(), leading - self.pivots.len());
        let (spread, mut basic) = self.coefficients.view_mut().split_at_col_mut(dependent);
        let mut shared = Matrix::zeros(dependent, basic.ncols())?;
        if dependent > 0 {
            // With the dependent variables equal to Kᵀ times the pivots, the shortest solution
            // gives (I + K Kᵀ)⁻¹ β to the pivots, and Kᵀ times that to the dependent ones.
            let (spread, across) = (spread.rb(), spread.rb().transpose());
            let mut normal = self.triangle.view_mut();
            blas::multiply(context, (normal.as_mut(), Accum::Replace), 1.0, spread, across)?;
            (0..rank).for_each(|k| normal[(k, k)] += 1.0);
            blas::eliminate(context, normal.as_mut(), rank)?;
            blas::solve_lower(context, normal.rb(), basic.as_mut())?;
            blas::solve_transposed(context, normal.rb(), basic.as_mut())?;
            blas::multiply(context, (shared.view_mut(), Accum::Replace), 1.0, across, basic.rb())?;
        }
        let mut shortest = Matrix::zeros(leading, basic.ncols())?;
        for j in 0..basic.ncols() {
            let column = shortest.column_mut(j);
            self.pivots.iter().enumerate().for_each(|(k, &i)| column[i] = basic[(k, j)]);
            self.others.iter().zip(shared.column(j)).for_each(|(&i, &beta)| column[i] = beta);
        }
        Ok(shortest)
    }
}

/// Reflects the first `rank` columns of `factor`, whose rows have length 1 or 0, until each column
/// starts with a positive entry in a later row than the one before.
pub(crate) fn rotate_to_echelon(
    context: Context,
    factor: &mut Matrix,
    p: usize,
    rank: usize,
) -> Result<()> {
    let noise = Tolerance::of_root(p) / 2.0;
    let (mut normal, mut images) = (filled(rank, 0.0)?, filled(p, 0.0)?);
    let mut done = 0;
    for i in 0..p {
        context.check()?;
        (done..rank).for_each(|j| normal[j] = factor.column(j)[i]);
        let length = normal[done..].iter().map(|x| x * x).sum::<f64>().sqrt();
        if length > noise {
            let signed = length.copysign(normal[done]);
            normal[done] += signed;
            let (images, weight) = (&mut images[i..], (signed * normal[done]).recip());
            images.fill(0.0);
            with_simd!(simd => {
                for j in done..rank {
                    add_multiple(simd, images, normal[j] * weight, &factor.column(j)[i..]);
                }
                for j in done..rank {
                    add_multiple(simd, &mut factor.column_mut(j)[i..], -normal[j], images);
                }
            });
            factor.column_mut(done)[i..].iter_mut().for_each(|entry| *entry *= -signed.signum());
            done += 1;
        }
        (done..rank).for_each(|j| factor.column_mut(j)[i] = 0.0);
    }
    Ok(())
}
