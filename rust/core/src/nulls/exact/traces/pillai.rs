//! Pillai's trace, from Davis's (1970) differential system.
//!
//! Toss one coin for each root, with the root as its chance, and let K count the successes. The
//! trace is the stationary law of dx/dt = K - x, where K is a birth-death chain. So the joint tails
//! P(trace > x, K = k) solve a linear system in u = ln(x / (s - x)), in which the states above x
//! rise and the others fall. The lower tail is the upper tail of s less the trace.

use nalgebra::{DMatrix, DVector};

use super::chain::{Block, Chain, Link, Nodes};
use super::rule::{FEW, SHORT, integral, roughness};
use super::table::{Axis, Cell, Table, tolerance};
use super::{Effort, Roots};
use crate::simd::*;

/// Past this distance from the last feature, a tail is a power to rounding.
const SETTLED: f64 = 42.0;
/// Kinks of a higher order need no small panels about them.
const SMOOTH_ORDER: f64 = 9.0;
/// The ratio by which panels shrink toward a kink.
const GRADING: f64 = 0.3;
const MAX_PASSES: usize = 10;
const MAX_PANELS: usize = 400;

/// The table ends where the panels do not converge.
pub fn table(roots: Roots, effort: Effort) -> Option<Table> {
    let mirrored = Roots { a: roots.b, b: roots.a, ..roots };
    let mut halves = [Half::new(mirrored, effort), Half::new(roots, effort)];
    let mut pass = 0;
    loop {
        let [lower, upper] = [halves[0].sweep_inward(), halves[1].sweep_inward()];
        let inflows = inflows_at_mean(roots, &lower, &upper);
        let panels = |halves: &[Half; 2]| halves[0].panels.len() + halves[1].panels.len();
        let before = panels(&halves);
        let lower = halves[0].sweep_outward(&inflows.0);
        let upper = halves[1].sweep_outward(&inflows.1);
        pass += 1;
        if panels(&halves) == before || before > MAX_PANELS || pass == MAX_PASSES {
            return Table::new(
                Axis { center: roots.odds(), ceiling: Some(roots.s()) },
                lower,
                upper,
            );
        }
    }
}

impl Roots {
    fn birth(self, state: usize) -> f64 {
        let rest = self.s() - state as f64;
        rest * (self.a + rest) / 2.0
    }

    fn death(self, state: usize) -> f64 {
        state as f64 * (self.b + state as f64) / 2.0
    }

    /// The distance from the mean to where the trace is this whole number.
    fn kink(self, state: usize) -> f64 {
        let (s, k) = (self.s(), state as f64);
        (k * (self.b + s) / ((s - k) * (self.a + s))).ln()
    }

    /// The widest panel from `start` that is small enough beside each sharp kink.
    fn graded_width(self, start: f64) -> f64 {
        let beside = |state: usize| {
            let order = self.birth(state) + self.death(state);
            let (least, ahead) = (6.0 * 1e-10f64.powf(order.recip()), self.kink(state) - start);
            match order < SMOOTH_ORDER {
                true if ahead > least => ahead * (1.0 - GRADING),
                true if ahead <= 0.0 => least.max(-ahead * (1.0 / GRADING - 1.0)),
                _ => f64::INFINITY,
            }
        };
        (1..self.count).map(beside).fold(f64::INFINITY, f64::min)
    }
}

/// The part of one tail between two distances from the mean. Its unknowns are the joint tails
/// over exp(ψ), where ψ' is the rate at which they would all fall if the speeds were constant.
struct Panel {
    start: f64,
    end: f64,
    /// How many states fall, and so enter at the end.
    falling: usize,
    /// The series of ψ, from 0 at the start.
    tilt: Nodes<FEW>,
    /// Each state's outflow, for a unit inflow of each.
    outflows: DMatrix<f64>,
    /// The sum over the states at the nodes, for a unit inflow of each.
    totals: Vec<Nodes<FEW>>,
    /// The falling states' inflows, for a unit inflow of each rising one.
    returns: DMatrix<f64>,
}

