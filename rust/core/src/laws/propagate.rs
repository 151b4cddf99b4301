//! One step of a square-root filter, for a stack of small laws across lanes.
//!
//! The law of B X + E has the root [B L, R], where L is the factor of X and R a root of E. Its own
//! factor is the Cholesky factor of that root's inner products. Where forming them would lose
//! digits, modified Gram-Schmidt on the root's rows gives it as stably as reflections would
//! (Björck, 1967). With the given variables first, the rest of it is the conditional law's factor.

use crate::blas::triangles::Gathered;
use crate::error::require;
use crate::factor::Partition;
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack, Tolerance};
use crate::{Context, Result};

/// The largest relative error in a pivot for which the rank is beyond doubt.
const CLEAR: f64 = 1e-6;
/// The most that cancellation may magnify the rounding of inner products.
const LARGEST_LOSS: f64 = 1e5;

/// Covers a range with bands of a constant height: the `wide` one only if the registers allow.
macro_rules! in_bands {
    ($range:expr, $start:ident, $height:ident in $wide:literal $($size:literal)* => $body:expr) => {{
        let std::ops::Range { start: mut $start, end } = $range;
        for_heights!($start, end, $height, is_wide::<S>(), $body, $wide);
        for_heights!($start, end, $height, true, $body, $($size)*);
    }};
}

macro_rules! for_heights {
    ($start:ident, $end:ident, $height:ident, $allowed:expr, $body:expr, $($size:literal)*) => {$(
        while $allowed && $end - $start >= $size {
            const $height: usize = $size;
            $body;
            $start += $size;
        }
    )*};
}

/// The center and the factor of B X + E, when its variables at `given` take some values.
///
/// The inputs, broadcast together, are B; the center and the factor of X; the center of E, its
/// covariance, its root, and the error in each row of that; and the values. The results count
/// only if it returns true, which says that every law is finite and clearly of full rank.
pub fn propagate(
    context: Context,
    inputs: [&Stack; 8],
    given: &[usize],
    outs: [&mut [f64]; 2],
) -> Result<bool> {
    let [b, center, factor, shift, cov, root, errors, values] = inputs;
    let (k, p, known) = (b.rows, b.columns, given.len());
    let rows = [center, factor, shift, cov, root, errors, values].map(|stack| stack.rows);
    require!(rows == [p, p, k, k, k, k, known] && known < k, "the shapes do not fit together");
    require!(root.columns <= k, "the root has more columns than rows");
    let order = Partition::chosen_first(k, given)?.order;
    let rest = k - known;
    let groups = Groups::new(b.len(), LANES, 5 + k * (k + p) * (k + p) / 128);
    with_simd!(simd => groups.map(
        context,
        Outputs { arrays: outs, sizes: [rest, rest * rest] },
        || Ok(Step {
            inputs: inputs.iter().map(|stack| Gathered::new(simd, stack, 0)).collect::<Result<_>>()?,
            order: &order,
            known,
            width: (p + k) | 1,
            rows: Buffer::zeros(simd, k * ((p + k) | 1))?,
            spans: filled(k, (0, 0))?,
            sizes: Buffer::zeros(simd, k)?,
            errors: Buffer::zeros(simd, k)?,
            means: Buffer::zeros(simd, k)?,
            variances: Buffer::zeros(simd, p)?,
            column: Buffer::zeros(simd, k)?,
            factor: Buffer::zeros(simd, rest * rest)?,
        }),
        |step, _, first, outs| Ok(step.run(simd, first, outs) == 0),
    ))
}

struct Step<'a, S: Simd> {
    inputs: Vec<Gathered<'a, S>>,
    order: &'a [usize],
    known: usize,
    /// It is odd, so that the rows fall into different sets of the cache.
    width: usize,
    /// Each row of B L, the given variables' first, and then room for a row of R or of the factor.
    rows: Buffer<S>,
    /// The start and the end of the entries of each row of B that are not zero.
    spans: Vec<(usize, usize)>,
    /// The sum of the squares of each row's terms, before any cancelled.
    sizes: Buffer<S>,
    errors: Buffer<S>,
    /// Those of the given variables are measured from their values.
    means: Buffer<S>,
    variances: Buffer<S>,
    /// The inner products of one row with itself and the later ones, given the earlier ones.
    column: Buffer<S>,
    factor: Buffer<S>,
}

