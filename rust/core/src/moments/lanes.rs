//! Few variables: each lane sums a sample of its own, or a share of one sample's rows.

use std::ops::Range;

use super::{Part, Source, exact_sum, least_regular, pool_means, pooling_weights};
use crate::blas::tiles::{as_tiles_mut, slot, tile_side, triangle, with_side};
use crate::simd::number::Number;
use crate::simd::*;
use crate::stack::Stack;
use crate::{Context, Result};

/// Deals the rows out to the lanes, and pools the lanes at the end.
#[simd]
pub(super) fn sum<S: Simd>(
    simd: S,
    context: Context,
    Source { data, item, origin }: Source,
    mut rows: Range<usize>,
    part: &mut Part,
) -> Result<()> {
    let p = data.columns;
    let mut sums = Sums::new(simd, (rows.len() / LANES).max(1), p)?;
    for j in 0..p {
        sums.origin[j] = splat(simd, origin[j]);
    }
    let mut blocks = 0;
    while rows.len() >= LANES {
        let depth = sums.depth.min(rows.len() / LANES);
        data.deal_rows(simd, (item, rows.start), &mut sums.block[..depth * p], &mut sums.staging);
        rows.start += depth * LANES;
        sums.add(simd, depth, data.memory_from(item, rows.start));
        blocks += 1;
        if blocks % 256 == 0 {
            context.check()?;
        }
    }
    // The last few rows take a lane each, beside a row for the lanes' own means.
    let (left, count) = (rows.len(), sums.count as f64);
    part.count = sums.count * LANES + left;
    sums.staging.resize(sums.staging.len().max(left * p), 0.0);
    if left > 0 {
        data.read_rows(item, rows.start, &mut sums.staging[..left * p]);
    }
    let (used, zero) = (Mask::from_bitmask(simd, (1 << left) - 1), splat(simd, 0.0));
    let block = &mut sums.block[..];
    for (lane, row) in sums.staging.chunks_exact(p).take(left).enumerate() {
        block[p..].iter_mut().zip(row).for_each(|(entry, &value)| entry[lane] = value);
    }
    for j in 0..p {
        let last = used.select(block[p + j] - origin[j], zero);
        part.mean[j] = sums.mean[j].mul_add(count, last).reduce_sum() / part.count as f64;
        block[j] = (sums.mean[j] - part.mean[j]) * count.sqrt();
        block[p + j] = used.select(last - part.mean[j], zero);
    }
    with_side!(sums.side, add_products(simd, block, (2, p), &mut sums.scatter, &[]));
    for (entry, &slot) in part.scatter.iter_mut().zip(&sums.slots) {
        *entry = sums.scatter[slot as usize].reduce_sum();
    }
    Ok(())
}

/// The running moments of one sample in each lane.
pub struct Sums<S: Simd> {
    count: usize,
    side: usize,
    /// The most rows in a block.
    depth: usize,
    pub origin: Buffer<S>,
    pub mean: Buffer<S>,
    /// The rows of a block, the extra row, and room for the last tile to run past it.
    block: Buffer<S>,
    /// In tiles.
    pub scatter: Buffer<S>,
    /// The slot of each entry of the whole square.
    slots: Vec<u32>,
    staging: Vec<f64>,
}

impl<S: Simd> Sums<S> {
    pub fn new(simd: S, n: usize, p: usize) -> Result<Self> {
        let (side, depth) = (tile_side::<S>(p), n.min((400 / p).max(16)));
        let mut slots = Vec::with_capacity(p * p);
        (0..p).for_each(|i| slots.extend((0..p).map(|j| slot(side, i.max(j), i.min(j)) as u32)));
        Ok(Self {
            count: 0,
            side,
            depth,
            origin: Buffer::zeros(simd, p)?,
            mean: Buffer::zeros(simd, p)?,
            block: Buffer::zeros(simd, (depth + 1) * p + side)?,
            scatter: Buffer::zeros(simd, triangle(p.div_ceil(side)) * side * side)?,
            slots,
            staging: Vec::new(),
        })
    }

    /// Takes in the first `rows` rows of the block, while as much again is fetched from `next`.
    #[simd]
    fn add(&mut self, simd: S, rows: usize, next: &[u8]) {
        let (p, weights) = (self.mean.len(), pooling_weights(self.count, rows));
        let (block, extra) = self.block.split_at_mut(rows * p);
        for (j, (&origin, running)) in self.origin.iter().zip(&mut *self.mean).enumerate() {
            let mut sum = splat(simd, 0.0);
            for row in block.chunks_exact(p) {
                sum += row[j] - origin;
            }
            let mean = sum / rows as f64;
            for row in block.chunks_exact_mut(p) {
                row[j] = (row[j] - origin) - mean;
            }
            extra[j] = pool_means(running, mean, weights);
        }
        let shape = (rows + usize::from(self.count > 0), p);
        with_side!(self.side, add_products(simd, &self.block, shape, &mut self.scatter, next));
        self.count += rows;
    }

    /// Writes the moments of the samples from number `first` on, and tells if they are regular.
    #[simd]
    pub(super) fn eight_samples(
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
            let next = data.memory_from((first + LANES).min(data.len() - 1), 0);
            self.add(simd, depth, next.get(row * p * 8 * LANES..).unwrap_or(&[]));
        }
    }

    /// Writes the scatters over `divisor`, and tells if they are regular.
    #[simd]
    pub fn store_covariance(&mut self, simd: S, divisor: f64, cov: &mut [f64]) -> bool {
        let p = self.mean.len();
        for entry in self.scatter.iter_mut() {
            *entry /= divisor;
        }
        scatter(simd, &self.scatter, &self.slots, cov);
        let mut flags = 0;
        for j in 0..p {
            let variance = self.scatter[self.slots[j * (p + 1)] as usize];
            flags |= variance.not_above(least_regular(self.mean[j])) | variance.not_finite();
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
    next: &[u8],
) {
    let tiles = as_tiles_mut::<S, T>(sums);
    // Prefetches overlap with the products only if they are spread among them.
    let step = if next.is_empty() { 0 } else { (p * 8 * LANES).div_ceil(tiles.len()) };
    let mut cursor = 0;
    for i in 0..p.div_ceil(T) {
        for j in 0..=i {
            let mut sum = [[splat(simd, 0.0); T]; T];
            for row in 0..rows {
                let (a, b) = (&block[row * p + i * T..][..T], &block[row * p + j * T..][..T]);
                prefetch(next, cursor);
                prefetch(next, cursor + step / 2);
                cursor += step;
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
