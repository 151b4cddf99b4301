//! The lower tail, from the same Pfaffian in a basis that is orthonormal on (0, x).
//!
//! The integrals are taken over an angle φ, with t = φ² (Wishart) or t = sin² φ (Roy), in which
//! whole degrees of freedom make every integrand smooth.

use nalgebra::{DMatrix, DMatrixView, DVector};

use super::basis::Basis;
use super::ln_abs_det;
use crate::nulls::exact::legendre::{POINTS, RULE};
use crate::{Context, Result};

/// What the integrands need at one angle.
struct Point {
    ln_first: f64,
    /// dy/dφ.
    stretch: f64,
    /// How far t lies below its value at x.
    gap: f64,
}

/// The angle of x, and the points at a given depth below it.
fn angles(basis: &Basis, x: f64) -> (f64, impl Fn(f64) -> Point) {
    let (t, rest) = basis.position(x);
    let (top_sine, top_cosine, circular) = (t.sqrt(), rest.sqrt(), basis.weight.b.is_some());
    let point = move |depth: f64| {
        // With no curvature, the addition formulas give the Wishart case.
        let (down, along) = if circular { depth.sin_cos() } else { (depth, 1.0) };
        let sine = top_sine * along - top_cosine * down;
        let cosine = if circular { top_cosine * along + top_sine * down } else { 1.0 };
        Point {
            ln_first: basis.ln_first((sine * sine, cosine * cosine)),
            stretch: 2.0 / (sine * cosine),
            gap: down * (top_sine * cosine + top_cosine * sine),
        }
    };
    (if circular { top_sine.atan2(top_cosine) } else { top_sine }, point)
}

/// The depth beyond which even the highest polynomial times the weight is negligible.
fn window(size: f64, top: f64, point: impl Fn(f64) -> Point) -> f64 {
    // The log of that product is concave, so the scan can stop once it falls.
    let mut scan: Vec<(f64, f64)> = Vec::new();
    let (mut depth, mut peak) = (top, f64::NEG_INFINITY);
    loop {
        let Point { ln_first, stretch, gap } = point(depth / 1.1);
        let height = ln_first + stretch.ln() + size * gap.ln();
        if height <= peak || height.is_nan() {
            let within = scan.into_iter().find(|&(_, height)| height > peak - 45.0 - 1.4 * size);
            return within.map_or(top, |(outer, _)| outer);
        }
        scan.push((depth, height));
        (depth, peak) = (depth / 1.1, height);
    }
}

/// ln cdf at x.
pub fn ln_lower_tail(context: Context, basis: &Basis, x: f64) -> Result<f64> {
    let (size, rule) = (basis.size, &*RULE);
    let (top, point) = angles(basis, x);
    let window = window(size as f64, top, &point);

    // Equal panels in v, where depth = window v². `lengths` are dy over a panel's own variable.
    let panels = 8 + size / 3;
    let count = panels * POINTS;
    let [mut first, mut lengths, mut gaps] = [(); 3].map(|()| DVector::zeros(count));
    for node in 0..count {
        let v = ((node / POINTS) as f64 + rule.nodes[node % POINTS]) / panels as f64;
        let Point { ln_first, stretch, gap } = point(window * v * v);
        (first[node], gaps[node]) = (ln_first, gap);
        lengths[node] = stretch * 2.0 * window * v / panels as f64;
    }
    let weights = DVector::from_fn(count, |node, _| rule.weights[node % POINTS]);
    let measure = lengths.component_mul(&weights);

    // Stieltjes' procedure. Each function is ψ_k over `ln_factor`, plus earlier functions.
    let mut ln_factor = first.max();
    let mut now = first.map(|ln_first| (ln_first - ln_factor).exp());
    let mut before = DVector::zeros(count);
    let mut integrands = DMatrix::zeros(count, size);
    let mut ln_factors = 0.0;
    for k in 0..size {
        let weighted = now.component_mul(&now).component_mul(&measure);
        let square = weighted.sum();
        let (norm, center) = (square.sqrt(), weighted.dot(&gaps) / square);
        ln_factor += (norm / if k > 0 { basis.beta[k - 1] } else { 1.0 }).ln();
        ln_factors += ln_factor;
        now /= norm;
        integrands.set_column(k, &now.component_mul(&lengths));
        before.zip_zip_apply(&now, &gaps, |next, now, gap| {
            *next = (center - gap) * now - norm * *next
        });
        std::mem::swap(&mut now, &mut before);
    }
    context.check()?;

    // Each function's integral up to each node, times the node's weight.
    let by_panel = DMatrixView::from_slice(integrands.as_slice(), POINTS, panels * size);
    let mut running = &rule.running * by_panel;
    let mut totals = vec![0.0; size];
    for (index, (mut partial, values)) in
        running.column_iter_mut().zip(by_panel.column_iter()).enumerate()
    {
        let start = totals[index / panels];
        for node in 0..POINTS {
            partial[node] = (partial[node] + start) * rule.weights[node];
            totals[index / panels] += values[node] * rule.weights[node];
        }
    }
    let nested = DMatrixView::from_slice(running.as_slice(), count, size).transpose() * integrands;
    context.check()?;

    let order = size.next_multiple_of(2);
    let mut nested = nested.resize(order, order, 0.0);
    let mut ln_pfaffian: f64 = basis.c[..size].iter().step_by(2).map(|c| (2.0 / c).ln()).sum();
    if order > size {
        nested.column_mut(size).rows_mut(0, size).copy_from_slice(&totals);
        ln_pfaffian += basis.border().ln();
    }
    Ok(ln_factors + ln_abs_det(&nested - nested.transpose()) / 2.0 - ln_pfaffian)
}
