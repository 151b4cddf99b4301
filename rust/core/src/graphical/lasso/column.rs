//! One variable's regression on the others: minimise ½ βᵀ W β - sᵀ β + Σ τ_k |β_k|.

use crate::blas::algebra::{combine, factorize, solve};
use crate::blas::{Matrix, add_multiple, dot};
use crate::simd::*;
use crate::{Context, Result};

/// How many `f32` fill a cache line.
const LINE: usize = 16;
/// W is about to change again, so to reduce the error further is usually wasted.
const REDUCTION: f64 = 0.2;

/// W in single precision. Coordinate descent is bound by memory, and uses it only for corrections.
pub(super) struct Single {
    values: Vec<f32>,
    offset: usize,
    stride: usize,
    /// The product of W and the change in β so far follows the last row.
    rows: usize,
}

impl Single {
    pub fn of(matrix: &Matrix, n: usize) -> Result<Self> {
        let stride = n.next_multiple_of(LINE) | LINE;
        let mut values = filled((n + 1) * stride + LINE, 0.0f32)?;
        let offset = values.as_ptr().align_offset(64).min(LINE);
        for j in 0..n {
            for (to, &from) in values[offset + j * stride..].iter_mut().zip(matrix.column(j)) {
                *to = from as f32;
            }
        }
        Ok(Self { values, offset, stride, rows: n })
    }

    /// Replaces row and column `j`.
    #[inline(always)]
    pub fn set(&mut self, j: usize, new: &[f64]) {
        let values = &mut self.values[self.offset..];
        values[j * self.stride..].iter_mut().zip(new).for_each(|(to, &from)| *to = from as f32);
        for (to, &from) in values[j..].iter_mut().step_by(self.stride).zip(new) {
            *to = from as f32;
        }
    }

    #[inline(always)]
    fn split(&mut self) -> (&[f32], &mut [f32]) {
        let (rows, rest) = self.values[self.offset..].split_at_mut(self.rows * self.stride);
        (rows, &mut rest[..self.rows.next_multiple_of(LINE)])
    }
}

/// The vectors are padded with zeros to whole lanes. An infinite threshold keeps a variable out.
pub(super) struct Column {
    n: usize,
    pub targets: Vec<f64>,
    pub thresholds: Vec<f64>,
    pub coefficients: Vec<f64>,
    /// W β.
    pub fitted: Vec<f64>,
    /// The share of its error that one visit leaves.
    pub reduction: f64,
    /// How far each coordinate is from its condition for a minimum.
    violations: Vec<f64>,
    chosen: Vec<u32>,
    weights: Vec<f64>,
    block: Matrix,
}

impl Column {
    pub fn new(n: usize) -> Result<Self> {
        let vector = || filled(n.next_multiple_of(LANES), 0.0);
        Ok(Self {
            n,
            targets: vector()?,
            thresholds: vector()?,
            coefficients: vector()?,
            fitted: vector()?,
            reduction: REDUCTION,
            violations: vector()?,
            chosen: Vec::new(),
            weights: Vec::new(),
            block: Matrix::default(),
        })
    }

    /// Improves the coefficients, and sets `fitted`. The smaller the `share` of variance that the
    /// regression leaves, the less error it can afford.
    #[simd]
    pub fn solve<S: Simd>(
        &mut self,
        simd: S,
        context: Context,
        covariance: &Matrix,
        single: &mut Single,
        share: f64,
    ) -> Result<()> {
        self.refit(simd, covariance);
        let size: f64 = self.weights.iter().map(|weight| weight.abs()).sum();
        let mut violation = self.measure(simd, single.split().1);
        let noise = 4.0 * f64::EPSILON * (1.0 + size);
        let goal = (self.reduction * violation).min(0.1 * share / (1.0 + size)).max(noise);
        for round in 0..50 {
            if violation <= goal {
                break;
            }
            // Descent goes on until it has cost about as much as a direct solve would.
            let active = self.chosen.len().max(4) as f64;
            let direct = 2e3 + active * active * (2.0 + active / 100.0);
            let budget = (direct / (8.0 + self.n as f64 / 30.0)) as usize;
            violation = self.descend(simd, covariance, single, (violation, goal), budget);
            let correction = single.split().1;
            for (entry, &more) in self.fitted.iter_mut().zip(&*correction) {
                *entry += f64::from(more);
            }
            correction.fill(0.0);
            if violation <= goal && share > 1e-3 && round == 0 {
                break;
            }
            context.check()?;
            self.refit(simd, covariance);
            if violation > goal {
                self.solve_on_support(simd, context, covariance)?;
                self.refit(simd, covariance);
            }
            violation = self.measure(simd, single.split().1);
        }
        Ok(())
    }

