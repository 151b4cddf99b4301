//! From the entries that a user gives to a matrix stored by slots, with every check on the way.

use super::pattern::{cached, check_every};
use super::{Elimination, Graph, Rows};
use crate::array::Stack;
use crate::dense::blas::dot;
use crate::dense::{Flags, Number};
use crate::error::require;
use crate::simd::{filled, prefetch, with_simd};
use crate::{Context, Fault, Result};

/// Copies the entries of matrix number `item` that lie on `rows`.
pub(super) fn pick(stack: &Stack, item: usize, rows: Rows) -> Result<Vec<f64>> {
    let (mut picked, mut line) = (filled(rows.columns.len(), 0.0)?, filled(stack.columns, 0.0)?);
    for row in 0..rows.count() {
        let (columns, out) = (rows.row(row), &mut picked[rows.range(row)]);
        let (first, last) = (columns[0] as usize, columns[columns.len() - 1] as usize);
        if last - first > 32 * columns.len() {
            out.iter_mut()
                .zip(columns)
                .for_each(|(entry, &column)| *entry = stack.entry(item, row, column as usize));
        } else {
            stack.read_row(item, row, first, &mut line[first..=last]);
            out.iter_mut().zip(columns).for_each(|(entry, &column)| *entry = line[column as usize]);
        }
    }
    Ok(picked)
}

/// The mean product of two `variables`, each a run of `n` numbers, at every entry of `graph`.
pub fn mean_products(
    context: Context,
    graph: &Graph,
    (variables, n): (&[f64], usize),
    out: &mut [f64],
) -> Result<()> {
    require!(variables.len() == graph.nodes() * n, "the data do not fit the graph");
    let (rows, variable) = (graph.rows(), |node: usize| &variables[node * n..][..n]);
    let step = (1 << 20) / (n + 1) + 1;
    context.for_each(out.chunks_mut(step).enumerate(), |(chunk, out)| {
        let mut row = rows.starts.partition_point(|&start| start as usize <= chunk * step) - 1;
        with_simd!(simd => for (mean, entry) in out.iter_mut().zip(chunk * step..) {
            row += usize::from(entry == rows.range(row).end);
            *mean = dot(simd, variable(row), variable(rows.columns[entry] as usize)) / n as f64;
        });
        Ok(())
    })
}

/// Places the known entries of matrices on one graph.
#[derive(Clone, Copy)]
pub(super) struct Placement<'a> {
    pub graph: &'a Graph,
    pub layout: &'a Elimination,
    /// How far an entry may be from its mirror image, on unit diagonal.
    pub asymmetry: f64,
}

