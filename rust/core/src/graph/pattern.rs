//! Undirected graphs, stored as the pattern of a symmetric sparse matrix.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use super::elimination::Analysis;
use crate::error::require;
use crate::simd::{collected, filled, prefetch, reserve, with_simd};
use crate::{Context, Result};

/// The most entries that a pattern may have, so that its indices fit 32 signed bits.
pub(crate) const MAX_ENTRIES: usize = i32::MAX as usize;
/// Stands for no node.
pub(crate) const NONE: u32 = u32::MAX;

/// Lets a loop over nodes or cliques be interrupted, without asking at every step.
#[inline]
pub(crate) fn check_every(context: Context, step: usize) -> Result<()> {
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

    /// For a loop that takes rows in some `order`: has it `fetch` the entries of one that comes
    /// soon. In a shuffled graph each row would otherwise be a wait for memory.
    #[inline(always)]
    pub(crate) fn upcoming(self, order: &[u32], position: usize, fetch: impl Fn(usize)) {
        if let Some(&distant) = order.get(position + 40) {
            prefetch(self.starts, distant as usize);
            let Range { start, end } = self.range(order[position + 24] as usize);
            let mut entry = start;
            while entry < end.min(start + 128) {
                fetch(entry);
                entry += 8;
            }
            fetch(end.wrapping_sub(1));
        }
    }

    /// Whether `other` has the same entries.
    pub(crate) fn is(self, other: Self) -> bool {
        let same = |a: &[u32], b: &[u32]| std::ptr::eq(a, b) || a == b;
        same(self.starts, other.starts) && same(self.columns, other.columns)
    }

    /// Fails unless the indices are in range and in order.
    pub(crate) fn check(self, name: &str) -> Result<()> {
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
}

/// The value in `cell`, which `build` makes if it is not there yet.
pub(crate) fn cached<T>(cell: &OnceLock<T>, build: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => build().map(|value| cell.get_or_init(|| value)),
    }
}

/// A copy whose failed allocation is an error.
pub fn copied<T: Copy + Default>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = filled(values.len(), T::default())?;
    copy.copy_from_slice(values);
    Ok(copy)
}

/// Indices in 32 bits, where any that does not fit is out of range. If they are the `likely` ones,
/// they need no copy.
pub fn narrowed<'a>(wide: &[i64], likely: &'a [u32]) -> Result<Cow<'a, [u32]>> {
    with_simd!(_ => {
        let difference = |bits, (&a, &b): (&i64, &u32)| bits | (a ^ i64::from(b));
        if wide.len() == likely.len() && wide.iter().zip(likely).fold(0, difference) == 0 {
            return Ok(likely.into());
        }
        let mut narrow = filled(wide.len(), 0)?;
        narrow.iter_mut().zip(wide).for_each(|(to, &from)| *to = from.try_into().unwrap_or(NONE));
        Ok(narrow.into())
    })
}

/// Turns the lengths of rows, followed by a spare place, into their starts. Returns the total.
pub(crate) fn accumulate(lengths: &mut [u32]) -> Result<usize> {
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
    /// The width, if the graph was built as a band.
    pub(crate) band: Option<usize>,
    pub(crate) analysis: OnceLock<Analysis>,
    pub(crate) embedding: OnceLock<super::Elimination>,
}

impl Graph {
    pub(crate) fn new(starts: Vec<u32>, columns: Vec<u32>) -> Self {
        Self { starts, columns, band: None, analysis: OnceLock::new(), embedding: OnceLock::new() }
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
        let (mut blocked, mut wanted) =
            (filled(self.nodes(), false)?, filled(self.nodes(), false)?);
        given.iter().for_each(|&node| blocked[node as usize] = true);
        b.iter().for_each(|&node| wanted[node as usize] = true);
        // Once `b` is reached nothing more is open, which ends the search.
        let mut reached = a.iter().any(|&node| wanted[node as usize]);
        self.search(a, &mut filled(self.nodes(), NONE)?, |node| {
            reached |= wanted[node as usize];
            !reached && !blocked[node as usize]
        })?;
        Ok(!reached)
    }

    /// Visits, breadth first, the `open` nodes that `sources` reach and that are new to
    /// `came_from`, where it records each one's predecessor. A source is its own.
    pub(crate) fn search(
        &self,
        sources: &[u32],
        came_from: &mut [u32],
        mut open: impl FnMut(u32) -> bool,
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
