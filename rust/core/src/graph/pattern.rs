//! Undirected graphs, stored as the pattern of a symmetric sparse matrix.

use std::ops::Range;
use std::sync::OnceLock;

use super::elimination::Analysis;
use crate::error::require;
use crate::simd::{collected, filled, prefetch, reserve};
use crate::{Context, Result};

/// The most entries that a pattern may have, so that its indices fit 32 signed bits.
pub(super) const MAX_ENTRIES: usize = i32::MAX as usize;
/// Stands for no node.
pub(super) const NONE: u32 = u32::MAX;

/// Lets a loop over nodes or cliques be interrupted, without asking at every step.
#[inline]
pub(super) fn check_every(context: Context, step: usize) -> Result<()> {
    if step % 128 == 127 { context.check() } else { Ok(()) }
}

/// The pattern of a square matrix in compressed rows, each with ascending columns.
#[derive(Debug, Clone, Copy)]
pub struct Rows<'a> {
    /// Where each row starts in `columns`, and where the last ends.
    pub starts: &'a [u32],
    /// The column of each entry.
    pub columns: &'a [u32],
}

impl<'a> Rows<'a> {
    /// The number of rows.
    #[inline]
    pub fn count(self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// The numbers of a row's entries.
    #[inline(always)]
    pub fn range(self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    /// The columns of a row's entries.
    #[inline(always)]
    pub fn row(self, row: usize) -> &'a [u32] {
        &self.columns[self.range(row)]
    }

    /// The number of an entry, if it is stored.
    pub fn find(self, row: usize, column: u32) -> Option<usize> {
        Some(self.starts[row] as usize + self.row(row).binary_search(&column).ok()?)
    }

    /// For a loop that takes rows in some `order`: the entries of one that comes soon, to be
    /// fetched meanwhile. In a shuffled graph each row would otherwise be a wait for memory.
    #[inline(always)]
    pub(super) fn upcoming(self, order: &[u32], position: usize) -> impl Iterator<Item = usize> {
        let entries = order.get(position + 16).map_or(0..0, |&distant| {
            prefetch(self.starts, distant as usize);
            self.range(order[position + 8] as usize)
        });
        entries.clone().step_by(8).take(16).chain(entries.last())
    }

    /// Fails unless the indices are in range and in order.
    pub(super) fn check(self, name: &str) -> Result<()> {
        let ordered = |row: &[u32]| {
            row.iter().zip(row.iter().skip(1)).fold(true, |all, (a, b)| all & (a < b))
                && row.last().is_none_or(|&last| (last as usize) < self.count())
        };
        require!(
            self.starts.first() == Some(&0)
                && self.starts.is_sorted()
                && self.starts[self.count()] as usize == self.columns.len()
                && (0..self.count()).all(|row| ordered(self.row(row))),
            "{name} is not a valid sparse matrix: its indices are out of range or out of order"
        );
        Ok(())
    }

    /// Whether this is a symmetric pattern that holds the whole diagonal.
    fn is_closed(self, context: Context) -> Result<bool> {
        let mut unmatched = copied(self.starts)?;
        for row in 0..self.count() {
            check_every(context, row)?;
            // The rows above have matched all that lies left of the diagonal.
            let rest = self.columns.get(unmatched[row] as usize..self.range(row).end);
            let Some((&first, later)) = rest.and_then(<[u32]>::split_first) else {
                return Ok(false);
            };
            let mut matched = first == row as u32;
            for &column in later {
                let next = &mut unmatched[column as usize];
                matched &= self.columns.get(*next as usize) == Some(&(row as u32));
                *next += 1;
            }
            if !matched {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The value in `cell`, which `build` makes if it is not there yet.
pub(super) fn cached<T>(cell: &OnceLock<T>, build: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => build().map(|value| cell.get_or_init(|| value)),
    }
}

/// A copy whose failed allocation is an error.
pub(super) fn copied<T: Copy + Default>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = filled(values.len(), T::default())?;
    copy.copy_from_slice(values);
    Ok(copy)
}

/// Turns the lengths of rows, followed by a spare place, into their starts. Returns the total.
pub(super) fn accumulate(lengths: &mut [u32]) -> Result<usize> {
    let mut total = 0;
    for length in lengths {
        total += std::mem::replace(length, total as u32) as usize;
        require!(total <= MAX_ENTRIES, "a graph may have at most {} edges", MAX_ENTRIES / 2);
    }
    Ok(total)
}

/// An undirected graph without loops. It analyses itself once, when that is first needed.
#[derive(Debug)]
pub struct Graph {
    starts: Vec<u32>,
    columns: Vec<u32>,
    pub(super) analysis: OnceLock<Analysis>,
    pub(super) embedding: OnceLock<super::Elimination>,
}

impl Graph {
    pub(super) fn new(starts: Vec<u32>, columns: Vec<u32>) -> Self {
        Self { starts, columns, analysis: OnceLock::new(), embedding: OnceLock::new() }
    }

    /// The graph with these edges, in either direction. Repeats and loops are dropped.
    pub fn from_edges(context: Context, nodes: usize, edges: &[[u32; 2]]) -> Result<Self> {
        require!(
            nodes.saturating_add(2 * edges.len()) <= MAX_ENTRIES,
            "a graph's nodes and twice its edges may number at most {MAX_ENTRIES}"
        );
        let mut starts = filled(nodes + 1, 1)?;
        starts[nodes] = 0;
        for &node in edges.as_flattened() {
            require!((node as usize) < nodes, "an edge has node {node}, of only {nodes} nodes");
            starts[node as usize] += 1;
        }
        let mut columns = filled(accumulate(&mut starts)?, 0)?;
        let mut next = copied(&starts)?;
        for (step, edges) in edges.chunks(1024).enumerate() {
            check_every(context, step)?;
            for &[a, b] in edges {
                for (row, column) in [(a, b), (b, a)] {
                    columns[next[row as usize] as usize] = column;
                    next[row as usize] += 1;
                }
            }
        }
        let mut kept = 0;
        for node in 0..nodes {
            check_every(context, node)?;
            let row = starts[node] as usize..starts[node + 1] as usize;
            columns[row.end - 1] = node as u32;
            columns[row.clone()].sort_unstable();
            starts[node] = kept as u32;
            let mut previous = NONE;
            for at in row {
                columns[kept] = columns[at];
                kept += usize::from(columns[at] != previous);
                previous = columns[at];
            }
        }
        starts[nodes] = kept as u32;
        columns.truncate(kept);
        Ok(Self::new(starts, columns))
    }

    /// The graph of a matrix that stores every edge in both directions, or every edge in one.
    pub fn from_rows(context: Context, name: &str, rows: Rows) -> Result<Self> {
        rows.check(name)?;
        if rows.is_closed(context)? {
            return Ok(Self::new(copied(rows.starts)?, copied(rows.columns)?));
        }
        let (graph, stored) = Self::mirroring(context, rows)?;
        if stored != graph.edge_count() && stored != 2 * graph.edge_count() {
            for row in 0..rows.count() {
                for &column in rows.row(row) {
                    require!(
                        rows.find(column as usize, row as u32).is_some(),
                        "{name} has an asymmetric pattern: it holds entry ({row}, {column}) but \
                         not entry ({column}, {row}); give both triangles in full, or only one"
                    );
                }
            }
        }
        Ok(graph)
    }

    /// The union of `rows`, their transpose and the diagonal, and their count off the diagonal.
    fn mirroring(context: Context, rows: Rows) -> Result<(Self, usize)> {
        let nodes = rows.count();
        let mut starts = filled(nodes + 1, 0u32)?;
        for row in 0..nodes {
            starts[row] += rows.row(row).len() as u32 + 1;
            rows.row(row).iter().for_each(|&column| starts[column as usize] += 1);
        }
        let mut columns = filled(accumulate(&mut starts)?, 0)?;
        // Each row's share of the transpose goes to the end of its space, to be merged forwards.
        let mut next = copied(&starts)?;
        (0..nodes).for_each(|row| next[row] += rows.row(row).len() as u32 + 1);
        for row in 0..nodes {
            check_every(context, row)?;
            for &column in rows.row(row) {
                columns[next[column as usize] as usize] = row as u32;
                next[column as usize] += 1;
            }
        }
        let (mut kept, mut stored) = (0, 0);
        for row in 0..nodes {
            check_every(context, row)?;
            let (own, end) = (rows.row(row), starts[row + 1] as usize);
            let (mut at_own, mut at) = (0, starts[row] as usize + own.len() + 1);
            let mut diagonal = row as u32;
            starts[row] = kept as u32;
            loop {
                let a = own.get(at_own).copied().unwrap_or(NONE);
                let b = if at < end { columns[at] } else { NONE };
                let least = a.min(b).min(diagonal);
                if least == NONE {
                    break;
                }
                columns[kept] = least;
                kept += 1;
                stored += usize::from(a == least && a != row as u32);
                at_own += usize::from(a == least);
                at += usize::from(b == least);
                diagonal = if diagonal == least { NONE } else { diagonal };
            }
        }
        starts[nodes] = kept as u32;
        columns.truncate(kept);
        Ok((Self::new(starts, columns), stored))
    }

    /// The graph that joins each node to the `width` nodes on either side of it.
    pub fn banded(nodes: usize, width: usize) -> Result<Self> {
        let width = width.min(nodes.saturating_sub(1));
        require!(
            nodes <= MAX_ENTRIES
                && nodes + width * (2 * nodes - width).saturating_sub(1) <= MAX_ENTRIES,
            "a graph's nodes and twice its edges may number at most {MAX_ENTRIES}"
        );
        let span = |node: usize| node.saturating_sub(width)..nodes.min(node + width + 1);
        let mut starts = filled(nodes + 1, 0)?;
        (0..nodes).for_each(|node| starts[node] = span(node).len() as u32);
        let mut columns = filled(accumulate(&mut starts)?, 0)?;
        for node in 0..nodes {
            let row = columns[starts[node] as usize..].iter_mut();
            row.zip(span(node)).for_each(|(column, other)| *column = other as u32);
        }
        Ok(Self::new(starts, columns))
    }

    /// The pattern of a symmetric matrix on this graph: each node's neighbours and itself.
    #[inline(always)]
    pub fn rows(&self) -> Rows<'_> {
        Rows { starts: &self.starts, columns: &self.columns }
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.rows().count()
    }

    /// The number of edges.
    pub fn edge_count(&self) -> usize {
        (self.columns.len() - self.nodes()) / 2
    }

    /// Each edge once, with its smaller node first, in ascending order.
    pub fn edges(&self) -> impl Iterator<Item = [u32; 2]> {
        (0..self.nodes() as u32).flat_map(|node| {
            let later = self.rows().row(node as usize).iter().filter(move |&&other| other > node);
            later.map(move |&other| [node, other])
        })
    }

    /// Whether every path from a node of `a` to a node of `b` meets `given`.
    pub fn separates(&self, a: &[u32], b: &[u32], given: &[u32]) -> Result<bool> {
        let all = || a.iter().chain(b).chain(given);
        require!(all().all(|&node| (node as usize) < self.nodes()), "a node is out of range");
        let mut blocked = filled(self.nodes(), false)?;
        given.iter().for_each(|&node| blocked[node as usize] = true);
        let mut came_from = filled(self.nodes(), NONE)?;
        self.search(a, &mut came_from, |node| !blocked[node as usize])?;
        Ok(b.iter().all(|&node| came_from[node as usize] == NONE))
    }

    /// Visits, breadth first, the `open` nodes that `sources` reach and that are new to
    /// `came_from`, where it records each one's predecessor. A source is its own.
    pub(super) fn search(
        &self,
        sources: &[u32],
        came_from: &mut [u32],
        open: impl Fn(u32) -> bool,
    ) -> Result<Vec<u32>> {
        let mut visited = collected(sources.iter().copied())?;
        sources.iter().for_each(|&node| came_from[node as usize] = node);
        let mut done = 0;
        while let Some(&node) = visited.get(done) {
            for &next in self.rows().row(node as usize) {
                if came_from[next as usize] == NONE && open(next) {
                    came_from[next as usize] = node;
                    reserve(&mut visited, 1)?;
                    visited.push(next);
                }
            }
            done += 1;
        }
        Ok(visited)
    }
}
