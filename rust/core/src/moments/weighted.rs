//! Weighted means and covariances. Rows of weights on one sample share the reading of it.
//!
//! Each block of rows is measured from its heaviest row and centered on its own weighted mean, so
//! neither an offset nor a distant row of no weight costs digits.

use std::ops::Range;

use super::{cost_of_summing, exact_sum, is_regular};
use crate::blas::inner_products::Products;
use crate::blas::{Accum, MatMut, MatRef, gram};
use crate::error::require;
use crate::simd::*;
use crate::stack::{Groups, Items, Outputs, Stack, map};
use crate::{Context, Result};

/// The most results that share one reading of the data.
const MOST_SHARING: usize = 32;
/// The most variables whose products are quicker across lanes than by the general routine.
const WIDEST: usize = 256;

/// For each matrix of rows and vector of weights, which have been broadcast together: the sum of
/// the weights w beside 1 - Σw² / (Σw)², the mean, its rounding error, and the covariance with
/// divisor Σw.
///
/// Returns whether all are regular, as [`moments`](super::moments) does. A negative weight makes
/// the sum NaN, and weights that are all zero give zeros.
pub fn weighted_moments(
    context: Context,
    [data, weights]: [&Stack; 2],
    outs: [&mut [f64]; 4],
) -> Result<bool> {
    let (n, p, count) = (data.rows, data.columns, data.len());
    require!(n > 0 && p > 0 && weights.rows == n, "there must be one weight for each row");
    let sizes = [2, p, p, p * p];
    let width = count.div_ceil(count.div_ceil(MOST_SHARING).max(1)).max(1);
    // Few results are shared out by rows, in parts whose number does not depend on the threads.
    let most_parts = if width < count { 1 } else { ((1 << 22) / (width * p * p)).clamp(1, 16) };
    let length = n.div_ceil((n / (2048 + 32_768 / (p * width))).clamp(1, most_parts));
    let groups = Groups::new(count, width, cost_of_summing(n, p) + 100);
    with_simd!(simd => groups.map(
        context,
        Outputs { arrays: outs, sizes },
        || Block::new(simd, n, p),
        |block, context, first, outs| {
            let mut wholes = Sample::each(outs.each_mut().map(|out| &mut **out), p);
            let source = Source { data, weights, first };
            if length == n {
                block.sum(simd, context, source, 0..n, &mut wholes)?;
            } else {
                let mut spare = filled(n.div_ceil(length) * width * (2 + (2 + p) * p), 0.0)?;
                let mut room = &mut spare[..];
                let mut take = |size| room.split_off_mut(..width * size).expect("there is room");
                let mut parts: Vec<_> =
                    (0..n).step_by(length).map(|_| Sample::each(sizes.map(&mut take), p)).collect();
                context.fold(
                    parts.iter_mut().zip((0..n).step_by(length)),
                    || Block::new(simd, n, p),
                    |block, (part, start)| {
                        block.sum(simd, context.serial(), source, start..n.min(start + length), part)
                    },
                )?;
                for part in &mut parts {
                    wholes.iter_mut().zip(part).for_each(|(whole, own)| whole.absorb(own, p));
                }
            }
            Ok(wholes.iter_mut().fold(true, |all, whole| whole.finish() & all))
        },
    ))
}

/// Pools two results of [`weighted_moments`], whose stacks have been broadcast together.
pub fn pool_weighted(context: Context, inputs: [&Stack; 8], outs: [&mut [f64]; 4]) -> Result<()> {
    let p = inputs[1].rows;
    require!(inputs.map(|stack| stack.rows) == [2, p, p, p, 2, p, p, p], "the shapes differ");
    let sizes = [2, p, p, p * p];
    map(
        context,
        Items { inputs, cost: p * (p + 4), scratch: 2 + (2 + p) * p },
        Outputs { arrays: outs, sizes },
        #[inline(always)]
        |_, mut scratch, inputs, outs| {
            let spare = sizes.map(|size| scratch.split_off_mut(..size).expect("there is room"));
            let mut whole = Sample::copy_of(&inputs[..4], outs);
            whole.absorb(&mut Sample::copy_of(&inputs[4..], spare), p);
            whole.finish();
            require!(
                whole.weight[0].is_finite() && whole.cov.iter().all(|entry| entry.is_finite()),
                "the pooled moments are beyond the range of float64; rescale variables or weights"
            );
            Ok(())
        },
    )
}

