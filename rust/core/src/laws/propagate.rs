//! One step of a square-root filter, for a stack of small laws across lanes.
//!
//! The law of B X + E has the root [B L, R], where L is the factor of X and R a root of E. Modified
//! Gram-Schmidt on its rows gives the triangular factor, as stably as reflections would (Björck,
//! 1967). With the given variables first, the rest of that factor belongs to the conditional law.

use crate::blas::triangles::Gathered;
use crate::error::require;
use crate::factor::Partition;
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack, Tolerance};
use crate::{Context, Result};

/// The largest relative error in a pivot for which the rank is beyond doubt.
const CLEAR: f64 = 1e-6;
/// Rows that are worked on together, so that they share the loads of another.
const BAND: usize = 4;

/// The center and the factor of B X + E, when its variables at `given` take some values.
///
/// The inputs, broadcast together, are B; the center and the factor of X; the center of E, its
/// root, and the error in each row of that; and the values. The results count only if it returns
/// true, which says that every law is finite and clearly of full rank.
pub fn propagate(
    context: Context,
    inputs: [&Stack; 7],
    given: &[usize],
    outs: [&mut [f64]; 2],
) -> Result<bool> {
    let [b, center, factor, shift, root, errors, values] = inputs;
    let (k, p, known) = (b.rows, b.columns, given.len());
    let rows = [center, factor, shift, root, errors, values].map(|stack| stack.rows);
    require!(rows == [p, p, k, k, k, known] && known < k, "the shapes do not fit together");
    let order = Partition::chosen_first(k, given)?.order;
    let (rest, width) = (k - known, p + root.columns);
    let groups = Groups::new(b.len(), LANES, 5 + k * (k + p) * width / 32);
    with_simd!(simd => groups.map(
        context,
        Outputs { arrays: outs, sizes: [rest, rest * rest] },
        || Ok(Step {
            inputs: inputs.iter().map(|stack| Gathered::new(simd, stack, 0)).collect::<Result<_>>()?,
            order: &order,
            known,
            rows: Buffer::zeros(simd, k * width)?,
            errors: Buffer::zeros(simd, k)?,
            means: Buffer::zeros(simd, k)?,
            deviations: Buffer::zeros(simd, p)?,
            factor: Buffer::zeros(simd, rest * rest)?,
        }),
        |step, _, first, outs| Ok(step.run(simd, first, outs) == 0),
    ))
}

struct Step<'a, S: Simd> {
    inputs: Vec<Gathered<'a, S>>,
    order: &'a [usize],
    known: usize,
    /// The root, with the given variables first.
    rows: Buffer<S>,
    errors: Buffer<S>,
    /// Those of the given variables are measured from their values.
    means: Buffer<S>,
    deviations: Buffer<S>,
    factor: Buffer<S>,
}