    /// Lists the nonzero coefficients in `chosen` and `weights`, and computes `fitted` from them.
    #[inline(always)]
    fn refit<S: Simd>(&mut self, simd: S, covariance: &Matrix) {
        choose_above(simd, &self.coefficients, 0.0, &mut self.chosen);
        self.weights.clear();
        self.weights.extend(self.chosen.iter().map(|&k| self.coefficients[k as usize]));
        combine(simd, covariance, &self.chosen, &self.weights, &mut self.fitted[..self.n]);
    }

    /// Sets `violations`, given a `correction` to `fitted`, and returns the largest.
    #[inline(always)]
    fn measure<S: Simd>(&mut self, simd: S, correction: &[f32]) -> f64 {
        let (zero, mut largest) = (splat(simd, 0.0), splat(simd, 0.0));
        for at in (0..self.violations.len()).step_by(LANES) {
            let more: &[f32; LANES] = correction[at..].first_chunk().expect("whole lanes");
            let more = Lanes::load_array(simd, more.map(f64::from));
            let gradient = Lanes::from_slice(simd, &self.targets[at..][..LANES])
                - Lanes::from_slice(simd, &self.fitted[at..][..LANES])
                - more;
            let threshold = Lanes::from_slice(simd, &self.thresholds[at..][..LANES]);
            let coefficient = Lanes::from_slice(simd, &self.coefficients[at..][..LANES]);
            let violation = coefficient.simd_eq(0.0).select(
                (gradient.abs() - threshold).max(zero),
                (gradient - threshold.copysign(coefficient)).abs(),
            );
            violation.store_slice(&mut self.violations[at..][..LANES]);
            largest = largest.max(violation);
        }
        largest.reduce_max()
    }

    /// Coordinate descent on the worst violators, for about `budget` updates at most.
    #[inline(always)]
    fn descend<S: Simd>(
        &mut self,
        simd: S,
        covariance: &Matrix,
        single: &mut Single,
        (mut violation, goal): (f64, f64),
        budget: usize,
    ) -> f64 {
        let (stride, mut spent) = (single.stride, 0);
        let (rows, correction) = single.split();
        while violation > goal && spent < budget {
            let worthwhile = 0.5 * violation;
            choose_above(simd, &self.violations, worthwhile, &mut self.chosen);
            for &k in &self.chosen {
                let k = k as usize;
                let (variance, old) = (covariance.column(k)[k], self.coefficients[k]);
                let pull =
                    self.targets[k] - self.fitted[k] + variance * old - f64::from(correction[k]);
                let new =
                    (pull.abs() - self.thresholds[k]).max(0.0).copysign(pull) * variance.recip();
                if (new - old).abs() > 0.5 * worthwhile || new == 0.0 && old != 0.0 {
                    self.coefficients[k] = new;
                    let step = fearless_simd::f32x16::splat(simd, (new - old) as f32);
                    let row = rows[k * stride..].as_chunks::<LINE>().0;
                    for (sum, row) in correction.as_chunks_mut::<LINE>().0.iter_mut().zip(row) {
                        let (row, before) = (
                            fearless_simd::f32x16::from_slice(simd, row),
                            fearless_simd::f32x16::from_slice(simd, sum),
                        );
                        step.mul_add(row, before).store_slice(sum);
                    }
                    spent += 1;
                }
            }
            spent += 2;
            violation = self.measure(simd, correction);
        }
        violation
    }

