//! Sums without rounding, which therefore do not depend on the order of their terms.

use super::CHUNK;
use crate::simd::*;

/// The digits of a sum. They reach from the least float to 2^64 times the greatest square.
pub const DIGITS: usize = 102;
const DIGIT_BITS: usize = 32;
/// Beyond this, the constants that cut a number would overflow.
const HUGE: f64 = 1e300;

/// A multiple of 2^-1074 in base 2^32, lowest digit first. The last digit has the sign.
#[derive(Debug, Clone, PartialEq)]
pub struct ExactSum(pub [i64; DIGITS]);

impl ExactSum {
    pub const ZERO: Self = Self([0; DIGITS]);

    pub fn merge(&mut self, other: &Self) {
        for (index, &digit) in other.0.iter().enumerate() {
            self.add_shifted(digit, index * DIGIT_BITS);
        }
    }

    /// Adds `units` times 2^(`shift` - 1074).
    fn add_shifted(&mut self, units: i64, shift: usize) {
        let mut carry = i128::from(units) << (shift % DIGIT_BITS);
        for digit in &mut self.0[shift / DIGIT_BITS..DIGITS - 1] {
            if carry == 0 {
                return;
            }
            carry += i128::from(*digit);
            *digit = i64::from(carry as u32);
            carry >>= DIGIT_BITS;
        }
        self.0[DIGITS - 1] = self.0[DIGITS - 1].wrapping_add(carry as i64);
    }

    /// Adds a finite `value` times 2^`exponent`.
    fn add(&mut self, value: f64, exponent: usize) {
        let bits = value.abs().to_bits();
        let shift = (bits >> 52).saturating_sub(1);
        let units = (bits - (shift << 52)) as i64;
        self.add_shifted(if value < 0.0 { -units } else { units }, shift as usize + exponent);
    }
}

/// Cuts numbers into two integers of 50 bits, from a fixed bit down. Adding a large constant
/// rounds a number to a grid, and leaves the integer in the low bits.
#[derive(Clone, Copy)]
struct Slicer {
    constants: [f64; 2],
    /// The numbers must be below this.
    limit: f64,
}

impl Slicer {
    /// For numbers up to `largest`, and a few times that.
    fn new(largest: f64) -> Self {
        let top = (largest.min(HUGE).to_bits() >> 52) + 5;
        let constant = |exponent: u64| f64::from_bits(exponent << 52 | 1 << 51);
        let constants = [top, top.saturating_sub(50).max(1)].map(constant);
        Self { constants, limit: f64::from_bits((top - 2) << 52) }
    }

    /// Adds the two slices of `term` to `totals`, and returns what is left of it.
    #[inline(always)]
    fn cut<S: Simd>(self, mut term: Lanes<S>, totals: &mut [Words<S>; 2]) -> Lanes<S> {
        for index in 0..2 {
            let rounded = term + self.constants[index];
            totals[index] += rounded.to_bits();
            term -= rounded - self.constants[index];
        }
        term
    }

    /// Adds the `totals` of so many `terms` to `sum`.
    #[inline(always)]
    fn credit<S: Simd>(self, totals: [Words<S>; 2], terms: usize, sum: &mut ExactSum) {
        for index in 0..2 {
            let constant = self.constants[index].to_bits();
            let total = totals[index].to_array().into_iter().fold(0, u64::wrapping_add);
            let units = total.wrapping_sub(constant.wrapping_mul(terms as u64));
            sum.add_shifted(units as i64, (constant >> 52) as usize - 1);
        }
    }
}

/// Sums finite numbers, and their squared distances from a center, each rounded.
pub struct PowerSums {
    center: f64,
    /// Fitted to the chunk before. They decide the speed, and never the result.
    slicers: [Slicer; 2],
}

impl PowerSums {
    pub fn new(center: f64) -> Self {
        Self { center, slicers: [Slicer::new(0.0); 2] }
    }

    /// Adds at most [`CHUNK`] `values`, and calls `meanwhile` once with the index of each. Work
    /// that waits on memory overlaps with the arithmetic there.
    #[inline(always)]
    pub fn add<S: Simd>(
        &mut self,
        simd: S,
        values: &[f64],
        sums: &mut [ExactSum; 2],
        mut meanwhile: impl FnMut(usize),
    ) {
        assert!(values.len() <= CHUNK);
        let (vectors, rest) = values.as_chunks::<LANES>();
        rest.iter().for_each(|&value| self.add_one(value, sums));
        (values.len() - rest.len()..values.len()).for_each(&mut meanwhile);
        for attempt in 0..2 {
            let (slicers, zero) = (self.slicers, splat(simd, 0.0));
            let mut totals = [[Words::splat(simd, 0); 2]; 2];
            let (mut largest, mut left) = ([zero; 2], [zero.to_bits(); 2]);
            for (number, vector) in vectors.iter().enumerate() {
                if attempt == 0 {
                    for lane in 0..LANES {
                        meanwhile(number * LANES + lane);
                    }
                }
                let terms = self.powers(Lanes::load_array(simd, *vector));
                largest = [largest[0].max(terms[0].abs()), largest[1].max(terms[1])];
                for power in 0..2 {
                    left[power] |= slicers[power].cut(terms[power], &mut totals[power]).to_bits();
                }
            }
            let largest = [largest[0].reduce_max(), largest[1].reduce_max()];
            self.slicers = [Slicer::new(largest[0]), Slicer::new(largest[1])];
            if largest[0] < slicers[0].limit && largest[1] < slicers[1].limit {
                for power in 0..2 {
                    slicers[power].credit(totals[power], vectors.len() * LANES, &mut sums[power]);
                    if (left[power] << 1).simd_ne(0).any_true() {
                        self.add_leftovers(simd, vectors, slicers[power], power, &mut sums[power]);
                    }
                }
                return;
            }
        }
        vectors.as_flattened().iter().for_each(|&value| self.add_one(value, sums));
    }

    #[inline(always)]
    fn powers<S: Simd>(&self, values: Lanes<S>) -> [Lanes<S>; 2] {
        [values, (values - self.center) * (values - self.center)]
    }

    /// Adds the bits that lie below the slices.
    #[inline(always)]
    fn add_leftovers<S: Simd>(
        &self,
        simd: S,
        vectors: &[[f64; LANES]],
        slicer: Slicer,
        power: usize,
        sum: &mut ExactSum,
    ) {
        for vector in vectors {
            let term = self.powers(Lanes::load_array(simd, *vector))[power];
            let left = slicer.cut(term, &mut [Words::splat(simd, 0); 2]);
            for lane in set_bits(left.simd_ne(0.0).to_bitmask()) {
                sum.add(left[lane], 0);
            }
        }
    }

    fn add_one(&self, value: f64, sums: &mut [ExactSum; 2]) {
        if !value.is_finite() {
            return;
        }
        sums[0].add(value, 0);
        let square = (value - self.center) * (value - self.center);
        if square.is_finite() {
            sums[1].add(square, 0);
        } else {
            let shrink = 2f64.powi(-600);
            sums[1].add((value * shrink - self.center * shrink).powi(2), 1200);
        }
    }
}