impl<S: Simd> Step<'_, S> {
    #[simd]
    fn run(&mut self, simd: S, first: usize, [centers, factors]: &mut [&mut [f64]; 2]) -> Flags {
        self.load(simd, first);
        let flags = self.orthogonalize(simd);
        scatter_all(simd, &self.means[self.known..], centers);
        scatter_all(simd, &self.factor, factors);
        flags
    }

    #[inline(always)]
    fn load(&mut self, simd: S, first: usize) {
        let [b, center, factor, shift, root, errors, values] = &mut self.inputs[..] else { return };
        let (b, center, factor) =
            (b.at(simd, first), center.at(simd, first), factor.at(simd, first));
        let (shift, root) = (shift.at(simd, first), root.at(simd, first));
        let (errors, values) = (errors.at(simd, first), values.at(simd, first));
        let (k, p, zero) = (self.order.len(), center.len(), splat(simd, 0.0));
        let (extra, rounding) = (root.len() / k, Tolerance::of_root(k.max(p)) / 8.0);
        for j in 0..p {
            let row = &factor[j * p..][..=j];
            self.deviations[j] = products(zero, row, [row])[0].root();
        }
        for (i, &variable) in self.order.iter().enumerate() {
            let (product, own) = self.rows[i * (p + extra)..][..p + extra].split_at_mut(p);
            let (mut mean, mut size) = (shift[variable], zero);
            product.fill(zero);
            for (j, &weight) in b[variable * p..][..p].iter().enumerate() {
                mean = mean.plus_product(weight, center[j]);
                // The matrices of state-space models are mostly zeros.
                if weight.simd_eq(0.0).all_true() {
                    continue;
                }
                size = size.plus_product(weight.magnitude(), self.deviations[j]);
                for (entry, &part) in product.iter_mut().zip(&factor[j * p..][..=j]) {
                    *entry = entry.plus_product(weight, part);
                }
            }
            for (entry, &part) in own.iter_mut().zip(&root[variable * extra..]) {
                *entry = part;
            }
            self.errors[i] = size * rounding + errors[variable];
            self.means[i] = if i < self.known { mean - values[i] } else { mean };
        }
    }

    /// Fills `factor`, and flags the laws with a pivot or a mean that cannot be trusted.
    #[inline(always)]
    fn orthogonalize(&mut self, simd: S) -> Flags {
        let (k, known, zero) = (self.order.len(), self.known, splat(simd, 0.0));
        let (width, rest, mut flags) = (self.rows.len() / k, k - known, 0);
        for i in 0..k {
            let (pivot_row, below) = self.rows[i * width..].split_at_mut(width);
            let square = products(zero, pivot_row, [pivot_row])[0];
            let (pivot, inverse_square) = (square.root(), splat(simd, 1.0) / square);
            let tilt = self.errors[i] / pivot;
            flags |= splat(simd, CLEAR).not_above(tilt) | square.not_above(zero + 1e-280);
            flags |= (zero + 1e280).not_above(square) | self.means[i].not_finite();
            let mut slopes = [zero; BAND];
            for (band, rows) in below.chunks_mut(BAND * width).enumerate() {
                let height = rows.len() / width;
                match height {
                    4 => project::<S, 4>(pivot_row, inverse_square, rows, &mut slopes),
                    3 => project::<S, 3>(pivot_row, inverse_square, rows, &mut slopes),
                    2 => project::<S, 2>(pivot_row, inverse_square, rows, &mut slopes),
                    _ => project::<S, 1>(pivot_row, inverse_square, rows, &mut slopes),
                }
                for (j, &slope) in (i + 1 + band * BAND..).zip(&slopes[..height]) {
                    self.errors[j] = self.errors[j].plus_product(slope.magnitude(), self.errors[i]);
                    match i.checked_sub(known) {
                        None => self.means[j] = self.means[j].plus_product(-slope, self.means[i]),
                        Some(column) => self.factor[(j - known) * rest + column] = slope * pivot,
                    }
                }
            }
            if i >= known {
                self.factor[(i - known) * (rest + 1)] = pivot;
            }
        }
        flags
    }
}

/// The inner product of `row` with each of the `others`.
#[inline(always)]
fn products<S: Simd, const R: usize>(
    zero: Lanes<S>,
    row: &[Lanes<S>],
    others: [&[Lanes<S>]; R],
) -> [Lanes<S>; R] {
    let mut sums = [zero; R];
    for (column, &entry) in row.iter().enumerate() {
        for r in 0..R {
            sums[r] = sums[r].plus_product(entry, others[r][column]);
        }
    }
    sums
}

/// Takes from each of `R` rows its part along `pivot_row`, whose multiples go to `slopes`.
#[inline(always)]
fn project<S: Simd, const R: usize>(
    pivot_row: &[Lanes<S>],
    inverse_square: Lanes<S>,
    rows: &mut [Lanes<S>],
    slopes: &mut [Lanes<S>; BAND],
) {
    let (width, mut others) = (pivot_row.len(), [pivot_row; R]);
    for r in 0..R {
        others[r] = &rows[r * width..][..width];
    }
    let sums = products(inverse_square.constant(0.0), pivot_row, others);
    for r in 0..R {
        slopes[r] = sums[r] * inverse_square;
        let against = -slopes[r];
        for (entry, &along) in rows[r * width..].iter_mut().zip(pivot_row) {
            *entry = entry.plus_product(against, along);
        }
    }
}
