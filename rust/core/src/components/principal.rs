//! The principal axes of samples, with the tiny ones resolved and rounding noise set to zero.

use super::basis::{Pairs, fill_arbitrarily, straighten};
use super::deviations::Deviations;
use super::krylov::leading_pairs;
use super::refine::{Operator, variance_along};
use crate::blas::{Accum, MatMut, MatRef, Matrix, Reborrow, ReborrowMut, multiply};
use crate::error::require;
use crate::simd::filled;
use crate::spectrum::simple_spectrum;
use crate::stack::{Groups, Options, Outputs, Stack};
use crate::{Context, Result};

/// An eigenvalue keeps about nine digits down to this share of the largest.
const RESOLUTION: f64 = 1e-7;
/// Vectors that come from the rows' inner products lose orthogonality as their values lose digits.
const WIDE_RESOLUTION: f64 = 1e-5;

/// Samples whose rows are known. No sample's total variance may be zero.
pub struct Samples<'a> {
    /// A matrix of at least two rows for each.
    pub rows: Stack<'a>,
    /// The variables' means, their rounding errors, and their unbiased variances.
    pub moments: [Stack<'a>; 3],
    /// Whether the correlation matrix is meant.
    pub standardize: bool,
    /// The relative rounding error that the rows came with.
    pub epsilon: f64,
}

/// How many of the descending `values` are above `resolution` times the largest.
fn settled(values: &[f64], resolution: f64) -> usize {
    values.partition_point(|&value| value > resolution * values[0])
}

/// From covariance or correlation `matrices`: the eigenvalues, descending, and the first `k`
/// vectors as columns. Only the first `k` values are refined.
///
/// The `samples` tell tiny components from rounding noise. Without them, rounding explains the
/// share `rtol` of each variance, and what is tiny because of its units can still be resolved.
pub fn axes_of_matrices(
    context: Context,
    (matrices, samples, rtol): (&Stack, Option<&Samples>, f64),
    k: usize,
    [values, vectors]: [&mut [f64]; 2],
) -> Result<()> {
    let p = matrices.rows;
    require!((1..=p).contains(&k), "k must be from 1 to {p}, not {k}");
    simple_spectrum(context, matrices, 0, Options::default(), [values, vectors])?;
    let is_rough = |values: &[f64]| values[k - 1] <= RESOLUTION * values[0];
    if !values.chunks_exact(p).any(is_rough) {
        return Ok(());
    }
    let outputs = Outputs { arrays: [values, vectors], sizes: [p, p * k] };
    let groups = Groups::new(matrices.len(), 1, p.pow(3) + 4000);
    let init = || filled(p * p, 0.0);
    groups.map(context, outputs, init, |matrix, context, item, [values, vectors]| {
        if !is_rough(values) {
            return Ok(());
        }
        matrices.read(item, matrix);
        let total: f64 = matrix.iter().step_by(p + 1).sum();
        matrix.iter_mut().chain(&mut **values).for_each(|entry| *entry /= total);
        let rough = Pairs::new(values.to_vec(), vectors)?;
        let pairs = match samples {
            Some(samples) => samples.get(item, false)?.refine(context, matrix, rough, k),
            None => refine_matrix(context, (matrix, rtol), rough, k),
        }?;
        let mut columns = filled(p * k, 0.0)?;
        MatMut::from_column_major_slice_mut(&mut columns, p, k).copy_from(pairs.vectors.view());
        straighten(context, (&mut columns, p), settled(&pairs.values, RESOLUTION))?;
        MatMut::from_row_major_slice_mut(vectors, p, k)
            .copy_from(MatRef::from_column_major_slice(&columns, p, k));
        values[..k].copy_from_slice(&pairs.values);
        values.iter_mut().for_each(|value| *value *= total);
        Ok(())
    })
}

