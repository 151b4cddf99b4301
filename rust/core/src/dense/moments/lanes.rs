//! Few variables: each lane sums a sample of its own, or a share of one sample's rows.

use std::ops::Range;

use super::{LEAST_VARIANCE, Part, Source, exact_sum, pool_means, pooling_weights};
use crate::array::Stack;
use crate::dense::Number;
use crate::dense::tiles::{as_tiles_mut, slot, tile_side, triangle, with_side};
use crate::simd::*;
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
    let mut sums = Sums::new(simd, rows.len() / LANES, p)?;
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
    for j in 0..p {
        part.mean[j] = sums.mean[j].reduce_sum() / LANES as f64;
        sums.block[j] = (sums.mean[j] - part.mean[j]) * (sums.count as f64).sqrt();
    }
    with_side!(sums.side, add_products(simd, &sums.block, (1, p), &mut sums.scatter, &[]));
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
pub struct Sums<S: Simd> {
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

    /// Takes in the first `rows` rows of the block, while as much again is fetched from `next`.
    #[simd]
    fn add(&mut self, simd: S, rows: usize, next: &[u8]) {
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
    next: &[u8],
) {
    let tiles = as_tiles_mut::<S, T>(sums);
    // Memory works in the shadow of the products only if the requests are spread among them.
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
