//! Sample means and covariances, in one pass over the data.
//!
//! Rows are measured from the first, so an offset costs no digits and a constant is exactly zero.
//! They come in blocks that fit the cache. Each block is centred on its own mean, and one more row
//! carries the distance from that mean to the earlier rows' (Chan, Golub and LeVeque).

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use super::blas::Structure::{Rectangular, TriangularLower};
use super::blas::{self, Accum, MatMut, Matrix};
use super::tiles::{as_tiles_mut, slot, tile_side, triangle, with_side};
use super::{Groups, Number, OnError, Outputs};
use crate::array::Stack;
use crate::error::require;
use crate::simd::*;
use crate::{Context, Result};

/// The most variables that are summed across lanes.
const WIDEST_IN_LANES: usize = 48;
/// Samples with more rows fill the lanes by themselves.
const LONGEST_SHARING_LANES: usize = 2048;
/// Below this, products of deviations have lost digits to underflow.
const LEAST_VARIANCE: f64 = 1e-290;

/// For each matrix of rows: the mean, what rounding took from the mean, and the unbiased
/// covariance, which is zero for a single row.
///
/// Returns whether every variance is finite and well above zero. If not, the data have a constant
/// column, an entry that is not finite, or a scale beyond the range of `f64`.
pub fn moments(context: Context, data: &Stack, outs: [&mut [f64]; 3]) -> Result<bool> {
    let (n, p, count) = (data.rows, data.columns, data.len());
    require!(n > 0 && p > 0, "{} must have at least one row and one column", data.name());
    let outputs = Outputs { arrays: outs, sizes: [p, p, p * p] };
    let cost = cost_of_summing(n, p);
    let groups = |width| Groups { count, width, cost, on_error: OnError::Raise };
    let regular = AtomicBool::new(true);
    let record = |fine: bool| {
        if !fine {
            regular.store(false, Ordering::Relaxed);
        }
        Ok(0)
    };
    if sums_in_lanes(n, p, count) {
        with_simd!(simd => groups(LANES).run(
            context,
            outputs,
            || Sums::new(simd, n, p),
            |sums, _, first, outs| record(sums.eight_samples(simd, data, first, outs)),
            |_, _, _, _| Ok(()),
        ))?;
    } else {
        groups(1).run(
            context,
            outputs,
            || Ok(()),
            |(), context, item, outs| record(one_sample(context, data, item, outs)?),
            |_, _, _, _| Ok(()),
        )?;
    }
    Ok(regular.into_inner())
}

/// The rough nanoseconds that `n` rows of `p` variables take.
pub(super) fn cost_of_summing(n: usize, p: usize) -> usize {
    (n + 8).saturating_mul(p * (p + 64)) / 128 + 1
}

/// Whether `count` samples of that shape go faster one to a lane.
pub(super) fn sums_in_lanes(n: usize, p: usize, count: usize) -> bool {
    p <= WIDEST_IN_LANES && n <= LONGEST_SHARING_LANES && count >= LANES / 2
}

/// Whether every variance is finite and well above zero.
pub(super) fn is_regular(cov: &[f64], p: usize) -> bool {
    cov.iter().step_by(p + 1).all(|variance| (LEAST_VARIANCE..f64::INFINITY).contains(variance))
}

/// The rounded sum, and what the rounding lost.
#[inline(always)]
fn exact_sum<N: Number>(a: N, b: N) -> (N, N) {
    let sum = a + b;
    let taken = sum - a;
    (sum, (a - (sum - taken)) + (b - taken))
}

/// Moves `mean`, of `count` rows, to take in `added` rows whose mean is `other`. Returns the entry
/// of the extra row whose square the scatter gains.
#[inline(always)]
fn pool_means<N: Number>(mean: &mut N, other: N, (share, weight): (f64, f64)) -> N {
    let gap = other - *mean;
    *mean = *mean + gap * share;
    gap * weight
}

/// The weights that [`pool_means`] takes.
#[inline(always)]
fn pooling_weights(count: usize, added: usize) -> (f64, f64) {
    let share = added as f64 / (count + added) as f64;
    (share, (count as f64 * share).sqrt())
}

