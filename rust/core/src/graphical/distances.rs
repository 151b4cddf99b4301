//! The distances of points from models that are held as factors.

use crate::completion::Vectors;
use crate::error::require;
use crate::factor::require_finite;
use crate::graph::{Elimination, Graph};
use crate::simd::number::Number;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Result};

/// With more variables, a group of points would not stay in the cache.
const MOST_IN_LANES: usize = 1 << 14;

/// (x - mean)ᵀ Θ (x - mean) for each of the `points`. The three stacks have one batch shape.
pub fn squared_distances(
    context: Context,
    graph: &Graph,
    (factors, means): (&Stack, &Stack),
    points: &Stack,
    out: &mut [f64],
) -> Result<()> {
    let (layout, p) = (graph.layout(context)?, graph.nodes());
    require!(
        factors.rows == layout.slot_count() && means.rows == p && points.rows == p,
        "the points do not fit the graph"
    );
    let stacks = [factors, means, points];
    if points.len() < 6 || !(1..=MOST_IN_LANES).contains(&p) {
        return in_groups(0.0, context, layout, stacks, out);
    }
    with_simd!(simd => in_groups(Twin([splat(simd, 0.0); 2]), context, layout, stacks, out))
}

fn in_groups<N: Number>(
    zero: N,
    context: Context,
    layout: &Elimination,
    [factors, means, points]: [&Stack; 3],
    out: &mut [f64],
) -> Result<()> {
    let (p, slots) = (points.rows, factors.rows);
    let cost = (slots + 4 * p) / N::WIDTH.min(4) + 1;
    let groups = Groups::new(points.len(), N::WIDTH, cost);
    // What all the points of a group share is used as it is, and not spread over the lanes.
    let shared = N::WIDTH == 1 || factors.is_constant() && means.is_constant();
    let room = if N::WIDTH == 1 {
        p
    } else if shared {
        2 * p
    } else {
        3 * p + slots
    };
    let vectors = || [factors, means, points].map(Vectors::of);
    groups.run(
        context,
        Outputs { arrays: [out], sizes: [1] },
        || Ok((filled(room, zero)?, Vec::new(), vectors())),
        |(room, staging, [factor, mean, point]), _, first, [out]| {
            zero.compiled(
                #[inline(always)]
                || {
                    let (centered, rest) = room.split_at_mut(p);
                    let nodes = layout.order.iter().map(|&node| node as usize);
                    let places = centered.iter_mut().zip(nodes);
                    if N::WIDTH == 1 {
                        let (point, mean) = (point.get(first)?, mean.get(first)?);
                        places.for_each(|(to, node)| *to = zero.constant(point[node] - mean[node]));
                    } else if shared {
                        let mean = mean.get(first)?;
                        zero.read(points, first, rest, staging);
                        for (to, node) in places {
                            *to = rest[node] - mean[node];
                        }
                    } else {
                        zero.read(points, first, &mut rest[..p], staging);
                        zero.read(means, first, &mut rest[p..2 * p], staging);
                        zero.read(factors, first, &mut rest[2 * p..], staging);
                        for (to, node) in places {
                            *to = rest[node] - rest[p + node];
                        }
                    }
                    let distance = match shared {
                        true => norm(
                            zero,
                            layout,
                            factor.get(first)?,
                            centered,
                            #[inline(always)]
                            |entry| zero.constant(entry),
                        ),
                        false => {
                            norm(zero, layout, &rest[2 * p..], centered, std::convert::identity)
                        }
                    };
                    out.copy_from_slice(&distance.values()[..out.len()]);
                    Ok(distance.not_finite())
                },
            )
        },
        |_, _, item, [out]| {
            // A finite point can only have overflowed, unless its model failed.
            if p > 0 && !factors.entry(item, 0, 0).is_nan() {
                out[0] = f64::INFINITY;
            }
            require_finite(points, item)
        },
    )
}

/// |U x|² for x by position, where `widen` makes an entry of U a number like those of x.
#[inline(always)]
fn norm<N: Number, T: Copy>(
    zero: N,
    layout: &Elimination,
    factor: &[T],
    x: &[N],
    widen: impl Fn(T) -> N,
) -> N {
    let (lower, mut distance) = (layout.lower(), zero);
    let (mut entries, mut start) = (factor.iter().zip(lower.columns), 0);
    for &end in &lower.starts[1..] {
        let mut sum = zero;
        for _ in start..end {
            let Some((&entry, &column)) = entries.next() else { break };
            sum = sum.plus_product(x[column as usize], widen(entry));
        }
        (distance, start) = (distance.plus_product(sum, sum), end);
    }
    distance
}
