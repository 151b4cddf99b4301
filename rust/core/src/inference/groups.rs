//! Statistics that compare several groups, each with a covariance of its own.

use crate::error::require;
use crate::factor::{Engine, Partition, factorize, log_pivots};
use crate::operation::*;
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::stack::{Array, Groups, Options, Outputs, Stack};
use crate::{Context, Result};

/// Box's M, for the groups' covariances, broadcast together, and their degrees of freedom.
///
/// It is NaN wherever a matrix is not plainly positive definite.
pub fn box_m(
    context: Context,
    covs: &[Stack],
    dfs: &[f64],
    rtol: f64,
    out: &mut [f64],
) -> Result<()> {
    require!(!covs.is_empty() && covs.len() == dfs.len(), "each group needs its df");
    let p = covs[0].rows;
    require!(p > 0 && covs.iter().all(|cov| cov.rows == p), "the shapes do not fit together");
    let operation = BoxM { covs, dfs, partition: Partition::whole(p) };
    let options = Options { rtol: Some(rtol), ..Options::default() };
    run(context, &covs[0], options, &operation, Outputs { arrays: [out], sizes: [1] })
}

struct BoxM<'a> {
    covs: &'a [Stack<'a>],
    dfs: &'a [f64],
    partition: Partition,
}

impl Operation<1> for BoxM<'_> {
    const METHOD: Method = Method::ManualCholesky;

    /// The pooled covariances, and staging.
    type Scratch<N: Solver> = [Vec<f64>; 2];

    fn scratch<N: Solver>(&self, _: N) -> Result<Self::Scratch<N>> {
        Ok([zeros(N::WIDTH * self.partition.leading.pow(2))?, Vec::new()])
    }

    fn partition(&self) -> &Partition {
        &self.partition
    }

    fn cost(&self, stack: &Stack) -> usize {
        (self.covs.len() + 1) * Groups::cost_of_factorising(stack.rows)
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        engine: &mut E,
        work: Work<Self::Scratch<E::Number>>,
        [out]: &mut [&mut [f64]; 1],
    ) -> Result<Flags> {
        let Work { context, tolerance, item, scratch: [pooled, staging], .. } = work;
        let (p, total) = (self.partition.leading, self.dfs.iter().sum::<f64>());
        let pooled = &mut pooled[..out.len() * p * p];
        let (mut reference, mut sum, mut flags) = (engine.zero(), engine.zero(), 0);
        for (group, (cov, &df)) in self.covs.iter().zip(self.dfs).enumerate() {
            flags |= engine.load(context, cov, item)?;
            // Loading has just brought the matrices into the cache.
            let weight = df / total;
            for (item, sums) in (item..).zip(pooled.chunks_exact_mut(p * p)) {
                let pairs = sums.iter_mut().zip(cov.packed(item..item + 1, staging));
                for (sum, entry) in pairs {
                    *sum = weight * entry + if group == 0 { 0.0 } else { *sum };
                }
            }
            flags |= factorize(engine, context, tolerance)?;
            // The units cancel in each difference, before it is weighted.
            match group {
                0 => reference = log_pivots(engine),
                _ => sum = sum + (reference - log_pivots(engine)) * df,
            }
        }
        let pooled = Array::row_major("cov", pooled, &[out.len(), p, p]).matrices()?;
        flags |= engine.load(context, &pooled, 0)? | factorize(engine, context, tolerance)?;
        sum = sum + (log_pivots(engine) - reference) * total;
        // A statistic that is 0 can come out just below it.
        Number::write(&[sum.at_least(engine.zero())], out);
        Ok(flags)
    }

    fn recover<N: Solver>(&self, _: Work<Self::Scratch<N>>, [out]: [&mut [f64]; 1]) -> Result<()> {
        out.fill(f64::NAN);
        Ok(())
    }
}

/// Wald's statistic of equal means, Σ (m − c)ᵀ V⁻¹ (m − c), where c makes it least.
///
/// Each group has a stack of means m and one of covariances, all broadcast together. V is the
/// covariance times the group's weight. The result is NaN if the covariance of the differences
/// between the means has a pivot below `rtol` of its variance.
pub fn wald(
    context: Context,
    groups: &[[Stack; 2]],
    weights: &[f64],
    rtol: f64,
    out: &mut [f64],
) -> Result<()> {
    require!(groups.len() > 1 && groups.len() == weights.len(), "each group needs its weight");
    let (p, count) = (groups[0][0].rows, groups[0][0].len());
    let fits = groups.iter().flatten().all(|stack| stack.rows == p);
    require!(p > 0 && fits, "the shapes do not fit together");
    let outputs = Outputs { arrays: [out], sizes: [1] };
    let work = Groups::new(count, LANES, 4 * groups.len() * Groups::cost_of_factorising(p));
    with_simd!(simd => {
        let init = || Ok((Buffer::zeros(simd, 2 * (p + p * p) + p * (3 * p + 1))?, Vec::new()));
        work.map(context, outputs, init, |(room, staging), context, first, [out]| {
            merge_all(simd, context, (groups, weights, first), rtol, (room, staging), out)
        })
    })
}