/// The moments of some rows of one sample.
struct Part<'a> {
    count: usize,
    /// Measured from the sample's first row.
    mean: Vec<f64>,
    /// Only what lies on and right of the diagonal counts.
    scatter: &'a mut [f64],
}

impl Part<'_> {
    /// Takes in `added` rows with this mean, but not their scatter about it.
    fn absorb(&mut self, added: usize, mean: &[f64]) {
        let (p, weights) = (mean.len(), pooling_weights(self.count, added));
        let means = self.mean.iter_mut().zip(mean);
        let gaps: Vec<f64> = means.map(|(own, &other)| pool_means(own, other, weights)).collect();
        for (i, row) in self.scatter.chunks_exact_mut(p).enumerate() {
            row[i..].iter_mut().zip(&gaps[i..]).for_each(|(entry, gap)| *entry += gaps[i] * gap);
        }
        self.count += added;
    }
}

/// One sample, cut into parts whose number does not depend on the threads.
pub(super) fn one_sample(
    context: Context,
    data: &Stack,
    item: usize,
    [mean, remainder, cov]: &mut [&mut [f64]; 3],
) -> Result<bool> {
    let (n, p) = (data.rows, data.columns);
    let most_parts = if p <= 960 { 16 } else { 1 };
    let length = n.div_ceil((n / (4096 + 65_536 / p)).clamp(1, most_parts));
    let mut origin = filled(p, 0.0)?;
    data.read_row(item, 0, 0, &mut origin);
    let mut spare = filled((n.div_ceil(length) - 1) * p * p, 0.0)?;
    let scatters = std::iter::once(&mut **cov).chain(spare.chunks_exact_mut(p * p));
    let mut parts: Vec<Part> =
        scatters.map(|scatter| Part { count: 0, mean: vec![0.0; p], scatter }).collect();
    let inner = if parts.len() == 1 { context } else { context.serial() };
    context.for_each(parts.iter_mut().enumerate(), |(index, part)| {
        let rows = index * length..n.min((index + 1) * length);
        let source = Source { data, item, origin: &origin };
        match p <= WIDEST_IN_LANES {
            true => with_simd!(simd => sum_in_lanes(simd, inner, source, rows, part)),
            false => sum_by_products(inner, source, rows, part),
        }
    })?;

    let (whole, others) = parts.split_first_mut().expect("there is at least one row");
    for part in others {
        whole.absorb(part.count, &part.mean);
        whole.scatter.iter_mut().zip(&*part.scatter).for_each(|(entry, other)| *entry += other);
    }
    for j in 0..p {
        (mean[j], remainder[j]) = exact_sum(origin[j], whole.mean[j]);
    }
    let divisor = (n - 1).max(1) as f64;
    with_simd!(_ => for (i, row) in cov.chunks_exact_mut(p).enumerate() {
        row[i..].iter_mut().for_each(|entry| *entry /= divisor);
    });
    mirror_upper(cov, p, p);
    Ok(is_regular(cov, p))
}

#[derive(Clone, Copy)]
struct Source<'a> {
    data: &'a Stack<'a>,
    item: usize,
    origin: &'a [f64],
}

/// Deals the rows out to the lanes, and pools the lanes at the end.
#[simd]
fn sum_in_lanes<S: Simd>(
    simd: S,
    context: Context,
    Source { data, item, origin }: Source,
    mut rows: Range<usize>,
    part: &mut Part,
) -> Result<()> {
    let p = data.columns;
    let mut sums = Sums::new(simd, rows.len() / LANES, p)?;
    for j in 0..p {
        sums.origin[j] = splat(simd, origin[j]);
    }
    let mut blocks = 0;
    while rows.len() >= LANES {
        let depth = sums.depth.min(rows.len() / LANES);
        data.deal_rows(simd, (item, rows.start), &mut sums.block[..depth * p], &mut sums.staging);
        sums.add(simd, depth);
        rows.start += depth * LANES;
        blocks += 1;
        if blocks % 256 == 0 {
            context.check()?;
        }
    }
    for j in 0..p {
        part.mean[j] = sums.mean[j].reduce_sum() / LANES as f64;
        sums.block[j] = (sums.mean[j] - part.mean[j]) * (sums.count as f64).sqrt();
    }
    with_side!(sums.side, add_products(simd, &sums.block, (1, p), &mut sums.scatter));
    for (entry, &slot) in part.scatter.iter_mut().zip(&sums.slots) {
        *entry = sums.scatter[slot as usize].reduce_sum();
    }
    part.count = sums.count * LANES;

    let mut row = vec![0.0; p];
    for index in rows {
        data.read_row(item, index, 0, &mut row);
        row.iter_mut().zip(origin).for_each(|(entry, origin)| *entry -= origin);
        part.absorb(1, &row);
    }
    Ok(())
}

