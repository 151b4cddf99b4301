//! A χ variate as a smooth function of its normal score.

use crate::Result;
use crate::error::require;
use crate::simd::*;

/// The logarithm of a χ quantile, in cubic pieces.
pub struct ChiTable {
    pieces: Vec<[f64; 4]>,
    pieces_per_score: f64,
    median: f64,
}

impl ChiTable {
    /// From the logarithms at scores that are `spacing` apart and symmetric about 0.
    pub fn new(logs: &[f64], spacing: f64) -> Result<Self> {
        require!(logs.len() >= 4 && spacing > 0.0, "a table needs four spaced values");
        let through_four = |y: &[f64]| {
            let square = (y[0] + y[2]) / 2.0 - y[1];
            let cube = (y[3] - y[0]) / 6.0 + (y[1] - y[2]) / 2.0;
            [y[1], y[2] - y[1] - square - cube, square, cube]
        };
        Ok(Self {
            pieces: logs.windows(4).map(through_four).collect(),
            pieces_per_score: spacing.recip(),
            median: libm::exp(logs[logs.len() / 2]),
        })
    }

    pub(super) fn median(&self) -> f64 {
        self.median
    }

    /// The variates. Scores beyond the table count as its ends.
    #[inline(always)]
    pub(super) fn at<S: Simd>(&self, scores: Lanes<S>) -> Lanes<S> {
        math::exp(self.log_at(scores))
    }

    /// Their logarithms.
    #[inline(always)]
    pub(super) fn log_at<S: Simd>(&self, scores: Lanes<S>) -> Lanes<S> {
        let count = self.pieces.len() as f64;
        let places = scores.mul_add(self.pieces_per_score, count / 2.0).max(0.0).min(count - 1e-9);
        let starts = places.floor();
        // Adding 2^52 leaves a whole number in the low bits.
        let indices = (starts + (1u64 << 52) as f64).to_bits().to_array();
        let mut columns = [[0.0; LANES]; 4];
        unrolled!(lane => {
            let piece = &self.pieces[indices[lane] as u32 as usize];
            unrolled!(degree in 0 1 2 3 => columns[degree][lane] = piece[degree]);
        });
        let (offsets, mut logs) = (places - starts, Lanes::load_array(scores.simd, columns[3]));
        unrolled!(degree in 2 1 0 => {
            logs = logs.mul_add(offsets, Lanes::load_array(scores.simd, columns[degree]));
        });
        logs
    }
}
