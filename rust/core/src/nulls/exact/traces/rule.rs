//! Gauss-Legendre panels on (-1, 1): derivatives with an inflow, integrals and series.
//!
//! A panel's unknown is a polynomial, given by its values at the nodes. The value that flows in at
//! one end is imposed weakly, as in the discontinuous Galerkin method.

use std::array::from_fn;
use std::f64::consts::PI;
use std::sync::LazyLock;

use faer::fx128;

use super::chain::{Block, Nodes};
use crate::simd::Simd;
use crate::simd::wide::Wide;

/// The nodes of most panels, and the terms of a table's series.
pub const FEW: usize = 16;
/// The nodes of a panel that is solved in twice the precision.
pub const MANY: usize = 24;

pub static SHORT: LazyLock<Rule<FEW>> = LazyLock::new(Rule::new);
pub static LONG: LazyLock<Rule<MANY>> = LazyLock::new(Rule::new);

/// A number of twice the precision for each node of a panel.
#[derive(Clone, Copy)]
pub struct WideNodes<const N: usize> {
    pub high: Nodes<N>,
    low: Nodes<N>,
}

impl<const N: usize> WideNodes<N> {
    pub const ZERO: Self = Self { high: Nodes::ZERO, low: Nodes::ZERO };

    pub fn new(value: impl Fn(usize) -> fx128) -> Self {
        Self { high: Nodes::new(|i| value(i).0), low: Nodes::new(|i| value(i).1) }
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, vector: usize) -> Wide<S> {
        Wide { high: self.high.load(simd, vector), low: self.low.load(simd, vector) }
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vector: usize, value: Wide<S>) {
        self.high.store(vector, value.high);
        self.low.store(vector, value.low);
    }

    #[inline(always)]
    pub fn at(&self, node: usize) -> [f64; 2] {
        [self.high[node], self.low[node]]
    }
}

/// The rule for a quantity that enters from the left. `N` is even.
pub struct Rule<const N: usize> {
    /// Ascending.
    pub nodes: WideNodes<N>,
    pub weights: Nodes<N>,
    /// The derivative is `derivative` times the values, less `entry` times the inflow.
    pub derivative: [WideNodes<N>; N],
    pub entry: WideNodes<N>,
    /// The row that extrapolates to the right end.
    pub exit: WideNodes<N>,
    /// Each Legendre polynomial at the nodes.
    pub polynomials: Block<N>,
}

impl<const N: usize> Rule<N> {
    fn new() -> Self {
        let number = |value: f64| fx128::from(value);
        let (one, two, order) = (number(1.0), number(2.0), N as f64);
        let legendre = |x: fx128| {
            let mut values = vec![one, x];
            for k in 1..N {
                let (degree, last) = (number(k as f64), x * values[k]);
                values.push(last + degree * (last - values[k - 1]) / (degree + one));
            }
            let slope = number(order) * (values[N - 1] - x * values[N]) / (one - x * x);
            (values, slope)
        };
        let x: [fx128; N] = from_fn(|i| {
            let guess = -(PI * (i as f64 + 0.75) / (order + 0.5)).cos();
            (0..6).fold(number(guess), |x, _| {
                let (values, slope) = legendre(x);
                x - values[N] / slope
            })
        });
        let at = x.map(legendre);
        let slope = |i: usize| at[i].1;
        let derivative = |i: usize, j: usize| {
            let plain = if i == j { x[i] / (one - x[i] * x[i]) } else { one / (x[i] - x[j]) };
            slope(i) / slope(j) * (plain + (one - x[i]) / (two * (one + x[j])))
        };
        Self {
            nodes: WideNodes::new(|i| x[i]),
            weights: Nodes::new(|i| (two / ((one - x[i] * x[i]) * slope(i) * slope(i))).0),
            derivative: from_fn(|j| WideNodes::new(|i| derivative(i, j))),
            entry: WideNodes::new(|i| (x[i] - one) * slope(i) / two),
            exit: WideNodes::new(|i| one / ((one - x[i]) * slope(i))),
            polynomials: from_fn(|degree| Nodes::new(|i| at[i].0[degree].0)),
        }
    }

    /// The matrix of y' + `tilt` y on a panel of this half-width, for y that enters from the left.
    pub fn operator(&self, half_width: f64, tilt: &Nodes<N>) -> Block<N> {
        let scale = half_width.recip();
        let mut block: Block<N> = from_fn(|j| Nodes::new(|i| self.derivative[j].high[i] * scale));
        (0..N).for_each(|i| block[i][i] += tilt[i]);
        block
    }

    /// The Legendre series of the polynomial with these values.
    pub fn series(&self, values: &Nodes<N>) -> Nodes<N> {
        // Without its mean, a large constant leaves no rounding in the other terms.
        let mean = self.weights.dot(values) / 2.0;
        let weighted = Nodes::new(|i| self.weights[i] * (values[i] - mean));
        Nodes::new(|degree| match degree {
            0 => mean,
            _ => (degree as f64 + 0.5) * self.polynomials[degree].dot(&weighted),
        })
    }
}

/// The series of the integral from -1, but for its last term, which vanishes at the nodes.
pub fn integral<const N: usize>(series: &Nodes<N>) -> Nodes<N> {
    let share = |k: usize| if k < N { series[k] / (2 * k + 1) as f64 } else { 0.0 };
    Nodes::new(|k| if k == 0 { series[0] } else { share(k - 1) } - share(k + 1))
}

/// The series of the derivative.
pub fn derivative<const N: usize>(series: &Nodes<N>) -> Nodes<N> {
    Nodes::new(|k| (2 * k + 1) as f64 * series.iter().skip(k + 1).step_by(2).sum::<f64>())
}

/// A series at each of some points, by Clenshaw's recurrence.
pub fn sums<const N: usize>(series: &[f64], points: &Nodes<N>) -> Nodes<N> {
    let (mut next, mut after) = (Nodes::ZERO, Nodes::ZERO);
    for (degree, term) in series.iter().enumerate().rev() {
        let (near, far) = RECURRENCE[degree];
        (next, after) = (Nodes::new(|i| term + near * points[i] * next[i] - far * after[i]), next);
    }
    next
}

/// The two factors of Clenshaw's recurrence at each degree.
pub const RECURRENCE: [(f64, f64); MANY] = {
    let (mut factors, mut degree) = ([(0.0, 0.0); MANY], 0);
    while degree < MANY {
        let next = degree as f64 + 1.0;
        factors[degree] = ((2.0 * next - 1.0) / next, next / (next + 1.0));
        degree += 1;
    }
    factors
};

/// The size of a series' last two terms, which measures what it leaves out.
pub fn roughness<const N: usize>(series: &Nodes<N>) -> f64 {
    series[N - 2].abs() + series[N - 1].abs()
}
