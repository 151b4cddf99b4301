//! The graphical lasso on a correlation matrix S: minimise
//! -log det Θ + tr(S Θ) + Σ τ_ij |Θ_ij| over i ≠ j.
//!
//! Block coordinate ascent on the dual (Friedman, Hastie and Tibshirani 2008), within the
//! connected components of |S_ij| > τ_ij (Witten, Friedman and Simon 2011).

mod block;
mod certificate;
mod column;
mod indefinite;

use crate::error::require;
use crate::graph::{Graph, NONE, accumulate};
use crate::simd::{filled, with_simd};
use crate::{Context, Error, Result};
use block::Block;

/// A correlation matrix, and the shape of the penalty on it.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    /// The number of variables.
    pub p: usize,
    /// S, symmetric with ones on the diagonal.
    pub correlation: &'a [f64],
    /// A bound on the rank of S if it is positive semidefinite, and `None` if it may not be.
    pub rank: Option<usize>,
    /// The symmetric matrix that a penalty multiplies to give τ. It is all ones if absent.
    pub weights: Option<&'a [f64]>,
    /// Whether to penalise partial correlations in place of the entries of Θ.
    pub partial: bool,
    /// The largest error allowed in Θ_ij, as a fraction of √(Θ_ii Θ_jj).
    pub tolerance: f64,
}

impl Problem<'_> {
    #[inline(always)]
    fn threshold(&self, penalty: f64, i: usize, j: usize) -> f64 {
        self.weights.map_or(penalty, |weights| penalty * weights[i * self.p + j])
    }

    /// The sets of variables that the solution leaves independent, each ascending.
    fn components(&self, context: Context, penalty: f64) -> Result<Vec<Vec<usize>>> {
        // The thresholds on partial correlations are not known in advance.
        let penalty = if self.partial { 0.0 } else { penalty };
        let (mut components, mut unreached) = (Vec::new(), (0..self.p).collect::<Vec<_>>());
        while let Some(seed) = unreached.pop() {
            let (mut members, mut done) = (vec![seed], 0);
            while let Some(&i) = members.get(done) {
                crate::graph::check_every(context, done + components.len())?;
                let row = &self.correlation[i * self.p..][..self.p];
                members.extend(
                    unreached.extract_if(.., |&mut j| row[j].abs() > self.threshold(penalty, i, j)),
                );
                done += 1;
            }
            members.sort_unstable();
            components.push(members);
        }
        Ok(components)
    }
}

/// The solution at one penalty.
pub struct Solution {
    /// The nonzero entries of Θ.
    pub graph: Graph,
    /// Their values, by entry of the graph.
    pub precision: Vec<f64>,
    /// log det Θ.
    pub logdet: f64,
    /// tr(S Θ).
    pub alignment: f64,
    /// A bound on the objective less the value of a feasible dual point W.
    pub duality_gap: f64,
    /// The root of the sum of the squared eigenvalues of Θ W - I.
    pub distance: f64,
    /// The most sweeps that a component took.
    pub sweeps: usize,
}

/// Solves at each of the descending `penalties`, each time starting from the last solution.
///
/// With `may_end`, a penalty without a solution ends the path, unless it is the first.
pub fn solve_path(
    context: Context,
    problem: Problem,
    penalties: &[f64],
    may_end: bool,
) -> Result<Vec<Solution>> {
    let Problem { p, correlation, weights, .. } = problem;
    require!(
        correlation.len() == p * p && weights.is_none_or(|weights| weights.len() == p * p),
        "the correlations and the penalty's weights must be {p} x {p}"
    );
    require!(
        penalties.is_sorted_by(|a, b| a >= b && *b >= 0.0),
        "penalties must descend, and not be negative"
    );
    let (mut solutions, mut previous) = (Vec::new(), Vec::<Block>::new());
    for &penalty in penalties {
        let mut components = problem.components(context, penalty)?;
        components.retain(|members| members.len() > 1);
        components.sort_by_key(|members| std::cmp::Reverse(members.len()));
        let small = components.first().is_none_or(|members| members.len() < 30);
        let (outer, inner) = if components.len() == 1 || small {
            (context.serial(), context)
        } else {
            (context, context.serial())
        };
        let solve = |solved: &mut Vec<_>, members| {
            let mut block = Block::new(&problem, penalty, members, &previous)?;
            with_simd!(simd => block.solve(simd, inner)).map(|()| solved.push(block))
        };
        previous = match outer.fold(components.into_iter(), || Ok(Vec::new()), solve) {
            Err(Error::NoConvergence(_)) if may_end && !solutions.is_empty() => break,
            outcome => outcome?.into_iter().flatten().collect(),
        };
        previous.sort_by_key(|block| block.members[0]);
        solutions.push(assemble(p, &previous)?);
    }
    Ok(solutions)
}

/// Joins the components. A variable in none is independent of all others.
fn assemble(p: usize, blocks: &[Block]) -> Result<Solution> {
    let mut places = filled(p, (NONE, 0))?;
    let mut starts = filled(p + 1, 1)?;
    starts[p] = 0;
    for (block, number) in blocks.iter().zip(0..) {
        for (i, &member) in block.members.iter().enumerate() {
            places[member] = (number, i);
            starts[member] = block.estimate.rows().row(i).len() as u32;
        }
    }
    let count = accumulate(&mut starts)?;
    let (mut columns, mut precision) = (filled(count, 0)?, filled(count, 1.0)?);
    let mut alignment = 0.0;
    for (node, &(number, i)) in places.iter().enumerate() {
        let start = starts[node] as usize;
        let Some(Block { members, estimate, correlation, .. }) = blocks.get(number as usize) else {
            (columns[start], alignment) = (node as u32, alignment + 1.0);
            continue;
        };
        for (to, from) in (start..).zip(estimate.rows().range(i)) {
            let j = estimate.columns[from] as usize;
            (columns[to], precision[to]) = (members[j] as u32, estimate.values[from]);
            alignment += precision[to] * correlation.column(i)[j];
        }
    }
    let distance = blocks.iter().map(|block| block.distance.powi(2)).sum::<f64>().sqrt().abs();
    Ok(Solution {
        graph: Graph::new(starts, columns),
        precision,
        logdet: blocks.iter().map(|block| block.logdet).sum(),
        alignment,
        // The gap is the sum of μ - log(1 + μ) over the eigenvalues μ of Θ W - I.
        duality_gap: 0.5 * distance * distance / (1.0 - distance),
        distance,
        sweeps: blocks.iter().map(|block| block.sweeps).max().unwrap_or(0),
    })
}
