//! A chordal graph that contains a given one, with few added edges.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

use super::elimination::{Analysis, Elimination, analyse};
use super::pattern::{Graph, MAX_ENTRIES, NONE, check_every};
use crate::error::require;
use crate::simd::{collected, filled, require_room, reserve};
use crate::{Context, Error, Result};

/// The ordering can take time in proportion to nodes times entries. Up to this product it is brief.
const MOST_UNWATCHED: usize = 1 << 32;
/// The stack of the thread that orders a larger graph.
const STACK_BYTES: usize = 1 << 20;

/// The nodes in the order of their elimination, and the position of each.
type Order = (Vec<usize>, Vec<usize>);

/// The approximate minimum degree order (Amestoy, Davis and Duff 1996) of compressed rows.
fn minimum_degree(starts: &[usize], columns: &[usize]) -> Result<Order> {
    let nodes = starts.len() - 1;
    let pattern = SymbolicSparseColMatRef::new_checked(nodes, nodes, starts, None, columns);
    let (mut order, mut positions) = (filled(nodes, 0)?, filled(nodes, 0)?);
    let scratch = amd::order_scratch::<usize>(nodes, columns.len());
    let out_of_memory = Error::OutOfMemory { bytes: scratch.size_bytes() };
    let mut memory = MemBuffer::try_new(scratch).map_err(|_| out_of_memory.clone())?;
    let stack = MemStack::new(&mut memory);
    amd::order(&mut order, &mut positions, pattern, amd::Control::default(), stack)
        .map_err(|_| out_of_memory)?;
    Ok((order, positions))
}

impl Graph {
    /// This graph with the edges that elimination in approximate minimum degree order adds.
    pub fn triangulate(&self, context: Context) -> Result<Self> {
        let (nodes, rows) = (self.nodes(), self.rows());
        let (order, positions) = self.minimum_degree_order(context)?;
        // Each row of the factor is the part of the elimination tree that the row's entries reach.
        let walk = |found: &mut dyn FnMut([u32; 2]) -> Result<()>| {
            let (mut parents, mut seen) = (filled(nodes, NONE)?, filled(nodes, NONE)?);
            for (position, &node) in order.iter().enumerate() {
                check_every(context, position)?;
                for &neighbour in rows.row(node) {
                    let mut at = positions[neighbour as usize];
                    while at < position && seen[at] != position as u32 {
                        found([node as u32, order[at] as u32])?;
                        seen[at] = position as u32;
                        parents[at] = parents[at].min(position as u32);
                        at = parents[at] as usize;
                    }
                }
            }
            Ok::<(), Error>(())
        };
        let mut count = 0;
        walk(&mut |_| {
            count += 1;
            require!(
                nodes + 2 * count <= MAX_ENTRIES,
                "making this graph chordal takes over {count} edges, the most that a graph may have"
            );
            Ok(())
        })?;
        let mut edges = Vec::new();
        reserve(&mut edges, count)?;
        walk(&mut |edge| {
            edges.push(edge);
            Ok(())
        })?;
        Self::from_edges(context, nodes, &edges)
    }

    /// faer's ordering cannot be interrupted, so a large graph's runs on a thread of its own. After
    /// an interrupt that thread runs to its end, and its result is dropped.
    fn minimum_degree_order(&self, context: Context) -> Result<Order> {
        let widened = |narrow: &[u32]| collected(narrow.iter().map(|&index| index as usize));
        let (starts, columns) = (widened(self.rows().starts)?, widened(self.rows().columns)?);
        if self.nodes().saturating_mul(columns.len()) <= MOST_UNWATCHED {
            return minimum_degree(&starts, &columns);
        }
        let (sender, receiver) = mpsc::sync_channel(1);
        require_room(2, STACK_BYTES)?;
        std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(move || sender.send(minimum_degree(&starts, &columns)).is_ok())
            .map_err(|_| Error::OutOfMemory { bytes: STACK_BYTES })?;
        loop {
            match receiver.recv_timeout(Duration::from_millis(20)) {
                Ok(order) => return order,
                Err(RecvTimeoutError::Timeout) => context.check()?,
                Err(RecvTimeoutError::Disconnected) => unreachable!("the ordering panicked"),
            }
        }
    }

    /// The layout of a triangular factor of matrices on this graph: its own [`Graph::elimination`],
    /// or that of its triangulation, with `slots` for this graph's entries only.
    pub fn layout(&self, context: Context) -> Result<&Elimination> {
        if let Some(known) = self.elimination(context)?.or(self.embedding.get()) {
            return Ok(known);
        }
        let chordal = self.triangulate(context)?;
        let Analysis::Chordal(mut layout) = analyse(context, chordal.rows())? else {
            unreachable!("elimination leaves a chordal graph")
        };
        let mut slots = filled(self.rows().columns.len(), 0)?;
        for node in 0..self.nodes() {
            let mut at = chordal.rows().range(node).start;
            for entry in self.rows().range(node) {
                while chordal.rows().columns[at] != self.rows().columns[entry] {
                    at += 1;
                }
                slots[entry] = layout.slots[at];
            }
        }
        layout.slots = slots;
        Ok(self.embedding.get_or_init(|| layout))
    }
}
