//! The eigenvalues and eigenvectors of diag(d) + z zᵀ, eight at a time.
//!
//! The eigenvalues are the roots of 1 + Σ z_i² / (d_i - λ), one after each pole d_i.

use crate::simd::*;
use crate::{Context, Error, Result};

const MOST_STEPS: usize = 200;

/// An eigenvalue as an offset from its nearest pole, so that its distance to each is accurate.
#[derive(Clone, Copy)]
pub(super) struct Root {
    pub pole: f64,
    pub offset: f64,
}

/// The roots for strictly ascending `poles` and positive `weights` z_i².
#[simd]
pub(super) fn roots<S: Simd>(
    simd: S,
    context: Context,
    poles: &[f64],
    weights: &[f64],
) -> Result<Vec<Root>> {
    let (count, total) = (poles.len(), weights.iter().sum::<f64>());
    let mut roots = Vec::with_capacity(count + LANES);
    for first in (0..count).step_by(LANES) {
        // The last root lies within the total weight of its pole. A further pole, of no weight,
        // makes it like the others.
        let [mut left, mut right, mut left_weight, mut right_weight] = [splat(simd, 0.0); 4];
        let mut gap = left;
        for lane in 0..LANES {
            let j = (first + lane).min(count - 1);
            (left[lane], left_weight[lane], gap[lane]) = (poles[j], weights[j], 2.5 * total);
            if j + 1 < count {
                (right[lane], right_weight[lane]) = (poles[j + 1], weights[j + 1]);
                gap[lane] = poles[j + 1] - poles[j];
            }
        }
        let (pole, offset) =
            solve(poles, weights, [left, right], [left_weight, right_weight], gap)?;
        for lane in 0..LANES {
            roots.push(Root { pole: pole[lane], offset: offset[lane] });
        }
        if first % 256 == 248 {
            context.check()?;
        }
    }
    roots.truncate(count);
    Ok(roots)
}

/// The equation at one point, seen from a pole with the axis pointing `direction` (±1) from it.
struct Evaluation<S: Simd> {
    value: Lanes<S>,
    /// The sum of the terms' magnitudes.
    size: Lanes<S>,
    /// The derivatives of the terms whose poles lie behind and ahead.
    behind: Lanes<S>,
    ahead: Lanes<S>,
}

#[inline(always)]
fn evaluate<S: Simd>(
    poles: &[f64],
    weights: &[f64],
    origin: Lanes<S>,
    direction: Lanes<S>,
    offset: Lanes<S>,
) -> Evaluation<S> {
    let zero = splat(origin.simd, 0.0);
    let [mut negative, mut positive, mut behind, mut ahead] = [zero; 4];
    for (&pole, &weight) in poles.iter().zip(weights) {
        let reciprocal = (splat(zero.simd, pole) - origin).mul_sub(direction, offset).recip();
        let term = reciprocal * weight;
        let (below, above) = (term.min(zero), term.max(zero));
        (negative, positive) = (negative + below, positive + above);
        (behind, ahead) = (below.mul_add(reciprocal, behind), above.mul_add(reciprocal, ahead));
    }
    Evaluation {
        value: direction + negative + positive,
        size: positive - negative + 1.0,
        behind,
        ahead,
    }
}

