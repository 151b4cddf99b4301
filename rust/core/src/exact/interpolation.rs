//! Tails at very many points, from Chebyshev interpolants of their logarithm.
//!
//! The axis of ln x is cut into equal cells about a typical value. Each cell that holds many points
//! gets an interpolant, which is kept only if its last coefficients have fallen to rounding level.

use std::f64::consts::PI;

use super::cumulants::View;
use super::{Side, Tail};
use crate::array::Stack;
use crate::{Context, Result};

const NODES: usize = 16;
/// The cells on each side of the typical value.
const REACH: usize = 512;
/// With fewer points in a cell, its nodes would cost about as much as they do.
pub const CROWD: usize = 4 * NODES;

pub struct Interpolation {
    typical: f64,
    width: f64,
    cells: Vec<Option<[f64; NODES]>>,
}

/// Each cell holds the log of the tail that points away from the typical value.
fn side_of(cell: usize) -> Side {
    if cell < REACH { Side::Lower } else { Side::Upper }
}

impl Interpolation {
    /// For a law with this typical value and spread of ln x, covering where `points` crowd.
    pub fn new(
        context: Context,
        (typical, spread): (f64, f64),
        points: &Stack,
        ln_tail: impl Fn(f64, Side, &mut View) -> Result<f64> + Sync,
    ) -> Result<Self> {
        let mut table = Self { typical, width: 0.5 * spread.min(1.0), cells: Vec::new() };
        let mut counts = vec![0; 2 * REACH];
        // A sample of the points is enough to find the crowds. A prime step rarely meets a period.
        let step = if points.len() > 1 << 20 { 31 } else { 1 };
        for item in (0..points.len()).step_by(step).take(1 << 20) {
            if let Some((cell, _)) = table.locate(points.entry(item, 0, 0)) {
                counts[cell] += step;
            }
        }
        let mut cells = vec![None; 2 * REACH];
        let crowded = cells.iter_mut().enumerate().filter(|(cell, _)| counts[*cell] >= CROWD);
        context.fold(
            crowded,
            || Ok(View::default()),
            |view, (cell, coefficients)| {
                let mut values = [0.0; NODES];
                for (node, value) in values.iter_mut().enumerate() {
                    let place = cell as f64 - REACH as f64 + (1.0 + chebyshev(1, node)) / 2.0;
                    // Where the tail is refused, the points themselves will say so.
                    let x = typical * (place * table.width).exp();
                    *value = ln_tail(x, side_of(cell), view).unwrap_or(f64::NAN);
                }
                *coefficients = fit(values);
                Ok(())
            },
        )?;
        table.cells = cells;
        Ok(table)
    }

    /// The cell of x, and its place in that, from -1 to 1.
    fn locate(&self, x: f64) -> Option<(usize, f64)> {
        let place = (x / self.typical).ln() / self.width;
        let cell = (place + REACH as f64) as usize;
        let within = 2.0 * (place - (cell as f64 - REACH as f64)) - 1.0;
        (place.abs() < REACH as f64 - 1.0).then_some((cell, within))
    }

    /// A tail at x, if x is covered.
    pub fn tail(&self, x: f64) -> Option<Tail> {
        let (cell, within) = self.locate(x)?;
        let coefficients = self.cells[cell].as_ref()?;
        // Clenshaw's recurrence.
        let (next, after) = coefficients[1..]
            .iter()
            .rev()
            .fold((0.0, 0.0), |(next, after), term| (2.0 * within * next + (term - after), next));
        Some(Tail { side: side_of(cell), ln: within * next + (coefficients[0] - after) })
    }
}

/// The Chebyshev polynomial of this degree, at a node.
fn chebyshev(degree: usize, node: usize) -> f64 {
    (PI * (degree * (2 * node + 1) % (4 * NODES)) as f64 / (2 * NODES) as f64).cos()
}

fn fit(values: [f64; NODES]) -> Option<[f64; NODES]> {
    let mean = values.iter().sum::<f64>() / NODES as f64;
    let coefficients: [f64; NODES] = std::array::from_fn(|degree| {
        let terms =
            values.iter().enumerate().map(|(node, value)| (value - mean) * chebyshev(degree, node));
        if degree == 0 { mean } else { terms.sum::<f64>() * 2.0 / NODES as f64 }
    });
    // The error is spread evenly, so it must suit the value that is nearest to 0.
    let least = values.iter().fold(f64::INFINITY, |least, value| least.min(value.abs()));
    if mean.abs() > 8.0 * least.max(1.0) {
        return None;
    }
    let noise = 1e-13 * mean.abs().max(1.0);
    coefficients[NODES - 3..].iter().all(|last| last.abs() <= noise).then_some(coefficients)
}
