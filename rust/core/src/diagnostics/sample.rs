//! One sample with its rows across the lanes, for loops that fit it again and again.

use crate::Result;
use crate::blas::tiles::triangle;
use crate::simd::*;

/// Enough independent vectors to hide the latency of their sums.
pub const VECTORS: usize = 4;
/// The rows of a tile.
pub const ROWS: usize = VECTORS * LANES;

/// One number for each row of a tile.
pub type Run<S> = [Lanes<S>; VECTORS];

/// Tile after tile, each with a run for every variable. Rows past the last are zero.
pub struct Sample<S: Simd> {
    pub n: usize,
    pub p: usize,
    pub values: Buffer<S>,
}

impl<S: Simd> Sample<S> {
    pub fn zeros(simd: S, n: usize, p: usize) -> Result<Self> {
        Ok(Self {
            n,
            p,
            values: Buffer::zeros(simd, (n.div_ceil(ROWS) * VECTORS).saturating_mul(p))?,
        })
    }

    #[inline(always)]
    pub fn runs(&self) -> &[Run<S>] {
        self.values.as_chunks().0
    }

    #[inline(always)]
    pub fn runs_mut(&mut self) -> &mut [Run<S>] {
        self.values.as_chunks_mut().0
    }

    #[inline(always)]
    fn place(&self, row: usize, column: usize) -> usize {
        (row / ROWS * self.p + column) * ROWS + row % ROWS
    }

    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        flatten(&self.values)[self.place(row, column)]
    }

    #[inline(always)]
    pub fn set(&mut self, row: usize, column: usize, value: f64) {
        let place = self.place(row, column);
        flatten_mut(&mut self.values)[place] = value;
    }

    /// The rows of a sample of one variable.
    #[inline(always)]
    pub fn column(&self) -> &[f64] {
        &flatten(&self.values)[..self.n]
    }

    #[inline(always)]
    pub fn column_mut(&mut self) -> &mut [f64] {
        &mut flatten_mut(&mut self.values)[..self.n]
    }
}

/// The mean and covariance of some rows, and their distances to all rows.
pub struct Fit<S: Simd> {
    /// 1 for each row that counts, and 0 for the others.
    pub chosen: Sample<S>,
    /// Squared distances, with `scatter` in the place of a covariance.
    pub distances: Sample<S>,
    pub mean: Vec<f64>,
    /// The lower triangle of the sums of products about the mean, row after row.
    pub scatter: Vec<f64>,
    /// Its Cholesky factor, with reciprocals on the diagonal.
    factor: Vec<f64>,
    sums: Buffer<S>,
    tile: Sample<S>,
}

impl<S: Simd> Fit<S> {
    /// At first every row is chosen.
    pub fn new(simd: S, n: usize, p: usize) -> Result<Self> {
        let mut chosen = Sample::zeros(simd, n, 1)?;
        chosen.column_mut().fill(1.0);
        Ok(Self {
            chosen,
            distances: Sample::zeros(simd, n, 1)?,
            mean: filled(p, 0.0)?,
            scatter: filled(triangle(p), 0.0)?,
            factor: filled(triangle(p), 0.0)?,
            sums: Buffer::zeros(simd, triangle(p).next_multiple_of(LANES))?,
            tile: Sample::zeros(simd, ROWS, p)?,
        })
    }

    /// Fits the chosen rows, and returns the log determinant of their scatter. It is `None` if
    /// the earlier variables leave at most the share `rtol` of some variable's variance.
    pub fn update(&mut self, simd: S, sample: &Sample<S>, rtol: f64) -> Option<f64> {
        moments(simd, self, sample);
        factorize(simd, &self.scatter, &mut self.factor, sample.p, rtol)
    }

    /// Finds every row's distance from the fit.
    pub fn measure(&mut self, simd: S, sample: &Sample<S>) {
        for (index, tile) in sample.runs().chunks_exact(sample.p).enumerate() {
            whiten_tile(simd, self, tile, index);
        }
    }

    /// The squared distance of one point. It overwrites those of the first rows.
    pub fn distance_to(&mut self, simd: S, point: &[f64]) -> f64 {
        let tile: Vec<Run<S>> = point.iter().map(|&value| [splat(simd, value); VECTORS]).collect();
        whiten_tile(simd, self, &tile, 0);
        self.distances.column()[0]
    }

    /// Also replaces the rows, all of them chosen, by those whose scatter is the identity.
    pub fn whiten(&mut self, simd: S, sample: &mut Sample<S>) {
        let p = sample.p;
        for (index, tile) in sample.runs_mut().chunks_exact_mut(p).enumerate() {
            whiten_tile(simd, self, tile, index);
            tile.copy_from_slice(self.tile.runs());
        }
        for row in sample.n..sample.n.next_multiple_of(ROWS) {
            (0..p).for_each(|column| sample.set(row, column, 0.0));
        }
    }
}

