//! Chordality, cliques and the layout of a triangular factor, by maximum cardinality search
//! (Tarjan and Yannakakis 1984; Blair and Peyton 1993).

use std::ops::Range;
use std::sync::OnceLock;

use super::masks::Masks;
use super::pattern::{Graph, NONE, Rows, accumulate, cached, check_every, copied};

use crate::simd::{collected, filled, prefetch};
use crate::{Context, Result};

/// A chordal graph in an order in which each node's earlier neighbours form a clique.
///
/// A node's place in that order is its *position*. The lower triangle of a matrix on the graph is
/// stored row after row, by position, and the number of an entry there is its *slot*.
#[derive(Debug)]
pub struct Elimination {
    /// The node at each position. Read backwards, it is a perfect elimination order.
    pub order: Vec<u32>,
    /// The slot of each entry of the graph's [`Graph::rows`].
    pub slots: Vec<u32>,
    starts: Vec<u32>,
    columns: Vec<u32>,
    /// The first position that each maximal clique adds, and then the number of nodes.
    firsts: Vec<u32>,
    largest_clique: usize,
    pub(crate) masks: OnceLock<Masks>,
    /// For each slot, the graph's two entries that share it.
    pub(crate) sources: OnceLock<Vec<[u32; 2]>>,
}

/// A maximal clique: a separator that earlier cliques hold, then the positions that it adds.
#[derive(Debug, Clone)]
pub struct Clique<'a> {
    /// Its positions, ascending.
    pub members: &'a [u32],
    /// The positions that it adds, which end `members`.
    pub own: Range<usize>,
    /// The slots of their rows, which are the last rows of the clique's packed lower triangle.
    pub slots: Range<usize>,
}

impl<'a> Clique<'a> {
    /// The members that earlier cliques hold.
    #[inline(always)]
    pub fn separator(&self) -> &'a [u32] {
        &self.members[..self.members.len() - self.own.len()]
    }
}

/// What the search finds.
#[derive(Debug)]
pub(crate) enum Analysis {
    Chordal(Elimination),
    /// The order of the search, up to the first node whose earlier neighbours are no clique.
    Broken(Vec<u32>),
}

impl Elimination {
    fn new(order: Vec<u32>, slots: Vec<u32>, starts: Vec<u32>, columns: Vec<u32>) -> Result<Self> {
        let (nodes, size) =
            (order.len() as u32, |k: u32| starts[k as usize + 1] - starts[k as usize]);
        // A row that is longer than the one before only extends that one's clique.
        let is_first = |&k: &u32| k == 0 || size(k) <= size(k - 1);
        let firsts = collected((0..nodes).filter(is_first).chain([nodes]))?;
        let largest_clique = (0..nodes).map(size).max().unwrap_or(0) as usize;
        let (masks, sources) = Default::default();
        Ok(Self { order, slots, starts, columns, firsts, largest_clique, masks, sources })
    }

    /// Each position's earlier neighbours and itself, as positions.
    #[inline(always)]
    pub fn lower(&self) -> Rows<'_> {
        Rows { starts: &self.starts, columns: &self.columns }
    }

    /// The number of slots.
    #[inline(always)]
    pub fn slot_count(&self) -> usize {
        self.columns.len()
    }

    /// The slot of a position's diagonal entry.
    #[inline(always)]
    pub fn diagonal(&self, position: usize) -> usize {
        self.starts[position + 1] as usize - 1
    }

    /// The number of maximal cliques.
    #[inline(always)]
    pub fn clique_count(&self) -> usize {
        self.firsts.len() - 1
    }

    /// The size of the largest clique.
    pub fn largest_clique(&self) -> usize {
        self.largest_clique
    }

    /// A maximal clique. Their order has the running intersection property.
    #[inline(always)]
    pub fn clique(&self, number: usize) -> Clique<'_> {
        let own = self.firsts[number] as usize..self.firsts[number + 1] as usize;
        let slots = self.starts[own.start] as usize..self.starts[own.end] as usize;
        Clique { members: self.lower().row(own.end - 1), own, slots }
    }

    /// The maximal cliques, in order.
    #[inline(always)]
    pub fn cliques(&self) -> impl DoubleEndedIterator<Item = Clique<'_>> {
        (0..self.clique_count()).map(
            #[inline(always)]
            |number| self.clique(number),
        )
    }

    /// The earlier clique that holds a clique's separator, unless that is empty.
    pub fn parent(&self, number: usize) -> Option<usize> {
        let last = *self.clique(number).separator().last()?;
        Some(self.firsts.partition_point(|&first| first <= last) - 1)
    }

    /// The nodes at some positions, ascending.
    pub fn nodes_at(&self, positions: &[u32]) -> Vec<u32> {
        let mut nodes: Vec<u32> = positions.iter().map(|&at| self.order[at as usize]).collect();
        nodes.sort_unstable();
        nodes
    }
}

