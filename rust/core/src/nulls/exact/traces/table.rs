//! A law as Legendre series of the logs of its tails, from which every function is read.

use super::super::ratio::padded;
use super::super::{Function, Side, Tails, Task, require_probability};
use super::chain::Nodes;
use super::rule::{FEW, RECURRENCE, SHORT, sums};
use crate::Result;
use crate::simd::math::{exp, ln, ln_1p};
use crate::simd::*;

/// No double lies further than this from a law's center, on the table's axis.
const ENDLESS: f64 = 1000.0;
/// The log of a probability that rounds to 0.
pub const UNDERFLOW: f64 = -746.0;

/// The error allowed in the log of a tail, which is relative once the tail underflows.
pub fn tolerance(ln_tail: f64) -> f64 {
    1e-10 * (ln_tail / -500.0).max(1.0)
}

/// The log of the tail that points away from the center, over a range of distances from it.
#[derive(Debug, Clone, Copy)]
pub struct Cell {
    pub start: f64,
    pub end: f64,
    pub series: Nodes<FEW>,
}

impl Cell {
    pub fn first(&self) -> f64 {
        self.series.as_chunks().0.iter().map(|[even, odd]| even - odd).sum()
    }

    pub fn last(&self) -> f64 {
        self.series.iter().sum()
    }

    /// The first `share` of this cell.
    pub fn part(&self, share: f64) -> Self {
        let points = Nodes::new(|i| share * (1.0 + SHORT.nodes.high[i]) - 1.0);
        let series = SHORT.series(&sums(&*self.series, &points));
        Self { start: self.start, end: self.start + share * (self.end - self.start), series }
    }

    /// What follows this cell, if the tail goes on to fall as a power.
    pub fn continued(&self, power: f64) -> Self {
        let mut series = Nodes::ZERO;
        series[1] = -power * (ENDLESS - self.end) / 2.0;
        series[0] = self.last() + series[1];
        Self { start: self.end, end: ENDLESS, series }
    }
}

/// The axis is the log of x over `center`, or if x has a `ceiling`, of x / (ceiling - x) over it.
#[derive(Debug, Clone, Copy)]
pub struct Axis {
    pub center: f64,
    pub ceiling: Option<f64>,
}

impl Axis {
    #[inline(always)]
    fn place<S: Simd>(self, x: Lanes<S>) -> Lanes<S> {
        let room = match self.ceiling {
            Some(ceiling) => (-x + ceiling).max(0.0) * self.center,
            None => splat(x.simd, self.center),
        };
        let ratio = x / room;
        let mut place = ln(ratio);
        for lane in set_bits((!(ratio.simd_gt(1e-300) & ratio.simd_lt(1e300))).to_bitmask()) {
            place[lane] = x[lane].max(0.0).ln() - room[lane].ln();
        }
        place
    }

