//! The eigendecomposition of one large matrix.

use super::decomposition::*;
use super::{divide, reduction};
use crate::blas::Structure::{Rectangular, TriangularLower};
use crate::blas::{self, Accum, MatMut, MatRef};
use crate::simd::number::Flags;
use crate::simd::*;
use crate::stack::Stack;
use crate::{Context, Result};

impl Solver for f64 {
    fn decompose(work: &mut Decomposition<Self>, context: Context, order: Order) -> Result<Flags> {
        let (p, off, largest) = (work.p, &mut work.scratch[..work.p], Self::largest(&work.entries));
        if !largest.is_finite() {
            work.values.fill(f64::NAN);
            return Ok(1);
        }
        let (unit, wanted) = (unit_of(largest), work.vectors.len() / p);
        let matrix = (&mut work.entries[..], unit);
        with_simd!(simd => reduction::tridiagonalize(simd, context, matrix, &mut work.values, off))?;
        let piece = divide::decompose(context, &mut work.values, off, wanted)?;

        let mut sorted: Vec<_> = piece.values.iter().map(|value| value + 0.0).zip(0..).collect();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        if order == Order::Descending {
            sorted.reverse();
        }
        for (value, found) in work.values.iter_mut().zip(&sorted) {
            *value = found.0 * unit + 0.0;
        }
        if wanted > 0 {
            let columns: Vec<_> = sorted[..wanted].iter().map(|&(_, j)| piece.vector(j)).collect();
            reduction::reflect_back(context, &work.entries, &columns, &mut work.vectors)?;
        }
        Ok(work.values.iter().any(|value| !value.is_finite()).into())
    }

    /// A large buffer is cleared lazily by the system, so the cost falls in interruptible loops.
    fn room(_: Self, len: usize) -> Result<Vec<Self>> {
        zeros(len)
    }

    fn read_symmetric(
        work: &mut Decomposition<Self>,
        context: Context,
        stack: &Stack,
        item: usize,
    ) -> Result<bool> {
        const BAND: usize = 256;
        for (band, rows) in work.entries.chunks_mut(BAND * work.p).enumerate() {
            if band > 0 {
                context.check()?;
            }
            stack.read_rows(item, band * BAND, rows);
        }
        Ok(is_symmetric(&work.entries, work.p, work.p))
    }

    /// NaN unless all the entries are finite.
    fn largest(entries: &[Self]) -> Self {
        let (whole, rest) = entries.as_chunks();
        with_simd!(simd => {
            let mut last = [0.0; LANES];
            last[..rest.len()].copy_from_slice(rest);
            let [mut largest, mut check] = [splat(simd, 0.0); 2];
            for &part in whole.iter().chain([&last]) {
                let part = Lanes::load_array(simd, part);
                (largest, check) = (largest.max(part.abs()), check + part * 0.0);
            }
            largest.reduce_max() + check.reduce_sum()
        })
    }

    fn dot(left: &[Self], right: &[Self]) -> Self {
        with_simd!(simd => blas::dot(simd, left, right))
    }

    fn multiply(
        context: Context,
        [rows, columns, depth]: [usize; 3],
        left: Factor<Self>,
        right: Factor<Self>,
        out: &mut [Self],
    ) -> Result<()> {
        // The products are quickest into columns, so the transpose is formed.
        let target = MatMut::from_column_major_slice_mut(&mut out[..rows * columns], columns, rows);
        let (left, right) = (view(left, rows, depth), view(right, depth, columns));
        blas::multiply(context, (target, Accum::Replace), 1.0, right.transpose(), left.transpose())
    }

    fn symmetric_product(
        context: Context,
        [rows, depth]: [usize; 2],
        left: Factor<Self>,
        right: Factor<Self>,
        out: &mut [Self],
    ) -> Result<()> {
        let target = MatMut::from_column_major_slice_mut(&mut out[..rows * rows], rows, rows);
        let left = (view(left, rows, depth), Rectangular);
        let right = (view(right, depth, rows), Rectangular);
        // Small triangles are multiplied faster as whole squares.
        let part = if rows < 96 { Rectangular } else { TriangularLower };
        blas::product(context, (target, part), Accum::Replace, 1.0, left, right)?;
        mirror_upper(out, rows, rows);
        Ok(())
    }

    fn write_columns(rows: &[Self], width: usize, _: &mut [Self], out: &mut [f64]) {
        const BAND: usize = 4 * LANES;
        let count = rows.len() / width;
        if count.min(width) < LANES {
            let target = MatMut::from_column_major_slice_mut(out, count, width);
            return { target }.copy_from(MatRef::from_row_major_slice(rows, count, width));
        }
        // The last block in each direction overlaps the one before.
        with_simd!(simd => for band in (0..count).step_by(BAND) {
            for j in (0..width).step_by(LANES).map(|j| j.min(width - LANES)) {
                for i in (band..count.min(band + BAND)).step_by(LANES).map(|i| i.min(count - LANES)) {
                    let mut block = [splat(simd, 0.0); LANES];
                    for r in 0..LANES {
                        block[r] = Lanes::from_slice(simd, &rows[(i + r) * width + j..][..LANES]);
                    }
                    let block = transpose(block);
                    for r in 0..LANES {
                        block[r].store_slice(&mut out[(j + r) * count + i..][..LANES]);
                    }
                }
            }
        });
    }
}

fn view((values, transposed): Factor<'_, f64>, rows: usize, columns: usize) -> MatRef<'_, f64> {
    match transposed {
        true => MatRef::from_column_major_slice(&values[..rows * columns], rows, columns),
        false => MatRef::from_row_major_slice(&values[..rows * columns], rows, columns),
    }
}

/// The sign, 1 or -1, by which `vector` follows the convention of the eigenvectors.
pub fn leading_sign(vector: &[f64]) -> f64 {
    let bar = f64::largest(vector) / NEAR_TIE;
    match vector.iter().find(|entry| entry.abs() >= bar) {
        Some(&entry) if entry < 0.0 => -1.0,
        _ => 1.0,
    }
}
