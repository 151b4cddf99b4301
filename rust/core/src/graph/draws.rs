//! Draws from models that are held as factors.

use fearless_simd::f64x2;

use super::matrices::Vectors;
use super::pattern::check_every;
use super::{Elimination, Graph};
use crate::array::Stack;
use crate::dense::Number;
use crate::error::require;
use crate::random::Stream;
use crate::sampling::{Span, draw_in_blocks};
use crate::simd::*;
use crate::{Context, Result, Seed};

/// Fills `out` with the draws from number `start` on. A draw is one vector from each model.
///
/// Eight draws are made at once, unless only one is wanted. Without a `graph` the models are
/// stationary chains, whose factors are given as far as their second row, which repeats.
pub fn draw(
    context: Context,
    graph: Option<&Graph>,
    (factors, means): (&Stack, &Stack),
    (seed, start): (Seed, u64),
    out: &mut [f64],
) -> Result<()> {
    let layout = graph.map(|graph| graph.layout(context)).transpose()?;
    let (p, models) = (means.rows, factors.len());
    let shape = layout.map_or((3, p.max(1)), |layout| (layout.slot_count(), layout.order.len()));
    require!(
        (factors.rows, p) == shape && means.len() == models,
        "the models do not fit the graph"
    );
    let slots = if layout.is_some() { factors.rows } else { 2 * p - 1 };
    let block_draws = LANES * (4096 / (models * slots).max(1)).max(1);
    let alone = out.len() == models * p;
    with_simd!(simd => draw_in_blocks(
        context,
        (block_draws, models * p),
        start,
        out,
        || {
            let numbers = if alone { p } else if models > 1 || start > 0 { LANES * p } else { 0 };
            Ok((Buffer::zeros(simd, if alone { 0 } else { 2 * p })?, zeros(numbers)?, [factors, means].map(Vectors::of)))
        },
        |(lanes, staging, [factors, means]), Span { block, skip, out }| {
            let mut stream = Stream::new(simd, seed, block);
            let end = skip + out.len() / (models * p);
            for first in (0..end).step_by(LANES) {
                let wanted = first.max(skip)..end.min(first + LANES);
                for model in 0..models {
                    check_every(context, model)?;
                    let parts = (layout, factors.get(model)?, means.get(model)?);
                    if alone {
                        // Draws before the wanted one only move the stream on.
                        stream.fill_normal_of_lane(skip % LANES, staging);
                        transform_one(simd, parts, staging, &mut out[model * p..][..p]);
                        continue;
                    }
                    let (normals, values) = lanes.split_at_mut(p);
                    stream.fill_normal(normals);
                    transform_eight(simd, parts, normals, values);
                    if models == 1 && first >= skip {
                        scatter_all(simd, values, &mut out[(first - skip) * p..(wanted.end - skip) * p]);
                        continue;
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

/// A model's layout, factor and mean.
type Parts<'a> = (Option<&'a Elimination>, &'a [f64], &'a [f64]);

#[simd]
fn transform_eight<S: Simd>(_: S, parts: Parts, normals: &mut [Lanes<S>], out: &mut [Lanes<S>]) {
    transform(
        parts,
        normals,
        out,
        #[inline(always)]
        |value, weight, sum| value.mul_add(weight, sum),
    );
}

#[simd]
fn transform_one<S: Simd>(simd: S, parts: Parts, normals: &mut [f64], out: &mut [f64]) {
    // A vector operation rounds as the lanes do, so the draw is the same alone as among others.
    transform(
        parts,
        normals,
        out,
        #[inline(always)]
        |value, weight, sum| f64x2::splat(simd, value).mul_add(weight, sum)[0],
    );
}

/// Solves U x = z for the normals z in `solved`, and sets `out` to x plus the mean, by node.
#[inline(always)]
fn transform<N: Number>(
    (layout, factor, mean): Parts,
    solved: &mut [N],
    out: &mut [N],
    mul_add: impl Fn(N, f64, N) -> N,
) {
    let Some(layout) = layout else {
        let (mut value, weight, scale) =
            (solved[0] * factor[0].recip(), -factor[1], factor[2].recip());
        out[0] = value + mean[0];
        for ((out, &normal), &mean) in out.iter_mut().zip(&*solved).zip(mean).skip(1) {
            value = mul_add(value, weight, normal) * scale;
            *out = value + mean;
        }
        return;
    };
    let lower = layout.lower();
    for (position, &node) in layout.order.iter().enumerate() {
        let (slots, mut sum) =
            (lower.range(position).start..layout.diagonal(position), solved[position]);
        for (&entry, &column) in factor[slots.clone()].iter().zip(&lower.columns[slots.clone()]) {
            sum = mul_add(solved[column as usize], -entry, sum);
        }
        solved[position] = sum * factor[slots.end].recip();
        out[node as usize] = solved[position] + mean[node as usize];
    }
}
