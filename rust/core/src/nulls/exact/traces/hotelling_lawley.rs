//! The tails of the Hotelling-Lawley trace, integrated inward from both ends of its density.

use super::chain::{Chain, Link, Nodes};
use super::march::{MARGIN, Segment, TILT_TERMS, march};
use super::rule::{FEW, SHORT, integral, roughness, sums};
use super::table::{Axis, Cell, Table, tolerance};
use super::{Effort, Roots};

/// The most times that the cells of one segment are halved.
const MAX_HALVINGS: u32 = 60;

/// None if the march does not get past the mode.
pub fn table(roots: Roots, effort: Effort) -> Option<Table> {
    let (segments, settled) = march(roots, effort);
    let (peak, mode) = find_mode(&segments)?;
    let offset = (1.0 + mode) * segments[peak].half_width;

    // Levels and distances are summed from the mode, where their rounding would matter most.
    let (mut lower, mut upper) = (Vec::new(), Vec::new());
    let (mut level, mut distance) = (0.0, -offset);
    for (index, segment) in segments.iter().enumerate().skip(peak) {
        let range = [if index == peak { mode } else { -1.0 }, 1.0];
        upper.push(Piece { segment, level, at_start: distance, direction: 1.0, range });
        level += segment.gain;
        distance += 2.0 * segment.half_width;
    }
    (level, distance) = (0.0, offset);
    for (index, segment) in segments[..=peak].iter().enumerate().rev() {
        if index < peak {
            level -= segment.gain;
            distance += 2.0 * segment.half_width;
        }
        let range = [if index == peak { mode } else { 1.0 }, -1.0];
        lower.push(Piece { segment, level, at_start: distance, direction: -1.0, range });
    }

    let (lower, upper) = (integrate(&lower), integrate(&upper));
    let mut lower = closed(lower.0, lower.1.then_some(roots.s() * (roots.a + roots.s()) / 2.0))?;
    let mut upper = closed(upper.0, (upper.1 && settled).then_some((roots.b + 1.0) / 2.0))?;
    let (below, above) = (lower[0].first(), upper[0].first());
    let ln_total = above + (below - above).exp().ln_1p();
    lower.iter_mut().chain(&mut upper).for_each(|cell| cell.series[0] -= ln_total);
    let axis = Axis { center: segments[peak].origin * offset.exp(), ceiling: None };
    Table::new(axis, lower, upper)
}

/// The cells continued by a `power`, or else cut where the guess at what lies beyond would show.
fn closed(mut cells: Vec<Cell>, power: Option<f64>) -> Option<Vec<Cell>> {
    let outermost = *cells.last()?;
    if let Some(power) = power {
        cells.push(outermost.continued(power));
        return Some(cells);
    }
    let floor = outermost.last() + 0.75 * MARGIN;
    cells.truncate(cells.iter().rposition(|cell| cell.first() > floor)? + 1);
    // The log of a tail is concave or nearly straight, so it lies above its chord.
    let cell = cells.last_mut()?;
    *cell = cell.part(((cell.first() - floor) / (cell.first() - cell.last())).min(1.0));
    Some(cells)
}

impl Segment {
    /// The log density at points from -1 to 1, on this segment's own scale.
    fn ln_density(&self, points: &Nodes<FEW>) -> Nodes<FEW> {
        let (tilt, factor) = (sums(&*integral(&self.slope), points), sums(&*self.factor, points));
        Nodes::new(|i| tilt[i] + factor[i].ln())
    }
}

/// The segment in which the density is highest, and the point of it.
fn find_mode(segments: &[Segment]) -> Option<(usize, f64)> {
    let highest = |segment: &Segment| {
        let (mut best, mut height, mut reach) = (0.0, 0.0, 1.0);
        for _ in 0..3 {
            let points = Nodes::new(|i| (best + reach * SHORT.nodes.high[i]).clamp(-0.999, 0.999));
            let heights = segment.ln_density(&points);
            let top = (0..FEW).fold(0, |top, i| if heights[i] > heights[top] { i } else { top });
            (best, height, reach) = (points[top], heights[top], reach / 8.0);
        }
        (best, height)
    };
    // The mode is in the first segment over which the density falls, or in the one before.
    let ends = Nodes::new(|i| if i == 0 { -1.0 } else { 1.0 });
    let falls = |segment: &Segment| {
        let heights = segment.ln_density(&ends);
        heights[1] < heights[0]
    };
    let later = segments.iter().position(falls)?;
    let earlier = later.checked_sub(1)?;
    let (first, second) = (highest(&segments[earlier]), highest(&segments[later]));
    let is_later = second.1 + segments[earlier].gain > first.1;
    Some(if is_later { (later, second.0) } else { (earlier, first.0) })
}

