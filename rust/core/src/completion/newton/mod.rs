//! Completion on any graph: Newton's method for tr(S Θ) - log det Θ over the Θ on the graph.
//!
//! Every iterate is positive definite. Where no completion exists the iterates grow without
//! bound, and become the proof of that. All the work is on the correlation scale.

mod cliques;
mod dense;
mod gradients;
mod precise;
mod sparse;

use faer::fx128 as Quad;

use super::complete::Obstacle;
use super::fronts::Separators;
use crate::blas::algebra::largest;
use crate::graph::Graph;
use crate::simd::{collected, filled, reserve};
use crate::{Context, Error, Result};
use dense::Dense;
use gradients::{ConjugateGradients, Curvature};
use sparse::Sparse;

/// The residual that is promised.
const TOLERANCE: f64 = 1e-10;
/// The residual at which to stop, if rounding allows it.
const GOAL: f64 = 1e-13;
const MOST_STEPS: usize = 300;

/// A symmetric matrix on the graph is a vector: its diagonal, then its edges.
struct Problem<'a> {
    separators: &'a Separators<'a>,
    nodes: usize,
    /// The two positions of each entry, the later first, in the order of the slots.
    ends: Vec<[u32; 2]>,
    slots: Vec<u32>,
    /// The known correlations.
    targets: Vec<f64>,
    rtol: f64,
}

impl Problem<'_> {
    /// How often entry number `entry` occurs in its matrix.
    fn multiplicity(&self, entry: usize) -> f64 {
        if entry < self.nodes { 1.0 } else { 2.0 }
    }

    /// An entry of S with its diagonal raised by `shift`.
    fn target(&self, entry: usize, shift: f64) -> Quad {
        Quad::from(self.targets[entry]) + Quad::from(if entry < self.nodes { shift } else { 0.0 })
    }

    /// tr(S Θ), whose terms all but cancel near the boundary.
    fn alignment(&self, theta: &[Quad], shift: f64) -> f64 {
        let term = |entry: usize| {
            theta[entry] * self.target(entry, shift) * Quad::from(self.multiplicity(entry))
        };
        (0..theta.len()).map(term).fold(Quad::ZERO, |sum, term| sum + term).0
    }
}

/// The linear algebra of a Newton step.
trait Method {
    /// Moves to `theta` and returns its log determinant, if it is positive definite.
    fn factorize(&mut self, context: Context, theta: &[Quad]) -> Result<Option<f64>>;
    /// Inverts Θ, and returns the largest error in a known entry.
    fn residual(&mut self, context: Context, shift: f64) -> Result<f64>;
    /// Finds the Newton step and returns the square of its decrement, if it can be found.
    fn direction(&mut self, context: Context, shift: f64, step: &mut [Quad])
    -> Result<Option<f64>>;
    /// The second-order term of the arc on which Θ's factor, not Θ, moves straight along `step`.
    /// Round a node of high degree, the straight line soon leaves the definite matrices.
    fn bend(&mut self, _: Context, _step: &[Quad]) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }
}

enum Outcome {
    Solved,
    /// The iterate proves that no completion exists, or (if false) that only singular ones can.
    Refuted(bool),
    Stalled,
}