/// The running moments of one sample in each lane.
pub(super) struct Sums<S: Simd> {
    count: usize,
    side: usize,
    /// The most rows in a block.
    depth: usize,
    pub origin: Vec<Lanes<S>>,
    pub mean: Vec<Lanes<S>>,
    /// The rows of a block, the extra row, and room for the last tile to run past it.
    block: Vec<Lanes<S>>,
    /// In tiles.
    pub scatter: Vec<Lanes<S>>,
    /// The slot of each entry of the whole square.
    slots: Vec<u32>,
    staging: Vec<f64>,
}

impl<S: Simd> Sums<S> {
    pub fn new(simd: S, n: usize, p: usize) -> Result<Self> {
        let (side, zero) = (tile_side::<S>(p), splat(simd, 0.0));
        let depth = n.min((400 / p).max(16));
        let slot_of = |k: usize| slot(side, (k / p).max(k % p), (k / p).min(k % p)) as u32;
        Ok(Self {
            count: 0,
            side,
            depth,
            origin: filled(p, zero)?,
            mean: filled(p, zero)?,
            block: filled((depth + 1) * p + side, zero)?,
            scatter: filled(triangle(p.div_ceil(side)) * side * side, zero)?,
            slots: (0..p * p).map(slot_of).collect(),
            staging: Vec::new(),
        })
    }

    /// Takes in the first `rows` rows of the block.
    #[simd]
    fn add(&mut self, simd: S, rows: usize) {
        let (p, weights) = (self.mean.len(), pooling_weights(self.count, rows));
        let (block, extra) = self.block.split_at_mut(rows * p);
        for j in 0..p {
            let (origin, mut sum) = (self.origin[j], splat(simd, 0.0));
            for row in block.chunks_exact(p) {
                sum += row[j] - origin;
            }
            let mean = sum / rows as f64;
            for row in block.chunks_exact_mut(p) {
                row[j] = (row[j] - origin) - mean;
            }
            extra[j] = pool_means(&mut self.mean[j], mean, weights);
        }
        let shape = (rows + usize::from(self.count > 0), p);
        with_side!(self.side, add_products(simd, &self.block, shape, &mut self.scatter));
        self.count += rows;
    }

    /// Writes the moments of the samples from number `first` on, and tells if they are regular.
    #[simd]
    fn eight_samples(
        &mut self,
        simd: S,
        data: &Stack,
        first: usize,
        [mean, remainder, cov]: &mut [&mut [f64]; 3],
    ) -> bool {
        self.scatter.fill(splat(simd, 0.0));
        self.add_samples(simd, data, first);
        for j in 0..data.columns {
            (self.mean[j], self.origin[j]) = exact_sum(self.origin[j], self.mean[j]);
        }
        scatter_all(simd, &self.mean, mean);
        scatter_all(simd, &self.origin, remainder);
        self.store_covariance(simd, (data.rows - 1).max(1) as f64, cov)
    }

    /// Finds the means of the samples from number `first` on, and adds their scatters.
    #[simd]
    pub fn add_samples(&mut self, simd: S, data: &Stack, first: usize) {
        let (n, p) = (data.rows, data.columns);
        self.count = 0;
        self.mean.fill(splat(simd, 0.0));
        while self.count < n {
            let (row, depth) = (self.count, self.depth.min(n - self.count));
            let starts = std::array::from_fn(|lane| ((first + lane).min(data.len() - 1), row));
            data.read_runs(simd, starts, &mut self.block[..depth * p], &mut self.staging);
            if row == 0 {
                self.origin.copy_from_slice(&self.block[..p]);
            }
            self.add(simd, depth);
        }
    }

