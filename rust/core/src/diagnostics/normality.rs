//! Affine invariant statistics of normality, and their laws for Gaussian rows.

use super::sample::{Fit, ROWS, Run, Sample, VECTORS, add_products, total};
use crate::blas::tiles::triangle;
use crate::error::require;
use crate::random::{Span, Stream, draw_in_blocks};
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result, Seed};

/// A statistic of the rows, once they are whitened by their covariance with divisor n.
#[derive(Debug, Clone, Copy)]
pub enum Normality {
    /// Henze and Zirkler's (1990), with this smoothing parameter β.
    HenzeZirkler(f64),
    /// Mardia's (1970) b₁.
    Skewness,
    /// Mardia's b₂.
    Kurtosis,
}

impl Normality {
    /// The rough time of one sample, in nanoseconds.
    pub fn cost(self, n: usize, p: usize) -> usize {
        let (n, p) = (n.next_multiple_of(ROWS) as f64, p as f64);
        let own = match self {
            Self::HenzeZirkler(_) => n * n * (12.0 + p) / 24.0,
            Self::Skewness => n * p * (p * p / 3.0).min(n) / 24.0,
            Self::Kurtosis => 0.0,
        };
        (own + n * p * (3.0 + p / 8.0)) as usize
    }

    /// Fills `out` with the statistic of each sample of `centered` rows, or NaN if it is singular.
    pub fn of(self, context: Context, centered: &Stack, out: &mut [f64]) -> Result<()> {
        let (n, p) = (centered.rows, centered.columns);
        require!(0 < p && p < n, "a test of normality needs more rows than variables");
        let groups = Groups::new(centered.len(), 1, self.cost(n, p));
        let outputs = Outputs { arrays: [out], sizes: [1] };
        with_simd!(simd => {
            let init = || Ok((Sample::zeros(simd, n, p)?, Fit::new(simd, n, p)?, Vec::new()));
            groups.map(context, outputs, init, |(sample, fit, staging), context, item, [out]| {
                let rows = centered.packed(item..item + 1, staging);
                for j in 0..p {
                    let column = || rows[j..].iter().step_by(p);
                    let size = column().fold(f64::MIN_POSITIVE, |size, x| x.abs().max(size));
                    column().enumerate().for_each(|(i, x)| sample.set(i, j, x / size));
                }
                out[0] = self.evaluate(simd, context, sample, fit)?;
                Ok(())
            })
        })
    }

    /// Fills `out` with the statistic's draws from number `start` on, for Gaussian rows of `p`
    /// variables in groups of these `sizes`, each less the mean of its group.
    pub fn sample(
        self,
        context: Context,
        (sizes, p): (&[usize], usize),
        seed: Seed,
        start: u64,
        out: &mut [f64],
    ) -> Result<()> {
        let n = sizes.iter().sum();
        require!(0 < p && p + sizes.len() <= n, "the groups have too few rows");
        with_simd!(simd => {
            let init = || Ok((Sample::zeros(simd, n, p)?, Fit::new(simd, n, p)?));
            draw_in_blocks(context, (1, 1), start, out, init, |(sample, fit), Span { block, out, .. }| {
                fill_normal(simd, seed, block, sample);
                if sizes.len() > 1 {
                    center_groups(sample, sizes);
                }
                out[0] = self.evaluate(simd, context, sample, fit)?;
                Ok(())
            })
        })
    }

    fn evaluate<S: Simd>(
        self,
        simd: S,
        context: Context,
        sample: &mut Sample<S>,
        fit: &mut Fit<S>,
    ) -> Result<f64> {
        if fit.update(simd, sample, 0.0).is_none() {
            return Ok(f64::NAN);
        }
        // The rows come out with a scatter of I, so products of two lack a factor of n.
        fit.whiten(simd, sample);
        let (n, p, lengths) = (sample.n as f64, sample.p as f64, &fit.distances);
        let sum_of_powers = |power| lengths.column().iter().map(|d| d.powi(power)).sum::<f64>();
        Ok(match self {
            Self::Kurtosis => n * sum_of_powers(2),
            Self::Skewness if p * p < 3.0 * n => n * third_moments(simd, context, sample)?,
            Self::Skewness => {
                let pairs = sum_over_pairs::<S, false>(simd, context, sample, lengths, 0.0)?;
                n * (sum_of_powers(3) + 2.0 * pairs)
            }
            Self::HenzeZirkler(beta) => {
                let square = beta * beta;
                let pairs = sum_over_pairs::<S, true>(simd, context, sample, lengths, n * square)?;
                let rate = -n * square / (2.0 + 2.0 * square);
                let singles: f64 = lengths.column().iter().map(|d| (rate * d).exp()).sum();
                // With many variables these terms are tiny, so the pairs of a row with itself go last.
                let rest = 2.0 * pairs / n - 2.0 * (1.0 + square).powf(-p / 2.0) * singles
                    + n * (1.0 + 2.0 * square).powf(-p / 2.0);
                1.0 + rest
            }
        })
    }
}

