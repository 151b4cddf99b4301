//! The precision and the covariance of models that are held as factors. See [`Completions`].
//!
//! [`Completions`]: super::Completions

use super::fronts::Separators;
use super::newton::sparse::cholesky;
use super::pattern::check_every;
use super::{Elimination, Graph};
use crate::array::Stack;
use crate::dense::blas::{self, Accum, Matrix, Structure, add_multiple};
use crate::dense::tiles::triangle;
use crate::dense::{Groups, Number, OnError, Outputs};
use crate::error::require;
use crate::simd::*;
use crate::{Context, Result};

/// Factorises the symmetric precision that has `values` at the entries of `graph`.
pub fn factorize_precision(
    context: Context,
    graph: &Graph,
    values: &[f64],
    factor: &mut [f64],
) -> Result<()> {
    require!(values.len() == graph.rows().columns.len(), "the precision does not fit the graph");
    let layout = graph.layout(context)?;
    factor.fill(0.0);
    layout.slots.iter().zip(values).for_each(|(&slot, &value)| factor[slot as usize] = value);
    let separators = Separators::new(context, layout)?;
    let definite = with_simd!(simd => cholesky(simd, context, &separators, factor))?;
    require!(definite, "the precision is not positive definite");
    Ok(())
}

/// Sets `theta` to Uᵀ U, by slots.
#[inline(always)]
pub(super) fn multiply_out<N: Number>(
    context: Context,
    separators: &Separators,
    factor: &[N],
    theta: &mut [N],
    scratch: &mut Vec<u32>,
) -> Result<()> {
    let (layout, lower) = (separators.layout, separators.layout.lower());
    let (mut rows, mut product) = (Matrix::default(), Matrix::default());
    for number in 0..layout.clique_count() {
        check_every(context, number)?;
        let (clique, separator) = (layout.clique(number), separators.slots(number, scratch));
        let (first, size, zero) =
            (clique.separator().len(), clique.members.len(), factor[0].constant(0.0));
        let (earlier, own) = theta[..clique.slots.end].split_at_mut(clique.slots.start);
        if N::WIDTH == 1 && size >= 16 && size - first >= 4 {
            rows.reshape(size, size - first)?;
            product.reshape(size, size)?;
            for (k, position) in clique.own.enumerate() {
                let (row, rest) = rows.column_mut(k).split_at_mut(first + k + 1);
                N::write(&factor[lower.range(position)], row);
                rest.fill(0.0);
            }
            let (left, right) = (
                (rows.view(), Structure::Rectangular),
                (rows.view().transpose(), Structure::Rectangular),
            );
            blas::product(
                context,
                (product.view_mut(), Structure::TriangularUpper),
                Accum::Replace,
                1.0,
                left,
                right,
            )?;
            for i in 0..size {
                let sums = &product.column(i)[..=i];
                if i < first {
                    for (&slot, &sum) in separator[triangle(i)..].iter().zip(sums) {
                        earlier[slot as usize] = earlier[slot as usize] + sum;
                    }
                } else {
                    let row = own[triangle(i) - triangle(first)..].iter_mut();
                    row.zip(sums).for_each(|(entry, &sum)| *entry = zero.constant(sum));
                }
            }
            continue;
        }
        for position in clique.own {
            let u = &factor[lower.range(position)];
            for (i, &weight) in u.iter().enumerate() {
                if i < first {
                    for (&slot, &other) in separator[triangle(i)..].iter().zip(&u[..=i]) {
                        earlier[slot as usize] = earlier[slot as usize].plus_product(weight, other);
                    }
                    continue;
                }
                let fresh = i + 1 == u.len();
                for (entry, &other) in own[triangle(i) - triangle(first)..].iter_mut().zip(&u[..=i])
                {
                    *entry = if fresh { zero } else { *entry }.plus_product(weight, other);
                }
            }
        }
    }
    Ok(())
}

/// How a stack of `factors` is cut up, for results of `size` numbers each.
fn groups(layout: &Elimination, factors: &Stack, size: usize) -> Result<Groups> {
    require!(factors.rows == layout.slot_count(), "the factors do not fit the graph");
    let in_lanes = factors.len() >= 3 && layout.order.len() <= 128;
    let cost = size + layout.slot_count() * (layout.largest_clique() + 16) / 16 + 1;
    Ok(Groups {
        count: factors.len(),
        width: if in_lanes { LANES } else { 1 },
        cost,
        on_error: OnError::Raise,
    })
}