/// The weighted moments of some rows.
struct Sample<'a> {
    /// The sum of the weights, and the chance that two rows drawn by weight are not the same row.
    weight: &'a mut [f64],
    mean: &'a mut [f64],
    /// What the mean lacks.
    low: &'a mut [f64],
    /// Only what lies on and right of the diagonal counts.
    cov: &'a mut [f64],
}

impl<'a> Sample<'a> {
    /// The samples that these arrays have room for, all empty.
    fn each(mut arrays: [&'a mut [f64]; 4], p: usize) -> Vec<Self> {
        arrays.iter_mut().for_each(|array| array.fill(0.0));
        let [weights, means, lows, covs] = arrays;
        let vectors = means.chunks_exact_mut(p).zip(lows.chunks_exact_mut(p));
        let all = weights.chunks_exact_mut(2).zip(vectors).zip(covs.chunks_exact_mut(p * p));
        all.map(|((weight, (mean, low)), cov)| Self { weight, mean, low, cov }).collect()
    }

    fn copy_of(values: &[&[f64]], mut room: [&'a mut [f64]; 4]) -> Self {
        room.iter_mut().zip(values).for_each(|(room, values)| room.copy_from_slice(values));
        let [weight, mean, low, cov] = room;
        Self { weight, mean, low, cov }
    }

    /// Takes in `other`, whose covariance has rows `stride` apart, and which is left as scratch.
    #[inline(always)]
    fn absorb(&mut self, other: &mut Sample, stride: usize) {
        let (p, total) = (self.mean.len(), self.weight[0] + other.weight[0]);
        let share = |weight: f64| if total == 0.0 { 0.5 } else { weight / total };
        let (own, added) = (share(self.weight[0]), share(other.weight[0]));
        self.weight[0] = total;
        self.weight[1] =
            own * own * self.weight[1] + added * added * other.weight[1] + 2.0 * own * added;
        let root = (own * added).sqrt();
        for j in 0..p {
            let gap = (other.mean[j] - self.mean[j]) + (other.low[j] - self.low[j]);
            // The mean moves from the heavier side, since the other may be far away.
            (self.mean[j], self.low[j]) = match own >= added {
                true => exact_sum(self.mean[j], self.low[j] + added * gap),
                false => exact_sum(other.mean[j], other.low[j] - own * gap),
            };
            other.mean[j] = gap * root;
        }
        for (i, row) in self.cov.chunks_exact_mut(p).enumerate() {
            let (theirs, gaps) = (&other.cov[i * stride..][i..p], &other.mean[i..p]);
            for ((entry, theirs), gap) in row[i..].iter_mut().zip(theirs).zip(gaps) {
                *entry = *entry * own + (theirs * added + gaps[0] * gap);
            }
        }
    }

    /// Completes the covariance, and tells whether all is regular.
    fn finish(&mut self) -> bool {
        mirror_upper(self.cov, self.mean.len(), self.mean.len());
        self.weight[0].is_finite() && is_regular(self.cov, self.mean)
    }
}

#[derive(Clone, Copy)]
struct Source<'a> {
    data: &'a Stack<'a>,
    weights: &'a Stack<'a>,
    /// The number of the first result.
    first: usize,
}

/// Some rows that fit the cache, with eight rows of one variable to a vector.
struct Block<S: Simd> {
    p: usize,
    /// The most vectors in a column.
    depth: usize,
    /// The step between columns. An odd one keeps them from crowding into a few cache sets.
    stride: usize,
    columns: Buffer<S>,
    /// The deviations, times the roots of the rows' shares of the weight.
    scaled: Buffer<S>,
    shares: Buffer<S>,
    roots: Buffer<S>,
    /// Each lane's share of a band of the covariance.
    band: Buffer<S>,
    /// The block's mean, what that lacks, and its covariance. Its rows, and the band's, end in a
    /// spare vector.
    moments: Vec<f64>,
    staging: Vec<f64>,
}

impl<S: Simd> Block<S> {
    fn new(simd: S, n: usize, p: usize) -> Result<Self> {
        // Deep blocks spread the cost of adding up the lanes, as long as they stay in cache.
        let depth = n.div_ceil(LANES).min(if (161..=WIDEST).contains(&p) { 32 } else { 64 });
        let stride = depth | 1;
        Ok(Self {
            p,
            depth,
            stride,
            columns: Buffer::zeros(simd, p * stride)?,
            scaled: Buffer::zeros(simd, p * stride)?,
            shares: Buffer::zeros(simd, depth)?,
            roots: Buffer::zeros(simd, depth)?,
            band: Buffer::zeros(simd, 6 * (p + LANES))?,
            moments: zeros(p * (2 + p + LANES))?,
            staging: zeros((depth * p + 1) * LANES)?,
        })
    }