    /// Writes the scatters over `divisor`, and tells if they are regular.
    #[simd]
    pub fn store_covariance(&mut self, simd: S, divisor: f64, cov: &mut [f64]) -> bool {
        let (p, zero) = (self.mean.len(), splat(simd, 0.0));
        for entry in &mut self.scatter {
            *entry /= divisor;
        }
        scatter(simd, &self.scatter, &self.slots, cov);
        let mut flags = 0;
        for j in 0..p {
            let variance = self.scatter[self.slots[j * (p + 1)] as usize];
            flags |= variance.not_above(zero + LEAST_VARIANCE) | variance.not_finite();
        }
        flags == 0
    }
}

/// Adds the products of the columns of `block`, which has `rows` rows of `p` entries, to `sums`.
#[simd]
fn add_products<S: Simd, const T: usize>(
    simd: S,
    block: &[Lanes<S>],
    (rows, p): (usize, usize),
    sums: &mut [Lanes<S>],
) {
    let tiles = as_tiles_mut::<S, T>(sums);
    for i in 0..p.div_ceil(T) {
        for j in 0..=i {
            let mut sum = [[splat(simd, 0.0); T]; T];
            for row in 0..rows {
                let (a, b) = (&block[row * p + i * T..][..T], &block[row * p + j * T..][..T]);
                for r in 0..T {
                    for c in 0..T {
                        sum[r][c] = a[r].mul_add(b[c], sum[r][c]);
                    }
                }
            }
            let tile = &mut tiles[triangle(i) + j];
            for r in 0..T {
                for c in 0..T {
                    tile[r][c] += sum[r][c];
                }
            }
        }
    }
}

/// Many variables: each block goes through one triangular product.
fn sum_by_products(
    context: Context,
    Source { data, item, origin }: Source,
    rows: Range<usize>,
    part: &mut Part,
) -> Result<()> {
    const DEPTH: usize = 255;
    let (p, columns) = (data.columns, data.clone().transposed());
    let (mut block, mut mean) = (Matrix::default(), filled(p, 0.0)?);
    for first in rows.clone().step_by(DEPTH) {
        context.check()?;
        let depth = DEPTH.min(rows.end - first);
        let weights = pooling_weights(part.count, depth);
        let deviations = if data.is_column_major() {
            block.reshape(depth + 1, p)?;
            with_simd!(simd => for j in 0..p {
                let (column, extra) = block.column_mut(j).split_at_mut(depth);
                columns.read_row(item, j, first, column);
                let (vectors, rest) = column.as_chunks::<LANES>();
                let mut sum = splat(simd, 0.0);
                for &vector in vectors {
                    sum += Lanes::load_array(simd, vector) - origin[j];
                }
                let rest: f64 = rest.iter().map(|entry| entry - origin[j]).sum();
                let mean = (sum.reduce_sum() + rest) / depth as f64;
                column.iter_mut().for_each(|entry| *entry = (*entry - origin[j]) - mean);
                extra[0] = pool_means(&mut part.mean[j], mean, weights);
            });
            block.view().transpose()
        } else {
            block.reshape(p, depth + 1)?;
            mean.fill(0.0);
            with_simd!(_ => {
                for index in 0..depth {
                    let row = block.column_mut(index);
                    data.read_row(item, first + index, 0, row);
                    for ((entry, origin), sum) in row.iter_mut().zip(origin).zip(&mut mean) {
                        *entry -= origin;
                        *sum += *entry;
                    }
                }
                mean.iter_mut().for_each(|sum| *sum /= depth as f64);
                for index in 0..depth {
                    let row = block.column_mut(index).iter_mut();
                    row.zip(&mean).for_each(|(entry, mean)| *entry -= mean);
                }
            });
            for (j, extra) in block.column_mut(depth).iter_mut().enumerate() {
                *extra = pool_means(&mut part.mean[j], mean[j], weights);
            }
            block.view()
        };
        let target = (MatMut::from_column_major_slice_mut(part.scatter, p, p), TriangularLower);
        let accumulate = if part.count == 0 { Accum::Replace } else { Accum::Add };
        let (left, right) = ((deviations, Rectangular), (deviations.transpose(), Rectangular));
        blas::product(context, target, accumulate, 1.0, left, right)?;
        part.count += depth;
    }
    Ok(())
}
