//! The whole covariance of a model, from its factor U and the entries that lie in the cliques.
//!
//! U Σ is upper triangular, so the row of a variable left of the diagonal is a combination of the
//! rows of its earlier neighbours.

use super::matrices::{Vectors, groups};
use crate::blas::{self, Accum, MatMut, Matrix, add_multiple};
use crate::error::require;
use crate::graph::{Clique, Elimination, Graph, check_every};
use crate::simd::*;
use crate::stack::{Outputs, Stack};
use crate::{Context, Result};

/// The covariances. `known` has their entries by slot, which are kept exactly.
pub fn covariance(
    context: Context,
    graph: &Graph,
    factors: &Stack,
    known: &Stack,
    out: &mut [f64],
) -> Result<()> {
    let (layout, p) = (graph.layout(context)?, graph.nodes());
    let in_lanes = factors.len() >= 3 && p + 10 <= 12 * factors.len().min(LANES);
    let (slots, groups) = (layout.slot_count(), groups(layout, factors, p * p, in_lanes)?);
    require!(
        known.len() == factors.len() && known.rows == slots,
        "the known entries do not fit the graph"
    );
    let plan = in_lanes.then(|| Plan::new(layout));
    with_simd!(simd => groups.map(
        context,
        Outputs { arrays: [out], sizes: [p * p] },
        || Ok((Buffer::zeros(simd, plan.as_ref().map_or(0, |plan| slots + plan.len + 4 * p))?, Vec::new())),
        |(lanes, staging), context, first, [out]| {
            if let Some(plan) = &plan {
                let (factor, rest) = lanes.split_at_mut(slots);
                let (entries, panel) = rest.split_at_mut(plan.len);
                factors.read_lanes(simd, first, factor, staging);
                known.read_lanes(simd, first, &mut entries[..slots], staging);
                plan.extend(simd, layout, factor, entries, panel.as_chunks_mut().0);
                scatter(simd, entries, &plan.places, out);
            } else {
                extend(simd, context, layout, Vectors::of(factors).get(first)?, Vectors::of(known).get(first)?, out)?;
                reorder(context, &layout.order, out)?;
            }
            Ok(())
        },
    ))
}

/// The work on eight small matrices. Each distinct entry is held once, so that all stay in the
/// cache: first those that have slots, then the others as they are found, four columns at a time.
struct Plan {
    /// Where each entry of the result lies.
    places: Vec<u32>,
    /// For each clique, each four columns outside it, and each row of its separator: four places.
    sources: Vec<[u32; 4]>,
    len: usize,
}

impl Plan {
    fn new(layout: &Elimination) -> Self {
        let (p, lower) = (layout.order.len(), layout.lower());
        let at = |a: u32, b: u32| {
            layout.order[a as usize] as usize * p + layout.order[b as usize] as usize
        };
        let (mut places, mut sources, mut len) = (vec![0; p * p], Vec::new(), layout.slot_count());
        for a in 0..p as u32 {
            for (slot, &b) in lower.range(a as usize).zip(lower.row(a as usize)) {
                (places[at(a, b)], places[at(b, a)]) = (slot as u32, slot as u32);
            }
        }
        let mut outside = Vec::new();
        for clique in layout.cliques() {
            let mut members = clique.members.iter().peekable();
            outside.clear();
            outside
                .extend((0..clique.own.start as u32).filter(|b| members.next_if_eq(&b).is_none()));
            for columns in outside.chunks(4) {
                let source = |&a: &u32| {
                    std::array::from_fn(|k| places[at(a, columns[k.min(columns.len() - 1)])])
                };
                sources.extend(clique.separator().iter().map(source));
                for &a in &clique.members[clique.separator().len()..] {
                    for (place, &b) in (len as u32..).zip(columns) {
                        (places[at(a, b)], places[at(b, a)]) = (place, place);
                    }
                    len += 4;
                }
            }
        }
        Self { places, sources, len }
    }

    /// Fills the `entries` that follow the slots. `panel` is room for a clique's rows.
    #[simd]
    fn extend<S: Simd>(
        &self,
        simd: S,
        layout: &Elimination,
        factor: &mut [Lanes<S>],
        entries: &mut [Lanes<S>],
        panel: &mut [[Lanes<S>; 4]],
    ) {
        let (mut sources, mut found) = (self.sources.iter(), layout.slot_count());
        for clique in layout.cliques() {
            let (first, size) = (clique.separator().len(), clique.members.len());
            let rounds = (clique.own.start - first).div_ceil(4);
            for position in clique.own.filter(|_| rounds > 0) {
                factor[layout.diagonal(position)] = factor[layout.diagonal(position)].recip();
            }
            for _ in 0..rounds {
                for (row, places) in panel[..first].iter_mut().zip(&mut sources) {
                    for k in 0..4 {
                        row[k] = entries[places[k] as usize];
                    }
                }
                let mut rows = &factor[clique.slots.clone()];
                for i in first..size {
                    let mut sums = [splat(simd, 0.0); 4];
                    for (&weight, row) in rows[..i].iter().zip(&panel[..i]) {
                        for k in 0..4 {
                            sums[k] = (-weight).mul_add(row[k], sums[k]);
                        }
                    }
                    for sum in &mut sums {
                        *sum *= rows[i];
                    }
                    panel[i] = sums;
                    entries[found..found + 4].copy_from_slice(&sums);
                    (found, rows) = (found + 4, &rows[i + 1..]);
                }
            }
        }
    }
}

