//! Draws from models that are held as factors.

use fearless_simd::f64x2;

use crate::completion::Vectors;
use crate::error::require;
use crate::graph::{Elimination, Graph, check_every};
use crate::random::{NORMALS_AT_ONCE, Span, Stream, draw_in_blocks};
use crate::simd::number::Number;
use crate::simd::*;
use crate::stack::Stack;
use crate::{Context, Result, Seed};

/// Fills `out` with the draws from number `start` on. A draw is one vector from each model.
///
/// Without a `graph` the models are stationary chains, whose factors are given as far as their
/// second row, which repeats.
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
    // Eight draws are made at once, unless most would be wasted or they would take much memory.
    let alone = out.len() <= 2 * models * p || p > 1 << 18;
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
                        let before = stream;
                        for draw in wanted.clone() {
                            stream = before;
                            let out = &mut out[((draw - skip) * models + model) * p..][..p];
                            one_draw(simd, context, (&mut stream, draw % LANES), parts, staging, out)?;
                        }
                        if wanted.is_empty() {
                            stream.fill_normal_of_lane(0, staging);
                        }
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
        0,
        normals,
        out,
        #[inline(always)]
        |value, weight, sum| value.mul_add(weight, sum),
    );
}

/// The draw that one `lane` of the stream gives. `normals` is scratch.
#[simd]
fn one_draw<S: Simd>(
    simd: S,
    context: Context,
    (stream, lane): (&mut Stream<S>, usize),
    parts: Parts,
    normals: &mut [f64],
    out: &mut [f64],
) -> Result<()> {
    const STEP: usize = 32 * NORMALS_AT_ONCE;
    for start in (0..out.len()).step_by(STEP) {
        check_every(context, start / STEP)?;
        let end = out.len().min(start + STEP);
        stream.fill_normal_of_lane(lane, &mut normals[start..end]);
        // A vector operation rounds as the lanes do, so the draw is the same alone as among others.
        transform(
            parts,
            start,
            &mut normals[..end],
            out,
            #[inline(always)]
            |value, weight, sum| f64x2::splat(simd, value).mul_add(weight, sum)[0],
        );
    }
    Ok(())
}

/// Solves U x = z for the normals z in `solved`, from position `start` on, and sets `out` to x plus
/// the mean, by node.
#[inline(always)]
fn transform<N: Number>(
    (layout, factor, mean): Parts,
    start: usize,
    solved: &mut [N],
    out: &mut [N],
    mul_add: impl Fn(N, f64, N) -> N,
) {
    let Some(layout) = layout else {
        if start == 0 {
            solved[0] = solved[0] * factor[0].recip();
            out[0] = solved[0] + mean[0];
        }
        let (start, weight, scale) = (start.max(1), -factor[1], factor[2].recip());
        let mut value = solved[start - 1];
        for ((solved, out), &mean) in
            solved[start..].iter_mut().zip(&mut out[start..]).zip(&mean[start..])
        {
            value = mul_add(value, weight, *solved) * scale;
            (*solved, *out) = (value, value + mean);
        }
        return;
    };
    let lower = layout.lower();
    for (position, &node) in (start..).zip(&layout.order[start..solved.len()]) {
        let (slots, mut sum) =
            (lower.range(position).start..layout.diagonal(position), solved[position]);
        for (&entry, &column) in factor[slots.clone()].iter().zip(&lower.columns[slots.clone()]) {
            sum = mul_add(solved[column as usize], -entry, sum);
        }
        solved[position] = sum * factor[slots.end].recip();
        out[node as usize] = solved[position] + mean[node as usize];
    }
}