/// Merges the groups' means one by one into their best common estimate. Each step adds the
/// two-sample statistic of the estimate so far against the next group.
#[simd]
fn merge_all<S: Simd>(
    simd: S,
    context: Context,
    (groups, weights, first): (&[[Stack; 2]], &[f64], usize),
    rtol: f64,
    (room, staging): (&mut [Lanes<S>], &mut Vec<f64>),
    out: &mut [f64],
) -> Result<()> {
    let (p, mut statistic) = (groups[0][0].rows, splat(simd, 0.0));
    let (merged, room) = room.split_at_mut(p + p * p);
    let (next, system) = room.split_at_mut(p + p * p);
    for (index, ([means, covs], &weight)) in groups.iter().zip(weights).enumerate() {
        let (mean, cov) = if index == 0 { &mut *merged } else { &mut *next }.split_at_mut(p);
        means.read_lanes(simd, first, mean, staging);
        covs.read_lanes(simd, first, cov, staging);
        for entry in cov {
            *entry *= weight;
        }
        if index > 0 {
            let laws = [merged.split_at_mut(p), next.split_at_mut(p)];
            statistic += merge(context, laws, system, index + 1 == groups.len(), rtol)?;
        }
    }
    Number::write(&[statistic], out);
    Ok(())
}

/// A mean and its covariance.
type Law<'a, S> = (&'a mut [Lanes<S>], &'a mut [Lanes<S>]);

/// Returns dᵀ (V + U)⁻¹ d for the gap d. Unless this is the `last` step, it adds
/// V (V + U)⁻¹ d to the estimate, whose covariance becomes V (V + U)⁻¹ U.
///
/// `system` gets the rows of V + U, each followed by the gap, and by rows of V and of U.
#[inline(always)]
fn merge<S: Simd>(
    context: Context,
    [(estimate, v), (mean, u)]: [Law<S>; 2],
    system: &mut [Lanes<S>],
    last: bool,
    rtol: f64,
) -> Result<Lanes<S>> {
    let (p, zero) = (mean.len(), splat(mean[0].simd, 0.0));
    let width = if last { p + 1 } else { 3 * p + 1 };
    let system = &mut system[..p * width];
    for (i, row) in system.chunks_exact_mut(width).enumerate() {
        for j in i..p {
            row[j] = v[i * p + j] + u[i * p + j];
        }
        row[p] = mean[i] - estimate[i];
        // The mean's place now holds the least pivot that is not singular.
        mean[i] = row[i] * rtol;
        for j in 0..if last { 0 } else { p } {
            (row[p + 1 + j], row[2 * p + 1 + j]) = (v[i * p + j], u[i * p + j]);
        }
    }
    let mut statistic = zero;
    v.fill(zero);
    for k in 0..p {
        let (row, later) = system[k * width..].split_at_mut(width);
        let reciprocal = row[k].if_above(mean[k], (zero + 1.0) / row[k], zero + f64::NAN);
        for (i, other) in (k + 1..).zip(later.chunks_exact_mut(width)) {
            let factor = -row[i] * reciprocal;
            for (entry, &above) in other[i..].iter_mut().zip(&row[i..]) {
                *entry = factor.mul_add(above, *entry);
            }
        }
        statistic = (row[p] * reciprocal).mul_add(row[p], statistic);
        // Only the upper triangle is summed.
        for i in 0..if last { 0 } else { p } {
            let gain = row[p + 1 + i] * reciprocal;
            estimate[i] = gain.mul_add(row[p], estimate[i]);
            for (entry, &own) in v[i * p + i..].iter_mut().zip(&row[2 * p + 1 + i..]) {
                *entry = gain.mul_add(own, *entry);
            }
        }
        if k % 16 == 15 {
            context.check()?;
        }
    }
    for i in 0..if last { 0 } else { p } {
        for j in 0..i {
            v[i * p + j] = v[j * p + i];
        }
    }
    Ok(statistic)
}
