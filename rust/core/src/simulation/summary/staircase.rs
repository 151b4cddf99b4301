//! Reading counts and order statistics off a summary.

use std::sync::{Arc, OnceLock};

use super::Summary;
use super::bins::Bins;
use super::cell::Cell;
use super::grid::{key, sort, value};

/// How many of a summary's draws lie below each number. No argument may be NaN.
#[derive(Debug)]
pub struct Staircase {
    draws: f64,
    bins: Bins,
    /// The earliest draws, unless the law is smooth or the bins hold every draw as it is.
    sample: Arc<Vec<f64>>,
    refined: OnceLock<Option<Bins>>,
    evenly_filled: OnceLock<bool>,
    points: Vec<f64>,
    /// The draws before each class: below the first point, at it, between it and the next...
    before_class: Vec<f64>,
}

/// A number, and the first bin that reaches it.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    x: f64,
    index: usize,
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut keys: Vec<_> = values.iter().map(|&value| key(value)).collect();
    sort(&mut keys);
    keys.into_iter().map(value).collect()
}

impl Staircase {
    /// For a summary of one draw or more.
    pub fn new(summary: &Summary) -> Self {
        let mut sample = summary.sample.clone();
        if summary.omitted() > 0 {
            Arc::make_mut(&mut sample).retain(|value| !value.is_nan());
        }
        let whole = sample.len() as u64 == summary.draws();
        let mut bins = Bins::with_capacity(summary.occupied());
        if whole && !summary.cells.iter().all(Cell::is_exact) {
            let sample = sorted(&sample);
            bins.extend(sample.chunk_by(f64::eq).map(|run| (run[0], run[0], run.len() as f64)));
        } else {
            for bounds in summary.cells.iter().map(Cell::bounds) {
                bins.extend(bounds.iter().map(|bin| (value(bin.0), value(bin.1), bin.2 as f64)));
            }
        }
        let mut before_class = vec![0.0];
        for (class, &count) in summary.point_counts.iter().enumerate() {
            before_class.push(before_class[class] + count as f64);
        }
        Self {
            draws: summary.draws() as f64,
            bins,
            sample: if whole { Arc::default() } else { sample },
            refined: OnceLock::new(),
            evenly_filled: OnceLock::new(),
            points: summary.points.clone(),
            before_class,
        }
    }

    /// How many draws there are.
    pub fn draws(&self) -> f64 {
        self.draws
    }

    /// The places of several numbers, which are quicker to find together.
    pub fn locate<const N: usize>(&self, x: [f64; N]) -> [Place; N] {
        let found = self.bins.find(x);
        std::array::from_fn(|k| Place { x: x[k], index: found[k] })
    }

    fn refined(&self) -> Option<&Bins> {
        let refine = || {
            let lumpy = !self.sample.is_empty() && self.bins.is_lumpy();
            lumpy.then(|| self.bins.refined(&sorted(&self.sample)))
        };
        self.refined.get_or_init(refine).as_ref()
    }

    fn is_evenly_filled(&self) -> bool {
        let judge = || self.sample.is_empty() || !self.bins.hide_ties(&sorted(&self.sample));
        *self.evenly_filled.get_or_init(judge)
    }

    /// Even for x between the exact points, and odd at one.
    #[inline]
    fn class(&self, x: f64) -> usize {
        let below = self.points.partition_point(|&point| point < x);
        2 * below + usize::from(self.points.get(below) == Some(&x))
    }

    /// The nearest to `count` that the exact points allow for the draws at or below `x`.
    #[inline]
    fn within_points(&self, count: f64, x: f64) -> f64 {
        let class = self.class(x);
        count.clamp(self.before_class[class + class % 2], self.before_class[class + 1])
    }

    /// How many draws are at or below `x`.
    #[inline]
    pub fn up_to(&self, Place { x, index }: Place) -> f64 {
        let (bins, index) =
            self.refined().map_or((&self.bins, index), |bins| (bins, bins.find([x])[0]));
        self.within_points(bins.up_to(index, x), x)
    }

    /// Whole numbers about [`Staircase::up_to`]. They span a bin that holds a lump.
    pub fn up_to_bounds(&self, place: Place) -> [f64; 2] {
        let (Place { x, index }, estimate) = (place, self.up_to(place));
        let bin = self.bins.get(index);
        let lumpy = !self.sample.is_empty() && bin.low <= x && self.bins.lump(index) > 0.0;
        let ends = if lumpy {
            [bin.before, bin.before + bin.count]
        } else {
            [estimate.floor(), estimate.ceil()]
        };
        ends.map(|count| self.within_points(count, x))
    }

    /// A lower bound on how many draws are below `x`.
    pub fn surely_below(&self, Place { x, index }: Place) -> f64 {
        let bin = self.bins.get(index);
        let (count, share, mut inside) = (bin.count, bin.share(x), 0.0);
        let error = ((bin.before + count) * (1.0 - bin.before / self.draws)).sqrt();
        // In a long run one bin outweighs a fifth of a standard error. If it is evenly filled, the
        // count below x misses its mean by 3.5 √count with a chance under 1e-10 (Hoeffding).
        if count > (0.19 * error).max(16.0) && share > 0.0 && self.is_evenly_filled() {
            let mut margin = (3.5 * count.sqrt()).max(0.125 * error);
            if !self.sample.is_empty() {
                let excess = count - self.bins.expected(index).iter().sum::<f64>() / 2.0;
                let lumpy = self.bins.lump(index) > 0.0;
                margin =
                    if lumpy { count } else { margin.max(excess * share + 2.5 * count.sqrt()) };
            }
            inside = (count * (share - 2.0 / bin.floats()) - margin).floor().max(0.0);
        }
        (bin.before + inside).max(self.before_class[self.class(x)])
    }

    /// The draw of this rank, where the smallest has rank 1.
    pub fn order_statistic(&self, rank: f64) -> f64 {
        let bin = self.refined().unwrap_or(&self.bins).holding(rank);
        let share = (rank - bin.before - 0.5) / bin.count;
        let found =
            if bin.low < bin.high { bin.low + share * (bin.high - bin.low) } else { bin.low };
        let class = self.before_class.partition_point(|&before| before < rank) - 1;
        let floor = class.checked_sub(1).map_or(f64::NEG_INFINITY, |class| self.points[class / 2]);
        found.clamp(floor, self.points.get(class / 2).copied().unwrap_or(f64::INFINITY))
    }
}