    /// Adds these rows to each of the `samples`.
    #[simd]
    fn sum(
        &mut self,
        simd: S,
        context: Context,
        Source { data, weights, first }: Source,
        rows: Range<usize>,
        samples: &mut [Sample],
    ) -> Result<()> {
        let (p, step) = (self.p, self.depth * LANES);
        for start in rows.clone().step_by(step) {
            if start > rows.start {
                context.check()?;
            }
            let count = step.min(rows.end - start);
            let depth = count.div_ceil(LANES);
            for (item, sample) in (first..).zip(samples.iter_mut()) {
                if item == first || data.start_of(item) != data.start_of(item - 1) {
                    self.load(simd, data, item, start..start + count);
                }
                self.shares[depth - 1] = splat(simd, 0.0);
                weights.read_rows(item, start, &mut flatten_mut(&mut self.shares)[..count]);
                let (mut weight, heaviest) = self.share_out(simd, depth);
                self.center(simd, depth, heaviest);
                self.multiply(simd, context, depth)?;
                let (vectors, cov) = self.moments.split_at_mut(2 * p);
                let (mean, low) = vectors.split_at_mut(p);
                sample.absorb(&mut Sample { weight: &mut weight, mean, low, cov }, p + LANES);
            }
        }
        Ok(())
    }

    /// Reads the rows, and fills the last vectors up with zeros.
    #[simd]
    fn load(&mut self, simd: S, data: &Stack, item: usize, rows: Range<usize>) {
        let (p, stride, depth) = (self.p, self.stride, rows.len().div_ceil(LANES));
        if data.is_column_major() {
            let transposed = data.clone().transposed();
            for (j, column) in self.columns.chunks_exact_mut(stride).enumerate() {
                column[depth - 1] = splat(simd, 0.0);
                transposed.read_row(item, j, rows.start, &mut flatten_mut(column)[..rows.len()]);
            }
            return;
        }
        let mut bytes = data.memory_from(item, rows.start);
        if bytes.is_empty() || rows.len() < depth * LANES {
            data.read_rows(item, rows.start, &mut self.staging[..rows.len() * p]);
            self.staging[rows.len() * p..depth * LANES * p].fill(0.0);
            bytes = bytemuck::cast_slice(&self.staging);
        }
        let columns = &mut self.columns[..];
        for k in 0..depth {
            let mut sources = [bytes; LANES];
            unrolled!(lane => sources[lane] = &bytes[(k * LANES + lane) * p * 8..]);
            gather_with(
                simd,
                &sources,
                p,
                #[inline(always)]
                |first, vectors| {
                    for j in 0..vectors.len() {
                        columns[(first + j) * stride + k] = vectors[j];
                    }
                },
            );
        }
    }

