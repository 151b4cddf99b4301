//! Newton steps by a direct solve in double-double arithmetic.
//!
//! The Hessian's condition number is the square of Θ's, so `f64` runs out of digits halfway to the
//! boundary. The factor, once rounded, still holds both Σ and Θ to full precision.

use super::{Method, Problem, Quad};
use crate::blas::algebra::largest;
use crate::simd::wide::Wide;
use crate::simd::*;
use crate::{Context, Result};

/// The most nodes and edges together that a direct solve takes.
const MOST_ENTRIES: usize = 3000;

/// The rough time of one step in nanoseconds, unless the problem is too large.
pub(super) fn cost(problem: &Problem) -> Option<f64> {
    let (p, entries) = (problem.nodes as f64, problem.ends.len() as f64);
    let products = entries.powi(3) / 6.0 + p.powi(3) / 2.0;
    (problem.ends.len() <= MOST_ENTRIES)
        .then_some(0.3 * products + 25.0 * (entries * entries + 2.0 * p * p))
}

/// A matrix with each row's leading parts, then its trailing parts, padded to whole vectors.
struct Table {
    values: Vec<f64>,
    width: usize,
}

impl Table {
    fn zeros(rows: usize, columns: usize) -> Result<Self> {
        let width = columns.next_multiple_of(LANES);
        Ok(Self { values: filled(2 * rows * width, 0.0)?, width })
    }

    #[inline(always)]
    fn row(&self, i: usize) -> (&[f64], &[f64]) {
        self.values[2 * i * self.width..][..2 * self.width].split_at(self.width)
    }

    #[inline(always)]
    fn get(&self, i: usize, j: usize) -> Quad {
        let (high, low) = self.row(i);
        Quad { 0: high[j], 1: low[j] }
    }

    #[inline(always)]
    fn set(&mut self, i: usize, j: usize, value: Quad) {
        self.values[2 * i * self.width + j] = value.0;
        self.values[(2 * i + 1) * self.width + j] = value.1;
    }

    /// The inner product of two rows over `columns`. Next to those, one of them must hold zeros.
    #[simd]
    fn dot<S: Simd>(&self, simd: S, i: usize, j: usize, columns: std::ops::Range<usize>) -> Quad {
        let (a, b, mut sum) = (self.row(i), self.row(j), Wide::splat(simd, [0.0; 2]));
        for at in (columns.start / LANES * LANES..columns.end).step_by(LANES) {
            sum = sum.plus(load(simd, a, at) * load(simd, b, at));
        }
        let [high, low] = sum.total();
        Quad { 0: high, 1: low }
    }

