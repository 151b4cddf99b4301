//! The largest |t| over the variables, in resamples of centered rows.

use crate::blas::{Accum, Matrix, multiply};
use crate::error::require;
use crate::random::{Span, Stream, draw_in_blocks};
use crate::simd::*;
use crate::stack::Stack;
use crate::{Context, Result, Seed};

/// The variables whose sums are in cache together.
const RUN: usize = 96;
/// A variable is constant in a resample if (Σx)² is at least this share of n Σx².
const CONSTANT: f64 = 1.0 - 1e-9;

/// Draws n rows with replacement, and studentises each resample anew.
///
/// A resample is a vector of counts, so a block of them gets its sums and sums of squares from one
/// matrix product.
pub struct MaxResampler {
    /// Each variable's column, followed by its squares.
    powers: Matrix,
}

impl MaxResampler {
    /// For one data set whose columns have mean 0 and variance near 1.
    pub fn new(rows: &Stack) -> Result<Self> {
        require!(
            rows.len() == 1 && rows.rows >= 2,
            "resampling needs one data set of two rows or more"
        );
        let (mut powers, columns) =
            (Matrix::zeros(rows.rows, 2 * rows.columns)?, rows.clone().transposed());
        for j in 0..rows.columns {
            columns.read_row(0, j, 0, powers.column_mut(2 * j));
            columns.read_row(0, j, 0, powers.column_mut(2 * j + 1));
            powers.column_mut(2 * j + 1).iter_mut().for_each(|value| *value *= *value);
        }
        Ok(Self { powers })
    }

    /// Fills `out` with the draws from number `start` on.
    ///
    /// A variable that is constant in a resample has no t there, and is passed over. A resample of
    /// one row alone, which only tiny samples have, gives a huge finite number.
    pub fn draw(&self, context: Context, seed: Seed, start: u64, out: &mut [f64]) -> Result<()> {
        let n = self.powers.view().nrows();
        let block = ((1 << 20) / n).next_power_of_two().clamp(LANES, 128);
        let init =
            || Ok((Matrix::zeros(block, n)?, Matrix::zeros(block, 2 * RUN)?, vec![0.0; block]));
        draw_in_blocks(context, (block, 1), start, out, init, |(counts, sums, shares), span| {
            let Span { block, skip, out } = span;
            with_simd!(simd => {
                count(Stream::new(simd, seed, block), counts);
                self.largest_shares(simd, context.serial(), counts, sums, shares)
            })?;
            let (rows, n) = (0..n, n as f64);
            for (t, draw) in out.iter_mut().zip(skip..) {
                let one_row = || rows.clone().any(|row| counts.column(row)[draw] == n);
                let share = if shares[draw] == 0.0 && one_row() { n } else { shares[draw] };
                *t = ((n - 1.0) * share / (n - share).max(n * f64::EPSILON)).sqrt();
            }
            Ok(())
        })
    }

    /// Each resample's largest (Σx)² / Σx², of which |t| is an increasing function.
    #[simd]
    fn largest_shares<S: Simd>(
        &self,
        simd: S,
        context: Context,
        counts: &Matrix,
        sums: &mut Matrix,
        shares: &mut [f64],
    ) -> Result<()> {
        let powers = self.powers.view();
        let most = CONSTANT * powers.nrows() as f64;
        shares.fill(0.0);
        for first in (0..powers.ncols()).step_by(2 * RUN) {
            let width = (2 * RUN).min(powers.ncols() - first);
            let target = (sums.view_mut().subcols_mut(0, width), Accum::Replace);
            multiply(context, target, 1.0, counts.view(), powers.subcols(first, width))?;
            for j in (0..width).step_by(2) {
                let pairs =
                    sums.column(j).as_chunks().0.iter().zip(sums.column(j + 1).as_chunks().0);
                for (largest, (sum, squares)) in shares.as_chunks_mut().0.iter_mut().zip(pairs) {
                    let sum = Lanes::load_array(simd, *sum);
                    let share = sum * sum / (Lanes::load_array(simd, *squares) + f64::MIN_POSITIVE);
                    let share = share.simd_lt(most).select(share, splat(simd, 0.0));
                    *largest = share.max(Lanes::load_array(simd, *largest)).to_array();
                }
            }
            context.check()?;
        }
        Ok(())
    }
}

/// Sets each row of `counts` to how often one resample takes each row of the data.
#[simd]
fn count<S: Simd>(mut stream: Stream<S>, counts: &mut Matrix) {
    let (draws, n) = counts.view().shape();
    let (cells, stride) = counts.raw();
    cells.fill(0.0);
    for first in (0..draws).step_by(LANES) {
        for _ in 0..n {
            let picks = (stream.uniform() * n as f64).to_array();
            for lane in 0..LANES {
                cells[(picks[lane] as usize).min(n - 1) * stride + first + lane] += 1.0;
            }
        }
    }
}