/// Part of a segment, on one side of the mode.
#[derive(Clone, Copy)]
struct Piece<'a> {
    segment: &'a Segment,
    /// The log of the scale of the segment's factor.
    level: f64,
    /// The distance of the segment's start from the mode, along `direction`.
    at_start: f64,
    /// 1 above the mode, and -1 below.
    direction: f64,
    /// The points of the segment nearest to the mode and furthest from it.
    range: [f64; 2],
}

/// The cells of the tail that the `pieces` make, both from the mode outward, and whether they cover
/// all the pieces. They end before the first segment that cannot be integrated.
fn integrate(pieces: &[Piece]) -> (Vec<Cell>, bool) {
    // `ratio` is the tail over the density, where the cells so far end.
    let (mut cells, mut ratio, mut whole) = (Vec::new(), None, true);
    for &piece in pieces.iter().rev() {
        let (mut waiting, mut halvings) = (vec![piece], 0);
        while let Some(piece) = waiting.pop() {
            let (cell, inner_ratio) = piece.cell(ratio);
            if roughness(&cell.series) <= tolerance(cell.first()) / 10.0 {
                cells.push(cell);
                ratio = Some(inner_ratio);
            } else if halvings < MAX_HALVINGS {
                let [near, far] = piece.range;
                let halves = [[near, (near + far) / 2.0], [(near + far) / 2.0, far]];
                waiting.extend(halves.map(|range| Piece { range, ..piece }));
                halvings += 1;
            } else {
                (cells, ratio, whole) = (Vec::new(), None, false);
                break;
            }
        }
    }
    cells.reverse();
    (cells, whole)
}

impl Piece<'_> {
    /// The cell, given the tail over the density at its far end, and that ratio at its near end.
    fn cell(&self, ratio: Option<f64>) -> (Cell, f64) {
        let (rule, segment, [near, far]) = (&*SHORT, self.segment, self.range);
        let span = (near - far) / 2.0;
        let points = Nodes::<FEW>::new(|i| far + span * (1.0 + rule.nodes.high[i]));
        let far_and_near = Nodes::<FEW>::new(|i| if i == 0 { far } else { near });
        let ends = sums(&*segment.factor, &far_and_near);
        let slope = sums(&segment.slope[..TILT_TERMS], &points);
        let (slope, width) = (Nodes::new(|i| slope[i] * span), span.abs() * segment.half_width);
        let (rates, factor) = (rule.series(&slope), sums(&*segment.factor, &points));
        // Where the march ended, the density is taken to go on falling at the same rate.
        let outermost = || width / (rates[0] + (ends[1] / ends[0]).ln() / 2.0).abs();
        let inflow = ends[0] * ratio.unwrap_or_else(outermost);
        let mut tail = [Nodes::new(|i| width * factor[i] + inflow * rule.entry.high[i])];
        let link = Link { below: Nodes::ZERO, own: rule.operator(1.0, &slope), above: 0.0 };
        Chain::new(vec![link], None).solve(&mut tail);
        // The tilt is large, so it is kept apart from what changes within the cell.
        let origin = sums(&integral(&segment.slope)[..=TILT_TERMS], &far_and_near)[0];
        let (tilt, rest) = (integral(&rates), rule.series(&Nodes::new(|i| tail[0][i].ln())));
        // The series ran inward, and a cell's runs outward.
        let mut series = Nodes::new(|k| (tilt[k] + rest[k]) * if k % 2 == 0 { 1.0 } else { -1.0 });
        series[0] += self.level + origin;
        let distance =
            |point: f64| self.at_start + self.direction * (1.0 + point) * segment.half_width;
        let cell = Cell { start: distance(near), end: distance(far), series };
        (cell, rule.exit.high.dot(&tail[0]) / ends[1])
    }
}