impl Panel {
    /// Nothing enters at the end of the `outermost` panel: its polynomials just run on.
    fn new(roots: Roots, [start, end]: [f64; 2], falling: usize, outermost: bool) -> Self {
        let (rule, states, half_width) = (&*SHORT, roots.count + 1, (end - start) / 2.0);
        let odds = Nodes::<FEW>::new(|i| {
            roots.odds() * (start + half_width * (1.0 + rule.nodes.high[i])).exp()
        });
        let (up, down) =
            (Nodes::<FEW>::new(|i| 1.0 + odds[i].recip()), odds.map(|odds| 1.0 + odds));
        let speed = |state: usize| {
            let (ahead, behind) =
                (state as f64 / roots.s(), (roots.count - state) as f64 / roots.s());
            Nodes::new(|i| ahead * up[i] - behind * down[i])
        };
        let speeds: Vec<_> = (0..states).map(speed).collect();
        let rate = with_simd!(simd => decay_rate(simd, roots, &speeds));

        let (entry, exit) =
            (Nodes::<FEW>::new(|i| rule.entry.high[i] / half_width), rule.exit.high);
        let (entry_back, exit_back) = (entry.reversed(), exit.reversed());
        let forward = rule.operator(half_width, &rate);
        let mirror = rule.operator(-half_width, &rate.reversed());
        let closure = if outermost { 1.0 } else { 0.0 };
        let backward: Block<FEW> = std::array::from_fn(|j| {
            Nodes::new(|i| mirror[FEW - 1 - j][FEW - 1 - i] + closure * entry_back[i] * exit[j])
        });
        let link = |(state, speed): (usize, &Nodes<FEW>)| {
            let mut own = if state < falling { backward } else { forward };
            for (j, column) in own.iter_mut().enumerate() {
                *column = Nodes::new(|i| speed[i] * column[i]);
                column[j] += roots.birth(state) + roots.death(state);
            }
            let below = -roots.birth(state.saturating_sub(1));
            Link { below: Nodes::new(|_| below), own, above: -roots.death(state + 1) }
        };
        let mut sides = vec![Nodes::ZERO; states * states];
        for (state, speed) in speeds.iter().enumerate() {
            sides[state * (states + 1)] = match state < falling {
                true => Nodes::new(|i| (closure - 1.0) * speed[i] * entry_back[i]),
                false => Nodes::new(|i| speed[i] * entry[i]),
            };
        }
        Chain::new(speeds.iter().enumerate().map(link).collect(), None).solve(&mut sides);

        let (mut outflows, mut totals) =
            (DMatrix::zeros(states, states), vec![Nodes::ZERO; states]);
        for (state, solutions) in sides.chunks(states).enumerate() {
            let leaving = if state < falling { &exit_back } else { &exit };
            for (source, (solution, total)) in solutions.iter().zip(&mut totals).enumerate() {
                outflows[(state, source)] = leaving.dot(solution);
                *total = Nodes::new(|i| total[i] + solution[i]);
            }
        }
        let tilt = integral(&rule.series(&Nodes::new(|i| rate[i] * half_width)));
        Self { start, end, falling, tilt, outflows, totals, returns: DMatrix::zeros(0, 0) }
    }

    /// The change in ψ across the panel.
    fn fall(&self) -> f64 {
        2.0 * self.tilt.iter().skip(1).step_by(2).sum::<f64>()
    }
}

/// The negative g at which the generator less g times the `speeds` is singular, by bisection.
#[simd]
fn decay_rate<S: Simd>(simd: S, roots: Roots, speeds: &[Nodes<FEW>]) -> Nodes<FEW> {
    const VECTORS: usize = FEW / LANES;
    let (zero, last) = (splat(simd, 0.0), roots.count);
    let (mut rate, mut step) = ([zero; VECTORS], [zero; VECTORS]);
    for vector in 0..VECTORS {
        step[vector] = speeds[last].load(simd, vector).recip() * -roots.death(last);
    }
    for _ in 0..52 {
        let (mut trial, mut flux, mut least) = (rate, rate, [zero + 1.0; VECTORS]);
        for vector in 0..VECTORS {
            step[vector] *= 0.5;
            trial[vector] += step[vector];
            flux[vector] = speeds[0].load(simd, vector);
        }
        for state in 1..=last {
            for vector in 0..VECTORS {
                let pivot = trial[vector].mul_add(flux[vector], roots.birth(state - 1));
                least[vector] = least[vector].min(pivot);
                flux[vector] =
                    flux[vector] * roots.death(state) / pivot + speeds[state].load(simd, vector);
            }
        }
        for vector in 0..VECTORS {
            let short = least[vector].simd_gt(0.0) & flux[vector].simd_le(0.0);
            rate[vector] = short.select(trial[vector], rate[vector]);
        }
    }
    let mut result = Nodes::ZERO;
    for vector in 0..VECTORS {
        result.store(vector, rate[vector]);
    }
    result
}

/// The tail above the mean.
struct Half {
    roots: Roots,
    panels: Vec<Panel>,
    /// The distance beyond which panels serve only to keep the far end's error away. None if the
    /// tail has become a power.
    trusted: Option<f64>,
}

impl Half {
    fn new(roots: Roots, effort: Effort) -> Self {
        let (Roots { a, b, .. }, s) = (roots, roots.s());
        let total = a + b + 2.0 * s;
        let variance = 2.0 * (a + b + s) * total * total
            / (s * (a + s) * (b + s) * (total - 1.0) * (total + 2.0));
        let last_feature = (s / roots.odds()).ln().max(0.0);
        let mut falling = (s * (a + s) / total) as usize + 1;
        let (mut panels, mut trusted) = (Vec::new(), None);
        let (mut start, mut level, mut slope) = (0.0, 0.0, 0.0);
        loop {
            let mut width = (2.0 * variance.sqrt() + start)
                .min((0.6 * (start - last_feature)).max(1.0))
                * effort.stride;
            width = width.min(roots.graded_width(start));
            if level < effort.depth {
                trusted = Some(start);
                width = width.min(-40.0 / slope);
            }
            let kink = if falling < roots.count { roots.kink(falling) } else { f64::INFINITY };
            // A sliver before a kink would cost a panel.
            let end = if kink < start + 1.1 * width { kink } else { start + width };
            let outermost = trusted.is_some() || start > last_feature + SETTLED;
            let panel = Panel::new(roots, [start, end], falling, outermost);
            level += panel.fall();
            slope = panel.fall() / (end - start);
            panels.push(panel);
            if outermost || !level.is_finite() {
                return Self { roots, panels, trusted };
            }
            falling += usize::from(end == kink);
            start = end;
        }
    }

