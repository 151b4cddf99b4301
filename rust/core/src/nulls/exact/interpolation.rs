//! Tails at many points, from Chebyshev interpolants of their logarithm.
//!
//! The axis of ln x is cut into equal cells about a typical value. Each cell that holds many points
//! gets an interpolant, which is kept only if its last coefficients have fallen to rounding level.

use std::f64::consts::PI;
use std::sync::LazyLock;

use super::inversion::Contour;
use super::ratio::padded;
use super::{Side, Tails, Task};
use crate::simd::math::ln;
use crate::simd::*;
use crate::stack::Stack;
use crate::{Context, Result};

const NODES: usize = 2 * LANES;
/// The cells on each side of the typical value.
const REACH: usize = 512;

/// Each Chebyshev polynomial at the nodes, which ascend.
static CHEBYSHEV: LazyLock<[[f64; NODES]; NODES]> = LazyLock::new(|| {
    let angle = |degree: usize, node: usize| degree * (2 * (NODES - node) - 1) % (4 * NODES);
    std::array::from_fn(|degree| {
        std::array::from_fn(|node| (PI * angle(degree, node) as f64 / (2 * NODES) as f64).cos())
    })
});

/// Each cell holds the log of the tail that points away from the typical value.
pub struct Interpolation {
    typical: f64,
    width: f64,
    /// The number of each cell's polynomial. The first is NaN, and stands for none.
    cells: [u16; 2 * REACH],
    polynomials: Vec<[f64; NODES]>,
}

impl Interpolation {
    /// For a law with this typical value and spread of ln x. It covers the cells that hold a
    /// `crowd` of the `points`, to judge by a `sample` of them.
    pub fn new(
        context: Context,
        (typical, spread): (f64, f64),
        points: &Stack,
        (sample, crowd): (usize, usize),
        ln_tail: impl Fn(f64, Side, &mut Contour) -> Result<f64> + Sync,
    ) -> Result<Self> {
        // A cell that cannot be fitted costs more the more points there are.
        let width = spread.min(1.0) * if points.len() < 1000 { 0.8 } else { 0.5 };
        let mut table = Self { typical, width, cells: [0; 2 * REACH], polynomials: Vec::new() };
        let counts = with_simd!(simd => table.count(simd, points, sample));
        let least = (crowd * sample).div_ceil(points.len().max(sample)) as u32;
        let crowded: Vec<_> = (1..2 * REACH).filter(|&cell| counts[cell] >= least).collect();
        let mut polynomials = vec![[f64::NAN; NODES]; crowded.len() + 1];
        let work = |contour: &mut Contour, (&cell, polynomial): (&usize, &mut [f64; NODES])| {
            let side = if cell < REACH { Side::Lower } else { Side::Upper };
            contour.forget();
            let values = CHEBYSHEV[1].map(|node| {
                let place = cell as f64 - REACH as f64 + (1.0 + node) / 2.0;
                // Where the tail is refused, the points themselves will say so.
                ln_tail(typical * (place * width).exp(), side, contour).unwrap_or(f64::NAN)
            });
            *polynomial = fit(values).unwrap_or(*polynomial);
            Ok(())
        };
        context.fold(crowded.iter().zip(&mut polynomials[1..]), || Ok(Contour::default()), work)?;
        (1..).zip(crowded).for_each(|(number, cell)| table.cells[cell] = number);
        table.polynomials = polynomials;
        Ok(table)
    }

    /// How many of a sample of the points lie in each cell.
    #[simd]
    fn count<S: Simd>(&self, simd: S, points: &Stack, sample: usize) -> [u32; 2 * REACH] {
        // Steps of the golden ratio fall in with no period that the points may have.
        let item = |draw: usize| match points.len() {
            all if all <= sample => draw,
            all => ((draw as f64 * 0.618_033_988_749_895).fract() * all as f64) as usize,
        };
        let (mut counts, size) = ([0; 2 * REACH], sample.min(points.len()));
        for first in (0..size).step_by(LANES) {
            let mut x = splat(simd, 0.0);
            for draw in first..size.min(first + LANES) {
                x[draw - first] = points.entry(item(draw), 0, 0);
            }
            self.locate(x).0.to_array().iter().for_each(|&cell| counts[cell as usize] += 1);
        }
        counts
    }

    /// The cell of each x, or 0 for none, and its place in that, from -1 to 1.
    #[inline(always)]
    fn locate<S: Simd>(&self, x: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        let ratio = x / self.typical;
        let place = ln(ratio) / self.width;
        let inside = ratio.simd_gt(1e-300) & place.abs().simd_lt(REACH as f64 - 1.0);
        let cell = inside.select(place.floor() + REACH as f64, splat(x.simd, 0.0));
        (cell, (place - place.floor()) * 2.0 - 1.0)
    }

    /// Fills `out` with tails at `x`, or their logs, and with NaN where x is not covered.
    pub fn evaluate(&self, task: Task, x: &[f64], out: &mut [f64]) {
        with_simd!(simd => for (x, out) in x.chunks(LANES).zip(out.chunks_mut(LANES)) {
            let (cells, within) = self.locate(padded(simd, x));
            let mut terms = [[within; LANES]; 2];
            for (lane, cell) in cells.to_array().into_iter().enumerate() {
                let halves = self.polynomials[usize::from(self.cells[cell as usize])].as_chunks().0;
                terms[0][lane] = Lanes::load_array(simd, halves[0]);
                terms[1][lane] = Lanes::load_array(simd, halves[1]);
            }
            let terms = [transpose(terms[0]), transpose(terms[1])];
            // Clenshaw's recurrence.
            let (mut next, mut after) = (splat(simd, 0.0), splat(simd, 0.0));
            for &term in terms.as_flattened()[1..].iter().rev() {
                (next, after) = ((within + within).mul_add(next, term - after), next);
            }
            let ln = within.mul_add(next, terms[0][0] - after);
            let values = Tails { ln, upper: cells.simd_ge(REACH as f64) }.value(task);
            out.copy_from_slice(&ln.simd_eq(ln).select(values, ln).to_array()[..out.len()]);
        })
    }
}

fn fit(values: [f64; NODES]) -> Option<[f64; NODES]> {
    let mean = values.iter().sum::<f64>() / NODES as f64;
    let coefficients: [f64; NODES] = std::array::from_fn(|degree| {
        let terms = values.iter().zip(CHEBYSHEV[degree]).map(|(value, at)| (value - mean) * at);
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
