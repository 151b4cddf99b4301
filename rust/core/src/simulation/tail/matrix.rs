//! Wishart and inverse Wishart matrices from the scores of Bartlett's triangle.

use super::chart::Kind;
use super::{ChiTable, Part};
use crate::Result;
use crate::blas::tile_products::{multiply, outer_square};
use crate::blas::tiles::*;
use crate::error::require;
use crate::simd::*;

/// One matrix, built as in [`crate::wishart`]. The triangle's scores run column after column.
pub(super) struct Matrix {
    p: usize,
    inverse: bool,
    side: usize,
    /// The scale's factor, in tiles.
    factor: Vec<f64>,
    /// The slot of each score.
    slots: Vec<u32>,
    /// The slot of each entry of the result.
    order: Vec<u32>,
}

/// The entries in the first `columns` columns of a lower triangle with `rows` rows.
pub(super) fn trapezoid(rows: usize, columns: usize) -> usize {
    triangle(rows) - triangle(rows - columns)
}

impl Part {
    /// A Wishart or inverse Wishart matrix. `factor` is lower triangular and `p` by `p`, with
    /// `rank` nonzero columns.
    pub fn matrix(
        factor: &[f64],
        (p, rank): (usize, usize),
        diagonal: Vec<ChiTable>,
        inverse: bool,
    ) -> Result<Self> {
        require!(p > 0 && factor.len() == p * p, "the factor must be square");
        require!(diagonal.len() <= rank && rank <= p, "the diagonal does not fit the factor");
        require!(!inverse || diagonal.len() == p, "an inverse needs the whole diagonal");
        let side = with_simd!(simd => side_for(simd, p));
        let mut tiled = filled(triangle(p.div_ceil(side)) * side * side, 0.0)?;
        let mut order = filled(p * p, 0)?;
        for i in 0..p {
            for j in 0..=i {
                tiled[slot(side, i, j)] = factor[i * p + j];
                order[i * p + j] = slot(side, i, j) as u32;
                order[j * p + i] = order[i * p + j];
            }
        }
        // For the inverse law the triangle is mirrored, which reverses its diagonal.
        let place = |i, j| if inverse { (p - 1 - j) * p + p - 1 - i } else { i * p + j };
        let entries = (0..diagonal.len()).flat_map(|j| (j..rank).map(move |i| place(i, j)));
        let slots = entries.map(|entry| order[entry]).collect();
        let (dimension, scratch_len) = (trapezoid(rank, diagonal.len()), tiled.len() + p);
        let kind = Kind::Matrix(Matrix { p, inverse, side, factor: tiled, slots, order });
        Ok(Self { dimension, draw_len: p * p, scratch_len, rank, diagonal, kind })
    }
}

impl Matrix {
    /// Writes the matrices of the leading lanes, as many as fit `out`.
    #[inline(always)]
    pub(super) fn draw<S: Simd>(
        &self,
        simd: S,
        Part { rank, diagonal, .. }: &Part,
        scores: &[Lanes<S>],
        scratch: &mut [Lanes<S>],
        out: &mut [f64],
    ) {
        let (p, columns) = (self.p, diagonal.len());
        let (entries, reciprocals) = scratch.split_at_mut(self.factor.len());
        if columns < p {
            entries.fill(splat(simd, 0.0));
        }
        for (&slot, &score) in self.slots.iter().zip(scores) {
            entries[slot as usize] = score;
        }
        for (j, table) in diagonal.iter().enumerate() {
            let first = trapezoid(*rank, j);
            entries[self.slots[first] as usize] = table.at(scores[first]);
        }
        if self.inverse {
            for i in 0..p {
                reciprocals[i] = entries[self.order[i * p + i] as usize].recip();
                for &slot in &self.order[i * p..i * p + i] {
                    entries[slot as usize] *= reciprocals[i];
                }
            }
            with_side!(self.side, invert_unit(simd, entries, 0, p.div_ceil(self.side)));
        }
        let shape = (p, whole_tiles(self.side, columns + self.side - 1));
        with_side!(self.side, multiply(simd, &self.factor[..], entries, shape));
        if self.inverse {
            for j in 0..p {
                for &slot in &self.order[j * p + j..(j + 1) * p] {
                    entries[slot as usize] *= reciprocals[j];
                }
            }
        }
        with_side!(self.side, outer_square(simd, entries, shape));
        scatter(simd, entries, &self.order, out);
    }
}

fn side_for<S: Simd>(_: S, p: usize) -> usize {
    tile_side::<S>(p)
}
