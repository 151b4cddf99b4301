//! Completion on a small graph that is not chordal, for eight matrices at once.
//!
//! Each variable in turn is regressed on its neighbours, which maximises the determinant over its
//! unknown entries. This is quick away from the boundary; Newton's method takes what it leaves.

use crate::blas::tiles::triangle;
use crate::graph::{Elimination, Graph};
use crate::simd::number::{Flags, Number};
use crate::simd::*;
use crate::{Context, Result};

const MOST_SWEEPS: usize = 300;
/// The last change allowed in a correlation, over the least share of variance that a variable keeps.
const TOLERANCE: f64 = 1e-12;

/// How many sweeps to spend on a stack of `count` matrices, which is a part of the time that
/// Newton's method would take. Zero if that is too few to be of use.
pub(super) fn budget(graph: &Graph, count: usize) -> usize {
    let p = graph.nodes();
    if p > 256 {
        return 0;
    } else if p <= 64 && count > 1 {
        return MOST_SWEEPS;
    }
    let degrees = (0..p).map(|node| graph.rows().row(node).len());
    let nanoseconds: usize = degrees.map(|degree| degree.pow(3) / 12 + (p + 40) * degree / 2).sum();
    let sweeps = 2000 * count.min(LANES) * (p + graph.edge_count()) / nanoseconds;
    if sweeps < 12 { 0 } else { sweeps.min(MOST_SWEEPS) }
}

/// [`Sweeps::fill`] for one matrix. Returns the last change if it converged, and otherwise leaves
/// `known` as it was.
pub(super) fn fill_one(
    context: Context,
    (graph, layout): (&Graph, &Elimination),
    known: &mut [f64],
) -> Result<Option<f64>> {
    let most = budget(graph, 1);
    if most == 0 {
        return Ok(None);
    }
    with_simd!(simd => {
        let mut lanes = collected(known.iter().map(|&entry| splat(simd, entry)))?;
        let (change, unsettled) = Sweeps::new(simd, graph, most)?.fill(simd, context, (graph, layout), &mut lanes)?;
        if unsettled != 0 {
            return Ok(None);
        }
        known.iter_mut().zip(&lanes).for_each(|(entry, lanes)| *entry = lanes[0]);
        Ok(Some(change[0]))
    })
}

pub(super) struct Sweeps<S: Simd> {
    correlations: Vec<Lanes<S>>,
    /// The known correlations, by entry of the graph.
    targets: Vec<Lanes<S>>,
    scales: Vec<Lanes<S>>,
    /// The Cholesky factor of the neighbours' block, with the reciprocals of its diagonal.
    triangle: Vec<Lanes<S>>,
    coefficients: Vec<Lanes<S>>,
    neighbours: Vec<usize>,
    most_sweeps: usize,
}

impl<S: Simd> Sweeps<S> {
    pub fn new(simd: S, graph: &Graph, most_sweeps: usize) -> Result<Self> {
        let (p, lanes) = (graph.nodes(), |len| filled(len, splat(simd, 0.0)));
        Ok(Self {
            correlations: lanes(p * p)?,
            targets: lanes(graph.rows().columns.len())?,
            scales: lanes(p)?,
            triangle: lanes(triangle(p))?,
            coefficients: lanes(p)?,
            neighbours: Vec::new(),
            most_sweeps,
        })
    }