impl<'a> Placement<'a> {
    /// For each slot, its two entries of the graph. A slot that is not on the graph has entry 0.
    pub fn sources(self, context: Context) -> Result<&'a [[u32; 2]]> {
        let Self { graph, layout, .. } = self;
        let build = || {
            let mut sources = filled(layout.slot_count(), [0; 2])?;
            for (position, &node) in layout.order.iter().enumerate() {
                check_every(context, position)?;
                graph
                    .rows()
                    .upcoming(&layout.order, position)
                    .for_each(|entry| prefetch(&layout.slots, entry));
                let diagonal = layout.diagonal(position);
                for entry in graph.rows().range(node as usize) {
                    let slot = layout.slots[entry] as usize;
                    sources[slot][usize::from(slot > diagonal)] = entry as u32;
                }
                sources[diagonal][1] = sources[diagonal][0];
            }
            Ok(sources)
        };
        cached(&layout.sources, build).map(Vec::as_slice)
    }

    /// Sets each slot to the mean of its two `sources` among `values`. Flags matrices that are not
    /// finite or not symmetric. `scales` is room for a number for each node.
    #[inline(always)]
    pub fn place<N: Number>(
        self,
        sources: &[[u32; 2]],
        values: &[N],
        known: &mut [N],
        scales: &mut [N],
    ) -> Flags {
        let Some(zero) = values.first().map(|value| value.constant(0.0)) else { return 0 };
        let (mut differences, mut others) = (zero, zero);
        let (order, lower) = (&self.layout.order, self.layout.lower());
        // Within the cache, or across lanes, one run over all the slots is quicker than one a row.
        let runs = if N::WIDTH == 1 && values.len() > 1 << 17 { order.len() } else { 1 };
        for position in 0..runs {
            self.graph
                .rows()
                .upcoming(&order[..runs], position)
                .for_each(|entry| prefetch(values, entry));
            let slots = if runs == 1 { 0..known.len() } else { lower.range(position) };
            for (entry, &[below, above]) in known[slots.clone()].iter_mut().zip(&sources[slots]) {
                *entry = values[below as usize];
                (differences, others) =
                    (others, differences + (*entry - values[above as usize]).magnitude());
            }
        }
        if (zero + f64::from_bits(1)).not_above(differences + others) == 0 {
            return 0;
        }
        let mut flags = 0;
        for position in 0..lower.count() {
            scales[position] = known[self.layout.diagonal(position)].magnitude().root();
            let scale = scales[position] * self.asymmetry;
            for (slot, &column) in lower.range(position).zip(lower.row(position)) {
                let difference = values[sources[slot][1] as usize] - known[slot];
                flags |= (scale * scales[column as usize] + f64::MIN_POSITIVE)
                    .not_above(difference.magnitude());
                known[slot] = known[slot] + difference * 0.5;
            }
        }
        flags
    }

    /// As [`Placement::place`], for a matrix with its own pattern, of which one triangle will do.
    /// Tells whether every entry of the graph was stored, finite and symmetric.
    pub fn place_stored(
        self,
        context: Context,
        stored: Rows,
        values: &[f64],
        known: &mut [f64],
    ) -> Result<bool> {
        let (rows, layout) = (self.graph.rows(), self.layout);
        known.fill(f64::NAN);
        let scale = |node: u32| {
            stored.find(node as usize, node).map_or(f64::NAN, |entry| values[entry].abs().sqrt())
        };
        let needed = self.graph.nodes() + self.graph.edge_count();
        // With no entry to spare, one that is stored twice shows as another that is missing.
        let (once, mut sound) = (values.len() == needed, true);
        for (position, &node) in layout.order.iter().enumerate() {
            check_every(context, position)?;
            rows.upcoming(&layout.order, position).for_each(|entry| {
                prefetch(rows.columns, entry);
                prefetch(&layout.slots, entry);
            });
            stored.upcoming(&layout.order, position).for_each(|entry| {
                prefetch(stored.columns, entry);
                prefetch(values, entry);
            });
            let (wanted, given) = (rows.row(node as usize), stored.row(node as usize));
            let slots = &layout.slots[rows.range(node as usize)];
            let values = &values[stored.range(node as usize)];
            let mut put = |slot: u32, value: f64, column: u32| {
                let entry = &mut known[slot as usize];
                if once {
                    *entry = value;
                } else if entry.is_nan() {
                    (*entry, sound) = (value, sound & value.is_finite());
                } else if *entry != value {
                    sound &= (value - *entry).abs() <= self.asymmetry * scale(node) * scale(column);
                    *entry += (value - *entry) * 0.5;
                }
            };
            let offset = if wanted.first() == given.first() {
                0
            } else {
                wanted.len().saturating_sub(given.len())
            };
            if wanted[offset..].starts_with(given) {
                for ((&slot, &value), &column) in slots[offset..].iter().zip(values).zip(given) {
                    put(slot, value, column);
                }
            } else {
                let (mut at_wanted, mut at_given) = (0, 0);
                while let (Some(&a), Some(&b)) = (wanted.get(at_wanted), given.get(at_given)) {
                    if a == b {
                        put(slots[at_wanted], values[at_given], a);
                    }
                    at_wanted += usize::from(a <= b);
                    at_given += usize::from(b <= a);
                }
            }
        }
        Ok(sound && known.iter().filter(|entry| entry.is_finite()).count() == needed)
    }

    /// What is wrong with a matrix that could not be placed.
    pub fn diagnose(self, stored: Rows, values: &[f64]) -> Fault {
        let entry = |row: usize, column: usize| Some(values[stored.find(row, column as u32)?]);
        let diagonal = (0..self.graph.nodes()).map(|node| (node, node));
        let edges = self.graph.edges().map(|[row, column]| (row as usize, column as usize));
        for (row, column) in diagonal.chain(edges) {
            let (upper, lower) = match (entry(row, column), entry(column, row)) {
                (Some(upper), Some(lower)) => (upper, lower),
                (Some(only), None) | (None, Some(only)) => (only, only),
                (None, None) => (f64::NAN, f64::NAN),
            };
            for (value, row, column) in [(upper, row, column), (lower, column, row)] {
                if value.is_nan() {
                    return Fault::Unknown { row, column };
                } else if value.is_infinite() {
                    return Fault::NotFinite { row, column, value };
                }
            }
            let scale = |node| entry(node, node).map_or(0.0, |variance| variance.abs().sqrt());
            if upper != lower
                && (upper - lower).abs() >= self.asymmetry * scale(row) * scale(column)
            {
                return Fault::Asymmetric { row, column, upper, lower };
            }
        }
        Fault::Overflow
    }
}