    #[inline(always)]
    fn point<S: Simd>(self, place: Lanes<S>) -> Lanes<S> {
        let half = exp(place * 0.5);
        let odds = half * self.center * half;
        match self.ceiling {
            Some(ceiling) => {
                let rest = (odds + 1.0).recip() * ceiling;
                odds.simd_gt(1.0).select(-rest + ceiling, odds * rest)
            }
            None => odds,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Table {
    axis: Axis,
    /// The lower tail's cells from the outermost inward, and then the upper tail's outward.
    cells: Vec<Cell>,
    lower_cells: usize,
    /// Where each cell but the first begins on the axis.
    breaks: Vec<f64>,
    /// At each break, the log of the lower tail, or from the center on minus that of the upper.
    levels: Vec<f64>,
}

impl Table {
    /// Each tail's cells run from the center outward. None if either has none.
    pub fn new(axis: Axis, lower: Vec<Cell>, upper: Vec<Cell>) -> Option<Self> {
        if lower.is_empty() || upper.is_empty() {
            return None;
        }
        let inward = lower[1..].iter().rev().map(|cell| (-cell.start, cell.first()));
        let outward = upper.iter().map(|cell| (cell.start, -cell.first()));
        let (breaks, levels) = inward.chain(outward).unzip();
        let lower_cells = lower.len();
        let cells = lower.into_iter().rev().chain(upper).collect();
        Some(Self { axis, cells, lower_cells, breaks, levels })
    }

    fn outermost(&self, side: Side) -> &Cell {
        &self.cells[if side == Side::Lower { 0 } else { self.cells.len() - 1 }]
    }

    /// The log of the least tail that the table holds on this side.
    pub fn depth(&self, side: Side) -> f64 {
        let cell = self.outermost(side);
        if cell.end == ENDLESS { f64::NEG_INFINITY } else { cell.last() }
    }

    /// A point just inside the table's end on this side.
    pub fn end(&self, side: Side) -> f64 {
        let (cell, sign) = (self.outermost(side), if side == Side::Upper { 1.0 } else { -1.0 });
        let x = with_simd!(simd => self.axis.point(splat(simd, sign * cell.end))[0]);
        match (cell.end == ENDLESS, side) {
            (true, Side::Upper) => f64::INFINITY,
            _ => x * (1.0 - sign * 1e-13),
        }
    }

    /// This table, on the `doubted` sides only as far out as `other` agrees with it.
    pub fn confirmed(&self, other: &Self, doubted: &[Side]) -> Option<Self> {
        let (lower, upper) = self.cells.split_at(self.lower_cells);
        let kept = |side, cells: Vec<Cell>| match doubted.contains(&side) {
            true => self.agreed(other, side, &cells),
            false => cells,
        };
        let lower = kept(Side::Lower, lower.iter().rev().copied().collect());
        Self::new(self.axis, lower, kept(Side::Upper, upper.to_vec()))
    }

    fn agreed(&self, other: &Self, side: Side, cells: &[Cell]) -> Vec<Cell> {
        let (sign, mut kept) = (if side == Side::Upper { 1.0 } else { -1.0 }, Vec::new());
        for cell in cells {
            // A power is checked where it starts.
            let width = if cell.end == ENDLESS { 1.0 } else { cell.end - cell.start };
            let shares = Nodes::<FEW>::new(|i| (1.0 + SHORT.nodes.high[i]) / 2.0);
            let mut x = Nodes::<FEW>::new(|i| sign * (cell.start + width * shares[i]));
            let [mut own, mut theirs] = [Nodes::<FEW>::ZERO; 2];
            with_simd!(simd => {
                for vector in 0..FEW / LANES {
                    x.store(vector, self.axis.point(x.load(simd, vector)));
                }
                self.tails(simd, (Function::LnTail, side), &*x, &mut *own);
                other.tails(simd, (Function::LnTail, side), &*x, &mut *theirs);
            });
            let agrees =
                |&i: &usize| own[i] == theirs[i] || (own[i] - theirs[i]).abs() <= tolerance(own[i]);
            match (0..FEW).take_while(agrees).count() {
                FEW => kept.push(*cell),
                count => {
                    kept.extend(
                        (count > 1 && cell.end < ENDLESS).then(|| cell.part(shares[count - 1])),
                    );
                    break;
                }
            }
        }
        kept
    }

    /// Fills `out` with a function of each input, and with NaN where the table cannot tell.
    pub fn evaluate(&self, task: Task, inputs: &[f64], out: &mut [f64]) -> Result<()> {
        if task.0 == Function::Quantile {
            inputs.iter().try_for_each(|&q| require_probability(q))?;
            with_simd!(simd => self.quantiles(simd, task.1, inputs, out));
        } else {
            with_simd!(simd => self.tails(simd, task, inputs, out));
        }
        Ok(())
    }

    /// The cell in each lane, which is the one after the `marks` up to its `key`.
    #[inline(always)]
    fn gather<S: Simd>(&self, marks: &[f64], key: Lanes<S>) -> Gathered<S> {
        let (mut start, mut end, mut halves) = ([0.0; LANES], [0.0; LANES], [[key; LANES]; 2]);
        for (lane, key_of_lane) in key.to_array().into_iter().enumerate() {
            let cell = &self.cells[marks.partition_point(|&mark| mark <= key_of_lane)];
            (start[lane], end[lane]) = (cell.start, cell.end);
            halves[0][lane] = cell.series.load(key.simd, 0);
            halves[1][lane] = cell.series.load(key.simd, 1);
        }
        Gathered {
            start: Lanes::load_array(key.simd, start),
            end: Lanes::load_array(key.simd, end),
            terms: [transpose(halves[0]), transpose(halves[1])],
        }
    }

    #[simd]
    fn tails<S: Simd>(&self, simd: S, task: Task, x: &[f64], out: &mut [f64]) {
        // Past the table's end a tail is taken as 0, wherever that cannot show in the result.
        let [lower_known, upper_known] = [Side::Lower, Side::Upper].map(|side| match task {
            (Function::LnTail, asked) if asked == side => false,
            (Function::Tail, asked) if asked != side => {
                self.depth(side) < (f64::EPSILON / 4.0).ln()
            }
            _ => self.depth(side) < UNDERFLOW,
        });
        let none = splat(simd, f64::NEG_INFINITY);
        for (x, out) in x.chunks(LANES).zip(out.chunks_mut(LANES)) {
            let x = padded(simd, x);
            let place = self.axis.place(x);
            let (distance, upper) = (place.abs(), place.simd_ge(0.0));
            let cells = self.gather(&self.breaks, place);
            let within = (distance - cells.start) / (cells.end - cells.start) * 2.0 - 1.0;
            let beyond = distance.simd_gt(cells.end);
            let ln = beyond.select(none, cells.value_and_slope(within).0);
            let mut values = Tails { ln, upper }.value(task);
            for lane in set_bits(beyond.to_bitmask()) {
                let known = if place[lane] > 0.0 { upper_known } else { lower_known };
                if !known && place[lane].is_finite() {
                    values[lane] = f64::NAN;
                }
            }
            out.copy_from_slice(&x.simd_eq(x).select(values, x).to_array()[..out.len()]);
        }
    }

    #[simd]
    fn quantiles<S: Simd>(&self, simd: S, side: Side, q: &[f64], out: &mut [f64]) {
        let (one, at_center) = (splat(simd, 1.0), -self.levels[self.lower_cells - 1]);
        for (run, out) in q.chunks(LANES).zip(out.chunks_mut(LANES)) {
            let q = padded(simd, run);
            let (mut own, mut other) = (ln(q), ln_1p(-q));
            for lane in set_bits((!(q.simd_gt(1e-300) & q.simd_lt(1.0))).to_bitmask()) {
                (own[lane], other[lane]) = (q[lane].ln(), (-q[lane]).ln_1p());
            }
            let (below, above) = if side == Side::Lower { (own, other) } else { (other, own) };
            let upper = above.simd_le(at_center);
            let target = upper.select(above, below);
            let cells = self.gather(&self.levels, upper.select(-target, target));
            // The log of a tail is nearly straight within a cell, so Newton's method is quick.
            let (mut within, mut open) = (splat(simd, 0.0), target.simd_gt(f64::NEG_INFINITY));
            for _ in 0..50 {
                let (value, slope) = cells.value_and_slope(within);
                let next = (within + (target - value) / slope).max(-1.0).min(1.0);
                let moved = (next - within).abs().simd_gt(1e-8);
                within = open.select(next, within);
                open &= moved;
                if !open.any_true() {
                    break;
                }
            }
            let distance = ((within + 1.0) * 0.5).mul_add(cells.end - cells.start, cells.start);
            let distance = target.simd_eq(f64::NEG_INFINITY).select(one * ENDLESS, distance);
            let points = self.axis.point(upper.select(distance, -distance));
            let depth = upper.select(one * self.depth(Side::Upper), one * self.depth(Side::Lower));
            let known = (target.simd_ge(depth) | target.simd_eq(f64::NEG_INFINITY)) & q.simd_eq(q);
            out.copy_from_slice(&known.select(points, one * f64::NAN).to_array()[..out.len()]);
        }
    }
}

/// A cell in each lane.
struct Gathered<S: Simd> {
    start: Lanes<S>,
    end: Lanes<S>,
    terms: [[Lanes<S>; LANES]; 2],
}

impl<S: Simd> Gathered<S> {
    #[inline(always)]
    fn value_and_slope(&self, within: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        let [mut value, mut slope] = [[splat(within.simd, 0.0); 2]; 2];
        for degree in (0..FEW).rev() {
            let (near, far) = RECURRENCE[degree];
            let (factor, term) = (within * near, self.terms.as_flattened()[degree]);
            slope = [factor.mul_add(slope[0], slope[1].mul_add(-far, value[0] * near)), slope[0]];
            value = [factor.mul_add(value[0], value[1].mul_add(-far, term)), value[0]];
        }
        (value[0], slope[0])
    }
}