    /// Fills the slots of `known` that the triangulation added. Returns the last change in each
    /// lane, and flags those that have not converged.
    #[simd]
    pub fn fill(
        &mut self,
        simd: S,
        context: Context,
        (graph, layout): (&Graph, &Elimination),
        known: &mut [Lanes<S>],
    ) -> Result<(Lanes<S>, Flags)> {
        let (p, rows, zero) = (graph.nodes(), graph.rows(), splat(simd, 0.0));
        self.correlations.fill(zero);
        for (position, &node) in layout.order.iter().enumerate() {
            self.scales[node as usize] = known[layout.diagonal(position)].sqrt();
            self.correlations[node as usize * (p + 1)] = zero + 1.0;
        }
        for node in 0..p {
            for entry in rows.range(node) {
                let scale = self.scales[node] * self.scales[rows.columns[entry] as usize];
                self.targets[entry] = known[layout.slots[entry] as usize] / scale;
            }
        }
        let (mut change, mut unsettled, mut least_share) = (zero, Flags::MAX, 0.5);
        for sweep in 0..self.most_sweeps {
            if sweep % 16 == 15 || p > 64 {
                context.check()?;
            }
            let mut least = zero + 1.0;
            change = zero;
            for node in 0..p {
                let share = self.regress(simd, graph, node);
                // Until the known entries fit together, a raised variance keeps the matrix definite.
                self.correlations[node * (p + 1)] = (zero + least_share - share).max(0.0) + 1.0;
                least = least.min(share);
                change = change.max(self.update(simd, p, node)) + share * 0.0;
            }
            unsettled =
                (least * TOLERANCE).not_above(change) | least.not_above(zero + least_share * 4.0);
            let hopeless =
                change.not_finite() | if sweep < 20 { 0 } else { least.not_above(zero + 1e-3) };
            if sweep > 0 && unsettled & !hopeless == 0 {
                break;
            }
            least_share = (least_share * 0.25).max(1e-4);
        }
        for (position, &node) in layout.order.iter().enumerate() {
            for slot in layout.lower().range(position) {
                let (a, b) =
                    (node as usize, layout.order[layout.lower().columns[slot] as usize] as usize);
                known[slot] = self.correlations[a * p + b] * self.scales[a] * self.scales[b];
            }
        }
        Ok((change, unsettled))
    }

    /// Regresses `node` on its neighbours, and returns the share of its variance that is left.
    ///
    /// Factorising while the block is gathered is faster than handing it to the kernels on tiles.
    #[inline(always)]
    fn regress(&mut self, simd: S, graph: &Graph, node: usize) -> Lanes<S> {
        let Self { correlations, triangle: lower, coefficients, neighbours, .. } = self;
        let (p, rows, mut share) = (graph.nodes(), graph.rows(), splat(simd, 1.0));
        neighbours.clear();
        for entry in rows.range(node) {
            let (neighbour, i) = (rows.columns[entry] as usize, neighbours.len());
            if neighbour == node {
                continue;
            }
            let (above, row) = lower.split_at_mut(triangle(i));
            let (mut pivot, mut target) = (correlations[neighbour * (p + 1)], self.targets[entry]);
            for (j, &other) in neighbours.iter().enumerate() {
                let (earlier, mut sum) =
                    (&above[triangle(j)..][..=j], correlations[neighbour * p + other]);
                for (&a, &b) in row[..j].iter().zip(earlier) {
                    sum = (-a).mul_add(b, sum);
                }
                row[j] = sum * earlier[j];
                pivot = (-row[j]).mul_add(row[j], pivot);
                target = (-row[j]).mul_add(coefficients[j], target);
            }
            row[i] = pivot.sqrt().recip();
            coefficients[i] = target * row[i];
            share = (-coefficients[i]).mul_add(coefficients[i], share);
            neighbours.push(neighbour);
        }
        for i in (0..neighbours.len()).rev() {
            let row = &lower[triangle(i)..][..=i];
            let solved = coefficients[i] * row[i];
            for (coefficient, &entry) in coefficients[..i].iter_mut().zip(row) {
                *coefficient = (-entry).mul_add(solved, *coefficient);
            }
            coefficients[i] = solved;
        }
        share
    }

    /// Gives `node` the correlations that its regression implies, and returns the largest change.
    #[inline(always)]
    fn update(&mut self, simd: S, p: usize, node: usize) -> Lanes<S> {
        let mut change = splat(simd, 0.0);
        for other in (0..node).chain(node + 1..p) {
            let (row, mut sum) = (&mut self.correlations[other * p..][..p], splat(simd, 0.0));
            for (&coefficient, &neighbour) in self.coefficients.iter().zip(&self.neighbours) {
                sum = coefficient.mul_add(row[neighbour], sum);
            }
            change = change.max((sum - row[node]).abs());
            row[node] = sum;
            self.correlations[node * p + other] = sum;
        }
        change
    }
}