fn refine_matrix(
    context: Context,
    (matrix, rtol): (&[f64], f64),
    rough: Pairs,
    k: usize,
) -> Result<Pairs> {
    let p = rough.values.len();
    let noise: Vec<f64> = matrix.iter().step_by(p + 1).map(|variance| variance * rtol).collect();
    let project = &|directions: MatRef<f64>, out: MatMut<f64>| {
        let (mut image, cov) = out.split_at_row_mut(p);
        let matrix = MatRef::from_column_major_slice(matrix, p, p);
        multiply(context, (image.rb_mut(), Accum::Replace), 1.0, matrix, directions)?;
        multiply(context, (cov, Accum::Replace), 1.0, directions.transpose(), image.rb())
    };
    Operator { matrix, project, noise: &noise, resolution: RESOLUTION }.refine(context, rough, k)
}

/// Without the p x p covariance if the samples are `wide`, or if iterating is quicker: the first
/// `k` components' shares of the variance, and their vectors as rows.
pub fn axes_of_rows(
    context: Context,
    (samples, wide): (&Samples, bool),
    k: usize,
    arrays: [&mut [f64]; 2],
) -> Result<()> {
    let (n, p) = (samples.rows.rows, samples.rows.columns);
    require!(k > 0 && k < n && k <= p, "{} has no {k} components", samples.rows.name());
    let (outputs, cost) = (Outputs { arrays, sizes: [k, k * p] }, n * p * (n.min(p) + 64) / 32);
    Groups::new(samples.rows.len(), 1, cost + 4000).map(
        context,
        outputs,
        || Ok(()),
        |(), context, item, [values, rows]| samples.get(item, wide)?.leading(context, values, rows),
    )
}

/// One sample's deviations, weighted so that their total variance is 1.
struct Sample<'a> {
    deviations: Deviations<'a>,
    wide: bool,
    resolution: f64,
    epsilon: f64,
    /// Each variable's share of the variance.
    shares: Vec<f64>,
}

impl<'a> Samples<'a> {
    fn get(&self, item: usize, wide: bool) -> Result<Sample<'a>> {
        let (n, p) = (self.rows.rows, self.rows.columns);
        let mut centering = [filled(p, 0.0)?, filled(p, 0.0)?, filled(p, 0.0)?];
        for (stack, part) in self.moments.iter().zip(&mut centering) {
            require!(stack.rows == p && item < stack.len(), "the moments do not fit the rows");
            stack.read(item, part);
        }
        let (mut shares, total) = (filled(p, 0.0)?, centering[2].iter().sum::<f64>());
        for (entry, share) in centering[2].iter_mut().zip(&mut shares) {
            let (variance, rows) = (*entry, ((n - 1) as f64).sqrt());
            let unit = if self.standardize { variance * p as f64 } else { total };
            (*entry, *share) = (f64::from(variance > 0.0) / (unit.sqrt() * rows), variance / unit);
        }
        Ok(Sample {
            deviations: Deviations::new((&self.rows, item), centering, wide),
            wide,
            resolution: if wide { WIDE_RESOLUTION } else { RESOLUTION },
            epsilon: self.epsilon,
            shares,
        })
    }
}

