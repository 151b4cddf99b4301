//! The law of a row's missing cells given its others.
//!
//! With the precision K, the missing cells m have the covariance K_mm⁻¹, and their expected
//! deviations are -K_mm⁻¹ K_mo d_o. So only a block as large as the gaps is factorised.

use crate::blas::algebra::{factorize, solve};
use crate::blas::{Matrix, dot};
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
    Groups::new(points.len(), 1, p * p / 4 + 50).map(
        context,
        Outputs { arrays: [out], sizes: [p] },
        || Ok((Gaps::default(), zeros(p * (p + 2))?, None)),
        |(gaps, room, loaded), context, item, [point]| {
            let (precision, vectors) = room.split_at_mut(p * p);
            let (mean, deviations) = vectors.split_at_mut(p);
            points.read(item, point);
            if loaded.replace(precisions.start_of(item)) != Some(precisions.start_of(item)) {
                precisions.read(item, precision);
                gaps.missing.clear();
            }
            means.read(item, mean);
            with_simd!(simd => {
                if gaps.find(point) {
                    require!(gaps.factorize(context, precision, p)?, "the law is nearly singular");
                }
                gaps.complete(simd, point, (mean, precision), deviations);
                gaps.missing.iter().for_each(|&j| point[j] = mean[j] + deviations[j]);
                Ok(())
            })
        },
    )
}

/// Which cells of a row are missing, and the factor of their block of the precision.
#[derive(Default)]
pub(super) struct Gaps {
    pub missing: Vec<usize>,
    pub factor: Matrix,
    previous: Vec<usize>,
    sides: Vec<f64>,
}

impl Gaps {
    /// Notes the row's missing cells, and tells whether they differ from the last row's.
    #[inline(always)]
    pub fn find(&mut self, row: &[f64]) -> bool {
        std::mem::swap(&mut self.missing, &mut self.previous);
        self.missing.resize(row.len(), 0);
        let mut count = 0;
        for (j, value) in row.iter().enumerate() {
            self.missing[count] = j;
            count += usize::from(value.is_nan());
        }
        self.missing.truncate(count);
        self.missing != self.previous
    }

    /// Factorises the block, and tells whether it is positive definite.
    #[inline(always)]
    pub fn factorize(&mut self, context: Context, precision: &[f64], p: usize) -> Result<bool> {
        let m = self.missing.len();
        self.factor.reshape(m, m)?;
        for (k, &j) in self.missing.iter().enumerate() {
            let (row, column) = (&precision[j * p..][..p], self.factor.column_mut(k));
            column.iter_mut().zip(&self.missing).for_each(|(entry, &i)| *entry = row[i]);
        }
        Ok(m == 0 || factorize(context, &mut self.factor)?)
    }

    /// Sets `deviations` to the row's from the mean, with the expected ones in its gaps.
    #[inline(always)]
    pub fn complete<S: Simd>(
        &mut self,
        simd: S,
        row: &[f64],
        (mean, precision): (&[f64], &[f64]),
        deviations: &mut [f64],
    ) {
        let p = row.len();
        for ((deviation, value), mean) in deviations.iter_mut().zip(row).zip(mean) {
            *deviation = if value.is_nan() { 0.0 } else { value - mean };
        }
        self.sides.clear();
        for &j in &self.missing {
            self.sides.push(-dot(simd, &precision[j * p..][..p], deviations));
        }
        solve(simd, &self.factor, &mut self.sides);
        self.missing.iter().zip(&self.sides).for_each(|(&j, &value)| deviations[j] = value);
    }
}