    /// The Cholesky factor of the leading `size` rows of the matrix that `entry` gives, with any
    /// further `rows` solved against it. Row `i` is zero before column `start(i)`, which ascends.
    #[simd]
    fn factorize<S: Simd>(
        &mut self,
        simd: S,
        context: Context,
        (rows, size): (std::ops::Range<usize>, usize),
        start: &dyn Fn(usize) -> usize,
        entry: &dyn Fn(usize, usize) -> Quad,
    ) -> Result<bool> {
        const BLOCK: usize = 16;
        self.values[2 * rows.start * self.width..2 * rows.end * self.width].fill(0.0);
        for top in rows.clone().step_by(BLOCK) {
            context.check()?;
            let bottom = rows.end.min(top + BLOCK);
            for j in start(top)..bottom.min(size) {
                let mut reciprocal = if j < top { self.get(j, j).recip() } else { Quad::ZERO };
                for i in top.max(j)..bottom {
                    let rest = entry(i, j) - self.dot(simd, i, j, start(i)..j);
                    if i != j {
                        self.set(i, j, rest * reciprocal);
                    } else if rest.0 > 0.0 {
                        self.set(j, j, rest.sqrt());
                        reciprocal = self.get(j, j).recip();
                    } else {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, (high, low): (&[f64], &[f64]), at: usize) -> Wide<S> {
    let (high, low) = (&high[at..][..LANES], &low[at..][..LANES]);
    Wide { high: Lanes::from_slice(simd, high), low: Lanes::from_slice(simd, low) }
}

/// Variables are numbered backwards from the last position, so that the factor's pattern is sparse.
pub(super) struct Precise<'a> {
    problem: &'a Problem<'a>,
    ends: Vec<[usize; 2]>,
    /// Θ, and then Σ.
    square: Vec<Quad>,
    /// The Cholesky factor L of Θ, and below it L⁻ᵀ.
    factor: Table,
    /// The Cholesky factor of the Hessian, and below it the gradient solved against it.
    hessian: Table,
}

impl<'a> Precise<'a> {
    pub fn new(problem: &'a Problem) -> Result<Self> {
        let (p, entries) = (problem.nodes, problem.ends.len());
        Ok(Self {
            problem,
            ends: problem.ends.iter().map(|ends| ends.map(|end| p - 1 - end as usize)).collect(),
            square: filled(p * p, Quad::ZERO)?,
            factor: Table::zeros(2 * p, p)?,
            hessian: Table::zeros(entries + 1, entries)?,
        })
    }

    /// The last factor, by slots.
    pub fn round_factor(&self, out: &mut [f64]) {
        let (lower, last) = (self.problem.separators.layout.lower(), self.problem.nodes - 1);
        for position in 0..=last {
            for slot in lower.range(position) {
                out[slot] = self.factor.get(last - lower.columns[slot] as usize, last - position).0;
            }
        }
    }
}

impl Method for Precise<'_> {
    fn factorize(&mut self, context: Context, theta: &[Quad]) -> Result<Option<f64>> {
        let p = self.problem.nodes;
        self.square.fill(Quad::ZERO);
        self.ends.iter().zip(theta).for_each(|(&[a, b], &entry)| self.square[b * p + a] = entry);
        let entry = |i, j| self.square[i * p + j];
        let definite =
            with_simd!(simd => self.factor.factorize(simd, context, (0..p, p), &|_| 0, &entry))?;
        Ok(definite.then(|| (0..p).map(|i| 2.0 * self.factor.get(i, i).0.ln()).sum()))
    }

    fn residual(&mut self, context: Context, shift: f64) -> Result<f64> {
        let p = self.problem.nodes;
        let identity = |i, j| if i == p + j { Quad::ONE } else { Quad::ZERO };
        with_simd!(simd => {
            self.factor.factorize(simd, context, (p..2 * p, p), &|i| i - p, &identity)?;
            for i in 0..p {
                context.check()?;
                for j in 0..=i {
                    let entry = self.factor.dot(simd, p + i, p + j, i..p);
                    (self.square[i * p + j], self.square[j * p + i]) = (entry, entry);
                }
            }
            Ok::<(), crate::Error>(())
        })?;
        let error = |(entry, &[a, b]): (usize, &[usize; 2])| {
            (self.square[a * p + b] - self.problem.target(entry, shift)).0
        };
        Ok(largest(self.ends.iter().enumerate().map(error)))
    }

    fn direction(
        &mut self,
        context: Context,
        shift: f64,
        step: &mut [Quad],
    ) -> Result<Option<f64>> {
        let Self { problem, ends, square, hessian, .. } = self;
        let (p, size) = (problem.nodes, ends.len());
        let entry = |i: usize, j: usize| {
            let [a, b] = ends[j];
            match ends.get(i) {
                Some(&[c, d]) => {
                    square[c * p + a] * square[d * p + b] + square[d * p + a] * square[c * p + b]
                }
                None => square[a * p + b] - problem.target(j, shift),
            }
        };
        if !with_simd!(simd => hessian.factorize(simd, context, (0..size + 1, size), &|_| 0, &entry))?
        {
            return Ok(None);
        }
        step.iter_mut().enumerate().for_each(|(j, entry)| *entry = hessian.get(size, j));
        let decrease = 2.0 * step.iter().map(|entry| entry.0 * entry.0).sum::<f64>();
        for i in (0..size).rev() {
            let solved = step[i] / hessian.get(i, i);
            for (j, entry) in step[..i].iter_mut().enumerate() {
                *entry -= hessian.get(i, j) * solved;
            }
            // The unknown of a diagonal entry is half its change, as it occurs once and not twice.
            step[i] = solved * Quad::from(2.0 / problem.multiplicity(i));
        }
        Ok(Some(decrease))
    }
}
