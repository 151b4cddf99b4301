//! Where the search for the maximum of a t likelihood starts.
//!
//! For each df of 1 or more there is one maximum in the center and scale (Kent and Tyler, 1991),
//! but there can be several over df. Below 1, each tight cluster of rows can have its own.

use std::ops::Range;

use super::{BLOCK, FIRST_DF, least_df};
use crate::blas::Matrix;

/// The degrees of freedom of the starts with heavy and with light tails.
const HEAVY_DF: f64 = 0.5;
const LIGHT_DF: f64 = 30.0;
/// Two maxima are taken to differ by more than this factor in their degrees of freedom.
const APART: f64 = 1.5;
/// The most clusters of each size that are tried.
const CLUSTERS: usize = 4;

/// A law with a diagonal scale.
#[derive(Clone)]
pub(super) struct Start {
    pub center: Vec<f64>,
    pub spreads: Vec<f64>,
    pub df: f64,
}

fn median(values: &mut [f64]) -> f64 {
    *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}

/// A column's median and median deviation, which outliers cannot spoil.
pub(super) fn place(column: &[f64]) -> (f64, f64) {
    let mut some: Vec<f64> = column.iter().step_by((column.len() / BLOCK) | 1).copied().collect();
    let middle = median(&mut some);
    some.iter_mut().for_each(|value| *value = (*value - middle).abs());
    let mut spread = median(&mut some);
    if spread == 0.0 {
        spread =
            column.iter().map(|value| (value - middle).abs()).sum::<f64>() / column.len() as f64;
    }
    (middle, spread)
}

/// Takes one value from each run of `column`, at places that no period in the rows can follow.
pub(super) fn subsample(column: &[f64], out: &mut [f64]) {
    let (n, count) = (column.len(), out.len());
    for (i, value) in out.iter_mut().enumerate() {
        let (first, end) = (i * n / count, (i + 1) * n / count);
        let place = (i as f64 * 0.618_033_988_749_895).fract() * (end - first) as f64;
        *value = column[first + place as usize];
    }
}

/// The starts that may lead higher than `first` did, which ended at the degrees of freedom `found`;
/// and the degrees of freedom that it has already searched. `sample` is some of the `n` rows.
pub(super) fn rivals(
    sample: &Matrix,
    n: usize,
    first: &Start,
    found: f64,
    fixed: Option<f64>,
) -> (Vec<Start>, Range<f64>) {
    if let Some(df) = fixed {
        return (if df < 1.0 { clusters(sample, first, fixed) } else { Vec::new() }, 0.0..0.0);
    }
    let mut starts = clusters(sample, first, None);
    let heavy = HEAVY_DF.max(APART * least_df(n, first.center.len()));
    starts.push(Start { df: heavy, ..first.clone() });
    if found < FIRST_DF {
        starts.push(Start { df: LIGHT_DF, ..first.clone() });
    }
    (starts, (found.min(FIRST_DF) / APART).max(1.0)..found.max(FIRST_DF) * APART)
}

/// Starts on the tight clusters. Their rows are neighbours in the first variable, as in any other.
fn clusters(sample: &Matrix, first: &Start, fixed: Option<f64>) -> Vec<Start> {
    let ((n, p), key) = (sample.view().shape(), sample.column(0));
    let mut order: Vec<usize> = (0..n).collect();
    order.sort_unstable_by(|&a, &b| key[a].total_cmp(&key[b]));
    let mut starts = Vec::new();
    let mut size = n.div_ceil(2);
    while size >= 2 {
        // The scale shrinks onto `size` rows only with fewer degrees of freedom than this.
        let most_df = (size * p) as f64 / (n - size) as f64;
        // The radius, in spreads, at which what those rows gain could repay what the others lose.
        let widest = match fixed {
            Some(df) => f64::from(u8::from(df < 2.0 * most_df)),
            None => (-(n as f64) / (2 * size * p) as f64).exp().min(0.1),
        };
        let width = |rows: &[usize]| key[rows[size - 1]] - key[rows[0]];
        let narrow = |rows: &&[usize]| width(rows) < 4.0 * widest * first.spreads[0];
        let mut windows: Vec<&[usize]> = order.windows(size).filter(narrow).collect();
        for _ in 0..CLUSTERS {
            let Some(&rows) = windows.iter().min_by(|a, b| width(a).total_cmp(&width(b))) else {
                break;
            };
            let (low, high) = (key[rows[0]], key[rows[size - 1]]);
            windows.retain(|other| key[other[0]] > high || key[other[size - 1]] < low);
            let df = (most_df / 2.0).min(HEAVY_DF).max(APART * least_df(n, p));
            starts.extend(start_on(sample, rows, first, widest, df));
        }
        size = size * 2 / 3;
    }
    starts
}

/// A start on these `rows`, if in every variable they spread less than `widest` times all do.
fn start_on(sample: &Matrix, rows: &[usize], all: &Start, widest: f64, df: f64) -> Option<Start> {
    let mut start = Start { center: Vec::new(), spreads: Vec::new(), df };
    for (j, whole) in all.spreads.iter().enumerate() {
        let (center, spread) =
            place(&rows.iter().map(|&i| sample.column(j)[i]).collect::<Vec<_>>());
        if spread == 0.0 || spread >= widest * whole {
            return None;
        }
        start.center.push(center);
        start.spreads.push(spread);
    }
    Some(start)
}
