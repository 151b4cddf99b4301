//! Binet's function μ(z) = ln Γ(z) - (z - ½) ln z + z - ½ ln 2π: what Stirling's formula leaves.

/// From here on, and along the rays that the exact null laws follow, the series is exact to rounding.
pub const SERIES_FROM: f64 = 10.0;

/// The coefficients of 1/z, 1/z³, ...
pub const SERIES: [f64; 8] = [
    1.0 / 12.0,
    -1.0 / 360.0,
    1.0 / 1260.0,
    -1.0 / 1680.0,
    1.0 / 1188.0,
    -691.0 / 360360.0,
    1.0 / 156.0,
    -3617.0 / 122400.0,
];

/// μ(z) for z > 0.
pub fn binet(z: f64) -> f64 {
    if z < SERIES_FROM {
        return binet(z + 1.0) + (z + 0.5) * z.recip().ln_1p() - 1.0;
    }
    series(z, |_| 1.0)
}

/// ψ(z) - ln z for z > 0, which keeps its relative accuracy as z grows.
pub fn digamma_less_ln(z: f64) -> f64 {
    if z < SERIES_FROM {
        return digamma_less_ln(z + 1.0) + z.recip().ln_1p() - z.recip();
    }
    binet_derivatives(z).0 - 0.5 / z
}

/// μ'(z) and μ''(z), for z from [`SERIES_FROM`].
pub fn binet_derivatives(z: f64) -> (f64, f64) {
    (-series(z, |power| power) / z, series(z, |power| power * (power + 1.0)) / (z * z))
}

/// The series, with the term in 1/z^power multiplied by `factor(power)`.
fn series(z: f64, factor: impl Fn(f64) -> f64) -> f64 {
    let square = (z * z).recip();
    let terms = SERIES.iter().enumerate().rev();
    terms.fold(0.0, |sum, (k, term)| sum * square + term * factor((2 * k + 1) as f64)) / z
}