impl Graph {
    pub(crate) fn analysis(&self, context: Context) -> Result<&Analysis> {
        cached(&self.analysis, || match self.band {
            Some(width) => analyse_band(self.rows(), width),
            None => analyse(context, self.rows()),
        })
    }

    /// The graph's order and cliques, if it is chordal.
    pub fn elimination(&self, context: Context) -> Result<Option<&Elimination>> {
        Ok(match self.analysis(context)? {
            Analysis::Chordal(elimination) => Some(elimination),
            Analysis::Broken(_) => None,
        })
    }
}

/// Up to this many nodes, their data stay in the cache in whatever order they are taken.
const CACHED_NODES: usize = 1 << 16;

/// What the search knows of a node, together so that a visit touches one cache line.
#[derive(Clone, Copy)]
struct Visit {
    position: u32,
    /// How many earlier neighbours it has.
    weight: u32,
    /// The position of the last of them.
    parent: u32,
    /// Where its row starts.
    start: u32,
}

/// Always visits next a node with the most visited neighbours.
fn search(context: Context, rows: Rows) -> Result<(Vec<u32>, Vec<Visit>)> {
    let nodes = rows.count();
    let mut visits = filled(nodes, Visit { position: NONE, weight: 0, parent: NONE, start: 0 })?;
    visits.iter_mut().zip(rows.starts).for_each(|(visit, &start)| visit.start = start);
    let mut order = filled(nodes, 0)?;
    let mut waiting = filled(nodes + 1, 0)?;
    // A node is pushed again whenever its weight grows, and its old places are skipped later.
    let mut by_weight: Vec<Vec<u32>> = vec![Vec::new()];
    let (mut heaviest, mut untouched) = (0, 0);
    for position in 0..nodes {
        check_every(context, position)?;
        let node = loop {
            let candidate = if heaviest == 0 {
                untouched += 1;
                untouched - 1
            } else if let Some(candidate) = by_weight[heaviest].pop() {
                candidate
            } else {
                heaviest -= 1;
                continue;
            };
            if visits[candidate as usize].position == NONE {
                break candidate as usize;
            }
        };
        (order[position], visits[node].position) = (node as u32, position as u32);
        heaviest += 1;
        by_weight.resize_with(by_weight.len().max(heaviest + 1), Vec::new);
        let mut count = 0;
        for &other in rows.row(node) {
            waiting[count] = other;
            count += usize::from(visits[other as usize].position == NONE);
        }
        // Backwards, so that ties go to the lowest node and a band keeps its order.
        for &other in waiting[..count].iter().rev() {
            let visit = &mut visits[other as usize];
            (visit.weight, visit.parent) = (visit.weight + 1, position as u32);
            let (stack, start) = (&mut by_weight[visit.weight as usize], visit.start as usize);
            if nodes > CACHED_NODES && visit.weight == 1 {
                prefetch(rows.starts, other as usize);
                [start, start + 15].into_iter().for_each(|entry| prefetch(rows.columns, entry));
            } else if nodes > CACHED_NODES && visit.weight == 3 {
                for &further in rows.row(other as usize).iter().take(32) {
                    let start = rows.starts[further as usize] as usize;
                    prefetch(&visits, further as usize);
                    [start, start + 8].into_iter().for_each(|entry| prefetch(rows.columns, entry));
                }
            }
            if stack.len() == stack.capacity() && stack.len() >= 1024 {
                stack.retain(|&node| visits[node as usize].position == NONE);
                stack.reserve(stack.len());
            }
            stack.push(other);
        }
    }
    Ok((order, visits))
}

