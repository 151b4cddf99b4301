//! A smooth function, by cubic interpolation on an even grid.

use crate::simd::*;

pub(crate) struct Curve {
    /// The coefficients of the cubic through each four values in a row, between the middle two.
    pieces: Vec<[f64; 4]>,
    pieces_per_unit: f64,
}

impl Curve {
    /// From four or more `values`, at points that are `spacing` apart and symmetric about 0.
    pub fn new(values: &[f64], spacing: f64) -> Self {
        let through_four = |y: &[f64]| {
            let square = (y[0] + y[2]) / 2.0 - y[1];
            let cube = (y[3] - y[0]) / 6.0 + (y[1] - y[2]) / 2.0;
            [y[1], y[2] - y[1] - square - cube, square, cube]
        };
        let pieces = values.windows(4).map(through_four).collect();
        Self { pieces, pieces_per_unit: spacing.recip() }
    }

    /// The curve is constant beyond its pieces.
    #[inline(always)]
    pub fn at<S: Simd>(&self, x: Lanes<S>) -> Lanes<S> {
        let count = self.pieces.len() as f64;
        let places = x.mul_add(self.pieces_per_unit, count / 2.0).max(0.0).min(count - 1e-9);
        let starts = places.floor();
        // Adding 2^52 leaves a whole number in the low bits.
        let indices = (starts + (1u64 << 52) as f64).to_bits().to_array();
        let mut columns = [[0.0; LANES]; 4];
        unrolled!(lane => {
            let piece = &self.pieces[indices[lane] as u32 as usize];
            unrolled!(degree in 0 1 2 3 => columns[degree][lane] = piece[degree]);
        });
        let (offsets, mut values) = (places - starts, Lanes::load_array(x.simd, columns[3]));
        unrolled!(degree in 2 1 0 => {
            values = values.mul_add(offsets, Lanes::load_array(x.simd, columns[degree]));
        });
        values
    }
}