/// The sum over i < j of exp(-rate |zᵢ - zⱼ|² / 2) if `KERNEL`, and otherwise of (zᵢᵀzⱼ)³.
#[simd]
fn sum_over_pairs<S: Simd, const KERNEL: bool>(
    simd: S,
    context: Context,
    sample: &Sample<S>,
    lengths: &Sample<S>,
    rate: f64,
) -> Result<f64> {
    let (n, p, zero) = (sample.n, sample.p, splat(simd, 0.0));
    let (mut sum, mut row) = (0.0, filled(p, 0.0)?);
    for j in 1..n {
        if j % 256 == 0 {
            context.check()?;
        }
        for (column, value) in row.iter_mut().enumerate() {
            *value = sample.get(j, column);
        }
        let (own, mut sums) = (-0.5 * rate * lengths.column()[j], zero);
        let tiles = sample.runs().chunks_exact(p).zip(lengths.runs());
        for (first, (tile, lengths)) in (0..j).step_by(ROWS).zip(tiles) {
            let mut terms = [zero; VECTORS];
            for (value, run) in row.iter().zip(tile) {
                unrolled!(r in 0 1 2 3 => terms[r] = run[r].mul_add(*value, terms[r]));
            }
            unrolled!(r in 0 1 2 3 => {
                terms[r] = if KERNEL {
                    math::exp(terms[r].mul_add(rate, lengths[r].mul_add(-0.5 * rate, own)))
                } else {
                    terms[r] * terms[r] * terms[r]
                };
            });
            if j < first + ROWS {
                unrolled!(r in 0 1 2 3 => {
                    let later = lanes_from(simd, j.saturating_sub(first + r * LANES));
                    terms[r] = later.select(zero, terms[r]);
                });
            }
            sums += (terms[0] + terms[1]) + (terms[2] + terms[3]);
        }
        sum += total(sums);
    }
    Ok(sum)
}

/// The sum of the squares of all p³ sums of products of three variables.
#[simd]
fn third_moments<S: Simd>(simd: S, context: Context, sample: &Sample<S>) -> Result<f64> {
    let (mut sum, mut sums) = (0.0, Buffer::zeros(simd, triangle(sample.p))?);
    for j in 0..sample.p {
        context.check()?;
        sums[..triangle(j + 1)].fill(splat(simd, 0.0));
        for tile in sample.runs().chunks_exact(sample.p) {
            for k in 0..=j {
                let mut product: Run<S> = tile[j];
                unrolled!(r in 0 1 2 3 => product[r] *= tile[k][r]);
                add_products(&mut sums[triangle(k)..], product, &tile[..=k]);
            }
        }
        for k in 0..=j {
            for l in 0..=k {
                let orders = [6.0, 3.0, 1.0][usize::from(j == k) + usize::from(k == l)];
                sum += orders * total(sums[triangle(k) + l]).powi(2);
            }
        }
    }
    Ok(sum)
}

fn center_groups<S: Simd>(sample: &mut Sample<S>, sizes: &[usize]) {
    let mut first = 0;
    for &size in sizes {
        for j in 0..sample.p {
            let mean = (first..first + size).map(|i| sample.get(i, j)).sum::<f64>() / size as f64;
            (first..first + size).for_each(|i| sample.set(i, j, sample.get(i, j) - mean));
        }
        first += size;
    }
}

/// The rows past the last are filled too, but no fit counts them.
#[simd]
fn fill_normal<S: Simd>(simd: S, seed: Seed, draw: u64, sample: &mut Sample<S>) {
    Stream::new(simd, seed, draw).fill_normal(&mut sample.values);
}
