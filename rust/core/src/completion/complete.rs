//! The maximum-entropy completion of partial covariance matrices.

use std::sync::{Mutex, PoisonError};

use super::chordal::{self, Kernel};
use super::entries::{Placement, Reader, pick};
use super::fronts::Separators;
use super::newton;
use super::sweeps::{self, Sweeps};
use crate::error::require;
use crate::factor::crossover::factorizes_in_lanes;
use crate::graph::{Elimination, Graph, Rows};
use crate::parallel::lock;
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::stack::{Groups, OnError, Outputs, Stack, Tolerance};
use crate::{Context, Error, Fault, Result};

/// Why a partial matrix has no positive definite completion.
#[derive(Debug, Clone)]
pub enum Obstacle {
    /// The block of these nodes is known in full, and is not positive definite.
    Clique(Vec<u32>),
    /// A positive definite K with tr(K · partial) at most of rounding size.
    Certificate {
        /// K, by entry of the graph, with trace 1 on the correlation scale.
        entries: Vec<f64>,
        /// Whether the trace is negative beyond rounding, so that no singular completion exists.
        strict: bool,
    },
}

/// Where the completions go, one after another:
///
/// 1. The lower triangular U with Uᵀ U = Θ, by slot of [`Graph::layout`].
/// 2. The covariance, by slot.
/// 3. The log determinant of the covariance.
/// 4. The error that the iteration left, on the correlation scale.
pub type Completions<'a> = [&'a mut [f64]; 4];

/// Completes one sparse matrix. Its entries off `graph` are ignored, and one triangle will do.
///
/// `epsilon` is the relative rounding error that the `values` came with.
pub fn complete_sparse(
    context: Context,
    graph: &Graph,
    (stored, values): (Rows, &[f64]),
    epsilon: f64,
    out: Completions,
) -> Result<Option<Obstacle>> {
    require!(
        stored.count() == graph.nodes() && stored.columns.len() == values.len(),
        "partial does not fit the graph"
    );
    let problem = Problem::new(context, graph, epsilon, 1)?;

    let fault = |fault| Error::Matrix { argument: "partial", index: Vec::new(), fault };
    problem.complete_one(context, (stored, values), &fault, false, out)
}

/// Completes a stack of dense matrices, whose entries off `graph` are ignored.
///
/// Each is multiplied by `weight` as it is read. Returns the number of the first matrix without a
/// completion and the reason, unless `on_error` asks for NaN.
pub fn complete(
    context: Context,
    graph: &Graph,
    (partial, weight): (&Stack, f64),
    (epsilon, on_error): (f64, OnError),
    out: Completions,
) -> Result<Option<(usize, Obstacle)>> {
    require!(partial.rows == graph.nodes(), "partial does not fit the graph");
    let problem = Problem::new(context, graph, epsilon, partial.len())?;
    let (layout, rows) = (problem.separators.layout, graph.rows());
    let slots = layout.slot_count();
    let outputs = Outputs { arrays: out, sizes: [slots, slots, 1, 1] };
    let in_lanes = partial.len() >= 3
        && match problem.chordal {
            true => {
                // Only matrices that lie in place can be read in part.
                let in_part = partial.as_slice(0).is_some() && slots <= 1 << 14;
                graph.nodes() <= if in_part { 512 } else { 176 }
                    && factorizes_in_lanes(layout.largest_clique(), partial.len())
            }
            false => sweeps::budget(graph, partial.len()) > 0,
        };
    let passes = if problem.chordal { 1 } else { 30 };
    let groups = Groups::new(
        partial.len(),
        if in_lanes { LANES } else { 1 },
        passes * slots * (layout.largest_clique() + 32) / 16 + 1,
    )
    .on_error(on_error);
    let obstacles = Mutex::new(Vec::new());
    let alone = |context: Context, item, results: Completions| {
        let values = pick(partial, item, rows, weight)?;
        let fault = |fault| partial.error(item, fault);
        let no_result = fault(Fault::Indefinite { variable: 0 });
        match problem.complete_one(context, (rows, &values), &fault, in_lanes, results) {
            Ok(None) => Ok(()),
            Ok(Some(_)) | Err(Error::NoConvergence(_)) if on_error == OnError::Nan => {
                Err(no_result)
            }
            Ok(Some(obstacle)) => {
                lock(&obstacles).push((item, obstacle));
                Err(no_result)
            }
            Err(error) => Err(error),
        }
    };
    let outcome = with_simd!(simd => groups.run(
        context,
        outputs,
        || in_lanes.then(|| Group::new(simd, context, &problem, partial)).transpose(),
        |group, context, first, results| match group {
            Some(group) => group.complete(simd, context, &problem, (partial, first, weight), results),
            None => Ok(1),
        },
        |_, context, item, results| alone(context, item, results),
    ));
    match outcome {
        Err(Error::Matrix { fault: Fault::Indefinite { .. }, .. }) => {
            let found = obstacles.into_inner().unwrap_or_else(PoisonError::into_inner);
            Ok(found.into_iter().min_by_key(|&(item, _)| item))
        }
        outcome => outcome.map(|()| None),
    }
}

