//! Newton's method for a covariance graph, which takes over when conditional fitting is slow.
//!
//! It minimises log det Σ + tr(Σ⁻¹ S) over the diagonal and the edges of Σ. That is not convex, so
//! each step is found by conjugate gradients within a trust region (Steihaug 1983).
//!
//! Steps are written as L D Lᵀ, where Σ = L Lᵀ. With W = L⁻¹ S L⁻ᵀ, the gradient in D is I - W and
//! the Hessian maps D to D W + W D - D. Neither suffers when Σ is nearly singular.

use super::tangent::{Tangent, add_scaled, add_transpose, inner};
use crate::blas::algebra::{factorize, logdet, product};
use crate::blas::{Matrix, solve_lower};
use crate::graph::Graph;
use crate::{Context, Result};

const MOST_STEPS: usize = 2000;
const MOST_CONJUGATE_STEPS: usize = 200;

/// The objective and its ingredients at one Σ.
struct Point {
    /// L, with zeros above the diagonal.
    factor: Matrix,
    /// L⁻¹.
    whitener: Matrix,
    /// W - I, the direction of steepest descent.
    excess: Matrix,
    value: f64,
}

impl Point {
    /// `None` unless `covariance` is positive definite.
    fn at(context: Context, covariance: &Matrix, sample: &Matrix) -> Result<Option<Self>> {
        let p = sample.view().nrows();
        let (mut factor, mut whitener) = (Matrix::zeros(p, p)?, Matrix::zeros(p, p)?);
        factor.view_mut().copy_from(covariance.view());
        if !factorize(context, &mut factor)? {
            return Ok(None);
        }
        for j in 0..p {
            factor.column_mut(j)[..j].fill(0.0);
            whitener.column_mut(j)[j] = 1.0;
        }
        solve_lower(context, factor.view(), whitener.view_mut())?;
        let half = product(context, whitener.view(), sample.view())?;
        let mut excess = product(context, half.view(), whitener.view().transpose())?;
        add_transpose(&mut excess, 0.5);
        let mut value = logdet(&factor);
        for j in 0..p {
            excess.column_mut(j)[j] -= 1.0;
            value += excess.column(j)[j];
        }
        Ok(Some(Self { factor, whitener, excess, value }))
    }
}

struct Step {
    /// D.
    change: Matrix,
    /// The fall in the objective that the quadratic model predicts.
    gain: f64,
    on_boundary: bool,
}

/// Moves `covariance` downhill. At a local minimum, returns the length of the gradient.
pub(super) fn descend(
    context: Context,
    graph: &Graph,
    sample: &Matrix,
    covariance: &mut Matrix,
) -> Result<Option<f64>> {
    let (p, rows) = (graph.nodes(), graph.rows());
    let (Some(mut tangent), Some(mut point)) =
        (Tangent::new(graph)?, Point::at(context, covariance, sample)?)
    else {
        return Ok(None);
    };
    let (mut radius, mut previous, mut moved) = (0.5, f64::INFINITY, true);
    for _ in 0..MOST_STEPS {
        if radius < 1e-12 || moved && !tangent.move_to(context, &point.factor, &point.whitener)? {
            break;
        }
        let mut gradient = Matrix::zeros(p, p)?;
        gradient.view_mut().copy_from(point.excess.view());
        tangent.project(context, &mut gradient)?;
        let slope = inner(&gradient, &gradient).sqrt();
        // A full Newton step that fails to halve a small gradient has met the rounding error.
        if slope < 1e-12 || slope < 1e-6 && slope > 0.5 * previous {
            return Ok(Some(slope));
        }
        let step = find_step(context, &tangent, &point, gradient, radius)?;
        let half = product(context, point.factor.view(), step.change.view())?;
        let mut change = product(context, half.view(), point.factor.view().transpose())?;
        add_transpose(&mut change, 0.5);
        let mut trial = Matrix::zeros(p, p)?;
        for j in 0..p {
            for i in rows.row(j).iter().map(|&i| i as usize) {
                trial.column_mut(j)[i] = covariance.column(j)[i] + change.column(j)[i];
            }
        }
        let reached = Point::at(context, &trial, sample)?;
        let rounding = 1e-10f64.max(100.0 * f64::EPSILON * inner(&point.whitener, &point.whitener));
        let agreement = match &reached {
            None => -1.0,
            Some(_) if step.gain < rounding => 1.0,
            Some(reached) => (point.value - reached.value) / step.gain,
        };
        if agreement < 0.25 {
            radius = 0.25 * inner(&step.change, &step.change).sqrt();
        } else if agreement > 0.75 && step.on_boundary {
            radius *= 2.0;
        }
        moved = agreement > 0.0;
        previous = if moved && !step.on_boundary { slope } else { f64::INFINITY };
        if let Some(reached) = reached.filter(|_| moved) {
            (point, *covariance) = (reached, trial);
        }
    }
    Ok(None)
}

/// Minimises the quadratic model within `radius`, from the projected downhill `residual`.
fn find_step(
    context: Context,
    tangent: &Tangent,
    point: &Point,
    mut residual: Matrix,
    radius: f64,
) -> Result<Step> {
    let p = residual.view().nrows();
    let mut step = Step { change: Matrix::zeros(p, p)?, gain: 0.0, on_boundary: false };
    let mut search = Matrix::zeros(p, p)?;
    add_scaled(&mut search, 1.0, &residual);
    let mut energy = inner(&residual, &residual);
    let goal = energy * energy.sqrt().clamp(1e-6, 0.01);
    for _ in 0..MOST_CONJUGATE_STEPS {
        context.check()?;
        let mut image = product(context, search.view(), point.excess.view())?;
        add_transpose(&mut image, 1.0);
        add_scaled(&mut image, 1.0, &search);
        let (curvature, square) = (inner(&search, &image), inner(&search, &search));
        let along = inner(&step.change, &search);
        let room = radius * radius - inner(&step.change, &step.change);
        let to_boundary = ((along * along + square * room).sqrt() - along) / square;
        step.on_boundary = curvature * to_boundary <= energy;
        let length = if step.on_boundary { to_boundary } else { energy / curvature };
        add_scaled(&mut step.change, length, &search);
        step.gain += length * (energy - 0.5 * length * curvature);
        if step.on_boundary {
            break;
        }
        add_scaled(&mut residual, -length, &image);
        tangent.project(context, &mut residual)?;
        let remaining = inner(&residual, &residual);
        if remaining <= goal {
            break;
        }
        search.raw().0.iter_mut().for_each(|entry| *entry *= remaining / energy);
        add_scaled(&mut search, 1.0, &residual);
        energy = remaining;
    }
    Ok(step)
}
