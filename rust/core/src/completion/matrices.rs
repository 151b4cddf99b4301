//! The precision of models that are held as factors. See [`Completions`].
//!
//! [`Completions`]: super::Completions

use super::cholesky::cholesky;
use super::fronts::Separators;
use crate::blas::Structure::{Rectangular, TriangularUpper};
use crate::blas::tiles::triangle;
use crate::blas::{self, Accum, Matrix};
use crate::error::require;
use crate::graph::{Elimination, Graph, Rows, check_every};
use crate::simd::number::Number;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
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
            let (left, right) =
                ((rows.view(), Rectangular), (rows.view().transpose(), Rectangular));
            let target = (product.view_mut(), TriangularUpper);
            blas::product(context, target, Accum::Replace, 1.0, left, right)?;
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
pub(super) fn groups(
    layout: &Elimination,
    factors: &Stack,
    size: usize,
    in_lanes: bool,
) -> Result<Groups> {
    require!(factors.rows == layout.slot_count(), "the factors do not fit the graph");
    let cost = size + layout.slot_count() * (layout.largest_clique() + 16) / 16 + 1;
    Ok(Groups::new(factors.len(), if in_lanes { LANES } else { 1 }, cost))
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
    let in_lanes = factors.len() >= 3 && p <= 16 * factors.len().min(LANES);
    let groups = groups(layout, factors, size, in_lanes)?;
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
    with_simd!(simd => groups.map(
        context,
        Outputs { arrays: [out], sizes: [size] },
        || Ok((filled(if in_lanes { 2 * slots + 1 } else { 0 }, splat(simd, 0.0))?, Vec::new(), Vec::new())),
        |(lanes, staging, scratch), context, first, [out]| simd.vectorize(#[inline(always)] || {
            if !in_lanes {
                return one_precision(simd, context, (graph, &separators), Vectors::of(factors).get(first)?, dense, out);
            }
            let (factor, theta) = lanes.split_at_mut(slots);
            factors.read_lanes(simd, first, factor, staging);
            multiply_out(context, &separators, factor, theta, scratch)?;
            // A model that failed is NaN throughout.
            theta[slots] = factor.first().map_or(theta[slots], |&entry| entry.abs() * 0.0);
            scatter(simd, theta, sources, out);
            Ok(())
        }),
    ))
}

/// The vectors of a stack as slices, each copied only if it must be and is not the last one again.
pub(crate) struct Vectors<'a> {
    stack: &'a Stack<'a>,
    /// Where the present one starts in memory, and the vector if it can be used in place.
    present: Option<(usize, Option<&'a [f64]>)>,
    copy: Vec<f64>,
}

impl<'a> Vectors<'a> {
    pub fn of(stack: &'a Stack<'a>) -> Self {
        Self { stack, present: None, copy: Vec::new() }
    }

    #[inline(always)]
    pub fn get(&mut self, item: usize) -> Result<&[f64]> {
        let start = self.stack.start_of(item);
        if self.present.is_none_or(|(present, _)| present != start) {
            let slice = self.stack.as_slice(item);
            if slice.is_none() {
                if self.copy.is_empty() {
                    self.copy = filled(self.stack.rows, 0.0)?;
                }
                self.stack.read(item, &mut self.copy);
            }
            self.present = Some((start, slice));
        }
        Ok(self.present.and_then(|(_, slice)| slice).unwrap_or(&self.copy))
    }
}

#[simd]
fn one_precision<S: Simd>(
    _: S,
    context: Context,
    (graph, separators): (&Graph, &Separators),
    factor: &[f64],
    dense: bool,
    out: &mut [f64],
) -> Result<()> {
    let (slots, mut theta) = (&separators.layout.slots, zeros(factor.len())?);
    multiply_out(context, separators, factor, &mut theta, &mut Vec::new())?;
    if dense {
        return spread(context, graph.rows(), |entry, _, _| theta[slots[entry] as usize], out);
    }
    let (rows, order) = (graph.rows(), &separators.layout.order);
    for (position, &node) in order.iter().enumerate() {
        check_every(context, position)?;
        rows.upcoming(order, position, |entry| {
            prefetch(slots, entry);
            prefetch(out, entry);
        });
        let entries = rows.range(node as usize);
        let values = slots[entries.clone()].iter().map(|&slot| theta[slot as usize]);
        out[entries].iter_mut().zip(values).for_each(|(entry, value)| *entry = value);
    }
    Ok(())
}

/// Fills a square matrix with `value(entry, row, column)` at the entries of `rows`, and zeros. A
/// model that failed is NaN throughout.
#[inline(always)]
fn spread(
    context: Context,
    rows: Rows,
    value: impl Fn(usize, usize, usize) -> f64,
    out: &mut [f64],
) -> Result<()> {
    let p = rows.count();
    let blank = if p > 0 && value(0, 0, 0).is_nan() { f64::NAN } else { 0.0 };
    for row in 0..p {
        check_every(context, row)?;
        let line = &mut out[row * p..][..p];
        line.fill(blank);
        for (entry, &column) in rows.range(row).zip(rows.row(row)) {
            line[column as usize] = value(entry, row, column as usize);
        }
    }
    Ok(())
}

/// The whole precisions that have these `entries` on the graph, or their `partial` correlations.
pub fn whole_precision(
    context: Context,
    graph: &Graph,
    entries: &Stack,
    partial: bool,
    out: &mut [f64],
) -> Result<()> {
    let (rows, p) = (graph.rows(), graph.nodes());
    require!(entries.rows == rows.columns.len(), "the precision does not fit the graph");
    let diagonal = collected((0..p).filter_map(|node| rows.find(node, node as u32)))?;
    let groups = Groups::new(entries.len(), 1, p * p / 4 + entries.rows + 1);
    let outputs = Outputs { arrays: [out], sizes: [p * p] };
    let init = || Ok((Vectors::of(entries), filled(p, 0.0)?));
    groups.map(context, outputs, init, |(entries, scales), context, item, [out]| {
        let values = entries.get(item)?;
        if !partial {
            return spread(context, rows, |entry, _, _| values[entry], out);
        }
        scales.iter_mut().zip(&diagonal).for_each(|(scale, &at)| *scale = values[at].sqrt());
        let correlation = |entry: usize, row: usize, column: usize| match row == column {
            true => 1.0 + 0.0 * scales[row],
            false => (0.0 - values[entry] / (scales[row] * scales[column])).clamp(-1.0, 1.0),
        };
        spread(context, rows, correlation, out)
    })
}