/// Completes `known`, which is stored by slots, on all the slots. Fills `factor` and returns the
/// residual.
pub(super) fn solve(
    context: Context,
    graph: &Graph,
    separators: &Separators,
    (known, rtol): (&mut [f64], f64),
    factor: &mut [f64],
) -> Result<Result<f64, Obstacle>> {
    let (layout, nodes) = (separators.layout, graph.nodes());
    let lower = layout.lower();
    let scales = collected((0..nodes).map(|position| known[layout.diagonal(position)].sqrt()))?;
    let mut on_graph = filled(layout.slot_count(), false)?;
    layout.slots.iter().for_each(|&slot| on_graph[slot as usize] = true);
    let mut problem = Problem {
        separators,
        nodes,
        ends: collected((0..nodes as u32).map(|position| [position; 2]))?,
        slots: collected((0..nodes).map(|position| layout.diagonal(position) as u32))?,
        targets: filled(nodes, 1.0)?,
        rtol,
    };
    reserve(&mut problem.ends, graph.edge_count())?;
    reserve(&mut problem.slots, graph.edge_count())?;
    reserve(&mut problem.targets, graph.edge_count())?;
    for a in 0..nodes {
        for slot in (lower.range(a).start..layout.diagonal(a)).filter(|&slot| on_graph[slot]) {
            let b = lower.columns[slot];
            let correlation = known[slot] / scales[a] / scales[b as usize];
            if 1.0 - correlation * correlation <= rtol {
                return Ok(Err(Obstacle::Clique(layout.nodes_at(&[a as u32, b]))));
            }
            problem.ends.push([a as u32, b]);
            problem.slots.push(slot as u32);
            problem.targets.push(correlation);
        }
    }

    let mut theta = filled(problem.ends.len(), Quad::ZERO)?;
    let shift = 0.5;
    theta[..nodes].fill(Quad::from(1.0 + shift).recip());
    let mut state = Iterate { theta, shift };
    let fallback_cost = precise::cost(&problem);
    let mut sparse = Sparse::new(&problem)?;
    let (sparse_cost, dense_cost) = (Sparse::cost(&problem), Dense::cost(&problem));
    // The dense method has the better preconditioner for graphs of high degree.
    let mut dense = (dense_cost < 8.0 * sparse_cost && nodes >= 10)
        .then(|| Dense::new(&problem))
        .transpose()?;
    let (curvature, cost): (&mut dyn Curvature, f64) = match &mut dense {
        Some(dense) => (dense, dense_cost),
        None => (&mut sparse, sparse_cost),
    };
    let patience = fallback_cost.map(|fallback| 30 + (fallback / cost) as usize);
    let mut quick = ConjugateGradients::new(&problem, curvature, patience)?;
    let mut outcome = iterate(context, &problem, &mut quick, &mut state, patience.is_some())?;
    drop(dense);

    let mut residual = None;
    if state.shift == 0.0
        && !matches!(outcome, Outcome::Refuted(_))
        && sparse.factorize(context, &state.theta)?.is_some()
    {
        residual = refine(context, &problem, &mut sparse)?;
    }
    if residual.is_none()
        && let Some(clique) = cliques::find_faulty(context, graph, layout, known, rtol)?
    {
        return Ok(Err(Obstacle::Clique(clique)));
    }
    if residual.is_none() && !matches!(outcome, Outcome::Refuted(_)) && fallback_cost.is_some() {
        let mut precise = precise::Precise::new(&problem)?;
        outcome = iterate(context, &problem, &mut precise, &mut state, false)?;
        if matches!(outcome, Outcome::Solved) {
            precise.round_factor(&mut sparse.factor);
            let reached =
                ConjugateGradients::new(&problem, &mut sparse, None)?.residual(context, 0.0)?;
            residual = (reached <= TOLERANCE).then_some(reached);
        }
    }
    if let Some(residual) = residual {
        for (a, scale) in scales.iter().enumerate() {
            for (slot, &b) in lower.range(a).zip(lower.row(a)) {
                factor[slot] = sparse.factor[slot] / scales[b as usize];
                known[slot] = sparse.covariance[slot] * scale * scales[b as usize];
            }
        }
        return Ok(Ok(residual));
    }
    let theta = state.theta;
    if let Outcome::Refuted(strict) = outcome {
        let trace: f64 = theta[..nodes].iter().map(|entry| entry.0).sum();
        for ((&slot, &[a, b]), entry) in problem.slots.iter().zip(&problem.ends).zip(&theta) {
            factor[slot as usize] = entry.0 / trace / scales[a as usize] / scales[b as usize];
        }
        let entries = collected(layout.slots.iter().map(|&slot| factor[slot as usize]))?;
        return Ok(Err(Obstacle::Certificate { entries, strict }));
    }
    Err(Error::NoConvergence(format!(
        "the completion did not reach a residual of {TOLERANCE:e}: the known entries are too close \
         to having no completion, with a variable that keeps {:.0e} of its variance given the \
         others; shrink them towards the diagonal, or use a sparser graph",
        largest(theta[..nodes].iter().map(|entry| entry.0)).recip()
    )))
}

/// Takes the last, tiny steps on the factor itself: they can be below the rounding of Θ's entries.
/// Returns the residual of the factor, if that is good enough.
fn refine(context: Context, problem: &Problem, sparse: &mut Sparse) -> Result<Option<f64>> {
    let mut step = filled(problem.ends.len(), Quad::ZERO)?;
    for round in 0..6 {
        let inflation = largest(sparse.factor.iter().copied()).powi(2);
        let mut method = ConjugateGradients::new(problem, sparse, Some(1000))?;
        let residual = method.residual(context, 0.0)?;
        let good = is_good(residual, inflation).then_some(residual);
        if good.is_some() && (residual * inflation <= 1e-9 || round >= 2) {
            return Ok(good);
        }
        // The factor moves along its tangent, which leaves the square of the step off the graph.
        match method.direction(context, 0.0, &mut step)? {
            Some(decrease) if decrease < 1e-11 => sparse.nudge(context, &step)?,
            _ => return Ok(good),
        }
    }
    Ok(None)
}