/// Fills `out` for one matrix, by positions.
#[simd]
fn extend<S: Simd>(
    simd: S,
    context: Context,
    layout: &Elimination,
    factor: &[f64],
    known: &[f64],
    out: &mut [f64],
) -> Result<()> {
    /// How many rows are mirrored together.
    const STRIP: usize = 32;
    let (lower, p) = (layout.lower(), layout.order.len());
    let (mut mirrored, mut room) = (0, Default::default());
    for clique in layout.cliques() {
        let (separator, start) = (clique.separator(), clique.own.start);
        // The columns from `end` on all lie in the clique.
        let end = start
            - separator
                .iter()
                .rev()
                .zip((0..start).rev())
                .take_while(|(a, b)| **a as usize == *b)
                .count();
        let (above, rows) = out[..clique.own.end * p].split_at_mut(start * p);
        for &member in separator {
            let i = member as usize;
            (mirrored.max(i + 1)..end).for_each(|j| above[i * p + j] = above[j * p + i]);
        }
        if clique.own.len() >= 4 && !separator.is_empty() && end > 0 {
            let target =
                MatMut::from_column_major_slice_with_stride_mut(rows, end, clique.own.len(), p);
            regress_together(context, (layout, &clique), factor, above, target, &mut room)?;
        } else {
            for (k, position) in clique.own.clone().enumerate() {
                let ((earlier, row), u) =
                    (rows.split_at_mut(k * p), &factor[lower.range(position)]);
                let (row, scale) = (&mut row[..end], u[u.len() - 1].recip());
                row.fill(scale * 0.0);
                let count = if separator.is_empty() { 0 } else { u.len() - 1 };
                for (&entry, &member) in u[..count].iter().zip(clique.members) {
                    let i = member as usize;
                    let other =
                        if i < start { &above[i * p..] } else { &earlier[(i - start) * p..] };
                    add_multiple(simd, row, -entry * scale, other);
                }
            }
        }
        for position in clique.own {
            let row = &mut out[position * p..][..p];
            for (&entry, &column) in known[lower.range(position)].iter().zip(lower.row(position)) {
                row[column as usize] = entry;
            }
            if position + 1 == p.min(mirrored + STRIP) {
                mirror_rows(out, mirrored..position + 1, p);
                mirrored = position + 1;
                if mirrored < p {
                    context.check()?;
                }
            }
        }
    }
    Ok(())
}

/// Sets the columns of `target` to the leading parts of a clique's own rows, by one product.
fn regress_together(
    context: Context,
    (layout, clique): (&Elimination, &Clique),
    factor: &[f64],
    above: &[f64],
    target: MatMut<'_, f64>,
    [rows, panel]: &mut [Matrix; 2],
) -> Result<()> {
    let (p, first, end) = (layout.order.len(), clique.separator().len(), target.nrows());
    rows.reshape(clique.members.len(), clique.own.len())?;
    for (k, position) in clique.own.clone().enumerate() {
        rows.column_mut(k)[..=first + k].copy_from_slice(&factor[layout.lower().range(position)]);
    }
    let (mut weights, triangle) = rows.view_mut().split_at_row_mut(first);
    blas::solve_lower(context, triangle.as_ref().transpose(), weights.as_mut().transpose_mut())?;
    panel.reshape(end, first)?;
    for (k, &member) in clique.separator().iter().enumerate() {
        panel.column_mut(k).copy_from_slice(&above[member as usize * p..][..end]);
    }
    blas::multiply(context, (target, Accum::Replace), -1.0, panel.view(), weights.as_ref())
}

/// Turns a matrix by positions into one by nodes, in place.
fn reorder(context: Context, order: &[u32], matrix: &mut [f64]) -> Result<()> {
    if order.is_sorted() {
        return Ok(());
    }
    let (p, mut moved) = (order.len(), 0);
    let mut positions = filled(p, 0)?;
    order.iter().zip(0..).for_each(|(&node, position)| positions[node as usize] = position);
    let (mut done, mut saved, mut line) = (filled(p, false)?, filled(p, 0.0)?, filled(p, 0.0)?);
    for start in 0..p {
        let mut node = start;
        while !std::mem::replace(&mut done[node], true) {
            check_every(context, moved)?;
            if node == start {
                saved.copy_from_slice(&matrix[start * p..][..p]);
            }
            let from = positions[node];
            line.copy_from_slice(if from == start { &saved } else { &matrix[from * p..][..p] });
            for (entry, &at) in matrix[node * p..].iter_mut().zip(&positions) {
                *entry = line[at];
            }
            (node, moved) = (from, moved + 1);
        }
    }
    Ok(())
}
