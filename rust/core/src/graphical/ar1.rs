//! The stationary first-order autoregression: its covariance, and its fit by exact likelihood.

use crate::error::require;
use crate::graph::check_every;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Error, Fault, Result};

/// How many values of a series are read at once.
const CHUNK: usize = 2048;

/// The covariances of `p` values, for each of the `rhos` and the innovations' `variances`.
pub fn ar1_covariance(
    context: Context,
    (rhos, variances): (&Stack, &Stack),
    p: usize,
    out: &mut [f64],
) -> Result<()> {
    require!(p > 0 && rhos.len() == variances.len(), "rho and variance do not fit together");
    let groups = Groups::new(rhos.len(), 1, 20 + p * p / 4);
    let outputs = Outputs { arrays: [out], sizes: [p * p] };
    let init = || filled(2 * p - 1, 0.0);
    groups.map(context, outputs, init, |by_lag, context, item, [out]| {
        let rho = rhos.entry(item, 0, 0);
        let mut entry = variances.entry(item, 0, 0) / ((1.0 - rho) * (1.0 + rho));
        if entry.is_infinite() {
            return Err(variances.error(item, Fault::Overflow));
        }
        for lag in 0..p {
            (by_lag[p - 1 - lag], by_lag[p - 1 + lag]) = (entry, entry);
            // Subnormal numbers are slow, and may never round to zero.
            entry = if entry.is_normal() { entry * rho } else { 0.0 };
        }
        for (i, row) in out.chunks_exact_mut(p).enumerate() {
            check_every(context, i)?;
            row.copy_from_slice(&by_lag[p - 1 - i..][..p]);
        }
        Ok(())
    })
}

/// Fits each matrix of `series`, whose rows are independent. If only a sample's moments are given,
/// the one row is its mean and `covs` has its covariance with divisor n.
///
/// The outputs are ρ, the innovation variance and the mean, which is estimated unless it is given.
/// The variance is zero if no stationary model fits, and not finite if the sums of squares are not.
pub fn fit_ar1(
    context: Context,
    (series, covs): (&Stack, Option<&Stack>),
    mean: Option<f64>,
    outs: [&mut [f64]; 3],
) -> Result<()> {
    let (n, p) = (series.rows, series.columns);
    require!(n > 0 && p >= 2, "x must hold series of at least two values");
    require!(
        covs.is_none_or(|covs| (covs.len(), covs.rows, covs.columns) == (series.len(), p, p)),
        "the covariances do not fit the means"
    );
    let groups = Groups::new(series.len(), 1, 500 + n * p / 2);
    let outputs = Outputs { arrays: outs, sizes: [1; 3] };
    let init = || filled(p.min(CHUNK + 1), 0.0);
    groups.map(context, outputs, init, |line, context, item, [rho, variance, level]| {
        let mut about =
            |center| with_simd!(simd => Sums::of_rows(simd, context, (series, item), center, line));
        let center = match mean {
            Some(mean) => mean,
            None => {
                let origin = series.entry(item, 0, 0);
                let rough = about(origin)?;
                origin + (rough.ends + rough.inside) / p as f64
            }
        };
        let mut sums = about(center)?;
        if let Some(covs) = covs {
            sums.add_spread(covs, item);
        }
        let mut shift = 0.0;
        for _ in 0..1000 {
            (rho[0], variance[0]) = sums.best_given_mean(shift);
            let previous = shift;
            shift = if mean.is_some() { 0.0 } else { sums.best_mean(rho[0]) };
            let spread = (variance[0] / (1.0 - rho[0] * rho[0])).sqrt();
            if !spread.is_normal() || (shift - previous).abs() <= 1e-11 * spread {
                level[0] = center + shift;
                return Ok(());
            }
        }
        Err(Error::NoConvergence("the mean and rho did not settle; give the mean".into()))
    })
}

/// The sums on which the likelihood depends, per series and about some center.
struct Sums {
    p: usize,
    /// Of the first and last values, and of all the others.
    ends: f64,
    inside: f64,
    /// Of their squares.
    outer: f64,
    inner: f64,
    /// Of the squared differences and sums of neighbours. Products would cancel as |ρ| nears 1.
    differences: f64,
    sums: f64,
}