/// A residual far below the least conditional variance also proves that a completion exists.
fn is_good(residual: f64, inflation: f64) -> bool {
    residual <= 0.5 * TOLERANCE && residual * inflation < 1e-3
}

/// Θ, and the `shift` of the problem that it is converging to, in which S has a diagonal of
/// 1 + `shift`. Lowering that by stages keeps the steps long.
struct Iterate {
    theta: Vec<Quad>,
    shift: f64,
}

/// Improves the iterate. With `has_fallback`, it gives up as soon as `f64` is in doubt.
fn iterate(
    context: Context,
    problem: &Problem,
    method: &mut dyn Method,
    Iterate { theta, shift }: &mut Iterate,
    has_fallback: bool,
) -> Result<Outcome> {
    let (p, mut step, mut trial) = (problem.nodes as f64, theta.clone(), theta.clone());
    let Some(mut logdet) = method.factorize(context, theta)? else { return Ok(Outcome::Stalled) };
    let (mut previous, mut idle, mut centered) = (f64::INFINITY, 0, false);
    for _ in 0..MOST_STEPS {
        let diagonal = || theta[..problem.nodes].iter().map(|entry| entry.0);
        let (trace, inflation) = (diagonal().sum::<f64>(), largest(diagonal()));
        let alignment = problem.alignment(theta, 0.0);
        if alignment < -problem.rtol * trace {
            return Ok(Outcome::Refuted(true));
        } else if inflation * problem.rtol >= 1.0 && alignment <= 2.0 * p {
            return Ok(Outcome::Refuted(false));
        }
        let residual = method.residual(context, *shift)?;
        let at_noise = residual > 0.5 * previous && residual < 1e-14 * inflation.max(1e3);
        idle = if at_noise && !(centered && *shift > 0.0) { idle + 1 } else { 0 };
        let good = *shift == 0.0 && is_good(residual, inflation);
        if good && (residual <= GOAL.min(1e-10 / inflation) || idle > 0) {
            return Ok(Outcome::Solved);
        }
        let stop = if good { Outcome::Solved } else { Outcome::Stalled };
        if idle > 2 || has_fallback && inflation > 1e7 {
            return Ok(stop);
        }
        previous = residual;
        let mut length = 1.0;
        // A small decrement alone can hide a variance that has grown far too large.
        if centered && *shift > 0.0 && residual < 0.5 {
            // Near the boundary Θ grows as 1 / shift, and so faster than its tangent.
            (*shift, length) =
                if *shift * inflation < 0.2 { (0.0, 1.0) } else { (*shift / 4.0, 4.0) };
            previous = f64::INFINITY;
        }
        let Some(decrease) = method.direction(context, *shift, &mut step)? else { return Ok(stop) };
        let bend = if decrease > 1.0 { method.bend(context, &step)? } else { None };
        let mut bent = false;
        let objective = problem.alignment(theta, *shift) - logdet;
        loop {
            for ((trial, &entry), &step) in trial.iter_mut().zip(theta.iter()).zip(&step) {
                *trial = entry + step * Quad::from(length);
            }
            for (trial, bend) in trial.iter_mut().zip(bend.iter().flatten().filter(|_| bent)) {
                *trial += Quad::from(bend * length * length);
            }
            // By self-concordance a short step is good, though rounding may hide its gain.
            if let Some(reached) = method.factorize(context, &trial)?
                && (decrease < 0.05 && length <= 1.0
                    || problem.alignment(&trial, *shift) - reached
                        < objective - 0.25 * length * decrease)
            {
                logdet = reached;
                break;
            }
            bent = !bent && bend.is_some() && length <= 1.0;
            length *= if bent { 1.0 } else { 0.5 };
            if length < 1e-9 {
                return Ok(Outcome::Stalled);
            }
        }
        centered = length >= 1.0 && decrease < 0.3 + 0.03 * p;
        std::mem::swap(theta, &mut trial);
        // The best multiple of Θ has tr(S Θ) = p, and moving there speeds the approach.
        let growth = (p / problem.alignment(theta, *shift).max(0.25 * p)).max(0.25);
        if (growth - 1.0).abs() > 0.05 {
            theta.iter_mut().for_each(|entry| *entry *= Quad::from(growth));
            let Some(scaled) = method.factorize(context, theta)? else {
                return Ok(Outcome::Stalled);
            };
            logdet = scaled;
        }
    }
    Ok(Outcome::Stalled)
}
