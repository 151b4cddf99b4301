//! The summary of a Monte Carlo run, the estimates that are read from it, and far tails.

mod estimates;
pub mod summary;
pub mod tail;

use std::hint::select_unpredictable;

pub use estimates::{Query, interval_ranks};

/// How many of the `ascending` values are below each `x`. The searches go in step and without
/// branches, so that their waits overlap.
fn count_below<const N: usize>(ascending: &[f64], x: [f64; N]) -> [usize; N] {
    let (mut found, mut left) = ([0; N], ascending.len() + 1);
    while left > 1 {
        let half = left / 2;
        for (count, x) in found.iter_mut().zip(x) {
            *count = select_unpredictable(ascending[*count + half - 1] < x, *count + half, *count);
        }
        left -= half;
    }
    found
}