impl Sample<'_> {
    fn n(&self) -> usize {
        if self.wide { self.deviations.short } else { self.deviations.long }
    }

    /// The variance that each variable gets from its own rounding.
    fn input_noise(&self) -> impl Iterator<Item = f64> {
        let ([means, _, weights], df) = (&self.deviations.centering, (self.n() - 1) as f64);
        means.iter().zip(weights).zip(&self.shares).map(move |((mean, weight), share)| {
            (self.epsilon * mean * weight).powi(2) * df + self.epsilon.powi(2) * share
        })
    }

    /// About the largest eigenvalue that independent noise of these variances can have.
    fn most_along_rows(&self, noise: impl Iterator<Item = f64>) -> f64 {
        let (most, sum) = noise.fold((0.0, 0.0), |(most, sum), term| (term.max(most), sum + term));
        most + sum / self.n() as f64
    }

    fn refine(&self, context: Context, matrix: &[f64], rough: Pairs, k: usize) -> Result<Pairs> {
        let factor = 16.0 * self.shares.len() as f64 * f64::EPSILON.powi(2);
        let of_scores = self.shares.iter().map(|share| factor * share);
        let noise = match self.wide {
            true => vec![self.most_along_rows(of_scores); self.n()],
            false => of_scores.zip(self.input_noise()).map(|(a, b)| a + b).collect(),
        };
        let project =
            &|basis: MatRef<f64>, out: MatMut<f64>| self.deviations.apply(context, basis, out);
        let operator = Operator { matrix, project, noise: &noise, resolution: self.resolution };
        operator.refine(context, rough, k)
    }

    /// Fills `values` with the first shares of the variance, and `rows` with their vectors.
    fn leading(&self, context: Context, values: &mut [f64], rows: &mut [f64]) -> Result<()> {
        let (k, p, short) = (values.len(), self.shares.len(), self.deviations.short);
        let mut basis = Matrix::zeros(short, k)?;
        if !leading_pairs(context, &self.deviations, values, basis.view_mut())?
            || settled(values, self.resolution) < k
        {
            let mut gram = filled(short * short, 0.0)?;
            self.deviations.gram(context, &mut gram)?;
            // A refinement would need every vector, and one more costs little.
            let mut pairs = Pairs::of(context, &gram, if k + 1 == short { short } else { k })?;
            if settled(&pairs.values, self.resolution) < k {
                pairs = self.refine(context, &gram, pairs, k)?;
            }
            values.copy_from_slice(&pairs.values[..k]);
            basis = pairs.vectors;
        }
        let (basis, first) = (basis.view().subcols(0, k), settled(values, self.resolution));
        if !self.wide {
            MatMut::from_column_major_slice_mut(rows, p, k).copy_from(basis);
            return straighten(context, (rows, p), first);
        }
        self.deviations.directions(context, basis, rows)?;
        if first < k {
            // Any directions that the others leave free will do for the zeros.
            fill_arbitrarily(&mut rows[settled(values, 0.0) * p..], (12.0 / p as f64).sqrt());
            straighten(context, (rows, p), first)?;
            self.clear_rounding(context, values, rows)?;
        }
        Ok(())
    }

    /// Sets to zero the components of wide data that the input's rounding explains.
    fn clear_rounding(&self, context: Context, values: &mut [f64], rows: &mut [f64]) -> Result<()> {
        let (k, p, n) = (values.len(), self.shares.len(), self.n());
        let mut noise = filled(p, 0.0)?;
        noise.iter_mut().zip(self.input_noise()).for_each(|(entry, term)| *entry = term);
        let (most, mut cleared) = (self.most_along_rows(self.input_noise()), false);
        for j in settled(values, self.resolution)..settled(values, 0.0) {
            // A coarsely rounded variable explains only the components that load on it.
            let along = variance_along(&rows[j * p..][..p], &noise) * (1.0 + p as f64 / n as f64);
            if values[j] <= along.min(most) {
                (values[j], cleared) = (0.0, true);
            }
        }
        if !cleared {
            return Ok(());
        }
        let (mut all, mut vectors) = (filled(n - 1, 0.0)?, filled((n - 1) * p, 0.0)?);
        if k < n - 1 {
            // A real component may come after these.
            self.leading(context, &mut all, &mut vectors)?;
        } else {
            all.copy_from_slice(values);
            vectors.copy_from_slice(rows);
        }
        let (real, zeros): (Vec<_>, Vec<_>) = (0..n - 1).partition(|&j| all[j] > 0.0);
        for (place, j) in real.into_iter().chain(zeros).take(k).enumerate() {
            values[place] = all[j];
            rows[place * p..][..p].copy_from_slice(&vectors[j * p..][..p]);
        }
        Ok(())
    }
}