/// What all the matrices on one graph share.
struct Problem<'a> {
    placement: Placement<'a>,
    separators: Separators<'a>,
    chordal: bool,
    rtol: f64,
}

impl<'a> Problem<'a> {
    fn new(context: Context, graph: &'a Graph, epsilon: f64, count: usize) -> Result<Self> {
        let layout: &Elimination = graph.layout(context)?;
        let chordal = graph.elimination(context)?.is_some();
        let Tolerance { rtol, asymmetry, .. } =
            Tolerance::of_size(layout.largest_clique(), epsilon);
        let separators = match chordal && count == 1 {
            true => Separators::new(context, layout)?,
            false => Separators::tabulated(context, layout)?,
        };
        Ok(Self { placement: Placement { graph, layout, asymmetry }, separators, chordal, rtol })
    }

    /// `swept` means that the sweeps have already failed on this matrix, so they are skipped.
    fn complete_one(
        &self,
        context: Context,
        (stored, values): (Rows, &[f64]),
        fault: &dyn Fn(Fault) -> Error,
        swept: bool,
        [factor, known, logdet, residual]: Completions,
    ) -> Result<Option<Obstacle>> {
        let Placement { graph, layout, .. } = self.placement;
        if !self.placement.place(context, stored, values, known)? {
            return Err(fault(self.placement.diagnose(stored, values)));
        }
        if let Some(position) = (0..graph.nodes()).find(|&at| known[layout.diagonal(at)] <= 0.0) {
            return Ok(Some(Obstacle::Clique(vec![layout.order[position]])));
        }
        // The error in the entries of all the cliques, if they can be had without Newton's method.
        let filled_in = match (self.chordal, swept) {
            (true, _) => Some(0.0),
            (false, true) => None,
            (false, false) => sweeps::fill_one(context, (graph, layout), known)?,
        };
        let mut inflation = f64::INFINITY;
        if let Some(change) = filled_in {
            inflation = chordal::factorize(context, &self.separators, known, factor)?;
            residual[0] = change;
        } else {
            match newton::solve(context, graph, &self.separators, (known, self.rtol), factor)? {
                Ok(reached) => residual[0] = reached,
                Err(obstacle) => return Ok(Some(obstacle)),
            }
        }
        if self.rtol.recip().not_above(inflation) != 0 {
            let by_node = chordal::screen(layout, known, factor)?;
            if self.chordal
                && let Some(number) =
                    chordal::faulty_clique(context, &self.separators, known, (&by_node, self.rtol))?
            {
                return Ok(Some(Obstacle::Clique(layout.nodes_at(layout.clique(number).members))));
            } else if by_node.iter().any(|inflation| !inflation.is_finite()) {
                return Err(fault(Fault::Overflow));
            }
        }
        logdet[0] = chordal::logdet(layout, factor);
        Ok(None)
    }
}

/// Room for eight matrices, one in each lane.
struct Group<S: Simd> {
    reader: Reader<S>,
    kernel: Kernel<S>,
    sweeps: Option<Sweeps<S>>,
    known: Buffer<S>,
    factor: Buffer<S>,
}

impl<S: Simd> Group<S> {
    fn new(simd: S, context: Context, problem: &Problem, partial: &Stack) -> Result<Self> {
        let Placement { graph, layout, .. } = problem.placement;
        Ok(Self {
            reader: Reader::new(simd, context, problem.placement, partial)?,
            kernel: Kernel::new(simd, layout.largest_clique())?,
            sweeps: (!problem.chordal)
                .then(|| Sweeps::new(simd, graph, sweeps::budget(graph, partial.len())))
                .transpose()?,
            known: Buffer::zeros(simd, layout.slot_count())?,
            factor: Buffer::zeros(simd, layout.slot_count())?,
        })
    }

    #[simd]
    fn complete(
        &mut self,
        simd: S,
        context: Context,
        problem: &Problem,
        (partial, first, weight): (&Stack, usize, f64),
        [factor, known, logdet, residual]: &mut Completions,
    ) -> Result<Flags> {
        let Placement { graph, layout, .. } = problem.placement;
        let mut flags =
            self.reader.read(simd, problem.placement, (partial, first), weight, &mut self.known);
        let mut change = splat(simd, 0.0);
        if let Some(sweeps) = &mut self.sweeps {
            let unsettled;
            (change, unsettled) = sweeps.fill(simd, context, (graph, layout), &mut self.known)?;
            flags |= unsettled;
        }
        Number::write(&self.known, known);
        let inflation =
            self.kernel.across_matrices(simd, &problem.separators, &self.known, &mut self.factor);
        flags |= splat(simd, problem.rtol.recip()).not_above(inflation);
        Number::write(&self.factor, factor);
        let diagonal = |position| self.factor[layout.diagonal(position)];
        Number::write(&[chordal::logdets(simd, graph.nodes(), diagonal)], logdet);
        Number::write(&[change], residual);
        Ok(flags)
    }
}