pub(crate) fn analyse(context: Context, rows: Rows) -> Result<Analysis> {
    let nodes = rows.count();
    let (mut order, visits) = search(context, rows)?;
    let mut positions = filled(nodes, 0)?;
    let mut starts = filled(nodes + 1, 0)?;
    let mut parents = filled(nodes, 0)?;
    for (node, visit) in visits.into_iter().enumerate() {
        positions[node] = visit.position;
        starts[visit.position as usize] = visit.weight + 1;
        parents[visit.position as usize] = visit.parent.min(visit.position);
    }
    let mut columns = filled(accumulate(&mut starts)?, 0)?;
    let mut slots = filled(rows.columns.len(), 0)?;
    let mut next = copied(&starts)?;
    // For each neighbour of the current position: that position, and the slot that they share.
    let mut shared = filled(nodes, (NONE, 0))?;
    let (mut neighbours, mut later) = (filled(nodes, 0)?, filled(nodes + 1, 0)?);
    let mut broken = nodes;
    for position in 0..nodes {
        check_every(context, position)?;
        if nodes > CACHED_NODES {
            rows.upcoming(&order, position, |entry| {
                prefetch(rows.columns, entry);
                prefetch(&slots, entry);
            });
            let soon = order.get(position + 3).map_or(&[][..], |&node| rows.row(node as usize));
            soon.iter().take(32).for_each(|&node| prefetch(&positions, node as usize));
        }
        let entries = rows.range(order[position] as usize);
        let neighbours = &mut neighbours[..entries.len()];
        let mut count = 0;
        for (neighbour, &node) in neighbours.iter_mut().zip(&rows.columns[entries.clone()]) {
            *neighbour = positions[node as usize];
            later[count] = *neighbour;
            count += usize::from(*neighbour as usize >= position);
        }
        for slot in starts[position]..next[position] {
            shared[columns[slot as usize] as usize] = (position as u32, slot);
        }
        for &other in &later[..count] {
            let slot = &mut next[other as usize];
            columns[*slot as usize] = position as u32;
            shared[other as usize] = (position as u32, *slot);
            *slot += 1;
        }
        for (slot, &neighbour) in slots[entries].iter_mut().zip(neighbours.iter()) {
            *slot = shared[neighbour as usize].1;
        }
        // In a chordal graph, a node's last earlier neighbour is joined to all its others.
        for &other in &later[..count] {
            if shared[parents[other as usize] as usize].0 != position as u32 {
                broken = broken.min(other as usize);
            }
        }
    }
    if broken < nodes {
        order.truncate(broken + 1);
        return Ok(Analysis::Broken(order));
    }
    Ok(Analysis::Chordal(Elimination::new(order, slots, starts, columns)?))
}

/// What [`analyse`] would find for a band, which it searches in its own order.
fn analyse_band(rows: Rows, width: usize) -> Result<Analysis> {
    let nodes = rows.count();
    let (mut order, mut starts) = (filled(nodes, 0)?, filled(nodes + 1, 0)?);
    for node in 0..nodes {
        (order[node], starts[node + 1]) = (node as u32, starts[node] + node.min(width) as u32 + 1);
    }
    let (mut columns, mut slots) =
        (filled(starts[nodes] as usize, 0)?, filled(rows.columns.len(), 0)?);
    for node in 0..nodes as u32 {
        for (slot, &other) in
            slots[rows.range(node as usize)].iter_mut().zip(rows.row(node as usize))
        {
            *slot = starts[node.max(other) as usize + 1] - 1 - node.abs_diff(other);
            columns[*slot as usize] = node.min(other);
        }
    }
    Ok(Analysis::Chordal(Elimination::new(order, slots, starts, columns)?))
}
