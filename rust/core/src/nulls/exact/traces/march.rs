//! The density of the Hotelling-Lawley trace, from Davis's (1968) differential system.
//!
//! Let W_k be the density of y = ln x, weighted by the k-th elementary symmetric function of the
//! roots, so that W_1 is x times the density. With c_k = ((k + x) W_k - (k + 1) W_k+1) / (1 + x),
//!
//! (1 + x) c_k' = c_k + x ((s - k + 1) (a + s - k + 1) W_k-1 - k (b + k - 2) W_k) / 2.
//!
//! Every c_k enters a panel from the left. Past the mode, solutions in which one root escapes
//! outgrow the true one for a while, so each panel is refined in twice the precision.

use super::chain::{Block, Chain, Link, Nodes};
use super::rule::{LONG, MANY, WideNodes, derivative, roughness, sums};
use super::{Effort, Roots};
use crate::simd::wide::Wide;
use crate::simd::*;

const VECTORS: usize = MANY / LANES;
/// The terms in the series of a tilt's slope.
pub const TILT_TERMS: usize = 4;
const MAX_STEPS: usize = 500;
/// The roughness allowed in a panel. The error at its end is about the square of this.
const ROUGHNESS: f64 = 1e-11;
/// Refinement ends when the next correction would be below this, or after so many rounds.
const REFINED: f64 = 1e-27;
const MAX_ROUNDS: usize = 8;
/// How much further than a table's depth the density is followed.
pub const MARGIN: f64 = 40.0;
/// Half-widths are multiples of this, so that their sums are exact.
const GRAIN: f64 = 1.0 / (1u64 << 24) as f64;
/// Past this distance from the last feature, the density is a power to rounding.
const SETTLED: f64 = 40.0;

/// The density over a segment of y, as `factor` times the exponential of the integral of `slope`.
pub struct Segment {
    /// x at the start.
    pub origin: f64,
    pub half_width: f64,
    /// The series of the slope, on the scale on which the segment runs from -1 to 1.
    pub slope: Nodes<MANY>,
    pub factor: Nodes<MANY>,
    /// The log of the scale of the next segment's `factor`, over that of this one's.
    pub gain: f64,
}

/// Segments from where the density is a power of x, and whether it is one again at their end.
pub fn march(roots: Roots, effort: Effort) -> (Vec<Segment>, bool) {
    let (rule, s) = (&*LONG, roots.s());
    let scale = roots.odds().log2().round().exp2();
    let mut front =
        Front { x: [1e-17 * scale.min(1.0) / s, 0.0], flows: vec![[0.0; 2]; roots.count] };
    front.flows[0][0] = 1.0;
    let settled = s * s * (roots.a + s + 1.0) * SETTLED.exp();
    // The last segment's half-width, and the series of the log density's slope in y.
    let (mut last_width, mut trend) = (1.0, [0.0; TILT_TERMS]);
    trend[0] = s * (roots.a + s) / 2.0;
    let (mut segments, mut half_width, mut below_peak) = (Vec::new(), 6.0 * effort.stride, 0.0);
    for _ in 0..MAX_STEPS {
        half_width = (half_width / GRAIN).floor() * GRAIN;
        if front.x[0] > settled || below_peak < effort.depth - MARGIN || half_width == 0.0 {
            break;
        }
        let reach = half_width / last_width;
        let slope = sums(&trend, &Nodes::<MANY>::new(|i| 1.0 + reach * (1.0 + rule.nodes.high[i])));
        let mut slope = rule.series(&Nodes::new(|i| slope[i] * half_width));
        slope[TILT_TERMS..].fill(0.0);
        let step = Step { roots, scale, half_width, slope };
        let (values, mut next) = with_simd!(simd => step.solve(simd, &front));
        let factor = rule.series(&values);
        let least = values.iter().fold(f64::INFINITY, |least, &value| least.min(value));
        let error = if least > 0.0 { roughness(&factor) / least } else { f64::INFINITY };
        let allowed = ROUGHNESS * effort.stride.powi(8);
        if error < allowed {
            let rescale = (-factor.iter().sum::<f64>().log2().round()).exp2();
            next.flows.as_flattened_mut().iter_mut().for_each(|part| *part *= rescale);
            let bend = derivative(&rule.series(&Nodes::new(|i| values[i].ln())));
            trend = std::array::from_fn(|degree| (slope[degree] + bend[degree]) / half_width);
            let gain = 2.0 * slope[0] - rescale.ln();
            below_peak = f64::min(below_peak + gain, 0.0);
            segments.push(Segment { origin: front.x[0], half_width, slope, factor, gain });
            (front, last_width) = (next, half_width);
        }
        let growth = 0.9 * (allowed / error).powf(1.0 / MANY as f64);
        half_width *= if growth.is_nan() { 0.4 } else { growth.clamp(0.4, 2.0) };
        half_width = half_width.min(12.0);
    }
    (segments, front.x[0] > settled)
}

