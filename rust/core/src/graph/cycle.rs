//! A chordless cycle, which proves that a graph is not chordal.

use super::elimination::Analysis;
use super::pattern::{Graph, NONE};
use crate::simd::{collected, filled};
use crate::{Context, Result};

impl Graph {
    /// The nodes, in order, of a cycle of four or more that has no chord, if there is one.
    pub fn chordless_cycle(&self, context: Context) -> Result<Option<Vec<u32>>> {
        let Analysis::Broken(order) = self.analysis(context)? else { return Ok(None) };
        // The nodes before the apex form a chordal graph, so a chordless cycle passes through it:
        // two of its neighbours are not joined, yet are linked through nodes that it does not
        // touch.
        let (rows, apex) = (self.rows(), order[order.len() - 1]);
        let mut positions = filled(self.nodes(), NONE)?;
        order.iter().zip(0..).for_each(|(&node, position)| positions[node as usize] = position);
        let mut touches = filled(self.nodes(), false)?;
        rows.row(apex as usize).iter().for_each(|&node| touches[node as usize] = true);
        let searched = |node: u32| positions[node as usize] != NONE;
        let apart = |node: u32| searched(node) && !touches[node as usize];

        let mut came_from = filled(self.nodes(), NONE)?;
        for &seed in order {
            if !apart(seed) || came_from[seed as usize] != NONE {
                continue;
            }
            let component = self.search(&[seed], &mut came_from, apart)?;
            let around = component.iter().flat_map(|&node| rows.row(node as usize)).copied();
            let mut border = around.filter(|&node| searched(node) && touches[node as usize]);
            // The border is a clique exactly if its last node is joined to all the others.
            let Some(last) = border.clone().max_by_key(|&node| positions[node as usize]) else {
                continue;
            };
            if let Some(first) = border.find(|&node| rows.find(last as usize, node).is_none()) {
                came_from.fill(NONE);
                self.search(&[first], &mut came_from, |node| apart(node) || node == last)?;
                let back = |&node: &u32| (node != first).then(|| came_from[node as usize]);
                return collected(std::iter::successors(Some(last), back).chain([apex])).map(Some);
            }
        }
        unreachable!("a failed maximum cardinality search implies a chordless cycle")
    }
}
