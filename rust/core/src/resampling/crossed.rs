//! The products of one block of columns with another, whose rows are permuted.

use super::picks::{Picks, Scheme};
use super::{Resampler, table::Line};
use crate::error::require;
use crate::random::draw_in_blocks;
use crate::simd::shapes::SUMS;
use crate::simd::*;
use crate::{Context, Result, Seed};

/// The columns of the first block that are multiplied together.
const COLUMNS: usize = 4;

/// The two blocks, each in panels of columns with an entry for every row.
struct Crossed {
    n: usize,
    /// How many columns each block has.
    widths: [usize; 2],
    /// Values with their squares.
    first: Vec<[[f64; 2]; COLUMNS]>,
    second: Vec<Line>,
}

impl Resampler {
    /// For two blocks of columns x and y, fills `out` with each draw's matrix of Σ x y, and then
    /// that of Σ x² y².
    pub fn cross_products(
        &self,
        context: Context,
        seed: Seed,
        start: u64,
        out: &mut [f64],
    ) -> Result<()> {
        let design = &self.design;
        require!(design.scheme == Scheme::Blocks && design.blocks.len() == 2, "pass two blocks");
        let (a, b) = (design.blocks[0].len(), design.blocks[1].len());
        let crossed = Crossed::new(&self.rows, [a, b])?;
        let init = || Picks::new(design);
        draw_in_blocks(context, (LANES, 2 * a * b), start, out, init, |picks, span| {
            with_simd!(simd => {
                picks.draw(simd, design, seed, span.block);
                for (lane, draw) in (span.skip..).zip(span.out.chunks_exact_mut(2 * a * b)) {
                    crossed.multiply(simd, (&picks.0[design.n..], lane), draw);
                }
            });
            Ok(())
        })
    }
}

impl Crossed {
    fn new(rows: &[f64], [a, b]: [usize; 2]) -> Result<Self> {
        let n = rows.len() / (a + b);
        let mut first = filled(a.div_ceil(COLUMNS) * n, [[0.0; 2]; COLUMNS])?;
        let mut second = filled(b.div_ceil(LANES) * n, Line([0.0; LANES]))?;
        for (row, values) in rows.chunks_exact(a + b).enumerate() {
            for (i, &x) in values[..a].iter().enumerate() {
                first[i / COLUMNS * n + row][i % COLUMNS] = [x, x * x];
            }
            for (j, &y) in values[a..].iter().enumerate() {
                second[j / LANES * n + row].0[j % LANES] = y;
            }
        }
        Ok(Self { n, widths: [a, b], first, second })
    }

    #[simd]
    fn multiply<S: Simd>(&self, simd: S, (order, lane): (&[[u32; LANES]], usize), out: &mut [f64]) {
        let [a, b] = self.widths;
        // Each column has two sums.
        let together = COLUMNS.min(SUMS.of::<S>() / 4 * 2);
        for (j, lines) in (0..b).step_by(LANES).zip(self.second.chunks_exact(self.n)) {
            for i in (0..a).step_by(together) {
                let mut sums = [[splat(simd, 0.0); 2]; COLUMNS];
                for (xs, picks) in self.first[i / COLUMNS * self.n..].iter().zip(order) {
                    let y = Lanes::load_array(simd, lines[picks[lane] as usize].0);
                    let (xs, square) = (&xs[i % COLUMNS..][..together], y * y);
                    unrolled!(k in 0 1 2 3 => if k < together {
                        sums[k][0] = y.mul_add(xs[k][0], sums[k][0]);
                        sums[k][1] = square.mul_add(xs[k][1], sums[k][1]);
                    });
                }
                let count = LANES.min(b - j);
                unrolled!(k in 0 1 2 3 => unrolled!(power in 0 1 => if k < together && i + k < a {
                    let row = &mut out[(power * a + i + k) * b + j..][..count];
                    row.iter_mut().zip(sums[k][power].to_array()).for_each(|(to, sum)| *to = sum);
                }));
            }
        }
    }
}