/// x and each c_k, in twice the precision, at the end of the panels so far.
struct Front {
    x: [f64; 2],
    flows: Vec<[f64; 2]>,
}

/// One panel. Its unknowns are W_k / `scale`^k over x times the exponential of the integral of
/// `slope`, which is as in a [`Segment`].
struct Step {
    roots: Roots,
    scale: f64,
    half_width: f64,
    slope: Nodes<MANY>,
}

impl Step {
    /// The factors of x W_k-1 and of -x W_k in equation k.
    fn rates(&self, k: f64) -> (f64, f64) {
        let rest = self.roots.s() - k + 1.0;
        (rest * (self.roots.a + rest) / 2.0, k * (self.roots.b + k - 2.0) / 2.0)
    }

    /// The equations over 1 + x, in working precision. `share` is 1 / (1 + x).
    #[inline(always)]
    fn chain(&self, x: &Nodes<MANY>, share: &Nodes<MANY>, tilt: &Nodes<MANY>) -> Chain<MANY> {
        let mut coupling: Block<MANY> =
            LONG.operator(self.half_width, &Nodes::new(|i| tilt[i] / self.half_width - share[i]));
        for j in 0..MANY {
            coupling[j] = Nodes::new(|i| coupling[j][i] * share[j]);
        }
        let mut links = Vec::with_capacity(self.roots.count);
        for state in 0..self.roots.count {
            let k = state as f64 + 1.0;
            let (gain, loss) = self.rates(k);
            let below = Nodes::new(|i| -gain / self.scale * x[i] * share[i]);
            links.push(Link { below, own: coupling, above: -(k + 1.0) * self.scale });
            for (j, column) in links[state].own.iter_mut().enumerate() {
                *column = Nodes::new(|i| column[i] * (k + x[j]));
                column[j] += (loss * x[j] - if state == 0 { gain } else { 0.0 }) * share[j];
            }
        }
        Chain::new(links, Some(coupling))
    }

