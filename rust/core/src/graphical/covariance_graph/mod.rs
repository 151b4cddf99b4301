//! The Gaussian of greatest likelihood whose covariance is zero off a graph, by iterative
//! conditional fitting (Chaudhuri, Drton and Richardson 2007).

mod newton;
mod tangent;

use crate::blas::algebra::{self, factorize, solve};
use crate::blas::{Matrix, add_multiple, dot};
use crate::error::require;
use crate::graph::Graph;
use crate::simd::*;
use crate::stack::{Groups, Outputs, Stack};
use crate::{Context, Error, Result};

const MOST_SWEEPS: usize = 50_000;
/// The sweep before which Newton's method is first tried. It is tried again at each doubling.
const FIRST_NEWTON: usize = 256;
/// The same for a graph of over `MANY_EDGES`, whose sweeps cost far more than Newton steps.
const EARLY_NEWTON: usize = 32;
const MANY_EDGES: usize = 1500;
/// Above this variance inflation, small changes do not show that the sweeps have converged.
const MOST_TRUSTED_INFLATION: f64 = 1e4;
/// The distance to the limit, on the correlation scale, at which to stop.
const TOLERANCE: f64 = 1e-12;

/// Fits each of the positive definite `samples`. `residuals` gets the change in its last sweep.
pub fn fit_covariance_graph(
    context: Context,
    graph: &Graph,
    samples: &Stack,
    [fitted, residuals]: [&mut [f64]; 2],
) -> Result<()> {
    let p = graph.nodes();
    require!(samples.rows == p, "the sample does not fit the graph");
    let cost = graph.rows().columns.len() * (p + 10) * (p + 10) + 1;
    let groups = Groups::new(samples.len(), 1, cost);
    let outputs = Outputs { arrays: [fitted, residuals], sizes: [p * p, 1] };
    let init = || Fitting::new(graph);
    groups.map(context, outputs, init, |fitting, context, item, [fitted, residual]| {
        samples.read(item, fitted);
        residual[0] = with_simd!(simd => fitting.run(simd, context, fitted))?;
        Ok(())
    })
}

/// All its matrices are on the sample's correlation scale.
struct Fitting<'a> {
    graph: &'a Graph,
    sample: Matrix,
    covariance: Matrix,
    precision: Matrix,
    work: Matrix,
    direction: Vec<f64>,
    neighbours: Vec<usize>,
    /// The node's covariances with its neighbours.
    row: Vec<f64>,
}

impl<'a> Fitting<'a> {
    fn new(graph: &'a Graph) -> Result<Self> {
        let square = || Matrix::zeros(graph.nodes(), graph.nodes());
        Ok(Self {
            graph,
            sample: square()?,
            covariance: square()?,
            precision: square()?,
            work: square()?,
            direction: filled(graph.nodes(), 0.0)?,
            neighbours: Vec::new(),
            row: Vec::new(),
        })
    }

    /// Computes the precision anew, and tells whether the covariance is positive definite.
    fn invert(&mut self, context: Context) -> Result<bool> {
        self.work.reshape(self.graph.nodes(), self.graph.nodes())?;
        self.work.view_mut().copy_from(self.covariance.view());
        let definite = factorize(context, &mut self.work)?;
        if definite {
            algebra::invert(context, &mut self.work, &mut self.precision)?;
        }
        Ok(definite)
    }