    /// Turns the weights into shares. Returns a [`Sample::weight`], and the heaviest row.
    #[simd]
    fn share_out(&mut self, simd: S, depth: usize) -> ([f64; 2], usize) {
        let (zero, shares) = (splat(simd, 0.0), &mut self.shares[..depth]);
        let [mut sum, mut least, mut most, mut place] = [zero; 4];
        for (k, &weight) in shares.iter().enumerate() {
            sum += weight;
            least = least.min(weight);
            place = weight.simd_gt(most).select(splat(simd, k as f64), place);
            most = most.max(weight);
        }
        let total = if least.reduce_min() < 0.0 { f64::NAN } else { sum.reduce_sum() };
        let lane = set_bits(most.simd_ge(most.reduce_max()).to_bitmask()).next().unwrap_or(0);
        // The reciprocal of a tiny total would overflow.
        let boost = if total < 1e-200 { 2f64.powi(500) } else { 1.0 };
        let scale = if total > 0.0 { (total * boost).recip() } else { 0.0 };
        // Summing over pairs of rows avoids the cancellation in 1 - Σw².
        let [mut before, mut pairs] = [zero; 2];
        for (share, root) in shares.iter_mut().zip(&mut *self.roots) {
            *share = *share * boost * scale;
            *root = share.sqrt();
            pairs = share.mul_add(before, pairs);
            before += *share;
        }
        let (mut pairs, mut earlier) = (pairs.reduce_sum(), 0.0);
        for share in before.to_array() {
            pairs += share * earlier;
            earlier += share;
        }
        ([total, 2.0 * pairs], place[lane] as usize * LANES + lane)
    }

    /// Finds the mean and the scaled deviations.
    #[simd]
    fn center(&mut self, simd: S, depth: usize, heaviest: usize) {
        let (p, stride) = (self.p, self.stride);
        let (shares, roots) = (&self.shares[..depth], &self.roots[..depth]);
        let (origins, means) = self.moments[..2 * p].split_at_mut(p);
        // Each mean is found a column ahead, so that the deviations need not wait for it.
        for j in 0..=p {
            if j < p {
                let column = &self.columns[j * stride..][..depth];
                let origin = flatten(column)[heaviest];
                let mut sums = [splat(simd, 0.0); 4];
                let ((fours, rest), (weights, last)) =
                    (column.as_chunks::<4>(), shares.as_chunks::<4>());
                for (values, weights) in fours.iter().zip(weights) {
                    unrolled!(k in 0 1 2 3 => sums[k] = (values[k] - origin).mul_add(weights[k], sums[k]));
                }
                for (&value, &weight) in rest.iter().zip(last) {
                    sums[0] = (value - origin).mul_add(weight, sums[0]);
                }
                origins[j] = origin;
                means[j] = ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum();
            }
            if let Some(j) = j.checked_sub(1) {
                let (origin, mean) = (origins[j], means[j]);
                let (column, scaled) =
                    (&self.columns[j * stride..], &mut self.scaled[j * stride..]);
                for ((out, &value), &root) in scaled.iter_mut().zip(column).zip(roots) {
                    *out = ((value - origin) - mean) * root;
                }
            }
        }
    }

    /// Finds the covariance from the scaled deviations.
    #[inline(always)]
    fn multiply(&mut self, simd: S, context: Context, depth: usize) -> Result<()> {
        let (p, stride, cov) = (self.p, self.stride, &mut self.moments[2 * self.p..]);
        let step = p + LANES;
        if p > WIDEST {
            let (values, rows) = (flatten(&self.scaled), depth * LANES);
            let factor = MatRef::from_row_major_slice_with_stride(values, p, rows, stride * LANES);
            let target = MatMut::from_column_major_slice_mut(cov, step, p).subrows_mut(0, p);
            return gram(context, (target, Accum::Replace), 1.0, factor);
        }
        let rows = if p < 48 { 4 } else { 6 };
        for top in (0..p).step_by(rows) {
            let (columns, height) = ((&self.scaled[top * stride..], stride), rows.min(p - top));
            let products = Products::new(height, p - top, depth);
            products.compute(simd, columns, columns, (&mut self.band, step));
            for r in 0..height {
                let (i, count) = (top + r, (p - top - r).div_ceil(LANES));
                let shares = self.band[r * (step + 1)..].as_chunks().0;
                for (out, shares) in
                    cov[i * (step + 1)..].as_chunks_mut().0[..count].iter_mut().zip(shares)
                {
                    *out = totals(shares).to_array();
                }
            }
        }
        Ok(())
    }
}