/// The precisions: whole if `dense`, else by entry of the graph.
pub fn precision(
    context: Context,
    graph: &Graph,
    factors: &Stack,
    dense: bool,
    out: &mut [f64],
) -> Result<()> {
    let (layout, rows, p) = (graph.layout(context)?, graph.rows(), graph.nodes());
    let (slots, size) = (layout.slot_count(), if dense { p * p } else { rows.columns.len() });
    let groups = groups(layout, factors, size)?;
    let in_lanes = groups.width == LANES;
    let separators = if in_lanes {
        Separators::tabulated(context, layout)?
    } else {
        Separators::new(context, layout)?
    };
    // The slot of each number of a result; the one past the last holds a zero.
    let mut whole = filled(if in_lanes && dense { size } else { 0 }, slots as u32)?;
    for node in 0..whole.len() / p.max(1) {
        rows.range(node)
            .for_each(|entry| whole[node * p + rows.columns[entry] as usize] = layout.slots[entry]);
    }
    let sources = if dense { &whole } else { &layout.slots };
    with_simd!(simd => groups.run(
        context,
        Outputs { arrays: [out], sizes: [size] },
        || Ok((filled(if in_lanes { 2 * slots + 1 } else { 0 }, splat(simd, 0.0))?, Vec::new(), Vec::new())),
        |(lanes, staging, scratch), context, first, [out]| simd.vectorize(#[inline(always)] || {
            if !in_lanes {
                return one_precision(simd, context, (graph, &separators), (factors, first), dense, out).map(|()| 0);
            }
            let (factor, theta) = lanes.split_at_mut(slots);
            factors.read_lanes(simd, first, factor, staging);
            multiply_out(context, &separators, factor, theta, scratch)?;
            // A model that failed is NaN throughout.
            theta[slots] = factor.first().map_or(theta[slots], |&entry| entry.abs() * 0.0);
            scatter(simd, theta, sources, out);
            Ok(0)
        }),
        |_, _, _, _| Ok(()),
    ))
}

/// Vector number `item` of a stack, which is copied only if it must be.
pub(super) fn vector<'a>(
    stack: &Stack<'a>,
    item: usize,
    copy: &'a mut Vec<f64>,
) -> Result<&'a [f64]> {
    if let Some(values) = stack.as_slice(item) {
        return Ok(values);
    }
    *copy = filled(stack.rows, 0.0)?;
    stack.read(item, copy);
    Ok(copy)
}

#[simd]
fn one_precision<S: Simd>(
    _: S,
    context: Context,
    (graph, separators): (&Graph, &Separators),
    (factors, item): (&Stack, usize),
    dense: bool,
    out: &mut [f64],
) -> Result<()> {
    let (layout, rows, p, mut copy) = (separators.layout, graph.rows(), graph.nodes(), Vec::new());
    let factor = vector(factors, item, &mut copy)?;
    let mut theta = filled(factor.len(), 0.0)?;
    multiply_out(context, separators, factor, &mut theta, &mut Vec::new())?;
    for (position, &node) in layout.order.iter().enumerate() {
        check_every(context, position)?;
        rows.upcoming(&layout.order, position).for_each(|entry| {
            prefetch(&layout.slots, entry);
            prefetch(out, entry);
        });
        let entries = rows.range(node as usize);
        let values = layout.slots[entries.clone()].iter().map(|&slot| theta[slot as usize]);
        if dense {
            let row = &mut out[node as usize * p..][..p];
            row.fill(if factor[0].is_nan() { f64::NAN } else { 0.0 });
            values
                .zip(&rows.columns[entries])
                .for_each(|(value, &column)| row[column as usize] = value);
        } else {
            out[entries].iter_mut().zip(values).for_each(|(entry, value)| *entry = value);
        }
    }
    Ok(())
}

