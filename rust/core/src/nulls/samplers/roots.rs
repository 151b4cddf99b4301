//! Eigenvalues of B Bᵀ, for a bidiagonal B in each lane. A matrix is given by rows: the square of
//! the diagonal entry, and that of the entry beside it.

use super::{MAX_WIDTH, Variates};
use crate::simd::*;
use crate::{Error, Result};

/// Both iterations converge cubically, in about five steps.
const MAX_STEPS: usize = 200;

type Row<S> = [Lanes<S>; 2];

fn no_convergence() -> Error {
    Error::NoConvergence("the eigenvalues of a drawn matrix did not converge".into())
}

/// The largest eigenvalue of each of `roots.len()` matrices, by Laguerre's iteration from above.
#[simd]
pub fn largest<S: Simd>(simd: S, matrices: &mut [Row<S>], roots: &mut [Lanes<S>]) -> Result<()> {
    let order = matrices.len() / roots.len();
    let mut bounds = [splat(simd, 1.0); MAX_WIDTH];
    for (matrix, bound) in matrices.chunks_exact_mut(order).zip(&mut bounds) {
        *bound = make_tridiagonal(matrix);
    }
    roots.fill(splat(simd, 1.0));
    // Taking one step for each matrix in turn lets the processor overlap them.
    let mut open = [u8::MAX; MAX_WIDTH];
    let mut waiting = u64::MAX >> (64 - roots.len());
    for _ in 0..MAX_STEPS {
        for index in set_bits(waiting) {
            let x = roots[index];
            let (step, error) = laguerre_step(&matrices[index * order..][..order], x);
            let moving = Mask::from_bitmask(simd, open[index].into()) & step.simd_gt(0.0);
            roots[index] = moving.select(x - step, x);
            open[index] = (moving & error.simd_gt(x * (f64::EPSILON / 4.0))).to_bitmask() as u8;
            waiting ^= u64::from(open[index] == 0) << index;
        }
        if waiting == 0 {
            for (root, bound) in roots.iter_mut().zip(&bounds) {
                *root *= *bound;
            }
            return Ok(());
        }
    }
    Err(no_convergence())
}

/// Rewrites the rows as the diagonal and squared off-diagonal of Bᵀ B over its Gershgorin bound,
/// and returns the bound.
#[inline(always)]
fn make_tridiagonal<S: Simd>(matrix: &mut [Row<S>]) -> Lanes<S> {
    let [mut bound, mut above, mut reach_above] = [splat(matrix[0][0].simd, 0.0); 3];
    for row in matrix.iter_mut() {
        let [own, beside] = *row;
        *row = [own + above, own * beside];
        let reach = row[1].sqrt();
        bound = bound.max(row[0] + reach + reach_above);
        (above, reach_above) = (beside, reach);
    }
    let inverse = bound.recip();
    for row in matrix {
        *row = [row[0] * inverse, row[1] * (inverse * inverse)];
    }
    bound
}

/// The step down from `x` towards the largest root, and an estimate of what then remains.
#[inline(always)]
fn laguerre_step<S: Simd>(matrix: &[Row<S>], x: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let zero = splat(x.simd, 0.0);
    // The last two characteristic polynomials of trailing blocks, each as three Taylor terms.
    let (mut now, mut before) = ([zero + 1.0, zero, zero], [zero; 3]);
    for (count, run) in matrix.rchunks(8).enumerate() {
        if count > 0 {
            let shrink = (now[0].abs() + now[1].abs() + now[2].abs()).recip();
            for degree in 0..3 {
                now[degree] *= shrink;
                before[degree] *= shrink;
            }
        }
        for &[diagonal, coupling] in run.iter().rev() {
            let gap = x - diagonal;
            let next = [
                gap.mul_sub(now[0], coupling * before[0]),
                gap.mul_sub(now[1], coupling.mul_sub(before[1], now[0])),
                gap.mul_sub(now[2], coupling.mul_sub(before[2], now[1])),
            ];
            (now, before) = (next, now);
        }
    }
    let n = matrix.len() as f64;
    let inverse = now[1].recip();
    let newton = now[0] * inverse;
    // About the step over the distance to the next roots; its square is the rate of convergence.
    let crowding = newton * (now[2] * inverse);
    let spread = crowding.mul_add(-2.0 * n * (n - 1.0), (n - 1.0) * (n - 1.0)).max(0.0);
    let step = newton * n / (spread.sqrt() + 1.0);
    (step, step * crowding * crowding)
}

