//! The null laws of multivariate tests, drawn from O(p) χ² variates and no matrix.
//!
//! A block of draws is a run of tiles. A tile is a row of vectors with one draw in each lane, and
//! takes its variates a row at a time.

mod beta_sum;
mod bidiagonal;
mod divergence;
mod laws;
mod roots;
mod variates;

use beta_sum::BetaSum;
use bidiagonal::Bidiagonal;
use divergence::Divergence;
use variates::Variates;

use crate::random::{Span, draw_in_blocks};
use crate::simd::*;
use crate::{Context, Result, Seed};

/// The most vectors in a tile.
const MAX_WIDTH: usize = 64;
/// About how many vectors of variates a block takes.
const BLOCK_COST: usize = 4096;

#[derive(Debug, Clone)]
enum Model {
    BetaSum(BetaSum),
    Divergences(Vec<Divergence>),
    /// Weights and degrees of freedom.
    ChiSquares(Vec<(f64, f64)>),
    /// The sum of the roots, times a factor.
    Trace(Bidiagonal, f64),
    Top(Bidiagonal),
    /// The roots, padded with zeros to a length.
    Spectrum(Bidiagonal, usize),
}

/// Draws from one null law.
///
/// ```
/// use covara::{Context, Seed, nulls::NullSampler};
///
/// let mut draws = [0.0; 1000];
/// NullSampler::sphericity(10, 19)?.draw(Context::default(), Seed(0), 0, &mut draws)?;
/// assert!(draws.iter().all(|&draw| draw > 0.0));
/// # Ok::<(), covara::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct NullSampler {
    model: Model,
    /// The vectors in a tile.
    width: usize,
    /// The tiles in a block.
    tiles: usize,
    /// The rows of working room that a tile needs.
    rows: usize,
}

impl NullSampler {
    fn new(model: Model) -> Self {
        let (cost, rows) = match &model {
            Model::BetaSum(sum) => (sum.variates(), 3),
            Model::Divergences(terms) => {
                let each = terms.first().map_or(0, Divergence::variates);
                (each * terms.len(), each + 1)
            }
            Model::ChiSquares(terms) => (terms.len(), 1),
            Model::Trace(matrix, _) => (matrix.entries(), 3),
            Model::Top(matrix) => (matrix.entries(), matrix.entries() + 4),
            Model::Spectrum(matrix, _) => (matrix.order.pow(2), matrix.entries() + 4),
        };
        let cost = cost.max(1).next_power_of_two();
        let width = (8 * BLOCK_COST / cost).clamp(1, MAX_WIDTH);
        Self { model, width, tiles: (BLOCK_COST / (cost * width)).clamp(1, 16), rows }
    }

    /// How many numbers make one draw.
    pub fn draw_len(&self) -> usize {
        match self.model {
            Model::Spectrum(_, len) => len,
            _ => 1,
        }
    }

    /// How many draws share a stream, a power of two. Whole blocks are the cheapest to draw.
    pub fn block_draws(&self) -> usize {
        self.tiles * self.width * LANES
    }

    /// Fills `out` with the draws from number `start` on.
    pub fn draw(&self, context: Context, seed: Seed, start: u64, out: &mut [f64]) -> Result<()> {
        let results = match self.model {
            Model::Spectrum(matrix, _) => matrix.order,
            _ => 1,
        };
        let (layout, len) =
            ((self.block_draws(), self.draw_len()), (results + self.rows) * self.width);
        with_simd!(simd => {
            let init = || Ok((Variates::new(simd, context), filled(len, splat(simd, 0.0))?));
            draw_in_blocks(context, layout, start, out, init, |(variates, room), span| {
                let (tile, room) = room.split_at_mut(results * self.width);
                let Span { block, mut skip, mut out } = span;
                variates.seek(seed, block);
                while !out.is_empty() {
                    self.draw_tile(variates, room, tile)?;
                    let first = skip.min(self.width * LANES);
                    let count = (self.width * LANES - first).min(out.len() / self.draw_len());
                    let (wanted, rest) = out.split_at_mut(count * self.draw_len());
                    self.store(flatten(tile), first, wanted);
                    (skip, out) = (skip - first, rest);
                }
                Ok(())
            })
        })
    }

    #[simd]
    fn draw_tile<S: Simd>(
        &self,
        variates: &mut Variates<S>,
        room: &mut [Lanes<S>],
        tile: &mut [Lanes<S>],
    ) -> Result<()> {
        let simd = variates.token();
        match &self.model {
            Model::BetaSum(sum) => sum.draw(variates, room, tile)?,
            Model::Divergences(terms) => {
                tile.fill(splat(simd, 0.0));
                for term in terms {
                    term.add(variates, room, tile)?;
                }
            }
            Model::ChiSquares(terms) => {
                tile.fill(splat(simd, 0.0));
                for &(weight, df) in terms {
                    variates.chi_square(df, room)?;
                    for (sum, variate) in tile.iter_mut().zip(&*room) {
                        *sum = variate.mul_add(weight, *sum);
                    }
                }
            }
            Model::Trace(matrix, factor) => {
                matrix.draw_traces(variates, room, tile)?;
                for trace in tile {
                    *trace *= *factor;
                }
            }
            Model::Top(matrix) => {
                roots::largest(simd, matrix.draw_matrices(variates, room, self.width)?, tile)?;
            }
            Model::Spectrum(matrix, _) => {
                let drawn = matrix.draw_matrices(variates, room, self.width)?;
                let spectra = tile.chunks_exact_mut(matrix.order);
                for (one, spectrum) in drawn.chunks_exact_mut(matrix.order).zip(spectra) {
                    roots::all(variates, one, spectrum)?;
                }
            }
        }
        Ok(())
    }

    /// Copies a tile's draws, from number `first` on, to `out`.
    fn store(&self, tile: &[f64], first: usize, out: &mut [f64]) {
        let Model::Spectrum(Bidiagonal { order, .. }, len) = self.model else {
            return out.copy_from_slice(&tile[first..][..out.len()]);
        };
        for (draw, spectrum) in (first..).zip(out.chunks_exact_mut(len)) {
            let lanes = &tile[draw / LANES * order * LANES + draw % LANES..];
            for rank in 0..order {
                spectrum[rank] = lanes[rank * LANES];
            }
            spectrum[order..].fill(0.0);
        }
    }
}
