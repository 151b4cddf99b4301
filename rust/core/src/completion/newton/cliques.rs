//! The simplest reason for having no completion: a known block that is not positive definite.

use crate::graph::{Elimination, Graph};
use crate::{Context, Result};

/// The arithmetic after which the search stops. It serves only to give a better message.
const BUDGET: usize = 200_000_000;

/// A node that is joined to all the chosen ones, with its row of their Cholesky factor.
struct Candidate {
    node: u32,
    share: f64,
    row: Vec<f64>,
}

/// Grows a clique from each node, by the common neighbour that keeps least of its variance.
pub(super) fn find_faulty(
    context: Context,
    graph: &Graph,
    layout: &Elimination,
    known: &[f64],
    rtol: f64,
) -> Result<Option<Vec<u32>>> {
    let (rows, mut work) = (graph.rows(), 0);
    let entry = |a: u32, b: u32| Some(known[layout.slots[rows.find(a as usize, b)?] as usize]);
    let scales: Vec<f64> =
        (0..graph.nodes() as u32).filter_map(|node| entry(node, node)).map(f64::sqrt).collect();
    for seed in 0..graph.nodes() as u32 {
        let fresh = |node| Candidate { node, share: 1.0, row: Vec::new() };
        let neighbours = rows.row(seed as usize).iter().copied().filter(|&node| node != seed);
        let mut candidates: Vec<Candidate> = neighbours.map(fresh).collect();
        let (mut chosen, mut clique) = (fresh(seed), vec![seed]);
        while work < BUDGET {
            context.check()?;
            work += candidates.len() * (clique.len() + 30);
            candidates.retain_mut(|Candidate { node, share, row }| {
                let Some(covariance) = entry(chosen.node, *node) else { return false };
                let correlation =
                    covariance / scales[chosen.node as usize] / scales[*node as usize];
                let explained: f64 = row.iter().zip(&chosen.row).map(|(a, b)| a * b).sum();
                let next = (correlation - explained) / chosen.share.sqrt();
                *share -= next * next;
                row.push(next);
                true
            });
            let by_share =
                |&a: &usize, &b: &usize| candidates[a].share.total_cmp(&candidates[b].share);
            let Some(least) = (0..candidates.len()).min_by(by_share) else { break };
            chosen = candidates.swap_remove(least);
            clique.push(chosen.node);
            if chosen.share <= rtol {
                clique.sort_unstable();
                return Ok(Some(clique));
            }
        }
    }
    Ok(None)
}