impl<S: Simd> Step<'_, S> {
    #[simd]
    fn run(&mut self, simd: S, first: usize, [centers, factors]: &mut [&mut [f64]; 2]) -> Flags {
        self.load(simd, first);
        let mut flags = self.by_inner_products(simd, first);
        if flags != 0 {
            self.load(simd, first);
            flags = self.by_gram_schmidt(simd, first);
        }
        scatter_all(simd, &self.means[self.known..], centers);
        scatter_all(simd, &self.factor, factors);
        flags
    }

    #[simd]
    fn load(&mut self, simd: S, first: usize) {
        let [b, center, factor, shift, .., values] = &mut self.inputs[..] else { return };
        let (b, center, factor) =
            (b.at(simd, first), center.at(simd, first), factor.at(simd, first));
        let (shift, values) = (shift.at(simd, first), values.at(simd, first));
        let (p, zero) = (center.len(), splat(simd, 0.0));
        for j in 0..p {
            let row = &factor[j * p..];
            self.variances[j] = products::<S, 1, 1>(zero, [row, row], 0, j + 1)[0][0];
        }
        for (i, &variable) in self.order.iter().enumerate() {
            let weights = &b[variable * p..][..p];
            // The matrices of state-space models are mostly zeros.
            let (mut start, mut end) = (0, p);
            while end > 0 && weights[end - 1].simd_eq(0.0).all_true() {
                end -= 1;
            }
            while start < end && weights[start].simd_eq(0.0).all_true() {
                start += 1;
            }
            let (mut mean, mut size) = (shift[variable], zero);
            for j in start..end {
                mean = mean.plus_product(weights[j], center[j]);
                size = size.plus_product(weights[j] * weights[j], self.variances[j]);
            }
            (self.spans[i], self.sizes[i]) = ((start, end), size);
            self.means[i] = if i < self.known { mean - values[i] } else { mean };
        }
        in_bands!(0..self.order.len(), top, C in 4 2 1 => {
            let (start, end) = union(&self.spans[top..top + C]);
            let mut weights = [b; C];
            for c in 0..C {
                weights[c] = &b[self.order[top + c] * p..][..end];
            }
            in_bands!(0..p, left, R in 4 2 1 => {
                let mut sums = [[zero; R]; C];
                for j in start.max(left)..end {
                    let parts = &factor[j * p + left..][..R];
                    for c in 0..C {
                        for r in 0..R {
                            sums[c][r] = sums[c][r].plus_product(weights[c][j], parts[r]);
                        }
                    }
                }
                for c in 0..C {
                    self.rows[(top + c) * self.width + left..][..R].copy_from_slice(&sums[c]);
                }
            });
        });
    }

    /// Flags the laws in which that loses too many digits.
    #[inline(always)]
    fn by_inner_products(&mut self, simd: S, first: usize) -> Flags {
        let (k, p, width) = (self.order.len(), self.variances.len(), self.width);
        let (zero, mut flags) = (splat(simd, 0.0), 0);
        let cov = self.inputs[4].at(simd, first);
        for (i, &variable) in self.order.iter().enumerate() {
            // Here the errors are variances, in units of the rounding, and add up at random.
            self.errors[i] = cov[variable * (k + 1)] + self.sizes[i];
        }
        in_bands!(0..k, left, C in 4 2 1 => in_bands!(left..k, top, R in 4 2 1 => {
            let length = union(&self.spans[left..left + C]).1.min(union(&self.spans[top..top + R]).1);
            let rows = [&self.rows[left * width..], &self.rows[top * width..]];
            let sums = products::<S, C, R>(zero, rows, width, length);
            for r in 0..R {
                let own = &cov[self.order[top + r] * k..][..k];
                for c in 0..C {
                    self.rows[(top + r) * width + p + left + c] = sums[c][r] + own[self.order[left + c]];
                }
            }
        }));
        for i in 0..k {
            in_bands!(i..k, top, R in 8 4 2 1 => {
                let rows = [&self.rows[i * width + p..], &self.rows[top * width + p..]];
                let [taken] = products::<S, 1, R>(zero, rows, width, i);
                for r in 0..R {
                    self.column[top + r] = rows[1][r * width + i] - taken[r];
                }
            });
            let error = self.errors[i];
            flags |= (self.column[i] * LARGEST_LOSS).not_above(error) | self.finish_column(i);
            let pivot = self.column[i].root();
            for j in i + 1..k {
                let slope = self.column[j];
                self.errors[j] = self.errors[j].plus_product(slope * slope, error);
                self.rows[j * width + p + i] = slope * pivot;
            }
        }
        flags
    }

    /// Flags the laws whose rank is in doubt.
    #[simd]
    fn by_gram_schmidt(&mut self, simd: S, first: usize) -> Flags {
        let [.., root, errors, _] = &mut self.inputs[..] else { return 0 };
        let (root, errors) = (root.at(simd, first), errors.at(simd, first));
        let (k, p, width) = (self.order.len(), self.variances.len(), self.width);
        let (extra, rounding) = (root.len() / k, Tolerance::of_root(k.max(p)) / 8.0);
        for (i, &variable) in self.order.iter().enumerate() {
            self.rows[i * width + p..][..extra].copy_from_slice(&root[variable * extra..][..extra]);
            self.errors[i] = self.sizes[i].root() * rounding + errors[variable];
        }
        let (zero, mut flags) = (splat(simd, 0.0), 0);
        for i in 0..k {
            in_bands!(i..k, top, R in 8 4 2 1 => {
                let rows = [&self.rows[i * width..], &self.rows[top * width..]];
                let [sums] = products::<S, 1, R>(zero, rows, width, p + extra);
                self.column[top..top + R].copy_from_slice(&sums);
            });
            flags |= (self.column[i].root() * CLEAR).not_above(self.errors[i]);
            flags |= self.finish_column(i);
            let (row, below) = self.rows[i * width..].split_at_mut(width);
            for (j, other) in (i + 1..).zip(below.chunks_exact_mut(width)) {
                let slope = self.column[j];
                self.errors[j] = self.errors[j].plus_product(slope.magnitude(), self.errors[i]);
                for (entry, &along) in other.iter_mut().zip(&row[..p + extra]) {
                    *entry = entry.plus_product(-slope, along);
                }
            }
        }
        flags
    }

    /// Turns `column` into slopes on variable `i`, which go to the means if it is given and else
    /// to the factor. Flags a variance or a mean that is out of range.
    #[inline(always)]
    fn finish_column(&mut self, i: usize) -> Flags {
        let (k, known, variance) = (self.order.len(), self.known, self.column[i]);
        let (pivot, reciprocal) = (variance.root(), variance.constant(1.0) / variance);
        for j in i + 1..k {
            let slope = self.column[j] * reciprocal;
            self.column[j] = slope;
            match i.checked_sub(known) {
                None => self.means[j] = self.means[j].plus_product(-slope, self.means[i]),
                Some(left) => self.factor[(j - known) * (k - known) + left] = slope * pivot,
            }
        }
        if i >= known {
            self.factor[(i - known) * (k - known + 1)] = pivot;
        }
        let least = variance.constant(1e-280);
        variance.not_above(least) | reciprocal.not_above(least) | self.means[i].not_finite()
    }
}

/// The least span that holds all these.
#[inline(always)]
fn union(spans: &[(usize, usize)]) -> (usize, usize) {
    spans.iter().fold((usize::MAX, 0), |all, span| (all.0.min(span.0), all.1.max(span.1)))
}

/// The inner products of `C` rows with `R` rows, of this `length`. Each set's start `step` apart.
#[inline(always)]
fn products<S: Simd, const C: usize, const R: usize>(
    zero: Lanes<S>,
    [first, second]: [&[Lanes<S>]; 2],
    step: usize,
    length: usize,
) -> [[Lanes<S>; R]; C] {
    let (mut sums, mut firsts, mut seconds) = ([[zero; R]; C], [first; C], [second; R]);
    for c in 0..C {
        firsts[c] = &first[c * step..][..length];
    }
    for r in 0..R {
        seconds[r] = &second[r * step..][..length];
    }
    for column in 0..length {
        for c in 0..C {
            for r in 0..R {
                sums[c][r] = sums[c][r].plus_product(firsts[c][column], seconds[r][column]);
            }
        }
    }
    sums
}
