//! Draws and distances for models that are held as factors, eight vectors at a time.

use super::matrices::vector;
use super::{Elimination, Graph};
use crate::array::Stack;
use crate::dense::{Groups, Number, OnError, Outputs, require_finite};
use crate::error::require;
use crate::random::Stream;
use crate::sampling::{Span, draw_in_blocks};
use crate::simd::*;
use crate::{Context, Result, Seed};

/// Fills `out` with the draws from number `start` on. A draw is one vector from each model.
pub fn draw(
    context: Context,
    graph: &Graph,
    (factors, means): (&Stack, &Stack),
    (seed, start): (Seed, u64),
    out: &mut [f64],
) -> Result<()> {
    let (layout, p, models) = (graph.layout(context)?, graph.nodes(), factors.len());
    require!(
        factors.rows == layout.slot_count() && means.rows == p && means.len() == models,
        "the models do not fit the graph"
    );
    let block_draws = LANES * (4096 / (models * layout.slot_count()).max(1)).max(1);
    with_simd!(simd => draw_in_blocks(
        context,
        (block_draws, models * p),
        start,
        out,
        || Ok((filled(2 * p, splat(simd, 0.0))?, Vec::new())),
        |(lanes, staging), Span { block, skip, out }| {
            let mut stream = Stream::new(simd, seed, block);
            let (normals, values) = lanes.split_at_mut(p);
            let end = skip + out.len() / (models * p);
            for first in (0..end).step_by(LANES) {
                let wanted = first.max(skip)..end.min(first + LANES);
                for model in 0..models {
                    super::pattern::check_every(context, model)?;
                    let mut copies = (Vec::new(), Vec::new());
                    let (factor, mean) = (vector(factors, model, &mut copies.0)?, vector(means, model, &mut copies.1)?);
                    transform(simd, &mut stream, (layout, factor, mean), normals, values);
                    if models == 1 && first >= skip {
                        scatter_all(simd, values, &mut out[(first - skip) * p..(wanted.end - skip) * p]);
                        continue;
                    }
                    if staging.is_empty() {
                        *staging = zeros(LANES * p)?;
                    }
                    scatter_all(simd, values, staging);
                    for draw in wanted.clone() {
                        out[((draw - skip) * models + model) * p..][..p].copy_from_slice(&staging[(draw - first) * p..][..p]);
                    }
                }
            }
            Ok(())
        },
    ))
}

/// Solves U x = z for new standard normals z, and sets `values` to x plus the mean, by node.
#[simd]
fn transform<S: Simd>(
    _: S,
    stream: &mut Stream<S>,
    (layout, factor, mean): (&Elimination, &[f64], &[f64]),
    solved: &mut [Lanes<S>],
    values: &mut [Lanes<S>],
) {
    stream.fill_normal(solved);
    let lower = layout.lower();
    for (position, &node) in layout.order.iter().enumerate() {
        let (slots, mut sum) =
            (lower.range(position).start..layout.diagonal(position), solved[position]);
        for (&entry, &column) in factor[slots.clone()].iter().zip(&lower.columns[slots.clone()]) {
            sum = solved[column as usize].mul_add(-entry, sum);
        }
        solved[position] = sum * factor[slots.end].recip();
        values[node as usize] = solved[position] + mean[node as usize];
    }
}

/// (x - mean)ᵀ Θ (x - mean) for each of the `points`. The three stacks have one batch shape.
pub fn squared_distances(
    context: Context,
    graph: &Graph,
    (factors, means): (&Stack, &Stack),
    points: &Stack,
    out: &mut [f64],
) -> Result<()> {
    let (layout, p) = (graph.layout(context)?, graph.nodes());
    let slots = layout.slot_count();
    require!(
        factors.rows == slots && means.rows == p && points.rows == p,
        "the points do not fit the graph"
    );
    let groups = Groups {
        count: points.len(),
        width: LANES,
        cost: slots / 4 + p + 1,
        on_error: OnError::Raise,
    };
    let (mut copy, shared) = (Vec::new(), factors.is_constant() && !factors.is_empty());
    let common = if shared { vector(factors, 0, &mut copy)? } else { &[] };
    with_simd!(simd => groups.run(
        context,
        Outputs { arrays: [out], sizes: [1] },
        || Ok((filled(2 * p + if shared { 0 } else { slots }, splat(simd, 0.0))?, Vec::new())),
        |(lanes, staging), _, first, [out]| simd.vectorize(#[inline(always)] || {
            let (values, rest) = lanes.split_at_mut(p);
            let (centred, factor) = rest.split_at_mut(p);
            points.read_lanes(simd, first, values, staging);
            means.read_lanes(simd, first, centred, staging);
            for (value, &mean) in values.iter_mut().zip(centred.iter()) {
                *value -= mean;
            }
            if !shared {
                factors.read_lanes(simd, first, factor, staging);
            }
            let mut distance = splat(simd, 0.0);
            for (position, &node) in layout.order.iter().enumerate() {
                centred[position] = values[node as usize];
                let mut sum = splat(simd, 0.0);
                for (slot, &column) in layout.lower().range(position).zip(layout.lower().row(position)) {
                    let entry = if shared { splat(simd, common[slot]) } else { factor[slot] };
                    sum = centred[column as usize].mul_add(entry, sum);
                }
                distance = sum.mul_add(sum, distance);
            }
            Number::write(&[distance], out);
            Ok(distance.not_finite())
        }),
        |_, _, item, [out]| {
            // A finite point can only have overflowed, unless its model failed.
            if p > 0 && !factors.entry(item, 0, 0).is_nan() {
                out[0] = f64::INFINITY;
            }
            require_finite(points, item)
        },
    ))
}