    /// Moves to the minimum with the present signs, dropping each coefficient that reaches zero.
    #[simd]
    fn solve_on_support<S: Simd>(
        &mut self,
        simd: S,
        context: Context,
        covariance: &Matrix,
    ) -> Result<()> {
        let Self {
            n, targets, thresholds, coefficients, fitted, chosen, weights: step, block, ..
        } = self;
        for _ in 0..8 {
            let size = chosen.len();
            block.reshape(size, size)?;
            step.clear();
            for (j, &k) in chosen.iter().enumerate() {
                let (k, column) = (k as usize, covariance.column(k as usize));
                for (entry, &i) in block.column_mut(j)[j..].iter_mut().zip(&chosen[j..]) {
                    *entry = column[i as usize];
                }
                step.push(targets[k] - fitted[k] - thresholds[k].copysign(coefficients[k]));
            }
            if size == 0 || !factorize(context, block)? {
                break;
            }
            solve(simd, block, step);
            let reach = |k: u32, step: f64| match -coefficients[k as usize] / step {
                reach if reach > 0.0 && thresholds[k as usize] > 0.0 => reach,
                _ => f64::INFINITY,
            };
            let reaches: Vec<f64> =
                chosen.iter().zip(step.iter()).map(|(&k, &step)| reach(k, step)).collect();
            let first_zero = reaches.iter().copied().fold(1.0, f64::min);
            let moves = |length: f64| {
                step.iter().zip(&reaches).map(move |(step, reach)| step * reach.min(length))
            };
            // Going on past the first zero drops many at once. It must end nearer to the minimum.
            let distance = |length: f64| {
                let rest: Vec<f64> =
                    moves(length).zip(step.iter()).map(|(moved, step)| step - moved).collect();
                weighted_square(simd, block, &rest)
            };
            let length = match first_zero < 1.0 {
                true => {
                    let safe = distance(first_zero);
                    let mut longer = [1.0, 0.5, 0.25, 0.1, 0.03].into_iter();
                    longer
                        .find(|&length| length > first_zero && distance(length) < safe)
                        .unwrap_or(first_zero)
                }
                false => 1.0,
            };
            for ((&k, moved), &reach) in chosen.iter().zip(moves(length)).zip(&reaches) {
                let k = k as usize;
                coefficients[k] = if reach <= length { 0.0 } else { coefficients[k] + moved };
                add_multiple(simd, &mut fitted[..*n], moved, covariance.column(k));
            }
            if first_zero == 1.0 {
                break;
            }
            chosen.retain(|&k| coefficients[k as usize] != 0.0);
        }
        Ok(())
    }
}

/// xᵀ L Lᵀ x for the lower triangular `factor` L.
#[simd]
fn weighted_square<S: Simd>(simd: S, factor: &Matrix, x: &[f64]) -> f64 {
    let mut sum = 0.0;
    for j in 0..x.len() {
        sum += dot(simd, &factor.column(j)[j..], &x[j..]).powi(2);
    }
    sum
}

/// Lists where `values`, of whole lanes, exceed `floor` in magnitude.
#[inline(always)]
fn choose_above<S: Simd>(simd: S, values: &[f64], floor: f64, chosen: &mut Vec<u32>) {
    chosen.clear();
    for (group, values) in values.chunks(64).enumerate() {
        let mut mask = 0;
        for (at, values) in values.as_chunks::<LANES>().0.iter().enumerate() {
            mask |=
                Lanes::from_slice(simd, values).abs().simd_gt(floor).to_bitmask() << (at * LANES);
        }
        chosen.extend(set_bits(mask).map(|bit| (64 * group + bit) as u32));
    }
}