    /// Sets each panel's `returns`. The result takes the rising states at the mean to the falling
    /// ones, and is 0 elsewhere.
    fn sweep_inward(&mut self) -> DMatrix<f64> {
        let states = self.roots.count + 1;
        let mut reflection = DMatrix::zeros(states, states);
        for panel in self.panels.iter_mut().rev() {
            let (falling, rising) = (panel.falling, states - panel.falling);
            let echoes = reflection.view((0, falling), (falling, rising))
                * panel.outflows.rows(falling, rising);
            panel.returns = resolve(echoes);
            let leaving = panel.outflows.rows(0, falling);
            let reflected =
                leaving.columns(falling, rising) + leaving.columns(0, falling) * &panel.returns;
            reflection.fill(0.0);
            reflection.view_mut((0, falling), (falling, rising)).copy_from(&reflected);
        }
        reflection
    }

    /// The tail's cells, given the rising states at the mean. They end at the first panel that is
    /// too rough, and all such panels are halved.
    fn sweep_outward(&mut self, at_mean: &DVector<f64>) -> Vec<Cell> {
        let (roots, count) = (self.roots, self.panels.len());
        let (mut flows, mut level, mut cells) = (at_mean.clone(), 0.0, Vec::new());
        for (index, panel) in std::mem::take(&mut self.panels).into_iter().enumerate() {
            let Panel { start, end, falling, .. } = panel;
            let returned = &panel.returns * flows.rows(falling, flows.len() - falling);
            flows.rows_mut(0, falling).copy_from(&returned);
            let total = |i: usize| {
                panel.totals.iter().zip(&flows).map(|(total, flow)| total[i] * flow).sum::<f64>()
            };
            let rest = SHORT.series(&Nodes::new(|i| total(i).ln()));
            let mut series = Nodes::new(|degree| panel.tilt[degree] + rest[degree]);
            series[0] += level;
            let allowed = tolerance(level) / 2.0;
            let smooth = roughness(&panel.tilt) + roughness(&rest) <= allowed;
            let wanted = self.trusted.is_none_or(|trusted| start < trusted);
            level += panel.fall();
            flows = &panel.outflows * flows;
            if wanted && !smooth {
                let middle = (start + end) / 2.0;
                self.panels.push(Panel::new(roots, [start, middle], falling, false));
                self.panels.push(Panel::new(roots, [middle, end], falling, index + 1 == count));
                continue;
            }
            self.panels.push(panel);
            cells.extend((wanted && cells.len() == index).then_some(Cell { start, end, series }));
        }
        if cells.len() == count {
            cells.push(cells[count - 1].continued(roots.death(roots.count)));
        }
        cells
    }
}

/// The rising states of the lower and the upper tail at the mean, where the two tails of each state
/// add up to its stationary probability.
fn inflows_at_mean(
    roots: Roots,
    lower: &DMatrix<f64>,
    upper: &DMatrix<f64>,
) -> (DVector<f64>, DVector<f64>) {
    let (last, states) = (roots.count, roots.count + 1);
    let mut logs = DVector::<f64>::zeros(states);
    for state in 1..states {
        logs[state] = logs[state - 1] + (roots.birth(state - 1) / roots.death(state)).ln();
    }
    let weights = logs.add_scalar(-logs.max()).map(f64::exp);
    // A state that rises in one tail falls in the other, so one unknown for each state is enough.
    let mut system = DMatrix::zeros(states, states + 1);
    for (i, j) in (0..states).flat_map(|i| (0..states).map(move |j| (i, j))) {
        system[(i, j)] = -upper[(i, j)] - lower[(last - i, last - j)];
    }
    system.set_column(states, &(&weights / weights.sum()));
    let flows = resolve(system).column(0).into_owned();
    (DVector::from_fn(states, |state, _| flows[last - state]), flows)
}

/// (I - A)⁻¹ B, given A beside B. The entries span hundreds of decades, and each keeps its own
/// accuracy because there is no pivoting, which I - A does not need.
fn resolve(mut system: DMatrix<f64>) -> DMatrix<f64> {
    let (order, width) = system.shape();
    for pivot in 0..order {
        let inverse = (1.0 - system[(pivot, pivot)]).recip();
        let (done, later) = system.as_mut_slice().split_at_mut((pivot + 1) * order);
        for column in later.chunks_exact_mut(order) {
            let factor = column[pivot] * inverse;
            for (entry, gain) in column.iter_mut().zip(&done[pivot * order..]) {
                *entry += factor * gain;
            }
            column[pivot] = factor;
        }
    }
    system.columns(order, width - order).into_owned()
}