#[inline(always)]
pub fn total<S: Simd>(vector: Lanes<S>) -> f64 {
    let [a, b, c, d, e, f, g, h] = vector.to_array();
    ((a + b) + (c + d)) + ((e + f) + (g + h))
}

/// The [`total`] of each of `vectors`, which are padded to whole eights, as far as `out` goes.
#[inline(always)]
fn store_totals<S: Simd>(vectors: &[Lanes<S>], out: &mut [f64]) {
    for (eight, out) in vectors.as_chunks().0.iter().zip(out.chunks_mut(LANES)) {
        let sums = totals(eight).to_array();
        unrolled!(lane => if lane < out.len() { out[lane] = sums[lane] });
    }
}

/// Adds the products of `left` with each of the `runs` to that run's sum.
#[inline(always)]
pub fn add_products<S: Simd>(sums: &mut [Lanes<S>], left: Run<S>, runs: &[Run<S>]) {
    for (sum, right) in sums.iter_mut().zip(runs) {
        let mut value = *sum;
        unrolled!(r in 0 1 2 3 => value = left[r].mul_add(right[r], value));
        *sum = value;
    }
}

#[simd]
fn moments<S: Simd>(simd: S, fit: &mut Fit<S>, sample: &Sample<S>) {
    let (p, zero) = (sample.p, splat(simd, 0.0));
    let (sums, centered) = (&mut *fit.sums, fit.tile.runs_mut());
    let mut count = zero;
    sums[..p].fill(zero);
    for (tile, chosen) in sample.runs().chunks_exact(p).zip(fit.chosen.runs()) {
        add_products(sums, *chosen, tile);
        count += (chosen[0] + chosen[1]) + (chosen[2] + chosen[3]);
    }
    for (mean, sum) in fit.mean.iter_mut().zip(&*sums) {
        *mean = total(*sum) / total(count);
    }
    sums.fill(zero);
    for (tile, chosen) in sample.runs().chunks_exact(p).zip(fit.chosen.runs()) {
        for j in 0..p {
            let mut run = tile[j];
            unrolled!(r in 0 1 2 3 => run[r] = (run[r] - fit.mean[j]) * chosen[r]);
            centered[j] = run;
            add_products(&mut sums[triangle(j)..], run, &centered[..=j]);
        }
    }
    store_totals(sums, &mut fit.scatter);
}

#[simd]
fn factorize<S: Simd>(
    _: S,
    scatter: &[f64],
    factor: &mut [f64],
    p: usize,
    rtol: f64,
) -> Option<f64> {
    let (mut logdet, mut product) = (0.0, 1.0f64);
    factor.copy_from_slice(scatter);
    // Column by column, so that the rows' sums do not wait for each other.
    for j in 0..p {
        let (upper, lower) = factor.split_at_mut(triangle(j + 1));
        let (pivot, row) = upper[triangle(j)..].split_last_mut()?;
        let left = row.iter().fold(*pivot, |left, entry| left - entry * entry);
        if left.is_nan() || left <= rtol * *pivot {
            return None;
        }
        if !(1e-200..1e200).contains(&(product * left)) {
            logdet += std::mem::replace(&mut product, 1.0).ln();
        }
        product *= left;
        *pivot = left.sqrt().recip();
        for i in j + 1..p {
            let other = &mut lower[triangle(i) - triangle(j + 1)..][..=j];
            other[j] = row.iter().zip(&*other).fold(other[j], |left, (a, b)| left - a * b) * *pivot;
        }
    }
    Some(logdet + product.ln())
}

/// Leaves the whitened rows of tile number `index` in the fit's own tile, and notes their lengths.
#[simd]
fn whiten_tile<S: Simd>(simd: S, fit: &mut Fit<S>, tile: &[Run<S>], index: usize) {
    let (whitened, mut squares) = (fit.tile.runs_mut(), [splat(simd, 0.0); VECTORS]);
    for (j, mut run) in tile.iter().copied().enumerate() {
        let row = &fit.factor[triangle(j)..][..=j];
        unrolled!(r in 0 1 2 3 => run[r] -= fit.mean[j]);
        for (entry, earlier) in row.iter().zip(&whitened[..j]) {
            unrolled!(r in 0 1 2 3 => run[r] = earlier[r].mul_add(-entry, run[r]));
        }
        unrolled!(r in 0 1 2 3 => {
            run[r] *= row[j];
            squares[r] = run[r].mul_add(run[r], squares[r]);
        });
        whitened[j] = run;
    }
    fit.distances.runs_mut()[index] = squares;
}
