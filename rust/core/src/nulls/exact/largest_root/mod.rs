//! The largest eigenvalue of a Wishart matrix, and Roy's largest root.

mod basis;
mod lower;
mod upper;

use nalgebra::DMatrix;

use self::basis::Basis;
pub use self::basis::Weight;
use super::legendre::RULE;
use super::ratio::Ratio;
use super::{Function, Side, Tail};
use crate::{Context, Result};

/// Below this x the lower tail is a power of x, to rounding.
const FLOOR: f64 = 1e-30;
/// Above this x the recurrences would overflow for a Wishart matrix, whose ln sf is then -x/2.
const CEILING: f64 = 1e100;

/// The largest of two or more roots.
#[derive(Debug, Clone)]
pub struct LargestRoot {
    basis: Basis,
    /// The laws whose densities in ln x are proportional to ψ_0 and to ψ_0².
    single: [Ratio; 2],
}

impl LargestRoot {
    pub fn new(size: usize, weight: Weight) -> Self {
        let single = [1.0, 2.0].map(|power| match weight.b {
            Some(b) => Ratio::odds(power * (weight.a + 1.0), power * (b + 1.0), 1.0),
            None => Ratio::chi_square(power * (weight.a + 1.0), power.recip()),
        });
        Self { basis: Basis::new(size, weight), single }
    }

    /// Roughly the nanoseconds that one tail takes.
    pub fn cost(&self) -> usize {
        20_000 + self.basis.size.pow(3)
    }

    /// A tail at positive finite x, from which the `wanted` one follows accurately.
    pub fn tail(&self, context: Context, x: f64, wanted: Side) -> Result<Tail> {
        if x > CEILING && self.basis.weight.b.is_none() {
            return Ok(Tail { side: Side::Upper, ln: -x / 2.0 });
        }
        let mut shares = [x; 2];
        Ratio::evaluate(&self.single, (Function::LnTail, Side::Upper), &mut shares)?;
        let ln = upper::ln_upper_tail(&self.basis, x, shares.into());
        // Close to 1 the upper tail's noise would outweigh its slope.
        if ln < if wanted == Side::Upper { -1e-8 } else { -0.1 } {
            return Ok(Tail { side: Side::Upper, ln });
        }
        let (near, size) = (x.max(FLOOR), self.basis.size as f64);
        let beyond = size * (size + self.basis.weight.a) / 2.0 * (x.ln() - near.ln());
        Ok(Tail {
            side: Side::Lower,
            ln: lower::ln_lower_tail(context, &self.basis, near)? + beyond,
        })
    }

    /// The power of 1/x at which the upper tail falls, doubled; infinite for a Wishart matrix.
    pub fn tail_df(&self) -> f64 {
        self.basis.weight.b.map_or(f64::INFINITY, |b| b + 1.0)
    }

    /// A typical value, and the spread of ln x about it: the edge of the spectrum, and the scale
    /// of its Tracy-Widom fluctuations (Johnstone 2001 and 2008).
    pub fn bulk(&self) -> (f64, f64) {
        let few = self.basis.size as f64 - 0.5;
        let many = few + self.basis.weight.a;
        let Some(b) = self.basis.weight.b else {
            let edge = few.sqrt() + many.sqrt();
            return (edge * edge, (few.sqrt().recip() + many.sqrt().recip()).cbrt() / edge);
        };
        let total = few + many + b + 1.0;
        let angle = |part: f64| 2.0 * (part / total).sqrt().asin();
        let (gamma, phi) = (angle(few), angle(many));
        let cube = 16.0 / ((total * (gamma + phi).sin()).powi(2) * gamma.sin() * phi.sin());
        (((gamma + phi) / 2.0).tan().powi(2), cube.cbrt())
    }

    /// E (X - center)^power, for a power of 1 or 2 at which it exists, about the typical value.
    pub fn moment(&self, context: Context, power: i32) -> Result<f64> {
        let (center, spread) = self.bulk();
        let mut sum = 0.0;
        for direction in [1.0, -1.0] {
            // Panels in ln x, each twice as wide as the last, until the tail is spent.
            let (mut start, mut width) = (0.0, 3.0 * spread);
            loop {
                let mut last = 0.0;
                for (node, weight) in RULE.nodes.iter().zip(RULE.weights) {
                    context.check()?;
                    let excess = center * (direction * (start + width * node)).exp_m1();
                    let x = center + excess;
                    let side = if direction > 0.0 { Side::Upper } else { Side::Lower };
                    let tail =
                        if x > 0.0 { self.tail(context, x, Side::Upper)?.on(side) } else { 0.0 };
                    last = direction * f64::from(power) * excess.powi(power - 1) * tail * x;
                    sum += weight * width * last;
                }
                if last.abs() * spread < 1e-14 * (center * spread).powi(power) {
                    break;
                }
                (start, width) = (start + width, 2.0 * width);
            }
        }
        Ok(sum)
    }
}

fn ln_abs_det(matrix: DMatrix<f64>) -> f64 {
    matrix.lu().u().diagonal().iter().map(|pivot| pivot.abs().ln()).sum()
}
