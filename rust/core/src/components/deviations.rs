//! Products with centered, weighted data, which is read panel by panel and never copied whole.

use std::ops::Range;

use crate::blas::few_vectors::add_product;
use crate::blas::{self, Accum, MatMut, MatRef, Matrix, multiply};
use crate::eigen::leading_sign;
use crate::moments::line;
use crate::simd::*;
use crate::stack::Stack;
use crate::{Context, Result};

/// The columns of a panel that goes into a general product.
const DEPTH: usize = 256;
/// The numbers in a panel that is to stay in the cache while the next one arrives.
const CACHED: usize = 1 << 15;
/// A sum over the panels is cut into at most this many parts, whatever the thread count.
const MOST_PARTS: usize = 4;

/// Room for `len` zeros that start on a cache line, so that no vector of them straddles two.
fn aligned(len: usize) -> Result<Matrix> {
    Matrix::zeros(LANES, len.div_ceil(LANES))
}

/// The matrix Z of `(x - mean - remainder) · weight`, turned so that it has few rows.
///
/// Its rows are the observations if the data is `wide`, and otherwise the variables. Either way
/// Z Zᵀ has the eigenvalues of the weighted scatter.
pub(super) struct Deviations<'a> {
    /// The data, transposed if need be, so that its rows are the lines that lie along memory.
    lines: Stack<'a>,
    item: usize,
    /// Whether a line is a variable, and whether it is a row of Z.
    line_is_variable: bool,
    line_is_row: bool,
    /// Each variable's mean, remainder and weight.
    pub centering: [Vec<f64>; 3],
    /// The rows of Z.
    pub short: usize,
    /// The columns of Z.
    pub long: usize,
}