    /// The first unknown at the nodes, and the front at the panel's end.
    #[simd]
    fn solve<S: Simd>(&self, simd: S, front: &Front) -> (Nodes<MANY>, Front) {
        let (rule, count) = (&*LONG, self.roots.count);
        let [mut growth, mut x, mut share, mut tilt] = [WideNodes::<MANY>::ZERO; 4];
        for vector in 0..VECTORS {
            let node = rule.nodes.load(simd, vector);
            let square = node * node;
            let polynomials = [node, square * 1.5 + -0.5, (square * 2.5 + -1.5) * node];
            let mut sum = Wide::splat(simd, [self.half_width, 0.0]) + self.slope[0];
            for degree in 1..TILT_TERMS {
                sum = sum + polynomials[degree - 1] * self.slope[degree];
            }
            tilt.store(vector, sum);
            growth.store(vector, ((node + 1.0) * self.half_width).exp());
            x.store(vector, (growth.load(simd, vector) * Wide::splat(simd, front.x)).normalized());
            share.store(vector, (x.load(simd, vector) + 1.0).recip());
        }
        let chain = self.chain(&x.high, &share.high, &tilt.high);
        let mut unknowns = vec![WideNodes::<MANY>::ZERO; count + 1];
        let mut flows = vec![WideNodes::<MANY>::ZERO; count];
        let entering =
            |flow: &[f64; 2]| Nodes::new(|i| flow[0] / self.half_width * rule.entry.high[i]);
        let mut sides: Vec<_> = front.flows.iter().map(entering).collect();
        let mut last_change = 1.0;
        for round in 0..MAX_ROUNDS {
            if round > 0 {
                self.residuals(simd, [&x, &share, &tilt], [&unknowns, &flows], front, &mut sides);
            }
            chain.solve(&mut sides);
            for state in (0..count).rev() {
                let k = state as f64 + 1.0;
                for vector in 0..VECTORS {
                    let own = unknowns[state].load(simd, vector)
                        + Wide::new(sides[state].load(simd, vector));
                    unknowns[state].store(vector, own);
                    let next = unknowns[state + 1].load(simd, vector) * ((k + 1.0) * self.scale);
                    let flow = (x.load(simd, vector) + k) * own - next;
                    flows[state].store(vector, flow * share.load(simd, vector));
                }
            }
            let change = (sides[0].dot(&sides[0]) / unknowns[0].high.dot(&unknowns[0].high)).sqrt();
            if round > 0 && (change * change < REFINED * last_change || change > last_change / 2.0)
            {
                break;
            }
            last_change = change;
        }
        // The first and last nodes are equally far from the panel's ends.
        let end =
            (Wide::splat(simd, x.at(0)) * Wide::splat(simd, growth.at(MANY - 1))).normalized();
        let mut next = Front { x: end.first(), flows: Vec::with_capacity(count) };
        for flow in &flows {
            let mut sum = Wide::splat(simd, [0.0; 2]);
            for vector in 0..VECTORS {
                sum = sum.plus(flow.load(simd, vector) * rule.exit.load(simd, vector));
            }
            next.flows.push(sum.total());
        }
        (unknowns[0].high, next)
    }

    /// What the `unknowns`, whose c_k are `flows`, leave of each equation.
    #[inline(always)]
    fn residuals<S: Simd>(
        &self,
        simd: S,
        [x, share, tilt]: [&WideNodes<MANY>; 3],
        [unknowns, flows]: [&[WideNodes<MANY>]; 2],
        front: &Front,
        residuals: &mut [Nodes<MANY>],
    ) {
        let rule = &*LONG;
        for (state, flow) in flows.iter().enumerate() {
            let (gain, loss) = self.rates(state as f64 + 1.0);
            let mut slopes = [Wide::splat(simd, [0.0; 2]); VECTORS];
            for j in 0..MANY {
                let value = Wide::splat(simd, flow.at(j));
                for vector in 0..VECTORS {
                    slopes[vector] =
                        slopes[vector].plus(rule.derivative[j].load(simd, vector) * value);
                }
            }
            for vector in 0..VECTORS {
                let (x, flow) = (x.load(simd, vector), flow.load(simd, vector));
                let own = unknowns[state].load(simd, vector);
                let previous = match state {
                    0 => own,
                    _ => unknowns[state - 1].load(simd, vector) * x * self.scale.recip(),
                };
                let wanted = (flow + previous * gain - own * x * loss) * share.load(simd, vector);
                let inflow = rule.entry.load(simd, vector) * Wide::splat(simd, front.flows[state]);
                let residual = wanted * self.half_width + inflow
                    - slopes[vector]
                    - flow * tilt.load(simd, vector);
                residuals[state].store(vector, residual.high * self.half_width.recip());
            }
        }
    }
}
