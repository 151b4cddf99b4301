//! From scores to the arrays of a draw.

use super::ChiTable;
use super::columns::Columns;
use super::matrix::Matrix;
use super::rows::Rows;
use crate::error::require;
use crate::simd::*;
use crate::{Context, Result};

/// About how many vectors of scores a task takes. It fixes the streams of the chains.
const BLOCK_VECTORS: usize = 512;

/// One array of a draw. Among its scores is a triangle, of Bartlett's decomposition.
pub struct Part {
    /// How many scores it takes.
    pub dimension: usize,
    /// How many numbers it gives.
    pub draw_len: usize,
    pub(super) scratch_len: usize,
    /// The triangle's rows.
    pub(super) rank: usize,
    /// The law of each nonzero entry on its diagonal.
    pub(super) diagonal: Vec<ChiTable>,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    Matrix(Matrix),
    Rows(Rows),
}

/// A map from independent standard normals to a draw of several independent arrays.
pub struct Chart {
    parts: Vec<Part>,
    dimension: usize,
}

/// One thread's room: the scores of a block, group after group, and scratch for each part.
pub(super) struct Work<S: Simd> {
    pub scores: Buffer<S>,
    /// For a move by columns: a copy of the scores, and a vector for each group.
    pub room: Buffer<S>,
    scratch: Vec<Buffer<S>>,
}

impl Chart {
    /// The parts take the scores in turn.
    pub fn new(parts: Vec<Part>) -> Result<Self> {
        let dimension = parts.iter().map(|part| part.dimension).sum();
        require!(dimension > 0, "source is constant, so a statistic of it has no tail");
        Ok(Self { parts, dimension })
    }

    /// The arrays of a draw.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// How many scores a draw takes.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// Fills one of `outs` for each part with the draws at `points`, which are rows of scores.
    pub fn draws(&self, context: Context, points: &[f64], outs: Vec<&mut [f64]>) -> Result<()> {
        let blocks = self.blocks(points.len() / self.dimension, outs)?;
        let tasks = points.chunks(self.block_len() * self.dimension).zip(blocks);
        with_simd!(simd => context.fold(
            tasks,
            || self.work(simd),
            |work, (points, outs)| {
                let scores = flatten_mut(&mut work.scores);
                for (index, point) in points.chunks_exact(self.dimension).enumerate() {
                    let lane = &mut scores[index / LANES * LANES * self.dimension + index % LANES..];
                    lane.iter_mut().step_by(LANES).zip(point).for_each(|(to, from)| *to = *from);
                }
                self.draw_block(simd, work, outs);
                Ok(())
            },
        ).map(drop))
    }

    /// The triangles that have more than two rows, and so gain from moves of whole columns.
    pub(super) fn triangles(&self) -> Vec<Columns<'_>> {
        let mut next = 0;
        let triangles = self.parts.iter().map(|part| {
            let first = next + if matches!(part.kind, Kind::Rows(_)) { part.rank } else { 0 };
            next += part.dimension;
            Columns { first, rows: part.rank, diagonal: &part.diagonal }
        });
        triangles.filter(|columns| columns.rows > 2 && !columns.diagonal.is_empty()).collect()
    }

    /// How many draws a block holds.
    pub(super) fn block_len(&self) -> usize {
        (BLOCK_VECTORS / self.dimension).max(1) * LANES
    }

    /// Cuts the arrays of `count` draws into blocks.
    pub(super) fn blocks<'o>(
        &self,
        count: usize,
        outs: Vec<&'o mut [f64]>,
    ) -> Result<Vec<Vec<&'o mut [f64]>>> {
        require!(outs.len() == self.parts.len(), "each part needs an array");
        let mut blocks: Vec<_> = (0..count.div_ceil(self.block_len())).map(|_| vec![]).collect();
        for (part, out) in self.parts.iter().zip(outs) {
            require!(out.len() == count * part.draw_len, "an array does not fit its draws");
            let pieces = out.chunks_mut(self.block_len() * part.draw_len);
            blocks.iter_mut().zip(pieces).for_each(|(block, piece)| block.push(piece));
        }
        Ok(blocks)
    }

    pub(super) fn work<S: Simd>(&self, simd: S) -> Result<Work<S>> {
        let scratch = self.parts.iter().map(|part| Buffer::zeros(simd, part.scratch_len));
        Ok(Work {
            scores: Buffer::zeros(simd, self.block_len() / LANES * self.dimension)?,
            room: Buffer::zeros(simd, self.block_len() / LANES * (self.dimension + 1))?,
            scratch: scratch.collect::<Result<_>>()?,
        })
    }

    /// Fills one block's arrays from the scores in `work`.
    #[simd]
    pub(super) fn draw_block<S: Simd>(&self, simd: S, work: &mut Work<S>, outs: Vec<&mut [f64]>) {
        let mut first = 0;
        for ((part, scratch), out) in self.parts.iter().zip(&mut work.scratch).zip(outs) {
            let own = first..first + part.dimension;
            let groups = work.scores.chunks_exact(self.dimension);
            for (scores, out) in groups.zip(out.chunks_mut(LANES * part.draw_len)) {
                match &part.kind {
                    Kind::Matrix(kind) => kind.draw(simd, part, &scores[own.clone()], scratch, out),
                    Kind::Rows(kind) => kind.draw(simd, part, &scores[own.clone()], scratch, out),
                }
            }
            first = own.end;
        }
    }
}