/// The covariances. `known` has their entries by slot, which are then kept exactly, or is empty.
pub fn covariance(
    context: Context,
    graph: &Graph,
    factors: &Stack,
    known: &Stack,
    out: &mut [f64],
) -> Result<()> {
    let (layout, p) = (graph.layout(context)?, graph.nodes());
    let (slots, groups) = (layout.slot_count(), groups(layout, factors, p * p)?);
    require!(
        known.len() == factors.len() && (known.rows == 0 || known.rows == slots),
        "the known entries do not fit the graph"
    );
    let in_lanes = groups.width == LANES;
    let mut positions = filled(p, 0)?;
    layout.order.iter().zip(0..).for_each(|(&node, position)| positions[node as usize] = position);
    let entries = positions.iter().flat_map(|&a| positions.iter().map(move |&b| a * p as u32 + b));
    let sources: Vec<u32> = if in_lanes { entries.collect() } else { Vec::new() };
    with_simd!(simd => groups.run(
        context,
        Outputs { arrays: [out], sizes: [p * p] },
        || Ok((filled(if in_lanes { 2 * slots + p * p + 4 } else { 0 }, splat(simd, 0.0))?, Vec::new())),
        |(lanes, staging), context, first, [out]| {
            if in_lanes {
                let (factor, rest) = lanes.split_at_mut(slots);
                let (given, square) = rest.split_at_mut(known.rows);
                factors.read_lanes(simd, first, factor, staging);
                known.read_lanes(simd, first, given, staging);
                regress_lanes(simd, layout, factor, given, square);
                scatter(simd, square, &sources, out);
            } else {
                let mut copies = (Vec::new(), Vec::new());
                let (factor, given) = (vector(factors, first, &mut copies.0)?, vector(known, first, &mut copies.1)?);
                one_covariance(simd, context, (layout, &positions), factor, given, out)?;
            }
            Ok(0)
        },
        |_, _, _, _| Ok(()),
    ))
}

/// Fills `square`, by positions: U Σ is upper triangular, which gives each row from those above.
#[simd]
fn regress_lanes<S: Simd>(
    simd: S,
    layout: &Elimination,
    factor: &[Lanes<S>],
    known: &[Lanes<S>],
    square: &mut [Lanes<S>],
) {
    let (lower, p) = (layout.lower(), layout.order.len());
    for k in 0..p {
        let (u, columns) = (&factor[lower.range(k)], lower.row(k));
        let (scale, earlier) = (u[u.len() - 1].recip(), &columns[..u.len() - 1]);
        // Four columns at a time. Those past the diagonal are overwritten before they are used.
        for j in (0..if known.is_empty() || earlier.len() < k { k } else { 0 }).step_by(4) {
            let mut sums = [splat(simd, 0.0); 4];
            for (&weight, &column) in u.iter().zip(earlier) {
                let others = &square[column as usize * p + j..][..4];
                for c in 0..4 {
                    sums[c] = (-weight).mul_add(others[c], sums[c]);
                }
            }
            for (entry, sum) in square[k * p + j..][..4].iter_mut().zip(sums) {
                *entry = sum * scale;
            }
        }
        let (above, row) = square.split_at_mut(k * p);
        if known.is_empty() {
            row[k] = scale * scale;
            for (&weight, &column) in u.iter().zip(earlier) {
                row[k] -= weight * scale * row[column as usize];
            }
        } else {
            for (&entry, &column) in known[lower.range(k)].iter().zip(columns) {
                row[column as usize] = entry;
            }
        }
        for j in 0..k {
            above[j * p + k] = row[j];
        }
    }
}

/// As [`regress_lanes`] for one matrix, with the lanes along its rows.
#[simd]
fn one_covariance<S: Simd>(
    simd: S,
    context: Context,
    (layout, positions): (&Elimination, &[u32]),
    factor: &[f64],
    known: &[f64],
    out: &mut [f64],
) -> Result<()> {
    let (lower, p) = (layout.lower(), positions.len());
    // Each row is in its final place from the start, with its columns by position until the end.
    let start = |position: usize| layout.order[position] as usize * p;
    let mut row = filled(p, 0.0)?;
    for k in 0..p {
        if k % 16 == 15 {
            context.check()?;
        }
        let (slots, scale) =
            (lower.range(k).start..layout.diagonal(k), factor[layout.diagonal(k)].recip());
        row[..k].fill(scale * 0.0);
        if known.is_empty() || slots.len() < k {
            for slot in slots.clone() {
                add_multiple(
                    simd,
                    &mut row[..k],
                    -factor[slot] * scale,
                    &out[start(lower.columns[slot] as usize)..],
                );
            }
        }
        row[k] = scale
            * (scale
                - slots.map(|slot| factor[slot] * row[lower.columns[slot] as usize]).sum::<f64>());
        if !known.is_empty() {
            lower.range(k).for_each(|slot| row[lower.columns[slot] as usize] = known[slot]);
        }
        out[start(k)..][..=k].copy_from_slice(&row[..=k]);
        (0..k).for_each(|j| out[start(j) + k] = row[j]);
    }
    if !positions.is_sorted() {
        for (node, out) in out.chunks_exact_mut(p).enumerate() {
            check_every(context, node)?;
            row.copy_from_slice(out);
            out.iter_mut()
                .zip(positions)
                .for_each(|(entry, &position)| *entry = row[position as usize]);
        }
    }
    Ok(())
}
