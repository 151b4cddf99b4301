//! Sums without rounding, which therefore do not depend on the order of their terms.

use super::CHUNK;
use crate::simd::*;

/// The digits of a sum. They reach from the least float to 2^64 times the greatest square.
pub const DIGITS: usize = 102;
const DIGIT_BITS: usize = 32;
/// From here on, the constant that splits a number would overflow.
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

    /// Adds `terms`, none of them beyond `largest`, and leaves zeros.
    ///
    /// Adding a large constant rounds a term to a grid and leaves it, as an integer, in the low
    /// bits. Two such slices take 100 bits; what they leave, if anything, goes round again.
    #[inline(always)]
    fn add_all<S: Simd>(&mut self, simd: S, terms: &mut [Lanes<S>], mut largest: f64) {
        while largest > 0.0 {
            let top = (largest.to_bits() >> 52) + 3;
            let exponents = [top, top.saturating_sub(50).max(1)];
            let constants = exponents.map(|exponent| f64::from_bits(exponent << 52 | 1 << 51));
            let (mut slices, mut left) = ([Words::splat(simd, 0); 2], splat(simd, 0.0));
            for term in terms.iter_mut() {
                for index in 0..2 {
                    let rounded = *term + constants[index];
                    slices[index] += rounded.to_bits() - constants[index].to_bits();
                    *term -= rounded - constants[index];
                }
                left = left.max(term.abs());
            }
            for index in 0..2 {
                let units = slices[index].to_array().into_iter().fold(0, u64::wrapping_add);
                self.add_shifted(units as i64, exponents[index] as usize - 1);
            }
            largest = left.reduce_max();
        }
    }
}

/// Adds the finite ones of at most [`CHUNK`] `values` to the first sum, and their squared
/// distances from `centre`, each rounded, to the second.
#[simd]
pub fn add_powers<S: Simd>(simd: S, values: &[f64], centre: f64, sums: &mut [ExactSum; 2]) {
    let zero = splat(simd, 0.0);
    let (mut firsts, mut seconds) = ([zero; CHUNK / LANES], [zero; CHUNK / LANES]);
    let (vectors, mut rest) = values.as_chunks::<LANES>();
    let mut largest = [zero; 2];
    for ((vector, first), second) in vectors.iter().zip(&mut firsts).zip(&mut seconds) {
        *first = Lanes::load_array(simd, *vector);
        *second = (*first - centre) * (*first - centre);
        largest = [largest[0].max(first.abs()), largest[1].max(*second)];
    }
    let largest = [largest[0].reduce_max(), largest[1].reduce_max()];
    if largest[0].max(largest[1]) < HUGE {
        sums[0].add_all(simd, &mut firsts[..vectors.len()], largest[0]);
        sums[1].add_all(simd, &mut seconds[..vectors.len()], largest[1]);
    } else {
        rest = values;
    }
    for &value in rest.iter().filter(|value| value.is_finite()) {
        sums[0].add(value, 0);
        let square = (value - centre) * (value - centre);
        if square.is_finite() {
            sums[1].add(square, 0);
        } else {
            let shrink = 2f64.powi(-600);
            sums[1].add((value * shrink - centre * shrink).powi(2), 1200);
        }
    }
}
