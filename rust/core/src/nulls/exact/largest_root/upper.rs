//! The upper tail, from recurrences alone.
//!
//! The distribution function is √(det(P - Δ) / det P), where Δ is the part of P beyond x
//! (de Bruijn's Pfaffian). In the orthonormal basis P⁻¹ is tridiagonal, and Δ follows from the
//! functions' values at x.

use std::f64::consts::LN_2;

use nalgebra::DMatrix;

use super::basis::Basis;
use super::ln_abs_det;

/// A tail below the exponential of this is linear in ψ, to rounding.
const LN_FAR: f64 = -90.0;

/// ψ_k, the derivative χ_k of its polynomial times ψ_0, and its integral from y on.
#[derive(Clone, Copy, Default)]
struct Values {
    psi: f64,
    chi: f64,
    integral: f64,
}

impl Values {
    fn times_power_of_two(self, exponent: i32) -> Self {
        let scale = |value| libm::scalbn(value, exponent);
        Self { psi: scale(self.psi), chi: scale(self.chi), integral: scale(self.integral) }
    }
}

/// The values for k up to size + 1, over ψ_0 and a power of two each, as if ψ_0 had no integral.
fn relative_values(basis: &Basis, variable: f64) -> Vec<(Values, i32)> {
    let (mut before, mut now) = (Values::default(), Values { psi: 1.0, ..Values::default() });
    let mut all = Vec::with_capacity(basis.size + 2);
    let mut exponent = 0;
    for k in 0..basis.size + 2 {
        all.push((now, exponent));
        let (beta, c) = if k == 0 { (0.0, 0.0) } else { (basis.beta[k - 1], basis.c[k - 1]) };
        let offset = variable - basis.alpha[k];
        let next = Values {
            psi: (offset * now.psi - beta * before.psi) / basis.beta[k],
            chi: (offset * now.chi + now.psi - beta * before.chi) / basis.beta[k],
            integral: (c * before.integral + now.psi) / basis.c[k],
        };
        let excess = libm::frexp(next.psi).1.max(0);
        (before, now) = (now.times_power_of_two(-excess), next.times_power_of_two(-excess));
        exponent += excess;
    }
    all
}

/// ln sf at x, given the logs of the shares of ∫ψ_0 and ∫ψ_0² that lie beyond x. The complement
/// of the result has only absolute accuracy.
pub fn ln_upper_tail(basis: &Basis, x: f64, (ln_share, ln_square_share): (f64, f64)) -> f64 {
    let (position, last) = (basis.position(x), basis.size - 1);
    let ln_first = basis.ln_first(position);
    let relative = relative_values(basis, basis.variable(position));

    let (top, exponent) = relative[last];
    let ln_unit = ln_first + f64::from(exponent) * LN_2;
    if ln_share < LN_FAR && ln_unit < LN_FAR {
        // Only the last function's integral counts. Logs reach below the least double.
        let (recurred, carried) = (ln_unit + top.integral.ln(), basis.totals[last].ln() + ln_share);
        let ln_integral = recurred.max(carried) + (-(recurred - carried).abs()).exp().ln_1p();
        let even = last - last % 2;
        let factor = if last == even {
            basis.totals[last].recip()
        } else {
            basis.c[even] * basis.totals[even] / 2.0
        };
        return ln_integral + factor.ln();
    }

    let first_exponent = (ln_first / LN_2).round().max(-1e9);
    let first = (ln_first - first_exponent * LN_2).exp();
    let share = ln_share.exp();
    let totals = basis.totals.iter().chain(&[0.0]);
    let values = relative.iter().zip(totals).map(|(&(values, exponent), total)| {
        let Values { psi, chi, integral } =
            values.times_power_of_two(exponent + first_exponent as i32);
        Values { psi: psi * first, chi: chi * first, integral: integral * first + total * share }
    });
    let beyond = beyond(basis, &values.collect::<Vec<_>>(), ln_square_share.exp());

    // -P⁻¹ Δ, where 2 P⁻¹ has c below its diagonal and -c above.
    let order = beyond.nrows();
    let change = DMatrix::from_fn(order, order, |j, k| {
        let below = if j + 1 < order { basis.c[j] * beyond[(j + 1, k)] } else { 0.0 };
        let above = if j > 0 { basis.c[j - 1] * beyond[(j - 1, k)] } else { 0.0 };
        (below - above) / 2.0
    });
    (-(ln_abs_det_1p(change) / 2.0).exp_m1()).ln()
}

/// Δ, bordered if the size is odd.
fn beyond(basis: &Basis, values: &[Values], square_share: f64) -> DMatrix<f64> {
    let Basis { size, alpha, beta, c, lambda, totals, .. } = basis;
    // The integrals of ψ_j ψ_k beyond x.
    let cross = |j: usize, k: usize| {
        (values[j].chi * values[k].psi - values[j].psi * values[k].chi) / (lambda[j] - lambda[k])
    };
    let mut squares = vec![square_share];
    for k in 0..size - 1 {
        let earlier = if k > 0 { beta[k - 1] * cross(k - 1, k + 1) } else { 0.0 };
        let later = (alpha[k + 1] - alpha[k]) * cross(k, k + 1) + beta[k + 1] * cross(k, k + 2);
        squares.push(squares[k] + (later - earlier) / beta[k]);
    }

    let order = size.next_multiple_of(2);
    let mut matrix = DMatrix::zeros(order, order);
    let (mut row, mut first_row) = (vec![0.0; *size], vec![0.0; *size]);
    for j in 0..*size {
        row[0] = -first_row[j];
        for k in 0..if j == 0 { size - 1 } else { j - 1 } {
            let gram = if j == k { squares[k] } else { cross(j, k) };
            let earlier = if k > 0 { c[k - 1] * row[k - 1] } else { 0.0 };
            row[k + 1] = (earlier + 2.0 * gram - values[j].integral * values[k].psi) / c[k];
        }
        if j == 0 {
            first_row.clone_from(&row);
        }
        for k in 0..j {
            matrix[(j, k)] =
                row[k] + totals[j] * values[k].integral - values[j].integral * totals[k];
        }
        if order > *size {
            matrix[(*size, j)] = -values[j].integral / basis.border();
        }
    }
    &matrix - matrix.transpose()
}

/// ln |det(I + matrix)|, with relative accuracy when the matrix is small.
fn ln_abs_det_1p(mut matrix: DMatrix<f64>) -> f64 {
    let order = matrix.nrows();
    if matrix.norm() >= 0.5 {
        return ln_abs_det(matrix + DMatrix::identity(order, order));
    }
    // No pivoting is needed, so the identity is never added and rounds nothing away.
    let mut sum = 0.0;
    for k in 0..order {
        let (done, rest) = matrix.as_mut_slice().split_at_mut((k + 1) * order);
        let (pivot, below) = (done[k * order + k], &done[k * order + k + 1..]);
        sum += pivot.ln_1p();
        for column in rest.chunks_exact_mut(order) {
            let multiple = column[k] / (1.0 + pivot);
            column[k + 1..].iter_mut().zip(below).for_each(|(entry, by)| *entry -= multiple * by);
        }
    }
    sum
}