/// Finds the root between each pair of poles by Li's rational interpolation, inside a bracket.
#[inline(always)]
fn solve<S: Simd>(
    poles: &[f64],
    weights: &[f64],
    ends: [Lanes<S>; 2],
    end_weights: [Lanes<S>; 2],
    gap: Lanes<S>,
) -> Result<(Lanes<S>, Lanes<S>)> {
    let (zero, one) = (splat(gap.simd, 0.0), splat(gap.simd, 1.0));
    let mut offset = gap * 0.5;
    let mut at = evaluate(poles, weights, ends[0], one, offset);
    let flip = at.value.simd_lt(0.0);
    let (origin, direction) = (flip.select(ends[1], ends[0]), flip.select(-one, one));
    let weight = flip.select(end_weights[1], end_weights[0]);
    (at.behind, at.ahead) = (flip.select(at.ahead, at.behind), flip.select(at.behind, at.ahead));
    at.value = at.value.abs();

    let tolerance = f64::EPSILON * (2.0 + (poles.len() as f64).sqrt() / 4.0);
    let (mut low, mut high) = (zero, offset);
    let (mut exact_weight, mut open) = (Mask::splat(gap.simd, true), Mask::splat(gap.simd, true));
    for step in 0..MOST_STEPS {
        open &= at.value.abs().simd_gt(at.size * tolerance);
        let past = at.value.simd_gt(0.0);
        (low, high) = (past.select(low, offset), past.select(offset, high));

        // Fit constant + near / (0 - x) + far / (gap - x) to the value and the derivative.
        let (own, rest) = (weight / (offset * offset), gap - offset);
        let behind = exact_weight.select(own, at.behind);
        let ahead = (at.behind - behind).max(zero) + at.ahead;
        let (near, far) = (behind * offset * offset, ahead * rest * rest);
        let constant = at.value + behind * offset - ahead * rest;
        let (linear, product) = (constant.mul_add(gap, near + far), near * gap);
        let root = linear.mul_sub(linear, product * constant * 4.0).abs().sqrt();
        let fitted = linear
            .simd_gt(0.0)
            .select(product * 2.0 / (linear + root), (linear - root) / (constant * 2.0));
        open &= !(fitted - offset).abs().simd_le(offset * f64::EPSILON)
            & (high - low).simd_gt(high * (2.0 * f64::EPSILON));
        if !open.any_true() {
            return Ok((origin, direction * offset));
        }

        let halved = low.simd_gt(0.0).select((low * high).sqrt(), high * 1e-3);
        let trusted = Mask::splat(gap.simd, step < 20 || step % 2 == 0);
        let inside = fitted.simd_gt(low) & fitted.simd_lt(high) & trusted;
        offset = open.select(inside.select(fitted, halved), offset);
        let before = at.value;
        at = evaluate(poles, weights, origin, direction, offset);
        // When one way to share the derivative between the poles is slow, the other is not.
        exact_weight ^= (at.value / before).simd_gt(0.1);
    }
    Err(Error::NoConvergence(format!("an eigenvalue did not converge in {MOST_STEPS} steps")))
}

/// Replaces `z` by the vector with the same signs for which `roots` are exact, which makes the
/// eigenvectors orthogonal (Gu and Eisenstat, 1995).
#[simd]
pub(super) fn refit<S: Simd>(simd: S, poles: &[f64], roots: &[Root], z: &mut [f64]) {
    for (own, z) in poles.chunks(LANES).zip(z.chunks_mut(LANES)) {
        let own = Lanes::load_array(simd, std::array::from_fn(|lane| own[lane.min(own.len() - 1)]));
        let mut product = splat(simd, 1.0);
        for (&pole, root) in poles.iter().zip(roots) {
            let apart = splat(simd, pole) - own;
            product *= (splat(simd, root.pole) - own + root.offset)
                / apart.simd_eq(0.0).select(splat(simd, 1.0), apart);
        }
        for (entry, size) in z.iter_mut().zip(product.abs().sqrt().to_array()) {
            *entry = size.copysign(*entry);
        }
    }
}

/// Fills `vector` with the unit eigenvector for `root`. All three have whole vectors of entries,
/// and where z is 0 the pole must be far from the root.
#[simd]
pub(super) fn eigenvector<S: Simd>(
    simd: S,
    poles: &[f64],
    z: &[f64],
    root: Root,
    vector: &mut [f64],
) {
    let mut squares = splat(simd, 0.0);
    let given = poles.chunks_exact(LANES).zip(z.chunks_exact(LANES));
    for ((pole, z), out) in given.zip(vector.chunks_exact_mut(LANES)) {
        let entry =
            Lanes::from_slice(simd, z) / (Lanes::from_slice(simd, pole) - root.pole - root.offset);
        squares = entry.mul_add(entry, squares);
        entry.store_slice(out);
    }
    let factor = squares.reduce_sum().sqrt().recip();
    for out in vector[..poles.len()].chunks_exact_mut(LANES) {
        (Lanes::from_slice(simd, out) * factor).store_slice(out);
    }
}
