//! The law of a row's missing cells given its others.
//!
//! With the precision K, the missing cells m have the covariance K_mm⁻¹, and their expected
//! deviations are -K_mm⁻¹ K_mo d_o. So only a block as large as the gaps is inverted.

use crate::blas::dot;
use crate::error::require;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

/// Replaces the NaN in each point by their conditional means. The points, means and precisions have
/// been broadcast together.
pub fn impute(
    context: Context,
    [points, means, precisions]: [&Stack; 3],
    out: &mut [f64],
) -> Result<()> {
    let p = points.rows;
    require!(p > 0 && means.rows == p && precisions.rows == p, "the shapes differ");
    with_simd!(simd => Groups::new(points.len(), 1, p * p / 4 + 50).map(
        context,
        Outputs { arrays: [out], sizes: [p] },
        || Ok((Gaps::new(p)?, zeros(p * (p + 2))?, None)),
        |(gaps, room, loaded), context, item, [point]| {
            let (precision, vectors) = room.split_at_mut(p * p);
            let (mean, deviations) = vectors.split_at_mut(p);
            points.read(item, point);
            means.read(item, mean);
            let place = Some(precisions.start_of(item));
            let new_law = std::mem::replace(loaded, place) != place;
            if new_law {
                precisions.read(item, precision);
            }
            if new_law || !gaps.are_those_of(point) {
                let logdet = gaps.condition(simd, context, point, precision)?;
                require!(logdet.is_finite(), "the law is too nearly singular to fill in values");
            }
            gaps.complete(simd, point, (mean, precision), deviations);
            gaps.missing().iter().for_each(|&j| point[j] = mean[j] + deviations[j]);
            Ok(())
        },
    ))
}

/// Which cells of a row are missing, and their covariance given the others.
pub(super) struct Gaps<S: Simd> {
    /// The first `count` are the missing cells.
    positions: Vec<usize>,
    count: usize,
    /// Rows that are padded to whole vectors.
    cov: Vec<Lanes<S>>,
    /// One more such row.
    spare: Vec<Lanes<S>>,
}

impl<S: Simd> Gaps<S> {
    pub fn new(p: usize) -> Result<Self> {
        Ok(Self { positions: filled(p, 0)?, count: 0, cov: Vec::new(), spare: Vec::new() })
    }

    #[inline(always)]
    pub fn missing(&self) -> &[usize] {
        &self.positions[..self.count]
    }

    /// Row number `k` of the covariance.
    #[inline(always)]
    pub fn cov_row(&self, k: usize) -> &[f64] {
        &flatten(&self.cov[k * self.count.div_ceil(LANES)..])[..self.count]
    }

    /// Whether `row` lacks just the present cells.
    #[inline(always)]
    pub fn are_those_of(&self, row: &[f64]) -> bool {
        self.missing().iter().all(|&j| row[j].is_nan())
            && row.iter().filter(|value| value.is_nan()).count() == self.count
    }

    /// Takes on the gaps of `row`. Returns the log determinant of their block of the precision,
    /// which is NaN if that is not positive definite.
    #[simd]
    pub fn condition(
        &mut self,
        simd: S,
        context: Context,
        row: &[f64],
        precision: &[f64],
    ) -> Result<f64> {
        let (p, mut m) = (row.len(), 0);
        for (j, value) in row.iter().enumerate() {
            self.positions[m] = j;
            m += usize::from(value.is_nan());
        }
        self.count = m;
        let (width, missing) = (m.div_ceil(LANES), &self.positions[..m]);
        if self.cov.len() < m * width {
            self.cov = filled(m * width, splat(simd, 0.0))?;
            self.spare = filled(width, splat(simd, 0.0))?;
        }
        for (k, &j) in missing.iter().enumerate() {
            let (source, own) = (&precision[j * p..][..p], &mut self.cov[k * width..][..width]);
            own[width - 1] = splat(simd, 0.0);
            flatten_mut(own).iter_mut().zip(missing).for_each(|(entry, &i)| *entry = source[i]);
        }
        match width {
            1 => self.invert(simd, context, 1),
            2 => self.invert(simd, context, 2),
            _ => self.invert(simd, context, width),
        }
    }

    /// Gauss-Jordan elimination. For a few cells it is far quicker than a factor and its inverse.
    #[inline(always)]
    fn invert(&mut self, simd: S, context: Context, width: usize) -> Result<f64> {
        let (cov, scaled) = (&mut self.cov[..self.count * width], &mut self.spare[..width]);
        let (mut logdet, mut product) = (0.0, 1f64);
        for k in 0..self.count {
            let (home, lane) = (k / LANES, Mask::from_bitmask(simd, 1 << (k % LANES)));
            let own = &cov[k * width..][..width];
            let pivot = flatten(own)[k];
            product *= if pivot > 0.0 { pivot } else { f64::NAN };
            if !(1e-10..1e10).contains(&product) {
                logdet += std::mem::replace(&mut product, 1.0).ln();
            }
            let reciprocal = splat(simd, pivot.recip());
            for v in 0..width {
                scaled[v] = own[v] * reciprocal;
            }
            scaled[home] = lane.select(reciprocal, scaled[home]);
            for i in 0..self.count {
                let row = &mut cov[i * width..][..width];
                let factor = splat(simd, -flatten(row)[k]);
                for v in 0..width {
                    let kept =
                        if v == home { lane.select(splat(simd, 0.0), row[v]) } else { row[v] };
                    row[v] = scaled[v].mul_add(factor, kept);
                }
            }
            cov[k * width..][..width].copy_from_slice(scaled);
            if width > LANES {
                context.check()?;
            }
        }
        Ok(logdet + product.ln())
    }

    /// Sets `deviations` to the row's from the mean, with the expected ones in its gaps.
    #[simd]
    pub fn complete(
        &mut self,
        simd: S,
        row: &[f64],
        (mean, precision): (&[f64], &[f64]),
        deviations: &mut [f64],
    ) {
        let (p, width, missing) =
            (row.len(), self.count.div_ceil(LANES), &self.positions[..self.count]);
        for ((deviation, value), mean) in deviations.iter_mut().zip(row).zip(mean) {
            *deviation = if value.is_nan() { 0.0 } else { value - mean };
        }
        let expected = &mut self.spare[..width];
        for (k, &j) in missing.iter().enumerate() {
            let pull = -dot(simd, &precision[j * p..][..p], deviations);
            for (sum, &cov) in expected.iter_mut().zip(&self.cov[k * width..]) {
                *sum = if k == 0 { cov * pull } else { cov.mul_add(pull, *sum) };
            }
        }
        missing.iter().zip(flatten(expected)).for_each(|(&j, &value)| deviations[j] = value);
    }
}