impl Sums {
    #[simd]
    fn of_rows<S: Simd>(
        simd: S,
        context: Context,
        (series, item): (&Stack, usize),
        center: f64,
        line: &mut [f64],
    ) -> Result<Self> {
        let (n, p, whole) = (series.rows, series.columns, series.as_slice(item));
        let (mut totals, mut ends, mut outer, mut step) = ([splat(simd, 0.0); 4], 0.0, 0.0, 0);
        let mut rest = [0.0; 4];
        for row in 0..n {
            for start in (0..p - 1).step_by(CHUNK) {
                check_every(context, step)?;
                step += 1;
                let len = (p - start).min(CHUNK + 1);
                let values = match whole {
                    Some(whole) => &whole[row * p + start..][..len],
                    None => {
                        series.read_row(item, row, start, &mut line[..len]);
                        &line[..len]
                    }
                };
                // Each pair of neighbours counts its later value, unless that ends the series.
                let last = start + len == p;
                let counted = len - 1 - usize::from(last);
                let (earlier, later) =
                    (values[..counted].as_chunks::<LANES>().0, values[1..].as_chunks::<LANES>().0);
                let mut part = [splat(simd, 0.0); 4];
                for (a, b) in earlier.iter().zip(later) {
                    let (a, b) =
                        (Lanes::from_slice(simd, a) - center, Lanes::from_slice(simd, b) - center);
                    let (down, up) = (b - a, b + a);
                    part = [
                        part[0] + b,
                        b.mul_add(b, part[1]),
                        down.mul_add(down, part[2]),
                        up.mul_add(up, part[3]),
                    ];
                }
                for k in 0..4 {
                    totals[k] += part[k];
                }
                for at in earlier.len() * LANES..len - 1 {
                    let (a, b) = (values[at] - center, values[at + 1] - center);
                    let inside = if at < counted { b } else { 0.0 };
                    let terms = [inside, inside * inside, (b - a).powi(2), (b + a).powi(2)];
                    (0..4).for_each(|k| rest[k] += terms[k]);
                }
                for (is_end, value) in [(start == 0, values[0]), (last, values[len - 1])] {
                    let end = if is_end { value - center } else { 0.0 };
                    (ends, outer) = (ends + end, outer + end * end);
                }
            }
        }
        for k in 0..4 {
            rest[k] = (rest[k] + totals[k].reduce_sum()) / n as f64;
        }
        let [inside, inner, differences, sums] = rest;
        let (ends, outer) = (ends / n as f64, outer / n as f64);
        Ok(Self { p, ends, inside, outer, inner, differences, sums })
    }

    /// Adds the spread of the series about their mean series.
    fn add_spread(&mut self, covs: &Stack, item: usize) {
        let (last, entry) = (self.p - 1, |i, j| covs.entry(item, i, j));
        self.outer += entry(0, 0) + entry(last, last);
        for i in 0..last {
            let (pair, product) = (entry(i, i) + entry(i + 1, i + 1), 2.0 * entry(i, i + 1));
            self.inner += if i > 0 { entry(i, i) } else { 0.0 };
            self.differences += pair - product;
            self.sums += pair + product;
        }
    }

    /// The generalised least squares mean, less the center.
    fn best_mean(&self, rho: f64) -> f64 {
        (self.ends + (1.0 - rho) * self.inside) / (2.0 + (1.0 - rho) * (self.p - 2) as f64)
    }

    /// ρ and the variance, for the mean that is `shift` above the center.
    fn best_given_mean(&self, shift: f64) -> (f64, f64) {
        let Self { ends, inside, differences, .. } = *self;
        let p = self.p as f64;
        let outer = self.outer + 2.0 * shift * (shift - ends);
        let inner = self.inner + shift * ((p - 2.0) * shift - 2.0 * inside);
        let sums = self.sums + 4.0 * shift * ((p - 1.0) * shift - ends - 2.0 * inside);
        let gap = differences.min(sums);
        if !(p * (outer + inner) + differences + sums).is_finite() {
            return (0.0, f64::NAN);
        } else if gap <= 1e-14 * (outer + inner) {
            return (0.0, 0.0);
        }
        // The score is a cubic with one root for |ρ| in [0, 1). Its leading term can vanish, and
        // with it the accuracy of the formula for that root, so each bit is found by bisection.
        let (mut low, mut width, mut size, mut innovations) = (0.0, 1.0, 0.0, 0.0);
        for _ in 0..53 {
            width *= 0.5;
            size = low + width;
            let rest = 1.0 - size;
            innovations = rest * (outer + rest * inner) + size * gap;
            let rising =
                p * ((outer - gap) / 2.0 + rest * inner) * rest * (1.0 + size) > size * innovations;
            low = std::hint::select_unpredictable(rising, size, low);
        }
        (size.copysign(sums - differences), innovations / p)
    }
}