    /// Replaces a sample covariance by the fit, and returns the last change.
    #[simd]
    fn run<S: Simd>(&mut self, simd: S, context: Context, matrix: &mut [f64]) -> Result<f64> {
        let p = self.graph.nodes();
        let scales: Vec<f64> = (0..p).map(|i| matrix[i * (p + 1)].sqrt()).collect();
        self.covariance.raw().0.fill(0.0);
        self.precision.raw().0.fill(0.0);
        for j in 0..p {
            (0..p).for_each(|i| {
                self.sample.column_mut(j)[i] = matrix[j * p + i] / (scales[i] * scales[j])
            });
            (self.covariance.column_mut(j)[j], self.precision.column_mut(j)[j]) = (1.0, 1.0);
        }
        let (mut previous, mut residual) = (f64::INFINITY, None);
        let first_newton =
            if self.graph.edge_count() > MANY_EDGES { EARLY_NEWTON } else { FIRST_NEWTON };
        let mut doubtful = false;
        for sweep in 1..=MOST_SWEEPS {
            if sweep % 8 == 0 {
                context.check()?;
            }
            if sweep >= first_newton && sweep.is_power_of_two() {
                residual =
                    newton::descend(context, self.graph, &self.sample, &mut self.covariance)?;
                if residual.is_some() {
                    break;
                }
            }
            // Updates of the precision gather rounding errors.
            if sweep % 16 == 0 && !self.invert(context)? {
                doubtful = true;
                break;
            }
            let mut change = 0.0f64;
            for node in 0..p {
                change += self.refit(simd, context, node)?;
            }
            let inflation = (0..p).map(|i| self.precision.column(i)[i]).fold(1.0, f64::max);
            let (change, rate) = (change.sqrt(), change.sqrt() / previous);
            let at_noise = rate >= 1.0 && change < 1e-14 * p as f64 * inflation.min(1e6);
            if change <= TOLERANCE * (1.0 - rate) || at_noise {
                residual = Some(change);
                doubtful = inflation > MOST_TRUSTED_INFLATION;
                break;
            } else if change.is_nan() {
                doubtful = true;
                break;
            }
            previous = change;
        }
        if doubtful {
            // Newton's method keeps its accuracy where the sweeps' normal equations lose theirs.
            if !self.invert(context)? {
                self.covariance.raw().0.fill(0.0);
                (0..p).for_each(|j| self.covariance.column_mut(j)[j] = 1.0);
            }
            residual = newton::descend(context, self.graph, &self.sample, &mut self.covariance)?
                .or(residual);
        }
        for (j, row) in matrix.chunks_exact_mut(p).enumerate() {
            (0..p).for_each(|i| row[i] = self.covariance.column(j)[i] * (scales[i] * scales[j]));
        }
        residual.ok_or_else(|| Error::NoConvergence(
            "iterative conditional fitting did not converge: the variables are nearly collinear, or \
             the graph leaves out strong correlations".into(),
        ))
    }

    /// Maximises the likelihood over one node's row, and returns the squared size of the change.
    #[simd]
    fn refit<S: Simd>(&mut self, simd: S, context: Context, node: usize) -> Result<f64> {
        let Self { graph, sample, covariance, precision, work, direction, neighbours, row } = self;
        let p = graph.nodes();
        // Leave the node out of the precision. Its neighbours' columns then weight the regressors.
        direction.copy_from_slice(precision.column(node));
        add_outer(simd, precision, -direction[node].recip(), direction);
        precision.column_mut(node).fill(0.0);
        (0..p).for_each(|j| precision.column_mut(j)[node] = 0.0);
        neighbours.clear();
        neighbours
            .extend(graph.rows().row(node).iter().map(|&k| k as usize).filter(|&k| k != node));
        let size = neighbours.len();
        work.reshape(size, size)?;
        row.clear();
        // For now `direction` holds the sample covariance times a neighbour's column.
        for (a, &k) in neighbours.iter().enumerate() {
            if p > 64 {
                context.check()?;
            }
            for j in 0..p {
                direction[j] = dot(simd, sample.column(j), precision.column(k));
            }
            for b in a..size {
                work.column_mut(a)[b] = dot(simd, direction, precision.column(neighbours[b]));
            }
            row.push(direction[node]);
        }
        if !factorize(context, work)? {
            return Ok(f64::NAN);
        }
        let left = 1.0 - solve(simd, work, row);

        direction.fill(0.0);
        for (&k, &entry) in neighbours.iter().zip(row.iter()) {
            add_multiple(simd, direction, entry, precision.column(k));
        }
        let (mut variance, mut change) = (left, 0.0);
        for (&k, &entry) in neighbours.iter().zip(row.iter()) {
            variance += entry * direction[k];
            change +=
                (std::mem::replace(&mut covariance.column_mut(node)[k], entry) - entry).powi(2);
            covariance.column_mut(k)[node] = entry;
        }
        change += (std::mem::replace(&mut covariance.column_mut(node)[node], variance) - variance)
            .powi(2);
        direction[node] = -1.0;
        add_outer(simd, precision, left.recip(), direction);
        Ok(if left > 0.0 { change } else { f64::NAN })
    }
}

#[inline(always)]
fn add_outer<S: Simd>(simd: S, matrix: &mut Matrix, weight: f64, vector: &[f64]) {
    for (j, &entry) in vector.iter().enumerate() {
        add_multiple(simd, matrix.column_mut(j), weight * entry, vector);
    }
}
