//! What follows from eigenpairs that are already known. Values descend, and vectors are columns.

use crate::eigen::decomposition::*;
use crate::error::require;
use crate::factor::{Engine, crossover};
use crate::operation::*;
use crate::simd::filled;
use crate::simd::number::{Flags, Number};
use crate::stack::{Items, Options, Outputs, Stack, map};
use crate::{Context, Result};

/// ‖sin Θ‖_F for the span of k vectors, from their coordinates `outside` the original span; and
/// its bound 2 min(√k ‖E‖₂, ‖E‖_F) / `gap`.
pub fn subspace_error(
    context: Context,
    [outside, norm, frobenius, gap]: [&Stack; 4],
    arrays: [&mut [f64]; 2],
) -> Result<()> {
    let (root, cost) = ((outside.columns as f64).sqrt(), outside.rows * outside.columns / 4);
    map(
        context,
        Items { inputs: [outside, norm, frobenius, gap], cost, scratch: 0 },
        Outputs { arrays, sizes: [1; 2] },
        #[inline(always)]
        |_, _, [outside, norm, frobenius, gap], [error, bound]| {
            // A bad pair has NaN throughout, and keeps it.
            let (size, mark) = (frobenius[0].min(norm[0] * root), norm[0] * 0.0);
            let squares = match outside.len() {
                ..32 => outside.iter().map(|entry| entry * entry).sum(),
                _ => f64::dot(outside, outside),
            };
            error[0] = (squares + mark).sqrt();
            bound[0] = if gap[0] > 0.0 { size / gap[0] * 2.0 } else { f64::INFINITY + mark };
            Ok(())
        },
    )
}

/// The limit of n times the covariance of the sample eigenvalues: 2 (1 + κ) λ_i² δ_ij + κ λ_i λ_j.
///
/// Returns whether any entry overflowed.
pub fn value_cov(context: Context, values: &Stack, kurtosis: f64, out: &mut [f64]) -> Result<bool> {
    let k = values.rows;
    map(
        context,
        Items { inputs: [values], cost: k * k / 4, scratch: 0 },
        Outputs { arrays: [out], sizes: [k * k] },
        #[inline(always)]
        |_, _, [values], [cov]| {
            let mut in_range = true;
            for (i, &own) in values.iter().enumerate() {
                let row = &mut cov[i * k..][..k];
                row.iter_mut()
                    .zip(values)
                    .for_each(|(entry, other)| *entry = own * other * kurtosis);
                row[i] = own * own * (2.0 + 3.0 * kurtosis);
                in_range &= !(row[i].is_infinite() | (own * own).is_infinite());
            }
            Ok(in_range)
        },
    )
    .map(|in_range| !in_range)
}

/// What the first `k` sample eigenvalues are expected to be, relative to the population's.
///
/// This is Lawley's 1 + Σ λ_m / (λ_j - λ_m) / `df`, damped for gaps within sampling error. The terms
/// have `weights`: one for all, or one for each pair of j and m.
pub fn repulsion(
    context: Context,
    [values, weights]: [&Stack; 2],
    (k, df): (usize, f64),
    out: &mut [f64],
) -> Result<()> {
    let (p, count) = (values.rows, weights.rows * weights.columns);
    require!(k <= p && (count == 1 || count == k * p), "the weights do not fit the values");
    map(
        context,
        Items { inputs: [values, weights], cost: k * p, scratch: p },
        Outputs { arrays: [out], sizes: [k] },
        #[inline(always)]
        |_, terms, [values, weights], [bias]| {
            for j in 0..k {
                let own = if values[j] > 0.0 { values[j] } else { 1.0 };
                for (term, other) in terms.iter_mut().zip(values) {
                    let ratio = (other / own).min(1e100);
                    *term = ratio * (1.0 - ratio) / (df * (1.0 - ratio).powi(2) + 2.0 * ratio);
                }
                let sum = match weights {
                    [weight] => weight * terms.iter().sum::<f64>(),
                    _ => f64::dot(terms, &weights[j * p..]),
                };
                bias[j] = (1.0 + sum).max((df + 1.0).recip());
            }
            Ok(())
        },
    )
}

/// The limit of n times the covariance of sample eigenvector `i` with number `j`.
///
/// With w_im = `factor` λ_i λ_m / (λ_i - λ_m)², it is the sum of w_im u_m u_mᵀ over m ≠ i for one
/// vector, and -w_ij u_j u_iᵀ for two.
pub fn vector_cov(
    context: Context,
    [values, vectors]: [&Stack; 2],
    [i, j]: [usize; 2],
    factor: f64,
    out: &mut [f64],
) -> Result<()> {
    let p = vectors.rows;
    require!(values.rows == p && vectors.columns == p && i.max(j) < p, "there is no such vector");
    let (verb, outputs) =
        (VectorCov([values, vectors], [i, j], factor), Outputs { arrays: [out], sizes: [p * p] });

    run(context, vectors, Options::default(), &verb, outputs)
}

struct VectorCov<'a>([&'a Stack<'a>; 2], [usize; 2], f64);

impl Operation<1> for VectorCov<'_> {
    const METHOD: Method = Method::Eigen;

    type Scratch<N: Solver> = (Operands<N, 2>, Vec<N>);

    fn scratch<N: Solver>(&self, zero: N) -> Result<Self::Scratch<N>> {
        Ok((Operands::new(zero, self.0)?, filled(self.0[0].rows.pow(2), zero)?))
    }

    fn in_lanes(&self, stack: &Stack) -> bool {
        crossover::multiplies_in_lanes(stack.rows, stack.len())
    }

    #[inline(always)]
    fn compute<E: Engine<Number: Solver>>(
        &self,
        _: &mut E,
        Work { scratch: (operands, cov), context, item: first, .. }: Work<Self::Scratch<E::Number>>,
        [out]: &mut [&mut [f64]; 1],
    ) -> Result<Flags> {
        let (&Self(stacks, [i, j], factor), p) = (self, self.0[0].rows);
        let [weights, vectors] = operands.read(stacks, first);
        let own = weights[i];
        for (m, weight) in weights.iter_mut().enumerate() {
            let gap = if m == i { own.constant(f64::INFINITY) } else { own - *weight };
            *weight = ((own / gap) * (*weight / gap) * factor).root();
        }
        if i == j {
            for row in vectors.chunks_exact_mut(p) {
                for (entry, &weight) in row.iter_mut().zip(&*weights) {
                    *entry = *entry * weight;
                }
            }
            E::Number::gram(context, [p, p], (vectors, false), cov)?;
        } else {
            for (a, row) in cov.chunks_exact_mut(p).enumerate() {
                let share = -weights[j] * weights[j] * vectors[a * p + j];
                for (b, entry) in row.iter_mut().enumerate() {
                    *entry = share * vectors[b * p + i];
                }
            }
        }
        Number::write(cov, out);
        Ok(0)
    }
}
