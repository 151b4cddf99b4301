//! A summary as flat arrays, for files and for other processes.

use super::Summary;
use super::cell::Shape;
use super::grid::{Grid, key, value};
use super::sums::DIGITS;
use crate::Result;
use crate::error::require;

/// The whole content of a [`Summary`].
#[derive(Debug, Clone)]
pub struct Parts {
    /// Where each cell but the first begins.
    pub edges: Vec<f64>,
    /// The number that squares are taken about.
    pub center: f64,
    /// Whether the law is known to have a smooth density.
    pub smooth: bool,
    /// The level of each cell's bins; 0 for the outer cells, whose levels follow from their bins.
    pub levels: Vec<u8>,
    /// One number inside each occupied bin, ascending.
    pub values: Vec<f64>,
    /// The draws in each of these bins.
    pub counts: Vec<u64>,
    /// The points with exact counts, ascending.
    pub points: Vec<f64>,
    /// The draws below the first point, at it, between it and the next, and so on.
    pub point_counts: Vec<u64>,
    /// The digits of the sum of the finite draws, then those of the sum of squares.
    pub sums: Vec<i64>,
    /// The start and stop of each range of draws.
    pub ranges: Vec<u64>,
    /// The draws with the lowest numbers, in order; none of a smooth law.
    pub sample: Vec<f64>,
}

fn ascending(values: &[f64]) -> bool {
    !values.iter().any(|value| value.is_nan()) && values.is_sorted_by(|a, b| key(*a) < key(*b))
}

fn total(counts: &[u64]) -> Option<u64> {
    counts.iter().try_fold(0u64, |sum, &count| sum.checked_add(count))
}

impl Summary {
    /// The summary, taken apart.
    pub fn to_parts(&self) -> Parts {
        let (bins, (center, sums)) = (self.occupied(), self.sums());
        let mut columns = (Vec::with_capacity(bins), Vec::with_capacity(bins));
        for cell in &self.cells {
            columns.extend(cell.bins().into_iter().map(|(key, count)| (value(key), count)));
        }
        Parts {
            edges: self.grid.edges.iter().map(|&edge| value(edge)).collect(),
            center,
            smooth: self.grid.smooth,
            levels: self.cells.iter().map(|cell| cell.level as u8).collect(),
            values: columns.0,
            counts: columns.1,
            points: self.points.clone(),
            point_counts: self.point_counts.clone(),
            sums,
            ranges: self.ranges().iter().flat_map(|&(start, stop)| [start, stop]).collect(),
            sample: self.sample.to_vec(),
        }
    }

    /// The summary that `parts` came from, if they fit together.
    pub fn from_parts(parts: Parts) -> Result<Self> {
        let Parts { edges, center, smooth, levels, values, counts, .. } = parts;
        require!(
            !edges.is_empty() && ascending(&edges) && center.is_finite(),
            "the edges of the cells are not valid"
        );
        let edges = edges.into_iter().map(key).collect();
        let mut summary = Self::on_grid(Grid { edges, center, smooth }, &parts.points)?;
        for range in parts.ranges.chunks(2) {
            summary.ranges.insert(range[0], range[range.len() - 1])?;
        }
        let (draws, made) = (total(&counts), summary.ranges.count());
        require!(
            levels.len() == summary.cells.len()
                && levels.iter().all(|&level| level <= 52)
                && ascending(&values)
                && values.len() == counts.len()
                && !counts.contains(&0)
                && draws.is_some_and(|draws| draws <= made),
            "the bins do not match the draws"
        );
        require!(
            summary.points == parts.points
                && summary.point_counts.len() == parts.point_counts.len()
                && total(&parts.point_counts) == draws
                && parts.sums.len() == 2 * DIGITS,
            "the exact counts and sums do not match the draws"
        );
        require!(
            parts.sample.len() as u64 == made.min(summary.sample_limit() as u64)
                && parts.sample.iter().filter(|value| value.is_nan()).count() as u64
                    <= made - draws.unwrap_or(0),
            "the sample does not match the draws"
        );
        (summary.point_counts, summary.sample) = (parts.point_counts, parts.sample.into());
        for (sum, digits) in summary.sums.iter_mut().zip(parts.sums.as_chunks().0) {
            sum.0 = *digits;
        }
        let mut from = 0;
        for (cell, level) in summary.cells.iter_mut().zip(levels) {
            let to = match cell.shape {
                Shape::Lowest(end) | Shape::Inner(_, end) => {
                    values.partition_point(|&value| key(value) <= end)
                }
                Shape::Highest(_) => values.len(),
            };
            cell.level = level.into();
            cell.insert((from..to).map(|index| (key(values[index]), counts[index])).collect());
            from = to;
        }
        Ok(summary)
    }
}