/// All eigenvalues in descending order, each to high relative accuracy, by the differential qd
/// algorithm of Fernando and Parlett. Laguerre's lower bound on the smallest is the shift.
#[simd]
pub fn all<S: Simd>(
    variates: &mut Variates<S>,
    matrix: &mut [Row<S>],
    roots: &mut [Lanes<S>],
) -> Result<()> {
    let zero = splat(variates.token(), 0.0);
    let (mut shifted, mut shift) = (zero, zero);
    for order in (2..=matrix.len()).rev() {
        for step in 0.. {
            let (last, coupling) = (matrix[order - 1][0], matrix[order - 2][1]);
            let tolerance = shifted * (f64::EPSILON / 2.0);
            let settled =
                coupling.simd_le(tolerance) & (coupling * last).simd_le(tolerance * tolerance);
            if settled.all_true() {
                break;
            }
            // In a large matrix the smallest eigenvalue starts in the top rows, and each step moves
            // it down by only some dozens of rows.
            if step == MAX_STEPS + order {
                return Err(no_convergence());
            }
            // Shifting on after convergence would only underflow.
            shift = (settled | shift.simd_lt(tolerance * f64::EPSILON)).select(zero, shift);
            shifted += shift;
            transform(&mut matrix[..order], shift);
            shift = lower_bound(&matrix[..order]);
            variates.spend(order)?;
        }
        roots[order - 1] = shifted + matrix[order - 1][0];
        shift = lower_bound(&matrix[..order - 1]);
    }
    roots[0] = shifted + matrix[0][0];
    // A matrix that splits early can give up its eigenvalues out of order.
    for end in 1..roots.len() {
        for index in (1..=end).rev() {
            let (upper, lower) = (roots[index - 1], roots[index]);
            if !upper.simd_lt(lower).any_true() {
                break;
            }
            (roots[index - 1], roots[index]) = (upper.max(lower), upper.min(lower));
        }
    }
    Ok(())
}

/// One qd step, which lowers every eigenvalue by `shift`.
#[inline(always)]
fn transform<S: Simd>(matrix: &mut [Row<S>], shift: Lanes<S>) {
    let mut pivot = matrix[0][0] - shift;
    for index in 1..matrix.len() {
        let beside = matrix[index - 1][1];
        let sum = pivot + beside;
        let ratio = matrix[index][0] / sum;
        matrix[index - 1] = [sum, beside * ratio];
        pivot = pivot.mul_sub(ratio, shift);
    }
    matrix[matrix.len() - 1][0] = pivot;
}

/// A number safely below the smallest eigenvalue, from the traces of the inverse and its square.
#[inline(always)]
fn lower_bound<S: Simd>(matrix: &[Row<S>]) -> Lanes<S> {
    let [mut trace, mut square_trace, mut first, mut second, mut above] =
        [splat(matrix[0][0].simd, 0.0); 5];
    for &[own, beside] in matrix {
        let inverse = own.recip();
        let link = above * inverse;
        let carried = first.mul_add(first, second);
        first = link.mul_add(first, inverse);
        second = link.mul_add(carried, first * first);
        trace += first;
        square_trace += second;
        above = beside;
    }
    let n = matrix.len() as f64;
    let margin = 16.0 * n * f64::EPSILON;
    let spread = square_trace.mul_sub(n * (1.0 + margin), trace * trace) * (n - 1.0);
    (trace + spread.sqrt()).recip() * (n * (1.0 - margin))
}

#[cfg(test)]
mod tests {
    use super::super::bidiagonal::{Bidiagonal, Ensemble};
    use super::*;
    use crate::Context;

    /// How many eigenvalues lie below `x`, by the stationary qd transform.
    fn count_below(matrix: &[[f64; 2]], x: f64) -> usize {
        let mut carried = -x;
        let negative = |&&[own, beside]: &&[f64; 2]| {
            let pivot = own + carried;
            carried = carried * (beside / pivot) - x;
            pivot < 0.0
        };
        matrix.iter().filter(negative).count()
    }

    fn check<S: Simd>(simd: S, model: Bidiagonal) {
        let (order, width, zero) = (model.order, 16, splat(simd, 0.0));
        let mut variates = Variates::new(simd, Context::new(1));
        let mut room = vec![zero; (2 * order + 3) * width];
        let drawn = model.draw_matrices(&mut variates, &mut room, width).unwrap();
        let mut tops = vec![zero; width];
        largest(simd, &mut drawn.to_vec(), &mut tops).unwrap();
        for (matrix, top) in drawn.chunks(order).zip(tops) {
            let mut roots = vec![zero; order];
            all(&mut variates, &mut matrix.to_vec(), &mut roots).unwrap();
            for lane in 0..LANES {
                let own: Vec<_> = matrix.iter().map(|row| [row[0][lane], row[1][lane]]).collect();
                for (rank, root) in roots.iter().enumerate().chain([(0, &top)]) {
                    assert_eq!(count_below(&own, root[lane] * (1.0 + 2e-14)), order - rank);
                    assert_eq!(count_below(&own, root[lane] * (1.0 - 2e-14)), order - rank - 1);
                }
            }
        }
    }

    #[test]
    fn every_root_is_accurate_relative_to_itself() {
        for ensemble in [Ensemble::Wishart, Ensemble::Ratio { b: 0 }, Ensemble::Ratio { b: 999 }] {
            for p in [1, 2, 3, 9, 17, 120] {
                for df in [p, 2 * p, 1_000_000, 1_000_000_000_000] {
                    with_simd!(simd => check(simd, Bidiagonal::new(ensemble, p, df)));
                }
            }
        }
    }
}