impl<'a> Deviations<'a> {
    /// For matrix number `item` of `data`.
    pub fn new((data, item): (&Stack<'a>, usize), centering: [Vec<f64>; 3], wide: bool) -> Self {
        let (n, p, line_is_variable) = (data.rows, data.columns, data.is_column_major());
        let (short, long) = if wide { (n, p) } else { (p, n) };
        let lines = if line_is_variable { data.clone().transposed() } else { data.clone() };
        let line_is_row = line_is_variable != wide;
        Self { lines, item, line_is_variable, line_is_row, centering, short, long }
    }

    /// Loads some `columns` of Z, with one line in each column of `buffer`, and views them.
    fn panel<'b>(&self, columns: Range<usize>, buffer: &'b mut Matrix) -> Result<MatRef<'b, f64>> {
        let (all, some) = (0..self.short, columns.start..columns.end.min(self.long));
        let (lines, part) = if self.line_is_row { (all, some) } else { (some, all) };
        buffer.reshape(part.len(), lines.len())?;
        let (packed, [means, remainders, weights]) =
            (self.lines.as_slice(self.item), &self.centering);
        let mut staging = filled(part.len(), 0.0)?;
        with_simd!(_ => for (index, number) in lines.clone().enumerate() {
            let source = line((&self.lines, packed), (self.item, number, part.start), &mut staging);
            let entries = buffer.column_mut(index).iter_mut().zip(source);
            if self.line_is_variable {
                let (mean, remainder, weight) =
                    (means[number], remainders[number], weights[number]);
                entries.for_each(|(entry, x)| *entry = ((x - mean) - remainder) * weight);
            } else {
                let terms = means[part.clone()].iter().zip(&remainders[part.clone()]);
                for ((entry, x), ((mean, remainder), weight)) in
                    entries.zip(terms.zip(&weights[part.clone()]))
                {
                    *entry = ((x - mean) - remainder) * weight;
                }
            }
        });
        Ok(if self.line_is_row { buffer.view().transpose() } else { buffer.view() })
    }

    /// Sets `total` to the sum of what `add` adds for each run of `depth` columns.
    fn sum(
        &self,
        context: Context,
        (total, depth): (&mut [f64], usize),
        add: impl Fn(Context, Range<usize>, &mut Matrix, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<()> {
        let (size, panels) = (total.len(), self.long.div_ceil(depth));
        // A large sum is left whole, since its products divide their own work.
        let parts = if size > 1 << 18 { 1 } else { (panels / 2).clamp(1, MOST_PARTS) };
        let inner = if parts == 1 { context } else { context.serial() };
        let mut spare = aligned((parts - 1) * size)?;
        let spare = &mut spare.raw().0[..(parts - 1) * size];
        total.fill(0.0);
        let sums = std::iter::once(&mut *total).chain(spare.chunks_exact_mut(size));
        let init = || Ok(Matrix::default());
        context.fold(sums.enumerate(), init, |buffer, (part, sum)| {
            for panel in part * panels / parts..(part + 1) * panels / parts {
                inner.check()?;
                add(inner, panel * depth..self.long.min((panel + 1) * depth), buffer, sum)?;
            }
            Ok(())
        })?;
        for part in spare.chunks_exact(size) {
            total.iter_mut().zip(part).for_each(|(total, term)| *total += term);
        }
        Ok(())
    }

    /// Fills `out` with Z Zᵀ.
    pub fn gram(&self, context: Context, out: &mut [f64]) -> Result<()> {
        self.sum(context, (out, DEPTH), |context, columns, buffer, sum| {
            let panel = self.panel(columns, buffer)?;
            let sum = MatMut::from_column_major_slice_mut(sum, self.short, self.short);
            blas::gram(context, (sum, Accum::Add), 1.0, panel)
        })?;
        mirror_upper(out, self.short, self.short);
        Ok(())
    }

    /// With Y = Zᵀ `basis`, sets `out` to Z Y, and any further rows of it to Yᵀ Y.
    ///
    /// Y is formed first, so that a direction of tiny variance keeps its digits.
    pub fn apply(&self, context: Context, basis: MatRef<f64>, out: MatMut<f64>) -> Result<()> {
        let (short, width, with_gram) = (self.short, basis.ncols(), out.nrows() > self.short);
        let mut inputs = aligned(width.next_multiple_of(LANES) * short)?;
        let inputs = inputs.raw().0.as_chunks_mut::<LANES>().0;
        for (i, j) in (0..width).flat_map(|j| (0..short).map(move |i| (i, j))) {
            inputs[j / LANES * short + i][j % LANES] = basis[(i, j)];
        }
        let (length, side) = (inputs.len() * LANES, if with_gram { width } else { 0 });
        let mut total = aligned(length + side * side)?;
        let total = &mut total.raw().0[..length + side * side];
        // A panel that cuts across the lines needs long pieces of them, whatever its size.
        let least = if self.line_is_row { DEPTH } else { 2 * LANES };
        let depth = (CACHED / short).next_multiple_of(LANES).clamp(least, DEPTH);
        self.sum(context, (total, depth), |context, columns, buffer, sum| {
            self.panel(columns.clone(), buffer)?;
            let (stride, depth) = (self.lines.columns, columns.len());
            let end = columns.end * if self.line_is_row { 1 } else { stride };
            let mut next = self.lines.as_slice(self.item).map_or(&[][..], |packed| &packed[end..]);
            let ((images, gram), mut all) = (sum.split_at_mut(length), Matrix::zeros(depth, side)?);
            let groups = inputs.chunks_exact(short).zip(images.as_chunks_mut().0.chunks_mut(short));
            for (group, (input, image)) in groups.enumerate() {
                let mut scores = aligned(depth * LANES)?;
                let scores = scores.raw().0.as_chunks_mut::<LANES>().0;
                with_simd!(simd => {
                    add_product(simd, (buffer, !self.line_is_row), input, scores, (next, stride));
                    add_product(simd, (buffer, self.line_is_row), scores, image, (&[], 0));
                });
                next = &[];
                for j in group * LANES..side.min((group + 1) * LANES) {
                    let column = all.column_mut(j).iter_mut();
                    column.zip(&*scores).for_each(|(entry, row)| *entry = row[j % LANES]);
                }
            }
            let gram = MatMut::from_column_major_slice_mut(gram, side, side);
            multiply(context, (gram, Accum::Add), 1.0, all.view().transpose(), all.view())
        })?;
        let (mut image, mut gram) = out.split_at_row_mut(short);
        for (i, j) in (0..width).flat_map(|j| (0..short).map(move |i| (i, j))) {
            image[(i, j)] = total[(j / LANES * short + i) * LANES + j % LANES];
        }
        gram.copy_from(MatRef::from_column_major_slice(&total[length..], side, width));
        Ok(())
    }

    /// Fills `out` with the columns of Zᵀ `basis`, each of length 1 and with its largest entry
    /// positive.
    pub fn directions(&self, context: Context, basis: MatRef<f64>, out: &mut [f64]) -> Result<()> {
        let across = MatMut::from_row_major_slice_mut(out, basis.ncols(), self.long);
        let runs = blas::column_runs(across, DEPTH).into_iter().enumerate();
        context.fold(
            runs,
            || Ok(Matrix::default()),
            |buffer, (index, run)| {
                let panel = self.panel(index * DEPTH..(index + 1) * DEPTH, buffer)?.transpose();
                multiply(context.serial(), (run.transpose_mut(), Accum::Replace), 1.0, panel, basis)
            },
        )?;
        context.for_each(out.chunks_exact_mut(self.long), |vector| {
            let length = MatRef::from_column_major_slice(vector, self.long, 1).norm_l2();
            let factor = leading_sign(vector) / length.max(f64::MIN_POSITIVE);
            with_simd!(_ => vector.iter_mut().for_each(|entry| *entry = *entry * factor + 0.0));
            Ok(())
        })
    }
}
