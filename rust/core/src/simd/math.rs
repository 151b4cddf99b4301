//! Elementary functions on lanes, good to a few units in the last place.
//!
//! The polynomials are Chebyshev fits on the reduced ranges, lowest degree first.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2, LOG2_E};

use super::*;

/// ln 2 in two parts; the first is short enough that its multiples are exact.
const LN_2_HIGH: f64 = 0.6931471803691238;
const LN_2_LOW: f64 = 1.9082149292705877e-10;
const MANTISSA: u64 = (1 << 52) - 1;
/// Adding this to a small number rounds it to an integer, left in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// Horner's rule.
#[inline(always)]
pub fn polynomial<S: Simd, const N: usize>(x: Lanes<S>, coefficients: [f64; N]) -> Lanes<S> {
    let mut sum = splat(x.simd, coefficients[N - 1]);
    for degree in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[degree]);
    }
    sum
}

/// Splits a positive normal number into `(m, e)` with x = m 2^e and m within √2 of 1.
#[inline(always)]
pub fn split_exponent<S: Simd>(x: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let shifted = x.to_bits() + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = Lanes::from_bits((shifted >> 52) | ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    (Lanes::from_bits((shifted & MANTISSA) + FRAC_1_SQRT_2.to_bits()), exponent)
}

/// The natural logarithm of a positive, finite, normal number.
#[inline(always)]
pub fn ln<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let (mantissa, exponent) = split_exponent(x);
    let (s, factor) = ln_remainder(mantissa);
    exponent.mul_add(LN_2_HIGH, s.mul_add(factor, exponent * LN_2_LOW) + (mantissa - 1.0))
}

/// x - 1 - ln x, for x as in [`ln`], keeping its relative accuracy near 1.
#[inline(always)]
pub fn ln_shortfall<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let (mantissa, exponent) = split_exponent(x);
    let (s, factor) = ln_remainder(mantissa);
    (-s).mul_add(factor, exponent.mul_add(-LN_2, x - mantissa))
}

/// Two factors of ln m - (m - 1), for m within √2 of 1.
#[inline(always)]
fn ln_remainder<S: Simd>(mantissa: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let excess = mantissa - 1.0;
    // ln m = 2 atanh(s), and 2 s = excess - s excess.
    let s = excess / (mantissa + 1.0);
    let square = s * s;
    let series = polynomial(
        square,
        [
            0.666666666666667,
            0.3999999999989889,
            0.28571428626253836,
            0.22222211089379496,
            0.1818289243253687,
            0.15331611722055008,
            0.14617807153417325,
        ],
    );
    (s, square.mul_sub(series, excess))
}

/// ln(1 + x) for finite x above -1, keeping its relative accuracy near 0.
#[inline(always)]
pub fn ln_1p<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let sum = x + 1.0;
    ln(sum) + (x - (sum - 1.0)) / sum
}

/// The exponential, with gradual underflow.
#[inline(always)]
pub fn exp<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    #[inline(always)]
    fn power_of_two<S: Simd>(exponent: Lanes<S>) -> Lanes<S> {
        Lanes::from_bits((exponent + (ROUNDER + 1023.0)).to_bits() << 52)
    }
    let x = x.simd_lt(-750.0).select(splat(x.simd, -750.0), x);
    let x = x.simd_gt(750.0).select(splat(x.simd, 750.0), x);
    let exponent = x.mul_add(LOG2_E, ROUNDER) - ROUNDER;
    let rest = exponent.mul_add(-LN_2_LOW, exponent.mul_add(-LN_2_HIGH, x));
    let series = polynomial(
        rest,
        [
            0.5,
            0.1666666666666667,
            0.04166666666666667,
            0.008333333333326084,
            0.0013888888888883711,
            0.0001984126987500228,
            2.480158732567746e-05,
            2.755725517000089e-06,
            2.755727347871858e-07,
            2.5105312729622103e-08,
            2.09147553258932e-09,
        ],
    );
    // Two factors, since one cannot reach the ends of the range.
    let half = exponent.mul_add(0.5, ROUNDER) - ROUNDER;
    ((rest * rest).mul_add(series, rest) + 1.0) * power_of_two(half) * power_of_two(exponent - half)
}

/// The sine and cosine of `quarters` right angles, for |quarters| up to 1/2.
#[inline(always)]
pub fn sin_cos_quarters<S: Simd>(quarters: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let square = quarters * quarters;
    let sine = [
        FRAC_PI_2,
        -0.6459640975062443,
        0.07969262624604301,
        -0.004681754132340976,
        0.0001604411507421909,
        -3.59864335298231e-06,
        5.633933781537854e-08,
    ];
    let cosine = [
        1.0,
        -1.2337005501361697,
        0.2536695079010478,
        -0.020863480763340773,
        0.0009192602745468447,
        -2.5202039028029178e-05,
        4.710678405505227e-07,
        -6.329396344967424e-09,
    ];
    (quarters * polynomial(square, sine), polynomial(square, cosine))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_close(actual: f64, expected: f64) {
        let allowed = 3.0 * f64::EPSILON * expected.abs() + 5e-324;
        assert!(actual == expected || (actual - expected).abs() <= allowed, "{actual} {expected}");
    }

    #[test]
    fn functions_match_the_standard_library() {
        with_simd!(simd => for step in -20_000..=20_000 {
            let t = f64::from(step) / 20_000.0;
            for x in [(t * 700.0).exp(), 1.0 + t * 0.6, 1.0 + t * 1e-9] {
                assert_close(ln(splat(simd, x))[0], x.ln());
            }
            for x in [t * 0.999, t * 1e-8, t * 1e-20, (t * 40.0).exp()] {
                assert_close(ln_1p(splat(simd, x))[0], x.ln_1p());
            }
            for x in [t, t * 800.0, t * 1e300] {
                assert_close(exp(splat(simd, x))[0], x.exp());
            }
            let (sine, cosine) = sin_cos_quarters(splat(simd, t / 2.0));
            assert_close(sine[0], (t / 2.0 * FRAC_PI_2).sin());
            assert_close(cosine[0], (t / 2.0 * FRAC_PI_2).cos());
        });
    }
}
